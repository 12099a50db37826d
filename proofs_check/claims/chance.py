"""Probabilities for the claims about randomised algorithms."""

import math
from collections.abc import Callable
from fractions import Fraction

from flint import arb
from hypothesis import strategies as st

from bpd_exact import LimitExceeded
from proofs_check.comparison import Comparison, ball

FALSE_ALARM = Fraction(1, 10**9)
MAX_DRAWS, MAX_STEPS = 2000, 10**6

seeds = st.integers(0, 99)


def power(base: Fraction, exponent: int) -> Fraction | arb:
    """Exact while that is short, and otherwise a ball."""
    if exponent * base.denominator.bit_length() <= 10**5:
        return base**exponent
    return (ball(base - 1).log1p() * exponent).exp() if base else base


def binomial(draws: int, p: Fraction, event: Callable[[Fraction], bool]) -> Fraction:
    """The exact probability that the share of successes satisfies ``event``."""
    if draws > MAX_DRAWS:
        raise LimitExceeded(f"exact binomial sums stop at {MAX_DRAWS} draws")
    hit, miss = p.numerator, p.denominator - p.numerator
    ways = sum(
        math.comb(draws, j) * hit**j * miss ** (draws - j)
        for j in range(draws + 1)
        if event(Fraction(j, draws))
    )
    return Fraction(ways, p.denominator**draws)


def affordable(steps: int) -> None:
    if steps > MAX_STEPS:
        raise LimitExceeded("a simulation would take too long")


def simulation(succeeds: Callable[[int], bool], delta: Fraction, seed: int) -> Comparison:
    """Test a seeded algorithm that should fail with probability at most ``delta``.

    It is run until it succeeds. If the claim is true, so many failures in a row that the test
    gives up have probability at most FALSE_ALARM.
    """
    runs = 1
    while delta**runs > FALSE_ALARM:
        runs += 1
    failures = next((run for run in range(runs) if succeeds(seed * runs + run)), runs)
    note = "simulated, with a false-alarm rate of at most 1e-9 a case"
    return Comparison("failed runs in a row", failures, "<", "the alarm level", runs, note=note)
