"""Where to count next in the search for a rank. A poor choice only costs time."""

import math
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.numbers.rounding import log10

HALF = Fraction(1, 2)


class Bracket(NamedTuple):
    """Ranks around the one that is sought, among the ``total`` of all policies."""

    last_at_low: int
    sought: int
    last_before_high: int
    total: int


def simplest(low: Fraction, high: Fraction) -> Fraction:
    """The fraction strictly between two others that has the least denominator.

    It shares their continued fraction as far as they agree, then takes the least term that fits.

    >>> simplest(Fraction(3, 10), Fraction(1, 3)), simplest(Fraction(-3), Fraction(0))
    (Fraction(4, 13), Fraction(-1, 1))
    """
    if low < 0 < high:
        return Fraction(0)
    if low < 0:
        return -simplest(-high, -low)
    low_top, low_bottom = low.as_integer_ratio()
    high_top, high_bottom = high.as_integer_ratio()
    terms = []
    whole = low_top // low_bottom
    while (whole + 1) * high_bottom >= high_top:  # No whole number lies strictly between them.
        terms.append(whole)
        low_rest = low_top - whole * low_bottom
        high_rest = high_top - whole * high_bottom
        # The reciprocals of what is left, which change places.
        low_top, high_top = high_bottom, low_bottom
        low_bottom, high_bottom = high_rest, low_rest
        whole = low_top // low_bottom
    top, bottom = whole + 1, 1
    for term in reversed(terms):
        top, bottom = term * top + bottom, top
    return Fraction(top, bottom)


def near(begin: Fraction, end: Fraction, place: Fraction, margin: Fraction) -> Fraction:
    """A short fraction ``place`` of the way from ``begin`` to ``end``, give or take ``margin``."""
    nearer = begin + (end - begin) * (place - margin)
    farther = begin + (end - begin) * (place + margin)
    return simplest(min(nearer, farther), max(nearer, farther))


def spaced(low: Fraction, high: Fraction, parts: int) -> list[Fraction]:
    """Short numbers that cut an interval into ``parts`` nearly equal parts."""
    return [near(low, high, Fraction(i, parts), Fraction(1, 8 * parts)) for i in range(1, parts)]


def interpolated(
    low: Fraction, high: Fraction, ranks: Bracket, policies: Fraction, many: bool
) -> list[Fraction]:
    """Thresholds on both sides of where the sought rank is likely to lie: 9 if ``many``, else 3.

    About ``policies`` distinct policies lie between ``low`` and ``high``. The error of a straight
    line grows with the share of the nearer tail that it spans. Where that share is large, the line
    is drawn through the logarithms of the odds.
    """
    first, sought, last, total = ranks
    spanned = Fraction(last - first, min(first, total - last) + 1)
    if spanned > HALF:
        at_first = _log_odds(first, total)
        at_sought = _log_odds(sought, total)
        at_last = _log_odds(last, total)
        place = Fraction((at_sought - at_first) / (at_last - at_first))
    else:
        place = (sought - first - HALF) / (last - first)
    # A guess at the error of the place: the curve's bend, and the scatter of so few values.
    noise = Fraction(1, math.isqrt(int(policies)) + 1)
    error = min(spanned / 16 + noise, Fraction(1, 6))
    margin = error / 32
    steps = (-8, -4, -2, -1, 0, 1, 2, 4, 8) if many else (-4, 0, 4)
    places = [place + step * error / 4 for step in steps]
    return [near(low, high, at, margin) for at in places if margin < at < 1 - margin]


def _log_odds(rank: int, total: int) -> float:
    """The logarithm of the ranks up to this one over those beyond it, kept finite at the ends."""
    return log10((rank + HALF) / (total - rank + HALF))
