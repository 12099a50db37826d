"""From floats and their printed forms to the fractions that were meant (docs/numbers.md)."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.errors import BPDError, InvalidMDP, LimitExceeded
from bpd_exact.rationals import Number, brief_text, decimal_text, exact, parse

SNAP_DIGITS = range(15, 18)
SNAP_DENOMINATOR = 10_000
SNAP_RADIUS = Fraction(1, 10**14)
TOLERANCE, FLOAT32_TOLERANCE = Fraction(1, 10**12), Fraction(1, 10**6)

RULES = {
    "snapped": "long decimals read as simple fractions",
    "rounded": "probabilities moved to simple fractions that sum to 1",
    "normalised": "probabilities divided by their sum",
}


@dataclass(frozen=True)
class Repair:
    """What one rule (``snapped``, ``rounded`` or ``normalised``) changed in inexact input."""

    rule: str
    entries: int
    largest_change: Fraction


class Entry(NamedTuple):
    """A probability or reward as it was given."""

    written: Fraction
    snapped: Fraction  # The same object as ``written`` unless snapping changes it.
    decimal: bool  # Integers and p/q are not decimals, and never move to a simpler fraction.
    float32: bool = False


def entry(number: object, place: str) -> Entry:
    """Read one number of a model, or raise an error that names ``place``."""
    if isinstance(number, Entry):
        return number
    try:
        return _recent(number) if isinstance(number, str | float | int) else _entry(number)
    except BPDError as error:
        kind = LimitExceeded if isinstance(error, LimitExceeded) else InvalidMDP
        raise kind(f"{place}: {error}") from None


def _entry(number: object) -> Entry:
    written, digits = parse(number)
    snapped = written
    if digits in SNAP_DIGITS and written.denominator > 1:
        size = abs(written)
        radius = SNAP_RADIUS * size if size > 1 else SNAP_RADIUS
        simple = simplest_near(size, radius, SNAP_DENOMINATOR)
        if simple is not None and simple != size:
            snapped = simple if written > 0 else -simple
    return Entry(written, snapped, digits > 0, type(number).__name__ == "float32")


_recent = functools.lru_cache(maxsize=4096, typed=True)(_entry)


def simplest_near(centre: Fraction, radius: Fraction, most: float = math.inf) -> Fraction | None:
    """The positive fraction of least denominator within ``radius`` of the positive ``centre``.

    Among integers it is the nearest. None means that the denominator would be above ``most``.

    >>> simplest_near(Fraction(33, 100), Fraction(1, 50))
    Fraction(1, 3)
    """
    # The interval is [a/b, c/d], and d = 0 stands for infinity.
    middle, half = centre.numerator * radius.denominator, radius.numerator * centre.denominator
    b = d = centre.denominator * radius.denominator
    a, c = max(middle - half, 0), middle + half
    nearest = max((2 * middle + b) // (2 * b), 1)
    if a <= nearest * b <= c:
        return Fraction(nearest)
    # Follow the continued fraction that the two ends share, until an integer lies between them.
    # The answer is (p x + p0) / (q x + q0), where x is the simplest number in the interval.
    p, p0, q, q0 = 1, 0, 0, 1
    while q <= most:
        whole = (a - 1) // b if a else 0  # The greatest integer below the interval.
        p, p0, q, q0 = p * whole + p0, p, q * whole + q0, q
        a, b, c, d = d, c - whole * d, b, a - whole * b
        if a <= b:  # The next integer was inside, so what remains of x is 1.
            return Fraction(p + p0, q + q0) if q + q0 <= most else None
    return None


class Repairer:
    """Applies the rules to the numbers of one model, and keeps the record of what changed."""

    def __init__(self, tolerance: Number | None, strict: bool) -> None:
        self.tolerance = None if tolerance is None else exact(tolerance, "--tolerance")
        if self.tolerance is not None and not 0 <= self.tolerance < 1:
            raise BPDError("--tolerance must be at least 0 and below 1")
        if strict and self.tolerance:
            raise BPDError("--strict forbids the repairs that --tolerance allows; give only one")
        self.strict = strict
        self.changes: dict[str, tuple[int, Fraction]] = {}

    def repairs(self) -> tuple[Repair, ...]:
        return tuple(Repair(r, *self.changes[r]) for r in RULES if r in self.changes)

    def reward(self, given: Entry) -> Fraction:
        if self.strict or given.snapped is given.written:
            return given.written
        return self._record("snapped", [given.written], [given.snapped])[0]

    def distribution(self, row: Sequence[Entry]) -> list[Fraction]:
        """Probabilities that sum to exactly 1. Those that were positive stay positive."""
        written = [given.written for given in row]
        for share in written:
            if share.numerator < 0:
                raise InvalidMDP(f"the probability {_shown(share)} is negative")
        if not self.strict and any(given.snapped is not given.written for given in row):
            snapped = [given.snapped for given in row]
            if _sum_to_one(snapped):
                return self._record("snapped", written, snapped)
        if _sum_to_one(written):
            return written
        total, tolerance = sum(written, Fraction(0)), self.tolerance
        if tolerance is None:
            tolerance = FLOAT32_TOLERANCE if any(given.float32 for given in row) else TOLERANCE
        if not self.strict:
            rounded = [
                (given.decimal and simplest_near(given.written, tolerance)) or given.written
                for given in row
            ]
            if _sum_to_one(rounded):
                return self._record("rounded", written, rounded)
            if abs(total - 1) <= tolerance:
                return self._record("normalised", written, [share / total for share in written])
        raise InvalidMDP(f"probabilities sum to {_shown(total)}, not 1; {self._remedy(total)}")

    def _remedy(self, total: Fraction) -> str:
        gap, copies = abs(total - 1), round(total)
        if copies == 100:
            return "if they are percentages, write each with a % sign"
        if copies >= 2 and abs(total - copies) < Fraction(1, 1000):
            return f"that is {brief_text(copies)} full rows, so look for a duplicate"
        if gap > Fraction(1, 20):
            return "look for a missing or mistyped outcome"
        if self.strict:
            return "--strict forbids repairs, so drop it or write fractions such as 1/3"
        return (
            "if they are rounded, write fractions such as 1/3, "
            f"or allow a repair with --tolerance {decimal_text(2 * gap, 1)}"
        )

    def _record(self, rule: str, old: list[Fraction], new: list[Fraction]) -> list[Fraction]:
        changes = [abs(a - b) for a, b in zip(old, new, strict=True) if a != b]
        entries, largest = self.changes.get(rule, (0, Fraction(0)))
        self.changes[rule] = entries + len(changes), max(largest, *changes)
        return new


def _sum_to_one(shares: Sequence[Fraction]) -> bool:
    """Say whether ``sum(shares) == 1``, without reducing each partial sum."""
    common = math.lcm(*[share.denominator for share in shares])
    return sum([share.numerator * (common // share.denominator) for share in shares]) == common


def _shown(number: Fraction) -> str:
    """A number as its writer would know it: a decimal if it is one, else a fraction."""
    if 10**20 % number.denominator == 0 and abs(number) < 10**5:
        return decimal_text(number, 25)
    return brief_text(number) if abs(number - 1) > TOLERANCE else _beside_one(number)


def _beside_one(number: Fraction) -> str:
    return f"1 {'+' if number > 1 else '-'} {decimal_text(abs(number - 1), 3)}"
