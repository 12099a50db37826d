"""Where one method stands: what it has proved, what waits, and what is lent to workers."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import TypeAlias

from bpd_exact.engine.bins import Tally
from bpd_exact.engine.interface import (
    Box,
    Budget,
    Computation,
    Method,
    Progress,
    Results,
    Search,
)

USUAL_UNIT = 0.25  # Seconds in a search's unit of work.
BRIEF_UNIT = 0.02  # Seconds in one that holds most of what is left, so that this is shared again.
FIRST_UNIT = 0.01  # Seconds in the first units, when there are too few boxes for all workers.


@dataclass(eq=False)
class BoxLedger:
    """One pass of a search. Every policy is settled or in exactly one box, at all times."""

    method: Search
    policies: int
    waiting: list[Box]
    settled: Tally = field(default_factory=Counter)
    lightest: int = 0  # Boxes of fewer policies are dropped: settled with the span that they have.
    lent: list[list[Box]] = field(default_factory=list)
    dropped: bool = False
    splits: int = 0

    @property
    def open(self) -> list[Box]:
        """The boxes that are not settled, whether they wait or are lent."""
        return [*self.waiting, *(box for boxes in self.lent for box in boxes)]

    @property
    def open_policies(self) -> int:
        return _policies(self.open)

    @property
    def done(self) -> float:
        """The share of the policies that is settled."""
        return 1 - self.open_policies / self.policies

    def lend(self, workers: int, seconds: float, elapsed: float) -> tuple[list[Box], Budget]:
        """Lend a fair share of the waiting boxes, for at most ``seconds``.

        Units begin short, and grow with the time ``elapsed`` since the workers began. Each does
        its lightest box first, which keeps the number of boxes low.
        """
        self.waiting.sort(key=lambda box: -box.policies)
        boxes = self.waiting[::workers]  # Heavy and light ones alike.
        self.lent.append(boxes)
        del self.waiting[::workers]
        holds_most = workers > 1 and _policies(boxes) > 4 * _policies(self.waiting)
        length = BRIEF_UNIT if holds_most else USUAL_UNIT
        return boxes, Budget(min(seconds, length, FIRST_UNIT + elapsed), self.lightest)

    def receive(self, boxes: list[Box], progress: Progress) -> None:
        """Take back lent boxes, as what a unit of work made of them."""
        if progress.tally.total() + _policies(progress.open) != _policies(boxes):
            raise RuntimeError("a unit of work lost or invented policies; please report this")
        self.lent.remove(boxes)
        self.settled.update(progress.tally)
        self.waiting += progress.open
        self.splits += progress.splits
        self.dropped |= progress.dropped

    def tally(self) -> Tally:
        """Every policy, in the narrowest span that is proved for it."""
        tally = self.settled.copy()
        for box in self.open:
            tally[box.span] += box.policies
        if tally.total() != self.policies:  # An exception may have cut an update short.
            raise RuntimeError("the count's record does not hold every policy exactly once")
        return tally


@dataclass(eq=False)
class StepLedger:
    """The steps of a computation. Once one proves too large, none is left waiting."""

    method: Computation
    waiting: list[int]
    results: Results = field(default_factory=dict)
    lent: list[list[int]] = field(default_factory=list)
    failed: bool = False

    @property
    def done(self) -> float:
        """The share of the steps that is finished."""
        return len(self.results) / self.method.steps

    def lend(self, workers: int, seconds: float, elapsed: float) -> tuple[list[int], Budget]:
        """Lend the next batch of steps, for at most ``seconds``."""
        batch = self.method.batch(workers)
        steps = self.waiting[:batch]
        self.lent.append(steps)
        del self.waiting[:batch]
        units = math.ceil(self.method.steps / batch)
        return steps, Budget(seconds, workers=min(workers, units))

    def receive(self, steps: list[int], results: Results | None) -> None:
        """Take back lent steps, with the results of those that ended, or None if none ever will."""
        self.lent.remove(steps)
        if results is None:
            self.failed = True
        else:
            self.results |= results
        unfinished = [step for step in steps if step not in self.results]
        self.waiting = [] if self.failed else sorted(unfinished + self.waiting)

    def tally(self) -> Tally:
        """What the finished steps prove."""
        return self.method.tally(self.results)


Ledger: TypeAlias = BoxLedger | StepLedger


def new_ledger(method: Method, policies: int) -> Ledger:
    """The ledger of a method that has not begun, on a system of weight ``policies``."""
    if isinstance(method, Computation):
        return StepLedger(method, list(range(method.steps)))
    assert isinstance(method, Search)
    return BoxLedger(method, policies, [Box((), policies, (0, method.bins.last))])


def _policies(boxes: list[Box]) -> int:
    return sum(box.policies for box in boxes)
