"""What can be said of a model without counting its policies."""

import itertools
import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from bpd_exact.measures.hardness import (
    diameter,
    diameter_is_quick,
    greatest_variance,
    least_gap,
    successors,
)
from bpd_exact.model.mdp import MDP, SINK
from bpd_exact.model.numbering import system_of
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.numerals import brief_text, decimal_text, exact_text, interval_text
from bpd_exact.numbers.rationals import Value
from bpd_exact.runtime.deadline import (
    stage,
)
from bpd_exact.runtime.errors import InvalidMDP
from bpd_exact.solving.completion import optimum
from bpd_exact.solving.extremes import Extreme, exact_extreme, extreme, solves_quickly
from bpd_exact.text.escaping import escaped
from bpd_exact.text.tables import Table, aligned

SHOWN_STATES = 24
SKIPPED, UNFINISHED = "skipped as slow", "not found before the stop"
MEASURES = {
    "optimal_everywhere": "Optimal everywhere (equation 6)",
    "diameter": "Diameter",
    "action_gap": "Action gap",
    "environmental_norm_squared": "Environmental norm, squared",
}


@dataclass(frozen=True, repr=False)
class Summary:
    """A model's sizes, extreme values and other measures of hardness.

    ``actions`` counts pairs of a state and an action, and ``optimal_everywhere`` is the paper's
    equation 6. Where a measure is None, ``missing`` gives the reason under its name.
    """

    states: int
    terminal_states: int
    actions: int
    transitions: int
    policies: int
    best: Extreme
    worst: Extreme
    missing: Mapping[str, str]
    optimal_everywhere: int | None = None
    diameter: Value | None = None
    action_gap: Value | None = None
    environmental_norm_squared: Value | None = None

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {text}" for name, text in _rows(self))

    def _repr_html_(self) -> str:
        return Table(["Quantity", "Value"], _rows(self)).html("Summary of the model")


def summarize(mdp: Model, *, full: bool = False) -> Summary:
    """Describe a model. Unless ``full``, what would be slow is enclosed or skipped.

    >>> mdp = MDP([("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 3)], gamma=0.9, start="s")
    >>> summary = summarize(mdp)
    >>> summary.best.value, summary.best.policy, summary.action_gap
    (Fraction(10, 1), {'s': 'stay'}, Fraction(7, 1))
    """
    *_, summary = summaries(space_of(mdp), full)
    return summary


def summaries(space: PolicySpace, full: bool) -> Iterator[Summary]:
    """The summary so far, after each step. What is still to come is ``UNFINISHED``."""
    mdp, unknown = space.mdp, Extreme((-math.inf, math.inf), {})
    with stage("measuring the model"):
        summary = Summary(
            states=mdp.size,
            terminal_states=sum(not mdp.actions(state) for state in mdp.states if state != SINK),
            actions=sum(len(mdp.actions(state)) for state in mdp.states),
            transitions=sum(1 for _ in mdp.transitions()),
            policies=space.policies,
            best=unknown,
            worst=unknown,
            missing=dict.fromkeys(["best", "worst", *MEASURES], UNFINISHED),
        )
    yield summary
    for step in _steps(space, full):
        reasons = {name: why for name, why in step.items() if isinstance(why, str)}
        missing = {n: why for n, why in summary.missing.items() if n in reasons or n not in step}
        found = {name: value for name, value in step.items() if name not in reasons}
        yield (summary := replace(summary, missing={**missing, **reasons}, **found))


def _steps(space: PolicySpace, full: bool) -> Iterator[dict[str, Any]]:
    """Fields of the summary, each with its value or the reason that it has none."""
    ends = {}
    for which in "best", "worst":
        ends[which] = extreme(space, which)
        yield ends
    for which, known in ends.items() if full else ():
        yield {which: exact_extreme(space, which, known)}
    mdp = (replace(space, horizon=None, timed=False) if space.horizon else space).model
    with stage("finding the measures that follow from V*"):
        names = [name for name in MEASURES if name != "diameter"]
        found: dict[str, Any] = dict.fromkeys(names, SKIPPED)
        try:
            if space.coupled or space.horizon:
                found = dict.fromkeys(names, "not defined under groups or a horizon")
            elif full or solves_quickly(mdp):
                found |= _optimal_measures(mdp)
        except InvalidMDP:
            found = dict.fromkeys(names, "undefined, as V* is in some unreachable states")
    if mdp.gamma == 1 and not (space.coupled or space.horizon):
        found["optimal_everywhere"] = "none, since the equation is false at gamma 1"
    yield found
    with stage("finding the diameter"):
        found = {"diameter": diameter(mdp) if full or diameter_is_quick(mdp) else SKIPPED}
    yield found


def _optimal_measures(mdp: MDP) -> dict[str, Value | int | str]:
    """The measures that follow from V*, sharing one solve."""
    system = system_of(mdp, everywhere=True)
    values = optimum(system, True).values
    greedy = (
        sum(row.value(values) == best for row in rows)
        for best, rows in zip(values, system.rows, strict=True)
    )
    return {
        "optimal_everywhere": math.prod(greedy),
        "action_gap": least_gap(system, values) or "none, since every action is optimal",
        "environmental_norm_squared": greatest_variance(successors(mdp), values),
    }


def _shown_bounds(end: Extreme, cost: bool) -> tuple[Value, Value]:
    low, high = end.bounds
    return (-high, -low) if cost else (low, high)


def _rows(summary: Summary, cost: bool = False) -> list[tuple[str, str]]:
    """Names and values, as text for people."""
    terminal = f" ({summary.terminal_states} terminal)" * bool(summary.terminal_states)
    rows = [
        ("States", f"{summary.states}{terminal}"),
        ("State-action pairs", str(summary.actions)),
        ("Transitions", str(summary.transitions)),
        ("Policies", brief_text(summary.policies)),
    ]
    for name, end in (("Best", summary.best), ("Worst", summary.worst)):
        low, high = _shown_bounds(end, cost)
        if isinstance(low, Fraction) and isinstance(high, Fraction) and low != high:
            text = f"{interval_text(low, high, 15)}, proved bounds"
        else:
            text = _exact_text(low)
        rows.append(
            (f"{name} {'cost' if cost else 'value'}", summary.missing.get(name.lower(), text))
        )
    for key, name in MEASURES.items():
        rows.append((name, summary.missing.get(key) or _exact_text(getattr(summary, key))))
    return rows


def _exact_text(number: Value | int) -> str:
    text = brief_text(number)
    if text != exact_text(number):
        return f"{text}, rounded from the exact value"
    if "/" not in text:
        return f"{text}, exact"
    decimal = decimal_text(number)
    return f"{text} ({'~' * (Fraction(decimal) != number)}{decimal}), exact"


def summary_json(summary: Summary, mdp: MDP, cost: bool) -> dict[str, Any]:
    def text(number: Value | None) -> str | None:
        return None if number is None else exact_text(number)

    sizes = ("states", "terminal_states", "actions", "transitions")
    document = {size: getattr(summary, size) for size in sizes} | {"start": dict(mdp.start)}
    for key, end in (("best", summary.best), ("worst", summary.worst)):
        bounds = list(map(text, _shown_bounds(end, cost)))
        document[key] = None if end.value is None else bounds[0]
        document |= {f"{key}_bounds": bounds, f"{key}_policy": end.policy}
    measures = {key: text(getattr(summary, key)) for key in MEASURES}
    return document | measures | {"missing": summary.missing}


def summary_lines(summary: Summary, space: PolicySpace, cost: bool, title: str) -> Iterator[str]:
    mdp = space.mdp
    start = {state: brief_text(p) for state, p in mdp.start.items()}
    repairs = "; ".join(
        f"{r.entries} {r.rule}, by at most {decimal_text(r.largest_change, 2)}" for r in mdp.repairs
    )
    yield from aligned(
        [
            ("Model", title),
            ("Gamma", brief_text(mdp.gamma)),
            ("Start", next(iter(start)) if len(start) == 1 else _pairs(start, 4, ": ")),
            ("Repaired entries", repairs or "none"),
            *_rows(summary, cost),
        ]
    )
    for word, end in (("best", summary.best), ("worst", summary.worst)):
        if choices := {s: a for s, a in end.policy.items() if len(space.choices[s].weights) > 1}:
            enclosed = end.value is None
            yield from [
                "",
                f"A policy within the {word} bounds:" if enclosed else f"A {word} policy:",
            ]
            lines = textwrap.wrap(_pairs(choices, SHOWN_STATES, "->"), 96, break_on_hyphens=False)
            yield from (f"  {line}" for line in lines)


def _pairs(mapping: Mapping[str, str], most: int, joint: str) -> str:
    shown = ", ".join(escaped(joint.join(pair)) for pair in itertools.islice(mapping.items(), most))
    return shown + f" and {len(mapping) - most} more (see --json)" * (len(mapping) > most)
