"""The library's questions against the reference, in every kind of policy space."""

import itertools
import random
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from functools import cache

import pytest
from scipy.stats import chisquare

import bpd_exact as bpd
from bpd_exact.explaining import ranking, ranks
from tests.explaining.truth import Truth, random_maze, random_space

each_space = pytest.mark.parametrize("seed", range(16))


@cache
def truth_of(seed):
    maze = seed % 8 == 2
    return Truth(bpd.PolicySpace(random_maze(random.Random(seed))) if maze else random_space(seed))


@each_space
def test_quantiles_are_the_references(seed, monkeypatch):
    truth, rng = truth_of(seed), random.Random(seed)
    value = rng.choice(truth.values)
    step = Fraction(sum(w for v, w in truth.weights.items() if v <= value), truth.space.weight)
    tiny = Fraction(1, 10**30)
    assert bpd.quantile(truth.space, step).tau == value
    monkeypatch.setattr(ranks, "ENUMERATED", 0)
    monkeypatch.setattr(ranks, "TAIL", rng.choice([3, 10**6]))
    for share in step, min(step + tiny, 1), rng.choice([tiny, 1]):
        assert bpd.quantile(truth.space, share).tau == truth.quantile(share)


@each_space
def test_ranked_values_are_the_references(seed, monkeypatch):
    truth, rng = truth_of(seed), random.Random(seed)
    numbers = Counter(value for _, value, _ in truth.policies)
    monkeypatch.setattr(ranks, "ENUMERATED", rng.choice([0, 999]))
    for worst in False, True:
        monkeypatch.setattr(ranking, "TIED_BOXES", rng.choice([0, 1, 200]))
        found = bpd.ranked_values(truth.space, 4, worst=worst)
        assert [each.value for each in found] == sorted(truth.values, reverse=not worst)[:4]
        for each in found:
            assert bpd.value(truth.space, each.policy) == each.value
            assert each.policies == numbers[each.value]
            assert each.probability == Fraction(truth.weights[each.value], truth.space.weight)


@each_space
def test_shares_and_advice_are_the_references(seed):
    truth, k = truth_of(seed), 1 + seed % 3
    for tau in truth.thresholds(random.Random(seed), 1):
        found = bpd.explain(truth.space, tau, advice=k)
        assert (found.gpd, found.shares) == (truth.gpd(tau, {}), truth.shares(tau))
        choices = truth.space.choices
        every = (
            dict(zip(names, actions, strict=True))
            for names in itertools.combinations(choices, min(k, len(choices)))
            for actions in itertools.product(*(choices[name].weights for name in names))
        )
        hints, gpd, optimal = found.advice
        assert gpd == truth.gpd(tau, hints) == max(truth.gpd(tau, some) for some in every)
        assert optimal and len(hints) <= k


@pytest.mark.parametrize("seed", range(8))
def test_the_best_prior_has_its_exact_gpd_and_is_no_worse_than_none(seed):
    truth = truth_of(seed)
    for tau in truth.thresholds(random.Random(seed), 1):
        weights, gpd, optimal = bpd.explain(truth.space, tau, best_prior=True).best_prior
        assert gpd == bpd.reference_count(replace(truth.space, prior=weights), tau).gpd
        assert gpd >= bpd.count(replace(truth.space, prior=None), tau).gpd
        assert optimal == (gpd == 1)


def test_the_best_prior_finds_an_optimum_inside():
    """Three steps right and one up have the chance p^3 (1 - p), which is greatest at 3/4."""
    rows = [(s, a, s + 1, 1, int(a == b)) for s, b in enumerate("rrur") for a in "ru"]
    found = bpd.explain(bpd.MDP(rows, gamma=1, start=0), 3, best_prior=True).best_prior
    assert Fraction(27, 256) * Fraction(999, 1000) < found.gpd <= Fraction(27, 256)
    assert not found.optimal


def test_advice_finds_hints_that_help_only_together():
    """The best single hint goes to a wide choice of doors; two do better by the narrow way."""
    rows = [("s", "wide", "hall", 1), ("s", "narrow", "x", 1), ("s", "quit", "end", 1)]
    rows += [("hall", i, f"door{i}", 1) for i in range(4)]
    rows += [(f"door{i}", j, "last", 1, int(j > 0)) for i in range(4) for j in range(9)]
    rows += [("last", j, "end", 1, int(j > 0) - 1) for j in range(9)]
    rows += [("x", i, "end", 1, int(i == 0)) for i in range(4)]
    mdp = bpd.MDP(rows, gamma=1, start="s")
    assert bpd.explain(mdp, 0, advice=1).advice == ({"s": "wide"}, Fraction(64, 81), True)
    assert bpd.explain(mdp, 0, advice=2).advice == ({"s": "narrow", "x": "0"}, 1, True)


@pytest.mark.parametrize("seed", range(8))
def test_draws_follow_the_prior_in_every_space(seed):
    truth = truth_of(seed)
    tau = [value for value in truth.values if isinstance(value, Fraction)][-2:][0]
    side = "above" if truth.values[-1] > tau else "equal"
    members = [(p, w) for p, v, w in truth.policies if (v > tau if side == "above" else v == tau)]
    draws = bpd.sample_policies(truth.space, tau, 400, side=side, seed=seed)
    assert all(bpd.value(truth.space, draw.policy) == draw.value for draw in draws[:20])
    places = {(*policy.items(),): i % 8 for i, (policy, _) in enumerate(members)}
    seen, weights = Counter(places[(*draw.policy.items(),)] for draw in draws), Counter()
    for policy, weight in members:
        weights[places[(*policy.items(),)]] += weight
    expected = [400 * weight / weights.total() for weight in weights.values()]
    assert len(weights) == 1 or chisquare([*map(seen.__getitem__, weights)], expected).pvalue > 1e-3


def test_the_papers_grid():
    grid = bpd.grid(slip="1/5")
    assert round(bpd.quantile(grid, "1/2").tau, 6) == Fraction("-0.020437")
    assert round(bpd.ranked_values(grid, 17)[-1].value, 6) == Fraction("0.746968")
    found, half = bpd.explain(grid, "1/2", advice=1), Fraction(1, 2)
    assert found.shares["c1_1"] == {"up": half, "down": 0, "left": 0, "right": half}
    assert (found.gpd, found.advice.gpd) == (Fraction(1, 512), Fraction(1, 128))


@pytest.mark.slow
def test_four_rooms_agree_with_counts():
    rooms, tau = bpd.load("four-rooms"), Fraction("0.1887")
    found = bpd.explain(rooms, tau)
    hinted = bpd.count(rooms.restricted({"c5_2": "right"}), tau)
    assert found.shares["c5_2"]["right"] == hinted.gpd / 4 / found.gpd
    assert bpd.quantile(rooms, found.count.bpd).tau == Fraction(19, 20) ** 33
    draws = bpd.sample_policies(rooms, tau, 5)
    assert all(bpd.value(rooms, draw.policy) == draw.value > tau for draw in draws)
    assert draws == bpd.sample_policies(rooms, tau, 5)


def test_where_every_policy_is_good_nothing_matters():
    found = bpd.explain(bpd.load("chain:n=300"), -100, advice=2)
    assert found.shares["s7"] == {"left": Fraction(1, 2), "right": Fraction(1, 2)}
    assert found.advice == ({}, 1, True)


def test_a_time_limit_leaves_proved_bounds():
    mdp = bpd.load("random:states=60")
    found = bpd.quantile(mdp, "1/2", time_limit=0.7)
    low, high = found.tau_bounds
    assert found.tau is None and "proved bounds" in repr(found)
    values = [
        bpd.value(mdp, {s: random.Random(f"{i}{s}").choice(mdp.actions(s)) for s in mdp.states})
        for i in range(21)
    ]
    assert bpd.worst_completion(mdp).value <= low < sorted(values)[10] < high
    stopped = bpd.explain(mdp, sorted(values)[10], time_limit=0.3)
    assert stopped.shares is None and not stopped.count.exact


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: bpd.quantile(m, 0), "above 0 and at most 1"),
        (lambda m: bpd.quantile(m, "101%"), "above 0 and at most 1"),
        (lambda m: bpd.ranked_values(m, 0), "1 or more"),
        (lambda m: bpd.explain(m, 0, advice=1.5), "1 or more"),
        (lambda m: bpd.explain(m, 99), "no policy is good"),
        (lambda m: bpd.sample_policies(m, 99, 1), "no policy is good"),
        (lambda m: bpd.sample_policies(m, "1/7", 1, side="equal"), "is empty"),
        (lambda m: bpd.sample_policies(m, 0, 1, side="good"), "side must be"),
    ],
)
def test_what_cannot_be_answered_is_refused(ask, message):
    with pytest.raises(bpd.BPDError, match=message):
        ask(bpd.load("chain:n=3"))
