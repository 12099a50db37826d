"""Count WIDTH small boxes at once, one to a lane, with no branch that depends on the data.

The boxes are padded to one shape: states and actions that do not exist stop at once or repeat a
real row, and have no copies. In a lane's table, row 0 is the start and row 1 + first[i] + a is
action a of state i. Column 0 is the reward, column 1 the stop and column 2 + i the move to state i.
States go from the most actions to the fewest, and the shape grows to hold each box that joins.
"""

from bpd_exact.engine.methods.kernel.eliminating import by_elimination
from bpd_exact.engine.methods.kernel.layout import (
    LANE_WINDOWS,
    NEAR_TIE,
    SETTLED,
    Floats,
    Gathering,
    Ints,
    Lanes,
    Output,
    Problem,
    Stack,
    Tables,
)
from bpd_exact.engine.methods.kernel.leaves import (
    EXACT,
    add_product,
    clear_weights,
    credit_weight,
    weight_in_bin,
)
from bpd_exact.engine.methods.kernel.limbs import SMALL, rescale
from bpd_exact.engine.methods.kernel.marginals import gather_lane, sum_by_row
from bpd_exact.engine.methods.kernel.switching import by_switches
from bpd_exact.engine.methods.kernel.vectors import load, splat, store
from bpd_exact.runtime.jit import inlined, subroutine

NO_ROW = NO_STATE = -1  # Padding.


@inlined
def fits_a_lane(
    problem: Problem,
    state: Ints,
    lanes: Lanes,
    marginals: Gathering | None,
    depth: int,
    low: int,
    high: int,
) -> bool:
    """Whether the box at ``depth``, whose span is (low, high), is small enough for a lane.

    If so, its slots are now in ``lanes.slots`` and their numbers of rows in ``lanes.actions``.
    """
    slots, size = state.shape[1] - depth, len(lanes.slots)
    if slots > size or _windows_met(low, high) > LANE_WINDOWS:
        return False
    for i in range(size):
        lanes.actions[i] = 1
    distinct = 1
    for slot in range(slots):
        actions = problem.first[state[depth, slot] + 1] - problem.first[state[depth, slot]]
        distinct *= actions
        if distinct > lanes.most_leaves:
            return False
        i = slot  # An insertion sort.
        while i > 0 and lanes.actions[i - 1] < actions:
            lanes.slots[i], lanes.actions[i] = lanes.slots[i - 1], lanes.actions[i - 1]
            i -= 1
        lanes.slots[i], lanes.actions[i] = slot, actions
    inner, outer = _weights(problem.options, state, depth, lanes.slots, lanes.inner)
    if marginals is not None:
        return inner * outer < EXACT
    return inner < EXACT and outer < EXACT


@inlined
def _windows_met(low: int, high: int) -> int:
    """How many windows, which are the odd bins, lie in the span (low, high)."""
    return (high + 1) // 2 - low // 2


@inlined
def _weights(
    options: Ints, state: Ints, depth: int, slots: Ints, inner_states: int
) -> tuple[float, float]:
    """The weight of all choices of the inner states, and of the outer. Each is exact if small."""
    inner = outer = 1.0
    for i in range(state.shape[1] - depth):
        if i < inner_states:
            inner *= options[state[depth, slots[i]]]
        else:
            outer *= options[state[depth, slots[i]]]
    return inner, outer


@inlined
def may_join(lanes: Lanes) -> bool:
    """Whether the shape stays small when it grows to hold the box that fits."""
    leaves = 1
    for i in range(len(lanes.actions)):
        leaves *= max(lanes.actions[i], lanes.first[i + 1] - lanes.first[i])
    return leaves <= 2 * lanes.most_leaves


@inlined
def fill_lane(
    problem: Problem, tables: Tables, stack: Stack, lanes: Lanes, depth: int, lane: int
) -> None:
    """Copy the box at ``depth``, which ``fits_a_lane`` has just accepted, into a lane."""
    slots, size = tables.state.shape[1] - depth, len(lanes.slots)
    _grow_shape(lanes.table, lanes.copies, lanes.first, lanes.actions, lane)
    _copy_row(tables, depth, tables.moves.shape[1] - 1, lanes.slots, lanes.table, 0, lane)
    for i in range(size):
        state = tables.state[depth, lanes.slots[i]] if i < slots else NO_STATE
        lanes.states[lane, i] = state
        for action in range(lanes.first[i + 1] - lanes.first[i]):
            if state == NO_STATE:
                row = NO_ROW
                copies = 1 if action == 0 else 0
            elif action < lanes.actions[i]:
                row = problem.first[state] + action
                copies = problem.copies[row]
            else:
                row = problem.first[state]
                copies = 0
            target = 1 + lanes.first[i] + action
            lanes.copies[target, lane] = copies
            _copy_row(tables, depth, row, lanes.slots, lanes.table, target, lane)

    lanes.picks[lane, 0] = depth
    for level in range(depth):
        lanes.picks[lane, 1 + level] = stack.row[level]
    low = stack.span[depth, 0]
    lanes.span[lane, 0], lanes.span[lane, 1] = low, stack.span[depth, 1]
    for window in range(LANE_WINDOWS):
        edge = min(2 * (low // 2 + window), len(problem.edges) - 2)
        lanes.edges[window, 0, lane] = problem.edges[edge]
        lanes.edges[window, 1, lane] = problem.edges[edge + 1]

    inner, outer = _weights(problem.options, tables.state, depth, lanes.slots, lanes.inner)
    for digit in range(3):
        lanes.totals[0, lane, digit] = 0
    add_product(lanes.totals, 0, lane, int(inner), int(outer))
    # Divide the box's policies by that weight, in factors below SMALL.
    source, i, divisor = stack.policies, depth, 1
    for slot in range(slots):
        options = problem.options[tables.state[depth, slot]]
        if divisor * options >= SMALL:
            rescale(source, i, divisor, 1, lanes.policies, lane)
            source, i, divisor = lanes.policies, lane, 1
        divisor *= options
    rescale(source, i, divisor, 1, lanes.policies, lane)


@inlined
def _grow_shape(table: Floats, copies: Floats, first: Ints, actions: Ints, lane: int) -> None:
    """Give each state i room for actions[i] rows. New rows repeat the last, with no copies."""
    size = len(actions)
    for i in range(size):
        if lane == 0:
            first[i + 1] = first[i] + actions[i]
        while first[i + 1] - first[i] < actions[i]:
            for row in range(first[size], first[i + 1] - 1, -1):
                store(copies, (row + 1,), load(copies, (row,)))
                for column in range(size + 2):
                    store(table, (size, row + 1, column), load(table, (size, row, column)))
            store(copies, (first[i + 1] + 1,), splat(0.0))
            for later in range(i + 1, size + 1):
                first[later] += 1


@inlined
def _copy_row(
    tables: Tables, depth: int, row: int, slots: Ints, table: Floats, target: int, lane: int
) -> None:
    """Copy a row at ``depth`` to row ``target`` of a lane. NO_ROW stops at once, with no reward."""
    size = len(slots)
    if row == NO_ROW:
        reward, stop, moves = 0.0, 1.0, 0
    else:
        reward, stop = tables.reward[depth, row], tables.moves[depth, row, 0]
        moves = tables.state.shape[1] - depth
    table[size, target, 0, lane] = reward
    table[size, target, 1, lane] = stop
    for j in range(moves):
        table[size, target, 2 + j, lane] = tables.moves[depth, row, 1 + slots[j]]
    for j in range(moves, size):
        table[size, target, 2 + j, lane] = 0.0


@subroutine
def count_lanes(
    problem: Problem,
    lanes: Lanes,
    output: Output,
    marginals: Gathering | None,
    filled: int,
    boxes: int,
) -> int:
    """Count the first ``filled`` lanes, and return the new number of the output's ``boxes``.

    A lane with a near tie is not counted, but joins those boxes.
    """
    windows = 0
    for lane in range(filled):
        windows = max(windows, _windows_met(lanes.span[lane, 0], lanes.span[lane, 1]))
    clear_weights(lanes, windows)
    if marginals is not None:
        marginals.leaves_done[0] = 0
    if problem.switching:
        by_switches(lanes, marginals, windows)
    else:
        by_elimination(lanes, marginals, windows, problem.may_close)
    if marginals is not None:
        sum_by_row(lanes.first, marginals)

    for lane in range(filled):
        low, high = lanes.span[lane, 0], lanes.span[lane, 1]
        near_tie = False
        for bin in range(low, high + 1):
            if not problem.decisive[bin]:
                rest, multiples = weight_in_bin(lanes.totals, lane, low, high, bin)
                near_tie |= rest > 0 or multiples > 0
        if near_tie:
            output.boxes[boxes, 0] = NEAR_TIE
            output.boxes[boxes, 1], output.boxes[boxes, 2] = low, high
            for i in range(1 + lanes.picks[lane, 0]):
                output.boxes[boxes, 3 + i] = lanes.picks[lane, i]
            boxes += 1
            continue
        for bin in range(low, high + 1):
            rest, multiples = weight_in_bin(lanes.totals, lane, low, high, bin)
            credit_weight(output.tally[SETTLED], bin, lanes.policies, lane, rest, multiples)
            if marginals is not None and bin == marginals.bin:
                gather_lane(problem.first, lanes, marginals, lane, rest)
    return boxes
