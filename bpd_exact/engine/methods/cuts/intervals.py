"""Bound the count on chains of any length, by merging policies whose segments are nearly equal."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from flint import fmpq

from bpd_exact.engine.bins import ABOVE, BELOW, Tally
from bpd_exact.engine.interface import Computation, Method, Question, TooLarge
from bpd_exact.engine.methods.cuts.cases import Case, cases_at

LEVELS = 8  # Of detail. Each has a grid four times as fine as the last.
FINEST_FIRST_LEVEL = 5  # A long chain begins at a finer level, but at most this one.
SHARE_UNDERFLOW = Fraction(1, 2**900)  # More than underflow can add to a share.


class Intervals(Computation):
    """Bounds on the count at one threshold, which tighten with each level of detail.

    Step 2 i + 1 rounds regrets up at level i, and finds policies that are surely good. Step 2 i
    rounds them down, and finds those that are surely below the threshold.
    """

    id = "intervals"
    name = "threshold substituted, intervals merged"
    threaded = True
    exact = False
    steps = 2 * LEVELS

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        for tau in thresholds:
            cases = cases_at(question, tau)
            if cases:
                yield cls(question, tau, cases)

    def __init__(self, question: Question, tau: fmpq, cases: list[Case]) -> None:
        self.bins = question.bins([tau])
        self._cases = cases
        # On a long chain, coarser detail would cost as much, as each stage has its overhead.
        stages = sum(len(chain) for case in cases for chain in case.chains)
        self._first_level = min(max(stages.bit_length() // 2 - 1, 0), FINEST_FIRST_LEVEL)

    def prepare(self) -> None:
        with contextlib.suppress(TooLarge):
            list(self.run([0], 1 << 24))

    def run(self, steps: Sequence[int], memory: int) -> Iterator[tuple[int, list[int]]]:
        for step in steps:
            level = self._first_level + step // 2
            up = step % 2 == 1
            yield step, [sum(_surely_placed(case, level, up, memory) for case in self._cases)]

    def tally(self, results: Mapping[int, list[int]]) -> Tally:
        tally: Tally = Counter()
        for step, (sure,) in results.items():
            side = ABOVE if step % 2 else BELOW
            tally[side, side] = max(tally[side, side], sure)
        return tally


def _surely_placed(case: Case, level: int, up: bool, memory: int) -> int:
    """The case's policies that are surely good if regrets are rounded up, or else surely bad."""
    from bpd_exact.engine.methods.cuts.merging import Merging  # It loads Numba.

    merging = Merging(level, up, memory)
    within, beyond = map(Fraction, merging.shares(case.chains))
    placed, rest = (within, beyond) if up else (beyond, within)
    error = Fraction(merging.share_error)
    # Whichever of the two shares is small is known to more digits.
    least = max(placed * (1 - error), 1 - rest * (1 + error)) - SHARE_UNDERFLOW
    return max(math.ceil(case.policies * least), 0)
