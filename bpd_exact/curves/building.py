"""Choose the thresholds of a curve, and count at them."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from numbers import Integral
from typing import Any

from bpd_exact.counting.count import count_many
from bpd_exact.curves.moments import Moments
from bpd_exact.curves.result import Curve, checked_span, with_moments
from bpd_exact.engine.count import count_space, possible_values
from bpd_exact.engine.distribution import distribution, independent_parts
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.model.system import System, SystemValue
from bpd_exact.numbers.rationals import Number, Value, from_flint, to_flint
from bpd_exact.numbers.rounding import round_down
from bpd_exact.results.count import Count, in_space
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import (
    Stopped,
    check,
    current,
    giving_up,
    stage,
)
from bpd_exact.runtime.errors import BPDError, Interrupted, LimitExceeded
from bpd_exact.solving.coupled_search import coupled_distribution
from bpd_exact.solving.extremes import extreme, solves_quickly
from bpd_exact.solving.reduction import reduce
from bpd_exact.sources.text import blaming

STEPS, MAX_STEPS = 12, 10_000
VALUE_LIMIT = 300_000
FEW = 5_000  # Listing so many takes no longer than loading a sweep.
PROBES = 32
LOCAL = ("jobs", "memory_limit")  # The options of a count that listing every value takes too.

Span = tuple[Fraction, Fraction]


def curve(
    mdp: Model,
    taus: Iterable[Number] | None = None,
    *,
    steps: int | None = None,
    span: tuple[Number, Number] | None = None,
    all_values: bool = False,
    limit: int = VALUE_LIMIT,
    label: str = "",
    time_limit: float | None = None,
    **work: Any,
) -> Curve:
    """BPD at the thresholds ``taus``, at ``steps`` + 1 evenly spaced ones, or at ``all_values``.

    The default is 12 steps. ``span`` is the range of tau, by default that of ``taus`` or from the
    worst value to the best. ``time_limit`` and ``work`` are the options of ``count_many``.
    ``all_values`` raises ``LimitExceeded`` past ``time_limit``, or after ``limit`` values.

    >>> from bpd_exact import MDP
    >>> mdp = MDP([("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 3)], gamma=0.9, start="s")
    >>> whole = curve(mdp, all_values=True)
    >>> whole, whole.cumulative, whole.mean
    (<Curve: 2 thresholds from 3 to 10 (exact)>, Fraction(7, 2), Fraction(13, 2))
    """
    if (taus is not None) + (steps is not None) + all_values > 1:
        raise BPDError("give only one of taus, steps and all_values")
    ends = None if span is None else checked_span(span)
    if not all_values:
        if taus is None:
            taus = spaced(ends or value_span([mdp]), STEPS if steps is None else steps)
        return Curve(count_many(mdp, taus, time_limit=time_limit, **work), label=label, span=ends)
    if unused := [option for option in work if option not in LOCAL]:
        raise BPDError(f"all_values takes no {', '.join(unused)}")
    with giving_up(time_limit, "listing every value would pass the time limit; use steps or taus"):
        counts, moments = _every_value(space_of(mdp), ends, limit, **work)
        return with_moments(Curve(counts, label=label, span=ends), moments)


def count_each(
    mdps: Sequence[Model], taus: Sequence[Fraction], checkpoint: str | None, **work: Any
) -> Iterator[Sequence[Count]]:
    """Count each model with an even share of the time left, and a checkpoint of its own."""
    for i, mdp in enumerate(mdps):
        own = checkpoint and checkpoint + f".{i + 1}" * (len(mdps) > 1)
        seconds = current().share(1 / (len(mdps) - i))
        try:
            yield count_many(mdp, taus, time_limit=seconds, checkpoint=own, **work)
        except Interrupted as interrupted:
            yield interrupted.counts


def spaced(span: Span, steps: int) -> list[Fraction]:
    if not (isinstance(steps, Integral) and 1 <= steps <= MAX_STEPS):
        raise BPDError(f"steps is {steps!r}; it must be an integer between 1 and {MAX_STEPS:,}")
    low, high = span
    step = (high - low) / int(steps)
    return [low + k * step for k in range(steps + 1)] if step else [low]


def value_span(mdps: Iterable[Model]) -> Span:
    """From the worst value of any model to the best. A large model's are rounded outwards."""
    ends = [end for mdp in mdps for end in value_ends(mdp).items()]
    for name, end in ends:
        if isinstance(end, float):
            raise BPDError(f"the {name} value is infinite; give a range of tau (--range LO HI)")
    finite = [end for _, end in ends if isinstance(end, Fraction)]
    return min(finite), max(finite)


def value_ends(mdp: Model) -> dict[str, Value]:
    """The worst value and the best, rounded outwards where they are only enclosed."""
    worst, best = extreme(mdp, "worst"), extreme(mdp, "best")
    low, high = worst.bounds[0], best.bounds[1]
    return {
        "worst": round_down(low, 6) if worst.value is None and isinstance(low, Fraction) else low,
        "best": -round_down(-high, 6)
        if best.value is None and isinstance(high, Fraction)
        else high,
    }


@stage("listing every value")
def _every_value(
    space: PolicySpace, span: Span | None, limit: int, **work: Any
) -> tuple[list[Count], Moments | None]:
    """The count at each finite value or, given a span, at its ends and the values between.

    The moments are those of all the values, if none is infinite.
    """
    if space.coupled:
        system, policies = space.coupled.relaxed, None
        listed = partial(coupled_distribution, space.coupled)
    else:
        system, listed, policies = space.system, partial(_enumerated, space.system), _tie(space)
    policies = policies or listed(min(limit, FEW)) or _swept(space, limit, **work) or listed(limit)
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
        check()
        if not span or span[0] <= tau <= span[1]:
            count = Count(tau, below, equal, space.weight - below - equal, method="values")
            counts.append(in_space(count, space))
        below += equal
    finite = {value: weight for value, weight in policies.items() if value is not None}
    return counts, None if policies.get(None) else Moments(finite)


def list_each(
    models: Iterable[tuple[str, PolicySpace]], span: Span | None, limit: int, **work: Any
) -> tuple[list[list[Count]], Span, list[Moments | None]]:
    """Every value of each named model, the range that they share, and the moments of each."""
    found, moments = [], []
    for name, space in models:
        with blaming(name):
            counts, own = _every_value(space, span, limit, **work)
        found.append(counts)
        moments.append(own)
    span = min(counts[0].tau for counts in found), max(counts[-1].tau for counts in found)
    return [_widened(counts, span) for counts in found], span, moments


def _widened(counts: Sequence[Count], span: Span) -> list[Count]:
    """The counts at every value, and at each end of a wider span that infinite values lie past."""
    (low, high), first, last = span, counts[0], counts[-1]
    before = replace(first, tau=low, equal=0, above=first.equal + first.above)
    after = replace(last, tau=high, below=last.below + last.equal, equal=0)
    return [
        *[before] * (low < first.tau and first.below > 0),
        *counts,
        *[after] * (high > last.tau and last.above > 0),
    ]


def _enumerated(system: System, limit: int) -> dict[SystemValue, int] | None:
    parts = independent_parts(reduce(system).system)
    return None if any(_branches_past(p, limit) for p in parts) else distribution(system, limit)


def _swept(space: PolicySpace, limit: int, **work: Any) -> dict[SystemValue, int] | None:
    """The distribution of a maze, whose values are few however many its behaviours are."""
    values = in_thread(possible_values, space, limit, work.get("memory_limit"))
    if not values:
        return None
    counts = count_space(space, values, **work)
    if not all(count.exact for count in counts):
        raise Stopped("listing every value")
    unit = space.weight // counts[0].total
    policies: dict[SystemValue, int] = {
        to_flint(c.tau): int(c.equal * unit) for c in counts if c.equal
    }
    return policies | {None: space.weight - sum(policies.values())}


def _tie(space: PolicySpace) -> dict[SystemValue, int] | None:
    """The distribution if every policy has the same value, however many behaviours there are."""
    if not solves_quickly(space.model):
        return None
    worst, best = value_ends(space).values()
    if worst != best:
        return None
    return {to_flint(best) if isinstance(best, Fraction) else None: space.weight}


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
