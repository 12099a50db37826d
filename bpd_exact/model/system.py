"""The numbered form of a model, which every solver works on.

A row stands for one action: V(s) = reward + sum of moves[t] * V(t). The discount is folded into
the moves, and ``stop`` = 1 - sum of the moves is the chance that the episode ends there. So
discounting, terminal states and total reward are one case. The start is a row of its own.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from flint import fmpq

from bpd_exact.numbers.rationals import Value, from_flint

ZERO, ONE = fmpq(0), fmpq(1)

SystemValue: TypeAlias = fmpq | None
"""A value inside the solvers. None is infinite, with the sign of ``System.endless``."""


class Row(NamedTuple):
    reward: fmpq
    moves: Mapping[int, fmpq]  # Positive entries only.
    stop: fmpq
    copies: int = 1  # How many of the model's actions this row stands for.

    def value(self, values: Sequence[SystemValue]) -> SystemValue:
        """The value of taking this row and then receiving ``values``."""
        total = self.reward
        for state, weight in self.moves.items():
            value = values[state]
            if value is None:
                return None
            total += weight * value
        return total

    def finite_value(self, values: Sequence[fmpq]) -> fmpq:
        """The same, where no value is infinite."""
        return sum((weight * values[state] for state, weight in self.moves.items()), self.reward)

    def negated(self) -> "Row":
        return Row(-self.reward, self.moves, self.stop, self.copies)


END = Row(ZERO, {}, ONE)
"""The one row of a state with no action."""


@dataclass(frozen=True)
class System:
    start: Row
    rows: Sequence[Sequence[Row]]  # rows[state][action]; every state has at least one.
    endless: int = 0  # The sign of any non-zero reward that a policy can repeat for ever.

    @property
    def options(self) -> list[int]:
        """For each state, how many of the model's actions its rows stand for."""
        return [sum(row.copies for row in rows) for rows in self.rows]

    @property
    def policies(self) -> int:
        return math.prod(self.options)

    @property
    def discounted(self) -> bool:
        """Whether every row may stop, so that no policy runs for ever."""
        return all(row.stop for rows in self.rows for row in rows)

    @property
    def certain(self) -> bool:
        """Whether every row has at most one successor. The start may have several."""
        return all(len(row.moves) <= 1 for rows in self.rows for row in rows)

    def negated(self) -> "System":
        rows = [[row.negated() for row in rows] for rows in self.rows]
        return System(self.start.negated(), rows, -self.endless)

    def shaped(self, potential: Sequence[fmpq]) -> "System":
        """Each row pays what it adds to the potential, and the start pays nothing.

        A policy that surely stops is then worth its old value less the start's potential.
        """
        rows = [
            [row._replace(reward=row.finite_value(potential) - own) for row in rows]
            for rows, own in zip(self.rows, potential, strict=True)
        ]
        return System(self.start._replace(reward=ZERO), rows)

    def restricted(self, picks: Iterable[tuple[int, int]]) -> "System":
        """Keep one action in each state of the (state, action) pairs."""
        rows = list(self.rows)
        for state, action in picks:
            rows[state] = (self.rows[state][action],)
        return replace(self, rows=rows)

    def reachable(self) -> list[int]:
        """The states that some policy can reach, nearest to the start first."""
        return list(self.reached(lambda state: list(range(len(self.rows[state])))))

    def reached(self, allowed: Callable[[int], list[int]]) -> dict[int, list[int]]:
        """The states reached by ``allowed`` actions, nearest first, each with those actions."""
        order, found = list(self.start.moves), {}
        for state in order:
            if state not in found:
                found[state] = actions = allowed(state)
                for action in actions:
                    order += self.rows[state][action].moves
        return found

    def on(self, states: Sequence[int]) -> "System":
        """Renumber ``states`` from 0 and drop the others, to which no kept row may lead."""
        number = {state: i for i, state in enumerate(states)}

        def moved(row: Row) -> Row:
            moves = {number[t]: weight for t, weight in row.moves.items()}
            return Row(row.reward, moves, row.stop, row.copies)

        rows = [[moved(row) for row in self.rows[state]] for state in states]
        return System(moved(self.start), rows, self.endless)

    def public(self, value: SystemValue) -> Value:
        return self.endless * math.inf if value is None else from_flint(value)
