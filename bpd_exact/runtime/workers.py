"""Run jobs in threads or on an executor, under the deadline in force."""

from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any, NamedTuple, NoReturn, TypeVar

from bpd_exact.runtime import blocking
from bpd_exact.runtime.deadline import TICK, Stopped, check, current

T = TypeVar("T")


class Workers(NamedTuple):
    """Room for ``jobs`` jobs at once. The loss of a cluster stops the work, as Ctrl-C does."""

    jobs: int = 1
    executor: Executor | None = None

    def submit(self, job: Callable[..., T], *arguments: object) -> Future[T]:
        if self.executor is None:
            return blocking.submit(job, *arguments)
        try:
            return self.executor.submit(job, *arguments)
        except Exception as error:  # Dask's client raises several kinds once it has lost touch.
            if type(error).__module__.startswith("distributed") or isinstance(error, OSError):
                _stop_for_lost_cluster()
            raise


def first_finished(futures: Collection[Future[T]]) -> Future[T]:
    """Wait for one of the jobs to end. Raise ``Stopped`` if the deadline comes first."""
    while True:
        check()
        for future in wait(futures, TICK, FIRST_COMPLETED).done:
            stop_if_lost(future)
            return future


def stop_if_lost(future: Future[Any]) -> None:
    """Stop the work if a job was lost with its cluster. Dask marks those with errors of its own."""
    kind = "Cancelled" if future.cancelled() else type(future.exception()).__name__
    if "Cancelled" in kind or "CommClosed" in kind:
        _stop_for_lost_cluster()


def _stop_for_lost_cluster() -> NoReturn:
    current().stop("the cluster was lost")
    raise Stopped
