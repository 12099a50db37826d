"""The immutable, validated MDP."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

from bpd_exact.errors import BPDError, InvalidMDP
from bpd_exact.rationals import Number, brief_text, exact

Name: TypeAlias = str | int
"""States and actions are named by text; an integer stands for its digits."""

Policy: TypeAlias = Mapping[Any, Name]
"""An action for each state, by name."""


class Outcome(NamedTuple):
    """One thing that an action may lead to."""

    next: str
    probability: Fraction
    reward: Fraction


@dataclass(frozen=True)
class Repair:
    """A change that a rule made to inexact input."""

    rule: str
    entries: int
    largest_change: Fraction


class MDP:
    """A finite Markov decision process with exact entries.

    Each transition is ``(state, action, next, probability)``, optionally followed by a reward.
    ``start`` is a state or a mapping from states to probabilities. A state with no action ends the
    episode. ``states`` fixes the order, and may name isolated states.

    >>> mdp = MDP([("home", "wait", "home", 1, "1/20"), ("home", "go", "goal", 1, 3)],
    ...           gamma=0.95, start="home")
    >>> mdp.states, mdp.actions("home"), mdp.policies
    (('home', 'goal'), ('wait', 'go'), 2)
    """

    def __init__(
        self,
        transitions: Iterable[Sequence[Any]],
        *,
        gamma: Number,
        start: Name | Mapping[Any, Number],
        states: Iterable[Name] | None = None,
    ) -> None:
        table: dict[str, dict[str, list[Outcome]]] = {str(s): {} for s in states or ()}
        for state, action, successor, probability, *reward in transitions:
            place = f"state {state!r}, action {action!r}"
            outcome = Outcome(
                str(successor), exact(probability, place), exact(reward[0] if reward else 0, place)
            )
            table.setdefault(str(state), {}).setdefault(str(action), []).append(outcome)
        for state, actions in list(table.items()):
            for action, outcomes in actions.items():
                if sum(o.probability for o in outcomes) != 1:
                    raise InvalidMDP(f"state {state!r}, action {action!r}: sum is not 1")
                for outcome in outcomes:
                    table.setdefault(outcome.next, {})
        self._table = {
            s: {a: tuple(o for o in row if o.probability) for a, row in actions.items()}
            for s, actions in table.items()
        }
        self._gamma = exact(gamma, "gamma")
        shares = start if isinstance(start, Mapping) else {start: 1}
        self._start = {str(s): exact(p, "start") for s, p in shares.items()}
        self._repairs: tuple[Repair, ...] = ()
        self._notes: tuple[str, ...] = ()

    @cached_property
    def states(self) -> tuple[str, ...]:
        return tuple(self._table)

    @property
    def gamma(self) -> Fraction:
        return self._gamma

    @property
    def start(self) -> Mapping[str, Fraction]:
        """The positive probabilities of the first state."""
        return MappingProxyType(self._start)

    @property
    def repairs(self) -> tuple[Repair, ...]:
        return self._repairs

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about how the model was read."""
        return self._notes

    @cached_property
    def policies(self) -> int:
        """The number of deterministic policies. A state with no action counts once."""
        return math.prod(len(actions) or 1 for actions in self._table.values())

    def actions(self, state: Name) -> tuple[str, ...]:
        if str(state) not in self._table:
            raise BPDError(f"the model has no state {state!r}")
        return tuple(self._table[str(state)])

    def outcomes(self, state: Name, action: Name) -> tuple[Outcome, ...]:
        """What the action may lead to. Every probability is positive."""
        try:
            return self._table[str(state)][str(action)]
        except KeyError:
            known = ", ".join(map(repr, self.actions(state))) or "none"
            raise BPDError(f"state {state!r} has no action {action!r}; it has {known}") from None

    def transitions(self) -> Iterator[tuple[str, str, str, Fraction, Fraction]]:
        """Every transition, in the form that the constructor takes."""
        for state, actions in self._table.items():
            for action, outcomes in actions.items():
                for outcome in outcomes:
                    yield state, action, *outcome

    def restricted(self, partial: Policy) -> "MDP":
        """The model in which each state of ``partial`` keeps only the action given there."""
        table = dict(self._table)
        for state, action in partial.items():
            table[str(state)] = {str(action): self.outcomes(state, action)}
        return self._with(table)

    def negated(self) -> "MDP":
        """The model with every reward negated, which turns costs into rewards."""
        return self._with(
            {
                s: {a: tuple(o._replace(reward=-o.reward) for o in row) for a, row in rows.items()}
                for s, rows in self._table.items()
            }
        )

    def _with(self, table: dict[str, dict[str, tuple[Outcome, ...]]]) -> "MDP":
        other = object.__new__(MDP)
        other._table, other._gamma, other._start = table, self._gamma, self._start
        other._repairs, other._notes = self._repairs, self._notes
        return other

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, MDP)
            and (self.gamma, self._start, self.states) == (other.gamma, other._start, other.states)
            and list(self.transitions()) == list(other.transitions())
        )

    def __hash__(self) -> int:
        return hash((self.gamma, len(self._table)))

    def __repr__(self) -> str:
        return (
            f"<MDP: {len(self.states)} states, {brief_text(self.policies)} policies, "
            f"gamma {brief_text(self.gamma)}>"
        )
