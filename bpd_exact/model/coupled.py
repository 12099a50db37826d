"""The numbered form of a space in which one choice holds for several states, or for H steps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from flint import fmpq

from bpd_exact.model.system import END, System


@dataclass(frozen=True, eq=False)
class Coupled:
    """A policy picks a number for each choice, and each of its ``members`` takes that row.

    ``relaxed`` lets every state choose for itself. Its values are the space's only with no
    ``horizon``. With one, a value is that of so many steps, after which states pay ``final``.
    """

    relaxed: System
    members: Sequence[Sequence[int]]  # [choice]: its states. Others have one row.
    weights: Sequence[Sequence[int]]  # [choice][pick]
    horizon: int | None
    final: Sequence[fmpq]
    layered: bool = False  # Each state belongs to one step, and the last step leads to an end.

    @cached_property
    def choice_of(self) -> dict[int, int]:
        """The choice of each state that has one."""
        return {state: choice for choice, states in enumerate(self.members) for state in states}

    @property
    def one_path(self) -> bool:
        """Whether nothing is left to chance, so that each policy follows one path."""
        return self.relaxed.certain and len(self.relaxed.start.moves) == 1

    def restricted(self, picks: Mapping[int, int]) -> System:
        """The relaxed system, with some choices made."""
        made = ((state, pick) for choice, pick in picks.items() for state in self.members[choice])
        return self.relaxed.restricted(made)

    def acting(self, system: System) -> list[int]:
        """The states in which some policy acts before the horizon, nearest to the start first.

        ``system`` is the relaxed one, perhaps with fewer rows.
        """
        return within(system, None if self.horizon is None else self.horizon - 1)

    def choices_at(self, states: Iterable[int]) -> list[int]:
        """The choices that are made in these states, each once and in their order."""
        return list(dict.fromkeys(self.choice_of[s] for s in states if s in self.choice_of))

    def open_choices(self, picks: Mapping[int, int]) -> list[int]:
        """The choices that can still matter, nearest to the start first."""
        met = self.choices_at(self.acting(self.restricted(picks)))
        return [choice for choice in met if choice not in picks and len(self.weights[choice]) > 1]

    def choices_only(self) -> System:
        """A system with a state for each choice: the same boxes and weights, but no values."""
        rows = [[END._replace(copies=weight) for weight in some] for some in self.weights]
        return System(END, rows, self.relaxed.endless)


def within(system: System, steps: int | None) -> list[int]:
    """The states that some policy can reach in at most so many steps, nearest first."""
    distance = dict.fromkeys(system.start.moves, 0)
    order = list(distance)
    for state in order:
        if distance[state] == steps:
            break
        for row in system.rows[state]:
            for target in row.moves:
                if target not in distance:
                    distance[target] = distance[state] + 1
                    order.append(target)
    return order
