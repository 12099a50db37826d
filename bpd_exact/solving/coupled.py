"""Values under groups or a stationary horizon: of single policies, of batches and of boxes.

A box is bounded by policies that may break the coupling: each state and step chooses for itself.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from flint import fmpq

from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import SystemValue
from bpd_exact.solving.completion import any_bounds, optimum
from bpd_exact.solving.steps import horizon_value

if TYPE_CHECKING:
    from bpd_exact.solving.batches import PolicyValues
    from bpd_exact.solving.floats import Floats, Indices
    from bpd_exact.solving.step_floats import StepFloats

QUICK_WORK = 300_000  # Exact operations that take less time than loading the float libraries.
SOLVE_STEPS = 20  # With no horizon, an exact solve costs about as much as so many steps.
BATCH = 4096  # The most policies that are enclosed at once.
BATCH_WORK, BATCH_STATES = 3 * 10**7, 30_000  # Their total size, with a horizon and without.


class CoupledValues:
    """Values in a coupled space. A policy is a row of picks, and a box some picks by choice."""

    def __init__(self, coupled: Coupled) -> None:
        self.coupled, self._horizon = coupled, coupled.horizon
        moves = sum(len(row.moves) + 1 for rows in coupled.relaxed.rows for row in rows)
        self.work = moves * (self._horizon or SOLVE_STEPS)  # Of bounding one box exactly, roughly.
        self.small = self.work * math.prod(map(len, coupled.weights)) <= QUICK_WORK

    @property
    def _in_floats(self) -> bool:
        """Whether floats can hold the space, and would repay their loading."""
        return not self.small and (self._horizon is None or self._steps is not None)

    def extreme(self, picks: Mapping[int, int], best: bool) -> SystemValue:
        """The exact bound on a box. It is the value of all its policies if no choice is open."""
        system = self.coupled.restricted(picks)
        if self._horizon is None:
            return optimum(system.on(system.reachable()), best).low
        return horizon_value(self.coupled, system, best)

    def bounds(self, picks: Mapping[int, int]) -> tuple[SystemValue, SystemValue]:
        """Proved bounds on the values of a box, which may be wider than its extremes."""
        return self._bounds(picks) if picks else self._widest

    @cached_property
    def _widest(self) -> tuple[SystemValue, SystemValue]:
        return self._bounds({})

    def _bounds(self, picks: Mapping[int, int]) -> tuple[SystemValue, SystemValue]:
        if not self._in_floats:
            return self.extreme(picks, False), self.extreme(picks, True)
        if not self._steps:
            system = self.coupled.restricted(picks)
            system = system.on(system.reachable())
            worst = optimum(system, best=False, enough=any_bounds)
            best = optimum(system, best=True, enough=any_bounds)
            return worst.low, best.high
        import numpy as np

        row = np.array([picks.get(c, -1) for c in range(len(self.coupled.weights))], np.int64)
        (low, _), (_, high) = self._steps.enclose(self._steps.extremes(row))
        ends = fmpq(*low.as_integer_ratio()), fmpq(*high.as_integer_ratio())
        spacing = self.spacing
        if spacing:
            return (ends[0] / spacing).ceil() * spacing, (ends[1] / spacing).floor() * spacing
        return ends

    def exact(self, picks: Sequence[int]) -> SystemValue:
        """The value of one policy."""
        return self.extreme(dict(enumerate(picks)), True)

    def behaviour(self, picks: Sequence[int]) -> frozenset[Hashable]:
        """What the policy does wherever it goes, which decides its value."""
        coupled = self.coupled
        chain = coupled.restricted(dict(enumerate(picks)))
        return frozenset((c, picks[c]) for c in coupled.choices_at(coupled.acting(chain)))

    def enclose(self, policies: "Indices") -> tuple["Floats", "Floats"]:
        """Proved bounds on each value, which are infinite where floats fail."""
        import numpy as np

        if self._horizon is None:
            states = range(len(self.coupled.relaxed.rows))
            columns = [self.coupled.choice_of.get(state, -1) for state in states]
            return self._batches.enclose(np.pad(policies, ((0, 0), (0, 1)))[:, columns])
        if self._steps:
            return self._steps.enclose(self._steps.values(policies))
        return np.full(len(policies), -np.inf), np.full(len(policies), np.inf)

    @cached_property
    def batch(self) -> int:
        """How many policies to enclose at once."""
        if not self._in_floats:
            return 0
        if self._steps:
            return min(BATCH, BATCH_WORK // self._steps.work)
        return min(BATCH, BATCH_STATES // len(self.coupled.relaxed.rows))

    @cached_property
    def spacing(self) -> fmpq | None:
        """A number of which every value is a multiple, if floats can tell such multiples apart."""
        if not (self._horizon and self._steps):
            return None
        system = self.coupled.relaxed
        rows = [row for some in system.rows for row in some]
        step = math.lcm(*{int(weight.q) for row in rows for weight in row.moves.values()})
        if (step.bit_length() - 1) * self._horizon > 53:
            return None
        paid = math.lcm(*{int(r.q) for r in [*(row.reward for row in rows), *self.coupled.final]})
        first = math.lcm(*{int(weight.q) for weight in system.start.moves.values()})
        scale = step**self._horizon * paid * first
        return fmpq(1, scale) if scale < 1 / (8 * self._steps.radius) else None

    @cached_property
    def _steps(self) -> "StepFloats | None":
        if self._horizon is None:
            return None
        from bpd_exact.solving.step_floats import StepFloats

        return StepFloats.of(self.coupled, self._horizon)

    @cached_property
    def _batches(self) -> "PolicyValues":
        from bpd_exact.solving.batches import PolicyValues

        return PolicyValues(self.coupled.relaxed)
