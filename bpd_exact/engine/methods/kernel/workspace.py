"""Allocate the arrays of one thread's searches, and fill in the whole system at depth 0."""

import operator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bpd_exact.engine.methods.kernel import layout
from bpd_exact.engine.methods.kernel.layout import ENDLESS, aligned
from bpd_exact.engine.methods.kernel.leaves import EXACT
from bpd_exact.engine.methods.kernel.precision import SWITCHED_STATES, Precision
from bpd_exact.engine.methods.kernel.vectors import WIDTH
from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import nearest

# Boxes of up to this many distinct policies are enumerated without bounds; more, by switches.
LANE_LEAVES, SWITCHED_LEAVES = 1024, 4096
SPARE_BOXES = 256  # Near ties that one search may hand back.


class SearchArrays(NamedTuple):
    """The arguments of ``search`` that each thread has for itself."""

    tables: layout.Tables
    bounds: layout.Bounds
    stack: layout.Stack
    lanes: layout.Lanes
    output: layout.Output
    marginals: layout.Gathering | None


def allocate(
    system: System,
    bound: Precision,
    own: list[tuple[float, float]],
    bins: int,
    gathered: int | None,
) -> SearchArrays:
    """Arrays for searches of ``system``, whose states have the upper bounds ``own`` on V and -V.

    ``gathered`` is the bin whose marginals are wanted, if any are.
    """
    states = len(system.rows)
    rows = sum(map(len, system.rows))
    depths = states + 1
    limbs = system.policies.bit_length() // 32 + 1
    tables = layout.Tables(
        moves=aligned(depths, rows + 1, (states // WIDTH + 1) * WIDTH),
        reward=aligned(depths, rows + 1),
        scale=aligned(depths, rows + 1),
        state=_ints(depths, states),
    )
    _fill_root(tables, system, bound.unit)
    bounds = layout.Bounds(
        own=aligned(depths, states, 2),
        children=aligned(depths, states, WIDTH),
        spread=aligned(depths, states, WIDTH),
        start=aligned(depths, WIDTH),
        next=aligned(states, WIDTH),
        leak=aligned(states),
        constants=np.array([[1.0, -1.0] * layout.SIBLINGS, [i // 2 for i in range(WIDTH)]]),
        reach=aligned(WIDTH),
    )
    bounds.own[0] = own
    stack = layout.Stack(
        slot=_ints(depths),
        row=_ints(depths),
        span=_ints(depths, 2),
        policies=_ints(depths, limbs),
        share=aligned(depths),
    )
    lanes = _allocate_lanes(system, SWITCHED_LEAVES if bound.switching else LANE_LEAVES, limbs)
    output = layout.Output(
        tally=_ints(3, bins, limbs),
        boxes=_ints(2 * rows + 2 * WIDTH + SPARE_BOXES, 3 + depths),
    )
    marginals = None
    if gathered is not None:
        marginals = layout.Gathering(
            bin=gathered,
            picked=_ints(rows, limbs),
            leaves=aligned(2 * lanes.most_leaves, WIDTH),
            leaves_done=_ints(1),
            taking=aligned(*lanes.copies.shape),
        )
    return SearchArrays(tables, bounds, stack, lanes, output, marginals)


def _allocate_lanes(system: System, most_leaves: int, limbs: int) -> layout.Lanes:
    """Lanes that hold any box of the system with at most so many distinct policies."""
    actions = sorted(map(len, system.rows))
    products = accumulate(actions[:SWITCHED_STATES], operator.mul)
    size = max(2, sum(leaves <= most_leaves for leaves in products))  # States in a lane.
    rows = 2 + sum(min(number, most_leaves) for number in actions[-size:])
    heaviest = sorted(system.options, reverse=True)[:size]
    inner = max(2, sum(weight < EXACT for weight in accumulate(heaviest, operator.mul)))
    return layout.Lanes(
        table=aligned(size + 1, rows, size + 2, WIDTH),
        most_leaves=most_leaves,
        first=_ints(size + 1),
        slots=_ints(size),
        actions=_ints(size),
        copies=aligned(rows, WIDTH),
        inner=inner,
        weight=aligned(size + 1, WIDTH),
        outer=aligned(1, WIDTH),
        action=_ints(size + 1),
        source=_ints(size + 1),
        edges=aligned(layout.LANE_WINDOWS, 2, WIDTH),
        beyond=aligned(layout.LANE_WINDOWS, 2, WIDTH),
        span=_ints(WIDTH, 2),
        totals=_ints(1 + 2 * layout.LANE_WINDOWS, WIDTH, 3),
        policies=_ints(WIDTH + 1, limbs),
        picks=_ints(WIDTH, len(system.rows) + 1),
        states=_ints(WIDTH, size),
    )


def _ints(*shape: int) -> layout.Ints:
    return np.zeros(shape, np.int64)


def _fill_root(tables: layout.Tables, system: System, unit: fmpq) -> None:
    """Write the whole system into depth 0, with its rewards in the given unit."""
    tables.state[0] = range(len(system.rows))
    tables.scale[0] = tables.scale[:, -1] = 1.0
    owned = [(state, row) for state, rows in enumerate(system.rows) for row in rows]
    for i, (state, row) in enumerate([*owned, (None, system.start)]):
        if state in row.moves:  # In a reduced system, this is a loop that loses for ever.
            tables.reward[0, i], tables.moves[0, i, 0] = -ENDLESS, 1.0
            continue
        tables.reward[0, i] = nearest(row.reward / unit)
        tables.moves[0, i, 0] = nearest(row.stop)
        for target, weight in row.moves.items():
            tables.moves[0, i, 1 + target] = nearest(weight)
