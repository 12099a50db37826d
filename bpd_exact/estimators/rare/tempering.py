"""Tempering: a population of policies is drawn, step by step, towards high values.

A pilot run splits over rising levels, and so learns roughly what share of policies lies above each
value. Let z(V) be the point of the normal distribution with that share above it. A repeat is then
sequential Monte Carlo through the weights exp(beta z(V)), with beta rising from 0 until sought
policies are common. It is unbiased whatever z is. A good z makes every step equally easy.
"""

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri_exp

from bpd_exact.estimators.draws import Draws
from bpd_exact.estimators.rare.kernels import GAIN, LOSS, MISSED, TOLERANCE, Tilt, sweep, verdicts
from bpd_exact.estimators.rare.target import SLICE, Target, call, stack_of
from bpd_exact.solving.floats import TINY, Flags, Floats, Indices

PILOT_POLICIES = 32
PILOT_REPEATS = 50  # The pilot run may cost as much as this many repeats.
SURVIVING = 0.4  # The share that each level of the pilot run aims to pass.
PATIENCE = 20  # Sweeps without a way up, after which the pilot run gives up.
STEP = 0.3  # Of beta.
MAX_DRAWS = 200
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
        for i in rising[[len(rising) // 10, len(rising) // 2, -1]] if len(rising) else ():
            gaps = self.values - self.values[i]
            yield (
                self.values[i],
                ((gaps > self.noise[i]).mean() + (gaps >= -self.noise[i]).mean()) / 2,
            )

    def policies(self, numbers: Indices) -> Indices:
        states = self.before.shape[1]
        policy, state = np.divmod(numbers, states)
        redrawn = np.arange(states) <= state[:, None]
        return np.where(redrawn, self.after[policy], self.before[policy])


class Tempering:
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
        last = max(scores[-1] + 0.5, 0)
        self._betas = np.linspace(0, last, 1 + math.ceil(last / STEP))
        self.draws = max(min(work // (len(self._betas) * self._sweep_work), MAX_DRAWS), 2)
        return True

    def repeat(self) -> float:
        """The logarithm of one unbiased estimate."""
        knots, scores = self._scores
        visits = self._sweep(self._uniform(self.draws, self._rng), FLAT)
        logarithm = 0.0
        for step, beta in zip(np.diff(self._betas), self._betas[1:], strict=True):
            weights = np.exp(step * np.interp(visits.final_values, knots, scores))
            logarithm += math.log(weights.mean())
            policies = visits.after[self._resample(weights, self.draws)]
            visits = self._sweep(policies, Tilt(knots, beta * scores))
        weights = np.exp(-self._betas[-1] * np.interp(visits.values, knots, scores))
        total = self._target.weight_sought(weights, visits.verdicts, visits.policies, self._rng)
        return logarithm + math.log(total / len(weights)) if total else -math.inf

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
            if done := sought.any() and len(ceilings) <= failing:
                level, passing = self._target.tau + (0 if self._target.ties else TINY / 2), sought
            elif len(ceilings):
                level = ceilings[min(failing, len(ceilings) - 1)]
                passing = values >= level
            else:
                policies, waited = visits.after, waited + 1
                continue
            tails |= {value: logarithm + math.log(share) for value, share in visits.tails(~passing)}
            tails[level] = logarithm = logarithm + math.log(passing.sum() / (len(values) + 1))
            if done:
                return tails
            policies, waited = visits.policies(self._resample(1.0 * passing, PILOT_POLICIES)), 0
            tilt = Tilt(np.array([np.nextafter(level, -np.inf), level]), np.array([-1000.0, 0.0]))
        return None

    def _resample(self, weights: Floats, count: int) -> Indices:
        """Evenly spaced draws from a random offset, each index in proportion to its weight."""
        totals = np.cumsum(weights)
        spaced = (np.arange(1, count + 1) - self._rng.random()) / count
        return np.asarray(np.searchsorted(totals, spaced * totals[-1]))

    def _sweep(self, before: Indices, tilt: Tilt) -> Visits:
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
