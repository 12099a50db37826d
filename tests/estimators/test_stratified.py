"""Stratified sampling: its bounds, its coverage, and that a seed fixes its result."""

import itertools
import math
import pickle
from concurrent.futures import Executor, Future
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bpd_exact as bpd
from benchmarks.workloads import field
from bpd_exact.estimators.bounds.arrays import flat_space
from bpd_exact.estimators.bounds.screening import unscreened
from bpd_exact.estimators.classifier import Classifier
from bpd_exact.estimators.draws import Draws
from bpd_exact.estimators.intervals import mean_interval
from bpd_exact.estimators.methods import _sampled
from bpd_exact.estimators.stratified import rounds, search, units
from bpd_exact.model.space import space_of
from bpd_exact.runtime.deadline import Deadline
from bpd_exact.runtime.workers import Workers
from bpd_exact.solving.floats import FloatsFail
from tests.effort import cases
from tests.models import PALETTES, mdps, thresholds
from tests.spaces.test_reference import COUPLED, near

MODELS = mdps(gammas=[Fraction(9, 10), 1, 1, 1 - Fraction(1, 10**20)], palettes=PALETTES[:4])
WHOLE = 2.0**40  # At this rate, a small space is searched to the end.


def searched_share(space, tau, good):
    sampler = units.Sampler(_sampled(space_of(space), False), tau, good)
    found = sampler.round(WHOLE, 0, Workers(), math.inf)
    return (found.certain + found.hits) / WHOLE


def compiled_ranks(system, taus, policies):
    try:
        return flat_space(system, taus).ranks(np.array(policies, np.int64)).tolist()
    except FloatsFail:
        return [-1] * len(policies)


@settings(max_examples=cases(100))
@given(st.one_of(mdps(), MODELS), st.data())
def test_compiled_ranks_are_right_or_unclear(mdp, data):
    taus = sorted({data.draw(thresholds(mdp)) for _ in range(2)} | {Fraction(1, 2)})
    system = space_of(mdp).system
    policies = list(itertools.product(*(range(len(rows)) for rows in system.rows)))
    found = compiled_ranks(system, taus, policies)
    for rank, (_, value) in zip(found, bpd.enumerate_policies(mdp), strict=True):
        assert rank in (-1, sum(value > tau for tau in taus))


@settings(max_examples=cases(100))
@given(MODELS, st.data())
def test_a_search_to_the_end_finds_each_side(mdp, data):
    tau = data.draw(thresholds(mdp))
    gpd = float(bpd.reference_count(mdp, tau).gpd)
    assert searched_share(mdp, tau, True) == pytest.approx(gpd, abs=1e-9)
    assert searched_share(mdp, tau, False) == pytest.approx(1 - gpd, abs=1e-9)


@settings(max_examples=cases(100))
@given(COUPLED, st.data())
def test_it_does_so_under_groups_and_horizons(case, data):
    space, policies = case
    for tau in near(data, policies)[:2]:
        gpd = float(bpd.reference_count(space, tau).gpd)
        try:
            shares = [searched_share(space, tau, good) for good in (True, False)]
        except FloatsFail:
            return
        assert shares == pytest.approx([gpd, 1 - gpd], abs=1e-9)


@pytest.mark.parametrize(
    ("name", "options", "tau"),
    [
        ("grid", {}, "0.3"),
        ("grid:slip=0", {}, 0),  # Most policies tie with tau.
        ("grid:slip=0", {"horizon": 6}, 0),
        ("grid", {"horizon": 6, "timed": True}, "0.1"),
    ],
)
def test_floats_settle_nearly_every_policy(name, options, tau):
    system = _sampled(bpd.PolicySpace(bpd.load(name), **options), False)
    choices = system.choices_only() if hasattr(system, "choices_only") else system
    picks = np.random.default_rng(0).integers(
        list(map(len, choices.rows)), size=(2000, len(choices.rows))
    )
    assert compiled_ranks(system, [Fraction(tau)], picks).count(-1) < 5


@pytest.mark.parametrize(
    "chances", [[0.5] * 30, [1] * 5 + [0.1] * 9, [0.02], [0.999] * 3, [0.01] * 300]
)
def test_the_interval_for_a_mean_covers_whatever_the_chances(chances):
    law = np.ones(1)
    for chance in chances:
        law = np.convolve(law, [1 - chance, chance])
    intervals = [mean_interval(hits, Fraction(1, 10)) for hits in range(len(law[:31]))]
    assert (
        sum(
            p for p, (low, high) in zip(law, intervals, strict=False) if low <= sum(chances) <= high
        )
        >= 0.9
    )


def covered(space, tau, seeds):
    """How many of the seeds give an interval that holds the exact GPD."""
    gpd = bpd.count(space, tau).gpd
    results = [bpd.estimate(space, tau, method="stratified", epsilon=0.15, seed=s) for s in seeds]
    assert all(result.guaranteed and not result.exact for result in results)
    return sum(r.gpd_interval[0] <= gpd <= r.gpd_interval[1] for r in results)


WEIGHTED = bpd.PolicySpace(bpd.grid(), prior={"up": 3, "left": Fraction(1, 7)})


def test_intervals_cover():
    assert covered(WEIGHTED, "0.2", range(40)) >= 36


def test_a_bias_of_30_percent_in_keep_or_drop_fails_that_test(monkeypatch):
    rng = np.random.default_rng(0)

    def biased(*arguments):
        count, draws = search.search(*arguments)
        arguments[6].kept[:draws] &= rng.random(draws) < 0.7
        return count, draws

    monkeypatch.setattr(units, "search", biased)
    assert covered(WEIGHTED, "0.2", range(40)) < 20


def test_the_rounds_are_unbiased_and_scatter_no_more_than_independent_trials():
    gpd, rate = float(bpd.count(WEIGHTED, "0.2").gpd), 300.0
    sampler = units.Sampler(_sampled(WEIGHTED, False), Fraction("0.2"), True)
    found = [sampler.round(rate, stream, Workers(), math.inf) for stream in range(400)]
    hits = np.array([each.certain + each.hits for each in found])
    assert abs(hits.mean() - rate * gpd) < 3 * math.sqrt(rate * gpd / len(hits))
    assert 0 < hits.var() < 1.2 * hits.mean()
    assert len({(each.certain, each.trials > 0) for each in found}) == 1


@pytest.mark.parametrize("tau", ["0.001", "0.02"])
def test_screening_drops_most_bad_policies_and_no_good_one(tau):
    system = _sampled(space_of(field.model("lake6-slippery")), False)
    policies = Draws(system)(1003, np.random.default_rng(0))
    model, ceilings, negated_floors, (limit,) = flat_space(system, [Fraction(tau)])
    left = unscreened(model, ceilings, negated_floors, limit, policies)
    good = np.flatnonzero(list(Classifier(system, [Fraction(tau)]).ranks(policies)))
    assert set(good) <= set(left) and len(left) < len(good) + 500


class Pickling(Executor):
    """Runs each job at once, on copies, as a cluster would."""

    jobs = 0

    def submit(self, *call):
        job, *arguments = pickle.loads(pickle.dumps(call))
        future, self.jobs = Future(), self.jobs + 1
        future.set_result(pickle.loads(pickle.dumps(job(*arguments))))
        return future


@pytest.mark.parametrize(("method", "epsilon"), [("stratified", 0.2), ("additive", 0.007)])
def test_a_seed_fixes_the_result_however_the_work_is_shared(method, epsilon, monkeypatch):
    def run(**options):
        return bpd.estimate(mdp, 0.423, method=method, epsilon=epsilon, **options)

    mdp, cluster = field.model("dyna-slip") if method == "stratified" else bpd.chain(30), Pickling()
    alone = run(jobs=1)
    monkeypatch.setattr(units, "OPENING_WORK", 10**5)
    assert alone == run(jobs=2) == run(jobs=5, executor=cluster)
    assert cluster.jobs > 5
    assert alone.gpd != run(seed=1).gpd


def test_a_density_of_one_in_a_billion_gets_the_accuracy_asked():
    result = bpd.estimate(field.model("dyna-slip"), "0.423", method="stratified", epsilon=0.2)
    low, high = result.gpd_interval
    assert 7e-10 < low < 1.03e-9 < high <= 1.5 * low
    assert result.guaranteed_interval == (low, high)


def test_rare_bad_policies_are_sought_ties_included():
    mdp = bpd.load("chain:n=40,right=0,left=0").negated()
    result = bpd.estimate(mdp, bpd.worst_completion(mdp).value)
    low, high = result.bpd_interval
    assert result.method == "stratified" and low <= Fraction(1, 2**40) <= high < 1.2 * low


def test_a_side_that_the_search_rules_out_is_exactly_empty():
    result = bpd.estimate(bpd.PolicySpace(bpd.grid(), horizon=2), 5, method="stratified")
    assert (result.exact, result.gpd) == (True, 0)


def test_an_unfinished_round_is_dropped_and_leaves_a_guaranteed_bound(monkeypatch):
    real = units.Sampler.round

    def expiring(self, rate, *others):
        if rate > 1e6:
            monkeypatch.setattr(Deadline, "left", 0)
        return real(self, rate, *others)

    monkeypatch.setattr(units.Sampler, "round", expiring)
    result = bpd.estimate(field.model("dyna-slip"), "0.423", method="stratified", time_limit=600)
    assert (result.bound_only, result.guaranteed, result.gpd) == (True, True, 0)
    assert 1e-6 < result.gpd_interval[1] < 1e-3


def test_a_slow_first_round_does_not_end_a_limited_run(monkeypatch):
    clock = itertools.chain([0], itertools.count(1000, 1e-3))  # As when compiled code is loaded.
    monkeypatch.setattr(rounds, "now", lambda: next(clock))
    limited = bpd.estimate(WEIGHTED, "0.2", method="stratified", time_limit=600)
    assert limited == bpd.estimate(WEIGHTED, "0.2", method="stratified")


def test_the_rounds_together_spend_less_than_delta(monkeypatch):
    spent, real = [], rounds.Round
    monkeypatch.setattr(rounds, "Round", lambda *fields: spent.append(fields[1]) or real(*fields))
    monkeypatch.setattr(rounds.Rounds, "_needed_growth", lambda _: 2)  # Each is meant to be last.
    bpd.estimate(WEIGHTED, "0.2", method="stratified", epsilon=0.1, delta=0.1)
    assert len(spent) > 3 and 0.09 < sum(spent) < 0.1


def test_where_the_search_falls_short_the_rare_estimate_lies_within_its_bound(monkeypatch):
    monkeypatch.setattr(rounds, "WORK", 10**6)
    monkeypatch.setattr(rounds, "TRIAL_WORK", 10**6)
    monkeypatch.setattr("bpd_exact.estimators.rare.repeats.WORK", 3 * 10**8)
    result = bpd.estimate(field.model("dyna-slip"), "0.423")
    (least, most), (low, high) = result.guaranteed_interval, result.gpd_interval
    assert (result.method, result.guaranteed) == ("rare", False)
    assert least == 0 < low < high < most < 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "stratified", "samples": 5}, "--samples"),
        ({"method": "rare", "executor": Pickling()}, "--scheduler"),
        ({"stochastic": True, "executor": Pickling()}, "--scheduler"),
        ({"jobs": 0}, "jobs must be"),
    ],
)
def test_options_that_do_not_apply_are_refused_by_name(options, message):
    with pytest.raises(bpd.BPDError, match=message):
        bpd.estimate(bpd.grid(), 0, **options)
