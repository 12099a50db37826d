"""The exact values of one policy, given as one row for each state."""

import heapq
from collections.abc import Sequence

from flint import fmpq, fmpq_mat

from bpd_exact.solving.loops import approach, end_components, every_action
from bpd_exact.solving.system import END, ONE, ZERO, Row, System, Worth

# Up to this many states, one call of FLINT's dense solver beats sparse elimination in Python.
DENSE_STATES = 16


def policy_worth(system: System, picks: Sequence[int]) -> Worth:
    """The start value of the policy that takes action ``picks[s]`` in state s."""
    chain = system.restricted(enumerate(picks))
    chain = chain.on(chain.reachable())
    return chain.start.worth(chain_values([row for (row,) in chain.rows]))


def chain_values(chain: Sequence[Row]) -> list[Worth]:
    """The value of every state. A loop that pays nothing is worth 0; any other is infinite."""
    if all(row.stop for row in chain):
        return list(solve(chain))
    rows = [(row,) for row in chain]
    looping = {state for component in end_components(rows) for state in component}
    paying = {state for state in looping if chain[state].reward}
    infinite = paying | approach(rows, every_action(rows), paying).keys()
    finite = solve([END if s in looping or s in infinite else row for s, row in enumerate(chain)])
    return [None if s in infinite else value for s, value in enumerate(finite)]


def solve(chain: Sequence[Row]) -> list[fmpq]:
    """Solve V = reward + moves V, for a chain that stops with probability 1 from every state.

    States are eliminated, cheapest first, while that beats a dense solve of those that remain.
    """
    rows = dict(enumerate(chain))
    eliminated = _eliminate_sparse_states(rows) if len(rows) > DENSE_STATES else []
    number = {state: i for i, state in enumerate(rows)}
    matrix = fmpq_mat(len(rows), len(rows))
    for i, (state, row) in enumerate(rows.items()):
        for target, weight in row.moves.items():
            matrix[i, number[target]] = -weight
        matrix[i, i] = ONE - row.moves.get(state, ZERO)
    solution = matrix.solve(fmpq_mat(len(rows), 1, [row.reward for row in rows.values()]))
    values = [ZERO] * len(chain)
    for state, i in number.items():
        values[state] = solution[i, 0]
    for state, row in reversed(eliminated):
        values[state] = row.finite_worth(values)
    return values


def without_self_loop(row: Row, state: int) -> Row:
    """The row that repeats ``row`` until it leaves ``state``, which must be possible."""
    if state not in row.moves:
        return row
    scale = 1 / (ONE - row.moves[state])
    moves = {t: weight * scale for t, weight in row.moves.items() if t != state}
    return Row(row.reward * scale, moves, row.stop * scale, row.copies)


def substituted(row: Row, state: int, pivot: Row) -> Row:
    """The row with its move to ``state`` continued by ``pivot``, which has no move to ``state``."""
    if state not in row.moves:
        return row
    moves = dict(row.moves)
    share = moves.pop(state)
    for target, weight in pivot.moves.items():
        moves[target] = moves.get(target, ZERO) + share * weight
    return Row(row.reward + share * pivot.reward, moves, row.stop + share * pivot.stop, row.copies)


def _eliminate_sparse_states(rows: dict[int, Row]) -> list[tuple[int, Row]]:
    """Remove states from ``rows`` in Markowitz order, and return their rows in that order."""
    entering: dict[int, set[int]] = {state: set() for state in rows}
    for state, row in rows.items():
        for target in row.moves:
            entering[target].add(state)

    def cost(state: int) -> int:
        return len(entering[state]) * len(rows[state].moves)

    queue = sorted((cost(state), state) for state in rows)
    eliminated = []
    while len(rows) > DENSE_STATES:
        known, state = heapq.heappop(queue)
        if state not in rows or known != cost(state):
            continue
        if 40 * known > len(rows) ** 2:
            break
        pivot = without_self_loop(rows.pop(state), state)
        eliminated.append((state, pivot))
        sources = entering.pop(state) - {state}
        for source in sources:
            rows[source] = substituted(rows[source], state, pivot)
        for target in pivot.moves:
            entering[target].remove(state)
            entering[target] |= sources
        for neighbour in sources | pivot.moves.keys():
            heapq.heappush(queue, (cost(neighbour), neighbour))
    return eliminated
