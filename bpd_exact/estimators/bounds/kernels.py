"""Value iteration with outward rounding, so that every number on the way is a proved bound.

A *ceiling* of a state is a number at least as large as its value under each policy in question.
Backing ceilings up through a row gives a ceiling again, so the iteration may stop at any time.
A lower bound is kept as a ceiling of the negated value.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bpd_exact.runtime.jit import inlined, kernel
from bpd_exact.solving.floats import Flags, Floats, Indices

Numbers: TypeAlias = NDArray[np.uint32]

START = 0  # The start is a state of its own, with one row.
SMALL = 2.0**-480  # Every number is 0 or at least this large, so that no product underflows.
BOX_SWEEPS, POLICY_SWEEPS = 40, 300  # The most passes over the states in one call.
CEILING_SWEEPS = 4  # A policy gets so many from above alone, which settle most.


class FlatModel(NamedTuple):
    """Each array named ``first_x`` gives consecutive ranges: item i has those from [i] to [i+1]."""

    first_row: Numbers  # [state]
    first_move: Numbers  # [row]
    targets: Numbers  # [move]
    moves: Floats  # [move]: its probability, times the discount.
    rewards: Floats  # [row]
    shares: Floats  # [row]: the chance that a random policy takes it.
    state_of: Numbers  # [row]
    first_entry: Numbers  # [state]: the moves that lead to it are its entries.
    entry_rows: Numbers  # [entry]
    entry_moves: Floats  # [entry]
    choice_of: Indices  # [state]: the choice that picks its row, or -1 if it has only one.
    first_member: Numbers  # [choice]
    members: Numbers  # The states of each choice.
    horizon: int  # The number of steps, or 0 for no limit.
    final: Floats  # [state]: what it pays when the steps run out.
    rounding: float  # A row's sum errs by less than this share of its terms' sizes.


class Workspace(NamedTuple):
    """Arrays that one thread reuses. All but ``work`` have an item for each state."""

    queue: Numbers
    queued: Flags  # All false between uses.
    chosen: Numbers  # The row that a policy takes.
    high: Floats
    low: Floats  # Negated.
    later_high: Floats
    later_low: Floats
    work: Indices  # The number of operations so far.


def workspace(model: FlatModel) -> Workspace:
    states = len(model.choice_of)
    return Workspace(
        queue=np.zeros(states, np.uint32),
        queued=np.zeros(states, np.bool_),
        chosen=np.zeros(states, np.uint32),
        high=np.zeros(states),
        low=np.zeros(states),
        later_high=np.zeros(states),
        later_low=np.zeros(states),
        work=np.zeros(1, np.int64),
    )


@inlined
def row_ceiling(model: FlatModel, row: int, ceilings: Floats, sign: float) -> float:
    """A ceiling on ``sign`` times the value of taking the row, from ceilings on what follows."""
    total = sign * model.rewards[row]
    size = abs(total)
    for move in range(model.first_move[row], model.first_move[row + 1]):
        term = model.moves[move] * ceilings[model.targets[move]]
        total += term
        size += abs(term)
    ceiling: float = total + model.rounding * size
    if abs(ceiling) < SMALL:
        return SMALL if ceiling > 0 else 0.0
    return ceiling


@inlined
def _state_ceiling(model: FlatModel, state: int, allowed: Flags, ceilings: Floats) -> float:
    best = -np.inf
    for row in range(model.first_row[state], model.first_row[state + 1]):
        if allowed[row]:
            best = max(best, row_ceiling(model, row, ceilings, 1.0))
    return best


@inlined
def moves_of(model: FlatModel, state: int) -> int:
    """The operations that it takes to back up all rows of a state."""
    begin, end = model.first_row[state], model.first_row[state + 1]
    return int(np.int64(model.first_move[end] + end) - np.int64(model.first_move[begin] + begin))


@kernel
def tighten(
    model: FlatModel,
    allowed: Flags,
    ceilings: Floats,
    pending: Floats,
    limit: float,
    tolerance: float,
    scratch: Workspace,
) -> None:
    """Lower the ceilings of the box of ``allowed`` rows, until the start's is at most ``limit``.

    ``pending`` says how far each ceiling might fall at its next backup, and a state is left alone
    while that is within ``tolerance``. It only saves time.
    """
    states = len(ceilings)
    if model.horizon:
        for state in range(states):
            ceilings[state] = model.final[state]
        for _ in range(model.horizon + 1):  # The start row takes no step of its own.
            for state in range(states):
                scratch.later_high[state] = ceilings[state]
            for state in range(states):
                ceilings[state] = _state_ceiling(model, state, allowed, scratch.later_high)
        scratch.work[0] += (model.horizon + 1) * (len(model.moves) + len(model.rewards))
        return

    _cap_unrewarded(model, allowed, ceilings, pending, scratch)
    work = 0
    for sweep in range(BOX_SWEEPS):
        before = work
        for i in range(states):
            state = i if sweep % 2 else states - 1 - i
            if pending[state] > tolerance:
                pending[state] = 0.0
                ceiling = _state_ceiling(model, state, allowed, ceilings)
                _lower(model, state, ceiling, ceilings, pending)
                work += 2 * moves_of(model, state)
        if work == before or ceilings[START] <= limit:
            break
        work += states // 2
    scratch.work[0] += work + len(model.moves)


@inlined
def _lower(model: FlatModel, state: int, ceiling: float, ceilings: Floats, pending: Floats) -> None:
    """Take a new ceiling if it is lower, and mark the states that lead here."""
    if ceiling < ceilings[state]:
        fall = ceilings[state] - ceiling
        ceilings[state] = ceiling
        for entry in range(model.first_entry[state], model.first_entry[state + 1]):
            pending[model.state_of[model.entry_rows[entry]]] += model.entry_moves[entry] * fall


@inlined
def _cap_unrewarded(
    model: FlatModel, allowed: Flags, ceilings: Floats, pending: Floats, scratch: Workspace
) -> None:
    """Cap at 0 each state that leads to no positive reward. Iteration would only approach that."""
    queue, queued = scratch.queue, scratch.queued
    count = done = 0
    for row in range(len(allowed)):
        if model.rewards[row] > 0 and allowed[row] and not queued[model.state_of[row]]:
            queued[model.state_of[row]] = True
            queue[count] = model.state_of[row]
            count += 1
    while done < count:
        for entry in range(model.first_entry[queue[done]], model.first_entry[queue[done] + 1]):
            row = model.entry_rows[entry]
            if not queued[model.state_of[row]] and allowed[row]:
                queued[model.state_of[row]] = True
                queue[count] = model.state_of[row]
                count += 1
        done += 1
    for state in range(len(ceilings)):
        if not queued[state]:
            _lower(model, state, 0.0, ceilings, pending)
        queued[state] = False


@kernel
def rank_policies(
    model: FlatModel,
    ceilings: Floats,
    negated_floors: Floats,
    limits: Floats,
    policies: Indices,
    ranks: Indices,
    scratch: Workspace,
) -> None:
    """Put in ``ranks`` how many of the rising limits each policy exceeds, or -1 if it is unclear.

    A policy is a pick for each choice. ``ceilings`` must hold for the values of all these policies,
    and ``negated_floors`` must be ceilings of their negatives.
    """
    high, low = scratch.high, scratch.low
    for i in range(len(policies)):
        count, moves, gains, loses = _follow(model, policies[i], scratch)
        if model.horizon:
            _sum_steps(model, count, scratch)
            scratch.work[0] += 2 * (model.horizon + 1) * moves
        else:
            for state in scratch.queue[:count]:
                high[state] = min(ceilings[state], np.inf if gains else 0.0)
                low[state] = min(negated_floors[state], np.inf if loses else 0.0)
            for sweep in range(POLICY_SWEEPS):
                if _rank(limits, scratch) >= 0:
                    break
                tighter = _sweep_policy(model, count, high, 1.0, scratch)
                scratch.work[0] += moves
                if sweep >= CEILING_SWEEPS or not tighter:
                    tighter |= _sweep_policy(model, count, low, -1.0, scratch)
                    scratch.work[0] += moves
                if not tighter:
                    break
        ranks[i] = _rank(limits, scratch)


@inlined
def _follow(model: FlatModel, picks: Indices, scratch: Workspace) -> tuple[int, int, bool, bool]:
    """Queue the states that a policy reaches, with their rows.

    Return their number, their rows and moves together, and whether any gains and any loses.
    """
    queue, queued = scratch.queue, scratch.queued
    queue[0] = START
    count, done, moves = 1, 0, 0
    gains = loses = False
    while done < count:
        state = queue[done]
        choice = model.choice_of[state]
        row = np.uint32(model.first_row[state] + (picks[choice] if choice >= 0 else 0))
        scratch.chosen[state] = row
        gains |= model.rewards[row] > 0
        loses |= model.rewards[row] < 0
        for move in range(model.first_move[row], model.first_move[row + 1]):
            target = model.targets[move]
            if not queued[target]:
                queued[target] = True
                queue[count] = target
                count += 1
            moves += 1
        done += 1
    for state in queue[:count]:
        queued[state] = False
    return count, count + moves, gains, loses


@inlined
def _sweep_policy(
    model: FlatModel, count: int, ceilings: Floats, sign: float, scratch: Workspace
) -> bool:
    """Back up each queued state once, the furthest first. Say whether any ceiling fell."""
    fell = False
    for i in range(count - 1, -1, -1):
        state = scratch.queue[i]
        ceiling = row_ceiling(model, scratch.chosen[state], ceilings, sign)
        fell |= ceiling < ceilings[state]
        ceilings[state] = min(ceiling, ceilings[state])
    return fell


@inlined
def _sum_steps(model: FlatModel, count: int, scratch: Workspace) -> None:
    """Bound the values of the queued states by backward induction over the horizon."""
    reached = scratch.queue[:count]
    for state in reached:
        scratch.high[state], scratch.low[state] = model.final[state], -model.final[state]
    for _ in range(model.horizon + 1):  # The start row takes no step of its own.
        for state in reached:
            scratch.later_high[state] = scratch.high[state]
            scratch.later_low[state] = scratch.low[state]
        for state in reached:
            scratch.high[state] = row_ceiling(model, scratch.chosen[state], scratch.later_high, 1.0)
            scratch.low[state] = row_ceiling(model, scratch.chosen[state], scratch.later_low, -1.0)


@inlined
def _rank(limits: Floats, scratch: Workspace) -> int:
    """How many limits the start's value exceeds, or -1 if its two bounds disagree on that."""
    least, most = 0, len(limits)
    while least < most:
        middle = (least + most) // 2
        if limits[middle] < -scratch.low[START]:
            least = middle + 1
        else:
            most = middle
    return least if least == len(limits) or scratch.high[START] <= limits[least] else -1
