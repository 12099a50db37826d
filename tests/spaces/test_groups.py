"""The searches that are particular to groups."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest

import bpd_exact as bpd
from bpd_exact.engine.methods.grouped_paths import GroupedPaths
from bpd_exact.numbers.rationals import from_flint
from bpd_exact.solving import coupled, coupled_optimum
from bpd_exact.solving.reduction import coupled_parts, reduce_coupled
from bpd_exact.solving.relaxation import Relaxation
from tests.engine.running import finished, offered
from tests.spaces.random_spaces import random_space, thresholds_near, true_sides, weighed_values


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


def side_by_side(spaces, gamma):
    """The space in which chance picks one of these to play, after a first reward."""
    rows, groups = [], {}
    for i, space in enumerate(spaces):
        rows += [(f"{i} {s}", a, f"{i} {t}", p, r) for s, a, t, p, r in space.mdp.transitions()]
        rows += [("go", "on", f"{i} {s}", p / len(spaces), 5) for s, p in space.mdp.start.items()]
        groups |= {f"{i} {state}": f"{i} {group}" for state, group in space.groups.items()}
    return bpd.PolicySpace(bpd.MDP(rows, gamma=gamma, start="go"), groups=groups)


def test_the_extremes_of_independent_parts_add_up():
    small = [space for _, space, _ in grouped_spaces(100, branching=2) if space.policies <= 8]
    apart = 0
    for i, pair in enumerate(itertools.pairwise(small)):
        try:
            space = side_by_side(pair, gamma=[1, "1/2"][i % 2])
            values = weighed_values(space)
        except bpd.BPDError:  # Its loops both gain and lose, or a state was left out.
            continue
        apart += len(coupled_parts(reduce_coupled(space.numbered())[0])) > 1
        summary = bpd.summarize(space)
        for end, expected in (summary.best, max(values)), (summary.worst, min(values)):
            assert end.value == expected == bpd.value(space, end.policy)
    assert apart > 10


def test_a_blind_guess_is_worth_a_half_at_best():
    """The relaxed policy always wins, so bounds alone would leave 2^40 boxes."""
    rows = [
        ((i, coin), guess, "end", 1, int(guess == coin))
        for i in range(40)
        for coin in "HT"
        for guess in "HT"
    ]
    states = [state for state, *_ in rows]
    mdp = bpd.MDP(rows, gamma=1, start=dict.fromkeys(states, "1/80"))
    summary = bpd.summarize(bpd.PolicySpace(mdp, groups={state: state[0] for state in states}))
    assert summary.best.value == summary.worst.value == Fraction(1, 2)
