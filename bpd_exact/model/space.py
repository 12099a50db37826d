"""A policy space: which choices a policy makes in a model, and what each choice weighs."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias

from bpd_exact.model.choices import Choice, Groups, Prior, choices_of
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.mdp import MDP, OutcomeTable, with_observations, with_table
from bpd_exact.model.numbering import steps_of, system_of
from bpd_exact.model.system import ZERO, System
from bpd_exact.model.transformations import (
    at_step,
    before_step,
    check_layers,
    final_rewards,
    layered,
    noisy,
)
from bpd_exact.numbers.numerals import brief_text, exact_text
from bpd_exact.numbers.rationals import Number, exact, to_flint
from bpd_exact.runtime import limits
from bpd_exact.runtime.errors import BPDError, LimitExceeded

OPTIONS = {
    "prior": "a prior (--prior)",
    "groups": "groups (--groups, or a POMDP's observations)",
    "noise": "noise (--noise)",
    "horizon": "a horizon for stationary policies (--horizon without --timed)",
    "timed": "timed policies (--timed)",
}


class NotAnMDP(BPDError, AttributeError):
    """A space was asked for a part of a model."""


@dataclass(frozen=True, eq=False, repr=False)
class PolicySpace:
    """The policies to measure. With no option they are all, uniformly: the paper's Definition 1.

    ``prior`` weighs actions, by name or by state and name; 0 forbids one. ``groups`` maps states
    to groups, in each of which all take the same action; a POMDP's are its observations, unless
    ``{}`` is given. With probability ``noise`` an action is redrawn uniformly. A value sums the
    first ``horizon`` rewards, and ``timed`` policies choose anew at each of those steps.

    >>> bandit = MDP([("s", arm, "s", 1, arm) for arm in range(4)], gamma=1, start="s")
    >>> PolicySpace(bandit, prior={0: 0}, horizon=5, timed=True)
    <PolicySpace: 243 policies; prior, horizon 5, timed>
    """

    mdp: MDP
    _: KW_ONLY
    prior: Prior | None = None
    groups: Groups | None = None
    noise: Number = 0
    horizon: int | None = None
    timed: bool = False
    _choices: dict[str, Choice] | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        if not isinstance(self.mdp, MDP):
            raise BPDError(f"a policy space needs an MDP, not {type(self.mdp).__name__}")
        noise = exact(self.noise, "noise")
        if not 0 <= noise <= 1:
            raise BPDError(f"noise is {brief_text(noise)}; it must lie between 0 and 1")
        vars(self).update(noise=noise, horizon=_checked_horizon(self.horizon, self.timed))
        if self.timed:
            check_layers(self.mdp, self._copies)
        if self.groups is None and self.mdp.observations:
            vars(self)["groups"] = self.mdp.observations
        for name in "prior", "groups":
            given = getattr(self, name)
            if given is not None:
                vars(self)[name] = _copied(given, name)
        if self.prior or self.groups:
            vars(self)["_choices"] = choices_of(self.mdp, self.prior or {}, self.groups or {})

    @cached_property
    def policies(self) -> int:
        """The number of policies of positive weight."""
        if self._choices is None:
            return int(self.mdp.policies**self._copies)
        return _product((len(c.weights) for c in self._choices.values()), self._copies)

    @cached_property
    def weight(self) -> int:
        """The weight of all policies together, with the prior's weights made whole numbers."""
        if self._choices is None:
            return self.policies
        return _product((sum(c.weights.values()) for c in self._choices.values()), self._copies)

    @property
    def _copies(self) -> int:
        """How many times a policy makes each choice."""
        return self.horizon if self.timed and self.horizon else 1

    @cached_property
    def choices(self) -> dict[str, Choice]:
        """What a policy decides, by name, with the states of ``model`` for which each holds."""
        once = choices_of(self.mdp, {}, {}) if self._choices is None else self._choices
        if not self.timed:
            return once
        return {
            at_step(name, step): Choice(tuple(at_step(s, step) for s in states), weights)
            for step in range(self._copies)
            for name, (states, weights) in once.items()
        }

    def weights_of(self, choice: str) -> Mapping[str, int]:
        """The weights of a choice's actions. Unlike ``choices``, this does not list every step."""
        name = before_step(choice) if self.timed else choice
        return self.untimed.choices[name].weights

    @cached_property
    def model(self) -> MDP:
        """The model with its noise, only the actions allowed and, if timed, a layer a step."""
        model = noisy(self.mdp, Fraction(self.noise)) if self.noise else self.mdp
        if model.observations:
            model = with_observations(model, {})
        if self._choices is not None:
            table: OutcomeTable = {state: {} for state in model.states}
            for states, weights in self._choices.values():
                table |= {s: {a: model.outcomes(s, a) for a in weights} for s in states}
            model = with_table(model, table)
        return layered(model, self._copies) if self.timed else model

    @cached_property
    def used(self) -> list[str]:
        """The keys of ``OPTIONS`` that make this differ from the space of all policies."""
        in_use = {
            "prior": self.prior is not None,
            "groups": any(len(choice.states) > 1 for choice in (self._choices or {}).values()),
            "noise": self.noise != 0,
            "horizon": self.horizon is not None and not self.timed,
            "timed": self.timed,
        }
        return [name for name in OPTIONS if in_use[name]]

    def refuse(self, what: str, *options: str) -> None:
        """Raise an error if any of these options is in use."""
        for option in options:
            if option in self.used:
                raise BPDError(f"{what} does not work with {OPTIONS[option]}")

    @cached_property
    def coupled(self) -> Coupled | None:
        """The numbered form under groups or a stationary horizon, and otherwise None."""
        return self.numbered() if {"groups", "horizon"}.intersection(self.used) else None

    @cached_property
    def untimed(self) -> "PolicySpace":
        """The space with the same options, whose policies choose once for all steps."""
        return replace(self, timed=False) if self.timed else self

    @cached_property
    def one_layer(self) -> Coupled:
        """The numbered form of ``untimed``. A timed policy makes its choices at every step."""
        return self.untimed.numbered()

    def numbered(self) -> Coupled:
        """The space as numbered choices over a numbered model, whatever its options."""
        model, horizon = self.model, self.horizon
        number, final = {s: i for i, s in enumerate(model.states)}, final_rewards(model)
        return Coupled(
            system_of(model) if horizon is None else steps_of(model),
            [[number[state] for state in choice.states] for choice in self.choices.values()],
            [list(choice.weights.values()) for choice in self.choices.values()],
            horizon,
            [to_flint(final[state]) if state in final else ZERO for state in model.states],
            self.timed,
        )

    @cached_property
    def system(self) -> System:
        """The numbered model, in which a policy takes one row in each state, weighed by ``copies``.

        There is none under groups or a stationary horizon.
        """
        self.refuse("this", "groups", "horizon")
        system = system_of(self.model)
        if self.weight == self.policies:
            return system
        weights = {choice.states[0]: choice.weights.values() for choice in self.choices.values()}
        rows = [
            [row._replace(copies=w) for row, w in zip(some, weights.get(s, [1]), strict=True)]
            for s, some in zip(self.model.states, system.rows, strict=True)
        ]
        return replace(system, rows=rows)

    def description(self) -> list[Any]:
        """Plain data that tells this space from any other. Checkpoints hold its digest."""
        mdp = self.mdp
        start = {state: exact_text(share) for state, share in mdp.start.items()}
        rows = [[s, a, t, exact_text(p), exact_text(r)] for s, a, t, p, r in mdp.transitions()]
        plain = [exact_text(mdp.gamma), start, mdp.states, rows]
        if not self.used and self._choices is None:
            return plain
        choices = [
            [states, [[action, exact_text(weight)] for action, weight in weights.items()]]
            for states, weights in (self._choices or {}).values()
        ]
        final = {s: exact_text(r) for s, r in final_rewards(mdp).items() if self.horizon}
        return [*plain, choices, exact_text(Fraction(self.noise)), self.horizon, self.timed, final]

    if not TYPE_CHECKING:  # Type checkers would take this to allow every name.

        def __getattr__(self, name: str) -> Any:
            """The one guard for all functions that take only an MDP."""
            if hasattr(MDP, name) or name in MDP.__annotations__:
                raise NotAnMDP(
                    "this needs an MDP, not a PolicySpace; `space.mdp` is the model without the "
                    "space's options"
                )
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        """The fields, without what is cached."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, PolicySpace)
            and self.__getstate__() == other.__getstate__()
            and (not self.horizon or final_rewards(self.mdp) == final_rewards(other.mdp))
        )

    def __hash__(self) -> int:
        return hash((self.mdp, self.noise, self.horizon, self.timed))

    def __repr__(self) -> str:
        words = [name for name in self.used if name in ("prior", "groups")]
        if self.noise:
            words.append(f"noise {brief_text(Fraction(self.noise))}")
        if self.horizon:
            words.append(f"horizon {self.horizon}")
        if self.timed:
            words.append("timed")
        return f"<PolicySpace: {brief_text(self.policies)} policies; {', '.join(words) or 'all'}>"


Model: TypeAlias = MDP | PolicySpace
"""What the library's questions are asked of."""


def space_of(model: Model) -> PolicySpace:
    """The space itself, or that of all the policies of an MDP."""
    return model if isinstance(model, PolicySpace) else PolicySpace(model)


def _checked_horizon(horizon: object, timed: bool) -> int | None:
    if horizon is None:
        if timed:
            raise BPDError("timed policies (--timed) need a horizon (--horizon)")
        return None
    if not isinstance(horizon, Integral) or isinstance(horizon, bool) or int(horizon) < 1:
        raise BPDError(f"the horizon is {horizon!r}; it must be a whole number, 1 or more")
    if int(horizon) > limits.HORIZON:
        raise LimitExceeded(f"the horizon is past the limit of {limits.HORIZON:,} steps")
    return int(horizon)


def _copied(given: object, name: str) -> dict[Any, Any]:
    """A copy of a prior or of groups, which later changes to the caller's own do not reach."""
    if not isinstance(given, Mapping):
        raise BPDError(f"{name} must be a mapping, not {type(given).__name__}")
    return {key: dict(each) if isinstance(each, Mapping) else each for key, each in given.items()}


def _product(factors: Iterable[int], power: int) -> int:
    """The product of the factors, to this power. Equal factors make one quick power."""
    return math.prod(pow(factor, times * power) for factor, times in Counter(factors).items())
