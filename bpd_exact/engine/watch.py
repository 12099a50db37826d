"""The user's side of a long count: the clock, Ctrl-C and the progress bar."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

BAR_DELAY = 1.0


class Watch:
    def __init__(self, time_limit: float | None, progress: bool) -> None:
        self.began = time.monotonic()
        self.deadline = self.began + (math.inf if time_limit is None else time_limit)
        self.interrupted = False
        self._progress = progress
        self._bar: Any = None

    @property
    def left(self) -> float:
        """Seconds until the count must stop; negative once it should have."""
        return self.deadline - time.monotonic()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Meanwhile Ctrl-C moves the deadline to now, so that it cannot tear a ledger's update."""
        ours = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if ours:
            signal.signal(signal.SIGINT, self._interrupt)
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)
            self.hide()

    def show(self, label: str, decided: Callable[[], float]) -> None:
        """Update the bar, which appears on a terminal after a moment."""
        elapsed = time.monotonic() - self.began
        if not self._progress or elapsed < BAR_DELAY:
            return
        if self._bar is None:
            from tqdm import tqdm

            layout = "{desc} |{bar}| {percentage:.2f}% of policies decided{postfix}"
            self._bar = tqdm(total=1.0, disable=None, leave=False, bar_format=layout)
        if not self._bar.disable:
            self._bar.n, self._bar.desc = min(decided(), 0.9999), label
            self._bar.set_postfix_str(self._bar.format_interval(elapsed))

    def hide(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        self.deadline = min(self.deadline, time.monotonic())
