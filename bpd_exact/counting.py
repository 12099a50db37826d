"""Count the policies on each side of one threshold or many."""

from collections.abc import Iterable
from typing import Any

from bpd_exact.model import MDP
from bpd_exact.rationals import Number
from bpd_exact.reference import reference_count
from bpd_exact.results import Count


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a count. ``counts`` holds the bounds proved until then."""

    counts: tuple[Count, ...]


def count(mdp: MDP, tau: Number, **work: Any) -> Count:
    return count_many(mdp, [tau], **work)[0]


def count_many(mdp: MDP, taus: Iterable[Number], **work: Any) -> tuple[Count, ...]:
    return tuple(reference_count(mdp, tau) for tau in taus)
