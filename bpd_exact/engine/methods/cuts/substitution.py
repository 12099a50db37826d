"""One case for each action of the start state, with the threshold put in for that state's value."""

from collections.abc import Iterator
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.methods.parts.restarts import may_restart_for_ever, with_threshold
from bpd_exact.model.system import END, System
from bpd_exact.solving.reduction import reduce


class Case(NamedTuple):
    """The policies that take one action at the start, as a reduced system with its threshold."""

    system: System
    tau: fmpq
    factor: int  # The policies that each of its own stands for.


def substitutable(system: System) -> bool:
    """Whether play begins in one state, to which no policy is sure to return for ever."""
    return len(system.start.moves) == 1 and not may_restart_for_ever(system)


def cases(system: System, tau: fmpq) -> Iterator[Case]:
    """A policy of a ``substitutable`` system lies on the same side of its case's threshold."""
    ((first, weight),) = system.start.moves.items()
    rows = list(with_threshold(system, tau).rows)
    actions = rows[first]
    rows[first] = [END]
    own_tau = (tau - system.start.reward) / weight
    for action in actions:
        reduced = reduce(System(action._replace(copies=1), rows, system.endless))
        yield Case(reduced.system, own_tau, reduced.factor * action.copies)
