"""The policies that are sought, as floats for the kernels and exactly for near ties."""

import copy
from collections.abc import Callable
from fractions import Fraction
from typing import TypeVar

import numpy as np
from flint import fmpq

from bpd_exact.estimators.bounds.shifting import centred
from bpd_exact.estimators.classifier import Classifier
from bpd_exact.estimators.rare.kernels import ENDLESS, HIT, NEAR, RowStack
from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import to_flint
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.solving.floats import TINY, Floats, FloatSystem, Indices, rounded

MAX_MOVES = 2 * 10**7  # In all the rows of a RowStack together.
SLICE = 10**7  # The operations between two looks at the clock.
QUICK_STATES = 200  # Up to here, even a dense elimination takes milliseconds.
EXACT_TIES = 16  # The most near ties that one repeat solves exactly.

T = TypeVar("T")


class Target:
    """The good policies of a reduced system, or else its bad ones.

    Either way the kernels seek values over ``tau``: for bad policies the rewards are negated, and
    ``ties`` count. ``spend`` is told of all work, and may end it by raising.
    """

    def __init__(
        self, system: System, tau: Fraction, good: bool, spend: Callable[[int], None]
    ) -> None:
        self.ties, self.spend = not good, spend
        self._classifier = Classifier(system, [tau])
        self._solve_cost = 1000 * sum(1 + len(rows[0].moves) for rows in system.rows)
        sign = 1 if good else -1
        self.system, (moved,) = centred(
            system if good else system.negated(), [sign * to_flint(tau)]
        )
        self.tau = _within_range(moved)

    def spending(self, spend: Callable[[int], None]) -> "Target":
        """The same target, whose work is told to another function."""
        other = copy.copy(self)
        other.spend = spend
        return other

    def weight_sought(
        self,
        weights: Floats,
        verdicts: Indices,
        policies: Callable[[Indices], Indices],
        rng: np.random.Generator,
    ) -> float:
        """The weight of the sought policies. Near ties count, without bias, by an exact sample."""
        sure, near = float(weights[verdicts == HIT].sum()), weights * (verdicts == NEAR)
        if not near.any():
            return sure
        drawn = rng.choice(len(near), EXACT_TIES, p=near / near.sum())
        sought = 0
        for rank in self._classifier.ranks(policies(drawn)):
            sought += bool(rank) != self.ties
            self.spend(self._solve_cost)
        return sure + float(near.sum()) * sought / EXACT_TIES

    def charge(self, stack: RowStack, overhead: int) -> int:
        """Spend the work that the kernels have done, plus that of calling them, and return it."""
        work, stack.work[0] = int(stack.work[0]) + overhead, 0
        self.spend(work)
        return work


def _within_range(tau: fmpq) -> float:
    """The nearest float of the same sign that is neither too tiny nor too large for the kernels."""
    if not tau:
        return 0.0
    size = float(min(max(abs(tau), fmpq(*TINY.as_integer_ratio())), fmpq(int(ENDLESS**0.5))))
    return size if tau > 0 else -size


def call(kernel: Callable[..., T], stack: RowStack, *arguments: object) -> T:
    """Run a kernel. If it must compile first or may take long, the deadline can abandon it."""
    if len(stack.pivots) <= QUICK_STATES and getattr(kernel, "signatures", None):
        return kernel(stack, *arguments)
    try:
        return in_thread(kernel, stack, *arguments)
    except KeyboardInterrupt:
        stack.work[1] = 1
        raise


def prior_of(system: System) -> Floats:
    """For each row, the share of its state's policies that take it."""
    states = zip(system.rows, system.options, strict=True)
    return np.array([row.copies / options for rows, options in states for row in rows])


def stack_of(system: System) -> RowStack:
    """A system's rows in floats, with room above them for those that elimination derives."""
    table, states = FloatSystem.of(system), len(system.rows)
    reward, moves = table.rows.reward, table.rows.moves
    stop = rounded(row.stop for rows in [*system.rows, [system.start]] for row in rows)
    # Every halving of the states stacks up at most all the rows, and two more for each state.
    rows = (len(reward) + 2 * states) * (states.bit_length() + 2)
    room = max(min(rows * states, MAX_MOVES), moves.nnz)
    stack = RowStack(
        first=table.first[:-1],
        ends=np.empty(rows + 1, np.int64),
        targets=np.empty(room, np.int64),
        weights=np.empty(room),
        pays=np.empty((rows, 3)),
        pivots=np.empty(states, np.int64),
        sums=np.zeros(states),
        listed=np.empty(states, np.int64),
        work=np.zeros(2, np.int64),
    )
    stack.ends[: len(reward) + 1] = moves.indptr
    stack.targets[: moves.nnz], stack.weights[: moves.nnz] = moves.indices, moves.data
    stack.pays[: len(reward)] = np.column_stack([reward.clip(0), (-reward).clip(0), stop])
    return stack


def copied(stack: RowStack) -> RowStack:
    """A stack with the same model and no derived rows, for another thread."""
    rows = stack.first[-1] + 1
    moves = stack.ends[rows]
    other = RowStack._make(np.empty_like(array) for array in stack)._replace(first=stack.first)
    other.ends[: rows + 1], other.pays[:rows] = stack.ends[: rows + 1], stack.pays[:rows]
    other.targets[:moves], other.weights[:moves] = stack.targets[:moves], stack.weights[:moves]
    other.sums[:], other.work[:] = 0, 0
    return other
