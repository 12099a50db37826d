"""Each way of holding a subset, against the reference or against counts of boxes."""

import copy
import random
from collections import Counter
from fractions import Fraction

import pytest
from scipy.stats import chisquare

import bpd_exact as bpd
from bpd_exact.engine.diagrams.sums import sum_members
from bpd_exact.engine.interface import Method
from bpd_exact.engine.methods import COUPLED_METHODS, METHODS
from bpd_exact.engine.methods.kernel import Kernel
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.engine.subsets.choosing import wanted_of
from bpd_exact.engine.subsets.subset import Subset
from bpd_exact.explaining.shares import shares_of
from tests.explaining.truth import Truth, random_maze, random_model, random_space


def forced(boxes, taus, bin):
    """A request that no method declines for being small, or for fear of a long search."""
    weights = copy.copy(boxes.weights)
    weights.distinct = 10**6
    return wanted_of(boxes, taus, bin)._replace(weights=weights, patient=True)


def every_way(boxes, taus, bin):
    """Each subset that applies, by the id of its method."""
    counts = boxes.count(taus)
    yield "counts", Subset(boxes, counts, bin)
    for kind in boxes.plan.kinds:
        members = kind.members(boxes.plan.question, forced(boxes, taus, bin))
        if members:
            yield kind.id, Subset(boxes, counts, bin, members)


def sum_of_four(rng):
    rows = [(s, a, "end", 1, Fraction(rng.randint(-4, 4), 3)) for s in range(4) for a in "abc"]
    return bpd.MDP(rows, gamma="1/2", start={0: "1/2", 1: "1/4", 2: "1/8", 3: "1/8"})


def forks(rng):
    """A deterministic model with no cycle."""
    rows = [(s, a, s + rng.randint(1, 2), 1, rng.randint(0, 3)) for s in range(5) for a in "ab"]
    return bpd.MDP(rows, gamma=rng.choice([1, "1/2"]), start=0)


def spaces():
    for seed in range(22):
        rng = random.Random(seed)
        mdp = random_maze(rng) if seed % 2 else random_model(rng)
        prior = {mdp.actions(mdp.states[0])[0]: 3} if seed % 3 == 0 else None
        yield bpd.PolicySpace(mdp, prior=prior)
    for seed in range(10):
        rng = random.Random(seed)
        mdp = random_maze(rng)
        prior = {mdp.actions(mdp.states[0])[0]: 1 + seed % 2}
        yield bpd.PolicySpace(mdp, horizon=rng.randint(2, 5), prior=prior)
    for seed in range(4):
        yield bpd.PolicySpace(sum_of_four(random.Random(seed)), prior={"a": 1 + seed})
    yield from map(random_space, (4, 6, 12, 14))  # With groups.
    for seed in range(5):
        mdp = random_maze(random.Random(seed), 2, 2)
        yield bpd.PolicySpace(mdp, groups=dict.fromkeys(mdp.states[1:3], "g"))
        yield bpd.PolicySpace(forks(random.Random(seed)), prior={"a": 1 + seed})


def test_every_way_gives_the_reference_shares_and_the_same_weights_in_a_box():
    met = Counter()
    for seed, space in enumerate(spaces()):
        rng, truth, boxes = random.Random(seed), Truth(space), BoxSpace(space)
        for tau in {*truth.thresholds(rng), truth.values[0]} - {truth.values[-1], float("-inf")}:
            box = {rng.choice(list(boxes.names)): 1}
            within = []
            for name, subset in every_way(boxes, [tau], 2):
                assert shares_of(subset) == truth.shares(tau), (seed, name)
                within.append((subset.marginals(box), subset.weigh(box)))
                met[name] += 1
            assert all(each == within[0] for each in within), seed
    for kind in *METHODS, *COUPLED_METHODS:
        offers_sets = kind.members.__func__ is not Method.members.__func__
        assert met[kind.id] >= 6 or not offers_sets, (kind.id, met)


def test_every_way_covers_the_policies_between_two_thresholds():
    for seed in range(16):
        rng = random.Random(seed)
        boxes = BoxSpace(bpd.PolicySpace(random_maze(rng) if seed % 2 else random_model(rng)))
        taus = sorted(Truth(boxes.space).thresholds(rng, 3))[::2]
        ways = dict(every_way(boxes, taus, 2)) if len(taus) == 2 else {}
        for name, subset in ways.items():
            assert sum(map(ways["counts"].weigh, subset.cover())) == subset.weight, (seed, name)


@pytest.mark.parametrize("seed", range(4))
def test_partial_sums_give_the_reference_shares_and_every_bin(seed):
    rng = random.Random(seed)
    truth = Truth(bpd.PolicySpace(sum_of_four(rng), prior={"a": 1 + seed}))
    boxes, (low, high) = BoxSpace(truth.space), sorted(truth.thresholds(rng))
    for taus in [low], [high + Fraction(1, 99)], [low, high], [Fraction(-(10**30))]:
        for bin in range(2 * len(taus) + 1):  # A subset checks its diagram against the count.
            members = sum_members(boxes.plan.question, wanted_of(boxes, taus, bin))
            subset = Subset(boxes, boxes.count(taus), bin, members)
        assert shares_of(subset) == truth.shares(taus[-1])


@pytest.mark.parametrize("seed", range(6))
def test_the_kernel_gathers_in_its_lanes_what_counts_of_boxes_give(seed):
    rng = random.Random(seed)
    mdp = random_model(rng, states=13, branching=3)
    boxes = BoxSpace(bpd.PolicySpace(mdp, prior=[None, {"a0": 2}, {"a0": 997, "a1": 50}][seed % 3]))
    values = (boxes.value(boxes.filled({}, rng)) for _ in range(99))
    tau = next((value for value in values if isinstance(value, Fraction)), Fraction(3))
    for bin in 0, 2:
        counts = boxes.count([tau])
        members = Kernel.members(boxes.plan.question, forced(boxes, [tau], bin))
        assert members.marginals({}).by_pick == Subset(boxes, counts, bin).marginals({})


@pytest.mark.parametrize(("bin", "tau"), [(0, -1), (1, 0), (2, 0)])
def test_every_way_draws_by_the_prior(bin, tau):
    """Three rooms in a row, each with two ways on, a way back and a way to stay."""
    ways = {"on": 1, "over": 1, "back": -1, "stay": 0}
    rows = [(s, a, max(s + d, 0), 1, int(s + d == 3)) for s in range(3) for a, d in ways.items()]
    rows += [(2, "fall", 4, 1, -9)]
    space = bpd.PolicySpace(bpd.MDP(rows, gamma="1/2", start=0), prior={"stay": 5, "over": 2})
    policies = Truth(space).policies
    weights = {(*p.values(),): w for p, v, w in policies if (v >= tau) + (v > tau) == bin}
    boxes, rng = BoxSpace(space), random.Random(bin)
    for name, subset in every_way(boxes, [Fraction(tau)], bin):
        seen = Counter((*boxes.policy(subset.draw(rng)[0], rng).values(),) for _ in range(600))
        assert seen.keys() <= weights.keys(), name
        expected = [600 * weight / sum(weights.values()) for weight in weights.values()]
        assert chisquare([seen[policy] for policy in weights], expected).pvalue > 1e-3, name
