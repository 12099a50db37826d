"""Sets of states as the bits of an integer, and searches of a graph within such sets."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import TypeAlias

from bpd_exact.model.system import Row

Bitset: TypeAlias = int
"""Bit s is set if state s is in the set."""

STORED_STATES = 8192  # A bitset for each of so many states takes 8 MB, and grows as their square.
SUMMED_STATES = 32  # Fewer bits are added up one by one. More are quicker to write as digits.
_IN, _OUT = ord("1"), ord("0")  # A state's binary digit, as a byte of text.


def bitset(states: Collection[int]) -> Bitset:
    """The set of some distinct states.

    >>> bitset([0, 3]), bitset(range(100)) == 2**100 - 1
    (9, True)
    """
    if len(states) < SUMMED_STATES:
        return sum(1 << state for state in states)
    digits = bytearray([_OUT]) * (max(states) + 1)
    for state in states:
        digits[state] = _IN
    return int(digits[::-1], 2)


def states_in(states: Bitset) -> list[int]:
    """The states of a set, highest first."""
    found = []
    while states:
        highest = states.bit_length() - 1
        found.append(highest)
        states ^= 1 << highest
    return found


def lowest_state(states: Bitset) -> int:
    """The least state of a set that is not empty. ``x & -x`` keeps the lowest bit of x."""
    return (states & -states).bit_length() - 1


class Edges(ABC):
    """The edges of a graph on the states, in one direction."""

    @abstractmethod
    def of(self, state: int) -> Bitset:
        """The states that one edge leads to."""

    @abstractmethod
    def reached(self, sources: Bitset, within: Bitset) -> Bitset:
        """The states of ``within`` that are sources, or are reached from those inside it."""


class StoredEdges(Edges):
    """Edges kept as a bitset for each state, which is quickest in a small graph."""

    def __init__(self, targets: Sequence[Collection[int]]) -> None:
        self._targets = list(map(bitset, targets))

    def of(self, state: int) -> Bitset:
        return self._targets[state]

    def reached(self, sources: Bitset, within: Bitset) -> Bitset:
        targets = self._targets
        pending = sources & within
        unseen = within ^ pending
        while pending and unseen:
            state = pending.bit_length() - 1
            fresh = targets[state] & unseen
            unseen ^= fresh
            pending ^= fresh | (1 << state)
        return within ^ unseen


class ListedEdges(Edges):
    """Edges kept as lists, so that memory and the time of a search follow the graph's size."""

    def __init__(self, targets: Sequence[Collection[int]]) -> None:
        self._targets = list(map(tuple, targets))

    def of(self, state: int) -> Bitset:
        return bitset(self._targets[state])

    def reached(self, sources: Bitset, within: Bitset) -> Bitset:
        first = sources & within
        pending = [state for state, digit in enumerate(self._digits(first)) if digit == _IN]
        unseen = self._digits(within ^ first)
        while pending:
            for target in self._targets[pending.pop()]:
                if unseen[target] == _IN:
                    unseen[target] = _OUT
                    pending.append(target)
        return within ^ int(unseen[::-1], 2)

    def _digits(self, states: Bitset) -> bytearray:
        """A binary digit for each state, from state 0 up."""
        return bytearray(f"{states:0{len(self._targets)}b}", "ascii")[::-1]


def edges_of(rows: Sequence[Sequence[Row]]) -> tuple[Edges, Edges]:
    """The moves of some rows between different states, forwards and backwards."""
    successors: list[set[int]] = []
    predecessors: list[list[int]] = [[] for _ in rows]
    for state, own in enumerate(rows):
        successors.append({target for row in own for target in row.moves} - {state})
        for target in successors[state]:
            predecessors[target].append(state)
    kind = StoredEdges if len(rows) <= STORED_STATES else ListedEdges
    return kind(successors), kind(predecessors)
