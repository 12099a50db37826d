"""Annealing: begin with a prior under which sought policies are common, and relax it step by step.

At a *bias* b, the weight of every action that is not a best one is multiplied by exp(-b). A repeat
is sequential Monte Carlo among the sought policies alone, with b falling to 0. It is unbiased
whichever actions are favoured. As it never has to climb towards tau, a plateau of values is no
obstacle.
"""

import copy
import itertools
import math

import numpy as np

from bpd_exact.estimators.rare.kernels import MISSED, greedy_rows, mark_reached, redraw
from bpd_exact.estimators.rare.populations import FLAT, PILOT_POLICIES, STEP, Sweeper, Visits
from bpd_exact.estimators.rare.target import Target, call, prior_of
from bpd_exact.solving.floats import TINY, Flags, Floats, Indices

COMMON = 0.3  # The share of sought policies at the first bias.
FEW_STRAYS = 0.01  # With fewer unfavoured picks expected in a policy, more bias cannot help.
LARGEST_STEP = 0.6  # Of the bias.
PROBE = 0.01  # The step of the bias that shows how fast the weights spread.


class Annealing:
    """The sampler for plateaus of values in a model with many paths."""

    name = "annealing"

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._sweeper = Sweeper(target, rng)
        self._first = self._sweeper.stack.first[:-1]
        self._widths = np.diff(self._sweeper.stack.first)
        self._log_prior = np.log(prior_of(target.system))
        self._favoured: Flags = np.ones(len(self._log_prior), np.bool_)
        self._only_sought = FLAT._replace(tau=target.tau, ties=target.ties)
        self._biases, self.draws = [0.0], 0

    def prepare(self, work: int) -> bool:
        """Choose the biases, and size a repeat to about ``work``. Fail if no bias is enough."""
        picks = np.zeros(len(self._first), np.int64)
        greedy = call(greedy_rows, self._sweeper.stack, picks)
        one_policy = np.zeros_like(greedy)
        one_policy[self._first + picks] = True
        # At gamma 1, actions that tie with the best ones may together go round for ever.
        for favoured in (greedy | one_policy, one_policy):
            self._favoured = favoured
            biases = self._schedule()
            if biases:
                self._biases = biases
                self.draws = self._sweeper.population_size(work, len(biases), len(biases) + 1)
                return True
        return False

    def copy_for(self, target: Target, rng: np.random.Generator) -> "Annealing":
        """The prepared sampler, for use in another thread."""
        other = copy.copy(self)
        other._sweeper = self._sweeper.copy_for(target, rng)
        return other

    def repeat(self) -> float:
        """The logarithm of one unbiased estimate."""
        visits = self._drawn(self.draws, self._biases[0])
        found = visits.verdicts != MISSED
        if not found.any():
            return -math.inf
        logarithm = math.log(found.mean())
        visits = self._sought_among(visits, self._biases[0])
        for before, bias in itertools.pairwise(self._biases):
            visits, gained = self._step(visits.after, before, bias)
            logarithm += gained
        weights = np.full(len(visits.verdicts), 1 / len(visits.verdicts))
        target, rng = self._sweeper.target, self._sweeper.rng
        share = target.weight_sought(weights, visits.verdicts, visits.policies, rng)
        return logarithm + math.log(share) if share else -math.inf

    def _schedule(self) -> list[float]:
        """The falling biases, found by a trial population. There are none if no bias is enough."""
        bias = 0.0
        visits = self._drawn(PILOT_POLICIES, bias)
        while np.mean(visits.verdicts != MISSED) < COMMON:
            if self._law(bias)[~self._favoured].sum() < FEW_STRAYS:
                return []
            bias = 1.1 * bias + 0.25
            visits = self._drawn(PILOT_POLICIES, bias)
        policies, biases = self._sought_among(visits, bias).after, [bias]
        while bias > 0:
            probed = self._log_weights(policies, self._reached(policies), bias, bias - PROBE)
            step = STEP / max(float(probed.std()) / PROBE, STEP / LARGEST_STEP)
            before, bias = bias, max(bias - step, 0.0)
            biases.append(bias)
            policies = self._step(policies, before, bias)[0].after
        return biases

    def _drawn(self, count: int, bias: float) -> Visits:
        """The visits of a population that follows the biased prior, sought or not."""
        policies = np.zeros((count, len(self._first)), np.int64)
        self._redraw(policies, np.zeros(policies.shape, np.bool_), bias)
        return self._sweeper.sweep(policies, self._law(bias), FLAT)

    def _sought_among(self, visits: Visits, bias: float) -> Visits:
        """A population of the same size, drawn from the visits that may be sought."""
        found = (visits.verdicts != MISSED).astype(float)
        policies = visits.policies(self._sweeper.resample(found, len(visits.after)))
        return self._sweeper.sweep(policies, self._law(bias), self._only_sought)

    def _step(self, policies: Indices, before: float, bias: float) -> tuple[Visits, float]:
        """Move a population on to a lower bias. Also give the logarithm of its mean weight.

        The picks of unreached states do not affect the value. So they add nothing to the weight,
        and are drawn afresh.
        """
        reached = self._reached(policies)
        chosen, gained = self._sweeper.reweigh(self._log_weights(policies, reached, before, bias))
        policies = policies[chosen]
        self._redraw(policies, reached[chosen], bias)
        return self._sweeper.sweep(policies, self._law(bias), self._only_sought), gained

    def _log_weights(self, policies: Indices, reached: Flags, before: float, bias: float) -> Floats:
        """For each policy, the logarithm of how much likelier its reached picks have become."""
        changes = self._log_law(bias) - self._log_law(before)
        return np.asarray((changes[self._first + policies] * reached).sum(axis=1))

    def _log_law(self, bias: float) -> Floats:
        """For each row, the logarithm of its chance under the biased prior."""
        logarithms = self._log_prior - bias * ~self._favoured
        totals = np.logaddexp.reduceat(logarithms, self._first)
        return np.asarray(logarithms - np.repeat(totals, self._widths))

    def _law(self, bias: float) -> Floats:
        """For each row, its chance under the biased prior. The kernels need it to be positive."""
        return np.maximum(np.exp(self._log_law(bias)), TINY)

    def _reached(self, policies: Indices) -> Flags:
        reached = np.zeros(policies.shape, np.bool_)
        call(mark_reached, self._sweeper.stack, policies, reached)
        return reached

    def _redraw(self, policies: Indices, kept: Flags, bias: float) -> None:
        uniforms = self._sweeper.rng.random(policies.shape)
        call(redraw, self._sweeper.stack, self._law(bias), policies, kept, uniforms)
