"""What tempering and annealing share: a population of policies, moved by Gibbs sweeps."""

import copy
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bpd_exact.estimators.rare.certain import certain_sweep, forest_for
from bpd_exact.estimators.rare.kernels import GAIN, LOSS, TOLERANCE, Tilt, sweep, verdicts
from bpd_exact.estimators.rare.target import SLICE, Target, call, copied, stack_of
from bpd_exact.solving.floats import Flags, Floats, Indices

PILOT_POLICIES = 32
STEP = 0.3  # The standard deviation of the logarithms of the weights that one step aims at.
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


class Sweeper:
    """Sweeps the policies of a target's system. Each thread needs its own."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.stack = stack_of(target.system)
        self.work = SLICE  # What one policy's last sweep cost.
        self._certain = target.system.certain

    def copy_for(self, target: Target, rng: np.random.Generator) -> "Sweeper":
        """A sweeper of the same system, for use in another thread."""
        other = copy.copy(self)
        other.target, other.rng, other.stack = target, rng, copied(self.stack)
        return other

    def sweep(self, before: Indices, prior: Floats, tilt: Tilt) -> Visits:
        """Redraw every state's action once in each policy, by the prior times the tilt."""
        after, uniforms = before.copy(), self.rng.random(before.shape)
        seen = np.empty((*before.shape, 2))
        forest = forest_for(self.stack) if self._certain else None
        done = 0
        while done < len(after):
            part = slice(done, min(done + 1 + SLICE // self.work, len(after)))
            arguments = (prior, tilt, after[part], uniforms[part], seen[part])
            if forest is None:
                call(sweep, self.stack, *arguments)
            else:
                call(certain_sweep, self.stack, forest, *arguments)
            self.work = 1 + int(self.stack.work[0]) // (part.stop - done)
            self.target.charge(self.stack, 30_000)
            done = part.stop
        gains, losses = seen[..., GAIN].ravel(), seen[..., LOSS].ravel()
        found = call(verdicts, self.stack, gains, losses, self.target.tau, self.target.ties)
        noise = TOLERANCE * (gains + losses) + sys.float_info.min
        return Visits(before, after, gains - losses, noise, found)

    def resample(self, weights: Floats, count: int) -> Indices:
        """Evenly spaced draws from a random offset, each index in proportion to its weight."""
        totals = np.cumsum(weights)
        spaced = (np.arange(1, count + 1) - self.rng.random()) / count
        return np.asarray(np.searchsorted(totals, spaced * totals[-1]))

    def reweigh(self, logarithms: Floats) -> tuple[Indices, float]:
        """Resample a population by these log weights, and give the logarithm of the mean weight."""
        weights = np.exp(logarithms - logarithms.max())
        gained = float(logarithms.max() + np.log(weights.mean()))
        return self.resample(weights, len(weights)), gained

    def population_size(self, work: int, steps: int, sweeps: float) -> int:
        """How many policies a repeat gets, if it makes so many sweeps and should cost ``work``."""
        affordable = work / (sweeps * self.work)
        needed = min(DRAWS_A_STEP * steps, LONGEST * affordable)
        return int(min(max(affordable, needed, 2), MAX_DRAWS))
