"""Policy iteration in floats on many boxes at once, to propose witnesses and splits.

Nothing here is trusted. A bad witness fails its exact test, and a bad split only costs space.
Actions are numbered through all states, and a box is a mask over them. Arrays have a leading axis
of two *extremes*: the model, then the negated model, whose best policy is the model's worst.
"""

from typing import NamedTuple

import numpy as np
from flint import fmpq
from scipy import sparse

from bpd_exact.model.system import System
from bpd_exact.solving.floats import Flags, Floats, Indices
from bpd_exact.solving.policy_iteration import PolicyIteration

MAX_DISCOUNT = 1 - 1e-8  # Keeps the equations of a loop solvable at gamma 1.
FARTHEST_TAU = fmpq(10**12)  # In units of the largest reward. One beyond it might not fit a float.


class Guess(NamedTuple):
    """The best and worst values of one box in floats, and where they suggest splitting it."""

    values: Floats  # [extreme, state]: the best values.
    picks: Indices  # [extreme, state]: a best action, numbered within its state.
    gaps: list[float]  # [extreme]: tau less the best start value, or 0 where that may be noise.
    state: int | None  # Where to split, unless all policies look alike.
    merits: Floats  # [action]: a split keeps actions of like merit together.


class Guesser:
    """Makes a ``Guess`` for each box of one model.

    It holds the model in floats, with rewards and tau divided by 10^exponent so that they fit.
    """

    def __init__(self, system: System, gamma: fmpq, tau: fmpq) -> None:
        rows = [row for rows in system.rows for row in rows]
        sizes = [len(rows) for rows in system.rows]
        self.states = len(sizes)
        self.actions = len(rows)
        self.first = np.cumsum([0, *sizes[:-1]])  # Each state's first action.
        self._start = np.array([float(system.start.moves.get(s, 0)) for s in range(self.states)])

        largest = max(abs(row.reward) for row in rows)
        self.exponent = len(str(largest.p)) - len(str(largest.q))
        scale = fmpq(10) ** self.exponent
        self._tau = float(max(min(tau / scale, FARTHEST_TAU), -FARTHEST_TAU))
        self._rewards = np.array([float(row.reward / scale) for row in rows])

        if float(gamma) > MAX_DISCOUNT:
            damping = MAX_DISCOUNT
            self._noise = 1e-6  # The share of the largest value that may be error.
        else:
            damping = 1.0
            self._noise = 1e-13 / float(1 - gamma)
        weights = [float(weight) * damping for row in rows for weight in row.moves.values()]
        targets = np.array([target for row in rows for target in row.moves], dtype=np.intp)
        ends = np.cumsum([0, *(len(row.moves) for row in rows)])
        moves = sparse.csr_array((weights, targets, ends), (self.actions, self.states))
        self._iteration = PolicyIteration(moves, np.cumsum([0, *sizes]))

    def guess(self, boxes: Flags, hints: Floats) -> list[Guess]:
        """Study ``boxes[box, action]``, from the values ``hints[extreme, box, state]``."""
        signs = np.array([1, -1])[:, None]
        values, picks, action_values = self._best_policies(boxes, hints)
        starts = values @ self._start
        visits = self._visits(picks)
        largest_reached = np.where(visits > 0, np.abs(values), 0).max(axis=(0, 2))
        noise = self._noise * largest_reached + 1e-200
        gaps = signs * self._tau - starts
        gaps[np.abs(gaps) <= noise] = 0

        # What each state loses against one extreme, when the other extreme's policy is played. For
        # either extreme these regrets add up to the distance between the best and the worst value.
        other_visits, other_picks = visits[::-1], picks[::-1]
        regrets = other_visits * (values - np.take_along_axis(action_values, other_picks, axis=-1))
        allowed = np.add.reduceat(boxes, self.first, axis=-1, dtype=np.intp)
        scores = np.where(allowed > 1, regrets.sum(axis=0), -np.inf)
        distances = starts.sum(axis=0)  # The best value, plus the negated worst.
        splittable = (distances > noise) & (scores.max(axis=-1) > 0)
        states = scores.argmax(axis=-1).tolist()
        visited = other_visits[..., self._iteration.owner]
        merits = (signs[..., None] * visited * action_values).sum(axis=0)

        picks -= self.first
        guesses = []
        for box, box_gaps in enumerate(gaps.T.tolist()):
            state = states[box] if splittable[box] else None
            guesses.append(Guess(values[:, box], picks[:, box], box_gaps, state, merits[box]))
        return guesses

    def _best_policies(self, boxes: Flags, hints: Floats) -> tuple[Floats, Indices, Floats]:
        """By extreme and box: the best values, a policy that has them, and every action's value."""
        iteration, count = self._iteration, len(boxes)
        rewards = np.repeat([self._rewards, -self._rewards], count, axis=0)
        allowed = np.where(np.tile(boxes, (2, 1)), rewards, -np.inf)
        hinted = iteration.action_values(allowed, hints.reshape(2 * count, -1))
        _, picks = iteration.greedy(hinted)
        values = iteration.iterate(picks, allowed, rounds=self.states + 20)
        action_values = iteration.action_values(rewards, values)
        shape = 2, count, -1
        return values.reshape(shape), picks.reshape(shape), action_values.reshape(shape)

    def _visits(self, picks: Indices) -> Floats:
        """The discounted number of visits that each policy makes to each state."""
        policies = picks.reshape(-1, self.states)
        starts = np.broadcast_to(self._start, policies.shape)
        return self._iteration.solve(policies, starts, transposed=True).reshape(picks.shape)
