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
    """All that bears on the value of choosing uniformly: noise does not change it."""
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
            raise BPDError(
                f"the policy gives no action for {'group' if len(states) > 1 else 'state'} "
                f"{name!r}, which has {', '.join(map(repr, weights))}"
            )
        given = decided.get(name) or dict.fromkeys(weights, Fraction(1))
        shares |= dict.fromkeys(states, tuple(to_flint(given.get(a, 0)) for a in weights))
    each = zip(space.model.states, system.rows, strict=True)
    return replace(system, rows=[[mixed(r, shares[s]) if s in shares else END] for s, r in each])


def mixed(rows: Sequence[Row], shares: Sequence[fmpq]) -> Row:
    """The row of taking each of these rows with its probability."""
    check()
    taken = [(row, share) for row, share in zip(rows, shares, strict=True) if share]
    if len(taken) == 1:
        return taken[0][0]
    moves: dict[int, fmpq] = {}
    for row, share in taken:
        for state, weight in row.moves.items():
            moves[state] = moves.get(state, ZERO) + share * weight
    reward = sum((share * row.reward for row, share in taken), ZERO)
    return Row(reward, moves, sum((share * row.stop for row, share in taken), ZERO))


def _by_choice(space: PolicySpace, policy: Mapping[Any, Any]) -> dict[str, Shares]:
    """A timed policy may name a state once for all steps, or ``state@step`` for one."""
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
                kind = "group" if len(space.choices[choice].states) > 1 else "state"
                raise BPDError(f"the policy gives two actions for {kind} {choice!r}")
    return decided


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
    states, weights = space.choices[name]
    place = f"{'group' if len(states) > 1 else 'state'} {name!r}"
    if isinstance(given, Mapping) and str(given) not in weights:
        try:
            numbers = [entry(number, "probability") for number in given.values()]
            shares = dict(
                zip(map(str, given), Repairer(None, False).distribution(numbers), strict=True)
            )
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
