"""Depth-first search in exact arithmetic, shared by the methods that differ only in their nodes."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.interface import (
    Box,
    Budget,
    Picks,
    Progress,
    Question,
    Search,
    Wanted,
)
from bpd_exact.engine.members import Members
from bpd_exact.engine.memo import Memo
from bpd_exact.model.system import System
from bpd_exact.runtime.deadline import Stopped, now
from bpd_exact.runtime.errors import BPDError

Node = TypeVar("Node")

FEW_SPLITS = 1000  # A brief try at a diagram.


@dataclass(slots=True)
class _Frame(Generic[Node]):
    node: Node
    key: Hashable
    policies: int
    span: Span
    state: int
    action: int = -1  # The action whose subtree is being counted.
    tally: dict[Span, int] = field(default_factory=dict)


class Tree(Search, Generic[Node]):
    """Split a box by the actions of one state at a time, until each span is a single bin."""

    def __init__(self, system: System, bins: Bins, memo: Memo | None = None) -> None:
        self.system, self.bins = system, bins
        self._options = system.options
        self._memo, self._tag = Memo(0) if memo is None else memo, object()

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

        most_splits = question.memory // (4 * NODE_BYTES) if wanted.patient else FEW_SPLITS
        return DiagramMembers(retraced(tree, tree.root(), wanted.bin, most_splits), wanted.weights)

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
    def child(self, node: Node, state: int, action: int) -> Node: ...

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
        deadline = now() + max(budget.seconds, now() - began)  # Coming here again costs as much.
        tally: dict[Span, int] = {}
        stack: list[_Frame[Node]] = []

        def enter(node: Node, policies: int, into: dict[Span, int]) -> None:
            span = self.span(node)
            if span[0] == span[1] or policies < budget.lightest:
                progress.dropped |= span[0] != span[1]
                into[span] = into.get(span, 0) + policies
            elif (known := self._memo.get((self._tag, key := self.key(node)))) is not None:
                for settled, some in known[1]:
                    into[settled] = into.get(settled, 0) + some * policies // known[0]
            else:
                stack.append(_Frame(node, key, policies, span, self.branch(node)))

        enter(first, box.policies, tally)
        while stack:
            top = stack[-1]
            if top.action + 1 == len(self.system.rows[top.state]):
                self._finish(stack.pop(), stack[-1].tally if stack else tally)
                progress.splits += 1
                continue
            if now() > deadline:
                break
            try:
                child = self.child(top.node, top.state, top.action + 1)
            except Stopped:
                break
            top.action += 1
            enter(child, self._policies(top, top.action), top.tally)
            if budget.probe and stack[-1] is not top:
                unsplit, picks = stack.pop(), (*box.picks, (top.state, top.action))
                progress.open.append(Box(picks, unsplit.policies, unsplit.span, box.tier))
        progress.open += self._unexplored(box, stack)
        for part in (tally, *(frame.tally for frame in stack)):
            progress.tally.update(part)

    def _policies(self, frame: _Frame[Node], action: int) -> int:
        copies = self.system.rows[frame.state][action].copies
        return frame.policies // self._options[frame.state] * copies

    def _finish(self, frame: _Frame[Node], into: dict[Span, int]) -> None:
        for span, policies in frame.tally.items():
            into[span] = into.get(span, 0) + policies
        if frame.key is None or any(low != high for low, high in frame.tally):
            return
        if sum(frame.tally.values()) == frame.policies:
            self._memo.keep((self._tag, frame.key), (frame.policies, tuple(frame.tally.items())))

    def _unexplored(self, box: Box, stack: list[_Frame[Node]]) -> Iterator[Box]:
        picks = box.picks
        for frame in stack:
            for action in reversed(range(frame.action + 1, len(self.system.rows[frame.state]))):
                policies = self._policies(frame, action)
                yield Box((*picks, (frame.state, action)), policies, frame.span, box.tier)
            picks = (*picks, (frame.state, frame.action))


class Masks:
    """The graph of a system, with sets of states as the bits of an integer."""

    def __init__(self, system: System) -> None:
        self.after = [0] * len(system.rows)
        self.before = [0] * len(system.rows)
        for state, rows in enumerate(system.rows):
            for target in {t for row in rows for t in row.moves} - {state}:
                self.after[state] |= 1 << target
                self.before[target] |= 1 << state


def flood(edges: list[int], sources: int, within: int) -> int:
    """The states of ``within`` that are in ``sources``, or reached from there inside ``within``."""
    pending = sources & within
    unseen = within ^ pending
    while pending and unseen:
        state = pending.bit_length() - 1
        fresh = edges[state] & unseen
        unseen ^= fresh
        pending ^= fresh | 1 << state
    return within ^ unseen


def members(states: int) -> list[int]:
    found = []
    while states:
        found.append(states.bit_length() - 1)
        states ^= 1 << found[-1]
    return found
