"""A model, a threshold and an order of the states, with the paper's quantities on them.

Each quantity can be had in two independent ways. By default it comes straight from its
definition, through the reference enumerator; with ``fast=True`` it comes from the tuned methods.
Where a model is too large to enumerate, counts come from the tuned methods either way.
"""

import dataclasses
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, cast

import bpd_exact
from bpd_exact import MDP, Count, Ladder, LimitExceeded, count, enumerate_policies
from proofs_check.comparison import RELATIONS, brief

MAX_ENUMERATION = 2**20
"""The largest number of policies times the square of the number of states that is enumerated."""

Actions: TypeAlias = tuple[str | None, ...]
"""A policy, as its actions in the order of a case. A state with no action has None."""

Value: TypeAlias = Fraction | float
Compare: TypeAlias = Literal[">=", ">", "<=", "<"]
Completion: TypeAlias = Literal["best", "worst"]
Policy = TypeVar("Policy", bound=tuple[Any, ...])
Result = TypeVar("Result")


class _NotedField:
    """A field of a case that notes when it is read, so that reports can leave out what was not."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, case: object, owner: type) -> Any:
        if case is None:
            raise AttributeError(self.name)  # This tells ``dataclass`` that there is no default.
        fields = vars(case)
        fields.setdefault("_read", set()).add(self.name)
        return fields[self.name]

    def __set__(self, case: object, value: object) -> None:
        raise dataclasses.FrozenInstanceError(self.name)


@dataclass(frozen=True, init=False)
class Case:
    """What a claim is tested on. ``time_limit`` bounds each count and each ladder, in seconds.

    >>> case = Case(MDP([(0, a, 0, 1, r) for a, r in enumerate([1, 0, 0])], gamma=0, start=0), 1)
    >>> case.sizes(), case.count().equal, case.values["0",]
    ((3, 1), 1, Fraction(1, 1))
    """

    mdp: MDP
    tau: Fraction
    order: tuple[str, ...]
    time_limit: float | None = field(compare=False)

    if not TYPE_CHECKING:
        tau = _NotedField()
        order = _NotedField()

    def __init__(
        self,
        mdp: MDP,
        tau: int | Fraction | float | str,
        *,
        order: Iterable[str | int] | None = None,
        time_limit: float | None = None,
    ) -> None:
        checked = Ladder(mdp, tau, order=order)
        if mdp.observations:
            raise bpd_exact.BPDError(
                "the claims are about MDPs, and this is a POMDP; `bpd convert` saves it fully "
                "observed"
            )
        vars(self).update(mdp=mdp, tau=checked.tau, order=checked.order, time_limit=time_limit)

    def __getstate__(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}

    def __repr__(self) -> str:
        return f"<Case: {self.mdp!r} at tau {brief(self.tau)}>"

    @property
    def enumerable(self) -> bool:
        return self.mdp.policies * len(self.mdp.states) ** 2 <= MAX_ENUMERATION

    def at(
        self, tau: int | Fraction | float | str, *, order: Iterable[str | int] | None = None
    ) -> "Case":
        """The same model at another threshold or in another order, sharing what is solved."""
        other = Case(self.mdp, tau, order=order or self._keys, time_limit=self.time_limit)
        vars(other)["_solved"] = self._solved
        return other

    @property
    def policies(self) -> list[dict[str, str]]:
        """Each deterministic policy, as a mapping by name, in the order of ``values``."""
        return [dict(policy) for policy, _ in self._enumerated(None)]

    @cached_property
    def values(self) -> dict[Actions, Value]:
        """Every policy with its value from the start.

        A key is the tuple of the policy's actions in the states of ``order``, with None for a
        state that has no action. ``policy`` turns a key into a mapping by name.
        """
        return self._in_order(None)

    @cached_property
    def state_values(self) -> dict[str, dict[Actions, Value]]:
        """For each state that has an action, every policy with its value from there."""
        return {s: self._in_order(s) for s in self.mdp.states if self.mdp.actions(s)}

    @property
    def rising_values(self) -> tuple[Value, ...]:
        """The values from the start, one for each policy, from the worst to the best."""
        return self._shared("rising", lambda _: tuple(sorted(v for _, v in self._enumerated(None))))

    @property
    def best_value(self) -> Value:
        return self._shared("best", bpd_exact.best_completion).value

    @property
    def worst_value(self) -> Value:
        return self._shared("worst", bpd_exact.worst_completion).value

    @property
    def uniform_value(self) -> Value:
        """The value of drawing each action afresh, uniformly from those of the state.

        >>> Case(MDP([(0, a, 0, 1, a) for a in range(4)], gamma="1/2", start=0), 0).uniform_value
        Fraction(3, 1)
        """
        return self._shared("uniform", partial(bpd_exact.value, policy="uniform"))

    @property
    def diameter(self) -> Value:
        return self._shared("diameter", bpd_exact.diameter)

    @property
    def action_gap(self) -> Value | None:
        return self._shared("gap", bpd_exact.action_gap)

    @property
    def environmental_norm_squared(self) -> Value:
        return self._shared("norm", bpd_exact.environmental_norm_squared)

    def policy(self, actions: Actions) -> dict[str, str]:
        """The policy by name. Fewer actions than states give a partial policy."""
        return {s: a for s, a in zip(self._keys, actions, strict=False) if a is not None}

    def count(self, tau: Fraction | None = None, *, fast: bool = False) -> Count:
        """The policies below, equal to and above a threshold, by default the case's own."""
        bar = self.tau if tau is None else tau
        if self.enumerable and not fast:
            rising = self.rising_values
            below, bad = bisect_left(rising, bar), bisect_right(rising, bar)
            return Count(bar, below=below, equal=bad - below, above=len(rising) - bad)
        if bar not in self._counts:
            self._counts[bar] = count(self.mdp, bar, jobs=1, time_limit=self.time_limit)
        if not self._counts[bar].exact:
            raise LimitExceeded("a count ran out of time")
        return self._counts[bar]

    def density(self, tau: Fraction | None = None, *, fast: bool = False) -> Fraction:
        """BPD at a threshold, by default the case's own."""
        return self.count(tau, fast=fast).bpd_bounds[0]

    def sets(self, compare: Compare = ">=", completion: Completion = "best") -> list[set[Actions]]:
        """T_0, ..., T_n of Definition 5, or a variant of them."""
        self._note("order")
        return ladder_sets(self.values, self.tau, compare, completion)

    def ladder(self, compare: Compare = ">=", completion: Completion = "best") -> Ladder:
        return Ladder(
            self.mdp,
            self.tau,
            order=self.order,
            compare=compare,
            completion=completion,
            time_limit=self.time_limit,
        )

    def sizes(
        self, compare: Compare = ">=", completion: Completion = "best", *, fast: bool = False
    ) -> tuple[int, ...]:
        """N_0, ..., N_n."""
        if self.enumerable and not fast:
            return tuple(map(len, self.sets(compare, completion)))
        return self.listed(compare, completion).sizes()

    def listed(self, compare: Compare = ">=", completion: Completion = "best") -> Ladder:
        """A ladder with every level worked out, which the claims about this case share."""
        self._note("tau", "order")
        if (compare, completion) not in self._ladders:
            try:
                (ladder := self.ladder(compare, completion)).sizes()
                self._ladders[compare, completion] = ladder
            except LimitExceeded as error:
                self._ladders[compare, completion] = LimitExceeded(str(error))  # Frees the tree.
        if isinstance(found := self._ladders[compare, completion], LimitExceeded):
            raise found
        return found

    def _note(self, *read: str) -> None:
        vars(self).setdefault("_read", set()).update(read)

    @property
    def _keys(self) -> tuple[str, ...]:
        """The order, for a use that only lays policies out by it."""
        self._note("keys")
        return cast(tuple[str, ...], vars(self)["order"])

    @cached_property
    def _counts(self) -> dict[Fraction, Count]:
        return {}

    @cached_property
    def _ladders(self) -> dict[tuple[str, str], Ladder | LimitExceeded]:
        return {}

    @cached_property
    def _solved(self) -> dict[Hashable, Any]:
        return {}

    def _shared(self, key: Hashable, solve: Callable[[MDP], Result]) -> Result:
        if key not in self._solved:
            self._solved[key] = solve(self.mdp)
        return cast(Result, self._solved[key])

    def _enumerated(self, start: str | None) -> list[tuple[dict[str, str], Value]]:
        if not self.enumerable:
            raise LimitExceeded("the model is too large to enumerate")
        return self._shared(
            ("values", start), lambda mdp: list(enumerate_policies(mdp.replace(start=start)))
        )

    def _in_order(self, start: str | None) -> dict[Actions, Value]:
        order = self._keys
        return {tuple(map(policy.get, order)): value for policy, value in self._enumerated(start)}


def forget_reading(case: Case) -> None:
    """Start afresh the record that ``unused`` reads."""
    vars(case)["_read"] = set()


def unused(case: Case, *, refuted: bool) -> frozenset[str]:
    """Which of "tau" and "order" played no part in what was done since ``forget_reading``.

    A claim that only used the keys of ``values`` may depend on the order or not. A counterexample
    is shrunk to the model's own order if it can be, so there any other order counts as used.
    """
    fields = vars(case)
    read = set(fields["_read"])
    keyed = "keys" in read or "values" in fields or "state_values" in fields
    if refuted and keyed and fields["order"] != case.mdp.states:
        read.add("order")
    return frozenset({"tau", "order"} - read)


def ladder_sets(
    values: Mapping[Policy, Value], tau: Fraction, compare: Compare, completion: Completion
) -> list[set[Policy]]:
    """Definition 5, from the value of every policy. A prefix is worth its extreme extension."""
    extreme, passes, sets = max if completion == "best" else min, RELATIONS[compare], []
    worth: dict[tuple[Any, ...], Value] = dict(values.items())
    for i in range(len(next(iter(values))), -1, -1):
        longer, worth = worth, {}
        for prefix, value in longer.items():
            worth[prefix[:i]] = extreme(value, worth[prefix[:i]]) if prefix[:i] in worth else value
        prefixes = {prefix for prefix, value in worth.items() if passes(value, tau)}
        sets.append({policy for policy in values if policy[:i] in prefixes})
    return sets[::-1]


def discounted(case: Case) -> bool:
    return case.mdp.gamma < 1


def most_actions(mdp: MDP) -> int:
    return max(len(mdp.actions(state)) for state in mdp.states)


def deterministic(mdp: MDP) -> bool:
    """Whether every action has one next state."""
    moves = {transition[:3] for transition in mdp.transitions()}
    return len(moves) == len({move[:2] for move in moves})
