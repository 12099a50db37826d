"""Counts, and the examples of ``--show``."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from bpd_exact.model.space import PolicySpace
from bpd_exact.numbers.numerals import bounds_text, brief_text, density_text, exact_text, share_text
from bpd_exact.numbers.rounding import log10
from bpd_exact.numbers.units import Units
from bpd_exact.output.estimates import estimate_json, interval_text
from bpd_exact.results.count import Count, verdict
from bpd_exact.results.estimate import standing_text
from bpd_exact.solving.values import Completion, reached_choices
from bpd_exact.text.tables import aligned

SIDES = ("below", "equal", "above", "undecided")
COST_REMARKS = {"below": "costs more", "equal": "costs tau", "above": "costs less"}
LONGEST_RATIO = 60  # Characters. A longer fraction is shown rounded.
SMALL_GPD = Fraction(1, 100)  # A smaller GPD is shown with its logarithm.


def tau_text(tau: Fraction, units: Units) -> str:
    return f"{units.tau_word} {brief_text(units.shown(tau))}"


def count_json(count: Count, units: Units) -> dict[str, Any]:
    document: dict[str, Any] = {
        "tau": units.shown(count.tau),
        **{side: exact_text(getattr(count, side)) for side in SIDES},
        "at_most": exact_text(count.at_most),
        "bpd": count.bpd,
        "bpd_bounds": count.bpd_bounds,
        "method": count.method,
        "gpd": count.gpd,
        "log10_gpd": log10(count.gpd) if count.gpd else None,
    }
    if count.estimate:
        document["estimate"] = estimate_json(count.estimate, units)
    return document


def count_lines(count: Count, units: Units) -> Iterator[str]:
    headline = f"{tau_text(count.tau, units)}: BPD {verdict(count)}"
    bpd = count.bpd
    if bpd is not None and 0 < bpd < 1 and len(exact_text(bpd)) <= LONGEST_RATIO:
        headline += f", about {density_text(bpd)}"
    yield headline
    yield from _gpd_lines(count)
    yield from aligned(_side_rows(count, units))
    yield f"  method: {count.method}"


def _gpd_lines(count: Count) -> Iterator[str]:
    low, high = count.gpd_bounds
    if low < high:
        yield f"  GPD {bounds_text(low, high)} (proved bounds)"
    elif 0 < low < SMALL_GPD:
        yield f"  GPD {exact_density_text(low)}; log10 {log10(low):.3f}"
    else:
        yield f"  GPD {exact_density_text(low)}"
    estimate = count.estimate
    if estimate:
        gpd = share_text(estimate.gpd, estimate.gpd_interval, estimate.exact)
        yield f"  GPD {gpd} (estimate: {standing_text(estimate)})"
        if estimate.guaranteed_interval and not estimate.guaranteed:
            around = interval_text(estimate.guaranteed_interval)
            yield f"  GPD {around} (guaranteed at that confidence)"


def _side_rows(count: Count, units: Units) -> Iterator[list[str]]:
    for side, remark in COST_REMARKS.items():
        yield [f"  {side}", brief_text(getattr(count, side)), remark if units.cost else ""]
    if not count.exact:
        remark = f"a share of {density_text(Fraction(count.undecided, count.total))}"
        if count.at_most:
            remark += f"; {brief_text(count.at_most)} of them are bad"
        yield ["  undecided", brief_text(count.undecided), remark]


def exact_density_text(density: Fraction) -> str:
    """An exact GPD or BPD as a fraction and a decimal, or as a decimal alone if it is long.

    >>> exact_density_text(Fraction(1, 3)), exact_density_text(Fraction(1, 3**99))
    ('1/3 (exact), about 0.333333', 'about 5.82098e-48 (exact, rounded)')
    """
    text = exact_text(density)
    rounded = density_text(density)
    if len(text) > 40:
        return f"about {rounded} (exact, rounded)"
    if rounded == text:
        return f"{text} (exact)"
    return f"{text} (exact), about {rounded}"


def example_json(space: PolicySpace, example: Completion, units: Units) -> dict[str, Any]:
    return {
        "value": exact_text(units.shown(example.value)),
        "policy": example.policy,
        "unreached": _unreached(space, example),
    }


def example_line(space: PolicySpace, example: Completion, units: Units) -> str:
    unreached = _unreached(space, example)
    left_out = set(unreached)
    picks = ", ".join(f"{s}: {action}" for s, action in example.policy.items() if s not in left_out)
    line = f"at {brief_text(units.shown(example.value))}: {{{picks}}}"
    if unreached:
        line += f"; unreached: {', '.join(unreached)}"
    return line


def _unreached(space: PolicySpace, example: Completion) -> list[str]:
    reached = set(reached_choices(space, example.policy))
    return [state for state in example.policy if state not in reached]
