"""The computations that could take over from a slow search, and the cheapest choice among them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from bpd_exact.engine.interface import Computation
from bpd_exact.engine.scheduling.known import Known
from bpd_exact.engine.scheduling.ledger import Ledger, StepLedger
from bpd_exact.engine.scheduling.plan import Plan


class Selection(NamedTuple):
    """Computations for as many open thresholds as can be, and the time that they need."""

    ledgers: list[StepLedger]
    seconds: float  # Infinite if there is no computation.
    covers_all: bool


class Alternatives:
    """The computations that apply to a count, found one at a time and added to its ``ledgers``.

    ``workers(ledger)`` is the number of workers that a ledger can keep busy.
    """

    def __init__(
        self, plan: Plan, known: Known, ledgers: list[Ledger], workers: Callable[[Ledger], int]
    ) -> None:
        self._plan = plan
        self._known = known
        self._ledgers = ledgers
        self._workers = workers
        self._offers: Iterator[Computation] | None = None
        self.unasked = True  # Some method has not been asked whether it applies.

    def ask(self) -> None:
        """Open a ledger for the next computation that applies to some open thresholds."""
        if self._offers is None:
            self._offers = self._plan.computations(self._known.undecided())
        method = next(self._offers, None)
        if method is None:
            self.unasked = False
        elif all(ledger.method is not method for ledger in self._ledgers):
            self._ledgers.append(StepLedger(method, list(range(method.steps))))

    def cheapest(self) -> Selection:
        """The exact computations that cost least for each threshold that they settle."""
        return self._select(sorted(self.useful(exact=True), key=self._seconds_for_each))

    def first_bounds(self) -> list[StepLedger]:
        """For each open threshold, the first unfinished computation that gives only bounds."""
        return self._select(self.useful(exact=False)).ledgers

    def first_bounds_seconds(self) -> float:
        """The forecast time for those computations. It is 0 for one that makes no forecast."""
        return sum(map(self._seconds, self.first_bounds()))

    def useful(self, exact: bool) -> list[StepLedger]:
        """The computations of one kind that have steps to run, and an open threshold."""
        found = []
        for ledger in self._ledgers:
            if not isinstance(ledger, StepLedger) or ledger.method.exact != exact:
                continue
            if ledger.waiting and self._known.undecided(ledger.method.bins.thresholds):
                found.append(ledger)
        return found

    def _select(self, candidates: Sequence[StepLedger]) -> Selection:
        """Take each candidate in turn, if it adds an open threshold to those of the earlier."""
        uncovered = set(self._known.undecided())
        chosen = []
        for ledger in candidates:
            if uncovered.intersection(ledger.method.bins.thresholds):
                uncovered.difference_update(ledger.method.bins.thresholds)
                chosen.append(ledger)
        seconds = sum(map(self._seconds, chosen)) if chosen else math.inf
        return Selection(chosen, seconds, covers_all=not uncovered)

    def _seconds(self, ledger: StepLedger) -> float:
        """The forecast time for a computation's remaining steps, on all its workers."""
        return ledger.method.seconds * (1 - ledger.done) / self._workers(ledger)

    def _seconds_for_each(self, ledger: StepLedger) -> float:
        return self._seconds(ledger) / len(ledger.method.bins.thresholds)
