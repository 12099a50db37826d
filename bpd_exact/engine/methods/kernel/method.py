"""The kernel as a counting method, which passes near ties on to exact arithmetic."""

import copy
import threading
from collections import Counter

import numpy as np

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.interface import (
    Box,
    Budget,
    Progress,
)
from bpd_exact.engine.methods.completions import Completions
from bpd_exact.engine.methods.kernel import Kernel, layout
from bpd_exact.engine.methods.kernel.layout import ENDLESS
from bpd_exact.engine.methods.kernel.limbs import SMALL, from_limbs, to_limbs
from bpd_exact.engine.methods.kernel.precision import Precision, Window, precision, rounded_up
from bpd_exact.engine.methods.kernel.search import search
from bpd_exact.engine.methods.kernel.workspace import Workspace, allocate
from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import nearest
from bpd_exact.solving.completion import Optimum

CALL_WORK = 1_500_000  # Table entries over all splits of one call: some tens of milliseconds.


class CompiledKernel(Kernel):
    """Inside, no loop gains (the system is negated if need be), and bins are cut by windows."""

    @staticmethod
    def of(system: System, bins: Bins, best: Optimum, worst: Optimum) -> "CompiledKernel | None":
        """The method, if the system's numbers fit floats."""
        inner, thresholds = system, bins.thresholds
        if system.endless > 0:
            inner, thresholds = system.negated(), [-tau for tau in reversed(thresholds)]
            best, worst = worst.negated(), best.negated()
        bound = precision(inner, thresholds, best, worst)
        if bound is None or not system.rows or max(system.options) >= SMALL:
            return None
        return CompiledKernel(Completions(system, bins), inner, bound, best, worst)

    def __init__(
        self, exact: Completions, system: System, bound: Precision, best: Optimum, worst: Optimum
    ) -> None:
        self._exact, self._system, self._bound = exact, system, bound
        self.bins = exact.bins
        self._local = threading.local()
        self._gathered: int | None = None
        self._extremes = best, worst
        self._picks = [(s, a) for s, rows in enumerate(system.rows) for a in range(len(rows))]
        self._problem = layout.Problem(
            first=np.cumsum([0, *map(len, system.rows)], dtype=np.int64),
            copies=np.array([row.copies for rows in system.rows for row in rows], np.int64),
            options=np.array(system.options, np.int64),
            edges=np.array(
                [e for w in bound.windows for e in (-rounded_up(-w.low), rounded_up(w.high))]
            ),
            decisive=np.array([1, *(d for w in bound.windows for d in (w.decisive, 1))], np.int64),
            limit=nearest(bound.limit),
            slack=rounded_up(bound.slack),
            switching=bound.switching,
            may_close=not system.discounted,
        )
        self._root_bounds = [
            (
                -self._problem.limit if high is None else rounded_up(high / bound.unit),
                ENDLESS if low is None else rounded_up(-low / bound.unit),
            )
            for high, low in zip(best.values, worst.values, strict=True)
        ]
        # The caller's span for each of the kernel's bins.
        self._spans: list[Span] = [(0, 0)]
        for window in bound.windows:
            low, high = 2 * window.thresholds.start, 2 * window.thresholds.stop
            self._spans += [(low + 1, low + 1) if window.decisive else (low, high), (high, high)]
        if system is not exact.system:
            last = exact.bins.last
            self._spans = [(last - high, last - low) for low, high in self._spans]

    def gathering(self, bin: int) -> "CompiledKernel":
        """For one threshold, a copy that also notes the rows picked on one side of it."""
        twin = copy.copy(self)
        twin._local, twin._gathered = threading.local(), self._spans.index((bin, bin))
        return twin

    def picked(self) -> Counter[tuple[int, int]]:
        """For each row, the boxes on that side that this thread has settled since it last asked."""
        if self._gathered is None or not hasattr(self._local, "workspace"):
            return Counter()
        limbs = self._local.workspace.marginals.picked
        picked = Counter(dict(zip(self._picks, map(from_limbs, limbs), strict=True)))
        limbs[:] = 0
        return picked

    def joined(self) -> "CompiledKernel":
        """A copy with one window over all thresholds, so that it hands back all between as TIED."""
        windows = self._bound.windows
        whole = Window(windows[0].low, windows[-1].high, range(len(self.bins.thresholds)), False)
        bound = self._bound._replace(windows=[whole])
        return CompiledKernel(self._exact, self._system, bound, *self._extremes)

    def prepare(self) -> None:
        self.work([Box((), self._system.policies, (0, self.bins.last))], Budget(1, probe=True))

    def advance(self, box: Box, budget: Budget, progress: Progress) -> None:
        if box.tier == layout.TIED:
            return self._exact.advance(box, budget, progress)
        if not hasattr(self._local, "workspace"):
            self._local.workspace = allocate(
                self._system, self._bound, self._root_bounds, len(self._spans), self._gathered
            )
        work: Workspace = self._local.workspace
        problem, depth = self._problem, len(box.picks)
        work.output.tally[:] = 0
        work.stack.policies[depth] = to_limbs(box.policies, work.stack.policies.shape[1])
        work.stack.span[depth] = 0, len(problem.edges)
        rows = np.array([problem.first[state] + action for state, action in box.picks], np.int64)
        lightest = min(budget.lightest, 2 * box.policies) / box.policies
        states = len(self._system.rows)
        most = 1 if budget.probe else CALL_WORK // (len(self._picks) * max(states // 8, 2))
        splits, boxes = search(problem, *work, rows, box.tier, lightest, most)
        progress.splits += splits
        self._read_tally(work.output.tally, progress)
        for tier, low, high, picked, *rows in reversed(work.output.boxes[:boxes].tolist()):
            policies = box.policies
            for row in rows[depth:picked]:
                policies //= int(problem.options[self._picks[row][0]])
                policies *= int(problem.copies[row])
            ends = (*self._spans[low], *self._spans[high])
            picks = tuple(self._picks[row] for row in rows[:picked])
            progress.open.append(Box(picks, policies, (min(ends), max(ends)), tier))
        return None

    def _read_tally(self, tally: layout.Ints, progress: Progress) -> None:
        for bin in np.flatnonzero(tally[layout.SETTLED].any(axis=1)):
            progress.tally[self._spans[bin]] += from_limbs(tally[layout.SETTLED, bin])
        # Of dropped boxes, only the totals by each end are known. Pairing the ends in order keeps
        # those totals, and they are all that bounds are made of.
        starts, ends = (
            [[int(bin), from_limbs(ledger[bin])] for bin in np.flatnonzero(ledger.any(axis=1))]
            for ledger in (tally[layout.DROPPED_FROM], tally[layout.DROPPED_TO])
        )
        progress.dropped |= bool(starts)
        while starts:
            policies = min(starts[-1][1], ends[-1][1])
            reach = (*self._spans[starts[-1][0]], *self._spans[ends[-1][0]])
            progress.tally[min(reach), max(reach)] += policies
            for ledger in (starts, ends):
                ledger[-1][1] -= policies
                if not ledger[-1][1]:
                    ledger.pop()
