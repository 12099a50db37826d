import json
from fractions import Fraction as F
from pathlib import Path

import pytest
from click.testing import CliRunner

from bpd_exact import BPDError, best_completion, grid, load, maze
from bpd_exact.cli.main import main

ZOO = Path(__file__).parents[2] / "benchmarks" / "workloads" / "zoo"
DYNA = ".......#G\n..#....#.\nS.#....#.\n..#......\n.....#...\n.........\n"


def drawn(text, slip=0, step_reward=0):
    return maze(text, slip=slip, step_reward=step_reward)


def test_pictures_give_the_mazes_of_the_zoo():
    assert drawn(DYNA) == load(ZOO / "dyna-maze.json")
    room = "\n".join(["S" + "F" * 9, *["." * 10] * 8, "." * 9 + "G"])
    assert drawn(room) == load(ZOO / "room10.json")


def test_a_picture_of_the_papers_grid_moves_like_it():
    def renamed(cell):
        return f"c{int(cell[1]) + 1}_{3 - int(cell[3])}"

    moves = drawn("...G\n.#.L\nS...", "1/5").transitions()
    assert {(renamed(s), a, renamed(t), p, r) for s, a, t, p, r in moves} == {*grid().transitions()}


def test_a_step_reward_is_paid_on_every_move_but_those_of_absorbing_cells():
    mdp = drawn("#G#\nHSL", step_reward="-0.1")
    rewards = {action: mdp.outcomes("c1_1", action)[0].reward for action in mdp.actions("c1_1")}
    assert rewards == {"up": F("0.9"), "down": F("-0.1"), "left": F("-0.1"), "right": F("-1.1")}
    for cell in ("c1_0", "c0_1", "c2_1"):
        assert {mdp.outcomes(cell, action) for action in mdp.actions(cell)} == {((cell, 1, 0),)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S..\n..\n..G", "line 2, column 3: the picture is ragged"),
        ("S..\n...G", "line 2, column 4: the picture is ragged"),
        ("S..\n\n..G", "line 2, column 1: the picture is ragged"),
        ("\nS..\n.xG", "line 3, column 2: 'x' is unknown"),
        ("S\t.\n..G", r"line 1, column 2: '\\t' is unknown"),
        ("S..\n.SG", "line 2, column 2: a second start; the first is at line 1, column 1"),
        ("...\n..G", "line 2, column 3: the picture ends with no start"),
        (" \n", "line 1, column 1: there is no picture"),
    ],
)
def test_a_bad_picture_is_refused_with_its_place(text, message):
    with pytest.raises(BPDError, match=message):
        drawn(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \t\n"])
def test_a_file_is_read_as_editors_save_it(encoding, ending, tmp_path):
    (tmp_path / "dyna.maze").write_bytes(f"\n{DYNA}\n".replace("\n", ending).encode(encoding))
    assert load(tmp_path / "dyna.maze") == drawn(DYNA)


def test_options_reach_the_maze(tmp_path):
    (path := tmp_path / "hall.maze").write_text("SG")
    assert load(path, slip=0.2, step_reward=-1) == drawn("SG", "1/5", -1)
    options = ["--slip", "1", "--step-reward", "-1", "--gamma", "1", "--json"]
    run = CliRunner().invoke(main, ["info", str(path), *options])
    assert json.loads(run.stdout)["best"] == "-3"  # Four moves on average, and the goal's 1.
    with pytest.raises(BPDError, match=r"hall\.maze: slip is 2"):
        load(path, slip=2)


@pytest.mark.parametrize("flag", ["--slip", "--step-reward"])
@pytest.mark.parametrize("model", ["grid", "four-rooms", str(ZOO / "dyna-maze.json")])
def test_other_models_refuse_a_mazes_options(flag, model):
    run = CliRunner().invoke(main, ["info", model, flag, "0"])
    assert (run.exit_code, f"{flag} is only for .maze files" in run.stderr) == (2, True)


OWN = "wwwww\nwa-gw\nw-x-w\nwwwww\n"
LEGEND = "wall=w,floor=-,start=a,goal=g,lava=x"
USUAL = "#####\n#S.G#\n#.L.#\n#####"


@pytest.mark.parametrize(
    ("text", "legend"),
    [
        (OWN, LEGEND),
        (OWN, dict(pair.split("=") for pair in LEGEND.split(","))),
        (OWN.replace("w\n", "#\n"), "wall = w#, floor=-, start=a, goal=g, lava=x,"),
        (OWN.replace("w", ",").replace("-", "="), "wall=,,floor==,start=a,goal=g,lava=x"),
        (USUAL.replace("G", "F"), "goal=F"),
        (USUAL.replace(".", " "), None),
        (USUAL.replace(".", " "), "floor= "),
        (USUAL.translate(str.maketrans("SG", "GS")), "start=G,goal=S"),
    ],
)
def test_a_legend_gives_the_letters(text, legend):
    assert maze(text, legend=legend) == maze(USUAL)


@pytest.mark.parametrize(
    ("legend", "message"),
    [
        ("wall=w", "'#' is unknown"),
        ("wal=#", "did you mean 'wall'"),
        ("wall=#,goal=#", "'#' is both wall and goal"),
        ("wall=#,wall=w", "given twice"),
        ("wall= ", "a blank is floor"),
        ("goal=S", "'G' is unknown"),
        ("goal=GS", "no start"),
        ("#", "--legend: write the option '#' as name=value"),
    ],
)
def test_a_bad_legend_is_refused(legend, message):
    with pytest.raises(BPDError, match=message):
        maze(USUAL, legend=legend)


@pytest.mark.parametrize("name", ["own.maze", "own.txt", "own.lay", "own"])
def test_a_file_of_any_suffix_needs_its_legend(name, tmp_path):
    (path := tmp_path / name).write_text(OWN)
    assert load(path, legend=LEGEND, slip=0.5) == maze(USUAL, slip=0.5)
    with pytest.raises(BPDError, match=r"letters \('w', 'a', '-', 'g', 'x'\).*--legend"):
        load(path)


def test_a_built_in_model_refuses_a_legend():
    with pytest.raises(BPDError, match="--legend is only for a file"):
        load("four-rooms", legend="goal=F")


def test_notes_point_out_a_missing_goal_and_blanks():
    path = Path(__file__).with_name("faults") / "finish_letter.maze"
    assert best_completion(load(path)).value == 0
    assert "no goal; F is floor" in load(path).notes[0]
    assert best_completion(load(path, legend="goal=F")).value == F(19, 20) ** 3
    assert maze("  SG").notes == ("blanks were read as floor, except at the end of a line: 2",)
    assert maze("SG  ").notes == ()
