"""Example policies on each side of a threshold."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property
from typing import Literal, TypeAlias, get_args

from bpd_exact.engine.bins import ABOVE, BELOW, EQUAL
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.engine.subsets.choosing import subset_of
from bpd_exact.engine.subsets.subset import Subset
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.rationals import Number
from bpd_exact.runtime.errors import BPDError
from bpd_exact.solving.thresholds import taus_of
from bpd_exact.solving.values import Completion, best_completion, reached_choices, worst_completion

Side: TypeAlias = Literal["below", "equal", "above"]
Partial: TypeAlias = dict[str, str]
"""An action for each of some states or groups."""


def check_side(side: Side) -> None:
    """Refuse an argument that names none of the three sides of a threshold."""
    if side not in get_args(Side):
        raise BPDError(f"side must be 'below', 'equal' or 'above', not {side!r}")


def bin_of_side(side: Side) -> int:
    """The number of the bin that holds this side of a single threshold."""
    return {"below": BELOW, "equal": EQUAL, "above": ABOVE}[side]


def example_policies(mdp: Model, tau: Number, side: Side, limit: int = 1) -> list[Completion]:
    """Up to ``limit`` policies whose value is on that side of ``tau``; fewer only if no more exist.

    The first below is a worst policy and the first above a best one. Finding one equal to tau is
    as hard as counting. So is finding any under groups or a stationary horizon, where the first
    need not be an extreme one.

    >>> from bpd_exact import MDP
    >>> bandit = MDP([("s", arm, "s", 1, arm % 3) for arm in range(4)], gamma=0, start="s")
    >>> [example.policy for example in example_policies(bandit, 1, "below", limit=5)]
    [{'s': '0'}, {'s': '3'}]
    """
    check_side(side)
    if limit < 0:
        raise BPDError(f"limit must not be negative, as {limit} is")
    space = _named_by_states(space_of(mdp))
    (tau,) = taus_of(space, [tau])
    found = _Examples(space, tau, side).differing_in(_every_choice)
    return list(itertools.islice(found, limit))


def example_behaviours(
    space: PolicySpace, tau: Fraction, side: Side, share: Fraction, jobs: int | None = None
) -> Iterator[Completion]:
    """Policies on that side, any two of which differ in a choice that both reach.

    ``share`` is that side's share of the space, which saves a vain search after the last.
    """
    space = _named_by_states(space)
    examples = _Examples(space, tau, side, jobs)
    found = examples.differing_in(lambda policy: reached_choices(space, policy))
    while share:
        example = next(found)
        yield example
        reached = reached_choices(space, example.policy)
        own = math.prod(space.choices[name].weights[example.policy[name]] for name in reached)
        every = math.prod(sum(space.choices[name].weights.values()) for name in reached)
        share -= Fraction(own, every)


def _every_choice(policy: Partial) -> list[str]:
    return list(policy)


def _named_by_states(space: PolicySpace) -> PolicySpace:
    """If no group holds several states, the same space with each group named by its state."""
    choices = space.choices
    if space.coupled or all(choice.states == (name,) for name, choice in choices.items()):
        return space
    prior = {choice.states[0]: choice.weights for choice in choices.values()}
    return PolicySpace(space.model, prior=prior)


class _Examples:
    """The policies on one side of a threshold, one at a time."""

    def __init__(
        self, space: PolicySpace, tau: Fraction, side: Side, jobs: int | None = None
    ) -> None:
        self._space = space
        self._tau = tau
        self._side = side
        self._jobs = jobs
        self._rng = random.Random(0)

    def differing_in(self, compared: Callable[[Partial], list[str]]) -> Iterator[Completion]:
        """Find one policy, then divide the rest by where they first differ from it, and so on.

        ``compared(policy)`` gives the choices in which a difference counts, in order.
        """
        stack: list[Iterator[Partial]] = [iter([{}])]
        while stack:
            partial = next(stack[-1], None)
            if partial is None:
                stack.pop()
                continue
            found = self._one(partial)
            if found is not None:
                yield found
                free = [name for name in compared(found.policy) if name not in partial]
                stack.append(self._departures(partial, found.policy, free))

    def _departures(self, partial: Partial, policy: Partial, free: list[str]) -> Iterator[Partial]:
        """Each way to follow a policy through some free choices and then depart, latest first."""
        for place in reversed(range(len(free))):
            followed = partial | {name: policy[name] for name in free[:place]}
            name = free[place]
            for action in self._space.choices[name].weights:
                if action != policy[name]:
                    yield followed | {name: action}

    def _one(self, partial: Partial) -> Completion | None:
        """A policy on the side that agrees with a partial one. An extreme one needs no count."""
        if self._space.coupled:
            return self._drawn(partial)
        mdp = self._space.model
        if self._side == "below":
            worst = worst_completion(mdp, partial)
            return worst if worst.value < self._tau else None
        best = best_completion(mdp, partial)
        if self._side == "above":
            return best if best.value > self._tau else None
        worst = worst_completion(mdp, partial)
        for extreme in worst, best:
            if extreme.value == self._tau:
                return extreme
        return self._drawn(partial) if worst.value < self._tau < best.value else None

    def _drawn(self, partial: Partial) -> Completion | None:
        """A random policy on the side that agrees with a partial one, if there is any."""
        boxes = self._subset.boxes
        box = boxes.box_of(partial)
        if not self._subset.weigh(box):
            return None
        member, value = self._subset.draw(self._rng, within=box)
        return Completion(boxes.policy(member) | partial, value)

    @cached_property
    def _subset(self) -> Subset:
        boxes = BoxSpace(self._space, self._jobs)
        return subset_of(boxes, boxes.count([self._tau]), bin_of_side(self._side))
