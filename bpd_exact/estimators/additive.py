"""The additive estimator: the paper's Proposition 3, repaired.

Draw k policies uniformly and report the share worth more than tau. By Hoeffding's inequality,
k = ln(2 / delta) / (2 epsilon^2) makes the error at most epsilon with probability 1 - delta. By the
Dvoretzky-Kiefer-Wolfowitz inequality, the same k does that for all thresholds at once.
"""

import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from bpd_exact.estimators.draws import sampled_ranks
from bpd_exact.estimators.intervals import band_interval, binomial_interval, hoeffding_size
from bpd_exact.estimators.run import Run, sampling, summing_up, until_stopped
from bpd_exact.estimators.stochastic import stochastic_ranks
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.space import PolicySpace
from bpd_exact.model.system import System
from bpd_exact.numbers.numerals import brief_text
from bpd_exact.results.estimate import Estimate
from bpd_exact.runtime.deadline import current
from bpd_exact.solving.floats import Indices

EPSILON = Fraction(1, 100)
SIZE_BITS = 4  # A sample that is cut short ends at a size with at most so many significant bits.

Population: TypeAlias = System | Coupled | PolicySpace
"""The deterministic policies of a numbered form, or the stochastic ones of a space."""


def additive(
    system: Population, taus: Sequence[Fraction], run: Run, *, band: bool
) -> tuple[Estimate, ...]:
    """One estimate for each tau. With ``band``, the intervals hold all at once."""
    # When a time limit stops the sampling depends on the sample. So half of delta covers the full
    # sample, and the other half is shared among all the sizes at which it may be cut short.
    delta = run.delta / 2 if current().limited else run.delta
    planned = run.samples or hoeffding_size(run.epsilon or EPSILON, delta)
    rising = sorted(set(taus))
    tally = _tally(system, rising, run.affordable(planned), run)
    drawn = sum(tally)
    notes: tuple[str, ...] = ()
    if drawn < planned:
        delta /= 2 ** (SIZE_BITS - 1) * planned.bit_length()
        notes = (
            f"stopped at {drawn} of {brief_text(planned, 15)} samples, so the interval is wider",
        )

    # The policies that exceed the i-th threshold are those of a rank above i.
    good = dict(zip(reversed(rising), itertools.accumulate(reversed(tally[1:])), strict=True))
    # Without a time limit, no share of delta is left for a sample that the memory limit cuts short.
    guaranteed = not current().reason and (drawn == planned or current().limited)
    interval = band_interval if band else binomial_interval
    with summing_up():
        return tuple(
            run.answer(
                "additive",
                tau,
                gpd=Fraction(good[tau], drawn or 1),
                gpd_interval=interval(good[tau], drawn, delta),
                guaranteed=guaranteed,
                samples=drawn,
                notes=notes,
            )
            for tau in taus
        )


def _tally(system: Population, taus: Sequence[Fraction], planned: int, run: Run) -> list[int]:
    """How many sampled policies have each rank, up to the last size at which a sample may end."""
    tally = np.zeros(len(taus) + 1, np.int64)
    kept, drawn = tally, 0
    with until_stopped(), sampling("additive") as advance:
        for ranks in _ranks(system, taus, planned, run):
            size = drawn + len(ranks)
            ending = size if size == planned else _round_size(size)
            if ending > drawn:
                kept = tally + np.bincount(ranks[: ending - drawn], minlength=len(tally))
            tally, drawn = tally + np.bincount(ranks, minlength=len(tally)), size
            advance(drawn / planned)
    return list(map(int, kept))


def _ranks(system: Population, taus: Sequence[Fraction], count: int, run: Run) -> Iterator[Indices]:
    if isinstance(system, PolicySpace):
        ranks = stochastic_ranks(system, taus, count, np.random.default_rng(run.seed))
        return (np.array([rank]) for rank in ranks)
    return sampled_ranks(system, taus, count, run.stream("additive"), run.workers)


def _round_size(size: int) -> int:
    """Round down to SIZE_BITS significant bits."""
    dropped = max(size.bit_length() - SIZE_BITS, 0)
    return size >> dropped << dropped
