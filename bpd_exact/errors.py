"""What the library raises. The commands print any BPDError and exit with status 2."""


class BPDError(ValueError):
    """Input that cannot be used. The message names the place and, if known, the remedy."""


class InvalidMDP(BPDError):
    """A model that is malformed, or whose values are undefined."""


class LimitExceeded(BPDError):
    """Input or work past a stated limit."""


class LongCountWarning(UserWarning):
    """A count is forecast to take more than a few minutes."""
