"""What can be said of a model without counting its policies."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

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
from bpd_exact.numbers.rationals import Value
from bpd_exact.numbers.units import REWARDS
from bpd_exact.output.summaries import MEASURES, summary_row, summary_table
from bpd_exact.runtime.deadline import stage
from bpd_exact.runtime.errors import InvalidMDP
from bpd_exact.solving.completion import optimum
from bpd_exact.solving.extremes import Extreme, exact_extreme, extreme, solves_quickly
from bpd_exact.text.tables import data_frame

if TYPE_CHECKING:
    import pandas

SKIPPED, UNFINISHED = "skipped as slow", "not found before the stop"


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

    def to_pandas(self) -> "pandas.DataFrame":
        """One row of floats. A value that is missing or only enclosed is NaN."""
        return data_frame([summary_row(self)])

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {text}" for name, text in summary_table(self, REWARDS).rows)

    def _repr_html_(self) -> str:
        return summary_table(self, REWARDS).html("Summary of the model")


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
        summary = _with_fields(summary, step)
        yield summary


def _with_fields(summary: Summary, fields: Mapping[str, Any]) -> Summary:
    """Fill in fields of a summary. Text in place of a value is the reason that it is missing."""
    missing, found = dict(summary.missing), {}
    for name, value in fields.items():
        if isinstance(value, str):
            missing[name] = value
        else:
            missing.pop(name, None)
            found[name] = value
    return replace(summary, missing=missing, **found)


def _steps(space: PolicySpace, full: bool) -> Iterator[dict[str, Any]]:
    """Fields of the summary, each with its value or the reason that it has none."""
    ends = {}
    for which in "best", "worst":
        ends[which] = extreme(space, which)
        yield {which: ends[which]}
    if full:
        for which, known in ends.items():
            yield {which: exact_extreme(space, which, known)}
    yield from other_measures(space, full)


def other_measures(space: PolicySpace, full: bool) -> Iterator[dict[str, Any]]:
    """The measures that follow from V*, and then the diameter. Text says why one has no value."""
    mdp = replace(space, horizon=None, timed=False).model if space.horizon else space.model
    with stage("finding the measures that follow from V*"):
        found = _measures_of_values(space, mdp, full)
    yield found
    with stage("finding the diameter"):
        found = {"diameter": diameter(mdp) if full or diameter_is_quick(mdp) else SKIPPED}
    yield found


def _measures_of_values(space: PolicySpace, mdp: MDP, full: bool) -> dict[str, Any]:
    names = [name for name in MEASURES if name != "diameter"]
    if space.horizon or space.coupled:
        return dict.fromkeys(names, "not defined under groups or a horizon")
    found: dict[str, Any] = dict.fromkeys(names, SKIPPED)
    if full or solves_quickly(mdp):
        try:
            found = _optimal_measures(mdp)
        except InvalidMDP:
            found = dict.fromkeys(names, "undefined, as V* is in some unreachable states")
    if mdp.gamma == 1:
        found["optimal_everywhere"] = "none, since the equation is false at gamma 1"
    return found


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
