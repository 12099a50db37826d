"""Timed policies of deterministic models, which are counted without unrolling the model."""

import json
import math
import random
from fractions import Fraction

import pytest

import bpd_exact as bpd
from bpd_exact.engine import timed
from bpd_exact.engine.bins import sides
from bpd_exact.model import space as spaces
from bpd_exact.numbers.rationals import to_flint
from bpd_exact.runtime.deadline import Stage, Stopped, current
from bpd_exact.solving.extremes import extreme
from tests.spaces.random_spaces import random_space, thresholds_near, true_sides

ROOM = "\n".join(["S.....", *["......"] * 4, ".....G"])


@pytest.fixture
def never_unrolled(monkeypatch):
    def refuse(*_):
        raise AssertionError("the model was unrolled")

    monkeypatch.setattr(spaces, "layered", refuse)


def weighed_sides(count, space):
    return tuple(
        n * space.weight / Fraction(count.total) for n in (count.below, count.equal, count.above)
    )


def stop_after(monkeypatch, steps):
    """Press Ctrl-C once so many steps have been taken."""
    advance, taken = timed.ForwardPass._advance, []

    def counted(self, layer):
        taken.append(layer)
        if len(taken) > steps:
            current().stop("Ctrl-C")
        return advance(self, layer)

    monkeypatch.setattr(timed.ForwardPass, "_advance", counted)


def test_counts_curves_and_quantiles_agree_with_the_reference(never_unrolled):
    for seed in range(80):
        rng = random.Random(seed)
        space, values = random_space(rng, horizon=rng.randint(1, 4), timed=True)
        taus = thresholds_near(rng, values)
        for count in bpd.count_many(space, taus):
            assert weighed_sides(count, space) == true_sides(values, count.tau)
            assert count.method == timed.NAME
        listed = bpd.curve(space, all_values=True).results
        assert {count.tau: weighed_sides(count, space)[1] for count in listed} == values
        share = rng.choice([Fraction(1, 3), rng.choice(listed).bpd])
        assert bpd.quantile(space, share).tau == min(c.tau for c in listed if c.bpd >= share)


@pytest.mark.parametrize("branching", [1, 2])
def test_the_best_and_worst_policy_have_their_values(branching):
    for seed in range(40):
        rng = random.Random(seed)
        space, values = random_space(
            rng, branching=branching, horizon=rng.randint(1, 3), timed=True
        )
        for which, expected in ("best", max(values)), ("worst", min(values)):
            found = extreme(space, which)
            assert found.value == expected == bpd.value(space, found.policy)


@pytest.mark.parametrize("gamma", [1, "9/10"])
def test_long_horizons_agree_with_the_unrolled_model(gamma):
    mdp = bpd.maze("S.\n.G", gamma=gamma, step_reward="-1/7")
    space = bpd.PolicySpace(mdp, horizon=52, timed=True)
    unrolled = bpd.summarize(space.model, full=True)
    assert extreme(space, "best").value == unrolled.best.value
    assert extreme(space, "worst").value == unrolled.worst.value
    taus = ["worst", "range:1/2", "best"]
    assert bpd.count_many(space, taus) == bpd.count_many(space.model, taus)


def test_a_room_at_horizon_100(never_unrolled):
    count = bpd.count(bpd.PolicySpace(bpd.maze(ROOM, gamma=1), horizon=100, timed=True), 0)
    assert count.policies == 4**3600
    assert float(count.gpd) == pytest.approx(0.406828, abs=5e-7)


def test_a_stopped_pass_proves_bounds():
    class Stopping(Stage):
        def __setattr__(self, name, value):
            if name == "done" and value and value >= 0.5:
                raise Stopped

    partial = 0
    for seed in range(60):
        rng = random.Random(seed)
        space, values = random_space(rng, horizon=rng.randint(2, 4), timed=True)
        taus = thresholds_near(rng, values)
        count = timed.TimedCount(space, list(map(to_flint, taus)), 10**8)
        try:
            count.run(Stopping(""))
        except Stopped:
            partial += 1
        assert count.tally().total() == space.weight
        for tau, found in zip(taus, sides(count.tally(), len(taus)), strict=True):
            below, equal, above = true_sides(values, tau)
            assert found.below <= below
            assert found.equal <= equal
            assert found.above <= above
            assert found.bad <= below + equal
    assert partial > 5


def test_a_checkpoint_keeps_what_was_proved(tmp_path, monkeypatch, never_unrolled):
    space = bpd.PolicySpace(bpd.maze(ROOM, gamma=1), horizon=30, timed=True)
    path, whole = tmp_path / "count.json", bpd.count(space, 0)
    with monkeypatch.context() as patch:
        stop_after(patch, 20)
        with pytest.raises(bpd.Interrupted) as stop:
            bpd.count(space, 0, checkpoint=path)
    (partial,) = stop.value.counts
    assert 0 < partial.above < whole.above
    assert json.loads(path.read_text())["proved"][0][4] == str(partial.above)
    with pytest.raises(bpd.BPDError, match="other thresholds"):
        bpd.count(space, 1, checkpoint=path)
    assert bpd.count(space, 0, checkpoint=path) == whole
    stop_after(monkeypatch, 0)
    assert bpd.count(space, 0, checkpoint=path) == whole


def test_payments_that_never_coincide_are_left_to_other_methods(monkeypatch):
    monkeypatch.setattr(timed, "LEAST_WIDTH", 1)
    bandit = bpd.MDP([("s", arm, "s", 1, arm) for arm in range(2)], gamma="99/100", start="s")
    space = bpd.PolicySpace(bandit, horizon=11, timed=True)
    middle = sum(Fraction(99, 100) ** step for step in range(11)) / 2
    count = bpd.count(space, middle)
    assert (count.below, count.equal, count.above) == (2**10, 0, 2**10)
    assert count.method != timed.NAME
    assert len(bpd.curve(space, all_values=True).results) == 2**11


def test_counts_at_every_value_must_fit_in_memory():
    rows = [("s", arm, "s", 1, arm) for arm in range(2)]
    rows += [(state, arm, state, 1, 0) for state in range(5000) for arm in range(2)]
    space = bpd.PolicySpace(bpd.MDP(rows, gamma=1, start="s"), horizon=300, timed=True)
    assert bpd.count(space, 1).bpd == Fraction(1 + math.comb(300, 1), 2**300)
    with pytest.raises(bpd.LimitExceeded, match="counts at all 301 values would pass the memory"):
        bpd.curve(space, all_values=True, memory_limit=800)


def test_shares_draws_and_ranked_values_agree_with_the_reference():
    mdp = bpd.maze("S.\n.G", gamma="9/10")
    space = bpd.PolicySpace(mdp, prior={"up": 0, "left": 0, "down": 2}, horizon=3, timed=True)
    policies = list(bpd.enumerate_policies(space))
    weights = [2 ** list(policy.values()).count("down") for policy, _ in policies]
    good = [(p, w) for (p, value), w in zip(policies, weights, strict=True) if value > 0]
    shares = bpd.explain(space, 0).shares
    for name in space.choices:
        down = sum(weight for policy, weight in good if policy[name] == "down")
        assert shares[name]["down"] == Fraction(down, sum(weight for _, weight in good))
    ranked = bpd.ranked_values(space, 5)
    assert [each.value for each in ranked] == sorted({v for _, v in policies}, reverse=True)
    assert all(bpd.value(space, each.policy) == each.value for each in ranked)
