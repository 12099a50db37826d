"""The depth-first search: eliminate a state, bound the children, settle, and finish in lanes."""

from bpd_exact.engine.methods.kernel.bounds import NO_SLOT, bin_of, tighten
from bpd_exact.engine.methods.kernel.lanes import count_lanes, fill_lane, fits_a_lane, may_join
from bpd_exact.engine.methods.kernel.layout import (
    DROPPED_FROM,
    DROPPED_TO,
    SETTLED,
    SIBLINGS,
    TIED,
    UNTRIED,
    Bounds,
    Floats,
    Gathering,
    Ints,
    Lanes,
    Output,
    Problem,
    Stack,
    Tables,
)
from bpd_exact.engine.methods.kernel.limbs import credit, rescale
from bpd_exact.engine.methods.kernel.tables import eliminate
from bpd_exact.engine.methods.kernel.vectors import WIDTH
from bpd_exact.runtime.jit import inlined, kernel

# The least number of iterations that bound a box.
FIRST_ITERATIONS = 24  # The first box has only the bounds of the whole model, which are loose.
ITERATIONS = 2


@kernel
def search(
    problem: Problem,
    tables: Tables,
    bounds: Bounds,
    stack: Stack,
    lanes: Lanes,
    output: Output,
    marginals: Gathering | None,
    picks: Ints,
    tier: int,
    lightest: float,
    most_splits: int,
) -> tuple[int, int]:
    """Count the box of the rows ``picks``, whose span and policies are on the stack at its depth.

    Undecided boxes under the fraction ``lightest`` of it are dropped. After ``most_splits``, what
    is left goes to the output's boxes. Returns the numbers of splits and of output boxes.

    Numba compiles this twice, when first needed: with ``marginals``, and with None for them.
    """
    first = problem.first
    top = len(picks)
    _eliminate_picks(problem, tables, bounds.own, stack, picks)
    stack.share[top] = 1.0
    # After the last split, the stack and the lanes can still hand back this many boxes.
    most_boxes = len(output.boxes) - 2 * first[-1] - 2 * WIDTH
    splits = boxes = filled = 0

    # Each round looks at the box at ``depth``, a child of the box at ``parent`` by ``slot`` and
    # ``action``. The first box stands as its own parent.
    depth = parent = top
    slot, action, iterations = NO_SLOT, 0, FIRST_ITERATIONS
    while True:
        low, high = stack.span[parent, 0], stack.span[parent, 1]
        lane = 2 * (action % SIBLINGS)  # This lane bounds the box's V, and the next its -V.
        if lane == 0:
            tighten(problem, tables, bounds, parent, slot, action, low, high, iterations)
        high = bin_of(problem.edges, bounds.start[parent, lane], low, high)
        low = bin_of(problem.edges, -bounds.start[parent, lane + 1], low, high)

        too_light = low < high and stack.share[depth] < lightest
        postponed = low < high and (splits >= most_splits or boxes > most_boxes)
        if low < high and not too_light and not postponed:
            if slot != NO_SLOT:
                eliminate(problem, tables, parent, slot, stack.row[parent])
            stack.slot[depth] = _inherit_bounds(tables, bounds, depth, parent, slot, lane)
            if stack.slot[depth] == NO_SLOT:  # Every policy of the box has the same value.
                low = high = bin_of(problem.edges, tables.reward[depth, -1], low, high)
        stack.span[depth, 0], stack.span[depth, 1] = low, high

        parent = depth - 1
        if too_light:
            credit(output.tally[DROPPED_FROM], low, stack.policies, depth, 1)
            credit(output.tally[DROPPED_TO], high, stack.policies, depth, 1)
        elif low == high and problem.decisive[low]:
            credit(output.tally[SETTLED], low, stack.policies, depth, 1)
            if marginals is not None and low == marginals.bin:
                for level in range(depth):
                    credit(marginals.picked, stack.row[level], stack.policies, depth, 1)
        elif postponed or low == high:
            _hand_back(stack, depth, tier if postponed else TIED, output.boxes, boxes)
            boxes += 1
        elif tier == UNTRIED and fits_a_lane(
            problem, tables.state, lanes, marginals, depth, low, high
        ):
            if filled == WIDTH or (filled > 0 and not may_join(lanes)):
                boxes = count_lanes(problem, lanes, output, marginals, filled, boxes)
                filled = 0
            fill_lane(problem, tables, stack, lanes, depth, filled)
            filled += 1
            splits += 1
        else:
            parent = depth
            stack.row[depth] = first[tables.state[depth, stack.slot[depth]]] - 1
            splits += 1

        # Move on to the next child of the deepest box that has one.
        while parent >= top:
            state = tables.state[parent, stack.slot[parent]]
            if stack.row[parent] + 1 < first[state + 1]:
                break
            parent -= 1
        if parent < top:
            break
        stack.row[parent] += 1
        depth = parent + 1
        slot, action, iterations = stack.slot[parent], stack.row[parent] - first[state], ITERATIONS
        options, copies = problem.options[state], problem.copies[stack.row[parent]]
        rescale(stack.policies, parent, options, copies, stack.policies, depth)
        stack.share[depth] = stack.share[parent] * copies / options

    if filled > 0:
        boxes = count_lanes(problem, lanes, output, marginals, filled, boxes)
    return splits, boxes


@inlined
def _eliminate_picks(
    problem: Problem, tables: Tables, own: Floats, stack: Stack, picks: Ints
) -> None:
    """Make the table of the box of these rows, and carry the whole model's bounds down to it."""
    first, state = problem.first, tables.state
    for depth in range(len(picks)):
        row = picks[depth]
        slot = 0
        while not first[state[depth, slot]] <= row < first[state[depth, slot] + 1]:
            slot += 1
        stack.slot[depth], stack.row[depth] = slot, row
        eliminate(problem, tables, depth, slot, row)
        last = state.shape[1] - depth - 1
        for j in range(last):
            source = last if j == slot else j
            own[depth + 1, j, 0] = own[depth, source, 0]
            own[depth + 1, j, 1] = own[depth, source, 1]


@inlined
def _inherit_bounds(
    tables: Tables, bounds: Bounds, depth: int, parent: int, gone: int, lane: int
) -> int:
    """Give the box at ``depth`` its bounds, and return the slot by which to split it.

    The bounds are in two lanes at ``parent``, whose slot ``gone`` has been eliminated. The slot
    chosen has the most arrivals times the widest spread. It is NO_SLOT if the start reaches none.
    """
    slots = tables.state.shape[1] - depth
    chosen, best = NO_SLOT, -1.0
    for j in range(slots):
        source = slots if j == gone else j
        bounds.own[depth, j, 0] = bounds.children[parent, source, lane]
        bounds.own[depth, j, 1] = bounds.children[parent, source, lane + 1]
        arrivals = tables.moves[depth, -1, 1 + j]
        spread = bounds.spread[parent, source, lane] + bounds.spread[parent, source, lane + 1]
        if arrivals > 0.0 and arrivals * spread > best:
            chosen, best = j, arrivals * spread
    return chosen


@inlined
def _hand_back(stack: Stack, depth: int, tier: int, boxes: Ints, i: int) -> None:
    """Write the box at ``depth`` to ``boxes[i]``, for the caller to go on with."""
    boxes[i, 0] = tier
    boxes[i, 1], boxes[i, 2] = stack.span[depth, 0], stack.span[depth, 1]
    boxes[i, 3] = depth
    for level in range(depth):
        boxes[i, 4 + level] = stack.row[level]
