"""Numbers short enough for a table. Bounds are rounded outwards, so that they stay bounds."""

import math
from fractions import Fraction

from bpd_exact.rationals import Value, decimal_text, density_text, exact_text
from bpd_exact.results import bounds_text


def short_text(number: Value, digits: int = 6) -> str:
    """A short fraction or decimal if one is exact, else a rounded decimal marked with a tilde.

    >>> [short_text(Fraction(*parts)) for parts in [(-5, 6), (857375, 10**6), (10**9, 3**20)]]
    ['-5/6', '0.857375', '~0.286797']
    """
    if isinstance(number, float):
        return str(number)
    rounded = decimal_text(number, digits)
    ends = Fraction(rounded) == number
    if abs(number.numerator) < 1000 and number.denominator < (13 if ends else 1000):
        return exact_text(number)
    return rounded if ends else f"~{rounded}"


def log10(number: Fraction) -> float:
    """The logarithm of a number that may lie outside the range of floats; -inf for 0."""
    return math.log10(number.numerator) - math.log10(number.denominator) if number else -math.inf


def round_down(number: Fraction, digits: int) -> Fraction:
    """Round towards -inf, to at most this many significant digits."""
    if not number:
        return number
    unit = Fraction(10) ** (math.floor(log10(abs(number)) + 1e-6) + 1 - digits)
    return number // unit * unit


def outwards(low: Fraction, high: Fraction, digits: int) -> tuple[Fraction, Fraction]:
    return round_down(low, digits), -round_down(-high, digits)


def interval_text(low: Fraction, high: Fraction, digits: int = 6) -> str:
    """Write proved bounds, or the number on which they agree.

    >>> interval_text(Fraction(-1, 3), Fraction(1, 3), 2)
    '[-0.34, 0.34]'
    """
    if low == high:
        return short_text(low, digits)
    return f"[{', '.join(decimal_text(end, digits) for end in outwards(low, high, digits))}]"


def densities_text(low: Fraction, high: Fraction) -> str:
    """Write bounds on a density, or the density on which they agree.

    >>> densities_text(Fraction(2, 3), 1 - Fraction(2, 3 * 10**9))
    '[0.666666, 1 - 6.66e-10]'
    """
    if low == high:
        return density_text(low)
    return f"[{bounds_text(low, high).removeprefix('from ').replace(' to ', ', ')}]"
