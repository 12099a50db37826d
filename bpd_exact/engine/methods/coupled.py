"""Branch and bound under groups or a stationary horizon. Small boxes are enumerated in floats."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import Bins, Span, Tally
from bpd_exact.engine.interface import Box, Budget, Method, Progress, Question, Search
from bpd_exact.model.system import ZERO
from bpd_exact.numbers.rationals import from_flint
from bpd_exact.numbers.rounding import float_below
from bpd_exact.runtime.deadline import Stopped
from bpd_exact.solving.coupled import CoupledValues

if TYPE_CHECKING:
    from bpd_exact.solving.floats import Flags, Floats, Indices

NEAR_TIES = 4  # A box with more is split, so that they are settled in blocks.
FLAT = fmpq(1, 10**6)  # Bounds this close, beside the widest, may hide a tie.


class _Edges(NamedTuple):
    """The thresholds, for comparing with floats."""

    below: "Floats"  # The greatest float that is at most each threshold.
    above: "Floats"  # The least that is at least it.
    attainable: "Flags"  # Whether it is a multiple of the values' spacing; last, one more False.


class CoupledSearch(Search):
    """Fix the open choice that is nearest to the start, and bound boxes by the relaxed system."""

    id = "coupled"

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if question.coupled:
            yield cls(CoupledValues(question.coupled), question.bins(thresholds))

    def __init__(self, values: CoupledValues, bins: Bins) -> None:
        self.bins = bins
        self._values = values
        self._coupled = values.coupled
        self.name = "relaxed bounds and " + ("steps" if self._coupled.horizon else "batches")
        self.threaded = bool(self._coupled.horizon) and not values.small

    def prepare(self) -> None:
        self._span({}, single=False)
        if self._values.batch:
            self._enumerated({}, [], 1)

    def advance(self, box: Box, budget: Budget, progress: Progress) -> None:
        try:
            self._advance(box, budget, progress)
        except Stopped:
            progress.open.append(box)

    def _advance(self, box: Box, budget: Budget, progress: Progress) -> None:
        """Settle the box, drop it, enumerate it or split it once."""
        picks, weights = dict(box.picks), self._coupled.weights
        free = self._coupled.open_choices(picks)
        span = self._span(picks, single=not free)
        settled = span[0] == span[1]
        if settled or box.policies < budget.lightest:
            if not settled:
                progress.dropped = True
            progress.tally[span] += box.policies
            return
        progress.splits += 1
        if self._fits_a_batch(free):
            tally = self._enumerated(picks, free, box.policies)
            if tally:
                progress.tally.update(tally)
                return
        choice = free[0]
        each = box.policies // sum(weights[choice])
        for pick, weight in reversed(list(enumerate(weights[choice]))):
            progress.open.append(Box((*box.picks, (choice, pick)), each * weight, span))

    def _fits_a_batch(self, free: list[int]) -> bool:
        behaviours = 1
        for choice in free:
            behaviours *= len(self._coupled.weights[choice])
            if behaviours > self._values.batch:
                return False
        return behaviours <= self._values.batch

    def _span(self, picks: dict[int, int], single: bool) -> Span:
        """The bins of a box's values. It is ``single`` if all its policies behave alike."""
        low, high = self._values.bounds(picks)
        if self.bins.of(low) != self.bins.of(high):
            if single:
                low = high = self._values.extreme(picks, best=False)
            elif low is not None and high is not None and high - low <= self._flat:
                low = self._values.extreme(picks, best=False)
                high = self._values.extreme(picks, best=True)
        return self.bins.of(low), self.bins.of(high)

    @cached_property
    def _flat(self) -> fmpq:
        """Bounds that are this close are made exact."""
        low, high = self._values.bounds({})
        return ZERO if low is None or high is None else FLAT * (high - low)

    def _enumerated(self, picks: dict[int, int], free: list[int], policies: int) -> Tally | None:
        """The tally of a box, or None if too many of its values are near a threshold."""
        import numpy as np

        weights = [self._coupled.weights[choice] for choice in free]
        shape = [len(own) for own in weights]
        batch = np.zeros((math.prod(shape), len(self._coupled.weights)), np.int64)
        batch[:, list(picks)] = list(picks.values())
        batch[:, free] = np.indices(shape).reshape(len(free), len(batch)).T
        bins = self._bins_of(batch)
        if bins is None:
            return None
        total = math.prod(map(sum, weights))
        kind = np.int64 if total < 2**63 else object
        by_policy = np.ones(1, kind)
        for own in weights:
            by_policy = np.multiply.outer(by_policy, np.array(own, kind))
        by_bin = np.zeros(self.bins.last + 1, kind)
        np.add.at(by_bin, bins, by_policy.ravel())
        unit = policies // total
        return Counter({(b, b): unit * int(by_bin[b]) for b in np.flatnonzero(by_bin).tolist()})

    def _bins_of(self, batch: "Indices") -> "Indices | None":
        """The bin of each policy, or None if too many would have to be solved exactly."""
        import numpy as np

        below, above, attainable = self._edges

        def bins(floats: "Floats") -> "Indices":
            # Rounding a threshold outwards keeps these comparisons with floats exact.
            return np.searchsorted(below, floats, "left") + np.searchsorted(above, floats, "right")

        least, most = map(bins, self._values.enclose(batch))
        if self._values.spacing:  # An enclosure holds only one multiple of it, which is the value.
            tied = (most - least == 2) & (least % 2 == 0) & attainable[least // 2]
            least[tied] = most[tied] = least[tied] + 1
        near = np.flatnonzero(least != most)
        if len(near) > NEAR_TIES:
            return None
        for policy in near:
            least[policy] = self.bins.of(self._values.exact(batch[policy].tolist()))
        return least

    @cached_property
    def _edges(self) -> _Edges:
        import numpy as np

        taus, spacing = self.bins.thresholds, self._values.spacing
        attainable = [spacing is not None and (tau / spacing).q == 1 for tau in taus]
        return _Edges(
            np.array([float_below(from_flint(tau)) for tau in taus]),
            np.array([-float_below(from_flint(-tau)) for tau in taus]),
            np.array([*attainable, False]),
        )
