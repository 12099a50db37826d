"""The highest or the lowest distinct values, with a policy for each."""

import contextlib
import heapq
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.engine.bins import ABOVE, BELOW, EQUAL
from bpd_exact.engine.members import Picked
from bpd_exact.engine.subsets.boxes import Bound, Boxes
from bpd_exact.engine.subsets.choosing import subset_of
from bpd_exact.explaining.arguments import at_least_one
from bpd_exact.explaining.ranks import Ranks
from bpd_exact.model.space import Model, space_of
from bpd_exact.numbers.rationals import Value
from bpd_exact.results.count import Count
from bpd_exact.runtime.deadline import Deadline, Stopped, check, stage
from bpd_exact.runtime.errors import Interrupted

TIED_BOXES = 200  # After so many with one value, the next is found by counting.
TIED_PATHS = 4  # The same in a deterministic model, where ties are many and counts are quick.
OPEN_BOXES = 20_000  # The same where bounds are not attained, as under groups.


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
        rank_values(Boxes(space_of(mdp), jobs, memory_limit), k, not worst, found)
    if deadline.reason:
        raise Interrupted
    return found


def rank_values(boxes: Boxes, k: int, best: bool, into: list[RankedValue]) -> None:
    """Add the values to a list, and then their counts. ``Stopped`` leaves what was found."""
    with stage(f"finding the {'best' if best else 'worst'} values"):
        for value, box in itertools.islice(_distinct(boxes, best), k):
            into.append(RankedValue(value, boxes.policy(box)))
    places = [_place(boxes, each.value) for each in into]
    taus = [tau for tau, _ in places]
    weighed = counted = boxes.count(taus)
    if boxes.space.weight != boxes.space.policies:
        alike = {name: dict.fromkeys(some, 1) for name, some in boxes.allowed({}).items()}
        counted = boxes.count(taus, alike)
    for i, ((_, bin), *both) in enumerate(zip(places, weighed, counted, strict=True)):
        if not all(count.exact for count in both):
            raise Stopped("counting the policies of each value")
        probability, share = (_share(count, bin) for count in both)
        into[i] = replace(
            into[i], policies=int(share * boxes.space.policies), probability=probability
        )


def _place(boxes: Boxes, value: Value) -> tuple[Fraction, int]:
    """A threshold, and its bin that holds just this value."""
    return boxes.finite(value), EQUAL if isinstance(
        value, Fraction
    ) else ABOVE if value > 0 else BELOW


def _share(count: Count, bin: int) -> Fraction:
    return Fraction((count.below, count.equal, count.above)[bin], count.total)


def _distinct(boxes: Boxes, best: bool) -> Iterator[tuple[Value, Picked]]:
    last: Value | None = None
    for last, box in _best_first(boxes, best):
        yield last, box
    ranks = Ranks(boxes)
    value = (
        ranks.find(boxes.weights.total if best else 1) if last is None else ranks.after(last, best)
    )
    while value is not None:
        tau, bin = _place(boxes, value)
        yield value, subset_of(boxes, boxes.count([tau]), bin).draw(random.Random(0))[0]
        value = ranks.after(value, best)


class _Entry(NamedTuple):
    key: Value
    order: int  # The latest goes first, so that equal bounds are searched depth first.
    box: Picked
    bound: Bound
    solved: bool  # Otherwise the bound is its parent's.


def _best_first(boxes: Boxes, best: bool) -> Iterator[tuple[Value, Picked]]:
    """Always split the box with the best bound. It ends early if it cannot get past a value."""
    heap: list[_Entry] = []
    orders = itertools.count(0, -1)

    def push(box: Picked, bound: Bound, solved: bool = True) -> None:
        key = -bound.value if best else bound.value
        heapq.heappush(heap, _Entry(key, next(orders), box, bound, solved))

    push({}, boxes.ends[best])
    last, tied, split = None, 0, 0
    most = min(TIED_PATHS, TIED_BOXES) if boxes.deterministic else TIED_BOXES
    while heap and tied < most and not (boxes.space.coupled and split > OPEN_BOXES):
        check()
        _, _, box, bound, solved = heapq.heappop(heap)
        if not (solved and bound.tight):
            push(box, boxes.bound(box, best, bound.rows, tight=solved))
        elif choices := boxes.coupled.open_choices(box):
            split += 1
            members, rows = boxes.coupled.members[choices[0]], bound.rows
            taken = {rows[state] for state in members} if rows else set()
            hint = rows and [0 if state in members else row for state, row in enumerate(rows)]
            children = list(enumerate(boxes.children(box, choices[0])))
            for pick, child in sorted(children, key=lambda each: taken == {each[0]}):
                push(child, bound._replace(rows=hint), solved=taken == {pick})
        elif bound.value == last:
            tied += 1
        else:
            last, tied, split = bound.value, 0, 0
            yield last, box
