"""Deterministic systems whose steps pay alike: a value is set by a path's length and its end.

A row that moves to another state than its own or the first is an *edge*. Any other is an *exit*:
it stops, loops for ever or starts afresh.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.interface import Question
from bpd_exact.model.loops import end_components
from bpd_exact.model.system import ONE, ZERO, Row, System, SystemValue
from bpd_exact.runtime.deadline import check

LONGEST = 4000  # The greatest length of a path.
MOST_VALUES = 100_000  # Kinds of end, times lengths.


class PathEdge(NamedTuple):
    """Rows of one state that do the same."""

    tail: int
    head: int  # For an exit, the number of its kind of end.
    length: int
    copies: int
    picks: tuple[int, ...]  # The rows of the tail that it stands for.


class Lengths(NamedTuple):
    """A system as a graph in which a policy's value follows from its path's length and end.

    A policy follows ``edges`` from ``first``, and takes an exit or else is worth ``cycling``.
    """

    first: int
    edges: list[PathEdge]
    exits: list[PathEdge]
    values: list[list[SystemValue]]  # [kind of end][length]
    cycling: SystemValue

    def finite_values(self) -> list[fmpq]:
        """The distinct finite values among those of the paths and the cycles, in rising order."""
        every = chain([self.cycling], *self.values)
        return sorted({value for value in every if value is not None})


class _Measure(NamedTuple):
    """Each edge is one ``step``, repeated as many times as its length."""

    lengths: list[int]
    step: Row
    cycling: SystemValue  # The value of repeating the step for ever.


class _End(NamedTuple):
    """A kind of exit."""

    reward: fmpq
    returning: fmpq | None  # The weight of its move to the first state. None is an endless loop.


def lengths_of(question: Question) -> Lengths | None:
    """The paths of the question's system, if its steps pay alike, or would without shaping."""
    system = question.system
    if not question.deterministic or not system.start.moves:
        return None
    measure = _measured(system)
    if measure is None and system.discounted and len(system.rows) <= LONGEST:
        system = _unshaped(system)
        measure = _measured(system)  # This checks every edge, whatever the potential was.
    if measure is None:
        return None

    (first,) = system.start.moves
    edges = []
    longest_from: dict[int, int] = {}
    for (state, pick, row), length in zip(_rows(system, edges=True), measure.lengths, strict=True):
        edges.append(PathEdge(state, min(row.moves), length, row.copies, (pick,)))
        longest_from[state] = max(length, longest_from.get(state, 0))
    kinds: dict[_End, int] = {}
    exits = []
    for state, pick, row in _rows(system, edges=False):
        end = _End(row.reward, None if state in row.moves else row.moves.get(first, ZERO))
        exits.append(PathEdge(state, kinds.setdefault(end, len(kinds)), 0, row.copies, (pick,)))
    longest = sum(longest_from.values())
    if longest > LONGEST or len(kinds) * longest > MOST_VALUES:
        return None

    def at_start(value: SystemValue) -> SystemValue:
        return None if value is None else system.start.reward + system.start.moves[first] * value

    values: list[list[SystemValue]] = [[] for _ in kinds]
    paid, discount = ZERO, ONE
    for _ in range(longest + 1):
        check()
        for end, column in zip(kinds, values, strict=True):
            column.append(at_start(_path_value(paid, discount, end)))
        paid += discount * measure.step.reward
        discount *= 1 - measure.step.stop
    return Lengths(first, edges, exits, values, at_start(measure.cycling))


def _rows(system: System, *, edges: bool) -> Iterator[tuple[int, int, Row]]:
    """The state, the pick and the row of each edge, or else of each exit."""
    (first,) = system.start.moves
    for state, rows in enumerate(system.rows):
        for pick, row in enumerate(rows):
            if edges == bool(row.moves.keys() - {state, first}):
                yield state, pick, row


def _path_value(paid: fmpq, discount: fmpq, end: _End) -> SystemValue:
    """The first state's value, if edges that pay and discount so much lead to this end."""
    if end.returning is None:
        return None
    lap = paid + discount * end.reward
    again = discount * end.returning
    if not lap:
        return ZERO
    return None if again == ONE else lap / (1 - again)


def _measured(system: System) -> _Measure | None:
    """The step of which every edge is a repetition, if there is one."""
    edges = [row for *_, row in _rows(system, edges=True)]
    if any(row.stop for row in edges):
        return _measured_by_discount(edges)
    return _measured_by_reward(system, edges)


def _measured_by_reward(system: System, edges: Sequence[Row]) -> _Measure | None:
    """With no discount, the step pays the greatest common divisor of the rewards."""
    rewards = [row.reward for row in edges if row.reward]
    if not rewards:
        return _Measure([0] * len(edges), Row(ZERO, {}, ZERO), ZERO)
    if min(rewards) < 0 < max(rewards) or end_components(system.rows, lambda r: not r.reward):
        return None  # Cycles would differ in value.
    unit = fmpq(math.gcd(*(int(r.p) for r in rewards)), math.lcm(*(int(r.q) for r in rewards)))
    if rewards[0] < 0:
        unit = -unit
    return _Measure([int((row.reward / unit).p) for row in edges], Row(unit, {}, ZERO), None)


def _measured_by_discount(edges: Sequence[Row]) -> _Measure | None:
    """The step is the edge that discounts least. The other discounts must be powers of its own."""
    step = min(edges, key=lambda row: row.stop)
    if not step.stop or any(row.reward * step.stop != step.reward * row.stop for row in edges):
        return None
    exponents: dict[fmpq, int] = {}
    power = 1 - step.stop
    least = 1 - max(row.stop for row in edges)
    while power >= least and len(exponents) < LONGEST:
        exponents[power] = len(exponents) + 1
        power *= 1 - step.stop
    lengths = [exponents.get(1 - row.stop, 0) for row in edges]
    return _Measure(lengths, step, step.reward / step.stop) if all(lengths) else None


def _unshaped(system: System) -> System:
    """A discounted system in which every policy has the same value, and perhaps no edge pays."""
    potential = _potential(system)
    shaped = system.shaped(potential)
    return replace(shaped, start=system.start._replace(reward=system.start.finite_value(potential)))


def _potential(system: System) -> list[fmpq]:
    """The potential under which no edge pays, if there is one, and otherwise any.

    An edge from s to t, with reward r and weight w, pays nothing if potential(s) = r + w
    potential(t). Along the edges of a spanning tree, that makes each state's potential a + b x,
    where x is that of the first state. Any other edge at which the b disagree then gives x.
    """
    # For each state: a neighbour, and the r and w that give its potential from the state's own.
    neighbours: list[list[tuple[int, fmpq, fmpq]]] = [[] for _ in system.rows]
    for state, _, row in _rows(system, edges=True):
        ((target, weight),) = row.moves.items()
        neighbours[target].append((state, row.reward, weight))
        neighbours[state].append((target, -row.reward / weight, 1 / weight))
    (first,) = system.start.moves
    lines = {first: (ZERO, ONE)}  # Each state's (a, b).
    order, x = [first], ZERO
    for state in order:
        check()
        for other, reward, weight in neighbours[state]:
            a, b = reward + weight * lines[state][0], weight * lines[state][1]
            if other not in lines:
                lines[other] = a, b
                order.append(other)
            elif b != lines[other][1]:
                x = (lines[other][0] - a) / (b - lines[other][1])
    unreached = ZERO, ZERO
    return [a + b * x for a, b in (lines.get(s, unreached) for s in range(len(system.rows)))]
