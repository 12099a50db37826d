"""What the library raises. The commands print any BPDError and exit with status 2."""

from typing import Any


class BPDError(ValueError):
    """Input that cannot be used. The message names the place and, if known, the remedy."""


class InvalidMDP(BPDError):
    """A model that is malformed, or whose values are undefined."""


class LimitExceeded(BPDError):
    """Input or work past a stated limit."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a count or an estimator.

    After a count, ``counts`` holds the bounds proved until then. After an estimator, ``estimates``
    holds what its samples showed. The other is empty.
    """

    def __init__(self, counts: tuple[Any, ...] = (), *, estimates: tuple[Any, ...] = ()) -> None:
        super().__init__(counts)
        self.counts, self.estimates = counts, estimates


class LongCountWarning(UserWarning):
    """A count is forecast to take more than a few minutes."""


class UnsavedWork(UserWarning):
    """A file could not be written, and the work went on. A command then exits with status 2."""
