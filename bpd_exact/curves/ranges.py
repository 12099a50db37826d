"""The range of tau that a curve covers."""

from collections.abc import Iterable, Mapping
from fractions import Fraction

from bpd_exact.curves.result import Span, checked_own_range
from bpd_exact.model.space import Model
from bpd_exact.numbers.rationals import Value
from bpd_exact.numbers.rounding import round_down
from bpd_exact.runtime.errors import BPDError
from bpd_exact.solving.extremes import extreme
from bpd_exact.solving.thresholds import NamedValues, Threshold, share_of_range


def own_range(values: NamedValues) -> Span:
    """The exact worst and best value, which a relative curve shows as 0 and 1."""
    worst, best = values.value("worst"), values.value("best")
    if not (isinstance(worst, Fraction) and isinstance(best, Fraction)):
        raise BPDError("some values are infinite, so there is no range to be relative to")
    return checked_own_range((worst, best))


def on_own_range(threshold: Threshold) -> Threshold:
    """In a relative curve, a plain number is a share of the way from the worst to the best."""
    return threshold if threshold.weights else share_of_range(threshold.offset)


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
