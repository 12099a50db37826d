"""What is proved at each threshold: the best lower bound on each side, from any method."""

from collections.abc import Sequence
from itertools import pairwise

from flint import fmpq

from bpd_exact.engine.bins import Sides, Tally, sides


class Known:
    """What is proved at each of the rising ``thresholds``, of a space of weight ``policies``."""

    def __init__(self, thresholds: Sequence[fmpq], policies: int) -> None:
        self.policies = policies
        self.sides = dict.fromkeys(thresholds, Sides())
        self.methods: dict[fmpq, str] = {}  # The name of the last method to prove more there.
        self.finishers: dict[fmpq, str] = {}  # The id of the method that ended the count there.

    def undecided(self, thresholds: Sequence[fmpq] | None = None) -> list[fmpq]:
        """The thresholds, among those given or else all, at which some policy has no side yet."""
        candidates = thresholds or self.sides
        return [tau for tau in candidates if self.sides[tau].placed < self.policies]

    def tight(self) -> bool:
        """Whether BPD and GPD are known within a factor 3/2 everywhere, as an estimate might be."""
        for known in self.sides.values():
            unknown = self.policies - known.bad - known.above
            if 2 * unknown > min(known.bad, known.above):
                return False
        return True

    def learn(self, thresholds: Sequence[fmpq], tally: Tally, factor: int, method: str) -> None:
        """Take in a tally, each of whose policies stands for ``factor`` of the model's."""
        for tau, found in zip(thresholds, sides(tally, len(thresholds)), strict=True):
            improved = self._raise(tau, Sides(*(factor * n for n in found)))
            if improved or tau not in self.methods:
                self.methods[tau] = method
        # A policy that is worth at most one threshold is below all higher ones, and the reverse.
        for lower, higher in pairwise(self.sides):
            self._raise(higher, Sides(below=self.sides[lower].bad))
        for higher, lower in pairwise(reversed(self.sides)):
            at_least = self.sides[higher].equal + self.sides[higher].above
            self._raise(lower, Sides(above=at_least))

    def _raise(self, tau: fmpq, found: Sides) -> bool:
        """Keep the greater of each bound at a threshold, and say whether any rose."""
        before = self.sides[tau]
        below, equal, above, bad = map(max, before, found)
        self.sides[tau] = Sides(below, equal, above, max(bad, below + equal))
        if self.sides[tau].bad + above > self.policies:
            raise RuntimeError("two counting methods disagree; please report this")
        return self.sides[tau] != before
