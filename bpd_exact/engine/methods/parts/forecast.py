"""What it would cost to list a decomposition's values, from bounds on how many there can be."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.methods.parts.decomposition import Block, Branch, Decomposition
from bpd_exact.engine.methods.parts.distributions import common_step, halves
from bpd_exact.model.system import ZERO

VALUE_SECONDS, VALUE_BYTES = 1.5e-6, 256  # To work out one short value, and to hold it meanwhile.
VALUE_BITS = 128  # Each so many bits of a value take as long again.
INTEGER_GAIN = 6  # Values with a common step are added as integers, so many times as fast.
BIT_SECONDS = 1e-8  # For each bit of a product of polynomials.
MOST_BITS = 1 << 30  # In such a product at the root, which can be made in a process of its own.
MOST_LISTED_BITS = 1 << 26  # Elsewhere, as nothing can interrupt it.
MOST_VALUES = 1 << 21  # In one list.
NEGLIGIBLE = 0.01  # Seconds.
COUNTLESS = 1 << 62  # Larger sizes are cut down to this, which is already out of reach.


class Outline(NamedTuple):
    """At most ``size`` values from ``least`` to ``most``, which differ by multiples of ``step``."""

    least: fmpq
    most: fmpq
    step: fmpq | None  # None if no step of a useful size is known.
    size: int

    @property
    def places(self) -> int:
        """How many numbers the range and the step allow."""
        if self.step is None:
            return COUNTLESS
        if not self.step:
            return 1
        return min(int(((self.most - self.least) / self.step).floor()) + 1, COUNTLESS)

    @property
    def bits(self) -> int:
        """The length of a value, judging by the two ends."""
        return max(self.least.height_bits(), self.most.height_bits())

    def moved(self, scale: fmpq, shift: fmpq = ZERO) -> "Outline":
        step = None if self.step is None else scale * self.step
        return Outline(shift + scale * self.least, shift + scale * self.most, step, self.size)


NOTHING = Outline(ZERO, ZERO, ZERO, 1)
"""The outline of an empty sum."""


def outline_of(values: Sequence[fmpq]) -> Outline:
    """The outline of some distinct values in rising order."""
    if not values:
        return NOTHING
    least, most = values[0], values[-1]
    step = common_step((value - least for value in values), most - least)
    return Outline(least, most, step, len(values))


class Addition(NamedTuple):
    """How the parts of a branch are to be added."""

    by_polynomials: bool
    seconds: float


class Forecast:
    """Upper bounds on the cost of exact distributions, given the outlines of the blocks.

    ``seconds`` is for listing every subproblem below the root. It is infinite if the lists might
    not fit in ``memory``, or take over ``most_seconds``. ``slowness`` is how many short values the
    longest one costs.
    """

    def __init__(
        self,
        decomposition: Decomposition,
        blocks: Mapping[int, Outline],
        memory: int,
        most_seconds: float,
    ) -> None:
        self._memory = memory
        self._weight_bits = decomposition.root.policies.bit_length()
        self._subproblems = decomposition.subproblems
        self._outlines: list[Outline] = []
        self.seconds, self.slowness = 0.0, 1
        held = 0.0
        for number, subproblem, finished in decomposition.bottom_up():
            if isinstance(subproblem, Block):
                outline = blocks[number]
            else:
                branches = [self._outline(branch) for branch in subproblem.branches]
                outline = _mixed(branches)
                self.seconds += sum(map(self._listing_seconds, branches))
                self.seconds += sum(self.listing(each).seconds for each in subproblem.branches)
            self._outlines.append(outline)
            self.slowness = max(self.slowness, self._slowness(outline))
            held += self._bytes(outline)
            if held > memory or self.seconds > most_seconds:
                self.seconds = math.inf
                return
            held -= sum(self._bytes(self._outlines[part]) for part in finished)

    def listing(self, branch: Branch) -> Addition:
        """The cheaper way to find every sum of a branch's parts."""
        if len(branch.parts) <= 1:
            return Addition(False, 0.0)
        return self._cheaper(branch, self._pairing_seconds(self._parts(branch)), MOST_LISTED_BITS)

    def counting(self, branch: Branch, thresholds: int) -> Addition:
        """The cheaper way to count the sums of a branch's parts at so many thresholds."""
        parts = self._parts(branch)
        if len(parts) <= 1:
            return Addition(False, 0.0)
        both = [[parts[i] for i in half] for half in halves([part.size for part in parts])]
        searches = thresholds * min(_summed(half).size for half in both)
        seconds = sum(map(self._pairing_seconds, both)) + 2 * searches * VALUE_SECONDS
        whole = _summed(parts)
        if whole.step is None:
            return Addition(False, seconds * self._slowness(whole))
        return self._cheaper(branch, seconds / INTEGER_GAIN, MOST_BITS)

    def _cheaper(self, branch: Branch, pairing_seconds: float, most_bits: int) -> Addition:
        policies = (self._subproblems[part.number].policies for part in branch.parts)
        coefficient_bits = 64 + math.prod(policies).bit_length()
        bits = _summed(self._parts(branch)).places * coefficient_bits
        fits = bits <= min(most_bits, self._memory)
        if fits and bits * BIT_SECONDS <= max(pairing_seconds, NEGLIGIBLE):
            return Addition(True, bits * BIT_SECONDS)
        return Addition(False, pairing_seconds)

    def _parts(self, branch: Branch) -> list[Outline]:
        return [self._outlines[number].moved(scale) for scale, number in branch.parts]

    def _outline(self, branch: Branch) -> Outline:
        if len(branch.parts) == 1:
            ((scale, number),) = branch.parts
            return self._outlines[number].moved(scale, branch.reward)
        least, most, step, size = _summed(self._parts(branch))
        return Outline(least + branch.reward, most + branch.reward, step, size)

    def _pairing_seconds(self, parts: Sequence[Outline]) -> float:
        seconds, sums = 0.0, parts[0] if parts else NOTHING
        for part in parts[1:]:
            pairs = sums.size * part.size
            sums = _summed([sums, part])
            seconds += self._listing_seconds(sums._replace(size=pairs))
        return seconds

    def _listing_seconds(self, outline: Outline) -> float:
        if outline.size > MOST_VALUES or self._bytes(outline) > self._memory:
            return math.inf
        return outline.size * self._slowness(outline) * VALUE_SECONDS

    def _bytes(self, outline: Outline) -> float:
        return outline.size * (VALUE_BYTES + outline.bits // 2 + self._weight_bits // 4)

    def _slowness(self, outline: Outline) -> int:
        return 1 + (outline.bits + self._weight_bits // 64) // VALUE_BITS


def _summed(parts: Sequence[Outline]) -> Outline:
    least = sum((part.least for part in parts), ZERO)
    most = sum((part.most for part in parts), ZERO)
    size = math.prod(part.size for part in parts)
    return _outline(least, most, [part.step for part in parts], size)


def _mixed(branches: Sequence[Outline]) -> Outline:
    least = min(branch.least for branch in branches)
    most = max(branch.most for branch in branches)
    steps = [step for branch in branches for step in (branch.step, branch.least - least)]
    return _outline(least, most, steps, sum(branch.size for branch in branches))


def _outline(least: fmpq, most: fmpq, steps: Sequence[fmpq | None], size: int) -> Outline:
    known = [step for step in steps if step is not None]
    step = common_step(known, most - least) if len(known) == len(steps) else None
    outline = Outline(least, most, step, size)
    return Outline(least, most, step, min(size, outline.places))
