"""Thresholds that are given by a model's own values, such as ``best-0.1`` and ``range:0.9``."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.numerals import interval_text
from bpd_exact.numbers.rationals import Number, Value, exact
from bpd_exact.numbers.units import REWARDS, Units
from bpd_exact.runtime.deadline import giving_up
from bpd_exact.runtime.errors import BPDError, LimitExceeded, LongCountWarning
from bpd_exact.runtime.messages import quoted
from bpd_exact.solving.extremes import exact_extreme, extreme
from bpd_exact.solving.values import value_bounds

FORMS = "best, worst, uniform, best-0.1, worst+1/2 or range:0.9"
_NAMED = re.compile(r"(best|worst|uniform)\s*([-+\N{MINUS SIGN}].*)?")
_WHOSE = {"best": "best", "worst": "worst", "uniform": "uniformly random policy's"}


class Threshold(NamedTuple):
    """A weighted sum of a model's best, worst and uniform values, plus a number of the user's."""

    weights: Mapping[str, Fraction]
    offset: Fraction

    def worked_out(self, value_of: Callable[[str], Value], units: Units) -> Fraction:
        """The library's tau, given the value that each name stands for."""
        tau = units.reward(self.offset)
        for name, weight in self.weights.items():
            value = value_of(name)
            if not isinstance(value, Fraction):
                shown = units.shown(value)
                raise BPDError(f"the {_WHOSE[name]} value is {shown}; give a number for tau")
            tau += weight * value
        return tau


def parse_threshold(given: Number, place: str = "tau") -> Threshold:
    """Read a number or a relative threshold, or raise an error that names ``place``.

    >>> parse_threshold("best-0.1")
    Threshold(weights={'best': Fraction(1, 1)}, offset=Fraction(-1, 10))
    """
    if not isinstance(given, str):
        return Threshold({}, exact(given, place))
    text = given.strip()
    if text.startswith("range:"):
        return share_of_range(exact(text.removeprefix("range:"), place))
    named = _NAMED.fullmatch(text)
    if named:
        return Threshold({named[1]: Fraction(1)}, _offset(named[2] or "+0", place))
    try:
        return Threshold({}, exact(text, place))
    except LimitExceeded:
        raise
    except BPDError as error:
        raise BPDError(f"{error}; a threshold may also be {FORMS}") from None


def share_of_range(share: Fraction) -> Threshold:
    """The threshold worst + share (best - worst)."""
    return Threshold({"worst": 1 - share, "best": share}, Fraction(0))


def _offset(text: str, place: str) -> Fraction:
    if "%" in text:
        raise BPDError(
            f"{place}: {quoted(text)} does not say of what it is a share; give a plain number, "
            "or a share of the way from the worst value to the best, as in range:0.9"
        )
    size = exact(text[1:], place)
    return size if text[0] == "+" else -size


class NamedValues:
    """The exact best, worst and uniform values of one policy space, each found at most once."""

    def __init__(self, space: PolicySpace, units: Units = REWARDS) -> None:
        self._space = space
        self._units = units
        self._found: dict[str, Value] = {}

    def tau(self, threshold: Threshold) -> Fraction:
        """The library's tau for a threshold in this space."""
        return threshold.worked_out(self.value, self._units)

    def value(self, name: str) -> Value:
        if name not in self._found:
            self._found[name] = self._uniform() if name == "uniform" else self._extreme(name)
        return self._found[name]

    def _uniform(self) -> Value:
        *_, (value, _) = value_bounds(self._space, "uniform", enclose=False)
        return value

    def _extreme(self, name: str) -> Value:
        found = extreme(self._space, name)
        if found.value is None:
            low, high = self._units.shown_bounds(found.bounds)
            bounds = f"[{low}, {high}]"
            if isinstance(low, Fraction) and isinstance(high, Fraction):
                bounds = interval_text(low, high, 15)
            message = (
                f"the {name} value is proved to lie in {bounds}. Finding it exactly may take "
                "many minutes; a number for --tau avoids the wait."
            )
            warnings.warn(message, LongCountWarning, stacklevel=2)
        return exact_extreme(self._space, name, found).bounds[0]


def taus_of(model: Model, given: Iterable[Number]) -> list[Fraction]:
    """The numbers that a library function's thresholds stand for.

    Call this under the function's deadline. With no tau there is no partial answer, so running out
    of time raises ``LimitExceeded``.
    """
    thresholds = [parse_threshold(each) for each in given]
    values = NamedValues(space_of(model))
    with giving_up(None, "working out tau would pass the time limit; give a number for tau"):
        return [values.tau(threshold) for threshold in thresholds]
