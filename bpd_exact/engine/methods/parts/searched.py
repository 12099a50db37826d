"""The histogram of any block, from a search that counts it at evenly spaced thresholds."""

from collections import Counter
from dataclasses import dataclass

from flint import fmpq

from bpd_exact.engine.bins import Tally
from bpd_exact.engine.interface import Box, Budget, Question, Search
from bpd_exact.engine.methods.completions import Completions
from bpd_exact.engine.methods.kernel import Kernel
from bpd_exact.engine.methods.parts.grids import Histogram, histogram_of
from bpd_exact.engine.methods.paths import Paths
from bpd_exact.runtime.deadline import check

SEARCHES: list[type[Search]] = [Kernel, Paths, Completions]  # type: ignore[type-abstract]
CELLS_PER_THRESHOLD, MOST_THRESHOLDS = 16, 1 << 12
COMPILED_BOXES, PLAIN_BOXES = 4096, 16  # For each threshold. Lighter boxes are not split.
ROUND = 0.1  # Seconds between looks at the deadline.


@dataclass
class _Pass:
    """A search at the regrets from ``intervals`` down to 0 cells, and how far it has come."""

    search: Search
    intervals: int
    lightest: int
    open: list[Box]
    tally: Tally


class SearchedBlock:
    """The histograms of a block that only a search can count.

    A finer grid gets more thresholds and more boxes. A search that was stopped goes on.
    """

    def __init__(self, question: Question, best: fmpq, reach: fmpq) -> None:
        self._question, self._best, self._reach = question, best, reach
        self._passes: dict[int, _Pass] = {}

    def histogram(self, cells: int, up: bool) -> Histogram:
        """Each box is put at the greatest regret that its span allows, or else at the least."""
        if cells not in self._passes:
            self._passes[cells] = self._begun(cells // CELLS_PER_THRESHOLD)
        counting = self._passes[cells]
        while counting.open:
            check()
            progress = counting.search.work(counting.open, Budget(ROUND, counting.lightest))
            counting.tally.update(progress.tally)
            counting.open = progress.open
        # Threshold i is at the regret intervals - i. Bin 0 lies beyond the reach.
        intervals = counting.intervals
        pairs = []
        for (low, high), policies in counting.tally.items():
            if up and low > 0:
                pairs.append((intervals - (low - 1) // 2, policies))
            elif not up and high > 0:
                pairs.append((max(intervals - high // 2, 0), policies))
        return histogram_of(self._reach / intervals, pairs)

    def _begun(self, detail: int) -> _Pass:
        intervals = min(detail, MOST_THRESHOLDS)
        regrets = (self._reach * cell / intervals for cell in range(intervals, -1, -1))
        thresholds = [self._best - regret for regret in regrets]
        offers = (kind.offer_for_all(self._question, thresholds) for kind in SEARCHES)
        search = next(offer for offer in offers if offer)
        search.prepare()
        policies = self._question.system.policies
        boxes = detail * (COMPILED_BOXES if search.threaded else PLAIN_BOXES)
        whole = Box((), policies, (0, search.bins.last))
        return _Pass(search, intervals, policies // boxes, [whole], Counter())
