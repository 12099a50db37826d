"""Deterministic systems whose steps pay alike: a value is set by a path's length and its end."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.interface import Question
from bpd_exact.model.loops import end_components
from bpd_exact.model.system import ONE, ZERO, Row, System, SystemValue
from bpd_exact.runtime.deadline import check

LONGEST = 4000


class Edge(NamedTuple):
    tail: int
    head: int  # For an exit, the number of its kind of end.
    length: int
    copies: int
    picks: tuple[int, ...]  # The rows of the tail that it stands for.


class Lengths(NamedTuple):
    """A policy follows ``edges`` from ``first``, and takes an exit or else is worth ``cycling``."""

    first: int
    edges: list[Edge]
    exits: list[Edge]  # They stop, loop for ever or return to ``first``.
    values: list[list[SystemValue]]  # [kind of end][length]
    cycling: SystemValue


def lengths_of(question: Question) -> Lengths | None:
    system = question.system
    if not question.deterministic or not system.start.moves:
        return None
    (first,) = system.start.moves
    rows = [(s, a, row) for s, some in enumerate(system.rows) for a, row in enumerate(some)]
    moving = [(s, a, row) for s, a, row in rows if row.moves.keys() - {s, first}]
    if not (measured := _measured(system, [row for *_, row in moving])):
        return None
    lengths, step, cycling = measured
    edges = [
        Edge(s, min(row.moves), n, row.copies, (a,))
        for (s, a, row), n in zip(moving, lengths, strict=True)
    ]
    longest = sum(
        {edge.tail: edge.length for edge in sorted(edges, key=lambda e: e.length)}.values()
    )

    kinds: dict[tuple[fmpq, fmpq | None], int] = {}  # By reward, and weight of a return.
    exits = []
    for state, pick, row in rows:
        if not row.moves.keys() - {state, first}:
            kind = row.reward, None if state in row.moves else row.moves.get(first, ZERO)
            exits.append(Edge(state, kinds.setdefault(kind, len(kinds)), 0, row.copies, (pick,)))
    if longest > LONGEST or len(kinds) * longest > 25 * LONGEST:
        return None

    def at_start(value: SystemValue) -> SystemValue:
        return None if value is None else system.start.reward + system.start.moves[first] * value

    values: list[list[SystemValue]] = [[] for _ in kinds]
    paid, discount = ZERO, ONE
    for _ in range(longest + 1):
        check()
        for (reward, back), column in zip(kinds, values, strict=True):
            column.append(at_start(_ending(paid + discount * reward, back and discount * back)))
        paid, discount = paid + discount * step.reward, discount * (1 - step.stop)
    return Lengths(first, edges, exits, values, at_start(cycling))


def _ending(paid: fmpq, returning: fmpq | None) -> SystemValue:
    """The value of being paid so much and then starting again, with this weight."""
    if returning is None or (returning == ONE and paid):
        return None
    return paid and paid / (1 - returning)


def _measured(system: System, moving: Sequence[Row]) -> tuple[list[int], Row, SystemValue] | None:
    """How many times each row repeats one step, that step, and the value of every cycle."""
    if all(not row.stop for row in moving):
        rewards = [row.reward for row in moving if row.reward]
        if not rewards:
            return [0] * len(moving), Row(ZERO, {}, ZERO), ZERO
        if min(rewards) < 0 < max(rewards) or end_components(system.rows, lambda r: not r.reward):
            return None
        unit = fmpq(math.gcd(*(int(r.p) for r in rewards)), math.lcm(*(int(r.q) for r in rewards)))
        unit = unit if rewards[0] > 0 else -unit
        return [int((row.reward / unit).p) for row in moving], Row(unit, {}, ZERO), None
    step = min(moving, key=lambda row: row.stop)
    if not step.stop or any(row.reward * step.stop != step.reward * row.stop for row in moving):
        return None
    powers: dict[fmpq, int] = {}
    weight, least = 1 - step.stop, 1 - max(row.stop for row in moving)
    while weight >= least and len(powers) < LONGEST:
        powers[weight] = len(powers) + 1
        weight *= 1 - step.stop
    lengths = [powers.get(1 - row.stop, 0) for row in moving]
    return (lengths, step, step.reward / step.stop) if all(lengths) else None
