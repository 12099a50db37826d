"""The choices of a space that can matter, by number, and what is known of a box of them."""

import math
import random
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeAlias

from bpd_exact.engine.count import cores, count_space, table_bytes
from bpd_exact.engine.interface import Question
from bpd_exact.engine.members import ChoiceWeights, Picked, draw_index
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.model.coupled import Coupled, within
from bpd_exact.model.space import PolicySpace
from bpd_exact.model.system import ONE
from bpd_exact.numbers.rationals import Value, from_flint
from bpd_exact.results.count import Count
from bpd_exact.solving.completion import any_bounds, optimum
from bpd_exact.solving.coupled import CoupledValues
from bpd_exact.solving.linear import policy_value

NamedWeights: TypeAlias = Mapping[str, Mapping[str, int]]
"""The weight of each action that is allowed, by the names of the choice and the action."""


class Bound(NamedTuple):
    """A bound on the best or the worst value of a box's policies.

    If it is ``tight``, solving again gives no better bound.
    """

    value: Value
    rows: Sequence[int] | None  # In each state, among the box's own, a row that attains it.
    tight: bool = True


class BoxSpace:
    """A reduced policy space, whose boxes can be named, bounded and counted.

    A pick stands for actions that are alike. ``names`` has the name of each choice that has several
    picks, and ``actions[choice][pick]`` the names of that pick's actions. ``jobs`` and
    ``memory_limit`` hold for every count.
    """

    def __init__(
        self, space: PolicySpace, jobs: int | None = None, memory_limit: float | None = None
    ) -> None:
        self.space = space
        self.jobs = cores() if jobs is None else jobs
        self.memory_limit = memory_limit
        self.plan = Plan(space, table_bytes(memory_limit))
        self.coupled = self.plan.question.coupled or self._one_choice_for_each_state()
        self.weights = ChoiceWeights(self.coupled.weights)
        self.finishers: dict[Fraction, str] = {}  # The method that ended each count of the space.
        self.names: dict[int, str] = {}
        self.actions: dict[int, list[list[str]]] = {}
        self._name_the_choices()
        self._values = CoupledValues(self.coupled)

    def _one_choice_for_each_state(self) -> Coupled:
        system = self.plan.reduced.system
        copies = [[row.copies for row in rows] for rows in system.rows]
        alone = [[state] for state in range(len(copies))]
        return Coupled(system, alone, copies, None, ())

    def _name_the_choices(self) -> None:
        space = self.space
        reduced = self.plan.reduced
        if space.coupled:
            names = list(space.choices)
        else:
            owner = {choice.states[0]: name for name, choice in space.choices.items()}
            names = [owner.get(state, state) for state in space.model.states]
        for choice, (number, picks) in enumerate(zip(reduced.states, reduced.actions, strict=True)):
            if len(picks) > 1:
                actions = list(space.choices[names[number]].weights)
                self.names[choice] = names[number]
                self.actions[choice] = [[actions[each] for each in alike] for alike in picks]

    @cached_property
    def deterministic(self) -> bool:
        return Question(self.coupled.relaxed, self.plan.memory).deterministic

    def children(self, box: Picked, choice: int) -> list[Picked]:
        """The boxes into which the picks of an open choice divide a box."""
        return [{**box, choice: pick} for pick in range(len(self.weights.of[choice]))]

    def filled(self, box: Picked, rng: random.Random) -> Picked:
        """A policy of the box, drawn by weight."""
        return {
            choice: box[choice] if choice in box else draw_index(weights, rng)
            for choice, weights in enumerate(self.weights.of)
        }

    def policy(self, box: Picked, rng: random.Random | None = None) -> dict[str, str]:
        """A policy of the box by name: the first, or one drawn by weight."""
        policy = {}
        for name, weights in self.allowed(box).items():
            place = draw_index(list(weights.values()), rng) if rng else 0
            policy[name] = list(weights)[place]
        return policy

    def box_of(self, policy: Mapping[str, str]) -> Picked:
        """The smallest box that holds the policies which agree with a partial policy by name."""
        box = {}
        for choice, name in self.names.items():
            if name not in policy:
                continue
            for pick, actions in enumerate(self.actions[choice]):
                if policy[name] in actions:
                    box[choice] = pick
        return box

    def reached(self, policy: Mapping[str, str]) -> list[str]:
        """The choices of a policy that bear on its value, nearest to the start first."""
        system = self.coupled.restricted(self.box_of(policy))
        horizon = self.coupled.horizon
        states = within(system, None if horizon is None else horizon - 1)
        choices = dict.fromkeys(self.coupled.choice_of.get(state) for state in states)
        return [self.names[choice] for choice in choices if choice in self.names]

    def allowed(self, box: Picked) -> NamedWeights:
        """The actions that the policies of a box may take, with their weights."""
        allowed = {name: choice.weights for name, choice in self.space.choices.items()}
        for choice in box.keys() & self.names.keys():
            name = self.names[choice]
            actions = self.actions[choice][box[choice]]
            allowed[name] = {action: allowed[name][action] for action in actions}
        return allowed

    def count(
        self, thresholds: Sequence[Fraction], weights: NamedWeights | None = None
    ) -> list[Count]:
        """Count the space at some thresholds.

        Any ``weights`` take the place of its prior, and the actions that they omit are forbidden.
        """
        space = self.space
        finishers: dict[Fraction, str] | None = self.finishers
        if weights is not None:
            space = _reweighted(space, weights)
            finishers = None
        return count_space(
            space, thresholds, jobs=self.jobs, memory_limit=self.memory_limit, finishers=finishers
        )

    def value(self, box: Picked) -> Value:
        """The value of the first policy of the box."""
        picks = [box.get(choice, 0) for choice in range(len(self.weights.of))]
        system = self.coupled.relaxed
        if self.space.coupled:
            return system.public(self._values.exact(picks))
        return system.public(policy_value(system, picks))

    def bound(
        self, box: Picked, best: bool, hint: Sequence[int] | None = None, tight: bool = True
    ) -> Bound:
        """The best value in a box, or the worst, if each state and step could choose on its own.

        Unless it must be ``tight``, it may be a quicker bound on that value.
        """
        system = self.coupled.restricted(box)
        if not self.coupled.horizon:
            found = optimum(system, best, hint=hint, enough=None if tight else any_bounds)
            value = found.high if best else found.low
            return Bound(system.public(value), found.picks, tight=found.low == found.high)
        if tight or self._values.small:
            return Bound(system.public(self._values.extreme(box, best)), None)
        low, high = self._values.bounds(box)
        return Bound(system.public(high if best else low), None, tight=False)

    @cached_property
    def ends(self) -> tuple[Bound, Bound]:
        """Bounds on the worst value and on the best."""
        return self.bound({}, best=False, tight=False), self.bound({}, best=True, tight=False)

    def finite(self, value: Value) -> Fraction:
        """A finite value as it is; for an infinite one, a threshold beyond all finite values."""
        if isinstance(value, Fraction):
            return value
        return self.beyond_finite if value > 0 else -self.beyond_finite

    @cached_property
    def beyond_finite(self) -> Fraction:
        """A power of two that exceeds the size of every finite value.

        From a state that is left for good, some path that repeats no state stops or joins a loop.
        Its chance is at least the product of each state's least, which bounds the expected steps.
        """
        system = self.coupled.relaxed
        reward = max(abs(row.reward) for rows in [[system.start], *system.rows] for row in rows)
        least_chances = (
            min(chance for row in rows for chance in (*row.moves.values(), row.stop) if chance)
            for rows in system.rows
        )
        steps = len(system.rows) / math.prod(least_chances, start=ONE)
        bound = math.ceil(from_flint(2 * reward * (steps + 1)))
        return Fraction(2) ** bound.bit_length()


def _reweighted(space: PolicySpace, weights: NamedWeights) -> PolicySpace:
    """The space with these weights as its prior, and weight 0 for every other action."""
    prior = {}
    groups: dict[str, str] = {}
    for name, choice in space.choices.items():
        prior[name] = dict.fromkeys(choice.weights, 0) | dict(weights[name])
        groups |= dict.fromkeys(choice.states, name)
    horizon = None if space.timed else space.horizon
    return PolicySpace(space.model, prior=prior, groups=groups, horizon=horizon)
