from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from flint import fmpq
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import bpd_exact as bpd
from bpd_exact.model.numbering import system_of
from bpd_exact.solving import enclosures, floats
from bpd_exact.solving.completion import Optimum
from bpd_exact.solving.enclosures import enclose_best
from bpd_exact.solving.floats import FloatsFail, FloatSystem
from bpd_exact.solving.linear import policy_value
from bpd_exact.solving.optimise import maximise
from tests.effort import cases
from tests.models import PALETTES, mdps

ORDINARY = mdps(gammas=[Fraction(9, 10), 1, 1], max_states=7, palettes=PALETTES[:4])


@pytest.fixture
def floats_only(monkeypatch):
    monkeypatch.setattr(enclosures, "maximise", lambda *_: pytest.fail("solved exactly"))


def enclose_worst(system, hint=None):
    return Optimum(*enclose_best(system.negated(), hint)).negated()[:3]


def minimise(system):
    _, _, start = found = maximise(system.negated())
    return found._replace(start=start and -start)


def check(system, hint=None):
    for enclose, solve in [(enclose_best, maximise), (enclose_worst, minimise)]:
        low, high, picks = enclose(system, hint)
        values = [solve(system).start, policy_value(system, picks)]
        if low is None:
            assert [high, *values] == [None] * 3
        else:
            assert low <= min(values) <= max(values) <= high


@settings(max_examples=cases(150))
@given(mdps(), st.data())
def test_enclosures_hold_the_extreme_value_and_their_policy(mdp, data):
    system = system_of(mdp)
    hint = [data.draw(st.integers(0, len(rows) - 1)) for rows in system.rows]
    check(system.restricted([(0, hint[0])]), hint)


@settings(max_examples=cases(150))
@given(ORDINARY)
def test_floats_suffice_for_ordinary_numbers(floats_only, mdp):
    check(system_of(mdp))


def test_tiny_values_keep_their_digits_and_zeros_are_exact(floats_only):
    system = system_of(bpd.load("chain:n=2000,right=0,left=0"))
    low, high, _ = enclose_best(system)
    assert low <= 20 * fmpq(19, 20) ** 1999 <= high < low * (1 + fmpq(1, 10**9))
    assert enclose_worst(system)[:2] == (0, 0)
    low, high, _ = enclose_worst(system_of(bpd.load("grid:width=30,height=30,lava=false")))
    assert 0 < low < high < min(low * (1 + fmpq(1, 10**9)), fmpq(1, 10**40))


def test_a_value_that_underflows_is_still_enclosed(floats_only):
    low, high, _ = enclose_best(system_of(bpd.load("chain:n=1200,right=0,left=0", gamma="1/2")))
    assert low <= fmpq(1, 2) ** 1198 <= high < fmpq(1, 10**280)


@pytest.mark.parametrize("lava", ["true", "false"])
def test_total_reward_is_enclosed_where_policies_can_delay_for_ages(floats_only, lava):
    system = system_of(bpd.load(f"grid:width=16,height=3,slip=1/100,lava={lava}", gamma=1))
    check(system)
    low, high, _ = enclose_best(system)
    assert high - low < fmpq(1, 10**5)


@settings(max_examples=cases(100))
@given(mdps(gammas=[1], palettes=PALETTES[:4]))
def test_the_bounds_for_delay_hold_in_any_model(mdp):
    system = system_of(mdp)
    enclose = enclosures._enclose
    with mock.patch.object(enclosures, "_enclose", wraps=enclose) as first_fails:
        for solve, bound in [(maximise, enclose_best), (minimise, enclose_worst)]:
            first_fails.side_effect = [FloatsFail, *[mock.DEFAULT] * 3]
            low, high, _ = bound(system)
            value = solve(system).start
            assert low is None if value is None else low <= value <= high


def test_rounding_error_proves_nothing():
    # In floats 0.1 + 0.7 is below 0.8, and would pass for at most the float before 0.8.
    mdp = bpd.MDP([(0, "go", 1, 1, "0.1")], gamma="0.7", start=0)
    row = FloatSystem.of(system_of(mdp)).rows.take(np.array([0]))
    x = np.array([0.0, 1.0, 0.0])
    assert Fraction(0.1 + 0.7) < Fraction(8, 10)
    assert not row.at_most(x, np.array([0.1 + 0.7])).any()
    assert row.at_most(x, np.array([0.8 + 1e-14])).all()


def test_a_row_that_only_loops_never_reaches_superlu():
    looping = floats.Equations(np.array([-1.0, 0.0]), sparse.csr_array([[1.0, 0.0], [0.5, 0.0]]))
    with mock.patch.object(floats, "splu") as splu, pytest.raises(floats.FloatsFail):
        looping.solver()
    assert not splu.called


@pytest.mark.parametrize("iterations", [20, floats.ITERATIONS])
def test_a_wide_graph_is_factorised_only_if_iteration_is_slow(iterations, monkeypatch):
    system = system_of(bpd.load("random:states=400,branching=4"))
    expected = enclose_best(system)
    monkeypatch.setattr(floats, "ITERATED_STATES", 100)
    monkeypatch.setattr(floats, "ITERATIONS", iterations)
    with mock.patch.object(floats, "splu", wraps=floats.splu) as splu:
        low, high, picks = enclose_best(system)
    assert (splu.called, picks) == (iterations == 20, expected.picks)
    assert low <= expected.high and expected.low <= high and float(high - low) < 1e-10
