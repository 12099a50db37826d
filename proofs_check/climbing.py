"""Climb from a tight case towards a counterexample, by small random edits of its model.

Hypothesis can only climb among the cases that it drew. This starts from those of any stage.
"""

import math
import random
from collections.abc import Callable, Sequence
from fractions import Fraction

from proofs_check import picks
from proofs_check.case import Case
from proofs_check.comparison import Exact
from proofs_check.families import MAX_POLICIES
from proofs_check.statement import Claim, Trial
from proofs_check.strategies import GAMMAS, REWARDS, Limits
from proofs_check.tables import END, Outcome, Table, thresholds

CHEAP = 16  # A model with more policies gets proportionally fewer steps.
REDRAWS = 1 / 3  # The share of the steps that change a pick, if there are any, and not the model.


def climb(
    claim: Claim,
    trial: Trial,
    margin: Exact,
    limits: Limits,
    steps: float,
    rng: random.Random,
    test: Callable[[Trial], Exact | None],
) -> None:
    """``test`` gives a trial's least margin, or None to stop. An edit is kept if it is tighter, or
    as tight and no larger."""
    assert trial.case
    case = trial.case
    table, taus = _table(trial), sorted(thresholds(case))
    height = Fraction(sum(tau < case.tau for tau in taus), len(taus) - 1)
    while steps > 0:
        if trial.picks and rng.random() < REDRAWS:
            edit, moved, tried = table, case, height
            picker = picks.with_one_redrawn(trial.picks, rng)
        else:
            edit = _edited(table, limits, rng)
            if not limits.admit(edit) or edit.policies > MAX_POLICIES:
                steps -= 1 / CHEAP
                continue
            moved, tried = _placed(Case(edit.mdp(), 0), case.order, height, rng)
            picker = picks.carried(trial.picks, edit.renaming() if trial.picks else {})
        steps -= max(edit.policies / CHEAP, 1)
        candidate = claim.trial(moved, trial.parameters, picker)
        if (found := test(candidate)) is None:
            return
        if found < math.inf and (found, edit.policies) <= (margin, table.policies):
            trial, case, margin, height = candidate, moved, found, tried
            table = _table(trial) if trial.picks else edit


def _table(trial: Trial) -> Table:
    assert trial.case
    table = Table.of(trial.case.mdp)
    return table.traced(trial.case.mdp) if trial.picks else table


def _placed(
    model: Case, order: Sequence[str], height: Fraction, rng: random.Random
) -> tuple[Case, Fraction]:
    """Give an edited model an order and a threshold, most often like those before the edit.

    A threshold's height is its rank among the model's thresholds, from 0 to 1.
    """
    taus = sorted(thresholds(model))
    if set(order) != set(model.order) or rng.random() < 0.1:
        order = rng.sample(model.order, len(model.order))
    height = Fraction(rng.random()) if rng.random() < 0.25 else min(height, Fraction(1))
    return model.at(taus[round(height * (len(taus) - 1))], order=order), height


def _edited(table: Table, limits: Limits, rng: random.Random) -> Table:
    """Change an outcome, most often, or else add or drop a part of the model."""
    n, rewards = len(table.states), limits.rewards or REWARDS
    s = rng.randrange(n)
    a = rng.randrange(len(table.states[s]))
    action = table.states[s][a]
    i = rng.randrange(len(action))
    old, others = action[i], action[:i] + action[i + 1 :]
    new = Outcome(rng.randrange(END, n), rng.choice(rewards), old.weight)
    grown = table._replace(states=(*table.states, rng.choice(table.states)))
    edits = [
        *[table.with_action(s, a, (*others, old._replace(next=new.next)))] * 3,
        *[table.with_action(s, a, (*others, old._replace(reward=new.reward)))] * 3,
        table.with_action(s, a, (*others, new)),
        table.with_action(s, a, (*action, new)),
        table.with_action(s, a, others or (new,)),
        table.with_action(s, a, (*others, old._replace(weight=2 * old.weight))),
        table.with_action(s, a, action, (new,)),
        table.with_action(s, a),
        grown.with_action(s, a, (*others, old._replace(next=n))),
        table._replace(gamma=rng.choice(limits.gammas or GAMMAS)),
    ]
    return rng.choice(edits)
