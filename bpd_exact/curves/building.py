"""Choose the thresholds of a curve, and count at them."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from numbers import Integral
from typing import Any

from bpd_exact.counting.count import count_many
from bpd_exact.curves.listing import every_value
from bpd_exact.curves.ranges import on_own_range, own_range, value_ends, widest_span
from bpd_exact.curves.result import Curve, Span, checked_span, with_moments
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.rationals import Number
from bpd_exact.results.count import Count
from bpd_exact.runtime.deadline import Deadline, current, giving_up
from bpd_exact.runtime.errors import BPDError, Interrupted
from bpd_exact.solving.thresholds import NamedValues, parse_threshold

STEPS, MAX_STEPS = 12, 10_000
VALUE_LIMIT = 300_000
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
            counts, moments = every_value(space, ends, limit, **work)
            return with_moments(Curve(counts, label=label, span=ends, relative_to=own), moments)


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
