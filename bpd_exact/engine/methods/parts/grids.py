"""Regrets rounded onto a grid, all upwards or all downwards. Numbers of policies stay integers.

A subproblem's *regret* is its best value less a policy's. Let F(x) be its policies whose regret is
at most x, and H(x) the weight that its histogram has up to x. Rounded up, H(x) <= F(x) everywhere.
Rounded down, H(x) >= F(x) as far as the subproblem's *reach*.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpz_poly
from numpy.typing import NDArray

from bpd_exact.runtime.deadline import check

FRACTION_BITS = 40  # Of a place on a grid. With at most 2^21 places, it fits 63 bits.
SPARSE = 16  # A histogram with so few places is convolved by shifts and sums.


class Histogram(NamedTuple):
    """``weights[i]`` policies have the rounded regret ``places[i] * cell``. Places rise."""

    cell: fmpq
    places: NDArray[np.int64]
    weights: NDArray[Any]

    def running(self, regrets: Sequence[fmpq], inclusive: bool) -> list[int]:
        """The weight below each regret, or else up to it."""
        totals = [0, *np.cumsum(self.weights).tolist()]
        beyond = int(self.places.max(initial=0)) + 1
        found = []
        for regret in regrets:
            place = regret / self.cell
            end = place.floor() + 1 if inclusive else place.ceil()
            found.append(totals[np.searchsorted(self.places, min(int(end), beyond))])
        return found


def histogram_of(cell: fmpq, pairs: Iterable[tuple[int, int]]) -> Histogram:
    """The histogram of some places, each with a weight. They may repeat, and come in any order."""
    weights: dict[int, int] = {}
    for place, weight in pairs:
        weights[place] = weights.get(place, 0) + weight
    places = sorted(weights)
    return Histogram(
        cell, np.array(places, np.int64), np.array([weights[p] for p in places], object)
    )


class Grid:
    """The places for one subproblem, of which ``cells`` span its ``reach``.

    An eighth more are kept, as rounding up pushes regrets past the reach. Others are dropped.
    """

    def __init__(self, reach: fmpq, cells: int, up: bool, policies: int) -> None:
        self.cell, self.last, self.up = reach / cells, cells + cells // 8, up
        self._type = np.int64 if policies < 1 << 62 else object

    def placed(self, regrets: Iterable[tuple[fmpq, int]]) -> Histogram:
        """The histogram of exact regrets, each with its number of policies."""
        pairs = ((self._whole(regret / self.cell), weight) for regret, weight in regrets)
        return histogram_of(self.cell, (pair for pair in pairs if pair[0] <= self.last))

    def moved(self, source: Histogram, scale: fmpq, shift: fmpq) -> Histogram:
        """The histogram of ``shift`` plus ``scale`` times a regret, for a shift within reach."""
        one = 1 << FRACTION_BITS
        ratio = scale * source.cell / self.cell
        farthest = min(int((self.last / ratio).floor()) + 1, int(source.places.max(initial=0)))
        kept = np.searchsorted(source.places, farthest, "right")
        # From a ratio beyond the last place, only place 0 stays on the grid.
        slope = self._whole(min(ratio, fmpq(self.last + 1)) * one)
        fixed = source.places[:kept] * slope + self._whole(shift / self.cell * one)
        if self.up:
            fixed += one - 1
        places = fixed >> FRACTION_BITS
        places = places[places <= self.last]
        weights = source.weights[: len(places)].astype(self._type, copy=False)
        firsts = np.flatnonzero(np.diff(places, prepend=-1))
        return Histogram(self.cell, places[firsts], np.add.reduceat(weights, firsts))

    def convolved(self, parts: Sequence[Histogram]) -> Histogram:
        """The histogram of a sum of independent regrets that are on this grid."""
        if len(parts) == 1:
            return parts[0]
        product, length = fmpz_poly([1]), self.last + 1
        for part in sorted(parts, key=lambda part: -len(part.places)):
            check()
            if len(part.places) > SPARSE:
                product = product.mul_low(fmpz_poly(self._dense([(1, part)]).tolist()), length)
                continue
            terms = zip(part.places.tolist(), part.weights.tolist(), strict=True)
            shifted = (weight * product.left_shift(place) for place, weight in terms)
            product = sum(shifted, fmpz_poly()).truncate(length)
        return self._sparse(np.array([int(each) for each in product.coeffs()], self._type))

    def mixed(self, branches: Iterable[tuple[int, Histogram]]) -> Histogram:
        """The sum of histograms on this grid, each so many times over."""
        return self._sparse(self._dense(branches))

    def _dense(self, histograms: Iterable[tuple[int, Histogram]]) -> NDArray[Any]:
        total = np.zeros(self.last + 1, self._type)
        for times, (_, places, weights) in histograms:
            check()
            total[places] += weights.astype(self._type, copy=False) * times
        return total

    def _sparse(self, dense: NDArray[Any]) -> Histogram:
        places = np.flatnonzero(dense)
        return Histogram(self.cell, places, dense[places])

    def _whole(self, number: fmpq) -> int:
        return int(number.ceil() if self.up else number.floor())
