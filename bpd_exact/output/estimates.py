"""Estimates of GPD and BPD."""

from fractions import Fraction
from typing import Any

from bpd_exact.numbers.numerals import brief_text, decimal_text, exact_text, share_text
from bpd_exact.numbers.rounding import log10, shortened, widened
from bpd_exact.numbers.units import Units
from bpd_exact.results.estimate import Estimate, standing_text


def estimate_rows(result: Estimate, units: Units) -> list[tuple[str, str]]:
    meaning = " (a cost: good policies cost less)" if units.cost else ""
    rows = [
        ("tau", brief_text(units.shown(result.tau)) + meaning),
        ("GPD", share_text(result.gpd, result.gpd_interval, result.exact)),
        ("BPD", share_text(result.bpd, result.bpd_interval, result.exact)),
    ]
    if result.method in ("rare", "stratified") and result.gpd not in (0, 1):
        rarer, side = min((result.gpd, "GPD"), (result.bpd, "BPD"))
        rows.append((f"log10 {side}", f"{log10(rarer):.3f}"))
    if result.exact:
        return [*rows, ("answer", "exact")]
    rows.append(("estimate", standing_text(result)))
    if result.guaranteed_interval and not result.guaranteed:
        rows.append(("guaranteed", f"GPD {interval_text(result.guaranteed_interval)}"))
    return [*rows, ("seed", str(result.seed))]


def interval_text(interval: tuple[Fraction, Fraction]) -> str:
    """An interval for a density, with no point value."""
    return share_text(Fraction(0), interval, exact=False)


def estimate_json(result: Estimate, units: Units) -> dict[str, Any]:
    guaranteed = result.guaranteed_interval
    return {
        "tau": exact_text(units.shown(result.tau)),
        "method": result.method,
        "gpd": full_decimal(shortened(result.gpd)),
        "gpd_interval": _interval_json(result.gpd_interval),
        "bpd": None if result.bound_only else full_decimal(shortened(result.bpd)),
        "bpd_interval": _interval_json(result.bpd_interval),
        "log10_gpd": result.log10_gpd if result.gpd and not result.bound_only else None,
        "confidence": exact_text(result.confidence),
        "guaranteed": result.guaranteed,
        "guaranteed_interval": _interval_json(guaranteed) if guaranteed else None,
        "trusted": result.trusted,
        "exact": result.exact,
        "bound_only": result.bound_only,
        "samples": result.samples,
        "seed": result.seed,
        "estimate_notes": list(result.notes),
    }


def _interval_json(interval: tuple[Fraction, Fraction]) -> list[str]:
    return [full_decimal(end) for end in widened(interval)]


def full_decimal(share: Fraction) -> str:
    """Every digit of a decimal fraction, so that 1 - 1e-400 does not read as 1."""
    return decimal_text(share, share.denominator.bit_length())
