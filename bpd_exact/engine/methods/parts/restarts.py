"""Put the threshold in for the start's value, so that regions which meet only there come apart.

A row *restarts* in so far as its moves are proportional to the start's. If no policy restarts for
ever, then V = a + b V at the start with 0 <= b < 1, and V - tau has the sign of a + b tau - tau.
The number a + b tau is the value when each restart pays tau and ends the episode.
"""

from flint import fmpq

from bpd_exact.model.loops import end_components
from bpd_exact.model.system import ZERO, Row, System
from bpd_exact.runtime.deadline import check


def may_restart_for_ever(system: System) -> bool:
    """Whether play might circulate for ever through all the states that the start moves to."""
    first_states = system.start.moves.keys()
    return any(first_states <= component.keys() for component in end_components(system.rows))


def restarts(system: System) -> bool:
    """Whether any row restarts."""
    rows = ((state, row) for state, some in enumerate(system.rows) for row in some)
    return any(_restarting(system.start, state, row) for state, row in rows)


def with_threshold(system: System, tau: fmpq) -> System:
    """The system in which a restart pays ``tau`` and ends the episode.

    Unless it ``may_restart_for_ever``, every policy stays on its side of ``tau``.
    """
    rows = []
    for state, some in enumerate(system.rows):
        check()
        rows.append([_ended(system.start, state, row, tau) for row in some])
    return System(system.start, rows, system.endless)


def _restarting(start: Row, state: int, row: Row) -> fmpq:
    """The largest multiple of the start's moves that the row has, apart from any to ``state``.

    Reduction divides a move to the row's own state out, so that one is not asked for.
    """
    if len(row.moves) < len(start.moves) - 1:
        return ZERO
    others = [target for target in start.moves if target != state]
    if not all(target in row.moves for target in others):
        return ZERO
    return min((row.moves[target] / start.moves[target] for target in others), default=ZERO)


def _ended(start: Row, state: int, row: Row, tau: fmpq) -> Row:
    multiple = _restarting(start, state, row)
    if not multiple:
        return row
    # A whole restart also moves to the row's own state, so add that much V(state) to both sides.
    scale = 1 / (1 + multiple * start.moves.get(state, ZERO))
    moves = {}
    for target, weight in row.moves.items():
        if target != state:
            weight -= multiple * start.moves.get(target, ZERO)
        if weight:
            moves[target] = scale * weight
    reward = scale * (row.reward + multiple * (tau - start.reward))
    return Row(reward, moves, 1 - sum(moves.values(), ZERO), row.copies)
