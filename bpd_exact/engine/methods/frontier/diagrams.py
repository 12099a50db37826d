"""Decision diagrams from the layers of the frontier sweeps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpd_exact.engine.diagrams.diagram import ALL, NONE, Arc, Diagram
from bpd_exact.engine.diagrams.layers import LAYER_NODE_BYTES, TO_ALL, TO_NONE, Children, merged
from bpd_exact.engine.interface import TooLarge
from bpd_exact.engine.methods.frontier.layers import NO_CHILD
from bpd_exact.engine.methods.frontier.sweep import FrontierSweep
from bpd_exact.runtime.deadline import check

PRIME = 2**31 - 1


def path_diagram(
    sweep: FrontierSweep,
    lengths: Sequence[int],
    takings: Sequence[Arc],
    accepted: Sequence[Sequence[bool]],
    longest: int,
    memory: int,
) -> Diagram:
    """The policies whose path is accepted, by its kind of end and its length up to ``longest``.

    Each layer of the sweep leaves or takes one link. ``lengths`` has the links' lengths, and
    ``takings`` the picks that take them. A node of the sweep holds paths of many lengths, and
    becomes a node for each length.
    """
    too_long = longest + 1
    ends = np.array([[False] * too_long, *accepted])  # [NO_CHILD - child, length]
    layers = _traced(sweep, [PRIME], memory)  # With a prime, it drops paths that are too long.
    shortest = _shortest_ahead(layers, lengths, too_long)
    nodes: NDArray[Any] = np.zeros(1, np.int64)  # The sweep's node for each of ours in this layer.
    so_far: NDArray[Any] = np.zeros(1, np.int64)  # The length of its paths.
    room = memory // LAYER_NODE_BYTES
    for layer, length in enumerate(lengths):
        check()
        children = layers[layer][nodes].astype(np.int64)
        after = np.stack([so_far, so_far + length], axis=1)
        children[after + _ahead_of(children, shortest.pop(), too_long) >= too_long] = NO_CHILD
        going = children >= 0
        ours = np.empty(children.shape, np.int32)
        wanted = ends[NO_CHILD - children[~going], after[~going] % too_long]
        ours[~going] = np.where(wanted, TO_ALL, TO_NONE)
        pairs = (children * too_long + after)[going]
        distinct, ours[going] = np.unique(pairs, return_inverse=True)
        nodes, so_far = np.divmod(distinct, too_long)
        layers[layer] = ours
        room -= len(nodes)
        if room < 0:
            raise TooLarge
    arcs = [[None, taking] for taking in takings]
    return merged(layers, arcs, np.full(len(nodes), NONE), memory)


def tie_diagram(
    sweep: FrontierSweep, arcs: Sequence[Sequence[Arc]], possible: bool, memory: int
) -> Diagram:
    """The policies that tie, if any is ``possible``. ``arcs`` has the picks of each layer."""
    last = np.array([ALL if possible else NONE])
    return merged(_traced(sweep, [], memory), arcs, last, memory)


def _shortest_ahead(
    layers: Sequence[Children], lengths: Sequence[int], too_long: int
) -> list[NDArray[Any]]:
    """For each layer after the first, last first: the least that its nodes' paths must add."""
    last_nodes = 1 + layers[-1].max(initial=0) if layers else 0
    found = [np.full(last_nodes, too_long, np.int16)]
    for children, length in zip(layers[:0:-1], lengths[:0:-1], strict=True):
        check()
        if_left, if_taken = _ahead_of(children, found[-1], too_long).T
        found.append(np.minimum(if_left, if_taken + length))
    return found


def _ahead_of(children: Children, shortest: NDArray[Any], too_long: int) -> NDArray[Any]:
    """The least that a path must still add after each child, given that for the next layer."""
    ends = np.array([0, too_long], np.int16)  # For a finished path, and for NO_CHILD.
    return np.concatenate([shortest, ends])[np.maximum(children, NO_CHILD - 1)]


def _traced(sweep: FrontierSweep, primes: Sequence[int], memory: int) -> list[Children]:
    """Run the sweep, and keep the children of every layer."""
    layers: list[Children] = []
    for _ in sweep.layers(primes, memory // 2, [], layers):
        if sum(children.nbytes for children in layers) > memory // 4:
            raise TooLarge
    return layers
