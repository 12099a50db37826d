"""What a curve shows at one threshold, whether it was counted or estimated."""

from fractions import Fraction
from typing import NamedTuple

from bpd_exact.numbers.numerals import densities_text, density_text
from bpd_exact.results.count import Count
from bpd_exact.results.estimate import Estimate, standing_text

EXACT, BOUNDS = "exact", "proved bounds"


class Point(NamedTuple):
    """BPD at ``tau`` is ``bpd``, if that is given, and lies in [low, high].

    ``answer`` says whether that is exact, proved bounds or an estimate.
    """

    tau: Fraction
    bpd: Fraction | None
    low: Fraction
    high: Fraction
    answer: str


def point_of(result: Count | Estimate) -> Point:
    if isinstance(result, Count):
        return Point(result.tau, result.bpd, *result.bpd_bounds, EXACT if result.exact else BOUNDS)
    answer = EXACT if result.exact else f"estimate: {standing_text(result)}"
    bpd = None if result.bound_only else result.bpd
    return Point(result.tau, bpd, *result.bpd_interval, answer)


def attached_estimate(result: Count | Estimate) -> Estimate | None:
    """The estimate that came with an undecided count."""
    return result.estimate if isinstance(result, Count) else None


def bpd_text(point: Point) -> str:
    bounds = densities_text(point.low, point.high)
    if point.bpd is None or point.answer == EXACT:
        return bounds
    return f"~{density_text(point.bpd)} {bounds}"
