"""The policies of one bin, where every question about them is one more search of the kernel."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import cached_property

from bpd_exact.engine.bins import EQUAL
from bpd_exact.engine.diagrams.retracing import retraced
from bpd_exact.engine.interface import Box, Budget, Progress, Question, Wanted
from bpd_exact.engine.members import MemberMarginals, Members, Picked, PickWeights
from bpd_exact.engine.methods.completions import Completions
from bpd_exact.engine.methods.kernel import Kernel
from bpd_exact.engine.methods.kernel.layout import TIED
from bpd_exact.engine.methods.kernel.method import CompiledKernel


def kernel_members(question: Question, wanted: Wanted) -> Members | None:
    """The policies of the wanted bin, if one search of the kernel covers all the thresholds."""
    kernel = CompiledKernel.offer_for_all(question, wanted.thresholds)
    if kernel is None:
        return None
    return KernelMembers(kernel, Completions(question.system, kernel.bins), wanted)


class _Recording(Kernel):
    """A search of the kernel that sets aside what floats cannot settle, and keeps what is picked.

    Several threads may append to its two queues.
    """

    def __init__(self, kernel: CompiledKernel, unit_bytes: int) -> None:
        self._kernel = kernel
        self.bins = kernel.bins
        self.unit_bytes = unit_bytes
        self.tied: deque[Box] = deque()
        self.picked: deque[PickWeights] = deque()

    def advance(self, box: Box, budget: Budget, progress: Progress) -> None:
        if box.tier == TIED:
            self.tied.append(box)
            progress.tally[0, self.bins.last] += box.policies
        else:
            self._kernel.advance(box, budget, progress)

    def work(self, boxes: Sequence[Box], budget: Budget) -> Progress:
        progress = super().work(boxes, budget)
        self.picked.append(self._kernel.picked())
        return progress


class KernelMembers(Members):
    """The members of a bin, which are searched anew for each question about them.

    ``exact`` is the search in exact arithmetic that settles the kernel's near ties.
    """

    def __init__(self, kernel: CompiledKernel, exact: Completions, wanted: Wanted) -> None:
        self._kernel = kernel
        self._exact = exact
        self._wanted = wanted
        kernel.prepare()

    def weigh(self, box: Picked) -> int | None:
        if not box:  # The count has given this already.
            return None
        _, weight = self._gather(self._kernel, box)
        return weight

    def marginals(self, box: Picked) -> MemberMarginals | None:
        wanted = self._wanted
        one_side = len(wanted.thresholds) == 1 and wanted.bin != EQUAL
        if not one_side or len(box) == len(wanted.weights.of):
            return None
        picked, weight = self._gather(self._gathering, box)
        return MemberMarginals(weight, wanted.weights.marginals(box, picked, weight))

    def cover(self) -> Iterator[Picked] | None:
        if self._wanted.bin in (0, self._kernel.bins.last):
            return None
        return self._between_thresholds()

    @cached_property
    def _gathering(self) -> CompiledKernel:
        return self._kernel.gathering(self._wanted.bin)

    def _between_thresholds(self) -> Iterator[Picked]:
        """Boxes that hold every policy from the lowest threshold to the highest."""
        search = _Recording(self._kernel.joined(), self._kernel.unit_bytes)
        for _ in self._wanted.run(search, {}):
            while search.tied:
                yield dict(search.tied.popleft().picks)

    def _gather(self, kernel: CompiledKernel, box: Picked) -> tuple[PickWeights, int]:
        """For the members in a box: the weight of those that fix each pick, and that of all.

        The first result is complete only for a kernel that gathers.
        """
        bin = self._wanted.bin
        weights = self._wanted.weights
        search = _Recording(kernel, self._kernel.unit_bytes)
        picked: PickWeights = Counter()
        by_floats = 0
        exactly = 0
        for settled in self._wanted.run(search, box):
            by_floats = settled[bin, bin]
            while search.picked:
                picked.update(search.picked.popleft())
            while search.tied:
                picks = search.tied.popleft().picks
                diagram = retraced(self._exact, self._exact.node(picks), bin, weights.distinct)
                picked_inside, weight = diagram.picked(weights, dict(picks))
                picked.update(picked_inside)
                picked.update(dict.fromkeys(picks, weight))
                exactly += weight
        return picked, by_floats + exactly
