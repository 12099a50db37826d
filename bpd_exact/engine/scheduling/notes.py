"""What a count tells its user while it runs."""

import math
import warnings

from bpd_exact.runtime.errors import LongCountWarning

CALLER = 8  # How far the user's own call lies up the stack.
UNITS = [("years", 31_557_600), ("days", 86_400), ("hours", 3_600), ("minutes", 60)]


def warn_long(seconds: float) -> None:
    """Say that the count will take about so long. ``inf`` stands for a length that is unknown."""
    if math.isfinite(seconds):
        length = f"by a rough forecast, this count will take {duration_text(seconds)}"
    else:
        length = "this count may take very long, and there is no forecast for it"
    warnings.warn(
        f"{length}. Ctrl-C or a time limit (--time-limit) gives proved bounds, a checkpoint "
        "(--checkpoint) keeps the work done, and `bpd estimate` gives an estimate.",
        LongCountWarning,
        stacklevel=CALLER,
    )


def warn_too_large(method: str) -> None:
    """Say that the method of this name has given up."""
    warnings.warn(
        f"the method '{method}' met the memory limit (--memory-limit) or too many near ties, so "
        "the count goes on by slower methods and may give only bounds",
        LongCountWarning,
        stacklevel=CALLER,
    )


def duration_text(seconds: float) -> str:
    """Say a rough duration.

    >>> duration_text(400), duration_text(1e6), duration_text(1e20)
    ('about 7 minutes', 'about 12 days', 'about 3e+12 years')
    """
    fitting = [(name, length) for name, length in UNITS if seconds >= 2 * length]
    name, length = fitting[0] if fitting else UNITS[-1]
    amount = seconds / length
    if amount < 1000:
        return f"about {amount:.0f} {name}"
    return f"about {amount:.0e} {name}"
