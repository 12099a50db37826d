"""The immutable, validated MDP."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from bpd_exact.model.columns import frame_transitions
from bpd_exact.model.drawing import drawing, svg_text
from bpd_exact.model.repairs import Entry, Repairer, entry
from bpd_exact.model.repairs import Repair as Repair
from bpd_exact.numbers.numerals import brief_text
from bpd_exact.numbers.rationals import Number, exact
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import BPDError, InvalidMDP
from bpd_exact.runtime.limits import check_size
from bpd_exact.runtime.messages import choices, quoted

if TYPE_CHECKING:
    import pandas

Name: TypeAlias = str | int
"""States and actions are named by text; an integer stands for its digits."""

Policy: TypeAlias = Mapping[Any, Name]
"""An action for each state, by name."""


class Outcome(NamedTuple):
    """One thing that an action may lead to."""

    next: str
    probability: Fraction
    reward: Fraction


OutcomeTable: TypeAlias = dict[str, dict[str, tuple[Outcome, ...]]]

SINK = "(end)"
"""The terminal state that is added where a transition, rather than a state, ends the episode."""

LATE_REWARD_NOTE = (
    "the rewards were changed after the targets were set, so a target now pays in a step of its "
    "own, which counts towards a horizon"
)

_ZERO, _ONE = Fraction(0), Fraction(1)
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")  # A lone surrogate cannot be printed or saved.


class MDP:
    """A finite Markov decision process with exact entries.

    Each transition is ``(state, action, next, probability)``, optionally followed by a reward.
    A pandas data frame with the columns of a table will do for them.
    ``start`` is a state or a mapping from states to probabilities. A state with no action ends the
    episode. ``states`` fixes the order, and may name isolated states.

    Floats and long decimals are repaired as docs/formats/numbers.md says, and ``repairs`` lists
    what changed. ``tolerance`` says how far a probability may move; ``strict`` forbids any change.

    >>> mdp = MDP([("home", "wait", "home", 1, "1/20"), ("home", "go", "goal", 1, 3)],
    ...           gamma=0.95, start="home")
    >>> mdp.states, mdp.actions("home"), mdp.policies
    (('home', 'goal'), ('wait', 'go'), 2)
    """

    _table: OutcomeTable
    _gamma: Fraction
    _start: dict[str, Fraction]
    _repairs: tuple[Repair, ...]
    _notes: tuple[str, ...]
    _former: dict[str, str]  # From an earlier release's name for a state to its name now.
    _costs: bool  # Its source says that its rewards are costs.
    _arrival: bool  # It comes from ``reach``, and so pays for an arrival one step later.
    _observations: dict[str, str]

    def __init__(
        self,
        transitions: Iterable[Sequence[Any]],
        *,
        gamma: Number,
        start: Name | Mapping[Any, Number],
        states: Iterable[Name] | None = None,
        tolerance: Number | None = None,
        strict: bool = False,
    ) -> None:
        discount = _discount(gamma)
        notes: list[str] = []
        if hasattr(transitions, "columns") and hasattr(transitions, "iloc"):
            transitions, notes = frame_transitions(transitions)
        repairer = Repairer(tolerance, strict)
        table = _tabulate(transitions, () if states is None else states, repairer)
        first = _start_distribution(start, table, repairer, {})
        vars(self).update(
            _table=table,
            _gamma=discount,
            _start=first,
            _repairs=repairer.repairs(),
            _notes=tuple(notes),
            _former={},
            _costs=False,
            _arrival=False,
            _observations={},
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"an MDP is immutable; build a new one to change {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"an MDP is immutable; {name!r} cannot be deleted")

    @cached_property
    def states(self) -> tuple[str, ...]:
        return tuple(self._table)

    @property
    def size(self) -> int:
        """The number of states, without the added sink ``"(end)"``."""
        return len(self._table) - (self._table.get(SINK) == {})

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

    @property
    def observations(self) -> Mapping[str, str]:
        """What each state shows, if the model was read from a POMDP; otherwise empty.

        They are the groups of its ``PolicySpace``, and so of its counts, curves and estimates.
        """
        return MappingProxyType(self._observations)

    @cached_property
    def policies(self) -> int:
        """The number of deterministic policies. A state with no action counts once."""
        widths = Counter(len(actions) or 1 for actions in self._table.values())
        return math.prod(pow(width, states) for width, states in widths.items())

    def actions(self, state: Name) -> tuple[str, ...]:
        """The actions of a state, in order. A terminal state has none."""
        return tuple(self._table[state_name(self, state)])

    def outcomes(self, state: Name, action: Name) -> tuple[Outcome, ...]:
        """What the action may lead to. Every probability is positive."""
        try:
            return self._table[str(state)][str(action)]
        except KeyError:
            if str(action) in self.actions(state):
                return self.outcomes(state_name(self, state), action)
            known = ", ".join(map(repr, self.actions(state))) or "none"
            raise BPDError(f"state {state!r} has no action {action!r}; it has {known}") from None

    def transitions(self) -> Iterator[tuple[str, str, str, Fraction, Fraction]]:
        """Every transition, in the form that the constructor takes."""
        for state, actions in self._table.items():
            for action, outcomes in actions.items():
                for outcome in outcomes:
                    yield state, action, *outcome

    def to_pandas(self) -> "pandas.DataFrame":
        """The transitions as a data frame. Its numbers are floats; ``save`` keeps them exact."""
        import pandas

        rows = [(s, a, t, float(p), float(r)) for s, a, t, p, r in self.transitions()]
        return pandas.DataFrame(rows, columns=["state", "action", "next", "probability", "reward"])

    def restricted(self, partial: Policy) -> "MDP":
        """The model in which each state of ``partial`` keeps only the action given there."""
        table = dict(self._table)
        for state, action in by_state(self, partial).items():
            table[state] = {str(action): self.outcomes(state, action)}
        return self._with(_table=table)

    def negated(self) -> "MDP":
        """The model with every reward negated, which turns costs into rewards."""
        return self._with(
            _table={
                s: {a: tuple(o._replace(reward=-o.reward) for o in row) for a, row in rows.items()}
                for s, rows in self._table.items()
            }
        )

    def until(self, targets: Iterable[Name]) -> "MDP":
        """The model in which the target states are absorbing and free. They keep their actions."""
        table = dict(self._table)
        for state in (state_name(self, target) for target in _several(targets)):
            table[state] = dict.fromkeys(self.actions(state), (Outcome(state, _ONE, _ZERO),))
        return self._with(_table=table)

    def reach(self, targets: Iterable[Name]) -> "MDP":
        """The model whose value at gamma 1 is the probability of visiting a target state.

        Each action of a target pays 1 and ends the episode, and nothing else pays. A terminal
        target gains the one action ``stop``, so the number of policies is unchanged.

        >>> coin = MDP([(0, "toss", side, "1/2", 7) for side in "HT"], gamma=1, start=0)
        >>> [(state, str(reward)) for state, *_, reward in coin.reach(["H"]).transitions()]
        [('0', '0'), ('0', '0'), ('H', '1')]
        """
        if self._table.get(SINK):
            raise InvalidMDP(f"the state {SINK!r} has actions; rename it")
        table = {
            s: {a: tuple(o._replace(reward=_ZERO) for o in row) for a, row in rows.items()}
            for s, rows in self._table.items()
        }
        for state in map(str, _several(targets)):
            if state == SINK:
                raise BPDError(f"{SINK!r} is not a state of the model itself; name another target")
            table[state_name(self, state)] = dict.fromkeys(
                self.actions(state) or ["stop"], (Outcome(SINK, _ONE, _ONE),)
            )
        return self._with(_table={**table, SINK: {}}, _arrival=True)

    def replace(
        self, *, gamma: Number | None = None, start: Name | Mapping[Any, Number] | None = None
    ) -> "MDP":
        """The same model with another gamma, another start, or both."""
        repairer = Repairer(None, False, self._repairs)
        first = self._start
        if start is not None:
            first = _start_distribution(start, self._table, repairer, self._former)
        discount = self._gamma if gamma is None else _discount(gamma)
        return self._with(_gamma=discount, _start=first, _repairs=repairer.repairs())

    def with_rewards(self, f: Callable[[str, str, str, Fraction], Number]) -> "MDP":
        """The model in which each outcome pays ``f(state, action, next, reward)``.

        >>> mdp = MDP([("s", "go", "end", 1, 3)], gamma=1, start="s")
        >>> mdp.with_rewards(lambda state, action, next, reward: reward - 1).outcomes("s", "go")
        (Outcome(next='end', probability=Fraction(1, 1), reward=Fraction(2, 1)),)
        """
        return self._paying(f, Repairer(None, False, self._repairs))

    def shaped(self, potential: Mapping[Any, Number]) -> "MDP":
        """The model in which each outcome also pays gamma potential[next] - potential[state].

        A state that is not named has potential 0. A terminal state has the one that it is given.
        """
        if not hasattr(potential, "items"):
            kind = type(potential).__name__
            raise BPDError(f"a potential is a mapping from states to numbers, not {kind}")
        repairer = Repairer(None, False, self._repairs)
        heights: dict[str, Fraction] = {}
        for given, number in potential.items():
            state = state_name(self, given)
            if state in heights:
                raise BPDError(f"potential: state {quoted(state)} is given twice")
            heights[state] = repairer.reward(entry(number, f"potential, state {quoted(state)}"))

        def paid(state: str, action: str, after: str, reward: Fraction) -> Fraction:
            return reward + self._gamma * heights.get(after, _ZERO) - heights.get(state, _ZERO)

        return self._paying(paid, repairer)

    def _paying(self, f: Callable[[str, str, str, Fraction], Number], repairer: Repairer) -> "MDP":
        def changed(state: str, action: str, outcome: Outcome) -> Outcome:
            given = f(state, action, outcome.next, outcome.reward)
            try:
                return outcome._replace(reward=repairer.reward(entry(given, "reward")))
            except BPDError as error:
                raise type(error)(f"{_place(state, action)}, {error}") from None

        table: OutcomeTable = {}
        for state, rows in self._table.items():
            check()
            table[state] = {a: tuple(changed(state, a, o) for o in row) for a, row in rows.items()}
        edited = self._with(_table=table, _repairs=repairer.repairs())
        if self._arrival and not _pays_only_on_arrival(self, edited):
            edited = edited._with(_arrival=False, _notes=(*self._notes, LATE_REWARD_NOTE))
        return edited._with(_observations=_kept_observations(self, edited))

    def _with(self, **changes: object) -> "MDP":
        other = object.__new__(MDP)
        vars(other).update(self.__getstate__(), **changes)
        return other

    def __getstate__(self) -> dict[str, Any]:
        """The fields, without what is cached."""
        return {name: vars(self)[name] for name in MDP.__annotations__}

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, MDP)
            and (self.gamma, self._start, self.states) == (other.gamma, other._start, other.states)
            and all(
                list(actions.items()) == list(other._table[state].items())
                for state, actions in self._table.items()
            )
        )

    def __hash__(self) -> int:
        return hash((self.gamma, len(self._table)))

    def __repr__(self) -> str:
        return (
            f"<MDP: {self.size} states, {brief_text(self.policies)} policies, "
            f"gamma {brief_text(self.gamma)}>"
        )

    def _repr_svg_(self) -> str | None:
        """A notebook shows a small model as its graph."""
        picture = drawing(self)
        return None if picture is None else svg_text(picture)


def with_notes(mdp: MDP, notes: Iterable[str]) -> MDP:
    """The same model, with further notes from its reader."""
    return mdp._with(_notes=(*mdp.notes, *notes))


def with_costs(mdp: MDP) -> MDP:
    """The same model, marked by its reader as one in which small is good."""
    return mdp._with(_costs=True)


def holds_costs(mdp: MDP) -> bool:
    return mdp._costs


def pays_after_arrival(mdp: MDP) -> bool:
    return mdp._arrival


def is_finished(mdp: MDP, state: str) -> bool:
    """Whether nothing is left to decide in a state, as in a target of ``until`` or ``reach``.

    Either every action loops and pays nothing, or every action collects the reward for arriving.
    """
    outcomes = {outcome for action in mdp.actions(state) for outcome in mdp.outcomes(state, action)}
    if all(outcome.next == state and not outcome.reward for outcome in outcomes):
        return True
    if not pays_after_arrival(mdp) or len(outcomes) > 1:
        return False
    return all(outcome.next == SINK and outcome.reward for outcome in outcomes)


def _pays_only_on_arrival(before: MDP, after: MDP) -> bool:
    """Whether new rewards for a model from ``reach`` still only pay for collecting at a target."""
    paying = {state for state, *_, reward in after.transitions() if reward}
    targets = {state for state, *_, reward in before.transitions() if reward}
    return paying <= targets and all(is_finished(after, state) for state in paying)


def _kept_observations(before: MDP, after: MDP) -> dict[str, str]:
    """The observations of ``before``, for the same model with other rewards.

    A target takes no action away from the states that look like it. If the new rewards hide that
    it is a target, and it lacks one of their actions, then it is no longer grouped with them.
    """
    finished = {state for state in before.observations if is_finished(before, state)}
    needed: dict[str, set[str]] = {}
    for state in sorted(before.observations, key=finished.__contains__):
        actions, observation = before.actions(state), before.observations[state]
        if actions and (observation not in needed or state not in finished):
            needed[observation] = needed.get(observation, set(actions)).intersection(actions)
    return {
        state: observation
        for state, observation in before.observations.items()
        if state not in finished
        or is_finished(after, state)
        or needed[observation].issubset(before.actions(state))
    }


def with_table(mdp: MDP, table: OutcomeTable, start: Mapping[str, Fraction] | None = None) -> MDP:
    """The model with other rows, which must be valid. A new ``start`` means new states too."""
    if start is None:
        return mdp._with(_table=table)
    check_size(states=len(table))
    return mdp._with(_table=table, _start=dict(start), _former={}, _arrival=False, _observations={})


def with_observations(mdp: MDP, observations: Mapping[str, str]) -> MDP:
    """The same model, in which each state shows only the observation that it maps to."""
    return mdp._with(_observations=dict(observations))


def with_former_names(mdp: MDP, former: Mapping[str, str]) -> MDP:
    """The same model, in which each key of ``former`` also stands for the state that it maps to."""
    return mdp._with(_former=dict(former))


def formerly_named(mdp: MDP) -> MDP:
    """The model under the state names of earlier releases, which stored files may hold."""
    if not mdp._former:
        return mdp
    old = {state: state for state in mdp.states} | {new: old for old, new in mdp._former.items()}
    table = {
        old[s]: {a: tuple(o._replace(next=old[o.next]) for o in row) for a, row in rows.items()}
        for s, rows in mdp._table.items()
    }
    start = {old[s]: p for s, p in mdp.start.items()}
    seen = {old[s]: observation for s, observation in mdp.observations.items()}
    return mdp._with(_table=table, _start=start, _former={}, _observations=seen)


def state_name(mdp: MDP, state: Name) -> str:
    """The name in ``mdp.states`` of a state that a user gave, perhaps by its former name."""
    name = mdp._former.get(str(state), str(state))
    if name not in mdp._table:
        raise BPDError(f"the model has no state {state!r}{choices(name, mdp._table)}")
    return name


def check_is_mapping(policy: object) -> None:
    """Refuse a policy that is no mapping. A function would be given names, and may expect more."""
    if hasattr(policy, "items"):
        return
    message = f"a policy is a mapping from states to actions, not {type(policy).__name__}"
    if callable(policy):
        message += (
            "; make one with {s: f(s) for s in mdp.states if mdp.actions(s)}, where each s is the "
            "name of a state, as text"
        )
    raise BPDError(message)


def by_state(mdp: MDP, policy: Policy) -> dict[str, Name]:
    """A policy under the names in ``mdp.states``."""
    check_is_mapping(policy)
    actions: dict[str, Name] = {}
    for state, action in policy.items():
        name = state_name(mdp, state)
        if str(actions.setdefault(name, action)) != str(action):
            raise BPDError(f"the policy gives two actions for state {name!r}")
    return actions


def _several(names: Iterable[Name]) -> Iterable[Name]:
    """Guard against one name being taken for a collection of letters."""
    return [names] if isinstance(names, str | int) else names


class _Naming:
    """``str``, except that it refuses to make two names of equal objects, such as 1 and 1.0."""

    def __init__(self) -> None:
        self.names: dict[Hashable, str] = {}

    def __call__(self, given: object) -> str:
        name = str(given)
        try:
            first = name if name is given else self.names.setdefault(given, name)
        except TypeError:  # Such as a list of coordinates, which only its text identifies.
            return name
        if first != name:
            raise InvalidMDP(
                f"{quoted(first)} and {quoted(name)} are equal but print differently, so they "
                "would be two names; give them one type"
            )
        return name


def _tabulate(
    transitions: Iterable[Any], states: Iterable[Name], repairer: Repairer
) -> OutcomeTable:
    """Group transitions by state and action, and make their numbers exact."""
    raw: dict[str, dict[str, list[tuple[str, Entry, Entry]]]] = {}
    as_state, as_action = _Naming(), _Naming()
    for state in map(as_state, _several(states)):
        if state in raw:
            raise InvalidMDP(f"the list of states names {quoted(state)} twice")
        raw[state] = {}
        check_size(states=len(raw))
    successors: dict[str, str] = {}  # Keeps one copy of each name, in order of appearance.
    for position, transition in enumerate(transitions, 1):
        try:
            if isinstance(transition, str | Mapping):
                raise TypeError
            state, action, successor, probability, reward = (
                (*transition, "0") if len(transition) == 4 else transition
            )
        except (TypeError, ValueError):
            raise InvalidMDP(
                f"transition {position} must be (state, action, next, probability[, reward])"
            ) from None
        state, action, successor = as_state(state), as_action(action), as_state(successor)
        try:
            numbers = entry(probability, "probability"), entry(reward, "reward")
        except BPDError as error:
            raise type(error)(f"{_place(state, action)}, {error}") from None
        successor = successors.setdefault(successor, successor)
        raw.setdefault(state, {}).setdefault(action, []).append((successor, *numbers))
        if position % 4096 == 0:
            check()
            check_size(states=max(len(raw), len(successors)), transitions=position)

    table: OutcomeTable = {state: {} for state in itertools.chain(raw, successors)}
    check_size(states=len(table))
    for name in {*table, *itertools.chain.from_iterable(raw.values())}:
        if not name or _HALF_CHARACTER.search(name):
            raise InvalidMDP(f"{quoted(name)} cannot name a state or an action")
    for position, state in enumerate(table, 1):
        if position % 1024 == 0:
            check()
        for action, row in raw.pop(state, {}).items():
            try:
                shares = repairer.distribution([probability for _, probability, _ in row])
            except InvalidMDP as error:
                raise InvalidMDP(f"{_place(state, action)}: {error}") from None
            table[state][action] = tuple(
                Outcome(successor, share, repairer.reward(paid))
                for (successor, _, paid), share in zip(row, shares, strict=True)
                if share
            )
    return table


def _place(state: str, action: str) -> str:
    return f"state {quoted(state)}, action {quoted(action)}"


def _discount(gamma: Number) -> Fraction:
    discount = exact(gamma, "gamma")
    if not 0 <= discount <= 1:
        raise InvalidMDP(f"gamma is {brief_text(discount)}; it must lie between 0 and 1")
    return discount


def _start_distribution(
    start: Name | Mapping[Any, Number],
    table: OutcomeTable,
    repairer: Repairer,
    former: Mapping[str, str],
) -> dict[str, Fraction]:
    entries: dict[str, Entry] = {}
    for name, share in start.items() if isinstance(start, Mapping) else [(start, 1)]:
        state = former.get(str(name), str(name))
        if state not in table:
            raise InvalidMDP(
                f"start: the model has no state {quoted(state)}{choices(state, table)}"
            )
        if state in entries:
            raise InvalidMDP(f"start: state {quoted(state)} is given twice")
        entries[state] = entry(share, f"start, state {quoted(state)}")
    try:
        shares = repairer.distribution(list(entries.values()))
    except InvalidMDP as error:
        raise InvalidMDP(f"start: {error}") from None
    return {state: share for state, share in zip(entries, shares, strict=True) if share}
