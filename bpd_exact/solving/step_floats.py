"""Backward induction over a horizon in floats, under the bound of docs/internals/spaces.md."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import ZERO
from bpd_exact.numbers.rationals import nearest
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.jit import compiled

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

LANES = 64  # The policies that are valued side by side.
MOST_ENTRIES = 10**7  # In an array of moves.
LARGE, SMALL = fmpq(2**300), fmpq(1, 2**300)  # The range of the largest reward.
LEAST = 2.0**-900  # Where floats show a value's sign, it is 0 or at least this large.
LONG_CALL = 10**8  # A call with more multiplications runs in a thread, so that it can be left.


class StepArrays(NamedTuple):
    """A system as arrays for the compiled loops.

    The start is the last state. All rows of a state have one list of successors.
    """

    choice: Ints  # [state]: its choice, or -1.
    first_row: Ints  # [state]
    first_successor: Ints  # [state]
    successors: Ints
    first_move: Ints  # [row]
    moves: Floats
    reward: Floats  # [row]
    final: Floats  # [state]


class StepFloats:
    """The values of stationary policies over a horizon in floats, each within ``radius``."""

    @staticmethod
    def of(coupled: Coupled, horizon: int) -> "StepFloats | None":
        """The floats of a space, if its numbers and its size allow them."""
        rows = [*coupled.relaxed.rows, [coupled.relaxed.start]]
        successors = [sorted({t for row in some for t in row.moves}) for some in rows]
        entries = sum(len(some) * len(after) for some, after in zip(rows, successors, strict=True))
        largest = max(map(abs, [*(row.reward for some in rows for row in some), *coupled.final]))
        if entries > MOST_ENTRIES or not SMALL <= largest <= LARGE:
            return None
        return StepFloats(coupled, horizon, successors, largest)

    def __init__(
        self, coupled: Coupled, horizon: int, successors: list[list[int]], largest: fmpq
    ) -> None:
        states = [*coupled.relaxed.rows, [coupled.relaxed.start]]
        rows = [(row, to) for some, to in zip(states, successors, strict=True) for row in some]
        self._table = StepArrays(
            np.array([coupled.choice_of.get(state, -1) for state in range(len(states))], np.int64),
            np.cumsum([0, *map(len, states)], dtype=np.int64),
            np.cumsum([0, *map(len, successors)], dtype=np.int64),
            np.array([t for some in successors for t in some], np.int64),
            np.cumsum([0, *(len(to) for _, to in rows)], dtype=np.int64),
            np.array([nearest(row.moves.get(t, ZERO)) for row, to in rows for t in to]),
            np.array([nearest(row.reward) for row, _ in rows]),
            np.array([*map(nearest, coupled.final), 0.0]),
        )
        self._horizon = horizon
        self.work = horizon * len(self._table.successors)  # For one policy.
        widest = max(map(len, successors))
        self.radius = 4 * (horizon + 2) ** 2 * (widest + 2) * 2.0**-53 * nearest(largest)

        # With rewards of one sign, and nothing near underflow, a float has its value's sign.
        paid = {number for number in [*(row.reward for row, _ in rows), *coupled.final] if number}
        signs = {1 if number > 0 else -1 for number in paid}
        rarest = min(weight for row, _ in rows for weight in row.moves.values())
        bits = _bits(min(map(abs, paid))) + _bits(rarest) * min(horizon + 1, len(states))
        self._sign = signs.pop() if len(signs) == 1 and bits < 890 else 0

    def values(self, policies: Ints) -> Floats:
        """The start value of each policy, which is a row with a pick for each choice."""
        lanes = max(1, min(LANES, len(policies), MOST_ENTRIES // len(self._table.successors)))
        return self._call(len(policies) * self.work, _values, np.ascontiguousarray(policies), lanes)

    def extremes(self, picks: Ints) -> Floats:
        """The least and the greatest value, where a pick of -1 is free in each state and step."""
        return self._call(self._horizon * len(self._table.moves), _extremes, picks)

    def enclose(self, values: Floats) -> tuple[Floats, Floats]:
        """Bounds on the value of a policy. From an extreme, only the outer bound may be used."""
        low, high = values - self.radius, values + self.radius
        if self._sign > 0:  # A float of 0 is then exact, and any other is truly positive.
            positive = values > 0
            return np.where(positive, np.maximum(low, LEAST), 0.0), np.where(positive, high, 0.0)
        if self._sign < 0:
            negative = values < 0
            return np.where(negative, low, 0.0), np.where(negative, np.minimum(high, -LEAST), 0.0)
        return low, high

    def _call(self, work: int, function: Callable[..., Floats], *arguments: Any) -> Floats:
        if work > LONG_CALL:
            return in_thread(function, self._table, self._horizon, *arguments)
        return function(self._table, self._horizon, *arguments)


def _bits(number: fmpq) -> float:
    """About -log2 of a positive number, and 0 above 1."""
    return max(math.log2(int(number.q)) - math.log2(int(number.p)), 0.0)


@compiled
def _values(table: StepArrays, horizon: int, policies: Ints, lanes: int) -> Floats:
    states, first, successors = len(table.choice), table.first_successor, table.successors
    moves, reward = np.zeros((len(successors), lanes)), np.zeros((states, lanes))
    later, earlier = np.zeros((states, lanes)), np.zeros((states, lanes))
    found = np.zeros(len(policies))
    for begin in range(0, len(policies), lanes):
        filled = min(lanes, len(policies) - begin)
        for state in range(states):
            for lane in range(filled):
                choice = table.choice[state]
                row = table.first_row[state] + (
                    policies[begin + lane, choice] if choice >= 0 else 0
                )
                reward[state, lane], later[state, lane] = table.reward[row], table.final[state]
                for k in range(first[state + 1] - first[state]):
                    moves[first[state] + k, lane] = table.moves[table.first_move[row] + k]
        for step in range(horizon + 1):
            for state in range(states - 1) if step < horizon else range(states - 1, states):
                total, paid = earlier[state], reward[state]
                for lane in range(lanes):
                    total[lane] = paid[lane]
                for entry in range(first[state], first[state + 1]):
                    weight, value = moves[entry], later[successors[entry]]
                    for lane in range(lanes):
                        total[lane] += weight[lane] * value[lane]
            later, earlier = earlier, later
        for lane in range(filled):
            found[begin + lane] = later[states - 1, lane]
    return found


@compiled
def _extremes(table: StepArrays, horizon: int, picks: Ints) -> Floats:
    states, first = len(table.choice), table.first_successor
    later, earlier = np.zeros((states, 2)), np.zeros((states, 2))
    for state in range(states):
        later[state, 0] = later[state, 1] = table.final[state]
    for step in range(horizon + 1):
        for state in range(states - 1) if step < horizon else range(states - 1, states):
            begin, end = table.first_row[state], table.first_row[state + 1]
            if table.choice[state] >= 0 and picks[table.choice[state]] >= 0:
                begin += picks[table.choice[state]]
                end = begin + 1
            least, most = np.inf, -np.inf
            for row in range(begin, end):
                low = high = table.reward[row]
                for k in range(first[state + 1] - first[state]):
                    weight = table.moves[table.first_move[row] + k]
                    low += weight * later[table.successors[first[state] + k], 0]
                    high += weight * later[table.successors[first[state] + k], 1]
                least, most = min(least, low), max(most, high)
            earlier[state, 0], earlier[state, 1] = least, most
        later, earlier = earlier, later
    found: Floats = later[states - 1]
    return found
