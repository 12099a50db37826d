"""Checks that the questions share."""

from numbers import Integral

from bpd_exact.runtime.errors import BPDError


def empty_side(side: str) -> BPDError:
    """The error for a side with no policy. It names no threshold, whose sign --cost changes."""
    kind = {"above": "good", "equal": "worth exactly tau", "below": "worse than tau"}[side]
    return BPDError(f"no policy is {kind}: the side {side!r} is empty; try another tau")


def at_least_one(number: object, name: str) -> None:
    """Refuse an argument that is not a whole number of at least 1."""
    if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < 1:
        raise BPDError(f"{name} is {number!r}; it must be a whole number, 1 or more")
