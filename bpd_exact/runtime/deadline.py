"""The one object for the time limit, the memory limit, Ctrl-C and progress.

A ``Deadline`` holds for everything called inside its ``with`` block, and one inside another ends
no later. Long work names what it is doing with ``stage``, and long loops call ``check``, which
raises ``Stopped``. Whoever has a partial answer catches that and returns what is proved.

Running out of memory ends every deadline at once, as if its time had passed. That happens when the
memory limit is well passed, or when a ``MemoryError`` leaves a stage.

A command's deadline is *preemptive*: it also raises ``Stopped`` in a stage that never checks, as
Ctrl-C does. The library's is not, since that could leave a caller's process half way through an
import. Neither can cut a native call short; see ``blocking.py`` for those.
"""

import _thread
import contextlib
import math
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Self

from bpd_exact.runtime.errors import BPDError, LimitExceeded, LongCountWarning
from bpd_exact.runtime.memory import (
    GIVE_UP_METHOD,
    POLL,
    STOP_OUTPUT,
    STOP_WORK,
    MemoryLimit,
    make_room,
)
from bpd_exact.runtime.progress import Display

TICK = 0.1  # Seconds between looks at the clock, for those who wait.
CUT_AGAIN = 0.5  # Seconds. Python drops an exception that lands in a finaliser or a C callback.
# The monitor wakes the main thread with this. Unlike SIGTERM, it is harmless if it arrives late.
_WAKE = signal.Signals["SIGURG" if hasattr(signal, "SIGURG") else "SIGBREAK"]


class Stopped(KeyboardInterrupt):
    """A limit passed, or the work was told to stop. ``during`` names the stage."""

    def __init__(self, during: str = "") -> None:
        super().__init__(during)
        self.during = during


@dataclass(eq=False)
class Stage:
    """What is being done. Its owner may set ``done`` to the share that is finished."""

    label: str
    polled: bool = False  # It watches ``Deadline.over`` itself, and is never cut short.
    done: float | None = None
    deadline: "Deadline | None" = None  # None for a stage that hands over results.
    most_memory: float = math.inf  # The share of the memory limit at which that is cut short.
    thread: threading.Thread = field(default_factory=threading.current_thread)
    cut_at: float = -math.inf  # When it was last cut short.


@dataclass
class _Shared:
    """What nested deadlines share."""

    stages: list[Stage] = field(default_factory=list)
    reason: str | None = None  # Who told all work to stop.
    shortage: str | None = None  # How the memory ran out.
    stopped_at: float = math.inf  # When the first of those two happened.
    memory: MemoryLimit | None = None
    pauses: int = 0
    # Seconds paused so far, and when the present pause began. Other threads read both at once.
    paused: tuple[float, float] = (0.0, math.inf)
    pausing: threading.Lock = field(default_factory=threading.Lock)
    command: bool = False  # The outermost deadline is a command's.
    shown: bool = False  # Some deadline shows the progress.

    def now(self) -> float:
        before, since = self.paused
        return min(time.monotonic(), since) - before

    def stop(self) -> None:
        self.stopped_at = min(self.stopped_at, time.monotonic())

    def run_out_of_memory(self, shortage: str) -> None:
        self.shortage = self.shortage or shortage
        self.stop()

    def memory_share(self) -> float:
        """The share of the memory limit that is in use, or 0 if there is no limit."""
        memory = self.memory
        return memory.share_used if memory else 0.0

    def watch_memory(self, more_megabytes: float = 0) -> None:
        """Stop all work if the memory in use, with so much more, is well past the limit."""
        memory = self.memory
        if memory and memory.used + more_megabytes > STOP_WORK * memory.enforced:
            self.run_out_of_memory(f"memory limit of {memory.megabytes:g} MB")

    def stages_of(self, thread: threading.Thread) -> list[Stage]:
        return [each for each in self.stages[:] if each.thread is thread]

    def stage_to_cut(self) -> Stage | None:
        """The main thread's innermost stage, if a signal may cut it short now."""
        stages = self.stages_of(threading.main_thread())
        if not stages or any(each.polled for each in stages):
            return None
        if time.monotonic() < stages[-1].cut_at + CUT_AGAIN:
            return None
        return stages[-1]

    def must_cut(self) -> bool:
        """Whether the main thread is in a stage that has passed a limit, and may be cut short."""
        innermost = self.stage_to_cut()
        if innermost is None:
            return False
        if innermost.deadline is None:
            return self.memory_share() > innermost.most_memory
        return innermost.deadline.over


_current: ContextVar["Deadline | None"] = ContextVar("deadline", default=None)


class Deadline:
    """A limit of so many seconds, or of none, on the work inside a ``with`` block.

    ``progress`` shows the stages on standard error. ``expendable`` marks work that the caller can
    do without, such as one method of several: once the memory limit is reached, ``check`` raises
    ``MemoryError`` there, and the caller must catch it.
    """

    def __init__(
        self,
        seconds: float | None = None,
        *,
        progress: bool = False,
        preemptive: bool = False,
        expendable: bool = False,
    ) -> None:
        if seconds is not None and not seconds > 0:
            raise BPDError(f"the time limit must be a positive number of seconds, not {seconds}")
        self._outer = _current.get()
        self._shared: _Shared = self._outer._shared if self._outer else _Shared(command=preemptive)
        self._end: float = math.inf if seconds is None else self._shared.now() + seconds
        self._expendable: bool = expendable
        if self._outer:
            self._end = min(self._end, self._outer._end)
            self._expendable = expendable or self._outer._expendable
        self._progress = progress and not self._shared.shown
        self._preemptive = preemptive
        self._exits = contextlib.ExitStack()

    @property
    def left(self) -> float:
        """Seconds until work must stop; negative once it should have."""
        shared = self._shared
        if not self._expendable:
            shared.watch_memory()
        return min(self._end - shared.now(), shared.stopped_at - time.monotonic())

    @property
    def over(self) -> bool:
        return self.left <= 0

    @property
    def limited(self) -> bool:
        """Whether there is a time limit."""
        return self._end < math.inf

    @property
    def reason(self) -> str | None:
        """Why work was told to stop, such as ``"Ctrl-C"``. A limit is no such reason."""
        return self._shared.reason

    @property
    def shortage(self) -> str | None:
        """How the memory ran out, if it did, such as ``"memory limit of 600 MB"``."""
        return self._shared.shortage

    @property
    def cause(self) -> str:
        """What ended a deadline that is over, for a message."""
        return self.reason or self.shortage or "time limit"

    def share(self, fraction: float = 1) -> float | None:
        """A time limit for part of the work: that fraction of the time left."""
        return max(self.left * fraction, 1e-9) if self.limited else None

    def stop(self, reason: str) -> None:
        """End all work under this deadline and those around it."""
        self._shared.reason = self._shared.reason or reason
        self._shared.stop()

    def run_out_of_memory(self) -> None:
        """End all work after a ``MemoryError``, as if the time limit had passed."""
        self._shared.run_out_of_memory("out of memory")

    @property
    def megabytes_used(self) -> float:
        """What counts against the memory limit so far, or 0 if there is none."""
        memory = self._shared.memory
        return memory.used if memory else 0.0

    def limit_memory(self, megabytes: float | None) -> None:
        """Keep to so many megabytes until this deadline's block ends, unless a limit is in force.

        None asks for the default. That stops only a command, since in the library the process may
        be growing for reasons of the caller's.
        """
        shared = self._shared
        if shared.memory is None and (megabytes is not None or shared.command):
            shared.memory = MemoryLimit(megabytes)
            self._exits.callback(setattr, shared, "memory", None)

    def __enter__(self) -> Self:
        token = _current.set(self)
        self._exits.callback(_current.reset, token)
        if threading.current_thread() is threading.main_thread():
            self._take_signals()
        if self._progress:
            self._show_progress()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._exits.close()
        if self.shortage and self._outer is None and failure is None and not self._shared.command:
            message = f"stopped early ({self.shortage}), with what was known by then"
            warnings.warn(message, LongCountWarning, stacklevel=3)

    def _take_signals(self) -> None:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._handle(signal.SIGINT)
        if self._outer is None:
            self._hide_lost_cuts()
        if self._preemptive:
            self._handle(signal.SIGTERM)
            self._handle(_WAKE)
            self._repeat(self._monitor, POLL)

    def _handle(self, number: signal.Signals) -> None:
        former = signal.signal(number, self._signalled)
        self._exits.callback(signal.signal, number, former)

    def _hide_lost_cuts(self) -> None:
        """A cut that lands in a finaliser is made again, so Python need not report it."""
        report = sys.unraisablehook

        def report_others(lost: Any) -> None:
            if lost.exc_type is not Stopped:
                report(lost)

        sys.unraisablehook = report_others
        self._exits.callback(setattr, sys, "unraisablehook", report)

    def _repeat(self, job: Callable[[], None], seconds: float) -> None:
        """Call the job every so many seconds, in a thread, until the block ends."""
        ended = threading.Event()

        def loop() -> None:
            while not ended.wait(seconds):
                job()

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        self._exits.callback(thread.join)
        self._exits.callback(ended.set)

    def _monitor(self) -> None:
        with contextlib.suppress(MemoryError):  # The work will meet one too.
            self._shared.watch_memory()
            if self._shared.must_cut():
                _wake_main_thread()

    def _show_progress(self) -> None:
        shared = self._shared
        display = self._exits.enter_context(contextlib.closing(Display()))

        def show() -> None:
            for latest in shared.stages[-1:]:
                with contextlib.suppress(OSError, MemoryError):  # The work goes on unseen.
                    display.show(latest.label, latest.done, at_once=shared.pauses > 0)

        shared.shown = True
        self._exits.callback(setattr, shared, "shown", False)
        self._repeat(show, TICK)

    def _signalled(self, number: int, frame: FrameType | None) -> None:
        """Answer Ctrl-C, SIGTERM or the monitor, in the main thread."""
        shared = self._shared
        second_ctrl_c = number == signal.SIGINT and self.reason is not None
        if number != _WAKE:
            self.stop("Ctrl-C" if number == signal.SIGINT else "SIGTERM")
        elif not shared.must_cut():
            return
        if innermost := shared.stage_to_cut():
            if self._preemptive and innermost.deadline and _importing(frame):
                return  # The monitor tries again. Some libraries survive no broken import.
            innermost.cut_at = time.monotonic()
            raise Stopped(innermost.label)
        if second_ctrl_c and not shared.stages_of(threading.main_thread()):
            raise KeyboardInterrupt


def _importing(frame: FrameType | None) -> bool:
    callers = traceback.walk_stack(frame) if frame else ()
    return any(caller.f_code.co_name == "_find_and_load" for caller, _ in callers)


def _wake_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # A real signal also ends a wait for a child process.
        signal.pthread_kill(threading.main_thread().ident or 0, _WAKE)
    else:
        _thread.interrupt_main(_WAKE)


def current() -> Deadline:
    """The innermost deadline in force, or one that never ends."""
    return _current.get() or Deadline()


def now() -> float:
    """The time in seconds on the deadline's clock, which stands still while code is compiled."""
    deadline = _current.get()
    return deadline._shared.now() if deadline else time.monotonic()


def check() -> None:
    """Raise ``Stopped`` if the work must end. It costs less than a microsecond."""
    deadline = _current.get()
    if deadline is None:
        return
    if deadline._expendable and deadline._shared.memory_share() > GIVE_UP_METHOD:
        raise MemoryError
    if deadline.over:
        ours = deadline._shared.stages_of(threading.current_thread())
        if all(each.deadline for each in ours):  # Otherwise it is ``finishing``.
            raise Stopped(ours[-1].label if ours else "")


def check_room(size: float) -> None:
    """Like ``check``, before a native call that will take so many bytes and cannot be stopped."""
    current()._shared.watch_memory(size / 1e6)
    check()


@contextlib.contextmanager
def stage(label: str, *, polled: bool = False) -> Iterator[Stage]:
    """Name the work inside, as in ``"reading the model"``. Unless ``polled``, it may be stopped."""
    deadline = current()
    if not polled and deadline.over:
        raise Stopped(label)
    with _during(Stage(label, polled, deadline=deadline)) as this:
        yield this


@contextlib.contextmanager
def giving_up(seconds: float | None, message: str) -> Iterator[None]:
    """For work with no partial answer: raise ``LimitExceeded`` at a limit, this or an outer one.

    The message is for a time limit.
    """
    with Deadline(seconds) as deadline:
        try:
            yield
        except Stopped as stopped:
            if deadline.reason:
                raise
            if deadline.shortage:
                message = f"stopped early ({deadline.shortage}) while {stopped.during or 'working'}"
            raise LimitExceeded(message) from None


def finishing(label: str) -> contextlib.AbstractContextManager[Stage]:
    """A stage that hands over results, and so runs past the deadline.

    It is cut short by a further signal, or if it grows far past a memory limit that the user gave.
    """
    memory = current()._shared.memory
    if memory is None or not memory.given:
        return _during(Stage(label))
    # If the work has overshot already, its bounds can still be printed.
    most_memory = max(STOP_OUTPUT, memory.share_used + 0.02)
    return _during(Stage(label, most_memory=most_memory))


@contextlib.contextmanager
def paused(label: str) -> Iterator[None]:
    """A stage whose time counts against no limit."""
    shared = current()._shared
    with shared.pausing:
        if not shared.pauses:
            shared.paused = shared.paused[0], time.monotonic()
        shared.pauses += 1
    try:
        with _during(Stage(label, deadline=current())):
            yield
    finally:
        with shared.pausing:
            shared.pauses -= 1
            if not shared.pauses:
                shared.paused = time.monotonic() - shared.now(), math.inf


@contextlib.contextmanager
def _during(this: Stage) -> Iterator[Stage]:
    deadline = _current.get()
    stages = deadline._shared.stages if deadline else []
    try:
        stages.append(this)
        yield this
    except MemoryError as error:
        if deadline is None or deadline._expendable:
            raise
        make_room(error)
        deadline.run_out_of_memory()
        raise Stopped(this.label) from error
    except Exception as error:
        if this.cut_at > -math.inf:  # Native code may turn the interruption into another error.
            raise Stopped(this.label) from error
        raise
    finally:
        if this in stages:
            stages.remove(this)
