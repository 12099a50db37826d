"""Hand out units of work to threads or an executor, keeping to the deadline."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any, NamedTuple

from flint import fmpq

from bpd_exact.engine.interface import Budget, Computation, Method, Search
from bpd_exact.engine.scheduling.ledger import Ledger
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.runtime.deadline import TICK, Stopped, current, now
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.workers import Workers, stop_if_lost

GRACE = 0.4  # Seconds to wait, after the deadline, for units that are out.


class _Loan(NamedTuple):
    """The boxes or steps that one unit of work has from a ledger."""

    ledger: Ledger
    load: list[Any]


class WorkerPool:
    """The workers of a count, which run up to ``jobs`` units of work at once.

    The pool calls ``on_tick`` often, and never while a ledger changes.
    """

    def __init__(
        self,
        plan: Plan,
        jobs: int,
        executor: Executor | None = None,
        on_tick: Callable[[], None] | None = None,
    ) -> None:
        self._plan = plan
        self._workers = Workers(jobs, executor)
        self._on_tick = on_tick
        self._turn = 0

    def workers(self, ledger: Ledger) -> int:
        """How many units of the ledger's method may run at once."""
        if self._workers.executor:
            return self._workers.jobs
        if not ledger.method.threaded:
            return 1
        fitting = self._plan.memory // ledger.method.unit_bytes
        return min(self._workers.jobs, max(fitting, 1))

    def drive(
        self, ledgers: Sequence[Ledger], seconds: float, enough: Callable[[], bool] | None = None
    ) -> None:
        """Work on the ledgers in turn, for about ``seconds``, or until ``enough()`` is true."""
        began = now()
        deadline = current()
        loans: dict[Future[Any], _Loan] = {}
        try:
            while deadline.left > -GRACE:
                elapsed = now() - began
                allowed = min(seconds - elapsed, deadline.left)
                if allowed > 0 and not (enough and enough()):
                    self._lend(ledgers, loans, allowed, elapsed)
                if not loans:
                    break
                for future in wait(loans, TICK, FIRST_COMPLETED).done:
                    ledger, load = loans.pop(future)
                    stop_if_lost(future)
                    if not isinstance(future.exception(), Stopped):  # Else the load stays lent.
                        ledger.receive(load, future.result())
                if self._on_tick:
                    self._on_tick()
        except Stopped:  # The cluster was lost. What the ledgers hold still stands.
            pass
        except ConnectionError:
            deadline.stop("the cluster was lost")
        except MemoryError:
            deadline.run_out_of_memory()
        finally:
            for future in loans:
                future.cancel()

    def _lend(
        self,
        ledgers: Sequence[Ledger],
        loans: dict[Future[Any], _Loan],
        seconds: float,
        elapsed: float,
    ) -> None:
        """Begin units of at most so many seconds, until all workers are busy or nothing waits."""
        while len(loans) < self._workers.jobs:
            ledger = self._next(ledgers)
            if ledger is None:
                return
            load: list[Any]
            load, budget = ledger.lend(self.workers(ledger), seconds, elapsed)
            if self._workers.executor:  # Each of its workers has the whole memory limit.
                budget = budget._replace(workers=1)
            loans[self._submit(ledger, load, budget)] = _Loan(ledger, load)

    def _next(self, ledgers: Sequence[Ledger]) -> Ledger | None:
        """The ledger whose turn it is, among those that have work for one more unit."""
        self._turn += 1
        ready = [each for each in ledgers if each.waiting and len(each.lent) < self.workers(each)]
        return ready[self._turn % len(ready)] if ready else None

    def _submit(self, ledger: Ledger, load: list[Any], budget: Budget) -> Future[Any]:
        method = ledger.method
        if self._workers.executor is None:
            return self._workers.submit(work, method, load, budget, self._plan.memory)
        # A worker elsewhere makes the method for itself, from the plan and the method's id.
        plan = self._plan
        return self._workers.submit(
            remote_work, plan, plan.outline, method.id, method.bins.thresholds, load, budget
        )


def work(method: Method, load: list[Any], budget: Budget, memory: int) -> Any:
    """One unit of work: a search's on some boxes, or a computation's on some steps."""
    if isinstance(method, Computation):
        return method.work(load, budget, memory)
    assert isinstance(method, Search)
    return method.work(load, budget)


def remote_work(
    plan: Plan, outline: int, id: str, thresholds: Sequence[fmpq], load: list[Any], budget: Budget
) -> Any:
    """What an executor runs: one unit of work by the method that has this id and thresholds."""
    method = plan.method(id, thresholds) if plan.outline == outline else None
    if method is None:
        raise BPDError("a worker plans this count differently; give all machines one version")
    return work(method, load, budget, plan.memory)
