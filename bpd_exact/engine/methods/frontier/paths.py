"""Sweep for the simple paths of a deterministic system, by length, as Knuth's SIMPATH does.

A node records how the pieces of a path join the frontier's states, and holds a polynomial in the
length. States off the path are free, so a path's share of the policies is the product, over its
states, of the share of their actions that follow it.
"""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import Tally
from bpd_exact.engine.interface import FEW_POLICIES, Method, Question, Wanted
from bpd_exact.engine.members import Members
from bpd_exact.engine.methods.frontier.codes import (
    ENTERING,
    EXIT,
    LEAVING,
    MATE,
    PASSING,
    START,
    UNUSED,
)
from bpd_exact.engine.methods.frontier.lengths import Edge, Lengths, lengths_of
from bpd_exact.engine.methods.frontier.order import WIDEST, Slots, narrow_orders, undirected, widths
from bpd_exact.engine.methods.frontier.sweep import Sweep
from bpd_exact.engine.methods.residues import residues


class Link(NamedTuple):
    """An edge or an exit to take or leave."""

    tail: int  # A slot.
    head: int  # A slot, or minus the code of an exit.
    length: int
    later: tuple[int, int]  # For the tail and the head, what their later links allow.
    weights: list[Fraction]  # If neither state, the tail, the head or both were unused.
    edge: Edge


class PathSweep(Sweep):
    id = "path-sweep"
    name = "frontier sweep of paths"

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if lengths := lengths_of(question):
            sweep = cls(question, thresholds, lengths)
            largest, clearing = sweep._largest, sweep._clearing
            if sweep.links is not None and sweep.fits(largest, question.memory, clearing):
                yield sweep

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        if wanted.weights.distinct <= FEW_POLICIES:
            return None
        lengths = lengths_of(question)
        if not lengths:
            return None
        sweep = cls(question, wanted.thresholds, lengths, directed=True)
        return sweep._traced(wanted, lambda state: state, question.memory)

    def _traced(
        self, wanted: Wanted, choice_of: Callable[[int], int], memory: int
    ) -> Members | None:
        """The members, from the layers of a directed sweep, which follows only paths that end."""
        if self.links is None:
            return None
        from bpd_exact.engine.diagrams.diagram import ComplementMembers, DiagramMembers
        from bpd_exact.engine.methods.frontier.diagrams import path_diagram

        # If the cycles are members, the diagram holds the paths that are not.
        complement = self.cycling == wanted.bin
        accepted = [
            [(bin == wanted.bin) != complement for bin in kind[: self.longest + 1]]
            for kind in self.kinds
        ]
        lengths = [link.length for link in self.links]
        takings = [(choice_of(link.edge.tail), link.edge.picks) for link in self.links]
        diagram = path_diagram(self, lengths, takings, accepted, self.longest, memory)
        if complement:
            return ComplementMembers(diagram, wanted.weights)
        return DiagramMembers(diagram, wanted.weights)

    def __init__(
        self,
        question: Question,
        thresholds: Sequence[fmpq],
        lengths: Lengths,
        directed: bool = False,
    ) -> None:
        """Unless ``directed``, two opposite edges that are alike may be one link."""
        self.bins, self._policies = question.bins(thresholds), question.system.policies
        self._options, self._first = question.system.options, lengths.first
        self.cycling = self.bins.of(lengths.cycling)
        edges, exits = self._that_matter(lengths)
        states = {self._first, *(edge.tail for edge in edges + exits)}

        # Scaled by this for each unit of length, most weights are 1, and the numbers stay short.
        self._scale = statistics.mode(self._options[s] for s in states) if self.longest else 1
        self._visits = {s: Fraction(self._scale, self._options[s]) for s in sorted(states)}
        self._visits[self._first] = Fraction(1)
        self._clearing = math.prod(weight.denominator for weight in self._visits.values())
        self._clearing *= self._scale ** len({edge.tail for edge in edges if not edge.length})

        inner = {edge._replace(picks=()) for edge in edges if edge.tail != self._first}
        self._directed = directed or inner != {e._replace(tail=e.head, head=e.tail) for e in inner}
        if not self._directed:
            edges = [edge for edge in edges if edge.tail == self._first or edge.tail < edge.head]
        self._largest = self._clearing * self._most_paths(edges, exits)
        self.columns = self.longest // 2 + 1
        graph = undirected(states, (edge[:2] for edge in edges))
        order = narrow_orders(graph, graph)[0]
        fitting = max(widths(graph, order)) <= WIDEST and len(self.kinds) <= MATE - EXIT
        self.links = self._linked(order, edges, exits) if fitting else None

    def _that_matter(self, lengths: Lengths) -> tuple[list[Edge], list[Edge]]:
        """What lies on a path that may end in another bin than cycles do. Like ends are merged."""
        import networkx as nx

        bins = [tuple(map(self.bins.of, column)) for column in lengths.values]
        self.kinds = [kind for kind in dict.fromkeys(bins) if set(kind) != {self.cycling}]
        timed = any(len(set(kind)) > 1 for kind in self.kinds)
        apart = (n for kind in self.kinds for n, bin in enumerate(kind) if bin != self.cycling)
        self.longest = max(apart) if timed else 0
        edges = _merged([edge._replace(length=edge.length * timed) for edge in lengths.edges])
        exits = [e for e in lengths.exits if bins[e.head] in self.kinds]
        exits = _merged([e._replace(head=self.kinds.index(bins[e.head])) for e in exits])
        graph: nx.MultiDiGraph[int] = nx.MultiDiGraph()
        graph.add_nodes_from([self._first, -1])
        graph.add_weighted_edges_from([e[:3] for e in edges] + [(e.tail, -1, 0) for e in exits])
        before = nx.single_source_dijkstra_path_length(graph, self._first)
        after = nx.single_source_dijkstra_path_length(graph.reverse(copy=False), -1)
        near = {s for s in before.keys() & after.keys() if before[s] + after[s] <= self.longest}
        return [e for e in edges if {e.tail, e.head} <= near], [e for e in exits if e.tail in near]

    def _weight(self, edge: Edge) -> Fraction:
        return edge.copies * Fraction(self._scale) ** (edge.length - 1)

    def _most_paths(self, edges: list[Edge], exits: list[Edge]) -> int:
        """A bound on the scaled weight of the paths of one length.

        Their share of the policies is at most 1. And paths to the exits differ by sets of cycles,
        of which a connected graph has 2 to the power of its edges less its states plus one.
        """
        parallel: dict[frozenset[int], int] = {}
        for pair, many in sorted(Counter(e[:2] for e in edges).items(), key=lambda item: item[1]):
            parallel[frozenset(pair)] = many
        cycles = max(sum(parallel.values()) + len(exits) - len(self._visits), 0)
        weights = [*self._visits.values(), *map(self._weight, edges)]
        weights += (Fraction(edge.copies) for edge in exits)
        heaviest = math.ceil(math.prod(weight for weight in weights if weight > 1))
        return int(min(self._scale**self.longest * self._options[self._first], heaviest << cycles))

    def _linked(self, order: list[int], edges: list[Edge], exits: list[Edge]) -> list[Link]:
        """Each state in turn brings its edges to earlier states, and then its exits."""
        place = {state: i for i, state in enumerate(order)}
        ends = [(sorted(map(place.__getitem__, e[:2]))[::-1], e, [*e[:2]]) for e in edges]
        ends += [([place[e.tail]] * 2, e, [e.tail]) for e in exits]
        ends.sort()
        later: list[list[int]] = []
        onward: dict[int, list[int]] = {state: [] for state in order}  # An exit is to -1.
        back: dict[int, list[int]] = {state: [] for state in order}
        for *_, states in reversed(ends):
            later.append([self._allowed(onward[state], back[state]) for state in states] + [0])
            onward[states[0]].append([*states, -1][1])
            back[states[-1]] += states[:-1]
        slots, links, self.widths = Slots(reserved=1), [], []
        slots.take(self._first)
        for (_, edge, states), allowed in zip(ends, reversed(later), strict=True):
            tail, one = slots.take(edge.tail), self._visits[edge.tail]
            head, other, weight = -EXIT - edge.head, Fraction(1), Fraction(edge.copies)
            if len(states) == 2:
                head, other, weight = (
                    slots.take(edge.head),
                    self._visits[edge.head],
                    self._weight(edge),
                )
            for state, some in zip(states, allowed, strict=False):
                if not some:
                    slots.release(state)
            weights = [weight, weight * one, weight * other, weight * one * other]
            links.append(Link(tail, head, edge.length, (allowed[0], allowed[1]), weights, edge))
            self.widths.append(len(slots.of))
        self._slots = slots.size
        # Of a node's two children, only the one that takes the link has a weight.
        self.weighted = sum(set(link.weights) != {1} for link in links) / (2 * len(links) or 1)
        return links

    def _allowed(self, onward: list[int], back: list[int]) -> int:
        if not self._directed:
            onward = back = onward + back
        passing = bool(onward and back) and len({*onward, *back}) > 1
        return LEAVING * bool(onward) | ENTERING * bool(back) | PASSING * passing

    def layers(
        self,
        primes: Sequence[int],
        memory: int,
        totals: list[list[int]],
        trace: list[Any] | None = None,
    ) -> Iterator[int]:
        import numpy as np

        from bpd_exact.engine.methods.frontier.kernels import link
        from bpd_exact.engine.methods.frontier.layers import Layers

        key = np.array([0, START] + [UNUSED] * (self._slots - 2), np.uint8)
        layers = Layers(key, primes, self.columns, memory)
        whole = np.zeros((len(self.kinds), 2, len(layers.moduli)), np.uint32)
        used = np.array([0, len(layers.moduli)], np.int32)
        for *ends, weights, _ in self.links or ():
            factors = np.array(residues([1, *weights], primes), np.uint32)
            children = layers.children(2, trace)
            yield layers.advance(link, *ends, factors, self._directed, whole, used, children)
        by_length = whole.reshape(len(whole), 2, self.columns, len(primes)).transpose(3, 0, 2, 1)
        for prime, found in zip(primes, by_length, strict=True):
            totals.append([count * self._clearing % prime for count in found.ravel().tolist()])

    def tally(self, results: Mapping[int, list[int]]) -> Tally:
        tally: Tally = Counter()
        if (numbers := self.numbers(results)) is not None:
            for i, number in enumerate(numbers):
                kind, length = divmod(i, 2 * self.columns)
                if number and length <= self.longest:
                    scale = self._clearing * self._scale**length * self._options[self._first]
                    policies, rest = divmod(self._policies * number, scale)
                    if rest:
                        raise RuntimeError("a sweep gave no whole number; please report this")
                    tally[(self.kinds[kind][length],) * 2] += policies
            tally[self.cycling, self.cycling] += self._policies - tally.total()
        return tally


def _merged(edges: list[Edge]) -> list[Edge]:
    merged: dict[tuple[int, int, int], Edge] = {}
    for edge in edges:
        *_, copies, picks = merged.get(edge[:3], Edge(*edge[:3], 0, ()))
        merged[edge[:3]] = Edge(*edge[:3], copies + edge.copies, picks + edge.picks)
    return list(merged.values())
