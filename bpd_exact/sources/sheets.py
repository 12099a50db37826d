"""Delimited text as spreadsheets save it: finding the header, and splitting the rows below it."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from bpd_exact.model.columns import column_key
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import InvalidMDP
from bpd_exact.runtime.limits import DIGITS
from bpd_exact.runtime.messages import listed, quoted
from bpd_exact.sources.cells import unescaped

DELIMITERS = ",;\t|"
HEADER_LINES = 100
_LINE_END = re.compile(r"\r\n?|\n")


class NoHeader(InvalidMDP):
    """The text does not look like a table."""


@dataclass(frozen=True)
class Layout:
    """A kind of table."""

    spellings: Mapping[str, str]  # The titles that each column may have, with spaces between.
    required: int  # So many of the first columns cannot be left out.
    number: str | None = None  # A column whose number tells data from a title or a comment.
    row: str = "a row of data"

    @cached_property
    def columns(self) -> dict[str, str]:
        return {key: column for column, keys in self.spellings.items() for key in keys.split()}


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    titles: list[str]
    layout: Layout

    @cached_property
    def keys(self) -> list[str]:
        return [column_key(title) for title in self.titles]

    @cached_property
    def positions(self) -> dict[str, int]:
        columns = self.layout.columns
        return {columns[key]: i for i, key in enumerate(self.keys) if key in columns}

    @property
    def ignored(self) -> list[str]:
        pairs = zip(self.titles, self.keys, strict=True)
        return [title for title, key in pairs if title and key not in self.layout.columns]

    def check_columns(self) -> None:
        """Refuse two titles for one column, or none."""
        place, layout = f"line {self.line}", self.layout
        for i, key in enumerate(self.keys):
            if key in layout.columns and (last := self.positions[layout.columns[key]]) != i:
                both = f"{quoted(self.titles[i])} and {quoted(self.titles[last])}"
                raise InvalidMDP(f"{place}: two columns, {both}, mean the same")
        # An optional column may be left out, unless some other could be holding it.
        needed = list(layout.spellings)[: None if self.ignored else layout.required]
        if missing := [column for column in needed if column not in self.positions]:
            raise InvalidMDP(
                f"{place}: the header has no column {listed(missing)}; it has {listed(self.titles)}"
            )

    def fits(self, row: list[str]) -> bool:
        """Whether the cells look like a row of data."""
        layout = self.layout
        number = dict(enumerate(row)).get(self.positions.get(layout.number or "", -1), "")
        numeric = layout.number is None or re.fullmatch(r"[\d.,/%eE -]+", number)
        return sum(map(bool, row)) >= layout.required and bool(numeric)


def _cells(line: str, delimiter: str) -> list[str]:
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _rows(text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The line number and the trimmed cells of each row below the header."""
    lines = itertools.islice(io.StringIO(text, newline=""), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    line = header.line + 1
    try:
        for row in reader:
            check()
            yield line, [cell.strip() for cell in row]
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InvalidMDP(f"line {line}: {error}") from None


def _check_quotes(text: str, header: Header) -> None:
    """Refuse stray quotes. The csv module would read "1"5 as 15, and let two of them hide rows."""
    if '"' not in text:
        return
    body = "".join(itertools.islice(io.StringIO(text, newline=""), header.line, None))
    ends = re.escape(header.delimiter) + r"\r\n"
    quoted_cell = rf'(?<![^{ends}])([^\S{ends}]*+)"((?:[^"]++|"")*+)("?)([^{ends}]*)'
    for cell in re.finditer(quoted_cell, body):
        before, inside, closing, after = cell.groups()
        if not closing:
            fault = "a quote is never closed"
        elif _hides_rows(cell, header) and not inside.startswith("'"):
            fault = "a quote is left open, so the rows below it are taken for one cell"
        elif (before.strip(" ") or after.strip()) and _is_read(cell, header):
            fault = f"{quoted(cell[0])} has text outside its quotes; quote all of the cell, or none"
        else:
            continue
        line = header.line + len(_LINE_END.split(body[: cell.start()]))
        raise InvalidMDP(f"line {line}: {fault}")


def _hides_rows(cell: re.Match[str], header: Header) -> bool:
    """Whether a cell holds delimiters, and runs on into a line that looks like a row."""
    first = _LINE_END.search(cell.string, *cell.span())
    if not first or header.delimiter not in cell[0]:
        return False
    last = _LINE_END.search(cell.string, cell.end())
    below = cell.string[first.end() : last and last.start()].replace('"', "")
    return any(header.fits(row.split(header.delimiter)) for row in _LINE_END.split(below))


def _is_read(cell: re.Match[str], header: Header) -> bool:
    """Whether the cell is neither in a comment nor in a column that is ignored."""
    start = cell.string.rfind("\n", 0, cell.start()) + 1
    start = cell.string.rfind("\r", start, cell.start()) + 1 or start
    left = _cells(cell.string[start : cell.start()] + "0", header.delimiter)
    return len(left) - 1 in header.positions.values() and not left[0].startswith("#")


def find_header(text: str, layout: Layout) -> Header:
    """The early line that, split at some delimiter, names the most columns."""
    csv.field_size_limit(max(csv.field_size_limit(), DIGITS))
    lines = _LINE_END.split(text[:100_000], maxsplit=HEADER_LINES)[:HEADER_LINES]
    candidates = [
        Header(number, delimiter, _cells(line, delimiter), layout)
        for number, line in enumerate(lines, 1)
        for delimiter in DELIMITERS
    ]
    # The required columns are enough, so no later row of names such as "s" and "r" can outdo it.
    best = max(candidates, key=lambda header: min(len(header.positions), layout.required))
    if len(best.positions) < 2:
        raise NoHeader(
            f"found no header in the first {HEADER_LINES} lines; a table needs the columns "
            f"{', '.join(layout.spellings)}, separated by commas, semicolons or tabs"
        )
    for number, line in enumerate(lines[: best.line - 1], 1):  # Sorting a sheet moves its header.
        cells = _cells(line, best.delimiter)
        if best.fits(cells) and not cells[0].startswith("#"):
            raise InvalidMDP(f"line {number} looks like {layout.row}, but lies above the header")
    _check_quotes(text, best)
    return best


def body(text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold data, each with a cell under every title."""
    width = max(i for i, title in enumerate(header.titles, 1) if title)
    for line, row in _rows(text, header):
        if not any(row) or (row[0].startswith("#") and not header.fits(row)):
            continue
        if any(row[width:]):
            raise InvalidMDP(
                f"line {line} has more cells than the header's {width}; "
                f"put quotes round any name or number that holds {header.delimiter!r}"
            )
        yield line, row + [""] * (width - len(row))


def check_comments(text: str, header: Header) -> None:
    """Refuse a row that may be commented out, unless every row begins with #."""
    hashed = {line: row[0].startswith("#") for line, row in body(text, header)}
    if len(set(hashed.values())) > 1:
        raise InvalidMDP(
            f"line {max(hashed, key=hashed.__getitem__)} begins with # but holds "
            f"{header.layout.row}; if it is a comment, delete it, "
            "and if the # is part of a name, put an apostrophe before it"
        )


def records(text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The line number of each row, and its cells in the layout's order."""
    layout, at = header.layout, header.positions
    order, cells = [at[column] for column in layout.spellings if column in at], None
    for line, row in body(text, header):
        if row == header.titles:
            continue
        cells = [unescaped(row[i]) for i in order]
        if "" in cells[: layout.required]:
            empty = list(layout.spellings)[cells.index("")]
            raise InvalidMDP(f"line {line}: the cell for {empty!r} is empty")
        yield line, cells
    if cells is None:
        raise InvalidMDP("the table has a header but no rows")
