from fractions import Fraction

import pytest

import bpd_exact as bpd

CHAIN = bpd.load("chain:n=12,right=0,left=0")


@pytest.mark.parametrize(("mdp", "tau"), [(CHAIN, 0), (bpd.load("random:states=4,actions=3"), 5)])
def test_the_product_of_ratios_is_within_the_factor_promised(mdp, tau):
    result = bpd.estimate(mdp, tau, method="telescoping", epsilon=0.5, delta=0.25)
    states, actions = len(mdp.states), len(mdp.actions(mdp.states[0]))
    assert result.samples == states * 8 * states * (actions - 1) * 4
    assert result.guaranteed
    assert result.gpd_interval[0] == result.gpd / Fraction(3, 2)
    assert 0 < result.gpd_interval[0] <= bpd.count(mdp, tau).gpd <= result.gpd_interval[1]


def test_no_good_policy_is_decided_exactly():
    result = bpd.estimate(CHAIN, bpd.best_completion(CHAIN).value, method="telescoping")
    assert (result.gpd, result.exact) == (0, True)


@pytest.mark.parametrize("options", [{"samples": 3}, {"time_limit": 1e-9}])
def test_too_few_samples_carry_no_guarantee(options):
    result = bpd.estimate(CHAIN, 0, method="telescoping", **options)
    assert not result.guaranteed
    assert result.gpd_interval[0] <= Fraction(1, 2**12) <= result.gpd_interval[1]
