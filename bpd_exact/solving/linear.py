"""The exact values of one policy, given as one row for each state."""

from collections.abc import Collection, Sequence

from flint import fmpq, fmpq_mat

from bpd_exact.model.loops import approach, end_components, every_action
from bpd_exact.model.system import END, ONE, ZERO, Row, System, SystemValue
from bpd_exact.runtime.blocking import in_process
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.elimination import eliminate

# Up to this many states, one call of FLINT's dense solver beats sparse elimination in Python.
DENSE_STATES = 16
SPARSE_COST = 40  # An operation of elimination takes as long as so many of the dense solver.
# A dense solve of more work may take half a second, and runs where it can be stopped. With few
# states, FLINT takes another route, which needs far longer numbers to be as slow.
QUICK_WORK, FEW_STATES, QUICK_BITS = 15 * 10**7, 8, 50_000


def policy_value(system: System, picks: Sequence[int]) -> SystemValue:
    """The start value of the policy that takes action ``picks[s]`` in state s."""
    chain = system.restricted(enumerate(picks))
    chain = chain.on(chain.reachable())
    return chain.start.value(chain_values([row for (row,) in chain.rows]))


def chain_values(chain: Sequence[Row]) -> list[SystemValue]:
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
    eliminated = []
    if len(chain) > DENSE_STATES:
        left: dict[int, Sequence[Row]] = {state: [row] for state, row in rows.items()}

        def worthwhile(operations: int) -> bool:
            return len(left) > DENSE_STATES and SPARSE_COST * operations <= len(left) ** 2

        eliminated = list(eliminate(left, worthwhile))
        rows = {state: row for state, (row,) in left.items()}
    check()
    solution = in_process(_solve_dense, rows) if _is_long(rows.values()) else _solve_dense(rows)
    values = [ZERO] * len(chain)
    for state, value in zip(rows, solution, strict=True):
        values[state] = value
    for state, row, _ in reversed(eliminated):
        check()
        values[state] = row.finite_value(values)
    return values


def _solve_dense(rows: dict[int, Row]) -> list[fmpq]:
    number = {state: i for i, state in enumerate(rows)}
    matrix = fmpq_mat(len(rows), len(rows))
    for i, (state, row) in enumerate(rows.items()):
        for target, weight in row.moves.items():
            matrix[i, number[target]] = -weight
        matrix[i, i] = ONE - row.moves.get(state, ZERO)
    return matrix.solve(fmpq_mat(len(rows), 1, [row.reward for row in rows.values()])).entries()


def _is_long(rows: Collection[Row]) -> bool:
    """Whether a dense solve may be too long to run where it cannot be stopped.

    FLINT solves by lifting, in about states * words^2 operations on machine words.
    """
    if len(rows) <= FEW_STATES:
        return any(row.reward.height_bits() + row.stop.height_bits() > QUICK_BITS for row in rows)
    bits = (max(map(fmpq.height_bits, (r.reward, r.stop, *r.moves.values()))) for r in rows)
    return len(rows) * (len(rows) + sum(bits) / 32) ** 2 > QUICK_WORK
