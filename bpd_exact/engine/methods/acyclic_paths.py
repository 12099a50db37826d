"""Deterministic models with no cycle, such as unrolled ones: a path's past is what it was paid."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.interface import Method, Question
from bpd_exact.engine.methods.trees import FEW_SPLITS, ExactSearch
from bpd_exact.model.system import ONE, ZERO, Row
from bpd_exact.solving.acyclic import backward_order

SPLITS_A_STATE = 20  # In a brief try at a diagram.


class Arrival(NamedTuple):
    """A path has come to ``state``, where a value x makes the start's paid + discount * x."""

    span: Span
    state: int
    paid: fmpq
    discount: fmpq


class AcyclicPaths(ExactSearch[Arrival]):
    """Follow each path from the start. Paths that arrive at a state alike are counted once."""

    id = "acyclic-paths"
    name = "deterministic paths without cycles"
    merging = True

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if question.deterministic and backward_order(question.system) is not None:
            yield cls(question, question.bins(thresholds))

    def __init__(self, question: Question, bins: Bins) -> None:
        super().__init__(question.system, bins, question.memo)
        self._extremes = question.worst.values, question.best.values
        self.few_splits = FEW_SPLITS + SPLITS_A_STATE * len(self.system.rows)

    def root(self) -> Arrival:
        return self._step(ZERO, ONE, self.system.start)

    def span(self, node: Arrival) -> Span:
        return node.span

    def branch(self, node: Arrival) -> int:
        return node.state

    def child(self, node: Arrival, state: int, action: int) -> Arrival:
        return self._step(node.paid, node.discount, self.system.rows[state][action])

    def key(self, node: Arrival) -> Hashable:
        # Whole numbers hash far sooner than fractions do.
        return node.state, node.paid.p, node.paid.q, node.discount.p, node.discount.q

    def _step(self, paid: fmpq, discount: fmpq, row: Row) -> Arrival:
        """The arrival after one more row, given what was ``paid`` and the ``discount`` before."""
        ends = [row.value(values) for values in self._extremes]
        low, high = (self.bins.of(None if x is None else paid + discount * x) for x in ends)
        state, weight = next(iter(row.moves.items()), (-1, ZERO))
        return Arrival((low, high), state, paid + discount * row.reward, discount * weight)
