"""A decision diagram from layers of nodes that were made from the top down."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bpd_exact.engine.diagrams.diagram import ALL, NODE_BYTES, NONE, Arc, Diagram, DiagramLevel
from bpd_exact.engine.interface import TooLarge
from bpd_exact.runtime.deadline import check

Children: TypeAlias = NDArray[Any]
"""[node, arc] for one layer: a node of the next layer, from 0, or else TO_NONE or TO_ALL."""

TO_NONE, TO_ALL = -1, -2
LAYER_NODE_BYTES = 40  # For a node, before equal ones are merged.


def merged(
    layers: list[Children], arcs: Sequence[Sequence[Arc]], last: NDArray[Any], memory: int
) -> Diagram:
    """From the bottom up, drop the nodes that lead nowhere, and merge those that are alike.

    ``arcs`` says what each layer's arcs mean, and ``last`` has the end node for each node that the
    last layer leads to. The list ``layers`` is emptied, to free its memory on the way.
    """
    numbers = last  # The diagram's node for each node of the layer below.
    size = 2  # The two end nodes.
    levels = []
    for layer_arcs in reversed(arcs):
        check()
        # As indices, TO_ALL and TO_NONE count from the end, and so find ALL and NONE.
        node_of = np.concatenate([numbers, [ALL, NONE]])
        children = node_of[layers.pop()]
        picking = [arc is not None for arc in layer_arcs]
        # A node whose picks all lead to NONE is the same as the node after its first arc.
        needed = (children[:, picking] != NONE).any(axis=1)
        numbers = children[:, 0].copy()
        children = children[needed]
        classes = np.zeros(len(children), np.int64)  # Equal for nodes with equal children so far.
        for targets in children.T:
            pairs = classes * size + targets
            _, firsts, classes = np.unique(pairs, return_index=True, return_inverse=True)
        numbers[needed] = size + classes
        levels.append(DiagramLevel(size + np.arange(len(firsts)), children[firsts], layer_arcs))
        size += len(firsts)
        if size > memory // NODE_BYTES:
            raise TooLarge
    return Diagram(levels, int(numbers[0]), size)
