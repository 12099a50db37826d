"""A first bound on each side: all the policies whose every action gives away little."""

import math
from collections.abc import Iterator, Sequence

from flint import fmpq

from bpd_exact.engine.bins import ABOVE, BELOW
from bpd_exact.engine.interface import Computation, Method, Question
from bpd_exact.engine.members import Pick
from bpd_exact.model.system import System
from bpd_exact.solving.completion import Optimum, any_bounds, optimum

MOST_STATES = 1000  # It needs the exact extreme values.


class Greedy(Computation):
    """Bound each side by a set of policies around a worst one (step 0) or a best one (step 1).

    Actions join the set in the order of what they give away, while no completion crosses tau.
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
        self._question = question
        self.bins = question.bins([tau])

    def run(self, steps: Sequence[int], memory: int) -> Iterator[tuple[int, list[int]]]:
        for step in steps:
            if step == 0:
                yield step, [self._policies_near(self._question.worst, BELOW), 0, 0]
            else:
                yield step, [0, 0, self._policies_near(self._question.best, ABOVE)]

    def _policies_near(self, extreme: Optimum, side: int) -> int:
        """The policies of the largest set found, by bisection, that lies wholly on one side."""
        system = self._question.system
        options = system.options
        picks = _by_loss(system, extreme)
        most = 0
        low, high = 0, len(picks)
        while low <= high:
            middle = (low + high) // 2
            allowed = _allowing(system, extreme, picks[:middle])
            reached = allowed.reachable()
            allowed = allowed.on(reached)
            opposite = optimum(allowed, best=side == BELOW, enough=any_bounds)
            if self.bins.of(opposite.low) == self.bins.of(opposite.high) == side:
                unreached = system.policies // math.prod(options[state] for state in reached)
                most = max(most, allowed.policies * unreached)
                low = middle + 1
            else:
                high = middle - 1
        return most


def _by_loss(system: System, extreme: Optimum) -> list[Pick]:
    """The picks of finite value, in the order of what they give away beside an extreme policy."""
    losses = []
    for state, rows in enumerate(system.rows):
        own = extreme.values[state]
        for action, row in enumerate(rows):
            value = row.value(extreme.values)
            if own is not None and value is not None:
                losses.append((abs(value - own), state, action))
    return [(state, action) for _, state, action in sorted(losses)]


def _allowing(system: System, extreme: Optimum, picks: Sequence[Pick]) -> System:
    """The system with only the rows of an extreme policy, and those of some further picks."""
    allowed = [{action} for action in extreme.picks]
    for state, action in picks:
        allowed[state].add(action)
    rows = [
        [own[action] for action in sorted(actions)]
        for own, actions in zip(system.rows, allowed, strict=True)
    ]
    return System(system.start, rows, system.endless)
