"""BPD at several thresholds of one model."""

import bisect
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from bpd_exact.curves.integral import step_integral
from bpd_exact.curves.moments import Moments
from bpd_exact.numbers.numerals import brief_text, short_text
from bpd_exact.numbers.rationals import Number, exact, to_flint
from bpd_exact.numbers.rounding import log10
from bpd_exact.numbers.units import Units
from bpd_exact.output.curves import (
    answer,
    curve_html,
    curve_rows,
    curves_csv,
    curves_latex,
    draw_curve,
)
from bpd_exact.results.count import Count, Weight
from bpd_exact.results.estimate import Estimate
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.files import PICTURES, PathName, write_whole
from bpd_exact.text.escaping import escaped
from bpd_exact.text.tables import data_frame

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

Span: TypeAlias = tuple[Fraction, Fraction]
"""A range of tau, with its lower end first."""


class Curve:
    """Counts, or estimates, of one model at several thresholds.

    ``span`` is the range of tau to draw and to integrate over, by default that of the thresholds.
    ``cost`` is for a model whose costs were negated: plots, tables and rows then show -tau.
    ``relative_to`` is the model's worst and best value: plots and tables then show them as 0 and 1.

    >>> sides = [(0, 0, 1, 3), (1, 1, 2, 1), (3, 3, 1, 0)]
    >>> steps = Curve([Count(Fraction(tau), *counts) for tau, *counts in sides])
    >>> steps.bpd_bounds(2), steps.cumulative
    ((Fraction(3, 4), Fraction(3, 4)), Fraction(7, 4))
    """

    def __init__(
        self,
        results: Iterable[Count | Estimate],
        *,
        label: str = "",
        span: tuple[Number, Number] | None = None,
        cost: bool = False,
        relative_to: tuple[Number, Number] | None = None,
    ) -> None:
        ordered = sorted(results, key=lambda result: to_flint(result.tau))
        if not ordered:
            raise BPDError("a curve needs at least one threshold")
        self.results = tuple(next(same) for _, same in groupby(ordered, attrgetter("tau")))
        self.taus = tuple(result.tau for result in self.results)
        self.span = (self.taus[0], self.taus[-1]) if span is None else checked_span(span)
        self.label, self.cost = label, cost
        self.relative_to = None if relative_to is None else checked_own_range(relative_to)
        self._moments: Moments | None = None
        self._counts = [result for result in self.results if isinstance(result, Count)]
        if len({(count.policies, count.total) for count in self._counts}) > 1:
            raise BPDError("the counts of a curve must be of one model")

    @property
    def exact(self) -> bool:
        """Whether BPD is exact at every threshold."""
        return all(result.exact for result in self.results)

    def bpd_bounds(self, tau: Number) -> tuple[Fraction, Fraction]:
        """Proved bounds on BPD at any tau, from the counts on either side of it."""
        tau, counts = exact(tau, "tau"), self._proved()
        i = bisect.bisect_left(self.taus, tau)
        if i < len(counts) and self.taus[i] == tau:
            return counts[i].bpd_bounds
        least, most = self._between(i)
        return Fraction(least, counts[0].total), Fraction(most, counts[0].total)

    @cached_property
    def cumulative_bounds(self) -> tuple[Fraction, Fraction]:
        """Proved bounds on the paper's cumulative BPD, the integral of BPD over ``span``."""
        (low, high), policies = self.span, self._proved()[0].total
        first, last = bisect.bisect_right(self.taus, low), bisect.bisect_left(self.taus, high)
        ends = [low, *self.taus[first:last], high]
        least, most = zip(*(self._between(first + i) for i in range(len(ends) - 1)), strict=True)
        return step_integral(ends, least, most, policies)

    @property
    def cumulative(self) -> Fraction | None:
        """The exact cumulative BPD, or None if its bounds differ."""
        return _agreed(self.cumulative_bounds)

    @property
    def mean_bounds(self) -> tuple[Fraction, Fraction] | None:
        """Proved bounds on the mean value. None unless every value was listed, and is finite."""
        return self._moments.bounds[0] if self._moments else None

    @property
    def variance_bounds(self) -> tuple[Fraction, Fraction] | None:
        """The same for the variance. Neither depends on ``span``."""
        return self._moments.bounds[1] if self._moments else None

    @property
    def mean(self) -> Fraction | None:
        """The exact mean value, or None if it has no bounds or they differ."""
        return _agreed(self.mean_bounds)

    @property
    def variance(self) -> Fraction | None:
        return _agreed(self.variance_bounds)

    def rows(self) -> list[dict[str, Any]]:
        """A row for each threshold, as pandas accepts. Numbers are ``int`` and ``Fraction``."""
        return curve_rows(self)

    def to_pandas(self) -> "pandas.DataFrame":
        """The ``rows`` as floats, with ``log10_gpd`` for a GPD that is too small for a float."""
        rows = self.rows()
        for row in rows:
            row["log10_gpd"] = log10(row["gpd"]) if row["gpd"] else None
        return data_frame(rows)

    def plot(self, ax: "Axes | None" = None, *, log: bool = False, **style: Any) -> "Axes":
        """Draw BPD against tau, or with ``log`` log10 GPD. ``style`` goes to Matplotlib's line."""
        return draw_curve(self, ax, log, style)

    def _proved(self) -> list[Count]:
        if len(self._counts) < len(self.results):
            raise BPDError("this needs counts: a curve of estimates proves no bounds")
        return self._counts

    def _between(self, i: int) -> tuple[Weight, Weight]:
        """The least and the most bad policies at a tau strictly between thresholds i - 1 and i."""
        counts = self._counts
        least, most = 0, counts[0].total
        if i > 0:
            least = counts[i - 1].below + counts[i - 1].equal + counts[i - 1].at_most
        if i < len(counts):
            most = counts[i].below + counts[i].undecided
        return least, most

    def __repr__(self) -> str:
        first, last = (short_text(Units(self.cost).shown(tau)) for tau in self.span)
        name = f"Curve {escaped(self.label)}" if self.label else "Curve"
        size = "1 threshold" if len(self.taus) == 1 else f"{len(self.taus)} thresholds"
        return f"<{name}: {size} from {first} to {last} ({answer(self)})>"

    def _repr_html_(self) -> str:
        return curve_html(self)


def _agreed(bounds: tuple[Fraction, Fraction] | None) -> Fraction | None:
    return bounds[0] if bounds and bounds[0] == bounds[1] else None


def with_moments(curve: Curve, moments: Moments | None) -> Curve:
    curve._moments = moments
    return curve


def checked_span(
    span: tuple[Number, Number], read: Callable[[Number, str], Fraction] = exact
) -> Span:
    if isinstance(span, str) or len(span) != 2:
        raise BPDError("span must be two numbers, low and high; for more thresholds use taus")
    low, high = (read(end, "the range of tau") for end in span)
    if low > high:
        raise BPDError(f"the range of tau runs backwards: {brief_text(low)} > {brief_text(high)}")
    return low, high


def checked_own_range(ends: tuple[Number, Number]) -> Span:
    """A model's worst and best value, if tau can be measured relative to them."""
    worst, best = checked_span(ends)
    if worst == best:
        raise BPDError("every policy has the same value, so there is no range to be relative to")
    return worst, best


def save_curves(curves: Curve | Iterable[Curve], path: PathName, *, log: bool = False) -> None:
    """Write curves as one plot (.png, .pdf, .svg) or one table (.csv, .tex), by the name's ending.

    ``log`` makes the plot one of log10 GPD.
    """
    curves = [curves] if isinstance(curves, Curve) else list(curves)
    relative = {curve.relative_to is not None for curve in curves}
    if len(relative) > 1:
        raise BPDError("give either only relative curves, or none")
    if relative != {True} and len({curve.cost for curve in curves}) != 1:
        raise BPDError("give at least one curve, and either all of costs or all of rewards")
    ending = Path(path).suffix.lower()
    if ending == ".csv":
        write_whole(path, curves_csv(curves))
    elif ending == ".tex":
        write_whole(path, curves_latex(curves))
    elif ending in PICTURES:
        from bpd_exact.text.plots import saved_axes

        with saved_axes(path) as ax:
            for curve in curves:
                curve.plot(ax, log=log)
    else:
        raise BPDError(f"{path}: the name must end in {', '.join(PICTURES)}, .csv or .tex")
