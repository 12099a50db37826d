import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import bpd_exact as bpd
from bpd_exact.curves import integral
from bpd_exact.solving import extremes
from tests.effort import cases
from tests.models import mdps, thresholds


def values_of(mdp):
    return [value for _, value in bpd.enumerate_policies(mdp)]


def true_integral(values, low, high):
    return Fraction(sum(high - min(max(value, low), high) for value in values), len(values))


@settings(max_examples=cases(60))
@given(mdps())
def test_all_values_agree_with_enumeration(mdp):
    values = values_of(mdp)
    finite = sorted({value for value in values if isinstance(value, Fraction)})
    assume(finite)
    whole = bpd.curve(mdp, all_values=True)
    assert [(c.tau, c.below, c.equal, c.policies) for c in whole.results] == [
        (tau, sum(v < tau for v in values), values.count(tau), len(values)) for tau in finite
    ]
    assert whole.cumulative == true_integral(values, finite[0], finite[-1])


@settings(max_examples=cases(60))
@given(st.data(), mdps(max_states=4), st.integers(1, 5))
def test_a_grid_encloses_what_all_values_give_exactly(data, mdp, steps):
    low, tau, high = sorted(data.draw(thresholds(mdp)) for _ in range(3))
    truth = true_integral(values_of(mdp), low, high)
    grid = bpd.curve(mdp, span=(low, high), steps=steps)
    whole = bpd.curve(mdp, span=(low, high), all_values=True)
    least, most = grid.cumulative_bounds
    assert least <= truth == whole.cumulative <= most <= least + (high - low) / steps
    count = bpd.reference_count(mdp, tau)
    assert whole.bpd_bounds(tau) == count.bpd_bounds
    assert grid.bpd_bounds(tau)[0] <= count.bpd <= grid.bpd_bounds(tau)[1]


def test_the_default_grid_runs_from_worst_to_best():
    mdp = bpd.random_mdp(4)
    values, grid = values_of(mdp), bpd.curve(mdp)
    assert (len(grid.taus), grid.span) == (13, (min(values), max(values)))
    assert len({right - left for left, right in itertools.pairwise(grid.taus)}) == 1
    assert grid.results == tuple(bpd.reference_count(mdp, tau) for tau in grid.taus)


def test_a_large_model_gets_a_range_of_short_numbers_around_its_values(monkeypatch):
    monkeypatch.setattr(extremes, "QUICK_RANDOM_STATES", 0)
    monkeypatch.setattr("bpd_exact.solving.completion.EXACT_STATES", 0)
    grid = bpd.curve(bpd.random_mdp(4), steps=1)
    assert [count.bpd for count in grid.results] == [0, 1]
    assert all(10**5 % tau.denominator == 0 for tau in grid.taus)


@pytest.mark.slow
def test_the_slippery_grid():
    whole = bpd.curve(bpd.grid(slip="1/5"), all_values=True)
    assert len(whole.results) == 46_656
    assert whole.bpd_bounds(0) == (Fraction(3055344, 4**11),) * 2
    mean = math.fsum(count.tau * count.equal for count in whole.results) / 4**11
    assert float(whole.cumulative) == pytest.approx(whole.span[1] - mean, rel=1e-12)


def test_undecided_policies_widen_the_integral():
    counts = [bpd.Count(Fraction(0), 1, 0, 7, 2), bpd.Count(Fraction(2), 4, 1, 2, 3)]
    stopped = bpd.Curve(counts)
    assert (stopped.exact, stopped.cumulative) == (False, None)
    assert stopped.cumulative_bounds == (Fraction(2, 10), Fraction(14, 10))


def test_an_integral_too_long_to_write_is_enclosed(monkeypatch):
    mdp = bpd.random_mdp(5)
    truth = bpd.curve(mdp, all_values=True).cumulative
    monkeypatch.setattr(integral, "EXACT_BITS", 10)
    low, high = bpd.curve(mdp, all_values=True).cumulative_bounds
    assert low < truth < high < low + Fraction(1, 10**50)


def test_estimates_make_a_curve_that_proves_nothing():
    sampled = bpd.Curve(bpd.estimate_many(bpd.random_mdp(6), [4, 3], samples=50))
    assert [row["tau"] for row in sampled.rows()] == [3, 4]
    assert "95% confidence" in repr(sampled)
    with pytest.raises(bpd.BPDError, match="needs counts"):
        sampled.bpd_bounds(3)


def test_pandas_keeps_rows_exact():
    frame = pd.DataFrame(bpd.curve(bpd.chain(70, right=0, left=0), all_values=True).rows())
    assert (list(frame.equal), frame.gpd[0]) == ([2**70 - 1, 1], Fraction(1, 2**70))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("chain", {"steps": 0}, "steps is 0"),
        ("chain", {"span": (1, 0)}, "backwards"),
        ("chain:n=3,right=0,gamma=1", {}, "value is infinite"),
        ("chain:n=1,gamma=1", {"all_values": True}, "every value is infinite"),
        ("chain", {"all_values": True, "checkpoint": "x"}, "takes no checkpoint"),
        ("grid", {"all_values": True, "time_limit": 1e-9}, "the time limit"),
        ("chain", {"taus": [0], "steps": 2}, "only one of"),
        ("chain", {"taus": []}, "at least one threshold"),
        ("chain", {"steps": 2.5}, "an integer"),
        ("chain", {"span": (0, 1, 2)}, "two numbers"),
        ("chain", {"all_values": True, "limit": 5}, "limit of 5"),
        ("random:states=200", {"all_values": True}, "limit of 300,000"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(bpd.BPDError, match=message):
        bpd.curve(bpd.load(name), **options)


@pytest.mark.parametrize(
    "taus", [[2, "1", 0.0, Fraction(1)], range(3), {0, 1, 2}, np.arange(3), pd.Series([0.0, 1, 2])]
)
def test_thresholds_come_in_any_collection(taus):
    mdp = bpd.chain(3)
    spaced = bpd.curve(mdp, span=np.array([0, 2]), steps=np.int64(2))
    assert bpd.curve(mdp, taus).results == spaced.results == bpd.count_many(mdp, [0, 1, 2])


def test_one_value_is_listed_however_many_behaviours_share_it():
    moves = [(*move[:4], 1) for move in bpd.random_mdp(30).transitions()]
    whole = bpd.curve(bpd.MDP(moves, gamma="1/2", start="s0"), all_values=True, limit=10)
    assert whole.results == (bpd.Count(Fraction(2), 0, 2**30, 0),)


def test_a_generous_time_limit_lists_the_same_values():
    mdp = bpd.random_mdp(9)
    timed = bpd.curve(mdp, all_values=True, time_limit=1e6)
    assert timed.taus == tuple(sorted(set(values_of(mdp))))


@pytest.mark.parametrize("gamma", ["19/20", "1"])
def test_one_sweep_lists_every_value_of_a_maze(gamma, tmp_path, monkeypatch):
    (tmp_path / "room.maze").write_text("S..L\n.#..\n...G\n")
    mdp = bpd.load(tmp_path / "room.maze", gamma=gamma, step_reward=-1)
    listed = bpd.curve(mdp, all_values=True)
    monkeypatch.setattr("bpd_exact.curves.listing.distribution", lambda *_: None)
    assert bpd.curve(mdp, all_values=True).results == listed.results
    assert len(listed.results) >= 3
