"""A set of policies as a decision diagram, in which each path to ALL is a box of the set.

The boxes are disjoint. A backward pass weighs what lies below each node and a forward pass what
leads to it, and their products along the arcs are the marginals. Both use Python's integers.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bpd_exact.engine.members import (
    ChoiceWeights,
    MemberMarginals,
    Members,
    Picked,
    PickWeights,
    draw_index,
)
from bpd_exact.runtime.deadline import check

NONE, ALL = 0, 1  # The two end nodes.
NODE_BYTES = 400  # With its two long integers.

Arc: TypeAlias = tuple[int, Sequence[int]] | None
"""A choice and the picks that follow the arc, or None for an arc that decides nothing."""


class DiagramLevel(NamedTuple):
    """Nodes whose arcs mean the same, and lead to earlier levels."""

    nodes: NDArray[np.int64]
    children: NDArray[np.int64]  # [node, arc]
    arcs: Sequence[Arc]


class Diagram(NamedTuple):
    """A decision diagram of ``size`` numbered nodes. Its first level is next to the end nodes."""

    levels: Sequence[DiagramLevel]
    root: int
    size: int

    def backward(self, weights: ChoiceWeights, box: Picked) -> NDArray[Any]:
        """For each node, the weight of the box's policies that lead from there to ALL."""
        below = np.zeros(self.size, object)
        below[ALL] = weights.of_box(box)
        for nodes, children, arcs in self.levels:
            check()
            for targets, arc in zip(children.T, arcs, strict=True):
                below[nodes] += _along(weights, box, arc, below[targets])
        return below

    def picked(self, weights: ChoiceWeights, box: Picked) -> tuple[PickWeights, int]:
        """Within a box, the weight of the paths that fix each pick, and that of all paths."""
        below = self.backward(weights, box)
        whole = below[ALL]
        above = np.zeros(self.size, object)
        above[self.root] = whole
        picked: PickWeights = Counter()
        for nodes, children, arcs in reversed(self.levels):
            check()
            for targets, arc in zip(children.T, arcs, strict=True):
                np.add.at(above, targets, _along(weights, box, arc, above[nodes]))
                if arc is None:
                    continue
                choice, picks = arc
                if choice in box:
                    continue
                # Each pass began with the whole weight, so their product holds it once too often.
                through = above[nodes] @ below[targets] // whole
                unit = through // weights.sums[choice]
                for pick in picks:
                    picked[choice, pick] += unit * weights.of[choice][pick]
        return picked, below[self.root]


def _along(weights: ChoiceWeights, box: Picked, arc: Arc, arriving: Any) -> Any:
    """The part of a weight, or of an array of them, that follows an arc.

    No path meets a choice twice, so the division is exact.
    """
    if arc is None:
        return arriving
    choice, picks = arc
    if choice in box:
        if box[choice] in picks:
            return arriving
        return 0 * arriving  # Zero, in the same shape.
    following = sum(weights.of[choice][pick] for pick in picks)
    return arriving // weights.sums[choice] * following


class DiagramMembers(Members):
    """The policies on a diagram's paths to ALL, as the members of a bin."""

    def __init__(self, diagram: Diagram, weights: ChoiceWeights) -> None:
        self._diagram = diagram
        self._weights = weights

    def weigh(self, box: Picked) -> int:
        below = self._diagram.backward(self._weights, box) if box else self._below
        return int(below[self._diagram.root])

    def marginals(self, box: Picked) -> MemberMarginals:
        picked, weight = self._diagram.picked(self._weights, box)
        return MemberMarginals(weight, self._weights.marginals(box, picked, weight))

    def draw(self, rng: random.Random) -> Picked:
        node = self._diagram.root
        box: Picked = {}
        while node != ALL:
            steps = self._steps(node)
            chances = [_along(self._weights, {}, arc, self._below[child]) for child, arc in steps]
            node, arc = steps[draw_index(chances, rng)]
            box = _extended(box, arc)
        return box

    def cover(self) -> Iterator[Picked]:
        stack: list[tuple[int, Picked]] = [(self._diagram.root, {})]
        while stack:
            node, box = stack.pop()
            if node == ALL:
                yield box
            elif node != NONE:
                stack += ((child, _extended(box, arc)) for child, arc in self._steps(node))

    @cached_property
    def _below(self) -> NDArray[Any]:
        return self._diagram.backward(self._weights, {})

    def _steps(self, node: int) -> list[tuple[int, Arc]]:
        """The node's children, with an arc for each single pick."""
        level, place = self._places[node]
        _, children, arcs = self._diagram.levels[level]
        steps: list[tuple[int, Arc]] = []
        for child, arc in zip(children[place].tolist(), arcs, strict=True):
            if arc is None:
                steps.append((child, None))
            else:
                choice, picks = arc
                steps += ((child, (choice, [pick])) for pick in picks)
        return steps

    @cached_property
    def _places(self) -> NDArray[np.int64]:
        """For each node, its level and its place there."""
        places = np.zeros((self._diagram.size, 2), np.int64)
        for number, level in enumerate(self._diagram.levels):
            places[level.nodes, 0] = number
            places[level.nodes, 1] = np.arange(len(level.nodes))
        return places


class ComplementMembers(Members):
    """The policies that are on none of a diagram's paths to ALL, as the members of a bin."""

    def __init__(self, diagram: Diagram, weights: ChoiceWeights) -> None:
        self._others = DiagramMembers(diagram, weights)
        self._weights = weights

    def weigh(self, box: Picked) -> int:
        return self._weights.of_box(box) - self._others.weigh(box)

    def marginals(self, box: Picked) -> MemberMarginals:
        whole = self._weights.of_box(box)
        of_all = self._weights.marginals(box, {}, whole)
        others = self._others.marginals(box)
        by_pick = []
        for totals, excluded in zip(of_all, others.by_pick, strict=True):
            by_pick.append([total - part for total, part in zip(totals, excluded, strict=True)])
        return MemberMarginals(whole - others.weight, by_pick)


def _extended(box: Picked, arc: Arc) -> Picked:
    """The box with the single pick of an arc added."""
    if arc is None:
        return box
    choice, (pick,) = arc
    return {**box, choice: pick}
