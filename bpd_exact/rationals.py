"""Exact numbers: reading them, printing them, and the one boundary between Fraction and FLINT.

Public functions take and return ``int`` and ``Fraction``. The solvers work in FLINT's ``fmpq``.
The two must never meet, since ``fmpq(1, 2) == Fraction(1, 2)`` is silently false.
"""

from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from typing import TypeAlias

from flint import fmpq, fmpz

from bpd_exact.errors import BPDError

Number: TypeAlias = int | Fraction | float | str
"""What callers may give for a number. A float means the shortest decimal that prints it."""

Value: TypeAlias = Fraction | float
"""A policy's value. The only floats are -inf and inf, which need gamma = 1."""


def exact(number: Number, place: str) -> Fraction:
    """Read a number exactly, or raise an error that names ``place``."""
    try:
        return Fraction(number if isinstance(number, int | Fraction) else str(number))
    except (ValueError, ZeroDivisionError):
        raise BPDError(f"{place}: {number!r} is not a finite number") from None


def to_flint(number: Fraction | int) -> fmpq:
    return fmpq(number.numerator, number.denominator)


def from_flint(number: fmpq) -> Fraction:
    return Fraction(int(number.p), int(number.q))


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
    context = Context(prec=digits, Emin=MIN_EMIN, Emax=MAX_EMAX)
    top, bottom = (Decimal(str(fmpz(part))) for part in number.as_integer_ratio())
    rounded = context.divide(top, bottom).normalize(context)
    if -4 <= rounded.adjusted() < digits:
        return f"{rounded:f}"
    return f"{rounded.scaleb(-rounded.adjusted(), context):f}e{rounded.adjusted():+03d}"


def density_text(density: Fraction) -> str:
    """Round a density so that only 0 prints as 0, and only 1 as 1.

    >>> density_text(Fraction(63, 64)), density_text(1 - Fraction(564, 10**9))
    ('0.984375', '1 - 5.64e-07')
    """
    if 0 < 1 - density < Fraction(1, 10**4):
        return f"1 - {decimal_text(1 - density, 3)}"
    return decimal_text(density)


def brief_text(number: int | Value, width: int = 40) -> str:
    """Write a number in full if it fits the width, else rounded and marked with a tilde.

    >>> brief_text(Fraction(1, 3)), brief_text(2**1000)
    ('1/3', '~1.07151e+301')
    """
    text = exact_text(number)
    return text if len(text) <= width else f"~{decimal_text(number)}"
