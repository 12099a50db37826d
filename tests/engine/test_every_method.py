"""Every method that applies, and the planner's own choice, against the reference."""

import os
import random
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bpd_exact as bpd
from bpd_exact.engine.methods import COUPLED_METHODS, METHODS
from bpd_exact.engine.methods.cuts.halves import Halves
from bpd_exact.engine.methods.cuts.intervals import Intervals
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.numbers.rationals import from_flint, to_flint
from tests.engine.running import MEMORY, finished, offered, spread, truth, weighed
from tests.explaining.truth import Truth, random_maze, random_model
from tests.models import mdps, thresholds

MODELS = st.one_of(mdps(), mdps(gammas=[1]), mdps(branching=1), mdps(max_states=3, max_actions=6))


def test_every_method_that_applies_agrees_with_the_reference(monkeypatch):
    monkeypatch.setattr(Intervals, "steps", 4)
    monkeypatch.setattr("bpd_exact.engine.methods.cuts.pairing.SAMPLED", 256)
    used = set()

    @settings(max_examples=int(os.environ.get("BPD_SEEDS", 200)))
    @given(MODELS, st.data())
    def agree(mdp, data):
        taus = sorted(data.draw(st.sets(thresholds(mdp), min_size=1, max_size=4)))
        space = weighed(random.Random(data.draw(st.integers(0, 999))), mdp)
        right = dict(zip(taus, truth(spread(space), taus), strict=True))
        for count in bpd.count_many(space, taus):  # Under a prior, these are probabilities.
            shares = count.below, count.equal, count.above
            assert tuple(share * space.weight for share in shares) == right[count.tau]
        plan = Plan(space, MEMORY)
        for kind in METHODS:
            for offer in kind.offers(plan.question, list(map(to_flint, taus))):
                method = plan.method(kind.id, offer.bins.thresholds)  # As a worker finds it.
                own = map(from_flint, method.bins.thresholds)
                for tau, found in zip(own, finished(method, plan.reduced), strict=True):
                    assert all(some <= whole for some, whole in zip(found, right[tau], strict=True))
                    too_tight = kind is Halves and 0 < 1 - mdp.gamma < 1e-5  # It may give up.
                    assert found == right[tau] or not method.exact or too_tight
                    used.add(kind.id)

    agree()
    assert used == {kind.id for kind in METHODS} and len(used) == len(METHODS)


@pytest.mark.parametrize("taus", [[], [1, 0, 1]])
def test_results_follow_the_order_of_the_thresholds(taus):
    mdp = bpd.chain(4)
    assert list(bpd.count_many(mdp, taus)) == [bpd.reference_count(mdp, tau) for tau in taus]


def coupled_spaces():
    """Groups, horizons and both, on models with and without chance."""
    for seed in range(60):
        rng = random.Random(seed)
        mdp = random_maze(rng, 2, 2) if seed % 2 else random_model(rng, 4)
        first = mdp.actions(mdp.states[0])[0]
        sharing = [state for state in mdp.states if first in mdp.actions(state)]
        grouped = dict.fromkeys(rng.sample(sharing, min(2, len(sharing))), "g")
        options = [{"groups": grouped}, {"horizon": rng.randint(1, 5)}]
        options.append(options[0] | options[1])
        space = bpd.PolicySpace(mdp, prior={first: rng.randint(1, 3)}, **options[seed % 3])
        if space.coupled:
            yield rng, space


def test_every_coupled_method_that_applies_agrees_with_the_reference():
    used = set()
    for rng, space in coupled_spaces():
        weights = Truth(space).weights
        finite = sorted(value for value in weights if isinstance(value, Fraction)) or [Fraction(0)]
        taus = sorted({finite[0], rng.choice(finite), rng.choice(finite) + Fraction(1, 97)})
        right = dict(zip(taus, truth(weights, taus), strict=True))
        for kind in COUPLED_METHODS:
            for method, reduced, own in offered(kind, space, taus):
                for tau, found in zip(own, finished(method, reduced), strict=True):
                    assert all(some <= whole for some, whole in zip(found, right[tau], strict=True))
                    assert found == right[tau] or not method.exact
                    used.add(kind.id)
    assert used == {kind.id for kind in COUPLED_METHODS}
