"""The tree of ``prefixes.py`` in floats under a proved bound, for wide levels of a dense model.

Prefixes are not merged, and a whole batch takes each step of policy iteration together. An open
prefix keeps two *witnesses*: a completion that passes, and one that fails. A prefix whose value is
too near the bar for floats is solved exactly.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from flint import fmpq
from numpy.typing import NDArray
from scipy import sparse

from bpd_exact.model.system import ONE, System
from bpd_exact.numbers.rationals import Value, nearest
from bpd_exact.paper.prefixes import NumberedPrefixes, Residual
from bpd_exact.solving.completion import optimum
from bpd_exact.solving.floats import Floats, Indices
from bpd_exact.solving.policy_iteration import Improvement, PolicyIteration

MOST_STATES, MOST_ACTIONS, LEAST_STOP = 64, 127, fmpq(1, 10**6)
BATCH_ENTRIES = 10**6  # The size of the matrices that are solved together.
ROUNDS = 30  # Of policy iteration, before exact arithmetic takes over.
TIE_BYTES = 5000  # An exact solve is charged as this much memory, so that ties meet the limit too.
UNIT = 2.0**-53

Policies = NDArray[np.int8]  # policies[i, state] is an action.
Flags = NDArray[np.bool_]

INSIDE, OUTSIDE = -1, -2


def floats_apply(system: System) -> bool:
    rows = system.rows
    return (
        0 < len(rows) <= MOST_STATES
        and all(len(some) <= MOST_ACTIONS for some in rows)
        and all(row.stop >= LEAST_STOP for some in rows for row in some)
    )


class Completer:
    """Decides whether the best completions of prefixes pass a bar, or whether the worst fail it."""

    def __init__(
        self,
        system: System,
        bar: fmpq,
        best: bool,
        passes: Callable[[Value], bool],
        spend: Callable[[int], None],
    ) -> None:
        self._system, self._best, self._passes, self._spend = system, best, passes, spend
        n, width = len(system.rows), max(map(len, system.rows))
        # The last row is the start. A state with fewer actions repeats its first.
        rows = [some[a if a < len(some) else 0] for some in system.rows for a in range(width)]
        stop = min(row.stop for row in rows)
        rows.append(system.start)
        unit = (max(abs(row.reward) for row in rows) or ONE) * (1 if best else -1)
        reward = np.array([nearest(row.reward / unit) for row in rows])
        moves = np.zeros((len(rows), n))
        for i, row in enumerate(rows):
            moves[i, list(row.moves)] = list(map(nearest, row.moves.values()))
        self._reward, self._start_reward, self._start_moves = reward[:-1], reward[-1], moves[-1]
        self._iteration = PolicyIteration(sparse.csr_array(moves[:-1]), np.arange(n + 1) * width)
        self._steps = nearest(1 / stop)
        self._bar = nearest(max(-3 / stop, min(bar / unit, 3 / stop)))  # Values lie within 2/stop.

    def improve(self, policies: Policies, fixed: Sequence[int]) -> Flags:
        """Change the free actions until each policy is a witness; say where that succeeded."""
        iteration = self._iteration
        chosen = iteration.first + policies
        rewards = np.where(np.isin(iteration.owner, fixed), -np.inf, self._reward)
        rewards = np.tile(rewards, (len(policies), 1))
        np.put_along_axis(rewards, chosen, self._reward[chosen], axis=1)
        found = np.zeros(len(policies), np.bool_)
        decided = np.zeros(len(policies), np.bool_)

        def decide(numbers: Indices, improvement: Improvement) -> Flags:
            low, high = self._enclose(improvement)
            found[numbers] = low > self._bar
            decided[numbers] = found[numbers] | (high < self._bar)
            return decided[numbers]

        iteration.iterate(chosen, rewards, ROUNDS, decide)
        policies[:] = chosen - iteration.first
        for i in np.flatnonzero(~decided):
            self._spend(TIE_BYTES)
            hint = policies[i].tolist()
            system = self._system.restricted((state, hint[state]) for state in fixed)
            hint = [a % len(some) for a, some in zip(hint, system.rows, strict=True)]
            solution = optimum(system, self._best, hint=hint)
            found[i] = self._passes(system.public(solution.low)) == self._best
            free = np.setdiff1d(np.arange(len(hint)), fixed)
            policies[i, free] = np.array(solution.picks)[free]
        return found

    def _enclose(self, improvement: Improvement) -> tuple[Floats, Floats]:
        """A lower bound on each policy's value, and an upper one on its best completion's."""
        x, n = improvement.values, self._iteration.states
        own, most = improvement.own - x, improvement.best - x
        # A matrix product would start BLAS threads, which crawl on a busy machine.
        start = self._start_reward + np.einsum("ps,s->p", x, self._start_moves)
        # Claim: the bounds hold for any x. If no row of a policy gains more than g >= 0 over x,
        # its values are at most x + g / stop; likewise from below. The start's row passes that on,
        # as its moves sum to at most 1. Rewards are at most 1 in size, so a gain, whose terms are
        # rounded at most n + 3 times in any order, errs by at most 1.01 (n + 3) u (1 + 2 max|x|).
        # That is under half of ``error``. The other half covers underflow, the start's backup and
        # the last sum; 1.01 covers the products; and the last term, the rounding of the bar.
        # A NaN proves nothing, as it fails both comparisons.
        error = 8 * (n + 3) * UNIT * (1 + abs(x).max(axis=1))
        loss, gain = (np.maximum(g.max(axis=1), 0) + error for g in (-own, most))
        scale, blur = 1.01 * self._steps, error + 2 * UNIT * abs(self._bar)
        return start - (loss * scale + blur), start + gain * scale + blur


@dataclass(frozen=True)
class FloatLevel:
    """The children of the open prefixes of the level before, numbered parent * width + action."""

    width: int  # 1 if the state's action does not matter.
    places: NDArray[np.int32]  # For each child: its number among the open, INSIDE or OUTSIDE.
    open: NDArray[np.intp]  # The children that are open.


class FloatPrefixes:
    """The same interface as ``Prefixes``, for a residual that passes ``floats_apply``."""

    def __init__(
        self,
        whole: Residual,
        steps: Sequence[tuple[int, int]],
        bar: fmpq,
        passes: Callable[[Value], bool],
        spend: Callable[[int], None],
    ) -> None:
        self._whole, self._steps, self._spend = whole, steps, spend
        self._completers = [Completer(whole.system, bar, b, passes, spend) for b in (True, False)]
        self._fixed: list[int] = []
        witnesses = np.zeros((2, 1, len(whole.states)), np.int8)
        places = self._place(witnesses, np.zeros((2, 1), np.bool_), [])
        self.levels: list[FloatLevel] = []
        self._add(1, [places], [witnesses[:, places >= 0]])

    def passes(self, prefix: Sequence[int]) -> bool:
        place = self.levels[0].places.item(0)
        for level, action in zip(self.levels[1:], prefix, strict=False):
            if place < 0:
                break
            place = level.places.item(place * level.width + action % level.width)
        return bool(place != OUTSIDE)

    def listing(self, level: int, passing: bool) -> NumberedPrefixes:
        """Children that were settled at each depth, or are open at the last, and the actions that
        their numbers leave free."""
        levels, actions = self.levels[: level + 1], [width for _, width in self._steps[:level]]
        ends = [each.places == (INSIDE if passing else OUTSIDE) for each in levels]
        if passing:
            ends[-1] = levels[-1].places != OUTSIDE
        children = list(map(np.flatnonzero, ends))
        sizes = (
            len(some) * math.prod(actions) // math.prod(each.width for each in levels[: depth + 1])
            for depth, some in enumerate(children)
        )
        starts = [0, *accumulate(sizes)]

        def prefix(number: int) -> list[int]:
            depth = bisect_right(starts, number) - 1
            free, i = divmod(number - starts[depth], len(children[depth]))
            child, picks = children[depth].item(i), [0] * level
            for at in range(level, 0, -1):
                if at > depth or levels[at].width == 1:
                    free, picks[at - 1] = divmod(free, actions[at - 1])
                else:
                    child, picks[at - 1] = divmod(child, levels[at].width)
                if at <= depth:
                    child = levels[at - 1].open.item(child)
            return picks

        return NumberedPrefixes(starts[-1], prefix)

    def extend(self) -> None:
        """Add a level. If ``spend`` raises, nothing has changed."""
        state, width = self._steps[len(self.levels) - 1]
        parents, n = self._witnesses.shape[1:]
        if not parents or not self._whole.depends_on(state):
            self._spend(12 * parents)
            return self._add(1, [np.zeros(parents, np.int32)], [self._witnesses])
        here, batch = (
            self._whole.states.index(state),
            1 + BATCH_ENTRIES // (n * width * (n + width)),
        )
        fixed, places, kept = [*self._fixed, here], [], []
        for first in range(0, parents, batch):
            witnesses = np.repeat(self._witnesses[:, first : first + batch], width, axis=1)
            actions = np.arange(witnesses.shape[1]) % width
            inherited = witnesses[:, :, here] == actions
            witnesses[:, :, here] = actions
            places.append(self._place(witnesses, inherited, fixed))
            kept.append(witnesses[:, places[-1] >= 0])
            self._spend(places[-1].nbytes + kept[-1].nbytes + 8 * kept[-1].shape[1])
        self._fixed = fixed
        return self._add(width, places, kept)

    def _place(self, witnesses: Policies, found: Flags, fixed: list[int]) -> NDArray[np.int32]:
        """INSIDE, OUTSIDE or 0 for each prefix. Witnesses that are not yet ``found`` are sought."""
        for side, completer in enumerate(self._completers):
            # With no state left free, a prefix has one completion, which passes or fails.
            if side and len(fixed) == witnesses.shape[2]:
                break
            # A prefix that cannot pass is outside, and needs no second witness.
            if len(todo := np.flatnonzero(~found[side] & (found[0] | (side == 0)))):
                policies = witnesses[side, todo]
                found[side, todo] = completer.improve(policies, fixed)
                witnesses[side, todo] = policies
        return np.select([~found[0], ~found[1]], [OUTSIDE, INSIDE], 0).astype(np.int32)

    def _add(self, width: int, places: list[NDArray[np.int32]], kept: list[Policies]) -> None:
        joined = np.concatenate(places)
        still_open = np.flatnonzero(joined >= 0)
        joined[still_open] = np.arange(len(still_open))
        self._witnesses = np.concatenate(kept, axis=1)
        self.levels.append(FloatLevel(width, joined, still_open))
