"""Count the policies on each side of one threshold or many."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from fractions import Fraction
from functools import partial

from bpd_exact.engine.count import count_space
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.space import Model, space_of
from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import Number
from bpd_exact.results.count import Count
from bpd_exact.results.estimate import Candidates
from bpd_exact.runtime.deadline import Deadline
from bpd_exact.runtime.errors import BPDError, Interrupted
from bpd_exact.runtime.files import PathName
from bpd_exact.solving.thresholds import taus_of


def count(
    mdp: Model,
    tau: Number,
    *,
    jobs: int | None = None,
    time_limit: float | None = None,
    checkpoint: PathName | None = None,
    executor: Executor | None = None,
    progress: bool = False,
    memory_limit: float | None = None,
    estimate: bool = False,
) -> Count:
    """Count the policies whose value is below, equal to and above ``tau``.

    ``tau`` is a number, or text such as ``"best-0.1"`` or ``"range:0.9"``. The options are those of
    ``count_many``.

    >>> from bpd_exact import MDP
    >>> bandit = MDP([("s", arm, "s", 1, arm % 3) for arm in range(4)], gamma=0, start="s")
    >>> count(bandit, 1)
    <Count at tau 1: BPD 3/4 (exact); below 2, equal 1, above 1>
    """
    (result,) = count_many(
        mdp,
        [tau],
        jobs=jobs,
        time_limit=time_limit,
        checkpoint=checkpoint,
        executor=executor,
        progress=progress,
        memory_limit=memory_limit,
        estimate=estimate,
    )
    return result


def count_many(
    mdp: Model,
    taus: Iterable[Number],
    *,
    jobs: int | None = None,
    time_limit: float | None = None,
    checkpoint: PathName | None = None,
    executor: Executor | None = None,
    progress: bool = False,
    memory_limit: float | None = None,
    estimate: bool = False,
) -> tuple[Count, ...]:
    """Count at several thresholds in one search. The results are in the order of ``taus``.

    ``jobs`` units of work run at once (default: one for each core), on ``executor`` if one is given
    and else in threads. After ``time_limit`` seconds the results are proved bounds, with some
    policies ``undecided``; Ctrl-C raises ``Interrupted``, which carries the same. ``checkpoint``
    names a file to save to as the count goes, and to resume from. ``progress`` says what is
    being done. ``memory_limit`` is in megabytes. With no time limit, a count forecast to take long
    gives a ``LongCountWarning``. With ``estimate``, a count that will not end gives part of its
    time to sampling, for the ``estimate`` of each result that is left undecided.
    """
    if isinstance(taus, str):
        raise BPDError(f"taus must be several numbers, not the text {taus!r}")
    estimates: dict[Fraction, Candidates] = {}
    with Deadline(time_limit, progress=progress) as deadline:
        counts = count_space(
            space_of(mdp),
            taus_of(mdp, taus),
            jobs=jobs,
            checkpoint=checkpoint,
            executor=executor,
            memory_limit=memory_limit,
            fallback=partial(_estimate, estimates, jobs, executor) if estimate else None,
        )
    results = tuple(_with_estimate(count, estimates.get(count.tau)) for count in counts)
    if deadline.reason:
        raise Interrupted(results)
    return results


def _estimate(
    into: dict[Fraction, Candidates],
    jobs: int | None,
    executor: Executor | None,
    system: System | Coupled,
    taus: list[Fraction],
) -> None:
    """Put in ``into`` the estimates that the time left allows."""
    from bpd_exact.estimators.methods import estimates_in_time_left

    into.update(estimates_in_time_left(system, taus, jobs, executor))


def _with_estimate(count: Count, candidates: Candidates | None) -> Count:
    """Attach the best estimate to an undecided count, if it adds to the proved bounds."""
    least, most = count.gpd_bounds
    if candidates is None or least == most:
        return count
    return replace(count, estimate=candidates.beside((least, most)))
