"""Values, action values and occupancies satisfy their defining equations exactly."""

import math
import random
from fractions import Fraction

import pytest

import bpd_exact as bpd
from bpd_exact.model.mdp import with_observations


def drawn(seed, gamma, n):
    """A model with terminal and unreachable states and loops, and a stochastic policy of it."""
    rng = random.Random(seed)

    def shares(keys):
        weights = [rng.randint(1, 3) for _ in keys]
        return {key: Fraction(w, sum(weights)) for key, w in zip(keys, weights, strict=True)}

    def some(keys):
        return shares(rng.sample(keys, rng.randint(1, min(2, len(keys)))))

    rewards = [0, 0, 1, Fraction(2, 7), 0 if gamma == 1 else -1]
    rows = [
        (s, a, t, p, rng.choice(rewards))
        for s in range(n)
        for a in range(rng.choice([0, 1, 2, 2, 3, 3]))
        for t, p in some(range(n)).items()
    ]
    mdp = bpd.MDP(rows, gamma=gamma, start=some(range(n)), states=range(n))
    return mdp, {s: some(mdp.actions(s)) for s in mdp.states if mdp.actions(s)}


def after(moves, sources):
    seen = set(sources)
    while fresh := {t for s, t, _, _ in moves if s in seen} - seen:
        seen |= fresh
    return seen


@pytest.mark.parametrize("gamma", [Fraction(0), Fraction(9, 10), Fraction(1)])
@pytest.mark.parametrize(("n", "seeds"), [(4, 60), (40, 6)])
def test_the_defining_equations_hold(gamma, n, seeds):
    kinds = set()
    for seed in range(seeds):
        mdp, policy = drawn(seed, gamma, n)
        v, q = bpd.state_values(mdp, policy), bpd.action_values(mdp, policy)
        d = bpd.occupancy(mdp, policy)
        moves = [
            (s, t, policy[s][a] * p, r) for s, a, t, p, r in mdp.transitions() if a in policy[s]
        ]
        reached = after(moves, mdp.start)
        for s in mdp.states:
            assert tuple(q[s]) == mdp.actions(s)
            for a in q[s]:
                assert q[s][a] == sum(p * (r + gamma * v[t]) for t, p, r in mdp.outcomes(s, a))
            assert v[s] == sum(p * q[s][a] for a, p in policy.get(s, {}).items())
            inflow = sum(gamma * p * d[source] for source, t, p, _ in moves if t == s)
            assert d[s] == mdp.start.get(s, 0) + inflow
            # At gamma 1 the equations have other solutions too, which these conditions rule out.
            recurs = s in policy and all(s in after(moves, [t]) for t in after(moves, [s]))
            assert (d[s] == math.inf) == (gamma == 1 and recurs and s in reached)
            assert s in reached or d[s] == 0
            if n < 10:
                assert v[s] == bpd.value(mdp.replace(start=s), policy)
        assert bpd.value(mdp, policy) == sum(d[s] * p * r for s, _, p, r in moves if r)
        kinds |= set(map(type, d.values()))
    assert kinds == {Fraction, float} or gamma < 1 or n > 10


def test_uniform_is_the_policy_with_equal_probabilities():
    mdp = bpd.load("gambler:goal=5")
    widths = {s: len(mdp.actions(s)) for s in mdp.states if mdp.actions(s)}
    equal = {s: dict.fromkeys(mdp.actions(s), Fraction(1, k)) for s, k in widths.items()}
    for function in (bpd.state_values, bpd.action_values, bpd.occupancy):
        assert function(mdp, "uniform") == function(mdp, equal)


def test_an_occupancy_needs_no_value():
    mdp = bpd.MDP([(0, "gain", 0, 1, 1), (0, "lose", 0, 1, -1)], gamma=1, start=0)
    assert bpd.occupancy(mdp, "uniform") == {"0": math.inf}
    with pytest.raises(bpd.InvalidMDP, match="undefined"):
        bpd.action_values(mdp, "uniform")


@pytest.mark.parametrize("function", [bpd.state_values, bpd.action_values, bpd.occupancy])
def test_a_pomdps_policy_names_states_or_observations(function):
    plain = bpd.chain(2)
    blind = with_observations(plain, dict.fromkeys(plain.states, "fog"))
    seeing = {"s0": "right", "s1": "left"}
    assert function(blind, seeing) == function(plain, seeing)
    assert function(blind, {"fog": "left"}) == function(plain, {"s0": "left", "s1": "left"})
    with pytest.raises(bpd.BPDError, match="no action for state 's1'"):
        function(plain, {"s0": "left"})
    with pytest.raises(bpd.BPDError, match="needs an MDP"):
        function(bpd.PolicySpace(plain, noise="1/2"), "uniform")
