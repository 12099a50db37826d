"""Choose the thresholds of a curve, and count at them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from numbers import Integral
from typing import Any

from bpd_exact.counting.count import count_many
from bpd_exact.curves.moments import Moments
from bpd_exact.curves.result import Curve, Span, checked_own_range, checked_span, with_moments
from bpd_exact.engine.count import count_space, possible_values, table_bytes
from bpd_exact.engine.methods.parts.listing import distribution
from bpd_exact.engine.timed import timed_distribution
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.model.system import SystemValue
from bpd_exact.numbers.rationals import Number, Value, from_flint, to_flint
from bpd_exact.numbers.rounding import round_down
from bpd_exact.results.count import Count, in_space
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import Deadline, Stopped, check, current, giving_up, stage
from bpd_exact.runtime.errors import BPDError, Interrupted, LimitExceeded
from bpd_exact.solving.coupled_search import coupled_distribution
from bpd_exact.solving.extremes import extreme, solves_quickly
from bpd_exact.solving.thresholds import NamedValues, Threshold, parse_threshold, share_of_range
from bpd_exact.sources.text import blaming

STEPS, MAX_STEPS = 12, 10_000
VALUE_LIMIT = 300_000
FEW = 5_000  # Listing so many takes no longer than loading a compiled method.
LOCAL = ("jobs", "memory_limit")  # The options of a count that listing every value takes too.


def curve(
    mdp: Model,
    taus: Iterable[Number] | None = None,
    *,
    steps: int | None = None,
    span: tuple[Number, Number] | None = None,
    all_values: bool = False,
    limit: int = VALUE_LIMIT,
    label: str = "",
    relative: bool = False,
    time_limit: float | None = None,
    **work: Any,
) -> Curve:
    """BPD at the thresholds ``taus``, at ``steps`` + 1 evenly spaced ones, or at ``all_values``.

    The default is 12 steps. ``span`` is the range of tau, by default that of ``taus`` or from the
    worst value to the best. ``time_limit`` and ``work`` are the options of ``count_many``.
    ``all_values`` raises ``LimitExceeded`` past ``time_limit``, or after ``limit`` values.
    ``relative`` shows the worst value as 0 and the best as 1; the numbers in ``taus`` and ``span``
    are then on that scale too.

    >>> from bpd_exact import MDP
    >>> mdp = MDP([("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 3)], gamma=0.9, start="s")
    >>> whole = curve(mdp, all_values=True)
    >>> whole, whole.cumulative, whole.mean
    (<Curve: 2 thresholds from 3 to 10 (exact)>, Fraction(7, 2), Fraction(13, 2))
    """
    if (taus is not None) + (steps is not None) + all_values > 1:
        raise BPDError("give only one of taus, steps and all_values")
    unused = [option for option in work if option not in LOCAL]
    if all_values and unused:
        raise BPDError(f"all_values takes no {', '.join(unused)}")
    if isinstance(taus, str):
        raise BPDError(f"taus must be several numbers, not the text {taus!r}")
    space = space_of(mdp)
    values = NamedValues(space)

    def tau_of(given: Number, place: str = "tau") -> Fraction:
        threshold = parse_threshold(given, place)
        return values.tau(on_own_range(threshold) if relative else threshold)

    with Deadline(time_limit):
        with giving_up(None, "finding the thresholds would pass the time limit; give numbers"):
            own = own_range(values) if relative else None
            ends = None if span is None else checked_span(span, tau_of)
            if taus is not None:
                taus = list(map(tau_of, taus))
            elif not all_values:
                across = ends or own or widest_span([value_ends(space)])
                taus = spaced(across, STEPS if steps is None else steps)
        if taus is not None:
            return Curve(count_many(space, taus, **work), label=label, span=ends, relative_to=own)
        with giving_up(None, "listing every value would pass the time limit; use steps or taus"):
            counts, moments = _every_value(space, ends, limit, **work)
            return with_moments(Curve(counts, label=label, span=ends, relative_to=own), moments)


def own_range(values: NamedValues) -> Span:
    """The exact worst and best value, which a relative curve shows as 0 and 1."""
    worst, best = values.value("worst"), values.value("best")
    if not (isinstance(worst, Fraction) and isinstance(best, Fraction)):
        raise BPDError("some values are infinite, so there is no range to be relative to")
    return checked_own_range((worst, best))


def on_own_range(threshold: Threshold) -> Threshold:
    """In a relative curve, a plain number is a share of the way from the worst to the best."""
    return threshold if threshold.weights else share_of_range(threshold.offset)


def count_each(
    spaces: Sequence[PolicySpace],
    taus: Sequence[Sequence[Fraction]],
    checkpoint: str | None,
    **work: Any,
) -> Iterator[Sequence[Count]]:
    """Count each space at its own thresholds, with an even share of the time and a checkpoint.

    Thresholds that are left undecided get estimates.
    """
    for i, space in enumerate(spaces):
        own = f"{checkpoint}.{i + 1}" if checkpoint and len(spaces) > 1 else checkpoint
        seconds = current().share(1 / (len(spaces) - i))
        try:
            yield count_many(
                space, taus[i], time_limit=seconds, checkpoint=own, estimate=True, **work
            )
        except Interrupted as interrupted:
            yield interrupted.counts


def spaced(span: Span, steps: int) -> list[Fraction]:
    if not (isinstance(steps, Integral) and 1 <= steps <= MAX_STEPS):
        raise BPDError(f"steps is {steps!r}; it must be an integer between 1 and {MAX_STEPS:,}")
    low, high = span
    step = (high - low) / int(steps)
    return [low + k * step for k in range(steps + 1)] if step else [low]


def widest_span(each_ends: Iterable[Mapping[str, Value]]) -> Span:
    """From the worst value of any model to the best, given the ``value_ends`` of each."""
    finite = []
    for ends in each_ends:
        for name, end in ends.items():
            if not isinstance(end, Fraction):
                raise BPDError(f"the {name} value is infinite; give a range of tau (--range LO HI)")
            finite.append(end)
    return min(finite), max(finite)


def value_ends(mdp: Model) -> dict[str, Value]:
    """The worst value and the best, rounded outwards where they are only enclosed."""
    worst, best = extreme(mdp, "worst"), extreme(mdp, "best")
    low, high = worst.bounds[0], best.bounds[1]
    if worst.value is None and isinstance(low, Fraction):
        low = round_down(low, 6)
    if best.value is None and isinstance(high, Fraction):
        high = -round_down(-high, 6)
    return {"worst": low, "best": high}


@stage("listing every value")
def _every_value(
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
