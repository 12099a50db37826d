"""What the sweep of paths decides, in order: the edges and exits that matter, and their weights.

States off a path are free. So a path's share of the policies is the product, over its states, of
the share of their actions that follow it. The sweep multiplies each share by ``scale`` to the power
of the path's length, which makes most weights 1 and keeps its numbers short.
"""

import math
import statistics
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.engine.bins import Bins
from bpd_exact.engine.methods.frontier.codes import ENTERING, EXIT, LEAVING, MATE, PASSING
from bpd_exact.engine.methods.frontier.lengths import Lengths, PathEdge
from bpd_exact.engine.methods.frontier.order import WIDEST, Slots, narrow_orders, undirected, widths

OUTSIDE = -1  # Where every exit leads.


class Link(NamedTuple):
    """An edge or an exit, which one layer of the sweep takes or leaves."""

    tail: int  # A slot.
    head: int  # A slot, or minus the code of an exit.
    length: int
    later: tuple[int, int]  # For the tail and the head, what their later links allow.
    weights: list[Fraction]  # If neither state, the tail, the head or both were unused.
    edge: PathEdge


class Linking(NamedTuple):
    """The links in the order of the sweep, and the size of the frontier after each."""

    links: list[Link]
    widths: list[float]
    slots: int  # Of a node.


class PathGraph:
    """The edges and exits on paths that may end in another bin than the cycles do.

    ``options`` gives the number of actions of each state. Unless ``directed``, two opposite edges
    that are alike may be one link.
    """

    def __init__(self, lengths: Lengths, bins: Bins, options: list[int], directed: bool) -> None:
        self.first, self._options = lengths.first, options
        self.cycling = bins.of(lengths.cycling)
        # Ends of one kind put a path of each length in the same bin.
        by_end = [tuple(map(bins.of, column)) for column in lengths.values]
        self.kinds = [kind for kind in dict.fromkeys(by_end) if set(kind) != {self.cycling}]
        self.longest = 0  # Paths that are longer are in the bin of the cycles.
        edges = [edge._replace(length=0) for edge in lengths.edges]
        if any(len(set(kind)) > 1 for kind in self.kinds):  # Otherwise lengths do not matter.
            edges = lengths.edges
            self.longest = max(
                length for kind in self.kinds for length, b in enumerate(kind) if b != self.cycling
            )
        exits = [
            exit._replace(head=self.kinds.index(by_end[exit.head]))
            for exit in lengths.exits
            if by_end[exit.head] in self.kinds
        ]
        self._edges, self._exits = self._on_short_paths(_merged(edges), _merged(exits))
        states = {self.first, *(edge.tail for edge in self._edges + self._exits)}

        self.scale = statistics.mode(options[state] for state in states) if self.longest else 1
        # What a path's weight is multiplied by when it first uses a state.
        self._visits = {state: Fraction(self.scale, options[state]) for state in sorted(states)}
        self._visits[self.first] = Fraction(1)
        # Times this, the weight of any path is a whole number.
        self.denominator = math.prod(weight.denominator for weight in self._visits.values())
        self.denominator *= self.scale ** len({e.tail for e in self._edges if not e.length})

        inner = {edge._replace(picks=()) for edge in self._edges if edge.tail != self.first}
        opposite = {edge._replace(tail=edge.head, head=edge.tail) for edge in inner}
        self.directed = directed or inner != opposite
        if not self.directed:
            self._edges = [e for e in self._edges if e.tail == self.first or e.tail < e.head]
        self._neighbours = undirected(states, ((edge.tail, edge.head) for edge in self._edges))

    def _on_short_paths(
        self, edges: list[PathEdge], exits: list[PathEdge]
    ) -> tuple[list[PathEdge], list[PathEdge]]:
        """Keep the states that some walk of at most the longest length passes on its way out."""
        import networkx as nx

        graph: nx.MultiDiGraph[int] = nx.MultiDiGraph()
        graph.add_nodes_from([self.first, OUTSIDE])
        graph.add_weighted_edges_from((edge.tail, edge.head, edge.length) for edge in edges)
        graph.add_weighted_edges_from((exit.tail, OUTSIDE, 0) for exit in exits)
        before = nx.single_source_dijkstra_path_length(graph, self.first)
        after = nx.single_source_dijkstra_path_length(graph.reverse(copy=False), OUTSIDE)
        near = {s for s in before.keys() & after.keys() if before[s] + after[s] <= self.longest}
        return (
            [edge for edge in edges if edge.tail in near and edge.head in near],
            [exit for exit in exits if exit.tail in near],
        )

    def _weight(self, edge: PathEdge) -> Fraction:
        return edge.copies * Fraction(self.scale) ** (edge.length - 1)

    def largest_number(self) -> int:
        """A bound on the weight of the paths of one length, times the denominator.

        Their share of the policies is at most 1. And paths to the exits differ by sets of cycles,
        of which a connected graph has 2 to the power of its edges less its states plus one.
        """
        parallel: Counter[frozenset[int]] = Counter()  # The most edges, in either direction.
        for pair, many in Counter((edge.tail, edge.head) for edge in self._edges).items():
            parallel[frozenset(pair)] = max(many, parallel[frozenset(pair)])
        cycles = max(parallel.total() + len(self._exits) - len(self._visits), 0)
        weights = [*self._visits.values(), *map(self._weight, self._edges)]
        weights += (Fraction(exit.copies) for exit in self._exits)
        heaviest_path = math.ceil(math.prod(weight for weight in weights if weight > 1))
        by_share = int(self.scale**self.longest) * self._options[self.first]
        return self.denominator * min(by_share, heaviest_path << cycles)

    def share(self, number: int, length: int) -> Fraction:
        """The share of the policies that one of the sweep's numbers stands for."""
        return Fraction(number, self.denominator * self.scale**length * self._options[self.first])

    def linking(self) -> Linking | None:
        """The links in a narrow order, or None if there is none or a node cannot hold them."""
        order = narrow_orders(self._neighbours, self._neighbours)[0]
        if max(widths(self._neighbours, order)) > WIDEST or len(self.kinds) > MATE - EXIT:
            return None
        arcs = self._in_order(order)
        slots = Slots(reserved=1)
        slots.take(self.first)
        links: list[Link] = []
        sizes: list[float] = []
        for (edge, target), later in zip(arcs, self._allowed_later(arcs), strict=True):
            tail, tail_visit = slots.take(edge.tail), self._visits[edge.tail]
            if target == OUTSIDE:
                head, head_visit = -EXIT - edge.head, Fraction(1)
                weight = Fraction(edge.copies)
            else:
                head, head_visit = slots.take(target), self._visits[target]
                weight = self._weight(edge)
            for state, allowed in zip((edge.tail, target), later, strict=True):
                if state != OUTSIDE and not allowed:
                    slots.release(state)
            visits = [Fraction(1), tail_visit, head_visit, tail_visit * head_visit]
            links.append(Link(tail, head, edge.length, later, [weight * v for v in visits], edge))
            sizes.append(len(slots.of))
        return Linking(links, sizes, slots.size)

    def _in_order(self, order: list[int]) -> list[tuple[PathEdge, int]]:
        """Each edge or exit with its target. A state brings its edges back, and then its exits."""
        place = {state: i for i, state in enumerate(order)}

        def rank(arc: tuple[PathEdge, int]) -> tuple[list[int], PathEdge]:
            edge, target = arc
            own = place[edge.tail]
            return sorted([own, place.get(target, own)], reverse=True), edge

        arcs = [(edge, edge.head) for edge in self._edges]
        arcs += [(exit, OUTSIDE) for exit in self._exits]
        return sorted(arcs, key=rank)

    def _allowed_later(self, arcs: list[tuple[PathEdge, int]]) -> list[tuple[int, int]]:
        """For the tail and the target of each arc, what the arcs after it let a path do there."""
        onward: dict[int, list[int]] = {state: [] for state in self._visits}
        back: dict[int, list[int]] = {state: [] for state in self._visits}

        def allowed(state: int) -> int:
            leaving, entering = onward[state], back[state]
            if not self.directed:
                leaving = entering = leaving + entering
            flags = LEAVING if leaving else 0
            if entering:
                flags |= ENTERING
            if leaving and entering and len({*leaving, *entering}) > 1:
                flags |= PASSING
            return flags

        found = []
        for edge, target in reversed(arcs):
            found.append((allowed(edge.tail), 0 if target == OUTSIDE else allowed(target)))
            onward[edge.tail].append(target)
            if target != OUTSIDE:
                back[target].append(edge.tail)
        return found[::-1]


def _merged(edges: list[PathEdge]) -> list[PathEdge]:
    """Make one edge of those with the same tail, head and length."""
    merged: dict[tuple[int, int, int], PathEdge] = {}
    for edge in edges:
        key = edge.tail, edge.head, edge.length
        earlier = merged.get(key, PathEdge(*key, 0, ()))
        merged[key] = PathEdge(*key, earlier.copies + edge.copies, earlier.picks + edge.picks)
    return list(merged.values())
