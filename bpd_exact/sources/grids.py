"""The paper's grid world, and the moves that it shares with mazes."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TypeAlias

from bpd_exact.model.mdp import MDP
from bpd_exact.numbers.numerals import brief_text
from bpd_exact.numbers.rationals import Number, exact
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.limits import check_size
from bpd_exact.sources.parameters import flag, whole

Cell: TypeAlias = tuple[int, int]
Transitions: TypeAlias = Iterator[tuple[str, str, str, Fraction, Fraction]]

GAMMA = "19/20"


def grid(
    *,
    slip: Number = "1/5",
    lava: bool = True,
    width: int = 4,
    height: int = 3,
    gamma: Number = GAMMA,
) -> MDP:
    """The paper's grid world. The cell in column x and row y is ``c{x}_{y}``, from ``c1_1``.

    There is a wall at (2, 2), a goal at the top right and lava beneath it. Entering them pays 1
    and -1, after which all four actions loop and pay 0. With probability ``slip`` the action is
    redrawn from all four, and a blocked move stays put.

    >>> grid(slip=0.2)
    <MDP: 11 states, 4194304 policies, gamma 19/20>
    """
    width, height = whole(width, "width", 3), whole(height, "height", 2)
    check_size(states=width * height, transitions=16 * width * height)
    cells = [(x, y) for y in range(1, height + 1) for x in range(1, width + 1) if (x, y) != (2, 2)]
    prizes = {(width, height): 1} | ({(width, height - 1): -1} if flag(lava, "lava") else {})
    return MDP(grid_moves(cells, prizes, slip, 0, up=1), gamma=gamma, start="c1_1")


def grid_moves(
    cells: Sequence[Cell], prizes: Mapping[Cell, int], slip: Number, step_reward: Number, up: int
) -> Transitions:
    """The transitions of a grid. Cells with a prize absorb. ``up`` is what a move up adds to y."""
    chance, step = exact(slip, "slip"), exact(step_reward, "step reward")
    if not 0 <= chance <= 1:
        raise BPDError(f"slip is {brief_text(chance)}; it must lie between 0 and 1")
    check_size(transitions=(16 if chance else 4) * len(cells))
    names = {cell: cell_name(cell) for cell in cells}
    moves = {"up": (0, up), "down": (0, -up), "left": (-1, 0), "right": (1, 0)}
    astray, aimed = chance / 4, 1 - 3 * chance / 4
    for (x, y), name in names.items():
        for action in moves:
            if (x, y) in prizes:
                yield name, action, name, Fraction(1), Fraction(0)
                continue
            shares: dict[Cell, Fraction] = {}
            for move, (dx, dy) in moves.items():
                cell = (x + dx, y + dy) if (x + dx, y + dy) in names else (x, y)
                shares[cell] = shares.get(cell, 0) + (aimed if move == action else astray)
            for cell, share in shares.items():
                if share:
                    yield name, action, names[cell], share, step + prizes.get(cell, 0)


def cell_name(cell: Cell) -> str:
    return f"c{cell[0]}_{cell[1]}"
