"""Exact policy iteration: a policy that is best in every state at once.

When every row may stop, this is the textbook method. Otherwise the graph is analysed first, as
docs/internals/engine.md explains: states of infinite value are set aside, a state on a loop that
pays nothing may choose to end the episode instead, and the iteration begins with a policy that
stops.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.model.loops import Actions, approach, closed_part, end_components, every_action
from bpd_exact.model.system import END, Row, System, SystemValue
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.linear import solve


class Solution(NamedTuple):
    """A best policy, its exact value in each state, and its value at the start."""

    picks: list[int]
    values: list[SystemValue]
    start: SystemValue


class FinitePart(NamedTuple):
    """The states whose best value is finite, with the actions that keep it so."""

    actions: Actions
    rows: list[list[Row]]  # Those actions' rows. Any other state has only ``END``.
    stopping: list[int]  # Among those rows, a policy that surely stops.

    @classmethod
    def of(cls, rows: Sequence[Sequence[Row]], gaining: Container[int]) -> "FinitePart":
        """The finite part, given the states that are worth inf."""
        others = {s: some for s, some in every_action(rows).items() if s not in gaining}
        actions, picks = surely_stopping(rows, others)
        states = range(len(rows))
        kept = [[rows[s][a] for a in actions[s]] if s in actions else [END] for s in states]
        stopping = [actions[s].index(picks[s]) if s in actions else 0 for s in states]
        return cls(actions, kept, stopping)


def maximise(system: System, hint: Sequence[int] | None = None) -> Solution:
    """The best policy. ``hint`` is a guess at it, which only saves time."""
    if system.discounted:
        picks = list(hint or [0] * len(system.rows))
        values: list[SystemValue] = list(_iterate(system.rows, picks))
    else:
        picks, values = _maximise_total(system)
    return Solution(picks, values, system.start.value(values))


def _iterate(rows: Sequence[Sequence[Row]], picks: list[int]) -> list[fmpq]:
    """Improve ``picks`` in place until it is best, and return its values.

    An improvement is visible at once to the states after it, and the direction alternates, so
    that news travels the length of a chain in one round.
    """
    order = [state for state, choices in enumerate(rows) if len(choices) > 1]
    while True:
        values = solve([choices[pick] for choices, pick in zip(rows, picks, strict=True)])
        improved = False
        order.reverse()
        for state in order:
            check()
            for action, row in enumerate(rows[state]):
                if action != picks[state]:
                    value = row.finite_value(values)
                    if value > values[state]:
                        picks[state] = action
                        values[state] = value
                        improved = True
        if not improved:
            return values


def _maximise_total(system: System) -> tuple[list[int], list[SystemValue]]:
    """The best picks and values where a policy may run for ever."""
    rows = system.rows
    gaining, idle = endless_parts(system)
    options = [list(choices) for choices in rows]
    for component in idle:
        for state in component:
            options[state].append(END)
    finite = FinitePart.of(options, gaining)
    chosen = finite.stopping.copy()
    values = _iterate(finite.rows, chosen)
    usable = finite.actions
    picks = [usable[s][i] if s in usable else gaining.get(s, 0) for s, i in enumerate(chosen)]
    for component in idle:
        # All its states have one best value. If ending is best in one, circling is in all.
        if any(picks[state] == len(rows[state]) for state in component):
            for state, actions in component.items():
                picks[state] = actions[0]
    return picks, [value if s in usable else None for s, value in enumerate(values)]


def endless_parts(system: System) -> tuple[dict[int, int], list[Actions]]:
    """The actions that lead to inf, and the loops elsewhere on which a policy can idle unpaid."""
    gaining = towards_endless_gain(system.rows) if system.endless > 0 else {}
    idle = end_components(system.rows, lambda row: not row.reward)
    return gaining, [component for component in idle if gaining.keys().isdisjoint(component)]


def towards_endless_gain(rows: Sequence[Sequence[Row]]) -> dict[int, int]:
    """Actions that are worth inf together, in every state where inf can be had."""
    picks: dict[int, int] = {}
    for component in end_components(rows):
        paying = {s: a for s, actions in component.items() for a in actions if rows[s][a].reward}
        picks |= paying | approach(rows, component, paying)
    return picks | approach(rows, every_action(rows), picks)


def surely_stopping(
    rows: Sequence[Sequence[Row]], actions: Actions
) -> tuple[Actions, dict[int, int]]:
    """The actions after which stopping can still be made certain, and a policy that does so."""
    while True:
        actions = closed_part(rows, actions)
        picks = {s: a for s, some in actions.items() for a in some if rows[s][a].stop}
        picks |= approach(rows, actions, picks)
        if len(picks) == len(actions):
            return actions, picks
        actions = {state: actions[state] for state in picks}
