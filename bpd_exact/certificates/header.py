"""A certificate's first line, which states the question, and what an earlier file proves of it."""

import gzip
import json
import os
import zlib
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

from bpd_exact.model.document import model_json, repairs_json
from bpd_exact.model.space import PolicySpace
from bpd_exact.model.transformations import final_rewards
from bpd_exact.numbers.rationals import exact
from bpd_exact.runtime.files import PathName
from bpd_exact.text.tables import json_text

OLDEST_VERSION = 2  # The oldest that is written. Version 1 cannot say whether values are costs.
VERSION_1_SPACE: dict[str, Any] = {"prior": None, "noise": "0", "steps": None, "final": {}}


def header_line(
    space: PolicySpace, taus: list[Fraction], cost: bool, version: int = OLDEST_VERSION
) -> str:
    """A certificate's first line: the format, the thresholds, the policy space and the model."""
    header = {
        "format": f"bpd-certificate/{version}",
        "thresholds": taus,
        "cost": cost,
        "space": recorded_space(space)._asdict(),
        "repairs": repairs_json(space.mdp),
        "model": model_json(space.mdp),
    }
    return json_text(header)


class RecordedSpace(NamedTuple):
    """What the header says of the policy space."""

    prior: dict[str, dict[str, Fraction]] | None
    noise: Fraction
    steps: int | None
    final: dict[str, Fraction]


def recorded_space(space: PolicySpace) -> RecordedSpace:
    """The header's account of the space. Raises BPDError if the space has no certificates."""
    space.refuse("a certificate", "groups", "horizon")
    prior = None
    if space.prior is not None:
        untimed = replace(space, horizon=None, timed=False)
        prior = {
            state: {action: Fraction(weight) for action, weight in weights.items()}
            for (state,), weights in untimed.choices.values()
        }
    final = final_rewards(space.mdp) if space.timed else {}
    return RecordedSpace(prior, Fraction(space.noise), space.horizon, final)


def is_gzip(path: PathName) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def settled_earlier(path: PathName, space: PolicySpace) -> set[Fraction]:
    """The thresholds at which the file, if it is a proof about this space, claims exact counts."""
    asked = _subject(json.loads(header_line(space, [], False)))
    opened = gzip.open if is_gzip(path) else open
    try:
        with opened(path, "rt", encoding="utf-8-sig") as file:
            objects = (json.loads(line) for line in file if line.lstrip().startswith("{"))
            if _subject(next(objects)) != asked:
                return set()
            return {exact(claim["tau"], "tau") for claim in objects if "undecided" not in claim}
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, StopIteration):
        return set()


def _subject(header: dict[str, Any]) -> list[Any]:
    """The header's model and space, in a form that ignores the order of their entries."""
    model = header["model"]
    space = header.get("space", VERSION_1_SPACE)
    transitions = sorted(sorted(dict(row).items()) for row in model["transitions"])
    return [model["gamma"], model["start"], set(model["states"]), transitions, space]
