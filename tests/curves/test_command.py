import json
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.curves import building
from bpd_exact.runtime.deadline import current

TOLL = "state,action,next,probability,reward\ns,rent,s,1,1\ns,buy,end,1,3\n"
READ_TOLL = "toll.csv --start s --gamma 0.9"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("toll.csv").write_text(TOLL)


def run(line):
    return CliRunner().invoke(main, ["curve", *line.split()])


def documents(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def column(document, key):
    return [entry[key] for entry in document["results"]]


def test_several_models_share_thresholds_and_files():
    result = run("chain:n=2 chain:n=3 --steps 4 --json --csv t.csv --latex t.tex --plot t.png")
    first, second = documents(result)
    assert (result.exit_code, first["model"], second["model"]) == (0, "chain:n=2", "chain:n=3")
    assert column(first, "tau") == column(second, "tau")
    assert column(first, "bpd")[-1] == column(second, "bpd")[-1] == "1"
    assert len(Path("t.csv").read_text().splitlines()) == 11
    assert "chain:n=2 & chain:n=3" in Path("t.tex").read_text()
    assert Path("t.png").read_bytes().startswith(b"\x89PNG")


def test_all_values_of_several_models_are_integrated_over_one_range():
    small, large = documents(run("subset-sum:items=1 subset-sum:items=4 --all --json"))
    assert (column(small, "tau"), small["range"]) == (["0", "1"], ["0", "4"])
    assert (small["cumulative"], large["cumulative"]) == ("7/2", "2")


@pytest.mark.parametrize("option", ["", "--range 3 10", "--range worst best", "--all"])
def test_costs_are_shown_as_costs(option):
    (document,) = documents(run(f"{READ_TOLL} --cost --steps 1 --json {option}"))
    assert (column(document, "tau"), column(document, "bpd")) == (["10", "3"], ["1/2", "1"])
    assert (document["range"], document["cumulative"]) == (["3", "10"], "7/2")


def test_text_says_what_is_exact_and_what_is_enclosed():
    text = " ".join(run("chain:n=3 --range -1/2 19 --steps 1").stdout.split())
    assert "8 policies, exact" in text
    assert "-1/2 0.375 3 0 5" in text
    assert "Cumulative BPD [7.3125, 19.5]" in text


def test_a_time_limit_gives_bounds_and_status_3(monkeypatch):
    # The plot would name an estimate, and only a quick machine finds one in a second.
    monkeypatch.setattr("bpd_exact.counting.count._estimate", lambda *_: None)
    result = run(
        "random:states=80 --steps 2 --range 0 10 --time-limit 1 --jobs 1 --json --plot t.svg"
    )
    (document,) = documents(result)
    assert (result.exit_code, column(document, "bpd")[1], document["cumulative"]) == (3, None, None)
    assert "proved bounds" in Path("t.svg").read_text()


def test_ctrl_c_keeps_the_bounds_and_starts_no_other_model(monkeypatch):
    def interrupted(mdp, taus, **work):
        monkeypatch.setattr(building, "count_many", bpd.count_many)
        current().stop("Ctrl-C")
        raise bpd.Interrupted(tuple(bpd.Count(tau, 1, 0, 1, 2) for tau in taus))

    monkeypatch.setattr(building, "count_many", interrupted)
    result = run("chain:n=2 chain:n=3 --steps 1 --json")
    first, second = documents(result)
    assert result.exit_code == 3
    assert column(first, "bpd_bounds")[0] == ["1/4", "3/4"]
    assert column(second, "bpd_bounds")[0] == ["0", "1"]


def test_each_model_has_a_checkpoint_of_its_own():
    line = "random:states=5 random:states=6 --steps 2 --checkpoint saved --json"
    first, again = run(line), run(line)
    assert (first.exit_code, again.exit_code) == (0, 0)
    for before, after in zip(documents(first), documents(again), strict=True):
        assert column(before, "bpd") == column(after, "bpd")
        assert Fraction(column(after, "bpd")[-1]) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--csv toll.csv", "also a model"),
        ("--csv out --latex out", "also given to --csv"),
        ("--plot out.gif", "must end in .png"),
        ("--plot nowhere/out.png", "no folder nowhere"),
        ("--range 2 many", "--range: 'many'"),
        ("--range 2 1", "backwards"),
        ("--label a --label b", "once for each model"),
        ("--gamma 1", "--range LO HI"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(options, message):
    result = run(f"{READ_TOLL} {options}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"toll.csv": TOLL}


def test_all_gives_a_grid_when_the_time_is_too_short(monkeypatch):
    monkeypatch.setattr("bpd_exact.cli.curve.LISTING_SHARE", 0)
    result = run("grid --all --time-limit 600 --steps 2 --json")
    assert (result.exit_code, len(documents(result)[0]["results"])) == (3, 3)
    assert "too little time" in result.stderr


@pytest.mark.parametrize(("sign", "totals"), [(1, ("1", "0")), (-1, ("2", "1"))])
def test_the_integral_is_exact_beyond_a_model_s_finite_values(sign, totals):
    for name, reward in ("near.csv", 1), ("far.csv", 3):
        Path(name).write_text(TOLL.replace("1,1", f"1,{sign}").replace("1,3", f"1,{reward}"))
    near, far = documents(run("near.csv far.csv --start s --gamma 1 --all --json"))
    assert (near["cumulative"], far["cumulative"]) == totals


def test_large_models_are_solved_exactly_only_for_a_named_tau(monkeypatch):
    monkeypatch.setattr("bpd_exact.solving.extremes.QUICK_STATES", 0)
    monkeypatch.setattr("bpd_exact.solving.completion.EXACT_STATES", 0)
    best = bpd.best_completion(bpd.random_mdp(5)).value
    (drawn,) = documents(run("random:states=5 --range 0 best --steps 1 --json"))
    assert 0 < Fraction(drawn["range"][1]) - best < Fraction(1, 10**4)
    counted = CliRunner().invoke(main, ["count", "random:states=5", "--tau", "best", "--json"])
    assert "many minutes" in counted.stderr
    assert column(documents(counted)[0], "tau") == [str(best)]


def test_log_needs_a_plot():
    assert "give --plot" in run("chain --log").stderr
