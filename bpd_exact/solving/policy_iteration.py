"""Policy iteration in floats, on many policies at once.

Nothing here is proved. Callers take the results as guesses, or test them under an error bound.
Rows are numbered through all states, and ``chosen[policy, state]`` is such a number. Each policy
has its own ``rewards[policy, row]``, which are -inf in the rows that it may not take.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from bpd_exact.runtime.deadline import check
from bpd_exact.solving.floats import Flags, Floats, Indices

DENSE_STATES = 64  # Up to here, one call of LAPACK solves a whole batch.
NOISE = 1e-14  # A gain below this share of a policy's largest value may be rounding error.


class Improvement(NamedTuple):
    """One round's work on some policies. Each array is by policy and state."""

    values: Floats  # Of the policies as they were.
    own: Floats  # The value of taking the policy's row once, and then receiving ``values``.
    best: Floats  # The value of taking the state's best row once instead.
    chosen: Indices  # The improved policies.


class PolicyIteration:
    """Policy iteration on one system, whose ``moves[row, state]`` include the discount.

    State s has the rows from first[s] up to first[s + 1].
    """

    def __init__(self, moves: sparse.csr_array, first: Indices) -> None:
        self.moves = moves
        self.first = first[:-1]
        self.rows = int(first[-1])
        self.states = len(first) - 1
        self.owner = np.repeat(np.arange(self.states), np.diff(first))  # The state of each row.

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        """For each row, its line of I - moves."""
        identity = sparse.eye_array(self.states, format="csr")
        return sparse.csr_array(identity[self.owner] - self.moves)

    def iterate(
        self,
        chosen: Indices,
        rewards: Floats,
        rounds: int,
        finished: Callable[[Indices, Improvement], Flags] | None = None,
    ) -> Floats:
        """Improve ``chosen`` in place, and return the last values that were solved for.

        A policy is left alone once it no longer changes, or once ``finished`` says so. That is
        given the numbers of the policies in a round, and their improvement.
        """
        values = np.empty(chosen.shape)
        active = np.arange(len(chosen))
        for _ in range(rounds):
            improvement = self.improve(chosen[active], rewards[active])
            values[active] = improvement.values
            moving = (improvement.chosen != chosen[active]).any(axis=1)
            if finished:
                moving &= ~finished(active, improvement)
            active = active[moving]
            chosen[active] = improvement.chosen[moving]
            if not len(active):
                break
        return values

    def improve(self, chosen: Indices, rewards: Floats) -> Improvement:
        """Solve for the policies' values, and take the best row wherever it gains."""
        values = self.solve(chosen, np.take_along_axis(rewards, chosen, axis=1))
        action_values = self.action_values(rewards, values)
        own = np.take_along_axis(action_values, chosen, axis=1)
        best, greedy = self.greedy(action_values)
        gaining = best - own > NOISE * abs(values).max(axis=1, keepdims=True)
        return Improvement(values, own, best, np.where(gaining, greedy, chosen))

    def action_values(self, rewards: Floats, values: Floats) -> Floats:
        """For each policy and row, the value of taking the row and then receiving ``values``."""
        return np.asarray(rewards + (self.moves @ values.T).T)

    def greedy(self, action_values: Floats) -> tuple[Floats, Indices]:
        """For each policy and state, the greatest action value and the last row that has it."""
        best = np.maximum.reduceat(action_values, self.first, axis=1)
        passed_over = (action_values < best[:, self.owner]) | np.isneginf(action_values)
        places = np.where(passed_over, -1, np.arange(self.rows))
        return best, np.maximum.reduceat(places, self.first, axis=1)

    def solve(self, chosen: Indices, right: Floats, transposed: bool = False) -> Floats:
        """Solve (I - moves) x = right for each policy, or the same with the matrix transposed."""
        if self.states <= DENSE_STATES:
            matrices = self._matrix.toarray()[chosen]
            if transposed:
                matrices = matrices.swapaxes(1, 2)
            return np.linalg.solve(matrices, right[..., None])[..., 0].astype(np.float64)
        solutions = np.empty(chosen.shape)
        for policy, rows in enumerate(chosen):
            check()
            matrix = self._matrix[rows]
            solutions[policy] = spsolve(matrix.T if transposed else matrix, right[policy])
        return solutions
