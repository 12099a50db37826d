"""Branch and bound by best and worst completions. It is slow for each box, and fits any system."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.interface import Method, Picks, Question
from bpd_exact.engine.methods.trees import ExactSearch
from bpd_exact.model.system import System
from bpd_exact.solving.completion import EXACT_STATES, Optimum, any_bounds, optimum


class Bounded(NamedTuple):
    """The system of a box, with its worst and best completions."""

    system: System
    worst: Optimum
    best: Optimum


class _Inherited(NamedTuple):
    """What a box knows of one extreme from its parent: the extreme itself, or a policy near it."""

    extreme: Optimum | None = None
    hint: Sequence[int] | None = None


class Completions(ExactSearch[Bounded]):
    """The search that bounds each box by its best and worst completions.

    A small system is solved exactly. A large one is enclosed, and solved only near a tie.
    """

    id = "completions"

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        yield cls(question.system, question.bins(thresholds))

    def __init__(self, system: System, bins: Bins) -> None:
        super().__init__(system, bins)
        self._small = len(system.rows) <= EXACT_STATES
        self.name = "exact bounds" if self._small else "sparse bounds"

    def root(self) -> Bounded:
        return self.node(())

    def node(self, picks: Picks) -> Bounded:
        return self._bounded(self.system.restricted(picks), _Inherited(), _Inherited())

    def span(self, node: Bounded) -> Span:
        return self.bins.of(node.worst.low), self.bins.of(node.best.high)

    def branch(self, node: Bounded) -> int:
        """The nearest state where the two extreme policies differ, or else the nearest choice."""
        choosing = _choosing(node.system)
        differing = (s for s in choosing if node.best.picks[s] != node.worst.picks[s])
        return next(differing, choosing[0])

    def child(self, node: Bounded, state: int, action: int) -> Bounded:
        system = node.system.restricted([(state, action)])
        worst = _inherited(node.worst, state, action)
        best = _inherited(node.best, state, action)
        return self._bounded(system, worst, best)

    def _bounded(self, system: System, of_worst: _Inherited, of_best: _Inherited) -> Bounded:
        """The node of a box's system. Enclosures become exact values if no split could help."""
        enough = None if self._small else any_bounds
        has_choice = bool(_choosing(system))
        worst = of_worst.extreme or optimum(system, False, enough=enough, hint=of_worst.hint)
        if of_best.extreme:
            best = of_best.extreme
        elif has_choice:
            best = optimum(system, True, enough=enough, hint=of_best.hint)
        else:
            best = worst
        node = Bounded(system, worst, best)
        low, high = self.span(node)
        if low == high or self._small:
            return node
        if has_choice and not _may_all_tie(node):
            return node
        worst = optimum(system, False, hint=worst.picks)
        best = optimum(system, True, hint=best.picks)
        return Bounded(system, worst, best)


def _inherited(extreme: Optimum, state: int, action: int) -> _Inherited:
    """What a parent's extreme tells the child in which the state has only this action."""
    picks = list(extreme.picks)
    picks[state] = 0
    if extreme.picks[state] == action:
        return _Inherited(extreme=extreme._replace(picks=picks))
    return _Inherited(hint=picks)


def _choosing(system: System) -> list[int]:
    """The reachable states that have several rows, nearest to the start first."""
    return [state for state in system.reachable() if len(system.rows[state]) > 1]


def _may_all_tie(node: Bounded) -> bool:
    """Whether the enclosures cannot tell the best value from the worst."""
    best, worst = node.best.low, node.worst.high
    return best is not None and worst is not None and best <= worst
