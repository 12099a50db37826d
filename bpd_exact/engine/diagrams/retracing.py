"""A decision diagram from a search in exact arithmetic, which is run again and written down."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

import numpy as np

from bpd_exact.engine.bins import Span
from bpd_exact.engine.diagrams.diagram import ALL, NONE, Diagram, DiagramLevel
from bpd_exact.engine.interface import TooLarge
from bpd_exact.model.system import System
from bpd_exact.runtime.deadline import check


class RetraceableSearch(Protocol):
    """What retracing needs of an ``ExactSearch``, which describes these methods."""

    system: System

    def span(self, node: Any) -> Span: ...

    def branch(self, node: Any) -> int: ...

    def child(self, node: Any, state: int, action: int) -> Any: ...

    def key(self, node: Any) -> Hashable: ...


class _Split(NamedTuple):
    """A node of the search, with the diagram's nodes for those of its children that are done."""

    node: Any
    key: Hashable
    state: int
    children: list[int]


class _Builder:
    """Numbers the nodes of a diagram from the bottom up, and makes none twice."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, ...], int] = {}  # By the state, then the children.
        self._heights = [0, 0]  # For each node, its longest way to an end node.

    def node(self, state: int, children: list[int]) -> int:
        """The number of the node that leads to these children by the actions of a state."""
        if len(set(children)) == 1:
            return children[0]
        key = state, *children
        if key not in self._numbers:
            self._numbers[key] = len(self._heights)
            self._heights.append(1 + max(self._heights[child] for child in children))
        return self._numbers[key]

    def diagram(self, root: int) -> Diagram:
        """The diagram of all nodes so far. Those of one height and one state form a level."""
        alike = defaultdict(list)
        for (state, *children), number in self._numbers.items():
            alike[self._heights[number], state].append([number, *children])
        levels = []
        for (_, state), rows in sorted(alike.items()):
            table = np.array(rows, np.int64)
            arcs = [(state, [pick]) for pick in range(table.shape[1] - 1)]
            levels.append(DiagramLevel(table[:, 0], table[:, 1:], arcs))
        return Diagram(levels, root, len(self._heights))


def retraced(tree: RetraceableSearch, root: Any, bin: int, most_splits: int) -> Diagram:
    """The diagram of the policies of a bin that lie under the search's node ``root``.

    It raises ``TooLarge`` if that takes more than ``most_splits`` splits.
    """
    builder = _Builder()
    finished: dict[Hashable, int] = {}
    stack: list[_Split] = []
    top_nodes: list[int] = []

    def enter(node: Any, siblings: list[int]) -> None:
        """Add a node's number to its siblings' if that is known, and else put it on the stack."""
        low, high = tree.span(node)
        if not low <= bin <= high:
            siblings.append(NONE)
        elif low == high:
            siblings.append(ALL)
        else:
            key = tree.key(node)
            if key is not None and key in finished:
                siblings.append(finished[key])
            else:
                stack.append(_Split(node, key, tree.branch(node), []))

    enter(root, top_nodes)
    splits = 0
    while stack:
        check()
        node, key, state, children = stack[-1]
        if len(children) < len(tree.system.rows[state]):
            enter(tree.child(node, state, len(children)), children)
            continue
        splits += 1
        if splits > most_splits:
            raise TooLarge
        stack.pop()
        finished[key] = builder.node(state, children)
        siblings = stack[-1].children if stack else top_nodes
        siblings.append(finished[key])
    return builder.diagram(top_nodes[0])
