"""What a counting method is. There are two kinds, which differ in their units of work.

A *search* splits boxes. A *box* is the set of policies that agree with some picks, and it is
settled once its span is a single bin. A *computation* has a fixed number of independent steps.
Threads, clusters and checkpoints all deal in boxes and steps.
"""

import contextlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple, Self, TypeAlias

from flint import fmpq

from bpd_exact.engine.bins import Bins, Span, Tally
from bpd_exact.engine.members import ChoiceWeights, Members, Pick, Picked
from bpd_exact.engine.memo import Memo
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import System
from bpd_exact.runtime.deadline import Deadline, Stopped, now
from bpd_exact.solving.completion import Optimum, optimum

FEW_POLICIES = 256  # Exact arithmetic on so many takes less time than loading compiled code.
QUICK_POLICIES = 1 << 14  # Any search ends quickly on so many distinct policies.

Picks: TypeAlias = tuple[Pick, ...]
"""The picks of a box, in the order in which they were made."""

Results: TypeAlias = dict[int, list[int]]
"""What each finished step of a computation gave."""


@dataclass(eq=False)
class Question:
    """The reduced system to count, with what several methods want to know about it."""

    system: System
    memory: int  # The bytes that a method's tables may take.
    coupled: Coupled | None = None  # If given, ``system`` has only its choices and their weights.

    def bins(self, thresholds: Sequence[fmpq]) -> Bins:
        """The bins into which some rising thresholds divide the system's values."""
        return Bins(thresholds, self.system.endless)

    @cached_property
    def memo(self) -> Memo:
        """The finished subtrees of all this question's searches, in half of the memory."""
        return Memo(self.memory // 2)

    @cached_property
    def best(self) -> Optimum:
        return optimum(self.system, best=True)

    @cached_property
    def worst(self) -> Optimum:
        return optimum(self.system, best=False)

    @cached_property
    def deterministic(self) -> bool:
        """Whether the start, and each row, moves to one state at most."""
        if len(self.system.start.moves) > 1:
            return False
        return all(len(row.moves) <= 1 for rows in self.system.rows for row in rows)


class Box(NamedTuple):
    """The policies that agree with some picks, their weight, and bins that hold their values."""

    picks: Picks
    policies: int
    span: Span
    tier: int = 0  # Raised by a method that found the box too close to call in floats.


class Budget(NamedTuple):
    """How far one unit of work may go."""

    seconds: float
    lightest: int = 0  # Undecided boxes of fewer policies are dropped, not split.
    probe: bool = False  # Split the box once and return its undecided children.
    workers: int = 1  # How many units share the memory.


@dataclass
class Progress:
    """What a unit of a search's work made of its boxes."""

    tally: Tally = field(default_factory=Counter)  # Settled and dropped boxes.
    open: list[Box] = field(default_factory=list)  # Unfinished boxes; the last is next in line.
    splits: int = 0  # How many boxes were split.
    dropped: bool = False  # Some undecided box was lighter than the budget's ``lightest``.


class Wanted(NamedTuple):
    """A request for the policies in one bin of some rising thresholds, for shares and draws.

    ``run`` has the workers search a box to its end, and yields what is settled from time to time.
    """

    thresholds: Sequence[fmpq]
    bin: int
    weights: ChoiceWeights
    run: Callable[["Search", Picked], Iterator[Tally]]
    patient: bool = False  # The method that is asked is a search, and is known to end.


class Method(ABC):
    """A way to count at the thresholds of ``bins``."""

    id: ClassVar[str]  # Checkpoints hold it, so it never changes, and nor do its units of work.
    name: str  # For people.
    threaded = False  # Whether it works without the interpreter's lock.
    exact = True  # Otherwise it gives only bounds.
    unit_bytes = 1  # The least memory that each unit of work needs.
    bins: Bins

    @classmethod
    @abstractmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator["Method"]:
        """Instances for those of the sorted thresholds to which the method applies.

        They depend on the arguments alone, and each is offered again for its own thresholds.
        """

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        """The policies of a bin as a set, if the method can hold them. It may raise ``TooLarge``.

        Unless the request is ``patient``, a method whose cost is unknown gives up early.
        """
        return None

    @classmethod
    def possible_values(cls, question: Question) -> list[fmpq] | None:
        """Rising numbers that include every finite value, if the method can list them at once.

        A method that gives them can count at them all for about the cost of one threshold.
        """
        return None

    @classmethod
    def offer_for_all(cls, question: Question, thresholds: Sequence[fmpq]) -> Self | None:
        """The offer that covers all these thresholds, if there is one."""
        for method in cls.offers(question, thresholds):
            if isinstance(method, cls) and list(method.bins.thresholds) == list(thresholds):
                return method
        return None

    def prepare(self) -> None:  # noqa: B027
        """Do any slow beginning, such as compiling."""


class Search(Method):
    """A method that splits boxes. Its cost is forecast as it runs, from random descents."""

    merging = False  # Whether it reuses subtrees, so that their number overstates its work.
    lopsided = False  # Whether its work lies in a few light boxes, which a forecast would miss.

    @abstractmethod
    def advance(self, box: Box, budget: Budget, progress: Progress) -> None:
        """Work on the box, putting each of its policies in the tally or in an open box."""

    def work(self, boxes: Sequence[Box], budget: Budget) -> Progress:
        """One unit of work: advance the boxes, last first, until they are done or time is up."""
        end = now() + budget.seconds
        progress = Progress(open=list(boxes))
        while progress.open:
            self.advance(progress.open.pop(), budget, progress)
            budget = budget._replace(seconds=end - now())
            if budget.seconds <= 0 or budget.probe:
                break
        return progress


class TooLarge(Exception):
    """A method cannot go on within its memory or its precision."""


class Computation(Method):
    """A method with a fixed number of independent steps, which knows roughly what they cost."""

    steps = 1
    seconds = 0.0  # The estimated cost, on one core.

    @abstractmethod
    def run(self, steps: Sequence[int], memory: int) -> Iterator[tuple[int, list[int]]]:
        """Yield each step with its result, calling ``check`` often."""

    def tally(self, results: Mapping[int, list[int]]) -> Tally:
        """What some steps prove. By default each gives the policies that it puts in each bin."""
        by_bin = zip(*results.values(), strict=True)
        return Counter({(bin, bin): sum(policies) for bin, policies in enumerate(by_bin)})

    def batch(self, workers: int) -> int:
        """How many steps make a unit of work."""
        return 1

    def work(self, steps: Sequence[int], budget: Budget, memory: int) -> Results | None:
        """One unit of work: the steps that end in time, or None if they never will."""
        results: Results = {}
        try:
            with Deadline(budget.seconds, expendable=True), contextlib.suppress(Stopped):
                for step, result in self.run(steps, memory // budget.workers):
                    results[step] = result
        except (TooLarge, MemoryError):
            return results or None
        return results
