"""The native JSON format, and policies in JSON."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TextIO

from bpd_exact.model.document import FIELDS, FORMAT, model_head, transitions_json
from bpd_exact.model.mdp import MDP, with_notes
from bpd_exact.model.repairs import entry
from bpd_exact.runtime.deadline import check_room
from bpd_exact.runtime.errors import BPDError, InvalidMDP, LimitExceeded
from bpd_exact.runtime.messages import choices, quoted
from bpd_exact.sources.options import Options
from bpd_exact.sources.text import read_bytes, read_text
from bpd_exact.sources.typos import typo_hints

KEYS = ("format", "gamma", "start", "states", "transitions")
VALUE_BYTES = 70  # The memory that a short value takes once it is parsed.


def parse_json(text: str | bytes) -> Any:
    """Parse JSON, keeping every number as the text that was written."""
    values = text.count(",") if isinstance(text, str) else text.count(b",")
    check_room(len(text) + VALUE_BYTES * values)
    try:
        return json.loads(
            text, parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object
        )
    except json.JSONDecodeError as error:
        found = error.doc[error.pos : error.pos + 20]
        raise BPDError(
            f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}, but found "
            f"{quoted(found) if found else 'the end of the text'} (JSON allows no comments, "
            "trailing commas or single quotes, and a fraction needs double quotes)"
        ) from None
    except RecursionError:
        raise LimitExceeded("the JSON is past the limit on nesting; a model has 3 levels") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        start = ", ".join(f"{quoted(k)}: {_described(value)}" for k, value in pairs[:3])
        raise BPDError(f"duplicate key {quoted(key)} in the object that begins {{{start}")
    return members


def _read_json(path: Path, encoding: str | None) -> Any:
    return parse_json(read_text(path, encoding) if encoding else read_bytes(path))


def read_native(path: Path, options: Options) -> MDP:
    document = expect(_read_json(path, options.encoding), dict, "the model")
    if document.get("format", FORMAT) != FORMAT:
        found = _described(document["format"])
        raise InvalidMDP(f"the format is {found}, but this release reads models in {FORMAT!r}")
    _check_keys(document, KEYS, ["transitions"], "the model")
    states = [
        expect(s, str, "each state") for s in expect(document.get("states", []), list, "states")
    ]
    gamma, start = document.get("gamma"), document.get("start")
    mdp = options.build(
        _transitions(expect(document["transitions"], list, "transitions")),
        gamma=None if gamma is None else expect(gamma, str, "gamma"),
        start=None if start is None else checked_start(start),
        states=states,
    )
    return with_notes(mdp, typo_hints(mdp, states))


def checked_start(start: Any) -> str | dict[str, str]:
    """A state, or an object of probabilities, from parsed JSON."""
    if isinstance(start, dict):
        return {s: expect(share, str, f"start, state {quoted(s)}") for s, share in start.items()}
    if not isinstance(start, str):
        raise InvalidMDP(
            f"start must be a state or an object of probabilities, not {_described(start)}"
        )
    return start


def _transitions(objects: list[Any]) -> Iterator[tuple[Any, ...]]:
    for position, members in enumerate(objects, 1):
        place = f"transition {position}"
        _check_keys(expect(members, dict, place), FIELDS, FIELDS[:4], place)
        cells = [members.get(field, "0") for field in FIELDS]
        for field, cell in zip(FIELDS, cells, strict=True):
            if not isinstance(cell, str):
                expect(cell, str, f"{place}: {field}")
        try:
            numbers = entry(cells[3], "probability"), entry(cells[4], "reward")
        except BPDError as error:
            place += f" (state {quoted(cells[0])}, action {quoted(cells[1])})"
            raise type(error)(f"{place}, {error}") from None
        yield *cells[:3], *numbers


def _check_keys(
    members: dict[str, Any], known: Collection[str], required: Collection[str], place: str
) -> None:
    for key in members:
        if key not in known:
            raise InvalidMDP(
                f"{place} has the unknown key {quoted(key)}{choices(key.lower(), known)}"
            )
    for key in required:
        if key not in members:
            raise InvalidMDP(f"{place} has no {key!r}")


def expect(value: Any, kind: type, place: str) -> Any:
    if not isinstance(value, kind):
        wanted = "a string or a number" if kind is str else _described(kind())
        raise InvalidMDP(f"{place} must be {wanted}, not {_described(value)}")
    return value


def _described(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return quoted(value) if isinstance(value, str) else json.dumps(value)


def write_native(mdp: MDP, file: TextIO) -> None:
    """Write the model with one transition a line."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    head = model_head(mdp)
    if len(mdp.start) == 1:
        (head["start"],) = mdp.start
    file.write(encode(head).removesuffix("}") + ', "transitions": [')
    for position, transition in enumerate(transitions_json(mdp)):
        file.write("," * (position > 0) + "\n  " + encode(transition))
    file.write("\n]}\n")
