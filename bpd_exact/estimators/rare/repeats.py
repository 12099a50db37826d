"""Choose a sampler, repeat it, and turn the scatter of the repeats into an interval.

Work is counted in operations, not seconds, so that a seed gives the same result under any load.
"""

import contextlib
import itertools
import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Protocol

import numpy as np
from scipy.special import logsumexp, stdtrit

from bpd_exact.engine.count import cores
from bpd_exact.estimators.pilot import Pilot
from bpd_exact.estimators.rare.target import Target
from bpd_exact.estimators.rare.tempering import Tempering
from bpd_exact.estimators.rare.walking import Walking
from bpd_exact.estimators.run import LONGER, SMALLEST, Run, sampling, summing_up, until_stopped
from bpd_exact.model.system import System
from bpd_exact.results.estimate import Estimate
from bpd_exact.runtime.blocking import submit
from bpd_exact.runtime.deadline import check, current
from bpd_exact.runtime.errors import LimitExceeded
from bpd_exact.solving.floats import TINY, FloatsFail

EPSILON = Fraction(1, 20)
WORK = 5 * 10**9  # What a run may use, unless a time limit or a number of repeats is given.
WORK_A_SECOND = 2 * 10**8  # A guess, which only sizes the repeats under a time limit.
PLANNED, TRIAL, LEAST, TRUSTED = 100, 10, 20, 8  # Numbers of repeats.
PROMISING = 0.3  # A sampler's trial with at most this relative standard error needs no rival.
DOUBTFUL = 0.2  # A result with more is not trusted.


class Sampler(Protocol):
    name: str
    draws: int  # Policies in each repeat.

    def prepare(self, work: int) -> bool: ...
    def repeat(self) -> float: ...


@dataclass
class Repeats:
    """The logarithms of independent, unbiased estimates from one sampler."""

    sampler: Sampler
    logarithms: list[float] = field(default_factory=list)

    def add(self) -> None:
        self.logarithms.append(self.sampler.repeat())

    @property
    def log_mean(self) -> float:
        if max(self.logarithms, default=-math.inf) == -math.inf:
            return -math.inf
        return float(logsumexp(self.logarithms)) - math.log(len(self.logarithms))

    @property
    def error(self) -> float:
        """The standard error of the mean, as a share of the mean."""
        if len(self.logarithms) < 2 or self.log_mean == -math.inf:
            return math.inf
        ratios = np.exp(np.array(self.logarithms) - self.log_mean)
        return float(ratios.std(ddof=1)) / math.sqrt(len(ratios))

    def radius(self, delta: Fraction) -> float:
        """Half the width of Student's interval, for the logarithm of the mean.

        Repeats that agree perfectly may yet have missed something that one draw in so many meets.
        """
        if self.error == math.inf:
            return math.inf
        count = len(self.logarithms)
        scatter = -float(stdtrit(count - 1, float(delta) / 2)) * self.error
        return max(scatter, -math.log(delta) / (count * self.sampler.draws))


class _Spent(Exception):
    """The work allowed is used up."""


@np.errstate(all="ignore")
def rare(
    system: System, pilot: Pilot, run: Run, give_way: Callable[[float], bool] | None = None
) -> Estimate:
    """Estimate the side that ``pilot`` found rarer. Both sides must be known to have a policy.

    The run ends early once ``give_way`` holds for a trusted estimate of that side's share.
    """
    good, tried = pilot.good_is_rarer, list[Repeats]()
    jobs = min(run.workers.jobs, cores()) if run.exhaustive else 1
    if run.exhaustive:
        run = replace(run, epsilon=SMALLEST)
    allowed = WORK if not current().limited and run.samples is None else math.inf
    spent, ended = 0, threading.Event()
    others: list[list[Repeats]] = [[] for _ in range(1, jobs)]
    if max(system.options) > 1 / TINY:
        raise LimitExceeded("the rare method needs a prior whose weights fit in floats")
    with (
        until_stopped(),
        sampling("rare", forecast=bool(run.samples)) as advance,
        contextlib.suppress(_Spent),
    ):

        def spend(work: int) -> None:
            nonlocal spent
            spent += work
            done = max((len(some.logarithms) for some in tried), default=0)
            advance(done / run.samples if run.samples else spent / allowed)
            if spent > allowed:
                raise _Spent
            if give_way and done >= TRUSTED and give_way(math.exp(tried[-1].log_mean)):
                raise _Spent

        try:
            for stream, own in enumerate(others, 1):  # Each thread has a pilot run of its own.
                submit(_sample, Target(system, pilot.tau, good, _until(ended)), own, run, stream)
            _sample(Target(system, pilot.tau, good, spend), tried, run)
        except FloatsFail:
            raise LimitExceeded("the rare method needs numbers that fit in floats") from None
        except MemoryError:
            raise LimitExceeded("the model is too large and dense for the rare method") from None
        finally:
            ended.set()
    with summing_up():
        return _summary(
            _best(_pooled(itertools.chain(tried, *others))),
            good,
            system.policies,
            pilot.estimate("rare", run),
            run,
        )


def _until(ended: threading.Event) -> Callable[[int], None]:
    def spend(_: int) -> None:
        check()
        if ended.is_set():
            raise _Spent

    return spend


def _pooled(tried: Iterable[Repeats]) -> list[Repeats]:
    """The repeats of each kind of sampler, from all threads."""
    kinds: dict[str, Repeats] = {}
    for some in tried:
        kinds.setdefault(some.sampler.name, Repeats(some.sampler)).logarithms += some.logarithms
    return list(kinds.values())


@np.errstate(all="ignore")
def _sample(target: Target, tried: list[Repeats], run: Run, stream: int = 0) -> None:
    """Try samplers until one is promising, and go on with the best. ``tried`` gets the results."""
    rng = np.random.default_rng([run.seed, 2 + stream])
    work = _planned_work() // PLANNED
    # A deterministic policy is one path, which suits a walk, and its values have wide plateaus.
    rows = [target.system.start, *(row for some in target.system.rows for row in some)]
    kinds: list[Callable[[Target, np.random.Generator], Sampler]] = [Tempering, Walking]
    if all(len(row.moves) <= 1 for row in rows):
        kinds.reverse()
    for kind in kinds:
        sampler = kind(target, rng)
        if sampler.prepare(work):
            tried.append(Repeats(sampler))
            for _ in range(min(TRIAL, run.samples or TRIAL)):
                tried[-1].add()
            if tried[-1].error <= PROMISING:
                break
    if best := _best(tried):
        tried[:] = [best]
        while not _enough(best, run):
            best.add()


def _planned_work() -> int:
    """It goes by a round figure for the time left, so that a seed tends to give one result."""
    if not current().limited:
        return WORK
    seconds = min(max(current().left, 0.01), 1e6)
    return int(2 ** round(math.log2(seconds)) * WORK_A_SECOND)


def _best(tried: list[Repeats]) -> Repeats | None:
    """The one whose mean is most surely large: an unbiased estimate fails by being too small."""
    found = [some for some in tried if some.log_mean > -math.inf]
    return max(found, key=lambda some: some.log_mean - 3 * min(some.error, 1), default=None)


def _enough(repeats: Repeats, run: Run) -> bool:
    if run.samples:
        return len(repeats.logarithms) >= run.samples
    precise = repeats.radius(run.delta) <= math.log1p(run.epsilon or EPSILON)
    return precise and len(repeats.logarithms) >= LEAST


def _summary(
    repeats: Repeats | None, good: bool, policies: int, pilot: Estimate, run: Run
) -> Estimate:
    side = "good" if good else "bad"
    if repeats is None:
        note = f"no repeat reached a {side} policy, so the interval is that of the trial policies"
        return replace(pilot, trusted=False, notes=(*pilot.notes, note, LONGER))

    # Each side holds at least one policy.
    one, floor = Fraction(1, policies), -math.log(policies) - 1
    centre, radius = repeats.log_mean, repeats.radius(run.delta)
    low, share, high = (
        min(max(_exp(min(max(x, floor), 0)), one), 1 - one)
        for x in (centre - radius, centre, centre + radius)
    )
    count = len(repeats.logarithms)
    notes = [f"{count:,} independent repeats of {repeats.sampler.name} sought the {side} policies"]
    if count < TRUSTED:
        notes.append("these are too few repeats to trust")
    elif repeats.error > DOUBTFUL:
        notes.append(f"the repeats disagree too much to trust; {side} policies may be far commoner")
    if not _enough(repeats, run) and run.epsilon != SMALLEST:
        notes.append(LONGER)
    return replace(
        pilot,
        gpd=share if good else 1 - share,
        gpd_interval=(low, high) if good else (1 - high, 1 - low),
        samples=count,
        trusted=count >= TRUSTED and repeats.error <= DOUBTFUL,
        notes=(*pilot.notes, *notes),
    )


def _exp(logarithm: float) -> Fraction:
    twos, rest = divmod(logarithm, math.log(2))
    return Fraction(math.exp(rest)) * Fraction(2) ** int(twos)
