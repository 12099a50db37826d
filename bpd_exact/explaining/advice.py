"""The hints that raise GPD most: a greedy choice, and then a search that may prove the best."""

import contextlib
import heapq
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.engine.members import Picked
from bpd_exact.engine.subsets.subset import Subset
from bpd_exact.runtime.deadline import Deadline, Stopped, check


class Advice(NamedTuple):
    """``gpd`` is that of the policies that follow the ``hints``. ``optimal`` means proved best."""

    hints: dict[str, str]
    gpd: Fraction
    optimal: bool


class Adviser:
    def __init__(self, good: Subset) -> None:
        self._good, self._boxes = good, good.boxes
        self._best: tuple[Fraction, Picked] = Fraction(good.weight, good.boxes.weights.total), {}

    def advice(self, k: int, seconds: float) -> Advice:
        """At most ``k`` hints. After the greedy choice, the search for better has so long."""
        box: Picked = {}
        while len(box) < k and self._best[0] < 1:
            box = {**box, **dict([next(iter(self._hints(box)))])}
        optimal = k == 1 or self._best[0] == 1
        if not optimal:
            with contextlib.suppress(Stopped), Deadline(seconds):
                self._search({}, k, None)
                optimal = True
        gpd, box = self._best
        names, actions = self._boxes.names, self._boxes.actions
        return Advice({names[c]: actions[c][pick][0] for c, pick in box.items()}, gpd, optimal)

    def _hints(self, box: Picked) -> dict[tuple[int, int], Fraction]:
        """The GPD with each further hint that can matter, highest first. It keeps the best."""
        boxes, marginals = self._boxes, self._good.marginals(box)
        weight = boxes.weights.of_box(box)
        gpds = {
            (choice, pick): Fraction(members * boxes.weights.sums[choice], weight * own)
            for choice in boxes.coupled.open_choices(box)
            for pick, (members, own) in enumerate(
                zip(marginals[choice], boxes.weights.of[choice], strict=True)
            )
        }
        gpds = dict(sorted(gpds.items(), key=lambda item: -item[1]))
        for (choice, pick), gpd in list(gpds.items())[:1]:
            if gpd > self._best[0]:
                self._best = gpd, {**box, choice: pick}
        return gpds

    def _search(self, box: Picked, left: int, allowed: set[tuple[int, int]] | None) -> None:
        """Try every set of up to ``left`` more hints, from those allowed.

        A hint whose action has the prior share p multiplies GPD by at most 1 / p.
        """
        check()
        gpds = self._hints(box)
        if left == 1:
            return
        hints = [hint for hint in gpds if allowed is None or hint in allowed]
        gain = self._greatest_gain(hints, left - 1)
        for i, (choice, pick) in enumerate(hints):
            rest = {hint for hint in hints[i + 1 :] if gpds[hint] * gain > self._best[0]}
            if not rest or self._best[0] == 1:
                return
            self._search({**box, choice: pick}, left - 1, rest)

    def _greatest_gain(self, hints: Iterable[tuple[int, int]], most: int) -> Fraction:
        gains: dict[int, Fraction] = {}
        for choice, pick in hints:
            gain = Fraction(self._boxes.weights.sums[choice], self._boxes.weights.of[choice][pick])
            gains[choice] = max(gain, gains.get(choice, gain))
        return math.prod(heapq.nlargest(most, gains.values()), start=Fraction(1))
