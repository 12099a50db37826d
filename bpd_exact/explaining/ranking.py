"""The highest or the lowest distinct values, with a policy for each."""

import contextlib
import heapq
import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.engine import timed
from bpd_exact.engine.bins import ABOVE, BELOW, EQUAL
from bpd_exact.engine.members import Picked
from bpd_exact.engine.subsets.boxes import Bound, BoxSpace
from bpd_exact.engine.subsets.choosing import subset_of
from bpd_exact.explaining.arguments import at_least_one
from bpd_exact.explaining.ranks import Ranks
from bpd_exact.model.space import Model, space_of
from bpd_exact.numbers.rationals import Value
from bpd_exact.results.count import Count
from bpd_exact.runtime.deadline import Deadline, Stopped, check, stage
from bpd_exact.runtime.errors import Interrupted

# The best-first search leaves the next value to counts once it has met one of these limits.
TIED_BOXES = 200  # BoxSpace that have the last value found.
TIED_PATHS = 4  # Such boxes in a deterministic model, where ties are many and counts are quick.
OPEN_BOXES = 20_000  # Splits with no new value, where bounds are not attained, as under groups.


@dataclass(frozen=True)
class RankedValue:
    """A value, one ``policy`` that has it, and how many ``policies`` do.

    ``probability`` is their share of the space, by the prior if there is one. Both numbers are
    None if time ran out before they were counted.
    """

    value: Value
    policy: dict[str, str]
    policies: int | None = None
    probability: Fraction | None = None


def ranked_values(
    mdp: Model,
    k: int,
    *,
    worst: bool = False,
    time_limit: float | None = None,
    jobs: int | None = None,
    memory_limit: float | None = None,
) -> list[RankedValue]:
    """The ``k`` highest distinct values, or the lowest, in order; fewer if there are no more.

    After ``time_limit`` seconds it returns those found so far, with ``policies`` None.

    >>> from bpd_exact import MDP
    >>> bandit = MDP([("s", arm, "s", 1, arm % 3) for arm in range(4)], gamma=0, start="s")
    >>> [(int(r.value), r.policy, r.policies) for r in ranked_values(bandit, 2, worst=True)]
    [(0, {'s': '0'}, 2), (1, {'s': '1'}, 1)]
    """
    found: list[RankedValue] = []
    at_least_one(k, "k")
    with Deadline(time_limit) as deadline, contextlib.suppress(Stopped):
        rank_values(BoxSpace(space_of(mdp), jobs, memory_limit), k, not worst, found)
    if deadline.reason:
        raise Interrupted
    return found


def rank_values(boxes: BoxSpace, k: int, best: bool, into: list[RankedValue]) -> None:
    """Add the values to a list, and then their counts. ``Stopped`` leaves what was found."""
    with stage(f"finding the {'best' if best else 'worst'} values"):
        for value, box in itertools.islice(_distinct(boxes, best), k):
            into.append(RankedValue(value, boxes.policy(box)))
    places = [_place(boxes, each.value) for each in into]
    taus = [tau for tau, _ in places]
    by_prior = boxes.count(taus)
    uniformly = by_prior
    if boxes.space.weight != boxes.space.policies:
        equal_weights = {name: dict.fromkeys(some, 1) for name, some in boxes.allowed({}).items()}
        uniformly = boxes.count(taus, equal_weights)
    for i, (_, bin) in enumerate(places):
        if not (by_prior[i].exact and uniformly[i].exact):
            raise Stopped("counting the policies of each value")
        policies = int(_share(uniformly[i], bin) * boxes.space.policies)
        into[i] = replace(into[i], policies=policies, probability=_share(by_prior[i], bin))


def _place(boxes: BoxSpace, value: Value) -> tuple[Fraction, int]:
    """A threshold, and its bin that holds just this value."""
    if isinstance(value, Fraction):
        return value, EQUAL
    return boxes.finite(value), ABOVE if value > 0 else BELOW


def _share(count: Count, bin: int) -> Fraction:
    """The share of an exact count's policies in the bin BELOW, EQUAL or ABOVE."""
    by_bin = [count.below, count.equal, count.above]
    return Fraction(by_bin[bin], count.total)


def _distinct(boxes: BoxSpace, best: bool) -> Iterator[tuple[Value, Picked]]:
    """Each distinct value from one end, with a box whose policies have it.

    A best-first search gives the values for as long as it can, and counts give the rest.
    """
    last: Value | None = None
    if not timed.applies(boxes.space):  # There, counts are far quicker than solves.
        for last, box in _best_first(boxes, best):
            yield last, box
    ranks = Ranks(boxes)
    value: Value | None
    if last is None:
        end_rank = boxes.weights.total if best else 1
        value = ranks.find(end_rank)
    else:
        value = ranks.after(last, best)
    while value is not None:
        tau, bin = _place(boxes, value)
        tied = subset_of(boxes, boxes.count([tau]), bin)
        policy, _ = tied.draw(random.Random(0))
        yield value, policy
        value = ranks.after(value, best)


class _Entry(NamedTuple):
    """A box in the heap of a best-first search."""

    key: Value  # The bound, with the sign that puts the most promising box first.
    order: int  # The latest goes first, so that equal bounds are searched depth first.
    box: Picked
    bound: Bound
    solved: bool  # Otherwise the bound is its parent's.


def _best_first(boxes: BoxSpace, best: bool) -> Iterator[tuple[Value, Picked]]:
    """Distinct values from one end, each with a box, by splitting the box with the best bound.

    The search ends early if it cannot get past a value.
    """
    heap: list[_Entry] = []
    orders = itertools.count(0, -1)

    def push(box: Picked, bound: Bound, solved: bool) -> None:
        key = -bound.value if best else bound.value
        heapq.heappush(heap, _Entry(key, next(orders), box, bound, solved))

    lowest, highest = boxes.ends
    push({}, highest if best else lowest, solved=True)
    most_ties = min(TIED_PATHS, TIED_BOXES) if boxes.deterministic else TIED_BOXES
    most_splits = OPEN_BOXES if boxes.space.coupled else math.inf
    last = None
    ties = 0  # Both are counted since the last value was found.
    splits = 0
    while heap and ties < most_ties and splits <= most_splits:
        check()
        _, _, box, bound, solved = heapq.heappop(heap)
        if not (solved and bound.tight):  # A quick bound comes first, and then a tight one.
            push(box, boxes.bound(box, best, bound.rows, tight=solved), solved=True)
            continue
        choices = boxes.coupled.open_choices(box)
        if choices:
            splits += 1
            for child in _children(boxes, box, bound, choices[0]):
                push(*child)
        elif bound.value == last:
            ties += 1
        else:
            last = bound.value
            ties = splits = 0
            yield last, box


def _children(
    boxes: BoxSpace, box: Picked, bound: Bound, choice: int
) -> list[tuple[Picked, Bound, bool]]:
    """Each child with its parent's bound, and whether it attains that. One that does is last."""
    attaining = None
    if bound.rows:
        states = boxes.coupled.members[choice]
        picks = {bound.rows[state] for state in states}
        if len(picks) == 1:
            (attaining,) = picks
        rows = list(bound.rows)
        for state in states:
            rows[state] = 0  # In a child, these states have one row.
        bound = bound._replace(rows=rows)
    children = boxes.children(box, choice)
    attaining_last = sorted(enumerate(children), key=lambda each: each[0] == attaining)
    return [(child, bound, pick == attaining) for pick, child in attaining_last]
