"""Real algebraic numbers in [0, 1), ordered exactly."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from flint import acb, arb, fmpq, fmpz, fmpz_poly

PLACES = 12


@dataclass(eq=False)
class Root:
    """The only root in [low, high] of an irreducible polynomial. A rational one has low = high."""

    polynomial: fmpz_poly
    low: fmpq
    high: fmpq

    def digits(self, places: int) -> fmpz:
        """floor(root * 10^places). Bisection gets there, since an irrational is no decimal."""
        scale = fmpz(10) ** places
        while (self.low * scale).floor() != (self.high * scale).floor():
            middle = (self.low + self.high) / 2
            if (self.polynomial(middle) > 0) == (self.polynomial(self.low) > 0):
                self.low = middle
            else:
                self.high = middle
        return (self.low * scale).floor()

    def __lt__(self, other: "Root") -> bool:
        if self.high < other.low or other.high < self.low:
            return bool(self.high < other.low)
        places = self.places_apart(other)
        return bool(self.digits(places) < other.digits(places))

    def places_apart(self, other: "Root") -> int:
        """Enough decimal places to tell this root from a different one."""
        places = PLACES
        while self.digits(places) == other.digits(places):
            places *= 2
        return places


def unit_roots(irreducible: fmpz_poly) -> list[Root]:
    """The roots in [0, 1). Arb proves that each of its balls holds exactly one root."""
    if irreducible.degree() == 1:
        point = fmpq(-irreducible[0], irreducible[1])
        roots = [Root(irreducible, point, point)]
    else:
        found = cast(list[tuple[acb, int]], irreducible.complex_roots())  # FLINT's stub is wrong.
        balls = [z.real for z, _ in found if z.imag.is_zero()]
        ends = [(_dyadic(ball.mid()), _dyadic(ball.rad())) for ball in balls]
        roots = [Root(irreducible, mid - radius, mid + radius) for mid, radius in ends]
    return [root for root in roots if root.high >= 0 and root.low < 1 and root.digits(0) == 0]


def _dyadic(number: arb) -> fmpq:
    mantissa, exponent = number.man_exp()
    return mantissa * fmpq(2) ** int(exponent)


def separating_places(roots: Sequence[Root]) -> Iterator[int]:
    """For each of the sorted roots, decimal places that set it apart from the others and from 0."""
    gaps = [left.places_apart(right) for left, right in itertools.pairwise(roots)]
    for i, root in enumerate(roots):
        places = max([PLACES, *gaps[max(i - 1, 0) : i + 1]])
        while root.high and root.digits(places) < 10 ** (PLACES // 2):
            places *= 2
        yield places
