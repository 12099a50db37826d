"""Every value with its number of policies, by a tree of exact eliminations.

Fixing a state's action and eliminating that state leaves a smaller system with the same values,
so policies share most of their linear solve. States that the start no longer reaches are a factor.
"""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

from flint import fmpq

from bpd_exact.model.system import ZERO, Row, System, SystemValue
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.elimination import leaving, substituted
from bpd_exact.solving.reduction import reduce

Spread: TypeAlias = list[tuple[fmpq, int]]
"""The finite values of a system, with their numbers of policies. Values may repeat."""


def distribution(system: System, limit: int) -> dict[SystemValue, int] | None:
    """The number of policies with each value, or None if that takes over ``limit`` steps."""
    reduced = reduce(system)
    totals = Counter({reduced.system.start.reward: reduced.factor})
    for part in independent_parts(reduced.system):
        spread = enumerate_values(part, limit)
        if spread is None:
            return None
        values: Counter[fmpq] = Counter()
        for value, policies in spread:
            values[value] += policies
        limit -= max(len(spread), len(values) * len(totals))
        if limit < 0:
            return None
        before, totals = totals, Counter()
        for total, ways in before.items():
            for value, policies in values.items():
                totals[total + value] += ways * policies
    infinite = system.policies - totals.total()
    return {**totals, None: infinite} if infinite else {**totals}  # type: ignore[dict-item]


def independent_parts(system: System) -> list[System]:
    """Systems that share no state, and whose values add up to the value less the start's reward."""
    neighbours: list[set[int]] = [set() for _ in system.rows]
    for state, rows in enumerate(system.rows):
        for target in {t for row in rows for t in row.moves}:
            neighbours[state].add(target)
            neighbours[target].add(state)
    parts, seen = [], set()
    for first in system.start.moves:
        if first not in seen:
            seen.add(first)
            states = [first]
            for state in states:
                states += neighbours[state] - seen
                seen |= neighbours[state]
            moves = {s: system.start.moves[s] for s in states if s in system.start.moves}
            start = Row(ZERO, moves, 1 - sum(moves.values(), ZERO))
            parts.append(System(start, system.rows, system.endless).on(sorted(states)))
    return parts


def enumerate_values(system: System, limit: int) -> Spread | None:
    """The finite values at the leaves of the tree, or None if that takes over ``limit`` steps.

    A leaf is one step, and so are 64 operations of an elimination.
    """
    finite: Spread = []
    steps = 1
    options = system.options
    # Each entry is a system, then the state to eliminate from it and that state's chosen row.
    stack: list[tuple[dict[int, Sequence[Row]], int, Row, Row, int]] = []

    def visit(rows: dict[int, Sequence[Row]], start: Row, policies: int) -> int:
        state = min(start.moves)
        share = policies // options[state]
        stack.extend((rows, state, row, start, share * row.copies) for row in rows[state][::-1])
        return len(rows[state]) - 1

    def continued(rows: Sequence[Row], state: int, pivot: Row) -> Sequence[Row]:
        touched = any(state in row.moves for row in rows)
        return [substituted(row, state, pivot) for row in rows] if touched else rows

    if not system.start.moves:
        return [(system.start.reward, system.policies)]
    steps += visit(dict(enumerate(system.rows)), system.start, system.policies)
    while stack and steps <= limit:
        check()
        rows, state, row, start, policies = stack.pop()
        pivot = leaving(row, state)
        if state in pivot.moves:  # These policies are worth -inf or inf.
            continue
        start = substituted(start, state, pivot)
        if start.moves:
            rest = {s: continued(some, state, pivot) for s, some in rows.items() if s != state}
            steps += visit(rest, start, policies) + len(rest) * len(pivot.moves) // 64
        else:
            finite.append((start.reward, policies))
    return finite if steps <= limit else None
