"""Counterexamples as JSON, in the format of docs/formats/counterexamples.md, and their replay."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from flint import fmpz

from bpd_exact import MDP, BPDError, exact_text, model_json
from proofs_check.campaign import select
from proofs_check.case import Case, forget_reading, unused
from proofs_check.claims import PAPER_CLAIMS
from proofs_check.comparison import Bounds, Comparison
from proofs_check.findings import Witness
from proofs_check.plugins import blaming_author
from proofs_check.statement import Claim, Trial
from proofs_check.strategies import limits_of

FORMAT = "bpd-counterexample/1"
COLUMNS = ("state", "action", "next", "probability", "reward")


class Replay(NamedTuple):
    """``failure`` is the recomputed comparison, or None if this is no counterexample."""

    claim: Claim
    trial: Trial
    failure: Comparison | None
    vacuous: bool


def replay(path: str | os.PathLike[str], *, claims: Iterable[Claim] = ()) -> Replay:
    """Test a saved counterexample afresh. The numbers that it records are not read.

    ``claims`` are those to look among besides the paper's. The file is never run as code.
    """
    extra = list(claims)
    try:
        document = json.loads(Path(path).read_bytes())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError(f'it does not say "format": "{FORMAT}"')
        (claim,) = select([str(document["claim"])], extra)
        trial = _read_trial(claim, document)
        if trial.case:
            forget_reading(trial.case)
        with blaming_author(claim):
            asserted = claim.comparisons(trial)
            first = list(islice(asserted, 1))
            failure = next((each for each in chain(first, asserted) if each.holds is False), None)
    except json.JSONDecodeError as error:
        raise BPDError(f"{path}: cannot replay this file, which is not JSON: {error}") from None
    except KeyError as error:
        raise BPDError(f"{path}: the key {error} is missing") from None
    except (ValueError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise BPDError(f"{path}: cannot replay this file: {error}") from None
    if trial.case and claim not in PAPER_CLAIMS.values():
        trial = replace(trial, unused=unused(trial.case, refuted=failure is not None))
    return Replay(claim, trial, failure, vacuous=not first)


def counterexample_json(claim: Claim, witness: Witness) -> dict[str, Any]:
    return {"format": FORMAT, "claim": claim.id, **witness_json(claim, witness)}


def witness_json(claim: Claim, witness: Witness) -> dict[str, Any]:
    case = witness.trial.case
    parameters = {}
    for name, value in witness.trial.parameters.items():
        by_state = name in claim.model_parameters and isinstance(value, Mapping)
        parameters[name] = _by_state_json(value) if by_state else _written(value)
    return (_case_json(case) if case else dict.fromkeys(["model", "tau", "order"])) | {
        "unused": sorted(witness.trial.unused),
        "parameters": parameters,
        "comparison": comparison_json(witness.comparison),
    }


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    def side(name: str, number: Bounds) -> dict[str, Any]:
        low, high = map(exact_text, number)
        return {"name": name, "value": low if low == high else None, "bounds": [low, high]}

    return {
        "left": side(comparison.left_name, comparison.left),
        "relation": comparison.relation,
        "right": side(comparison.right_name, comparison.right),
        "note": comparison.note,
        "models": {name: model_json(mdp) for name, mdp in comparison.models},
    }


def _read_trial(claim: Claim, document: dict[str, Any]) -> Trial:
    parameters = {name: _read(document["parameters"][name]) for name in claim.parameters}
    if claim.cases is None:
        return Trial(None, parameters)
    case = _read_case(document)
    for name, kind in claim.model_parameters.items():
        if not kind.admits(parameters[name], case.mdp, limits_of(claim.cases)):
            raise ValueError(f"the parameter {name} is not one that the claim allows for its model")
    return Trial(case, parameters)


def _by_state_json(value: Mapping[str, Any]) -> dict[str, Any]:
    """A policy or a function on states. The one key says which, as an action may be named "1"."""
    if all(isinstance(entry, str) for entry in value.values()):
        return {"actions": dict(value)}
    if all(isinstance(entry, Mapping) for entry in value.values()):
        return {"probabilities": {s: _numbers_json(shares) for s, shares in value.items()}}
    return {"values": _numbers_json(value)}


def _numbers_json(numbers: Mapping[str, Fraction]) -> dict[str, str]:
    return {name: exact_text(number) for name, number in numbers.items()}


def _read_numbers(numbers: Mapping[str, object]) -> dict[str, Fraction]:
    return {name: Fraction(_read(number)) for name, number in numbers.items()}


def _case_json(case: Case) -> dict[str, Any]:
    return {"model": model_json(case.mdp), "tau": exact_text(case.tau), "order": list(case.order)}


def _read_case(document: dict[str, Any]) -> Case:
    return Case(_read_model(document["model"]), _read(document["tau"]), order=document["order"])


def _read_model(model: dict[str, Any]) -> MDP:
    rows = [[row[column] for column in COLUMNS] for row in model["transitions"]]
    return MDP(
        [(s, a, t, _read(p), _read(r)) for s, a, t, p, r in rows],
        gamma=_read(model["gamma"]),
        start={state: _read(p) for state, p in model["start"].items()},
        states=model["states"],
    )


def _written(value: object) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_written, value))
    if isinstance(value, MDP | Case):
        return _case_json(value) if isinstance(value, Case) else {"model": model_json(value)}
    if not isinstance(value, int | Fraction):
        raise BPDError(
            f"the parameter {value!r} is not an int, a Fraction, an MDP, a Case or a list of those"
        )
    return value if isinstance(value, int) else exact_text(value)


def _read(value: object) -> Any:
    if isinstance(value, list):
        return list(map(_read, value))
    if isinstance(value, dict):
        if "actions" in value:
            return dict(value["actions"])
        if "probabilities" in value:
            return {s: _read_numbers(shares) for s, shares in value["probabilities"].items()}
        if "values" in value:
            return _read_numbers(value["values"])
        return _read_case(value) if "tau" in value else _read_model(value["model"])
    if isinstance(value, int):
        return value
    if isinstance(value, str) and (parts := re.fullmatch(r"(-?[0-9]+)(?:/([1-9][0-9]*))?", value)):
        return Fraction(int(fmpz(parts[1])), int(fmpz(parts[2] or 1)))
    raise ValueError(f'{value!r} is not an integer or a fraction such as "1/3"')
