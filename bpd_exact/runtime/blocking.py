"""Native calls that can run long, made where the deadline can abandon them."""

import contextvars
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import IO, TypeVar

from bpd_exact.runtime.children import NO_ROOM, OUT_OF_MEMORY, running_children
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import LimitExceeded
from bpd_exact.runtime.memory import POLL, make_room

T = TypeVar("T")

MOST_THREADS = 4096  # They start only when none is idle.
_KILLED = -9  # The exit status after SIGKILL, which is how the system takes memory back.
_CHILD = """
import pickle, sys
sys.path[:], parent = pickle.load(sys.stdin.buffer)
from bpd_exact.runtime.children import answer_parent
answer_parent(parent)
"""


class ChildDied(LimitExceeded, MemoryError):
    """A child process crashed. FLINT does so when it is refused memory."""


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, kept for good: FLINT never frees the memory of a thread."""
    return ThreadPoolExecutor(MOST_THREADS, "bpd")


def submit(job: Callable[..., T], *arguments: object) -> Future[T]:
    """Start a job in a thread, under the caller's deadline."""
    return _threads(os.getpid()).submit(contextvars.copy_context().run, _run, job, arguments)


def _run(job: Callable[..., T], arguments: tuple[object, ...]) -> T:
    try:
        return job(*arguments)
    except MemoryError as error:
        make_room(error)  # Or the thread may fail to report it, and its caller wait for ever.
        raise


def in_thread(job: Callable[..., T], *arguments: object) -> T:
    """Run a job that releases the interpreter's lock, as compiling and SuperLU do.

    When the deadline passes, this raises ``Stopped`` and leaves the job to end by itself.
    """
    future = submit(job, *arguments)
    while not wait([future], POLL).done:
        check()
    return future.result()


def in_process(job: Callable[..., T], *arguments: object) -> T:
    """Run a job that holds the interpreter's lock, as FLINT does, in a child process.

    Starting one costs about a tenth of a second. When the deadline passes, the child is killed.
    """
    with tempfile.TemporaryFile() as question, tempfile.TemporaryFile() as answer:
        pickle.dump((sys.path, os.getpid()), question)
        pickle.dump((job, arguments), question)
        question.seek(0)
        status = _run_child(question, answer)
        check()  # Ctrl-C reaches the child too.
        if status in (OUT_OF_MEMORY, _KILLED):
            raise MemoryError
        if status in NO_ROOM:
            raise OSError(status, os.strerror(status), tempfile.gettempdir())
        if status != 0:
            raise ChildDied("an exact computation died, most likely for want of memory")
        answer.seek(0)
        result: T = pickle.load(answer)
        return result


def _run_child(question: IO[bytes], answer: IO[bytes]) -> int:
    """Run a child to its end, and return its exit status."""
    command = [sys.executable, "-P", "-c", _CHILD]
    with subprocess.Popen(
        command, stdin=question, stdout=answer, stderr=subprocess.DEVNULL
    ) as child:
        try:
            running_children.add(child.pid)
            return in_thread(child.wait)
        finally:
            child.kill()
            running_children.discard(child.pid)
