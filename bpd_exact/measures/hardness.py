"""The diameter, the action gap and the environmental norm, defined in docs/guide/measures.md."""

import itertools
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, TypeAlias

from flint import fmpq

from bpd_exact.model.mdp import MDP
from bpd_exact.model.numbering import system_of
from bpd_exact.model.system import END, ZERO, Row, System, SystemValue
from bpd_exact.numbers.rationals import Value, from_flint, to_flint
from bpd_exact.solving.completion import EXACT_WORK, optimum
from bpd_exact.solving.extremes import exact_work

if TYPE_CHECKING:
    import networkx as nx

Moves: TypeAlias = Mapping[int, fmpq]

# A finite diameter takes a search from every state or, with random moves, an exact optimisation.
QUICK_DETERMINISTIC_STATES, QUICK_RANDOM_STATES = 2_000, 50


def diameter(mdp: MDP) -> Value:
    """The longest expected time to get from one state to another, by the fastest policy.

    Rewards and gamma play no part. It is inf if some state cannot be reached from another.

    >>> diameter(MDP([(0, "try", 1, "1/3"), (0, "try", 0, "2/3"), (1, "back", 0, 1)],
    ...              gamma=0.9, start=0))
    Fraction(3, 1)
    """
    import networkx as nx

    moves = successors(mdp)
    graph = _graph(moves)
    if not nx.is_strongly_connected(graph):
        return math.inf
    if _deterministic(moves):
        return Fraction(nx.diameter(graph))
    # Each step costs 1. Every state can be reached for sure, so no best value is infinite.
    steps = [[Row(fmpq(-1), some, ZERO) for some in actions] for actions in moves]
    longest = ZERO
    for target in graph:
        journey = System(END, [*steps[:target], [END], *steps[target + 1 :]], endless=-1)
        longest = max(longest, *(-v for v in optimum(journey, True).values if v is not None))
    return from_flint(longest)


def diameter_is_quick(mdp: MDP) -> bool:
    import networkx as nx

    moves = successors(mdp)
    limit = QUICK_DETERMINISTIC_STATES if _deterministic(moves) else QUICK_RANDOM_STATES
    small = mdp.size <= limit and mdp.size * exact_work(mdp) <= 4 * EXACT_WORK
    return small or not nx.is_strongly_connected(_graph(moves))


def action_gap(mdp: MDP) -> Value | None:
    """The least positive V*(s) - Q*(s, a), or None if every action is optimal.

    >>> rewards = {"a": 1, "b": 1, "c": "3/4", "d": 0}
    >>> action_gap(MDP([(0, a, 0, 1, r) for a, r in rewards.items()], gamma=0.9, start=0))
    Fraction(1, 4)
    """
    system = system_of(mdp, everywhere=True)
    return least_gap(system, optimum(system, True).values)


def environmental_norm_squared(mdp: MDP) -> Value:
    """The greatest variance of V* in the next state, over all states and actions.

    The norm itself is the square root, which is seldom rational.

    >>> coin = [("s", "toss", "win", 0.5), ("s", "toss", "end", 0.5), ("win", "a", "end", 1, 1)]
    >>> environmental_norm_squared(MDP(coin, gamma=1, start="s"))
    Fraction(1, 4)
    """
    optimal = optimum(system_of(mdp, everywhere=True), True).values
    return greatest_variance(successors(mdp), optimal)


def least_gap(system: System, optimal: Sequence[SystemValue]) -> Value | None:
    """The action gap, given V* of every state. A worth of None is infinite."""
    gaps, infinite_gap = [], False
    for best, rows in zip(optimal, system.rows, strict=True):
        for row in rows:
            worth = row.value(optimal)
            if worth == best:
                continue
            if best is None or worth is None:
                infinite_gap = True
            else:
                gaps.append(best - worth)
    if gaps:
        return from_flint(min(gaps))
    return math.inf if infinite_gap else None


def greatest_variance(moves: Sequence[Sequence[Moves]], optimal: Sequence[SystemValue]) -> Value:
    """The squared environmental norm, given V* of every state."""
    greatest = ZERO
    for chances in itertools.chain.from_iterable(moves):
        if len(chances) == 1:
            continue
        outcomes = [(p, optimal[target]) for target, p in chances.items()]
        finite = [(p, value) for p, value in outcomes if value is not None]
        if 0 < len(finite) < len(outcomes):
            return math.inf
        mean = sum((p * value for p, value in finite), ZERO)
        variance = sum((p * (value - mean) ** 2 for p, value in finite), ZERO)
        greatest = max(greatest, variance)
    return from_flint(greatest)


def successors(mdp: MDP) -> list[list[Moves]]:
    """For each state and action, the probability of each next state, without the discount."""
    number = {state: i for i, state in enumerate(mdp.states)}

    def moves(state: str, action: str) -> Moves:
        total: dict[int, fmpq] = {}
        for outcome in mdp.outcomes(state, action):
            target = number[outcome.next]
            total[target] = total.get(target, ZERO) + to_flint(outcome.probability)
        return total

    return [[moves(state, action) for action in mdp.actions(state)] for state in mdp.states]


def _deterministic(moves: Sequence[Sequence[Moves]]) -> bool:
    return all(len(some) == 1 for actions in moves for some in actions)


def _graph(moves: Sequence[Sequence[Moves]]) -> "nx.DiGraph[int]":
    import networkx as nx

    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(len(moves)))
    graph.add_edges_from((s, t) for s in graph for some in moves[s] for t in some)
    return graph
