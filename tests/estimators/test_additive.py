import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bpd_exact as bpd
from bpd_exact.estimators import additive, classifier
from bpd_exact.estimators.draws import Draws
from bpd_exact.estimators.intervals import binomial_interval
from bpd_exact.model.numbering import system_of
from bpd_exact.model.system import END, System
from bpd_exact.runtime.deadline import Deadline
from tests.effort import cases
from tests.models import mdps, thresholds


def bandit(*rewards):
    return bpd.MDP([(0, a, 0, 1, r) for a, r in enumerate(rewards)], gamma=0, start=0)


@settings(max_examples=cases(150))
@given(st.one_of(mdps(), mdps(gammas=[1])), st.data())
def test_every_policy_is_ranked_as_the_reference_ranks_it(mdp, data):
    taus = sorted({data.draw(thresholds(mdp)) for _ in range(2)} | {Fraction(-(10**500))})
    system = system_of(mdp)
    policies = np.array(list(itertools.product(*(range(len(rows)) for rows in system.rows))))
    expected = [sum(value > tau for tau in taus) for _, value in bpd.enumerate_policies(mdp)]
    assert list(classifier.Classifier(system, taus).ranks(policies)) == expected


@pytest.mark.parametrize(
    ("name", "gamma"),
    [("grid:slip=0", 1), ("grid", 1), ("grid:width=25,height=25,lava=false", None)],
)
def test_zeros_and_tiny_values_need_no_exact_solve(name, gamma, monkeypatch):
    monkeypatch.setattr(classifier.PolicyValues, "exact", lambda *_: pytest.fail("solved exactly"))
    mdp = bpd.load(name, gamma=gamma)
    assert (
        bpd.estimate(mdp, 0 if name != "grid" else 0.123, method="additive", samples=50).samples
        == 50
    )


def test_the_default_sample_is_that_of_proposition_3_and_ties_are_bad():
    result = bpd.estimate(bandit(0, 1, 1, 2), 1, method="additive", seed=2)
    low, high = result.gpd_interval
    assert result.samples == math.ceil(math.log(40) / (2 * 0.01**2))
    assert result.gpd - Fraction(1, 100) < low < 1 / 4 < high < result.gpd + Fraction(1, 100)
    assert result.guaranteed
    assert result == bpd.estimate(bandit(0, 1, 1, 2), 1, method="additive", seed=2)
    assert result.gpd != bpd.estimate(bandit(0, 1, 1, 2), 1, method="additive", seed=1).gpd


@pytest.mark.parametrize("gpd", [Fraction(1, 50), Fraction(1, 3), Fraction(9, 10)])
def test_the_interval_covers_with_the_probability_promised(gpd):
    trials = 40
    coverage = sum(
        math.comb(trials, hits) * gpd**hits * (1 - gpd) ** (trials - hits)
        for hits in range(trials + 1)
        for low, high in [binomial_interval(hits, trials, Fraction(1, 10))]
        if low <= gpd <= high
    )
    assert 0.9 <= coverage < 0.995


def test_no_good_sample_gives_an_upper_bound():
    result = bpd.estimate(bpd.load("chain:n=60,right=0,left=0"), 0, method="additive", samples=1000)
    assert result.bound_only
    assert not result.exact
    assert float(result.gpd_interval[1]) == pytest.approx(1 - 0.025 ** (1 / 1000))
    assert "GPD at most 0.003683" in repr(result)


def test_one_sample_serves_all_thresholds():
    mdp, taus = bpd.load("chain:n=6"), [5, -4, 1, 0, 1, 20]
    results = bpd.estimate_many(mdp, taus, epsilon=0.03)
    assert [result.tau for result in results] == taus
    shares = [result.gpd for result in sorted(results, key=lambda result: result.tau)]
    assert shares == sorted(shares, reverse=True)
    for result in results:
        low, high = result.gpd_interval
        assert low <= bpd.reference_count(mdp, result.tau).gpd <= high <= low + Fraction(6, 100)
    assert bpd.estimate_many(mdp, [0], epsilon=0.03) == (results[3],)
    assert bpd.estimate_many(mdp, [], samples=1) == ()


@pytest.mark.parametrize(("reward", "gpd"), [(-1, 1 / 4), (1, 1)])
def test_infinite_values_lie_beyond_every_threshold(reward, gpd):
    rows = [(s, a, s + step, 1, reward) for s in (0, 1) for a, step in [("on", 1), ("stay", 0)]]
    mdp = bpd.MDP(rows, gamma=1, start=0)
    low, high = bpd.estimate(mdp, -100, method="additive", epsilon=0.03).gpd_interval
    assert low <= gpd <= high


def test_a_sample_cut_short_keeps_its_guarantee_with_a_wider_interval(monkeypatch):
    def ranks(*_):
        yield from np.array([0, 1] * 500).reshape(4, 250)
        monkeypatch.setattr(Deadline, "left", 0)
        yield from itertools.repeat(np.zeros(1, int))

    monkeypatch.setattr(additive, "sampled_ranks", ranks)
    result = bpd.estimate(bandit(0, 1), 0, method="additive", time_limit=60)
    assert (result.samples, result.guaranteed) == (960, True)
    assert (
        result.gpd_interval[0] < binomial_interval(int(result.gpd * 960), 960, Fraction(1, 20))[0]
    )
    assert "stopped at 960 of 21911 samples" in result.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "method is 'magic'"),
        ({"epsilon": 0}, "epsilon is 0"),
        ({"delta": 1}, "delta is 1"),
        ({"delta": "nan"}, "delta"),
        ({"seed": -1}, "seed is -1"),
        ({"samples": 0}, "samples is 0"),
        ({"samples": 5, "epsilon": 0.1}, "not both"),
        ({"samples": 5, "method": None}, "name the method"),
        ({"time_limit": math.nan}, "time limit"),
        ({"epsilon": 1e-9}, "past the limit"),
        ({"epsilon": 1e-9, "method": "telescoping"}, "past the limit"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(bpd.BPDError, match=message):
        bpd.estimate(bandit(0, 1), 0, **{"method": "additive", **options})


@pytest.mark.parametrize("large", [1, 10**7, 10**30])
def test_policies_are_drawn_with_their_weights(large):
    weights = [[large, 3 * large + 1], [1, 1, 1], [2, 1, 2]]
    rows = [[END._replace(copies=weight) for weight in some] for some in weights]
    picks = Draws(System(END, rows))(20_000, np.random.default_rng(0))
    for column, some in zip(picks.T, weights, strict=True):
        expected = [weight / sum(some) for weight in some]
        assert np.bincount(column) / len(column) == pytest.approx(expected, abs=0.012)


def test_a_sample_cut_short_with_no_time_limit_has_no_guarantee(monkeypatch):
    def ranks(*_):
        yield np.array([0, 1] * 32)
        raise MemoryError

    monkeypatch.setattr(additive, "sampled_ranks", ranks)
    result = bpd.estimate(bandit(0, 1), 0, method="additive")
    assert (result.samples, result.guaranteed) == (64, False)
