"""The methods that substitute the threshold, against the reference and on known counts."""

import os
import random
from fractions import Fraction
from pathlib import Path

import pytest

import bpd_exact as bpd
from bpd_exact.engine.methods.completions import Completions
from bpd_exact.engine.methods.cuts import halves, pairing
from bpd_exact.engine.methods.cuts.halves import Halves
from bpd_exact.engine.methods.cuts.intervals import Intervals
from bpd_exact.engine.methods.greedy import Greedy
from bpd_exact.engine.methods.parts.exact import ThoroughParts
from bpd_exact.engine.scheduling import plan
from tests.effort import cases
from tests.engine.running import finished, offered, shuffled, spread, truth, weighed

QUEUE = Path(__file__).parents[2] / "benchmarks" / "workloads" / "zoo" / "queue44.json"
SEEDS = range(int(os.environ.get("BPD_SEEDS", cases(108))))
NEAR = Fraction(1, 10**30)


def branching(rng, gammas, rewards, odds=(1,)):
    """Arms from the start, with small blocks, resets, repeated actions and many ties."""
    size, gamma = rng.randint(2, 8), rng.choice(gammas)
    around = {state: [state] for state in range(size)}
    for state in range(1, size):
        for other in {rng.choice([0, *[state - 1] * 3]), rng.choice([0, max(state - 2, 0)])}:
            around[state].append(other)
            around[other] += [state] * (other > 0 or rng.random() < 0.4 or state < 2)
    rewards, rows = rng.choice(rewards), []
    for state, near in around.items():
        for action in range(rng.choice([1, 2, 2, 2, 3])):
            targets = rng.choices(near, k=3) + ["end"] * (gamma == 1 and rng.random() < 0.95)
            paid = rng.choice(rewards) * (gamma < 1 or "end" in targets)
            chances = rng.choices(odds, k=len(targets))
            for name in [action, "again"][: 1 + (not action and rng.random() < 0.1)]:
                for target, chance in zip(targets, chances, strict=True):
                    rows.append((state, name, target, Fraction(chance, sum(chances)), paid))
    start = {0: 1} if rng.random() < 0.8 else {0: Fraction(1, 3), size - 1: Fraction(2, 3)}
    return shuffled(rng, rows, gamma=gamma, start=start)


def usual(rng):
    rewards = [[0, 1], [0, -1, 2], range(-50, 50), [0, 1, 10**12, NEAR]]
    return branching(rng, [Fraction(9, 10), Fraction(999, 1000), 1], rewards)


def extreme(rng):
    """Numbers that floats would overflow on, lose or cancel."""
    gammas = [1, *(1 - Fraction(1, 10**k) for k in (1, 5, 9, 17, 400)), NEAR, NEAR**11]
    rewards = [[0, 1], [0, 1, 10**50, NEAR**11], [10**400, 10**400 + 1], [0, NEAR**12, -(NEAR**12)]]
    return branching(rng, gammas, rewards, [1, 1, rng.choice([10**4, 10**16, 10**160, 10**320])])


@pytest.mark.parametrize("model", [usual, pytest.param(extreme, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", [ThoroughParts, Halves, Intervals, Greedy])
@pytest.mark.filterwarnings("error")
def test_agreement_with_the_reference(kind, model, monkeypatch):
    monkeypatch.setattr(halves, "SLICE", 64)
    monkeypatch.setattr(pairing, "SAMPLED", 256)
    monkeypatch.setattr(Intervals, "steps", 6)
    decided = offers = 0
    for rng in map(random.Random, SEEDS[:: 1 if model is usual else 3]):
        mdp = model(rng)
        values = spread(space := weighed(rng, mdp))
        finite = [value for value in values if isinstance(value, Fraction)] or [Fraction(0)]
        width = max(finite) - min(finite)
        shifts = (
            0,
            rng.choice([NEAR, -NEAR]),
            rng.choice([2, -2]) * Fraction(1, 10**15),
            Fraction(1, 7),
        )
        taus = [rng.choice(finite) + width * shift for shift in shifts]
        for method, reduced, own in offered(kind, space, taus):
            for found, right in zip(finished(method, reduced), truth(values, own), strict=True):
                assert found == right or not method.exact or (model is extreme and kind is Halves)
                assert all(some <= whole for some, whole in zip(found, right, strict=True))
                decided, offers = decided + sum(found) / values.total(), offers + 1
    assert offers > len(SEEDS) / 3 and decided > offers / 2


@pytest.mark.parametrize(("tau", "above"), [("-54", 11183896888873), ("-49.02", 46441830818)])
def test_the_queue(tau, above, monkeypatch):
    monkeypatch.setattr(Intervals, "steps", 8)
    mdp = bpd.load(QUEUE)
    ((method, reduced, _),) = offered(Halves, mdp, [Fraction(tau)])
    assert finished(method, reduced) == [(2**44 - above, 0, above)]
    ((method, reduced, _),) = offered(Intervals, mdp, [Fraction(tau)])
    ((below, _, least),) = finished(method, reduced)
    assert least <= above <= 2**44 - below < 1.2 * least


def test_a_tie_among_many_policies_of_a_queue_is_found():
    mdp = bpd.load("queue:n=24")
    tau = bpd.value(mdp, {s: mdp.actions(s)[int(s) % 3 == 0] for s in mdp.states})
    ((method, reduced, _),) = offered(Halves, mdp, [tau])
    count = bpd.count(mdp, tau)
    assert finished(method, reduced) == [(count.below, 1, count.above)]
    assert count.method != method.name


@pytest.mark.parametrize("weights", [(2, 1), (37, 63)])
def test_a_prior_on_a_queue_is_counted_by_halves(weights, monkeypatch):
    monkeypatch.setattr(halves, "SLICE", 256)
    mdp = bpd.load("queue:n=20")
    space = bpd.PolicySpace(mdp, prior=dict(zip(mdp.actions(mdp.states[0]), weights, strict=True)))
    tau = bpd.value(mdp, {s: mdp.actions(s)[int(s) % 3 == 0] for s in mdp.states})
    ((method, reduced, _),) = offered(Halves, space, [tau])
    ((other, _, _),) = offered(ThoroughParts, space, [tau])
    (found,) = finished(method, reduced)
    assert [found] == finished(other, reduced) and found[1] == weights[0] ** 13 * weights[1] ** 7


def test_a_loop_too_tight_for_floats_is_given_up_and_still_counted(monkeypatch):
    monkeypatch.setattr(plan, "METHODS", [Halves, Intervals, Completions])
    rows = [(s, a, s + 1, 1, -a - s) for s in range(3) for a in range(2)]
    rows += [(3, a, 2 + 2 * a, 1, -a) for a in range(2)] + [(4, a, 3, 1, -3 * a) for a in range(2)]
    mdp = bpd.MDP(rows, gamma=1 - Fraction(1, 10**20), start=0)
    tau = sorted(value for _, value in bpd.enumerate_policies(mdp))[13]
    with pytest.warns(bpd.LongCountWarning, match="halves"):
        assert bpd.count(mdp, tau) == bpd.reference_count(mdp, tau)


@pytest.mark.parametrize("kind", [Halves, Intervals])
def test_a_regret_beyond_floats_is_given_up(kind):
    """Each action gives away little, but circling within one stage gives away 10^400."""
    rows = [(0, a, 1, 1, -a) for a in range(2)] + [(s, "on", s % 3 + 1, 1, -1) for s in (1, 2, 3)]
    rows += [(s, "leave", "end", 1, 0) for s in (1, 2, 3)]
    rows += [(1, "out", 4, 1, 0)] + [(s, a, s + 1, 1, -a) for s in (4, 5, 6) for a in range(2)]
    mdp = bpd.MDP(rows, gamma=1 - Fraction(1, 10**400), start=0)
    ((method, reduced, _),) = offered(kind, mdp, [Fraction(-3, 2)])
    assert finished(method, reduced) == [(0, 0, 0)]
