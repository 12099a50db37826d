"""The regrets of one half's policies: in floats a slice at a time, and exactly where wanted."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from bpd_exact.engine.interface import TooLarge
from bpd_exact.engine.methods.cuts import floats
from bpd_exact.engine.methods.cuts.floats import UNIT, Floats
from bpd_exact.engine.methods.cuts.segments import ChainStage, joined
from bpd_exact.runtime.deadline import check

Ints = NDArray[np.int64]

NEAR_TIES = 20_000  # The most policies of a slice that are solved exactly.
LONGEST = 1 << 31  # Of a list, so that a number of pairs or a sum of residues fits a word.


class Slice(NamedTuple):
    """The policies of a half whose computed regrets lie in some range."""

    regrets: Floats
    numbers: Ints  # The policy of each.
    before: NDArray[np.bool_]  # The prefixes whose computed regrets all lie before the slice.
    lower: int  # The policies that lie before it, and are not listed.


class HalfRegrets:
    """A half, whose policies are numbered by their near, middle and far segments in turn.

    The first two make a policy's *prefix*. Its weight is its copies, less any common factor.
    ``error`` bounds the relative error of a computed regret, and ``ends[:, i]`` enclose those of
    prefix i.
    """

    def __init__(self, *thirds: ChainStage) -> None:
        self._exact = [[segment for segment, _ in third] for third in thirds]
        self._weights = []
        for third in thirds:
            common = math.gcd(*(copies for _, copies in third))
            self._weights.append([copies // common for _, copies in third])
        self.shape = tuple(map(len, thirds))
        self.policies = math.prod(self.shape)
        self.weight = math.prod(map(sum, self._weights))

        near, middle, far = map(floats.rounded, self._exact)
        prefix_error = floats.join_error(near, UNIT, middle.back, UNIT)
        # Two entries of the prefixes are never read, so short arrays stand in to free their memory.
        self._prefixes = floats.every_join(near, middle)._replace(back=far.back, through=far.back)
        self._far = far.paid, far.back
        self.error = floats.join_error(self._prefixes, prefix_error, far.back, UNIT)
        self.ends = np.empty((2, len(self._prefixes.paid)))
        corners = np.array([np.min(self._far, axis=1), np.max(self._far, axis=1)])
        floats.regret_range(self._prefixes, corners, self.ends)

    def between(self, low: float, high: float, most: int, with_lower: bool = False) -> Slice:
        """The slice from ``low`` up to ``high``, if it is sure to have at most so many policies.

        ``with_lower`` also lists the lower regrets of the prefixes that reach the slice.
        """
        per_prefix = self.shape[2]
        before = self.ends[1] < low
        reaching = np.flatnonzero(~before & (self.ends[0] < high))
        room = (len(reaching) + 2) * per_prefix
        if room > min(most, LONGEST):
            raise TooLarge
        regrets, numbers = np.empty(room), np.empty(room, np.int64)
        least = -np.inf if with_lower else low
        found, lower = floats.regrets_between(
            self._prefixes, reaching, *self._far, least, high, regrets, numbers
        )
        lower += per_prefix * int(np.count_nonzero(before))
        return Slice(regrets[:found], numbers[:found], before, lower)

    def in_order(self, listed: Slice) -> tuple[Ints, Ints]:
        """The prefix and the far segment of each policy of a slice, by rising computed regret."""
        return np.divmod(listed.numbers[np.argsort(listed.regrets)], self.shape[2])

    def residues(self, prime: int) -> tuple[Ints, Ints]:
        """The weights of the prefixes, and of the far segments, modulo a prime."""
        near, middle, far = (
            np.array([weight % prime for weight in weights], np.int64) for weights in self._weights
        )
        return np.outer(near, middle).ravel() % prime, far

    def exactly(self, listed: Slice, wanted: Floats) -> dict[float, Counter[fmpq]]:
        """For each of some computed regrets, the weight of its policies by their true regrets."""
        # Sixteen bits of each regret rule out most of the slice before the full comparison.
        marks = np.zeros(1 << 16, np.bool_)
        marks[wanted.view(np.uint16)[::4]] = True
        places = np.flatnonzero(marks[listed.regrets.view(np.uint16)[::4]])
        places = places[np.isin(listed.regrets[places], wanted)]
        if len(places) > NEAR_TIES:
            raise TooLarge
        found = {regret: Counter[fmpq]() for regret in wanted.tolist()}
        for place in places:
            check()
            picks = np.unravel_index(listed.numbers[place], self.shape)
            near, middle, far = (own[pick] for own, pick in zip(self._exact, picks, strict=True))
            weight = math.prod(own[pick] for own, pick in zip(self._weights, picks, strict=True))
            true_regret = joined(near, joined(middle, far)).paid
            found[listed.regrets[place]][true_regret] += weight
        return found
