"""Segments in floats, the error of joining them, and the compiled loops over their pairs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bpd_exact.engine.interface import TooLarge
from bpd_exact.engine.methods.cuts.segments import Segment, joined
from bpd_exact.numbers.rationals import nearest
from bpd_exact.runtime.jit import inlined, kernel

Floats = NDArray[np.float64]

UNIT = 2.0**-53  # The greatest relative error of one rounding.
LARGEST = 2**250  # Of an entry, so that no join overflows.
UNDERFLOW = 2.0**-500  # More than underflow can then add to an entry in one join.
WORST_ERROR = 1e-6  # The greatest relative error of an entry with which work goes on.


def rounded(segments: Sequence[Segment]) -> Segment:
    """The nearest floats, as one segment of arrays."""
    if any(entry > LARGEST for each in segments for entry in each):
        raise TooLarge
    by_segment = np.array([list(map(nearest, each)) for each in segments])
    return Segment(*by_segment.T.copy())  # The copy makes each entry's array contiguous.


def every_join(near: Segment, far: Segment) -> Segment:
    """Each near segment joined to each far one."""
    pairs = joined(Segment(*(entries[:, None] for entries in near)), far)
    if max(entries.max() for entries in pairs) > float(LARGEST):
        raise TooLarge
    return Segment(*(entries.ravel() for entries in pairs))


def join_error(near: Segment, near_error: float, far_back: Floats, far_error: float) -> float:
    """The relative error of a join's entries, given those of the two segments.

    An entry sums products of at most three entries, not all from one segment, and 1 / (1 - loop).
    It is rounded seven times, apart from the loop, whose error grows by loop / (1 - loop).
    """
    loop = float(near.far_back.max() * far_back.max()) * (1 + 4 * WORST_ERROR)
    if not loop < 1:
        raise TooLarge
    both = near_error + far_error
    from_the_loop = (both + UNIT) * loop / (1 - loop)
    error = both + max(near_error, far_error) + 7 * UNIT + from_the_loop
    if error > WORST_ERROR / 2:
        raise TooLarge
    return 1.01 * error  # Covers the terms of second order, and the rounding of this bound.


@inlined
def _regret(near: Segment, i: int, paid: float, back: float) -> float:
    """The regret of near segment i, when joined to a far one with this ``paid`` and ``back``.

    Even as it is rounded, it rises with both of those.
    """
    arriving = (paid + back * near.far_paid[i]) / (1.0 - near.far_back[i] * back)
    return float(near.paid[i] + near.on[i] * arriving)


@kernel
def regret_range(near: Segment, corners: Floats, ends: Floats) -> None:
    """``ends[:, i]`` enclose near segment i's computed regrets with far ones between corners."""
    for i in range(ends.shape[1]):
        for end in range(2):
            ends[end, i] = _regret(near, i, corners[end, 0], corners[end, 1])


@kernel
def regrets_between(
    near: Segment,
    which: NDArray[np.int64],
    paid: Floats,
    back: Floats,
    low: float,
    high: float,
    regrets: Floats,
    numbers: NDArray[np.int64],
) -> tuple[int, int]:
    """List the regrets from ``low`` up to ``high``, with the numbers of their policies.

    Returns how many there are, and how many are lower. The lists need a spare row at the end.
    """
    found = lower = 0
    row = regrets[len(regrets) - len(paid) :]
    for i in which:
        for j in range(len(paid)):
            row[j] = _regret(near, i, paid[j], back[j])
        for j in range(len(paid)):  # Each is written, and kept only if it counts: no branch.
            regrets[found], numbers[found] = row[j], i * len(paid) + j
            found += (low <= row[j]) & (row[j] < high)
            lower += row[j] < low
    return found, lower


@kernel
def pairs_below(
    left: Floats, right: Floats, low: float, high: float, close: Floats
) -> tuple[int, int]:
    """Count the pairs x, y of two sorted lists with y < low - x.

    Each x that has a y from there up to high - x goes to ``close``, and those are counted too.
    """
    i, j, pairs, found = len(left) - 1, 0, 0, 0
    while i >= 0 and j < len(right):
        # As the number 1 or 0, this moves on in one list or the other without a branch.
        under = 0 + (right[j] < low - left[i])
        if (under == 0) & (right[j] <= high - left[i]):
            close[min(found, len(close) - 1)] = left[i]
            found += 1
        pairs += j * (1 - under)
        i, j = i - 1 + under, j + under
    return pairs + (i + 1) * len(right), found


@kernel
def add_to_histogram(
    near: Segment,
    near_share: Floats,
    begin: int,
    end: int,
    paid: Floats,
    back: Floats,
    share: Floats,
    scale: float,
    offset: float,
    histogram: Floats,
) -> None:
    """Put each pair's share at floor(regret * scale + offset), or in the last place."""
    last = float(len(histogram) - 1)
    for i in range(begin, end):
        for j in range(len(paid)):
            place = min(_regret(near, i, paid[j], back[j]) * scale + offset, last)
            histogram[np.uint64(place)] += near_share[i] * share[j]
