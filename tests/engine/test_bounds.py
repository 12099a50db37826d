"""What an undecided count reports: policies known to be bad, and an estimate beside the bounds."""

import json
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.engine.scheduling.rules import Action, Step
from tests.engine.running import interrupted, take_steps

DENSE = Path(__file__).parents[2] / "benchmarks" / "workloads" / "dense30.json"
DENSE_GPD = Fraction(538601154, 2**30)  # At 4.83.


def test_policies_at_most_tau_raise_the_lower_bound():
    count = bpd.Count(Fraction(0), below=1, equal=2, above=3, undecided=4, at_most=3)
    assert count.bpd_bounds == (Fraction(6, 10), Fraction(7, 10))
    assert count.gpd_bounds == (Fraction(3, 10), Fraction(4, 10)) and count.bpd is None


def test_at_the_best_value_every_policy_is_bad_before_the_ties_are_counted(tmp_path):
    mdp, path = bpd.load("grid:slip=0,width=5,height=4"), tmp_path / "saved.json"
    best = bpd.best_completion(mdp).value
    (count,) = interrupted(mdp, [best], 4, checkpoint=path)
    assert count.at_most == count.undecided > 0 and count.bpd_bounds == (1, 1)
    (resumed,) = interrupted(mdp, [best], 1, checkpoint=path)
    assert resumed.at_most == resumed.undecided > 0
    assert bpd.count(mdp, best, checkpoint=path).at_most == 0


def test_at_most_never_passes_the_bad_policies_that_are_left():
    mdp = bpd.load("grid:slip=0,width=5,height=4,lava=false")
    whole = bpd.count(mdp, tau := bpd.best_completion(mdp).value * mdp.gamma**2)
    counts = [interrupted(mdp, [tau], units)[0] for units in (3, 6, 12, 24)]
    assert all(c.below + c.equal + c.at_most <= whole.below + whole.equal for c in counts)
    assert any(0 < count.at_most < count.undecided for count in counts)


def search_and_sample(monkeypatch):
    """The next count searches briefly, samples to the default accuracy, and is stopped."""
    take_steps(monkeypatch, Step(Action.SEARCH, 1e-3), Step(Action.SAMPLE))


@pytest.mark.parametrize("asked", [False, True])
def test_an_estimate_stands_within_the_bounds_if_it_is_asked_for(asked, monkeypatch):
    search_and_sample(monkeypatch)
    with pytest.raises(bpd.Interrupted) as stop:
        bpd.count(bpd.load(DENSE), "4.83", estimate=asked, jobs=1)
    (count,) = stop.value.counts
    assert count.undecided and bool(count.estimate) == asked
    if asked:
        (least, most), (low, high) = count.gpd_bounds, count.estimate.gpd_interval
        assert least <= low <= DENSE_GPD <= high <= most and high < 2 * low


@pytest.mark.slow
def test_the_command_labels_the_bounds_and_the_estimate(monkeypatch):
    search_and_sample(monkeypatch)
    arguments = ["count", str(DENSE), "--tau", "4.83", "--jobs", 1]
    run = CliRunner().invoke(main, arguments)
    bounds, estimate = (line for line in run.stdout.splitlines() if line.startswith("  GPD"))
    assert run.exit_code == 3 and bounds.endswith("(proved bounds)")
    assert "(estimate: " in estimate and "95% confidence" in estimate
    search_and_sample(monkeypatch)
    (result,) = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)["results"]
    low, high = map(Fraction, result["estimate"]["gpd_interval"])
    assert result["bpd"] is None and low <= DENSE_GPD <= high
