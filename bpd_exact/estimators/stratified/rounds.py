"""Raise the rate round by round, and turn the last finished round into an interval.

Each round gets its rate and its share of delta before it begins, and has random numbers of its own.
That is all that the guarantee needs. The rest of this file only spends the time well.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bpd_exact.estimators.intervals import mean_interval
from bpd_exact.estimators.run import LONGER, Run, sampling, summing_up, until_stopped
from bpd_exact.estimators.stratified.units import Findings, Sampler
from bpd_exact.numbers.numerals import decimal_text
from bpd_exact.results.estimate import Estimate
from bpd_exact.runtime.deadline import current, now

EPSILON = Fraction(1, 20)
WORK = 12 * 10**9  # The operations that a run may use, if it has no time limit.
TRIAL_WORK, TRIAL_TIME = 10**9, 1 / 4  # The most that a trial takes, and of the time left.
FIRST_RATE, HIGHEST_RATE = 64.0, 2.0**1000
MOST_FOUND = 10**12  # With this much mass found, rounding is what limits the accuracy.
LEAST_GROWTH, MOST_GROWTH = 1.5, 64.0  # Of the rate, from one round to the next.
LAST_GROWTH = 16  # The round that reaches the accuracy aims at this, so that others cost little.
LAST_WORK = 12  # The round that uses up the work aims at so many times that of the one before.
TELLING = 20  # So many hits tell what rate the accuracy needs.
# A round of less work than this mostly waits, for compiled code or for workers. The pace, in
# operations a second, is then taken to be at least the one assumed.
TIMED_WORK, ASSUMED_PACE = 10**8, 2 * 10**8
USABLE = 0.8  # The share of the work left that a round is planned to take, at most.
# Work grows as a power of the rate. Plans add one of these to the power seen so far: the larger
# once hits are many, as their own work grows in proportion.
SMALL_MARGIN, LARGE_MARGIN, MANY_HITS = 0.04, 0.12, 100
# The shares of the unspent delta for a round that is planned to be the last, and for any other.
LAST_SHARE, OTHER_SHARE = Fraction(9, 10), Fraction(1, 200)


class Round(NamedTuple):
    rate: float
    delta: Fraction
    findings: Findings
    seconds: float

    @property
    def found(self) -> int:
        """An unbiased estimate of the rate times the sought share."""
        return self.findings.certain + self.findings.hits


class Rounds:
    """The rounds of one estimate. A time limit or Ctrl-C ends them, and drops the one under way."""

    def __init__(self, sampler: Sampler, tau: Fraction, run: Run) -> None:
        self._sampler, self._tau, self._run = sampler, tau, run
        self._epsilon = Fraction(1, MOST_FOUND) if run.exhaustive else run.epsilon or EPSILON
        self._streams = np.random.default_rng(run.stream("stratified"))
        self._deadline = current()
        self._unspent = run.delta
        self._finished: list[Round] = []

    def trial(self) -> None:
        """Do a small amount of work, which shows what all of it could reach."""
        end = now() + TRIAL_TIME * current().left
        self._raise_rate(lambda: min(TRIAL_WORK - self._spent, self._work_in(end - now())), False)

    def finish(self) -> None:
        """Go on until the interval is as tight as was asked, or the time or the work is used up."""
        self._raise_rate(self._work_left, True)

    def expected_hits(self, share: float | None = None) -> float:
        """What ``finish`` would find if the sought side has this share, or else the one seen."""
        if not self._finished:
            return 0.0
        last = self._finished[-1]
        found = last.found if share is None else share * last.rate
        return found * max(self._affordable_growth(self._work_left()), 1)

    @property
    def done(self) -> bool:
        """Whether a higher rate has nothing to add."""
        if not self._finished:
            return False
        last = self._finished[-1]
        if not last.findings.trials or last.found > MOST_FOUND or last.rate >= HIGHEST_RATE:
            return True
        return last.findings.light > 0 and self._accurate(last)

    def estimate(self) -> Estimate | None:
        """The answer of the last finished round, if there is one."""
        run, good = self._run, self._sampler.good
        if not self._finished:
            return None
        last, side = self._finished[-1], "good" if good else "bad"
        if not last.findings.trials:
            reason = f"the search found that no policy is {side}"
            return run.certain("stratified", self._tau, Fraction(0 if good else 1), reason)

        with summing_up():
            low, high = self._interval(last)
            finished = run.exhaustive or self.done
        share = min(last.found / Fraction(last.rate), Fraction(1))
        rate = decimal_text(Fraction(last.rate), 2)
        note = (
            f"the search stood for {rate} random policies, of which it drew {last.findings.draws:,}"
        )
        return run.answer(
            "stratified",
            self._tau,
            gpd=share if good else 1 - share,
            gpd_interval=(low, high) if good else (1 - high, 1 - low),
            guaranteed=True,
            samples=sum(each.findings.draws for each in self._finished),
            notes=(note,) if finished else (note, LONGER),
        )

    def _interval(self, last: Round) -> tuple[Fraction, Fraction]:
        """The interval for the sought share, which misses with chance at most the round's delta."""
        certain, rounding = last.findings.certain, self._sampler.rounding
        low, high = mean_interval(last.findings.hits, last.delta)
        error = last.findings.trials * rounding
        least, most = certain + max(low - error, Fraction(0)), certain + high + error
        rate = Fraction(last.rate)
        low, high = least / (rate * (1 + rounding)), most / (rate * (1 - rounding))
        return min(low, 1 - rounding), min(high, Fraction(1))

    def _accurate(self, last: Round) -> bool:
        """Whether the round's estimate is within a factor 1 +- epsilon of all of its interval."""
        if last.found * self._epsilon < 1 + math.sqrt(last.findings.hits):
            return False  # It is so far off that the interval need not be found.
        low, high = self._interval(last)
        share = last.found / Fraction(last.rate)
        return (1 - self._epsilon) * high <= share <= (1 + self._epsilon) * low

    def _raise_rate(self, work_left: Callable[[], float], final: bool) -> None:
        """Run rounds while there is work left. If it is ``final``, one gets most of delta."""
        with until_stopped(), sampling("stratified", forecast=False) as advance:
            while not self.done:
                advance(0 if current().limited else min(self._spent / WORK, 1))
                rate, last = FIRST_RATE, False
                if self._finished:
                    growth, last = self._next_growth(work_left(), final)
                    if growth < LEAST_GROWTH:
                        return
                    rate = min(self._finished[-1].rate * growth, HIGHEST_RATE)
                if not self._round(rate, LAST_SHARE if last else OTHER_SHARE):
                    return

    def _round(self, rate: float, share: Fraction) -> bool:
        """Run a round with a share of the unspent delta. Say whether it finished."""
        delta = share * self._unspent
        self._unspent -= delta
        stream = int(self._streams.integers(2**64, dtype=np.uint64))
        most_work = math.inf if current().limited else 2 * WORK - self._spent
        began = now()
        findings = self._sampler.round(rate, stream, self._run.workers, most_work)
        if findings:
            self._finished.append(Round(rate, delta, findings, now() - began))
        return findings is not None

    def _next_growth(self, work: float, final: bool) -> tuple[float, bool]:
        """The factor by which to raise the rate, and whether that round should be the last."""
        found, affordable = self._finished[-1].found, self._affordable_growth(work)
        if not self._finished[-1].findings.light:  # A higher rate takes no more work.
            return 2 * MOST_FOUND / found, True
        if found < TELLING:
            needed = math.inf
            growth = min(2 * TELLING / (found + 0.5), MOST_GROWTH)
        else:
            needed = self._needed_growth()
            if needed <= min(affordable, MOST_GROWTH):
                return max(needed, LEAST_GROWTH), True
            growth = min(needed / LAST_GROWTH, MOST_GROWTH)
        if self._affordable_growth(work / (2 * LAST_WORK)) <= 1:
            return min(affordable, needed), final
        return max(min(growth, self._affordable_growth(work / LAST_WORK)), LEAST_GROWTH), False

    def _needed_growth(self) -> float:
        """The growth that should give the accuracy, by the normal approximation and a margin."""
        last = self._finished[-1]
        deviations = -NormalDist().inv_cdf(max(float(LAST_SHARE * self._unspent / 2), 1e-300))
        epsilon = float(self._epsilon / (1 + self._epsilon))
        scatter = math.sqrt(last.findings.hits + 1)
        error = deviations * scatter / last.found  # It falls as the root of the growth.
        luck = last.found / (last.found - scatter)  # The last round may have found too many.
        return (error / epsilon) ** 2 * luck * (1 + epsilon)

    def _affordable_growth(self, work: float) -> float:
        """How far the rate can rise within so much work, if work goes on growing as a power."""
        last, power = self._finished[-1], 1.0
        if len(self._finished) > 1:
            before = self._finished[-2]
            more_work = math.log((1 + last.findings.work) / (1 + before.findings.work))
            margin = LARGE_MARGIN if last.findings.hits >= MANY_HITS else SMALL_MARGIN
            power = min(max(more_work / math.log(last.rate / before.rate) + margin, 0.4), 1)
        return float(min(USABLE * max(work, 0) / (1 + last.findings.work), 1e12) ** (1 / power))

    def _work_left(self) -> float:
        if self._deadline.limited:
            return self._work_in(self._deadline.left)
        return WORK - self._spent

    def _work_in(self, seconds: float) -> float:
        """The work that fits in so long, at the pace of the last round."""
        last = self._finished[-1]
        pace = last.findings.work / max(last.seconds, 1e-6)
        if last.findings.work < TIMED_WORK:
            pace = max(pace, ASSUMED_PACE)
        return pace * seconds

    @property
    def _spent(self) -> int:
        return sum(each.findings.work for each in self._finished)
