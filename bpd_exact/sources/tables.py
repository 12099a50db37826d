"""CSV and TSV tables, with one transition a row."""

import csv
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from bpd_exact.model.columns import NO_REWARDS_NOTE, REFUSED, SPELLINGS, ignored_notes
from bpd_exact.model.mdp import MDP, with_notes
from bpd_exact.model.repairs import Entry
from bpd_exact.runtime.errors import BPDError, InvalidMDP
from bpd_exact.runtime.limits import check_size
from bpd_exact.runtime.messages import quoted
from bpd_exact.sources.cells import decimal_mark, name_cell, number_cell, read_number, unescaped
from bpd_exact.sources.mazes import legend_hint
from bpd_exact.sources.options import Options
from bpd_exact.sources.sheets import (
    Header,
    Layout,
    NoHeader,
    body,
    check_comments,
    find_header,
    records,
)
from bpd_exact.sources.text import read_text
from bpd_exact.sources.typos import typo_hints

TRANSITIONS = Layout(SPELLINGS, required=4, number="probability", row="a transition")


def read_table(path: Path, options: Options) -> MDP:
    text = read_text(path, options.encoding)
    try:
        header = find_header(text, TRANSITIONS)
    except NoHeader as error:
        raise InvalidMDP(f"{error}{legend_hint(text)}") from None
    notes = _check_header(header, text)
    numbers = _number_cells(text, header)
    if not numbers:
        raise InvalidMDP("the table has a header but no rows")
    if "" in numbers:
        notes.append("empty reward cells were read as 0")
    mark = decimal_mark(map(unescaped, numbers), header.delimiter)
    mdp = options.build(_transitions(text, header, mark), notes=notes)
    return with_notes(mdp, typo_hints(mdp))


def _check_header(header: Header, text: str) -> list[str]:
    """Refuse a header that cannot be read safely, and return notes on the rest."""
    place = f"line {header.line}"
    for i, (title, key) in enumerate(zip(header.titles, header.keys, strict=True)):
        if key in REFUSED:
            raise InvalidMDP(f"{place}: the column {quoted(title)} {REFUSED[key]}")
        if key == "idoutcome" and len({row[i] for _, row in body(text, header)}) > 1:
            raise InvalidMDP(
                f"{place}: the column {quoted(title)} packs several models into one file; "
                "keep the rows of one of them"
            )
    header.check_columns()
    return ignored_notes(header.ignored) if "reward" in header.positions else [NO_REWARDS_NOTE]


def _number_cells(text: str, header: Header) -> set[str]:
    """The distinct cells that hold numbers. A table past the limits stops here, still unbuilt."""
    check_size(transitions=max(text.count("\n"), text.count("\r")) - header.line)
    at = header.positions
    named = operator.itemgetter(at["state"], at["next"])
    numeric = [at[column] for column in ("probability", "reward") if column in at]
    states: set[str] = set()
    numbers: set[str] = set()
    for _, row in body(text, header):
        states.update(named(row))
        numbers.update([row[i] for i in numeric])
        check_size(states=len(states))
    if "#" in text and not _enters_hashed(text, header):
        check_comments(text, header)
    return numbers


def _enters_hashed(text: str, header: Header) -> bool:
    """Whether the first column holds states, and some successor's name begins with #."""
    at = header.positions
    return at["state"] == 0 and any(row[at["next"]][:1] == "#" for _, row in body(text, header))


def _transitions(text: str, header: Header, mark: str | None) -> Iterator[list[Any]]:
    known: dict[tuple[str, str], Entry] = {}

    def number(cell: str, column: str) -> Entry:
        if (cell, column) not in known:
            known[cell, column] = read_number(cell, mark, column)
        return known[cell, column]

    for line, (state, action, successor, probability, *reward) in records(text, header):
        try:
            numbers = number(probability, "probability"), number("".join(reward) or "0", "reward")
        except BPDError as error:
            place = f"line {line} (state {quoted(state)}, action {quoted(action)})"
            raise type(error)(f"{place}, {error}") from None
        yield [state, action, successor, *numbers]


def write_table(mdp: MDP, file: TextIO, delimiter: str) -> None:
    """Write the transitions. A table holds neither gamma nor the start."""
    first = next(mdp.transitions(), None)
    if first is None:
        raise BPDError("a model with no transitions makes no table; write it as JSON")
    if not all(name.isascii() for s in mdp.states for name in (s, *mdp.actions(s))):
        file.write("\N{BYTE ORDER MARK}")  # Without it, Excel garbles such names.
    # A terminal state that nothing leads to is kept as an outcome of probability 0.
    entered = {successor for _, _, successor, _, _ in mdp.transitions()}
    isolated = [s for s in mdp.states if s not in entered and not mdp.actions(s)]
    writer = csv.writer(file, delimiter=delimiter)
    writer.writerow(SPELLINGS)
    for *names, probability, reward in mdp.transitions():
        writer.writerow([*map(name_cell, names), number_cell(probability), number_cell(reward)])
    writer.writerows([*map(name_cell, (*first[:2], state)), 0, 0] for state in isolated)
