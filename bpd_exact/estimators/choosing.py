"""The one way from a reduced system to its best estimate, for ``estimate`` and ``count`` alike."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from bpd_exact.estimators.additive import additive
from bpd_exact.estimators.pilot import Pilot, draw_pilots, if_one_side_is_empty
from bpd_exact.estimators.run import MAX_SAMPLES, Run, until_stopped
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import System
from bpd_exact.results.estimate import Candidates, Estimate
from bpd_exact.runtime.deadline import Deadline, check, current, stage
from bpd_exact.runtime.errors import LimitExceeded
from bpd_exact.solving.completion import EXACT_STATES
from bpd_exact.solving.floats import FloatsFail

RARE_TIME = 0.85  # The most that the rare method takes of the time left.
ENOUGH_HITS = 45  # With fewer in sight, a stratified interval would span more than a factor 2.


def best_estimates(
    system: System | Coupled, taus: Sequence[Fraction], run: Run
) -> dict[Fraction, Candidates]:
    """Estimate at each of the rising ``taus``, by the method that suits, in equal shares of time.

    Those that suit the additive method pool their shares, for one sample.
    """
    if run.epsilon and isinstance(system, Coupled):
        return {each.tau: Candidates(each) for each in additive(system, taus, run, band=False)}
    pilots = draw_pilots(system, taus, run)
    states = len((system if isinstance(system, System) else system.relaxed).rows)
    if not current().over and not pilots[0].complete and states > EXACT_STATES:
        return _additive(
            system, dict.fromkeys(taus, "the time limit is too short for another"), run
        )

    common = {pilot.tau: str(pilot) for pilot in pilots if pilot.both_common}
    found = {}
    if common:
        with Deadline(current().share(len(common) / len(taus))):
            found = _additive(system, common, run)
    others = [pilot for pilot in pilots if pilot.tau not in common]
    method = "rare" if run.epsilon else "stratified"
    for i, pilot in enumerate(others):
        with Deadline(current().share(1 / (len(others) - i))):
            try:
                candidates = _rare_side(system, pilot, run, method, alone=False)
                found[pilot.tau] = _with_reason(candidates, str(pilot))
            except LimitExceeded as error:
                found |= _additive(system, {pilot.tau: str(error)}, run)
    return found


def estimate_by(method: str, system: System | Coupled, tau: Fraction, run: Run) -> Estimate:
    """Estimate by the rare or the stratified method alone."""
    (pilot,) = draw_pilots(system, [tau], run)
    return _rare_side(system, pilot, run, method, alone=True).best()


def _additive(
    system: System | Coupled, reasons: Mapping[Fraction, str], run: Run
) -> dict[Fraction, Candidates]:
    """Estimate at some thresholds from one sample, each with the reason for this method."""
    sized = replace(run, samples=MAX_SAMPLES) if run.exhaustive else run
    found = {}
    for estimate in additive(system, list(reasons), sized, band=False):
        notes = () if run.exhaustive else estimate.notes  # That sample is meant to be cut short.
        candidates = Candidates(replace(estimate, notes=notes))
        found[estimate.tau] = _with_reason(candidates, reasons[estimate.tau])
    return found


def _rare_side(
    system: System | Coupled, pilot: Pilot, run: Run, method: str, alone: bool
) -> Candidates:
    """Estimate the share of the side that the pilot found rarer, unless that is empty."""
    with until_stopped():
        check()
        if isinstance(system, System):
            exact = if_one_side_is_empty(system, pilot, method, run)
            if exact:
                return Candidates(exact)
            if method == "rare":
                return Candidates(_rare(system, pilot, run))
        return _stratified(system, pilot, run, alone)
    return Candidates(pilot.estimate(method, run, f"stopped early; {pilot}"))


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
            with (
                Deadline(current().share(RARE_TIME)),
                until_stopped(),
                contextlib.suppress(LimitExceeded),
            ):
                unguaranteed = _rare(system, pilot, run, give_way=promising)
    share = 0.0 if unguaranteed is None else float(min(unguaranteed.gpd, unguaranteed.bpd))
    # Without a time limit, nobody should wait for rounds that could not beat the rare estimate.
    if current().limited or not share or promising(share):
        rounds.finish()
    first = rounds.estimate() or pilot.estimate("stratified", run, f"stopped early; {pilot}")
    return Candidates(first, unguaranteed)


def _with_reason(found: Candidates, reason: str) -> Candidates:
    """Begin the notes of each sampled estimate with why its method was chosen."""

    def noted(estimate: Estimate) -> Estimate:
        if not estimate.samples:
            return estimate
        note = f"chose the {estimate.method} method: {reason}"
        return replace(estimate, notes=(note, *estimate.notes))

    return Candidates(noted(found.first), noted(found.unguaranteed) if found.unguaranteed else None)
