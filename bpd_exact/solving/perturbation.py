"""Proved bounds on the best value, from rewards that are perturbed until floats can prove them.

With every reward raised by a few times the rounding error, the best values satisfy all Bellman
inequalities with room to spare, and so bound every policy from above. With rewards lowered, the
values of one policy bound it from below. Each row's perturbation is in proportion to its
terms, so a value of 1e-200 is enclosed as tightly as a value of 1.
"""

import numpy as np

from bpd_exact.runtime.jit import compiled
from bpd_exact.solving.floats import TINY, Floats, FloatsFail, FloatSystem, Indices
from bpd_exact.solving.policy_iteration import Improvement, PolicyIteration

# Each attempt is a multiple of the rounding error and an absolute term. The first leaves exact
# zeros alone, the second survives underflow, and the third an inaccurate solve.
ATTEMPTS = [(8.0, 0.0), (8.0, 8 * TINY), (8192.0, 8192 * TINY)]
ROUNDS, PERTURBED_ROUNDS = 300, 30  # Of policy iteration, before and after perturbing.
PASSES = 40  # Over the states, between two solves.


@np.errstate(all="ignore")
def bound_best(table: FloatSystem, guess: list[int]) -> tuple[float, float, list[int]]:
    """Prove bounds on the best start value, and give a policy worth at least the lower one.

    ``guess`` must stop with probability 1, and any policy that does not must be worth -inf.
    """
    chosen = table.first[:-1] + np.array([*guess, 0], np.int64)
    _LargeIteration(table).iterate(chosen[None], table.rows.reward[None], ROUNDS)
    for factor, floor in ATTEMPTS:
        low = _lower_bound(table, chosen, factor, floor)
        if low is None:
            continue
        high = _upper_bound(table, chosen.copy(), factor, floor)
        if high is not None:
            picks = chosen - table.first[:-1]
            return low, high, picks[:-1].tolist()  # Without the start's.
    raise FloatsFail


class _LargeIteration(PolicyIteration):
    """Policy iteration on one policy of a large system, where each solve is costly."""

    def __init__(self, table: FloatSystem) -> None:
        super().__init__(table.rows.moves, table.first)
        self._table = table

    def improve(self, chosen: Indices, rewards: Floats) -> Improvement:
        """Gains are weighed against each row's own rounding error, so that tiny values improve."""
        rows = self._table.rows
        policy = rows.take(chosen[0])
        solve = policy.solver()
        margin = 4 * rows.radius(solve(abs(policy.reward)))
        values = solve(policy.reward)[None]
        best, improved = values.copy(), chosen.copy()
        _improve(self._table, rewards[0], margin, best[0], improved[0])
        return Improvement(values, values, best, improved)


def _lower_bound(table: FloatSystem, chosen: Indices, factor: float, floor: float) -> float | None:
    """A proved lower bound on the start value of the policy ``chosen``, or None."""
    # The inequalities also prove that the policy stops. Averaged over a loop that it never left,
    # they would say that the loop does not lose, and every such loop loses.
    policy = table.rows.take(chosen)
    solve = policy.solver()
    perturbation = factor * policy.radius(solve(abs(policy.reward))) + floor
    x = solve(policy.reward - perturbation)
    return float(x[-1]) if policy.at_least(x, x).all() else None


def _upper_bound(table: FloatSystem, chosen: Indices, factor: float, floor: float) -> float | None:
    """A proved upper bound on every start value, or None. It improves ``chosen`` on the way."""
    rows = table.rows
    size = np.zeros(len(chosen))
    for _ in range(PERTURBED_ROUNDS):
        solve = rows.take(chosen).solver()
        size = np.maximum(size, solve(abs(rows.reward[chosen]) + floor))
        perturbation = factor * rows.radius(size) + floor
        x = solve((rows.reward + perturbation)[chosen])
        if rows.at_most(x, np.repeat(x, np.diff(table.first))).all():
            return float(x[-1])
        if not _improve(table, rows.reward + perturbation, perturbation / 2, x, chosen):
            break
    return None


def _improve(
    table: FloatSystem, reward: Floats, margin: Floats, x: Floats, chosen: Indices
) -> bool:
    moves = table.rows.moves
    ends, targets = moves.indptr.astype(np.int64), moves.indices.astype(np.int64)
    return _gauss_seidel(table.first, ends, targets, moves.data, reward, margin, x, chosen)


@compiled
def _gauss_seidel(
    first: Indices,
    ends: Indices,
    targets: Indices,
    weights: Floats,
    reward: Floats,
    margin: Floats,
    x: Floats,
    chosen: Indices,
) -> bool:
    """Switch to rows that gain more than their margin, and say whether there was one.

    The passes go back and forth and update x as they go, so that values travel far between solves.
    """
    switched = False
    for turn in range(PASSES):
        for step in range(len(x)):
            state = step if turn % 2 else len(x) - 1 - step
            for row in range(first[state], first[state + 1]):
                worth = reward[row]
                for move in range(ends[row], ends[row + 1]):
                    worth += weights[move] * x[targets[move]]
                if worth - margin[row] > x[state]:
                    switched |= row != chosen[state]
                    chosen[state], x[state] = row, worth
        if not switched:
            break
    return switched
