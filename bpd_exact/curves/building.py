"""Choose the thresholds of a curve, and count at them."""

import math
import random
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from bpd_exact.counting import count_many
from bpd_exact.curves.result import Curve, checked_span
from bpd_exact.engine.distribution import distribution, independent_parts
from bpd_exact.engine.reduction import reduce
from bpd_exact.errors import BPDError, LimitExceeded
from bpd_exact.measures.extremes import extremes, solves_quickly
from bpd_exact.model import MDP
from bpd_exact.output.numbers import round_down
from bpd_exact.rationals import Number, from_flint
from bpd_exact.results import Count
from bpd_exact.solving.numbering import system_of
from bpd_exact.solving.system import System

STEPS, MAX_STEPS = 12, 10_000
VALUE_LIMIT = 300_000
PROBES = 32

Span = tuple[Fraction, Fraction]


def curve(
    mdp: MDP,
    *,
    steps: int = STEPS,
    span: tuple[Number, Number] | None = None,
    all_values: bool = False,
    limit: int = VALUE_LIMIT,
    label: str = "",
    **work: Any,
) -> Curve:
    """BPD at ``steps`` + 1 evenly spaced thresholds, or with ``all_values`` at every value.

    ``span`` is the range of tau, by default from the worst value to the best. ``work`` holds the
    options of ``count_many``, such as ``time_limit``. With ``all_values`` the work is instead
    bounded by ``limit``, the number of values to work out, past which ``LimitExceeded`` is raised.

    >>> mdp = MDP([("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 3)], gamma=0.9, start="s")
    >>> whole = curve(mdp, all_values=True)
    >>> whole, whole.cumulative
    (<Curve: 2 thresholds from 3 to 10 (exact)>, Fraction(7, 2))
    """
    ends = checked_span(span) if span else None
    if not all_values:
        counts: Sequence[Count] = count_many(mdp, spaced(ends or value_span([mdp]), steps), **work)
    elif work:
        raise BPDError(f"all_values takes no {', '.join(work)}; its work is bounded by limit")
    else:
        counts = every_value(mdp, ends, limit)
    return Curve(counts, label=label, span=ends)


def spaced(span: Span, steps: int) -> list[Fraction]:
    if not 1 <= steps <= MAX_STEPS:
        raise BPDError(f"steps is {steps}; it must lie between 1 and {MAX_STEPS:,}")
    low, high = span
    return [low + (high - low) * k / steps for k in range(steps + 1)] if low < high else [low]


def value_span(mdps: Iterable[MDP]) -> Span:
    """From the worst value of any model to the best. A large model's are rounded outwards."""
    ends = []
    for mdp in mdps:
        worst, best = extremes(mdp, solves_quickly(mdp))
        for name, extreme, sign in (("worst", worst, 1), ("best", best, -1)):
            end = extreme.bounds[sign < 0]
            if isinstance(end, float):
                raise BPDError(f"the {name} value is infinite; give a range of tau (--range LO HI)")
            ends.append(sign * round_down(sign * end, 6) if extreme.value is None else end)
    return min(ends), max(ends)


def every_value(mdp: MDP, span: Span | None, limit: int) -> list[Count]:
    """The count at each finite value or, given a span, at its ends and the values between."""
    system = system_of(mdp)
    hopeless = any(_branches_past(part, limit) for part in independent_parts(reduce(system).system))
    policies = None if hopeless else distribution(system, limit)
    if policies is None:
        raise LimitExceeded(
            f"listing every value would pass the limit of {limit:,} values to work out; "
            "use a grid of thresholds (--steps), or raise the limit (--limit)"
        )
    below = policies.get(None, 0) if system.endless < 0 else 0
    values = [(from_flint(v), policies[v]) for v in sorted(v for v in policies if v is not None)]
    if span:
        values = sorted((dict.fromkeys(span, 0) | dict(values)).items())
    elif not values:
        raise BPDError("every value is infinite; give a range of tau (--range LO HI)")
    counts = []
    for tau, equal in values:
        if not span or span[0] <= tau <= span[1]:
            counts.append(Count(tau, below, equal, mdp.policies - below - equal, method="values"))
        below += equal
    return counts


def _branches_past(system: System, limit: int) -> bool:
    """Whether random policies show at once that there are far more than ``limit`` behaviours.

    If there are at most ``limit``, those with a chance below 1 / (4 limit) have at most a quarter
    of the chance together. So all the probes meet one of them with probability at most 4^-PROBES.
    """
    generator = random.Random(0)
    for _ in range(PROBES):
        reached, seen = list(system.start.moves), set(system.start.moves)
        for state in reached:
            fresh = generator.choice(system.rows[state]).moves.keys() - seen
            reached += sorted(fresh)
            seen |= fresh
        if math.prod(len(system.rows[state]) for state in reached) <= 4 * limit:
            return False
    return True
