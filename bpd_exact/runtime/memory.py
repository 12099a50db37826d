"""How much memory the work takes, against its limit. A ``Deadline`` acts on the answer."""

import contextlib
import os
import time
import traceback

from bpd_exact.runtime.children import running_children
from bpd_exact.runtime.errors import BPDError

POLL = 0.02  # Seconds between measurements.
UNWATCHED = 0.25  # Seconds before the default limit is measured. A small count never loads psutil.

# In megabytes:
DEFAULT_LIMIT = 2000  # Or half of the machine's memory, if that is less.
LEAST_ENFORCED = 500  # A lower limit shrinks the methods' tables, but Python and Numba need room.
STARTUP = 100  # What the process held before the work began counts as at most this much.

# The shares of the limit at which to act. They leave room below the promised peak of 1.25.
GIVE_UP_METHOD = 1.0
STOP_WORK = 1.1
STOP_OUTPUT = 1.2

# Room in which to stop once the system refuses memory. It is never touched, so is not resident.
_reserve = [bytes(40_000_000)]


class MemoryLimit:
    """A limit on the resident memory of this process and its children, from now on."""

    def __init__(self, megabytes: float | None) -> None:
        """None stands for the default, which measures nothing until the work has run a while."""
        self.megabytes = default_limit() if megabytes is None else checked_limit(megabytes)
        self.enforced = max(self.megabytes, LEAST_ENFORCED)
        self.given = megabytes is not None
        self._excused: float | None = None
        self._used = 0.0
        self._due = time.monotonic() + UNWATCHED
        if self.given:
            self._measure()

    @property
    def used(self) -> float:
        """The megabytes that count against the limit, as of at most POLL seconds ago."""
        if time.monotonic() > self._due:
            self._measure()
        return self._used

    @property
    def share_used(self) -> float:
        return self.used / self.enforced

    def _measure(self) -> None:
        self._due = time.monotonic() + POLL
        resident = resident_megabytes()
        if self._excused is None:
            self._excused = max(resident - STARTUP, 0)
        self._used = resident - self._excused


def resident_megabytes() -> float:
    """The resident memory of this process, and of the children that it is waiting for."""
    import psutil

    total = psutil.Process().memory_info().rss
    for child in list(running_children):
        with contextlib.suppress(psutil.Error):  # It may have just ended.
            total += psutil.Process(child).memory_info().rss
    return total / 1e6


def make_room(error: MemoryError) -> None:
    """Free the reserve and what the failed calls held, since even stopping takes some memory."""
    _reserve.clear()
    traceback.clear_frames(error.__traceback__)


def default_limit() -> float:
    if not hasattr(os, "sysconf"):  # Windows has none.
        return DEFAULT_LIMIT
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e6
    return min(DEFAULT_LIMIT, machine / 2)


def checked_limit(megabytes: float) -> float:
    if not 0 < megabytes <= 1e9:
        raise BPDError(f"the memory limit must be a positive number of megabytes, not {megabytes}")
    return megabytes
