import json
from fractions import Fraction

import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.explaining.maps import COMPASS, map_of
from bpd_exact.model.mdp import SINK

ROWS = [("s", "a", "t", 1, 1), ("s", "b", "t", 1, 2), ("s", "c", "t", 1, 2), ("s", "d", "t", 1, 5)]
ROWS += [("t", "x", "end", 1, 0), ("t", "y", "end", 1, 1)]


@pytest.fixture
def model(tmp_path):
    """Its values are 1, 2, 2, 2, 3, 3, 5 and 6."""
    bpd.save(bpd.MDP(ROWS, gamma=1, start="s"), path := str(tmp_path / "model.json"))
    return path


def run(*arguments):
    return CliRunner().invoke(main, arguments)


def document(*arguments, status=0):
    result = run(*arguments, "--json")
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def test_quantiles_of_rewards_and_of_costs(model):
    asked = "--bpd", "50%", "--bpd", "1"
    assert document("quantile", model, *asked)["results"] == [
        {"asked": "1/2", "tau": "2", "tau_bounds": ["2", "2"]},
        {"asked": "1", "tau": "6", "tau_bounds": ["6", "6"]},
    ]
    assert [r["tau"] for r in document("quantile", model, *asked, "--cost")["results"]] == [
        "3",
        "1",
    ]
    assert "BPD 1/2: tau 2 (exact)" in run("quantile", model, *asked).stdout


def test_an_infinite_value_is_a_quantile_and_a_ranked_value(tmp_path):
    loop = bpd.MDP([("s", "go", "end", 1, 0), ("s", "stay", "s", 1, -1)], gamma=1, start="s")
    bpd.save(loop, path := str(tmp_path / "loop.json"))
    assert document("quantile", path, "--bpd", "1/2")["results"][0]["tau"] == "-inf"
    assert [v["value"] for v in document("policies", path, "--worst", "3")["values"]] == [
        "-inf",
        "0",
    ]
    assert "which are all" in run("policies", path, "--worst", "3").stdout
    assert document("curve", path, "--all")["mean"] is None


def test_the_best_costs_are_the_least_and_a_prior_leaves_the_counts(model):
    values = document("policies", model, "--best", "2", "--cost", "--prior", "y=3")["values"]
    found = [(each["value"], each["policies"], each["probability"]) for each in values]
    assert found == [("1", "1", "1/16"), ("2", "3", "5/16")]
    assert values[0]["policy"] == {"s": "a", "t": "x"}


def test_draws_repeat_with_their_seed(model):
    asked = "policies", model, "--tau", "3", "--sample", "20", "--side", "below"
    sample = document(*asked)["sample"]
    assert {each["value"] for each in sample} == {"1", "2"} and len(sample) == 20
    assert (
        sample
        == document(*asked, "--seed", "0")["sample"]
        != document(*asked, "--seed", "1")["sample"]
    )
    assert "exactly uniform" in run(*asked).stdout


def test_explain_gives_shares_advice_and_a_prior_that_count_accepts(model):
    asked = "explain", model, "--tau", "2", "--advice", "1", "--best-prior"
    found = document(*asked)
    assert (found["gpd"], found["shares"]["t"]) == ("1/2", {"x": "1/4", "y": "3/4"})
    assert found["advice"] == {"hints": {"s": "d"}, "gpd": "1", "optimal": True}
    prior = ",".join(map("=".join, found["best_prior"]["weights"].items()))
    assert document("count", model, "--tau", "2", "--prior", prior)["results"][0]["bpd"] == "0"
    lines = run(*asked).stdout.splitlines()
    assert [line[0] for line in lines if line[:2] in ("s ", "t ")] == ["s", "t"]
    assert f"Best prior: {prior}" in lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("quantile --bpd 0", "--bpd is 0"),
        ("policies", "exactly one"),
        ("policies --best 1 --worst 1", "exactly one"),
        ("policies --best 1 --seed 0", "--seed goes only with --sample"),
        ("policies --sample 1", "needs --tau"),
        ("policies --sample 1 --tau 4 --side equal", "is empty"),
        ("explain --tau best", "no policy is good"),
        ("explain --tau 0 --plot shares.txt", "must end in"),
    ],
)
def test_bad_requests_are_refused(arguments, message, model):
    result = run(*arguments.split(), model)
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_a_time_limit_leaves_what_is_proved():
    hard = "random:states=60", "--time-limit", "1"
    (result,) = document("quantile", *hard, "--bpd", "1/2", status=3)["results"]
    low, high = map(Fraction, result["tau_bounds"])
    assert result["tau"] is None and low < high
    found = document("explain", *hard, "--tau", "uniform", "--advice", "1", status=3)
    assert (found["gpd"], found["shares"], found["advice"]) == (None, None, None)


def test_maps_are_found_whichever_way_their_rows_are_numbered():
    grid, rooms = map_of(bpd.grid()), map_of(bpd.load("four-rooms"))
    assert (
        grid.cells["c1_2"] - grid.cells["c1_1"] == rooms.cells["c0_0"] - rooms.cells["c0_1"] == 1j
    )
    assert map_of(bpd.load("chain:n=4")) is map_of(bpd.load("forest:n=6")) is None
    pytest.importorskip("gymnasium")
    lake = map_of(bpd.load("gym:FrozenLake-v1", gamma="0.9"))
    assert lake.cells["6"] == 2 - 1j
    assert [*lake.directions.values()] == [COMPASS[way] for way in ("left", "down", "right", "up")]


def test_cells_with_an_action_that_has_no_direction_get_a_heat_map():
    rows = [(f"c{x}_0", "west", f"c{max(x - 1, 0)}_0", 1, 0) for x in range(3)]
    rows += [(f"c{x}_0", "east", f"c{min(x + 1, 2)}_0", 1, 0) for x in range(3)]
    assert map_of(bpd.MDP(rows, gamma=0.9, start="c0_0")).directions == {"west": -1, "east": 1}
    rows += [(f"c{x}_0", "quit", SINK, 1, x) for x in range(3)]
    ax = bpd.explain(bpd.MDP(rows, gamma=0.9, start="c0_0"), 0).plot(Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["west", "east", "quit"]


def test_arrows_and_heat_maps_show_the_shares(model, tmp_path):
    arrows = bpd.explain(bpd.grid(slip=0), "1/2").plot(Figure().add_subplot()).collections[-1]
    drawn = set(zip(arrows.X, arrows.Y, arrows.U, arrows.V, strict=True))
    assert {arrow[2:] for arrow in drawn if arrow[:2] == (2, 2)} == {(0.5, 0)}  # To the goal.
    assert {arrow[2:] for arrow in drawn if arrow[:2] == (0, 0)} == {(0.25, 0), (0, 0.25)}
    ax = bpd.explain(bpd.load(model), 2).plot(Figure().add_subplot())
    assert ax.images[0].get_array()[1].compressed().tolist() == [0.25, 0.75]
    run("explain", model, "--tau", "2", "--advice", "1", "--plot", str(tmp_path / "shares.svg"))
    assert "<svg" in (tmp_path / "shares.svg").read_text()
