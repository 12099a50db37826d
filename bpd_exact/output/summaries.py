"""The summary of a model that ``bpd info`` prints."""

import itertools
import textwrap
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from bpd_exact.model.mdp import MDP
from bpd_exact.model.space import PolicySpace
from bpd_exact.numbers.numerals import brief_text, decimal_text, exact_text, interval_text
from bpd_exact.numbers.rationals import Value
from bpd_exact.numbers.units import Units
from bpd_exact.solving.extremes import Extreme
from bpd_exact.text.escaping import escaped
from bpd_exact.text.tables import TextTable, aligned

if TYPE_CHECKING:
    from bpd_exact.measures.summary import Summary

SHOWN_STATES, SHOWN_STARTS = 24, 4
SIZES = ("states", "terminal_states", "actions", "transitions")
MEASURES = {
    "optimal_everywhere": "Optimal everywhere (equation 6)",
    "diameter": "Diameter",
    "action_gap": "Action gap",
    "environmental_norm_squared": "Environmental norm, squared",
}


def summary_row(summary: "Summary") -> dict[str, Any]:
    """The summary's numbers, by the names of its fields."""
    row = {name: getattr(summary, name) for name in (*SIZES, "policies", *MEASURES)}
    return row | {"best": summary.best.value, "worst": summary.worst.value}


def summary_table(summary: "Summary", units: Units) -> TextTable:
    states = str(summary.states)
    if summary.terminal_states:
        states += f" ({summary.terminal_states} terminal)"
    rows = [
        ("States", states),
        ("State-action pairs", str(summary.actions)),
        ("Transitions", str(summary.transitions)),
        ("Policies", brief_text(summary.policies)),
    ]
    for key, end in _extremes(summary):
        text = summary.missing.get(key) or _extreme_text(end, units)
        rows.append((f"{key.capitalize()} {units.value_word}", text))
    for key, name in MEASURES.items():
        rows.append((name, summary.missing.get(key) or _exact_text(getattr(summary, key))))
    return TextTable(["Quantity", "Value"], rows)


def _extremes(summary: "Summary") -> list[tuple[str, Extreme]]:
    return [("best", summary.best), ("worst", summary.worst)]


def _extreme_text(end: Extreme, units: Units) -> str:
    low, high = units.shown_bounds(end.bounds)
    if low == high:
        return _exact_text(low)
    if isinstance(low, Fraction) and isinstance(high, Fraction):
        return f"{interval_text(low, high, 15)}, proved bounds"
    return f"[{exact_text(low)}, {exact_text(high)}], proved bounds"


def _exact_text(number: Value | int) -> str:
    text = brief_text(number)
    if text != exact_text(number):
        return f"{text}, rounded from the exact value"
    if "/" not in text:
        return f"{text}, exact"
    decimal = decimal_text(number)
    if Fraction(decimal) != number:
        decimal = f"~{decimal}"
    return f"{text} ({decimal}), exact"


def summary_json(summary: "Summary", mdp: MDP, units: Units) -> dict[str, Any]:
    document = {size: getattr(summary, size) for size in SIZES}
    document["start"] = dict(mdp.start)
    for key, end in _extremes(summary):
        bounds = [exact_text(bound) for bound in units.shown_bounds(end.bounds)]
        document[key] = None if end.value is None else bounds[0]
        document[f"{key}_bounds"] = bounds
        document[f"{key}_policy"] = end.policy
    for key in MEASURES:
        measure = getattr(summary, key)
        document[key] = None if measure is None else exact_text(measure)
    return document | {"missing": summary.missing}


def summary_lines(
    summary: "Summary", space: PolicySpace, units: Units, title: str
) -> Iterator[str]:
    mdp = space.mdp
    start = {state: brief_text(share) for state, share in mdp.start.items()}
    repairs = "; ".join(
        f"{r.entries} {r.rule}, by at most {decimal_text(r.largest_change, 2)}" for r in mdp.repairs
    )
    yield from aligned(
        [
            ("Model", title),
            ("Gamma", brief_text(mdp.gamma)),
            ("Start", next(iter(start)) if len(start) == 1 else _pairs(start, SHOWN_STARTS, ": ")),
            ("Repaired entries", repairs or "none"),
            *summary_table(summary, units).rows,
        ]
    )
    for key, end in _extremes(summary):
        choices = {s: a for s, a in end.policy.items() if len(space.weights_of(s)) > 1}
        if not choices:
            continue
        yield ""
        yield f"A policy within the {key} bounds:" if end.value is None else f"A {key} policy:"
        for line in textwrap.wrap(_pairs(choices, SHOWN_STATES, "->"), 96, break_on_hyphens=False):
            yield f"  {line}"


def _pairs(mapping: Mapping[str, str], most: int, joint: str) -> str:
    """The first few entries of a mapping, each key joined to its value."""
    shown = ", ".join(escaped(joint.join(pair)) for pair in itertools.islice(mapping.items(), most))
    if len(mapping) > most:
        shown += f" and {len(mapping) - most} more (see --json)"
    return shown
