"""The methods that count exactly by parts."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import ClassVar
from weakref import WeakKeyDictionary

from flint import fmpq

from bpd_exact.engine.bins import Bins
from bpd_exact.engine.interface import (
    QUICK_POLICIES,
    Computation,
    Method,
    Question,
    TooLarge,
    Wanted,
)
from bpd_exact.engine.members import Members
from bpd_exact.engine.methods.parts import blocks
from bpd_exact.engine.methods.parts.blocks import SweptBlock
from bpd_exact.engine.methods.parts.decomposition import (
    QUICK_WORK,
    THOROUGH_WORK,
    Decomposition,
    decomposed,
)
from bpd_exact.engine.methods.parts.distributions import Distribution, ValueLimit, sums_below
from bpd_exact.engine.methods.parts.forecast import Forecast, outline_of
from bpd_exact.engine.methods.parts.listing import ListedParts
from bpd_exact.engine.methods.parts.restarts import may_restart_for_ever, restarts, with_threshold
from bpd_exact.runtime.blocking import in_process

WORTH_A_TRIAL = 0.4  # Seconds. Where the forecast is higher, the count is first tried briefly.
TRIAL_LISTS = 12  # A trial ends when one list takes more than so small a part of its values.
LONG_CALL = 1.0  # Seconds. A call that may hold the interpreter's lock for longer gets a process.

_decompositions: WeakKeyDictionary[Question, dict[int, Decomposition | None]] = WeakKeyDictionary()


def decomposition_of(question: Question, spare_work: int) -> Decomposition | None:
    """The decomposition of the question's model, if it has one. It is made only once."""
    if question.coupled and question.coupled.horizon is not None:
        return None
    known = _decompositions.setdefault(question, {})
    if spare_work not in known:
        known[spare_work] = decomposed(question.coupled or question.system, spare_work)
    return known[spare_work]


def distinct_policies(question: Question) -> int:
    """The number of the question's policies, whatever their copies."""
    return math.prod(map(len, question.system.rows))


class Parts(Computation):
    """The whole count in one step, from the exact distribution of each subproblem.

    Every count asks this method first, so it soon gives up where it does not apply.
    """

    id = "sums"
    spare_work: ClassVar[int] = QUICK_WORK
    listing_seconds: ClassVar[float] = 1.0  # The most that the forecast may be, below the root.
    trial_values: ClassVar[int] = 80_000

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        decomposition = decomposition_of(question, cls.spare_work)
        method = decomposition and cls._planned(question, decomposition, thresholds)
        if method:
            yield method
        elif cls._puts_threshold_in(question):
            for tau in thresholds:
                decomposition = decomposed(with_threshold(question.system, tau), cls.spare_work)
                method = decomposition and cls._planned(question, decomposition, [tau])
                if not method:
                    return
                method.name = "threshold substituted, independent parts"
                yield method

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        """A diagram of partial sums, if conditioning leaves no block."""
        if wanted.weights.distinct <= QUICK_POLICIES:
            return None
        decomposition = decomposition_of(question, cls.spare_work)
        blocked = decomposition is None or bool(decomposition.blocks)
        if blocked and len(wanted.thresholds) == 1 and cls._puts_threshold_in(question):
            system = with_threshold(question.system, wanted.thresholds[0])
            question = Question(system, question.memory)
            decomposition = decomposition_of(question, cls.spare_work)
        if decomposition is None or decomposition.blocks:
            return None
        from bpd_exact.engine.diagrams.sums import sum_members  # These two load NumPy.
        from bpd_exact.engine.methods.parts.agendas import decomposition_members

        members = None if question.coupled else sum_members(question, wanted)
        return members or decomposition_members(question, decomposition, wanted)

    @classmethod
    def _puts_threshold_in(cls, question: Question) -> bool:
        """Rows seldom restart a start distribution, so here that alone is worth a look."""
        return len(question.system.start.moves) > 1 and can_put_threshold_in(question)

    @classmethod
    def _sweeps_for(
        cls, question: Question, decomposition: Decomposition
    ) -> dict[int, SweptBlock] | None:
        """A sweep for each large block, or None. Here no block may be large."""
        return None if blocks.large_blocks(decomposition) else {}

    @classmethod
    def _planned(
        cls, question: Question, decomposition: Decomposition, thresholds: Sequence[fmpq]
    ) -> "Parts | None":
        """The method for a decomposition, unless its blocks or its lists are out of reach."""
        sweeps = cls._sweeps_for(question, decomposition)
        if sweeps is None:
            return None
        listed = blocks.enumerated(decomposition)
        if listed is None:
            return None
        method = cls(question, question.bins(thresholds), decomposition, listed, sweeps)
        if method.seconds > WORTH_A_TRIAL and not sweeps:
            method._try()
        return method if method.seconds < math.inf else None

    def __init__(
        self,
        question: Question,
        bins: Bins,
        decomposition: Decomposition,
        listed: Mapping[int, Distribution],
        sweeps: Mapping[int, SweptBlock],
    ) -> None:
        self.bins, self.decomposition = bins, decomposition
        self._policies = question.system.policies
        self._listed, self._sweeps = dict(listed), sweeps
        self._tried: list[int] | None = None
        outlines = {n: outline_of(block.values) for n, block in listed.items()}
        outlines |= {n: outline_of(sweep.values) for n, sweep in sweeps.items()}
        self._forecast = Forecast(decomposition, outlines, question.memory, self.listing_seconds)
        branches = decomposition.root.branches
        self._small = distinct_policies(question) <= blocks.SMALL_POLICIES
        self.seconds, by_polynomials = math.inf, False
        if self._forecast.seconds <= self.listing_seconds:
            additions = [self._forecast.counting(each, len(bins.thresholds)) for each in branches]
            self.seconds = self._forecast.seconds + sum(each.seconds for each in additions)
            self.seconds += sum(sweep.seconds for sweep in sweeps.values())
            by_polynomials = additions[0].by_polynomials
        self.name = self._name(by_polynomials)

    def run(self, steps: Sequence[int], memory: int) -> Iterator[tuple[int, list[int]]]:
        for number, sweep in self._sweeps.items():
            if number not in self._listed:
                self._listed[number] = sweep.distribution(memory)
        yield 0, self._tried or self._counts(self._forecast, ValueLimit())

    def _name(self, by_polynomials: bool) -> str:
        branches = self.decomposition.root.branches
        if len(branches) == 1 and len(branches[0].parts) > 1:
            adding = "convolved" if by_polynomials else "met in the middle"
            return f"independent parts, {adding}"
        return "exact elimination" if self._small else "conditioning and independent parts"

    def _try(self) -> None:
        """Count now, if that takes little work. Values often coincide more than was foreseen."""
        values = self.trial_values / self._forecast.slowness
        limit = ValueLimit(values, values / TRIAL_LISTS)
        with contextlib.suppress(TooLarge):
            self._tried = self._counts(None, limit)
            self.seconds, self.name = 0.0, self._name(by_polynomials=False)

    def _counts(self, forecast: Forecast | None, limit: ValueLimit) -> list[int]:
        """The policies in each bin. The root's own values are never listed."""
        listing = ListedParts(self.decomposition, self._listed, forecast, limit)
        root, thresholds = self.decomposition.root, self.bins.thresholds
        factor = self._policies // root.policies
        counts = [0] * (self.bins.last + 1)
        for branch in root.branches:
            parts = listing.parts(branch)
            by_polynomials, seconds = False, 0.0
            if forecast:
                by_polynomials, seconds = forecast.counting(branch, len(thresholds))
            job = parts, [tau - branch.reward for tau in thresholds], by_polynomials, limit
            below = in_process(sums_below, *job) if seconds > LONG_CALL else sums_below(*job)
            finite = math.prod(sum(part.weights) for part in parts)
            for bin, (before, after) in enumerate(pairwise([0, *below, finite])):
                counts[bin] += factor * branch.weight * (after - before)
        counts[self.bins.of(None)] += self._policies - sum(counts)
        return counts


class ThoroughParts(Parts):
    """``Parts`` with more patience, for a count that has proved slow. It also sweeps mazes."""

    id = "thorough-parts"
    spare_work = THOROUGH_WORK
    listing_seconds = 600.0
    trial_values = 200_000

    @classmethod
    def _puts_threshold_in(cls, question: Question) -> bool:
        return can_put_threshold_in(question)

    @classmethod
    def _sweeps_for(
        cls, question: Question, decomposition: Decomposition
    ) -> dict[int, SweptBlock] | None:
        large = blocks.large_blocks(decomposition)
        if not blocks.worth_counting_apart(large, distinct_policies(question)):
            return None
        sweeps = {}
        for number, block in large.items():
            sweep = SweptBlock.of(block, question.memory)
            if sweep is None:
                return None
            sweeps[number] = sweep
        return sweeps


def can_put_threshold_in(question: Question) -> bool:
    """Whether putting a threshold in for the start's value is sound, and changes the system."""
    system = question.system
    return not question.coupled and restarts(system) and not may_restart_for_ever(system)
