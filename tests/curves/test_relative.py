"""Curves on each model's own range, and curves with estimates where they are undecided."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.curves import building

READ = "--gamma 1 --start s"
REWARDS = {"low.csv": (0, 1, 4), "shifted.csv": (10, 12, 18), "flat.csv": (5, 5)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rewards in REWARDS.items():
        rows = "".join(f"s,a{i},end,1,{reward}\n" for i, reward in enumerate(rewards))
        Path(name).write_text("state,action,next,probability,reward\n" + rows)


def run(line):
    return CliRunner().invoke(main, ["curve", *line.split()], catch_exceptions=False)


def columns(result, *keys):
    documents = map(json.loads, result.stdout.splitlines())
    return [[tuple(row[key] for key in keys) for row in each["results"]] for each in documents]


@pytest.mark.parametrize("options", ["", "--all", "--range 0 1"])
def test_different_ranges_get_a_note(options):
    assert "different ranges" in run(f"low.csv shifted.csv {READ} {options}").stderr
    assert "different ranges" not in run(f"low.csv low.csv {READ} {options}").stderr


def test_a_scaled_and_shifted_copy_has_the_same_relative_curve():
    line = f"low.csv shifted.csv {READ} --relative --all"
    assert columns(run(f"{line} --json"), "relative", "tau", "bpd") == [
        [("0", "0", "1/3"), ("1/4", "1", "2/3"), ("1", "4", "1")],
        [("0", "10", "1/3"), ("1/4", "12", "2/3"), ("1", "18", "1")],
    ]
    result = run(f"{line} --csv t.csv --latex t.tex --plot t.svg")
    assert "Note" not in result.stderr
    text = " ".join(result.stdout.split())
    assert "0 is 10, and 1 is 18" in text and "1/4 0.666667 0.666667" in text
    assert "Mean BPD 0.583333 0.583333" in text
    table = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert [row["relative"] for row in table] == ["0", "0.25", "1"] * 2


def test_a_relative_range_of_costs_runs_from_the_dearest():
    result = run(f"shifted.csv {READ} --cost --relative --range 1/2 best --steps 2 --json")
    expected = [("1/2", "14", "1/3"), ("3/4", "12", "2/3"), ("1", "10", "1")]
    assert columns(result, "relative", "tau", "bpd") == [expected]


def test_the_library_has_relative_curves():
    mdp = bpd.load("shifted.csv", gamma=1, start="s")
    curve = bpd.curve(mdp, ["1/4", "best"], relative=True)
    assert (curve.taus, curve.relative_to) == ((12, 18), (10, 18))
    assert list(curve.plot().lines[0].get_xdata()) == [0.25, 1]
    with pytest.raises(bpd.BPDError, match="only relative curves"):
        bpd.save_curves([curve, bpd.curve(mdp)], "t.csv")


def test_a_model_with_one_value_has_no_range():
    result = run(f"low.csv flat.csv {READ} --relative")
    assert result.exit_code == 2
    assert "flat.csv: every policy has the same value" in result.stderr


def sampled_count(tau, gpd, low, high, **standing):
    fields = {"confidence": Fraction(19, 20), "guaranteed": True, "seed": 0, "samples": 9}
    interval = Fraction(low), Fraction(high)
    estimate = bpd.Estimate(
        tau=tau, gpd=Fraction(gpd), gpd_interval=interval, method="rare", **fields | standing
    )
    return bpd.Count(tau, 0, 0, 0, 3, estimate=estimate)


def test_undecided_thresholds_get_intervals_and_a_bound_is_no_point(monkeypatch):
    def count_many(space, taus, estimate, **work):
        assert estimate
        return [
            sampled_count(taus[0], "1/2", "2/5", "3/5"),
            sampled_count(taus[1], "1/4", "1/5", "3/10", guaranteed=False),
            sampled_count(taus[2], 0, 0, "1/10"),
        ]

    monkeypatch.setattr(building, "count_many", count_many)
    for models in "low.csv", "low.csv low.csv":
        result = run(f"{models} {READ} --steps 2 --csv t.csv --latex t.tex")
        text = " ".join(result.stdout.split())
        assert result.exit_code == 3
        assert "0 [0, 1] ~0.5 [0.4, 0.6] " in text
        assert "2 [0, 1] ~0.75 [0.7, 0.8] * " in text
        assert "4 [0, 1] [0.9, 1] " in text
        assert "95% intervals, some not guaranteed" in text
    assert r"95\% intervals, some not guaranteed" in Path("t.tex").read_text()
    last = list(csv.DictReader(Path("t.csv").read_text().splitlines()))[-1]
    keys = ("answer", "bpd_low", "estimate_bpd", "estimate_low")
    assert [last[key] for key in keys] == ["proved bounds", "0", "", "0.9"]


def test_the_band_follows_the_intervals():
    counts = [sampled_count(0, "1/2", "2/5", "3/5"), sampled_count(1, "1/4", "1/5", "3/10")]
    ax = bpd.Curve(counts).plot()
    (band,) = ax.patches
    assert {height for _, height in band.get_xy()} == {0.4, 0.8}
    assert ax.lines[0].get_label() == "95% intervals, each guaranteed"
