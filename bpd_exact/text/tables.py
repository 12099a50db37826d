"""Plain rows as terminal text, HTML, LaTeX, CSV, JSON and data frames."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from bpd_exact.numbers.numerals import exact_text
from bpd_exact.text.escaping import escaped

if TYPE_CHECKING:
    import pandas

HTML_ROWS = 30  # A notebook shows the two ends of a longer table.
PAGE_ROWS = 40  # A longer LaTeX table may run over several pages.


class TextTable(NamedTuple):
    """A header and rows whose cells are text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def lines(self) -> list[str]:
        return aligned([self.header, *self.rows])

    def html(self, caption: str) -> str:
        rows = list(self.rows)
        if len(rows) > HTML_ROWS:
            rows[HTML_ROWS // 2 : -HTML_ROWS // 2] = [["..."] * len(self.header)]
            caption += f" ({len(self.rows):,} rows)"

        def line(cells: Sequence[str], tag: str) -> str:
            row = "".join(f"<{tag}>{escaped(cell, 'html')}</{tag}>" for cell in cells)
            return f"<tr>{row}</tr>\n"

        return (
            f"<table>\n<caption>{escaped(caption, 'html')}</caption>\n"
            f"<thead>{line(self.header, 'th')}</thead>\n"
            f"<tbody>{''.join(line(row, 'td') for row in rows)}</tbody>\n</table>"
        )

    def latex(self, footer: Sequence[Sequence[str]] = (), columns: str = "") -> str:
        """A booktabs table of cells that are already LaTeX. Columns are set right by default."""
        long = len(self.rows) > PAGE_ROWS
        kind = "longtable" if long else "tabular"
        packages = "booktabs,longtable" if long else "booktabs"
        columns = columns or "r" * len(self.header)

        def ruled(rule: str, rows: Sequence[Sequence[str]]) -> list[str]:
            return [rule, *(" & ".join(row) + r" \\" for row in rows)]

        lines = [
            rf"% Needs \usepackage{{{packages}}}",
            rf"\begin{{{kind}}}{{{columns}}}",
            *ruled(r"\toprule", [self.header]),
            *ruled(r"\midrule\endhead" if long else r"\midrule", self.rows),
            *(ruled(r"\midrule", footer) if footer else ()),
            r"\bottomrule",
            rf"\end{{{kind}}}",
        ]
        return "\n".join(lines) + "\n"


def aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    """Lines in which the cells stand in columns."""
    cells = [list(map(escaped, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def json_text(document: Mapping[str, Any]) -> str:
    """One line, in which every ``Fraction`` is exact text."""
    return json.dumps(document, default=exact_text)


def csv_cell(entry: str | int | Fraction | float | None) -> str:
    """A name that no spreadsheet will run, a number in full, or nothing."""
    if entry is None:
        return ""
    return escaped(entry, "csv") if isinstance(entry, str) else exact_text(entry)


def csv_text(rows: Iterable[Iterable[str]]) -> str:
    """A table of cells that are already escaped."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def data_frame(rows: Iterable[Mapping[str, Any]]) -> "pandas.DataFrame":
    """A pandas frame in which every number is a float, and what is missing is NaN."""
    import pandas

    return pandas.DataFrame([{key: _plottable(cell) for key, cell in row.items()} for row in rows])


def _plottable(cell: Any) -> Any:
    if cell is None:
        return math.nan
    if isinstance(cell, bool) or not isinstance(cell, int | Fraction):
        return cell
    try:
        return float(cell)
    except OverflowError:
        return math.inf if cell > 0 else -math.inf


def latex_numbers(text: str) -> str:
    r"""LaTeX for numbers as this package prints them.

    >>> print(latex_numbers("1 - 5.64e-07"), latex_numbers("~0.25"))
    $1 - 5.64\times10^{-7}$ ${\approx}\,0.25$
    """
    if not text:
        return ""
    text = re.sub(r"e([+-]\d+)", lambda match: rf"\times10^{{{int(match[1])}}}", text)
    text = text.replace("~", r"{\approx}\,").replace(" [", r"\ [").replace("inf", r"\infty")
    return f"${text}$"
