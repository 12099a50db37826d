"""A first look at many policies side by side, which shows most to be below a high threshold.

Each lane of a vector holds one policy's ceiling. Every row is backed up in all lanes, and each lane
keeps the row that its policy takes. That has no branch to mispredict, and pays if rows are few.
"""

import numpy as np

from bpd_exact.engine.methods.kernel.vectors import WIDTH, fma, if_less, load, smaller, splat, store
from bpd_exact.estimators.bounds.kernels import START, FlatModel
from bpd_exact.runtime.jit import kernel
from bpd_exact.solving.floats import Floats, Indices

SWEEPS = 10
MOST_MOVES = 24  # For each state, on average.


def unscreened(
    model: FlatModel, ceilings: Floats, negated_floors: Floats, limit: float, policies: Indices
) -> Indices:
    """The indices of the policies, except for some that are proved to be at most ``limit``."""
    states = len(ceilings)
    largest = max(abs(ceilings).max(), abs(negated_floors).max())
    if model.horizon or len(model.moves) > MOST_MOVES * states or largest == np.inf:
        return np.arange(len(policies))
    # No reward is larger than 1, and no ceiling ever is larger in size than ``largest``.
    margin = model.rounding * (1 + largest)
    starts, lanes = np.empty(len(policies)), np.zeros((2, states, WIDTH))
    _start_ceilings(model, ceilings, margin, limit, policies, lanes[0], lanes[1], starts)
    return np.flatnonzero(starts > limit)


@kernel
def _start_ceilings(
    model: FlatModel,
    ceilings: Floats,
    margin: float,
    limit: float,
    policies: Indices,
    picks: Floats,
    own: Floats,
    starts: Floats,
) -> None:
    """Put a ceiling on each policy's value in ``starts``. ``picks`` and ``own`` are scratch."""
    for begin in range(0, len(policies), WIDTH):
        lanes = min(WIDTH, len(policies) - begin)
        for state in range(len(ceilings)):
            store(own, (state,), splat(ceilings[state]))
            if model.choice_of[state] >= 0:
                for lane in range(lanes):
                    picks[state, lane] = policies[begin + lane, model.choice_of[state]]
        for _ in range(SWEEPS):
            for state in range(len(ceilings) - 1, -1, -1):
                taken, pick = splat(0.0), load(picks, (state,))
                first = model.first_row[state]
                for row in range(first, model.first_row[state + 1]):
                    total = splat(model.rewards[row])
                    for move in range(model.first_move[row], model.first_move[row + 1]):
                        later = load(own, (model.targets[move],))
                        total = fma(splat(model.moves[move]), later, total)
                    taken = if_less(pick, splat(float(row - first)), taken, total)
                store(own, (state,), smaller(taken + splat(margin), load(own, (state,))))
            highest = -np.inf
            for lane in range(lanes):
                starts[begin + lane] = own[START, lane]
                highest = max(highest, own[START, lane])
            if highest <= limit:
                break
