"""Mazes drawn as text, in the usual letters or in those of a legend."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bpd_exact.model.mdp import MDP
from bpd_exact.numbers.rationals import Number
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.limits import check_size
from bpd_exact.runtime.messages import choices, quoted, visible
from bpd_exact.sources.grids import GAMMA, Cell, cell_name, grid_moves
from bpd_exact.sources.options import Options
from bpd_exact.sources.parameters import Pairs, pairs_of
from bpd_exact.sources.text import read_text

USUAL_LETTERS = {"wall": "#", "floor": ".F", "start": "S", "goal": "G", "lava": "L", "hole": "H"}
PRIZES = {"goal": 1, "lava": -1, "hole": 0}
MOST_LETTERS = 16  # Text with more different characters is hardly a picture.
FOUR_ROOMS = """
S....#.....
.....#.....
...........
.....#.....
.....#.....
#.####.....
.....###.##
.....#.....
.....#.....
...........
.....#....G
"""


def maze(
    text: str,
    *,
    legend: Pairs | None = None,
    slip: Number = 0,
    step_reward: Number = 0,
    gamma: Number = GAMMA,
) -> MDP:
    r"""The maze of a picture with a row on each line. Cells are ``c{x}_{y}``, from the top left.

    The usual letters are S (start), G (goal), L (lava), H (hole), # (wall), and ., F or a blank
    (floor). A ``legend`` such as ``"wall=w#,start=a"``, or a mapping, gives others. With
    probability ``slip`` a move is redrawn from all four, and every move pays ``step_reward``.

    >>> maze("a-w\n--G", legend="wall=w,floor=-,start=a")
    <MDP: 5 states, 1024 policies, gamma 19/20>
    """
    if not isinstance(text, str):
        raise BPDError("the picture must be one text; join its rows with newlines, or use load")
    return _build(text, Options(legend=legend, slip=slip, step_reward=step_reward, gamma=gamma))


def four_rooms(*, slip: Number = 0, gamma: Number = GAMMA) -> MDP:
    """The four rooms of Sutton, Precup and Singh, from one corner to a goal in the opposite one.

    >>> four_rooms().size
    104
    """
    return maze(FOUR_ROOMS, slip=slip, gamma=gamma)


def read_maze(path: Path, options: Options) -> MDP:
    return _build(read_text(path, options.encoding), options)


def legend_hint(text: str) -> str:
    """The end of a refusal of text that may be a maze in other letters, or else nothing."""
    letters = _letters(text[:100_000])
    if not 2 <= len(letters) <= MOST_LETTERS:
        return ""
    return f". If it is a maze, {_how_to_name(letters)}"


def _build(text: str, options: Options) -> MDP:
    kinds = _kinds(options.legend)
    cells, start = _cells(text.splitlines(), kinds)
    prizes = {cell: PRIZES[kind] for cell, kind in cells.items() if kind in PRIZES}
    notes = []
    if "goal" not in cells.values():
        note = "the maze has no goal"
        if "F" in text and kinds.get("F") == "floor":
            note += "; F is floor, so if it marks the finish, give --legend goal=F"
        notes.append(note)
    if blanks := sum(line.rstrip().count(" ") for line in text.splitlines()):
        notes.append(f"blanks were read as floor, except at the end of a line: {blanks}")
    slip = 0 if options.slip is None else options.slip
    step_reward = 0 if options.step_reward is None else options.step_reward
    moves = grid_moves(list(cells), prizes, slip, step_reward, up=-1)
    return options.build(moves, gamma=GAMMA, start=cell_name(start), notes=notes)


def _kinds(legend: Pairs | None) -> dict[str, str]:
    """The kind of cell that each letter stands for."""
    given = pairs_of(legend or {}, "--legend")
    kinds: dict[str, str] = {}
    for kind, letters in given.items():
        if kind not in USUAL_LETTERS:
            known = choices(kind, USUAL_LETTERS)
            raise BPDError(f"--legend: there is no kind {quoted(kind)}{known}")
        if kind != "floor" and (not letters or " " in letters):
            raise BPDError(f"--legend: give the letters of {kind} run together; a blank is floor")
        for letter in letters:
            if kinds.setdefault(letter, kind) != kind:
                raise BPDError(f"--legend: {quoted(letter)} is both {kinds[letter]} and {kind}")
    usual = {
        letter: kind
        for kind, letters in USUAL_LETTERS.items()
        if kind not in given
        for letter in letters
    }
    return {**usual, **kinds, " ": "floor"}


def _cells(lines: Sequence[str], kinds: Mapping[str, str]) -> tuple[dict[Cell, str], Cell]:
    """The kind of each cell that is not a wall, and the start.

    Blank lines around the picture, and blanks at the end of a line, are not part of it.
    """
    rows = [line.rstrip() for line in lines]
    drawn = [number for number, row in enumerate(rows) if row]
    if not drawn:
        raise BPDError(f"line 1, column 1: there is no picture; draw one with {_spelt(kinds)}")
    top, rows = drawn[0], rows[drawn[0] : drawn[-1] + 1]
    walls = [letter for letter, kind in kinds.items() if kind == "wall"]
    check_size(states=sum(len(row) - sum(map(row.count, walls)) for row in rows))

    def place(x: int, y: int) -> str:
        return f"line {top + y + 1}, column {x + 1}"

    cells: dict[Cell, str] = {}
    for y, row in enumerate(rows):
        check()
        for x, letter in enumerate(row):
            if letter not in kinds:
                raise BPDError(
                    f"{place(x, y)}: {quoted(letter)} is unknown; use {_spelt(kinds)}. "
                    f"Otherwise {_how_to_name(_letters(''.join(rows)))}"
                )
            if kinds[letter] != "wall":
                cells[x, y] = kinds[letter]
    for y, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise BPDError(
                f"{place(min(len(row), len(rows[0])), y)}: the picture is ragged; this row is "
                f"{len(row)} wide, and the first is {len(rows[0])}, not counting blanks at the end"
            )
    starts = [cell for cell, kind in cells.items() if kind == "start"]
    if len(starts) > 1:
        raise BPDError(f"{place(*starts[1])}: a second start; the first is at {place(*starts[0])}")
    if not starts:
        raise BPDError(
            f"{place(len(rows[0]) - 1, len(rows) - 1)}: the picture ends with no start; use "
            f"{_spelt(kinds)}. Otherwise {_how_to_name(_letters(''.join(rows)))}"
        )
    return cells, starts[0]


def _spelt(kinds: Mapping[str, str]) -> str:
    """The letters in force, as in ``# (wall), . or F (floor)``."""
    parts = []
    for kind in USUAL_LETTERS:
        letters = [letter for letter in kinds if kinds[letter] == kind and letter != " "]
        if letters:
            parts.append(f"{visible(' or '.join(letters))} ({kind})")
    return ", ".join(parts)


def _letters(text: str) -> list[str]:
    return [letter for letter in dict.fromkeys(text) if letter not in " \r\n"]


def _how_to_name(letters: Sequence[str]) -> str:
    found = ", ".join(map(quoted, letters[: 2 * MOST_LETTERS]))
    return f"say what its letters ({found}) mean, as in --legend 'wall=w,floor=-,start=a,goal=g'"
