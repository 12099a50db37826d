"""What the best policy that ignores groups says about a box of policies that obey them.

Its value bounds the box. Floats find it, and whole numbers prove the bound. It also shows where to
split the box: at the group in which taking one action everywhere would lose most.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bpd_exact.model.coupled import Coupled
from bpd_exact.model.loops import end_components
from bpd_exact.model.system import System
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.floats import Flags, Floats, FloatSystem, Indices
from bpd_exact.solving.policy_iteration import PolicyIteration

DAMPING = 1 - 1e-11  # Keeps the equations of a loop solvable at gamma 1.
ROUNDS = 50  # Of policy iteration.
NO_LOSS = 1e-7  # A loss of under this share of the value may be noise, or come of the damping.
GRID_BITS = 30  # A proof's values are multiples of about 2^-30 times the start's.
HEADROOM = 64  # So many of those units are added to every value.
LOWEST = -(2.0**40)  # A value that is lower, in those units, begins here.
PASSES = 500  # Of raising values, before a proof is given up.


class Relaxed(NamedTuple):
    """The best policy of a box, if each state could choose for itself. It is only a guess."""

    chosen: Indices  # [state]: a row, numbered through all states.
    values: Floats  # [state], and last the start.


class Branching(NamedTuple):
    """Where to split a box, and a policy in it that may be good."""

    choice: int
    picks: list[int]  # The most promising first.
    policy: dict[int, int]
    estimate: float  # Of that policy's value.


class Relaxation:
    """Maximises over a space with no horizon. It raises ``FloatsFail`` if floats cannot hold it."""

    def __init__(self, coupled: Coupled) -> None:
        self._coupled, system = coupled, coupled.relaxed
        floats = FloatSystem.of(system)
        self._reward = floats.rows.reward
        self._iteration = PolicyIteration(floats.rows.moves * DAMPING, floats.first)
        owner = self._iteration.owner
        choices = [coupled.choice_of.get(state, -1) for state in range(len(system.rows) + 1)]
        self._choice = np.array(choices)  # [state]
        self._pick = np.arange(len(owner)) - floats.first[owner]  # [row]
        self._proof = GridProof(system)

    def solve(self, box: Mapping[int, int], hint: Relaxed | None = None) -> Relaxed:
        """Begin from the solution of a box around this one, if there is one."""
        iteration = self._iteration
        made = self._picks_made(box)
        guess = hint.chosen if hint else iteration.first
        chosen = np.where(made < 0, guess, iteration.first + made)
        rewards = np.where(self._allowed(made), self._reward, -np.inf)
        with np.errstate(all="ignore"):
            values = iteration.iterate(chosen[None], rewards[None], ROUNDS)
        return Relaxed(chosen, values[0])

    def bound(self, box: Mapping[int, int], relaxed: Relaxed) -> fmpq | None:
        """A proved upper bound on the box's values, or None if no proof was found."""
        size = max(abs(relaxed.values[-1]), abs(self._reward).max() * 2.0**-GRID_BITS)
        exponent = math.frexp(size)[1] - GRID_BITS
        return self._proof.bound(self._allowed(self._picks_made(box)), relaxed.values, exponent)

    @np.errstate(all="ignore")
    def split(self, box: Mapping[int, int], relaxed: Relaxed, free: Sequence[int]) -> Branching:
        """How to split a box whose open choices are ``free``.

        A policy falls short of the relaxed one by the sum, over its visits to states, of what its
        rows lose there. The relaxed policy's own visits stand in for those: they rank the picks,
        and the choice to split is the one whose best pick loses most. If none seems to lose, the
        true visits of the policy that makes those picks decide.
        """
        weights = self._coupled.weights
        (action_values,) = self._iteration.action_values(self._reward[None], relaxed.values[None])
        regrets = relaxed.values[self._iteration.owner] - action_values
        losses = self._losses(self._visits(relaxed.chosen), regrets)
        ranked = {c: np.argsort(losses[c, : len(weights[c])], kind="stable") for c in free}
        policy = dict.fromkeys(range(len(weights)), 0) | dict(box)
        policy |= {choice: int(picks[0]) for choice, picks in ranked.items()}
        chosen = self._iteration.first + np.maximum(self._picks_made(policy), 0)
        visits = self._visits(chosen)
        if max(losses[c, policy[c]] for c in free) <= NO_LOSS * abs(relaxed.values[-1]):
            losses = self._losses(visits, regrets)
        choice = max(free, key=lambda c: losses[c, policy[c]])
        return Branching(
            choice, ranked[choice].tolist(), policy, float(visits @ self._reward[chosen])
        )

    def _visits(self, chosen: Indices) -> Floats:
        """The discounted number of a policy's visits to each state."""
        start = np.zeros((1, len(chosen)))
        start[0, -1] = 1
        return np.asarray(self._iteration.solve(chosen[None], start, transposed=True)[0])

    def _losses(self, visits: Floats, regrets: Floats) -> Floats:
        """By choice and pick, the sum over the choice's states of visits times the row's regret."""
        owner = self._iteration.owner
        table = np.zeros((len(self._coupled.weights) + 1, self._pick.max() + 1))
        np.add.at(table, (self._choice[owner], self._pick), visits[owner] * regrets)
        return np.nan_to_num(table)

    def _allowed(self, made: Indices) -> Flags:
        """The rows that agree with these picks."""
        own = made[self._iteration.owner]
        return np.asarray((own < 0) | (own == self._pick))

    def _picks_made(self, box: Mapping[int, int]) -> Indices:
        """For each state, its pick in the box, or -1."""
        picks = np.full(len(self._coupled.weights) + 1, -1)
        picks[list(box)] = list(box.values())
        return np.asarray(picks[self._choice])


class GridProof:
    """Proves upper bounds on the values of a system, in whole numbers.

    Claim: let reward + moves x <= x hold in every row that a policy takes, and let x be
    at least 0 wherever a policy can circle for ever without reward. Then x is at least its values.
    For, applied to itself n times, the inequality puts x above the first n rewards plus the mean of
    x after n steps. The episode ends, or joins a loop. A loop that gains would break the inequality
    on average, and one that loses makes the value -inf. On the others, x is at least 0.
    """

    def __init__(self, system: System) -> None:
        states = [*system.rows, [system.start]]
        self._rows = [row for rows in states for row in rows]
        self._first = np.cumsum([0, *map(len, states[:-1])])
        # Each row is multiplied by the common denominator of its moves. It gains a move of weight
        # 0, so that none is empty.
        self._denominators: list[int] = []
        self._weights: list[int] = []
        targets: list[int] = []
        begins = []
        for row in self._rows:
            denominator = math.lcm(*(int(weight.q) for weight in row.moves.values()))
            begins.append(len(targets))
            targets += [0, *row.moves]
            self._weights += [0, *(int((weight * denominator).p) for weight in row.moves.values())]
            self._denominators.append(denominator)
        self._targets, self._begins = np.array(targets), np.array(begins)
        components = end_components(system.rows, lambda row: not row.reward)
        self._idle = [state for component in components for state in component]
        self._rewards: dict[int, list[int]] = {}  # By the exponent of the unit, rounded up.

    def bound(self, allowed: Flags, guess: Floats, exponent: int) -> fmpq | None:
        """Bound the start's value over the allowed rows, or return None if no proof is found.

        The guess is rounded up to multiples of 2^exponent, and raised where an inequality fails.
        """
        unit = fmpq(2) ** exponent
        if exponent not in self._rewards:
            self._rewards[exponent] = [int((row.reward / unit).ceil()) for row in self._rows]
        with np.errstate(all="ignore"):
            scaled = np.maximum(np.ldexp(guess, -exponent), LOWEST) + HEADROOM
        if not np.isfinite(scaled).all():
            return None
        scaled[self._idle] = np.maximum(scaled[self._idle], 0)
        # Moves sum to at most 1, so a pass raises the largest size by at most the largest reward.
        largest = int(abs(scaled).max()) + 1 + PASSES * max(map(abs, self._rewards[exponent]))
        kind = np.int64 if largest * max(self._denominators) < 2**63 else object
        x = np.array([math.ceil(value) for value in scaled.tolist()], kind)
        rewards = np.array(self._rewards[exponent], kind)
        weights, denominators = np.array(self._weights, kind), np.array(self._denominators, kind)
        for _ in range(PASSES):
            check()
            onward = np.add.reduceat(weights * x[self._targets], self._begins)
            rounded_up = rewards - (-onward // denominators)
            needed = np.maximum.reduceat(np.where(allowed, rounded_up, x.min()), self._first)
            if (needed <= x).all():
                return int(x[-1]) * unit
            x = np.maximum(x, needed)
        return None
