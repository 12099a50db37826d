"""A first small sample, which shows which side is rare and so which method suits."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.estimators.draws import sampled_ranks
from bpd_exact.estimators.intervals import binomial_interval
from bpd_exact.estimators.run import Run, summing_up, until_stopped
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import System
from bpd_exact.results.estimate import Estimate
from bpd_exact.runtime.deadline import current, stage
from bpd_exact.runtime.workers import Workers
from bpd_exact.solving.completion import Optimum, optimum

PILOT_SIZE = 200
COMMON = Fraction(1, 50)  # A side is common if it has more of the pilot sample than this.
PILOT_TIME = 0.25  # The most that it takes of the time left.


class Pilot(NamedTuple):
    """How many trial policies fell on each side of ``tau``."""

    tau: Fraction
    good: int
    bad: int

    @property
    def complete(self) -> bool:
        return self.good + self.bad == PILOT_SIZE

    @property
    def good_is_rarer(self) -> bool:
        return self.good <= self.bad

    @property
    def both_common(self) -> bool:
        return min(self.good, self.bad) > COMMON * (self.good + self.bad)

    def __str__(self) -> str:
        return f"{self.good} of {self.good + self.bad} trial policies were good"

    def estimate(self, method: str, run: Run, *notes: str) -> Estimate:
        """The answer of a method that found nothing more. The clock may have chosen its size."""
        drawn = self.good + self.bad
        with summing_up():
            interval = binomial_interval(self.good, drawn, run.delta)
        gpd = Fraction(self.good, drawn or 1)
        return run.answer(
            method,
            self.tau,
            gpd=gpd,
            gpd_interval=interval,
            guaranteed=False,
            samples=0,
            notes=notes,
        )


def draw_pilots(system: System | Coupled, taus: Sequence[Fraction], run: Run) -> list[Pilot]:
    """Place one set of trial policies at each of the rising ``taus``. No estimate uses them."""
    ranks: list[int] = []
    deadline = current()
    reserve = None
    with until_stopped(), stage("drawing trial policies") as drawing:
        for some in sampled_ranks(system, taus, PILOT_SIZE, run.stream("pilot"), Workers()):
            if reserve is None:  # The time for setting up does not count.
                reserve = (1 - PILOT_TIME) * deadline.left
            ranks += some.tolist()
            drawing.done = len(ranks) / PILOT_SIZE
            if deadline.over or deadline.left < reserve:
                break
    goods = [sum(rank > i for rank in ranks) for i in range(len(taus))]
    return [Pilot(tau, good, len(ranks) - good) for tau, good in zip(taus, goods, strict=True)]


def if_one_side_is_empty(system: System, pilot: Pilot, method: str, run: Run) -> Estimate | None:
    """The exact answer, if a side that the pilot missed holds no policy at all."""
    if not pilot.good and not _exceeds(system, pilot.tau, best=True):
        return run.certain(method, pilot.tau, Fraction(0), "even the best policy is not good")
    if not pilot.bad and _exceeds(system, pilot.tau, best=False):
        return run.certain(method, pilot.tau, Fraction(1), "even the worst policy is good")
    return None


def _exceeds(system: System, tau: Fraction, *, best: bool) -> bool:
    """Whether the best value, or else the worst, exceeds tau. The answer is proved."""

    def decisive(found: Optimum) -> bool:
        return (system.public(found.low) > tau) == (system.public(found.high) > tau)

    with stage(f"finding the {'best' if best else 'worst'} value"):
        return system.public(optimum(system, best, enough=decisive).low) > tau
