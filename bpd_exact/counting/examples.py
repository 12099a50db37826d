"""Example policies on each side of a threshold."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, TypeAlias, get_args

from bpd_exact.counting.count import count
from bpd_exact.model.mdp import MDP
from bpd_exact.model.numbering import system_of
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.rationals import Number
from bpd_exact.runtime.deadline import (
    check,
)
from bpd_exact.runtime.errors import BPDError
from bpd_exact.solving.thresholds import taus_of
from bpd_exact.solving.values import Completion, best_completion, reached_states, worst_completion

Side: TypeAlias = Literal["below", "equal", "above"]


def example_policies(mdp: Model, tau: Number, side: Side, limit: int = 1) -> list[Completion]:
    """Up to ``limit`` policies whose value is on that side of ``tau``; fewer only if no more exist.

    The first below is a worst policy and the first above a best one. Finding one equal to tau is
    as hard as counting.

    >>> bandit = MDP([("s", arm, "s", 1, arm % 3) for arm in range(4)], gamma=0, start="s")
    >>> [example.policy for example in example_policies(bandit, 1, "below", limit=5)]
    [{'s': '0'}, {'s': '3'}]
    """
    if side not in get_args(Side):
        raise BPDError(f"side must be 'below', 'equal' or 'above', not {side!r}")
    if limit < 0:
        raise BPDError(f"limit must not be negative, as {limit} is")
    space = space_of(mdp)
    space.refuse("example_policies", "groups", "horizon")
    (tau,) = taus_of(space, [tau])
    search = _Search(space.model, tau, side)
    return list(itertools.islice(search.all(list), limit))


def example_behaviours(
    space: PolicySpace, tau: Fraction, side: Side, share: Fraction
) -> Iterator[Completion]:
    """Policies on that side, any two of which differ in a state that both reach.

    ``share`` is that side's, which saves a vain search after the last.
    """
    mdp = space.model
    weights = {choice.states[0]: choice.weights for choice in space.choices.values()}
    found = _Search(mdp, tau, side).all(lambda policy: reached_states(mdp, policy))
    while share:
        yield (example := next(found))
        reached = reached_states(mdp, example.policy)
        own = math.prod(weights[state][example.policy[state]] for state in reached)
        share -= Fraction(own, math.prod(sum(weights[state].values()) for state in reached))


@dataclass
class _Search:
    mdp: MDP
    tau: Fraction
    side: Side

    def all(self, compared: Callable[[dict[str, str]], list[str]]) -> Iterator[Completion]:
        """Find one policy in a box, then split the rest by where they first differ from it.

        ``compared(policy)`` gives the states in which a difference counts, in order.
        """
        stack: list[Iterator[dict[str, str]]] = [iter([{}])]
        while stack:
            partial = next(stack[-1], None)
            if partial is None:
                stack.pop()
            elif found := self._one(partial):
                yield found
                free = [state for state in compared(found.policy) if state not in partial]
                stack.append(self._others(partial, found.policy, free))

    def _others(
        self, partial: dict[str, str], policy: dict[str, str], free: list[str]
    ) -> Iterator[dict[str, str]]:
        for i in reversed(range(len(free))):
            for action in self.mdp.actions(free[i]):
                if action != policy[free[i]]:
                    yield partial | {state: policy[state] for state in free[:i]} | {free[i]: action}

    def _one(self, partial: dict[str, str]) -> Completion | None:
        if self.side == "below":
            worst = worst_completion(self.mdp, partial)
            return worst if worst.value < self.tau else None
        if self.side == "above":
            best = best_completion(self.mdp, partial)
            return best if best.value > self.tau else None
        candidates = [partial]
        while candidates:
            partial = candidates.pop()
            worst, best = worst_completion(self.mdp, partial), best_completion(self.mdp, partial)
            if self.tau in (worst.value, best.value):
                return worst if worst.value == self.tau else best
            box = self.mdp.restricted(partial)
            tied = worst.value < self.tau < best.value and count(box, self.tau).equal
            check()  # A count that was stopped proves no absence.
            if tied:
                reachable = (box.states[state] for state in system_of(box).reachable())
                state = next(state for state in reachable if len(box.actions(state)) > 1)
                candidates = [partial | {state: action} for action in box.actions(state)]
        return None
