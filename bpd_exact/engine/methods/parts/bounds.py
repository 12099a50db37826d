"""The method that bounds a count by parts, where there are too many values to list."""

import threading
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import Tally
from bpd_exact.engine.interface import Computation, Method, Question
from bpd_exact.engine.methods.parts import blocks
from bpd_exact.engine.methods.parts.decomposition import (
    THOROUGH_WORK,
    Decomposition,
    Mixture,
    decomposed,
)
from bpd_exact.engine.methods.parts.distributions import Distribution
from bpd_exact.engine.methods.parts.exact import (
    can_put_threshold_in,
    decomposition_of,
    distinct_policies,
)
from bpd_exact.engine.methods.parts.ranges import Ranges
from bpd_exact.engine.methods.parts.restarts import with_threshold
from bpd_exact.model.system import ZERO, System

if TYPE_CHECKING:
    from bpd_exact.engine.methods.parts.rounding import Rounding

CELLS = [1 << bits for bits in range(10, 21, 2)]  # Of the grids that the steps may use.
CELLS_PER_POLICY = 16  # A finer grid is no use.
CELLS_PER_ROUNDING = 8  # Nor is a coarser one, as each rounding may move a regret by a cell.
MOST_BITS = 1 << 26  # In a convolution, which holds the interpreter's lock.
POLICY_SECONDS = 4e-9  # To enumerate one in floats, which must be done before any step ends.
CELL_BYTES = 64  # With a short number of policies.


class _Divided(NamedTuple):
    """A decomposition, with the values of its small blocks and the questions of its large ones."""

    decomposition: Decomposition
    small: Mapping[int, Distribution]
    large: Mapping[int, Question]

    def ranges(self) -> Ranges | None:
        """The range of every subproblem, or None if a large block has an infinite value."""
        ends = {}
        for number, (values, _) in self.small.items():
            ends[number] = (values[0], values[-1]) if values else (ZERO, ZERO)
        for number, question in self.large.items():
            worst, best = question.worst.low, question.best.high
            if worst is None or best is None:
                return None
            ends[number] = worst, best
        return Ranges(self.decomposition, ends)

    def negated(self) -> "_Divided":
        small = {
            number: Distribution([-value for value in reversed(values)], weights[::-1])
            for number, (values, weights) in self.small.items()
        }
        large = {n: Question(q.system.negated(), q.memory) for n, q in self.large.items()}
        return _Divided(self.decomposition.negated(), small, large)


class RoundedParts(Computation):
    """Bounds on a count by parts, from regrets that are rounded up and down onto a grid.

    Each step has a grid four times as fine as the last. It gives the policies that are surely below
    each threshold, and then those surely above.
    Thresholds that are nearer to the worst value are counted in the negated model.
    """

    id = "rounded-parts"
    name = "independent parts, rounded to a grid"
    exact = False

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        model = _model(question, decomposition_of(question, THOROUGH_WORK))
        if model:
            yield from cls._for_each_end(question, model, thresholds)
        elif can_put_threshold_in(question):
            for tau in thresholds:
                model = _with_threshold(question, with_threshold(question.system, tau))
                if not model:
                    return
                yield from cls._for_each_end(question, model, [tau])

    @classmethod
    def _for_each_end(
        cls, question: Question, model: _Divided, thresholds: Sequence[fmpq]
    ) -> Iterator[Method]:
        ranges = model.ranges()
        if ranges is None:
            return
        worst, best = ranges.worst[-1], ranges.best[-1]
        inside = [tau for tau in thresholds if worst < tau < best]
        # Infinite values must lie beyond the reach, so they fix the end to measure from.
        middle = {-1: worst, 0: (worst + best) / 2, 1: best}[model.decomposition.endless]
        high = [tau for tau in inside if tau >= middle]
        low = [tau for tau in inside if tau < middle]
        for own, from_worst in (high, False), (low, True):
            if own:
                method = cls(question, own, model, from_worst)
                if method.steps:
                    yield method

    def __init__(
        self, question: Question, thresholds: Sequence[fmpq], model: _Divided, from_worst: bool
    ) -> None:
        self.bins, self._policies = question.bins(thresholds), question.system.policies
        self._model, self._from_worst = model, from_worst
        self._prepared: tuple[Rounding, list[fmpq]] | None = None
        self._lock = threading.Lock()
        self.threaded = bool(model.large)
        enumerable = (each for each in model.large.values() if blocks.enumerable_order(each.system))
        self.seconds = POLICY_SECONDS * sum(map(distinct_policies, enumerable))
        cell_bytes = _cell_bytes(model.decomposition)
        most = min(question.memory // cell_bytes, _most_convolved(model.decomposition))
        useful = max(CELLS_PER_POLICY * distinct_policies(question), CELLS[0])
        fitting = CELLS[: bisect_right(CELLS, min(most, useful))]
        coarsest = CELLS_PER_ROUNDING * _roundings(model.decomposition)
        self._cells = [cells for cells in fitting if cells >= coarsest] or fitting[-1:]
        self.steps = len(self._cells)
        self.unit_bytes = cell_bytes * max(self._cells, default=1)

    def run(self, steps: Sequence[int], memory: int) -> Iterator[tuple[int, list[int]]]:
        rounding, regrets = self._rounding()
        whole = self._model.decomposition.root.policies
        factor = self._policies // whole
        for step in steps:
            cells = self._cells[step]
            nearer = rounding.histogram(cells, up=True).running(regrets, inclusive=False)
            within = rounding.histogram(cells, up=False).running(regrets, inclusive=True)
            farther = [max(whole - policies, 0) for policies in within]
            sides = [*nearer, *farther] if self._from_worst else [*farther, *nearer]
            yield step, [factor * policies for policies in sides]

    def tally(self, results: Mapping[int, list[int]]) -> Tally:
        """In order of value, the first policies are surely below, and the last surely above."""
        if not results:
            return Counter()
        proved = [max(column) for column in zip(*results.values(), strict=True)]
        many = len(self.bins.thresholds)
        below_until = proved[:many]
        above_from = [self._policies - above for above in proved[many:]]
        tally: Tally = Counter()
        for rank, end in pairwise(sorted({0, *below_until, *above_from, self._policies})):
            span = 2 * bisect_right(above_from, rank), 2 * bisect_right(below_until, rank)
            tally[span] += end - rank
        return tally

    def _rounding(self) -> "tuple[Rounding, list[fmpq]]":
        """What all steps share: the rounding, and the regret of each threshold."""
        from bpd_exact.engine.methods.parts.rounding import Rounding  # It loads NumPy.

        with self._lock:
            if self._prepared is None:
                model = self._model.negated() if self._from_worst else self._model
                sign = -1 if self._from_worst else 1
                ranges = model.ranges()
                assert ranges is not None  # The offer found the same values finite.
                regrets = [ranges.best[-1] - sign * tau for tau in self.bins.thresholds]
                rounding = Rounding(
                    model.decomposition, ranges, model.small, model.large, max(regrets)
                )
                self._prepared = rounding, regrets
            return self._prepared


def _model(question: Question, decomposition: Decomposition | None) -> _Divided | None:
    """The decomposition with its blocks, if counting those apart gains anything."""
    if decomposition is None:
        return None
    large = blocks.large_blocks(decomposition)
    if not blocks.worth_counting_apart(large, distinct_policies(question)):
        return None
    small = blocks.enumerated(decomposition)
    if small is None:
        return None
    memory = question.memory // (1 + len(large))
    return _Divided(decomposition, small, {n: Question(b.system, memory) for n, b in large.items()})


def _with_threshold(question: Question, system: System) -> _Divided | None:
    """The decomposition, with its blocks, of a system in which a threshold has been put.

    Large arms of one start state are left to the cuts.
    """
    decomposition = decomposed(system, THOROUGH_WORK)
    if decomposition and len(system.start.moves) == 1 and blocks.large_blocks(decomposition):
        return None
    return _model(question, decomposition)


def _cell_bytes(decomposition: Decomposition) -> int:
    """The memory that each cell of the grid takes, in all the histograms that are held at once."""
    held = most = 0
    for _, subproblem, finished in decomposition.bottom_up():
        held += 1
        branches = len(subproblem.branches) if isinstance(subproblem, Mixture) else 0
        most = max(most, held + branches)
        held -= len(finished)
    most = max(most, held + len(decomposition.root.branches))
    return (most + 4) * (CELL_BYTES + decomposition.root.policies.bit_length() // 8)


def _roundings(decomposition: Decomposition) -> int:
    """The most times that the regret of one policy is rounded."""
    most: list[int] = []
    for subproblem in *decomposition.subproblems, decomposition.root:
        branches = subproblem.branches if isinstance(subproblem, Mixture) else []
        sums = (sum(1 + most[part.number] for part in branch.parts) for branch in branches)
        most.append(max(sums, default=1))
    return most[-1]


def _most_convolved(decomposition: Decomposition) -> int:
    """The most cells that the longest convolution allows."""
    bits = 1
    for subproblem in *decomposition.subproblems, decomposition.root:
        if isinstance(subproblem, Mixture) and any(len(b.parts) > 1 for b in subproblem.branches):
            bits = max(bits, 64 + subproblem.policies.bit_length())
    return MOST_BITS // bits
