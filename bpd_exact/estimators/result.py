"""The answer of an estimator."""

import math
from dataclasses import dataclass
from fractions import Fraction

from bpd_exact.rationals import brief_text, decimal_text

DIGITS = 4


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


def log10(share: Fraction) -> float:
    return math.log10(share.numerator) - math.log10(share.denominator) if share else -math.inf


def share_text(share: Fraction, interval: tuple[Fraction, Fraction], exact: bool) -> str:
    """Write an estimated GPD or BPD. A share of 0 or 1 that is not exact becomes a bound.

    >>> share_text(Fraction(1, 3), (Fraction(1, 7), Fraction(5, 9)), exact=False)
    '0.3333 (0.1428 to 0.5556)'
    >>> share_text(Fraction(1), (1 - Fraction(1, 3000), Fraction(1)), exact=False)
    'at least 1 - 0.0003334'
    """
    low, high = (_density_text(end) for end in widened(interval))
    if exact:
        return _density_text(shortened(share))
    if interval[1] - interval[0] == 1 and share in (0, 1):
        return "unknown"
    if share in (0, 1):
        return f"at least {low}" if share else f"at most {high}"
    return f"{_density_text(shortened(share))} ({low} to {high})"


def standing_text(estimate: Estimate) -> str:
    """What kind of answer this is."""
    if estimate.exact:
        return f"{estimate.method}, exact"
    confidence = decimal_text(100 * estimate.confidence, 15)
    promise = "guaranteed" if estimate.guaranteed else "not guaranteed"
    doubt = "" if estimate.trusted else ", not to be trusted"
    return f"{estimate.method}, {confidence}% confidence, {promise}{doubt}"


def widened(interval: tuple[Fraction, Fraction]) -> tuple[Fraction, Fraction]:
    """Round outwards, as ``shortened`` rounds to the nearest."""
    (low, step), (high, other) = ((end, _last_digit(end)) for end in interval)
    return math.floor(low / step) * step, math.ceil(high / other) * other


def shortened(share: Fraction) -> Fraction:
    """Round so that the smaller of the share and its complement has DIGITS digits."""
    step = _last_digit(share)
    return round(share / step) * step


def _last_digit(share: Fraction) -> Fraction:
    return Fraction(10) ** (math.floor(log10(min(share, 1 - share) or Fraction(1))) + 1 - DIGITS)


def _density_text(share: Fraction) -> str:
    if 0 < 1 - share < Fraction(1, 1000):
        return f"1 - {decimal_text(1 - share, DIGITS + 1)}"
    return decimal_text(share, 2 * DIGITS)
