"""Every model of a small scope, up to renaming of states and actions."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from itertools import (
    chain,
    combinations,
    combinations_with_replacement,
    islice,
    permutations,
    product,
)
from typing import Any, NamedTuple

from bpd_exact import BPDError
from proofs_check.comparison import brief
from proofs_check.strategies import Limits
from proofs_check.tables import END, Outcome, State, Table

MAX_SIZE = 10**7
"""The most models, before renaming, or sets of policies."""

MOST = {"states": 6, "actions": 20, "outcomes": 6, "settings": 100, "policies": 20}


@dataclass(frozen=True)
class Scope:
    """The options of ``--scope``, which docs/guide/claims.md explains."""

    states: int = 2
    actions: int = 2
    outcomes: int = 1
    rewards: tuple[Fraction, ...] = (Fraction(0), Fraction(1))
    gammas: tuple[Fraction, ...] = (Fraction(1, 2),)
    end: bool = False
    settings: int = 1
    policies: int = 9

    @classmethod
    def parse(cls, text: str) -> "Scope":
        """
        >>> Scope.parse("states=3, rewards=0+1+-1/2, end=true").rewards
        (Fraction(0, 1), Fraction(1, 1), Fraction(-1, 2))
        """
        given: dict[str, Any] = {}
        for setting in filter(str.strip, text.split(",")):
            name, _, value = map(str.strip, setting.partition("="))
            if name not in (known := [each.name for each in fields(cls)]):
                raise BPDError(f"scope: {name!r} is not one of {', '.join(known)}")
            if name in given:
                raise BPDError(f"scope: {name} is given twice")
            given[name] = _setting(name, value)
        if (scope := cls(**given)).size > MAX_SIZE:
            raise BPDError(f"scope: it has {brief(scope.size)} models; the limit is {MAX_SIZE:,}")
        return scope

    def within(self, limits: Limits) -> "Scope":
        """What a claim allows of this. Its own rewards and gammas replace those that it forbids."""

        def kept(ours: Sequence[Fraction], its: Sequence[Fraction] | None) -> tuple[Fraction, ...]:
            if its is None:
                return tuple(ours)
            return tuple(dict.fromkeys([*(x for x in ours if x in its), *its]))[: len(ours)]

        discounts = [gamma for gamma in self.gammas if gamma < 1] or Scope.gammas
        return replace(
            self,
            states=min(self.states, limits.max_states or self.states),
            actions=min(self.actions, limits.max_actions or self.actions),
            outcomes=min(self.outcomes, limits.max_outcomes or self.outcomes),
            rewards=kept(self.rewards, limits.rewards),
            gammas=kept(discounts if limits.gammas is None else self.gammas, limits.gammas),
        )

    @property
    def size(self) -> int:
        """The number of models before states are renamed."""

        def models(n: int, gamma: Fraction) -> int:
            moves = len(self._moves(n, gamma))
            actions = sum(math.comb(moves, k) for k in range(1, self.outcomes + 1))
            return int(sum(math.comb(actions + k - 1, k) for k in range(2, self.actions + 1)) ** n)

        return sum(models(n, gamma) for n in range(1, self.states + 1) for gamma in self.gammas)

    def tables(self, first: int, last: int) -> Iterator[Table]:
        """Of those numbered from ``first`` up to ``last``, the models that no renaming lessens."""
        numbered = chain.from_iterable(
            product([gamma], *[self._states(n, gamma)] * n)
            for n in range(1, self.states + 1)
            for gamma in self.gammas
        )
        for gamma, *states in islice(numbered, first, last):
            assert isinstance(gamma, Fraction)
            if _least(table := Table(tuple(states), gamma)):  # type: ignore[arg-type]
                yield table

    def describe(self) -> str:
        """The models in words."""

        def numbers(some: Sequence[Fraction]) -> str:
            return "{" + ", ".join(map(brief, some)) + "}"

        def up_to(least: int, most: int) -> str:
            return str(most) if least == most else f"{least} to {most}"

        moves = "deterministic moves"
        if self.outcomes > 1:
            moves = f"1 to {self.outcomes} different, equally likely outcomes an action"
        end = ", and maybe an end state" * self.end
        total = " (at gamma 1 there is an end state, and only moves to it pay)" * (1 in self.gammas)
        return (
            f"every model with {up_to(1, self.states)} states of {up_to(2, self.actions)} actions"
            f"{end}, one start, {moves}, rewards in {numbers(self.rewards)} and gamma in "
            f"{numbers(self.gammas)}{total}, up to renaming"
        )

    def _moves(self, n: int, gamma: Fraction) -> list[Outcome]:
        return [
            Outcome(after, reward, Fraction(1))
            for after in range(END if self.end or gamma == 1 else 0, n)
            for reward in (sorted(self.rewards) if gamma < 1 or after == END else [Fraction(0)])
        ]

    def _states(self, n: int, gamma: Fraction) -> list[State]:
        """Outcomes and actions come in rising order, which leaves no renaming of actions."""
        moves, sizes = self._moves(n, gamma), range(1, self.outcomes + 1)
        actions = sorted(action for k in sizes for action in combinations(moves, k))
        widths = range(2, self.actions + 1)
        return [state for k in widths for state in combinations_with_replacement(actions, k)]


class Enumeration(NamedTuple):
    """Values of a claim's parameters, simplest first."""

    description: str
    size: int
    values: Callable[[int, int], Iterator[Mapping[str, Any]]]  # From one number up to another.


def _least(table: Table) -> bool:
    """Whether it is the least of its renamings. The start keeps its name."""

    def renamed(old: Sequence[int]) -> tuple[State, ...]:
        new = {state: i for i, state in enumerate(old)} | {END: END}
        states = table.mapped(lambda o: o._replace(next=new[o.next])).states
        return tuple(tuple(sorted(tuple(sorted(a)) for a in states[s])) for s in old)

    others = islice(permutations(range(1, len(table.states))), 1, None)
    return all(table.states <= renamed((0, *order)) for order in others)


def _setting(name: str, value: str) -> object:
    if name == "end":
        if value not in ("true", "false"):
            raise BPDError(f"scope: end is {value!r}; it must be true or false")
        return value == "true"
    if name in MOST:
        least = 2 if name in ("actions", "policies") else 1
        if value not in map(str, range(least, MOST[name] + 1)):
            raise BPDError(f"scope: {name} is {value!r}; it must be from {least} to {MOST[name]}")
        return int(value)
    try:
        if "e" in value.lower():  # An exponent could ask for a number of any length.
            raise ValueError
        numbers = tuple(dict.fromkeys(map(Fraction, value.split("+"))))
    except (ValueError, ZeroDivisionError):
        raise BPDError(f"scope: {name} is {value!r}; write numbers as in 0+1/2+0.9") from None
    if name == "gammas" and not all(0 <= gamma <= 1 for gamma in numbers):
        raise BPDError("scope: gammas must lie between 0 and 1")
    return numbers
