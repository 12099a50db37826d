"""Every value of a small system, cycles and all, by a tree of exact eliminations.

Fixing a state's action and eliminating that state leaves a smaller system with the same values,
so policies share most of their linear solve. States that the start no longer reaches are a factor.
"""

import math
import random
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.model.system import Row, System
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.elimination import leaving, substituted

OPERATIONS_PER_STEP = 64  # Of an elimination, which count as much as one leaf of the tree.
PROBES = 32  # The random policies that ``branches_past`` follows.


class _Fixing(NamedTuple):
    """A system that is left, and the row that one of its states is to take."""

    rows: Mapping[int, Sequence[Row]]
    start: Row
    state: int
    row: Row
    policies: int


def enumerate_values(system: System, limit: int) -> list[tuple[fmpq, int]] | None:
    """The finite values with their numbers of policies, or None if that takes over ``limit`` steps.

    Values may repeat. A leaf of the tree is one step, and so are 64 operations of an elimination.
    """
    if not system.start.moves:
        return [(system.start.reward, system.policies)]
    options = system.options
    stack: list[_Fixing] = []

    def branch(rows: Mapping[int, Sequence[Row]], start: Row, policies: int) -> int:
        """Stack each action of the first state that the start moves to. Returns the new leaves."""
        state = min(start.moves)
        each = policies // options[state]
        for row in reversed(rows[state]):
            stack.append(_Fixing(rows, start, state, row, each * row.copies))
        return len(rows[state]) - 1

    finite = []
    steps = 1 + branch(dict(enumerate(system.rows)), system.start, system.policies)
    while stack and steps <= limit:
        check()
        rows, start, state, row, policies = stack.pop()
        pivot = leaving(row, state)
        if state in pivot.moves:  # These policies are worth -inf or inf.
            continue
        start = substituted(start, state, pivot)
        if start.moves:
            rest = {s: _continued(some, state, pivot) for s, some in rows.items() if s != state}
            steps += branch(rest, start, policies)
            steps += len(rest) * len(pivot.moves) // OPERATIONS_PER_STEP
        else:
            finite.append((start.reward, policies))
    return finite if steps <= limit else None


def branches_past(system: System, limit: int) -> bool:
    """Whether random policies show at once that the tree has far more than ``limit`` leaves.

    If there are at most ``limit``, those with a chance below 1 / (4 limit) have at most a quarter
    of the chance together. So all the probes meet one of them with probability at most 4^-PROBES.
    """
    generator = random.Random(0)
    for _ in range(PROBES):
        reached, seen = list(system.start.moves), set(system.start.moves)
        for state in reached:
            fresh = generator.choice(system.rows[state]).moves.keys() - seen
            reached += sorted(fresh)
            seen |= fresh
        if math.prod(len(system.rows[state]) for state in reached) <= 4 * limit:
            return False
    return True


def _continued(rows: Sequence[Row], state: int, pivot: Row) -> Sequence[Row]:
    if any(state in row.moves for row in rows):
        return [substituted(row, state, pivot) for row in rows]
    return rows
