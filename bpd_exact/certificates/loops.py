"""The loops line, which shows at gamma 1 that every policy has a value (rule 5)."""

from typing import cast

from flint import fmpq

from bpd_exact.certificates.components import components
from bpd_exact.certificates.witnesses import Witness
from bpd_exact.model.system import ONE, ZERO, Row, System
from bpd_exact.solving.optimise import maximise


def loops_line(system: System) -> str:
    """Show that gains, or else losses, cannot recur for ever: bound how many can be expected."""
    kind, sign = ("losses", -1) if system.endless > 0 else ("gains", 1)
    witness = _components_ahead(system, sign) or _most_expected(system, sign)
    return witness.line(kind)


def _components_ahead(system: System, sign: int) -> Witness | None:
    """For each state, how many components from its own onwards have a reward of this sign.

    That bounds the number of such rewards, with no equation solved, provided that each leaves its
    component for good. Otherwise the result is None.
    """
    bounds: dict[int, int] = {}
    ahead = 0
    for component in reversed(components(system)):
        paying = [row for s in component for row in system.rows[s] if sign * row.reward > 0]
        members = set(component)
        if any(not members.isdisjoint(row.moves) for row in paying):
            return None
        if paying:
            ahead += 1
        bounds |= dict.fromkeys(component, ahead)
    return Witness(1, bounds)


def _most_expected(system: System, sign: int) -> Witness:
    """For each state, the greatest expected number of rewards of this sign."""

    def counted(row: Row) -> Row:
        return row._replace(reward=ONE if sign * row.reward > 0 else ZERO)

    live = system.reachable()
    counting = System(system.start, [list(map(counted, rows)) for rows in system.rows])
    values = cast(list[fmpq], maximise(counting.on(live)).values)
    return Witness.of(dict(zip(live, values, strict=True)))
