"""Confidence intervals and sample sizes, proved in ball arithmetic and rounded to the safe side."""

import math
from fractions import Fraction
from functools import lru_cache

from flint import arb, ctx

from bpd_exact.numbers.rationals import to_flint

BITS = 160
MOST_TRIALS = 2**60  # No run gets through so many.
NEWTON_STEPS, SLACK = 40, 1e-12  # An end is final once its tail is this near delta / 2.
BLOCKS = 100  # To a standard deviation. Summing a tail by blocks overstates it by under 2e-5.


def binomial_interval(hits: int, trials: int, delta: Fraction) -> tuple[Fraction, Fraction]:
    """Clopper and Pearson's interval. It lies within Hoeffding's, and is far narrower near 0.

    >>> [round(float(end), 4) for end in binomial_interval(0, 1000, Fraction(1, 20))]
    [0.0, 0.0037]
    """
    with ctx.workprec(BITS):
        level = arb(to_flint(delta / 2))
        return _lower_end(hits, trials, level), 1 - _lower_end(trials - hits, trials, level)


@lru_cache(maxsize=4096)
def mean_interval(hits: int, delta: Fraction) -> tuple[Fraction, Fraction]:
    """An interval for the mean of a sum of independent trials, whose chances may all differ.

    By Hoeffding's theorem of 1956, the binomial of the same mean has heavier tails from one away
    from the mean. Trials of chance 0 bring their number up to MOST_TRIALS. Markov's inequality
    covers a single hit.

    >>> [round(float(end), 2) for end in mean_interval(100, Fraction(1, 20))]
    [81.36, 121.63]
    """
    low, high = (MOST_TRIALS * end for end in binomial_interval(hits, MOST_TRIALS, delta))
    low = max(min(low, Fraction(hits - 1)), hits * delta / 2)
    return low, max(high, Fraction(hits + 1))


def band_interval(hits: int, trials: int, delta: Fraction) -> tuple[Fraction, Fraction]:
    """The Dvoretzky-Kiefer-Wolfowitz band, which holds at all thresholds at once."""
    if not trials:
        return Fraction(0), Fraction(1)
    share, radius = Fraction(hits, trials), root_above(_log_above(2 / delta) / (2 * trials))
    return max(share - radius, Fraction(0)), min(share + radius, Fraction(1))


def hoeffding_size(epsilon: Fraction, delta: Fraction) -> int:
    """Enough draws for an error of at most epsilon, with probability 1 - delta."""
    return math.ceil(_log_above(2 / delta) / (2 * epsilon**2))


def root_above(square: Fraction) -> Fraction:
    """The square root, rounded up."""
    with ctx.workprec(BITS):
        return _fraction(arb(to_flint(square)).sqrt().upper())


def _log_above(number: Fraction) -> Fraction:
    with ctx.workprec(BITS):
        return _fraction(arb(to_flint(number)).log().upper())


def _lower_end(hits: int, trials: int, level: arb) -> Fraction:
    """Nearly the largest p under which ``hits`` or more have a chance of at most ``level``.

    Newton's method on log tail against log p only proposes points. One counts once it is proved.
    """
    proved, p = Fraction(0), (arb(hits) / (trials + 1)).mid()
    if not hits:
        return proved
    for _ in range(NEWTON_STEPS):
        tail = _tail_above(hits, trials, p)
        excess = (tail / level).log()
        if tail <= level:
            proved = max(proved, _fraction(p))
            if excess > -2 * SLACK:
                break
        slope = hits * _mass(hits, trials, p) / tail
        p = (p * (-(excess + SLACK) / slope).exp()).mid()
    return proved


def _tail_above(hits: int, trials: int, p: arb) -> arb:
    """A bound on the chance of ``hits`` or more, for p below (hits + 1) / (trials + 1).

    The ratio of each mass to the one before falls as the count rises, and here it is below 1. So
    from any count on, the masses lie under a geometric series. One series bounds each block of
    counts, and the last, summed for ever, bounds all the rest.
    """
    block = 1 + math.isqrt(hits * (trials - hits) // trials) // BLOCKS
    odds, total, mass = p / (1 - p), arb(0), _mass(hits, trials, p)
    for count in range(hits, trials + 1, block):
        ratio = odds * (trials - count) / (count + 1)
        if not 0 <= ratio < 1:
            return arb("inf")
        rest = mass / (1 - ratio)
        if count + block > trials or rest < SLACK * total:
            break
        total += rest * (1 - ratio**block)
        mass = mass * ratio if block == 1 else _mass(count + block, trials, p)
    return total + rest


def _mass(hits: int, trials: int, p: arb) -> arb:
    misses = trials - hits
    ways = arb(trials + 1).lgamma() - arb(hits + 1).lgamma() - arb(misses + 1).lgamma()
    return (ways + hits * p.log() + misses * (-p).log1p()).exp()


def _fraction(point: arb) -> Fraction:
    mantissa, exponent = point.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)
