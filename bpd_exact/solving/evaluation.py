"""What one policy does in every state: its values, its action values and its occupancy.

A policy may be stochastic. With its rewards r and its moves P, the values solve V = r + gamma P V,
and the occupancy solves the transposed system, d = start + gamma P' d.
"""

import math
from collections.abc import Sequence

from flint import fmpq

from bpd_exact.model.loops import end_components
from bpd_exact.model.mdp import MDP, check_is_mapping
from bpd_exact.model.numbering import system_of
from bpd_exact.model.space import PolicySpace
from bpd_exact.model.system import ONE, ZERO, Row, System, SystemValue
from bpd_exact.numbers.rationals import Value, from_flint
from bpd_exact.solving.linear import chain_values, solve
from bpd_exact.solving.stochastic import AnyPolicy, chain_of


def state_values(mdp: MDP, policy: AnyPolicy) -> dict[str, Value]:
    """The policy's value from every state. The policy is any that ``value`` takes."""
    system, values = _evaluated(mdp, policy)
    return dict(zip(mdp.states, map(system.public, values), strict=True))


def action_values(mdp: MDP, policy: AnyPolicy) -> dict[str, dict[str, Value]]:
    """Q: for each state and action, the value of taking it once and then following the policy.

    >>> mdp = MDP([("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 3)], gamma=0.9, start="s")
    >>> action_values(mdp, {"s": "quit"})
    {'s': {'stay': Fraction(37, 10), 'quit': Fraction(3, 1)}, 'end': {}}
    """
    return one_step_values(mdp, *_evaluated(mdp, policy))


def one_step_values(
    mdp: MDP, system: System, values: Sequence[SystemValue]
) -> dict[str, dict[str, Value]]:
    """For each state and action, the value of taking it once and then receiving ``values``."""
    return {
        state: {
            action: system.public(rows[a].value(values))
            for a, action in enumerate(mdp.actions(state))
        }
        for state, rows in zip(mdp.states, system.rows, strict=True)
    }


def occupancy(mdp: MDP, policy: AnyPolicy) -> dict[str, Value]:
    """For each state s, the sum over steps t of gamma^t P(s_t = s), from the start.

    It is not normalised. A state with no action counts only at the step of arrival. At gamma 1,
    a state that the policy may keep visiting for ever has ``inf``.

    >>> mdp = MDP([("s", "stay", "s", 1), ("s", "quit", "end", 1)], gamma=1, start="s")
    >>> occupancy(mdp, "uniform"), occupancy(mdp, {"s": "stay"})
    ({'s': Fraction(2, 1), 'end': Fraction(1, 1)}, {'s': inf, 'end': Fraction(0, 1)})
    """
    if mdp.gamma == 1:  # Rewards play no part, and loops of both signs would be refused.
        mdp = mdp.with_rewards(lambda *_: 0)
    chain = _chain(mdp, policy)
    reached = chain.reachable()
    chain = chain.on(reached)
    recurrent = {state for component in end_components(chain.rows) for state in component}

    # No move leads from a recurrent state to a transient one, so the latter are solved alone.
    entering: list[dict[int, fmpq]] = [{} for _ in reached]
    for state, (row,) in enumerate(chain.rows):
        for target, weight in row.moves.items():
            if target not in recurrent:
                entering[target][state] = weight
    transposed = [
        Row(chain.start.moves.get(state, ZERO), moves, ONE - sum(moves.values(), ZERO))
        for state, moves in enumerate(entering)
    ]
    found: dict[str, Value] = dict.fromkeys(mdp.states, from_flint(ZERO))
    for state, visits in enumerate(solve(transposed)):
        found[mdp.states[reached[state]]] = math.inf if state in recurrent else from_flint(visits)
    return found


def _evaluated(mdp: MDP, policy: AnyPolicy) -> tuple[System, list[SystemValue]]:
    """The numbered model, and the policy's value in each of its states."""
    system = system_of(mdp, everywhere=True)
    return system, chain_values([row for (row,) in _chain(mdp, policy).rows])


def _chain(mdp: MDP, policy: AnyPolicy) -> System:
    """The policy's chain. In a POMDP it may see the whole state, unless it names observations."""
    if not isinstance(policy, str):
        check_is_mapping(policy)
        observations = set(mdp.observations.values()).difference(mdp.states)
        if observations.intersection(map(str, policy)):
            return chain_of(PolicySpace(mdp), policy)
    return chain_of(PolicySpace(mdp, groups={}), policy)
