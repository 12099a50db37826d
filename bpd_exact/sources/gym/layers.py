"""The wrappers around an environment, and notes on what a model leaves out of them."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

STANDARD_WRAPPERS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")  # Added by ``make``.


def layers_of(env: Any) -> list[Any]:
    """The layers of an environment, from the outermost wrapper to the bare environment."""
    layers = [env]
    while env is not getattr(env, "unwrapped", env):
        env = getattr(env, "env", env.unwrapped)
        layers.append(env)
    return layers


def own(layer: Any, name: str) -> Any:
    """An attribute of this very layer. Before Gymnasium 1.0, wrappers showed those inside them."""
    bare = layer is getattr(layer, "unwrapped", layer)
    if bare or inspect.getattr_static(layer, name, None) is not None:
        return getattr(layer, name, None)
    return None


def unusual_wrappers(wrappers: Sequence[Any]) -> str:
    """The names of the wrappers that ``gymnasium.make`` does not add."""
    names = (type(wrapper).__name__ for wrapper in wrappers)
    return ", ".join(name for name in names if name not in STANDARD_WRAPPERS)


def time_limit_notes(layers: Sequence[Any], inner: int | None = None) -> Iterator[str]:
    """A note on the shortest time limit, if any. ``inner`` is one that no wrapper shows."""
    limits = [own(layer, "_max_episode_steps") for layer in layers]
    limits += [getattr(getattr(layers[0], "spec", None), "max_episode_steps", None), inner]
    if steps := min(filter(None, limits), default=None):
        yield f"Gymnasium's time limit of {steps} steps counts only under --horizon {steps}"
