"""A System in floating point, and the error bound under which floats may prove something.

Let x be any vector. If ``reward + moves x <= x`` in every row of a policy that stops with
probability 1, then x is at least that policy's values: apply the inequality to itself, again and
again. Likewise with >=. So x may come from any inexact solver, and only this test needs a bound.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from flint import fmpq
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import nearest
from bpd_exact.runtime.deadline import check

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Ordering: TypeAlias = Literal["MMD_AT_PLUS_A", "COLAMD", "NATURAL"]

HUB = 1000  # A state with more neighbours, such as one that every reset leads to.
CHUNK = 10_000  # The numbers converted between two looks at the clock.
ITERATED_STATES = 2000  # Smaller systems are always factorised, never solved by value iteration.
ITERATIONS = 10_000  # The most that value iteration makes.
UNIT = 2.0**-53  # The greatest relative error of one rounding.
TINY = 2.0**-960  # Far above the 2**-1075 that a product can lose to underflow.


class FloatsFail(ArithmeticError):
    """Floats cannot hold the numbers, or cannot solve the equations. Rationals take over."""


def rounded(numbers: Iterable[fmpq]) -> Floats:
    """The nearest floats, each within a factor 1 +- UNIT."""
    exact = list(numbers)
    floats = np.empty(len(exact))
    try:
        for i in range(0, len(exact), CHUNK):
            check()
            floats[i : i + CHUNK] = [nearest(x) for x in exact[i : i + CHUNK]]
    except OverflowError:
        raise FloatsFail from None
    if any(exact[i] for i in np.flatnonzero(abs(floats) < TINY)):
        raise FloatsFail
    return floats


@dataclass(frozen=True)
class Equations:
    """Some rows of a system in floats. For values x, each is worth ``reward + moves x``."""

    reward: Floats
    moves: sparse.csr_array

    def take(self, rows: Indices) -> "Equations":
        """The rows that have these numbers."""
        return Equations(self.reward[rows], self.moves[rows])

    def radius(self, x: Floats) -> Floats:
        """For each row, a bound on the error of computing ``reward + moves x`` in floats."""
        # With k moves, a term is rounded at most k + 2 times: its conversion, its product and k
        # additions. Adding the radius is one more. So the error is at most 1.01 (k + 3) UNIT times
        # the sum of the terms' sizes, and 2 for 1.01 covers the rounding of the radius itself.
        # TINY covers products that underflow. A row whose terms are all 0 has no error.
        terms = np.diff(self.moves.indptr) + 3
        size = abs(self.reward) + self.moves @ abs(x)
        inexact = self.moves @ (x != 0) > 0
        return np.asarray(2 * UNIT * terms * size + TINY * inexact)

    def at_most(self, x: Floats, limit: Floats) -> Flags:
        """The rows in which ``reward + moves x <= limit`` is proved. Overflow proves nothing."""
        bound = self.reward + self.moves @ x + self.radius(x)
        return np.asarray((bound <= limit) & np.isfinite(bound) & np.isfinite(limit))

    def at_least(self, x: Floats, limit: Floats) -> Flags:
        """The rows in which ``reward + moves x >= limit`` is proved."""
        return Equations(-self.reward, self.moves).at_most(-x, -limit)

    def solver(self, states: int | None = None) -> Callable[[Floats], Floats]:
        """The inexact map from b to the solution of ``x = b + moves x``.

        ``states`` is the size of each block, if the rows are many independent systems.
        This can run long, so callers work ``in_thread``. The map must not leave that thread, since
        SciPy frees SuperLU's memory only in the thread that took it.
        """
        if (states or len(self.reward)) < ITERATED_STATES or not _fills_in(self.moves):
            return self._factorised("MMD_AT_PLUS_A")
        direct: Callable[[Floats], Floats] | None = None  # Once iteration has proved too slow.

        def solve(b: Floats) -> Floats:
            nonlocal direct
            if direct is None:
                x = self._iterated(b)
                if x is not None:
                    return x
                # Here minimum degree saves little, and would keep Ctrl-C waiting.
                direct = self._factorised("COLAMD")
            return direct(b)

        return solve

    def _iterated(self, b: Floats) -> Floats | None:
        """Value iteration until each row is right to within rounding, or None if that is slow."""
        x = b
        for _ in range(ITERATIONS // 20):
            check()
            for _ in range(20):
                x, before = b + self.moves @ x, x
            if (abs(x - before) <= 2 * UNIT * (abs(b) + self.moves @ abs(x))).all():
                return x
        return None

    def _factorised(self, ordering: Ordering) -> Callable[[Floats], Floats]:
        check()
        # On diagonal pivots the factors keep their signs, so tiny values keep their digits and a
        # state that leads to no reward gets exactly 0.
        matrix = (sparse.eye_array(len(self.reward)) - self.moves).tocsc()
        if not (matrix.diagonal() > 0).all():  # SuperLU can crash on a row of zeros.
            raise FloatsFail
        hubs = np.diff(matrix.indptr) + np.diff(self.moves.indptr) > HUB
        if not hubs.any():
            solve: Callable[[Floats], Floats] = _factors(matrix, ordering).solve
            return solve
        # SuperLU holds the interpreter's lock while it orders, for a time quadratic in a state's
        # neighbours. So it orders the others alone, and the hubs come last.
        rest = np.flatnonzero(~hubs)
        if len(rest):
            rest = rest[np.argsort(_factors(matrix[rest][:, rest], ordering).perm_c)]
        order = np.concatenate([rest, np.flatnonzero(hubs)])
        factors = _factors(matrix[order][:, order], "NATURAL")
        place = np.argsort(order)
        return lambda b: factors.solve(b[order])[place]


def _factors(matrix: Any, ordering: Ordering) -> Any:
    try:
        return splu(matrix, ordering, diag_pivot_thresh=0, relax=1, panel_size=1)
    except RuntimeError:
        raise FloatsFail from None


def _fills_in(moves: sparse.csr_array) -> bool:
    """Whether the factors would be nearly dense: the graph is far wider than a square grid."""
    size = moves.shape[0]
    graph = sparse.csr_matrix(moves + moves.T + sparse.eye_array(size))
    place = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
    widths = place - np.minimum.reduceat(place[graph.indices], graph.indptr[:-1])
    return bool(widths.mean() > 3 * size**0.5)


@dataclass(frozen=True)
class FloatSystem:
    """A System in floats, with a row for each action. The start is one more state, the last."""

    rows: Equations
    first: Indices  # State s has the rows from first[s] up to first[s + 1].

    @classmethod
    def of(cls, system: System) -> "FloatSystem":
        states = [*system.rows, [system.start]]
        rows = [row for some in states for row in some]
        weights = rounded(weight for row in rows for weight in row.moves.values())
        targets = np.array([target for row in rows for target in row.moves], np.int64)
        ends = np.cumsum([0, *(len(row.moves) for row in rows)])
        moves = sparse.csr_array((weights, targets, ends), shape=(len(rows), len(states)))
        first = np.cumsum([0, *map(len, states)])
        return cls(Equations(rounded(row.reward for row in rows), moves), first)
