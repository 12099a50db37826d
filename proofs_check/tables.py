"""A small model as nested tuples, which are easy to enumerate, edit and compare."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from bpd_exact import MDP
from proofs_check.case import Case
from proofs_check.picks import Place

END = -1
"""The number of the state with no action."""


class Outcome(NamedTuple):
    next: int
    reward: Fraction
    weight: Fraction  # In proportion to its probability.
    origin: tuple[str, str, int] | None = None  # Where it was in a model that is being edited.


Action: TypeAlias = tuple[Outcome, ...]
State: TypeAlias = tuple[Action, ...]


class Table(NamedTuple):
    """As in random models, states are named s0, s1, ... and end, and actions a1, a2, ..."""

    states: tuple[State, ...]
    gamma: Fraction
    start: Action = (Outcome(0, Fraction(0), Fraction(1)),)

    @classmethod
    def of(cls, mdp: MDP, ending: Iterable[str] = ()) -> "Table":
        """States with no action, and those of ``ending``, become the end."""
        live = [state for state in mdp.states if mdp.actions(state) and state not in ending]
        number = dict.fromkeys(mdp.states, END) | {state: i for i, state in enumerate(live)}
        states = tuple(
            tuple(
                tuple(Outcome(number[t], reward, p) for t, p, reward in mdp.outcomes(s, a))
                for a in mdp.actions(s)
            )
            for s in live
        )
        start = tuple(Outcome(number[s], Fraction(0), p) for s, p in mdp.start.items())
        return cls(states, mdp.gamma, start)

    def traced(self, mdp: MDP) -> "Table":
        """The table of ``mdp``, with each outcome marked so that ``renaming`` can follow edits."""
        live = [state for state in mdp.states if mdp.actions(state)]
        states = tuple(
            tuple(
                tuple(o._replace(origin=(s, a, i)) for i, o in enumerate(action))
                for a, action in zip(mdp.actions(s), state, strict=True)
            )
            for s, state in zip(live, self.states, strict=True)
        )
        return self._replace(states=states)

    def renaming(self) -> dict[Place, Place]:
        """For each place of the traced model that the edits have left, its place in ``mdp()``."""
        found: dict[Place, Place] = {("end",): ("end",)}
        for s, state in enumerate(self.states):
            for a, action in enumerate(state, 1):
                merged = list(dict.fromkeys((o.next, o.reward) for o in action))
                for after, reward, _, origin in action:
                    if origin:
                        found.setdefault(origin[:1], (f"s{s}",))
                        found.setdefault(origin[:2], (f"s{s}", f"a{a}"))
                        found.setdefault(origin, (f"s{s}", f"a{a}", merged.index((after, reward))))
        return found

    def mdp(self) -> MDP:
        def shares(action: Action) -> dict[tuple[str, Fraction], Fraction]:
            total = sum(outcome.weight for outcome in action)
            found: dict[tuple[str, Fraction], Fraction] = {}
            for after, reward, weight, _ in action:
                key = "end" if after == END else f"s{after}", reward
                found[key] = found.get(key, 0) + weight / total
            return found

        rows = [
            (f"s{s}", f"a{a}", after, share, reward)
            for s, state in enumerate(self.states)
            for a, action in enumerate(state, 1)
            for (after, reward), share in shares(action).items()
        ]
        start = {name: share for (name, _), share in shares(self.start).items()}
        return MDP(rows, gamma=self.gamma, start=start)

    @property
    def policies(self) -> int:
        return math.prod(map(len, self.states))

    def outcomes(self) -> Iterator[Outcome]:
        return (outcome for state in self.states for action in state for outcome in action)

    def rewards(self) -> list[Fraction]:
        return sorted({outcome.reward for outcome in self.outcomes()})

    def mapped(self, change: Callable[[Outcome], Outcome]) -> "Table":
        states = (tuple(tuple(map(change, action)) for action in state) for state in self.states)
        return self._replace(states=tuple(states))

    def paying(self, rewards: Mapping[Fraction, Fraction]) -> "Table":
        return self.mapped(lambda o: o._replace(reward=rewards.get(o.reward, o.reward)))

    def with_state(self, number: int, state: State) -> "Table":
        return self._replace(states=(*self.states[:number], state, *self.states[number + 1 :]))

    def with_action(self, state: int, number: int, *actions: Action) -> "Table":
        """Replace one action by none, one or more."""
        old = self.states[state]
        return self.with_state(state, (*old[:number], *actions, *old[number + 1 :]))


def thresholds(case: Case, most: int | None = None, *, beyond: bool = True) -> list[Fraction]:
    """Values of the model, the midpoints of neighbouring values, and one past each end.

    Of more than ``most`` gaps between values, that many are kept, evenly spread from the first to
    the last.
    """
    values = [Fraction(value) for value in dict.fromkeys(case.rising_values)]
    gaps = list(pairwise(values))
    if most and len(gaps) > most:
        gaps = [gaps[i * (len(gaps) - 1) // (most - 1)] for i in range(most)]
    inner = [tau for low, high in gaps for tau in (low, (low + high) / 2)]
    return [*inner, values[-1], *([values[0] - 1, values[-1] + 1] if beyond else [])]
