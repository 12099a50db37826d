"""Leaves of rules 6 and 7, which the checker counts by sweeping a narrow frontier over the states.

Each rule's function tests its hypotheses, finds an order of the states and estimates the checker's
work. Nothing here counts policies.
"""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

from bpd_exact.certificates.lines import CountingLeaves, line_of
from bpd_exact.certificates.question import ProofQuestion
from bpd_exact.certificates.tree import SIGNS, VERDICTS, WitnessTree
from bpd_exact.engine.methods.frontier.order import narrow_orders, undirected
from bpd_exact.model.loops import approach, end_components, every_action
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.elimination import leaving

ORDERED_STATES = 3000  # Past this, finding a narrow order takes too long.
TIES_FACTOR = 10  # The nodes of rule 6 merge less than those of rule 7.
POLYNOMIAL_BITS = 100_000  # A polynomial of this length doubles the time of a node of rule 7.
NO_STATE = -1

Successors: TypeAlias = Mapping[int, set[int]]


def ties_leaf(question: ProofQuestion, tree: WitnessTree) -> CountingLeaves | None:
    """A leaf of rule 6, if tau is the best or the worst value."""
    everything = every_action(question.system.rows)
    for extreme, values in tree.extremes_at_tau():
        bound = tree.bounds[extreme]
        rows = bound.system.rows
        vector = [values[state] for state in everything]
        tight = {
            state: [a for a in actions if rows[state][a].finite_value(vector) == values[state]]
            for state, actions in everything.items()
        }
        live = bound.system.reached(tight.__getitem__)
        loops = end_components([[rows[s][a] for a in live.get(s, ())] for s in everything])
        if any(values[state] for loop in loops for state in loop):
            continue  # Circling on tight actions is worth 0, and so would not tie.
        slack = [state for state in live if len(live[state]) < len(rows[state])]
        risky = {*slack, *approach(rows, live, slack)}
        graph = {s: {t for a in live[s] for t in rows[s][a].moves if t in risky} for s in risky}
        nodes, order = _narrowest(graph, risky.intersection(question.system.start.moves))
        witness = bound.exact(everything, values)
        hint = {
            "unit": witness.unit,
            "witness": [SIGNS[extreme] * witness.values[state] for state in everything],
            "order": question.numbers_in_file(order),
        }
        return CountingLeaves(TIES_FACTOR * nodes, [line_of("ties", VERDICTS[extreme], hint)])
    return None


def paths_leaf(question: ProofQuestion) -> CountingLeaves | None:
    """A leaf of rule 7, if the model is deterministic and its steps pay alike."""
    system = question.system
    gamma = question.gamma
    if len(system.start.moves) > 1 or not system.certain:
        return None
    graph: dict[int, set[int]] = {
        state: set()
        for state, rows in enumerate(system.rows)
        if any(row.reward or row.moves.keys() - {state} for row in rows)
    }
    step_rewards = set()
    exit_values = set()
    for state in graph:
        for row in system.rows[state]:
            target = min(row.moves, default=NO_STATE)
            if target not in graph or (target == state and gamma < 1):
                exit_values.add(leaving(row, state).reward)
            else:
                step_rewards.add(row.reward)
                graph[state].add(target)
    if len(step_rewards) != 1:
        return None
    (pay,) = step_rewards
    if gamma < 1:
        exit_values.discard(pay / (1 - gamma))  # Such an exit is as good as stepping for ever.
    nodes, order = _narrowest(graph, system.start.moves)
    node_work = 1 + len(graph) * system.policies.bit_length() / POLYNOMIAL_BITS
    work = max(len(exit_values), 1) * nodes * node_work  # Each exit value has a sweep of its own.
    return CountingLeaves(work, [line_of("paths", str(pay), question.numbers_in_file(order))])


def _narrowest(graph: Successors, first: Collection[int]) -> tuple[float, list[int]]:
    """The nodes of the best sweep found, and its order. The ``first`` states reach all others."""
    if len(graph) <= 1:
        return 1, list(graph)
    if len(graph) > ORDERED_STATES:
        return math.inf, list(graph)
    connected = dict(graph)
    if len(first) > 1:
        connected[NO_STATE] = set(first)
    edges = [(state, target) for state, targets in connected.items() for target in targets]
    found = narrow_orders(undirected(connected, edges), connected)
    orders = [[state for state in order if state != NO_STATE] for order in found]
    return min((_nodes(graph, order), order) for order in orders)


def _nodes(graph: Successors, order: Sequence[int]) -> float:
    """Estimate a sweep's nodes: after each state, 3 to the power of the width of the cut there.

    The width is a fit to measured sweeps. Two neighbours on different sides of the cut count 1/2,
    and a state that is entered across the cut counts 1/4.
    """
    check()
    place = {state: i for i, state in enumerate(order)}
    edges = sorted({(place[s], place[t]) for s in graph for t in graph[s] if s != t})
    neighbours = {(min(edge), max(edge)) for edge in edges}
    last_later_source = {target: source for source, target in edges if target < source}
    first_earlier_source = {target: source for source, target in edges[::-1] if source < target}
    changes = [0.0] * len(order)  # How the width changes as each state is fixed.
    for width, pairs in (
        (1 / 2, neighbours),
        (1 / 4, last_later_source.items()),
        (1 / 4, first_earlier_source.items()),
    ):
        for pair in pairs:
            changes[min(pair)] += width
            changes[max(pair)] -= width
    return sum(3.0 ** min(width, 99) for width in itertools.accumulate(changes))
