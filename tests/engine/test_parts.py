"""Counting by parts, against the reference on random models and against the field's record."""

import itertools
import random
import subprocess
import sys
from collections import Counter
from fractions import Fraction

import pytest

import bpd_exact as bpd
from benchmarks.workloads import field
from bpd_exact.engine.interface import Budget
from bpd_exact.engine.methods.parts import acyclic, blocks, bounds, decomposition, exact, forecast
from bpd_exact.engine.methods.parts.bounds import RoundedParts
from bpd_exact.engine.methods.parts.exact import Parts, ThoroughParts
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.engine.subsets.choosing import wanted_of
from bpd_exact.engine.subsets.subset import Subset
from bpd_exact.explaining.shares import shares_of
from bpd_exact.runtime.deadline import Stopped
from tests.engine.running import MEMORY, finished, offered, shuffled, truth, weighed
from tests.explaining.truth import Truth

GAMMAS = [1, 1, Fraction(1, 2), Fraction(9, 10)]
REWARDS = [[0, 1, -1, 2], [0, 0, 1], [Fraction(k, 7) for k in range(-9, 10)], [0, 1, 10**400]]
NEAR = Fraction(1, 10**30)


def chances(rng, targets):
    weights = [rng.randint(1, 3) for _ in targets]
    return [(t, Fraction(w, sum(weights))) for t, w in zip(targets, weights, strict=True)]


def rows_among(rng, states, targets_of, rewards, widths=(1, 2, 2, 3)):
    """Transitions with ragged actions, each to one or two of the state's possible targets."""
    return [
        (state, action, target, chance, rng.choice(rewards))
        for state in states
        for action in "abc"[: rng.choice(widths)]
        for target, chance in chances(rng, rng.choices(targets_of(state), k=rng.randint(1, 2)))
    ]


def episodic(rng):
    """No cycle but self-loops. Futures are often shared, and play may begin in several states."""
    states, gamma = range(rng.randint(3, 7)), rng.choice(GAMMAS)
    looping = 1 if gamma == 1 else 0
    rows = rows_among(rng, states, lambda s: [*states[s + looping :], "end"], rng.choice(REWARDS))
    start = dict(chances(rng, rng.sample(states[:3], rng.randint(1, 3))))
    return shuffled(rng, rows, gamma=gamma, start=start)


def regions(rng):
    """Separate cyclic regions, entered by chance or by a choice. At gamma 1 a loop may cost."""
    gamma = rng.choice(GAMMAS)
    rewards = [0, -1, -2] if gamma == 1 else rng.choice(REWARDS)
    rows = []
    for region in "xyz":
        states = [f"{region}{i}" for i in range(2)]
        targets = [*states, "end"]
        rows += rows_among(rng, states, lambda _, targets=targets: targets, rewards, (2,))
    rows += rows_among(rng, ["door"], lambda _: ["x0", "x1", "y0"], rewards)
    start = dict(chances(rng, ["z0", *rng.choice([["door"], ["x0", "y0"]])]))
    mdp = shuffled(rng, rows, gamma=gamma, start=start)
    return mdp.negated() if rng.random() < 0.5 else mdp


def restarting(rng):
    """An action may begin again from the start, move on to a later state, or do some of each."""
    states, gamma = range(rng.randint(3, 6)), rng.choice(GAMMAS)
    rewards = [0, -1, -3] if gamma == 1 else rng.choice(REWARDS)
    start = dict(chances(rng, states[: rng.randint(1, len(states))]))
    rows = []
    for state in states:
        for action in "ab":
            again, reward = Fraction(rng.choice([0, 1, 2, 3]), 3), rng.choice(rewards)
            rows += [(state, action, t, again * chance, reward) for t, chance in start.items()]
            rows += [(state, action, rng.choice([*states[state + 1 :], "end"]), 1 - again, reward)]
    return shuffled(rng, [row for row in rows if row[3]], gamma=gamma, start=start)


def with_prior(build):
    return lambda rng: weighed(rng, build(rng))


def grouped(rng):
    """Three layers, in each of which some states must act alike."""
    layers = [[f"{depth}.{i}" for i in range(3)] for depth in range(3)] + [["end"]]
    rewards, rows, groups = rng.choice(REWARDS), [], {}
    for depth, layer in enumerate(layers[:3]):
        later = layers[depth + 1] + layers[-1]
        rows += rows_among(rng, layer, lambda _, later=later: later, rewards)
        groups |= dict.fromkeys(rng.sample(layer, rng.randint(2, 3)), f"group {depth}")
    mdp = bpd.MDP(rows, gamma=rng.choice(GAMMAS), start=dict(chances(rng, layers[0])))
    return bpd.PolicySpace(mdp, groups=groups, prior={"a": rng.randint(1, 3)})


SPACES = {
    "episodic": with_prior(episodic),
    "regions": with_prior(regions),
    "restarting": with_prior(restarting),
    "grouped": grouped,
}


@pytest.fixture(scope="module", params=SPACES)
def questions(request):
    """Spaces, each with the weight of every value, and thresholds at and beside its values."""
    found = []
    for rng in map(random.Random, range(24)):
        space = SPACES[request.param](rng)
        weights = Truth(space).weights
        finite = sorted(v for v in weights if isinstance(v, Fraction)) or [Fraction(0)]
        taus = {rng.choice(finite) + shift for shift in (0, 0, NEAR, -NEAR)}
        taus.add((2 * rng.choice(finite) + 5 * rng.choice(finite)) / 7)
        found.append((space, weights, sorted(taus)))
    return found


@pytest.mark.parametrize("way", ["as planned", "by pairs", "by trial"])
def test_exact_counts_agree_with_the_reference(questions, way, monkeypatch):
    if way == "by pairs":
        monkeypatch.setattr(forecast, "MOST_BITS", 0)
        monkeypatch.setattr(forecast, "MOST_LISTED_BITS", 0)
    if way == "by trial":
        monkeypatch.setattr(Parts, "listing_seconds", -1)
    for space, weights, taus in questions:
        ((method, reduced, _),) = offered(Parts, space, taus)
        assert finished(method, reduced) == truth(weights, taus)


def test_every_value_is_listed(questions):
    for space, weights, _ in questions:
        counts = bpd.curve(space, all_values=True, span=(-(10**403), 10**403)).results
        found = {
            count.tau: Fraction(count.equal * space.weight, count.total) for count in counts[1:-1]
        }
        assert found == {v: n for v, n in weights.items() if isinstance(v, Fraction)}


@pytest.mark.parametrize("kind", [Parts, ThoroughParts, RoundedParts])
def test_putting_the_threshold_in_keeps_every_policy_on_its_side(kind, monkeypatch):
    for module in exact, bounds:
        monkeypatch.setattr(module, "decomposition_of", lambda *_: None)
    counted = 0
    for rng in map(random.Random, range(30)):
        space = SPACES["restarting"](rng)
        weights = Truth(space).weights
        finite = sorted(v for v in weights if isinstance(v, Fraction)) or [Fraction(0)]
        for method, reduced, taus in offered(kind, space, rng.choices(finite, k=2)):
            ((found,), (right,)) = finished(method, reduced), truth(weights, taus)
            assert all(some <= whole for some, whole in zip(found, right, strict=True))
            assert found == right or not method.exact
            counted += 1
    assert counted >= 15


def test_the_threshold_is_not_put_in_where_a_policy_restarts_for_ever(monkeypatch):
    monkeypatch.setattr(exact, "decomposition_of", lambda *_: None)
    rows = [(s, "again", t, "1/3") for s in range(3) for t in range(3)]
    rows += [(s, "stop", "end", 1, s) for s in range(3)]
    mdp = bpd.MDP(rows, gamma=1, start=dict.fromkeys(range(3), "1/3"))
    assert not list(offered(ThoroughParts, mdp, [Fraction(1)]))


def share_proved(questions, *, steps=1):
    """The mean share of the untied policies that the bounds place. They must hold the truth."""
    shares = []
    for space, weights, taus in questions:
        for method, reduced, own in offered(RoundedParts, space, taus):
            method.steps = steps
            for found, right in zip(finished(method, reduced), truth(weights, own), strict=True):
                assert all(some <= whole for some, whole in zip(found, right, strict=True))
                shares.append(Fraction(sum(found), right[0] + right[2]))
    assert len(shares) >= 10
    return sum(shares) / len(shares)


@pytest.mark.parametrize(("cells", "least"), [(16, 0.4), (1024, 0.7)])
def test_bounds_hold_the_truth(questions, cells, least, monkeypatch):
    monkeypatch.setattr(bounds, "CELLS", [cells])
    assert share_proved(questions) > least


@pytest.mark.slow
def test_bounds_hold_the_truth_when_every_block_is_large(questions, monkeypatch):
    """Nothing is conditioned or enumerated exactly, so each block is bounded in its own way."""
    monkeypatch.setattr(decomposition, "MOST_CHOICES", 0)
    monkeypatch.setattr(blocks, "SMALL_POLICIES", 0)
    monkeypatch.setattr(blocks, "LEAST_GAIN", 1)
    monkeypatch.setattr(acyclic, "LATER_POLICIES", 4)
    monkeypatch.setattr(acyclic, "AT_ONCE", 8)
    if not any(space.coupled for space, _, _ in questions):
        assert share_proved(questions) > 0.6
    else:  # A block cannot hold a group, so only a space whose groups do not matter has an offer.
        offers = [list(offered(RoundedParts, space, taus)) for space, _, taus in questions]
        assert not all(offers)


def side_by_side(*mdps):
    """A start distribution over separate models."""
    rows = [
        (f"{i}:{state}", action, f"{i}:{target}", chance, reward)
        for i, mdp in enumerate(mdps)
        for state, action, target, chance, reward in mdp.transitions()
    ]
    start = {f"{i}:{s}": p / len(mdps) for i, mdp in enumerate(mdps) for s, p in mdp.start.items()}
    return bpd.MDP(rows, gamma=mdps[0].gamma, start=start)


def mean_of_two(first, second):
    """The distribution of the mean value of two models, from the exact curve of each."""
    curves = [bpd.curve(mdp, all_values=True).results for mdp in (first, second)]
    weights = Counter()
    for one in curves[0]:
        for other in curves[1]:
            weights[(one.tau + other.tau) / 2] += one.equal * other.equal
    return weights


@pytest.mark.slow
def test_separate_mazes_are_swept_and_convolved():
    mazes = [
        field.terrain(["S...", "....", ".#..", end], field.GOAL_PAYS) for end in ("...G", ".G..")
    ]
    weights = mean_of_two(*mazes)
    taus = sorted(weights)[::5]
    assert not list(offered(Parts, side_by_side(*mazes), taus))
    ((method, reduced, _),) = offered(ThoroughParts, side_by_side(*mazes), taus)
    assert finished(method, reduced) == truth(weights, taus)


def gpd_bounds(found, policies):
    below, equal, above = found
    return Fraction(above, policies), 1 - Fraction(below + equal, policies)


@pytest.mark.parametrize("name", ["catch", "knapsack30", "job-search50"])
def test_the_first_method_counts_these_models_of_the_field(name):
    asked = field.questions(name)
    counts = bpd.count_many(field.model(name), [question.tau for question in asked])
    for question, count in zip(asked, counts, strict=True):
        assert question.gpd[0] <= count.gpd <= question.gpd[1] and "parts" in count.method


def test_the_secretary_problem_is_bounded_ever_more_closely():
    mdp = field.model("secretary60")
    for question in field.questions("secretary60"):
        ((method, reduced, _),) = offered(RoundedParts, mdp, [Fraction(question.tau)])
        method.steps = 3
        low, high = gpd_bounds(*finished(method, reduced), mdp.policies)
        assert low <= question.gpd[1] and question.gpd[0] <= high < 1.02 * low


@pytest.mark.slow
def test_bounds_that_were_stopped_go_on_to_the_same_result(monkeypatch):
    monkeypatch.setattr(decomposition, "MOST_CHOICES", 0)
    monkeypatch.setattr(acyclic, "AT_ONCE", acyclic.LATER_POLICIES)
    mdp, taus = side_by_side(field.secretary(15), field.secretary(16)), [Fraction(3, 10)]
    ((method, _, _),) = offered(RoundedParts, mdp, taus)
    undisturbed = method.work([0], Budget(600), MEMORY)
    calls = itertools.count(1)

    def check():
        if next(calls) % 20 == 0:
            raise Stopped("")

    monkeypatch.setattr(acyclic, "check", check)
    ((method, _, _),) = offered(RoundedParts, mdp, taus)
    results = [method.work([0], Budget(600), MEMORY) for _ in range(30)]
    assert results[:3] == [{}] * 3 and results[-1] == undisturbed
    monkeypatch.undo()
    (count,), (below, above) = bpd.count_many(mdp, taus), undisturbed[0]
    assert 0.9 * count.above < above <= count.above and 0.9 * count.below < below <= count.below


def test_conditioning_soon_gives_up_where_subproblems_multiply(monkeypatch):
    expanded, expand = [], decomposition._Conditioning._expanded
    monkeypatch.setattr(
        decomposition._Conditioning, "_expanded", lambda *a: expanded.append(1) or expand(*a)
    )
    assert not list(offered(Parts, field.bandit(7), [Fraction(0)]))
    assert 0 < len(expanded) < 100


@pytest.mark.parametrize("build", ["episodic", "restarting", "grouped"])
def test_shares_agree_with_the_reference(build, monkeypatch):
    monkeypatch.setattr(exact, "QUICK_POLICIES", 0)
    held = 0
    for rng in map(random.Random, range(12)):
        space = SPACES[build](rng)
        reference, boxes = Truth(space), BoxSpace(space)
        for tau in reference.thresholds(rng, 1):
            members = ThoroughParts.members(boxes.plan.question, wanted_of(boxes, [tau], 2))
            if members:
                subset = Subset(boxes, boxes.count([tau]), 2, members)
                assert shares_of(subset) == reference.shares(tau)
                held += 1
    assert held >= 6


def test_curves_quantiles_and_draws_reach_a_model_that_only_parts_can_count():
    mdp = field.model("catch")
    whole = bpd.curve(mdp, all_values=True)
    assert [count.tau for count in whole.results] == [Fraction(k, 5) for k in range(-5, 6, 2)]
    assert whole.results[-1].equal == bpd.count(mdp, "0.8").above
    assert bpd.quantile(mdp, "0.999").tau == Fraction(3, 5)
    assert all(bpd.value(mdp, each.policy) == 1 for each in bpd.sample_policies(mdp, "0.8", 3))


def test_a_count_by_parts_loads_neither_numpy_nor_numba():
    program = (
        "import sys, bpd_exact as bpd; assert bpd.count(bpd.load('catch'), 0).exact;"
        "assert not {'numpy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
