"""The exact distribution of each subproblem, from the blocks up to the root."""

from collections.abc import Mapping

from flint import fmpq

from bpd_exact.engine.interface import TooLarge
from bpd_exact.engine.methods.parts.decomposition import (
    Block,
    Branch,
    Decomposition,
    Mixture,
    decomposed,
)
from bpd_exact.engine.methods.parts.distributions import (
    Distribution,
    ValueLimit,
    added,
    collected,
    from_pairs,
)
from bpd_exact.engine.methods.parts.elimination import branches_past, enumerate_values
from bpd_exact.engine.methods.parts.forecast import Forecast
from bpd_exact.model.system import System, SystemValue
from bpd_exact.solving.reduction import reduce

WORK_PER_VALUE = 4  # A limit on a system's values allows so many times more on the way to them.


class ListedParts:
    """The distributions of the root's parts, found from those of the ``blocks``.

    Parts are added in the way that the ``forecast`` finds cheaper, and without one by pairs.
    """

    def __init__(
        self,
        decomposition: Decomposition,
        blocks: Mapping[int, Distribution],
        forecast: Forecast | None,
        limit: ValueLimit,
    ) -> None:
        self._forecast, self._limit = forecast, limit
        self._found: dict[int, Distribution] = {}
        for number, subproblem, finished in decomposition.bottom_up():
            if isinstance(subproblem, Block):
                self._found[number] = blocks[number]
            else:
                self._found[number] = self.mixed(subproblem)
            for part in finished:
                del self._found[part]

    def parts(self, branch: Branch) -> list[Distribution]:
        """The distributions of what a branch's parts add to its value."""
        return [self._found[number].moved(scale) for scale, number in branch.parts]

    def mixed(self, mixture: Mixture) -> Distribution:
        """The distribution of a mixture whose parts have been listed."""
        values: list[fmpq] = []
        weights: list[int] = []
        for branch in mixture.branches:
            by_polynomials = bool(self._forecast and self._forecast.listing(branch).by_polynomials)
            sums = added(self.parts(branch), branch.reward, by_polynomials, self._limit)
            values += sums.values
            weights += (branch.weight * weight for weight in sums.weights)
            self._limit.spend(len(sums.values))
        return collected(values, weights)


def distribution(system: System, limit: int) -> dict[SystemValue, int] | None:
    """The number of policies with each value, or None if there are over ``limit`` to work out."""
    decomposition = decomposed(reduce(system).system)
    assert decomposition is not None  # Only groups can prevent one.
    blocks, left = {}, limit
    for number, block in decomposition.blocks.items():
        pairs = None if branches_past(block.system, left) else enumerate_values(block.system, left)
        if pairs is None:
            return None
        blocks[number] = from_pairs(pairs)
        left -= len(pairs)
    try:
        listing = ListedParts(decomposition, blocks, None, ValueLimit(WORK_PER_VALUE * limit))
        whole = listing.mixed(decomposition.root)
    except TooLarge:
        return None
    if len(whole.values) > limit:
        return None
    factor = system.policies // decomposition.root.policies
    found: dict[SystemValue, int] = {v: factor * n for v, n in zip(*whole, strict=True)}
    infinite = system.policies - factor * sum(whole.weights)
    if infinite:
        found[None] = infinite
    return found
