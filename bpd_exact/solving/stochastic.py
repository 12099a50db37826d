"""The Markov chain of one policy of a space, deterministic or not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal, TypeAlias

from flint import fmpq

from bpd_exact.model.mdp import check_is_mapping, state_name
from bpd_exact.model.repairs import Repairer, entry
from bpd_exact.model.space import PolicySpace
from bpd_exact.model.system import END, ZERO, Row, System
from bpd_exact.model.transformations import at_step
from bpd_exact.numbers.rationals import to_flint
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.messages import quoted

AnyPolicy: TypeAlias = Mapping[Any, Any] | Literal["uniform"]
"""For each state or group, an action or the probabilities of actions; if timed, perhaps a list."""

Shares: TypeAlias = dict[str, Fraction]


def uniform_space(space: PolicySpace) -> PolicySpace:
    """The space with only what bears on the uniformly random policy's value. Noise does not."""
    return PolicySpace(space.mdp, groups={}, horizon=space.horizon)


def chain_of(space: PolicySpace, policy: AnyPolicy) -> System:
    """The system of ``space.model`` in which each state has the one row that the policy mixes."""
    system = space.coupled.relaxed if space.coupled else space.system
    if isinstance(policy, str):
        if policy != "uniform":
            raise BPDError(f"a policy is a mapping or 'uniform', not {quoted(policy)}")
        rows = [[mixed(some, [fmpq(1, len(some))] * len(some))] for some in system.rows]
        return replace(system, rows=rows)
    check_is_mapping(policy)
    decided = _by_choice(space, policy)
    shares: dict[str, tuple[fmpq, ...]] = {}
    for name, (states, weights) in space.choices.items():
        if name not in decided and len(weights) > 1:
            known = ", ".join(map(repr, weights))
            raise BPDError(
                f"the policy gives no action for {_choice_text(space, name)}, which has {known}"
            )
        given = decided.get(name) or dict.fromkeys(weights, Fraction(1))
        shares |= dict.fromkeys(states, tuple(to_flint(given.get(a, 0)) for a in weights))
    rows = []
    for state, own in zip(space.model.states, system.rows, strict=True):
        rows.append([mixed(own, shares[state]) if state in shares else END])
    return replace(system, rows=rows)


def mixed(rows: Sequence[Row], shares: Sequence[fmpq]) -> Row:
    """The row of taking each of these rows with its probability."""
    check()
    taken = [(row, share) for row, share in zip(rows, shares, strict=True) if share]
    if len(taken) == 1:
        only, _ = taken[0]
        return only
    moves: dict[int, fmpq] = {}
    for row, share in taken:
        for state, weight in row.moves.items():
            moves[state] = moves.get(state, ZERO) + share * weight
    reward = sum((share * row.reward for row, share in taken), ZERO)
    stop = sum((share * row.stop for row, share in taken), ZERO)
    return Row(reward, moves, stop)


def _by_choice(space: PolicySpace, policy: Mapping[Any, Any]) -> dict[str, Shares]:
    """The probabilities of the actions that a user's policy gives, by the name of each choice.

    A timed policy may name a state once for all steps, or ``state@step`` for one.
    """
    once = replace(space, horizon=None, timed=False) if space.timed else space
    owner = _owners(once)
    timed_owner = _owners(space) if space.timed else {}
    decided: dict[str, Shares] = {}
    for key, given in policy.items():
        name = str(key)
        if name in timed_owner and name not in owner:
            steps = {timed_owner[name]: given}
        else:
            if name not in owner:
                name = state_name(space.mdp, key)
            if name not in owner:
                raise BPDError(f"state {key!r} has no action {given!r}; it has none")
            steps = _each_step(space, owner[name], given)
        for choice, action in steps.items():
            shares = _shares(space, choice, action)
            if decided.setdefault(choice, shares) != shares:
                raise BPDError(f"the policy gives two actions for {_choice_text(space, choice)}")
    return decided


def _choice_text(space: PolicySpace, name: str) -> str:
    """How a message names a choice: as a state, or as a group if it has several."""
    kind = "group" if len(space.choices[name].states) > 1 else "state"
    return f"{kind} {name!r}"


def _owners(space: PolicySpace) -> dict[str, str]:
    """The choice that each name of a state or a group stands for."""
    return {key: name for name, (states, _) in space.choices.items() for key in (name, *states)}


def _each_step(space: PolicySpace, name: str, given: Any) -> dict[str, Any]:
    """What a policy gives for a state or a group, by the name of each choice that is made there."""
    if not (space.timed and space.horizon):
        return {name: given}
    listed = isinstance(given, list)
    if listed and len(given) != space.horizon:
        raise BPDError(f"state {name!r}: the list has {len(given)} actions, not {space.horizon}")
    return {at_step(name, step): given[step] if listed else given for step in range(space.horizon)}


def _shares(space: PolicySpace, name: str, given: Any) -> Shares:
    """The positive probabilities of a choice's actions, from one action or a mapping of them."""
    weights = space.choices[name].weights
    place = _choice_text(space, name)
    if isinstance(given, Mapping) and str(given) not in weights:
        try:
            numbers = [entry(number, "probability") for number in given.values()]
            probabilities = Repairer(None, False).distribution(numbers)
            shares = dict(zip(map(str, given), probabilities, strict=True))
        except BPDError as error:
            raise BPDError(f"{place}: {error}") from None
    else:
        shares = {str(given): Fraction(1)}
    for action, share in shares.items():
        if action not in weights and (share or not space.used):
            verb = "allows" if {"prior", "groups"}.intersection(space.used) else "has"
            known = ", ".join(map(repr, weights))
            hint = ". A list of actions is for --timed" if isinstance(given, list) else ""
            raise BPDError(f"{place} {verb} no action {action!r}; it {verb} {known}{hint}")
    return {action: share for action, share in shares.items() if share}
