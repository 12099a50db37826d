"""Pair two halves' regrets in floats, a slice at a time, and settle near ties in rationals."""

from bisect import bisect_left, bisect_right
from itertools import accumulate

import numpy as np

from bpd_exact.engine.interface import TooLarge
from bpd_exact.engine.methods.cuts import floats
from bpd_exact.engine.methods.cuts.floats import UNIT, Floats
from bpd_exact.engine.methods.cuts.regrets import LONGEST, NEAR_TIES, HalfRegrets, Ints, Slice
from bpd_exact.engine.methods.residues import enough_primes, recovered
from bpd_exact.runtime.deadline import check

SAMPLED = 1 << 16  # Regrets of each half, from which the slices are cut.
ENTRY_BYTES, WEIGHTED_BYTES = 32, 80  # For each regret of a slice, without weights and with them.


class PairedHalves:
    """Counts the pairs of a left and a right policy by whether their regrets add up to under 1.

    Computed regrets x and y are surely good if y < low - x, and surely bad if y > high - x. The
    numbers low and high lie on each side of 1, by a margin that covers all rounding.
    """

    def __init__(self, left: HalfRegrets, right: HalfRegrets, slices: int) -> None:
        self._left, self._right = left, right
        self.weight = left.weight * right.weight
        weighted = self.weight > left.policies * right.policies
        self._primes = enough_primes(self.weight) if weighted else []
        margin = 1.01 * max(left.error, right.error) + 4 * UNIT
        self._low, self._high = 1 - margin, 1 + margin
        self._edges = _slice_edges(left, right, slices)

    def compile(self) -> None:
        """Call each compiled loop on next to nothing."""
        self._left.between(-1.0, -1.0, LONGEST)
        floats.pairs_below(np.zeros(1), np.zeros(1), 0.0, 0.0, np.zeros(1))

    def count(self, number: int, memory: int) -> list[int]:
        """The weight of the bad, tied and good pairs whose left policy is in slice ``number``."""
        check()
        most = memory // (WEIGHTED_BYTES if self._primes else ENTRY_BYTES)
        left = self._left.between(self._edges[number], self._edges[number + 1], most)
        lefts = np.sort(left.regrets)
        if not len(lefts):
            return [0, 0, 0]
        # The right's other regrets are clear of a tie with all of these.
        window = self._low - lefts[-1], np.nextafter(self._high - lefts[0], np.inf)
        right = self._right.between(*window, most, with_lower=bool(self._primes))
        rights = np.sort(right.regrets)
        close = np.empty(NEAR_TIES)
        pairs, near_ties = floats.pairs_below(lefts, rights, self._low, self._high, close)
        if near_ties > NEAR_TIES:
            raise TooLarge
        tied = good = 0
        if near_ties:
            tied, good = self._settle(left, right, rights, np.unique(close[:near_ties]))
        if self._primes:
            partners = np.searchsorted(rights, self._low - lefts)
            surely_good, left_weight = self._weigh(left, right, partners)
        else:
            surely_good, left_weight = pairs + len(lefts) * right.lower, len(lefts)
        good += surely_good
        return [left_weight * self._right.weight - tied - good, tied, good]

    def _weigh(self, left: Slice, right: Slice, partners: Ints) -> list[int]:
        """The weight of the surely good pairs, and of the left's slice, a prime at a time.

        In sorted order, the left's policy i is surely good with the right's first ``partners[i]``.
        """
        left_prefixes, left_fars = self._left.in_order(left)
        right_prefixes, right_fars = self._right.in_order(right)
        residues = []
        right_weights = np.empty(len(right_prefixes) + 1, np.int64)  # Those before the slice first.
        for prime in self._primes:
            check()
            prefix, far = self._right.residues(prime)
            right_weights[0] = int(prefix[right.before].sum()) * int(far.sum()) % prime
            right_weights[1:] = prefix[right_prefixes] * far[right_fars] % prime
            facing = np.cumsum(right_weights)[partners] % prime
            prefix, far = self._left.residues(prime)
            own = prefix[left_prefixes] * far[left_fars] % prime
            residues.append([int(np.sum(own * facing % prime)), int(own.sum())])
        return recovered(residues, self._primes)

    def _settle(self, left: Slice, right: Slice, rights: Floats, close: Floats) -> tuple[int, int]:
        """The weight of the tied and of the good pairs, among those that floats could not place.

        ``close`` holds the left's computed regrets that are in such a pair, in rising order.
        """
        begins = np.searchsorted(rights, self._low - close)
        ends = np.searchsorted(rights, self._high - close, "right")
        # These ranges fall as ``close`` rises, so each is cut off where the one before it begins.
        ends[1:] = np.minimum(ends[1:], begins[:-1])
        ranges = [rights[begin:end] for begin, end in zip(begins, ends, strict=True)]
        computed = np.unique(np.concatenate(ranges))
        solved = self._right.exactly(right, computed).values()
        below_computed = [0, *accumulate(weights.total() for weights in solved)]
        by_true_regret = sorted(entry for weights in solved for entry in weights.items())
        true = [regret for regret, _ in by_true_regret]
        below_true = [0, *accumulate(weight for _, weight in by_true_regret)]
        tied = good = 0
        for own_computed, weights in self._left.exactly(left, close).items():
            check()
            surely_good = below_computed[np.searchsorted(computed, self._low - own_computed)]
            for regret, weight in weights.items():
                less = below_true[bisect_left(true, 1 - regret)]
                at_most = below_true[bisect_right(true, 1 - regret)]
                tied += weight * (at_most - less)
                good += weight * (less - surely_good)
        return tied, good


def _slice_edges(left: HalfRegrets, right: HalfRegrets, slices: int) -> list[float]:
    """Edges between which lie about as many of the left's regrets and of 1 less the right's."""
    samples = np.concatenate([_sample(left), 1 - _sample(right)])
    weights = np.concatenate([np.full(SAMPLED, half.policies) for half in (left, right)])
    order = np.argsort(samples, kind="stable")
    running = np.cumsum(weights[order])
    marks = [int(running[-1]) * i // slices for i in range(1, slices)]
    return [-np.inf, *samples[order][np.searchsorted(running, marks)].tolist(), np.inf]


def _sample(half: HalfRegrets) -> Floats:
    """Evenly spread stand-ins for the half's regrets. They decide only the cost.

    Multiples of the golden ratio, modulo 1, pick the prefixes and the places within their ranges.
    """
    turns = np.arange(SAMPLED, dtype=np.int64)
    prefixes = (turns * 2_654_435_761 % 2**32 * half.ends.shape[1]) >> 32
    low, high = half.ends[:, prefixes]
    return np.asarray(low + (high - low) * (turns * 40_503 % SAMPLED) / SAMPLED)
