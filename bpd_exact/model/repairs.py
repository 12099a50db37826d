"""From floats, and their printed forms, to the fractions meant (docs/formats/numbers.md)."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.numbers.numerals import brief_text, decimal_text
from bpd_exact.numbers.rationals import Number, exact, parse
from bpd_exact.runtime.errors import BPDError, InvalidMDP, LimitExceeded

SNAP_DIGITS = range(15, 18)
SNAP_DENOMINATOR = 10_000
SNAP_SCALE = 10**14  # The radius is max(1, |x|) over this.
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
        top, bottom = written.as_integer_ratio()
        size = abs(top)
        simple = _simplest(size, bottom, max(size, bottom), SNAP_SCALE, SNAP_DENOMINATOR)
        if simple and simple != (size, bottom):
            snapped = Fraction(*simple) if top > 0 else -Fraction(*simple)
    return Entry(written, snapped, digits > 0, type(number).__name__ == "float32")


_recent = functools.lru_cache(maxsize=4096, typed=True)(_entry)


def simplest_near(centre: Fraction, radius: Fraction, most: float = math.inf) -> Fraction | None:
    """The positive fraction of least denominator within ``radius`` of the positive ``centre``.

    Among integers it is the nearest. None means that the denominator would be above ``most``.

    >>> simplest_near(Fraction(33, 100), Fraction(1, 50))
    Fraction(1, 3)
    """
    top, bottom = centre.as_integer_ratio()
    simple = _simplest(top, bottom, radius.numerator * bottom, radius.denominator, most)
    return simple and Fraction(*simple)


def _simplest(top: int, bottom: int, slack: int, scale: int, most: float) -> tuple[int, int] | None:
    """``simplest_near`` in integers, for centre top / bottom and radius slack / (scale bottom).

    p/q is near enough if its miss, |q top - p bottom|, is at most q slack / scale. The answer is
    the first such fraction on the Stern-Brocot path to the centre. Euclid's remainders are the
    misses of the convergents, and between two of those the path nears the centre from one side.
    """
    nearest = max((2 * top + bottom) // (2 * bottom), 1)
    if abs(top - nearest * bottom) * scale <= slack:
        return nearest, 1
    q0, q, miss0, miss = 0, 1, bottom, top % bottom
    while q <= most:
        steps = miss0 // miss
        q0, q, miss0, miss = q, q0 + steps * q, miss, miss0 - steps * miss
        if miss * scale <= q * slack:
            q -= (q * slack - miss * scale) // (q0 * slack + miss0 * scale) * q0  # Steps to spare.
            return (max((2 * top * q + bottom) // (2 * bottom), 1), q) if q <= most else None
    return None


class Repairer:
    """Applies the rules to the numbers of one model, and keeps the record of what changed."""

    def __init__(
        self, tolerance: Number | None, strict: bool, earlier: Sequence[Repair] = ()
    ) -> None:
        self.tolerance = None if tolerance is None else exact(tolerance, "--tolerance")
        if self.tolerance is not None and not 0 <= self.tolerance < 1:
            raise BPDError("--tolerance must be at least 0 and below 1")
        if strict and self.tolerance:
            raise BPDError("--strict forbids the repairs that --tolerance allows; give only one")
        self.strict = strict
        self.changes = {each.rule: (each.entries, each.largest_change) for each in earlier}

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
        parts, common = _over_common_denominator(written)
        total, tolerance = sum(parts), self.tolerance
        if total == common:
            return written
        if tolerance is None:
            tolerance = FLOAT32_TOLERANCE if any(given.float32 for given in row) else TOLERANCE
        if not self.strict:
            rounded = [
                (given.decimal and simplest_near(given.written, tolerance)) or given.written
                for given in row
            ]
            if _sum_to_one(rounded):
                return self._record("rounded", written, rounded)
            gap = abs(total - common)
            if gap * tolerance.denominator <= tolerance.numerator * common:
                largest = Fraction(max(parts) * gap, total * common)
                self._tally("normalised", len(parts) - parts.count(0), largest)
                return [Fraction(part, total) for part in parts]
        found = Fraction(total, common)
        raise InvalidMDP(f"probabilities sum to {_shown(found)}, not 1; {self._remedy(found)}")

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
        self._tally(rule, len(changes), max(changes))
        return new

    def _tally(self, rule: str, entries: int, largest: Fraction) -> None:
        earlier, record = self.changes.get(rule, (0, largest))
        self.changes[rule] = earlier + entries, max(record, largest)


def _over_common_denominator(shares: Sequence[Fraction]) -> tuple[list[int], int]:
    """Numerators and their denominator, which add far faster than fractions do."""
    ratios = [share.as_integer_ratio() for share in shares]
    common = math.lcm(*[bottom for _, bottom in ratios])
    return [top * (common // bottom) for top, bottom in ratios], common


def _sum_to_one(shares: Sequence[Fraction]) -> bool:
    parts, common = _over_common_denominator(shares)
    return sum(parts) == common


def _shown(number: Fraction) -> str:
    """A number as its writer would know it: a decimal if it is one, else a fraction."""
    if 10**20 % number.denominator == 0 and abs(number) < 10**5:
        return decimal_text(number, 25)
    return brief_text(number) if abs(number - 1) > TOLERANCE else _beside_one(number)


def _beside_one(number: Fraction) -> str:
    return f"1 {'+' if number > 1 else '-'} {decimal_text(abs(number - 1), 3)}"
