"""Every question, in every combination of a prior, groups, noise and a horizon."""

import math
import os
import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import bpd_exact as bpd
from bpd_exact.engine.interface import TooLarge
from bpd_exact.engine.methods import METHODS
from bpd_exact.engine.methods.frontier.horizon import HorizonPaths
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.estimators.classifier import Classifier
from bpd_exact.numbers.rationals import from_flint, to_flint
from bpd_exact.solving import coupled, extremes
from tests.effort import cases
from tests.engine.running import MEMORY, finished
from tests.models import mdps

EXAMPLES = int(os.environ.get("BPD_SEEDS", cases(120)))
WEIGHTS = st.sampled_from([1, 2, 0, 37, "1/3", 10**7, 10**30])


@st.composite
def spaces(draw, **fixed):
    mdp = draw(st.one_of(mdps(max_states=4), mdps(branching=1), mdps(gammas=[1], max_states=4)))
    if draw(st.integers(0, 3)) == 0:
        mdp = mdp.reach([draw(st.sampled_from(mdp.states))])
    options = {
        "prior": st.none() | st.dictionaries(st.sampled_from(["a0", "a1"]), WEIGHTS),
        "groups": st.none() | st.dictionaries(st.sampled_from(mdp.states), st.sampled_from("gh")),
        "noise": st.sampled_from([0, 0, "1/10", 1]),
        "horizon": st.sampled_from([None, None, 1, 2, 3, 30]),
    }
    chosen = {name: draw(fixed.get(name, each)) for name, each in options.items()}
    timed = chosen["horizon"] in (1, 2, 3) and draw(fixed.get("timed", st.booleans()))
    try:
        space = bpd.PolicySpace(mdp, **chosen, timed=timed)
        assume(space.policies <= 300)
        if space.prior is not None and not timed and draw(st.booleans()):
            prior = {n: {a: draw(WEIGHTS) for a in c.weights} for n, c in space.choices.items()}
            space = bpd.PolicySpace(mdp, **chosen | {"prior": prior})
        return space, list(bpd.enumerate_policies(space))
    except bpd.BPDError:
        assume(False)


def weight(space, policy):
    return math.prod(space.choices[name].weights[action] for name, action in policy.items())


def near(data, policies):
    values = sorted({value for _, value in policies if isinstance(value, Fraction)} | {Fraction(0)})
    offsets = st.sampled_from([0, Fraction(1, 10**30), -Fraction(1, 10**30), Fraction(1, 7)])
    sums = st.builds(Fraction.__add__, st.sampled_from(values), offsets)
    return sorted(data.draw(st.sets(sums, min_size=1, max_size=3)))


def weights(space, policies, tau):
    sides = Counter()
    for policy, value in policies:
        sides[(value > tau) - (value < tau)] += weight(space, policy)
    return sides[-1], sides[0], sides[1]


COUPLED = st.one_of(
    spaces(horizon=st.sampled_from([1, 2, 3, 7, 60]), timed=st.just(False)),
    spaces(groups=st.just({"0": "g", "1": "g"})),
)


@pytest.mark.parametrize(("floats", "drawn"), [(False, spaces()), (True, COUPLED)])
def test_counts_extremes_curves_and_values(monkeypatch, floats, drawn):
    if floats:
        monkeypatch.setattr(coupled, "QUICK_WORK", 0)
        monkeypatch.setattr(coupled, "BATCH", 9)
    seen = set()

    @settings(max_examples=EXAMPLES)
    @given(drawn, st.data())
    def agree(case, data):
        space, policies = case
        seen.update(space.used)
        taus, values = near(data, policies), [value for _, value in policies]
        counts = bpd.count_many(space, taus)
        assert counts[0] == bpd.reference_count(space, taus[0])
        for tau, count in zip(taus, counts, strict=True):
            assert count.policies == len(policies)
            found = [Fraction(n, count.total) for n in (count.below, count.equal, count.above)]
            assert found == [Fraction(n, space.weight) for n in weights(space, policies, tau)]
        summary = bpd.summarize(space, full=True)
        for end, expected in (summary.best, max(values)), (summary.worst, min(values)):
            assert end.value == expected == bpd.value(space, end.policy)
        if finite := sorted({value for value in values if isinstance(value, Fraction)}):
            whole = bpd.curve(space, all_values=True)
            assert whole.results == bpd.count_many(space, finite)
            bad = [count.bpd for count in whole.results]
            steps = zip(bad, finite, finite[1:], strict=False)
            assert whole.cumulative == sum(share * (high - low) for share, low, high in steps)

    agree()
    assert seen == {"prior", "groups", "noise", "horizon", "timed"}


@settings(max_examples=EXAMPLES)
@given(
    spaces(groups=st.none(), horizon=st.sampled_from([None, None, 2]), timed=st.just(True)),
    st.data(),
)
def test_every_method_weighs_its_policies(case, data):
    space, policies = case
    plan, taus = Plan(space, MEMORY), near(data, policies)
    for kind in (kind for kind in METHODS if kind.exact):
        for method in kind.offers(plan.question, list(map(to_flint, taus))):
            own = map(from_flint, method.bins.thresholds)
            found, true = finished(method, plan.reduced), [weights(space, policies, t) for t in own]
            if found != true:  # Only a computation that gives up may leave policies out.
                assert (np.array(found, object) <= np.array(true, object)).all()
                with pytest.raises(TooLarge):
                    list(method.run(range(method.steps), MEMORY))


@settings(max_examples=EXAMPLES // 2)
@given(COUPLED, st.data())
def test_sampled_policies_are_ranked_exactly(case, data):
    space, policies = case
    assume(space.coupled and space.choices)
    taus = near(data, policies)
    picks = [[list(c.weights).index(p[n]) for n, c in space.choices.items()] for p, _ in policies]
    ranks = Classifier(space.coupled, taus).ranks(np.array(picks, np.int64))
    assert list(ranks) == [sum(value > tau for tau in taus) for _, value in policies]


def test_extremes_are_enclosed_where_exact_values_are_slow(monkeypatch):
    monkeypatch.setattr(coupled, "QUICK_WORK", 0)
    monkeypatch.setattr(extremes, "QUICK_STEPS", 0)
    monkeypatch.setattr(extremes, "QUICK_STATES", 0)
    enclosed = []

    @settings(max_examples=EXAMPLES // 2)
    @given(COUPLED)
    def hold(case):
        space, policies = case
        for which, pick in ("best", max), ("worst", min):
            end = extremes.extreme(space, which)
            low, high = end.bounds
            assert low <= pick(value for _, value in policies) <= high
            assert low <= bpd.value(space, end.policy) <= high
            enclosed.append(bool(space.coupled) and low < high)

    hold()
    assert any(enclosed)


def test_the_sweep_of_paths_under_a_horizon():
    offered = 0
    for seed in range(EXAMPLES):
        rng, rows = (
            random.Random(seed),
            [("dawdle", "on", "goal", 1, 3), ("pit", "on", "pit", 1, -1)],
        )
        step, ends = rng.choice([0, -1, "1/3"]), {"goal": 1, "dawdle": 0, "pit": 2}
        for state in range(size := rng.randint(2, 5)):
            for action in range(rng.choice([1, 2, 2, 3])):
                head = rng.choice(
                    [*range(size), *range(size), state + 1 - (state == size - 1), *ends]
                )
                rows.append((state, f"a{action}", head, 1, ends.get(head, step)))
        mdp = bpd.MDP(rows, gamma=rng.choice([1, 1, "9/10", 0]), start=0)
        space = bpd.PolicySpace(
            mdp.reach(rng.choice(["goal", "dawdle", "1"])) if seed % 3 == 0 else mdp,
            prior=rng.choice([None, {"a0": 5}]),
            horizon=rng.choice([1, 2, 3, 4, 5, 9]),
        )
        policies, plan = list(bpd.enumerate_policies(space)), Plan(space, MEMORY)
        values = sorted({value for _, value in policies})
        for taus in values, [rng.choice(values)]:
            for sweep in HorizonPaths.offers(plan.question, list(map(to_flint, taus))):
                assert finished(sweep, plan.reduced) == [weights(space, policies, t) for t in taus]
                offered += 1
    assert offered > EXAMPLES


@pytest.mark.parametrize("prior", [(37, 63), (1, 10**5), (999_999, 5_000_003), (2, 1)])
@pytest.mark.parametrize("gamma", ["9/10", 1])
def test_the_kernel_carries_weights_past_a_float(prior, gamma):
    dense = bpd.random_mdp(9, 2, seed=3)
    rows = [(s, a, t, p / 2, r) for s, a, t, p, r in dense.transitions()]
    rows += [(s, a, "end" if a == "a0" else t, p, r * (a == "a0")) for s, a, t, p, r in rows]
    rows = [(s, a, t, p, abs(r)) for s, a, t, p, r in rows]
    mdp = bpd.MDP(rows, gamma=gamma, start=dense.start)
    space = bpd.PolicySpace(mdp, prior=dict(zip(["a0", "a1"], prior, strict=True)))
    policies = list(bpd.enumerate_policies(space))
    values = sorted(value for _, value in policies if isinstance(value, Fraction))
    taus = sorted({values[50] + Fraction(1, 10**6), values[200], values[400] - Fraction(1, 10**6)})
    plan = Plan(space, MEMORY)
    kernel = plan.method("kernel", list(map(to_flint, taus)))
    assert finished(kernel, plan.reduced) == [weights(space, policies, tau) for tau in taus]


@settings(max_examples=cases(40))
@given(spaces(prior=st.none(), groups=st.none(), timed=st.just(False)))
def test_the_uniform_policy_is_what_full_noise_leaves(case):
    space, _ = case
    drowned = bpd.PolicySpace(space.mdp, noise=1, horizon=space.horizon)
    (_, expected), *_ = bpd.enumerate_policies(drowned)
    even = {
        n: dict.fromkeys(c.weights, Fraction(1, len(c.weights))) for n, c in space.choices.items()
    }
    assert bpd.value(space, "uniform") == bpd.value(space, even) == expected
