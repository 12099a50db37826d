import json
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.measures import hardness
from bpd_exact.solving import extremes
from tests.effort import cases
from tests.models import mdps


def info(*arguments):
    run = CliRunner().invoke(main, ["info", *arguments])
    assert run.exit_code == 0, run.output
    return json.loads(run.stdout) if "--json" in arguments else run.stdout


@pytest.fixture
def large(monkeypatch):
    """Treat every model with a random move as large."""
    monkeypatch.setattr(extremes, "QUICK_RANDOM_STATES", 0)
    monkeypatch.setattr("bpd_exact.solving.completion.EXACT_STATES", 0)
    monkeypatch.setattr(hardness, "QUICK_RANDOM_STATES", 0)


@settings(max_examples=cases(60))
@given(mdps())
def test_extremes_and_their_policies_agree_with_enumeration(mdp):
    values = [value for _, value in bpd.enumerate_policies(mdp)]
    for exactly in (True, False):
        with mock.patch.object(extremes, "QUICK_STATES", 0):
            ends = {which: extremes.extreme(mdp, which) for which in ("worst", "best")}
        ends = [extremes.exact_extreme(mdp, *end) if exactly else end[1] for end in ends.items()]
        pairs = zip(ends, (min(values), max(values)), strict=True)
        for extreme, truth in pairs:
            low, high = extreme.bounds
            assert low <= truth <= high
            assert low <= bpd.value(mdp, extreme.policy) <= high
            assert not exactly or extreme.value == truth


def test_chain():
    document = info("chain:n=3,right=0,left=0", "--gamma", "1/2", "--json")
    expected = {"states": 3, "policies": "8", "best": "1/2", "worst": "0", "repairs": []}
    expected |= {"optimal_everywhere": "1", "diameter": "2", "action_gap": "1/4", "missing": {}}
    assert {key: document[key] for key in expected} == expected
    assert set(document["best_policy"].values()) == {"right"}


def test_costs_may_be_infinite_and_equation_6_is_left_out_at_gamma_1(tmp_path):
    table = tmp_path / "toll.csv"
    table.write_text("state,action,next,probability,reward\ns,rent,s,1,1\ns,buy,end,1,3\n")
    arguments = [str(table), "--start", "s", "--gamma", "1", "--cost"]
    document = info(*arguments, "--json")
    keys = ("best", "worst", "optimal_everywhere")
    assert [document[key] for key in keys] == ["3", "inf", None]
    assert "Worst cost inf, exact" in " ".join(info(*arguments).split())


def test_taxi_has_no_added_state():
    taxi = max(name for name in pytest.importorskip("gymnasium").registry if name[:5] == "Taxi-")
    document = info(f"gym:{taxi}", "--gamma", "0.9", "--json")
    assert (document["states"], document["terminal_states"]) == (500, 0)
    assert round(Fraction(document["best"]), 3) == Fraction("-1.263")


def test_repairs_are_shown():
    assert "snap" in info("gym:FrozenLake-v1", "--gamma", "1").split("Repaired entries")[1][:60]


@pytest.mark.parametrize("flags", [[], ["--cost"]])
def test_a_large_model_gets_labelled_enclosures_unless_asked(large, flags):
    arguments = ["random:states=8", *flags]
    quick, full = info(*arguments, "--json"), info(*arguments, "--json", "--full")
    for key in ("best", "worst"):
        low, high = map(Fraction, quick[f"{key}_bounds"])
        assert quick[key] is None
        assert low <= Fraction(full[key]) <= high < low + Fraction(1, 10**9)
    assert (len(quick["missing"]), full["missing"]) == (4, {})
    assert info(*arguments).count("proved bounds") == 2


def test_long_probabilities_make_a_model_large():
    generator = np.random.default_rng(0)
    moves, rewards = generator.dirichlet(np.ones(80), (2, 80)), generator.random((80, 2))
    summary = bpd.summarize(bpd.from_arrays(moves, rewards, gamma=0.9, start=0))
    low, high = summary.best.bounds
    assert 0 < high - low < 1e-9
    assert summary.missing["action_gap"] == "skipped as slow"
