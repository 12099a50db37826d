"""From a Gymnasium environment, or its id, to the way in which it is read."""

import contextlib
import importlib
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from bpd_exact.model.mdp import MDP
from bpd_exact.numbers.rationals import Number
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.messages import choices, quoted
from bpd_exact.sources.gym.layers import layers_of, own
from bpd_exact.sources.gym.table import read_table
from bpd_exact.sources.observations import noted_for_library
from bpd_exact.sources.options import Options, Start
from bpd_exact.sources.parameters import flag, whole

WITH_TABLES = ("FrozenLake", "FrozenLake8x8", "CliffWalking", "Taxi")
MOST_STATES = 100_000  # Each costs a copy of the environment for every action.


@dataclass(frozen=True)
class Exploring:
    """The keywords of ``from_gymnasium`` that say how to explore."""

    explore: bool = False
    key: Callable[[Any], Any] | None = None
    seed: int = 0
    observe: bool = False
    max_states: int = MOST_STATES

    def refuse_unused(self, reason: str) -> None:
        """Refuse any keyword that an environment which is not explored would ignore."""
        for field in fields(self):
            if field.name != "explore" and getattr(self, field.name) != field.default:
                raise BPDError(f"{field.name} is only for exploring, {reason}")


def from_gymnasium(
    env: Any,
    *,
    gamma: Number,
    start: Start | None = None,
    tolerance: Number | None = None,
    strict: bool = False,
    explore: bool = False,
    key: Callable[[Any], Any] | None = None,
    seed: int = 0,
    observe: bool = False,
    max_states: int = MOST_STATES,
) -> MDP:
    """The model of a Gymnasium environment, or of the one that an id such as ``"Taxi-v4"`` names.

    With a transition table, states and actions are named by their numbers, and ``start`` defaults
    to the environment's own distribution. ``terminated`` ends the episode; time limits do not.

    With ``explore``, an environment that has no table is reset with ``seed``, then copied and
    stepped to find its states. ``key(env)`` gives the state of a copy, and defaults to the
    observation. ``observe`` groups the states by observation. The model is exact only if steps are
    deterministic and the key is the whole state, and evidence against either is refused. MiniGrid
    needs neither ``explore`` nor a key.
    """
    options = Options(gamma=gamma, start=start, tolerance=tolerance, strict=strict)
    exploring = Exploring(explore, key, seed, observe, max_states)
    if not isinstance(env, str):
        return noted_for_library(_read(env, options, exploring))
    with contextlib.closing(_made(_registered(env), {})) as made:
        return noted_for_library(_read(made, options, exploring))


def read_registered(name: str, settings: Mapping[str, Any], options: Options) -> MDP:
    """Make the environment of ``ID`` or ``module:ID``, and read it.

    Where it is explored, the settings ``seed``, ``observe`` and ``max_states`` say how. All others
    are keyword arguments of the environment.
    """
    name = _registered(name)
    keywords = dict(settings)
    explore = flag(keywords.pop("explore", False), "explore") or _makes_minigrid(name)
    ours = [key for key in ("seed", "observe", "max_states") if explore and key in keywords]
    exploring = Exploring(explore, **{key: keywords.pop(key) for key in ours})
    with contextlib.closing(_made(name, keywords)) as env:
        try:
            return _read(env, options, exploring)
        except (BPDError, MemoryError):
            raise
        except Exception as error:  # An environment's own code may raise anything.
            place = " ".join(getattr(error, "__notes__", ()))
            raise BPDError(f"it raised {type(error).__name__}: {error}. {place}".strip()) from error


def _read(env: Any, options: Options, exploring: Exploring) -> MDP:
    from bpd_exact.sources.gym.exploration import (  # It needs NumPy.
        EnvironmentRunner,
        read_explored,
    )
    from bpd_exact.sources.gym.minigrid import MiniGrid, is_minigrid

    layers = layers_of(env)
    holders = [depth for depth, layer in enumerate(layers) if own(layer, "P") is not None]
    if holders:
        exploring.refuse_unused("and this environment has a transition table")
        return read_table(layers, holders[0], options)
    if is_minigrid(type(layers[-1])) and exploring.key is None:
        simulator: EnvironmentRunner = MiniGrid(env)
    elif type(layers[-1]).__name__ == "BlackjackEnv":
        raise BPDError(
            "BlackjackEnv has no transition table, and its steps are random; "
            "the built-in model blackjack is this game, with sab=False"
        )
    elif flag(exploring.explore, "explore"):
        simulator = EnvironmentRunner(env, exploring.key)
    else:
        raise BPDError(
            f"{type(layers[-1]).__name__} has no transition table (env.unwrapped.P). If it is "
            "deterministic and finite, add the setting explore=true; otherwise list its outcomes "
            f"for bpd.from_step, or try {_examples()}"
        )
    return read_explored(
        simulator,
        options,
        seed=whole(exploring.seed, "seed", 0),
        observe=flag(exploring.observe, "observe"),
        max_states=exploring.max_states,
    )


def _registered(name: str) -> str:
    """The id in ``ID`` or ``module:ID``, once whatever registers it has been imported."""
    module, _, name = name.rpartition(":")
    in_minigrid = name.startswith("MiniGrid-")
    gymnasium = _import_extra("gymnasium", "minigrid" if in_minigrid else "gym")
    if module:
        try:
            with contextlib.redirect_stdout(sys.stderr):
                importlib.import_module(module)
        except Exception as error:  # A module may raise anything.
            raise BPDError(
                f"could not import {quoted(module)} ({type(error).__name__}: {error}); "
                "it must be installed, or in a folder on PYTHONPATH"
            ) from None
    if in_minigrid and name not in gymnasium.registry:
        _import_extra("minigrid", "minigrid")
    if name not in gymnasium.registry:
        known = choices(name, gymnasium.registry)
        if not known.endswith("?"):
            known = f"; try {_examples()}, or gym:module:ID if a module registers it"
        raise BPDError(f"Gymnasium has no environment {quoted(name)}{known}")
    return name


def _import_extra(module: str, extra: str) -> Any:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # Pygame greets whoever imports it.
            return importlib.import_module(module)
    except ImportError:
        raise BPDError(
            f"this needs {module}: install the extra, pip install '.[{extra}]'"
        ) from None


def _makes_minigrid(name: str) -> bool:
    from gymnasium.envs.registration import load_env_creator, registry

    from bpd_exact.sources.gym.minigrid import is_minigrid

    creator: Any = registry[name].entry_point
    if isinstance(creator, str):
        with contextlib.suppress(Exception):  # Making the environment will report it.
            creator = load_env_creator(creator)
    return is_minigrid(creator)


def _made(name: str, keywords: Mapping[str, Any]) -> Any:
    import gymnasium

    try:
        env = gymnasium.make(name, **keywords)
    except Exception as error:  # An environment may raise anything at settings that it dislikes.
        raise BPDError(
            f"Gymnasium could not make {name} ({type(error).__name__}: {error}); "
            f"check its options, or try {_examples()}"
        ) from None
    for key, parameter in inspect.signature(type(env.unwrapped)).parameters.items():
        # The environment would take any other text, even "no", for true.
        if isinstance(parameter.default, bool) and keywords.get(key, True) not in (True, False):
            env.close()
            raise BPDError(f"{key} is {keywords[key]!r}; it must be true or false")
    return env


def _examples() -> str:
    """Environments that have a table, under the ids that the installed Gymnasium gives them."""
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    ids = {spec.name: spec.id for spec in registry.values() if spec.namespace is None}
    names = [ids.get(name, name) for name in WITH_TABLES]
    return f"{', '.join(names[:-1])} or {names[-1]}"
