"""The least value at which BPD reaches a given share."""

import contextlib
import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

from bpd_exact.engine.count import table_bytes
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.engine.timed import timed_distribution
from bpd_exact.explaining.ranks import Ranks
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.numerals import brief_text
from bpd_exact.numbers.rationals import Number, Value, exact, from_flint
from bpd_exact.numbers.units import REWARDS
from bpd_exact.output.values import quantile_text
from bpd_exact.runtime.deadline import Deadline, Stopped, current, stage
from bpd_exact.runtime.errors import BPDError, Interrupted

LISTED_VALUES = 100_000  # The most distinct values of timed policies that are listed.


@dataclass(frozen=True, repr=False)
class Quantile:
    """Proved ``tau_bounds`` on the least value whose BPD is at least ``asked``."""

    asked: Fraction
    tau_bounds: tuple[Value, Value]

    @property
    def tau(self) -> Value | None:
        """The exact value, or None if the bounds differ."""
        return self.tau_bounds[0] if self.exact else None

    @property
    def exact(self) -> bool:
        return self.tau_bounds[0] == self.tau_bounds[1]

    def __repr__(self) -> str:
        return f"<Quantile at BPD {brief_text(self.asked)}: {quantile_text(self, REWARDS)}>"


def quantile(
    mdp: Model,
    bpd: Number,
    *,
    time_limit: float | None = None,
    jobs: int | None = None,
    memory_limit: float | None = None,
) -> Quantile:
    """The least value tau with BPD(tau) >= ``bpd``, which is above 0 and at most 1.

    After ``time_limit`` seconds the result is proved bounds. The other options are ``count``'s.

    >>> from bpd_exact import MDP
    >>> bandit = MDP([("s", arm, "s", 1, arm % 3) for arm in range(4)], gamma=0, start="s")
    >>> quantile(bandit, "1/2").tau, quantile(bandit, 0.51)
    (Fraction(0, 1), <Quantile at BPD 51/100: tau 1 (exact)>)
    """
    share = checked_share(bpd, "bpd")
    with Deadline(time_limit) as deadline:
        result = Quantile(share, (-math.inf, math.inf))
        with contextlib.suppress(Stopped):
            (result,) = quantiles(space_of(mdp), [share], jobs, memory_limit)
    if deadline.reason:
        raise Interrupted
    return result


def quantiles(
    space: PolicySpace, shares: Sequence[Fraction], jobs: int | None, memory_limit: float | None
) -> list[Quantile]:
    """The quantile at each share, from all the values if one pass lists them, or else by counts."""
    weights = None
    if space.timed:
        with stage("listing every value"):
            weights = timed_distribution(space, LISTED_VALUES, table_bytes(memory_limit))
    if weights is None:
        with stage("reducing the model"):
            boxes = BoxSpace(space, jobs, memory_limit)
        return _by_counts(boxes, shares)
    values = sorted(weights)
    at_most = list(accumulate(weights[value] for value in values))
    total = at_most[-1]
    found = []
    for share in shares:
        tau = from_flint(values[bisect_left(at_most, share * total)])
        found.append(Quantile(share, (tau, tau)))
    return found


def _by_counts(boxes: BoxSpace, shares: Sequence[Fraction]) -> list[Quantile]:
    """The quantile at each share, by counts that close in on it.

    Each has an even part of the time left, and gains from the counts made for the others.
    """
    ranks = Ranks(boxes)
    wanted = [math.ceil(share * boxes.weights.total) for share in shares]
    for done, rank in enumerate(wanted):
        seconds = current().share(1 / (len(wanted) - done))
        with (
            contextlib.suppress(Stopped),
            Deadline(seconds),
            stage("closing in on the quantile"),
        ):
            ranks.find(rank)
    return [Quantile(q, ranks.bounds(rank)) for q, rank in zip(shares, wanted, strict=True)]


def checked_share(number: Number, place: str) -> Fraction:
    """A number as an exact share above 0 and at most 1. ``place`` names it in the error."""
    share = exact(number, place)
    if not 0 < share <= 1:
        raise BPDError(f"{place} is {brief_text(share)}; it must be above 0 and at most 1")
    return share
