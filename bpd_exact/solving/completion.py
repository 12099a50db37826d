"""The best or the worst completion of a system, solved in whichever way suits its size."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bpd_exact.model.system import System, SystemValue
from bpd_exact.solving.acyclic import backward_order, maximise_backwards
from bpd_exact.solving.enclosures import enclose_best
from bpd_exact.solving.optimise import maximise

# Within both of these, an exact solve is quicker than floats and the loading of their libraries.
EXACT_STATES, EXACT_WORK = 64, 5 * 10**7
# Past this many states with a random move, or states in all, floats find the policy first.
HINTED_RANDOM_STATES, HINTED_STATES = 128, 1000


class Optimum(NamedTuple):
    """A best or worst policy, ``picks``, or one near it.

    Both its start value and the extreme one lie from ``low`` to ``high``.
    """

    low: SystemValue
    high: SystemValue
    picks: Sequence[int]
    values: Sequence[SystemValue] = ()  # Of every state, if the solve was exact.

    def negated(self) -> "Optimum":
        """The opposite extreme of the negated system, which has the same policy."""
        values = list(map(_negated, self.values))
        return Optimum(_negated(self.high), _negated(self.low), self.picks, values)


def _negated(value: SystemValue) -> SystemValue:
    return None if value is None else -value


def any_bounds(found: Optimum) -> bool:
    """What to pass as ``enough`` when proved bounds will do, however wide."""
    return True


def optimum(
    system: System,
    best: bool,
    *,
    enough: Callable[[Optimum], bool] | None = None,
    hint: Sequence[int] | None = None,
) -> Optimum:
    """A policy that is best, or else worst, in every state at once, with its exact values.

    A caller that can do with proved bounds says which are ``enough``, and may get those instead.
    ``hint`` is a guess at the policy, which only saves time.
    """
    maximised = system if best else system.negated()

    def signed(found: Optimum) -> Optimum:
        return found if best else found.negated()

    if not enough and len(system.rows) > EXACT_STATES:
        order = backward_order(system)
        if order is not None:
            picks, values, start = maximise_backwards(maximised, order)
            return signed(Optimum(start, start, picks, values))
    floats_first = not _small(system) if enough else (hint is None and _large(system))
    if floats_first:
        low, high, hint = enclose_best(maximised, hint)
        enclosed = signed(Optimum(low, high, hint))
        if enough and enough(enclosed):
            return enclosed
    picks, values, start = maximise(maximised, hint)
    return signed(Optimum(start, start, picks, values))


def _exact_work(system: System) -> int:
    """The number of moves, times the bits that their weights may give to an exact value."""
    weights = [[w for row in rows for w in row.moves.values()] for rows in system.rows]
    bits = sum(max((w.q.bit_length() - 1 for w in some), default=0) for some in weights)
    return bits * sum(map(len, weights))


def _small(system: System) -> bool:
    """Whether an exact solve is quicker than an enclosure."""
    return len(system.rows) <= EXACT_STATES and _exact_work(system) <= EXACT_WORK


def _large(system: System) -> bool:
    """Whether floats should find the policy before it is solved exactly."""
    random = sum(any(len(row.moves) > 1 for row in rows) for rows in system.rows)
    return system.discounted and (random > HINTED_RANDOM_STATES or len(system.rows) > HINTED_STATES)
