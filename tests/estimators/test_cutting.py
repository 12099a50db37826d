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
    ("given", "text", "trusted"),
    [
        ((0, 0, "0.3"), "0.1 to 0.3", True),  # No good policy was seen.
        ((1, "0.2", 1), "0.2 to 0.4", True),  # No bad one was.
        (("0.05", "0.01", "0.2"), "0.1 to 0.2", True),
        (("0.5", "0.3", "0.7"), "0.3 to 0.4", True),
        (("0.05", "0.01", "0.1"), "0.1 to 0.4", False),
        (("0.6", "0.5", "0.7"), "0.1 to 0.4", False),
    ],
)
def test_a_bound_is_never_given_as_the_point_value(given, text, trusted):
    result = cut(*given)
    assert (result.bound_only, result.exact, result.trusted) == (True, False, trusted)
    assert result.gpd in (0, 1)
    assert f"GPD {text};" in repr(result)


def test_a_point_within_the_bounds_stays():
    result = cut("0.15", "0.05", "0.3")
    assert (result.gpd, result.gpd_interval) == (F("0.15"), (F("0.1"), F("0.3")))
    assert not result.bound_only
