"""Where values lie among the thresholds.

Sorted thresholds t_0 < ... < t_(k-1) cut the line into 2k + 1 bins: bin 2i lies just below t_i,
bin 2i + 1 is t_i itself, and bin 2k is above them all. A *span* is a range of bins.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from flint import fmpq

from bpd_exact.model.system import SystemValue

BELOW, EQUAL, ABOVE = range(3)  # The bins of a single threshold.

Span: TypeAlias = tuple[int, int]

Tally: TypeAlias = Counter[Span]
"""How many policies are known to lie in each span. No policy is in it twice."""


@dataclass(frozen=True)
class Bins:
    """The bins of some rising thresholds."""

    thresholds: Sequence[fmpq]
    endless: int  # The sign of infinite values.

    @property
    def last(self) -> int:
        """The number of the bin above all the thresholds."""
        return 2 * len(self.thresholds)

    def of(self, value: SystemValue) -> int:
        """The bin that holds a value. None stands for the system's infinite value."""
        if value is None:
            return self.last if self.endless > 0 else 0
        i = bisect_left(self.thresholds, value)
        if i < len(self.thresholds) and self.thresholds[i] == value:
            return 2 * i + 1
        return 2 * i


class Sides(NamedTuple):
    """Policies known to be below, equal to and above a threshold, and to be at most it."""

    below: int = 0
    equal: int = 0
    above: int = 0
    bad: int = 0

    @property
    def placed(self) -> int:
        """The policies whose side is known."""
        return self.below + self.equal + self.above


def sides(tally: Tally, thresholds: int) -> list[Sides]:
    """What a tally proves at each threshold, given the number of ``thresholds``."""
    beginning = [0] * (2 * thresholds + 1)  # The policies whose span begins in each bin.
    ending = [0] * (2 * thresholds + 1)  # Those whose span ends there.
    for (low, high), policies in tally.items():
        beginning[low] += policies
        ending[high] += policies
    below = 0
    above = tally.total()
    found = []
    for tie in range(1, 2 * thresholds, 2):  # The bin of each threshold itself.
        below += ending[tie - 1]
        above -= beginning[tie - 1] + beginning[tie]
        bad = below + ending[tie]
        found.append(Sides(below, tally[tie, tie], above, bad))
        below = bad
    return found
