"""Share searches among processes or a cluster, and leave no local process behind."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any, TypeAlias

from bpd_exact import BPDError
from bpd_exact.runtime.children import end_with_parent

Submit: TypeAlias = Callable[..., Future[Any]]


@contextlib.contextmanager
def workers(jobs: int, executor: Executor | None) -> Iterator[Submit]:
    """The function that submits a task, to ``executor`` or else to ``jobs`` new processes.

    Leaving the block drops the tasks that are not done.
    """
    with contextlib.ExitStack() as stack:
        if local := executor is None:
            processes = _Processes()
            pool = ProcessPoolExecutor(jobs, processes, end_with_parent, (os.getpid(),))
            executor = stack.enter_context(pool)
            stack.callback(processes.kill)

        def submit(*task: Any) -> Future[Any]:
            assert executor
            if local:
                with _ctrl_c_blocked():
                    return executor.submit(*task)
            stack.callback((future := executor.submit(*task)).cancel)
            return future

        try:
            yield submit
        except BrokenExecutor as error:
            raise BPDError("a worker died, or could not import a claim; try one job") from error


class _Processes(SpawnContext):
    """Remembers the processes that a pool starts, since a pool cannot end a running task."""

    def __init__(self) -> None:
        self._made: list[SpawnProcess] = []

    def Process(self, **options: Any) -> SpawnProcess:  # type: ignore[override]
        self._made.append(SpawnProcess(**options))
        return self._made[-1]

    def kill(self) -> None:
        for process in self._made:
            if process.pid:
                process.kill()


@contextlib.contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Processes started meanwhile never hear Ctrl-C, which leaves their parent to answer it."""
    with contextlib.ExitStack() as stack:
        if hasattr(signal, "pthread_sigmask"):
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield
