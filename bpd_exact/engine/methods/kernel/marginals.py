"""Gather from the lanes how much of one bin takes each row.

A lane that gathers weighs less than EXACT in all, so its sums in floats are exact. A leaf beyond
the window's edge is on that side for certain, and a lane with a near tie is not gathered.
"""

from bpd_exact.engine.methods.kernel.layout import Gathering, Ints, Lanes
from bpd_exact.engine.methods.kernel.leaves import credit_weight
from bpd_exact.engine.methods.kernel.vectors import load, splat, store
from bpd_exact.runtime.jit import inlined


@inlined
def sum_by_row(first: Ints, marginals: Gathering) -> None:
    """Fill ``marginals.taking`` from the leaves of lanes whose shape is ``first``.

    The leaves are in the order of numbers whose last digit is the action of state 0. Each state
    in turn is summed out of them.
    """
    leaves = marginals.leaves_done[0]
    for state in range(len(first) - 1):
        actions = first[state + 1] - first[state]
        leaves //= actions
        for action in range(actions):
            total = splat(0.0)
            for leaf in range(leaves):
                total = total + load(marginals.leaves, (leaf * actions + action,))
            store(marginals.taking, (1 + first[state] + action,), total)
        for leaf in range(leaves):
            total = splat(0.0)
            for action in range(actions):
                total = total + load(marginals.leaves, (leaf * actions + action,))
            store(marginals.leaves, (leaf,), total)


@inlined
def gather_lane(first: Ints, lanes: Lanes, marginals: Gathering, lane: int, weight: int) -> None:
    """Credit the rows that made a lane's box with its ``weight`` in the bin, and then its own rows.

    ``first`` numbers the system's rows, as in ``Problem``.
    """
    for level in range(lanes.picks[lane, 0]):
        row = lanes.picks[lane, 1 + level]
        credit_weight(marginals.picked, row, lanes.policies, lane, weight, 0)
    for i in range(len(lanes.slots)):
        state = lanes.states[lane, i]
        if state < 0:  # It is padding.
            continue
        for action in range(first[state + 1] - first[state]):
            taking = int(marginals.taking[1 + lanes.first[i] + action, lane])
            credit_weight(marginals.picked, first[state] + action, lanes.policies, lane, taking, 0)
