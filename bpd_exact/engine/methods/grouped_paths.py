"""Groups in a deterministic model: follow the one path, and fix each group when it is first met."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.interface import Method, Question
from bpd_exact.engine.methods.paths import cycle_value
from bpd_exact.engine.methods.trees import ExactSearch
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import ONE, ZERO, Row, System, SystemValue
from bpd_exact.solving.completion import optimum

SOLVED_STATES = 5000  # Beyond this, the best and worst values cost more than they prune.


class PartialPath(NamedTuple):
    """A path whose value is settled, or that has come to a ``state`` whose choice is open."""

    span: Span
    state: int
    picks: dict[int, int]  # By choice.
    # On arrival at each state so far, a later value x made the start's paid + discount * x.
    arrivals: dict[int, tuple[fmpq, fmpq]]
    ordinary: bool = False  # It has taken only ordinary rows.


class GroupedPaths(ExactSearch[PartialPath]):
    """The search that follows the one path of a deterministic model whose states form groups.

    A path is bounded by the best and the worst that any policy does from where it has come.

    Most steps of a maze pay alike, and all paths that take only such *ordinary* rows have one
    value. So a path is also settled once its own picks cut it off from every other row.
    """

    id = "grouped-paths"
    name = "deterministic paths under groups"
    lopsided = True

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        coupled = question.coupled
        if coupled and coupled.horizon is None and coupled.one_path:
            yield cls(question, coupled, question.bins(thresholds))

    def __init__(self, question: Question, coupled: Coupled, bins: Bins) -> None:
        super().__init__(question.system, bins)
        self._relaxed, self._choice_of = coupled.relaxed, coupled.choice_of
        self._extremes: list[Sequence[SystemValue]] = []
        if len(self._relaxed.rows) <= SOLVED_STATES:
            self._extremes = [optimum(self._relaxed, best).values for best in (False, True)]
        self._ordinary_value, self._ordinary = _ordinary_rows(self._relaxed)
        self._targets = [
            [min(row.moves, default=-1) for row in rows] for rows in self._relaxed.rows
        ]

    def root(self) -> PartialPath:
        (first,) = self._relaxed.start.moves
        return self._follow(first, {}, {first: (ZERO, ONE)}, ordinary=True)

    def span(self, node: PartialPath) -> Span:
        return node.span

    def branch(self, node: PartialPath) -> int:
        """The number of a choice, which is a state of the system of the choices alone."""
        return self._choice_of[node.state]

    def child(self, node: PartialPath, state: int, action: int) -> PartialPath:
        picks = node.picks | {state: action}
        return self._follow(node.state, picks, node.arrivals.copy(), node.ordinary)

    def _follow(
        self,
        state: int,
        picks: dict[int, int],
        arrivals: dict[int, tuple[fmpq, fmpq]],
        ordinary: bool,
    ) -> PartialPath:
        """Go on from the last arrival, until the path stops, closes a cycle or needs a new pick."""
        paid, discount = arrivals[state]
        while True:
            rows = self._relaxed.rows[state]
            pick = 0 if len(rows) == 1 else picks.get(self._choice_of[state])
            if pick is None:
                break
            row = rows[pick]
            ordinary = ordinary and self._ordinary[state][pick]
            if row.reward:
                paid = paid + discount * row.reward
            if not row.moves:
                return self._settled(paid)
            ((state, weight),) = row.moves.items()
            discount = discount * weight
            if state in arrivals:
                return self._settled(cycle_value(*arrivals[state], paid, discount))
            arrivals[state] = paid, discount
        if ordinary and self._cut_off(state, picks, arrivals):
            return self._settled(self._ordinary_value)
        return PartialPath(self._bounds(state, paid, discount), state, picks, arrivals, ordinary)

    def _cut_off(self, first: int, picks: dict[int, int], visited: Container[int]) -> bool:
        """Whether these picks leave only ordinary rows on every way on from a visited state."""
        stack, seen = [first], {-1}
        while stack:
            state = stack.pop()
            targets = self._targets[state]
            pick = picks.get(self._choice_of.get(state, -1))
            for action in range(len(targets)) if pick is None else (pick,):
                if not self._ordinary[state][action]:
                    return False
                target = targets[action]
                if target not in seen and target not in visited:
                    seen.add(target)
                    stack.append(target)
        return True

    def _settled(self, value: SystemValue) -> PartialPath:
        own = self.bins.of(value)
        return PartialPath((own, own), -1, {}, {})

    def _bounds(self, state: int, paid: fmpq, discount: fmpq) -> Span:
        if not self._extremes:
            return 0, self.bins.last
        ends = [values[state] for values in self._extremes]
        low, high = (self.bins.of(None if x is None else paid + discount * x) for x in ends)
        return low, high


def _ordinary_rows(system: System) -> tuple[SystemValue, list[list[bool]]]:
    """The value of repeating the commonest step for ever, and which rows are like that step.

    A row that stops is like it if it pays that value.
    """
    steps = Counter((row.reward, row.stop) for rows in system.rows for row in rows if row.moves)
    reward, stop = max(steps, key=steps.__getitem__, default=(ZERO, ONE))
    value = cycle_value(ZERO, ONE, reward, ONE - stop)

    def ordinary(row: Row) -> bool:
        if row.moves:
            return (row.reward, row.stop) == (reward, stop)
        return value is not None and row.reward == value

    return value, [list(map(ordinary, rows)) for rows in system.rows]
