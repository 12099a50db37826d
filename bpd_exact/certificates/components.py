"""The strongly connected components of a model, from the start outwards."""

from collections import Counter

from bpd_exact.model.system import System
from bpd_exact.runtime.deadline import check


def components(system: System) -> list[list[int]]:
    """The components that the start can reach, layer by layer. No move leads to an earlier one.

    >>> from bpd_exact import MDP, PolicySpace
    >>> rows = [("s", "a", "t", 1), ("t", "a", "u", 1), ("u", "a", "t", 1), ("u", "b", "end", 1)]
    >>> components(PolicySpace(MDP(rows, gamma=0.5, start="s")).system)
    [[0], [1, 2], [3]]
    """
    successors = {
        state: {target for row in system.rows[state] for target in row.moves} - {state}
        for state in system.reachable()
    }
    check()
    # First the states before any cycle, which in many models are all of them.
    sources_left = Counter(target for targets in successors.values() for target in targets)
    order = [state for state in successors if not sources_left[state]]
    for state in order:
        for target in successors.pop(state):
            sources_left[target] -= 1
            if not sources_left[target]:
                order.append(target)
    return [[state] for state in order] + _condensed(successors)


def _condensed(successors: dict[int, set[int]]) -> list[list[int]]:
    """The graph's components in topological order, each with its states in the graph's order."""
    if not successors:
        return []
    import networkx as nx

    nearness = {state: place for place, state in enumerate(successors)}
    moves: nx.DiGraph[int] = nx.DiGraph()
    moves.add_nodes_from(successors)
    moves.add_edges_from((state, target) for state in successors for target in successors[state])
    graph = nx.condensation(moves)
    members = (graph.nodes[component]["members"] for component in nx.topological_sort(graph))
    return [sorted(states, key=nearness.__getitem__) for states in members]
