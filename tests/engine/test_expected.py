"""Counts that were computed outside the project, through the command as a user gives it."""

import csv
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.engine.methods.kernel import Kernel

WORKLOADS = Path(__file__).parents[2] / "benchmarks" / "workloads"
ROWS = list(csv.DictReader((WORKLOADS / "expected.tsv").read_text().splitlines(), delimiter="\t"))


def case(row):
    large = row["model"] in ("subset40.json", "subset200.json", "dense30.json", "lake5.json")
    return pytest.param(row, marks=[pytest.mark.slow] if large else [])


@pytest.mark.parametrize(
    "row", list(map(case, ROWS)), ids=lambda row: f"{row['model']} at {row['tau'][:12]}"
)
def test_known_counts(row, monkeypatch):
    if row["model"].startswith("gym:"):
        pytest.importorskip("gymnasium")
    monkeypatch.chdir(WORKLOADS)
    run = CliRunner().invoke(main, ["count", *row["model"].split(), "--tau", row["tau"], "--json"])
    assert run.exit_code == 0, run.output
    (result,) = json.loads(run.stdout)["results"]
    sides = ("below", "equal", "above")
    assert [result[side] for side in sides] == [row[side] for side in sides]


@pytest.mark.parametrize(
    ("name", "taus", "methods"),
    [
        ("chain:n=6", [0], ["exact elimination"]),
        ("chain:n=40", [0], ["deterministic paths"]),
        ("subset-sum:items=3+5+7", [1], ["independent parts, convolved"]),
        ("subset-sum:items=3+5+70000000000", [1], ["independent parts, met in the middle"]),
        ("grid:slip=1/5", [2], ["exact bounds"]),
        ("grid:width=10,height=10", [2], ["sparse bounds"]),
        ("grid:lava=false", ["1/2", 0], ["float bounds and lanes", "reachability"]),
    ],
)
def test_the_method_is_chosen_and_named(name, taus, methods):
    assert [count.method for count in bpd.count_many(bpd.load(name), taus)] == methods


def test_thresholds_that_share_a_search_get_the_counts_that_they_get_alone():
    mdp = bpd.load(WORKLOADS / "lake5.json")
    taus = ["0.06", 0, "0.05", "0.06", bpd.best_completion(mdp).value, "0.055"]
    assert list(bpd.count_many(mdp, taus)) == [bpd.count(mdp, tau, jobs=1) for tau in taus]


def test_ties_in_a_stochastic_model_with_short_numbers(monkeypatch):
    """Every level is passed, so the value is a subset sum, though the parts are not separate."""
    levels = 18
    rows = [
        (i, action, target, "1/2", action * (1 + i % 3))
        for i in range(levels)
        for action in (0, 1)
        for target in (i + 1, f"rest{i}")
    ]
    rows += [(f"rest{i}", a, i + 1, 1, a) for i in range(0, levels, 6) for a in (0, 2)]
    rows += [(f"rest{i}", 0, i + 1, 1, 0) for i in range(levels) if i % 6]
    with monkeypatch.context() as patch:
        patch.setattr("bpd_exact.engine.scheduling.plan.METHODS", [Kernel])
        found = bpd.count(bpd.MDP(rows, gamma=1, start=0), 20)
    items = [1 + i % 3 for i in range(levels)] + [1, 1, 1]
    sums = bpd.count(bpd.subset_sum(items), f"20/{len(items)}")
    assert found.method == "float bounds and lanes"
    assert (4 * found.below, 4 * found.equal) == (sums.below, sums.equal)
