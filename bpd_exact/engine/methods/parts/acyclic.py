"""The histogram of an acyclic block, from every one of its policies in floats.

The states are put in order, and cut into earlier and later ones. A policy's regret is then a dot
product: what its earlier part pays and passes on, times what its later part makes of that.
docs/internals/parts.md proves the bounds on rounding.
"""

import math
import threading
from collections.abc import Sequence

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from bpd_exact.engine.interface import Question
from bpd_exact.engine.methods.parts.blocks import enumerable_order
from bpd_exact.engine.methods.parts.grids import Histogram
from bpd_exact.model.system import ZERO, Row, System
from bpd_exact.numbers.rationals import nearest
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.jit import kernel

Floats = NDArray[np.float64]
Cells = NDArray[np.uint32]

LATER_POLICIES = 1 << 10  # The most policies of the later states.
AT_ONCE = 1 << 15  # Policies, whose cells should stay in the processor's cache.
CELLS = 1 << 16  # In the reach.
BEYOND = CELLS + 1  # The cell of every regret that is surely beyond the reach.
SLACK = 16  # A computed regret errs by far less than so small a part of a cell.
SHARE_ERROR_BITS = 21  # A computed share has a relative error below 2 to minus this power.
LARGEST_REGRET, LIGHTEST_SHARE = 2**200, fmpq(1, 2**900)  # Of a row in cells, and of a policy.


@kernel
def _find_cells(passed_on: Floats, received: Floats, regrets: Floats, cells: Cells) -> None:
    """Set ``cells[i, j]`` for earlier policy i and later policy j. ``regrets`` is scratch space.

    The dot products have a multiple of four terms. BLAS is slower on products of so few.
    """
    for i in range(len(passed_on)):
        for j in range(len(regrets)):
            regrets[j] = 0.0
        for k in range(0, len(received), 4):
            a, b, c, d = passed_on[i, k : k + 4]
            for j in range(len(regrets)):
                first_two = a * received[k, j] + b * received[k + 1, j]
                last_two = c * received[k + 2, j] + d * received[k + 3, j]
                regrets[j] += first_two + last_two
        for j in range(len(regrets)):
            cells[i, j] = np.int32(regrets[j] if regrets[j] < BEYOND else BEYOND)


@kernel
def _add_shares(cells: Cells, earlier: Floats, later: Floats, shares: Floats) -> None:
    """Add the share of each pair of an earlier and a later policy to its cell.

    There is a multiple of four later policies. Four cells are read before any is added to, as a
    processor may hold back each read until it knows where the writes before it go.
    """
    for i in range(len(earlier)):
        row, own = cells[i], earlier[i]
        for quarter in range(len(later) // 4):
            j = 4 * quarter
            a, b, c, d = row[j], row[j + 1], row[j + 2], row[j + 3]
            shares[a] += own * later[j]
            shares[b] += own * later[j + 1]
            shares[c] += own * later[j + 2]
            shares[d] += own * later[j + 3]


def _in_fours(array: Floats, *axes: int) -> Floats:
    """The array with zeros added, so that its length along each of these axes divides by four."""
    return np.pad(array, [(0, -n % 4 if i in axes else 0) for i, n in enumerate(array.shape)])


class AcyclicBlock:
    """The enumeration in floats of an acyclic block's regrets.

    It keeps its progress when it is stopped, and one histogram serves every grid.
    """

    @staticmethod
    def of(question: Question, reach: fmpq) -> "AcyclicBlock | None":
        """The enumeration of a system, if it is acyclic and its size and numbers allow."""
        system = question.system
        order = enumerable_order(system)
        if order is None:
            return None
        sizes = [len(system.rows[state]) for state in order]
        cut = next(i for i in range(len(sizes) + 1) if math.prod(sizes[i:]) <= LATER_POLICIES)
        table_bytes = 24 * math.prod(sizes[:cut]) * (len(sizes) - cut + 4)
        if table_bytes > question.memory:
            return None
        best = [value for value in question.best.values if value is not None]
        regrets = system.shaped(best).negated().on(order)
        cell = reach / CELLS
        lightest = math.prod(min(row.copies for row in rows) for rows in system.rows)
        largest = max((row.reward for rows in regrets.rows for row in rows), default=ZERO)
        if largest > LARGEST_REGRET * cell or lightest < LIGHTEST_SHARE * system.policies:
            return None
        return AcyclicBlock(regrets, cell, cut)

    def __init__(self, regrets: System, cell: fmpq, cut: int) -> None:
        """In ``regrets`` no reward is negative, and every move leads to a higher state."""
        self._regrets, self._cell, self._cut = regrets, cell, cut
        self._shares = np.zeros(BEYOND + 1)
        self._done = 0  # The earlier policies that are in those shares.
        self._histograms: dict[bool, Histogram] = {}
        self._lock = threading.Lock()

    def work(self, wait: bool) -> None:
        """Go through the policies that are left, unless another thread is at it."""
        if not self._lock.acquire(wait):
            return
        try:
            if not self._histograms:
                self._enumerate()
                self._histograms = {up: self._rounded(up) for up in (False, True)}
        finally:
            self._lock.release()

    def histogram(self, up: bool) -> Histogram:
        """The histogram with every regret rounded up, or else down."""
        self.work(wait=True)
        return self._histograms[up]

    def _rounded(self, up: bool) -> Histogram:
        """The regrets are rounded one way, and their numbers of policies the other."""
        occupied = np.flatnonzero(self._shares[:BEYOND])
        policies, whole = self._regrets.policies, 1 << SHARE_ERROR_BITS
        weights = []
        for share in self._shares[occupied].tolist():
            top, bottom = share.as_integer_ratio()
            if up:  # The true number is whole, so a lower bound on it may be rounded up.
                weights.append(-(-policies * top * (whole - 1) // (bottom * whole)))
            else:
                weights.append(policies * top * (whole + 1) // (bottom * whole))
        # Just beyond the end of each cell, or else just before its beginning.
        places = SLACK * (occupied + 1) + 1 if up else np.maximum(SLACK * occupied - 1, 0)
        return Histogram(self._cell / SLACK, places, np.array(weights, object))

    def _enumerate(self) -> None:
        passed_on, earlier_shares = self._earlier()
        received, later_shares = self._later()
        passed_on, received = _in_fours(passed_on, 1), _in_fours(received, 0, 1)
        later_shares = _in_fours(later_shares, 0)
        many = AT_ONCE // len(later_shares)
        regrets, cells = np.empty(len(later_shares)), np.empty((many, len(later_shares)), np.uint32)
        while self._done < len(earlier_shares):
            check()
            some = slice(self._done, self._done + many)
            _find_cells(passed_on[some], received, regrets, cells)
            _add_shares(cells, earlier_shares[some], later_shares, self._shares)
            self._done += many

    def _earlier(self) -> tuple[Floats, Floats]:
        """For each earlier policy: its arrivals at later states, then its regret; and its share."""
        table, shares = self._coefficients([self._regrets.start], 0), np.ones(1)
        for state, rows in enumerate(self._regrets.rows[: self._cut]):
            check()
            actions = self._coefficients(rows, state + 1)
            table = np.vstack([table[:, 1:] + table[:, :1] * action for action in actions])
            shares = np.outer(_shares_of(rows), shares).ravel()
        return table, shares

    def _later(self) -> tuple[Floats, Floats]:
        """A column for each later policy: the later states' regrets, then 1; and its share."""
        table, shares = np.ones((1, 1)), np.ones(1)
        for state in reversed(range(self._cut, len(self._regrets.rows))):
            rows = self._regrets.rows[state]
            actions = self._coefficients(rows, state + 1)
            table = np.hstack([np.vstack([action @ table, table]) for action in actions])
            shares = np.outer(_shares_of(rows), shares).ravel()
        return table, shares

    def _coefficients(self, rows: Sequence[Row], first: int) -> Floats:
        """For each row: its moves to the states from ``first`` on, then its regret in cells."""
        states = range(first, len(self._regrets.rows))
        exact = [[*(r.moves.get(s, ZERO) for s in states), r.reward / self._cell] for r in rows]
        return np.array([list(map(nearest, line)) for line in exact])


def _shares_of(rows: Sequence[Row]) -> list[float]:
    options = sum(row.copies for row in rows)
    return [row.copies / options for row in rows]
