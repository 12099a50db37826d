"""Finding the states of a deterministic environment by copying it and trying each action.

The model is exact if steps are deterministic and the key is the whole state. Neither can be proved
from outside, so two tests look for evidence against them. No step may move a random generator. And
the environment itself, played for some thousands of steps, must do what the model says.
"""

import copy
import dataclasses
import random
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from bpd_exact.model.mdp import MDP, with_notes
from bpd_exact.numbers.rationals import Number
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import BPDError, InvalidMDP
from bpd_exact.runtime.messages import quoted
from bpd_exact.sources.gym.layers import layers_of, own, time_limit_notes
from bpd_exact.sources.options import Options
from bpd_exact.sources.steps import read_steps

LONGEST_NAME = 200  # A key that prints longer than this, such as an image, goes by number.
PLAYED_STEPS = 4000  # The test plays this many steps, or one for each transition if that is more.
PLAYED_EPISODES = 100
PROBED_STEPS = 16  # In so many first steps of an episode, the test tries every action on a copy.
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
REMEDY = "list the outcomes of each step for bpd.from_step"


class EnvironmentRunner:
    """How to run an environment, and how to tell its states apart."""

    key_decides_view = False  # Whether copies with one key are known to look alike.

    def __init__(self, env: Any, key: Callable[[Any], Any] | None = None) -> None:
        self.env = env
        self.own_key = key
        space = getattr(env, "action_space", None)
        size = getattr(space, "n", None)
        if type(space).__name__ == "MultiBinary" or not isinstance(size, Integral):
            raise BPDError(f"the action space is {space}, but only Discrete can be explored")
        first = int(getattr(space, "start", 0))
        self.actions = {str(action): action for action in range(first, first + int(size))}

    def step(self, env: Any, action: int) -> Any:
        """Step the environment, or a copy of it, and return Gymnasium's five items."""
        return env.step(action)

    def key(self, env: Any, observation: Any) -> Hashable:
        """The state of an environment that has just given this observation."""
        return _frozen(observation if self.own_key is None else self.own_key(env))

    def view(self, env: Any, observation: Any) -> Any:
        """What the agent sees."""
        return observation

    def copied(self, env: Any, memo: dict[int, Any]) -> Any:
        """A copy of the environment that shares the objects of ``memo``, as in ``deepcopy``."""
        return copy.deepcopy(env, memo)

    def constants(self) -> list[Any]:
        """Parts of the environment that no step changes, so that copies may share them."""
        names = ("action_space", "observation_space", "spec")
        return [getattr(layer, name, None) for layer in layers_of(self.env) for name in names]

    def notes(self, truncated: bool) -> list[str]:
        """What the model assumes or leaves out. ``truncated`` says whether some step was."""
        key = "the observation" if self.own_key is None else "the key"
        limits = list(time_limit_notes(layers_of(self.env)))
        if truncated and not limits:
            limits = ["a truncated episode goes on in the model; --horizon cuts it short"]
        return [f"assumed that steps are deterministic, and {key} is the whole state", *limits]


class ActionResult(NamedTuple):
    """What an action did. ``next`` is a key in a tuple, which is empty if the episode ended."""

    next: tuple[Hashable, ...]
    reward: Any


def read_explored(
    simulator: EnvironmentRunner, options: Options, *, seed: int, observe: bool, max_states: Number
) -> MDP:
    """The model of the states that the environment reaches once it is reset with the seed."""
    explorer = _Explorer(simulator, seed, observe)
    start = explorer.start()
    view = explorer.views.__getitem__ if observe else None
    mdp = read_steps(start, list(simulator.actions), explorer.step, options, view, max_states)
    explorer.play(start)
    notes = simulator.notes(explorer.truncated)
    return with_notes(mdp, [*notes, f"the start is that of seed {seed}"])


class _Explorer:
    """The search of an environment, and its test. ``names`` gives the state of each key."""

    def __init__(self, simulator: EnvironmentRunner, seed: int, observe: bool) -> None:
        self.simulator = simulator
        self.seed = seed
        self.observe = observe
        self.names = _ShortNames("state")
        self.view_names = _ShortNames("view")
        self.views: dict[str, str] = {}
        self.moves: dict[str, dict[str, ActionResult]] = {}
        self.unexplored: dict[str, Any] = {}  # A copy in each state that has an untried action.
        self.truncated = False
        self.shared: dict[int, Any] = {}
        self.generators: list[Any] = []
        self.drawn: list[Any] = []

    def start(self) -> str:
        observation = self._reset()
        env = self._copy(self.simulator.env)
        return self._arrive(self.simulator.key(env, observation), env, observation)

    def step(self, state: str, action: str) -> list[tuple[int, str | None, Any]]:
        """The step function of ``from_step``, which asks for each state's actions together."""
        last = len(self.moves[state]) == len(self.simulator.actions) - 1
        env = self.unexplored.pop(state) if last else self._copy(self.unexplored[state])
        move, observation, _ = self._move(env, action)
        self.moves[state][action] = move
        if last:
            self._refuse_draws()
        after = self._arrive(move.next[0], env, observation) if move.next else None
        return [(1, after, move.reward)]

    def play(self, start: str) -> None:
        """Compare the model with episodes of the environment itself, each twice the one before.

        An episode takes the least tried of the actions that do not end it, so that it comes back
        to states late and by other routes. The actions that do end it are tried on copies.
        """
        left = max(PLAYED_STEPS, len(self.moves) * len(self.simulator.actions))
        env = self.simulator.env
        ties = random.Random(0)
        tries = Counter[tuple[str, str]]()
        for episode in range(PLAYED_EPISODES):
            observation = self._reset()
            if self.names.get(self.simulator.key(env, observation)) != start:
                raise InvalidMDP(f"two resets with seed {self.seed} gave different starts")
            state = start
            for time in range(min(2**episode, left)):
                left -= 1
                moves = self.moves[state]
                for action, move in moves.items():
                    if time < PROBED_STEPS or not move.next:
                        self._compare(self._copy(env), state, action, time)
                going_on = [action for action, move in moves.items() if move.next]
                if not going_on:
                    break
                action = min(going_on, key=lambda some: (tries[state, some], ties.random()))
                tries[state, action] += 1
                if self._compare(env, state, action, time):
                    break
                state = self.names[moves[action].next[0]]
            self._refuse_draws()
            if not left:
                return

    def _compare(self, env: Any, state: str, action: str, time: int) -> bool:
        """Step, and refuse a result that the model lacks. Return whether it was truncated."""
        check()
        move, observation, truncated = self._move(env, action)
        expected = self.moves[state][action]
        if move != expected:
            difference = f"once {self._described(expected)}, and once {self._described(move)}"
        elif self._looks_different(env, move, observation):
            difference = f"{self._described(move)}, with two different observations"
        else:
            return truncated
        self._refuse_draws()
        raise InvalidMDP(
            f"two copies in state {quoted(state)} behave differently (one after {time} steps): "
            f"action {action} {difference}. So steps are random, or the environment has hidden "
            f"state, such as a counter; give a key that holds all of it, or {REMEDY}"
        )

    def _looks_different(self, env: Any, move: ActionResult, observation: Any) -> bool:
        if not self.observe or not move.next or self.simulator.key_decides_view:
            return False
        return self._view(env, observation) != self.views[self.names[move.next[0]]]

    def _described(self, move: ActionResult) -> str:
        if not move.next:
            return f"pays {move.reward} and ends the episode"
        return f"pays {move.reward} and leads to {quoted(self.names.name(move.next[0]))}"

    def _move(self, env: Any, action: str) -> tuple[ActionResult, Any, bool]:
        result = self.simulator.step(env, self.simulator.actions[action])
        if not isinstance(result, tuple) or len(result) != 5:
            raise InvalidMDP("step must return (observation, reward, terminated, truncated, info)")
        observation, reward, terminated, truncated, _ = result
        self.truncated |= bool(truncated)
        after = () if terminated else (self.simulator.key(env, observation),)
        return ActionResult(after, reward), observation, bool(truncated)

    def _arrive(self, key: Hashable, env: Any, observation: Any) -> str:
        state = self.names.name(key)
        if state not in self.moves:
            self.moves[state] = {}
            self.unexplored[state] = env
            if self.observe:
                self.views[state] = self._view(env, observation)
        return state

    def _view(self, env: Any, observation: Any) -> str:
        return self.view_names.name(_frozen(self.simulator.view(env, observation)))

    def _reset(self) -> Any:
        """Reset the environment, find its random generators, and return the observation."""
        env = self.simulator.env
        result = env.reset(seed=self.seed)
        if not isinstance(result, tuple) or len(result) != 2:
            raise InvalidMDP("reset must return (observation, info)")
        constants = self.simulator.constants()
        # Environments and spaces make their generators on first use.
        holders = [layers_of(env)[-1], *constants]
        generators = [own(holder, "np_random") for holder in holders]
        copied = {id(part): part for part in constants}
        try:
            copy.deepcopy(env, copied)
        except TypeError as error:
            raise BPDError(f"the environment cannot be copied ({error}); {REMEDY}") from None
        generators += copied.get(id(copied), [])  # There deepcopy keeps all that it has copied.
        self.generators = [some for some in generators if isinstance(some, GENERATORS)]
        self.shared = {id(part): part for part in [*constants, *self.generators]}
        self.drawn = self._generator_states()
        return result[0]

    def _copy(self, env: Any) -> Any:
        return self.simulator.copied(env, dict(self.shared))

    def _generator_states(self) -> list[Any]:
        return [_generator_state(some) for some in [random, np.random, *self.generators]]

    def _refuse_draws(self) -> None:
        if self._generator_states() != self.drawn:
            raise InvalidMDP(
                "a step draws on np_random or another random generator, so exploring would see "
                f"only some of its outcomes; {REMEDY}"
            )


class _ShortNames(dict[Hashable, str]):
    """The name of each key: its text, or a number if that is long or another key's."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.taken: set[str] = set()

    def name(self, key: Hashable) -> str:
        if key not in self:
            name = str(key)
            if not 0 < len(name) <= LONGEST_NAME or name in self.taken:
                name = f"{self.kind}#{len(self)}"
            self[key] = name
            self.taken.add(name)
        return self[key]


def _generator_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return _frozen(generator.bit_generator.state)
    if isinstance(generator, random.SystemRandom):  # It has no state.
        return None
    if hasattr(generator, "getstate"):
        return generator.getstate()
    return _frozen(generator.get_state(legacy=False))


def _frozen(value: Any) -> Hashable:
    """A hashable value that does not change with the environment, and prints without NumPy."""
    if isinstance(value, np.ndarray) and value.size > LONGEST_NAME // 3 and value.dtype != object:
        return value.shape, value.dtype.str, value.tobytes()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str | bytes | int | float):
        return value
    if isinstance(value, Mapping):
        pairs = [(name, _frozen(part)) for name, part in value.items()]
        return tuple(sorted(pairs, key=lambda pair: str(pair[0])))
    if isinstance(value, Set):
        return tuple(sorted(map(_frozen, value), key=repr))
    if isinstance(value, Sequence):
        return tuple(map(_frozen, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _frozen(dataclasses.astuple(value))
    if not isinstance(value, Hashable):
        raise InvalidMDP(f"{value!r:.80} is not hashable; give a key made of numbers and tuples")
    return value
