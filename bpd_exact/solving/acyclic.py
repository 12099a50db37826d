"""The best policy of a system with no cycle but self-loops, in one exact pass from its ends."""

import math

from bpd_exact.model.system import ONE, ZERO, System
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.elimination import leaving
from bpd_exact.solving.optimise import Solution

OVERHEAD_BITS = 1000  # An operation on short fractions takes as long as so many more bits would.


def backward_order(system: System) -> list[int] | None:
    """The states, each after all that it leads to; or None if there is a cycle or an infinity."""
    sources: list[list[int]] = [[] for _ in system.rows]
    waiting = []  # For each state, how many of its successors are yet to be placed.
    for state, rows in enumerate(system.rows):
        check()
        if any(row.reward and row.moves.get(state) == ONE for row in rows):
            return None
        successors = {target for row in rows for target in row.moves} - {state}
        waiting.append(len(successors))
        for target in successors:
            sources[target].append(state)
    order = [state for state, successors in enumerate(waiting) if not successors]
    for target in order:
        for state in sources[target]:
            waiting[state] -= 1
            if not waiting[state]:
                order.append(state)
    return order if len(order) == len(system.rows) else None


def maximise_backwards(system: System, order: list[int]) -> Solution:
    """A policy that is best in every state at once, given the ``backward_order``."""
    picks = [0] * len(order)
    values = [ZERO] * len(order)
    for state in order:
        check()
        options = [leaving(row, state).finite_value(values) for row in system.rows[state]]
        values[state] = max(options)
        picks[state] = options.index(values[state])
    return Solution(picks, list(values), system.start.finite_value(values))


def backward_work(system: System) -> float:
    """About how many bits ``maximise_backwards`` handles, or inf if it does not apply.

    A value's denominator divides the product of those of the states that it rests on. It also
    divides a power of the common denominator of all moves, and the smaller bound is taken.
    """
    order = backward_order(system)
    if order is None:
        return math.inf
    depths = [0] * len(order)
    denominators: set[int] = set()
    moves = all_bits = 0
    for state in order:
        check()
        rows = [leaving(row, state) for row in system.rows[state]]
        depths[state] = 1 + max((depths[t] for row in rows for t in row.moves), default=0)
        own = {int(weight.q) for row in rows for weight in row.moves.values()}
        denominators |= own
        all_bits += math.lcm(*own).bit_length() - 1
        moves += sum(len(row.moves) + 1 for row in rows)
    common = 1
    for denominator in denominators:
        check()
        common = math.lcm(common, denominator)
    bits = min(all_bits, max(depths) * (common.bit_length() - 1))
    return moves * (bits + OVERHEAD_BITS)
