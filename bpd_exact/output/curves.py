"""Curves of BPD against tau, alone or side by side."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from bpd_exact.numbers.numerals import (
    brief_text,
    decimal_text,
    densities_text,
    interval_text,
    short_text,
)
from bpd_exact.numbers.rationals import to_flint
from bpd_exact.numbers.units import REWARDS, Units
from bpd_exact.output.counts import SIDES, count_json
from bpd_exact.output.points import EXACT, Point, attached_estimate, bpd_text, point_of
from bpd_exact.results.count import Count
from bpd_exact.results.estimate import Estimate
from bpd_exact.text.escaping import escaped
from bpd_exact.text.tables import TextTable, aligned, csv_cell, csv_text, latex_numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bpd_exact.curves.moments import Moments
    from bpd_exact.curves.result import Curve

ROUNDED_COLUMNS = ("tau", "bpd", "gpd", "bpd_low", "bpd_high")
ESTIMATE_COLUMNS = ("estimate", "estimate_bpd", "estimate_low", "estimate_high")
MARKS_LEGEND = "An interval marked * is not guaranteed, and one marked ? is not to be trusted."


class Axis(NamedTuple):
    """Where a curve's thresholds lie: each at itself, or at its share of the model's own range."""

    units: Units
    relative_to: tuple[Fraction, Fraction] | None

    @classmethod
    def of(cls, curve: "Curve") -> "Axis":
        """A share of the range is the same for costs and for rewards."""
        units = REWARDS if curve.relative_to else Units(curve.cost)
        return cls(units, curve.relative_to)

    def position(self, tau: Fraction) -> Fraction:
        if self.relative_to is None:
            return tau
        worst, best = self.relative_to
        return (tau - worst) / (best - worst)

    def tau_at(self, position: Fraction) -> Fraction:
        if self.relative_to is None:
            return position
        worst, best = self.relative_to
        return worst + position * (best - worst)

    def title(self, tau: str = "tau") -> str:
        if self.relative_to:
            return f"{tau} (relative)"
        return f"{tau} (cost)" if self.units.cost else tau

    def texts(self, positions: Sequence[Fraction]) -> list[str]:
        """Write ascending positions with enough digits, up to 24, to tell them apart."""
        for digits in (6, 12, 24):
            texts = (short_text(position, digits) for position in positions)
            if all(left != right for left, right in itertools.pairwise(texts)):
                break
        return [short_text(self.units.shown(position), digits) for position in positions]


class Column(NamedTuple):
    """A column of curves side by side: its cells by threshold, and what kind of answer they are."""

    header: str
    cells: list[str]
    totals: tuple[str, ...]
    answer: str


def answer(curve: "Curve") -> str:
    """What kind of answer the curve is as a whole."""
    inexact = (point_of(result).answer for result in curve.results if not result.exact)
    return "; ".join(dict.fromkeys(inexact)) or EXACT


def _is_counted(curve: "Curve") -> bool:
    return all(isinstance(result, Count) for result in curve.results)


def _estimates(curve: "Curve") -> list[Estimate]:
    """The estimates that came with the curve's undecided counts."""
    return [estimate for estimate in map(attached_estimate, curve.results) if estimate]


def _estimates_answer(estimates: Sequence[Estimate]) -> str:
    confidence = decimal_text(100 * min(estimate.confidence for estimate in estimates), 15)
    if not all(estimate.trusted for estimate in estimates):
        return f"{confidence}% intervals, some not to be trusted"
    if not all(estimate.guaranteed for estimate in estimates):
        return f"{confidence}% intervals, some not guaranteed"
    return f"{confidence}% intervals, each guaranteed"


def _estimate_text(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    text = bpd_text(point_of(estimate))
    if not estimate.trusted:
        return f"{text} ?"
    return text if estimate.guaranteed else f"{text} *"


def curve_rows(curve: "Curve") -> list[dict[str, Any]]:
    units, axis = Units(curve.cost), Axis.of(curve)
    estimated = bool(_estimates(curve))
    rows = []
    for result in curve.results:
        point = point_of(result)
        row = {
            "model": curve.label,
            "tau": units.shown(point.tau),
            "answer": point.answer,
            "bpd": point.bpd,
            "gpd": None if point.bpd is None else 1 - point.bpd,
            "bpd_low": point.low,
            "bpd_high": point.high,
            **{side: getattr(result, side, None) for side in SIDES},
        }
        if curve.relative_to:
            row["relative"] = axis.position(point.tau)
        if estimated:
            row |= _estimate_cells(attached_estimate(result))
        rows.append(row)
    return rows


def _estimate_cells(estimate: Estimate | None) -> dict[str, Any]:
    if estimate is None:
        return dict.fromkeys(ESTIMATE_COLUMNS)
    point = point_of(estimate)
    cells = (point.answer, point.bpd, point.low, point.high)
    return dict(zip(ESTIMATE_COLUMNS, cells, strict=True))


def curves_csv(curves: Sequence["Curve"]) -> str:
    """Exact numbers, then decimals for programs that plot, then the columns that only some have."""
    rows = [row for curve in curves for row in curve_rows(curve)]
    optional = ("relative", *ESTIMATE_COLUMNS)
    first = [key for key in rows[0] if key not in optional]
    last = [key for key in optional if any(key in row for row in rows)]
    lines = [[*first, *(f"{key}_decimal" for key in ROUNDED_COLUMNS), *last]]
    for row in rows:
        exact = [csv_cell(row[key]) for key in first]
        rounded = [_decimal_cell(row.get(key)) for key in (*ROUNDED_COLUMNS, *last)]
        lines.append(exact + rounded)
    return csv_text(lines)


def _decimal_cell(entry: Fraction | str | None) -> str:
    """A number has 15 digits, and as many more as keep one just below 1 from printing as 1."""
    if not isinstance(entry, Fraction):
        return csv_cell(entry)
    digits = 15
    while decimal_text(entry, digits) == "1" and entry != 1:
        digits *= 2
    return decimal_text(entry, digits)


def curves_latex(curves: Sequence["Curve"]) -> str:
    thresholds, columns = _side_by_side(curves)
    header = [Axis.of(curves[0]).title(r"$\tau$")]
    header += [escaped(column.header, "latex") for column in columns]
    cells = zip(thresholds, *(column.cells for column in columns), strict=True)
    rows = [list(map(latex_numbers, row)) for row in cells]
    footer = [
        [name, *(latex_numbers(column.totals[i]) for column in columns)]
        for i, name in enumerate(_total_names(curves))
    ]
    footer.append(["Answer", *(escaped(column.answer, "latex") for column in columns)])
    return TextTable(header, rows).latex(footer)


def _side_by_side(curves: Sequence["Curve"]) -> tuple[list[str], list[Column]]:
    """The thresholds of all the curves, a column of BPD for each, and one of any estimates."""
    by_position = [
        {Axis.of(curve).position(result.tau): result for result in curve.results}
        for curve in curves
    ]
    positions = sorted(set().union(*by_position), key=to_flint)
    names = _total_names(curves)
    columns = []
    for curve, results in zip(curves, by_position, strict=True):
        header = curve.label or "BPD"
        cells = list(_bpd_cells(curve, results, positions))
        columns.append(Column(header, cells, _totals(curve, names), answer(curve)))
        if _estimates(curve):
            estimates = {place: attached_estimate(result) for place, result in results.items()}
            cells = [_estimate_text(estimates.get(position)) for position in positions]
            kind = _estimates_answer(_estimates(curve))
            columns.append(Column(f"{header}, estimated", cells, ("",) * len(names), kind))
    return Axis.of(curves[0]).texts(positions), columns


def _bpd_cells(
    curve: "Curve", results: dict[Fraction, Count | Estimate], positions: Sequence[Fraction]
) -> Iterator[str]:
    """Between a curve's own thresholds, a cell shows what the counts at those prove."""
    axis, counted = Axis.of(curve), _is_counted(curve)
    for position in positions:
        if position in results:
            yield bpd_text(point_of(results[position]))
        elif counted:
            yield densities_text(*curve.bpd_bounds(axis.tau_at(position)))
        else:
            yield ""


def _span_on_axis(curve: "Curve") -> tuple[Fraction, Fraction]:
    low, high = map(Axis.of(curve).position, curve.span)
    return low, high


def _total_names(curves: Sequence["Curve"]) -> tuple[str, ...]:
    """The integrals that can be shown: none unless the curves have one range, and it has width."""
    spans = set(map(_span_on_axis, curves))
    low, high = next(iter(spans))
    if len(spans) > 1 or low == high or not any(map(_is_counted, curves)):
        return ()
    return ("Mean BPD",) if curves[0].relative_to else ("Cumulative BPD", "Mean BPD")


def _totals(curve: "Curve", names: Sequence[str]) -> tuple[str, ...]:
    if not names or not _is_counted(curve):
        return ("",) * len(names)
    least, most = curve.cumulative_bounds
    width = curve.span[1] - curve.span[0]
    texts = {
        "Cumulative BPD": interval_text(least, most),
        "Mean BPD": densities_text(least / width, most / width),
    }
    return tuple(texts[name] for name in names)


def _detail_table(curve: "Curve") -> TextTable:
    """One curve, with its counts."""
    axis, estimated = Axis.of(curve), bool(_estimates(curve))
    sides: Sequence[str] = ()
    if _is_counted(curve):
        sides = SIDES[:3] if curve.exact else SIDES
    thresholds = axis.texts([axis.position(tau) for tau in curve.taus])
    rows = []
    for threshold, result in zip(thresholds, curve.results, strict=True):
        row = [threshold, bpd_text(point_of(result))]
        if estimated:
            row.append(_estimate_text(attached_estimate(result)))
        rows.append(row + [brief_text(getattr(result, side), 20) for side in sides])
    estimate_column = ["BPD, estimated"] if estimated else []
    return TextTable([axis.title(), "BPD", *estimate_column, *sides], rows)


def curves_lines(curves: Sequence["Curve"]) -> Iterator[str]:
    axis = Axis.of(curves[0])
    if len(curves) == 1:
        yield from _detail_table(curves[0]).lines()
    else:
        thresholds, columns = _side_by_side(curves)
        rows = list(zip(thresholds, *(column.cells for column in columns), strict=True))
        yield from TextTable([axis.title(), *(column.header for column in columns)], rows).lines()
    yield from _estimates_legend([each for curve in curves for each in _estimates(curve)])
    names = _total_names(curves)
    if names:
        low, high = map(short_text, axis.units.shown_bounds(_span_on_axis(curves[0])))
        heading = f"Over {axis.title() if axis.relative_to else 'tau'} from {low} to {high}"
        if any(curve.cumulative is None for curve in curves):
            heading += ", as proved bounds in brackets"
        yield from ["", f"{heading}:"]
        yield from _by_curve(curves, names, [_totals(curve, names) for curve in curves])


def _estimates_legend(estimates: Sequence[Estimate]) -> Iterator[str]:
    if estimates:
        yield f"The estimates have {_estimates_answer(estimates)}."
    if not all(estimate.guaranteed and estimate.trusted for estimate in estimates):
        yield MARKS_LEGEND


def _by_curve(
    curves: Sequence["Curve"], names: Sequence[str], columns: Sequence[Sequence[str]]
) -> list[str]:
    """A line for each name, with a column for each curve. Several curves get a header."""
    rows = list(zip(names, *columns, strict=True))
    if len(curves) > 1:
        rows.insert(0, ("", *(curve.label or "BPD" for curve in curves)))
    return aligned(rows)


def moments_lines(curves: Sequence["Curve"], moments: Sequence["Moments | None"]) -> Iterator[str]:
    units = Units(curves[0].cost)
    columns = []
    for own in moments:
        if own is None:
            columns.append(["none: some values are infinite"] * 2)
        else:
            mean, variance = own.quick_bounds
            columns.append([_rounded(*units.shown_bounds(mean)), _rounded(*variance)])
    yield from ["", "Over all policies:"]
    yield from _by_curve(curves, [f"Mean {units.value_word}", "Variance"], columns)


def _rounded(low: Fraction, high: Fraction) -> str:
    """Proved bounds, or one rounded number if they agree in the digits shown."""
    if low < high and decimal_text(low) == decimal_text(high):
        return f"~{decimal_text(low)}"
    return interval_text(low, high)


def moments_json(curve: "Curve") -> dict[str, Any]:
    units = Units(curve.cost)
    return {
        "mean": None if curve.mean is None else units.shown(curve.mean),
        "mean_bounds": None if curve.mean_bounds is None else units.shown_bounds(curve.mean_bounds),
        "variance": curve.variance,
        "variance_bounds": curve.variance_bounds,
    }


def curve_json(curve: "Curve") -> dict[str, Any]:
    units, axis = Units(curve.cost), Axis.of(curve)
    results = []
    for count in curve.results:
        if isinstance(count, Count):
            relative = {"relative": axis.position(count.tau)} if curve.relative_to else {}
            results.append(count_json(count, units) | relative)
    return {
        "range": units.shown_bounds(curve.span),
        "cumulative": curve.cumulative,
        "cumulative_bounds": curve.cumulative_bounds,
        "results": results,
    }


def curve_html(curve: "Curve") -> str:
    caption = [f"{curve.label or 'BPD against tau'} ({answer(curve)})"]
    names = _total_names([curve])
    if names:
        caption.append(f"{names[0]} {_totals(curve, names)[0]}")
    caption += (line.removesuffix(".") for line in _estimates_legend(_estimates(curve)))
    return _detail_table(curve).html(". ".join(caption))


def draw_curve(curve: "Curve", ax: "Axes | None", log: bool, style: dict[str, Any]) -> "Axes":
    """The steps, in a band where they are not exact. An estimate's interval narrows the band."""
    from bpd_exact.text.plots import MARKED_POINTS, draw_steps

    axis, points, estimates = Axis.of(curve), _outline(curve), _estimates(curve)
    label = curve.label
    if not curve.exact:
        kind = _estimates_answer(estimates) if estimates else answer(curve)
        label = f"{label} ({kind})" if label else kind
    marker = "o" if len(points) <= MARKED_POINTS else ""
    style = {"label": escaped(label, "plot"), "marker": marker, "markersize": 3.5, **style}
    steps = [(axis.units.shown(axis.position(point.tau)), point.bpd) for point in points]
    bounds = [] if curve.exact else [(point.low, point.high) for point in points]
    across = axis.title(r"threshold $\tau$")
    if curve.relative_to:
        across = r"threshold $\tau$, from 0 at the worst value to 1 at the best"
    return draw_steps(ax, across, steps, log, style, bounds)


def _outline(curve: "Curve") -> list[Point]:
    """The points to draw: the thresholds within the span, and its ends if BPD is known there."""
    low, high = curve.span
    first, last = bisect.bisect_left(curve.taus, low), bisect.bisect_right(curve.taus, high)
    points = [point_of(attached_estimate(result) or result) for result in curve.results[first:last]]
    if _is_counted(curve):
        for end in curve.span:
            least, most = curve.bpd_bounds(end)
            drawn = any(point.tau == end for point in points[:1] + points[-1:])
            if least == most and not drawn:
                bisect.insort(points, Point(end, least, least, most, EXACT))
    return points
