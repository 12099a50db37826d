"""The choices of a space that can matter, by number, and what is known of a box of them."""

import math
import random
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from bpd_exact.engine.count import cores, count_space, table_bytes
from bpd_exact.engine.interface import Question
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.model.coupled import Coupled, within
from bpd_exact.model.space import PolicySpace
from bpd_exact.model.system import ONE
from bpd_exact.numbers.rationals import Value, from_flint
from bpd_exact.results.count import Count
from bpd_exact.solving.completion import any_bounds, optimum
from bpd_exact.solving.coupled import CoupledValues
from bpd_exact.solving.linear import policy_value

Picked: TypeAlias = Mapping[int, int]
"""A box: the pick made in each of some choices. A pick stands for actions that are alike."""

Weights: TypeAlias = Mapping[str, Mapping[str, int]]
"""By the names of a choice and an action."""


class Bound(NamedTuple):
    """No policy of a box is beyond ``value``. If ``tight``, solving again gives nothing better."""

    value: Value
    rows: Sequence[int] | None  # In each state, among the box's own, a row that attains it.
    tight: bool = True


class Boxes:
    def __init__(
        self, space: PolicySpace, jobs: int | None = None, memory_limit: float | None = None
    ) -> None:
        self.space, self.memory_limit = space, memory_limit
        self.jobs = cores() if jobs is None else jobs
        self.plan = Plan(space, table_bytes(memory_limit))
        system, numbers, actions, _ = self.plan.reduced
        copies = [[row.copies for row in rows] for rows in system.rows]
        alone = [[state] for state in range(len(copies))]
        self.coupled = self.plan.question.coupled or Coupled(system, alone, copies, None, ())
        owner = {each.states[0]: name for name, each in space.choices.items()}
        names = [*space.choices] if space.coupled else [owner.get(s, s) for s in space.model.states]
        self.names: dict[int, str] = {}  # Of the choices with several picks.
        self.actions: dict[int, list[list[str]]] = {}  # [choice][pick]
        for choice, (number, picks) in enumerate(zip(numbers, actions, strict=True)):
            if len(picks) > 1:
                self.names[choice], own = names[number], [*space.choices[names[number]].weights]
                self.actions[choice] = [[own[a] for a in alike] for alike in picks]
        self._values = CoupledValues(self.coupled)
        self.weights = self.coupled.weights
        self.options = list(map(sum, self.weights))
        self.total = math.prod(self.options)
        self.distinct = math.prod(map(len, self.weights))

    @cached_property
    def deterministic(self) -> bool:
        return Question(self.coupled.relaxed, self.plan.memory).deterministic

    def weight(self, box: Picked) -> int:
        made = math.prod(self.weights[choice][pick] for choice, pick in box.items())
        return self.total // math.prod(self.options[choice] for choice in box) * made

    def children(self, box: Picked, choice: int) -> list[Picked]:
        return [{**box, choice: pick} for pick in range(len(self.weights[choice]))]

    def filled(self, box: Picked, rng: random.Random) -> Picked:
        """A policy of the box, drawn by weight."""
        return {c: box[c] if c in box else drawn(w, rng) for c, w in enumerate(self.weights)}

    def policy(self, box: Picked, rng: random.Random | None = None) -> dict[str, str]:
        """A policy of the box by name: the first, or one drawn by weight."""
        return {
            name: list(some)[drawn(list(some.values()), rng) if rng else 0]
            for name, some in self.allowed(box).items()
        }

    def reached(self, policy: Mapping[str, str]) -> list[str]:
        """The choices of a policy that bear on its value, nearest to the start first."""
        box = {
            choice: next(
                pick for pick, some in enumerate(picks) if policy[self.names[choice]] in some
            )
            for choice, picks in self.actions.items()
        }
        states = within(self.coupled.restricted(box), (h := self.coupled.horizon) and h - 1)
        choices = dict.fromkeys(self.coupled.choice_of.get(state, -1) for state in states)
        return [self.names[choice] for choice in choices if choice in self.names]

    def allowed(self, box: Picked) -> Weights:
        weights = {name: choice.weights for name, choice in self.space.choices.items()}
        for choice in box.keys() & self.names.keys():
            name = self.names[choice]
            weights[name] = {a: weights[name][a] for a in self.actions[choice][box[choice]]}
        return weights

    def count(self, thresholds: Sequence[Fraction], weights: Weights | None = None) -> list[Count]:
        """Count the space, or the one with these weights instead. Other actions are forbidden."""
        space = self.space if weights is None else _reweighted(self.space, weights)
        return count_space(space, thresholds, jobs=self.jobs, memory_limit=self.memory_limit)

    def value(self, box: Picked) -> Value:
        """The value of the first policy of the box."""
        picks = [box.get(choice, 0) for choice in range(len(self.weights))]
        system = self.coupled.relaxed
        coupled = self.space.coupled
        return system.public(self._values.exact(picks) if coupled else policy_value(system, picks))

    def bound(
        self, box: Picked, best: bool, hint: Sequence[int] | None = None, tight: bool = True
    ) -> Bound:
        """The best value, or the worst, if each state and step could choose on its own."""
        system = self.coupled.restricted(box)
        if self.coupled.horizon:
            tight |= self._values.small
            worth = self._values.extreme(box, best) if tight else self._values.bounds(box)[best]
            return Bound(system.public(worth), None, tight)
        low, high, rows, _ = optimum(system, best, hint=hint, enough=None if tight else any_bounds)
        return Bound(system.public(high if best else low), rows, low == high)

    @cached_property
    def ends(self) -> tuple[Bound, Bound]:
        """Bounds on the worst value and on the best."""
        return self.bound({}, False, tight=False), self.bound({}, True, tight=False)

    def finite(self, value: Value) -> Fraction:
        """The value, or a threshold that parts an infinite one from all finite values."""
        if isinstance(value, Fraction):
            return value
        return self.beyond_finite if value > 0 else -self.beyond_finite

    @cached_property
    def beyond_finite(self) -> Fraction:
        """More than any finite value, in size.

        From a state that is left for good, some path that repeats no state stops or joins a loop.
        """
        system = self.coupled.relaxed
        reward = max(abs(row.reward) for rows in [[system.start], *system.rows] for row in rows)
        least = (
            min(p for row in rows for p in (*row.moves.values(), row.stop) if p)
            for rows in system.rows
        )
        steps = len(system.rows) / math.prod(least, start=ONE)
        return Fraction(2) ** math.ceil(from_flint(2 * reward * (steps + 1))).bit_length()


def drawn(weights: Sequence[int], rng: random.Random) -> int:
    """An index, with a chance in exact proportion to its weight."""
    running = list(accumulate(weights))
    return bisect_right(running, rng.randrange(running[-1]))


def _reweighted(space: PolicySpace, weights: Weights) -> PolicySpace:
    choices = space.choices.items()
    return PolicySpace(
        space.model,
        prior={name: dict.fromkeys(each.weights, 0) | {**weights[name]} for name, each in choices},
        groups={state: name for name, each in choices for state in each.states},
        horizon=None if space.timed else space.horizon,
    )
