"""A plot of log10 GPD with its interval, with a line for each model."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.ticker import ScalarFormatter

from bpd_exact.text.escaping import escaped
from bpd_exact.text.plots import new_axes

LINEAR_DECADES = 30  # If some GPD is smaller, the axis is itself logarithmic below 1e-10.
STYLES: dict[str, dict[str, Any]] = {
    "exact": {"marker": "o"},
    "guaranteed": {"marker": "D", "markersize": 5},
    "estimate": {"marker": "o", "markerfacecolor": "white"},
    "untrusted": {"marker": "x"},
    "bounds": {"marker": "|", "markersize": 9},
}
BESIDE: dict[str, Any] = {
    "xytext": (-7, 0),
    "textcoords": "offset points",
    "ha": "right",
    "va": "center",
    "size": "x-small",
}


class Mark(NamedTuple):
    """The logarithms of one GPD and of its interval's ends. A ``point`` of NaN means none."""

    model: str
    threshold: str
    kind: str
    point: float
    low: float
    high: float


def draw_marks(ax: Axes | None, marks: Sequence[Mark], meanings: Mapping[str, str]) -> Axes:
    """``meanings`` is the legend's text for each kind of mark."""
    ax = ax or new_axes()
    thresholds = list(dict.fromkeys(mark.threshold for mark in marks))
    finite = [x for mark in marks for x in (mark.low, mark.high) if math.isfinite(x)]
    least = min([-1, *finite])
    left = _set_scale(ax, least)
    lines: dict[tuple[str, int], int] = {}
    seen: Counter[tuple[str, str]] = Counter()  # Two models may have one name.
    for mark in marks:
        line = lines.setdefault((mark.model, seen[mark.model, mark.threshold]), len(lines))
        seen[mark.model, mark.threshold] += 1
        series = thresholds.index(mark.threshold)
        height = line + 0.7 * ((series + 0.5) / len(thresholds) - 0.5)
        _draw_mark(ax, mark, height, f"C{series}", left)
    ax.set_yticks(range(len(lines)), [escaped(model, "plot") for model, _ in lines], size="small")
    ax.set_ylim(max(len(lines), 1) - 0.5, -0.5)
    ax.grid(alpha=0.25)
    across = r"$\log_{10}$ GPD"
    if len(thresholds) == 1:
        across += f" at tau {escaped(thresholds[0], 'plot')}"
    else:
        for series, threshold in enumerate(thresholds):
            ax.plot([], [], "s", color=f"C{series}", label=escaped(f"tau {threshold}", "plot"))
    ax.set_xlabel(f"{across} (harder to the left)")
    colour = "C0" if len(thresholds) == 1 else "0.3"
    for kind, style in STYLES.items():
        if any(mark.kind == kind for mark in marks):
            ax.plot([], [], linestyle="", color=colour, label=meanings[kind], **style)
    if marks:
        ax.legend(loc="best", fontsize="small")
    return ax


def _set_scale(ax: Axes, least: float) -> float:
    """Make room for logarithms from ``least`` to 0, and return the left end of the axis."""
    if least >= -LINEAR_DECADES:
        left = 1.15 * least
        ax.set_xlim(left, -0.03 * least)
        return left
    left = 1.7 * least
    ax.set_xscale("symlog", linthresh=10)
    ticks = [step * 10**power for power in range(1, 12) for step in (1, 2, 5)]
    ax.set_xticks([-tick for tick in (0, 5, *ticks) if -tick >= left])
    ax.xaxis.set_major_formatter(ScalarFormatter())
    ax.set_xlim(left, 0.7)
    return left


def _draw_mark(ax: Axes, mark: Mark, height: float, colour: str, left: float) -> None:
    """An interval that reaches down to a GPD of 0 runs to the left edge, and ends in an arrow."""
    if mark.high == -math.inf:
        ax.text(left, height, " no good policy", color=colour, size="small", va="center")
        return
    if mark.low < mark.high:
        dashes = ":" if mark.kind == "untrusted" else "-"
        ax.plot([max(mark.low, left), mark.high], [height] * 2, dashes, color=colour, linewidth=1.2)
        ax.plot([mark.low, mark.high], [height] * 2, "|", color=colour, markersize=9)
    if mark.low == -math.inf:
        ax.plot(left, height, "<", color=colour, clip_on=False)
    if not math.isnan(mark.point):
        ax.plot(mark.point, height, color=colour, **STYLES[mark.kind])
    text = _number_text(mark)
    if text and math.isfinite(mark.low):
        ax.annotate(text, (mark.low, height), color=colour, **BESIDE)


def _number_text(mark: Mark) -> str:
    """The logarithm to one decimal: the point value's, or that to which a whole interval rounds."""
    if not math.isnan(mark.point):
        text = f"{mark.point:.1f}"
    elif f"{mark.low:.1f}" == f"{mark.high:.1f}":
        text = f"{mark.low:.1f}"
    else:
        text = ""
    return text.replace("-", "\N{MINUS SIGN}")
