"""The hints that raise GPD most: a greedy choice, and then a search that may prove the best."""

import contextlib
import heapq
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.engine.members import Pick, Picked
from bpd_exact.engine.subsets.subset import Subset
from bpd_exact.runtime.deadline import Deadline, Stopped, check


class Advice(NamedTuple):
    """Some ``hints``, each an action for a state or group, and the ``gpd`` when all are followed.

    ``optimal`` is true if it is proved that no other hints, as many as were asked for, do better.
    """

    hints: dict[str, str]
    gpd: Fraction
    optimal: bool


class Adviser:
    """A search for hints, which keeps the best box so far. A hint is a pick."""

    def __init__(self, good: Subset) -> None:
        self._good = good
        self._boxes = good.boxes
        self._weights = good.boxes.weights
        self._best_box: Picked = {}
        self._best_gpd = Fraction(good.weight, self._weights.total)

    def advice(self, k: int, seconds: float) -> Advice:
        """At most ``k`` hints: a greedy choice, which a search of ``seconds`` may improve."""
        box: Picked = {}
        while len(box) < k and self._best_gpd < 1:
            best_first = list(self._try_hints(box))
            choice, pick = best_first[0]
            box = {**box, choice: pick}
        optimal = k == 1 or self._best_gpd == 1
        if not optimal:
            with contextlib.suppress(Stopped), Deadline(seconds):
                self._search({}, k, None)
                optimal = True
        hints = {
            self._boxes.names[choice]: self._boxes.actions[choice][pick][0]
            for choice, pick in self._best_box.items()
        }
        return Advice(hints, self._best_gpd, optimal)

    def _try_hints(self, box: Picked) -> dict[Pick, Fraction]:
        """The GPD of a box with each further hint that can matter, highest first.

        If the first beats the best box so far, it takes that box's place.
        """
        marginals = self._good.marginals(box)
        whole = self._weights.of_box(box)
        gpds = {}
        for choice in self._boxes.coupled.open_choices(box):
            for pick, good in enumerate(marginals[choice]):
                gpds[choice, pick] = Fraction(good, whole) * self._gain((choice, pick))
        ranked = sorted(gpds, key=gpds.__getitem__, reverse=True)
        if ranked and gpds[ranked[0]] > self._best_gpd:
            choice, pick = ranked[0]
            self._best_box = {**box, choice: pick}
            self._best_gpd = gpds[choice, pick]
        return {hint: gpds[hint] for hint in ranked}

    def _search(self, box: Picked, left: int, allowed: set[Pick] | None) -> None:
        """Try every set of up to ``left`` more hints, from those allowed, that may be the best."""
        check()
        gpds = self._try_hints(box)
        if left == 1:
            return
        hints = [hint for hint in gpds if allowed is None or hint in allowed]
        gain = self._greatest_gain(hints, left - 1)
        for place, (choice, pick) in enumerate(hints):
            later = {hint for hint in hints[place + 1 :] if gpds[hint] * gain > self._best_gpd}
            if not later or self._best_gpd == 1:
                return
            self._search({**box, choice: pick}, left - 1, later)

    def _gain(self, hint: Pick) -> Fraction:
        """The most that a hint can multiply GPD by: one over its pick's share in the prior."""
        choice, pick = hint
        return Fraction(self._weights.sums[choice], self._weights.of[choice][pick])

    def _greatest_gain(self, hints: Iterable[Pick], most: int) -> Fraction:
        """The most that ``most`` of these hints, for different choices, can multiply GPD by."""
        gains: dict[int, Fraction] = {}
        for choice, pick in hints:
            gains[choice] = max(self._gain((choice, pick)), gains.get(choice, Fraction(1)))
        return math.prod(heapq.nlargest(most, gains.values()), start=Fraction(1))
