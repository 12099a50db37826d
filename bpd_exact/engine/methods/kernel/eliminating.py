"""Enumerate the lanes by the elimination of ``tables``, last state first. It suits any model."""

from bpd_exact.engine.methods.kernel.layout import ENDLESS, Floats, Gathering, Lanes
from bpd_exact.engine.methods.kernel.leaves import (
    load_sums,
    move_to_totals,
    record_leaf,
    store_sums,
    weigh_pick,
)
from bpd_exact.engine.methods.kernel.vectors import Vector, fma, if_less, load, splat, store
from bpd_exact.runtime.jit import inlined


@inlined
def by_elimination(
    lanes: Lanes, marginals: Gathering | None, windows: int, may_close: bool
) -> None:
    """Record every leaf of the lanes, whose spans meet at most so many windows."""
    action, first = lanes.action, lanes.first
    size = len(lanes.table) - 1

    # The actions count up like digits. action[left] is that of the last of ``left`` states.
    left = size
    action[left] = 0
    while left <= size:
        state = left - 1
        if left > 2 and action[left] < first[left] - first[state]:
            rows = 1 + first[state]  # The start, and the rows of earlier states.
            pivot = rows + action[left]
            _eliminate_last(lanes.table, left, pivot, rows, may_close)
            weigh_pick(lanes, state, pivot)
            action[left] += 1
            left -= 1
            action[left] = 0
            continue
        if left == 2:
            _last_two(lanes, marginals, windows, may_close)
        if left == lanes.inner:
            move_to_totals(lanes.beyond, lanes.outer, lanes.totals, windows)
        left += 1


@inlined
def _eliminate_last(table: Floats, left: int, pivot: int, rows: int, may_close: bool) -> None:
    """Fill the first ``rows`` of table[left - 1]: the last of ``left`` states takes ``pivot``."""
    reward, stop = load(table, (left, pivot, 0)), load(table, (left, pivot, 1))
    leaving = stop
    for column in range(2, left + 1):
        leaving = leaving + load(table, (left, pivot, column))
    reward, stop, leaving = _opened(reward, stop, leaving, may_close)
    scale = splat(1.0) / leaving
    for row in range(rows):
        share = load(table, (left, row, left + 1)) * scale
        store(table, (left - 1, row, 0), fma(share, reward, load(table, (left, row, 0))))
        store(table, (left - 1, row, 1), fma(share, stop, load(table, (left, row, 1))))
        for column in range(2, left + 1):
            onward = load(table, (left, pivot, column))
            entry = fma(share, onward, load(table, (left, row, column)))
            store(table, (left - 1, row, column), entry)


@inlined
def _last_two(lanes: Lanes, marginals: Gathering | None, windows: int, may_close: bool) -> None:
    """Eliminate states 1 and 0 in registers, and record each leaf."""
    table, inner, both = lanes.table, lanes.first[1], lanes.first[2]
    sums = load_sums(lanes.beyond)
    for pivot in range(1 + inner, 1 + both):
        stop, onward = load(table, (2, pivot, 1)), load(table, (2, pivot, 2))
        reward, stop, leaving = _opened(load(table, (2, pivot, 0)), stop, stop + onward, may_close)
        scale = splat(1.0) / leaving
        share = load(table, (2, 0, 3)) * scale
        paid = fma(share, reward, load(table, (2, 0, 0)))
        arriving = fma(share, onward, load(table, (2, 0, 2)))
        weight = load(lanes.weight, (2,)) * load(lanes.copies, (pivot,))
        for row in range(1, 1 + inner):
            share = load(table, (2, row, 3)) * scale
            last_stop = fma(share, stop, load(table, (2, row, 1)))
            last_reward = fma(share, reward, load(table, (2, row, 0)))
            last_reward, _, last_stop = _opened(last_reward, last_stop, last_stop, may_close)
            value = fma(arriving, last_reward / last_stop, paid)
            copies = weight * load(lanes.copies, (row,))
            sums = record_leaf(lanes, marginals, windows, value, copies, sums)
    store_sums(lanes.beyond, sums)


@inlined
def _opened(
    reward: Vector, stop: Vector, leaving: Vector, may_close: bool
) -> tuple[Vector, Vector, Vector]:
    """In each lane where a row circles for ever, the row that stops with the same value."""
    if not may_close:
        return reward, stop, leaving
    zero, one = splat(0.0), splat(1.0)
    endless = if_less(reward, zero, splat(-ENDLESS), zero)
    return (
        if_less(zero, leaving, reward, endless),
        if_less(zero, leaving, stop, one),
        if_less(zero, leaving, leaving, one),
    )
