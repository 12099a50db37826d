"""One round of the search, shared among workers. Its result does not depend on how it is shared."""

import math
from concurrent.futures import Future
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpd_exact.estimators.bounds.arrays import flat_space
from bpd_exact.estimators.bounds.kernels import workspace
from bpd_exact.estimators.classifier import UNCLEAR, Classifier
from bpd_exact.estimators.stratified.branching import ratings_for
from bpd_exact.estimators.stratified.search import LIGHT, Boxes, Drawn, search
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import System
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.workers import Workers, first_finished

UNIT_WORK, CLUSTER_UNIT_WORK = 3 * 10**7, 3 * 10**8  # Operations, of a few nanoseconds each.
OPENING_WORK = 10**6  # A unit is this short while other workers have no boxes.
DRAWN_PICKS, MOST_DRAWN = 10**6, 4096  # The room for drawn policies.
UNCLEAR_WORK = 300  # What it costs to settle an unclear policy, for each row of the model.


class Findings(NamedTuple):
    """What a round found, or a part of it. The sought mass is about ``certain + hits``."""

    certain: int = 0  # From boxes in which every policy is sought.
    hits: int = 0  # The trials that were kept and drew a sought policy.
    trials: int = 0
    light: int = 0  # The trials of light boxes. With none, the search has run to its end.
    draws: int = 0
    work: int = 0

    def plus(self, other: "Findings") -> "Findings":
        return Findings(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))


class Sampler:
    """Seeks the ``good`` policies of a space, or else the bad ones. It may raise ``FloatsFail``."""

    def __init__(self, system: System | Coupled, tau: Fraction, good: bool) -> None:
        flat = flat_space(system, [tau])
        self.good = good
        self._flat = flat if good else flat.negated()
        self._classifier = Classifier(system, [tau])

    @property
    def rounding(self) -> Fraction:
        """A bound on the relative error of a mass, and on the error of a trial's chance."""
        model = self._flat.model
        widest = int(np.diff(model.first_row).max())
        return Fraction(4 * len(model.rewards) * (widest + 3), 2**53)

    def round(
        self, rate: float, stream: int, workers: Workers, most_work: float
    ) -> Findings | None:
        """Search the whole space at a rate. The result is None if that takes too much work."""
        waiting, findings = self._whole_space(rate, stream), Findings()
        running: set[Future[tuple[Findings, Boxes]]] = set()
        try:
            while running or len(waiting.masses):
                idle = workers.jobs - len(running)
                parts = min(idle, len(waiting.masses))
                work = CLUSTER_UNIT_WORK if workers.executor else UNIT_WORK
                for part in range(parts):
                    boxes = _selected(waiting, slice(part, None, parts))
                    running.add(
                        workers.submit(self.unit, boxes, OPENING_WORK if parts < idle else work)
                    )
                finished = first_finished(running)
                running.remove(finished)
                found, waiting = finished.result()
                findings = findings.plus(found)
                if findings.work > most_work:
                    return None
        finally:
            for future in running:
                future.cancel()
        return findings

    def unit(self, boxes: Boxes, work: int) -> tuple[Findings, Boxes]:
        """One worker's job: about so much work on a stack of boxes. It returns those left."""
        model, _, negated_floors, limits = self._flat
        count = len(boxes.masses)
        halvings = math.ceil(math.log2(max(boxes.masses.max(), 1))) + 2
        stack = Boxes(*(_with_room(array, halvings) for array in boxes))
        ratings, scratch, drawn = ratings_for(model), workspace(model), self._room_for_draws()
        findings = Findings()
        while count and scratch.work[0] < work:
            check()
            count, draws = search(
                model, negated_floors, limits, stack, count, work, drawn, ratings, scratch
            )
            findings = findings.plus(self._counted(drawn, draws))
            unclear = int((drawn.ranks[:draws] == UNCLEAR).sum())
            scratch.work[0] += (
                unclear * UNCLEAR_WORK * len(model.rewards) * (1 + model.horizon // 20)
            )
        light = int(drawn.trials[0])
        findings = findings.plus(Findings(trials=light, light=light, work=int(scratch.work[0])))
        return findings, _selected(stack, slice(count))

    def _counted(self, drawn: Drawn, draws: int) -> Findings:
        """Settle the draws that compiled code left unclear, and add up the sought ones."""
        sought = drawn.ranks[:draws] == 1
        unclear = np.flatnonzero(drawn.ranks[:draws] == UNCLEAR)
        if len(unclear):
            ranks = self._classifier.ranks(drawn.policies[unclear])
            sought[unclear] = [bool(rank) == self.good for rank in ranks]
        certain = [int(mass) for mass in drawn.certain[:draws][sought] if mass]
        hits = int(drawn.kept[:draws][sought].sum())
        return Findings(sum(certain), hits, trials=len(certain), draws=draws)

    def _whole_space(self, rate: float, stream: int) -> Boxes:
        return Boxes(
            masses=np.array([rate]),
            streams=np.array([stream], np.uint64),
            allowed=np.ones((1, len(self._flat.model.rewards)), np.bool_),
            ceilings=np.array([self._flat.ceilings]),
            pending=np.zeros((1, len(self._flat.ceilings))),
        )

    def _room_for_draws(self) -> Drawn:
        choices = len(self._flat.model.first_member) - 1
        room = LIGHT + 1 + min(DRAWN_PICKS // (choices + 1), MOST_DRAWN)
        return Drawn(
            policies=np.empty((room, choices), np.int64),
            ranks=np.empty(room, np.int64),
            certain=np.empty(room),
            kept=np.empty(room, np.bool_),
            trials=np.zeros(1, np.int64),
        )


def _selected(boxes: Boxes, part: slice) -> Boxes:
    return Boxes._make(array[part].copy() for array in boxes)


def _with_room(array: NDArray[Any], more: int) -> NDArray[Any]:
    larger = np.empty((len(array) + more, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
