"""Carry out the steps that the rules prescribe, until a count is done or must stop."""

import contextlib
import math
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace

from bpd_exact.engine.interface import Method, Search
from bpd_exact.engine.scheduling import forecast, notes
from bpd_exact.engine.scheduling.alternatives import Alternatives
from bpd_exact.engine.scheduling.best_first import BestFirst
from bpd_exact.engine.scheduling.checkpoint import Checkpoint
from bpd_exact.engine.scheduling.known import Known
from bpd_exact.engine.scheduling.ledger import BoxLedger, Ledger, new_ledger
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.engine.scheduling.rules import CHEAP, Action, Standing, Step, next_step
from bpd_exact.engine.scheduling.workers import WorkerPool
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import Stage, Stopped, current, now, stage
from bpd_exact.runtime.files import PathName

# Seconds for the first search, before anything else is considered. Most other methods would first
# have to load Numba, which takes about a second.
FIRST_ROUND, FIRST_ROUND_WITHOUT_NUMBA = 0.4, 0.9
MOST_FORECASTING = 2.0  # Seconds after one round, of whose own time it takes an eighth at most.
ENCLOSING = 0.8  # The most that computations take of a step TIGHTEN.


class Schedule:
    """One count, which adds what it proves to ``known``.

    If the count may not end in time, ``sample`` is called once, with the seconds that it may use.
    """

    def __init__(
        self,
        plan: Plan,
        known: Known,
        *,
        jobs: int = 1,
        executor: Executor | None = None,
        checkpoint: PathName | None = None,
        sample: Callable[[float], None] | None = None,
    ) -> None:
        self._plan = plan
        self._known = known
        self._sample = sample
        self._checkpoint = None if checkpoint is None else Checkpoint(checkpoint, plan, known)
        self._ledgers: list[Ledger] = []
        self._shown: Sequence[Ledger] = ()  # Those whose progress the user sees.
        self._stage = Stage("preparing the count")
        self._pool = WorkerPool(plan, jobs, executor, self._show_and_save)
        self._best_first = BestFirst(plan, known, self._drive)
        self._alternatives = Alternatives(plan, known, self._ledgers, self._pool.workers)
        self._standing = Standing(
            limit=current().left, resumable=checkpoint is not None, may_sample=sample is not None
        )

    def run(self) -> None:
        """Count under the current deadline. Stopping early is no error."""
        with contextlib.suppress(Stopped):
            with stage(self._stage.label, polled=True):
                in_thread(self._begin)
            with stage("counting", polled=True) as self._stage:
                self._learn(self._ledgers)
                self._show_and_save()
                with contextlib.suppress(Stopped):
                    self._take_steps()
                if self._checkpoint:
                    self._checkpoint.save(self._ledgers)

    def _begin(self) -> None:
        """Open the ledgers of the checkpoint, or else of the first methods that apply."""
        if self._checkpoint:
            self._ledgers += self._checkpoint.resume()
        for ledger in self._ledgers:
            ledger.method.prepare()
        if not self._ledgers:
            self._open_ledgers(self._plan.first(self._known.undecided()))

    def _take_steps(self) -> None:
        while self._known.undecided():
            standing = self._present_standing()
            if standing.left <= 0:
                return
            self._standing = self._take(next_step(standing), standing)

    def _present_standing(self) -> Standing:
        cheapest = self._alternatives.cheapest()
        return replace(
            self._standing,
            left=current().left,
            first_round=FIRST_ROUND if "numba" in sys.modules else FIRST_ROUND_WITHOUT_NUMBA,
            computation=cheapest.seconds,
            covers_all=cheapest.covers_all,
            enclosure=self._alternatives.first_bounds_seconds(),
            unasked=self._alternatives.unasked,
            tight=self._known.tight(),
        )

    def _take(self, step: Step, before: Standing) -> Standing:
        """Take a step, and give the standing with that step accounted for."""
        began = now()
        bounded = before.bounded + step.seconds
        match step.action:
            case Action.SEARCH:
                return self._search(step.seconds, before)
            case Action.SURVEY:
                in_thread(self._alternatives.ask)
                return replace(before, surveyed=before.surveyed + now() - began)
            case Action.COMPUTE:
                self._compute(step.seconds)
                return before
            case Action.ENCLOSE:
                self._enclose(step.seconds)
                return replace(before, bounded=bounded)
            case Action.NARROW:
                self._drive(self._alternatives.first_bounds(), step.seconds, until_tight=True)
                return replace(before, bounded=bounded, narrowed=True)
            case Action.TIGHTEN:
                self._enclose(ENCLOSING * step.seconds)
                self._best_first.tighten(self._searches(), began + step.seconds - now())
                return replace(before, bounded=bounded)
            case Action.SAMPLE:
                assert self._sample is not None
                self._sample(step.seconds)
                return replace(before, may_sample=False)
            case Action.WARN:
                notes.warn_long(step.seconds)
                return replace(before, warned=True)

    def _search(self, seconds: float, before: Standing) -> Standing:
        """Advance the searches for one round, and give the standing with a new forecast."""
        searches = self._searches()
        open_before = sum(search.open_policies for search in searches)
        began = now()
        self._drive(searches, seconds)
        spent = now() - began
        after = replace(before, searched=before.searched + spent, forecast=None)
        unfinished = [search for search in searches if search.open]
        if any(search.method.lopsided for search in unfinished):
            return after
        if not unfinished or any(search.method.merging for search in unfinished):
            return after  # A search that merges subtrees can beat its tree's size by any factor.
        if before.forecast is not None and spent < before.forecast <= CHEAP:
            return replace(after, forecast=before.forecast - spent)  # Not worth making anew.
        allowed = min(seconds / 8, MOST_FORECASTING)
        by_descents = in_thread(forecast.seconds_by_descents, searches, after.searched, allowed)
        settled = open_before - sum(search.open_policies for search in searches)
        last = forecast.SearchRound(spent, settled / open_before, before.forecast)
        return replace(after, forecast=forecast.seconds_left(by_descents, last, after.searched))

    def _searches(self) -> list[BoxLedger]:
        """The searches that are still of use, with new ones for thresholds that have none."""
        searched = {
            tau
            for ledger in self._ledgers
            if isinstance(ledger, BoxLedger)
            for tau in ledger.method.bins.thresholds
        }
        others = [tau for tau in self._known.undecided() if tau not in searched]
        if others:
            self._open_ledgers(in_thread(self._plan.first, others, Search))
        return [
            ledger
            for ledger in self._ledgers
            if isinstance(ledger, BoxLedger)
            if self._known.undecided(ledger.method.bins.thresholds)
        ]

    def _compute(self, seconds: float) -> None:
        """Run the cheapest exact computations, one after another, for at most so long."""
        end = now() + seconds
        self._plan.question.memo.clear()
        for ledger in self._alternatives.cheapest().ledgers:
            self._stage.label = f"counting: {ledger.method.name}"
            in_thread(ledger.method.prepare)
            self._drive([ledger], end - now())
            if ledger.failed:
                notes.warn_too_large(ledger.method.name)
        self._stage.label = "counting"

    def _enclose(self, seconds: float) -> None:
        """Run the computations that give only bounds. Once those are tight, the first suffices."""
        if self._known.tight():
            self._drive(self._alternatives.first_bounds(), seconds)
        else:
            self._drive(self._alternatives.useful(exact=False), seconds)

    def _open_ledgers(self, methods: Sequence[Method]) -> None:
        for method in methods:
            self._ledgers.append(new_ledger(method, self._plan.reduced.system.policies))

    def _drive(
        self, ledgers: Sequence[Ledger], seconds: float = math.inf, until_tight: bool = False
    ) -> None:
        """Have the workers advance these ledgers for about so long, and learn what they prove."""

        def tight() -> bool:
            self._learn(ledgers)
            return self._known.tight()

        self._shown = [each for each in ledgers if each.method.exact and each in self._ledgers]
        self._pool.drive(ledgers, seconds, tight if until_tight else None)
        self._learn(ledgers)

    def _learn(self, ledgers: Sequence[Ledger]) -> None:
        for ledger in ledgers:
            method = ledger.method
            factor = self._plan.reduced.factor
            self._known.learn(method.bins.thresholds, ledger.tally(), factor, method.name)
            undecided = set(self._known.undecided(method.bins.thresholds))
            for tau in method.bins.thresholds:
                if tau not in undecided:
                    self._known.finishers.setdefault(tau, method.id)

    def _show_and_save(self) -> None:
        if self._shown:
            self._stage.done = min(ledger.done for ledger in self._shown)
        if self._checkpoint:
            self._checkpoint.save_if_due(self._ledgers)
