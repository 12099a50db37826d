import itertools
import math
import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import bpd_exact as bpd
from bpd_exact.estimators.rare import repeats, target
from bpd_exact.estimators.rare.annealing import Annealing
from bpd_exact.estimators.rare.certain import certain_sweep, forest_for
from bpd_exact.estimators.rare.kernels import HIT, NEAR, Tilt, sweep, verdicts
from bpd_exact.estimators.rare.target import Target, prior_of, stack_of
from bpd_exact.estimators.rare.tempering import Tempering
from bpd_exact.estimators.rare.walking import Walking
from bpd_exact.model.numbering import system_of
from bpd_exact.solving.linear import policy_value
from bpd_exact.solving.reduction import reduce
from tests.effort import cases
from tests.models import PALETTES, mdps, thresholds

WORKLOADS = Path(__file__).parents[2] / "benchmarks" / "workloads"
MODELS = mdps(gammas=[Fraction(9, 10), 1, 1], max_states=6, palettes=PALETTES[:4])


@pytest.fixture(autouse=True)
def small_repeats(monkeypatch):
    monkeypatch.setattr(repeats, "WORK", 3 * 10**8)


def reduced(mdp):
    system = reduce(system_of(mdp)).system
    assume(system.rows)
    return system


def close(result, gpd, factor=1.25):
    rarer = result.gpd / gpd if gpd < 0.5 else result.bpd / (1 - gpd)
    return result.trusted and not result.guaranteed and 1 / factor < rarer < factor


@settings(max_examples=cases(120))
@given(MODELS, st.data())
def test_a_sweep_classifies_each_policy_that_it_passes_as_exact_arithmetic_does(mdp, data):
    system, tau, good = reduced(mdp), data.draw(thresholds(mdp)), data.draw(st.booleans())
    goal, states = Target(system, tau, good, lambda _: None), len(system.rows)
    before = [data.draw(st.integers(0, len(rows) - 1)) for rows in system.rows]
    after, seen = np.array([before]), np.empty((1, states, 2))
    copies, flat = np.ones(sum(map(len, system.rows))), Tilt(np.zeros(1), np.zeros(1))
    sweep(
        stack_of(goal.system),
        copies,
        flat,
        after,
        np.random.default_rng(0).random((1, states)),
        seen,
    )
    found = verdicts(stack_of(goal.system), *seen[0].T.copy(), goal.tau, goal.ties)
    for state in range(states):
        value = system.public(policy_value(system, [*after[0, : state + 1], *before[state + 1 :]]))
        if found[state] == NEAR:
            assert abs(value - tau) < 1e-8
        else:
            assert (found[state] == HIT) == ((value > tau) == good)


def certain_model(rng, gamma, rewards):
    """Thirty states with certain moves, of which a third are starts."""
    targets = [*range(30), "end"]
    rows = [
        (state, action, rng.choice(targets), 1, rng.choice(rewards))
        for state in range(30)
        for action in range(rng.randint(2, 4))
    ]
    return bpd.MDP(rows, gamma=gamma, start=dict.fromkeys(rng.sample(range(30), 10), "1/10"))


@pytest.mark.parametrize(
    ("gamma", "rewards"),
    [
        ("9/10", [0, 1, -1, 2]),
        ("9/10", [0] * 30 + [1]),
        ("1e-20", [0] * 30 + [1, -1]),
        ("1e-100", [0] * 30 + [1]),
        (1, [0, 0, 0, -1]),
    ],
)
def test_the_sweep_of_certain_moves_does_what_the_general_one_does(gamma, rewards):
    for seed in range(8):
        system = reduce(system_of(certain_model(random.Random(seed), gamma, rewards))).system
        stack, prior, rng = stack_of(system), prior_of(system), np.random.default_rng(seed)
        tilt = Tilt(np.array([-1.0, 1.0]), np.array([0.0, 3.0]), [-math.inf, 0.0][seed % 2], True)
        before = rng.integers(np.diff(stack.first), size=(20, len(system.rows)))
        uniforms, (general, certain) = rng.random(before.shape), np.array([before, before])
        seen, seen_by_certain = np.empty((2, *before.shape, 2))
        sweep(stack, prior, tilt, general, uniforms, seen)
        certain_sweep(stack, forest_for(stack), prior, tilt, certain, uniforms, seen_by_certain)
        assert (general == certain).all()
        assert (general != before).any()
        assert ((seen == 0) == (seen_by_certain == 0)).all()
        finite = seen < 1e100
        assert (finite == (seen_by_certain < 1e100)).all()
        assert np.allclose(seen[finite], seen_by_certain[finite], rtol=1e-12, atol=1e-280)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Tempering, Annealing, Walking])
@settings(max_examples=cases(35))
@given(MODELS, st.data())
def test_the_samplers_agree_with_enumeration(kind, mdp, data):
    tau, good = data.draw(thresholds(mdp)), data.draw(st.booleans())
    gpd = bpd.reference_count(mdp, tau).gpd
    assume(0 < gpd < 1)
    sampler = kind(Target(reduced(mdp), tau, good, lambda _: None), np.random.default_rng(0))
    assert sampler.prepare(200_000)
    shares = np.exp([sampler.repeat() for _ in range(25)])
    assert abs(shares.mean() - (gpd if good else 1 - gpd)) <= shares.std() + 0.01


@settings(max_examples=cases(30))
@given(mdps(), st.data())
def test_any_model_gets_an_answer_or_a_stated_limit(mdp, data):
    tau = data.draw(thresholds(mdp))
    gpd = bpd.reference_count(mdp, tau).gpd
    try:
        result = bpd.estimate(mdp, tau, method="rare", samples=10, delta=1e-6)
    except bpd.LimitExceeded as error:
        assert "fit in floats" in str(error)
        return
    assert result.exact == (gpd in (0, 1))
    assert result.gpd_interval[0] <= gpd <= result.gpd_interval[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "tau", "gpd", "sampler"),
    [
        (str(WORKLOADS / "lake5.json"), "0.06", 2691 / 4**20, "tempering"),
        ("chain:n=60,right=0,left=0", 0, 2**-60, "walking"),
        ("grid:slip=0", 0, 8192 / 4**11, "walking"),
    ],
)
def test_known_densities_are_found_on_either_side(name, tau, gpd, sampler):
    mdp = bpd.load(name)
    result = bpd.estimate(mdp, tau, epsilon=0.05)  # With epsilon, it is additive or rare.
    assert close(result, gpd)
    assert sampler in result.notes[1]
    mirrored = bpd.estimate(mdp.negated(), -Fraction(tau) - Fraction(1, 10**9), method="rare")
    assert close(mirrored, 1 - Fraction(gpd))


def test_a_seed_fixes_the_result():
    first, again, other = (
        bpd.estimate(bpd.load("grid"), 0.6, method="rare", samples=8, seed=seed, jobs=jobs)
        for seed, jobs in [(1, 1), (1, 2), (2, 2)]
    )
    assert first == again
    assert first.gpd != other.gpd


def test_a_plateau_stops_tempering_and_not_the_others():
    rows = [(s, "on", t, "1/2", int(s == 39)) for s in range(40) for t in (s + 1, 0)]
    mdp = bpd.MDP(rows + [(s, "off", "end", 1) for s in range(40)], gamma=0.9, start=0)
    result = bpd.estimate(mdp, 0, method="rare")
    assert close(result, 2**-40, factor=1.05)
    assert "annealing" in result.notes[0]
    goal = Target(reduce(system_of(mdp)).system, Fraction(0), True, lambda _: None)
    walking = Walking(goal, np.random.default_rng(0))
    assert walking.prepare(200_000)
    assert math.exp(walking.repeat()) == pytest.approx(2**-40, rel=0.001, abs=0)


@pytest.mark.parametrize("prior", [None, {"on": "1/7", "fined": 3}])
def test_many_starts_that_are_paid_only_at_the_end_of_one_corridor(prior):
    rows = [(s, "on", "cell 0", 1) for s in range(30)]
    rows += [(s, "fined", "end", 1, -1) for s in range(30)]
    rows += [(s, "off", "end", 1) for s in range(30)]
    rows += [(f"cell {i}", "on", f"cell {i + 1}", 1, int(i == 24)) for i in range(25)]
    rows += [(f"cell {i}", "off", "end", 1) for i in range(25)]
    mdp = bpd.MDP(rows, gamma=1, start=dict.fromkeys(range(30), "1/30"))
    on, fined = (Fraction(1, 7), 3) if prior else (Fraction(1), 1)
    ahead = sum(
        math.comb(30, paid) * math.comb(30 - paid, lost) * on**paid * fined**lost
        for paid in range(31)
        for lost in range(min(paid - 10, 31 - paid))
    )
    gpd = ahead / (on + fined + 1) ** 30 * (on / (on + 1)) ** 25
    result = bpd.estimate(bpd.PolicySpace(mdp, prior=prior), "1/3", method="rare", samples=10)
    assert close(result, gpd)
    assert "annealing" in result.notes[0]


def test_annealing_follows_one_best_policy_where_ties_would_wander_for_ever():
    ahead = [(s, "on", s + 1, 1, int(s == 29)) for s in range(30)]
    back = [(s, "back", 0, 1) for s in range(30)]
    mdp = bpd.MDP(ahead + back, gamma=1, start={0: "1/2", 1: "1/2"})
    goal = Target(reduce(system_of(mdp)).system, Fraction(3, 4), True, lambda _: None)
    annealing = Annealing(goal, np.random.default_rng(0))
    assert annealing.prepare(10**7)
    assert math.exp(annealing.repeat()) == pytest.approx(2**-30, rel=0.25, abs=0)


def test_values_and_densities_below_the_range_of_floats(monkeypatch):
    monkeypatch.setattr(repeats, "WORK", 10**7)
    rows = [
        (s, a, "end" if a else s + 1, 1, int(s == 149 and not a))
        for s in range(150)
        for a in range(500)
    ]
    result = bpd.estimate(bpd.MDP(rows, gamma="1/1000", start=0), 0, method="rare", samples=8)
    assert result.log10_gpd == pytest.approx(-150 * math.log10(500))
    assert "e-405" in repr(result)


def test_ties_are_bad_and_near_ties_are_told_apart():
    items = range(1, 21)
    mdp = bpd.load("subset-sum:items=" + "+".join(map(str, items)))
    tau = Fraction(sum(items) - 3, 20)  # Leaving out 3, or 1 and 2, ties.
    assert close(bpd.estimate(mdp, tau, method="rare"), 3 / 2**20)
    assert close(bpd.estimate(mdp, tau - Fraction(1, 10**30), method="rare"), 5 / 2**20)


def test_most_policies_are_worth_minus_infinity():
    rows = [(s, a, t, "1/2", -1) for s in range(25) for a in (0, 1) for t in (s + a, s * a)]
    mdp = bpd.MDP(rows, gamma=1, start=0)
    assert close(bpd.estimate(mdp, -(10**6), method="rare"), bpd.count(mdp, -(10**6)).gpd)


@pytest.mark.parametrize("size", [5, 60])
def test_an_empty_side_is_decided_exactly(size):
    mdp = bpd.load(f"chain:n={size},right=0,left=0")
    for tau, gpd in [(bpd.best_completion(mdp).value, 0), (21, 0), (Fraction(-1, 10**400), 1)]:
        result = bpd.estimate(mdp, tau, method="rare")
        assert (result.gpd, result.exact, result.bound_only) == (gpd, True, False)


def test_repeats_that_disagree_are_not_trusted(monkeypatch):
    logarithms = itertools.cycle([-30.0] * 9 + [-20.0])
    for kind in repeats.SAMPLERS:
        monkeypatch.setattr(kind, "repeat", lambda _: next(logarithms))
    result = bpd.estimate(bpd.load("grid"), 0.6, method="rare", samples=20)
    assert not result.trusted
    assert "disagree too much" in result.notes[1]
    assert "not to be trusted" in repr(result)


def test_running_out_of_work_leaves_a_bound(monkeypatch):
    monkeypatch.setattr(repeats, "WORK", 100)
    result = bpd.estimate(bpd.load("chain:n=60,right=0,left=0"), 0, method="rare")
    assert (result.bound_only, result.trusted) == (True, False)
    assert 0 < result.gpd_interval[1] < 0.02


def test_what_the_rare_method_cannot_hold_goes_to_the_additive_one(monkeypatch):
    monkeypatch.setattr(target, "MAX_MOVES", 10)
    tiny = bpd.MDP(
        [(0, a, 0, 1, f"1e-{400 * (a < 199)}" if a else 0) for a in range(200)], gamma=0, start=0
    )
    for mdp, message in [(bpd.load("grid"), "too large"), (tiny, "fit in floats")]:
        with pytest.raises(bpd.LimitExceeded, match=message):
            bpd.estimate(mdp, 0.6, method="rare")
        assert bpd.estimate(mdp, 0.6, epsilon=0.1).method == "additive"
