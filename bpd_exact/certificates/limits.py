"""The limit on a certificate's size."""

import math
import warnings
from collections.abc import Callable, Iterable
from typing import NamedTuple

from bpd_exact.runtime.errors import BPDError, LimitExceeded, LongCountWarning

# One sample of a tree can be out by a factor of two or three. Unless the first is under the safe
# share of the limit, the forecast is the mean of several.
SAFE_SHARE = 1 / 4
SAMPLES = 8
LONG_SECONDS = 120  # A longer wait is announced.
BOUNDS_BYTES = 10_000_000  # Bounds tighten slowly, so they get this or a tenth of the limit.


class ProofCost(NamedTuple):
    """What it takes to write some of a proof."""

    size: float  # In bytes.
    seconds: float


class SizeLimit:
    """An account of the bytes written, before compression. Too many raise LimitExceeded."""

    def __init__(self, max_bytes: float) -> None:
        if not max_bytes >= 0:
            raise BPDError(f"max_bytes is {max_bytes!r}, but must be 0 or more")
        self._max_bytes = max_bytes
        self._written = 0

    def spend(self, size: int) -> None:
        """Account for bytes about to be written."""
        self._written += size
        if self._written > self._max_bytes:
            raise self._too_large("would pass")

    @property
    def left(self) -> float:
        return self._max_bytes - self._written

    @property
    def for_bounds(self) -> float:
        """The most bytes that trees may take once they are known to prove only bounds."""
        return max(BOUNDS_BYTES, self._max_bytes / 10)

    def check_forecast(
        self, sample: Callable[[int], Iterable[ProofCost]], patience: float = math.inf
    ) -> None:
        """Stop if too many bytes are forecast, or seconds past ``patience``, and warn of a wait.

        ``sample(seed)`` estimates the cost of the rest of the proof, piece by piece.
        """
        total_size = total_seconds = 0.0  # Over all samples.
        for samples in range(1, SAMPLES + 1):
            for size, seconds in sample(samples - 1):
                total_size += size
                total_seconds += seconds
                if total_size > SAMPLES * self.left:
                    raise self._too_large("is forecast to pass")
                if total_seconds > samples * patience:
                    raise LimitExceeded("the proof is forecast to pass the time limit")
            if total_size < SAFE_SHARE * self.left:
                break
        wait = total_seconds / samples
        if wait > LONG_SECONDS:
            megabytes = (self._written + total_size / samples) / 1e6
            cost = f"{megabytes:,.0f} MB and {wait / 60:,.0f} minutes"
            warnings.warn(f"the certificate is forecast to take {cost}", LongCountWarning, 3)

    def _too_large(self, verb: str) -> LimitExceeded:
        return LimitExceeded(
            f"the proof {verb} the limit of {self._max_bytes / 1e6:g} MB; "
            "raise that with --certificate-limit MB (max_bytes in Python)"
        )
