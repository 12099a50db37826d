"""Enumerate the lanes by switching one action at a time away from action 0: a rank-one update.

Keeping action 0 costs nothing, so this takes a fifth of the operations of elimination. But it
subtracts, and has an error bound of its own: Theorem 2 of docs/internals/error-bound.md.

A table describes one policy. Row 0 has its value in column 0 and its visits to state i in column
1 + i. Every other row is a switch, with what one use of it would add to those columns. The switch
of state i to action a > 0 is row first[i] - i + a.
"""

from bpd_exact.engine.methods.kernel.layout import Floats, Gathering, Ints, Lanes
from bpd_exact.engine.methods.kernel.leaves import (
    load_sums,
    move_to_totals,
    record_leaf,
    store_sums,
    weigh_pick,
)
from bpd_exact.engine.methods.kernel.vectors import fma, load, splat, store
from bpd_exact.runtime.jit import inlined


@inlined
def by_switches(lanes: Lanes, marginals: Gathering | None, windows: int) -> None:
    """Record every leaf of the lanes, whose spans meet at most so many windows."""
    table, action, source, first = lanes.table, lanes.action, lanes.source, lanes.first
    size = table.shape[0] - 1
    _take_first_actions(table, size, first)
    inner, seconds = first[1], first[2] - first[1]
    usual = windows == 1 and inner == 2 and seconds == 2

    # The actions count up like digits. action[left] is that of the last of ``left`` states.
    left = size
    action[left] = 0
    source[left] = size - 1
    while left <= size:
        state = left - 1
        if left > 2 and action[left] < first[left] - first[state]:
            source[state] = source[left]
            if action[left] > 0:
                rows = 1 + first[state] - state  # The start, and the switches of earlier states.
                source[state] = state - 1
                _switch(table, source[left], state - 1, rows - 1 + action[left], state, rows, state)
            weigh_pick(lanes, state, 1 + first[state] + action[left])
            action[left] += 1
            left -= 1
            action[left] = 0
            continue
        if left == 2 and usual:  # Inlined twice, so that the usual case has no loops.
            _last_two(lanes, marginals, source[2], 1, 2, 2)
        elif left == 2:
            _last_two(lanes, marginals, source[2], windows, inner, seconds)
        if left == lanes.inner:
            move_to_totals(lanes.beyond, lanes.outer, lanes.totals, windows)
        left += 1


@inlined
def _take_first_actions(table: Floats, size: int, first: Ints) -> None:
    """Turn the boxes in table[size] into the policy of action 0 everywhere, in table[size - 1].

    Begin with the policy that stops at once in every state, and switch each to its action 0.
    """
    root = size - 1
    firsts = 1 + first[size] - size  # The switches to action 0 come after all the others.
    for column in range(size + 1):
        store(table, (root, 0, column), load(table, (size, 0, _box_column(column))))
    for state in range(size):
        for action in range(first[state + 1] - first[state]):
            row = 1 + first[state] + action
            leaving = load(table, (size, row, 1))
            for column in range(2, size + 2):
                leaving = leaving + load(table, (size, row, column))
            scale = splat(1.0) / leaving
            for column in range(size + 1):
                entry = load(table, (size, row, _box_column(column))) * scale
                if action:
                    change = entry - load(table, (root, firsts + state, column))
                    store(table, (root, first[state] - state + action, column), change)
                else:
                    store(table, (root, firsts + state, column), entry)
    for state in range(size - 1, -1, -1):
        _switch(table, root, root, firsts + state, state, firsts + state, size)


@inlined
def _box_column(column: int) -> int:
    """The column of a box's table for one of a policy's, which has no column for the stop."""
    return 0 if column == 0 else column + 1


@inlined
def _switch(
    table: Floats, source: int, target: int, pivot: int, state: int, rows: int, states: int
) -> None:
    """Make the switch in row ``pivot``, and keep the first ``rows`` and ``states``."""
    scale = splat(1.0) / (splat(1.0) - load(table, (source, pivot, 1 + state)))
    for row in range(rows):
        uses = load(table, (source, row, 1 + state)) * scale
        for column in range(states + 1):
            added = load(table, (source, pivot, column))
            entry = fma(uses, added, load(table, (source, row, column)))
            store(table, (target, row, column), entry)


@inlined
def _last_two(
    lanes: Lanes, marginals: Gathering | None, source: int, windows: int, inner: int, seconds: int
) -> None:
    """Switch states 1 and 0 in registers, from table[source], and record each leaf.

    State 0 has ``inner`` actions, and state 1 has ``seconds``.
    """
    table, one = lanes.table, splat(1.0)
    sums = load_sums(lanes.beyond)
    for second in range(seconds):
        gain = onward = splat(0.0)
        if second > 0:
            pivot = inner - 1 + second
            scale = one / (one - load(table, (source, pivot, 2)))
            gain = load(table, (source, pivot, 0)) * scale
            onward = load(table, (source, pivot, 1)) * scale
        uses = load(table, (source, 0, 2))
        value = fma(uses, gain, load(table, (source, 0, 0)))
        visits = fma(uses, onward, load(table, (source, 0, 1)))
        weight = load(lanes.weight, (2,)) * load(lanes.copies, (1 + inner + second,))
        copies = weight * load(lanes.copies, (1,))
        sums = record_leaf(lanes, marginals, windows, value, copies, sums)
        for first in range(1, inner):
            uses = load(table, (source, first, 2))
            last_gain = fma(uses, gain, load(table, (source, first, 0)))
            returning = fma(uses, onward, load(table, (source, first, 1)))
            switched = fma(visits, last_gain / (one - returning), value)
            copies = weight * load(lanes.copies, (1 + first,))
            sums = record_leaf(lanes, marginals, windows, switched, copies, sums)
    store_sums(lanes.beyond, sums)
