"""Count exactly where the regret is the sum of two halves, by sorting each and pairing them."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from flint import fmpq

from bpd_exact.engine.interface import Computation, Method, Question, TooLarge
from bpd_exact.engine.methods.cuts.cases import Case, cases_at
from bpd_exact.engine.methods.cuts.chains import STAGE_POLICIES
from bpd_exact.engine.methods.cuts.segments import (
    Chain,
    ChainStage,
    Segment,
    chain_policies,
    joined,
)
from bpd_exact.runtime.deadline import check

if TYPE_CHECKING:
    from bpd_exact.engine.methods.cuts.pairing import PairedHalves

HALF_POLICIES, THIRD_POLICIES = 1 << 33, 1 << 14  # Distinct ones.
MOST_CHOICES = 3 * HALF_POLICIES.bit_length()  # States with a choice, in a model worth a look.
SLICE = 1 << 21  # About how many regrets a step sorts.
PREFIX_BYTES = 100  # For each policy of a half's near and middle thirds together.
SORT_SECONDS, JOIN_SECONDS = 1.5e-8, 5e-5  # To sort one regret, and to join two exact segments.
WEIGH_SECONDS, BIT_SECONDS = 6e-8, 1e-9  # With weights: for a regret, and for each of their bits.


class Half(NamedTuple):
    """A chain in three thirds, with about as many policies in each."""

    near: Chain
    middle: Chain
    far: Chain

    @property
    def policies(self) -> int:
        return math.prod(map(chain_policies, self))


class _HalvedCase(NamedTuple):
    """A case whose chains have been put into two halves."""

    left: Half
    right: Half
    policies: int  # With their copies.

    @property
    def regrets(self) -> int:
        """How many regrets there are to sort."""
        return self.left.policies + self.right.policies

    @property
    def slices(self) -> int:
        return self.regrets // SLICE + 1


class Halves(Computation):
    """The exact count at one threshold, by pairing the sorted regrets of two halves.

    A step takes a slice of one half's regrets, and the other half's that they may tie with.
    """

    id = "halves"
    name = "threshold substituted, halves paired"
    threaded = True
    unit_bytes = 150 * SLICE

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if sum(len(rows) > 1 for rows in question.system.rows) > MOST_CHOICES:
            return
        for tau in thresholds:
            cases = cases_at(question, tau) or []
            halved = [found for found in map(_halved, cases) if found]
            if not cases or len(halved) < len(cases):
                continue
            halves = [half for case in halved for half in (case.left, case.right)]
            prefixes = sum(chain_policies(half.near + half.middle) for half in halves)
            if PREFIX_BYTES * prefixes < question.memory:
                yield cls(question, tau, halved, any(map(_is_weighted, cases)))

    def __init__(
        self, question: Question, tau: fmpq, cases: list[_HalvedCase], weighted: bool
    ) -> None:
        self.bins = question.bins([tau])
        self._cases = cases
        self._slices = [(i, place) for i, case in enumerate(cases) for place in range(case.slices)]
        self.steps = len(self._slices)
        per_regret = SORT_SECONDS
        if weighted:
            bits = max(case.policies for case in cases).bit_length()
            per_regret += WEIGH_SECONDS + BIT_SECONDS * bits
        thirds = [third for case in cases for third in (*case.left, *case.right)]
        self.seconds = per_regret * sum(case.regrets for case in cases)
        self.seconds += JOIN_SECONDS * sum(map(chain_policies, thirds))

    def prepare(self) -> None:
        with contextlib.suppress(TooLarge):  # The first step will say so.
            self._paired[0].compile()

    def run(self, steps: Sequence[int], memory: int) -> Iterator[tuple[int, list[int]]]:
        for step in steps:
            case, place = self._slices[step]
            paired = self._paired[case]
            factor = self._cases[case].policies // paired.weight
            yield step, [factor * count for count in paired.count(place, memory // 2)]

    @cached_property
    def _paired(self) -> "list[PairedHalves]":
        from bpd_exact.engine.methods.cuts.pairing import PairedHalves  # These two load Numba.
        from bpd_exact.engine.methods.cuts.regrets import HalfRegrets

        paired = []
        for case in self._cases:
            left = HalfRegrets(*map(_as_one_stage, case.left))
            right = HalfRegrets(*map(_as_one_stage, case.right))
            paired.append(PairedHalves(left, right, case.slices))
        return paired


def _is_weighted(case: Case) -> bool:
    """Whether the policies of some stage differ in their copies."""
    stages = (stage for chain in case.chains for stage in chain)
    return any(len({copies for _, copies in stage}) > 1 for stage in stages)


def _halved(case: Case) -> _HalvedCase | None:
    """The case in two halves, or None if they are too large.

    The halves are the two largest chains. Each other one becomes a first stage of the lighter.
    """
    nothing: Chain = []
    *others, lighter, heavier = [nothing, *case.chains]
    for chain in reversed(others):
        if chain_policies(chain) > STAGE_POLICIES:
            return None
        stage = [(Segment(segment.paid), copies) for segment, copies in _as_one_stage(chain)]
        lighter, heavier = sorted([[stage, *lighter], heavier], key=chain_policies)
    left, right = _in_thirds(lighter), _in_thirds(heavier)
    largest_third = max(map(chain_policies, (*left, *right)))
    if right.policies > HALF_POLICIES or largest_third > THIRD_POLICIES:
        return None
    return _HalvedCase(left, right, case.policies)


def _in_thirds(chain: Chain) -> Half:
    """Cut where the stages so far have at most the cube root of the policies, and its square."""
    whole = chain_policies(chain)
    so_far = [chain_policies(chain[:end]) for end in range(1, len(chain) + 1)]
    first_cut = sum(policies**3 <= whole for policies in so_far)
    second_cut = sum(policies**3 <= whole**2 for policies in so_far)
    return Half(chain[:first_cut], chain[first_cut:second_cut], chain[second_cut:])


def _as_one_stage(chain: Chain) -> ChainStage:
    """The exact segment of every policy of a chain, with its copies."""
    whole = [(Segment(), 1)]
    for stage in chain:
        check()
        whole = [(joined(near, far), m * n) for near, m in whole for far, n in stage]
    return whole
