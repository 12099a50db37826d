"""Branch and bound in floats, under the error bound of docs/internals/error-bound.md."""

from collections.abc import Iterator, Sequence

from flint import fmpq

from bpd_exact.engine.interface import FEW_POLICIES, Method, Question, Search, Wanted
from bpd_exact.engine.members import Members
from bpd_exact.model.system import System

# The kernel keeps a dense table for each depth. Larger systems take the sparse method.
MOST_STATES = 128
MOST_ENTRIES = 1 << 24
ENTRY_BYTES = 16
HUGE = 1000  # A threshold is huge if its size is over this multiple of the largest reward.


class Kernel(Search):
    """The compiled search in floats.

    This class only decides where it applies. The search needs Numba, and is in ``method.py``.
    """

    id = "kernel"
    name = "float bounds and lanes"
    threaded = True

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        system = question.system
        states = len(system.rows)
        entries = states**2 * sum(map(len, system.rows))
        if not 0 < states <= MOST_STATES:
            return
        if entries > MOST_ENTRIES or ENTRY_BYTES * entries > question.memory:
            return
        for group in _searched_together(system, thresholds):
            bins = question.bins(group)
            if bins.of(question.best.low) == bins.of(question.worst.low):
                continue
            from bpd_exact.engine.methods.kernel.method import CompiledKernel

            method = CompiledKernel.of(system, bins, question.best, question.worst)
            if method is not None:
                method.unit_bytes = ENTRY_BYTES * entries
                yield method

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        if not wanted.patient or wanted.weights.distinct <= FEW_POLICIES:
            return None
        from bpd_exact.engine.methods.kernel.members import kernel_members

        return kernel_members(question, wanted)


def _searched_together(system: System, thresholds: Sequence[fmpq]) -> list[list[fmpq]]:
    """The thresholds, in lists that each have a search of their own.

    Where values can be infinite, a huge threshold would widen the windows of all the others.
    """
    if not system.endless:
        return [list(thresholds)]
    huge = HUGE * max(abs(row.reward) for rows in system.rows for row in rows)
    usual = [tau for tau in thresholds if abs(tau) <= huge]
    far = [tau for tau in thresholds if abs(tau) > huge]
    return [usual, far]
