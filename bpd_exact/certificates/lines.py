"""The lines of a certificate's trees."""

import json
from typing import Any, NamedTuple

from flint import fmpz


class CountingLeaves(NamedTuple):
    """A whole tree whose leaves the checker counts for itself, by rule 6, 7 or 8."""

    work: float  # The checker's, as estimated, in units of about ten microseconds.
    lines: list[str]
    version: int = 2  # The oldest version of the format that has such leaves.
    sides: tuple[int, int, int] | None = None  # Weights below, at and above tau, if they are known.


def line_of(*items: Any) -> str:
    """A list of the items, in compact JSON."""
    return _json(list(items))


def _json(item: Any) -> str:
    if isinstance(item, dict):
        return "{" + ",".join(f'"{key}":{_json(value)}' for key, value in item.items()) + "}"
    if isinstance(item, list):
        return "[" + ",".join(map(_json, item)) + "]"
    if type(item) is int:
        return str(fmpz(item))  # FLINT prints integers of any length, which json and str do not.
    return json.dumps(item)
