"""The value at a given rank, by counts that close in on it and a listing of what is left."""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from bpd_exact.engine.count import possible_values
from bpd_exact.engine.members import Picked
from bpd_exact.engine.methods.parts.listing import distribution
from bpd_exact.engine.subsets.boxes import Boxes
from bpd_exact.engine.subsets.choosing import subset_of
from bpd_exact.explaining.aiming import HALF, interpolated, near, simplest, spaced
from bpd_exact.numbers.rationals import Value
from bpd_exact.results.count import Count
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import Deadline, Stopped, check, current, stage

BETWEEN = 2  # The bin between two thresholds.
ENUMERATED = 1 << 13  # So few distinct policies are listed at once.
TAIL = 10**6  # A rank this near an end is approached from there, where counts are quickest.
CHEAP = 0.05  # Seconds. A count so quick is mostly preparation, and takes more thresholds.
SOLVE_SECONDS, LISTED = 1e-3, (24, 2000)  # A listing is to cost about as much as a count.
MAZE_VALUES, MAZE_BATCH = 10_000, 16


class Point(NamedTuple):
    """The weights that are proved at a threshold."""

    tau: Fraction
    most_below: int
    least_bad: int
    most_bad: int
    method: str | None  # That of an exact count.

    def counted(self, total: int) -> Count:
        below, bad = self.most_below, self.most_bad
        return Count(self.tau, below, bad - below, total - bad, method=self.method or "")


class Ranks:
    """With the policies in rising order of value, each takes up as many ranks as it weighs.

    What one question finds out is kept for the next.
    """

    def __init__(self, boxes: Boxes) -> None:
        self._boxes, self._total = boxes, boxes.weights.total
        self._points: dict[Fraction, Point] = {}
        self._seconds, self._tried = 0.0, list[Fraction]()  # Of the last count.
        self._pivots: list[Fraction] = []  # Values of policies, at which nothing is counted yet.
        with stage("finding the worst and the best value"):
            self._worst, self._best = (end.value for end in boxes.ends)
        infinite = math.inf in (-self._worst, self._best)
        self._far: Value = boxes.beyond_finite if infinite else math.inf

    def bounds(self, rank: int) -> tuple[Value, Value]:
        """What is proved of the least value that the weight ``rank`` or more do not exceed."""
        low, high = self._bracket(rank)
        if high and high.most_below < rank:
            return high.tau, high.tau
        least = max(self._worst, low.tau) if low else self._worst
        most = min(self._best, high.tau) if high else self._best
        return math.inf if least >= self._far else least, -math.inf if most <= -self._far else most

    def find(self, rank: int) -> Value:
        """That value. If this is stopped, ``bounds`` has what was proved."""
        if not self._points:
            self._enumerate()
        counting, listing_after, stuck, self._tried = 0.0, 0.0, False, []
        before = 2 * self._total
        width: Value = math.inf
        while (ends := self.bounds(rank))[0] < ends[1]:
            check()
            low, high = self._bracket(rank)
            inside = (high.most_below if high else self._total) - (low.least_bad if low else 0)
            was_stuck, stuck = stuck, 8 * inside > 7 * before
            missed = 2 * _width(*ends) > width
            before, width = inside, _width(*ends)
            most = int(min(max(self._seconds / SOLVE_SECONDS, LISTED[0]), LISTED[1]))
            few = self._policies(inside) <= most
            if low and high and low.method and high.method and (few or (stuck and was_stuck)):
                if few or counting >= listing_after:
                    listing_after = 2 * counting
                    self._list(low, high, 2 * most if few else LISTED[0], max(2 * counting, 1))
                if self._bracket(rank) != (low, high):
                    continue
            self._count(self._thresholds(rank, *ends, stuck, missed))
            counting += self._seconds
        return ends[0]

    def after(self, value: Value, falling: bool) -> Value | None:
        """The next lower or higher value of a policy, if there is one."""
        tau = self._boxes.finite(value)
        if not (tau in self._points and self._points[tau].method):
            self._learn(self._boxes.count([tau]))
            check()
        point = self._points[tau]
        if isinstance(value, float) and (value < 0) == falling:
            return None
        rank = point.most_below if falling else point.most_bad + 1
        return self.find(rank) if 0 < rank <= self._total else None

    def _bracket(self, rank: int) -> tuple[Point | None, Point | None]:
        """The highest point that is proved to lie below the value, and the lowest that is not."""
        points = self._points.values()
        low = max((point for point in points if point.most_bad < rank), default=None)
        return low, min((point for point in points if point.least_bad >= rank), default=None)

    def _policies(self, weight: int) -> Fraction:
        return Fraction(weight * self._boxes.weights.distinct, self._total)

    def _thresholds(
        self, rank: int, least: Value, most: Value, stuck: bool, missed: bool
    ) -> list[Fraction]:
        low, high = self._bracket(rank)
        if undecided := [tau for tau in self._tried if least < tau < most]:
            sides = (
                (self._boxes.finite(least), undecided[0]),
                (undecided[-1], self._boxes.finite(most)),
            )
            return [near(a, b, HALF, HALF / 4) for a, b in sides if a < b]
        falling = least <= -self._far or (not low and (self._total - rank) * TAIL < self._total)
        rising = most >= self._far or (not high and rank * TAIL < self._total)
        if falling and self._best < math.inf:
            return self._outwards(Fraction(self._best), Fraction(most), least, stuck)
        if rising and self._worst > -math.inf:
            return self._outwards(Fraction(self._worst), Fraction(least), most, stuck)
        least, most = Fraction(least), Fraction(most)
        if values := self._maze_values_within(least, most):
            return values
        many, aimed = self._seconds < CHEAP and bool(self._points), []
        even = spaced(least, most, 12 if many else 4)
        if stuck:  # Many policies may tie, at an end, at a pivot or at a short number.
            ends = [end for end in (least, most) if end not in self._points]
            return [*ends, *self._pivots, *even, simplest(least, most)]
        if low and high and not missed:
            ranks = low.most_bad, rank, high.most_below, self._total
            aimed = interpolated(least, most, ranks, self._policies(ranks[2] - ranks[0]), many)
        return aimed or even

    def _outwards(
        self, end: Fraction, reached: Fraction, limit: Value, stuck: bool
    ) -> list[Fraction]:
        """Go four times as far from an end as before, but not past the limit."""
        farthest = self._boxes.finite(limit)
        if values := self._maze_values_within(*sorted([reached, farthest])):
            values.sort(key=lambda value: abs(value - end))
            return values[: max(MAZE_BATCH, 3 * len(self._points))]
        whole = abs(farthest - end)
        first = (
            min(whole / 256, max(abs(end), Fraction(1)))
            if abs(farthest) == self._far
            else whole / 4096
        )
        place = max(4 * abs(reached - end), first) / whole
        tau = near(end, farthest, place, place / 8) if place < HALF else farthest
        if tau in self._points:
            tau = near(reached, farthest, HALF, HALF / 4)
        return [tau, farthest] if stuck and isinstance(limit, float) else [tau]

    def _maze_values_within(self, least: Fraction, most: Fraction) -> list[Fraction]:
        return [v for v in self._maze_values if least <= v <= most and v not in self._points]

    @cached_property
    def _maze_values(self) -> list[Fraction]:
        boxes = self._boxes
        if not boxes.deterministic or boxes.weights.distinct <= ENUMERATED:
            return []
        return in_thread(possible_values, boxes.space, MAZE_VALUES, boxes.memory_limit) or []

    def _count(self, thresholds: Iterable[Fraction]) -> None:
        """Under a time limit, a count that may not end leaves time for others."""
        began, self._tried = time.monotonic(), sorted(set(thresholds))
        with Deadline(current().share(1 / 3)):
            self._learn(self._boxes.count(self._tried))
        self._seconds, self._pivots = time.monotonic() - began, []

    def _learn(self, counts: Iterable[Count]) -> None:
        for count in counts:
            below = Fraction(count.below + count.undecided, count.total) * self._total
            least, most = (share * self._total for share in count.bpd_bounds)
            weights = math.ceil(below), math.floor(least), math.ceil(most)
            if count.exact or count.tau not in self._points:
                self._points[count.tau] = Point(
                    count.tau, *weights, count.method if count.exact else None
                )

    def _learn_values(self, weights: Mapping[Value, int], below: int, method: str) -> None:
        """Take in every value of some range, under which lies the weight ``below``."""
        points = {}
        for value, weight in sorted(weights.items()):
            if isinstance(value, Fraction):
                points[value] = Point(value, below, below + weight, below + weight, method)
            else:
                tau, bad = self._boxes.finite(value), below + weight * (value < 0)
                points[tau] = Point(tau, bad, bad, bad, method)
            below += weight
        self._points |= points

    def _enumerate(self) -> None:
        system = self._boxes.coupled.relaxed
        few = not self._boxes.space.coupled and self._boxes.weights.distinct <= ENUMERATED
        if few and (found := distribution(system, 4 * ENUMERATED)):
            self._learn_values({system.public(v): n for v, n in found.items()}, 0, "values")

    def _list(self, low: Point, high: Point, most: int, seconds: float) -> None:
        """Work out every value between two points, or failing that some to count at."""
        found: Counter[Value] = Counter()
        left = high.most_below - low.most_bad
        with contextlib.suppress(Stopped), Deadline(seconds):
            counts = [point.counted(self._total) for point in (low, high)]
            cover = subset_of(self._boxes, counts, BETWEEN).cover()
            for value, weight in islice(self._values(cover, low.tau, high.tau), most):
                found[value] += weight
                if not (left := left - weight):
                    return self._learn_values(found, low.most_bad, high.method or "")
        self._pivots = [self._boxes.finite(value) for value, _ in found.most_common(2)]
        return None

    def _values(
        self, cover: Iterable[Picked], low: Fraction, high: Fraction
    ) -> Iterator[tuple[Value, int]]:
        """The values strictly between two numbers, each with the weight of some box that has it."""
        boxes = self._boxes
        for stack in ([box] for box in cover):
            while stack:
                check()
                if choices := boxes.coupled.open_choices(box := stack.pop()):
                    worst, best = (boxes.bound(box, side).value for side in (False, True))
                else:
                    worst = best = boxes.value(box)
                if worst == best and low < best < high:
                    yield best, boxes.weights.of_box(box)
                elif worst < high and best > low:
                    stack += boxes.children(box, choices[0])


def _width(least: Value, most: Value) -> Value:
    return math.inf if isinstance(least, float) or isinstance(most, float) else most - least
