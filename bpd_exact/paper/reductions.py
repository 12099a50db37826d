"""MDPs whose densities answer NP-hard questions, and how to read the answers off."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise

from bpd_exact.model.mdp import MDP, Name, Policy, check_is_mapping
from bpd_exact.numbers.rationals import Number, exact
from bpd_exact.runtime.errors import BPDError
from bpd_exact.sources import subset_sum


class SubsetSumReduction:
    """Theorem 1: the start moves to one of N states, each of which takes or leaves one item.

    >>> from bpd_exact import count
    >>> reduction = SubsetSumReduction([3, 5, 8])
    >>> low, high = (count(reduction.mdp, tau).bpd for tau in reduction.thresholds(8))
    >>> reduction.solutions(low, high)
    2
    """

    def __init__(self, items: Iterable[int]) -> None:
        self.items = tuple(items)
        if not self.items or not all(isinstance(u, int) and u >= 0 for u in self.items):
            raise BPDError("the items must be one or more non-negative integers")
        self.mdp = subset_sum(self.items)

    def subset(self, policy: Policy) -> tuple[int, ...]:
        """The items that the policy takes. They sum to N times its value."""
        (start,) = self.mdp.start
        states = [o.next for o in self.mdp.outcomes(start, self.mdp.actions(start)[0])]
        pairs = zip(self.items, states, strict=True)
        return tuple(u for u, s in pairs if _action(self.mdp, policy, s) == self.mdp.actions(s)[0])

    def thresholds(self, target: int, *, epsilon: Number = "1/2") -> tuple[Fraction, Fraction]:
        """Two thresholds with only the value of a subset that sums to ``target`` between them."""
        margin = exact(epsilon, "epsilon")
        if not 0 < margin < 1:
            raise BPDError(f"epsilon is {epsilon}; it must lie strictly between 0 and 1")
        return (target - margin) / len(self.items), (target + margin) / len(self.items)

    def solutions(self, low_bpd: Fraction, high_bpd: Fraction) -> int:
        """The number of subsets with the target sum, from BPD at the two thresholds."""
        subsets = (high_bpd - low_bpd) * (1 << len(self.items))
        if subsets < 0 or subsets.denominator != 1:
            raise BPDError("these are not the densities of this model at two rising thresholds")
        return subsets.numerator


class PartitionReduction(SubsetSumReduction):
    """The same model, needing only the one question that Definition 3 allows: is BPD 1/2?

    A subset and its complement lie on opposite sides of ``tau``, unless both tie with it.
    """

    @property
    def tau(self) -> Fraction:
        return Fraction(sum(self.items), 2 * len(self.items))

    @staticmethod
    def splits(bpd: Fraction) -> bool:
        """Whether the items split into two parts of equal sum, from BPD at ``tau``."""
        return bpd != Fraction(1, 2)


class CoverReduction:
    """A model whose GPD at ``tau``, to within a factor 2, gives a graph's least vertex cover.

    The start moves to one of m edges, whose actions lead to its two ends. Each vertex is a chain of
    ``length`` = m + 2 states, in each of which a policy may pay 1. See docs/paper.md.

    >>> reduction = CoverReduction([("u", "v")])
    >>> reduction.tau, reduction.least_cover(Fraction(1, 8))
    (Fraction(-1, 32), 1)
    """

    def __init__(self, edges: Iterable[tuple[Name, Name]], *, gamma: Number = "1/2") -> None:
        self.edges = tuple((str(u), str(v)) for u, v in edges)
        discount, m = exact(gamma, "gamma"), len(self.edges)
        if not m or any(u == v for u, v in self.edges):
            raise BPDError("the graph needs at least one edge, each between two different vertices")
        if not discount:
            raise BPDError("the reduction needs gamma > 0")
        self.length = m + 2
        self.tau = -(discount ** (self.length + 1)) / (2 * m)
        rows: list[tuple[str, str, str, Number, int]] = [
            ("start", a, f"edge {i}", Fraction(1, m), 0) for a in ("a1", "a2") for i in range(m)
        ]
        rows += [
            (f"edge {i}", v, self.chain(v)[0], 1, 0) for i, e in enumerate(self.edges) for v in e
        ]
        for vertex in dict.fromkeys(v for edge in self.edges for v in edge):
            for state, after in pairwise([*self.chain(vertex), "end"]):
                rows += [(state, "free", after, 1, 0), (state, "pay", after, 1, -1)]
        rows += [("end", a, "end", 1, 0) for a in ("a1", "a2")]
        self.mdp = MDP(rows, gamma=discount, start="start")

    def chain(self, vertex: Name) -> tuple[str, ...]:
        """The states of a vertex, whose actions are "free" and "pay"."""
        return tuple(f"vertex {vertex}, step {k}" for k in range(self.length))

    def cover(self, policy: Policy) -> frozenset[str]:
        """The vertices that the policy's edges lead to."""
        return frozenset(_action(self.mdp, policy, f"edge {i}") for i in range(len(self.edges)))

    def least_cover(self, gpd: Number) -> int:
        """The least size of a cover: the largest c with ``gpd`` * 2^(length * c) <= 2."""
        share = exact(gpd, "gpd")
        if not 0 < share <= 2:
            raise BPDError(f"gpd is {gpd}, which is not within a factor 2 of a positive density")
        return ((2 // share).bit_length() - 1) // self.length


def _action(mdp: MDP, policy: Policy, state: str) -> str:
    check_is_mapping(policy)
    if state not in policy:
        raise BPDError(f"the policy gives no action for state {state!r}")
    mdp.outcomes(state, policy[state])  # Refuses an unknown action.
    return str(policy[state])
