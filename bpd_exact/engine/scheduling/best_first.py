"""Tighten the bounds of searches, which go depth first and may leave them loose for long.

A *best-first pass* splits only the boxes above some weight, and each goes lower than the last.
"""

from collections.abc import Callable, Sequence

from flint import fmpq

from bpd_exact.engine.interface import Search
from bpd_exact.engine.scheduling.known import Known
from bpd_exact.engine.scheduling.ledger import BoxLedger, Ledger, new_ledger
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import current, now

SINGLES_SHARE = 1 / 6  # Of the time, for the highest thresholds alone, and again for the lowest.


class BestFirst:
    """The best-first passes of one count.

    ``drive(ledgers, seconds)`` works on some ledgers, and adds what they prove to ``known``.
    """

    def __init__(
        self, plan: Plan, known: Known, drive: Callable[[Sequence[Ledger], float], None]
    ) -> None:
        self._plan = plan
        self._known = known
        self._drive = drive
        self._passes: list[BoxLedger] = []  # The present pass of each search.
        self._singles: dict[fmpq, Ledger] = {}  # Searches at one threshold alone.
        self._depth = 0  # The present pass splits boxes of at least 2^-depth of the policies.
        self._depth_step = 2
        self._last_splits = 0

    def tighten(self, searches: Sequence[BoxLedger], seconds: float) -> None:
        """Go on with the passes of these searches, for about so long."""
        end = now() + seconds
        for outermost in max, min:
            self._single_out(outermost, now() + SINGLES_SHARE * seconds)
        while searches and self._known.undecided() and _left(end) > 0:
            if not self._passes:
                self._begin_pass(searches)
            self._drive(self._passes, _left(end))
            if any(each.open for each in self._passes):
                continue
            if not any(each.dropped for each in self._passes):
                return
            self._end_pass()

    def _begin_pass(self, searches: Sequence[BoxLedger]) -> None:
        self._depth += self._depth_step
        self._passes = [
            BoxLedger(
                search.method,
                search.policies,
                waiting=search.open,
                settled=search.settled.copy(),
                lightest=search.policies >> self._depth,
            )
            for search in searches
        ]

    def _end_pass(self) -> None:
        """Choose the next depth so that each pass takes three or four times the last one's work."""
        splits = sum(each.splits for each in self._passes)
        growth = splits / max(self._last_splits, 1)
        if growth < 2:
            self._depth_step += 1
        elif growth > 5:
            self._depth_step = max(1, self._depth_step // 2)
        self._passes = []
        self._last_splits = splits

    def _single_out(self, outermost: Callable[[list[fmpq]], fmpq], end: float) -> None:
        """Count the open thresholds one by one from one end, where they may be far the easiest.

        ``outermost`` is ``max`` or ``min``. It stops at the time ``end``, or when only one is open.
        """
        while len(self._known.undecided()) > 1 and _left(end) > 0:
            tau = outermost(self._known.undecided())
            if tau not in self._singles:
                (method,) = in_thread(self._plan.first, [tau], Search)
                self._singles[tau] = new_ledger(method, self._plan.reduced.system.policies)
            self._drive([self._singles[tau]], _left(end))


def _left(end: float) -> float:
    """The seconds until the time ``end``, or until the deadline if that comes first."""
    return min(end - now(), current().left)
