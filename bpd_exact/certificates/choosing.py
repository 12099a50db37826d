"""Which proof to write for a threshold: leaves that the checker counts, or a tree of witnesses."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

from bpd_exact.certificates import parts
from bpd_exact.certificates.lines import CountingLeaves
from bpd_exact.certificates.question import ProofQuestion
from bpd_exact.runtime.deadline import giving_up
from bpd_exact.runtime.errors import LimitExceeded

if TYPE_CHECKING:
    from bpd_exact.certificates.tree import WitnessTree

FEW_POLICIES = 256  # Up to here a tree is short.
QUICK_WORK = 10**4  # With leaves that take the checker so little work, no other rule is tried.
SLOW_WORK = 10**6  # With leaves that take more, a tree is tried too.
MOST_WORK = 10**7  # This fits the checker's default limits.
SHORT_TREE_BYTES = 100_000  # Such a tree is better than slow leaves.
TRIAL_SECONDS = 1  # For finding out whether the tree is short.


class Proofs:
    """The proofs that one question could have. Each is worked on only if it is needed."""

    def __init__(self, question: ProofQuestion) -> None:
        self.question = question

    @cached_property
    def tree(self) -> "WitnessTree":
        from bpd_exact.certificates.tree import WitnessTree  # Imports NumPy and SciPy.

        return WitnessTree(self.question)

    def counting_leaves(self, engine_counts: bool) -> CountingLeaves | None:
        """The leaves that the checker counts most quickly, or None if a tree is the better proof.

        Unless ``engine_counts``, only leaves whose sides the writer can count itself will do.
        """
        question = self.question
        if math.prod(map(len, question.system.rows)) <= FEW_POLICIES:
            return None
        ways = parts.decompositions(question)
        by_parts = parts.parts_leaves(question, ways, parts.short_allowance)
        if by_parts and by_parts.sides and by_parts.work <= SLOW_WORK:
            return by_parts
        if self.tree.is_leaf():
            return None
        by_parts = by_parts or parts.parts_leaves(question, ways, parts.full_allowance)
        found = [by_parts] if by_parts and (by_parts.sides or engine_counts) else []
        if engine_counts:
            found = self._with_frontier_leaves(found)
        best = min(found, key=lambda leaves: leaves.work, default=None)
        if best is None or best.work > MOST_WORK:
            return None
        if best.work > SLOW_WORK and self._tree_is_short():
            return None
        return best

    def _with_frontier_leaves(self, found: list[CountingLeaves]) -> list[CountingLeaves]:
        """The leaves found, and those of rules 7 and 6, until some are quick to check."""
        from bpd_exact.certificates import frontiers

        if _any_quick(found):
            return found
        paths = frontiers.paths_leaf(self.question)
        if paths:
            found = [*found, paths]
        if _any_quick(found):
            return found
        ties = frontiers.ties_leaf(self.question, self.tree)
        if ties:
            found = [*found, ties]
        return found

    def _tree_is_short(self) -> bool:
        """Whether a brief forecast puts the tree of witnesses under SHORT_TREE_BYTES."""
        size = 0.0
        try:
            with giving_up(TRIAL_SECONDS, "the tree is slow too"):
                for level in self.tree.forecast(seed=0):
                    size += level.size
                    if size >= SHORT_TREE_BYTES:
                        return False
        except LimitExceeded:
            return False
        return True


def _any_quick(found: list[CountingLeaves]) -> bool:
    return any(leaves.work <= QUICK_WORK for leaves in found)
