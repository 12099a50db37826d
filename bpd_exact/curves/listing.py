"""The counts at every distinct value of a model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from bpd_exact.curves.moments import Moments
from bpd_exact.curves.ranges import value_ends
from bpd_exact.curves.result import Span
from bpd_exact.engine.count import count_space, possible_values, table_bytes
from bpd_exact.engine.methods.parts.listing import distribution
from bpd_exact.engine.timed import timed_distribution
from bpd_exact.model.space import PolicySpace
from bpd_exact.model.system import SystemValue
from bpd_exact.numbers.rationals import from_flint, to_flint
from bpd_exact.results.count import Count, in_space
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import Stopped, check, stage
from bpd_exact.runtime.errors import BPDError, LimitExceeded
from bpd_exact.solving.coupled_search import coupled_distribution
from bpd_exact.solving.extremes import solves_quickly
from bpd_exact.sources.text import blaming

FEW = 5_000  # Listing so many values takes no longer than loading a compiled method.


@stage("listing every value")
def every_value(
    space: PolicySpace, span: Span | None, limit: int, **work: Any
) -> tuple[list[Count], Moments | None]:
    """The count at each finite value or, given a span, at its ends and the values between.

    The moments are those of all the values, if none is infinite.
    """
    policies = _timed(space, limit, work.get("memory_limit")) or _distribution(space, limit, **work)
    below = 0
    if policies.get(None):
        system = space.coupled.relaxed if space.coupled else space.system
        below = policies[None] if system.endless < 0 else 0
    values = [(from_flint(v), policies[v]) for v in sorted(v for v in policies if v is not None)]
    if span:
        weights = dict.fromkeys(span, 0) | dict(values)  # An end may be no policy's value.
        values = sorted(weights.items())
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


def _timed(
    space: PolicySpace, limit: int, memory_limit: float | None
) -> dict[SystemValue, int] | None:
    """The weight of the timed policies with each value, if the model need not be unrolled."""
    memory = table_bytes(memory_limit)
    weights = timed_distribution(space, limit, memory)
    if weights is None:
        return None
    if len(weights) * space.weight.bit_length() > memory:  # A count has several such numbers.
        raise LimitExceeded(
            f"the counts at all {len(weights):,} values would pass the memory limit; "
            "use a grid of thresholds (--steps)"
        )
    factor = space.weight // sum(weights.values())
    return {value: weight * factor for value, weight in weights.items()}


def _distribution(space: PolicySpace, limit: int, **work: Any) -> dict[SystemValue, int]:
    """The weight of the policies with each value, by the first method that keeps to ``limit``."""
    policies = None
    if space.coupled:
        listed = partial(coupled_distribution, space.coupled)
    else:
        listed = partial(distribution, space.system)
        policies = _tie(space)
    policies = policies or listed(min(limit, FEW))
    policies = policies or _counted_at_each_value(space, limit, **work)
    policies = policies or listed(limit)
    if policies is None:
        raise LimitExceeded(
            f"listing every value would pass the limit of {limit:,} values to work out; "
            "use a grid of thresholds (--steps), or raise the limit (--limit)"
        )
    return policies


def list_each(
    models: Iterable[tuple[str, PolicySpace]], span: Span | None, limit: int, **work: Any
) -> tuple[list[list[Count]], Span, list[Moments | None]]:
    """Every value of each named model, the range that they share, and the moments of each."""
    found, moments = [], []
    for name, space in models:
        with blaming(name):
            counts, own = every_value(space, span, limit, **work)
        found.append(counts)
        moments.append(own)
    span = min(counts[0].tau for counts in found), max(counts[-1].tau for counts in found)
    return [_widened(counts, span) for counts in found], span, moments


def _widened(counts: Sequence[Count], span: Span) -> list[Count]:
    """The counts at every value, and at each end of a wider span that infinite values lie past."""
    low, high = span
    first, last = counts[0], counts[-1]
    before = replace(first, tau=low, equal=0, above=first.equal + first.above)
    after = replace(last, tau=high, below=last.below + last.equal, equal=0)
    widened = list(counts)
    if low < first.tau and first.below > 0:
        widened.insert(0, before)
    if high > last.tau and last.above > 0:
        widened.append(after)
    return widened


def _counted_at_each_value(
    space: PolicySpace, limit: int, **work: Any
) -> dict[SystemValue, int] | None:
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
