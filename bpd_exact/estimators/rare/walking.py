"""Walking down the paper's ladder: draw a policy state by state, never leaving T_i.

Only actions whose best completion is still sought are drawn, so a plateau of values is no obstacle.
A policy's weight is its uniform probability over the probability that the walk had of drawing it,
and the mean weight is unbiased. Pilot walks adapt the proposal to the actions that carry weight.
"""

import copy
import math
from typing import NamedTuple

import numpy as np

from bpd_exact.estimators.rare.kernels import MISSED, Walk, complete, greedy_rows, walk_on
from bpd_exact.estimators.rare.target import SLICE, Target, call, copied, prior_of, stack_of
from bpd_exact.model.loops import end_components
from bpd_exact.model.system import END, System
from bpd_exact.solving.floats import TINY, Floats, Indices

ROUND_WALKS, ROUNDS = 100, 30
PILOT_REPEATS = 12  # The pilot walks may cost as much as this many repeats.
LEAST_PROPOSAL = 0.003  # As a share of the state's greatest, for each copy of an action.
GREEDY_BIAS = 3  # The first proposal weight of optimal actions, which keeps early walks short.
PRIOR = 20  # The weight, in walks, at which an action learns as much from itself as from its kind.
MAX_DRAWS = 500


class WalkEnd(NamedTuple):
    """What one finished walk gave."""

    verdict: int
    log_weight: float
    policy: Indices
    rows: Indices  # Those of the states that it reaches.
    chances: Floats


class Walking:
    """The sampler for deterministic models, and for plateaus of equal values."""

    name = "walking"

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._target, self._rng = target, rng
        # Policy iteration does not discover a loop that pays nothing, so a state on one gets a row
        # that ends the episode. No policy draws it: it only keeps completions optimistic.
        system = target.system
        idle = {s for part in end_components(system.rows, lambda r: not r.reward) for s in part}
        rows = [list(some) for some in system.rows]
        for state in idle:
            rows[state].append(END._replace(copies=0))
        system = System(system.start, rows)
        self._stack, self._uniform = stack_of(system), prior_of(system)
        self._first, self._widths = self._stack.first[:-1], np.diff(self._stack.first)
        self._proposal = self._uniform.copy()
        self._starts = np.array(list(system.start.moves), np.int64)
        self._witness, self._verdict = np.zeros(len(rows), np.int64), MISSED
        self._greedy = np.zeros(len(self._uniform), np.bool_)
        self._work = self.draws = 0

    def prepare(self, work: int) -> bool:
        """Adapt the proposal, and size a repeat to about ``work``."""
        target, free = self._target, np.ones_like(self._witness)
        self._greedy = call(greedy_rows, self._stack, self._witness)
        self._proposal[self._greedy] *= GREEDY_BIAS
        self._verdict = call(complete, self._stack, self._witness, free, target.tau, target.ties)
        for _ in range(ROUNDS):
            walks: list[WalkEnd] = []
            began = self._work
            while len(walks) < ROUND_WALKS and self._work - began < work:
                walks.append(self._walk())
            self.draws = max(min(work * len(walks) // (self._work - began), MAX_DRAWS), 1)
            found = [walk for walk in walks if walk.verdict != MISSED]
            if not found:
                return False
            self._adapt(found)
            if self._work > PILOT_REPEATS * work:
                break
        return True

    def copy_for(self, target: Target, rng: np.random.Generator) -> "Walking":
        """The prepared sampler, for use in another thread."""
        other = copy.copy(self)
        other._target, other._rng, other._stack = target, rng, copied(self._stack)
        return other

    def repeat(self) -> float:
        """The logarithm of one unbiased estimate."""
        walks = [self._walk()[:3] for _ in range(self.draws)]
        found, logarithms, policies = map(np.array, zip(*walks, strict=True))
        scale = logarithms.max()
        if scale == -math.inf:
            return -math.inf
        weights = np.exp(logarithms - scale)
        total = self._target.weight_sought(weights, found, policies.__getitem__, self._rng)
        return float(scale + math.log(total / self.draws)) if total else -math.inf

    def _walk(self) -> WalkEnd:
        """Draw one policy by the present proposal."""
        states, starts, target = len(self._witness), self._starts, self._target
        walk = Walk(
            picks=self._witness.copy(),
            free=np.ones(states, np.int64),
            queue=np.zeros(states, np.int64),
            queued=np.zeros(states, np.int64),
            status=np.array([0, len(starts), self._verdict]),
            chances=np.zeros(len(self._proposal)),
        )
        walk.queue[: len(starts)], walk.queued[starts] = starts, 1
        uniforms, over = self._rng.random(states), False
        while not over:
            over = call(
                walk_on, self._stack, walk, self._proposal, uniforms, target.tau, target.ties, SLICE
            )
            self._work += target.charge(self._stack, 10_000)
        fixed, _, verdict = walk.status.tolist()
        rows = (self._first + walk.picks)[walk.queue[:fixed]]
        weight = -math.inf
        if verdict != MISSED:
            weight = np.log(self._uniform[rows] / walk.chances[rows]).sum()
        return WalkEnd(verdict, weight, walk.picks * (1 - walk.free), rows, walk.chances)

    def _adapt(self, walks: list[WalkEnd]) -> None:
        """Scale each action's proposal by the weight that it got, over that expected of it."""
        logarithms = np.array([walk.log_weight for walk in walks])
        weights = np.exp(logarithms - logarithms.max())
        while weights.sum() ** 2 < len(walks) / 4 * (weights**2).sum():
            logarithms *= 0.8  # A few heavy walks must not decide the whole update.
            weights = np.exp(logarithms - logarithms.max())
        weights *= weights.sum() / (weights**2).sum()
        got, expected = np.zeros((2, len(self._proposal)))
        for weight, walk in zip(weights, walks, strict=True):
            got[walk.rows] += weight
            expected += weight * walk.chances
        # An action with little weight of its own follows its kind: optimal, or not.
        kind = self._greedy.astype(np.int64)
        usual = ((np.bincount(kind, got) + 1) / (np.bincount(kind, expected) + 1))[kind]
        factors = (got + PRIOR * usual) / (expected + PRIOR)
        tilts = self._proposal * factors / np.maximum(self._uniform, TINY)
        tilts /= np.repeat(np.maximum.reduceat(tilts, self._first), self._widths)
        self._proposal = self._uniform * tilts.clip(LEAST_PROPOSAL)
