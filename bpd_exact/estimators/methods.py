"""The public functions, and the choice of a method. Each method is imported when it is used."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from fractions import Fraction
from typing import Literal, TypeAlias, get_args

from bpd_exact.engine.count import cores
from bpd_exact.estimators.run import Run, until_stopped
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import Number
from bpd_exact.results.estimate import Candidates, Estimate
from bpd_exact.runtime.deadline import Deadline, current, stage
from bpd_exact.runtime.errors import BPDError, Interrupted
from bpd_exact.runtime.workers import Workers
from bpd_exact.solving.reduction import reduce, reduce_coupled
from bpd_exact.solving.thresholds import taus_of

Method: TypeAlias = Literal["additive", "stratified", "telescoping", "rare"]
Estimates: TypeAlias = tuple[Estimate, ...]
METHODS = get_args(Method)


def estimate(
    mdp: Model,
    tau: Number,
    *,
    method: Method | None = None,
    epsilon: Number | None = None,
    delta: Number = "1/20",
    samples: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    progress: bool = False,
    stochastic: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> Estimate:
    """Estimate GPD, the share of policies worth more than tau, with confidence 1 - delta.

    ``additive`` errs by at most epsilon (default 1/100), ``stratified`` by a factor 1 +- epsilon
    (default 1/20) in the rarer of GPD and BPD, and ``telescoping`` by such a factor (default 1/4)
    in GPD; all three are guaranteed. ``rare`` aims at the same as ``stratified``, and reaches
    further without a guarantee. With no method, the best answer of those that suit is given.

    In place of epsilon, ``samples`` fixes the number of policies, of policies a level, or of
    repeats. Without a ``time_limit``, in seconds, the same seed gives the same result, whatever the
    number of ``jobs`` at once (default: one for each core) and the ``executor`` that runs them.
    ``stochastic`` samples stochastic policies instead, uniformly, by the additive method.

    >>> from bpd_exact import MDP
    >>> mdp = MDP([(0, reward, 0, 1, reward) for reward in range(4)], gamma=0, start=0)
    >>> low, high = estimate(mdp, 2, method="additive", epsilon=0.05).gpd_interval
    >>> low < 1 / 4 < high < low + 0.1
    True
    """
    if method is not None and method not in METHODS:
        raise BPDError(f"method is {method!r}; it must be one of {', '.join(METHODS)}")
    if stochastic and method not in (None, "additive"):
        raise BPDError(f"the {method} method does not work with stochastic policies (--stochastic)")
    method = "additive" if stochastic else method
    if method is None and samples is not None:
        raise BPDError("samples means something different to each method, so name the method")
    if method == "stratified" and samples is not None:
        raise BPDError("the stratified method chooses its own samples (--samples); give epsilon")
    if method in ("telescoping", "rare") and executor is not None:
        raise BPDError(f"the {method} method does not run on a cluster (--scheduler)")
    run = Run.of(epsilon, delta, samples, seed, _workers(jobs, executor, stochastic))
    space = space_of(mdp)
    if method in ("telescoping", "rare"):
        space.refuse(f"the {method} method", "groups", "horizon")
    if method == "telescoping":
        space.refuse("the telescoping method", "prior")
    deadline = Deadline(time_limit, progress=progress)
    with deadline:
        (tau,) = taus_of(space, [tau])

    def job() -> Estimates:
        if method == "telescoping":
            from bpd_exact.estimators.telescoping import telescoping

            return (telescoping(space.model, tau, run),)
        with stage("preparing to sample"):
            from bpd_exact.estimators.additive import additive
            from bpd_exact.estimators.choosing import best_estimates, estimate_by

            system = _sampled(space, stochastic)
        if method == "additive" or isinstance(system, PolicySpace):
            return additive(system, [tau], run, band=False)
        if method is None:
            return (best_estimates(system, [tau], run)[tau].best(),)
        return (estimate_by(method, system, tau, run),)

    return _within_limit(job, method or "additive", [tau], run, deadline)[0]


def estimate_many(
    mdp: Model,
    taus: Iterable[Number],
    *,
    epsilon: Number | None = None,
    delta: Number = "1/20",
    samples: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    progress: bool = False,
    stochastic: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> tuple[Estimate, ...]:
    """Additive estimates at many thresholds, from one sample.

    So GPD never rises with tau, and with probability 1 - delta all the intervals hold at once.
    """
    run = Run.of(epsilon, delta, samples, seed, _workers(jobs, executor, stochastic))
    deadline = Deadline(time_limit, progress=progress)
    with deadline:
        thresholds = taus_of(mdp, taus)

    def job() -> Estimates:
        with stage("preparing to sample"):
            from bpd_exact.estimators.additive import additive

            system = _sampled(space_of(mdp), stochastic)
        return additive(system, thresholds, run, band=True)

    return _within_limit(job, "additive", thresholds, run, deadline)


def estimates_in_time_left(
    system: System | Coupled, taus: list[Fraction], jobs: int | None, executor: Executor | None
) -> dict[Fraction, Candidates]:
    """For each threshold of a reduced system, the narrowest 95% intervals that the deadline allows.

    Being stopped is no error here: the answer is what the samples show, which may be nothing. With
    no time limit, the accuracy is the default one.
    """
    workers = _workers(jobs, executor, stochastic=False)
    run = Run(None, Fraction(1, 20), None, 0, workers, exhaustive=current().limited)
    with until_stopped():
        with stage("preparing to sample"):
            from bpd_exact.estimators.choosing import best_estimates
        if taus:
            return best_estimates(system, sorted(taus), run)
    return {}


def _workers(jobs: int | None, executor: Executor | None, stochastic: bool) -> Workers:
    if jobs is not None and jobs < 1:
        raise BPDError(f"jobs must be at least 1, not {jobs}")
    if executor is None:
        return Workers(min(jobs or cores(), cores()))
    if stochastic:
        raise BPDError(
            "stochastic policies (--stochastic) are not sampled on a cluster (--scheduler)"
        )
    return Workers(jobs or cores(), executor)


def _sampled(space: PolicySpace, stochastic: bool) -> System | Coupled | PolicySpace:
    if stochastic:
        space.refuse("sampling stochastic policies (--stochastic)", "prior")
        return space
    return reduce_coupled(space.coupled)[0] if space.coupled else reduce(space.system).system


def _within_limit(
    job: Callable[[], Estimates], method: str, taus: list[Fraction], run: Run, deadline: Deadline
) -> Estimates:
    estimates = tuple(run.unknown(method, tau) for tau in taus)
    with deadline, until_stopped():
        estimates = job()
    if deadline.reason:
        raise Interrupted(estimates=estimates)
    return estimates
