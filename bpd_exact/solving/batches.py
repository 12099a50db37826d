"""Enclose the values of many policies at once.

A batch of policies becomes one block-diagonal system. Floats enclose each start value under the
bound of ``solving.floats``.
"""

import contextlib
import math
from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from bpd_exact.model.system import System, SystemValue
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.solving.floats import (
    TINY,
    Equations,
    Flags,
    Floats,
    FloatsFail,
    FloatSystem,
    Indices,
)
from bpd_exact.solving.linear import policy_value


class PolicyValues:
    """The values of a system's policies. A policy is a row with an action for each state."""

    def __init__(self, system: System) -> None:
        self._system = system
        states = [*system.rows, [system.start]]
        self._stops = np.array([bool(row.stop) for rows in states for row in rows])
        self._table: FloatSystem | None = None
        with contextlib.suppress(FloatsFail):
            self._table = FloatSystem.of(system)

    def enclose(self, policies: Indices) -> tuple[Floats, Floats]:
        """Proved bounds on each value, which are infinite where floats fail."""
        if self._table is not None:
            with contextlib.suppress(FloatsFail):
                return in_thread(self._enclose, self._table, policies)
        return np.full(len(policies), -np.inf), np.full(len(policies), np.inf)

    def exact(self, picks: Sequence[int]) -> SystemValue:
        return policy_value(self._system, picks)

    def behaviour(self, picks: Sequence[int]) -> frozenset[Hashable]:
        """What the policy does wherever it goes, which decides its value."""
        visited = self._system.reached(lambda state: [picks[state]])
        return frozenset((state, picks[state]) for state in visited)

    @np.errstate(all="ignore")
    def _enclose(self, table: FloatSystem, policies: Indices) -> tuple[Floats, Floats]:
        """Enclose the values by solving all the policies' chains as one."""
        count = len(policies)
        size = len(table.first) - 1  # The states of one chain, whose start is the last.
        with_start = np.pad(policies, ((0, 0), (0, 1)))
        chosen = (table.first[:-1] + with_start).ravel()
        owner = np.repeat(np.arange(count), size)  # The policy that each state belongs to.
        starts = np.arange(count * size) % size == size - 1
        taken = table.rows.take(chosen)
        weights, ends = taken.moves.data, taken.moves.indptr
        targets = taken.moves.indices + size * np.repeat(owner, np.diff(ends))
        moves = sparse.csr_array((weights, targets, ends), shape=(len(owner), len(owner)))

        # States that lead to no reward are worth exactly 0. Of the others, one from which the
        # episode can neither stop nor get to those states repeats a reward for ever.
        backwards = moves.T.tocsr()
        paying = _reached(backwards, taken.reward != 0)
        live = paying & _reached(moves, starts)
        trapped = live & ~_reached(backwards, self._stops[chosen] | ~paying)
        infinite = np.bincount(owner, trapped) > 0
        live &= ~infinite[owner]

        low, high = np.zeros(len(owner)), np.zeros(len(owner))
        if live.any():
            chain = Equations(taken.reward[live], moves[live][:, live])
            low[live], high[live] = _bounds(chain, size)
        unproved = np.bincount(owner, np.isnan(low)) > 0
        endless = math.copysign(math.inf, self._system.endless)
        return (
            np.select([infinite, unproved], [endless, -np.inf], low[starts]),
            np.select([infinite, unproved], [endless, np.inf], high[starts]),
        )


def _bounds(chain: Equations, states: int) -> tuple[Floats, Floats]:
    """Vectors below and above the solution. The first is NaN in rows where a proof fails."""
    solve = chain.solver(states)
    values = solve(chain.reward)
    error = solve(16 * (chain.radius(solve(abs(chain.reward))) + TINY))
    low, high = values - error, values + error
    proved = chain.at_least(low, low) & chain.at_most(high, high)
    return np.where(proved, low, np.nan), high


def _reached(graph: sparse.csr_array, sources: Flags) -> Flags:
    """The sources and all that they lead to, found from one more node that leads to them."""
    size = len(sources)
    targets = np.concatenate([graph.indices, np.flatnonzero(sources)]).astype(np.int32)
    ends = np.append(graph.indptr, len(targets)).astype(np.int32)
    rooted = sparse.csr_array((np.ones(len(targets)), targets, ends), shape=(size + 1, size + 1))
    reached = np.zeros(size + 1, np.bool_)
    reached[breadth_first_order(rooted, size, return_predecessors=False)] = True
    return reached[:size]
