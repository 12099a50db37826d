"""The searches that are particular to groups."""

import random
from fractions import Fraction

import numpy as np
import pytest

import bpd_exact as bpd
from bpd_exact.engine.methods.grouped_paths import GroupedPaths
from bpd_exact.numbers.rationals import from_flint
from bpd_exact.solving import coupled, coupled_optimum
from bpd_exact.solving.relaxation import Relaxation
from tests.engine.running import finished, offered
from tests.spaces.random_spaces import random_space, thresholds_near, true_sides


def grouped_spaces(seeds, **options):
    for seed in range(seeds):
        rng = random.Random(seed)
        space, values = random_space(rng, grouped=1, **options)
        if space.coupled:
            yield rng, space, values


def test_the_one_path_agrees_with_the_reference():
    counted = 0
    for rng, space, values in grouped_spaces(400, starts=[1]):
        for method, reduced, taus in offered(GroupedPaths, space, thresholds_near(rng, values)):
            assert finished(method, reduced) == [true_sides(values, tau) for tau in taus]
            counted += 1
    assert counted > 200


def test_a_path_is_settled_once_its_picks_cut_it_off():
    """The first pick also shuts the last door, behind 2^40 ways to get there."""
    rows = [("hall", "a", 0, 1, 0), ("hall", "b", "end", 1, 0)]
    rows += [(i, "a", i + 1, 1, 0) for i in range(40)]
    rows += [(i, "b", f"aside {i}", 1, 0) for i in range(40)]
    rows += [(f"aside {i}", "a", i + 1, 1, 0) for i in range(40)]
    rows += [(40, "a", "end", 1, 0), (40, "b", "end", 1, 1)]
    mdp = bpd.MDP(rows, gamma="9/10", start="hall")
    space = bpd.PolicySpace(mdp, groups={"hall": "g", 40: "g"})
    ((method, reduced, _),) = offered(GroupedPaths, space, [0])
    assert finished(method, reduced) == [(0, 2**41, 0)]


@pytest.mark.parametrize("heap", [10**7, 0])
def test_the_guided_search_encloses_and_finds_the_extremes(monkeypatch, heap):
    monkeypatch.setattr(coupled, "QUICK_WORK", 0)
    monkeypatch.setattr(coupled_optimum, "HEAP_STATES", heap)
    for _, space, values in grouped_spaces(50, branching=2):
        for best, expected in (True, max(values)), (False, min(values)):
            for value, bound, _ in (steps := list(coupled_optimum.improving(space.coupled, best))):
                assert min(value, bound) <= expected <= max(value, bound)
            value, bound, picks = steps[-1]
            chosen = zip(space.choices.items(), picks, strict=True)
            policy = {name: list(choice.weights)[pick] for (name, choice), pick in chosen}
            assert value == bound == bpd.value(space, policy)


def test_a_bound_is_proved_whatever_floats_guess():
    tight = wrong = 0
    for rng, space, _ in grouped_spaces(150, branching=2):
        relaxation, exact = Relaxation(space.coupled), coupled.CoupledValues(space.coupled)
        weights = enumerate(space.coupled.weights)
        box = {choice: rng.randrange(len(own)) for choice, own in weights if rng.random() < 0.4}
        true = space.coupled.relaxed.public(exact.extreme(box, best=True))
        relaxed = relaxation.solve(box)
        if (bound := relaxation.bound(box, relaxed)) is not None:
            assert from_flint(bound) >= true
            tight += from_flint(bound) - true < abs(true) * Fraction(1, 10**6)
        noise = np.array([rng.uniform(-3, 1) for _ in relaxed.values])
        if (bound := relaxation.bound(box, relaxed._replace(values=noise))) is not None:
            assert from_flint(bound) >= true
            wrong += 1
    assert min(tight, wrong) > 40
