"""Branch and bound in floats, under the error bound of docs/internals/error-bound.md."""

from collections.abc import Iterator, Sequence

from flint import fmpq

from bpd_exact.engine.interface import FEW_POLICIES, Method, Question, Search, Wanted
from bpd_exact.engine.members import Members

# The kernel keeps a dense table for each depth. Larger systems take the sparse method.
MOST_STATES, MOST_ENTRIES = 128, 1 << 24
HUGE = 1000  # Times the largest reward.


class Kernel(Search):
    """When the kernel applies. The rest needs Numba, and is in ``method.py``."""

    id = "kernel"
    name = "float bounds and lanes"
    threaded = True

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        system, states = question.system, len(question.system.rows)
        entries = states**2 * sum(map(len, system.rows))
        if not 0 < states <= MOST_STATES or entries > min(MOST_ENTRIES, question.memory // 16):
            return
        # Where values can be infinite, one huge threshold would widen the windows for all.
        huge = HUGE * max(abs(row.reward) for rows in system.rows for row in rows)
        for far in (False, True):
            bins = question.bins(
                [t for t in thresholds if far == (system.endless and abs(t) > huge)]
            )
            if bins.of(question.best.low) != bins.of(question.worst.low):
                from bpd_exact.engine.methods.kernel.method import CompiledKernel

                if method := CompiledKernel.of(system, bins, question.best, question.worst):
                    method.unit_bytes = 16 * entries
                    yield method

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        if not wanted.patient or wanted.weights.distinct <= FEW_POLICIES:
            return None
        from bpd_exact.engine.methods.kernel.members import kernel_members

        return kernel_members(question, wanted)
