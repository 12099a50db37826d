"""Exact Gaussian elimination of states, on which solving, reducing and enumerating all rest."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from bpd_exact.model.system import ONE, ZERO, Row
from bpd_exact.runtime.deadline import check


class Pivot(NamedTuple):
    """A state that has been eliminated, and the row that took its place in other rows."""

    state: int
    row: Row  # It has no move to its own state.
    sources: set[int]  # The states that move there.


def leaving(row: Row, state: int) -> Row:
    """An equivalent row that does not return to ``state``, unless it pays there for ever."""
    if state not in row.moves:
        return row
    if row.moves[state] == ONE:
        return row if row.reward else Row(ZERO, {}, ONE, row.copies)
    scale = 1 / (ONE - row.moves[state])
    moves = {t: weight * scale for t, weight in row.moves.items() if t != state}
    return Row(row.reward * scale, moves, row.stop * scale, row.copies)


def substituted(row: Row, state: int, pivot: Row) -> Row:
    """The row with its move to ``state`` continued by ``pivot``, which has no move to ``state``."""
    if state not in row.moves:
        return row
    moves = dict(row.moves)
    share = moves.pop(state)
    for target, weight in pivot.moves.items():
        moves[target] = moves.get(target, ZERO) + share * weight
    return Row(row.reward + share * pivot.reward, moves, row.stop + share * pivot.stop, row.copies)


def eliminate(
    rows: dict[int, Sequence[Row]],
    worthwhile: Callable[[int], bool] = lambda cost: True,
    kept: int | None = None,
) -> Iterator[Pivot]:
    """Remove from ``rows`` the states with one row, other than ``kept``, in Markowitz's order.

    It ends when the next one's operations are not ``worthwhile``. After each, the caller may
    replace the rows of its sources by fewer equivalent ones.
    """
    entering: dict[int, set[int]] = {state: set() for state in rows}
    for state, some in rows.items():
        for target in {t for row in some for t in row.moves} - {state}:
            entering[target].add(state)

    def eliminable(state: int) -> bool:
        return state != kept and len(rows[state]) == 1 and rows[state][0].moves.get(state) != ONE

    def cost(state: int) -> int:
        return len(entering[state]) * len(rows[state][0].moves)

    queue = sorted((cost(state), state) for state in rows if eliminable(state))
    while queue:
        known, state = heapq.heappop(queue)
        if state not in rows or not eliminable(state) or known != cost(state):
            continue  # The entry is out of date.
        if not worthwhile(known):
            return
        check()
        (row,) = rows.pop(state)
        pivot = leaving(row, state)
        sources = entering.pop(state)
        for source in sources:
            rows[source] = [substituted(row, state, pivot) for row in rows[source]]
        for target in pivot.moves:
            entering[target] |= sources
            entering[target] -= {state, target}
        yield Pivot(state, pivot, sources)
        for neighbour in sources | pivot.moves.keys():
            if eliminable(neighbour):
                heapq.heappush(queue, (cost(neighbour), neighbour))
