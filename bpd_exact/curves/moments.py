"""The mean and the variance of the value, from its whole distribution."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from flint import fmpq

from bpd_exact.curves.integral import EXACT_BITS, PRECISION, QUICK_BITS, balanced_sum, long_fraction
from bpd_exact.model.system import ZERO
from bpd_exact.runtime.blocking import in_process

Enclosure: TypeAlias = tuple[fmpq, fmpq]
"""A lower and an upper bound, which are equal for an exact number."""


class Moments:
    """The mean and the variance of weighted values. One too long to write is only enclosed.

    >>> [str(low) for low, _ in Moments({fmpq(0): 1, fmpq(2): 3}).bounds]
    ['3/2', '3/4']
    """

    def __init__(self, weights: Mapping[fmpq, int]) -> None:
        self._weights = list(weights.items())
        self._mean_bits = sum(q.bit_length() for q in {value.q for value in weights})
        self._variance_bits = 2 * self._mean_bits

    @cached_property
    def bounds(self) -> list[tuple[Fraction, Fraction]]:
        """Proved bounds on the mean, and then on the variance."""
        if self._mean_bits > EXACT_BITS or self._variance_bits <= QUICK_BITS:
            return self.quick_bounds
        exact_variance = self._variance_bits <= EXACT_BITS
        return _public(in_process(_moments, self._weights, True, exact_variance))

    @cached_property
    def quick_bounds(self) -> list[tuple[Fraction, Fraction]]:
        """Bounds that are enough for rounding: exact only if the sums take under a second."""
        quick = self._variance_bits <= min(QUICK_BITS, EXACT_BITS)
        return _public(_moments(self._weights, quick, quick))


def _public(found: list[Enclosure]) -> list[tuple[Fraction, Fraction]]:
    return [(long_fraction(low), long_fraction(high)) for low, high in found]


def _moments(
    weights: list[tuple[fmpq, int]], exact_mean: bool, exact_variance: bool
) -> list[Enclosure]:
    """The mean and the variance. An exact variance needs an exact mean."""
    values = [value for value, _ in weights]
    total = sum(weight for _, weight in weights)
    width = max(values) - min(values)
    size = max(map(abs, values))
    if not width:
        return [(values[0], values[0]), (ZERO, ZERO)]

    def exact_average(power: int) -> fmpq:
        return balanced_sum([value**power * weight for value, weight in weights]) / total

    def enclosed_average(power: int) -> Enclosure:
        """Terms are rounded so finely that the variance is known to about 2^-PRECISION width^2."""
        unit = width**2 * size ** (power - 2) / 2**PRECISION
        low = unit * sum((value**power * weight / unit).floor() for value, weight in weights)
        return low / total, (low + unit * len(weights)) / total

    if exact_variance:
        mean = exact_average(1)
        variance = exact_average(2) - mean**2
        return [(mean, mean), (variance, variance)]
    low, high = enclosed_average(1)
    least_square = ZERO if low < 0 < high else min(low**2, high**2)
    most_square = max(low**2, high**2)
    squares_low, squares_high = enclosed_average(2)
    variance_bounds = max(squares_low - most_square, ZERO), squares_high - least_square
    if exact_mean:
        low = high = exact_average(1)
    return [(low, high), variance_bounds]
