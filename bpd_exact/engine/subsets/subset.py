"""The policies of one bin. What no method can say of them is found by counting boxes."""

import random
from collections.abc import Iterator, Sequence
from fractions import Fraction

from bpd_exact.engine.members import Members, Picked, PickWeights, draw_index
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.numbers.rationals import Value
from bpd_exact.results.count import Count
from bpd_exact.runtime.deadline import Stopped, check, stage

COMMON = 8  # Where at least 1/COMMON of the policies are members, draws are made by rejection.


class Subset:
    """The policies in bin ``bin`` of the rising thresholds of some exact ``counts``.

    Whatever ``members`` says of all policies is checked against the counts.
    """

    def __init__(
        self, boxes: BoxSpace, counts: Sequence[Count], bin: int, members: Members | None = None
    ) -> None:
        self.boxes = boxes
        self.bin = bin
        self.thresholds = [count.tau for count in counts]
        self.weight = weight_in_bin(counts, bin, boxes.weights.total)
        self._members = members or Members()
        self._weighed = {_key({}): self.weight}
        held = self._members.weigh({})
        if held is not None:
            self._confirm({}, held)

    def weigh(self, box: Picked) -> int:
        """The weight of the members in a box."""
        key = _key(box)
        if key not in self._weighed:
            check()
            self._weighed[key] = self._weigh_anew(box)
        return self._weighed[key]

    def marginals(self, box: Picked) -> list[list[int]]:
        """For each choice and pick, the weight of the members in a box that make that pick."""
        held = self._members.marginals(box)
        if held is not None:
            self._confirm(box, held.weight)
            return held.by_pick
        weight = self.weigh(box)
        picked = PickWeights()
        if 0 < weight < self.boxes.weights.of_box(box):
            choices = self.boxes.coupled.open_choices(box)
            with stage("counting with each action in turn") as counting:
                for done, choice in enumerate(choices):
                    counting.done = done / len(choices)
                    for pick, some in enumerate(self._split(box, choice)):
                        picked[choice, pick] = some
        return self.boxes.weights.marginals(box, picked, weight)

    def draw(self, rng: random.Random, within: Picked | None = None) -> tuple[Picked, Value]:
        """A member, drawn by weight, and its value. A box ``within`` must hold a member."""
        box = None
        if not within:
            box = self._members.draw(rng)
        if box is None:
            box = self._box_of_common_members(within or {}, rng)
        while True:
            check()
            policy = self.boxes.filled(box, rng)
            value = self.boxes.value(policy)
            if bin_of(value, self.thresholds) == self.bin:
                return policy, value

    def cover(self) -> Iterator[Picked]:
        """Disjoint boxes that hold every member, and few other policies if any."""
        held = self._members.cover()
        if held is not None:
            yield from held
            return
        stack: list[Picked] = [{}]
        while stack:
            box = stack.pop()
            if self.weigh(box) == self.boxes.weights.of_box(box):
                yield box
            elif self.weigh(box):
                choice = self.boxes.coupled.open_choices(box)[0]
                self._split(box, choice)  # This weighs the children with one count fewer.
                stack += self.boxes.children(box, choice)

    def _weigh_anew(self, box: Picked) -> int:
        whole = self.boxes.weights.of_box(box)
        if not self.boxes.coupled.open_choices(box):
            is_member = bin_of(self.boxes.value(box), self.thresholds) == self.bin
            return whole if is_member else 0
        held = self._members.weigh(box)
        if held is not None:
            return held
        counts = self.boxes.count(self.thresholds, self.boxes.allowed(box))
        return weight_in_bin(counts, self.bin, whole)

    def _box_of_common_members(self, box: Picked, rng: random.Random) -> Picked:
        """Add picks to a box, each drawn by its members' weight, until members are common in it."""
        while self.weigh(box) * COMMON < self.boxes.weights.of_box(box):
            choice = self.boxes.coupled.open_choices(box)[0]
            box = {**box, choice: draw_index(self._split(box, choice), rng)}
        return box

    def _split(self, box: Picked, choice: int) -> list[int]:
        """The weight of the members in each child of a box. The last child needs no count."""
        left = self.weigh(box)
        *others, last = self.boxes.children(box, choice)
        weights = []
        for child in others:
            if not left:
                self._weighed[_key(child)] = 0
            weights.append(self.weigh(child))
            left -= weights[-1]
        self._weighed[_key(last)] = left
        return [*weights, left]

    def _confirm(self, box: Picked, weight: int) -> None:
        """Record the weight that a method found in a box, which must agree with any known one."""
        if self._weighed.setdefault(_key(box), weight) != weight:
            raise RuntimeError("a set of policies disagrees with its count; please report this")


def bin_of(value: Value, thresholds: Sequence[Fraction]) -> int:
    """The bin of a value: two for each threshold under it, and one for a threshold that it is."""
    return 2 * sum(tau < value for tau in thresholds) + thresholds.count(value)


def weight_in_bin(counts: Sequence[Count], bin: int, whole: int) -> int:
    """The part of the weight ``whole`` that counts at rising thresholds put in a bin."""
    if not all(count.exact for count in counts):
        raise Stopped("counting")
    shares_before = [Fraction(0)]  # The share that lies before each bin.
    for count in counts:
        shares_before.append(Fraction(count.below, count.total))
        shares_before.append(Fraction(count.below + count.equal, count.total))
    shares_before.append(Fraction(1))
    return int((shares_before[bin + 1] - shares_before[bin]) * whole)


def _key(box: Picked) -> frozenset[tuple[int, int]]:
    return frozenset(box.items())
