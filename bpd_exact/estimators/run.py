"""What every estimator is given besides the model: accuracy and randomness.

Time belongs to the deadline in force. Sampling that it stops ends ``until_stopped``, and the
estimator goes on to say what its samples show.
"""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from bpd_exact.numbers.numerals import brief_text
from bpd_exact.numbers.rationals import Number, exact
from bpd_exact.results.estimate import Estimate
from bpd_exact.runtime.deadline import check, current, now, stage
from bpd_exact.runtime.errors import BPDError, LimitExceeded, LongCountWarning
from bpd_exact.runtime.workers import Workers

MAX_SAMPLES = 10**10
UNSAMPLED = "stopped before any policy was sampled"
STREAMS = ("additive", "pilot", "stratified", "rare")
LONGER = "stopped short of the accuracy asked; a longer time limit gives more"
FORECAST_AFTER, LONG = 5, 120  # Seconds.
SMALLEST = Fraction(1, 10**100)  # For epsilon and delta, whose squares must fit a float.


@dataclass
class Run:
    epsilon: Fraction | None  # None stands for the method's default.
    delta: Fraction
    samples: int | None
    seed: int
    workers: Workers
    exhaustive: bool = False  # Whether to go on until the time limit, whatever the accuracy.

    @classmethod
    def of(
        cls, epsilon: Number | None, delta: Number, samples: int | None, seed: int, workers: Workers
    ) -> "Run":
        """Check a user's options."""
        if not isinstance(seed, int) or seed < 0:
            raise BPDError(f"seed is {seed!r}; it must be a whole number, 0 or more")
        if samples is not None and (not isinstance(samples, int) or samples < 1):
            raise BPDError(f"samples is {samples!r}; it must be a whole number, 1 or more")
        if samples is not None and epsilon is not None:
            raise BPDError("give epsilon or samples, not both: each decides the other")
        accuracy = None if epsilon is None else _proportion(epsilon, "epsilon")
        return cls(accuracy, _proportion(delta, "delta"), samples, seed, workers)

    def stream(self, purpose: str) -> list[int]:
        """A seed for NumPy, whose random numbers are independent of those for other purposes."""
        return [1 + STREAMS.index(purpose), self.seed]

    def affordable(self, samples: int) -> int:
        """Refuse a number of samples that would never be reached."""
        if samples > MAX_SAMPLES and not current().limited:
            raise LimitExceeded(
                f"this needs {brief_text(samples, 15)} samples, past the limit of "
                f"{MAX_SAMPLES:,}; ask for less accuracy, or give a time limit"
            )
        return samples

    def answer(self, method: str, tau: Fraction, **fields: Any) -> Estimate:
        return Estimate(tau=tau, method=method, seed=self.seed, confidence=1 - self.delta, **fields)

    def certain(self, method: str, tau: Fraction, gpd: Fraction, reason: str) -> Estimate:
        """An answer that was proved, without sampling."""
        return self.answer(
            method,
            tau,
            gpd=gpd,
            gpd_interval=(gpd, gpd),
            guaranteed=True,
            samples=0,
            notes=(reason,),
        )

    def unknown(self, method: str, tau: Fraction) -> Estimate:
        """The answer when the deadline leaves nothing to go by."""
        return self.answer(
            method,
            tau,
            gpd=Fraction(0),
            gpd_interval=(Fraction(0), Fraction(1)),
            guaranteed=False,
            samples=0,
            notes=(UNSAMPLED,),
        )


@contextlib.contextmanager
def until_stopped() -> Iterator[None]:
    """A block that the time limit or Ctrl-C may end early."""
    try:
        yield
    except KeyboardInterrupt:
        if not current().over:  # It came from a signal handler of the caller's.
            current().stop("Ctrl-C")


def summing_up() -> contextlib.AbstractContextManager[object]:
    """The short step from samples to an interval, which nothing may cut."""
    return stage("finding the interval", polled=True)


@contextlib.contextmanager
def sampling(method: str, forecast: bool = True) -> Iterator[Callable[[float], None]]:
    """A stage that reports its share done to the function that it gets, which may stop it."""
    deadline = current()
    forecast, allowed = forecast and not deadline.limited, deadline.left
    first: tuple[float, float] | None = None

    def advance(done: float) -> None:
        nonlocal forecast, first
        check()
        if forecast and done:  # The pace is timed from here, after any setting up.
            first = first or (now(), done)
            spent, gained = now() - first[0], done - first[1]
            if spent > FORECAST_AFTER and gained:
                forecast = False
                _warn_if_long(method, spent / gained)
        this.done = max(done, 1 - deadline.left / allowed) if deadline.limited else done

    with stage(f"sampling by the {method} method") as this:
        yield advance


def _warn_if_long(method: str, seconds: float) -> None:
    if seconds > LONG:
        warnings.warn(
            f"the {method} estimate will take about {seconds / 60:,.0f} minutes; a larger epsilon "
            "or a time limit makes it quicker",
            LongCountWarning,
            stacklevel=2,
        )


def _proportion(number: Number, name: str) -> Fraction:
    share = exact(number, name)
    if not SMALLEST <= share < 1:
        raise BPDError(f"{name} is {brief_text(share)}; it must be at least 1e-100 and below 1")
    return share
