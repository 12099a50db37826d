"""The histogram of a whole decomposition's regrets, from its blocks up to its root."""

from collections.abc import Mapping, Sequence

from flint import fmpq

from bpd_exact.engine.interface import Question
from bpd_exact.engine.methods.parts.decomposition import Block, Decomposition, Mixture
from bpd_exact.engine.methods.parts.distributions import Distribution
from bpd_exact.engine.methods.parts.grids import Grid, Histogram
from bpd_exact.engine.methods.parts.ranges import Ranges
from bpd_exact.engine.methods.parts.searched import SearchedBlock
from bpd_exact.model.system import ONE, ZERO


class Rounding:
    """Rounds the regrets of a decomposition, as far as ``reach`` from its best value.

    The small blocks come with their distributions, and the large ones as questions.
    """

    def __init__(
        self,
        decomposition: Decomposition,
        ranges: Ranges,
        small: Mapping[int, Distribution],
        large: Mapping[int, Question],
        reach: fmpq,
    ) -> None:
        self._decomposition, self._ranges, self._small = decomposition, ranges, small
        self._root = len(decomposition.subproblems)
        self._reaches = self._reaches_for(reach)
        self._acyclic = {}
        self._searched = {}
        for number in sorted(large.keys() & self._reaches.keys()):
            from bpd_exact.engine.methods.parts.acyclic import AcyclicBlock  # It loads Numba.

            question, own_reach = large[number], self._reaches[number]
            block = AcyclicBlock.of(question, own_reach)
            if block:
                self._acyclic[number] = block
            else:
                self._searched[number] = SearchedBlock(question, ranges.best[number], own_reach)

    def histogram(self, cells: int, up: bool) -> Histogram:
        """The root's histogram, when each subproblem has so many cells in its reach."""
        for block in self._acyclic.values():  # Threads share these out, whatever their grids.
            block.work(wait=False)
        found: dict[int, Histogram] = {}
        for number, subproblem, finished in self._decomposition.bottom_up():
            if number in self._reaches and isinstance(subproblem, Block):
                found[number] = self._of_block(number, subproblem, cells, up)
            elif number in self._reaches and isinstance(subproblem, Mixture):
                found[number] = self._of_mixture(number, subproblem, found, cells, up)
            for part in finished:
                found.pop(part, None)
        return self._of_mixture(self._root, self._decomposition.root, found, cells, up)

    def _reaches_for(self, reach: fmpq) -> dict[int, fmpq]:
        """For each subproblem that matters, a positive regret beyond which no policy does."""
        subproblems = [*self._decomposition.subproblems, self._decomposition.root]
        reaches = {self._root: reach}
        for number in reversed(range(len(subproblems))):
            if number not in reaches:
                continue
            width = self._ranges.best[number] - self._ranges.worst[number]
            reaches[number] = min(reaches[number], width)
            if not reaches[number]:  # A grid needs a positive reach, and a longer one does no harm.
                reaches[number] = width or ONE
            subproblem = subproblems[number]
            if isinstance(subproblem, Block):
                continue
            for branch in subproblem.branches:
                left = reaches[number] - self._ranges.regret(number, branch)
                if left < 0:
                    continue
                for scale, part in branch.parts:
                    reaches[part] = max(reaches.get(part, ZERO), left / scale)
        return reaches

    def _of_block(self, number: int, block: Block, cells: int, up: bool) -> Histogram:
        if number in self._acyclic:
            return self._acyclic[number].histogram(up)
        if number in self._searched:
            return self._searched[number].histogram(cells, up)
        best = self._ranges.best[number]
        values = zip(*self._small[number], strict=True)
        grid = Grid(self._reaches[number], cells, up, block.policies)
        return grid.placed((best - value, weight) for value, weight in values)

    def _of_mixture(
        self, number: int, mixture: Mixture, found: Mapping[int, Histogram], cells: int, up: bool
    ) -> Histogram:
        reach = self._reaches[number]
        grid = Grid(reach, cells, up, mixture.policies)
        branches = []
        for branch in mixture.branches:
            regret = self._ranges.regret(number, branch)
            if regret <= reach:
                parts = [(scale, found[part]) for scale, part in branch.parts]
                branches.append((branch.weight, _summed(grid, regret, parts)))
        return grid.mixed(branches)


def _summed(grid: Grid, regret: fmpq, parts: Sequence[tuple[fmpq, Histogram]]) -> Histogram:
    """The histogram of a regret plus those of some scaled parts. The first part carries it."""
    if not parts:
        return grid.placed([(regret, 1)])
    (first_scale, first), *others = parts
    moved = [grid.moved(first, first_scale, regret)]
    moved += (grid.moved(part, scale, ZERO) for scale, part in others)
    return grid.convolved(moved)
