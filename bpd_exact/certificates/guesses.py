"""Policy iteration in floats on many boxes at once, to propose witnesses and splits.

Nothing here is trusted. A bad witness fails its exact test, and a bad split only costs space.
Actions are numbered through all states, and a box is a mask over them. Arrays have a leading axis
of two sides: the model, then the negated model, whose best policy is the model's worst.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from flint import fmpq
from numpy.typing import NDArray
from scipy import sparse

from bpd_exact.model.system import System
from bpd_exact.solving.policy_iteration import PolicyIteration

Floats: TypeAlias = NDArray[np.float64]
Numbers: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

MAX_DISCOUNT = 1 - 1e-8  # Keeps the equations of a loop solvable at gamma 1.


class Guess(NamedTuple):
    """What floats make of one box."""

    values: Floats  # [side, state]: the best values.
    picks: Numbers  # [side, state]: a best action, numbered within its state.
    gaps: list[float]  # [side]: tau less the best start value, or 0 where that may be noise.
    state: int | None  # Where to split, unless all policies look alike.
    merits: Floats  # [action]: a split keeps actions of like merit together.


class Guesser:
    """Holds the model in floats, with rewards and tau divided by 10^exponent so that they fit."""

    def __init__(self, system: System, gamma: fmpq, tau: fmpq) -> None:
        rows = [row for rows in system.rows for row in rows]
        sizes = [len(rows) for rows in system.rows]
        self.states, self.actions = len(sizes), len(rows)
        self.first = np.cumsum([0, *sizes[:-1]])
        self.owner = np.repeat(np.arange(self.states), sizes)
        largest = max(abs(row.reward) for row in rows)
        self.exponent = len(str(largest.p)) - len(str(largest.q))
        scale = fmpq(10) ** self.exponent
        self.tau = float(max(min(tau / scale, fmpq(10**12)), fmpq(-(10**12))))
        self.rewards = np.array([float(row.reward / scale) for row in rows])
        damping = MAX_DISCOUNT if float(gamma) > MAX_DISCOUNT else 1
        self.noise = 1e-6 if damping < 1 else 1e-13 / float(1 - gamma)
        weights = [float(weight) * damping for row in rows for weight in row.moves.values()]
        targets = np.array([target for row in rows for target in row.moves], dtype=np.intp)
        ends = np.cumsum([0, *(len(row.moves) for row in rows)])
        moves = sparse.csr_array((weights, targets, ends), (self.actions, self.states))
        self._iteration = PolicyIteration(moves, np.cumsum([0, *sizes]))
        self.start = np.array([float(system.start.moves.get(s, 0)) for s in range(self.states)])

    def guess(self, boxes: Mask, hints: Floats) -> list[Guess]:
        """Study ``boxes[box, action]``, beginning from the values ``hints[side, box, state]``."""
        signs = np.array([1, -1])[:, None]
        values, picks, q = self._best_policies(boxes, hints)
        starts = values @ self.start
        visits = self._visits(picks)
        noise = self.noise * np.abs(values * (visits > 0)).max(axis=(0, 2)) + 1e-200
        gaps = signs * self.tau - starts
        gaps[np.abs(gaps) <= noise] = 0
        # What each state costs one side, when the other side's policy is played. On either side
        # these shares add up to the whole distance between the best and the worst value.
        regrets = visits[::-1] * (values - np.take_along_axis(q, picks[::-1], axis=-1))
        choices = np.add.reduceat(boxes, self.first, axis=-1, dtype=np.intp)
        scores = np.where(choices > 1, regrets.sum(axis=0), -np.inf)
        apart = (starts.sum(axis=0) > noise) & (scores.max(axis=-1) > 0)
        merits = (signs[..., None] * visits[::-1][..., self.owner] * q).sum(axis=0)
        picks -= self.first
        return [
            Guess(values[:, i], picks[:, i], gap, state if apart[i] else None, merits[i])
            for i, (gap, state) in enumerate(
                zip(gaps.T.tolist(), scores.argmax(axis=-1).tolist(), strict=True)
            )
        ]

    def _best_policies(self, boxes: Mask, hints: Floats) -> tuple[Floats, Numbers, Floats]:
        """By side and box: the best values, a policy that has them, and every action's value."""
        iteration, count = self._iteration, len(boxes)
        rewards = np.repeat([self.rewards, -self.rewards], count, axis=0)
        allowed = np.where(np.tile(boxes, (2, 1)), rewards, -np.inf)
        hinted = iteration.action_values(allowed, hints.reshape(2 * count, -1))
        _, picks = iteration.greedy(hinted)
        values = iteration.iterate(picks, allowed, rounds=self.states + 20)
        q = iteration.action_values(rewards, values)
        shape = 2, count, -1
        return values.reshape(shape), picks.reshape(shape), q.reshape(shape)

    def _visits(self, picks: Numbers) -> Floats:
        """The discounted number of visits that each policy makes to each state."""
        policies = picks.reshape(-1, self.states)
        starts = np.broadcast_to(self.start, policies.shape)
        return self._iteration.solve(policies, starts, transposed=True).reshape(picks.shape)
