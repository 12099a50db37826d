"""Tempering: a population of policies is drawn, step by step, towards high values.

A pilot run splits over rising levels, and so learns roughly what share of policies lies above each
value. Let z(V) be the point of the normal distribution with that share above it. A repeat is then
sequential Monte Carlo through the weights exp(beta z(V)), with beta rising from 0 until sought
policies are common. It is unbiased whatever z is. A good z makes every step equally easy.
"""

import copy
import itertools
import math

import numpy as np
from scipy.special import ndtri_exp

from bpd_exact.estimators.draws import Draws
from bpd_exact.estimators.rare.kernels import BARRED, HIT, MISSED, NEAR, Tilt
from bpd_exact.estimators.rare.populations import FLAT, PILOT_POLICIES, STEP, Sweeper, Visits
from bpd_exact.estimators.rare.target import Target, prior_of
from bpd_exact.solving.floats import TINY, Floats, Indices

PILOT_REPEATS = 50  # The pilot run may cost as much as this many repeats.
SURVIVING = 0.4  # The share that each level of the pilot run aims to pass.
PATIENCE = 20  # Sweeps without a way up, after which the pilot run gives up.
FINAL_SWEEPS = 0.3  # At the last beta, for each step before it.
COMMON = 0.1  # The share of sought policies at which beta may stop rising.


class Tempering:
    """The sampler for models whose values vary smoothly with the policy."""

    name = "tempering"

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._sweeper = Sweeper(target, rng)
        self._uniform, self._prior = Draws(target.system), prior_of(target.system)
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
        steps = len(self._betas)
        self.draws = self._sweeper.population_size(work, steps, (1 + FINAL_SWEEPS) * steps)
        return True

    def copy_for(self, target: Target, rng: np.random.Generator) -> "Tempering":
        """The prepared sampler, for use in another thread."""
        other = copy.copy(self)
        other._sweeper = self._sweeper.copy_for(target, rng)
        return other

    def repeat(self) -> float:
        """The logarithm of one unbiased estimate."""
        visits = self._sweep(self._drawn(self.draws), FLAT)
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
        tilt, sure = self._tilt(self._betas[-1]), []
        for number in range(1 + int(FINAL_SWEEPS * len(self._betas))):
            if number:
                visits = self._sweep(visits.after, tilt)
            weights = np.exp(-self._betas[-1] * self._z(visits.values)) / len(visits.values)
            sure.append(weights[visits.verdicts == HIT].sum())
        near = weights * (visits.verdicts == NEAR)  # These are dear, so one sweep's must do.
        target, rng = self._sweeper.target, self._sweeper.rng
        ties = target.weight_sought(near, visits.verdicts, visits.policies, rng)
        return float(np.mean(sure)) + ties

    def _step(self, visits: Visits, before: float, beta: float) -> tuple[Visits, float]:
        """Move a population on to a higher beta. Also give the logarithm of its mean weight."""
        chosen, gained = self._sweeper.reweigh((beta - before) * self._z(visits.final_values))
        return self._sweep(visits.after[chosen], self._tilt(beta)), gained

    def _schedule(self, nominal: float) -> Floats:
        """The betas, found by a trial population that goes on until sought policies are common.

        If z were right, that would be at about the ``nominal`` beta, in steps of STEP.
        """
        visits = self._sweep(self._drawn(PILOT_POLICIES), FLAT)
        betas, most_steps = [0.0], 2 * (nominal + 1) / STEP
        while len(betas) < most_steps:
            if betas[-1] >= nominal and np.mean(visits.verdicts != MISSED) >= COMMON:
                break
            spread = self._z(visits.values).std()
            betas.append(betas[-1] + STEP / float(np.clip(spread, 0.5, 2)))
            visits, _ = self._step(visits, betas[-2], betas[-1])
        return np.array(betas)

    def _split(self, work: int) -> dict[float, float] | None:
        """For some values up to tau, the logarithm of the share of policies above them."""
        tails: dict[float, float] = {}
        policies, tilt = self._drawn(PILOT_POLICIES), FLAT
        logarithm, waited = 0.0, 0
        while waited < PATIENCE and work > 0:
            visits = self._sweep(policies, tilt)
            work -= PILOT_POLICIES * self._sweeper.work
            values, sought = visits.values, visits.verdicts != MISSED
            # A level lies clear above some value, so that rounding cannot split a tie.
            ceilings = (values + visits.noise)[~sought]
            ceilings = np.sort(ceilings[ceilings < values.max()])
            failing = int((1 - SURVIVING) * len(values))
            done = sought.any() and len(ceilings) <= failing
            if done:
                target = self._sweeper.target
                level = target.tau if target.ties else target.tau + TINY / 2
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
            chosen = self._sweeper.resample(passing.astype(float), PILOT_POLICIES)
            policies, waited = visits.policies(chosen), 0
            tilt = Tilt(np.array([np.nextafter(level, -np.inf), level]), np.array([BARRED, 0.0]))
        return None

    def _z(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, self._scores.values, self._scores.logarithms))

    def _tilt(self, beta: float) -> Tilt:
        return Tilt(self._scores.values, beta * self._scores.logarithms)

    def _drawn(self, count: int) -> Indices:
        return self._uniform(count, self._sweeper.rng)

    def _sweep(self, policies: Indices, tilt: Tilt) -> Visits:
        return self._sweeper.sweep(policies, self._prior, tilt)
