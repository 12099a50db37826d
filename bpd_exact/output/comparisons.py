"""Models ranked by GPD."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from bpd_exact.numbers.numerals import decimal_text, density_text, exact_text
from bpd_exact.numbers.rationals import Value
from bpd_exact.numbers.rounding import densities_outwards, log10, shortened, widened
from bpd_exact.output.estimates import full_decimal
from bpd_exact.text.escaping import escaped
from bpd_exact.text.tables import TextTable, csv_cell, csv_text, latex_numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bpd_exact.comparing.result import ComparisonEntry

SAMPLED = ("guaranteed", "estimate", "untrusted")  # The kinds that have a confidence.
MEANINGS = {
    "bounds": "proved bounds, with no estimate",
    "guaranteed": "a guaranteed {}% interval",
    "estimate": "a {}% interval that is not guaranteed",
    "untrusted": "an estimate that is not to be trusted",
}
CSV_COLUMNS = (
    *("model", "states", "gamma", "cost", "asked", "tau", "kind", "confidence"),
    *("gpd", "gpd_low", "gpd_high", "gpd_decimal", "log10_gpd", "diameter", "action_gap", "error"),
)


def entry_row(entry: "ComparisonEntry") -> dict[str, Any]:
    row = {
        "model": entry.model,
        "states": entry.states,
        "gamma": entry.gamma,
        "cost": entry.units.cost,
        "asked": entry.asked,
        "tau": entry.units.shown(entry.count.tau) if entry.count else None,
        "kind": entry.kind,
        "gpd": entry.gpd,
        "gpd_interval": None if entry.kind == "error" else entry.gpd_interval,
        "log10_gpd": log10(entry.gpd) if entry.gpd else None,
        "diameter": entry.diameter,
        "action_gap": entry.action_gap,
    }
    if entry.estimate and entry.kind in SAMPLED:
        row["confidence"] = entry.estimate.confidence
    if entry.kind == "error":
        row["error"] = entry.error
    return row


def entry_json(entry: "ComparisonEntry") -> dict[str, Any]:
    """Exact numbers are written in full, and those of an estimate as rounded decimals."""
    row = entry_row(entry)
    for key in "diameter", "action_gap":
        row[key] = None if row[key] is None else exact_text(row[key])
    if entry.kind in SAMPLED:
        row["gpd"] = None if entry.gpd is None else full_decimal(shortened(entry.gpd))
        row["gpd_interval"] = [full_decimal(end) for end in widened(entry.gpd_interval)]
    return row


def comparison_csv(entries: Sequence["ComparisonEntry"]) -> str:
    lines = [list(CSV_COLUMNS)]
    for entry in entries:
        row = entry_row(entry)
        row["gpd_low"], row["gpd_high"] = row["gpd_interval"] or (None, None)
        cells = {key: csv_cell(row.get(key)) for key in CSV_COLUMNS}
        cells["cost"] = "true" if entry.units.cost else "false"
        if entry.gpd is not None:
            cells["gpd_decimal"] = decimal_text(entry.gpd, 15)
        if entry.kind in SAMPLED:
            rounded = entry_json(entry)
            cells["gpd"] = cells["gpd_decimal"] = rounded["gpd"] or ""
            cells["gpd_low"], cells["gpd_high"] = rounded["gpd_interval"]
        lines.append(list(cells.values()))
    return csv_text(lines)


def comparison_table(
    entries: Sequence["ComparisonEntry"],
    words: Callable[[str], str] = str,
    numbers: Callable[[str], str] = str,
) -> TextTable:
    """A row for each entry. ``words`` and ``numbers`` turn the two kinds of cell into a format."""
    header = ["model", "states", "gamma", "asked", "tau", "GPD", "log10", "kind"]
    rows = []
    for entry in entries:
        row = entry_row(entry)
        logarithm = "" if row["log10_gpd"] is None else f"{row['log10_gpd']:.2f}"
        rows.append(
            [
                words(entry.model),
                numbers("" if entry.states is None else str(entry.states)),
                numbers(_short(entry.gamma)),
                words(entry.asked or ""),
                numbers(_short(row["tau"])),
                numbers(_gpd_text(entry)),
                numbers(logarithm),
                words(entry.kind),
                numbers(_short(entry.diameter)),
                numbers(_short(entry.action_gap)),
            ]
        )
    return TextTable([*header, "diameter", "action gap"], rows)


def _short(number: Value | None) -> str:
    if number is None:
        return ""
    rounded = decimal_text(number, 4)
    return rounded if isinstance(number, float) or Fraction(rounded) == number else f"~{rounded}"


def _gpd_text(entry: "ComparisonEntry") -> str:
    """The point value, the interval, or both. The interval is rounded outwards."""
    if entry.kind == "error":
        return ""
    if entry.kind == "exact":
        return density_text(entry.gpd_interval[0])
    low, high = map(density_text, densities_outwards(*widened(entry.gpd_interval)))
    if entry.gpd is None:
        return f"[{low}, {high}]"
    return f"~{density_text(shortened(entry.gpd))} [{low}, {high}]"


def _meanings(entries: Sequence["ComparisonEntry"]) -> dict[str, str]:
    """What each kind among the entries means, unless it is plain."""
    meanings: dict[str, str] = {}
    for entry in entries:
        if entry.kind in MEANINGS:
            confidence = entry.estimate.confidence if entry.estimate else Fraction(1)
            meanings[entry.kind] = MEANINGS[entry.kind].format(decimal_text(100 * confidence, 15))
    return meanings


def comparison_caption(entries: Sequence["ComparisonEntry"]) -> Iterator[str]:
    yield "Hardest first. Decimals are rounded."
    for kind, meaning in _meanings(entries).items():
        yield f"{kind.capitalize()}: {meaning}."
    if any(entry.units.cost for entry in entries):
        names = dict.fromkeys(entry.model for entry in entries if entry.units.cost)
        yield f"Tau is a cost for {', '.join(names)}."


def comparison_lines(entries: Sequence["ComparisonEntry"]) -> Iterator[str]:
    yield from comparison_table(entries).lines()
    yield ""
    yield from comparison_caption(entries)


def error_lines(entries: Sequence["ComparisonEntry"]) -> Iterator[str]:
    """Each error, beginning with its model's name."""
    for entry in entries:
        if entry.error is not None:
            yield f"{entry.model}: {entry.error.removeprefix(f'{entry.model}: ')}"


def comparison_latex(entries: Sequence["ComparisonEntry"]) -> str:
    table = comparison_table(entries, lambda text: escaped(text, "latex"), latex_numbers)
    symbols = {"gamma": r"$\gamma$", "tau": r"$\tau$", "log10": r"$\log_{10}$"}
    if {entry.units.cost for entry in entries if entry.count} == {True}:
        symbols["tau"] += " (cost)"
    header = [symbols.get(name, name) for name in table.header]
    return TextTable(header, table.rows).latex(columns="lrrlrrrlrr")


def draw_comparison(entries: Sequence["ComparisonEntry"], ax: "Axes | None") -> "Axes":
    """Models are in the order of the first threshold. Each threshold has its own colour."""
    from bpd_exact.text.interval_plots import Mark, draw_marks

    marks = []
    for entry in entries:
        if entry.kind == "error" or entry.asked is None:
            continue
        low, high = map(log10, entry.gpd_interval)
        point = math.nan if entry.gpd is None else log10(entry.gpd)
        marks.append(Mark(entry.model, entry.asked, entry.kind, point, low, high))
    return draw_marks(ax, marks, {"exact": "exact"} | _meanings(entries))
