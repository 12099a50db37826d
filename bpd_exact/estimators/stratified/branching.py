"""Where to split a box. These are heuristics: any split into two boxes would be correct.

The *flow* of a state is how often the box's best policies visit it. A choice is split into its
best picks and the rest. That settles most where the flow is high and the rest are many and poor.
"""

from typing import NamedTuple

import numpy as np

from bpd_exact.estimators.bounds.kernels import (
    START,
    FlatModel,
    Numbers,
    Workspace,
    moves_of,
    row_ceiling,
)
from bpd_exact.runtime.jit import inlined
from bpd_exact.solving.floats import Flags, Floats

NEAR_TIE = 0.035  # Picks whose ceilings differ by less than this share count as equally good.
FLOW_SWEEPS = 20
NEGLIGIBLE_FLOW = 0.001  # As a share of what the start sends to a state, on average.
# A poor pick may close a cycle. A score adds this share of the stake, up to so many times the loss.
CYCLE_STAKE, CYCLE_LOSSES = 0.1, 3
FORCED = 1000  # The bonus of a split whose poorer half is expected to be settled at once.


class Ratings(NamedTuple):
    """What ``rate_choices`` finds. A choice's picks are held at the rows of its first member."""

    scores: Floats  # [choice]: how useful it is to split. Only a positive score counts.
    harmless: Flags  # [choice]: whether its preferred picks leave the ceilings as they are.
    preferred: Flags  # [row]
    losses: Floats  # [row]: the gaps of this pick in all members, weighted by their flows.
    gaps: Floats  # [row]: how far its ceiling is below that of the state's best row.
    route_ends: Numbers  # [state]: its flow takes the routes from its first move up to here.
    route_targets: Numbers  # [move]
    route_shares: Floats  # [move]
    flow: Floats  # [state]
    arriving: Floats  # [state]: flow that is not yet passed on.


def ratings_for(model: FlatModel) -> Ratings:
    choices, rows, states = len(model.first_member) - 1, len(model.rewards), len(model.choice_of)
    return Ratings(
        scores=np.zeros(choices),
        harmless=np.zeros(choices, np.bool_),
        preferred=np.zeros(rows, np.bool_),
        losses=np.zeros(rows),
        gaps=np.zeros(rows),
        route_ends=np.zeros(states, np.uint32),
        route_targets=np.zeros(len(model.moves), np.uint32),
        route_shares=np.zeros(len(model.moves)),
        flow=np.zeros(states),
        arriving=np.zeros(states),
    )


@inlined
def pick_rows(model: FlatModel, choice: int) -> tuple[int, int]:
    """The range of rows that stand for the picks of a choice."""
    state = model.members[model.first_member[choice]]
    return model.first_row[state], model.first_row[state + 1]


@inlined
def rate_choices(
    model: FlatModel,
    allowed: Flags,
    ceilings: Floats,
    slack: float,
    ratings: Ratings,
    scratch: Workspace,
) -> None:
    """Score every choice of a box whose start's ceiling is ``slack`` above the threshold."""
    _find_flow(model, allowed, ceilings, ratings, scratch)
    for choice in range(len(ratings.scores)):
        ratings.scores[choice] = 0.0
        begin, end = pick_rows(model, choice)
        stake, reached = 0.0, False
        for member in range(model.first_member[choice], model.first_member[choice + 1]):
            state = model.members[member]
            flow = ratings.flow[state]
            if flow:
                stake += flow * abs(ceilings[state])
                for row in range(begin, end):
                    earlier = ratings.losses[row] if reached else 0.0
                    gap = ratings.gaps[row - begin + model.first_row[state]]
                    ratings.losses[row] = earlier + flow * gap
                reached = True
        if reached:
            _rate_choice(model, allowed, choice, stake, slack, ratings)
            scratch.work[0] += 12


@inlined
def _rate_choice(
    model: FlatModel, allowed: Flags, choice: int, stake: float, slack: float, ratings: Ratings
) -> None:
    """Mark the picks that lose least, and score the split. ``stake`` is the most it could lose."""
    begin, end = pick_rows(model, choice)
    least, most = np.inf, 0.0
    for row in range(begin, end):
        if allowed[row]:
            least, most = min(least, ratings.losses[row]), max(most, ratings.losses[row])
    if most <= least:
        return
    cut = least + min(NEAR_TIE * stake, (most - least) / 2)
    total, rest, loss = 0.0, 0.0, np.inf  # The loss is that of the best of the rest.
    for row in range(begin, end):
        if allowed[row]:
            total += model.shares[row]
            ratings.preferred[row] = ratings.losses[row] <= cut and ratings.losses[row] < most
            if not ratings.preferred[row]:
                rest += model.shares[row]
                loss = min(loss, ratings.losses[row])
    if rest < total:
        score = rest / total * (loss + min(CYCLE_STAKE * stake, CYCLE_LOSSES * loss))
        ratings.scores[choice] = FORCED * score if loss >= slack else score
    ratings.harmless[choice] = least == 0 and not model.horizon


@inlined
def _find_flow(
    model: FlatModel, allowed: Flags, ceilings: Floats, ratings: Ratings, scratch: Workspace
) -> None:
    """Send one unit of flow from the start along the best rows, roughly."""
    flow, arriving = ratings.flow, ratings.arriving
    states, work = len(flow), 0
    for state in range(states):
        flow[state] = arriving[state] = 0.0
    arriving[START] = 1.0
    negligible = NEGLIGIBLE_FLOW / max(model.first_move[START + 1], 1)
    for sweep in range(FLOW_SWEEPS):
        before = work
        for i in range(states):
            state = states - 1 - i if sweep % 2 else i
            amount = arriving[state]
            if amount <= negligible:
                continue
            if not flow[state]:
                _route(model, allowed, ceilings, state, ratings)
                work += 3 * moves_of(model, state)
            flow[state] += amount
            arriving[state] = 0.0
            for route in range(model.first_move[model.first_row[state]], ratings.route_ends[state]):
                arriving[ratings.route_targets[route]] += amount * ratings.route_shares[route]
                work += 1
        if work == before:
            break
        work += states // 2
    scratch.work[0] += work + 4 * states


@inlined
def _route(
    model: FlatModel, allowed: Flags, ceilings: Floats, state: int, ratings: Ratings
) -> None:
    """Find the gaps of a state's rows, and share its flow among those that are nearly best."""
    begin, end = model.first_row[state], model.first_row[state + 1]
    gaps, best = ratings.gaps, -np.inf
    for row in range(begin, end):
        gaps[row] = row_ceiling(model, row, ceilings, 1.0) if allowed[row] else -np.inf
        best = max(best, gaps[row])
    near = NEAR_TIE * abs(best) if best < np.inf else 0.0
    total = 0.0
    for row in range(begin, end):
        gaps[row] = best - gaps[row] if gaps[row] < best else 0.0
        total += model.shares[row] if gaps[row] <= near else 0.0
    route = np.int64(model.first_move[begin])
    for row in range(begin, end):
        if gaps[row] <= near:
            share = model.shares[row] / total
            for move in range(model.first_move[row], model.first_move[row + 1]):
                ratings.route_targets[route] = model.targets[move]
                ratings.route_shares[route] = share * model.moves[move]
                route += 1
    ratings.route_ends[state] = route


@inlined
def nearest_open_choice(
    model: FlatModel, allowed: Flags, ratings: Ratings, scratch: Workspace
) -> int:
    """The choice nearest to the start that has several picks left, with its first preferred.

    The result is -1 only if no policy of the box reaches one, so that all have the same value.
    """
    queue, queued = scratch.queue, scratch.queued
    queue[0] = START
    count, done, found = 1, 0, -1
    while done < count and found < 0:
        state, rows = queue[done], 0
        for row in range(model.first_row[state], model.first_row[state + 1]):
            if allowed[row]:
                rows += 1
                for move in range(model.first_move[row], model.first_move[row + 1]):
                    if not queued[model.targets[move]]:
                        queued[model.targets[move]] = True
                        queue[count] = model.targets[move]
                        count += 1
        if rows > 1:
            found = model.choice_of[state]
        done += 1
    for state in queue[:count]:
        queued[state] = False
    scratch.work[0] += 10 * count

    if found >= 0:
        ratings.harmless[found] = False
        begin, end = pick_rows(model, found)
        first = True
        for row in range(begin, end):
            ratings.preferred[row] = first
            first &= not allowed[row]
    return found
