"""How many random cases a test tries: a third by default, and all in the profile "thorough"."""

from hypothesis import settings

THOROUGH, QUICK = 100, 34  # Examples, for a test that names no number.


def cases(thorough):
    """The number to try under the Hypothesis profile in force."""
    return max(thorough * settings().max_examples // THOROUGH, 1)
