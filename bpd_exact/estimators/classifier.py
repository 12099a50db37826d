"""Place sampled policies among the thresholds, exactly.

There are three ways, each for the policies that the one before leaves unclear: compiled value
iteration, enclosures from a sparse solver, and a solve in rationals.
"""

import bisect
import contextlib
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import System
from bpd_exact.numbers.rounding import float_below
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.batches import PolicyValues
from bpd_exact.solving.coupled import CoupledValues
from bpd_exact.solving.floats import FloatsFail, Indices

if TYPE_CHECKING:
    from bpd_exact.estimators.bounds.arrays import FlatSpace

UNCLEAR = -1  # The rank of a policy whose bounds hold a threshold.
BATCH_STATES = 20_000  # The states of all the policies that are enclosed together.
CACHED_ACTIONS = 500_000  # The most actions that the behaviours already solved may hold.


class Classifier:
    """``taus`` must be in rising order. A policy's rank is the number of them that it exceeds.

    A policy is a row of picks, one for each state of a ``System`` or choice of a ``Coupled``.
    """

    def __init__(self, system: System | Coupled, taus: Sequence[Fraction]) -> None:
        self._system, self._taus = system, taus
        self._values = PolicyValues(system) if isinstance(system, System) else CoupledValues(system)
        self._relaxed = system if isinstance(system, System) else system.relaxed
        self._below = np.array([float_below(tau) for tau in taus])
        self._above = np.array([-float_below(-tau) for tau in taus])
        self._flat: FlatSpace | None = None
        self._solved: dict[Hashable, int] = {}
        self._room = CACHED_ACTIONS
        self.batch = 1 + BATCH_STATES // (len(self._relaxed.rows) + 1)

    def compile(self) -> None:
        """Use compiled code from now on, if the numbers fit. Loading it takes about a second."""
        from bpd_exact.estimators.bounds.arrays import flat_space

        with contextlib.suppress(FloatsFail):
            self._flat = flat_space(self._system, self._taus)

    def ranks(self, policies: Indices) -> Iterator[int]:
        """The rank of each policy. Exact solves wait until they are asked for."""
        for policy, rank in zip(policies, self.float_ranks(policies).tolist(), strict=True):
            yield self.exact_rank(policy.tolist()) if rank == UNCLEAR else rank

    def float_ranks(self, policies: Indices) -> Indices:
        """The rank of each policy where floats prove it, and otherwise UNCLEAR."""
        ranks = self._flat.ranks(policies) if self._flat else np.full(len(policies), UNCLEAR)
        unclear = np.flatnonzero(ranks == UNCLEAR)
        for begin in range(0, len(unclear), self.batch):
            check()
            some = unclear[begin : begin + self.batch]
            low, high = self._values.enclose(policies[some])
            least, most = np.searchsorted(self._above, low), np.searchsorted(self._below, high)
            ranks[some] = np.where(least == most, least, UNCLEAR)
        return ranks

    def exact_rank(self, picks: list[int]) -> int:
        """The rank by a solve in rationals. Policies that agree wherever they go share one."""
        check()
        behaviour = self._values.behaviour(picks)
        rank = self._solved.get(behaviour)
        if rank is None:
            value = self._relaxed.public(self._values.exact(picks))
            rank = bisect.bisect_left(self._taus, value)
            if self._room > 0:
                self._solved[behaviour] = rank
                self._room -= len(behaviour)
        return rank

    def __getstate__(self) -> dict[str, Any]:
        """What a cluster's worker gets: all but the solves so far."""
        return vars(self) | {"_solved": {}, "_room": CACHED_ACTIONS}
