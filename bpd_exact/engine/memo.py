"""The finished subtrees that searches keep for reuse, within a limit on memory."""

import sys
from collections.abc import Hashable
from typing import Any

MOST_ENTRIES = 600_000  # More would make Python's garbage collector pause for long.
SAMPLE = 256  # One entry in so many is measured.
SLOT_BYTES = 100  # What the dictionary itself takes for an entry.


class Memo(dict[Hashable, Any]):
    """A dictionary that is emptied whenever it would take more than ``memory`` bytes."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._used = 0  # Estimated from the entries that were measured.

    def clear(self) -> None:
        super().clear()
        self._used = 0

    def keep(self, key: Hashable, entry: object) -> None:
        """Store an entry, after emptying the memo if it is full."""
        if len(self) % SAMPLE == 0:
            self._used += SAMPLE * (SLOT_BYTES + _size((key, entry)))
            if self._used > self._memory or len(self) >= MOST_ENTRIES:
                self.clear()
        self[key] = entry


def _size(thing: object) -> int:
    """The bytes of an object, with those of any tuples and frozen sets inside it."""
    parts = thing if isinstance(thing, tuple | frozenset) else ()
    return sys.getsizeof(thing) + sum(map(_size, parts))
