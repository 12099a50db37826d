"""Proved bounds on the values of a box's children, by value iteration from the parent's bounds.

Every lane holds an upper bound, on V or on -V. An iteration keeps it one, since the Bellman
operator is monotone and ``slack`` covers the rounding. When an iteration lowers every state,
MacQueen's shift lowers them further by as much as the following iterations are sure to.
"""

from bpd_exact.engine.methods.kernel.layout import (
    ENDLESS,
    SIBLINGS,
    Bounds,
    Floats,
    Problem,
    Tables,
)
from bpd_exact.engine.methods.kernel.vectors import (
    Vector,
    fma,
    if_less,
    larger,
    load,
    smaller,
    splat,
    store,
)
from bpd_exact.runtime.jit import inlined

NO_SLOT = -1
# Iterate on while this many repeats of the last gain would carry a bound past an edge.
LOOKAHEAD = 3.0
MORE_ITERATIONS = 64  # At most, beyond the least number.


@inlined
def bin_of(edges: Floats, value: float, low: int, high: int) -> int:
    """The bin of a float that is known to lie within a span, or else the nearer end of the span."""
    while low < high:
        middle = (low + high) >> 1
        if value > edges[middle]:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def tighten(
    problem: Problem,
    tables: Tables,
    bounds: Bounds,
    depth: int,
    slot: int,
    action: int,
    low: int,
    high: int,
    iterations: int,
) -> None:
    """Bound the SIBLINGS children that take ``action`` and those after it in ``slot``.

    With NO_SLOT, bound the box itself. Its span is (low, high); make at least ``iterations``.
    """
    moves, _, scale, state = tables
    first, values = problem.first, bounds.children
    slots, start = state.shape[1] - depth, moves.shape[1] - 1
    sign, child = load(bounds.constants, (0,)), load(bounds.constants, (1,))
    zero, floor = splat(0.0), splat(-problem.limit)

    forced, siblings, forced_stop = 0, 1, 0.0
    if slot != NO_SLOT:
        forced = first[state[depth, slot]] + action
        siblings = min(SIBLINGS, first[state[depth, slot] + 1] - forced)
        for row in range(forced, forced + siblings):
            forced_stop = max(forced_stop, moves[depth, row, 0] * scale[depth, row])
    for j in range(slots):
        upper, lower = splat(bounds.own[depth, j, 0]), splat(bounds.own[depth, j, 1])
        store(values, (depth, j), if_less(zero, sign, upper, lower))
        leak = 1e-30  # Never 0, since the shift divides by it.
        for row in range(first[state[depth, j]], first[state[depth, j] + 1]):
            stop = moves[depth, row, 0] + moves[depth, row, 1 + slot] * forced_stop
            leak = max(leak, stop * scale[depth, row])
        bounds.leak[j] = leak

    before = splat(ENDLESS)
    for iteration in range(iterations + MORE_ITERATIONS):
        if slot != NO_SLOT:
            value = _backup(tables, values, depth, forced, sign)
            for sibling in range(1, siblings):
                other = _backup(tables, values, depth, forced + sibling, sign)
                value = if_less(child, splat(float(sibling)), value, other)
            store(values, (depth, slot), _widened(problem, value))
        now = _widened(problem, _backup(tables, values, depth, start, sign))
        store(bounds.start, (depth,), now)
        store(bounds.reach, (0,), fma(splat(LOOKAHEAD), now - before, now))
        before = now
        if iteration >= iterations and not _promising(problem, bounds, depth, siblings, low, high):
            break

        shift = floor + floor
        for j in range(slots):
            if j == slot:
                continue
            rows = range(first[state[depth, j]], first[state[depth, j] + 1])
            best, worst = splat(-ENDLESS), splat(ENDLESS)
            for row in rows:
                value = _backup(tables, values, depth, row, sign)
                best, worst = larger(best, value), smaller(worst, value)
            store(bounds.spread, (depth, j), smaller(best - worst, zero - floor))
            best = _widened(problem, best)
            store(bounds.next, (j,), best)
            shift = larger(shift, (best - load(values, (depth, j))) * splat(1.0 / bounds.leak[j]))
        shift = smaller(shift, zero)
        for j in range(slots):
            if j != slot:
                lowered = fma(shift, splat(1.0 - bounds.leak[j]), load(bounds.next, (j,)))
                store(values, (depth, j), larger(floor, smaller(lowered, load(values, (depth, j)))))


@inlined
def _backup(tables: Tables, values: Floats, depth: int, row: int, sign: Vector) -> Vector:
    """The value of taking the row and then receiving ``values``."""
    value = sign * splat(tables.reward[depth, row])
    for j in range(tables.state.shape[1] - depth):
        value = fma(splat(tables.moves[depth, row, 1 + j]), load(values, (depth, j)), value)
    return value * splat(tables.scale[depth, row])


@inlined
def _widened(problem: Problem, value: Vector) -> Vector:
    """An upper bound on the exact result of a backup, that is ENDLESS or within the limit."""
    value = larger(value, splat(-problem.limit)) + splat(problem.slack)
    return if_less(splat(problem.limit), value, splat(ENDLESS), value)


@inlined
def _promising(
    problem: Problem, bounds: Bounds, depth: int, siblings: int, low: int, high: int
) -> bool:
    """Whether more iterations may settle a child."""
    for lane in range(0, 2 * siblings, 2):
        top = bin_of(problem.edges, bounds.start[depth, lane], low, high)
        bottom = bin_of(problem.edges, -bounds.start[depth, lane + 1], low, high)
        if bottom < top and (
            bounds.reach[lane] <= problem.edges[top - 1]
            or -bounds.reach[lane + 1] > problem.edges[bottom]
        ):
            return True
    return False
