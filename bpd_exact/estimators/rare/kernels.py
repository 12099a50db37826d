"""The compiled loops of the samplers, built on one sparse elimination.

A row keeps its gain, its loss and its chance of stopping as three non-negative numbers, so nothing
is subtracted until the end: tiny values keep their digits, and 0 means exactly 0.
"""

from typing import NamedTuple

import numpy as np

from bpd_exact.runtime.jit import compiled, inlined, kernel
from bpd_exact.solving.floats import TINY, Flags, Floats, Indices

GAIN, LOSS, STOP = range(3)
ENDLESS = 1e200  # Stands for infinity, so that a smaller chance of it still counts as progress.
TOLERANCE = 1e-11  # Values within this share of their gains and losses may be equal.
MISSED, NEAR, HIT = range(3)
ROUNDS = 200
BARRED = -1000.0  # The logarithm of a weight that stands for 0.


class RowStack(NamedTuple):
    """A stack of sparse rows: the model's actions, then its start, then rows derived from them."""

    first: Indices  # State s has the rows from first[s] up to first[s + 1].
    ends: Indices  # Row r has the moves from ends[r] up to ends[r + 1].
    targets: Indices
    weights: Floats
    pays: Floats  # pays[r] is the row's GAIN, LOSS and STOP.
    pivots: Indices  # For each eliminated state, the row that replaces it.
    sums: Floats  # The row being built, all 0 between uses.
    listed: Indices  # Where ``sums`` is not 0.
    work: Indices  # The operations so far, and 1 once another thread has given up waiting.


@kernel
def _eliminate(
    stack: RowStack, picks: Indices, block: int, low: int, high: int, begin: int, end: int, top: int
) -> int:
    """Eliminate the states from ``begin`` up to ``end``, each under the action in ``picks``.

    They are one end of the states from ``low`` up to ``high``, whose rows, followed by the start's,
    begin at ``block``. Scratch rows go on the stack at ``top``, and then the rows of the states
    that remain and of the start. The result is where those begin.
    """
    first, ends, targets, weights, pays, pivots, sums, listed, work = stack
    count = end - begin
    kept = first[low if end == high else end]
    kept_rows = first[high] - first[low] - (first[end] - first[begin])
    operations = 0
    for job in range(2 * count + kept_rows + 1):
        if work[1]:
            raise TimeoutError
        # Each job copies a source row, replacing the states from ``since`` up to ``until``.
        state, since, until = -1, begin, end
        if job < count:  # Forwards: the row comes to depend on later states only.
            state = until = begin + job
            source = block + first[state] - first[low] + picks[state]
        elif job < 2 * count:  # Backwards: on remaining states only.
            state = end - 1 - (job - count)
            source = pivots[state]
            if ends[source] == ends[source + 1]:
                ends[top + job + 1] = ends[top + job]
                continue
        elif job < 2 * count + kept_rows:
            source = block + kept - first[low] + job - 2 * count
        else:
            source = block + first[high] - first[low]

        gain = loss = stop = 0.0
        share, size, waiting = 1.0, 0, 0
        while True:
            if pays[source, GAIN]:
                gain += max(share * pays[source, GAIN], TINY)
            if pays[source, LOSS]:
                loss += max(share * pays[source, LOSS], TINY)
            stop += share * pays[source, STOP]
            for move in range(ends[source], ends[source + 1]):
                target = targets[move]
                if not sums[target]:
                    if since <= target < until:  # Those to replace are listed from the back.
                        waiting += 1
                        listed[len(listed) - waiting] = target
                    else:
                        listed[size] = target
                        size += 1
                sums[target] += max(share * weights[move], TINY)
            operations += 4 + ends[source + 1] - ends[source]
            if not waiting:
                break
            last = least = len(listed) - waiting
            if job < count:
                for i in range(last + 1, len(listed)):
                    if listed[i] < listed[least]:
                        least = i
            target = listed[least]
            listed[least] = listed[last]
            waiting -= 1
            source, share = pivots[target], sums[target]
            sums[target] = 0.0

        row, move, scale = top + job, ends[top + job], 1.0
        if move + size > len(targets):
            raise MemoryError
        if state >= 0:
            pivots[state] = row
            if sums[state]:
                sums[state], leaving = 0.0, stop
                for i in range(size):
                    leaving += sums[listed[i]]
                if leaving:
                    scale = 1 / leaving
                else:
                    gain, loss, stop = for_ever(gain), for_ever(loss), 1.0
        for i in range(size):
            if listed[i] != state:
                targets[move], weights[move] = listed[i], sums[listed[i]] * scale
                sums[listed[i]] = 0.0
                move += 1
        ends[row + 1] = move
        pays[row, GAIN], pays[row, LOSS], pays[row, STOP] = gain * scale, loss * scale, stop * scale
    work[0] += operations + 20
    return top + 2 * count


@inlined
def for_ever(amount: float) -> float:
    """What an amount comes to when it is paid again and again."""
    return ENDLESS if amount > 0 else 0.0


@inlined
def verdict(gain: float, loss: float, tau: float, ties: bool) -> int:
    """Whether a value clears tau, or is too NEAR it to say."""
    size = gain + loss
    if not size:
        return HIT if tau < 0 or (ties and tau == 0) else MISSED
    if abs(gain - loss - tau) <= TOLERANCE * size + TINY / TOLERANCE:
        return NEAR
    return HIT if gain - loss > tau else MISSED


class Tilt(NamedTuple):
    """A weight for each policy. Its logarithm is piecewise linear in the value.

    A policy whose verdict at ``tau`` is MISSED is BARRED instead.
    """

    values: Floats
    logarithms: Floats
    tau: float = -np.inf
    ties: bool = False


@compiled
def sweep(
    stack: RowStack, prior: Floats, tilt: Tilt, policies: Indices, uniforms: Floats, seen: Floats
) -> None:
    """In each policy, redraw each state's action in turn, by the prior times the tilt.

    ``seen[p, s]`` receives the gain and loss after state s. To try one state's actions, all others
    must be eliminated. Halving the states shares that work: a whole sweep costs a few solves.
    """
    first, ends, _, weights, pays = stack[:5]
    states = len(first) - 1
    blocks, lows, highs = np.zeros(64, np.int64), np.zeros(64, np.int64), np.full(64, states)
    for p in range(len(policies)):
        picks, depth = policies[p], 0
        for state in range(states):
            while state >= highs[depth]:
                depth -= 1
            while highs[depth] - lows[depth] > 1:
                block, low, high = blocks[depth], lows[depth], highs[depth]
                middle, top = (low + high) // 2, block + first[high] - first[low] + 1
                begin, end = (middle, high) if state < middle else (low, middle)
                depth += 1
                blocks[depth] = _eliminate(stack, picks, block, low, high, begin, end, top)
                lows[depth], highs[depth] = (low, middle) if state < middle else (middle, high)

            # One state is left, so a row has at most one move, and a pivot is its STOP.
            block = blocks[depth]
            start = block + first[state + 1] - first[state]
            share = weights[ends[start]] if ends[start + 1] > ends[start] else 0.0
            total, heaviest, uniform = 0.0, -np.inf, uniforms[p, state]
            for action in range(start - block):
                gain, loss, stop = pays[block + action]
                if not stop:
                    gain, loss, stop = for_ever(gain), for_ever(loss), 1.0
                gain = pays[start, GAIN] + product(share, gain / stop)
                loss = pays[start, LOSS] + product(share, loss / stop)
                weight, logarithm = prior[first[state] + action], height(tilt, gain, loss)
                taken, total, heaviest, uniform = offer(weight, logarithm, total, heaviest, uniform)
                if taken:
                    picks[state], seen[p, state, GAIN], seen[p, state, LOSS] = action, gain, loss
            stack.work[0] += 20 * (start - block)


@inlined
def height(tilt: Tilt, gain: float, loss: float) -> float:
    """The logarithm of the tilt for a policy with this gain and loss."""
    if verdict(gain, loss, tilt.tau, tilt.ties) == MISSED:
        return BARRED
    value, values, logarithms = gain - loss, tilt.values, tilt.logarithms
    i = int(np.searchsorted(values, value, side="right"))
    if i == 0 or i == len(values):
        return float(logarithms[max(i - 1, 0)])
    part = (value - values[i - 1]) / (values[i] - values[i - 1])
    return float(logarithms[i - 1] + part * (logarithms[i] - logarithms[i - 1]))


@inlined
def offer(
    weight: float, logarithm: float, total: float, heaviest: float, uniform: float
) -> tuple[bool, float, float, float]:
    """One step of a draw from a list: whether this item replaces the one drawn from those before.

    The item weighs ``weight`` times exp(``logarithm``), and those before it ``total`` times
    exp(``heaviest``). The other results are the last three arguments for the next item.
    """
    if logarithm > heaviest:
        total, heaviest = total * np.exp(heaviest - logarithm), logarithm
    elif logarithm < heaviest:
        weight *= np.exp(logarithm - heaviest)
    total += weight
    taken, uniform = _bernoulli(uniform, weight / total)
    return taken, total, heaviest, uniform


@inlined
def _bernoulli(uniform: float, chance: float) -> tuple[bool, float]:
    """Whether an event of this chance happens, and what is left of the uniform draw."""
    if uniform < chance or chance == 1:
        return True, uniform / chance
    return False, (uniform - chance) / (1 - chance)


@inlined
def product(share: float, amount: float) -> float:
    """A product that is 0 only if a factor is."""
    return max(share * amount, TINY) if share and amount else 0.0


@kernel
def mark_reached(stack: RowStack, policies: Indices, reached: Flags) -> None:
    """Set ``reached[p, s]`` for each state s that policy p reaches. It must be all False."""
    first, ends, targets, queue = stack.first, stack.ends, stack.targets, stack.listed
    for p in range(len(policies)):
        row, done, size = first[-1], 0, 0
        while True:
            for move in range(ends[row], ends[row + 1]):
                if not reached[p, targets[move]]:
                    reached[p, targets[move]] = True
                    queue[size] = targets[move]
                    size += 1
            if done == size:
                break
            row = first[queue[done]] + policies[p, queue[done]]
            done += 1


@kernel
def redraw(
    stack: RowStack, prior: Floats, policies: Indices, kept: Flags, uniforms: Floats
) -> None:
    """Draw each pick that is not ``kept`` from the prior, which sums to 1 in each state."""
    for p in range(len(policies)):
        for state in range(policies.shape[1]):
            if kept[p, state]:
                continue
            row, uniform = stack.first[state], uniforms[p, state]
            while row + 1 < stack.first[state + 1] and uniform >= prior[row]:
                uniform -= prior[row]
                row += 1
            policies[p, state] = row - stack.first[state]


@kernel
def complete(stack: RowStack, picks: Indices, free: Indices, tau: float, ties: bool) -> int:
    """Policy iteration on the ``free`` states, until ``picks`` clears tau or cannot."""
    first, ends, _, _, pays, pivots = stack[:6]
    states = len(first) - 1
    zero = int(first[0])  # For a literal 0, Numba would compile _eliminate a second time.
    for _ in range(ROUNDS):
        start = _eliminate(stack, picks, zero, zero, states, zero, states, first[states] + 1)
        found = verdict(pays[start, GAIN], pays[start, LOSS], tau, ties)
        if found == HIT:
            return HIT
        switched = False
        for step in range(2 * states):
            state = step - states if step >= states else states - 1 - step
            if step == states and not switched:
                return found
            if not free[state]:
                continue
            own = pivots[state]
            for row in range(first[state], first[state + 1]):
                gain, loss = _backed_up(stack, row)
                better = gain - loss - (pays[own, GAIN] - pays[own, LOSS])
                if better > TOLERANCE / 1000 * (gain + loss + pays[own, GAIN] + pays[own, LOSS]):
                    switched |= picks[state] != row - first[state]
                    picks[state], pays[own, GAIN], pays[own, LOSS] = row - first[state], gain, loss
            stack.work[0] += 2 * (ends[first[state + 1]] - ends[first[state]])
    return NEAR


@compiled
def greedy_rows(stack: RowStack, picks: Indices) -> Flags:
    """Make ``picks`` a best policy, and mark the rows that are as good as its own."""
    ties = bool(0)  # For a literal False, Numba would compile ``complete`` a second time.
    complete(stack, picks, np.ones_like(picks), np.inf, ties)
    greedy = np.zeros(stack.first[-1], np.bool_)
    for state in range(len(picks)):
        best = stack.pays[stack.pivots[state], GAIN] - stack.pays[stack.pivots[state], LOSS]
        for row in range(stack.first[state], stack.first[state + 1]):
            gain, loss = _backed_up(stack, row)
            greedy[row] = verdict(gain, loss, best, True) != MISSED
    return greedy


@inlined
def _backed_up(stack: RowStack, row: int) -> tuple[float, float]:
    """The gain and loss of a row, once every state has been eliminated."""
    _, ends, targets, weights, pays, pivots = stack[:6]
    gain, loss = pays[row, GAIN], pays[row, LOSS]
    for move in range(ends[row], ends[row + 1]):
        gain += product(weights[move], pays[pivots[targets[move]], GAIN])
        loss += product(weights[move], pays[pivots[targets[move]], LOSS])
    return gain, loss


class Walk(NamedTuple):
    """A policy being drawn. The states are fixed in the order in which it reaches them."""

    picks: Indices  # The fixed actions, completed so as to clear tau.
    free: Indices  # 1 for a state not yet fixed.
    queue: Indices  # The states reached.
    queued: Indices  # 1 for those states.
    status: Indices  # How many are fixed, how many are reached, and the verdict on ``picks``.
    chances: Floats  # For each row of a fixed state, the chance that it had of being drawn.


@compiled
def walk_on(
    stack: RowStack,
    walk: Walk,
    proposal: Floats,
    uniforms: Floats,
    tau: float,
    ties: bool,
    until: int,
) -> bool:
    """Fix more states, until ``stack.work`` passes ``until``. Say whether the walk is over.

    An action is drawn in proportion to its proposal weight, among those that still have a
    completion over tau. A row with no weight is not an action of the model.
    """
    picks, free, queue, queued, status, chances = walk
    first, ends, targets = stack[:3]
    while status[0] < status[1] and status[2] != MISSED:
        if stack.work[0] > until:
            return False
        state = queue[status[0]]
        free[state] = 0
        witness, known = picks.copy(), status[2]
        status[2] = MISSED
        total, uniform = 0.0, uniforms[state]
        for row in range(first[state], first[state + 1]):
            if not proposal[row]:
                continue
            trial, found = witness.copy(), known
            if row - first[state] != witness[state]:
                trial[state] = row - first[state]
                found = complete(stack, trial, free, tau, ties)
            if found != MISSED:
                total += proposal[row]
                chances[row] = proposal[row]
                taken, uniform = _bernoulli(uniform, proposal[row] / total)
                if taken:
                    picks[:], status[2] = trial, found
        if total:
            chances[first[state] : first[state + 1]] /= total
        status[0] += 1
        row = first[state] + picks[state]
        for target in targets[ends[row] : ends[row + 1]]:
            if not queued[target]:
                queued[target], queue[status[1]] = 1, target
                status[1] += 1
    return True


@compiled
def verdicts(stack: RowStack, gains: Floats, losses: Floats, tau: float, ties: bool) -> Indices:
    """The verdict on each value. It takes a stack only to be called like the other kernels."""
    return np.array([verdict(gains[i], losses[i], tau, ties) for i in range(len(gains))])
