"""The Gibbs sweep for a system in which every row has at most one successor.

A policy is then a forest of paths, and a pick changes only the values *upstream* of its state:
those of the states whose paths lead to it. So a pick costs what lies upstream, and nothing for the
rest of the system, such as its other independent parts.
"""

from typing import NamedTuple

import numpy as np

from bpd_exact.estimators.rare.kernels import (
    GAIN,
    LOSS,
    STOP,
    TOLERANCE,
    RowStack,
    Tilt,
    for_ever,
    height,
    offer,
    product,
)
from bpd_exact.runtime.jit import inlined, kernel
from bpd_exact.solving.floats import TINY, Floats, Indices

DISCOUNT = 3  # The column after GAIN, LOSS and STOP.
NONE = -1
CANCELLATION = 16  # A sum is made afresh once subtraction has shrunk it by this factor.


class Forest(NamedTuple):
    """Room for one policy's paths. One state may be *cut*: the paths that reach it end there."""

    arrivals: Floats  # For each state, the weight with which the start moves to it.
    rows: Indices  # The row that each state takes.
    children: Indices  # One state that moves to this one. ``siblings`` links it to the others.
    siblings: Indices
    values: Floats  # The GAIN and LOSS from each state.
    upstream: Indices  # The cut state, and then the states upstream of it.
    prefixes: Floats  # For those, the GAIN, LOSS, STOP and DISCOUNT up to it. For others, all 0.


def forest_for(stack: RowStack) -> Forest:
    """An empty forest for the system of a stack."""
    states, start = len(stack.pivots), stack.first[-1]
    start_moves = slice(stack.ends[start], stack.ends[start + 1])
    arrivals = np.zeros(states)
    arrivals[stack.targets[start_moves]] = stack.weights[start_moves]
    return Forest(
        arrivals,
        rows=np.empty(states, np.int64),
        children=np.empty(states, np.int64),
        siblings=np.empty(states, np.int64),
        values=np.empty((states, 2)),
        upstream=np.empty(states, np.int64),
        prefixes=np.zeros((states, 4)),
    )


@kernel
def certain_sweep(
    stack: RowStack,
    forest: Forest,
    prior: Floats,
    tilt: Tilt,
    policies: Indices,
    uniforms: Floats,
    seen: Floats,
) -> None:
    """Do what ``kernels.sweep`` does, for a system whose rows have at most one successor."""
    for p in range(len(policies)):
        picks = policies[p]
        _build(stack, forest, picks)
        gain, loss = _start_pays(stack, forest)
        most_gain, most_loss = gain, loss
        for state in range(len(picks)):
            _unlink(stack, forest, state)
            size, flow = _list_upstream(stack, forest, state)

            # These are what the start is paid if its paths end at this state.
            other_gain = gain - product(flow, forest.values[state, GAIN])
            other_loss = loss - product(flow, forest.values[state, LOSS])
            if _lost_digits(other_gain, most_gain) or _lost_digits(other_loss, most_loss):
                other_gain, other_loss = _start_pays(stack, forest)
                most_gain, most_loss = other_gain, other_loss

            first, end = stack.first[state], stack.first[state + 1]
            total, heaviest, uniform = 0.0, -np.inf, uniforms[p, state]
            for row in range(first, end):
                own_gain, own_loss = _row_pays(stack, forest, row)
                new_gain = other_gain + product(flow, own_gain)
                new_loss = other_loss + product(flow, own_loss)
                logarithm = height(tilt, new_gain, new_loss)
                taken, total, heaviest, uniform = offer(
                    prior[row], logarithm, total, heaviest, uniform
                )
                if taken:
                    picks[state], gain, loss = row - first, new_gain, new_loss
            _link(stack, forest, state, first + picks[state], size)
            seen[p, state, GAIN], seen[p, state, LOSS] = gain, loss
            most_gain, most_loss = max(most_gain, gain), max(most_loss, loss)
            stack.work[0] += 8 * (end - first)


@inlined
def _lost_digits(rest: float, most: float) -> bool:
    """Whether what subtraction has left of a sum, which was once ``most``, is too small to keep.

    Products are rounded up to TINY, so a sum of that size may not come back to exactly 0.
    """
    return most > 0 and CANCELLATION * rest < max(most, TINY / TOLERANCE)


@inlined
def _build(stack: RowStack, forest: Forest, picks: Indices) -> None:
    """Lay out a policy's paths and values, by linking one state after another."""
    for state in range(len(picks)):
        forest.children[state] = NONE
        forest.values[state, GAIN] = forest.values[state, LOSS] = 0.0
    for state in range(len(picks)):
        size, _ = _list_upstream(stack, forest, state)
        _link(stack, forest, state, stack.first[state] + picks[state], size)


@inlined
def _successor(stack: RowStack, row: int) -> int:
    move = stack.ends[row]
    return int(stack.targets[move]) if move < stack.ends[row + 1] else NONE


@inlined
def _start_pays(stack: RowStack, forest: Forest) -> tuple[float, float]:
    """The start's gain and loss, summed without subtraction."""
    start = stack.first[-1]
    gain, loss = stack.pays[start, GAIN], stack.pays[start, LOSS]
    for move in range(stack.ends[start], stack.ends[start + 1]):
        state = stack.targets[move]
        pays = forest.prefixes if forest.prefixes[state, DISCOUNT] else forest.values
        gain += product(stack.weights[move], pays[state, GAIN])
        loss += product(stack.weights[move], pays[state, LOSS])
    stack.work[0] += stack.ends[start + 1] - stack.ends[start]
    return gain, loss


@inlined
def _row_pays(stack: RowStack, forest: Forest, row: int) -> tuple[float, float]:
    """The gain and loss from the cut state, if it takes this row."""
    gain, loss = stack.pays[row, GAIN], stack.pays[row, LOSS]
    target = _successor(stack, row)
    if target == NONE:
        return gain, loss
    weight = stack.weights[stack.ends[row]]
    closes_a_cycle = forest.prefixes[target, DISCOUNT] > 0
    pays = forest.prefixes if closes_a_cycle else forest.values
    gain += product(weight, pays[target, GAIN])
    loss += product(weight, pays[target, LOSS])
    if not closes_a_cycle:
        return gain, loss
    stop = stack.pays[row, STOP] + weight * forest.prefixes[target, STOP]
    if not stop:
        return for_ever(gain), for_ever(loss)
    return gain / stop, loss / stop


@inlined
def _unlink(stack: RowStack, forest: Forest, state: int) -> None:
    """Take a state from among the children of its successor."""
    target = _successor(stack, forest.rows[state])
    if target == NONE:
        return
    if forest.children[target] == state:
        forest.children[target] = forest.siblings[state]
        return
    elder = forest.children[target]
    while forest.siblings[elder] != state:
        elder = forest.siblings[elder]
    forest.siblings[elder] = forest.siblings[state]


@inlined
def _list_upstream(stack: RowStack, forest: Forest, state: int) -> tuple[int, float]:
    """Cut an unlinked state, by filling in ``upstream`` and ``prefixes``.

    The result is the number of states listed, and the discounted chance of reaching the cut one.
    """
    upstream, prefixes = forest.upstream, forest.prefixes
    upstream[0], prefixes[state, DISCOUNT] = state, 1.0
    done, size, flow = 0, 1, 0.0
    while done < size:
        parent = upstream[done]
        flow += product(forest.arrivals[parent], prefixes[parent, DISCOUNT])
        child = forest.children[parent]
        while child != NONE:
            row = forest.rows[child]
            weight = stack.weights[stack.ends[row]]
            for column in range(DISCOUNT):
                later = product(weight, prefixes[parent, column])
                prefixes[child, column] = stack.pays[row, column] + later
            prefixes[child, DISCOUNT] = product(weight, prefixes[parent, DISCOUNT])
            upstream[size] = child
            size += 1
            child = forest.siblings[child]
        done += 1
    stack.work[0] += 4 + 4 * size
    return size, flow


@inlined
def _link(stack: RowStack, forest: Forest, state: int, row: int, size: int) -> None:
    """Give the cut state a row, and revalue the ``size`` states that are listed in ``upstream``."""
    gain, loss = _row_pays(stack, forest, row)
    prefixes = forest.prefixes
    for i in range(size):
        source = forest.upstream[i]
        discount = prefixes[source, DISCOUNT]
        forest.values[source, GAIN] = prefixes[source, GAIN] + product(discount, gain)
        forest.values[source, LOSS] = prefixes[source, LOSS] + product(discount, loss)
        for column in range(DISCOUNT + 1):
            prefixes[source, column] = 0.0
    forest.rows[state] = row
    target = _successor(stack, row)
    if target != NONE:
        forest.siblings[state], forest.children[target] = forest.children[target], state
