import itertools
import math
from fractions import Fraction

from hypothesis import given, settings

import bpd_exact as bpd
from tests.effort import cases
from tests.models import GAMMAS, PALETTES, mdps

DISCOUNTED = [gamma for gamma in GAMMAS if gamma < 1]


def fastest_time(mdp, source, target):
    steps = [(s, a, t, p, -1) for s, a, t, p, _ in mdp.transitions() if s != target]
    stuck = [(s, "wait", s, 1, -1) for s in mdp.states if s != target and not mdp.actions(s)]
    journey = bpd.MDP(steps + stuck, gamma=1, start=source, states=mdp.states)
    return -max(value for _, value in bpd.enumerate_policies(journey))


@settings(max_examples=cases(60))
@given(mdps(gammas=[0], max_states=4, max_actions=2, palettes=PALETTES[:1]))
def test_diameter_agrees_with_enumeration(mdp):
    pairs = itertools.product(mdp.states, repeat=2)
    assert bpd.diameter(mdp) == max(fastest_time(mdp, *pair) for pair in pairs)


def test_diameters_of_known_models():
    assert bpd.diameter(bpd.chain(7)) == 6
    assert bpd.diameter(bpd.grid()) == math.inf
    mdp = bpd.random_mdp(4, 2, branching=2, seed=3)
    pairs = itertools.permutations(mdp.states, 2)
    assert 2 < bpd.diameter(mdp) == max(fastest_time(mdp, *pair) for pair in pairs) < math.inf


@settings(max_examples=cases(60))
@given(mdps(gammas=DISCOUNTED))
def test_measures_follow_their_definitions(mdp):
    best, table = bpd.optimal_values(mdp), bpd.optimal_action_values(mdp)
    gaps = [best[s] - q for s in table for q in table[s].values() if q < best[s]]
    variances = [
        sum(o.probability * best[o.next] ** 2 for o in outcomes)
        - sum(o.probability * best[o.next] for o in outcomes) ** 2
        for outcomes in (mdp.outcomes(s, a) for s in table for a in table[s])
    ]
    summary = bpd.summarize(mdp)
    assert bpd.action_gap(mdp) == summary.action_gap == min(gaps, default=None)
    norm = bpd.environmental_norm_squared(mdp)
    assert norm == summary.environmental_norm_squared == max(variances, default=0)
    assert summary.optimal_everywhere == bpd.count_optimal_policies(mdp)


def test_infinite_values_give_an_infinite_gap_and_norm():
    risk = [("s", "safe", "end", 1, 0), ("s", "risk", "end", "1/2"), ("s", "risk", "pit", "1/2")]
    mdp = bpd.MDP([*risk, ("pit", "stay", "pit", 1, -1)], gamma=1, start="s")
    assert bpd.action_gap(mdp) == bpd.environmental_norm_squared(mdp) == math.inf


def test_clashing_loops_out_of_reach_leave_the_measures_undefined():
    loops = [("up", "a", "up", 1, 1), ("down", "a", "down", 1, -1)]
    summary = bpd.summarize(bpd.MDP([("s", "a", "end", 1, "1/3"), *loops], gamma=1, start="s"))
    assert (summary.best.value, summary.action_gap) == (Fraction(1, 3), None)
    assert "undefined" in summary.missing["action_gap"]
