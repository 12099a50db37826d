"""The compiled search of one round. It seeks the policies whose value exceeds a limit.

A *box* is the set of policies that take only some allowed rows. Its *mass* is its share of all
policies, times the round's rate. A box whose ceiling is at most the limit is discarded. Another is
split while its mass is large, and then stands for about that many drawn policies.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpd_exact.estimators.bounds.kernels import (
    START,
    FlatModel,
    Workspace,
    rank_policies,
    tighten,
)
from bpd_exact.estimators.stratified.branching import (
    Ratings,
    nearest_open_choice,
    pick_rows,
    rate_choices,
)
from bpd_exact.runtime.jit import inlined, kernel
from bpd_exact.solving.floats import Flags, Floats, Indices

LIGHT = 6  # A box of at most this mass is sampled, which costs less than to bound and split it.
TOLERANCE = 0.01  # Ceilings may lag by this share of the start's distance from the limit.


class Boxes(NamedTuple):
    """Some boxes, one at each index. Nothing else decides what becomes of a box."""

    masses: Floats
    streams: NDArray[np.uint64]  # The state of the box's own random numbers.
    allowed: Flags  # [box, row]
    ceilings: Floats  # [box, state]
    pending: Floats  # [box, state]: as ``tighten`` describes.


class Drawn(NamedTuple):
    """The policies that were drawn, each with what it adds to the round if it is sought."""

    policies: Indices  # [draw, choice]
    ranks: Indices  # 1 if it is sought, 0 if not, and -1 if floats cannot tell.
    certain: Floats  # The whole part of the mass of a box in which all policies behave alike.
    kept: Flags  # Whether it passed its keep-or-drop step.
    trials: Indices  # The number of keep-or-drop steps, for boxes that needed no draw too.


@kernel
def search(
    model: FlatModel,
    negated_floors: Floats,
    limits: Floats,
    boxes: Boxes,
    count: int,
    work: int,
    drawn: Drawn,
    ratings: Ratings,
    scratch: Workspace,
) -> tuple[int, int]:
    """Work on a stack of ``count`` boxes, until ``work`` is done or ``drawn`` is full.

    Return the numbers of boxes left and of policies drawn. The stack needs room for one more box
    for each time that a mass can halve. ``negated_floors`` are as in ``rank_policies``.
    """
    limit, draws = limits[0], 0
    while count and scratch.work[0] < work and draws + LIGHT < len(drawn.ranks):
        box, before = count - 1, draws
        allowed, own = boxes.allowed[box], boxes.ceilings[box]
        alike = False
        if boxes.masses[box] > LIGHT:
            tolerance = TOLERANCE * min(own[START] - limit, 1.0)
            tighten(model, allowed, own, boxes.pending[box], limit, tolerance, scratch)
            if own[START] <= limit:
                count -= 1
                continue
            rate_choices(model, allowed, own, own[START] - limit, ratings, scratch)
            choice = _best_choice(ratings)
            if choice < 0:
                choice = nearest_open_choice(model, allowed, ratings, scratch)
            if choice >= 0:
                count = 1 + _split_repeatedly(model, boxes, box, choice, ratings)
                continue
            alike = True
        draws = _sample(model, boxes, box, alike, drawn, draws)
        scratch.work[0] += (draws - before) * 2 * len(allowed) + len(own)
        policies, ranks = drawn.policies[before:draws], drawn.ranks[before:draws]
        rank_policies(model, own, negated_floors, limits, policies, ranks, scratch)
        count -= 1
    return count, draws


@inlined
def _best_choice(ratings: Ratings) -> int:
    best, highest = -1, 0.0
    for choice in range(len(ratings.scores)):
        if ratings.scores[choice] > highest:
            best, highest = choice, ratings.scores[choice]
    return best


@inlined
def _split_repeatedly(
    model: FlatModel, boxes: Boxes, box: int, choice: int, ratings: Ratings
) -> int:
    """Split the top box, and go on with its preferred half while the ratings still hold for that.

    Return the index of the new top box.
    """
    while choice >= 0:
        preferred_on_top = _split(model, boxes, box, choice, ratings.preferred)
        box += 1
        if not preferred_on_top or not ratings.harmless[choice] or boxes.masses[box] <= LIGHT:
            break
        ratings.scores[choice] = 0.0
        choice = _best_choice(ratings)
    return box


@inlined
def _split(model: FlatModel, boxes: Boxes, box: int, choice: int, preferred: Flags) -> bool:
    """Split the top box in two, the lighter half on top. Say whether that is the preferred one."""
    top = box + 1
    for row in range(len(model.rewards)):
        boxes.allowed[top, row] = boxes.allowed[box, row]
    for state in range(len(model.choice_of)):
        boxes.ceilings[top, state] = boxes.ceilings[box, state]
    for state in range(len(model.choice_of)):
        boxes.pending[top, state] = boxes.pending[box, state]

    begin, end = pick_rows(model, choice)
    ours = others = 0.0
    for row in range(begin, end):
        if boxes.allowed[box, row] and preferred[row]:
            ours += model.shares[row]
        elif boxes.allowed[box, row]:
            others += model.shares[row]
    preferred_on_top = ours <= others
    boxes.masses[top] = boxes.masses[box] * (min(ours, others) / (ours + others))
    boxes.masses[box] *= max(ours, others) / (ours + others)
    boxes.streams[top] = _random_bits(boxes, box)
    boxes.streams[box] = _random_bits(boxes, box)

    for member in range(model.first_member[choice], model.first_member[choice + 1]):
        state = model.members[member]
        boxes.pending[box, state] = boxes.pending[top, state] = np.inf
        for row in range(begin, end):
            loser = box if preferred[row] == preferred_on_top else top
            boxes.allowed[loser, row - begin + model.first_row[state]] = False
    return preferred_on_top


@inlined
def _sample(model: FlatModel, boxes: Boxes, box: int, alike: bool, drawn: Drawn, draws: int) -> int:
    """Draw policies that stand for a box's mass, from index ``draws`` on. Return the next index.

    Each whole unit of mass gets a policy, and the remainder gets one with that chance. If all the
    policies are ``alike``, one stands for all the units.
    """
    mass = boxes.masses[box]
    certain = np.floor(mass) if alike else 0.0
    mass -= certain
    while mass > 0 or certain:
        kept = _uniform(boxes, box) < mass
        if kept or certain:
            drawn.certain[draws], drawn.kept[draws] = certain, kept
            _draw_policy(model, boxes, box, drawn.policies[draws])
            draws += 1
        drawn.trials[0] += not alike
        mass, certain = mass - 1, 0.0
    return draws


@inlined
def _draw_policy(model: FlatModel, boxes: Boxes, box: int, picks: Indices) -> None:
    """Draw each choice's pick from those that the box allows, in proportion to their shares."""
    allowed = boxes.allowed[box]
    for choice in range(len(picks)):
        begin, end = pick_rows(model, choice)
        total = 0.0
        for row in range(begin, end):
            total += model.shares[row] if allowed[row] else 0.0
        point, passed, pick = total * _uniform(boxes, box), 0.0, 0
        for row in range(begin, end):
            pick = row - begin if allowed[row] & (passed <= point) else pick
            passed += model.shares[row] if allowed[row] else 0.0
        picks[choice] = pick


@inlined
def _uniform(boxes: Boxes, box: int) -> float:
    """A random multiple of 2^-53, at least 0 and below 1."""
    return float(np.int64(_random_bits(boxes, box) >> np.uint64(11))) * 2.0**-53


@inlined
def _random_bits(boxes: Boxes, box: int) -> np.uint64:
    """The next 64 bits of a box's stream, by the SplitMix64 generator of Steele, Lea and Flood."""
    boxes.streams[box] += np.uint64(0x9E3779B97F4A7C15)
    bits: np.uint64 = boxes.streams[box]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
