"""The integral of a step function, exactly, however many steps it has."""

from collections.abc import Sequence
from fractions import Fraction
from numbers import Rational
from typing import NamedTuple, cast

from flint import fmpq

from bpd_exact.numbers.rationals import to_flint
from bpd_exact.results.count import Weight
from bpd_exact.runtime.blocking import in_process

# An exact sum may be as long as all its terms' denominators together. Past this many bits, each
# term is rounded, in the direction that keeps a bound, to 2^-PRECISION of the width.
EXACT_BITS, PRECISION = 10**7, 200
QUICK_BITS = 2 * 10**6  # A longer sum runs where it can be stopped.


class _LowestTerms(NamedTuple):
    """``Fraction`` copies a Rational as it is; from two integers it would take a quadratic gcd."""

    numerator: int
    denominator: int


Rational.register(_LowestTerms)


def step_integral(
    ends: Sequence[Fraction], lows: Sequence[Weight], highs: Sequence[Weight], scale: int
) -> tuple[Fraction, Fraction]:
    """Bound the integral of a function that lies in [lows[i], highs[i]] / scale after ends[i].

    >>> step_integral([Fraction(0), Fraction(1, 2), Fraction(2)], [1, 2], [1, 4], 4)
    (Fraction(7, 8), Fraction(13, 8))
    """
    points = list(map(to_flint, ends))
    exactly = sum(point.q.bit_length() for point in points) <= EXACT_BITS
    distinct_bits = sum(q.bit_length() for q in {point.q for point in points})
    slow = exactly and distinct_bits > QUICK_BITS
    unit = (points[-1] - points[0]) / 2**PRECISION

    def bound(heights: Sequence[Weight], upper: bool) -> Fraction:
        # Summing by parts uses each end once.
        steps = zip(points, [0, *heights], [*heights, 0], strict=True)
        terms = [point * to_flint(before - after) for point, before, after in steps]
        if unit and not exactly:
            rounded = fmpq.ceil if upper else fmpq.floor
            terms = [unit * rounded(term / unit) for term in terms]
        total = in_process(balanced_sum, terms) if slow else balanced_sum(terms)
        return long_fraction(total / scale)

    low = bound(lows, upper=False)
    if exactly and lows == highs:
        return low, low
    return low, bound(highs, upper=True)


def long_fraction(number: fmpq) -> Fraction:
    """Convert a number of millions of digits in linear time."""
    return Fraction(cast(Rational, _LowestTerms(int(number.p), int(number.q))))


def balanced_sum(terms: Sequence[fmpq]) -> fmpq:
    """Add by halves, so that few of the additions are of long numbers."""
    half = len(terms) // 2
    return balanced_sum(terms[:half]) + balanced_sum(terms[half:]) if half else terms[0]
