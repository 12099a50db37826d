"""Noise and timed policies, as changes to the model."""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from bpd_exact.model.mdp import MDP, SINK, Outcome, OutcomeTable, pays_after_arrival, with_table
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import LimitExceeded
from bpd_exact.runtime.limits import check_size


def noisy(mdp: MDP, noise: Fraction) -> MDP:
    """The model where, with probability ``noise``, an action is redrawn from the state's own."""
    table: OutcomeTable = {}
    transitions = 0
    for state in mdp.states:
        rows = {action: mdp.outcomes(state, action) for action in mdp.actions(state)}
        redrawn = _mixed((noise / len(rows), row) for row in rows.values())
        transitions += len(rows) * len(redrawn)
        check_size(transitions=transitions)
        table[state] = {a: _mixed([(1 - noise, row), (1, redrawn)]) for a, row in rows.items()}
    return with_table(mdp, table)


def _mixed(rows: Iterable[tuple[Fraction | int, Iterable[Outcome]]]) -> tuple[Outcome, ...]:
    """The outcomes of taking each row with its probability."""
    check()
    shares: dict[tuple[str, Fraction], Fraction] = defaultdict(Fraction)
    for share, row in rows:
        for outcome in row:
            shares[outcome.next, outcome.reward] += share * outcome.probability
    return tuple(Outcome(state, p, reward) for (state, reward), p in shares.items() if p)


def final_rewards(mdp: MDP) -> dict[str, Fraction]:
    """What states are worth once the horizon has passed: a target of ``reach`` still pays."""
    if not pays_after_arrival(mdp):
        return {}
    acting = (state for state in mdp.states if mdp.actions(state))
    rewards = {state: mdp.outcomes(state, mdp.actions(state)[0])[0].reward for state in acting}
    return {state: reward for state, reward in rewards.items() if reward}


def at_step(name: str, step: int) -> str:
    """The name of a state or a group at one step."""
    return f"{name}@{step}"


def before_step(name: str) -> str:
    """The state or group in a name that ``at_step`` gave."""
    return name.rpartition("@")[0]


def check_layers(mdp: MDP, horizon: int) -> None:
    """Refuse a model that would pass the limits on input once it is layered."""
    states = sum(bool(mdp.actions(state)) for state in mdp.states)
    try:
        check_size(states=states * horizon, transitions=sum(1 for _ in mdp.transitions()) * horizon)
    except LimitExceeded as error:
        raise LimitExceeded(
            f"timed policies (--timed) copy the model {horizon:,} times, and then {error}"
        ) from None


def layered(mdp: MDP, horizon: int) -> MDP:
    """A copy of each state for each step, from 0. Its stationary policies are the timed ones."""
    acting = {state: mdp.actions(state) for state in mdp.states if mdp.actions(state)}
    check_layers(mdp, horizon)
    final = final_rewards(mdp)

    def arrival(state: str, step: int) -> str:
        return at_step(state, step) if step < horizon and state in acting else SINK

    def later(outcome: Outcome, step: int) -> Outcome:
        state, probability, reward = outcome
        if step == horizon and state in final:
            reward += mdp.gamma * final[state]
        return Outcome(arrival(state, step), probability, reward)

    table: OutcomeTable = {}
    for step in range(horizon):
        for state, actions in acting.items():
            check()
            rows = {a: tuple(later(o, step + 1) for o in mdp.outcomes(state, a)) for a in actions}
            table[at_step(state, step)] = rows
    start: dict[str, Fraction] = defaultdict(Fraction)
    for state, share in mdp.start.items():
        start[arrival(state, 0)] += share
    return with_table(mdp, table | {SINK: {}}, start)
