"""The kernel as a counting method, which passes near ties on to exact arithmetic."""

import copy
import threading
from collections import Counter

import numpy as np

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.interface import Box, Budget, Progress
from bpd_exact.engine.methods.completions import Completions
from bpd_exact.engine.methods.kernel import Kernel, layout
from bpd_exact.engine.methods.kernel.layout import ENDLESS
from bpd_exact.engine.methods.kernel.limbs import SMALL, from_limbs, to_limbs
from bpd_exact.engine.methods.kernel.precision import Precision, Window, precision, rounded_up
from bpd_exact.engine.methods.kernel.search import search
from bpd_exact.engine.methods.kernel.vectors import WIDTH
from bpd_exact.engine.methods.kernel.workspace import SearchArrays, allocate
from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import nearest
from bpd_exact.solving.completion import Optimum

CALL_WORK = 1_500_000  # Table entries over all splits of one call: some tens of milliseconds.


class CompiledKernel(Kernel):
    """Hands boxes to the compiled search, and translates what it finds.

    The search sees a system in which no loop gains, which is the caller's or its negation. Its
    bins are the windows around the thresholds and the gaps between them.
    """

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
        self.bins = exact.bins
        self._exact = exact
        self._system = system
        self._bound = bound
        self._extremes = best, worst
        self._local = threading.local()  # Each thread has a workspace.
        self._gathered: int | None = None  # The search's bin whose marginals are gathered.
        self._problem = _problem(system, bound)
        # The state and the action of each of the search's rows.
        self._picks = [(s, a) for s, rows in enumerate(system.rows) for a in range(len(rows))]
        self._spans = _spans(bound.windows)
        if system is not exact.system:  # It is negated, so the bins are in reverse.
            last = exact.bins.last
            self._spans = [(last - high, last - low) for low, high in self._spans]

    def gathering(self, bin: int) -> "CompiledKernel":
        """For one threshold, a copy that also notes the rows picked on one side of it."""
        twin = copy.copy(self)
        twin._local = threading.local()
        twin._gathered = self._spans.index((bin, bin))
        return twin

    def picked(self) -> Counter[tuple[int, int]]:
        """For each row, the policies that take it among those gathered since the last call.

        Each thread gathers, and must ask, for itself.
        """
        workspace: SearchArrays | None = getattr(self._local, "workspace", None)
        if workspace is None or workspace.marginals is None:
            return Counter()
        limbs = workspace.marginals.picked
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
        """Compile the search, or load it, by making one split."""
        self.work([Box((), self._system.policies, (0, self.bins.last))], Budget(1, probe=True))

    def advance(self, box: Box, budget: Budget, progress: Progress) -> None:
        if box.tier == layout.TIED:
            self._exact.advance(box, budget, progress)
            return
        workspace = self._workspace()
        stack, output = workspace.stack, workspace.output
        depth = len(box.picks)
        output.tally[:] = 0
        stack.policies[depth] = to_limbs(box.policies, stack.policies.shape[1])
        stack.span[depth] = 0, len(self._problem.edges)
        first = self._problem.first
        rows = np.array([first[state] + action for state, action in box.picks], np.int64)
        lightest = min(budget.lightest, 2 * box.policies) / box.policies
        split_work = len(self._picks) * max(len(self._system.rows) // WIDTH, 2)
        most_splits = 1 if budget.probe else CALL_WORK // split_work

        splits, boxes = search(self._problem, *workspace, rows, box.tier, lightest, most_splits)

        progress.splits += splits
        for bin, policies in _nonzero(output.tally[layout.SETTLED]):
            progress.tally[self._spans[bin]] += policies
        self._read_dropped(output.tally, progress)
        for record in reversed(output.boxes[:boxes].tolist()):
            progress.open.append(self._read_box(record, box))

    def _workspace(self) -> SearchArrays:
        """This thread's workspace, which is allocated when first needed."""
        if not hasattr(self._local, "workspace"):
            own = _root_bounds(self._bound, *self._extremes)
            bins = len(self._spans)
            self._local.workspace = allocate(self._system, self._bound, own, bins, self._gathered)
        workspace: SearchArrays = self._local.workspace
        return workspace

    def _span(self, low: int, high: int) -> Span:
        """The caller's span for a span of the search's bins."""
        ends = (*self._spans[low], *self._spans[high])
        return min(ends), max(ends)

    def _read_box(self, record: list[int], parent: Box) -> Box:
        """A box that the search of ``parent`` handed back, from its line of ``Output.boxes``."""
        tier, low, high, depth, *rows = record
        policies = parent.policies
        for row in rows[len(parent.picks) : depth]:
            state, _ = self._picks[row]
            policies //= int(self._problem.options[state])
            policies *= int(self._problem.copies[row])
        picks = tuple(self._picks[row] for row in rows[:depth])
        return Box(picks, policies, self._span(low, high), tier)

    def _read_dropped(self, tally: layout.Ints, progress: Progress) -> None:
        """Add the dropped boxes, of which only the totals by each end of their spans are known.

        Pairing the ends in order keeps those totals, and they are all that bounds are made of.
        """
        lows = dict(_nonzero(tally[layout.DROPPED_FROM]))
        highs = dict(_nonzero(tally[layout.DROPPED_TO]))
        while lows:
            progress.dropped = True
            low, from_low = lows.popitem()
            high, to_high = highs.popitem()
            policies = min(from_low, to_high)
            progress.tally[self._span(low, high)] += policies
            if from_low > policies:
                lows[low] = from_low - policies
            if to_high > policies:
                highs[high] = to_high - policies


def _problem(system: System, bound: Precision) -> layout.Problem:
    edges: list[float] = []
    decisive = [True]
    for window in bound.windows:
        edges += [-rounded_up(-window.low), rounded_up(window.high)]
        decisive += [window.decisive, True]
    return layout.Problem(
        first=np.cumsum([0, *map(len, system.rows)], dtype=np.int64),
        copies=np.array([row.copies for rows in system.rows for row in rows], np.int64),
        options=np.array(system.options, np.int64),
        edges=np.array(edges),
        decisive=np.array(decisive, np.int64),
        limit=nearest(bound.limit),
        slack=rounded_up(bound.slack),
        switching=bound.switching,
        may_close=not system.discounted,
    )


def _spans(windows: list[Window]) -> list[Span]:
    """For each of the search's bins, the span of the thresholds' own bins that it stands for."""
    spans: list[Span] = [(0, 0)]
    for window in windows:
        below = 2 * window.thresholds.start
        above = 2 * window.thresholds.stop
        spans.append((below + 1, below + 1) if window.decisive else (below, above))
        spans.append((above, above))
    return spans


def _root_bounds(bound: Precision, best: Optimum, worst: Optimum) -> list[tuple[float, float]]:
    """For each state, upper bounds on V and on -V over all policies, in the search's unit."""
    bounds = []
    for high, low in zip(best.values, worst.values, strict=True):
        on_value = -nearest(bound.limit) if high is None else rounded_up(high / bound.unit)
        on_negation = ENDLESS if low is None else rounded_up(-low / bound.unit)
        bounds.append((on_value, on_negation))
    return bounds


def _nonzero(by_bin: layout.Ints) -> list[tuple[int, int]]:
    """The bins that hold any policies, in order, each with their number."""
    return [(int(bin), from_limbs(by_bin[bin])) for bin in np.flatnonzero(by_bin.any(axis=1))]
