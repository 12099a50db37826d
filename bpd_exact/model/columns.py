"""The columns of a table of transitions, in a file or in a data frame."""

import re
from collections.abc import Iterator
from typing import Any

from bpd_exact.runtime.errors import InvalidMDP
from bpd_exact.runtime.limits import check_size
from bpd_exact.runtime.messages import listed, quoted

SPELLINGS = {
    "state": "state idstatefrom statefrom fromstate from source currentstate s",
    "action": "action idaction a",
    "next": "next idstateto stateto tostate to target nextstate successor snext",
    "probability": "probability prob p",
    "reward": "reward rewards r",
}
# To ignore one of these columns would be to read another model than the one that was meant.
REFUSED = {
    **dict.fromkeys(
        ["done", "terminal", "terminated"],
        "is not read; remove it, and end an episode by leading to a state that has no rows",
    ),
    **dict.fromkeys(["cost", "costs"], "is not read; name it 'reward' and give --cost"),
}
NO_REWARDS_NOTE = "the table has no reward column, so every reward is 0"


def column_key(title: str) -> str:
    """A title without case or punctuation. A prime, as in s', stands for "next"."""
    primed = re.sub(r"^(s|state)'$", "next", title.casefold())
    return re.sub(r"[\W_]", "", primed)


def ignored_notes(ignored: list[str]) -> list[str]:
    """A note on the columns that were not read, if there are any."""
    noun = "column" if len(ignored) == 1 else "columns"
    return [f"ignored the {noun} {listed(ignored)}"] if ignored else []


def frame_transitions(frame: Any) -> tuple[Iterator[tuple[Any, ...]], list[str]]:
    """The transitions in a pandas data frame, and notes on how it was read."""
    check_size(transitions=len(frame))
    titles = [str(title).strip() for title in frame.columns]
    keys = [column_key(title) for title in titles]
    for position, key in enumerate(keys):
        if key in REFUSED:
            reason = REFUSED[key].replace("give --cost", "use mdp.negated()")
            raise InvalidMDP(f"the column {quoted(titles[position])} {reason}")
        if key == "idoutcome" and frame.iloc[:, position].nunique() > 1:
            raise InvalidMDP(f"the column {quoted(titles[position])} packs several models into one")
    positions = {}
    for column, spellings in SPELLINGS.items():
        found = [position for position, key in enumerate(keys) if key in spellings.split()]
        if len(found) > 1:
            raise InvalidMDP(f"the columns {listed([titles[i] for i in found])} mean the same")
        if found:
            positions[column] = found[0]
    ignored = [title for i, title in enumerate(titles) if i not in positions.values()]
    # Rewards may be left out, unless some other column could be holding them.
    missing = [c for c in SPELLINGS if c not in positions and (c != "reward" or ignored)]
    if missing:
        raise InvalidMDP(
            f"the data frame has no column {listed(missing)}; it has {listed(titles)}, "
            "and reset_index() turns an index into columns"
        )
    columns = [_cells(frame.iloc[:, position], column) for column, position in positions.items()]
    notes = ignored_notes(ignored) if "reward" in positions else [NO_REWARDS_NOTE]
    return zip(*columns, strict=True), notes


def _cells(series: Any, column: str) -> Any:
    """The cells of one column. They keep their type, since the rules for numbers depend on it."""
    empty = series.isna().to_numpy()
    if empty.any():
        raise InvalidMDP(f"row {series.index[empty][0]}: the cell for {column!r} is empty")
    return series.to_numpy()
