"""The answer to a sweep of gamma."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from flint import fmpz_poly

from bpd_exact.numbers.numerals import brief_text, short_text
from bpd_exact.numbers.rationals import Number, exact, to_flint
from bpd_exact.output.sweeps import sweep_rows, sweep_table
from bpd_exact.results.count import Count
from bpd_exact.runtime.errors import BPDError
from bpd_exact.sweeps.symbolic import expression
from bpd_exact.text.tables import data_frame

if TYPE_CHECKING:
    import pandas
    import sympy
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Breakpoint:
    """A gamma at which some policy's value meets tau.

    It is the only root in ``interval`` of its minimal polynomial, whose integer ``coefficients``
    begin with the constant. ``at`` is the count there, and ``after`` holds until the next one.
    """

    coefficients: tuple[int, ...]
    interval: tuple[Fraction, Fraction]
    decimal: str  # Cut off, not rounded, after at least 12 places.
    at: Count
    after: Count

    @property
    def polynomial(self) -> "sympy.Expr":
        """The minimal polynomial, in the SymPy symbol ``gamma``."""
        return expression(self.coefficients)

    def __float__(self) -> float:
        return float(sum(self.interval) / 2)

    def __str__(self) -> str:
        low, high = self.interval
        short = low == high and low.denominator < 10**20
        return str(low) if short else f"{self.decimal}..."

    def __repr__(self) -> str:
        return f"<Breakpoint at gamma {self}>"

    def _side_of(self, gamma: Fraction) -> int:
        """The sign of this breakpoint minus gamma."""
        low, high = self.interval
        if not low < gamma < high:
            if low == gamma == high:
                return 0
            return 1 if high > gamma else -1
        polynomial = fmpz_poly(list(self.coefficients))
        at_low, at_gamma = polynomial(to_flint(low)), polynomial(to_flint(gamma))
        return 1 if (at_low > 0) == (at_gamma > 0) else -1


class Piece(NamedTuple):
    """A breakpoint, or the stretch between two, on which the count is constant."""

    name: str
    low: float
    high: float
    counted: Count
    point: Breakpoint | None = None


@dataclass(frozen=True, repr=False)
class Sweep:
    """The exact count at one threshold for every gamma in [0, 1). ``first`` is that at gamma 0."""

    first: Count
    breakpoints: tuple[Breakpoint, ...]

    def at(self, gamma: Number) -> Count:
        """The count at a rational gamma."""
        gamma = exact(gamma, "gamma")
        if not 0 <= gamma < 1:
            raise BPDError(f"a sweep covers 0 <= gamma < 1, not {brief_text(gamma)}")
        passed = bisect.bisect_right(self.breakpoints, 0, key=lambda point: point._side_of(gamma))
        if not passed:
            return self.first
        last = self.breakpoints[passed - 1]
        return last.at if last._side_of(gamma) == 0 else last.after

    def rows(self) -> list[dict[str, Any]]:
        """A row for each breakpoint and each stretch between them, as pandas accepts."""
        return sweep_rows(pieces(self))

    def to_pandas(self) -> "pandas.DataFrame":
        """The ``rows`` as a data frame of floats."""
        return data_frame(self.rows())

    def plot(self, ax: "Axes | None" = None, *, log: bool = False, **style: Any) -> "Axes":
        """Draw BPD against gamma, or with ``log`` GPD. ``style`` goes to Matplotlib's line."""
        from bpd_exact.text.plots import draw_steps

        steps = [(piece.low, piece.counted.bpd) for piece in pieces(self) if not piece.point]
        dots = [(float(point), point.at.bpd_bounds[0]) for point in self.breakpoints]
        across = r"discount $\gamma$"
        return draw_steps(ax, across, [*steps, (1, steps[-1][1])], log, style, dots=dots)

    def __repr__(self) -> str:
        number = len(self.breakpoints)
        size = "1 breakpoint" if number == 1 else f"{number} breakpoints"
        return f"<Sweep at tau {short_text(self.first.tau)}: {size} in gamma (exact)>"

    def _repr_html_(self) -> str:
        return sweep_table(pieces(self)).html(
            f"Exact BPD against gamma, tau {short_text(self.first.tau)}"
        )


def pieces(result: Sweep) -> Iterator[Piece]:
    """The parts of [0, 1), in order."""
    opening, low, count = "[0", 0.0, result.first
    for point in result.breakpoints:
        if point.interval[1] > 0:
            yield Piece(f"{opening}, {point})", low, float(point), count)
        yield Piece(str(point), float(point), float(point), point.at, point)
        opening, low, count = f"({point}", float(point), point.after
    yield Piece(f"{opening}, 1)", low, 1.0, count)
