"""Tempering: a population of policies is drawn, step by step, towards high values.

A pilot run splits over rising levels, and so learns roughly what share of policies lies above each
value. Let z(V) be the point of the normal distribution with that share above it. A repeat is then
sequential Monte Carlo through the weights exp(beta z(V)), with beta rising from 0 until sought
policies are common. It is unbiased whatever z is. A good z makes every step equally easy.
"""

import copy
import itertools
import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri_exp

from bpd_exact.estimators.draws import Draws
from bpd_exact.estimators.rare.kernels import (
    GAIN,
    HIT,
    LOSS,
    MISSED,
    NEAR,
    TOLERANCE,
    Tilt,
    sweep,
    verdicts,
)
from bpd_exact.estimators.rare.target import SLICE, Target, call, copied, stack_of
from bpd_exact.solving.floats import TINY, Flags, Floats, Indices

PILOT_POLICIES = 32
PILOT_REPEATS = 50  # The pilot run may cost as much as this many repeats.
SURVIVING = 0.4  # The share that each level of the pilot run aims to pass.
PATIENCE = 20  # Sweeps without a way up, after which the pilot run gives up.
STEP = 0.3  # Of beta, times the spread of z.
FINAL_SWEEPS = 0.3  # At the last beta, for each step before it.
COMMON = 0.1  # The share of sought policies at which beta may stop rising.
MAX_DRAWS = 500
# A repeat's variance grows exponentially with its steps over its draws. So it gets this many draws
# for each step, even at up to LONGEST times the work planned.
DRAWS_A_STEP, LONGEST = 2, 6
FLAT = Tilt(np.zeros(1), np.zeros(1))


class Visits(NamedTuple):
    """The policies that one sweep passes through, numbered by policy and then by state."""

    before: Indices
    after: Indices
    values: Floats
    noise: Floats  # How far rounding might have moved each value.
    verdicts: Indices

    @property
    def final_values(self) -> Floats:
        return self.values.reshape(self.after.shape)[:, -1]

    def tails(self, among: Flags) -> Iterator[tuple[float, float]]:
        """A low, a middle and the top value ``among`` these, each with the share of visits above.

        Visits that tie with the value count half.
        """
        rising = np.flatnonzero(among)[np.argsort(self.values[among])]
        if not len(rising):
            return
        for i in rising[[len(rising) // 10, len(rising) // 2, -1]]:
            gaps = self.values - self.values[i]
            above, at_least = gaps > self.noise[i], gaps >= -self.noise[i]
            yield self.values[i], (above.mean() + at_least.mean()) / 2

    def policies(self, numbers: Indices) -> Indices:
        """The picks of the visits that have these numbers."""
        states = self.before.shape[1]
        policy, state = np.divmod(numbers, states)
        redrawn = np.arange(states) <= state[:, None]
        return np.where(redrawn, self.after[policy], self.before[policy])


class Tempering:
    """The sampler for models whose values vary smoothly with the policy."""

    name = "tempering"

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._target, self._rng = target, rng
        self._stack, self._uniform = stack_of(target.system), Draws(target.system)
        self._copies = np.array([row.copies for rows in target.system.rows for row in rows], float)
        self._sweep_work = SLICE
        self._scores, self._betas, self.draws = FLAT, np.zeros(1), 0

    def prepare(self, work: int) -> bool:
        """Learn z, and size a repeat to about ``work``. Fail on a plateau, or if too slow."""
        tails = self._split(PILOT_REPEATS * work)
        if not tails:
            return False
        values = np.array(sorted(tails))
        scores = np.maximum.accumulate([-ndtri_exp(tails[value]) for value in values])
        self._scores = Tilt(values, scores - scores[-1])
        self._betas = self._schedule(max(scores[-1], 0))
        affordable = work / ((1 + FINAL_SWEEPS) * len(self._betas) * self._sweep_work)
        needed = min(DRAWS_A_STEP * len(self._betas), LONGEST * affordable)
        self.draws = int(min(max(affordable, needed, 2), MAX_DRAWS))
        return True

    def copy_for(self, target: Target, rng: np.random.Generator) -> "Tempering":
        """The prepared sampler, for use in another thread."""
        other = copy.copy(self)
        other._target, other._rng, other._stack = target, rng, copied(self._stack)
        return other

    def repeat(self) -> float:
        """The logarithm of one unbiased estimate."""
        visits = self._sweep(self._uniform(self.draws, self._rng), FLAT)
        logarithm = 0.0
        for before, beta in itertools.pairwise(self._betas):
            visits, gained = self._step(visits, before, beta)
            logarithm += gained
        share = self._sought_weight(visits)
        return logarithm + math.log(share) if share else -math.inf

    def _sought_weight(self, visits: Visits) -> float:
        """Undo the last tilt, and give the mean weight of the sought policies.

        They may be few beside a plateau at tau, so the mean is over several more sweeps.
        """
        knots, scores = self._scores
        tilt, sure = Tilt(knots, self._betas[-1] * scores), []
        for number in range(1 + int(FINAL_SWEEPS * len(self._betas))):
            if number:
                visits = self._sweep(visits.after, tilt)
            weights = np.exp(-np.interp(visits.values, *tilt)) / len(visits.values)
            sure.append(weights[visits.verdicts == HIT].sum())
        near = weights * (visits.verdicts == NEAR)  # These are dear, so one sweep's must do.
        ties = self._target.weight_sought(near, visits.verdicts, visits.policies, self._rng)
        return float(np.mean(sure)) + ties

    def _step(self, visits: Visits, before: float, beta: float) -> tuple[Visits, float]:
        """Move a population on to a higher beta. Also give the logarithm of its mean weight."""
        knots, scores = self._scores
        logarithms = (beta - before) * np.interp(visits.final_values, knots, scores)
        weights = np.exp(logarithms - logarithms.max())
        policies = visits.after[self._resample(weights, len(weights))]
        gained = logarithms.max() + math.log(weights.mean())
        return self._sweep(policies, Tilt(knots, beta * scores)), gained

    def _schedule(self, nominal: float) -> Floats:
        """The betas, found by a trial population that goes on until sought policies are common.

        If z were right, that would be at about the ``nominal`` beta, in steps of STEP.
        """
        visits = self._sweep(self._uniform(PILOT_POLICIES, self._rng), FLAT)
        betas, most_steps = [0.0], 2 * (nominal + 1) / STEP
        while len(betas) < most_steps:
            if betas[-1] >= nominal and np.mean(visits.verdicts != MISSED) >= COMMON:
                break
            spread = np.interp(visits.values, *self._scores).std()
            betas.append(betas[-1] + STEP / float(np.clip(spread, 0.5, 2)))
            visits, _ = self._step(visits, betas[-2], betas[-1])
        return np.array(betas)

    def _split(self, work: int) -> dict[float, float] | None:
        """For some values up to tau, the logarithm of the share of policies above them."""
        tails: dict[float, float] = {}
        policies, tilt = self._uniform(PILOT_POLICIES, self._rng), FLAT
        logarithm, waited = 0.0, 0
        while waited < PATIENCE and work > 0:
            visits = self._sweep(policies, tilt)
            work -= PILOT_POLICIES * self._sweep_work
            values, sought = visits.values, visits.verdicts != MISSED
            # A level lies clear above some value, so that rounding cannot split a tie.
            ceilings = (values + visits.noise)[~sought]
            ceilings = np.sort(ceilings[ceilings < values.max()])
            failing = int((1 - SURVIVING) * len(values))
            done = sought.any() and len(ceilings) <= failing
            if done:
                level = self._target.tau if self._target.ties else self._target.tau + TINY / 2
                passing = sought
            elif len(ceilings):
                level = ceilings[min(failing, len(ceilings) - 1)]
                passing = values >= level
            else:
                policies, waited = visits.after, waited + 1
                continue
            for value, share in visits.tails(~passing):
                tails[value] = logarithm + math.log(share)
            logarithm += math.log(passing.sum() / (len(values) + 1))
            tails[level] = logarithm
            if done:
                return tails
            policies = visits.policies(self._resample(passing.astype(float), PILOT_POLICIES))
            waited = 0
            tilt = Tilt(np.array([np.nextafter(level, -np.inf), level]), np.array([-1000.0, 0.0]))
        return None

    def _resample(self, weights: Floats, count: int) -> Indices:
        """Evenly spaced draws from a random offset, each index in proportion to its weight."""
        totals = np.cumsum(weights)
        spaced = (np.arange(1, count + 1) - self._rng.random()) / count
        return np.asarray(np.searchsorted(totals, spaced * totals[-1]))

    def _sweep(self, before: Indices, tilt: Tilt) -> Visits:
        """Redraw every state's action once in each policy, in proportion to the tilt."""
        after, uniforms = before.copy(), self._rng.random(before.shape)
        seen = np.empty((*before.shape, 2))
        done = 0
        while done < len(after):
            part = slice(done, min(done + 1 + SLICE // self._sweep_work, len(after)))
            call(sweep, self._stack, self._copies, tilt, after[part], uniforms[part], seen[part])
            self._sweep_work = 1 + int(self._stack.work[0]) // (part.stop - done)
            self._target.charge(self._stack, 30_000)
            done = part.stop
        gains, losses = seen[..., GAIN].ravel(), seen[..., LOSS].ravel()
        found = call(verdicts, self._stack, gains, losses, self._target.tau, self._target.ties)
        noise = TOLERANCE * (gains + losses) + sys.float_info.min
        return Visits(before, after, gains - losses, noise, found)
