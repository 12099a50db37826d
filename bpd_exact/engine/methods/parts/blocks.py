"""The exact values of blocks: small ones are enumerated, and mazes are swept."""

import math

from flint import fmpq

from bpd_exact.engine.interface import Question
from bpd_exact.engine.methods.frontier.lengths import lengths_of
from bpd_exact.engine.methods.frontier.paths import PathSweep
from bpd_exact.engine.methods.frontier.sweep import FrontierSweep
from bpd_exact.engine.methods.parts.decomposition import Block, Decomposition
from bpd_exact.engine.methods.parts.distributions import Distribution, from_pairs
from bpd_exact.engine.methods.parts.elimination import enumerate_values
from bpd_exact.engine.methods.parts.graph import ChoiceGraph
from bpd_exact.model.system import System
from bpd_exact.solving.reduction import reduce

SMALL_POLICIES = 1 << 13  # Distinct ones, in a block that is enumerated: 0.2 s or so.
ALL_SMALL_POLICIES = 1 << 17  # Distinct policies, in all enumerated blocks together.
FLOAT_STATES, FLOAT_POLICIES = 64, 1 << 31  # In an acyclic block that is enumerated in floats.
MOST_LARGE_BLOCKS = 64
LEAST_GAIN = 1 << 10  # A large block must have so many times fewer policies than the whole model.


def large_blocks(decomposition: Decomposition) -> dict[int, Block]:
    """The blocks that have too many policies to be enumerated, by number."""
    blocks = decomposition.blocks.items()
    return {number: block for number, block in blocks if block.distinct > SMALL_POLICIES}


def worth_counting_apart(large: dict[int, Block], distinct: int) -> bool:
    """Whether these blocks are few, and each is much easier than a model of so many policies."""
    easier = all(block.distinct * LEAST_GAIN <= distinct for block in large.values())
    return easier and len(large) <= MOST_LARGE_BLOCKS


def enumerable_order(system: System) -> list[int] | None:
    """A topological order of the states, if there is one and floats can enumerate the policies."""
    if len(system.rows) > FLOAT_STATES or math.prod(map(len, system.rows)) > FLOAT_POLICIES:
        return None
    order = list(ChoiceGraph(system).rank)
    return order if len(order) == len(system.rows) else None


def enumerated(decomposition: Decomposition) -> dict[int, Distribution] | None:
    """The distribution of each small block, by number, or None if that is too much work."""
    blocks = decomposition.blocks.items()
    small = {number: block for number, block in blocks if block.distinct <= SMALL_POLICIES}
    if sum(block.distinct for block in small.values()) > ALL_SMALL_POLICIES:
        return None
    distributions = {}
    for number, block in small.items():
        pairs = enumerate_values(block.system, 2 * SMALL_POLICIES)
        if pairs is None:
            return None
        distributions[number] = from_pairs(pairs)
    return distributions


class SweptBlock:
    """A maze, whose few possible ``values`` are all counted by one sweep of its paths."""

    @staticmethod
    def of(block: Block, memory: int) -> "SweptBlock | None":
        """The sweep of a block, if one applies."""
        reduced = reduce(block.system)
        question = Question(reduced.system, memory)
        lengths = lengths_of(question)
        if lengths is None:
            return None
        values = lengths.finite_values()
        for sweep in PathSweep.offers(question, values):
            if isinstance(sweep, FrontierSweep) and sweep.unit_bytes < memory:
                return SweptBlock(values, sweep, reduced.factor)
        return None

    def __init__(self, values: list[fmpq], sweep: FrontierSweep, factor: int) -> None:
        self.values, self.seconds = values, sweep.seconds
        self._sweep, self._factor = sweep, factor

    def distribution(self, memory: int) -> Distribution:
        steps, batch = range(self._sweep.steps), self._sweep.batch(1)
        results: dict[int, list[int]] = {}
        for first in steps[::batch]:
            results.update(self._sweep.run(steps[first : first + batch], memory))
        tally = self._sweep.tally(results)
        pairs = []
        for i, value in enumerate(self.values):
            tie = 2 * i + 1  # The bin of the threshold itself.
            if tally[tie, tie]:
                pairs.append((value, self._factor * tally[tie, tie]))
        return from_pairs(pairs)
