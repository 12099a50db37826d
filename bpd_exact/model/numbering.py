"""From an MDP to its System, and between named and numbered policies.

States and actions are numbered in the order of ``mdp.states`` and ``mdp.actions``.
"""

from collections.abc import Sequence
from dataclasses import replace

from flint import fmpq

from bpd_exact.model.loops import paying_loops
from bpd_exact.model.mdp import MDP, Outcome, Policy, by_state
from bpd_exact.model.system import END, ONE, ZERO, Row, System
from bpd_exact.numbers.rationals import to_flint
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import BPDError, InvalidMDP


def system_of(mdp: MDP, everywhere: bool = False) -> System:
    """Number the model, refusing it if loops of both signs leave values undefined.

    Only loops that the start can reach matter, unless values are wanted ``everywhere``. If the
    others clash, the unreachable states are blanked. A model is numbered only once.
    """
    systems: dict[bool, System] = vars(mdp).setdefault("_systems", {})
    if everywhere not in systems:
        systems[everywhere] = _numbered_model(mdp, everywhere)
    return systems[everywhere]


def steps_of(mdp: MDP) -> System:
    """The numbered rows alone, with no word on loops. That is all that a horizon needs."""
    number = {state: i for i, state in enumerate(mdp.states)}
    gamma = to_flint(mdp.gamma)

    def row(outcomes: Sequence[Outcome]) -> Row:
        check()
        reward = ZERO
        moves: dict[int, fmpq] = {}
        for outcome in outcomes:
            probability, target = to_flint(outcome.probability), number[outcome.next]
            if outcome.reward:
                reward += probability * to_flint(outcome.reward)
            if gamma:
                moves[target] = moves.get(target, ZERO) + gamma * probability
        return Row(reward, moves, ONE - gamma)

    rows = [[row(mdp.outcomes(s, a)) for a in mdp.actions(s)] or [END] for s in mdp.states]
    start = Row(ZERO, {number[s]: to_flint(p) for s, p in mdp.start.items()}, ZERO)
    return System(start, rows)


def _numbered_model(mdp: MDP, everywhere: bool) -> System:
    system = steps_of(mdp)
    rows = system.rows
    loops = paying_loops(rows)
    if len(loops) == 2 and not everywhere:
        live = set(system.reachable())
        rows = [some if s in live else [END] * len(some) for s, some in enumerate(rows)]
        loops = paying_loops(rows)
    if len(loops) == 2:
        gain, loss = (
            f"state {mdp.states[s]!r}, action {mdp.actions(mdp.states[s])[a]!r} "
            f"(expected reward {rows[s][a].reward})"
            for s, a in (loops[1], loops[-1])
        )
        raise InvalidMDP(
            f"at gamma 1 the total reward may be undefined: {gain} and {loss} can each be "
            "repeated for ever; use a gamma below 1"
        )
    return replace(system, rows=rows, endless=sum(loops))


def numbered(mdp: MDP, partial: Policy) -> dict[int, int]:
    """The (state, action) numbers of a partial policy."""
    number = {state: i for i, state in enumerate(mdp.states)}
    picks = {}
    for state, action in by_state(mdp, partial).items():
        mdp.outcomes(state, action)  # Refuses unknown names.
        picks[number[state]] = mdp.actions(state).index(str(action))
    return picks


def numbered_whole(mdp: MDP, policy: Policy) -> list[int]:
    """The action number in every state. States without a choice may be left out of ``policy``."""
    picks = numbered(mdp, policy)
    for i, state in enumerate(mdp.states):
        actions = mdp.actions(state)
        if i not in picks and len(actions) > 1:
            raise BPDError(
                f"the policy gives no action for state {state!r}, "
                f"which has {', '.join(map(repr, actions))}"
            )
    return [picks.get(i, 0) for i in range(len(mdp.states))]


def named(mdp: MDP, picks: Sequence[int]) -> dict[str, str]:
    """The policy with these action numbers, over the states that have an action."""
    pairs = zip(mdp.states, picks, strict=True)
    return {state: mdp.actions(state)[pick] for state, pick in pairs if mdp.actions(state)}
