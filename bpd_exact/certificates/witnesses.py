"""Witnesses that meet the checker's rules, made and tested in exact arithmetic.

Only upper bounds are made here. A lower bound is an upper bound of the negated model.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from flint import fmpq, fmpz

from bpd_exact.model.loops import Actions, closed_part
from bpd_exact.model.system import ONE, ZERO, Row, System, SystemValue
from bpd_exact.solving.optimise import maximise

# A rounded witness is abandoned for the exact one if it still rises after this many sweeps.
SWEEPS = 60


class Witness(NamedTuple):
    """Each reached state has the value ``values[state] / unit``."""

    unit: int
    values: dict[int, int]

    @classmethod
    def of(cls, values: Mapping[int, fmpq]) -> "Witness":
        unit = math.lcm(*(int(value.q) for value in values.values()))
        return cls(unit, {state: int((value * unit).p) for state, value in values.items()})

    def line(self, kind: str, sign: int = 1) -> str:
        # FLINT prints integers of any length, which json and str do not.
        numerators = ",".join([str(fmpz(sign * self.values[s])) for s in sorted(self.values)])
        return f'["{kind}",{fmpz(self.unit)},[{numerators}]]'


class _WholeRow(NamedTuple):
    """A row times ``scale``, which makes its entries integers."""

    scale: int
    reward: int
    moves: list[tuple[int, int]]

    @classmethod
    def of(cls, row: Row) -> "_WholeRow":
        scale, whole = Witness.of({-1: row.reward, **row.moves})
        return cls(scale, whole.pop(-1), list(whole.items()))


class UpperBound:
    """Proves that no policy of a box is worth more than tau.

    A box is given by the states that it reaches, nearest to the start first, with their actions.
    """

    def __init__(self, system: System, gamma: fmpq, tau: fmpq) -> None:
        self.system, self.tau, self.total = system, tau, gamma == 1
        self.start = _WholeRow.of(system.start)
        self.rows = [[_WholeRow.of(row) for row in rows] for rows in system.rows]
        # Rounding disturbs an inequality by at most one step, and raising every state by c steps
        # gains (1 - gamma) c. Near gamma 1 that is too little, and the sweeps do all the work.
        self.lift = int((1 / (1 - gamma)).ceil()) if 1 - gamma > fmpq(1, 10**8) else 0
        self.steps = self.lift + 2 if self.lift else 2 * len(system.rows) + SWEEPS

    def rounded(
        self, box: Actions, values: Sequence[float] | Mapping[int, fmpq], gap: float | fmpq, e: int
    ) -> Witness | None:
        """A short witness strictly below tau, or None if ``values`` do not lead to one.

        ``values`` times 10^e are near the best values, and start ``gap`` times 10^e below tau.
        """
        digits = len(str(fmpz(int(self.steps / gap))))
        grid, unit, step = 10**digits, 10 ** max(digits - e, 0), 10 ** max(e - digits, 0)
        nearest = {state: round(values[state] * grid) for state in box}
        witness = Witness(unit, {s: (int(n) + self.lift) * step for s, n in nearest.items()})
        for _ in range(SWEEPS):
            if self.at_start(witness) >= self.tau:
                break
            if not self._raise(box, witness):
                return None if self._has_unpaid_loop(box, witness) else witness
        return None

    def best(self, box: Actions, hint: Sequence[int]) -> dict[int, fmpq] | None:
        """The exact best values, or None if the start's is infinite and above tau.

        Where every policy is worth -inf, a finite value takes its place: that of being allowed to
        end the episode for a penalty, which is raised until it no longer lifts the start to tau.
        """
        states = list(box)
        rows = [[rows[a] for a in box.get(s, ())] for s, rows in enumerate(self.system.rows)]
        system = replace(self.system, rows=rows).on(states)
        _, values, start = maximise(system, [box[s].index(hint[s]) for s in states])
        if start is None and system.endless > 0:
            return None
        infinite, penalty = {s for s, value in enumerate(values) if value is None}, fmpq(10)
        while infinite:
            ending = Row(-penalty, {}, ONE)
            rows = [[*some, *[ending] * (s in infinite)] for s, some in enumerate(system.rows)]
            _, values, penalised = maximise(replace(system, rows=rows))
            if penalised == start or cast(fmpq, penalised) < self.tau:
                break
            penalty *= penalty
        return dict(zip(states, _finite(values), strict=True))

    def exact(self, box: Actions, best: Mapping[int, fmpq]) -> Witness:
        """The witness made of the best values themselves."""
        witness = Witness.of(best)
        if self._raise(box, witness) or self._has_unpaid_loop(box, witness):
            raise AssertionError("the best values of a box fail their own inequalities")
        return witness

    def at_start(self, witness: Witness) -> fmpq:
        total = sum([weight * witness.values[state] for state, weight in self.start.moves])
        return fmpq(total, self.start.scale * witness.unit)

    def _raise(self, box: Actions, witness: Witness) -> bool:
        """Raise each value that breaks a Bellman inequality, and say whether any did."""
        unit, values = witness
        raised = False
        for state in reversed(box):
            for action in box[state]:
                scale, total, moves = self.rows[state][action]
                total *= unit
                for target, weight in moves:
                    total += weight * values[target]
                if total > scale * values[state]:
                    values[state], raised = -(-total // scale), True
        return raised

    def _has_unpaid_loop(self, box: Actions, witness: Witness) -> bool:
        """Whether play can stay for ever, unpaid, among states whose witness is negative."""
        if not self.total:
            return False
        rows = self.system.rows
        idle = {
            state: free
            for state, actions in box.items()
            if witness.values[state] < 0
            and (free := [a for a in actions if not (rows[state][a].reward or rows[state][a].stop)])
        }
        return bool(closed_part(rows, idle))


def one_sided_loops(system: System) -> tuple[str, Witness]:
    """Show that gains, or else losses, cannot recur for ever: bound how many can be expected."""
    kind, sign = ("losses", -1) if system.endless > 0 else ("gains", 1)
    rows = [
        [row._replace(reward=ONE if sign * row.reward > 0 else ZERO) for row in rows]
        for rows in system.rows
    ]
    live = system.reachable()
    values = maximise(System(system.start, rows).on(live)).values
    return kind, Witness.of(dict(zip(live, _finite(values), strict=True)))


def _finite(values: Sequence[SystemValue]) -> list[fmpq]:
    return [value for value in values if value is not None]
