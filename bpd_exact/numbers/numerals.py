"""Numbers as text: in full, or rounded for people."""

from decimal import MAX_EMAX, MIN_EMIN, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction

from flint import fmpz

from bpd_exact.numbers.rationals import Value, to_flint
from bpd_exact.numbers.rounding import (
    DENSITY_DIGITS,
    ESTIMATE_DIGITS,
    NEAR_ONE,
    NEAR_ONE_DIGITS,
    densities_outwards,
    outwards,
    shortened,
    widened,
)


def exact_text(number: int | Value) -> str:
    """Write an integer, a fraction or an infinite value in full.

    Unlike ``str``, this has no limit of 4,300 digits, which 4^7143 policies would pass.

    >>> exact_text(Fraction(-6, 4)), exact_text(float("-inf")), len(exact_text(10**5000))
    ('-3/2', '-inf', 5001)
    """
    return str(number) if isinstance(number, float) else str(to_flint(number))


def decimal_text(number: int | Value, digits: int = 6) -> str:
    """Round to significant digits, at any magnitude.

    >>> decimal_text(Fraction(2, 3)), decimal_text(Fraction(1, 3 * 10**400), 3), decimal_text(50)
    ('0.666667', '3.33e-401', '50')
    """
    if isinstance(number, float):
        return str(number)
    # A field that is left out would be copied from the process's DefaultContext.
    context = Context(digits, ROUND_HALF_EVEN, MIN_EMIN, MAX_EMAX, clamp=0, traps=[])
    top, bottom = (Decimal(str(fmpz(part))) for part in number.as_integer_ratio())
    rounded = context.divide(top, bottom).normalize(context)
    if -4 <= rounded.adjusted() < digits:
        return f"{rounded:f}"
    return f"{rounded.scaleb(-rounded.adjusted(), context):f}e{rounded.adjusted():+03d}"


def brief_text(number: int | Value, width: int = 40) -> str:
    """Write a number in full if it fits the width, else rounded and marked with a tilde.

    >>> brief_text(Fraction(1, 3)), brief_text(2**1000)
    ('1/3', '~1.07151e+301')
    """
    text = exact_text(number)
    return text if len(text) <= width else f"~{decimal_text(number)}"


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


def interval_text(low: Fraction, high: Fraction, digits: int = 6) -> str:
    """Write proved bounds, or the number on which they agree.

    >>> interval_text(Fraction(-1, 3), Fraction(1, 3), 2)
    '[-0.34, 0.34]'
    """
    if low == high:
        return short_text(low, digits)
    return f"[{', '.join(decimal_text(end, digits) for end in outwards(low, high, digits))}]"


def density_text(density: Fraction) -> str:
    """Round a density so that only 0 prints as 0, and only 1 as 1.

    >>> density_text(Fraction(63, 64)), density_text(1 - Fraction(564, 10**9))
    ('0.984375', '1 - 5.64e-07')
    """
    if 0 < 1 - density < NEAR_ONE:
        return f"1 - {decimal_text(1 - density, NEAR_ONE_DIGITS)}"
    return decimal_text(density, DENSITY_DIGITS)


def bounds_text(low: Fraction, high: Fraction) -> str:
    """Bounds on a density, rounded outward so that they stay true.

    >>> bounds_text(Fraction(2, 3), 1 - Fraction(2, 3 * 10**9))
    'from 0.666666 to 1 - 6.66e-10'
    """
    least, most = map(density_text, densities_outwards(low, high))
    return f"from {least} to {most}"


def densities_text(low: Fraction, high: Fraction) -> str:
    """Write bounds on a density, or the density on which they agree.

    >>> densities_text(Fraction(2, 3), 1 - Fraction(2, 3 * 10**9))
    '[0.666666, 1 - 6.66e-10]'
    """
    if low == high:
        return density_text(low)
    return f"[{', '.join(map(density_text, densities_outwards(low, high)))}]"


def share_text(share: Fraction, interval: tuple[Fraction, Fraction], exact: bool) -> str:
    """Write an estimated GPD or BPD. A share of 0 or 1 that is not exact gives the interval alone.

    >>> share_text(Fraction(1, 3), (Fraction(1, 7), Fraction(5, 9)), exact=False)
    '0.3333 (0.1428 to 0.5556)'
    >>> share_text(Fraction(1), (1 - Fraction(1, 3000), Fraction(1)), exact=False)
    'at least 1 - 0.0003334'
    """
    low, high = (_estimated_text(end) for end in widened(interval))
    if exact:
        return _estimated_text(shortened(share))
    if share not in (0, 1):
        return f"{_estimated_text(shortened(share))} ({low} to {high})"
    if interval[0] == 0:
        return "unknown" if interval[1] == 1 else f"at most {high}"
    return f"at least {low}" if interval[1] == 1 else f"{low} to {high}"


def _estimated_text(share: Fraction) -> str:
    if 0 < 1 - share < Fraction(1, 1000):
        return f"1 - {decimal_text(1 - share, ESTIMATE_DIGITS + 1)}"
    return decimal_text(share, 2 * ESTIMATE_DIGITS)
