"""The value at a given rank, by counts that close in on it and a listing of what is left."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from bpd_exact.engine.count import possible_values
from bpd_exact.engine.members import Picked
from bpd_exact.engine.methods.parts.listing import distribution
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.engine.subsets.choosing import subset_of
from bpd_exact.explaining.aiming import HALF, Bracket, interpolated, near, simplest, spaced
from bpd_exact.numbers.rationals import Value
from bpd_exact.results.count import Count
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import Deadline, Stopped, check, current, now, stage

BETWEEN = 2  # The bin between two thresholds.
ENUMERATED = 1 << 13  # A space with at most so many distinct policies has all its values listed.
TAIL = 10**6  # A rank within 1/TAIL of an end is approached from there, as counts are quick.
CHEAP = 0.05  # Seconds. A count so quick is mostly preparation, and takes more thresholds.
SOLVE_SECONDS = 1e-3  # For one policy. A listing is to cost about as much as a count.
FEWEST_LISTED, MOST_LISTED = 24, 2000  # Limits on the policies that one listing may solve.
MAZE_VALUES = 10_000  # The most possible values of a maze that are kept as thresholds to try.
MAZE_BATCH = 16  # The fewest of those that one count takes.


class ProvedPoint(NamedTuple):
    """Proved bounds on the weight below a threshold, and on the *bad* weight at or below it."""

    tau: Fraction
    most_below: int
    least_bad: int
    most_bad: int
    exact: bool

    def counted(self, total: int) -> Count:
        """An exact point as a count of policies of this total weight."""
        equal = self.most_bad - self.most_below
        return Count(self.tau, self.most_below, equal, total - self.most_bad)


class _Pace(NamedTuple):
    """How far the search for one rank has closed in, and how well its last step went."""

    inside: int  # The weight between the two points around the rank.
    width: Value  # The distance between the bounds on its value.
    stuck: bool = False  # The last step removed under an eighth of that weight.
    missed: bool = False  # The last step did not halve that distance.

    def after(self, inside: int, width: Value) -> "_Pace":
        """The pace after a step that leaves this weight inside, and bounds so far apart."""
        stuck = 8 * inside > 7 * self.inside
        missed = 2 * width > self.width
        return _Pace(inside, width, stuck, missed)


class Ranks:
    """The search for the values at given ranks. What it finds for one rank is kept for the next.

    With the policies in rising order of value, each takes up as many ranks as it weighs.
    """

    def __init__(self, boxes: BoxSpace) -> None:
        self._boxes = boxes
        self._total = boxes.weights.total
        self._points: dict[Fraction, ProvedPoint] = {}
        self._last_seconds = 0.0  # What the last count took.
        self._last_thresholds: list[Fraction] = []
        self._pivots: list[Fraction] = []  # Values of policies, at which nothing is counted yet.
        with stage("finding the worst and the best value"):
            self._worst, self._best = (end.value for end in boxes.ends)
        self._far: Value = math.inf  # Thresholds this large part infinite values from finite ones.
        if self._worst == -math.inf or self._best == math.inf:
            self._far = boxes.beyond_finite

    def bounds(self, rank: int) -> tuple[Value, Value]:
        """Proved bounds on the value at a rank. Ranks run from 1 to the total weight."""
        low, high = self._points_around(rank)
        if high and high.most_below < rank:
            return high.tau, high.tau
        least = max(self._worst, low.tau) if low else self._worst
        most = min(self._best, high.tau) if high else self._best
        if least >= self._far:
            least = math.inf
        if most <= -self._far:
            most = -math.inf
        return least, most

    def find(self, rank: int) -> Value:
        """The value at a rank. If this is stopped, ``bounds`` has what was proved."""
        if not self._points:
            self._enumerate()
        self._last_thresholds = []
        pace = _Pace(2 * self._total, math.inf)
        counting = 0.0  # The seconds spent on counts.
        next_listing = 0.0  # A search that is stuck lists again once counts have taken so long.
        while True:
            least, most = self.bounds(rank)
            if least >= most:
                return least
            check()
            low, high = self._points_around(rank)
            up_to_low = low.least_bad if low else 0
            below_high = high.most_below if high else self._total
            inside = below_high - up_to_low
            was_stuck = pace.stuck
            pace = pace.after(inside, _width(least, most))
            if low and high and low.exact and high.exact:
                affordable = self._affordable_listing()
                few = self._policies(inside) <= affordable
                if few or (pace.stuck and was_stuck and counting >= next_listing):
                    next_listing = 2 * counting
                    most_boxes = 2 * affordable if few else FEWEST_LISTED
                    self._list(low, high, most_boxes, seconds=max(2 * counting, 1))
                if self._points_around(rank) != (low, high):
                    continue
            self._count(self._next_thresholds(rank, least, most, pace))
            counting += self._last_seconds

    def after(self, value: Value, falling: bool) -> Value | None:
        """The next lower or higher value of a policy, if there is one."""
        end = -math.inf if falling else math.inf
        if value == end:
            return None
        tau = self._boxes.finite(value)
        if tau not in self._points or not self._points[tau].exact:
            self._learn(self._boxes.count([tau]))
            check()
        point = self._points[tau]
        rank = point.most_below if falling else point.most_bad + 1
        return self.find(rank) if 0 < rank <= self._total else None

    def _points_around(self, rank: int) -> tuple[ProvedPoint | None, ProvedPoint | None]:
        """The highest point that is proved to lie below the value, and the lowest that is not."""
        points = self._points.values()
        low = max((point for point in points if point.most_bad < rank), default=None)
        high = min((point for point in points if point.least_bad >= rank), default=None)
        return low, high

    def _policies(self, weight: int) -> Fraction:
        """About how many distinct policies have this weight together."""
        return Fraction(weight * self._boxes.weights.distinct, self._total)

    def _affordable_listing(self) -> int:
        """How many policies can be solved in about the time of the last count."""
        return int(min(max(self._last_seconds / SOLVE_SECONDS, FEWEST_LISTED), MOST_LISTED))

    def _next_thresholds(self, rank: int, least: Value, most: Value, pace: _Pace) -> list[Fraction]:
        """Where to count next, given bounds on the value at a rank."""
        undecided = [tau for tau in self._last_thresholds if least < tau < most]
        if undecided:  # Counts are easier towards the ends, so try half way to each.
            gaps = [
                (self._boxes.finite(least), undecided[0]),
                (undecided[-1], self._boxes.finite(most)),
            ]
            return [near(begin, end, HALF, HALF / 4) for begin, end in gaps if begin < end]
        low, high = self._points_around(rank)
        near_the_best = low is None and (self._total - rank) * TAIL < self._total
        if (least <= -self._far or near_the_best) and self._best < math.inf:
            return self._away_from(Fraction(self._best), Fraction(most), least, pace.stuck)
        near_the_worst = high is None and rank * TAIL < self._total
        if (most >= self._far or near_the_worst) and self._worst > -math.inf:
            return self._away_from(Fraction(self._worst), Fraction(least), most, pace.stuck)
        return self._between(rank, Fraction(least), Fraction(most), pace)

    def _between(self, rank: int, least: Fraction, most: Fraction, pace: _Pace) -> list[Fraction]:
        """Thresholds between finite bounds on the value at a rank."""
        possible = self._maze_values_within(least, most)
        if possible:
            return possible
        many = bool(self._points) and self._last_seconds < CHEAP
        even = spaced(least, most, 12 if many else 4)
        if pace.stuck:  # Many policies may tie, at an end, at a pivot or at a short number.
            ends = [end for end in (least, most) if end not in self._points]
            return [*ends, *self._pivots, *even, simplest(least, most)]
        low, high = self._points_around(rank)
        if low is None or high is None or pace.missed:
            return even
        ranks = Bracket(low.most_bad, rank, high.most_below, self._total)
        policies = self._policies(high.most_below - low.most_bad)
        return interpolated(least, most, ranks, policies, many) or even

    def _away_from(
        self, end: Fraction, reached: Fraction, limit: Value, stuck: bool
    ) -> list[Fraction]:
        """Thresholds four times as far from an end as those ``reached``, and not past the limit."""
        farthest = self._boxes.finite(limit)
        possible = self._maze_values_within(min(reached, farthest), max(reached, farthest))
        if possible:
            possible.sort(key=lambda value: abs(value - end))
            return possible[: max(MAZE_BATCH, 3 * len(self._points))]
        whole_way = abs(farthest - end)
        if abs(farthest) == self._far:  # The limit is infinite, and its distance says little.
            first_step = min(whole_way / 256, max(abs(end), Fraction(1)))
        else:
            first_step = whole_way / 4096
        place = max(4 * abs(reached - end), first_step) / whole_way
        tau = near(end, farthest, place, place / 8) if place < HALF else farthest
        if tau in self._points:
            tau = near(reached, farthest, HALF, HALF / 4)
        if stuck and isinstance(limit, float):  # The value may be infinite.
            return [tau, farthest]
        return [tau]

    def _maze_values_within(self, least: Fraction, most: Fraction) -> list[Fraction]:
        """Those of a maze's possible values in a range at which nothing is counted yet."""
        within = (value for value in self._maze_values if least <= value <= most)
        return [value for value in within if value not in self._points]

    @cached_property
    def _maze_values(self) -> list[Fraction]:
        """Every possible value, if one frontier sweep counts at them all, and otherwise none."""
        boxes = self._boxes
        if not boxes.deterministic or boxes.weights.distinct <= ENUMERATED:
            return []
        return in_thread(possible_values, boxes.space, MAZE_VALUES, boxes.memory_limit) or []

    def _count(self, thresholds: Iterable[Fraction]) -> None:
        """Count at some thresholds. Under a time limit, leave time for other counts."""
        began = now()
        self._last_thresholds = sorted(set(thresholds))
        with Deadline(current().share(1 / 3)):
            self._learn(self._boxes.count(self._last_thresholds))
        self._last_seconds = now() - began
        self._pivots = []

    def _learn(self, counts: Iterable[Count]) -> None:
        """Keep a point for each count. Bounds do not replace an earlier point."""
        for count in counts:
            if count.tau in self._points and not count.exact:
                continue
            may_be_below = Fraction(count.below + count.undecided, count.total)
            least_bpd, most_bpd = count.bpd_bounds
            self._points[count.tau] = ProvedPoint(
                count.tau,
                most_below=math.ceil(may_be_below * self._total),
                least_bad=math.floor(least_bpd * self._total),
                most_bad=math.ceil(most_bpd * self._total),
                exact=count.exact,
            )

    def _learn_values(self, weights: Mapping[Value, int], below: int) -> None:
        """Take in every value of some range, under which lies the weight ``below``."""
        points = {}
        for value, weight in sorted(weights.items()):
            tau = self._boxes.finite(value)
            up_to = below + weight
            if isinstance(value, Fraction):
                points[tau] = ProvedPoint(tau, below, up_to, up_to, exact=True)
            else:  # No policy ties at the threshold next to an infinite value.
                bad = up_to if value < 0 else below
                points[tau] = ProvedPoint(tau, bad, bad, bad, exact=True)
            below = up_to
        self._points |= points

    def _enumerate(self) -> None:
        """Learn every value at once, if there are few policies."""
        if self._boxes.space.coupled or self._boxes.weights.distinct > ENUMERATED:
            return
        system = self._boxes.coupled.relaxed
        found = distribution(system, 4 * ENUMERATED)
        if found:
            self._learn_values({system.public(value): n for value, n in found.items()}, 0)

    def _list(self, low: ProvedPoint, high: ProvedPoint, most_boxes: int, seconds: float) -> None:
        """Work out every value between two points, or failing that some pivots to count at."""
        found: Counter[Value] = Counter()
        missing = high.most_below - low.most_bad
        with contextlib.suppress(Stopped), Deadline(seconds):
            counts = [low.counted(self._total), high.counted(self._total)]
            cover = subset_of(self._boxes, counts, BETWEEN).cover()
            for value, weight in islice(self._values(cover, low.tau, high.tau), most_boxes):
                found[value] += weight
                missing -= weight
                if not missing:
                    self._learn_values(found, low.most_bad)
                    return
        self._pivots = [self._boxes.finite(value) for value, _ in found.most_common(2)]

    def _values(
        self, cover: Iterable[Picked], low: Fraction, high: Fraction
    ) -> Iterator[tuple[Value, int]]:
        """The values strictly between two numbers, each with the weight of some box that has it."""
        boxes = self._boxes
        for covering in cover:
            stack = [covering]
            while stack:
                check()
                box = stack.pop()
                choices = boxes.coupled.open_choices(box)
                if choices:
                    worst = boxes.bound(box, best=False).value
                    best = boxes.bound(box, best=True).value
                else:
                    worst = best = boxes.value(box)
                if worst == best and low < best < high:
                    yield best, boxes.weights.of_box(box)
                elif worst < high and best > low:
                    stack += boxes.children(box, choices[0])


def _width(least: Value, most: Value) -> Value:
    """The distance between two bounds. A value is a float only if it is infinite."""
    if isinstance(least, float) or isinstance(most, float):
        return math.inf
    return most - least
