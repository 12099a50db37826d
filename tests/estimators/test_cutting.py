"""Cutting an estimate to proved bounds never invents a point value."""

from fractions import Fraction as F

import pytest

import bpd_exact as bpd
from bpd_exact.counting.count import _with_estimate
from bpd_exact.results.estimate import Candidates, Estimate

COUNT = bpd.Count(F(0), below=600, equal=0, above=100, undecided=300)  # GPD from 0.1 to 0.4.


def cut(gpd, low, high):
    estimate = Estimate(
        tau=F(0),
        gpd=F(gpd),
        gpd_interval=(F(low), F(high)),
        confidence=F(19, 20),
        guaranteed=True,
        method="additive",
        seed=0,
        samples=10,
    )
    return _with_estimate(COUNT, Candidates(estimate)).estimate


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ((0, 0, "0.3"), "0.1 to 0.3"),  # No good policy was seen.
        ((1, "0.2", 1), "0.2 to 0.4"),  # No bad one was.
        (("0.15", "0.05", "0.3"), "0.15 (0.1 to 0.3)"),
        (("0.09", "0.05", "0.2"), "0.09 (0.05 to 0.2)"),
        (("0.41", "0.3", "0.5"), "0.41 (0.3 to 0.5)"),
    ],
)
def test_a_bound_is_never_given_as_the_point_value(given, text):
    result = cut(*given)
    assert (result.gpd, result.exact) == (F(given[0]), False)
    assert result.bound_only == (given[0] in (0, 1))
    assert f"GPD {text};" in repr(result)


@pytest.mark.parametrize(
    "given",
    [(0, 0, 1), (0, 0, "0.5"), ("0.45", "0.05", "0.6"), ("0.05", "0.01", "0.1"), ("0.6", "0.5", 1)],
)
def test_an_estimate_that_adds_nothing_or_misses_the_bounds_is_left_out(given):
    assert cut(*given) is None


def test_an_unguaranteed_interval_of_one_point_is_no_contradiction():
    mdp = bpd.MDP([("s", a, "s", 1, a) for a in range(2)], gamma=0, start="s")
    result = bpd.estimate(mdp, "1/2", method="rare", samples=10)
    assert (result.gpd, result.trusted, result.exact) == (pytest.approx(0.5), True, False)
