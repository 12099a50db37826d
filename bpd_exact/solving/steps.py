"""Exact values over a horizon, by backward induction."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.model.coupled import Coupled, within
from bpd_exact.model.system import ONE, Row, System
from bpd_exact.runtime.deadline import check

SHORT_HORIZON = 50  # Up to here, fractions stay short enough to reduce at every step.
LONGEST_UNIT = 2**256  # A greater common denominator of the moves saves no time.


class TimedOptimum(NamedTuple):
    """The best or worst start value over a horizon, and a timed policy that has it."""

    value: fmpq
    picks: list[list[int]]  # [step][state]: a row.


def horizon_value(coupled: Coupled, system: System, best: bool = True) -> fmpq:
    """The best or worst start value, if each state picks a row of ``system`` at each step.

    ``system`` is the relaxed system of ``coupled``, perhaps with fewer rows.
    """
    if coupled.horizon and not coupled.layered:
        return timed_optimum(system, coupled.horizon, coupled.final, best).value
    extreme = max if best else min
    values = list(coupled.final)
    for state in reversed(within(system, None)):
        check()
        values[state] = extreme(row.finite_value(values) for row in system.rows[state])
    return system.start.finite_value(values)


def timed_optimum(system: System, horizon: int, final: Sequence[fmpq], best: bool) -> TimedOptimum:
    """Solve for ``horizon`` steps, after which each state pays its entry of ``final``.

    With k steps left, values are held multiplied by unit^k. Any positive unit is right, and a
    common denominator of the moves saves reducing long fractions.
    """
    # States that are further away keep wrong values, but the start's value never rests on those.
    rows = {state: system.rows[state] for state in within(system, horizon - 1)}
    unit = 1
    if horizon > SHORT_HORIZON:
        unit = _common_denominator(row for some in rows.values() for row in some)
    if unit > 1:
        rows = {state: [_scaled(row, unit) for row in some] for state, some in rows.items()}

    extreme = max if best else min
    values = list(final)
    scale = ONE
    picks: list[list[int]] = []  # From the last step backwards.
    changed = True
    while changed and len(picks) < horizon:
        later = values
        changed = False
        scale *= unit
        values = [value * unit for value in later] if unit > 1 else later.copy()
        picks.append([0] * len(values))
        for state, some in rows.items():
            check()
            options = [
                sum((weight * later[t] for t, weight in row.moves.items()), scale * row.reward)
                for row in some
            ]
            found = extreme(options)
            if not changed and found != values[state]:
                changed = True
            values[state] = found
            picks[-1][state] = options.index(found)
    picks += [picks[-1]] * (horizon - len(picks))  # Once no value changes, no pick does.
    start = system.start._replace(reward=scale * system.start.reward)
    return TimedOptimum(start.finite_value(values) / scale, picks[::-1])


def _common_denominator(rows: Iterable[Row]) -> int:
    """The least common denominator of the moves, or 1 if that is too long to help."""
    unit = 1
    for denominator in {int(weight.q) for row in rows for weight in row.moves.values()}:
        unit = math.lcm(unit, denominator)
        if unit > LONGEST_UNIT:
            return 1
    return unit


def _scaled(row: Row, unit: int) -> Row:
    return row._replace(moves={state: weight * unit for state, weight in row.moves.items()})
