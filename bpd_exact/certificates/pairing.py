"""The last stage of rule 8: the parts are dealt into two halves, whose sums are paired."""

import bisect
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flint import fmpq, fmpz

from bpd_exact.certificates.part_values import OutOfReach, ValueWeights
from bpd_exact.model.system import ZERO
from bpd_exact.runtime.deadline import check

OWN_SUMS = 300_000  # The writer makes up to this many short sums itself.
HALF_SUMS = 1 << 22  # The checker's default limits allow a half this many short sums.
SHORT_BITS = 256  # A sum counts as one more short one for each so many bits.
SUM_WORK = 1 / 10  # These sums are of integers, and so are quick.


class Pairing(NamedTuple):
    """The checker's work in pairing two halves, and its result if the writer has found that."""

    work: float
    sides: tuple[int, int, int] | None  # In proportion to the weights below, at and above the gap.


def paired(parts: Sequence[ValueWeights], gap: fmpq) -> Pairing:
    """Compare the sums of one value from each part with ``gap``, or only estimate that work."""
    unit = _common_denominator([int(gap.q), *(q for part in parts for _, q in part)])
    length = 1 + unit.bit_length() // SHORT_BITS
    halves = [{0: 1}, {0: 1}]  # The weight of each sum so far, in multiples of 1 / unit.
    sums = 0
    for part in parts:
        halves.sort(key=len)
        sums += len(halves[0]) * len(part)
        if sums * length > OWN_SUMS:
            return Pairing(_most_sums(parts, length) * SUM_WORK, None)
        halves[0] = _added(halves[0], {p * (unit // q): w for (p, q), w in part.items()})
    return Pairing(sums * SUM_WORK, _sides(halves[0], halves[1], int((gap * unit).p)))


def _added(half: dict[int, int], part: dict[int, int]) -> dict[int, int]:
    """The weight of each sum of a value of the half and a value of the part."""
    check()
    sums: dict[int, int] = {}
    for value, share in part.items():
        for total, weight in half.items():
            sums[total + value] = sums.get(total + value, 0) + weight * share
    return sums


def _sides(left: dict[int, int], right: dict[int, int], goal: int) -> tuple[int, int, int]:
    """The weights of the pairs whose sum is below, at and above ``goal``."""
    rising = sorted(right)
    weight_before = [0, *itertools.accumulate(right[value] for value in rising)]
    below = equal = 0
    for value, weight in left.items():
        below += weight * weight_before[bisect.bisect_left(rising, goal - value)]
        equal += weight * right.get(goal - value, 0)
    total = sum(left.values()) * weight_before[-1]
    return below, equal, total - below - equal


def _most_sums(parts: Sequence[ValueWeights], length: int) -> int:
    """A bound on the sums to make, each ``length`` times as long as a short one.

    A half has no more sums than there are multiples of the spacing within its range.
    """
    values = [[fmpq(*value) for value in part] for part in parts]
    spacing = common_spacing(values)
    halves = [(1, ZERO), (1, ZERO)]  # The number of sums in each, and their range.
    sums = 0
    for some in values:
        (size, extent), other = sorted(halves)
        sums += size * len(some)
        extent += max(some) - min(some)
        size = min(size * len(some), int((extent / spacing).floor()) + 1)
        if size * length > HALF_SUMS:
            raise OutOfReach
        halves = [(size, extent), other]
    return sums


def common_spacing(sets: Iterable[Sequence[fmpq]]) -> fmpq:
    """The greatest number of which all differences within a set are multiples, or 1 if none differ.

    >>> common_spacing([[fmpq(1, 7), fmpq(1, 7) + fmpq(4, 3)], [fmpq(0), fmpq(6, 5)]])
    2/15
    """
    differences = [value - values[0] for values in sets for value in values]
    numerator = math.gcd(*(int(difference.p) for difference in differences)) or 1
    return fmpq(numerator, _common_denominator(int(difference.q) for difference in differences))


def _common_denominator(denominators: Iterable[int]) -> int:
    """The least common multiple. For the values of loops it can have a million digits."""
    unit = fmpz(1)
    for denominator in denominators:
        check()
        unit *= denominator // unit.gcd(denominator)
    return int(unit)
