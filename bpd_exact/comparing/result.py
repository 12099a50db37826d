"""The answer to a comparison of models."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from bpd_exact.numbers.rationals import Value
from bpd_exact.numbers.units import REWARDS, Units
from bpd_exact.output.comparisons import (
    comparison_caption,
    comparison_lines,
    comparison_table,
    draw_comparison,
    entry_row,
    error_lines,
)
from bpd_exact.results.count import Count
from bpd_exact.results.estimate import Estimate
from bpd_exact.text.tables import data_frame

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

Kind: TypeAlias = Literal["exact", "bounds", "guaranteed", "estimate", "untrusted", "error"]


@dataclass(frozen=True)
class ComparisonEntry:
    """What is known of one model at one threshold. What was not found is None.

    ``asked`` is the threshold as it was given. It is None if the model could not be read.
    """

    model: str
    asked: str | None = None
    units: Units = REWARDS
    states: int | None = None
    gamma: Fraction | None = None
    diameter: Value | None = None
    action_gap: Value | None = None
    count: Count | None = None
    error: str | None = None

    @property
    def estimate(self) -> Estimate | None:
        return self.count.estimate if self.count else None

    @property
    def gpd_interval(self) -> tuple[Fraction, Fraction]:
        """The estimate's interval if there is one, and otherwise the proved bounds."""
        if self.estimate:
            return self.estimate.gpd_interval
        return self.count.gpd_bounds if self.count else (Fraction(0), Fraction(1))

    @property
    def kind(self) -> Kind:
        if self.error is not None:
            return "error"
        if self.estimate is None or self.estimate.exact:
            low, high = self.gpd_interval
            return "exact" if low == high else "bounds"
        if not self.estimate.trusted:
            return "untrusted"
        return "guaranteed" if self.estimate.guaranteed else "estimate"

    @property
    def gpd(self) -> Fraction | None:
        """The point value. A bound is never one."""
        if self.kind == "exact":
            return self.gpd_interval[0]
        if self.estimate is None or self.estimate.bound_only:
            return None
        return self.estimate.gpd


class ModelComparison:
    """A row for each model and threshold: hardest first within a threshold, and errors last."""

    def __init__(self, entries: Iterable[ComparisonEntry], thresholds: Iterable[str]) -> None:
        place = {asked: i for i, asked in enumerate(thresholds)}

        def order(entry: ComparisonEntry) -> tuple[int, Fraction]:
            if entry.asked is None or entry.error is not None:
                return len(place), Fraction(0)
            return place[entry.asked], entry.gpd_interval[1] if entry.gpd is None else entry.gpd

        self._entries = sorted(entries, key=order)

    def rows(self) -> list[dict[str, Any]]:
        """The rows of ``bpd compare --json``, with exact numbers as ``Fraction``."""
        return [entry_row(entry) for entry in self._entries]

    def to_pandas(self) -> "pandas.DataFrame":
        """The ``rows`` as floats, with the interval's ends as ``gpd_low`` and ``gpd_high``."""
        rows = self.rows()
        for row in rows:
            row["gpd_low"], row["gpd_high"] = row.pop("gpd_interval") or (None, None)
        return data_frame(rows)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw log10 GPD of each model, with its interval."""
        return draw_comparison(self._entries, ax)

    def __repr__(self) -> str:
        return "\n".join([*comparison_lines(self._entries), *error_lines(self._entries)])

    def _repr_html_(self) -> str:
        caption = [*comparison_caption(self._entries), *error_lines(self._entries)]
        return comparison_table(self._entries).html(" ".join(caption))


def entries_of(comparison: ModelComparison) -> list[ComparisonEntry]:
    return comparison._entries
