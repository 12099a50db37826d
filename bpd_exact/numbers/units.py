"""The one place where ``--cost`` changes a sign.

The library knows only rewards. A user's costs are negated on the way in, and values and thresholds
are negated again on the way out. Nothing between the two knows of costs.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from bpd_exact.numbers.rationals import Value

V = TypeVar("V", Fraction, Value)


@dataclass(frozen=True)
class Units:
    """Whether the user's numbers are costs or rewards."""

    cost: bool

    def reward(self, number: Fraction) -> Fraction:
        """The library's number for one that the user gave."""
        return -number if self.cost else number

    def shown(self, value: V) -> V:
        """The user's number for a value or a threshold of the library."""
        return -value if self.cost else value

    def shown_bounds(self, bounds: tuple[V, V]) -> tuple[V, V]:
        """The user's numbers for a lower and an upper bound, with the lower first."""
        low, high = bounds
        return (-high, -low) if self.cost else (low, high)

    @property
    def value_word(self) -> str:
        return "cost" if self.cost else "value"

    @property
    def tau_word(self) -> str:
        return "cost tau" if self.cost else "tau"


REWARDS = Units(cost=False)
