"""Exact changes to a system and its thresholds that let floats settle the commonest ties."""

import math
from collections import Counter
from collections.abc import Sequence

from flint import fmpq

from bpd_exact.model.system import ONE, ZERO, System

FINEST_SPACING = 2**40  # Floats could not tell the multiples of a smaller fraction apart.


def centred(system: System, taus: Sequence[fmpq]) -> tuple[System, list[fmpq]]:
    """Shift and scale all values and thresholds alike, so that no reward is larger than 1.

    Floats see tiny differences only near 0. A policy that wanders among rows that all pay c for
    each unit of stopping is worth nearly c. So a threshold that is such a c goes to 0, or else the
    commonest c does. Values can be shifted only if every policy stops.
    """
    rows = [row for some in system.rows for row in some]
    shift = ZERO
    if rows and system.discounted:
        rates = Counter(row.reward / row.stop for row in rows)
        shift = max([tau for tau in taus if tau in rates] or rates, key=rates.__getitem__)
    scale = max((abs(row.reward - shift * row.stop) for row in rows), default=ZERO) or ONE
    moved = [
        [row._replace(reward=(row.reward - shift * row.stop) / scale) for row in some]
        for some in system.rows
    ]
    # What the start row pays is the same for every policy, so it comes off the thresholds.
    paid = system.start.reward + shift * (ONE - system.start.stop)
    start = system.start._replace(reward=ZERO)
    return System(start, moved, system.endless), [(tau - paid) / scale for tau in taus]


def between_values(
    system: System, horizon: int | None, final: Sequence[fmpq], taus: Sequence[fmpq]
) -> list[fmpq]:
    """Thresholds that the same policies exceed, and with which none ties, if such are known.

    Every finite value is a multiple of one fraction if all moves are certain and undiscounted, or
    if there is a horizon. A threshold may then move halfway between two multiples.
    """
    rows = [row for some in system.rows for row in some]
    step = _common_denominator([weight for row in rows for weight in row.moves.values()])
    if step > 1 and (horizon is None or horizon * math.log2(step) > math.log2(FINEST_SPACING)):
        return list(taus)
    paid = _common_denominator([system.start.reward, *(row.reward for row in rows), *final])
    multiples = step ** (horizon or 1) * paid * _common_denominator([*system.start.moves.values()])
    if multiples > FINEST_SPACING:
        return list(taus)
    return [((tau * multiples).floor() + fmpq(1, 2)) / multiples for tau in taus]


def _common_denominator(numbers: Sequence[fmpq]) -> int:
    """The least common denominator, or some number past FINEST_SPACING if it is larger."""
    common = 1
    for denominator in {int(number.q) for number in numbers}:
        common = math.lcm(common, denominator)
        if common > FINEST_SPACING:
            break
    return common
