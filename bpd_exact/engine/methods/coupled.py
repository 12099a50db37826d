"""Branch and bound under groups or a stationary horizon. Small boxes are enumerated in floats."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import Any

from flint import fmpq

from bpd_exact.engine.bins import Bins, Span, Tally
from bpd_exact.engine.interface import Box, Budget, Method, Progress, Question, Search
from bpd_exact.model.system import SystemValue
from bpd_exact.numbers.rationals import from_flint
from bpd_exact.numbers.rounding import float_below
from bpd_exact.runtime.deadline import Stopped
from bpd_exact.solving.coupled import CoupledValues

NEAR_TIES = 4  # A box with more is split, so that they are settled in blocks.
FLAT = fmpq(1, 10**6)  # Bounds this close, beside the widest, may hide a tie.


class CoupledSearch(Search):
    id = "coupled"

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if question.coupled:
            yield cls(CoupledValues(question.coupled), question.bins(thresholds))

    def __init__(self, values: CoupledValues, bins: Bins) -> None:
        self._values, self._coupled, self.bins = values, values.coupled, bins
        self.name = "relaxed bounds and " + ("steps" if self._coupled.horizon else "batches")
        self.threaded = bool(self._coupled.horizon) and not values.small

    def prepare(self) -> None:
        self._span({}, free=True)
        if self._values.batch:
            self._enumerated({}, [], 1)

    def advance(self, box: Box, budget: Budget, progress: Progress) -> None:
        try:
            self._advance(box, budget, progress)
        except Stopped:
            progress.open.append(box)

    def _advance(self, box: Box, budget: Budget, progress: Progress) -> None:
        picks, weights = dict(box.picks), self._coupled.weights
        free = self._coupled.open_choices(picks)
        span = self._span(picks, bool(free))
        if span[0] == span[1] or box.policies < budget.lightest:
            progress.dropped |= span[0] != span[1]
            progress.tally[span] += box.policies
            return
        progress.splits += 1
        few = len(free) < 64 and math.prod(len(weights[c]) for c in free) <= self._values.batch
        if few and (tally := self._enumerated(picks, free, box.policies)):
            progress.tally.update(tally)
            return
        each = box.policies // sum(weights[free[0]])
        for pick, weight in reversed(list(enumerate(weights[free[0]]))):
            progress.open.append(Box((*box.picks, (free[0], pick)), each * weight, span))

    def _span(self, picks: dict[int, int], free: bool) -> Span:
        low, high = self._values.bounds(picks)
        flat = (gap := _gap(low, high)) is not None and gap <= self._flat
        if self.bins.of(low) != self.bins.of(high) and (flat or not free):
            low = self._values.extreme(picks, False)
            high = self._values.extreme(picks, True) if free else low
        return self.bins.of(low), self.bins.of(high)

    @cached_property
    def _flat(self) -> fmpq:
        return FLAT * (_gap(*self._values.bounds({})) or 0)

    def _enumerated(self, picks: dict[int, int], free: list[int], policies: int) -> Tally | None:
        """The tally of a box, or None if too many of its values are near a threshold."""
        import numpy as np

        weights = [self._coupled.weights[choice] for choice in free]
        leaves = math.prod(map(len, weights))
        batch = np.zeros((leaves, len(self._coupled.weights)), np.int64)
        batch[:, list(picks)] = list(picks.values())
        batch[:, free] = np.indices(list(map(len, weights))).reshape(len(free), leaves).T
        low, high = self._values.enclose(batch)
        below, above, on_lattice = self._edges
        # Rounding a threshold outwards keeps these comparisons with floats exact.
        least = np.searchsorted(below, low, "left") + np.searchsorted(above, low, "right")
        most = np.searchsorted(below, high, "left") + np.searchsorted(above, high, "right")
        if self._values.spacing:
            tied = (most - least == 2) & (least % 2 == 0) & on_lattice[least // 2]
            least[tied] = most[tied] = least[tied] + 1
        near = np.flatnonzero(least != most)
        if len(near) > NEAR_TIES:
            return None
        for leaf in near:
            least[leaf] = self.bins.of(self._values.exact(batch[leaf].tolist()))
        total = math.prod(map(sum, weights))
        kind = np.int64 if total < 2**63 else object
        each = reduce(np.multiply.outer, (np.array(w, kind) for w in weights), np.ones(1, kind))
        sums = np.zeros(self.bins.last + 1, kind)
        np.add.at(sums, least, each.ravel())
        bins = np.flatnonzero(sums).tolist()
        return Counter({(bin, bin): policies // total * int(sums[bin]) for bin in bins})

    @cached_property
    def _edges(self) -> tuple[Any, Any, Any]:
        """The floats at or next to each threshold, and whether it is a multiple of the spacing."""
        import numpy as np

        taus, spacing = self.bins.thresholds, self._values.spacing
        return (
            np.array([float_below(from_flint(tau)) for tau in taus]),
            np.array([-float_below(from_flint(-tau)) for tau in taus]),
            np.array([*(bool(spacing and (tau / spacing).q == 1) for tau in taus), False]),
        )


def _gap(low: SystemValue, high: SystemValue) -> fmpq | None:
    return None if low is None or high is None else high - low
