"""The choices that a policy makes, from a prior and from groups of states."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from bpd_exact.model.mdp import MDP, SINK, Name, is_finished, pays_after_arrival, state_name
from bpd_exact.numbers.numerals import brief_text
from bpd_exact.numbers.rationals import Number, exact
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.messages import choices, listed, quoted

Prior: TypeAlias = Mapping[Any, Number] | Mapping[Any, Mapping[Any, Number]]
"""A weight for each action by name, or such a mapping for each state or group."""

Groups: TypeAlias = Mapping[Any, Name]
"""The group of each state."""


class Choice(NamedTuple):
    """States that take one action together. ``weights`` are positive, with no common factor."""

    states: tuple[str, ...]
    weights: Mapping[str, int]


def choices_of(mdp: MDP, prior: Prior, groups: Groups) -> dict[str, Choice]:
    """Each group, and each other state that has an action, by name."""
    members = _members(mdp, groups)
    narrowing = {s for name in members for s in _narrowing_targets(mdp, name, members[name])}
    members = {name: [s for s in some if s not in narrowing] for name, some in members.items()}
    shared = {name: _shared_actions(mdp, name, states) for name, states in members.items()}
    found = {}
    for name, given in _weights(mdp, prior, members, shared).items():
        weights = {action: given.get(action, 1) for action in shared[name]}
        positive = {action: weight for action, weight in weights.items() if weight}
        if not positive and _only_collects(mdp, members[name][0]):
            positive = {"stop": 1}  # The prior meant the model's own actions of that name.
        if not positive:
            raise BPDError(f"the prior leaves {_place(mdp, name, members)} with no action")
        found[name] = Choice(tuple(members[name]), _integers(positive))
    for state in mdp.states:
        if state in narrowing:  # It leaves its group, with one action and so with no choice.
            name = f"{state} (target)" if state in found else state
            found[name] = Choice((state,), {mdp.actions(state)[0]: 1})
    return found


def _narrowing_targets(mdp: MDP, name: str, states: list[str]) -> list[str]:
    """The finished states of a group that would take an action away from the rest."""
    if len({frozenset(mdp.actions(state)) for state in states}) == 1:
        return []
    finished = [state for state in states if is_finished(mdp, state)]
    deciding = [state for state in states if not is_finished(mdp, state)]
    if not deciding and set(mdp.actions(states[0])).intersection(*map(mdp.actions, states)):
        return []
    needed = set(_shared_actions(mdp, name, deciding or states[:1]))
    return [state for state in finished if not needed.issubset(mdp.actions(state))]


def _members(mdp: MDP, groups: Groups) -> dict[str, list[str]]:
    """The states of each choice, by its name. A state in no group is a choice of its own."""
    group_of: dict[str, str] = {}
    for given, group in groups.items():
        state = _state(mdp, given, "groups")
        if group_of.setdefault(state, str(group)) != str(group):
            raise BPDError(f"groups: state {quoted(state)} is given two groups")
    group_of = {state: group for state, group in group_of.items() if not _only_collects(mdp, state)}
    names = set(group_of.values())
    members: dict[str, list[str]] = {}
    for state in mdp.states:
        if state in names and group_of.get(state) != state:
            raise BPDError(f"groups: the group {quoted(state)} is named like a state outside it")
        if mdp.actions(state):
            members.setdefault(group_of.get(state, state), []).append(state)
    return members


def _only_collects(mdp: MDP, state: str) -> bool:
    """Whether this was a terminal state until ``reach`` made it a target."""
    if not pays_after_arrival(mdp) or mdp.actions(state) != ("stop",):
        return False
    return all(outcome.next == SINK and outcome.reward for outcome in mdp.outcomes(state, "stop"))


def _shared_actions(mdp: MDP, name: str, states: list[str]) -> list[str]:
    """The actions that all the states of a group have, in the order of the first."""
    shared = list(mdp.actions(states[0]))
    for state in states[1:]:
        own = set(mdp.actions(state))
        if not own.intersection(shared):
            raise BPDError(
                f"groups: the group {quoted(name)} is left with no action: state {quoted(state)} "
                f"has {listed(mdp.actions(state))}, and the states before it share {listed(shared)}"
            )
        shared = [action for action in shared if action in own]
    return shared


def _weights(
    mdp: MDP, prior: Prior, members: Mapping[str, list[str]], shared: Mapping[str, list[str]]
) -> dict[str, dict[str, Fraction]]:
    """For each choice, the weights that the prior names."""
    nested = [isinstance(entry, Mapping) for entry in prior.values()]
    if not any(nested):
        known = dict.fromkeys(action for state in mdp.states for action in mdp.actions(state))
        return dict.fromkeys(members, _by_action(prior, known, "the model"))
    if not all(nested):
        raise BPDError("a prior gives weights either by action, or by state and action; not both")
    weights: dict[str, dict[str, Fraction]] = {name: {} for name in members}
    for given, some in prior.items():
        name = str(given)
        if name not in members:
            if len(members) < sum(map(len, members.values())) and name not in mdp.states:
                raise BPDError(f"prior: there is no group {quoted(name)}{choices(name, members)}")
            name = _state(mdp, given, "prior")
        if name not in members:
            group = next((group for group, states in members.items() if name in states), None)
            reason = f"is in the group {quoted(group)}, so name that" if group else "has no action"
            if not group and mdp.actions(name):
                reason = "is a target, in which nothing is left to choose"
            raise BPDError(f"prior: state {quoted(name)} {reason}")
        if weights[name]:
            raise BPDError(f"prior: {_place(mdp, name, members)} is given twice")
        weights[name] = _by_action(some, shared[name], _place(mdp, name, members))
    return weights


def _by_action(given: Any, known: Iterable[str], place: str) -> dict[str, Fraction]:
    """Some weights as exact numbers. ``place`` is for messages."""
    actions, weights = dict.fromkeys(known), {}
    for key, number in given.items():
        action = str(key)
        if action not in actions:
            raise BPDError(
                f"prior: {place} has no action {quoted(action)}{choices(action, actions)}"
            )
        where = f"prior: the weight of {quoted(action)} in {place}"
        if action in weights:
            raise BPDError(f"{where} is given twice")
        weights[action] = exact(number, where)
        if weights[action] < 0:
            raise BPDError(f"{where} is {brief_text(weights[action])}; it must not be negative")
    return weights


def _integers(weights: Mapping[str, Fraction | int]) -> dict[str, int]:
    """The least whole numbers in the same proportion."""
    scale = math.lcm(*(weight.denominator for weight in weights.values()))
    whole = {action: w.numerator * (scale // w.denominator) for action, w in weights.items()}
    common = math.gcd(*whole.values())
    return {action: weight // common for action, weight in whole.items()}


def _state(mdp: MDP, given: Name, option: str) -> str:
    try:
        return state_name(mdp, given)
    except BPDError as error:
        raise BPDError(f"{option}: {error}") from None


def _place(mdp: MDP, name: str, members: Mapping[str, list[str]]) -> str:
    return f"{'state' if members[name] == [name] else 'group'} {quoted(name)}"
