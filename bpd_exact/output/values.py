"""Answers that are values: a policy's own, quantiles, the best and worst, and drawn policies."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeAlias

from bpd_exact.numbers.numerals import (
    brief_text,
    decimal_text,
    density_text,
    exact_text,
    interval_text,
    short_text,
)
from bpd_exact.numbers.rationals import Value
from bpd_exact.numbers.rounding import round_down
from bpd_exact.numbers.units import Units
from bpd_exact.solving.values import Completion
from bpd_exact.text.tables import TextTable

if TYPE_CHECKING:
    from bpd_exact.explaining.quantiles import Quantile
    from bpd_exact.explaining.ranking import RankedValue

POLICY_COLUMN = "policy, where it matters"

Reached: TypeAlias = Callable[[dict[str, str]], Iterable[str]]
"""Gives the states, or groups, in which a policy's action matters."""


def value_json(bounds: tuple[Value, Value], units: Units) -> dict[str, Any]:
    low, high = map(exact_text, units.shown_bounds(bounds))
    return {"value": low if low == high else None, "value_bounds": [low, high]}


def value_line(bounds: tuple[Value, Value], units: Units) -> str:
    low, high = units.shown_bounds(bounds)
    if low == high:
        return f"{units.value_word} {_exact_with_decimal(low)}"
    interval = interval_text(Fraction(low), Fraction(high), 15)
    return f"{units.value_word} in {interval} (proved bounds)"


def _exact_with_decimal(value: Value) -> str:
    text = exact_text(value)
    rounded = decimal_text(value)
    return f"{text} (exact)" if rounded == text else f"{text} (exact), about {rounded}"


def quantile_json(found: "Quantile", units: Units) -> dict[str, Any]:
    low, high = map(exact_text, units.shown_bounds(found.tau_bounds))
    return {"asked": found.asked, "tau": low if found.exact else None, "tau_bounds": [low, high]}


def quantile_text(found: "Quantile", units: Units) -> str:
    low, high = units.shown_bounds(found.tau_bounds)
    if found.exact and len(exact_text(low)) > 60:
        return f"{units.tau_word} about {decimal_text(low)} (exact, rounded)"
    if found.exact:
        return f"{units.tau_word} {_exact_with_decimal(low)}"
    if isinstance(low, Fraction):
        low = round_down(low, 9)
    if isinstance(high, Fraction):
        high = -round_down(-high, 9)
    ends = f"from {decimal_text(low, 9)} to {decimal_text(high, 9)}"
    return f"{units.tau_word} {ends} (proved bounds)"


def ranked_json(ranked: "RankedValue", units: Units) -> dict[str, Any]:
    return {
        "value": exact_text(units.shown(ranked.value)),
        "policies": None if ranked.policies is None else exact_text(ranked.policies),
        "probability": ranked.probability,
        "policy": ranked.policy,
    }


def ranked_table(
    found: Sequence["RankedValue"], reached: Reached, units: Units, *, prior: bool
) -> TextTable:
    values = distinct_texts([units.shown(ranked.value) for ranked in found])
    rows = []
    for value, ranked in zip(values, found, strict=True):
        counts = ["?", "?"]
        if ranked.policies and ranked.probability:
            counts = [brief_text(ranked.policies, 20), density_text(ranked.probability)]
        rows.append([value, *counts, _policy_text(ranked.policy, reached)])
    weight = "probability" if prior else "share"
    return TextTable([units.value_word, "policies", weight, POLICY_COLUMN], rows)


def draw_json(draw: Completion, units: Units) -> dict[str, Any]:
    return {"value": exact_text(units.shown(draw.value)), "policy": draw.policy}


def draws_table(draws: Sequence[Completion], reached: Reached, units: Units) -> TextTable:
    values = distinct_texts([units.shown(draw.value) for draw in draws])
    policies = [_policy_text(draw.policy, reached) for draw in draws]
    return TextTable([units.value_word, POLICY_COLUMN], list(zip(values, policies, strict=True)))


def _policy_text(policy: dict[str, str], reached: Reached) -> str:
    return ", ".join(f"{state}: {policy[state]}" for state in reached(policy))


def distinct_texts(values: Sequence[Value]) -> list[str]:
    """Write values with enough digits, up to 48, to tell apart those that differ."""
    distinct = len(set(values))
    for digits in (6, 12, 24, 48):
        texts = [short_text(value, digits) for value in values]
        if len(set(texts)) == distinct:
            break
    return texts
