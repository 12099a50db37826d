"""What the good policies have in common."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeAlias

from bpd_exact.numbers.numerals import bounds_text, decimal_text, density_text, exact_text
from bpd_exact.numbers.units import Units
from bpd_exact.output.counts import exact_density_text, tau_text
from bpd_exact.text.tables import TextTable

if TYPE_CHECKING:
    from bpd_exact.explaining.explanation import Explanation

COLUMNS = 8  # With more actions than this, only the most common are listed.

Gains: TypeAlias = Mapping[str, tuple[str, Fraction]]
"""For each state that matters, its best hint and the factor by which that raises GPD."""


def explanation_json(
    found: "Explanation", units: Units, *, advice: bool, best_prior: bool
) -> dict[str, Any]:
    """A part that was asked for has its key, and is null if it was not found in time."""
    document: dict[str, Any] = {
        "tau": units.shown(found.count.tau),
        "gpd": found.gpd,
        "gpd_bounds": found.count.gpd_bounds,
        "shares": found.shares,
    }
    if advice:
        document["advice"] = None
    if found.advice:
        document["advice"] = found.advice._asdict()
    if best_prior:
        document["best_prior"] = None
    if found.best_prior:
        weights = {action: exact_text(w) for action, w in found.best_prior.weights.items()}
        document["best_prior"] = found.best_prior._asdict() | {"weights": weights}
    return document


def explanation_lines(found: "Explanation", gains: Gains, units: Units) -> Iterator[str]:
    tau = tau_text(found.count.tau, units)
    if found.gpd is None:
        yield f"{tau}: GPD {bounds_text(*found.count.gpd_bounds)} (proved bounds)"
        return
    yield f"{tau}: GPD {exact_density_text(found.gpd)}"
    if found.shares is not None:
        if gains:
            yield ""
            yield "The share of good policies that take each action (exact, rounded):"
            yield from shares_table(found, gains).lines()
        others = len(found.shares) - len(gains)
        if others:
            where = f"In the other {others:,}" if gains else "Everywhere"
            yield f"{where}, good policies choose as all policies do."
    if found.advice:
        hints = ", ".join(f"{state}: {action}" for state, action in found.advice.hints.items())
        yield ""
        yield f"Advice: {hints or 'none helps'}"
        yield _raised_line(found.gpd, found.advice.gpd, found.advice.optimal)
    if found.best_prior:
        weights = ",".join(f"{action}={w}" for action, w in found.best_prior.weights.items())
        yield ""
        yield f"Best prior: {weights or 'none helps'}"
        yield _raised_line(found.gpd, found.best_prior.gpd, found.best_prior.optimal)


def _raised_line(before: Fraction, after: Fraction, optimal: bool) -> str:
    proof = "proved best" if optimal else "the best found, not proved best"
    factor = decimal_text(after / before, 4)
    return f"  GPD {exact_density_text(after)}, {factor} times as much; {proof}"


def share_rows(shares: Mapping[str, Mapping[str, Fraction]]) -> Iterator[dict[str, Any]]:
    for state, by_action in shares.items():
        for action, share in by_action.items():
            yield {"state": state, "action": action, "share": share}


def shares_table(found: "Explanation", gains: Gains) -> TextTable:
    """The states that matter, with a column for each action if those are few."""
    shares = found.shares or {}
    gpd = found.count.gpd_bounds[0]  # There are shares only if the count is exact.
    actions = list(dict.fromkeys(action for state in gains for action in shares[state]))
    few = len(actions) <= COLUMNS
    rows = []
    for state, (hint, gain) in gains.items():
        own = shares[state]
        if few:
            cells = [_share_text(own[action]) if action in own else "" for action in actions]
        else:
            cells = [_most_common(own)]
        rows.append([state, *cells, hint, density_text(gpd * gain)])
    first = "group" if "groups" in found.space.used else "state"
    middle = actions if few else ["most common actions"]
    return TextTable([first, *middle, "best hint", "GPD with it"], rows)


def _most_common(shares: Mapping[str, Fraction]) -> str:
    taken = [action for action, share in shares.items() if share > 0]
    taken.sort(key=lambda action: -shares[action])
    listed = [f"{action}: {_share_text(shares[action])}" for action in taken[: COLUMNS // 2]]
    if len(taken) > len(listed):
        listed.append("...")
    return ", ".join(listed)


def _share_text(share: Fraction) -> str:
    return density_text(share) if 1 - share < Fraction(1, 1000) else decimal_text(share, 3)
