"""Branch and bound by best and worst completions. It is slow for each box, and fits any system."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.interface import (
    Method,
    Picks,
    Question,
)
from bpd_exact.engine.methods.trees import Tree
from bpd_exact.model.system import System
from bpd_exact.solving.completion import EXACT_STATES, Optimum, any_bounds, optimum


class Bounded(NamedTuple):
    system: System
    worst: Optimum
    best: Optimum


class Completions(Tree[Bounded]):
    id = "completions"

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        yield cls(question.system, question.bins(thresholds))

    def __init__(self, system: System, bins: Bins) -> None:
        super().__init__(system, bins)
        self._exact = len(system.rows) <= EXACT_STATES
        self.name = "exact bounds" if self._exact else "sparse bounds"

    def root(self) -> Bounded:
        return self.node(())

    def node(self, picks: Picks) -> Bounded:
        return self._bounded(self.system.restricted(picks), None, None)

    def span(self, node: Bounded) -> Span:
        return self.bins.of(node.worst.low), self.bins.of(node.best.high)

    def branch(self, node: Bounded) -> int:
        """The nearest state where the two extreme policies differ, or else the nearest choice."""
        choosing = _choosing(node.system)
        differing = (s for s in choosing if node.best.picks[s] != node.worst.picks[s])
        return next(differing, choosing[0])

    def child(self, node: Bounded, state: int, action: int) -> Bounded:
        system = node.system.restricted([(state, action)])
        hints = [[*e.picks[:state], 0, *e.picks[state + 1 :]] for e in (node.worst, node.best)]
        worst, best = (
            extreme._replace(picks=hint) if extreme.picks[state] == action else None
            for extreme, hint in zip((node.worst, node.best), hints, strict=True)
        )
        return self._bounded(system, worst or hints[0], best or hints[1])

    def _bounded(
        self, system: System, worst: Optimum | list[int] | None, best: Optimum | list[int] | None
    ) -> Bounded:
        """Each extreme is given as inherited from the parent, as a guess, or not at all."""
        if not isinstance(worst, Optimum):
            worst = _extreme(system, False, worst, self._exact)
        choosing = bool(_choosing(system))
        if not isinstance(best, Optimum):
            best = _extreme(system, True, best, self._exact) if choosing else worst
        node = Bounded(system, worst, best)
        low, high = self.span(node)
        if low == high or self._exact or (choosing and not _flat(node)):
            return node
        worst = _extreme(system, False, worst.picks, exact=True)
        return Bounded(system, worst, _extreme(system, True, best.picks, exact=True))


def _extreme(system: System, best: bool, hint: Sequence[int] | None, exact: bool) -> Optimum:
    return optimum(system, best, enough=None if exact else any_bounds, hint=hint)


def _choosing(system: System) -> list[int]:
    return [state for state in system.reachable() if len(system.rows[state]) > 1]


def _flat(node: Bounded) -> bool:
    """Whether the enclosures cannot tell the best value from the worst: probably a tie."""
    best, worst = node.best.low, node.worst.high
    return best is not None and worst is not None and best <= worst
