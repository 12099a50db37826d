"""The answer of an estimator."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.numbers.numerals import brief_text, decimal_text, share_text
from bpd_exact.numbers.rounding import log10

TIGHT = 2  # A guaranteed interval is quoted if its ends are within this factor, on the rarer side.


@dataclass(frozen=True, repr=False, kw_only=True)
class Estimate:
    """An estimate of GPD, the share of policies worth more than ``tau``.

    The numbers are fractions, so that 1e-400 and 1 - 1e-400 survive. ``gpd_interval`` holds GPD
    with probability ``confidence``: provably if ``guaranteed``, and otherwise approximately.
    ``trusted`` is false if the run itself gave reason to doubt that, and ``notes`` says why.
    """

    tau: Fraction
    gpd: Fraction
    gpd_interval: tuple[Fraction, Fraction]
    confidence: Fraction
    guaranteed: bool
    method: str
    seed: int
    samples: int
    trusted: bool = True
    notes: tuple[str, ...] = ()
    _guaranteed_interval: tuple[Fraction, Fraction] | None = None  # Around one that is not.

    @property
    def guaranteed_interval(self) -> tuple[Fraction, Fraction] | None:
        """An interval that provably holds GPD with probability ``confidence``, if there is one."""
        return self.gpd_interval if self.guaranteed else self._guaranteed_interval

    @property
    def bpd(self) -> Fraction:
        return 1 - self.gpd

    @property
    def bpd_interval(self) -> tuple[Fraction, Fraction]:
        return 1 - self.gpd_interval[1], 1 - self.gpd_interval[0]

    @property
    def log10_gpd(self) -> float:
        return log10(self.gpd)

    @property
    def exact(self) -> bool:
        """Whether GPD was proved to be ``gpd``, as when no policy is good."""
        return self.guaranteed and self.gpd_interval[0] == self.gpd_interval[1]

    @property
    def bound_only(self) -> bool:
        """Whether one side was never seen. Then ``gpd`` is 0 or 1, and only the interval counts."""
        return self.gpd in (0, 1) and not self.exact

    def __repr__(self) -> str:
        answer = share_text(self.gpd, self.gpd_interval, self.exact)
        return f"<Estimate at tau {brief_text(self.tau)}: GPD {answer}; {standing_text(self)}>"


def cut_to(estimate: Estimate, bounds: tuple[Fraction, Fraction]) -> Estimate | None:
    """Narrow an estimate's interval to bounds that hold GPD, or give None if it misses them.

    A point value is never moved, and the interval is not cut past it.
    """
    if estimate.exact:
        return estimate
    low = max(estimate.gpd_interval[0], bounds[0])
    high = min(estimate.gpd_interval[1], bounds[1])
    if low > high or (low == high and estimate.guaranteed):  # That must not pass for exact.
        return None
    if not estimate.bound_only and estimate.gpd < low:
        low = estimate.gpd_interval[0]
    if not estimate.bound_only and estimate.gpd > high:
        high = estimate.gpd_interval[1]
    return replace(estimate, gpd_interval=(low, high))


class Candidates(NamedTuple):
    """An estimate, and perhaps an unguaranteed one that was made because it is wide."""

    first: Estimate
    unguaranteed: Estimate | None = None

    def best(self) -> Estimate:
        """The one to quote: the first, unless that is wide and holds the other's point value."""
        first, other = self
        low, high = first.gpd_interval
        tight = high <= TIGHT * low and 1 - low <= TIGHT * (1 - high)
        if tight or other is None or other.bound_only or not low <= other.gpd <= high:
            return first
        cut = cut_to(other, (low, high)) or other
        return replace(cut, _guaranteed_interval=first.guaranteed_interval)

    def beside(self, bounds: tuple[Fraction, Fraction]) -> Estimate | None:
        """The one to quote beside proved bounds, or None if sampling adds nothing to them."""
        first = cut_to(self.first, bounds)
        if first is None:
            return None
        best = Candidates(first, self.unguaranteed).best()
        low, high = best.gpd_interval
        has_point = not best.bound_only and bounds[0] <= best.gpd <= bounds[1]
        return best if has_point or high - low < bounds[1] - bounds[0] else None


def standing_text(estimate: Estimate) -> str:
    """What kind of answer this is."""
    if estimate.exact:
        return f"{estimate.method}, exact"
    confidence = decimal_text(100 * estimate.confidence, 15)
    promise = "guaranteed" if estimate.guaranteed else "not guaranteed"
    doubt = "" if estimate.trusted else ", not to be trusted"
    return f"{estimate.method}, {confidence}% confidence, {promise}{doubt}"
