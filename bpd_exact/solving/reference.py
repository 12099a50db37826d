"""The paper's Definition 1, by one exact linear solve for each policy.

This is slow, and short enough to check by eye. Every faster method is tested against it, and it
shares no arithmetic with them.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from fractions import Fraction

from flint import fmpq_mat

from bpd_exact.model.mdp import Outcome, pays_after_arrival
from bpd_exact.model.numbering import system_of
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.model.transformations import at_step
from bpd_exact.numbers.rationals import Number, Value, exact, from_flint, to_flint
from bpd_exact.results.count import Count, in_space


def reference_count(mdp: Model, tau: Number) -> Count:
    """Count by enumeration. BPD is the fraction of all policies whose value is at most tau."""
    tau = exact(tau, "tau")
    space = space_of(mdp)
    below = equal = above = 0
    for policy, value in enumerate_policies(space):
        weight = math.prod(space.choices[name].weights[action] for name, action in policy.items())
        if value < tau:
            below += weight
        elif value == tau:
            equal += weight
        else:
            above += weight
    return in_space(Count(tau, below, equal, above, method="enumeration"), space)


def enumerate_policies(mdp: Model) -> Iterator[tuple[dict[str, str], Value]]:
    """Yield every policy, over the states that have an action, with its value from the start.

    In a space, those are the policies of positive weight, over its groups and, if timed, its steps.
    """
    space = space_of(mdp)
    if not space.horizon:
        system_of(space.model)  # Refuses a model whose loops both gain and lose at gamma 1.
    for actions in itertools.product(*(choice.weights for choice in space.choices.values())):
        chosen = zip(space.choices.values(), actions, strict=True)
        taken = {state: action for choice, action in chosen for state in choice.states}
        policy = dict(zip(space.choices, actions, strict=True))
        if space.horizon:
            yield policy, _horizon_value(space, space.horizon, taken)
        else:
            yield policy, _value(space, taken)


def _outcomes(space: PolicySpace, state: str, action: str | None) -> list[Outcome]:
    """What may follow from meaning to take the action."""
    if not space.noise:
        return [] if action is None else list(space.mdp.outcomes(state, action))
    noise = Fraction(space.noise)
    actions = space.mdp.actions(state)
    outcomes = []
    for happening in actions:
        chance = noise / len(actions)
        if happening == action:
            chance += 1 - noise
        for outcome in space.mdp.outcomes(state, happening):
            outcomes.append(outcome._replace(probability=chance * outcome.probability))
    return outcomes


def _horizon_value(space: PolicySpace, horizon: int, taken: Mapping[str, str]) -> Fraction:
    """A policy's value over a horizon, by carrying the distribution of the state forwards."""
    mdp = space.mdp
    steps = horizon
    if pays_after_arrival(mdp):  # A target pays on the step after it is reached.
        steps += 1
    total = Fraction(0)
    shares = dict(mdp.start)
    for step in range(steps):
        before = shares
        shares = defaultdict(Fraction)
        for state, share in before.items():
            name = at_step(state, min(step, horizon - 1)) if space.timed else state
            for outcome in _outcomes(space, state, taken.get(name)):
                total += mdp.gamma**step * share * outcome.probability * outcome.reward
                shares[outcome.next] += share * outcome.probability
    return total


def _value(space: PolicySpace, taken: Mapping[str, str]) -> Value:
    """The start value of the policy that takes the action ``taken[s]`` in each state s."""
    mdp = space.mdp
    outcomes = {s: _outcomes(space, s, taken.get(s)) for s in mdp.states}
    reward = {s: sum(o.probability * o.reward for o in outcomes[s]) for s in mdp.states}

    def reach(*sources: str) -> set[str]:
        seen = set(sources)
        while fresh := {o.next for s in seen for o in outcomes[s]} - seen:
            seen |= fresh
        return seen

    states = mdp.states
    if mdp.gamma == 1:
        # A state that every state after it leads back to recurs for ever, and so does its reward.
        after = {s: reach(s) for s in reach(*mdp.start)}
        recurrent = {s for s in after if all(s in after[t] for t in after[s])}
        for s in recurrent:
            if reward[s]:
                return math.inf if reward[s] > 0 else -math.inf
        states = tuple(after.keys() - recurrent)  # The others are worth 0, or do not matter.

    # Solve (I - gamma P) V = R.
    number = {s: i for i, s in enumerate(states)}
    matrix = fmpq_mat(len(states), len(states))
    for s, i in number.items():
        matrix[i, i] = 1
        for o in outcomes[s]:
            if o.next in number:
                matrix[i, number[o.next]] -= to_flint(mdp.gamma * o.probability)
    values = matrix.solve(fmpq_mat(len(states), 1, [to_flint(reward[s]) for s in states]))
    first = [to_flint(mdp.start.get(s, 0)) for s in states]
    return from_flint((fmpq_mat(1, len(states), first) * values)[0, 0])
