"""The one way from a reduced system to its best estimate, for ``estimate`` and ``count`` alike."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from bpd_exact.estimators.additive import additive
from bpd_exact.estimators.pilot import Pilot, draw_pilot, if_one_side_is_empty
from bpd_exact.estimators.run import MAX_SAMPLES, Run, until_stopped
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import System
from bpd_exact.results.estimate import Candidates, Estimate
from bpd_exact.runtime.deadline import check, stage
from bpd_exact.runtime.errors import LimitExceeded
from bpd_exact.solving.completion import EXACT_STATES
from bpd_exact.solving.floats import FloatsFail

ENOUGH_HITS = 60  # With fewer in sight, a stratified interval would span more than a factor 2.


def after_pilot(
    system: System | Coupled, tau: Fraction, run: Run, method: str | None
) -> Candidates:
    """Estimate by the rare or the stratified ``method``, or with None by whichever suits."""
    if method is None and run.epsilon and isinstance(system, Coupled):
        return Candidates(additive(system, [tau], run, band=False)[0])
    pilot = draw_pilot(system, tau, run)
    name = method or ("rare" if run.epsilon else "stratified")
    with until_stopped():
        check()
        states = len((system if isinstance(system, System) else system.relaxed).rows)
        if method is None and not pilot.complete and states > EXACT_STATES:
            return _additive(system, tau, run, "the time limit is too short for the others")
        if isinstance(system, System):
            exact = if_one_side_is_empty(system, pilot, name, run)
            if exact:
                return Candidates(exact)
        if method is None and pilot.both_common:
            return _additive(system, tau, run, str(pilot))
        try:
            if name == "stratified":
                found = _stratified(system, pilot, run, alone=method is not None)
            else:
                assert isinstance(system, System)
                found = Candidates(_rare(system, pilot, run))
        except LimitExceeded as error:
            if method is not None:
                raise
            return _additive(system, tau, run, str(error))
        return found if method else _chosen(found, str(pilot))
    return Candidates(pilot.estimate(name, run, f"stopped early; {pilot}"))


def _additive(system: System | Coupled, tau: Fraction, run: Run, reason: str) -> Candidates:
    if run.exhaustive:
        (estimate,) = additive(system, [tau], replace(run, samples=MAX_SAMPLES), band=False)
        estimate = replace(estimate, notes=())  # It was meant to be cut short.
    else:
        (estimate,) = additive(system, [tau], run, band=False)
    return _chosen(Candidates(estimate), reason)


def _rare(
    system: System, pilot: Pilot, run: Run, give_way: Callable[[float], bool] | None = None
) -> Estimate:
    with stage("preparing the rare method"):
        from bpd_exact.estimators.rare.repeats import rare
    return rare(system, pilot, run, give_way)


def _stratified(system: System | Coupled, pilot: Pilot, run: Run, alone: bool) -> Candidates:
    """The stratified estimate and, unless it runs ``alone``, a rare one where it falls short."""
    with stage("preparing the stratified method"):
        from bpd_exact.estimators.stratified.rounds import Rounds
        from bpd_exact.estimators.stratified.units import Sampler

        try:
            rounds = Rounds(Sampler(system, pilot.tau, pilot.good_is_rarer), pilot.tau, run)
        except FloatsFail:
            if alone or isinstance(system, Coupled):
                raise LimitExceeded(
                    "the stratified method needs numbers that fit in floats"
                ) from None
            return Candidates(_rare(system, pilot, run))

    def promising(share: float | None = None) -> bool:
        return rounds.done or rounds.expected_hits(share) >= ENOUGH_HITS

    unguaranteed = None
    if not alone and isinstance(system, System):
        rounds.trial()
        if not promising():
            with until_stopped(), contextlib.suppress(LimitExceeded):
                unguaranteed = _rare(system, pilot, run, give_way=promising)
    if unguaranteed is None or promising(float(min(unguaranteed.gpd, unguaranteed.bpd))):
        rounds.finish()
    first = rounds.estimate() or pilot.estimate("stratified", run, f"stopped early; {pilot}")
    return Candidates(first, unguaranteed)


def _chosen(found: Candidates, reason: str) -> Candidates:
    """Begin each estimate's notes with why its method was chosen."""

    def noted(estimate: Estimate) -> Estimate:
        note = f"chose the {estimate.method} method: {reason}"
        return replace(estimate, notes=(note, *estimate.notes))

    return Candidates(noted(found.first), found.unguaranteed and noted(found.unguaranteed))
