"""Saving plots, and step plots of BPD.

The logarithmic view draws log10 GPD on a linear axis, since GPD may be too small for a float.
"""

import contextlib
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from bpd_exact.numbers.numerals import brief_text
from bpd_exact.numbers.rounding import log10
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.files import PathName, write_whole

MARKED_POINTS = 60  # More markers than this would hide the line.
MOST_INCHES = 200  # Matplotlib cannot save a much taller picture.


@contextlib.contextmanager
def saved_axes(path: PathName, height: float = 4.4) -> Iterator[Axes]:
    """Axes to draw on, which are then saved in the format that the name's ending gives."""
    figure = Figure(figsize=(6.4, min(height, MOST_INCHES)), layout="constrained")
    ax = figure.add_subplot()
    yield ax
    legend = ax.get_legend()
    if legend:
        legend.remove()
        labels = ax.get_legend_handles_labels()[1]
        columns = min(4, max(1, 80 // (max(map(len, labels)) + 7)))
        figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize="small")
    picture = io.BytesIO()  # Matplotlib hides a failed write of a PDF behind an error of its own.
    figure.savefig(picture, format=Path(path).suffix[1:].lower(), dpi=150)
    write_whole(path, picture.getvalue())


def new_axes() -> Axes:
    """The axes of a new figure, which a notebook shows."""
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


def draw_steps(
    ax: Axes | None,
    across: str,
    steps: Sequence[tuple[Fraction | float, Fraction | None]],
    log: bool,
    style: Mapping[str, Any],
    bounds: Sequence[tuple[Fraction, Fraction]] = (),
    dots: Sequence[tuple[float, Fraction]] = (),
) -> Axes:
    """Pairs of x and BPD, continuous from the right, with a band if each has ``bounds``."""
    ax = ax or new_axes()

    def height(bpd: Fraction | None) -> float:
        if bpd is None:
            return math.nan
        return log10(1 - bpd) if log else float(bpd)

    xs = [_position(x) for x, _ in steps]
    (line,) = ax.step(xs, [height(bpd) for _, bpd in steps], where="post", **style)
    if bounds:
        lows, highs = (list(map(height, edge)) for edge in zip(*bounds, strict=True))
        _draw_band(ax, xs, lows, highs, line.get_color())
    if 0 < len(dots) <= MARKED_POINTS:
        heights = [height(bpd) for _, bpd in dots]
        ax.plot([x for x, _ in dots], heights, "o", color=line.get_color(), ms=3.5)
    ax.set(xlabel=across, ylabel=r"$\log_{10}$ GPD" if log else "BPD")
    if not log:
        ax.set_ylim(-0.03, 1.03)
    ax.grid(alpha=0.25)
    if ax.get_legend_handles_labels()[1]:
        ax.legend(loc="best", fontsize="small")
    return ax


def _draw_band(
    ax: Axes, xs: Sequence[float], lows: list[float], highs: list[float], colour: Any
) -> None:
    """A bar at each threshold. Between two, BPD lies from the first's low to the second's high."""
    ax.plot([*xs, *xs], lows + highs, "_", color=colour)
    # Where GPD may be 0 the band runs off the bottom. An added artist leaves the limits alone.
    bottom = 100 * min([-1, *(y for y in lows + highs if y > -math.inf)])
    lows, highs = ([max(y, bottom) for y in edge] for edge in (lows, highs))
    for x, low, high in zip(xs, lows, highs, strict=True):
        ax.add_artist(Line2D([x, x], [low, high], color=colour, linewidth=0.8))
    low_edge, high_edge = [], []
    for i in range(len(xs) - 1):
        low_edge += [(xs[i], lows[i]), (xs[i + 1], lows[i])]
        high_edge += [(xs[i], highs[i + 1]), (xs[i + 1], highs[i + 1])]
    if low_edge:
        ax.add_artist(Polygon([*low_edge, *reversed(high_edge)], facecolor=colour, alpha=0.15))


def _position(x: Fraction | float) -> float:
    if not -(10**300) <= x <= 10**300:
        raise BPDError(f"tau {brief_text(x)} is too large to draw; scale the rewards down")
    return float(x)
