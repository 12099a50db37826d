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
    if result.method == "rare" and result.gpd not in (0, 1):
        rarer, side = min((result.gpd, "GPD"), (result.bpd, "BPD"))
        rows.append((f"log10 {side}", f"{log10(rarer):.3f}"))
    if result.exact:
        return [*rows, ("answer", "exact")]
    return [*rows, ("estimate", standing_text(result)), ("seed", str(result.seed))]


def estimate_json(result: Estimate, units: Units) -> dict[str, Any]:
    return {
        "tau": exact_text(units.shown(result.tau)),
        "method": result.method,
        "gpd": full_decimal(shortened(result.gpd)),
        "gpd_interval": [full_decimal(end) for end in widened(result.gpd_interval)],
        "bpd": None if result.bound_only else full_decimal(shortened(result.bpd)),
        "bpd_interval": [full_decimal(end) for end in widened(result.bpd_interval)],
        "log10_gpd": result.log10_gpd if result.gpd else None,
        "confidence": exact_text(result.confidence),
        "guaranteed": result.guaranteed,
        "trusted": result.trusted,
        "exact": result.exact,
        "bound_only": result.bound_only,
        "samples": result.samples,
        "seed": result.seed,
        "estimate_notes": list(result.notes),
    }


def full_decimal(share: Fraction) -> str:
    """Every digit of a decimal fraction, so that 1 - 1e-400 does not read as 1."""
    return decimal_text(share, share.denominator.bit_length())
