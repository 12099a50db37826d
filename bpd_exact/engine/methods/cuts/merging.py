"""The distribution of a sum of chains' regrets, with every regret rounded up, or every one down."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpd_exact.engine.interface import TooLarge
from bpd_exact.engine.methods.cuts import floats
from bpd_exact.engine.methods.cuts.floats import UNDERFLOW, UNIT, Floats
from bpd_exact.engine.methods.cuts.segments import Chain, ChainStage, Segment, joined
from bpd_exact.runtime.deadline import check

PAIR_BYTES = 160  # While joining and merging.
PLACE_BYTES = 40  # Of the grid, in all the histograms that are held at once.
CALL_PAIRS = 1 << 24  # Between looks at the deadline.
MOST_PRODUCTS = 1 << 33  # In one convolution.


class Buckets(NamedTuple):
    """Each bucket bounds, entry by entry, the segments of its share of some stages' policies."""

    bound: Segment
    share: Floats


class Merging:
    """One run at a level of detail, which rounds every regret ``up``, or else down."""

    def __init__(self, level: int, up: bool, memory: int) -> None:
        self._up, self._memory = up, memory
        self._cells = 64 * 4**level  # The most buckets that the far stages are merged into.
        self._unmerged = 16 * 2**level  # The most buckets of the near stages.
        self._grid = 256 * 4**level  # The places of a histogram, from the regret 0 to 1.
        self._roundings = 0  # At least as many as any term of a share has met.

    @property
    def share_error(self) -> float:
        """A bound on the relative error of the shares, which are sums of positive products."""
        if self._roundings * UNIT > 0.01:
            raise TooLarge
        return 2 * UNIT * self._roundings

    def shares(self, chains: Sequence[Chain]) -> tuple[float, float]:
        """The shares of the policies whose rounded regrets add up to at most 1, and to more."""
        if PLACE_BYTES * self._grid > self._memory:
            raise TooLarge
        total = np.zeros(self._grid + 2)
        total[0] = 1
        for chain in chains[:-1]:
            total = self._convolved(total, self._histogram(chain))
        last = self._histogram(chains[-1])
        # For each place of the others' total: the last chain's share that stays within 1, or not.
        within = np.cumsum(last)[-2::-1]
        beyond = np.cumsum(last[::-1])
        self._roundings += 4 * len(last)
        return float(np.sum(total[:-1] * within)), float(np.sum(total * beyond))

    def _histogram(self, chain: Chain) -> Floats:
        """Shares by regret times the grid, rounded. The last place is for all that pass 1."""
        near, far = self._ends(chain)
        error = floats.join_error(near.bound, 0, far.bound.back, 0) + 4 * UNIT
        scale = self._grid * self._outward_factor(error)
        # Rounding up gives a place strictly above the regret, so no tie is called good.
        offset = 1.0 if self._up else 0.0
        far_buckets = far.bound.paid, far.bound.back, far.share
        histogram = np.zeros(self._grid + 2)
        at_once = CALL_PAIRS // len(far.share) + 1
        for begin in range(0, len(near.share), at_once):
            check()
            end = min(begin + at_once, len(near.share))
            floats.add_to_histogram(*near, begin, end, *far_buckets, scale, offset, histogram)
        self._roundings += len(near.share) * len(far.share) + 1
        return histogram

    def _ends(self, chain: Chain) -> tuple[Buckets, Buckets]:
        """The first few stages, joined without merging, and the others, merged from the far end."""
        near, *others = map(self._buckets, chain)
        while others and len(near.share) * len(others[0].share) <= self._unmerged:
            near = self._joined(near, others.pop(0))
        far = self._buckets([(Segment(), 1)])
        for stage, cells in reversed(list(zip(others, self._cells_for(others), strict=True))):
            far = self._merged(self._joined(stage, far), cells)
        return near, far

    def _cells_for(self, stages: Sequence[Buckets]) -> list[int]:
        """For each stage, fewer where a typical policy seldom goes. It decides only the cost."""
        typical = Segment(0.0, 0.0, 1.0, 0.0, 1.0, 0.0)
        cells = []
        for bound, share in stages:
            cells.append(int(self._cells * np.clip(typical.on, 0, 1) ** 2) + 1)
            with np.errstate(all="ignore"):
                mean = Segment(*(np.sum(entry * share) for entry in bound))
                typical = Segment(*np.nan_to_num(joined(typical, mean)))
        return cells

    def _buckets(self, stage: ChainStage) -> Buckets:
        """A bucket for each policy of a stage."""
        segments, copies = zip(*stage, strict=True)
        self._roundings += 1
        whole = sum(copies)
        share = np.array([many / whole for many in copies])
        return Buckets(self._outward(floats.rounded(segments), UNIT), share)

    def _joined(self, near: Buckets, far: Buckets) -> Buckets:
        """A bucket for each pair of a near and a far one."""
        check()
        if len(near.share) * len(far.share) * PAIR_BYTES > self._memory:
            raise TooLarge
        error = floats.join_error(near.bound, 0, far.bound.back, 0)
        self._roundings += 1
        bound = self._outward(floats.every_join(near.bound, far.bound), error)
        return Buckets(bound, np.outer(near.share, far.share).ravel())

    def _merged(self, far: Buckets, cells: int) -> Buckets:
        """At most so many buckets for the far end of a chain, where only two entries matter."""
        paid, back, share = far.bound.paid, far.bound.back, far.share
        if len(paid) > cells:
            merged_into = _merged_into(paid, back, cells)
            self._roundings += len(paid)
            share = np.asarray(np.bincount(merged_into, share), float)
            paid = self._outermost(paid, merged_into, len(share))
            back = self._outermost(back, merged_into, len(share))
        unused = np.zeros(1)
        return Buckets(Segment(paid, back, unused, unused, unused, unused), share)

    def _outermost(self, entries: Floats, merged_into: NDArray[np.int64], buckets: int) -> Floats:
        """For each bucket, the greatest of the entries that are merged into it, or the least."""
        if self._up:
            found = np.zeros(buckets)
            np.maximum.at(found, merged_into, entries)
        else:
            found = np.full(buckets, np.inf)
            np.minimum.at(found, merged_into, entries)
        return found

    def _convolved(self, one: Floats, other: Floats) -> Floats:
        """The histogram of the sum of two independent regrets."""
        sparse, dense = sorted([one, other], key=np.count_nonzero)
        places = np.flatnonzero(sparse)
        if len(places) * len(one) > MOST_PRODUCTS:
            raise TooLarge
        total = np.zeros(len(one))
        beyond = np.cumsum(dense[::-1])
        for place in places:
            check()
            total[place:-1] += sparse[place] * dense[: len(one) - 1 - place]
            total[-1] += sparse[place] * beyond[place]
        self._roundings += len(places) + len(one)
        return total

    def _outward_factor(self, error: float) -> float:
        """What moves a number with this relative error past its true value, roundings included."""
        margin = 2 * error + 4 * UNIT
        return 1 + margin if self._up else 1 - margin

    def _outward(self, segment: Segment, error: float) -> Segment:
        """Entries with this relative error, moved so as to bound the true ones."""
        factor = self._outward_factor(error)
        shift = UNDERFLOW if self._up else -UNDERFLOW
        return Segment(*(np.maximum(entry * factor + shift, 0) for entry in segment))


def _merged_into(paid: Floats, back: Floats, cells: int) -> NDArray[np.int64]:
    """For each point (paid, back), the number of its cell among the occupied ones of a grid."""
    # An error in back is multiplied by a regret near here: about paid / (1 - back).
    back_span = np.ptp(back) * paid.mean() / max(1 - back.mean(), 0.01)
    columns = int(np.clip(np.sqrt(cells * np.ptp(paid) / (back_span + UNDERFLOW)), 1, cells))
    rows = cells // columns
    cell = _places(paid, columns) * rows + _places(back, rows)
    occupied = np.bincount(cell) > 0
    return np.asarray((np.cumsum(occupied) - 1)[cell], np.int64)


def _places(entries: Floats, cells: int) -> NDArray[np.int64]:
    """The cell of each entry, when so many equal cells span them all."""
    places = (entries - entries.min()) / (np.ptp(entries) + UNDERFLOW) * cells
    return np.asarray(np.minimum(places, cells - 1), np.int64)
