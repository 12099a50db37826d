"""Depth-first search in exact arithmetic, shared by the methods that differ only in their nodes."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.interface import Box, Budget, Picks, Progress, Question, Search, Wanted
from bpd_exact.engine.members import Members
from bpd_exact.engine.memo import Memo
from bpd_exact.model.system import System
from bpd_exact.runtime.deadline import Stopped, now
from bpd_exact.runtime.errors import BPDError

Node = TypeVar("Node")

FEW_SPLITS = 1000  # In a brief try at a diagram, unless a method sets its own number.


@dataclass(slots=True)
class _Frame(Generic[Node]):
    """A node that is being split by the actions of ``state``."""

    node: Node
    key: Hashable
    policies: int
    span: Span
    state: int
    action: int = -1  # The action whose subtree is being counted.
    tally: dict[Span, int] = field(default_factory=dict)


class _Subtree(NamedTuple):
    """A finished subtree, as the memo keeps it."""

    policies: int
    tally: tuple[tuple[Span, int], ...]


class ExactSearch(Search, Generic[Node]):
    """Split a box by the actions of one state at a time, until each span is a single bin."""

    few_splits = FEW_SPLITS  # The most that a brief try at a diagram makes.

    def __init__(self, system: System, bins: Bins, memo: Memo | None = None) -> None:
        self.system = system
        self.bins = bins
        self._options = system.options
        self._memo = Memo(0) if memo is None else memo
        self._tag = object()  # It keeps this tree's entries apart from others' in a shared memo.

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        """A diagram of the search itself. One that merges subtrees is always worth a brief try."""
        if not (wanted.patient or cls.merging):
            return None
        tree = cls.offer_for_all(question, wanted.thresholds)
        if tree is None:
            return None
        from bpd_exact.engine.diagrams.diagram import NODE_BYTES, DiagramMembers
        from bpd_exact.engine.diagrams.retracing import retraced

        most_splits = tree.few_splits
        if wanted.patient:  # Each split may add a node. The nodes get a quarter of the memory.
            most_splits = question.memory // (4 * NODE_BYTES)
        diagram = retraced(tree, tree.root(), wanted.bin, most_splits)
        return DiagramMembers(diagram, wanted.weights)

    @abstractmethod
    def root(self) -> Node:
        """The node of all policies."""

    @abstractmethod
    def span(self, node: Node) -> Span:
        """Bins that hold the value of every policy of the node; one bin if no choice is left."""

    @abstractmethod
    def branch(self, node: Node) -> int:
        """The state by whose actions to split the node."""

    @abstractmethod
    def child(self, node: Node, state: int, action: int) -> Node:
        """The node of those of a node's policies that take this action in this state."""

    def key(self, node: Node) -> Hashable:
        """Nodes with equal keys have the same share of policies in each bin. None is no key."""
        return None

    def node(self, picks: Picks) -> Node:
        """The node of a box that this tree made."""
        node = self.root()
        for state, action in picks:
            low, high = self.span(node)
            if low == high:
                break
            if state != self.branch(node):
                raise BPDError(f"a saved box does not belong to the method '{self.name}'")
            node = self.child(node, state, action)
        return node

    def advance(self, box: Box, budget: Budget, progress: Progress) -> None:
        began = now()
        first = self.node(box.picks)
        # The next unit must rebuild its first node too, so search at least as long as that took.
        end = now() + max(budget.seconds, now() - began)
        tally: dict[Span, int] = {}
        stack: list[_Frame[Node]] = []

        def enter(node: Node, policies: int, into: dict[Span, int]) -> None:
            """Tally a node at once if that can be done, and else put it on the stack."""
            span = self.span(node)
            settled = span[0] == span[1]
            if settled or policies < budget.lightest:
                if not settled:
                    progress.dropped = True
                into[span] = into.get(span, 0) + policies
                return
            key = self.key(node)
            alike = self._memo.get((self._tag, key))
            if alike is None:
                stack.append(_Frame(node, key, policies, span, self.branch(node)))
                return
            for its_span, some in alike.tally:
                into[its_span] = into.get(its_span, 0) + some * policies // alike.policies

        enter(first, box.policies, tally)
        while stack:
            top = stack[-1]
            if top.action + 1 == len(self.system.rows[top.state]):
                stack.pop()
                self._finish(top, stack[-1].tally if stack else tally)
                progress.splits += 1
                continue
            if now() > end:
                break
            try:
                child = self.child(top.node, top.state, top.action + 1)
            except Stopped:
                break
            top.action += 1
            enter(child, self._policies(top, top.action), top.tally)
            if budget.probe and stack[-1] is not top:
                unsplit = stack.pop()
                picks = (*box.picks, (top.state, top.action))
                progress.open.append(Box(picks, unsplit.policies, unsplit.span, box.tier))
        progress.open += self._unexplored(box, stack)
        progress.tally.update(tally)
        for frame in stack:
            progress.tally.update(frame.tally)

    def _policies(self, frame: _Frame[Node], action: int) -> int:
        """The policies of a frame's node that take this action in its state."""
        copies = self.system.rows[frame.state][action].copies
        return frame.policies // self._options[frame.state] * copies

    def _finish(self, frame: _Frame[Node], into: dict[Span, int]) -> None:
        """Add a frame's tally to its parent's, and keep it for reuse if it settles every policy."""
        for span, policies in frame.tally.items():
            into[span] = into.get(span, 0) + policies
        if frame.key is None or any(low != high for low, high in frame.tally):
            return
        if sum(frame.tally.values()) == frame.policies:
            subtree = _Subtree(frame.policies, tuple(frame.tally.items()))
            self._memo.keep((self._tag, frame.key), subtree)

    def _unexplored(self, box: Box, stack: list[_Frame[Node]]) -> Iterator[Box]:
        """The boxes for the actions that the frames on the stack have not come to."""
        picks = box.picks
        for frame in stack:
            for action in reversed(range(frame.action + 1, len(self.system.rows[frame.state]))):
                policies = self._policies(frame, action)
                yield Box((*picks, (frame.state, action)), policies, frame.span, box.tier)
            picks = (*picks, (frame.state, frame.action))
