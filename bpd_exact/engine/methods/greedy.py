"""A first bound on each side: all the policies whose every action gives away little."""

import math
from collections.abc import Iterator, Sequence

from flint import fmpq

from bpd_exact.engine.bins import ABOVE, BELOW
from bpd_exact.engine.interface import Computation, Method, Question
from bpd_exact.model.system import System
from bpd_exact.solving.completion import Optimum, any_bounds, optimum

MOST_STATES = 1000  # It needs the exact extreme values.


class Greedy(Computation):
    """Step 0 begins with a worst policy, and step 1 with a best.

    Actions are allowed in the order of what they give away, while no completion crosses tau.
    """

    id = "greedy"
    name = "nearly greedy policies"
    exact = False
    steps = 2

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if len(question.system.rows) <= MOST_STATES:
            yield from (cls(question, tau) for tau in thresholds)

    def __init__(self, question: Question, tau: fmpq) -> None:
        self._question, self.bins = question, question.bins([tau])

    def run(self, steps: Sequence[int], memory: int) -> Iterator[tuple[int, list[int]]]:
        for step in steps:
            counts, side = [0, 0, 0], ABOVE if step else BELOW
            counts[side] = self._most(self._question.best if step else self._question.worst, side)
            yield step, counts

    def _most(self, extreme: Optimum, side: int) -> int:
        system, values = self._question.system, extreme.values
        gaps = [
            (abs(worth - own), state, action)
            for state, (rows, own) in enumerate(zip(system.rows, values, strict=True))
            for action, row in enumerate(rows)
            if own is not None and (worth := row.value(values)) is not None
        ]
        gaps.sort()

        def on_side(found: Optimum) -> bool:
            return self.bins.of(found.low) == self.bins.of(found.high) == side

        most, low, high = 0, 0, len(gaps)
        while low <= high:
            allowed = [{pick} for pick in extreme.picks]
            for _, state, action in gaps[: (middle := (low + high) // 2)]:
                allowed[state].add(action)
            rows = [
                [rs[a] for a in sorted(some)] for rs, some in zip(system.rows, allowed, strict=True)
            ]
            box = System(system.start, rows, system.endless)
            reached = box.reachable()
            box = box.on(reached)
            if on_side(optimum(box, side == BELOW, enough=any_bounds)):
                free = system.policies // math.prod(map(system.options.__getitem__, reached))
                most, low = max(most, box.policies * free), middle + 1
            else:
                high = middle - 1
        return most
