"""Models that are programs: the states that a step function reaches, found breadth first."""

import contextlib
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from bpd_exact.model.mdp import MDP, SINK
from bpd_exact.model.repairs import entry
from bpd_exact.numbers.rationals import Number, text_of
from bpd_exact.runtime import limits
from bpd_exact.runtime.deadline import Stage, check, stage
from bpd_exact.runtime.errors import BPDError, InvalidMDP, LimitExceeded
from bpd_exact.runtime.messages import quoted
from bpd_exact.sources.observations import as_pomdp, noted_for_library
from bpd_exact.sources.options import Options
from bpd_exact.sources.parameters import whole

Actions: TypeAlias = Iterable[Any] | Callable[[Any], Iterable[Any]]
Step: TypeAlias = Callable[[Any, Any], Iterable[Any]]
Observe: TypeAlias = Callable[[Any], Hashable]

READING = "reading the model"


def from_step(
    start: Any,
    actions: Actions,
    step: Step,
    *,
    gamma: Number,
    observe: Observe | None = None,
    max_states: int = 2_000_000,
) -> MDP:
    """The model of a simulator that can list its outcomes.

    ``start`` is a hashable state, or a mapping from states to probabilities. ``actions`` is a
    sequence, or a function of the state that gives one. ``step(state, action)`` gives the
    outcomes, each ``(probability, next_state, reward)``, optionally followed by Gymnasium's
    ``terminated``. A ``next_state`` of None ends the episode, and so does a state with no action.

    Only the states that the start can reach exist, each named by ``str``. ``observe(state)`` gives
    what the agent sees, which makes the model a POMDP.

    >>> def step(x, move):
    ...     return [(1, None, 1)] if x + move == 3 else [(1, max(x + move, 0), 0)]
    >>> from_step(0, (-1, 1), step, gamma=0.9)
    <MDP: 3 states, 8 policies, gamma 9/10>
    """
    options = Options(gamma=gamma)
    return noted_for_library(read_steps(start, actions, step, options, observe, max_states))


def read_steps(
    start: Any,
    actions: Actions,
    step: Step,
    options: Options,
    observe: Observe | None,
    max_states: Number,
) -> MDP:
    """``from_step``, under all the options of ``load``."""
    if not isinstance(actions, Iterable) and not callable(actions):
        raise BPDError("actions must be a sequence, such as range(4), or a function of the state")
    most = min(whole(max_states, "max_states", 1), limits.STATES)
    with stage(READING) as progress:
        search = _Search(most, progress)
        shares = start if isinstance(start, Mapping) else {_hashable(start, "the start"): 1}
        if None in shares:
            raise InvalidMDP("the start cannot be None, which ends an episode")
        first = {
            search.name(state): share
            for state, share in shares.items()
            if entry(share, f"start, state {quoted(text_of(state))}").written
        }
        mdp = options.build(search.transitions(actions, step), start=first, states=list(first))
        if observe is None:
            return mdp
        return as_pomdp(mdp, _observations(search.states.named, observe))


class _Names:
    """Names for hashable things, such that equal things, and only they, share a name."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.named: dict[Hashable, str] = {}
        self.owners: dict[str, Hashable] = {}

    def add(self, thing: Hashable) -> str:
        name = text_of(thing)
        if name in self.owners:
            raise InvalidMDP(
                f"two different {self.kind}, {self.owners[name]!r:.80} and {thing!r:.80}, are both "
                f"named {quoted(name)}; make them equal, or make str tell them apart"
            )
        self.named[thing] = name
        self.owners[name] = thing
        return name


class _Search:
    """The states found so far, and those whose actions are still to be tried."""

    def __init__(self, most: int, progress: Stage) -> None:
        self.most = most
        self.progress = progress
        self.states = _Names("states")
        self.waiting: deque[tuple[Hashable, str]] = deque()

    def name(self, state: Hashable) -> str:
        """The name of a state. A new state joins the queue."""
        known = self.states.named.get(state)
        if known is not None:
            return known
        found = len(self.states.named)
        if found == self.most:
            raise LimitExceeded(
                f"the start reaches more than the limit of {self.most:,} states (max_states), of "
                f"which {found - len(self.waiting):,} were explored so far; if the states are "
                "endless, bound them, or leave counters out of them"
            )
        if found in (10**4, 10**5, 10**6):
            self.progress.label = f"{READING} (over {found:,} states so far)"
        name = self.states.add(state)
        if name == SINK:
            raise InvalidMDP(f"no state may be named {SINK!r}; end an episode with None")
        self.waiting.append((state, name))
        return name

    def transitions(self, actions: Actions, step: Step) -> Iterator[tuple[str, Any, str, Any, Any]]:
        # An Enum is both callable and iterable, and stands for its members.
        fixed = tuple(actions) if isinstance(actions, Iterable) else ()
        while self.waiting:
            state, name = self.waiting.popleft()
            place = f"state {quoted(name)}"
            available = fixed
            if not isinstance(actions, Iterable):
                with _calling("actions", place):
                    available = _sequence(actions(state), f"{place}: actions")
            for action in available:
                check()
                for outcome in self._outcomes(step, state, name, action):
                    yield name, action, *outcome

    def _outcomes(
        self, step: Step, state: Hashable, name: str, action: Any
    ) -> Iterator[tuple[str, Any, Any]]:
        """Each (next, probability, reward). What has probability 0 leads to no new state."""
        place = f"state {quoted(name)}, action {quoted(str(action))}"
        with _calling("step", place):
            outcomes = _sequence(step(state, action), f"{place}: step")
        if not outcomes:
            raise InvalidMDP(f"{place}: step gave no outcome; to end, give [(1, None, 0)]")
        for outcome in outcomes:
            if not isinstance(outcome, tuple | list) or len(outcome) not in (3, 4):
                raise InvalidMDP(
                    f"{place}: step must give a list of (probability, next_state, reward), "
                    f"but it holds {outcome!r:.80}"
                )
            share, after, reward, *terminated = outcome
            probability = entry(share, f"{place}, probability")
            if not probability.written:
                yield name, probability, reward
            elif after is None or any(terminated):
                yield SINK, probability, reward
            else:
                yield self.name(_hashable(after, place)), probability, reward


def _observations(states: Mapping[Hashable, str], observe: Observe) -> dict[str, str]:
    """What each state shows. The braces keep those names apart from the names of states."""
    seen = _Names("observations")
    observations = {}
    for state, name in states.items():
        check()
        place = f"state {quoted(name)}"
        with _calling("observe", place):
            observation = observe(state)
        if _hashable(observation, f"{place}, observe") not in seen.named:
            seen.add(observation)
        observations[name] = "{" + seen.named[observation] + "}"
    return observations


@contextlib.contextmanager
def _calling(function: str, place: str) -> Iterator[None]:
    """An error in the user's function keeps its type and traceback, and gains the place."""
    try:
        yield
    except Exception as error:
        error.add_note(f"This arose in {function}, at {place}.")
        raise


def _sequence(given: Any, source: str) -> tuple[Any, ...]:
    if not isinstance(given, Iterable):
        raise InvalidMDP(f"{source} must give a list, not {given!r:.80}")
    return tuple(given)


def _hashable(given: Any, place: str) -> Any:
    try:
        hash(given)
    except TypeError:
        raise InvalidMDP(f"{place}: {given!r:.80} is not hashable; use tuples") from None
    return given
