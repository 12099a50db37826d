"""Whether a system fits floats, and the error bound if it does (docs/internals/error-bound.md)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.methods.kernel import MOST_STATES
from bpd_exact.model.system import ONE, ZERO, Row, System, SystemValue
from bpd_exact.numbers.rationals import nearest
from bpd_exact.solving.completion import Optimum
from bpd_exact.solving.optimise import maximise

UNIT_ROUNDOFF = fmpq(1, 2**53)
LEAST_PATH = fmpq(1, 2**900)  # The least probability of a path, so that none underflows.
LEAST_LOSING_PATH = fmpq(1, 2**400)  # The same, and the least loss, where -inf is a value.
GREATEST_VALUE = fmpq(2**300)
UNDERFLOW = fmpq(1, 2**140)  # All that underflow can add to a value.

# Switches subtract, so their error bound needs small boxes whose every row may well stop.
SWITCHED_STATES, SWITCHED_STOP = 12, fmpq(1, 128)
# Of the range of values. A larger error would cost more in exact solves than switches save.
SWITCHED_ERROR = fmpq(1, 2**26)


class Window(NamedTuple):
    """Floats within ``low`` to ``high`` are too near to ``thresholds`` to be placed among them."""

    low: fmpq
    high: fmpq
    thresholds: range
    decisive: bool  # No value but its one threshold can come this near.


class Precision(NamedTuple):
    """The numbers under which the kernel's floats prove what they report."""

    unit: fmpq  # The kernel's rewards and values, and the fields below, are in this unit.
    limit: fmpq  # No finite bound on a value is larger in size.
    slack: fmpq  # Added to each bound, to cover all rounding.
    windows: list[Window]
    switching: bool  # Whether the windows allow for the error of enumerating by switches.


def precision(
    system: System, thresholds: Sequence[fmpq], best: Optimum, worst: Optimum
) -> Precision | None:
    """The error bound for a system with no loop that gains, or None if it does not fit floats."""
    if len(system.rows) > MOST_STATES:
        return None
    groups = [[system.start], *system.rows]
    rewards = [row.reward for rows in groups for row in rows]
    unit = max(map(abs, rewards)) or ONE
    least_allowed = LEAST_LOSING_PATH if system.endless else LEAST_PATH
    if _least_path(groups) < least_allowed:
        return None
    if system.endless and min(abs(r) for r in rewards if r) < LEAST_LOSING_PATH * unit:
        return None

    # No policy's gains and losses both exceed ``cancelling``.
    cancelling = ZERO
    if min(rewards) < 0 < max(rewards):
        cancelling = _greatest_gain(system) / unit
    taus = [tau / unit for tau in thresholds]
    extremes = [best.low, worst.low, *best.values, *worst.values]
    limit = max(ONE, cancelling, *(abs(value) / unit for value in extremes if value is not None))
    if system.endless:  # Finite values can lie below every finite extreme.
        limit = 8 * max(limit, *map(abs, taus))
    limit *= fmpq(9, 8)
    if limit > GREATEST_VALUE:
        return None

    states = len(system.rows)
    epsilon = 4 * (states + 1) ** 2 * (states + 6) * UNIT_ROUNDOFF
    slack = 16 * epsilon * limit
    added = _switching_error(system, best.low, worst.low)
    absolute = UNDERFLOW + (added or ZERO) / unit
    denominator = _denominator(groups) * unit
    windows: list[Window] = []
    for i, tau in enumerate(taus):
        centre = max(-2 * limit, min(tau, 2 * limit))  # No finite value lies further out.
        # The slack is not needed for soundness. It lets the bounds of a tied box fall inside.
        radius = 2 * epsilon * (abs(centre) + 2 * cancelling) + absolute + 8 * slack
        decisive = 4 * radius * denominator * thresholds[i].q < 1
        window = Window(centre - radius, centre + radius, range(i, i + 1), decisive)
        if windows and window.low <= windows[-1].high + slack:
            joined = windows.pop()
            window = Window(joined.low, window.high, range(joined.thresholds[0], i + 1), False)
        windows.append(window)
    return Precision(unit, limit, slack, windows, switching=added is not None)


def rounded_up(number: fmpq) -> float:
    """A float that is at least the number."""
    return math.nextafter(nearest(number), math.inf)


def _switching_error(system: System, best: SystemValue, worst: SystemValue) -> fmpq | None:
    """Theorem 2: what switches add to the error of a value, or None if they should not be used."""
    rows = [row for some in system.rows for row in some]
    stop = min((row.stop for row in rows), default=ONE)
    if stop < SWITCHED_STOP or best is None or worst is None:
        return None
    height = abs(system.start.reward) + max((abs(r.reward) / r.stop for r in rows), default=ZERO)
    error = 2**16 * UNIT_ROUNDOFF * height / stop**2
    return error if error <= SWITCHED_ERROR * (best - worst) else None


def _least_path(groups: Sequence[Sequence[Row]]) -> fmpq:
    """A lower bound on the probability of a path that leaves each state once, and may then stop."""
    moves = (min((w for row in rows for w in row.moves.values()), default=ONE) for rows in groups)
    stop = min((row.stop for rows in groups for row in rows if row.stop), default=ONE)
    return math.prod(moves, start=stop)


def _greatest_gain(system: System) -> fmpq:
    """The most that a policy collects in positive rewards, from any state or from the start."""

    def gain(row: Row) -> Row:
        return row._replace(reward=max(row.reward, ZERO))

    best = maximise(System(gain(system.start), [[gain(r) for r in rows] for rows in system.rows]))
    return max(value for value in (best.start, *best.values) if value is not None)


def _denominator(groups: Sequence[Sequence[Row]]) -> int:
    """A number that no finite value's denominator exceeds, by Cramer's rule."""
    product, common = 1, 1
    for rows in groups:
        clearing = [math.lcm(*(int(weight.q) for weight in row.moves.values())) for row in rows]
        product *= max(clearing)
        cleared = (row.reward * factor for row, factor in zip(rows, clearing, strict=True))
        common = math.lcm(common, *(int(reward.q) for reward in cleared))
    return product * common
