"""The best or the worst policy under groups or a stationary horizon, by branch and bound.

A *box* is the set of policies that make some picks. The search maximises, so for the worst policy
the rewards are negated on the way in, and the values on the way out. Independent parts are searched
on their own.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from bpd_exact.model.coupled import Coupled
from bpd_exact.numbers.rationals import Value, from_flint
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.coupled import CoupledValues
from bpd_exact.solving.reduction import coupled_parts, reduce_coupled

if TYPE_CHECKING:
    from bpd_exact.solving.relaxation import Relaxation, Relaxed

NEAR = Fraction(1, 10**6)  # Of the range of values: a bound so near the incumbent may be a tie.
HEAP_STATES = 10**7  # Once the waiting boxes times the states pass this, the search goes in depth.


class Incumbent(NamedTuple):
    """The best picks so far. They are worth at least ``value``, and no policy over ``bound``.

    When the worst policy is sought, read "at most" and "under".
    """

    value: Value
    bound: Value
    picks: list[int]


@dataclass(order=True)
class _Waiting:
    """A box that is yet to be studied. The least comes first."""

    rank: tuple[Value, int]
    bound: Value = field(compare=False)
    picks: dict[int, int] = field(compare=False)
    hint: "Relaxed | None" = field(compare=False)


def improving(coupled: Coupled, best: bool) -> Iterator[Incumbent]:
    """The incumbent after each box. In the end, its value and its bound are equal.

    The first needs no exact solve, and so its value may be only a bound.
    """
    small, reduced = reduce_coupled(coupled)
    if not best:
        small = replace(small, relaxed=small.relaxed.negated(), final=[-r for r in small.final])
    sign = 1 if best else -1
    parts = coupled_parts(small)
    searches = [_BranchAndBound(part).run() for part, _ in parts]
    for incumbents in _in_turn(searches):
        picks = [0] * len(coupled.weights)
        for (_, choices), own in zip(parts, incumbents, strict=True):
            for choice, pick in zip(choices, own.picks, strict=True):
                picks[reduced.states[choice]] = reduced.actions[choice][pick][0]
        value = _total([own.value for own in incumbents])
        bound = _total([own.bound for own in incumbents])
        yield Incumbent(sign * value, sign * bound, picks)


def _in_turn(searches: list[Iterator[Incumbent]]) -> Iterator[list[Incumbent]]:
    """The latest incumbent of every search, after each step of any."""
    latest = [next(search) for search in searches]
    yield latest
    unfinished = deque(enumerate(searches))
    while unfinished:
        place, search = unfinished.popleft()
        incumbent = next(search, None)
        if incumbent is not None:
            latest[place] = incumbent
            unfinished.append((place, search))
            yield latest


def _total(values: list[Value]) -> Value:
    """Infinite values have one sign. They are kept apart, as a fraction may not fit a float."""
    infinite = [value for value in values if isinstance(value, float)]
    return infinite[0] if infinite else sum(values, Fraction(0))


class _BranchAndBound:
    """Always studies the box with the highest bound, as long as the waiting boxes fit in memory."""

    def __init__(self, coupled: Coupled) -> None:
        self._coupled, self._values = coupled, CoupledValues(coupled)
        self._policy = dict.fromkeys(range(len(coupled.weights)), 0)  # The incumbent.
        self._value: Value = -math.inf
        self._estimate = -math.inf  # The best that floats have made of a whole policy.
        self._near = Fraction(0)
        self._relaxation: Relaxation | None = None
        self._heap: list[_Waiting] = []
        self._stack: list[_Waiting] = []
        self._ages = itertools.count(0, -1)

    def run(self) -> Iterator[Incumbent]:
        """The incumbent after each box."""
        public = self._coupled.relaxed.public
        low, high = map(public, self._values.bounds({}))
        yield self._incumbent(public(self._values.bounds(self._policy)[0]), high)
        sizes = [abs(end) for end in (low, high) if isinstance(end, Fraction)]
        self._near = NEAR * max(sizes, default=0)
        self._value = self._exact(self._policy)
        self._relaxation = _relaxation_of(self._values)
        self._wait({}, high, None)
        while self._stack or self._heap:
            check()
            bounds = [box.bound for box in [*self._stack, *self._heap[:1]]]
            yield self._incumbent(self._value, max(self._value, *bounds))
            box = self._stack.pop() if self._stack else heapq.heappop(self._heap)
            if box.bound > self._value:
                self._study(box)
            self._drop_beaten()
        yield self._incumbent(self._value, self._value)

    def _incumbent(self, value: Value, bound: Value) -> Incumbent:
        return Incumbent(value, bound, list(self._policy.values()))

    def _study(self, box: _Waiting) -> None:
        """Rule the box out, or take its one value, or split it."""
        picks, relaxation = box.picks, self._relaxation
        relaxed = relaxation.solve(picks, box.hint) if relaxation else None
        bound = min(box.bound, self._bound(picks, relaxed))
        if bound <= self._value:
            return
        free = self._coupled.open_choices(picks)
        if not free:
            self._consider(picks)
            return
        choice, order = free[0], list(range(len(self._coupled.weights[free[0]])))
        if relaxation and relaxed:
            choice, order, policy, estimate = relaxation.split(picks, relaxed, free)
            if estimate > self._estimate:
                self._estimate = estimate
                self._consider(policy)
        if isinstance(self._value, Fraction) and bound <= self._value + self._near:
            bound = self._exact(picks)
        if bound > self._value:
            for pick in reversed(order):
                self._wait(picks | {choice: pick}, bound, relaxed)

    def _bound(self, picks: dict[int, int], relaxed: "Relaxed | None") -> Value:
        if self._relaxation and relaxed:
            proved = self._relaxation.bound(picks, relaxed)
            if proved is not None:
                return from_flint(proved)
        return self._coupled.relaxed.public(self._values.bounds(picks)[1])

    def _exact(self, picks: dict[int, int]) -> Value:
        return self._coupled.relaxed.public(self._values.extreme(picks, best=True))

    def _consider(self, picks: dict[int, int]) -> None:
        """Make a box whose policies all have one value the incumbent, if that value is higher."""
        value = self._exact(picks)
        if value > self._value:
            self._value = value
            self._policy = dict.fromkeys(self._policy, 0) | picks

    def _wait(self, picks: dict[int, int], bound: Value, hint: "Relaxed | None") -> None:
        box = _Waiting((-bound, next(self._ages)), bound, picks, hint)
        if len(self._heap) * len(self._coupled.relaxed.rows) < HEAP_STATES:
            heapq.heappush(self._heap, box)
        else:
            self._stack.append(box)

    def _drop_beaten(self) -> None:
        if self._heap and self._heap[0].bound <= self._value:
            self._heap.clear()


def _relaxation_of(values: CoupledValues) -> "Relaxation | None":
    """Floats guide the search unless there is a horizon, or they would not repay their loading."""
    if values.coupled.horizon or values.small:
        return None
    from bpd_exact.solving.floats import FloatsFail
    from bpd_exact.solving.relaxation import Relaxation

    try:
        return Relaxation(values.coupled)
    except FloatsFail:
        return None
