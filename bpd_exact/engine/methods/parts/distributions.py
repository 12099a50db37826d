"""Exact distributions of values, and those of sums of independent parts."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice
from operator import eq
from typing import Any, NamedTuple

from flint import fmpq, fmpz, fmpz_poly

from bpd_exact.engine.interface import TooLarge
from bpd_exact.model.system import ONE, ZERO
from bpd_exact.runtime.deadline import check

LONGEST_INTEGER = 1024  # Bits. Values with no common denominator this short stay rationals.


class Distribution(NamedTuple):
    """Distinct finite values in rising order, each with its number of policies."""

    values: list[Any]  # Rationals, or integers.
    weights: list[int]

    def moved(self, scale: fmpq, shift: fmpq = ZERO) -> "Distribution":
        """The distribution of ``shift`` plus a positive ``scale`` times the value."""
        values = self.values
        if scale != 1:
            values = [scale * value for value in values]
        if shift:
            values = [shift + value for value in values]
        return Distribution(values, self.weights)


class ValueLimit:
    """Limits on how many values a computation works out in all, and for one list."""

    def __init__(self, values: float = math.inf, at_once: float = math.inf) -> None:
        self._left, self._at_once = values, at_once

    def spend(self, values: int) -> None:
        """Count some values that are about to be worked out, or raise ``TooLarge``."""
        check()
        self._left -= values
        if self._left < 0 or values > self._at_once:
            raise TooLarge


def collected(values: Sequence[Any], weights: Sequence[int]) -> Distribution:
    """The distribution of values in any order, which may repeat. Sorted runs make it quick."""
    order = sorted(range(len(values)), key=values.__getitem__)
    found = Distribution([values[i] for i in order], [weights[i] for i in order])
    if not any(map(eq, found.values, islice(found.values, 1, None))):
        return found
    distinct = Distribution(found.values[:1], [0])
    for value, weight in zip(*found, strict=True):
        if value == distinct.values[-1]:
            distinct.weights[-1] += weight
        else:
            distinct.values.append(value)
            distinct.weights.append(weight)
    return distinct


def from_pairs(pairs: Sequence[tuple[fmpq, int]]) -> Distribution:
    """The distribution of some values, each with its number of policies."""
    return collected([value for value, _ in pairs], [weight for _, weight in pairs])


def added(
    parts: Sequence[Distribution], shift: fmpq, by_polynomials: bool, limit: ValueLimit
) -> Distribution:
    """The distribution of ``shift`` plus the sum of independent parts."""
    if len(parts) == 1:
        return parts[0].moved(ONE, shift)
    if not all(part.values for part in parts):
        return Distribution([], [])
    lattice = _on_lattice(parts)
    if by_polynomials and lattice.integral:
        counts = _product(lattice.parts)
        places = [place for place, count in enumerate(counts) if count]
        sums = Distribution(places, [int(counts[place]) for place in places])
    else:
        sums = _paired(lattice.parts, limit)
    least = shift + lattice.least
    return Distribution([least + n * lattice.step for n in sums.values], sums.weights)


def sums_below(
    parts: Sequence[Distribution], marks: Sequence[fmpq], by_polynomials: bool, limit: ValueLimit
) -> list[int]:
    """For each mark, the policies whose sum is below it, and then those whose sum is at most it.

    Unless it is ``by_polynomials``, two halves of the parts meet in the middle.
    """
    if not all(part.values for part in parts):
        return [0, 0] * len(marks)
    lattice = _on_lattice(parts)
    ranges: list[tuple[Any, Any]] = []  # A sum is below a mark, or above, if it is outside these.
    for mark in marks:
        place = (mark - lattice.least) / lattice.step
        if lattice.integral:
            ranges.append((int(place.ceil()), int(place.floor())))
        else:
            ranges.append((place, place))
    if by_polynomials and lattice.integral:
        totals = [fmpz(0), *accumulate(_product(lattice.parts))]
        ends = [end for first, last in ranges for end in (first, last + 1)]
        return [int(totals[min(max(end, 0), len(totals) - 1)]) for end in ends]
    sizes = [len(part.values) for part in lattice.parts]
    both = [_paired([lattice.parts[i] for i in half], limit) for half in halves(sizes)]
    shorter, longer = sorted(both, key=lambda half: len(half.values))
    running = [0, *accumulate(longer.weights)]
    found = []
    for first, last in ranges:
        limit.spend(len(shorter.values))
        for search, end in (bisect_left, first), (bisect_right, last):
            pairs = zip(*shorter, strict=True)
            found.append(sum(n * running[search(longer.values, end - x)] for x, n in pairs))
    return found


def halves(sizes: Sequence[int]) -> tuple[list[int], list[int]]:
    """The places of some sizes in two lists, whose products of sizes are about equal."""
    places: tuple[list[int], list[int]] = [], []
    bits = [0.0, 0.0]
    for place in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        lighter = 1 if bits[1] < bits[0] else 0
        places[lighter].append(place)
        bits[lighter] += math.log2(sizes[place])
    return places


class _Lattice(NamedTuple):
    """Parts in other units: a sum n of their values stands for least + n step."""

    parts: Sequence[Distribution]
    least: fmpq
    step: fmpq
    integral: bool


def _on_lattice(parts: Sequence[Distribution]) -> _Lattice:
    """The parts with integers from 0 as values, if there are several and those would be short."""
    unchanged = _Lattice(parts, ZERO, ONE, False)
    if len(parts) <= 1:
        return unchanged
    span = sum((part.values[-1] - part.values[0] for part in parts), ZERO)
    step = common_step((x - part.values[0] for part in parts for x in part.values), span)
    if step is None:
        return unchanged
    step = step or ONE
    integral = [
        Distribution([int(((x - values[0]) / step).p) for x in values], weights)
        for values, weights in parts
    ]
    return _Lattice(integral, sum((part.values[0] for part in parts), ZERO), step, True)


def common_step(numbers: Iterable[fmpq], span: fmpq) -> fmpq | None:
    """The greatest common divisor of some rationals, or None if it is minute beside ``span``."""
    step, finest = ZERO, span / (1 << LONGEST_INTEGER)
    for number in numbers:
        step = step.gcd(number)
        if 0 < step < finest:
            return None
    return step


def _paired(parts: Sequence[Distribution], limit: ValueLimit) -> Distribution:
    """The distribution of a sum, by adding every value of each part to every sum so far."""
    sums = parts[0] if parts else Distribution([0], [1])
    for part in parts[1:]:
        limit.spend(len(sums.values) * len(part.values))
        values = [total + value for value in part.values for total in sums.values]
        weights = [ways * weight for weight in part.weights for ways in sums.weights]
        sums = collected(values, weights)
    return sums


def _product(parts: Sequence[Distribution]) -> list[fmpz]:
    """The policies with each sum from 0, as the product of the parts' generating polynomials."""
    factors = []
    for part in parts:
        factor = fmpz_poly()
        for value, weight in zip(reversed(part.values), reversed(part.weights), strict=True):
            factor[value] = weight
        factors.append(factor)
    while len(factors) > 1:
        check()
        paired = [factors[i] * factors[i + 1] for i in range(0, len(factors) - 1, 2)]
        factors = paired + factors[2 * len(paired) :]
    return factors[0].coeffs()
