"""Rough forecasts of the time that searches still need. A poor one only costs time."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

from bpd_exact.engine.interface import Box, Budget, Search
from bpd_exact.engine.scheduling.ledger import BoxLedger
from bpd_exact.engine.scheduling.rules import TRIAL
from bpd_exact.runtime.deadline import now
from bpd_exact.runtime.tree_size import sampled_levels

DESCENTS = 8  # Their estimates are averaged.
FIRST_WIDTH, WIDTH = 2, 12  # The boxes that a descent keeps at each level.
OVERRUN = 1.0  # Seconds. A shorter round does not discredit a forecast.


class SearchRound(NamedTuple):
    """One round of searching. The shares are of the policies that were open when it began."""

    seconds: float
    settled_share: float
    forecast_before: float | None


def seconds_left(by_descents: float | None, last: SearchRound, searched: float) -> float:
    """Combine the forecast from random descents, if one ended, with the pace of the last round.

    Descents can miss where the work lies. That shows when a round takes far longer than all that
    was forecast to be left, and the pace then counts too.

    >>> seconds_left(3.0, SearchRound(2, 1 / 100, forecast_before=None), searched=4)
    3.0
    >>> seconds_left(3.0, SearchRound(2, 1 / 100, forecast_before=0.5), searched=4)
    198.0
    """
    overrun = False
    if last.forecast_before is not None:
        overrun = last.seconds > max(2 * last.forecast_before, OVERRUN)
    if by_descents is not None and not overrun:
        return by_descents
    if last.settled_share > 0:
        by_pace = last.seconds * (1 - last.settled_share) / last.settled_share
    else:  # One round says little: it may have been spent on a single large box.
        by_pace = TRIAL * searched
    return max(by_descents or 0.0, by_pace)


def seconds_by_descents(
    searches: Sequence[BoxLedger], searched: float, allowed: float
) -> float | None:
    """The time for the splits that are left, at the cost that splits have had so far.

    It takes about ``allowed`` seconds at most, and gives None if a tree is too deep for that.
    """
    remaining = 0.0
    for search in searches:
        splits = splits_left(search.method, search.open, allowed / len(searches))
        if splits is None:
            return None
        remaining += splits
    made = sum(search.splits for search in searches)
    return remaining * searched / max(made, 1)


def splits_left(method: Search, boxes: list[Box], seconds: float) -> float | None:
    """Estimate the splits that the boxes need, or give None if no descent ends in time.

    The first descent is narrow, so as to have some answer. It counts only if it is alone.
    """
    end = now() + seconds
    rng = random.Random(0)
    estimates: list[float] = []
    for width in [FIRST_WIDTH] + [WIDTH] * (DESCENTS - 1):
        splits = _descent(method, boxes, width, rng, end)
        if splits is None:
            break
        estimates.append(splits)
    counted = estimates[1:] or estimates
    return math.fsum(counted) / len(counted) if counted else None


def _descent(
    method: Search, boxes: list[Box], width: int, rng: random.Random, end: float
) -> float | None:
    """One estimate of the splits that the boxes need, or None if the time ``end`` comes first."""

    def expand(level: Sequence[Box]) -> tuple[list[Box], int | None]:
        """The undecided children of some boxes, and the splits made, or None if time is up."""
        children: list[Box] = []
        for box in level:
            left = end - now()
            if left <= 0:
                return [], None
            children += method.work([box], Budget(left, probe=True)).open
        return children, len(level)

    splits = 0.0
    for weight, sampled in sampled_levels(boxes, expand, width, rng):
        if sampled is None:
            return None
        splits += weight * sampled
    return splits
