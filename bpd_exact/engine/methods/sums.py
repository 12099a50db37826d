"""A value that is a sum of independent parts: convolve them, or meet in the middle."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from flint import fmpq, fmpz, fmpz_poly

from bpd_exact.engine.bins import Bins
from bpd_exact.engine.distribution import Spread, enumerate_values, independent_parts
from bpd_exact.engine.interface import (
    QUICK_POLICIES,
    Computation,
    Question,
    Wanted,
)
from bpd_exact.engine.members import Members
from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import from_flint
from bpd_exact.runtime.blocking import in_process

PART_POLICIES = 1 << 13  # Distinct policies in a part that is enumerated: 0.2 s or so.
ENUMERATED = 1 << 17  # The same for all parts together.
POLYNOMIAL_BITS = 1 << 30  # The size of a convolution's result.
HALF_SUMS = 1 << 21  # Distinct sums on each side of a meeting in the middle.
BIT_SECONDS, SUM_SECONDS = 1e-8, 1e-6


class Sums(Computation):
    """The whole count in one step, from the exact distribution of each part."""

    id = "sums"

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator["Sums"]:
        """It applies if the parts are small, and their sums are few or close together."""
        system, bins = question.system, question.bins(thresholds)
        parts = independent_parts(system)
        sizes = [math.prod(map(len, part.rows)) for part in parts]
        if max(sizes, default=1) > PART_POLICIES or sum(sizes) > ENUMERATED:
            return
        spreads = [enumerate_values(part, 2 * PART_POLICIES) for part in parts]
        finite = [spread for spread in spreads if spread is not None]
        if len(finite) < len(parts):
            return
        if len(finite) <= 1:
            yield cls("exact elimination", system, bins, finite, None)
            return
        scaled = _scaled(finite)
        highest = [max(part, default=0) for part in scaled.parts]
        # Long sums take more room, and unrelated denominators make them long.
        words = 1 + max(highest).bit_length() // 256
        bits = sum(highest) * (system.policies.bit_length() + 64)
        sums = words * max(math.prod(map(len, half)) for half in _halves(scaled.parts))
        if bits <= min(POLYNOMIAL_BITS, question.memory):
            yield cls(
                "independent parts, convolved",
                system,
                bins,
                finite,
                Adding(scaled, _convolve, bits * BIT_SECONDS),
            )
        elif sums <= min(HALF_SUMS, question.memory // 256):
            yield cls(
                "independent parts, met in the middle",
                system,
                bins,
                finite,
                Adding(scaled, _meet, sums * SUM_SECONDS),
            )

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        if question.coupled or wanted.weights.distinct <= QUICK_POLICIES:
            return None
        from bpd_exact.engine.diagrams.sums import sum_members

        return sum_members(question, wanted)

    def __init__(
        self,
        name: str,
        system: System,
        bins: Bins,
        parts: list[Spread],
        adding: "Adding | None",
    ) -> None:
        self.name, self.system, self.bins = name, system, bins
        self._parts, self._adding = parts, adding
        self.seconds = adding.seconds if adding else 0.0

    def run(self, steps: Sequence[int], memory: int) -> Iterator[tuple[int, list[int]]]:
        finite = math.prod(sum(policies for _, policies in part) for part in self._parts)
        counts, base = [0] * (self.bins.last + 1), self.system.start.reward
        if self._adding is None:
            for value, policies in self._parts[0] if self._parts else [(fmpq(0), 1)]:
                counts[self.bins.of(base + value)] += policies
        elif finite:
            scaled, fewer, seconds = self._adding
            marks = [(tau - base - scaled.least) * scaled.unit for tau in self.bins.thresholds]
            # The sums below each mark, then those up to it, and last of all every sum.
            limits = [n for m in map(from_flint, marks) for n in (math.ceil(m), math.floor(m) + 1)]
            found = (
                in_process(fewer, scaled.parts, limits)
                if seconds > 1
                else fewer(scaled.parts, limits)
            )
            running = [0, *found, finite]
            counts = [after - before for before, after in pairwise(running)]
        counts[self.bins.of(None)] += self.system.policies - finite
        yield 0, counts


class Scaled(NamedTuple):
    """Parts with integer values from 0: a sum n stands for least + n / unit."""

    parts: list[Counter[int]]
    least: fmpq
    unit: fmpq


class Adding(NamedTuple):
    scaled: Scaled
    fewer: Callable[[Sequence[Counter[int]], Sequence[int]], list[int]]
    seconds: float  # One call may hold the interpreter's lock for much of that.


def _scaled(parts: Sequence[Spread]) -> Scaled:
    lows = [min((value for value, _ in part), default=fmpq(0)) for part in parts]
    steps = [[(value - low, n) for value, n in part] for part, low in zip(parts, lows, strict=True)]
    numerator = math.gcd(*(int(step.p) for part in steps for step, _ in part))
    unit = fmpq(math.lcm(*(int(step.q) for part in steps for step, _ in part)), numerator or 1)
    integral: list[Counter[int]] = [Counter() for _ in parts]
    for counts, part in zip(integral, steps, strict=True):
        for step, policies in part:
            counts[int((step * unit).p)] += policies
    return Scaled(integral, sum(lows, fmpq(0)), unit)


def _convolve(parts: Sequence[Counter[int]], limits: Sequence[int]) -> list[int]:
    """For each limit, the policies whose sum is less. Their generating polynomials multiply."""
    factors = []
    for part in parts:
        factors.append(fmpz_poly())
        for step in sorted(part, reverse=True):
            factors[-1][step] = part[step]
    while len(factors) > 1:
        factors = [*factors[2:], factors[0] * factors[1]]
    running = [fmpz(0), *accumulate(factors[0].coeffs())]
    return [int(running[min(max(limit, 0), len(running) - 1)]) for limit in limits]


def _meet(parts: Sequence[Counter[int]], limits: Sequence[int]) -> list[int]:
    """The same, by pairing the sorted sums of one half of the parts with those of the other."""
    (left, left_ways), (right, right_ways) = map(_sorted_sums, _halves(parts))
    running = [0, *accumulate(right_ways)]
    return [
        sum(
            ways * running[bisect_left(right, limit - total)]
            for total, ways in zip(left, left_ways, strict=True)
        )
        for limit in limits
    ]


def _halves(parts: Sequence[Counter[int]]) -> list[list[Counter[int]]]:
    halves: list[list[Counter[int]]] = [[], []]
    sizes = [1, 1]
    for part in sorted(parts, key=len, reverse=True):
        smaller = sizes[1] < sizes[0]
        halves[smaller].append(part)
        sizes[smaller] *= len(part)
    return halves


def _sorted_sums(parts: Sequence[Counter[int]]) -> tuple[list[int], list[int]]:
    sums, ways = [0], [1]
    for part in parts:
        sums = [total + step for step in part for total in sums]
        ways = [some * policies for policies in part.values() for some in ways]
        order = sorted(range(len(sums)), key=sums.__getitem__)  # A merge of sorted runs.
        sums, ways = [sums[i] for i in order], [ways[i] for i in order]
    return sums, ways
