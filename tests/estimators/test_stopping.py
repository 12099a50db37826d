"""Estimators under the deadline."""

import threading
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

import bpd_exact as bpd
from bpd_exact.estimators import classifier, pilot
from bpd_exact.estimators.methods import METHODS, estimates_in_time_left
from bpd_exact.estimators.rare import kernels, target
from bpd_exact.estimators.stratified.units import Sampler
from bpd_exact.model.numbering import system_of
from bpd_exact.model.system import ONE, Row
from bpd_exact.runtime.deadline import Deadline, Stopped, check, current
from bpd_exact.solving import floats, linear
from bpd_exact.solving.enclosures import enclose_best
from bpd_exact.solving.reduction import reduce

PLATEAU = "chain:n=30,right=0,left=0"


def expire(monkeypatch):
    monkeypatch.setattr(Deadline, "left", 0)


@pytest.mark.parametrize("method", [None, *METHODS])
def test_an_enclosing_limit_covers_the_preparation(method):
    with Deadline(1e-9):
        result = bpd.estimate(bpd.grid(), 0, method=method)
    assert (result.samples, result.gpd_interval, result.exact) == (0, (0, 1), False)
    assert "GPD unknown" in repr(result)


@pytest.mark.parametrize("method", [None, *METHODS])
def test_a_reason_to_stop_raises_with_the_estimates(method):
    with Deadline() as deadline, pytest.raises(bpd.Interrupted) as stop:
        deadline.stop("SIGTERM")
        bpd.estimate(bpd.grid(), 0, method=method)
    assert [found.gpd_interval for found in stop.value.estimates] == [(0, 1)]


def test_the_limit_covers_the_exact_best_value_and_keeps_the_pilot_sample(monkeypatch):
    monkeypatch.setattr(pilot, "optimum", lambda *_, **__: (expire(monkeypatch), check()))
    result = bpd.estimate(bpd.load(PLATEAU), 0, time_limit=600)
    assert (result.bound_only, result.guaranteed) == (True, False)
    assert 0 < result.gpd_interval[1] < 0.02


@pytest.mark.parametrize(
    "job",
    [lambda: bpd.estimate(bpd.grid(), 0), lambda: enclose_best(system_of(bpd.grid()))],
    ids=["estimate", "enclosure"],
)
def test_a_factorisation_is_abandoned(job, monkeypatch):
    released, ended = threading.Event(), threading.Event()

    def stuck(*_, **__):
        current().stop("Ctrl-C")
        released.wait(60)
        ended.set()

    monkeypatch.setattr(floats, "splu", stuck)
    with Deadline(), pytest.raises((bpd.Interrupted, Stopped)):
        job()
    assert not ended.is_set()
    released.set()


def test_an_abandoned_kernel_ends(monkeypatch):
    system = reduce(system_of(bpd.grid())).system
    stack, picks = target.stack_of(system), np.zeros(len(system.rows), np.int64)
    monkeypatch.setattr(target, "QUICK_STATES", 0)
    monkeypatch.setattr(target, "in_thread", lambda *_: check())
    with Deadline(1e-9), pytest.raises(Stopped):
        target.call(kernels.greedy_rows, stack, picks)
    with pytest.raises(TimeoutError):
        kernels.greedy_rows(stack, picks)


@pytest.mark.parametrize(("states", "bits"), [(2, 60_000), (12, 12_000)])
def test_long_rewards_send_a_dense_solve_where_it_can_be_stopped(states, bits, monkeypatch):
    monkeypatch.setattr(linear, "in_process", lambda *_: [ONE] * states)
    assert linear.solve([Row(fmpq(1, 2**bits), {}, ONE)] * states) == [ONE] * states
    assert linear.solve([Row(fmpq(1, 2), {}, ONE)] * states) == [fmpq(1, 2)] * states


@pytest.mark.parametrize(
    ("tau", "owner", "step", "steps", "samples"),
    [
        ("0.123", classifier.Classifier, "float_ranks", 30, 40_000),
        ("0.6", Sampler, "round", 4, 0),
    ],
)
def test_the_time_left_goes_on_narrowing(tau, owner, step, steps, samples, monkeypatch):
    mdp, calls, real = bpd.grid(), iter(range(steps)), getattr(owner, step)

    def counted(*arguments):
        if next(calls, None) is None:
            expire(monkeypatch)
        return real(*arguments)

    gpd, system = bpd.count(mdp, tau).gpd, reduce(system_of(mdp)).system
    monkeypatch.setattr(owner, step, counted)
    with Deadline(600):
        result = estimates_in_time_left(system, [Fraction(tau)], 1, None)[Fraction(tau)].best()
        assert estimates_in_time_left(system, [Fraction(tau)], 1, None) == {}
    low, high = result.gpd_interval
    assert result.trusted and result.samples > samples
    assert low <= gpd <= high < 1.2 * low


def test_thresholds_with_two_common_sides_share_one_sample():
    mdp, taus = bpd.grid(), [Fraction(n, 10) for n in (-3, 0, 6, 50)]
    found = estimates_in_time_left(reduce(system_of(mdp)).system, taus, 1, None)
    results = [found[tau].best() for tau in taus]
    assert [result.method for result in results[:3]] == ["additive", "additive", "stratified"]
    assert results[0].samples == results[1].samples and results[3].exact
    for result, count in zip(results, bpd.count_many(mdp, taus), strict=True):
        assert result.guaranteed_interval[0] <= count.gpd <= result.guaranteed_interval[1]
