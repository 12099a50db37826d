"""Proved bounds on the best value, for models too large to solve exactly.

Floats find the bounds and a bound on rounding error proves them (docs/internals/enclosures.md).
Where that fails, the exact solver answers and the two bounds coincide.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from flint import fmpq

from bpd_exact.model.loops import Actions, approach, every_action
from bpd_exact.model.system import END, ZERO, Row, System, SystemValue
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.solving.optimise import FinitePart, endless_parts, maximise

# For ``_enclose_with_delay``, as shares of the largest reward:
STEP_COST = fmpq(1, 10**11)  # What each step is made to cost, so that no good policy delays.
HEADROOM = fmpq(1, 10**6)  # How far above the lower bound the episode may be ended.

_Origin: TypeAlias = tuple[int, int] | None
"""The state and the action that a merged row comes from, or None if it ends the episode."""


class Enclosure(NamedTuple):
    """Bounds on the best start value, which also hold for that of the policy ``picks``.

    Both are None if the value is infinite.
    """

    low: SystemValue
    high: SystemValue
    picks: list[int]


def enclose_best(system: System, hint: Sequence[int] | None = None) -> Enclosure:
    """Enclose the best start value. ``hint`` is a guess at the policy, which only saves time.

    A hinted action that a state does not have, as after ``restricted``, stands for its first.
    """
    from bpd_exact.solving.floats import FloatsFail

    picks = hint or [0] * len(system.rows)
    guess = [a if a < len(rows) else 0 for a, rows in zip(picks, system.rows, strict=True)]
    try:
        return _enclose(system, guess) if system.discounted else _enclose_total(system)
    except FloatsFail:
        solution = maximise(system, guess)
        return Enclosure(solution.start, solution.start, solution.picks)


def _enclose(system: System, guess: list[int]) -> Enclosure:
    """Enclose a system in which ``guess`` stops, and a policy that does not is worth -inf."""
    from bpd_exact.solving.floats import FloatSystem
    from bpd_exact.solving.perturbation import bound_best

    low, high, picks = in_thread(bound_best, FloatSystem.of(system), guess)
    return Enclosure(fmpq(*low.as_integer_ratio()), fmpq(*high.as_integer_ratio()), picks)


def _enclose_total(system: System) -> Enclosure:
    """Reduce total reward to the case in which a policy either stops or is worth -inf."""
    from bpd_exact.solving.floats import FloatsFail

    rows = system.rows
    gaining, idle = endless_parts(system)
    picks = [gaining.get(state, 0) for state in range(len(rows))]
    merged, origins = _merge(system, idle)
    usable, kept, guess = FinitePart.of(merged.rows, gaining)
    if not merged.start.moves.keys() <= usable.keys():
        return Enclosure(None, None, picks)

    try:
        low, high, chosen = _enclose(System(merged.start, kept), guess)
    except FloatsFail:
        low, high, chosen = _enclose_with_delay(System(merged.start, kept), guess)
    # In each merged component, head for the state whose exit was chosen, or circle if none was.
    taken = [origins[s][usable[s][chosen[s]]] for s in usable]
    exits = dict(origin for origin in taken if origin)
    for component in idle:
        circling = {state: actions[0] for state, actions in component.items()}
        heading = approach(rows, component, exits.keys() & component.keys())
        exits = circling | heading | exits
    return Enclosure(low, high, [exits.get(state, pick) for state, pick in enumerate(picks)])


def _enclose_with_delay(system: System, guess: list[int]) -> Enclosure:
    """Enclose the best value when a policy can delay for free until perturbations add up.

    A small cost for each step finds a good policy that does not delay, and so a lower bound. Let c
    be just above it. Letting the states that are worth as much end the episode for c can only raise
    the best value, and measured from c, delay is worth exactly 0 and needs no perturbation.
    """
    from bpd_exact.solving.floats import FloatSystem

    rows = system.rows
    scale = max(abs(row.reward) for some in rows for row in some)
    penalised = [[row._replace(reward=row.reward - STEP_COST * scale) for row in rs] for rs in rows]
    picks = _enclose(System(system.start, penalised), guess).picks
    policy = system.restricted(enumerate(picks))
    low = _enclose(policy, [0] * len(rows)).low
    assert low is not None
    level = low + HEADROOM * scale
    live = {state for state, some in enumerate(rows) if any(row != END for row in some)}

    def measured(row: Row, origin: fmpq) -> Row:
        """The row with its own value measured from ``origin``, and later ones from ``level``."""
        moves = {t: weight for t, weight in row.moves.items() if t in live}
        going_on = sum(moves.values(), ZERO)
        return Row(row.reward + level * going_on - origin, moves, 1 - going_on)

    relaxed = [
        [measured(r, level) for r in rs] if s in live else [END] for s, rs in enumerate(rows)
    ]
    chain = FloatSystem.of(policy).rows
    values = in_thread(lambda: chain.solver()(chain.reward)).tolist()
    guess = picks.copy()
    for state in live:
        if values[state] >= float(low - HEADROOM * scale / 100):
            guess[state] = len(relaxed[state])
            relaxed[state].append(END)
    high = _enclose(System(measured(system.start, ZERO), relaxed), guess).high
    return Enclosure(low, high, picks)


def _merge(system: System, idle: list[Actions]) -> tuple[System, list[list[_Origin]]]:
    """Make one state of each component, with all its exits and the choice to end the episode.

    Rounding error could not tell a move within the component from a gain. The second result gives
    the origin of each row.
    """
    leader: dict[int, int] = {}  # The state that stands for each one of a component.
    for component in idle:
        leader |= dict.fromkeys(component, min(component))
    inner = {state: actions for component in idle for state, actions in component.items()}

    def redirected(row: Row) -> Row:
        moves: dict[int, fmpq] = {}
        for target, weight in row.moves.items():
            merged = leader.get(target, target)
            moves[merged] = moves.get(merged, ZERO) + weight
        return row._replace(moves=moves)

    def row_of(origin: _Origin) -> Row:
        if origin is None:
            return END
        state, action = origin
        return redirected(system.rows[state][action])

    origins: list[list[_Origin]] = [[] for _ in system.rows]
    for state in leader:
        origins[state].append(None)
    for state, actions in every_action(system.rows).items():
        leaving = (action for action in actions if action not in inner.get(state, ()))
        origins[leader.get(state, state)] += ((state, action) for action in leaving)
    rows = [list(map(row_of, some)) for some in origins]
    return System(redirected(system.start), rows, system.endless), origins
