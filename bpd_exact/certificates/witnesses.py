"""Witnesses that meet the checker's rules, made and tested in exact arithmetic.

Only upper bounds are made here. A lower bound is an upper bound of the negated model.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from flint import fmpq, fmpz

from bpd_exact.model.loops import Actions, closed_part
from bpd_exact.model.system import ONE, Row, System
from bpd_exact.solving.optimise import maximise

# A rounded witness is abandoned for the exact one if it still rises after this many passes.
PASSES = 60


class Witness(NamedTuple):
    """A bound on the values of a box: ``values[state] / unit`` in each state that it reaches."""

    unit: int
    values: dict[int, int]

    @classmethod
    def of(cls, values: Mapping[int, fmpq]) -> "Witness":
        """These exact values, over their least common denominator."""
        unit = math.lcm(*(int(value.q) for value in values.values()))
        return cls(unit, {state: int((value * unit).p) for state, value in values.items()})

    def line(self, kind: str, sign: int = 1) -> str:
        """The line of the file that holds this witness, times ``sign``."""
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
        scale = math.lcm(int(row.reward.q), *(int(weight.q) for weight in row.moves.values()))
        moves = [(state, int((weight * scale).p)) for state, weight in row.moves.items()]
        return cls(scale, int((row.reward * scale).p), moves)


class UpperBound:
    """Proves that no policy of a box is worth more than tau.

    A box is given by the states that it reaches, nearest to the start first, with their actions.
    """

    def __init__(self, system: System, gamma: fmpq, tau: fmpq) -> None:
        self.system = system
        self.tau = tau
        self._undiscounted = gamma == 1
        self._start = _WholeRow.of(system.start)
        self._rows = [[_WholeRow.of(row) for row in rows] for rows in system.rows]
        # Rounding to a grid disturbs an inequality by at most one of its points, and lifting every
        # state by c points gains (1 - gamma) c. The margin is how many points the start may rise.
        if 1 - gamma > fmpq(1, 10**8):
            self._lift = int((1 / (1 - gamma)).ceil())
            self._margin = self._lift + 2
        else:  # A lift would gain too little, so the passes do all the work.
            self._lift = 0
            self._margin = 2 * len(system.rows) + PASSES

    def rounded(
        self,
        box: Actions,
        values: Sequence[float] | Mapping[int, fmpq],
        gap: float | fmpq,
        exponent: int,
    ) -> Witness | None:
        """A short witness that starts below tau, or None if ``values`` do not lead to one.

        In units of 10^exponent, ``values`` are near the best values and start ``gap`` below tau.
        """
        decimals = len(str(fmpz(int(self._margin / gap))))  # So that the margin fits in the gap.
        grid = 10**decimals
        unit = 10 ** max(decimals - exponent, 0)
        point = 10 ** max(exponent - decimals, 0)  # A point of the grid is worth point / unit.
        nearest = {state: round(values[state] * grid) for state in box}
        witness = Witness(unit, {s: (int(n) + self._lift) * point for s, n in nearest.items()})
        for _ in range(PASSES):
            if self.at_start(witness) >= self.tau:
                return None
            if not self._raise(box, witness):
                return None if self._has_trap(box, witness) else witness
        return None

    def best(self, box: Actions, hint: Sequence[int]) -> dict[int, fmpq] | None:
        """The box's exact best values, or None if the start's is +inf. ``hint`` is a good policy.

        Where every policy is worth -inf, a finite value takes its place: that of being allowed to
        end the episode for a fine, which is raised until it no longer lifts the start to tau.
        """
        states = list(box)
        allowed = [[rows[a] for a in box.get(s, ())] for s, rows in enumerate(self.system.rows)]
        system = replace(self.system, rows=allowed).on(states)
        _, values, start = maximise(system, [box[s].index(hint[s]) for s in states])
        if start is None and system.endless > 0:
            return None
        infinite = [state for state, value in enumerate(values) if value is None]
        fine = fmpq(10)
        while infinite:
            rows = list(system.rows)
            for state in infinite:
                rows[state] = [*rows[state], Row(-fine, {}, ONE)]
            _, values, fined_start = maximise(replace(system, rows=rows))
            if fined_start == start or cast(fmpq, fined_start) < self.tau:
                break
            fine *= fine
        return dict(zip(states, cast(list[fmpq], values), strict=True))

    def exact(self, box: Actions, best: Mapping[int, fmpq]) -> Witness:
        """The witness made of the box's best values themselves, once it has passed the rules."""
        witness = Witness.of(best)
        if self._raise(box, witness) or self._has_trap(box, witness):
            raise AssertionError("the best values of a box fail their own inequalities")
        return witness

    def at_start(self, witness: Witness) -> fmpq:
        """The bound that the witness gives to a policy's value."""
        total = sum([weight * witness.values[state] for state, weight in self._start.moves])
        return fmpq(total, self._start.scale * witness.unit)

    def _raise(self, box: Actions, witness: Witness) -> bool:
        """One pass: raise each value that breaks a Bellman inequality, and say whether any did."""
        unit, values = witness
        raised = False
        for state in reversed(box):
            for action in box[state]:
                scale, reward, moves = self._rows[state][action]
                total = reward * unit
                for target, weight in moves:
                    total += weight * values[target]
                if total > scale * values[state]:
                    values[state] = -(-total // scale)  # Rounded up.
                    raised = True
        return raised

    def _has_trap(self, box: Actions, witness: Witness) -> bool:
        """Whether play can stay for ever, unpaid, among states whose witness is negative."""
        if not self._undiscounted:
            return False
        rows = self.system.rows
        idle = {}
        for state, actions in box.items():
            if witness.values[state] < 0:
                unpaid = [a for a in actions if not (rows[state][a].reward or rows[state][a].stop)]
                if unpaid:
                    idle[state] = unpaid
        return bool(closed_part(rows, idle))
