"""The one object for the time limit, Ctrl-C and progress.

A ``Deadline`` holds for everything called inside its ``with`` block, and one inside another ends
no later. Long work names what it is doing with ``stage``, and long loops call ``check``, which
raises ``Stopped``. Whoever has a partial answer catches that and returns what is proved.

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
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Self

from bpd_exact.runtime.errors import BPDError, LimitExceeded
from bpd_exact.runtime.progress import Display

TICK = 0.1  # Seconds between looks at the clock, for those who wait.
CUT_AGAIN = 0.5  # Seconds. Python drops an exception that lands in a finaliser or a C callback.
# The monitor wakes the main thread with this. Unlike SIGTERM, it is harmless if it arrives late.
_WAKE = signal.Signals["SIGURG" if hasattr(signal, "SIGURG") else "SIGBREAK"]


class Stopped(KeyboardInterrupt):
    """The time limit passed, or the work was told to stop. ``during`` names the stage."""

    def __init__(self, during: str = "") -> None:
        super().__init__(during)
        self.during = during


@dataclass(eq=False)
class Stage:
    """What is being done. Its owner may set ``done`` to the share that is finished."""

    label: str
    polled: bool = False  # It watches ``Deadline.over`` itself, and is never cut short.
    done: float | None = None
    deadline: "Deadline | None" = None  # With none, only a signal cuts it short.
    thread: threading.Thread = field(default_factory=threading.current_thread)
    cut_at: float = -math.inf


@dataclass
class _Clock:
    """What nested deadlines share."""

    stages: list[Stage] = field(default_factory=list)
    reason: str | None = None  # Why all work must stop, other than for time.
    stopped_at: float = math.inf
    pauses: int = 0
    # Seconds paused so far, and when the present pause began. Other threads read both at once.
    paused: tuple[float, float] = (0.0, math.inf)
    pausing: threading.Lock = field(default_factory=threading.Lock)
    shown: bool = False  # Some deadline shows the progress.

    def now(self) -> float:
        before, since = self.paused
        return min(time.monotonic(), since) - before

    def main_stages(self) -> list[Stage]:
        """An abandoned thread's stage must not expose the main thread to being cut short."""
        return [each for each in self.stages[:] if each.thread is threading.main_thread()]

    def cuttable(self) -> Stage | None:
        stages = self.main_stages()
        if not stages or any(each.polled for each in stages):
            return None
        return stages[-1] if time.monotonic() > stages[-1].cut_at + CUT_AGAIN else None

    def overdue(self) -> bool:
        latest = self.cuttable()
        return bool(latest and latest.deadline and latest.deadline.over)


_current: ContextVar["Deadline | None"] = ContextVar("deadline", default=None)


class Deadline:
    def __init__(
        self, seconds: float | None = None, *, progress: bool = False, preemptive: bool = False
    ) -> None:
        if seconds is not None and not seconds > 0:
            raise BPDError(f"the time limit must be a positive number of seconds, not {seconds}")
        self._outer = outer = _current.get()
        self._clock: _Clock = outer._clock if outer else _Clock()
        own = math.inf if seconds is None else self._clock.now() + seconds
        self._end: float = min(own, outer._end) if outer else own
        self._progress, self._preemptive = progress and not self._clock.shown, preemptive
        self._exits = contextlib.ExitStack()

    @property
    def left(self) -> float:
        """Seconds until work must stop; negative once it should have."""
        return min(self._end - self._clock.now(), self._clock.stopped_at - time.monotonic())

    @property
    def over(self) -> bool:
        return self.left <= 0

    @property
    def limited(self) -> bool:
        return self._end < math.inf

    @property
    def reason(self) -> str | None:
        """Why work was told to stop, such as ``"Ctrl-C"``. The time limit is no such reason."""
        return self._clock.reason

    def share(self, fraction: float = 1) -> float | None:
        """A time limit for part of the work: that fraction of the time left."""
        return max(self.left * fraction, 1e-9) if self.limited else None

    def stop(self, reason: str) -> None:
        """End all work under this deadline and those around it."""
        self._clock.reason = self._clock.reason or reason
        self._clock.stopped_at = min(self._clock.stopped_at, time.monotonic())

    def __enter__(self) -> Self:
        self._exits.callback(_current.reset, _current.set(self))
        main = threading.current_thread() is threading.main_thread()
        if main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._handle(signal.SIGINT)
        if preemptive := main and self._preemptive:
            self._handle(signal.SIGTERM)
            self._handle(_WAKE)
        if (
            main and not self._outer
        ):  # A cut that lands in a finaliser is made again, so is no news.
            self._exits.callback(setattr, sys, "unraisablehook", report := sys.unraisablehook)
            sys.unraisablehook = lambda lost: None if lost.exc_type is Stopped else report(lost)
        if self._progress:
            self._clock.shown = True
            self._exits.callback(setattr, self._clock, "shown", False)
        if preemptive or self._progress:
            ended = threading.Event()
            monitor = threading.Thread(target=self._monitor, args=(ended, preemptive), daemon=True)
            monitor.start()
            self._exits.callback(monitor.join)
            self._exits.callback(ended.set)
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def _handle(self, number: signal.Signals) -> None:
        self._exits.callback(signal.signal, number, signal.signal(number, self._signalled))

    def _signalled(self, number: int, frame: FrameType | None) -> None:
        clock, again = self._clock, number == signal.SIGINT and self.reason is not None
        if number != _WAKE:
            self.stop("Ctrl-C" if number == signal.SIGINT else "SIGTERM")
        elif not clock.overdue():
            return
        if latest := clock.cuttable():
            if self._preemptive and latest.deadline and _importing(frame):
                return  # The monitor tries again. Some libraries survive no broken import.
            latest.cut_at = time.monotonic()
            raise Stopped(latest.label)
        if again and not clock.main_stages():
            raise KeyboardInterrupt

    def _monitor(self, ended: threading.Event, preemptive: bool) -> None:
        with contextlib.closing(Display()) as display:
            while not ended.wait(TICK):
                if preemptive and self._clock.overdue():
                    _wake_main_thread()
                for latest in self._clock.stages[-1:] if self._progress else ():
                    with contextlib.suppress(OSError):  # The limit holds without a reader too.
                        display.show(latest.label, latest.done, self._clock.pauses > 0)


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
    return deadline._clock.now() if deadline else time.monotonic()


def check() -> None:
    """Raise ``Stopped`` if the work must end. It costs a fraction of a microsecond."""
    deadline = _current.get()
    if deadline is not None and deadline.over:
        ours = [s for s in deadline._clock.stages[:] if s.thread is threading.current_thread()]
        if all(each.deadline for each in ours):  # Otherwise it is ``finishing``.
            raise Stopped(ours[-1].label if ours else "")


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
    """For work with no partial answer: a time limit, this or an outer one, is ``LimitExceeded``."""
    with Deadline(seconds) as deadline:
        try:
            yield
        except Stopped:
            if deadline.reason:
                raise
            raise LimitExceeded(message) from None


def finishing(label: str) -> contextlib.AbstractContextManager[Stage]:
    """A stage that hands over results. It runs past the deadline, but not past a further signal."""
    return _during(Stage(label))


@contextlib.contextmanager
def paused(label: str) -> Iterator[None]:
    """A stage whose time counts against no limit."""
    clock = current()._clock
    with clock.pausing:
        if not clock.pauses:
            clock.paused = clock.paused[0], time.monotonic()
        clock.pauses += 1
    try:
        with _during(Stage(label, deadline=current())):
            yield
    finally:
        with clock.pausing:
            clock.pauses -= 1
            if not clock.pauses:
                clock.paused = time.monotonic() - clock.now(), math.inf


@contextlib.contextmanager
def _during(this: Stage) -> Iterator[Stage]:
    stages = current()._clock.stages
    try:
        stages.append(this)
        yield this
    except Exception as error:
        if this.cut_at > -math.inf:  # Native code may turn the interruption into another error.
            raise Stopped(this.label) from error
        raise
    finally:
        if this in stages:
            stages.remove(this)
