"""Enumerate the lanes by switching one action at a time away from action 0: a rank-one update.

Keeping action 0 costs nothing, so this takes a fifth of the operations of elimination. But it
subtracts, and has an error bound of its own: Theorem 2 of docs/internals/error-bound.md.

A table describes one policy. Row 0 has its value in column 0 and its visits to state i in column
1 + i. Every other row is a switch, with what one use of it would add to those columns. The switch
of state i to action a > 0 is row first[i] - i + a.
"""

from bpd_exact.engine.methods.kernel.layout import NO_BIN, Floats, Ints, Lanes
from bpd_exact.engine.methods.kernel.leaves import leave, pick, record
from bpd_exact.engine.methods.kernel.vectors import fma, load, splat, store
from bpd_exact.runtime.jit import inlined


@inlined
def by_switches(lanes: Lanes, windows: int) -> None:
    table, action, source, first = lanes.table, lanes.action, lanes.source, lanes.first
    size = table.shape[0] - 1
    usual = windows == 1 and lanes.gathered == NO_BIN
    _take_first_actions(table, size, first)

    # The actions count up like digits. action[left] is that of the last of ``left`` states.
    left, action[size], source[size] = size, 0, size - 1
    while left <= size:
        if left == 2:
            if usual:  # Inlined twice, so that the usual leaf has no test and no loop.
                _last_two(lanes, source[2], 1, False)
            else:
                _last_two(lanes, source[2], windows, lanes.gathered != NO_BIN)
            left = leave(lanes, windows, left)
        elif action[left] == first[left] - first[left - 1]:
            left = leave(lanes, windows, left)
        else:
            state, rows = left - 1, first[left - 1] - left + 2
            source[state] = source[left]
            if action[left]:
                source[state] = state - 1
                _switch(table, source[left], state - 1, rows - 1 + action[left], state, rows, state)
            pick(lanes, state, 1 + first[state] + action[left])
            action[left] += 1
            left, action[state] = state, 0


@inlined
def _take_first_actions(table: Floats, size: int, first: Ints) -> None:
    """Turn the boxes in table[size] into the policy of action 0 everywhere, in table[size - 1].

    Begin with the policy that stops at once in every state, and switch each to its action 0.
    """
    root, firsts = size - 1, 1 + first[size] - size
    for column in range(size + 1):
        store(table, (root, 0, column), load(table, (size, 0, column + (column > 0))))
    for state in range(size):
        for action in range(first[state + 1] - first[state]):
            row = 1 + first[state] + action
            leaving = load(table, (size, row, 1))
            for column in range(2, size + 2):
                leaving = leaving + load(table, (size, row, column))
            scale = splat(1.0) / leaving
            for column in range(size + 1):
                entry = load(table, (size, row, column + (column > 0))) * scale
                if action:
                    change = entry - load(table, (root, firsts + state, column))
                    store(table, (root, first[state] - state + action, column), change)
                else:
                    store(table, (root, firsts + state, column), entry)
    for state in range(size - 1, -1, -1):
        _switch(table, root, root, firsts + state, state, firsts + state, size)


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
            store(
                table, (target, row, column), fma(uses, added, load(table, (source, row, column)))
            )


@inlined
def _last_two(lanes: Lanes, source: int, windows: int, gathering: bool) -> None:
    """The switches of states 1 and 0, in registers."""
    table, one, inner = lanes.table, splat(1.0), lanes.first[1]
    for second in range(lanes.first[2] - inner):
        gain = onward = splat(0.0)
        if second:
            pivot = inner - 1 + second
            scale = one / (one - load(table, (source, pivot, 2)))
            gain = load(table, (source, pivot, 0)) * scale
            onward = load(table, (source, pivot, 1)) * scale
        uses = load(table, (source, 0, 2))
        value = fma(uses, gain, load(table, (source, 0, 0)))
        visits = fma(uses, onward, load(table, (source, 0, 1)))
        weight = load(lanes.weight, (2,)) * load(lanes.copies, (1 + inner + second,))
        record(lanes, windows, value, weight * load(lanes.copies, (1,)), gathering)
        for first in range(1, inner):
            uses = load(table, (source, first, 2))
            last_gain = fma(uses, gain, load(table, (source, first, 0)))
            returning = fma(uses, onward, load(table, (source, first, 1)))
            switched = fma(visits, last_gain / (one - returning), value)
            record(lanes, windows, switched, weight * load(lanes.copies, (1 + first,)), gathering)
