"""One step of Gaussian elimination, in the form that never subtracts a probability.

A row's chance of leaving its state is the sum of its entries, not 1 less its self-loop (Grassmann,
Taksar and Heyman). So every probability has a small relative error, and is 0 only if it truly is.
"""

from bpd_exact.engine.methods.kernel.layout import ENDLESS, Problem, Tables
from bpd_exact.engine.methods.kernel.vectors import WIDTH, fma, load, splat, store, total
from bpd_exact.runtime.jit import inlined


@inlined
def eliminate(problem: Problem, tables: Tables, depth: int, slot: int, pivot: int) -> None:
    """Fill the next depth: the state in ``slot`` takes row ``pivot``. The last slot moves there."""
    moves, reward, scale, state = tables
    first, below = problem.first, depth + 1
    last = state.shape[1] - below
    start = moves.shape[1] - 1
    for j in range(last):
        state[below, j] = state[depth, last if j == slot else j]

    for j in range(last + 1):  # Each slot, and then the start.
        if j < last:
            begin, end = first[state[below, j]], first[state[below, j] + 1]
        else:
            begin, end = start, start + 1
        for row in range(begin, end):
            share = moves[depth, row, 1 + slot] * scale[depth, pivot]
            for column in range(0, last + 2, WIDTH):
                onward = load(moves, (depth, pivot, column))
                entries = fma(splat(share), onward, load(moves, (depth, row, column)))
                store(moves, (below, row, column), entries)
            reward[below, row] = reward[depth, row] + share * reward[depth, pivot]
            to_last = moves[depth, row, 1 + last] + share * moves[depth, pivot, 1 + last]
            moves[below, row, 1 + slot] = to_last
            moves[below, row, 1 + last] = 0.0
            moves[below, row, 1 + j] = 0.0  # The self-loop. For the start, the line above again.

    for j in range(last):
        for row in range(first[state[below, j]], first[state[below, j] + 1]):
            entries = load(moves, (below, row, 0))
            for column in range(WIDTH, last + 1, WIDTH):
                entries = entries + load(moves, (below, row, column))
            leaving = total(entries)
            if leaving == 0.0:  # The row circles for ever, losing or not.
                leaving = moves[below, row, 0] = 1.0
                reward[below, row] = -ENDLESS if reward[below, row] < 0.0 else 0.0
            scale[below, row] = 1.0 / leaving
