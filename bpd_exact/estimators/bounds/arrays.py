"""Any policy space as flat arrays of floats, with bounds that hold for all of its policies."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bpd_exact.estimators.bounds.kernels import (
    SMALL,
    START,
    FlatModel,
    Numbers,
    rank_policies,
    tighten,
    workspace,
)
from bpd_exact.estimators.bounds.screening import unscreened
from bpd_exact.estimators.bounds.shifting import between_values, centred
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.loops import approach, every_action
from bpd_exact.model.system import ZERO, Row, System
from bpd_exact.numbers.rationals import from_flint, to_flint
from bpd_exact.numbers.rounding import float_below
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.floats import UNIT, Floats, FloatsFail, Indices, rounded

ROOT_CALLS, ROOT_WORK = 25, 10**8  # The most that is spent on each side's bounds for a whole space.
ROOT_TOLERANCE = 1e-7
SLICE = 2 * 10**7  # Roughly the operations between two looks at the clock.


class FlatSpace(NamedTuple):
    """A policy space and its thresholds, in the units of ``model``."""

    model: FlatModel
    ceilings: Floats  # For each state, at least the value of any policy.
    negated_floors: Floats  # For each state, at least minus that value.
    limits: Floats  # A float exceeds a threshold exactly when it exceeds that threshold's limit.

    def ranks(self, policies: Indices) -> Indices:
        """How many thresholds each policy exceeds, or -1 where value iteration cannot tell."""
        policies = np.ascontiguousarray(policies, np.int64)
        ranks, scratch = np.zeros(len(policies), np.int64), workspace(self.model)
        size = 1 + SLICE // (len(self.model.rewards) * (self.model.horizon or 20))
        lowest = float(self.limits.min(initial=np.inf))
        for begin in range(0, len(policies), size):
            check()
            some = policies[begin : begin + size]
            left = unscreened(self.model, self.ceilings, self.negated_floors, lowest, some)
            found = np.empty(len(left), np.int64)
            rank_policies(*self, some[left], found, scratch)
            ranks[begin + left] = found
        return ranks

    def negated(self) -> "FlatSpace":
        """The space with all values negated. A float exceeds a limit when it reaches minus tau."""
        model = self.model._replace(rewards=-self.model.rewards, final=-self.model.final)
        limits = -np.nextafter(self.limits[::-1], np.inf)
        return FlatSpace(model, self.negated_floors, self.ceilings, limits)


def flat_space(space: System | Coupled, taus: Sequence[Fraction]) -> FlatSpace:
    """Convert a space with rising thresholds. Raise ``FloatsFail`` if its numbers do not fit."""
    system = space if isinstance(space, System) else space.relaxed
    horizon, final = None, [ZERO] * len(system.rows)
    if isinstance(space, Coupled):
        horizon, final = space.horizon, list(space.final)
    moved = between_values(system, horizon, final, [to_flint(tau) for tau in taus])
    if horizon is None or (isinstance(space, Coupled) and space.layered):
        horizon, final = None, [ZERO] * len(system.rows)
        system, moved = centred(system, moved)

    if isinstance(space, System):
        members: Sequence[Sequence[int]] = [[state] for state in range(len(space.rows))]
        weights: Sequence[Sequence[int]] = [[row.copies for row in some] for some in space.rows]
    else:
        members, weights = space.members, space.weights
    model = _flat_model(system, members, weights, horizon or 0, final)
    negated = model._replace(rewards=-model.rewards, final=-model.final)
    limits = np.array([float_below(from_flint(tau)) for tau in moved], np.float64)
    return FlatSpace(model, _ceilings(model, system), _ceilings(negated, system.negated()), limits)


def _flat_model(
    system: System,
    members: Sequence[Sequence[int]],
    weights: Sequence[Sequence[int]],
    horizon: int,
    final: Sequence[fmpq],
) -> FlatModel:
    order = _furthest_from_reward_first(system)
    number = {state: i for i, state in enumerate(order, START + 1)}
    states: list[Sequence[Row]] = [[system.start], *(system.rows[state] for state in order)]
    rows = [row for some in states for row in some]
    first_row, first_move = _offsets(map(len, states)), _offsets(len(row.moves) for row in rows)
    targets = np.array([number[target] for row in rows for target in row.moves], np.uint32)
    moves = _floats(weight for row in rows for weight in row.moves.values())
    by_target = np.argsort(targets, kind="stable")

    choice_of, shares = np.full(len(states), -1, np.int64), np.ones(len(rows))
    for choice, (some, own) in enumerate(zip(members, weights, strict=True)):
        total = sum(own)
        chances = _floats(fmpq(weight, total) for weight in own)
        for state in map(number.__getitem__, some):
            choice_of[state] = choice
            shares[first_row[state] : first_row[state + 1]] = chances
    return FlatModel(
        first_row=first_row,
        first_move=first_move,
        targets=targets,
        moves=moves,
        rewards=_floats(row.reward for row in rows),
        shares=shares,
        state_of=_owners(first_row),
        first_entry=_offsets(np.bincount(targets, minlength=len(states))),
        entry_rows=_owners(first_move)[by_target],
        entry_moves=moves[by_target],
        choice_of=choice_of,
        first_member=_offsets(map(len, members)),
        members=np.array([number[state] for some in members for state in some], np.uint32),
        horizon=horizon,
        final=_floats([ZERO, *(final[state] for state in order)]),
        rounding=2 * UNIT * (max(len(row.moves) for row in rows) + 4),
    )


def _furthest_from_reward_first(system: System) -> list[int]:
    """An order of the states in which good policies mostly move forwards. It only saves time."""
    states = range(len(system.rows))
    paying = [s for s in reversed(states) if any(row.reward > 0 for row in system.rows[s])]
    nearest_first = [*paying, *approach(system.rows, every_action(system.rows), paying)]
    return [*sorted(set(states).difference(nearest_first)), *reversed(nearest_first)]


def _ceilings(model: FlatModel, system: System) -> Floats:
    """For each state, a bound on the value of every policy. Under a horizon no proof uses it."""
    states = len(model.choice_of)
    values, pending = np.full(states, _crude_ceiling(system)), np.full(states, np.inf)
    allowed, scratch = np.ones(len(model.rewards), np.bool_), workspace(model)
    for _ in range(ROOT_CALLS):
        if model.horizon or pending.max() <= ROOT_TOLERANCE or scratch.work[0] > ROOT_WORK:
            break
        in_thread(tighten, model, allowed, values, pending, -np.inf, ROOT_TOLERANCE, scratch)
    return values


def _crude_ceiling(system: System) -> float:
    """No policy is worth more than the best reward for each unit of stopping."""
    paying = [row for some in system.rows for row in some if row.reward > 0]
    if any(not row.stop for row in paying):
        return np.inf
    rate = max((row.reward / row.stop for row in paying), default=ZERO)
    return max(-float_below(from_flint(-rate)), SMALL)


def _floats(numbers: Iterable[fmpq]) -> Floats:
    floats = rounded(numbers)
    sizes = abs(floats[floats != 0])
    if (sizes < SMALL).any() or (sizes > 1 / SMALL).any():
        raise FloatsFail
    return floats


def _offsets(lengths: Iterable[int]) -> Numbers:
    return np.cumsum([0, *lengths]).astype(np.uint32)


def _owners(offsets: Numbers) -> Numbers:
    """For each item of some consecutive ranges, the number of its range."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.uint32), np.diff(offsets))
