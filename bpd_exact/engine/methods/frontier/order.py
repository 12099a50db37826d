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
BUSY = 0.25  # About log(4 / 3) / log(3).
WIDEST = 30
BEAM_WORK = 2500  # The beam's width, times the number of states.


class _Prefix(NamedTuple):
    """Sets of states are bit masks."""

    cost: float = 0
    fixed: int = 0
    frontier: int = 0  # The fixed states that an unfixed one leads to.
    beyond: int = 0  # The unfixed states that a fixed one leads to.
    near: int = 0  # The unfixed neighbours of fixed states.
    last: Any = ()  # The last state, and then the like for the prefix before it.


def undirected(states: Iterable[int], edges: Iterable[tuple[int, int]]) -> Graph:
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
        orders.append(sorted(one, key={s: one[s] - other[s] for s in one}.__getitem__))
    if min(max(widths(graph, order)) for order in orders) <= 4 * WIDEST:
        orders += _beam(graph, successors, [min(d, key=d.__getitem__) for d in distances])
    orders += [order[::-1] for order in orders]
    costs = {tuple(o): sum(GROWTH ** min(w, 99) for w in widths(graph, o)) for o in orders}
    return list(map(list, sorted(costs, key=costs.__getitem__)))


def widths(graph: Graph, order: Sequence[int]) -> list[float]:
    """The size of the frontier after each state is fixed.

    A state with several neighbours on both sides can look one more way, and counts for more.
    """
    check()
    place = {state: i for i, state in enumerate(order)}
    changes = [0.0] * len(order)
    for state, i in place.items():
        around = sorted(map(place.__getitem__, graph[state]))
        spells: list[tuple[float, int, int]] = [(1, i, around[-1])] if around else []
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

    def distances(first: int) -> dict[int, int]:
        order, found = [first], {first: 0}
        for state in order:
            for other in sorted(
                (s for s in graph[state] if s not in found), key=lambda s: (len(graph[s]), s)
            ):
                found[other] = found[state] + 1
                order.append(other)
        return found

    known: dict[int, dict[int, int]] = {}

    def farthest(*sources: dict[int, int]) -> dict[int, int]:
        state = max(graph, key=lambda s: (min(each[s] for each in sources), -len(graph[s]), s))
        return known.setdefault(state, distances(state))

    corner = farthest(distances(min(graph)))
    farthest(farthest(farthest(corner, farthest(corner))))
    return list(known.values())


def _beam(graph: Graph, successors: Graph, seeds: list[int]) -> list[list[int]]:
    """Grow the fixed set a neighbour at a time, keeping the few narrowest ways to do so."""
    states = list(dict.fromkeys([*seeds, *sorted(graph, key=lambda s: (len(graph[s]), s))]))
    bit = {state: 1 << i for i, state in enumerate(states)}
    around = [sum(map(bit.__getitem__, graph[state])) for state in states]
    after = [sum(bit[t] for t in successors[state] if t != state) for state in states]
    before = [sum(bit[s] for s in graph[t] if t in successors[s]) for t in states]
    breadth = min(max(BEAM_WORK // len(states), 2), 32)
    beam = [_Prefix()]
    for _ in states:
        check()
        longer: dict[int, tuple[int, _Prefix]] = {}
        for prefix in beam:
            for state in states_in(prefix.near) or range(min(breadth, len(states))):
                fixed, frontier = prefix.fixed | 1 << state, prefix.frontier | 1 << state
                for other in states_in(frontier & (after[state] | 1 << state)):
                    if not before[other] & ~fixed:
                        frontier ^= 1 << other
                beyond = (prefix.beyond | after[state]) & ~fixed
                width = 2 * frontier.bit_count() + beyond.bit_count()
                cost = prefix.cost + GROWTH ** min(width / 3, 99)
                if width <= 3 * WIDEST and (fixed not in longer or cost < longer[fixed][1].cost):
                    near, last = (prefix.near | around[state]) & ~fixed, (state, prefix.last)
                    longer[fixed] = width, _Prefix(cost, fixed, frontier, beyond, near, last)
        ranked = sorted(longer.values(), key=lambda entry: (entry[0], entry[1].cost))
        if not (beam := [prefix for _, prefix in ranked[:breadth]]):
            return []
    order, last = [], beam[0].last
    while last:
        state, last = last
        order.append(states[state])
    return [order[::-1]]
