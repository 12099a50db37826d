"""Deterministic models: a policy is a path that stops or runs into a cycle, and needs no matrix."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.interface import (
    Method,
    Question,
)
from bpd_exact.engine.methods.trees import Masks, Tree, flood
from bpd_exact.model.system import ONE, ZERO, Row, SystemValue

# Beyond this many states, the best and worst values cost more than the pruning they bring.
SOLVED_STATES = 400


class Visit(NamedTuple):
    """The path's arrival at a state: from there on, a value x adds up to paid + discount * x."""

    state: int
    paid: fmpq
    discount: fmpq
    closing: int | None  # The bin of every path that cycles back to here, if they share one.
    mark: Hashable  # paid and discount, in a form that hashes quickly.


class Walk(NamedTuple):
    span: Span
    visits: tuple[Visit, ...] = ()  # Those that the path may still return to, then the present one.
    free: int = 0  # The unvisited states that it may still reach.


class Paths(Tree[Walk]):
    """Follow each path from the start. Paths that face the same future are counted once."""

    id = "paths"
    name = "deterministic paths"
    merging = True

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if question.deterministic:
            yield cls(question, question.bins(thresholds))

    def __init__(self, question: Question, bins: Bins) -> None:
        system = question.system
        super().__init__(system, bins, question.memo)
        self._masks = Masks(system)
        # A state's value is an average of reward / stop over the rows that its path takes.
        # A row that cannot stop has rate 0 if it pays nothing, and otherwise an infinite one.
        moving = [row for rows in system.rows for row in rows if row.moves]
        rates = [row.reward / (row.stop or 1) for row in moving if row.stop or not row.reward]
        self._rates = [min(rates), max(rates)] if rates else []
        signs = {row.reward > 0 for row in moving if row.reward and not row.stop}
        self._unbounded = [bins.last if positive else 0 for positive in signs]
        exits: dict[fmpq, int] = {}
        for state, rows in enumerate(system.rows):
            for reward in (row.reward for row in rows if not row.moves):
                exits[reward] = exits.get(reward, 0) | 1 << state
        self._exits = sorted(exits.items())
        solved = len(system.rows) <= SOLVED_STATES
        self._extremes = [question.worst.values, question.best.values] if solved else []

    def root(self) -> Walk:
        return self._step((), (1 << len(self.system.rows)) - 1, ZERO, ONE, self.system.start)

    def span(self, node: Walk) -> Span:
        return node.span

    def branch(self, node: Walk) -> int:
        return node.visits[-1].state

    def child(self, node: Walk, state: int, action: int) -> Walk:
        here = node.visits[-1]
        row = self.system.rows[state][action]
        return self._step(node.visits, node.free, here.paid, here.discount, row)

    def key(self, node: Walk) -> Hashable:
        earlier = [(v.state, v.mark if v.closing is None else v.closing) for v in node.visits[:-1]]
        return node.visits[-1].state, node.visits[-1].mark, node.free, frozenset(earlier)

    def _step(
        self, visits: tuple[Visit, ...], free: int, paid: fmpq, discount: fmpq, row: Row
    ) -> Walk:
        paid = paid + discount * row.reward
        if not row.moves:
            return Walk((self.bins.of(paid),) * 2)
        ((state, weight),) = row.moves.items()
        discount = discount * weight
        if not free >> state & 1:
            earlier = next(visit for visit in visits if visit.state == state)
            return Walk((self._close(earlier, paid, discount),) * 2)

        def bins(values: Sequence[SystemValue]) -> list[int]:
            return [self.bins.of(None if x is None else paid + discount * x) for x in values]

        low, high = 0, self.bins.last
        if self._extremes:
            low, high = bins([values[state] for values in self._extremes])
            if low == high:
                return Walk((low, high))
        free ^= 1 << state
        if not visits or self._masks.after[visits[-1].state] & free:  # Else nothing is cut off.
            free = flood(self._masks.after, self._masks.after[state], free)
        region = free | 1 << state
        cycles = bins(self._rates) + self._unbounded
        exits = [reward for reward, states in self._exits if states & region]
        possible = cycles + bins([*exits[:1], *exits[-1:]])
        closing = cycles[0] if cycles and min(cycles) == max(cycles) else None
        here = Visit(state, paid, discount, closing, (paid.p, paid.q, discount.p, discount.q))
        kept = [visit for visit in visits if self._masks.before[visit.state] & region]
        return Walk((max(low, min(possible)), min(high, max(possible))), (*kept, here), free)

    def _close(self, earlier: Visit, paid: fmpq, discount: fmpq) -> int:
        """The bin of the path that has come back to an earlier state and repeats the cycle."""
        if earlier.closing is not None:
            return earlier.closing
        lap = paid - earlier.paid
        if discount == earlier.discount:
            return self.bins.of(None if lap else paid)
        return self.bins.of(earlier.paid + lap / (1 - discount / earlier.discount))
