"""Choose a sampler, repeat it, and turn the scatter of the repeats into an interval.

Work is counted in operations, not seconds, and each repeat has random numbers of its own. So a seed
gives the same result under any load, and in any number of threads.
"""

import contextlib
import math
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Protocol

import numpy as np
from scipy.special import logsumexp, stdtrit

from bpd_exact.engine.count import cores
from bpd_exact.estimators.pilot import Pilot
from bpd_exact.estimators.rare.annealing import Annealing
from bpd_exact.estimators.rare.target import Target
from bpd_exact.estimators.rare.tempering import Tempering
from bpd_exact.estimators.rare.walking import Walking
from bpd_exact.estimators.run import LONGER, Run, sampling, summing_up, until_stopped
from bpd_exact.model.system import System
from bpd_exact.results.estimate import Estimate, cut_to
from bpd_exact.runtime.blocking import submit
from bpd_exact.runtime.deadline import check, current
from bpd_exact.runtime.errors import LimitExceeded
from bpd_exact.runtime.workers import first_finished
from bpd_exact.solving.floats import TINY, FloatsFail

EPSILON = Fraction(1, 20)
WORK = 5 * 10**9  # What a run may use, unless a time limit or a number of repeats is given.
WORK_A_SECOND = 2 * 10**8  # A guess, which only sizes the repeats under a time limit.
PLANNED = 100  # A repeat is sized so that this many fit in the work, unless it needs more.
TRIAL = 10  # The repeats after which a sampler is judged.
LEAST = 20  # The fewest repeats after which a run may end for its accuracy.
TRUSTED = 8  # The fewest that are trusted.
INDICATIVE = 3  # The fewest that tell whether another method should take over.
PROMISING = 0.3  # A sampler's trial with at most this relative standard error needs no rival.
HOPELESS = 8  # A trial ends early if the logarithms of its repeats differ by more.
WIDEST = 1000  # A logarithm of the lower end that is further down than this gives 0.
DOUBTFUL = 0.2  # A result with more is not trusted.


class Sampler(Protocol):
    """A source of independent, unbiased estimates of the sought share."""

    name: str
    draws: int  # Policies in each repeat.

    def prepare(self, work: int) -> bool:
        """Adapt to the model, and size a repeat to about ``work``. Say whether that succeeded."""

    def copy_for(self, target: Target, rng: np.random.Generator) -> "Sampler":
        """The prepared sampler, for use in another thread."""

    def repeat(self) -> float:
        """The logarithm of one estimate."""


SAMPLERS: tuple[Callable[[Target, np.random.Generator], Sampler], ...] = (
    Tempering,
    Annealing,
    Walking,
)


@dataclass
class Repeats:
    """The logarithms of one sampler's estimates."""

    sampler: Sampler
    logarithms: list[float] = field(default_factory=list)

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


class _Ended(Exception):
    """The work allowed is used up, or nobody waits for it any more."""


def rare(
    system: System, pilot: Pilot, run: Run, give_way: Callable[[float], bool] | None = None
) -> Estimate:
    """Estimate the side that ``pilot`` found rarer. Both sides must be known to have a policy.

    The run ends early once ``give_way`` holds for its estimate of that side's share.
    """
    if max(system.options) > 1 / TINY:
        raise LimitExceeded("the rare method needs a prior whose weights fit in floats")
    tried: list[Repeats] = []
    with (
        until_stopped(),
        sampling("rare", forecast=bool(run.samples)) as advance,
        contextlib.suppress(_Ended),
    ):
        try:
            _Sampling(run, tried, advance, give_way).sample(system, pilot)
        except FloatsFail:
            raise LimitExceeded("the rare method needs numbers that fit in floats") from None
        except MemoryError:
            raise LimitExceeded("the model is too large and dense for the rare method") from None
    with summing_up():
        return _summary(_best(tried), system.policies, pilot, run)


@dataclass
class _Sampling:
    """One run. It puts its results in ``tried``, where they outlast a stop."""

    run: Run
    tried: list[Repeats]
    advance: Callable[[float], None]
    give_way: Callable[[float], bool] | None
    spent: int = 0

    @np.errstate(all="ignore")
    def sample(self, system: System, pilot: Pilot) -> None:
        """Try samplers until one is promising, and go on with the best."""
        target = Target(system, pilot.tau, pilot.good_is_rarer, self._spend)
        rng = np.random.default_rng(self.run.stream("rare"))
        work, trial = _planned_work() // PLANNED, min(TRIAL, self.run.samples or TRIAL)
        # A deterministic policy is one path, which suits a walk, and its values have wide plateaus.
        one_path = system.certain and len(system.start.moves) <= 1
        for kind in reversed(SAMPLERS) if one_path else SAMPLERS:
            sampler = kind(target, rng)
            if sampler.prepare(work):
                self.tried.append(Repeats(sampler))
                self._repeat(self.tried[-1], target, lambda some: _judged(some, trial))
                if self.tried[-1].error <= PROMISING:
                    break
        best = _best(self.tried)
        if best:
            self.tried[:] = [best]
            self._repeat(best, target, lambda some: _enough(some, self.run))

    def _repeat(self, repeats: Repeats, target: Target, enough: Callable[[Repeats], bool]) -> None:
        """Add repeats until there are enough. They run in threads, and are taken in order."""
        running: deque[Future[tuple[float, int]]] = deque()
        ended, kind = threading.Event(), 1 + SAMPLERS.index(type(repeats.sampler))
        try:
            while not enough(repeats):
                while len(running) < min(self.run.workers.jobs, cores()):
                    number = len(repeats.logarithms) + len(running)
                    rng = np.random.default_rng([*self.run.stream("rare"), kind, number])
                    running.append(submit(self._one_repeat, repeats.sampler, target, rng, ended))
                logarithm, work = first_finished([running.popleft()]).result()
                repeats.logarithms.append(logarithm)
                self._spend(work)
                indicative = len(repeats.logarithms) >= INDICATIVE
                if indicative and self.give_way and self.give_way(math.exp(repeats.log_mean)):
                    raise _Ended
        finally:
            ended.set()

    @np.errstate(all="ignore")
    def _one_repeat(
        self, sampler: Sampler, target: Target, rng: np.random.Generator, ended: threading.Event
    ) -> tuple[float, int]:
        """One thread's job: the logarithm of an estimate, and the work that it took."""
        spent = 0

        def spend(work: int) -> None:
            nonlocal spent
            spent += work
            check()
            if ended.is_set() or spent > self._allowed:
                raise _Ended

        return sampler.copy_for(target.spending(spend), rng).repeat(), spent

    def _spend(self, work: int) -> None:
        self.spent += work
        done = max((len(some.logarithms) for some in self.tried), default=0)
        self.advance(done / self.run.samples if self.run.samples else self.spent / self._allowed)
        if self.spent > self._allowed:
            raise _Ended

    @property
    def _allowed(self) -> float:
        return math.inf if current().limited or self.run.samples else WORK


def _planned_work() -> int:
    """The work expected of the run. A round figure for the time left keeps a seed's result."""
    if not current().limited:
        return WORK
    seconds = min(max(current().left, 0.01), 1e6)
    return int(2 ** round(math.log2(seconds)) * WORK_A_SECOND)


def _best(tried: list[Repeats]) -> Repeats | None:
    """The repeats whose mean is most surely large, as unbiased estimates fail by being small."""
    found = [some for some in tried if some.log_mean > -math.inf]
    return max(found, key=lambda some: some.log_mean - 3 * min(some.error, 1), default=None)


def _judged(repeats: Repeats, trial: int) -> bool:
    """Whether a sampler's trial is over: it has had its repeats, or a few are far apart."""
    logarithms = repeats.logarithms
    if len(logarithms) >= trial:
        return True
    return len(logarithms) >= INDICATIVE and min(logarithms) <= max(logarithms) - HOPELESS


def _enough(repeats: Repeats, run: Run) -> bool:
    if run.exhaustive:
        return False
    if run.samples:
        return len(repeats.logarithms) >= run.samples
    precise = repeats.radius(run.delta) <= math.log1p(run.epsilon or EPSILON)
    return precise and len(repeats.logarithms) >= LEAST


def _summary(repeats: Repeats | None, policies: int, pilot: Pilot, run: Run) -> Estimate:
    good = pilot.good_is_rarer
    side = "good" if good else "bad"
    if repeats is None:
        note = f"no repeat reached a {side} policy, so the interval is that of the trial policies"
        return replace(pilot.estimate("rare", run, note, LONGER), trusted=False)

    count = len(repeats.logarithms)
    notes = [f"{count:,} independent repeats of {repeats.sampler.name} sought the {side} policies"]
    if count < TRUSTED:
        notes.append("these are too few repeats to trust")
    elif repeats.error > DOUBTFUL:
        notes.append(f"the repeats disagree too much to trust; {side} policies may be far commoner")
    if not _enough(repeats, run) and not run.exhaustive:
        notes.append(LONGER)

    centre, radius = repeats.log_mean, repeats.radius(run.delta)
    share = min(_exp(centre), Fraction(1))
    low = min(_exp(centre - radius), share) if radius < WIDEST else Fraction(0)
    high = _exp(min(centre + radius, 0))
    estimate = run.answer(
        "rare",
        pilot.tau,
        gpd=share if good else 1 - share,
        gpd_interval=(low, high) if good else (1 - high, 1 - low),
        guaranteed=False,
        samples=count,
        trusted=count >= TRUSTED and repeats.error <= DOUBTFUL,
        notes=tuple(notes),
    )
    one = Fraction(1, policies)  # Each side holds at least one policy.
    return cut_to(estimate, (one, 1 - one)) or replace(estimate, trusted=False)


def _exp(logarithm: float) -> Fraction:
    twos, rest = divmod(logarithm, math.log(2))
    return Fraction(math.exp(rest)) * Fraction(2) ** int(twos)
