"""Exact values of policies, best and worst completions, and the paper's equation 6."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

from bpd_exact.model.mdp import MDP, Policy
from bpd_exact.model.numbering import named, numbered, system_of
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.rationals import Value, from_flint
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import stage
from bpd_exact.runtime.errors import BPDError
from bpd_exact.solving.completion import any_bounds, optimum
from bpd_exact.solving.evaluation import one_step_values
from bpd_exact.solving.extremes import QUICK_RANDOM_STATES
from bpd_exact.solving.linear import chain_values
from bpd_exact.solving.steps import horizon_value
from bpd_exact.solving.stochastic import AnyPolicy, chain_of, uniform_space


@dataclass(frozen=True)
class Completion:
    """A whole policy and its value from the start."""

    policy: dict[str, str]
    value: Value


def value(mdp: Model, policy: AnyPolicy) -> Value:
    """The policy's expected discounted reward from the start.

    A state may map to the probabilities of its actions, and ``"uniform"`` makes them all equal.

    >>> mdp = MDP([("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 3)], gamma=0.9, start="s")
    >>> value(mdp, {"s": "stay"})
    Fraction(10, 1)
    >>> value(mdp, {"s": {"stay": "1/2", "quit": "1/2"}}) == value(mdp, "uniform")
    True
    """
    *_, (found, _) = value_bounds(mdp, policy, enclose=False)
    return found


def value_bounds(
    model: Model, policy: AnyPolicy, enclose: bool = True
) -> Iterator[tuple[Value, Value]]:
    """Proved bounds on the policy's value. The last are equal, and a small model has no others."""
    space = uniform_space(space_of(model)) if policy == "uniform" else space_of(model)
    with stage("finding the states that the policy reaches"):
        system = chain = chain_of(space, policy)
    if space.coupled and space.coupled.horizon:
        with stage("summing the rewards up to the horizon"):
            total = from_flint(horizon_value(space.coupled, chain))
        yield total, total
        return
    with stage("finding the states that the policy reaches"):
        chain = chain.on(chain.reachable())
        slow = sum(len(row.moves) > 1 for (row,) in chain.rows) > QUICK_RANDOM_STATES
    if slow and chain.discounted:
        with contextlib.suppress(ArithmeticError):  # Floats fail, or elimination is quicker.
            with stage("enclosing the value"):
                from bpd_exact.solving.refinement import Refinement

                refinement = Refinement(chain)
                bounds = refinement.bounds(64)
            yield bounds
            with stage("solving exactly for the value"):
                found: Value = refinement.exact()
            yield found, found
            return
    if slow and enclose:
        with stage("enclosing the value"):
            rough = in_thread(lambda: optimum(chain, best=True, enough=any_bounds))
        yield system.public(rough.low), system.public(rough.high)
    with stage("solving exactly for the value"):
        values = chain_values([row for (row,) in chain.rows])
        found = system.public(chain.start.value(values))
    yield found, found


def reached_states(mdp: MDP, policy: dict[str, str]) -> list[str]:
    """The states in which the policy acts, each after one that leads to it."""
    order = list(mdp.start)
    seen = set(mdp.start)
    for state in order:  # The list grows as states are reached.
        if state not in policy:
            continue
        for outcome in mdp.outcomes(state, policy[state]):
            if outcome.next not in seen:
                seen.add(outcome.next)
                order.append(outcome.next)
    return [state for state in order if state in policy]


def reached_choices(space: PolicySpace, policy: dict[str, str]) -> list[str]:
    """The states or groups in which a policy acts, each after one that leads to it."""
    coupled = space.coupled
    if coupled is None:
        return reached_states(space.model, policy)
    names = list(space.choices)
    picks = {
        number: list(space.choices[name].weights).index(policy[name])
        for number, name in enumerate(names)
    }
    acting = coupled.acting(coupled.restricted(picks))
    return [names[choice] for choice in coupled.choices_at(acting)]


def best_completion(mdp: MDP, partial: Policy | None = None) -> Completion:
    """A policy that agrees with ``partial`` and is best among those, in all states at once.

    This is the paper's (pi*_i | pi) of Definition 4. With no ``partial`` it is an optimal policy.
    """
    return _complete(mdp, partial or {}, best=True)


def worst_completion(mdp: MDP, partial: Policy | None = None) -> Completion:
    """A policy that agrees with ``partial`` and is worst among those, in all states at once."""
    return _complete(mdp, partial or {}, best=False)


def _complete(mdp: MDP, partial: Policy, best: bool) -> Completion:
    system = system_of(mdp)
    fixed = numbered(mdp, partial)
    solution = optimum(system.restricted(fixed.items()), best)
    picks = [fixed.get(state, pick) for state, pick in enumerate(solution.picks)]
    return Completion(named(mdp, picks), system.public(solution.low))


def optimal_values(mdp: MDP) -> dict[str, Value]:
    """V*: the best value from each state."""
    system = system_of(mdp, everywhere=True)
    values = optimum(system, best=True).values
    return dict(zip(mdp.states, map(system.public, values), strict=True))


def optimal_action_values(mdp: MDP) -> dict[str, dict[str, Value]]:
    """Q*: for each state and action, the value of taking it once and then acting best."""
    system = system_of(mdp, everywhere=True)
    return one_step_values(mdp, system, optimum(system, best=True).values)


def count_optimal_policies(mdp: MDP) -> int:
    """Count the policies that are optimal from every state, by the paper's equation 6.

    Such a policy takes a maximiser of Q* in each state, so the numbers of maximisers multiply.
    More policies may be optimal from the start alone: count those with tau at the best value.

    >>> rewards = {"a": 1, "b": 1, "c": 0}
    >>> count_optimal_policies(MDP([(0, a, 0, 1, r) for a, r in rewards.items()], gamma=0, start=0))
    2
    """
    if mdp.gamma == 1:
        raise BPDError("equation 6 needs gamma < 1: a loop that pays 0 is greedy but not optimal")
    rows = [list(q.values()) for q in optimal_action_values(mdp).values() if q]
    return math.prod(row.count(max(row)) for row in rows)
