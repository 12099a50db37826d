"""An order of the states that keeps the frontier narrow, found from the graph alone."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, permutations
from typing import Any, NamedTuple, TypeAlias

from bpd_exact.engine.methods.bitsets import states_in
from bpd_exact.runtime.deadline import check

Graph: TypeAlias = Mapping[int, set[int]]
"""Each state's neighbours, in either direction."""

GROWTH = 3  # A layer has about this many times more nodes for each further frontier state.
BUSY = 0.25  # What a state with a fourth way to look adds to the width: about log(4 / 3) / log(3).
WIDEST = 30  # No sweep is tried on a wider frontier.
BEAM_WORK = 2500  # The beam's breadth, times the number of states.


class _Prefix(NamedTuple):
    """The beginning of an order. Its sets of states are bit masks."""

    width: float = 0
    cost: float = 0  # Roughly the nodes of all its layers.
    fixed: int = 0
    frontier: int = 0  # The fixed states that an unfixed one leads to.
    beyond: int = 0  # The unfixed states that a fixed one leads to.
    near: int = 0  # The unfixed neighbours of fixed states.
    last: Any = ()  # The last state, and then the like for the prefix before it.


def undirected(states: Iterable[int], edges: Iterable[tuple[int, int]]) -> Graph:
    """The graph of these edges, without their directions or any loops."""
    graph: dict[int, set[int]] = {state: set() for state in states}
    for one, other in edges:
        if one != other:
            graph[one].add(other)
            graph[other].add(one)
    return graph


def narrow_orders(graph: Graph, successors: Graph) -> list[list[int]]:
    """Several orders of a connected graph, cheapest first. ``successors`` directs its edges.

    Sorting by distance from an outlying state gives diagonals on a map. Sorting by the difference
    of the distances from two gives rows. Greedy growth finds doorways, and follows direction.
    """
    distances = _from_outlying_states(graph)
    orders = [list(distance) for distance in distances]
    for one, other in permutations(distances, 2):
        check()
        difference = {state: one[state] - other[state] for state in one}
        orders.append(sorted(one, key=difference.__getitem__))
    if min(max(widths(graph, order)) for order in orders) <= 4 * WIDEST:
        outlying = [min(distance, key=distance.__getitem__) for distance in distances]
        orders += _beam(graph, successors, outlying)
    orders += [order[::-1] for order in orders]
    costs = {tuple(order): sum(map(_nodes, widths(graph, order))) for order in orders}
    return list(map(list, sorted(costs, key=costs.__getitem__)))


def _nodes(width: float) -> float:
    """Roughly the size of a layer. The cap keeps it within a float."""
    return float(GROWTH ** min(width, 99))


def widths(graph: Graph, order: Sequence[int]) -> list[float]:
    """The size of the frontier after each state is fixed.

    A state with several neighbours on both sides can look one more way, and counts for more.
    """
    check()
    place = {state: i for i, state in enumerate(order)}
    changes = [0.0] * len(order)
    for state, i in place.items():
        around = sorted(map(place.__getitem__, graph[state]))
        spells: list[tuple[float, int, int]] = []  # What the state adds, from when and until when.
        if around:
            spells.append((1, i, around[-1]))
        if len(around) >= 4:
            spells.append((BUSY, max(i, around[1]), around[-2]))
        for weight, begin, end in spells:
            if begin < end:
                changes[begin] += weight
                changes[end] -= weight
    return list(accumulate(changes))


class Slots:
    """Gives each state, while it is needed, the lowest free place in a node."""

    def __init__(self, reserved: int = 0) -> None:
        self.of: dict[int, int] = {}
        self.size = reserved
        self._free: list[int] = []

    def take(self, state: int) -> int:
        if state not in self.of:
            self.of[state] = heapq.heappop(self._free) if self._free else self.size
            self.size = max(self.size, self.of[state] + 1)
        return self.of[state]

    def release(self, state: int) -> int:
        heapq.heappush(self._free, self.of[state])
        return self.of.pop(state)


def _from_outlying_states(graph: Graph) -> list[dict[int, int]]:
    """Distances, in Cuthill and McKee's order, from each of some states that lie far apart."""

    known: dict[int, dict[int, int]] = {}

    def from_farthest(*sources: dict[int, int]) -> dict[int, int]:
        """Distances from the state that is farthest from the nearest of some sources."""
        state = max(graph, key=lambda s: (min(each[s] for each in sources), -len(graph[s]), s))
        return known.setdefault(state, _distances(graph, state))

    corner = from_farthest(_distances(graph, min(graph)))
    opposite = from_farthest(corner)
    third = from_farthest(corner, opposite)
    fourth = from_farthest(third)
    from_farthest(fourth)
    return list(known.values())


def _distances(graph: Graph, first: int) -> dict[int, int]:
    """Search breadth first, taking states with fewer neighbours first."""
    order, found = [first], {first: 0}
    for state in order:
        fresh = [other for other in graph[state] if other not in found]
        for other in sorted(fresh, key=lambda s: (len(graph[s]), s)):
            found[other] = found[state] + 1
            order.append(other)
    return found


def _beam(graph: Graph, successors: Graph, seeds: list[int]) -> list[list[int]]:
    """Grow the fixed set a neighbour at a time, keeping the few narrowest ways to do so.

    The result holds one order, or none if every way grows too wide.
    """
    states = list(dict.fromkeys([*seeds, *sorted(graph, key=lambda s: (len(graph[s]), s))]))
    bit = {state: 1 << i for i, state in enumerate(states)}
    around = [sum(bit[other] for other in graph[state]) for state in states]
    after = [sum(bit[t] for t in successors[state] if t != state) for state in states]
    before = [sum(bit[s] for s in graph[t] if t in successors[s]) for t in states]

    def extended(prefix: _Prefix, state: int) -> _Prefix:
        fixed = prefix.fixed | (1 << state)
        frontier = prefix.frontier | (1 << state)
        for other in states_in(frontier & (after[state] | (1 << state))):
            if not before[other] & ~fixed:
                frontier ^= 1 << other
        beyond = (prefix.beyond | after[state]) & ~fixed
        near = (prefix.near | around[state]) & ~fixed
        width = (2 * frontier.bit_count() + beyond.bit_count()) / 3
        cost = prefix.cost + _nodes(width)
        return _Prefix(width, cost, fixed, frontier, beyond, near, (state, prefix.last))

    breadth = min(max(BEAM_WORK // len(states), 2), 32)
    beam = [_Prefix()]
    for _ in states:
        check()
        cheapest: dict[int, _Prefix] = {}  # By the fixed states.
        for prefix in beam:
            for state in states_in(prefix.near) or range(min(breadth, len(states))):
                longer = extended(prefix, state)
                rival = cheapest.get(longer.fixed)
                if longer.width <= WIDEST and (rival is None or longer.cost < rival.cost):
                    cheapest[longer.fixed] = longer
        beam = sorted(cheapest.values(), key=lambda prefix: (prefix.width, prefix.cost))[:breadth]
        if not beam:
            return []
    order, last = [], beam[0].last
    while last:
        state, last = last
        order.append(states[state])
    return [order[::-1]]
