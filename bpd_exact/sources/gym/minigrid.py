"""The states of a MiniGrid environment: the agent's place, direction and load, and the grid."""

import copy
from collections.abc import Hashable
from typing import Any

from bpd_exact.runtime.errors import BPDError
from bpd_exact.sources.gym.exploration import EnvironmentRunner
from bpd_exact.sources.gym.layers import layers_of, time_limit_notes, unusual_wrappers

DIRECTIONS = ("east", "south", "west", "north")
DOOR_STATES = ("open", "closed", "locked")
FIXED = ("wall", "lava")


class MiniGrid(EnvironmentRunner):
    """The bare environment, with its step counter held at 0."""

    key_decides_view = True

    def __init__(self, env: Any) -> None:
        self.layers = layers_of(env)
        super().__init__(self.layers[-1])
        if hasattr(self.env, "instrs") or "babyai" in type(self.env).__module__:
            raise BPDError(
                "a BabyAI task keeps its progress outside the grid, so its state is not known; "
                "list its steps for bpd.from_step"
            )
        names = {int(action): action.name for action in self.env.actions}
        self.actions = {names.get(action, name): action for name, action in self.actions.items()}
        self.first_grid: list[str] = []

    def step(self, env: Any, action: int) -> Any:
        env.step_count = -1  # The step makes it 0, at which success pays 1.
        env.gen_obs = dict  # Most of a step's time goes into the observation, which ``view`` makes.
        try:
            return env.step(action)
        finally:
            del env.gen_obs

    def key(self, env: Any, observation: Any) -> Hashable:
        """The state in words. Of the grid, it lists the cells that differ from the start's."""
        cells = ["empty" if thing is None else _described(thing) for thing in env.grid.grid]
        self.first_grid = self.first_grid or cells
        x, y = env.agent_pos
        parts = [f"c{x}_{y} {DIRECTIONS[env.agent_dir]}"]
        if env.carrying is not None:
            parts.append(f"holding {_described(env.carrying)}")
        for index, (cell, first) in enumerate(zip(cells, self.first_grid, strict=True)):
            if cell != first:
                y, x = divmod(index, env.grid.width)
                parts.append(f"c{x}_{y} {cell}")
        return ", ".join(parts)

    def view(self, env: Any, observation: Any) -> Any:
        return env.gen_obs()["image"]

    def copied(self, env: Any, memo: dict[int, Any]) -> Any:
        """Walls and lava never change, and to copy them would take most of the time."""
        memo[id(env.grid.grid)] = [
            thing if thing is None or thing.type in FIXED else copy.deepcopy(thing, memo)
            for thing in env.grid.grid
        ]
        return copy.deepcopy(env, memo)

    def notes(self, truncated: bool) -> list[str]:
        notes = [
            "assumed that steps are deterministic, and the agent and the grid are the whole state",
            "MiniGrid's step counter is left out, so success pays 1",
            *time_limit_notes(self.layers, self.env.max_steps),
        ]
        if wrappers := unusual_wrappers(self.layers[:-1]):
            notes.append(f"the model is that of the bare environment, without {wrappers}")
        return notes


def is_minigrid(kind: Any) -> bool:
    """Whether this is a class of MiniGrid environments. MiniGrid need not be installed."""
    return any(base.__name__ == "MiniGridEnv" for base in getattr(kind, "__mro__", ()))


def _described(thing: Any) -> str:
    """All that MiniGrid encodes of a cell, and the contents of a box, which it does not."""
    words = f"{thing.color} {thing.type}"
    if thing.type in FIXED:
        return words
    state = thing.encode()[2]
    if thing.type == "door":
        words = f"{DOOR_STATES[state]} {words}"
    elif state:
        words = f"{words} {state}"
    if thing.contains is not None:
        words = f"{words} with {_described(thing.contains)}"
    return words
