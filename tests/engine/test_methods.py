"""Each method, forced, against the reference enumerator."""

import os
import random
from collections import Counter
from fractions import Fraction
from functools import cache
from unittest import mock

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import bpd_exact as bpd
from bpd_exact.engine.bins import Bins, sides
from bpd_exact.engine.interface import Box, Budget, Question
from bpd_exact.engine.memo import Memo
from bpd_exact.engine.methods import completions, paths
from bpd_exact.engine.methods.kernel import layout, precision, workspace
from bpd_exact.engine.methods.kernel import method as kernel
from bpd_exact.engine.methods.parts import forecast
from bpd_exact.engine.methods.parts.exact import Parts
from bpd_exact.engine.methods.reachability import Reachability, ties_at
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.model.numbering import system_of
from bpd_exact.model.space import PolicySpace
from bpd_exact.numbers.rationals import from_flint, to_flint
from bpd_exact.solving.completion import optimum
from bpd_exact.solving.reduction import reduce
from tests.effort import cases
from tests.engine.running import MEMORY, expected, finished, spread, truth
from tests.models import PALETTES, mdps, thresholds

ANY = st.one_of(mdps(), mdps(gammas=[1]), mdps(max_states=3, max_actions=6))
# Whole runs; one split at a time; and slices that end at once.
BUDGETS = st.sampled_from([Budget(60), Budget(60, probe=True), Budget(0)])


def counted(method, reduced, thresholds, budget, tier=0):
    """Run a method to the end, and return the model's counts at each threshold."""
    tally, boxes = Counter(), [Box((), reduced.system.policies, (0, 2 * thresholds), tier)]
    while boxes:
        progress = method.work(boxes, budget)
        tally.update(progress.tally)
        boxes = progress.open
    assert tally.total() == reduced.system.policies
    return [tuple(reduced.factor * n for n in found[:3]) for found in sides(tally, thresholds)]


def prepared(mdp, data):
    taus = sorted(data.draw(st.sets(thresholds(mdp), min_size=1, max_size=6)))
    reduced = reduce(system_of(mdp))
    return taus, reduced, Bins(list(map(to_flint, taus)), reduced.system.endless)


def kernel_for(system, bins):
    return kernel.CompiledKernel.of(system, bins, optimum(system, True), optimum(system, False))


@settings(max_examples=cases(300))
@given(ANY, st.data(), BUDGETS, st.sampled_from([0, 64]))
def test_completions(mdp, data, budget, exact_states):
    taus, reduced, bins = prepared(mdp, data)
    with (
        mock.patch.object(completions, "EXACT_STATES", exact_states),
        mock.patch("bpd_exact.solving.completion.EXACT_STATES", exact_states),
    ):
        method = completions.Completions(reduced.system, bins)
        assert counted(method, reduced, len(taus), budget) == expected(mdp, taus)


@settings(max_examples=cases(500))
@given(
    st.one_of(ANY, mdps(max_states=7, max_actions=2)),
    st.data(),
    BUDGETS,
    st.sampled_from([layout.UNTRIED, layout.NEAR_TIE]),
    st.sampled_from([4, 1024]),
    st.sampled_from([10**9, -1]),
)
def test_kernel_with_and_without_lanes(mdp, data, budget, tier, leaves, error):
    taus, reduced, bins = prepared(mdp, data)
    with mock.patch.object(precision, "SWITCHED_ERROR", error):
        method = kernel_for(reduced.system, bins)
    assume(method)
    with mock.patch.multiple(workspace, LANE_LEAVES=leaves, SWITCHED_LEAVES=leaves):
        assert counted(method, reduced, len(taus), budget, tier) == expected(mdp, taus)


@pytest.mark.parametrize("gamma", ["9/10", "127/128", "0.99999999999999999999", "1/1000"])
@pytest.mark.parametrize(
    ("states", "actions"), [pytest.param(12, 2, marks=pytest.mark.slow), (6, 3), (4, 7)]
)
def test_kernel_on_deeper_trees(states, actions, gamma, monkeypatch):
    monkeypatch.setattr(precision, "SWITCHED_ERROR", 1)  # Switches wherever their bound holds.
    mdp = bpd.random_mdp(states, actions, branching=4, seed=states, gamma=gamma)
    values = sorted(value for _, value in bpd.enumerate_policies(mdp))
    near = Fraction(1, 10**30)
    taus = sorted({v + d for v in values[:: len(values) // 3] for d in (-near, 0, near)})
    reduced = reduce(system_of(mdp))
    right = truth(values, taus)
    for chosen in [slice(None), slice(4, 5)]:
        method = kernel_for(reduced.system, Bins(list(map(to_flint, taus[chosen])), 0))
        assert counted(method, reduced, len(taus[chosen]), Budget(60)) == right[chosen]


@pytest.mark.parametrize("reward", [10**400, Fraction(1, 10**400)])
def test_kernel_takes_rewards_beyond_floats(reward):
    plain = bpd.random_mdp(6, 2, branching=3, seed=3)
    mdp = bpd.MDP(
        [(*row, paid * reward) for *row, paid in plain.transitions()],
        gamma="9/10",
        start=plain.start,
    )
    tau = sorted(value for _, value in bpd.enumerate_policies(mdp))[30]
    reduced = reduce(system_of(mdp))
    method = kernel_for(reduced.system, Bins([to_flint(tau)], 0))
    assert counted(method, reduced, 1, Budget(60)) == expected(mdp, [tau])


def test_kernel_declines_probabilities_that_could_underflow():
    rare = Fraction(1, 10**400)
    rows = [
        (s, a, t, p, a) for s in (0, 1) for a in (0, 1) for t, p in [(1 - s, rare), (2, 1 - rare)]
    ]
    system = reduce(system_of(bpd.MDP(rows, gamma=1, start=0))).system
    assert kernel_for(system, Bins([to_flint(1)], 0)) is None


@settings(max_examples=cases(150))
@given(st.one_of(ANY, mdps(max_states=7, max_actions=2)), st.data(), st.integers(1, 30))
def test_dropping_light_boxes_gives_true_bounds(mdp, data, lightest):
    taus, reduced, bins = prepared(mdp, data)
    methods = [completions.Completions(reduced.system, bins), kernel_for(reduced.system, bins)]
    for method in filter(None, methods):
        found = counted(method, reduced, len(taus), Budget(60, lightest), layout.NEAR_TIE)
        for known, right in zip(found, expected(mdp, taus), strict=True):
            assert all(some <= whole for some, whole in zip(known, right, strict=True))


@settings(max_examples=cases(400))
@given(mdps(branching=1, max_states=6), st.data(), BUDGETS, st.sampled_from([0, 400]))
def test_paths(mdp, data, budget, solved_states):
    taus, reduced, bins = prepared(mdp, data)
    with mock.patch.object(paths, "SOLVED_STATES", solved_states):
        method = paths.Paths(Question(reduced.system, MEMORY), bins)
    assert counted(method, reduced, len(taus), budget) == expected(mdp, taus)


@pytest.mark.parametrize("gamma", ["9/10", "1"])
@pytest.mark.parametrize("step", [0, -1])
def test_paths_that_merge(step, gamma):
    maze = bpd.grid(slip=0, width=4, height=4, gamma=gamma)
    rows = [
        (s, a, t, p, paid or step * (s not in ("c4_4", "c4_3")))
        for s, a, t, p, paid in maze.transitions()
    ]
    system = system_of(bpd.MDP(rows, gamma=gamma, start=maze.start))
    reduced = reduce(system)
    taus = [to_flint(Fraction(t)) for t in ("-10", "-7", "-4", "0", "1/2")]
    bins = Bins(taus, reduced.system.endless)
    merged = counted(
        paths.Paths(Question(reduced.system, MEMORY), bins), reduced, len(taus), Budget(60)
    )
    with mock.patch.object(paths.Paths, "key", lambda *_: None):
        assert merged == counted(
            paths.Paths(Question(reduced.system, MEMORY), bins), reduced, len(taus), Budget(60)
        )
    assert merged == counted(kernel_for(reduced.system, bins), reduced, len(taus), Budget(60))


@settings(max_examples=cases(400))
@given(st.one_of(ANY, mdps(max_states=7, max_actions=2)), BUDGETS, st.integers(0, 2))
def test_reachability(mdp, budget, potential):
    reduced = reduce(system_of(mdp))
    zeros = [to_flint(0)] * len(reduced.system.rows)
    values = [*(optimum(reduced.system, best).values for best in (True, False)), zeros][potential]
    assume(None not in values)
    ties = list(ties_at(Question(reduced.system, MEMORY), [reduced.system.start.value(values)]))
    assume(ties)
    method = Reachability(*ties, Memo(MEMORY))
    (tau,) = method.bins.thresholds
    assert counted(method, reduced, 1, budget) == expected(mdp, [from_flint(tau)])


@st.composite
def side_by_side(draw):
    gamma = draw(st.sampled_from([Fraction(1, 2), 1]))
    palette = [draw(st.sampled_from(PALETTES))]
    parts = draw(st.lists(mdps([gamma], max_states=2, palettes=palette), min_size=2, max_size=3))
    rows = [
        (f"{i}.{s}", a, f"{i}.{t}", p, r)
        for i, part in enumerate(parts)
        for s, a, t, p, r in part.transitions()
    ]
    start = {f"{i}.{s}": p / len(parts) for i, m in enumerate(parts) for s, p in m.start.items()}
    states = [f"{i}.{s}" for i, part in enumerate(parts) for s in part.states]
    mdp = bpd.MDP(rows, gamma=gamma, start=start, states=states)
    try:
        system_of(mdp)
    except bpd.InvalidMDP:
        assume(False)
    return mdp


@settings(max_examples=cases(200))
@given(st.one_of(side_by_side(), ANY), st.data(), st.sampled_from([0, 1 << 20]))
def test_sums(mdp, data, polynomial_bits):
    taus, reduced, bins = prepared(mdp, data)
    with mock.patch.object(forecast, "MOST_BITS", polynomial_bits):
        (method,) = Parts.offers(Question(reduced.system, MEMORY), bins.thresholds)
    assert finished(method, reduced) == expected(mdp, taus)


@pytest.mark.parametrize("scale", [1, Fraction(1, 10**15)])
def test_infinite_values_leave_the_floats_their_precision(scale):
    plain = bpd.random_mdp(10, 2, branching=3, seed=2)
    rows = [
        (s, a, t, p * Fraction(9, 10), -r * scale / Fraction(9, 10))
        for s, a, t, p, r in plain.transitions()
    ]
    rows += [(s, a, "end", "1/10") for s in plain.states for a in plain.actions(s)]
    rows += [(s, "wait", s, 1, -scale) for s in plain.states]
    plan = Plan(PolicySpace(bpd.MDP(rows, gamma=1, start=plain.start)), MEMORY)
    near, _ = plan.first([to_flint(-(10**18)), to_flint(-4 * scale)])
    with mock.patch.object(completions.Completions, "advance") as exact:
        found = counted(near, plan.reduced, 1, Budget(60, probe=True))
    above = sum(value < 4 for _, value in bpd.enumerate_policies(plain))
    assert near.bins.thresholds == [to_flint(-4 * scale)]
    assert found[0][2] >= above > 0 and not exact.called


@pytest.mark.parametrize(("offset", "switching"), [(0, True), (1000, False)])
def test_switches_are_used_only_where_their_error_is_slight(offset, switching):
    plain = bpd.random_mdp(8, 2, branching=3, seed=1)
    rows = [(*row, paid + offset) for *row, paid in plain.transitions()]
    system = reduce(system_of(bpd.MDP(rows, gamma="9/10", start=plain.start))).system
    bound = precision.precision(
        system, [to_flint(5)], optimum(system, True), optimum(system, False)
    )
    assert bound.switching == switching


@pytest.mark.parametrize("switching", [10**9, -1])
@pytest.mark.parametrize("leaves", [12, 60, 1024])
def test_kernel_lanes_of_ragged_action_sets(leaves, switching, monkeypatch):
    """Boxes of unlike shapes share the lanes, since the order of splitting varies."""
    monkeypatch.setattr(precision, "SWITCHED_ERROR", switching)
    monkeypatch.setattr(workspace, "LANE_LEAVES", leaves)
    monkeypatch.setattr(workspace, "SWITCHED_LEAVES", leaves)
    for seed in range(int(os.environ.get("BPD_SEEDS", 4))):
        space, values = ragged(seed)
        taus = sorted(random.Random(seed).sample(sorted(values), 3))
        reduced = reduce(space.system)
        for some in taus, taus[1:2]:
            method = kernel_for(reduced.system, Bins(list(map(to_flint, some)), 0))
            assert counted(method, reduced, len(some), Budget(60)) == truth(values, some)


@cache
def ragged(seed):
    rng, rows = random.Random(seed), []
    sizes = rng.choice([[13, 5, 3, 2, 2], [7, 4, 3, 2, 2, 2, 1], [5, 5, 4, 3, 2], [70, 3, 2, 2]])
    for state, actions in enumerate(rng.sample(sizes, len(sizes))):
        for action in range(actions):
            paid, targets = rng.randint(-99, 99), rng.sample(range(len(sizes)), 3)
            rows += [(state, action, target, "1/3", paid) for target in targets]
    mdp = bpd.MDP(rows, gamma="9/10", start=0)
    space = PolicySpace(mdp, prior={0: [1, 3, 37, 10**6][seed % 4]})
    return space, spread(space)
