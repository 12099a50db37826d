"""Gymnasium environments that publish a transition table, ``P[state][action]``."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from bpd_exact.model.mdp import MDP, SINK
from bpd_exact.numbers.rationals import text_of
from bpd_exact.runtime.errors import BPDError, InvalidMDP
from bpd_exact.sources.gym.layers import own, time_limit_notes, unusual_wrappers
from bpd_exact.sources.options import Options

Rows = dict[str, dict[str, list[tuple[Any, str, Any, bool]]]]
"""For each state and action, its outcomes as (probability, next, reward, terminated)."""


def read_table(layers: list[Any], depth: int, options: Options) -> MDP:
    """The model of the table on ``layers[depth]``. The last layer is the bare environment."""
    rows, first = _rows(layers[depth])
    if getattr(layers[-1], "fickle_passenger", False):
        raise BPDError("fickle_passenger is not in Taxi's transition table; turn it off")
    # Where the episode ends in a state that could be left, or that pays, it needs a sink.
    final = {str(label) for label in (options.until, options.reach) if label is not None} | {
        state
        for state, actions in rows.items()
        if all(to == state and not paid for row in actions.values() for _, to, paid, _ in row)
    }

    def transitions() -> Iterator[tuple[str, str, str, Any, Any]]:
        for state, actions in rows.items():
            for action, row in actions.items():
                for probability, to, reward, ended in row:
                    yield (
                        state,
                        action,
                        SINK if ended and to not in final else to,
                        probability,
                        reward,
                    )

    # A wrapper with states of its own does not start where the environment inside it does.
    space = getattr(layers[depth], "observation_space", None)
    alike = [
        layer for layer in layers[depth:] if getattr(layer, "observation_space", None) == space
    ]
    starts = (own(layer, "initial_state_distrib") for layer in alike)
    shares = next((some for some in starts if some is not None), None)
    start = None
    if shares is not None:
        start = {s: p for s, p in _items(shares, first * (len(shares) == len(rows))) if p}
    return options.build(transitions(), start=start, states=rows, notes=_notes(layers, depth))


def _rows(holder: Any) -> tuple[Rows, int]:
    """The table, and the number of its first state."""
    table = holder.P

    def read(first: int) -> Rows:
        return {
            text_of(state): {
                text_of(action): [(p, text_of(to), r, bool(ended)) for p, to, r, ended in row]
                for action, row in _items(actions, _first(holder, "action_space", actions))
            }
            for state, actions in _items(table, first)
        }

    try:
        first = _first(holder, "observation_space", table)
        rows = read(first)
    except (TypeError, ValueError):
        raise InvalidMDP(
            "P[state][action] must be a list of (probability, next, reward, terminated)"
        ) from None
    # The table may number states as the space does, or from 0.
    named = {to for actions in rows.values() for row in actions.values() for _, to, _, _ in row}
    named.update(rows if isinstance(table, Mapping) else ())
    if first and named <= set(map(str, range(len(table)))):
        if named <= rows.keys() and not isinstance(table, Mapping):
            raise InvalidMDP(
                f"P is a list whose states may be numbered from 0 or from {first}; make it a dict"
            )
        return read(0), 0
    return rows, first


def _first(holder: Any, name: str, table: Any) -> int:
    """Where a Discrete space starts, if the table has one entry for each of its members."""
    space = getattr(holder, name, None)
    return int(getattr(space, "start", 0)) if getattr(space, "n", None) == len(table) else 0


def _items(table: Any, first: int) -> Any:
    return table.items() if isinstance(table, Mapping) else enumerate(table, first)


def _notes(layers: list[Any], depth: int) -> Iterator[str]:
    """What the table, which is that of ``layers[depth]``, leaves out."""
    yield from time_limit_notes(layers)
    if wrappers := unusual_wrappers(layers[:depth]):
        bare = layers[depth] is layers[-1]
        holder = "the bare environment" if bare else type(layers[depth]).__name__
        yield f"the table is that of {holder}, without {wrappers}"
    settings = getattr(getattr(layers[-1], "spec", None), "kwargs", {})
    if settings.get("map_name", "") is None and settings.get("desc") is None:
        drawn = [b"".join(row).decode() for row in getattr(layers[-1], "desc", ())]
        yield (
            "with map_name=None, each run draws another map at random; "
            f"this one is desc={json.dumps(drawn, separators=(',', ':'))}"
        )
