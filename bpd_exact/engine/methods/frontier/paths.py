"""Sweep for the simple paths of a deterministic system, by length, as Knuth's SIMPATH does.

A node records how the pieces of a path join the frontier's states, and holds a polynomial in the
length: the weights of ``links.py``, summed over the node's partial paths. The parity of the length
is part of the node, so a column of the polynomial is for every second length.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from flint import fmpq

from bpd_exact.engine.bins import Tally
from bpd_exact.engine.interface import FEW_POLICIES, Method, Question, Wanted
from bpd_exact.engine.members import Members
from bpd_exact.engine.methods.frontier.codes import START, UNUSED
from bpd_exact.engine.methods.frontier.lengths import Lengths, lengths_of
from bpd_exact.engine.methods.frontier.links import Linking, PathGraph
from bpd_exact.engine.methods.frontier.sweep import FrontierSweep
from bpd_exact.engine.methods.residues import residues


class PathSweep(FrontierSweep):
    """The frontier sweep that weighs the simple paths of each kind of end and each length."""

    id = "path-sweep"
    name = "frontier sweep of paths"

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        lengths = lengths_of(question)
        if lengths:
            yield from cls._offers_of(question, thresholds, lengths)

    @classmethod
    def possible_values(cls, question: Question) -> list[fmpq] | None:
        lengths = lengths_of(question)
        return lengths.finite_values() if lengths else None

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        if wanted.weights.distinct <= FEW_POLICIES:
            return None
        lengths = lengths_of(question)
        if not lengths:
            return None
        return cls._members_of(question, wanted, lengths, choice_of=lambda state: state)

    @classmethod
    def _offers_of(
        cls, question: Question, thresholds: Sequence[fmpq], lengths: Lengths
    ) -> Iterator[Method]:
        sweep = cls._of(question, thresholds, lengths, directed=False)
        if sweep:
            sweep.forecast(sweep.graph.largest_number(), question.memory, sweep.graph.denominator)
            if sweep.may_fit:
                yield sweep

    @classmethod
    def _members_of(
        cls, question: Question, wanted: Wanted, lengths: Lengths, choice_of: Callable[[int], int]
    ) -> Members | None:
        """The members, from the layers of a directed sweep, which follows only paths that end."""
        sweep = cls._of(question, wanted.thresholds, lengths, directed=True)
        if sweep is None:
            return None
        from bpd_exact.engine.diagrams.diagram import ComplementMembers, DiagramMembers
        from bpd_exact.engine.methods.frontier.diagrams import path_diagram

        graph, links = sweep.graph, sweep._links
        # If the cycles are members, the diagram holds the paths that are not.
        complement = graph.cycling == wanted.bin
        accepted = [
            [(bin == wanted.bin) != complement for bin in kind[: graph.longest + 1]]
            for kind in graph.kinds
        ]
        steps = [link.length for link in links]
        takings = [(choice_of(link.edge.tail), link.edge.picks) for link in links]
        diagram = path_diagram(sweep, steps, takings, accepted, graph.longest, question.memory)
        if complement:
            return ComplementMembers(diagram, wanted.weights)
        return DiagramMembers(diagram, wanted.weights)

    @classmethod
    def _of(
        cls, question: Question, thresholds: Sequence[fmpq], lengths: Lengths, directed: bool
    ) -> Self | None:
        """The sweep, unless the graph is too wide for one."""
        graph = PathGraph(lengths, question.bins(thresholds), question.system.options, directed)
        linking = graph.linking()
        return None if linking is None else cls(question, thresholds, graph, linking)

    def __init__(
        self, question: Question, thresholds: Sequence[fmpq], graph: PathGraph, linking: Linking
    ) -> None:
        self.bins, self._policies = question.bins(thresholds), question.system.policies
        self.graph = graph
        self._links, self.widths, self._slots = linking
        self.columns = graph.longest // 2 + 1
        # Of a node's two children, only the one that takes the link has a weight.
        weighted_links = sum(set(link.weights) != {1} for link in self._links)
        self.weighted = weighted_links / max(2 * len(self._links), 1)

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

        graph = self.graph
        key = np.array([0, START] + [UNUSED] * (self._slots - 2), np.uint8)
        layers = Layers(key, primes, self.columns, memory)
        finished = np.zeros((len(graph.kinds), 2, len(layers.moduli)), np.uint32)
        all_columns = np.array([0, len(layers.moduli)], np.int32)
        for tail, head, length, later, weights, _ in self._links:
            factors = np.array(residues([1, *weights], primes), np.uint32)
            decided = tail, head, length, later, factors, graph.directed
            yield layers.advance(link, *decided, finished, all_columns, layers.children(2, trace))
        # From [kind, parity, column, prime] to [prime, kind, column, parity], which is by length.
        by_parity = finished.reshape(len(finished), 2, self.columns, len(primes))
        for prime, found in zip(primes, by_parity.transpose(3, 0, 2, 1), strict=True):
            totals.append([weight * graph.denominator % prime for weight in found.ravel().tolist()])

    def tally(self, results: Mapping[int, list[int]]) -> Tally:
        tally: Tally = Counter()
        numbers = self.numbers(results)
        if numbers is None:
            return tally
        graph = self.graph
        for place, number in enumerate(numbers):
            kind, length = divmod(place, 2 * self.columns)
            if number and length <= graph.longest:
                policies = self._policies * graph.share(number, length)
                if policies.denominator != 1:
                    raise RuntimeError("a sweep gave no whole number; please report this")
                bin = graph.kinds[kind][length]
                tally[bin, bin] += policies.numerator
        tally[graph.cycling, graph.cycling] += self._policies - tally.total()
        return tally
