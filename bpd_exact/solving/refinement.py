"""The start value of a large discounted chain, by iterative refinement with exact residuals.

Elimination fills a chain whose moves go anywhere with gigabytes of numbers. This keeps one vector.
Write V = (x + e) / unit, where x is a vector of integers. Then e = r + moves e for a residual r
that is known exactly, so no entry of e exceeds max|r| / min(stop). Floats only propose the next
digits of x: a bad proposal leaves a large residual, and the bounds stay true.
"""

import math
from fractions import Fraction

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import bicgstab

from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import from_flint
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.floats import FloatsFail, FloatSystem

# Elimination is quicker within this bandwidth, and if over this share of the matrix is filled.
NARROW_BAND, DENSE_SHARE = 800, 0.01
STEP_BITS = 30  # The binary digits of x that each step adds.


class Refinement:
    """Ever closer bounds on the start value of a chain: a system with one row for each state.

    Every row must have a chance of stopping. ``FloatsFail`` is raised if floats cannot guide the
    refinement, or if elimination would be quicker.
    """

    def __init__(self, chain: System) -> None:
        moves = FloatSystem.of(chain).rows.moves[:-1, :-1]
        self._matrix = (sparse.eye_array(len(chain.rows)) - moves).tocsr()
        order = reverse_cuthill_mckee(self._matrix)
        band = self._matrix[order][:, order].tocoo()
        narrow = abs(band.row - band.col).max() <= NARROW_BAND
        dense = band.nnz > DENSE_SHARE * len(order) ** 2
        if narrow or dense:
            raise FloatsFail
        # Times its scale, each equation of (I - moves) V unit = reward unit is one of integers.
        rows = [row for (row,) in chain.rows]
        scales = [math.lcm(*(int(weight.q) for weight in row.moves.values())) for row in rows]
        self._unit = math.lcm(*(int(row.reward.q) for row in rows))
        self._scales = np.array(scales, object)
        pairs = list(zip(rows, scales, strict=True))
        self._residual = np.array([int(row.reward * self._unit * s) for row, s in pairs], object)
        entries = [
            (i, t, int(w * s)) for i, (row, s) in enumerate(pairs) for t, w in row.moves.items()
        ]
        self._sources, self._targets = np.array([entry[:2] for entry in entries]).T
        self._weights = np.array([entry[2] for entry in entries], object)
        self._stop = from_flint(min(row.stop for row in rows))
        self._shares = math.lcm(*(int(share.q) for share in chain.start.moves.values()))
        self._start = {s: int(share * self._shares) for s, share in chain.start.moves.items()}
        self._total = 0  # The start's row, times its scale, times x.
        # The determinant of an M-matrix is at most the product of its diagonal (Hadamard and
        # Fischer), so by Cramer's rule this bounds the denominator of the start value.
        self._denominator = math.prod(scales) * self._unit * self._shares

    def bounds(self, bits: int) -> tuple[Fraction, Fraction]:
        """Proved bounds, at most 2^-bits apart."""
        while True:
            largest = int((abs(self._residual) // self._scales).max()) + 1
            if math.ceil(2 * largest / self._stop).bit_length() + bits < self._unit.bit_length():
                middle = Fraction(self._total, self._shares * self._unit)
                error = largest / self._stop / self._unit
                return middle - error, middle + error
            self._step(largest)

    def exact(self) -> Fraction:
        """The exact start value, which is the one fraction of its length within close bounds.

        Two fractions with denominators up to d differ by at least 1 / d^2.
        """
        low, _ = self.bounds(2 * self._denominator.bit_length() + 1)
        return low.limit_denominator(self._denominator)

    @np.errstate(all="ignore")
    def _step(self, largest: int) -> None:
        """Add STEP_BITS digits to x. No entry of the residual exceeds ``largest``."""
        check()
        shift = max(largest.bit_length() - 20, 0)
        right = (self._residual / (self._scales << shift)).astype(float)
        guess = bicgstab(self._matrix, right, rtol=1e-13, maxiter=1000)[0] * 2.0**STEP_BITS
        if not np.isfinite(guess).all():
            raise FloatsFail
        digits = np.array([round(x) << shift for x in guess.tolist()], object)
        self._residual = (self._residual << STEP_BITS) - self._scales * digits
        np.add.at(self._residual, self._sources, self._weights * digits[self._targets])
        if (abs(self._residual) // self._scales).max() > largest << (STEP_BITS // 2):
            raise FloatsFail
        self._unit <<= STEP_BITS
        added = sum(share * digits[state] for state, share in self._start.items())
        self._total = (self._total << STEP_BITS) + added
