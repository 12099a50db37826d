"""Two layers of nodes as hash tables, and the step from one to the next."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpd_exact.engine.interface import TooLarge
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.jit import inlined

NO_CHILD = -1
MOST_NODES = 1 << 29  # So that a place in the hash table fits 32 bits.
CALL_WORK = 1 << 24  # Nodes times their residues in one call of a kernel: milliseconds.


class Layer(NamedTuple):
    """The nodes of one layer, as a hash table from a node's key to its counts.

    The row after the last node is where a kernel builds the key that it will look up.
    """

    keys: NDArray[np.uint64]  # [node, word]
    slots: NDArray[Any]  # The same memory, as [node, slot].
    counts: NDArray[np.uint32]  # [node, column]; column c is modulo moduli[c].
    used: NDArray[np.int32]  # [node, 2]: its counts are 0 outside this range, whatever is stored.
    table: NDArray[np.int32]  # By hash, a node or -1.
    size: NDArray[np.int64]  # One number.


class Layers:
    """The present layer of a sweep, and a spare one in which the next is built.

    The first layer has the one node ``key``, whose count is 1 modulo each prime.
    """

    def __init__(self, key: NDArray[Any], primes: Sequence[int], columns: int, memory: int) -> None:
        self.moduli = np.tile(np.array(primes, np.uint32), columns)
        self._kind = key.dtype
        self._words = math.ceil(key.nbytes / 8)
        node_bytes = 8 * self._words + 4 * len(self.moduli) + 24
        self._most = min(memory // (2 * node_bytes), MOST_NODES)  # In each of the two layers.
        self.layer, self._spare = self._allocated(1), self._allocated(1)
        self.layer.size[0] = 1
        self.layer.keys[0] = 0
        self.layer.slots[0, : len(key)] = key
        self.layer.counts[0] = 1
        self.layer.used[0] = 0, len(primes)

    def advance(self, extend: Callable[..., bool], *arguments: object) -> int:
        """Make the next layer, and return its size.

        ``extend(old, begin, end, new, moduli, *arguments)`` says whether the new one had room. If
        not it is run again, so one that makes over two nodes of each must have no other effect.
        """
        old, size = self.layer, int(self.layer.size[0])
        part = CALL_WORK // (256 + len(self.moduli)) + 1  # Nodes in each call.
        room = 2 * size + 1
        while True:
            room = min(room, self._most)
            new = self._emptied(room)
            for begin in range(0, size, part):
                check()
                if not extend(old, begin, min(begin + part, size), new, self.moduli, *arguments):
                    break
            else:
                self.layer, self._spare = self._spare, old
                return int(new.size[0])
            if room == self._most:
                raise TooLarge
            del new  # So that its memory is free before a larger one is made.
            room *= 4

    def _emptied(self, room: int) -> Layer:
        """The spare layer with no nodes, as a view that has room for just so many."""
        if len(self._spare.keys) <= room:
            self._spare = self.layer  # Frees its memory first.
            self._spare = self._allocated(min(room + room // 4, self._most))
        spare = self._spare
        view = spare._replace(keys=spare.keys[: room + 1], table=spare.table[: _table_size(room)])
        view.table[:] = -1
        view.size[0] = 0
        return view

    def children(self, arcs: int, trace: list[Any] | None) -> NDArray[np.int32]:
        """Where the next step notes each node's child on each arc. Empty if there is no trace."""
        if trace is None:
            return np.empty((0, arcs), np.int32)
        table = np.full((self.layer.size[0], arcs), NO_CHILD, np.int32)
        trace.append(table)
        return table

    def _allocated(self, nodes: int) -> Layer:
        keys = np.empty((nodes + 1, self._words), np.uint64)
        return Layer(
            keys,
            keys.view(self._kind),
            np.empty((nodes + 1, len(self.moduli)), np.uint32),
            np.empty((nodes + 1, 2), np.int32),
            np.empty(_table_size(nodes), np.int32),
            np.zeros(1, np.int64),
        )


def _table_size(nodes: int) -> int:
    """A power of two, at which a hash table of so many nodes is under half full."""
    return 2 << nodes.bit_length()


@inlined
def begin_key(old: Layer, node: int, new: Layer) -> int:
    """Copy a node's key to the row where the next is built, and return that row; -1 if full."""
    row = int(new.size[0])
    if row + 1 >= len(new.keys):
        return -1
    for word in range(old.keys.shape[1]):
        new.keys[row, word] = old.keys[node, word]
    return row


@inlined
def find(layer: Layer, row: int) -> int:
    """The node with the key that was built in ``row``, which becomes that node if there is none."""
    keys, table = layer.keys, layer.table
    mixed = np.uint64(0)
    for word in range(keys.shape[1]):
        mixed = (mixed ^ keys[row, word]) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    place = np.int64(mixed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33))
    while True:
        place &= len(table) - 1
        node = int(table[place])
        if node < 0:
            table[place], layer.size[0] = row, row + 1
            layer.used[row, 0] = layer.used[row, 1] = 0
            return row
        same = True
        for word in range(keys.shape[1]):
            same &= keys[node, word] == keys[row, word]
        if same:
            return node
        place += 1


@inlined
def add(
    old: Layer,
    source: int,
    counts: NDArray[np.uint32],
    used: NDArray[np.int32],
    shift: int,
    weights: NDArray[np.uint32],
    moduli: NDArray[np.uint32],
) -> None:
    """Add a node's counts, times a weight for each prime and moved up ``shift`` columns."""
    begin, end = old.used[source, 0] + shift, min(old.used[source, 1] + shift, len(moduli))
    if begin >= end:
        return
    given, target = old.counts[source, begin - shift : end - shift], counts[begin:end]
    plain = True
    for weight in weights:
        plain &= weight == 1
    if used[0] == used[1]:
        used[0] = used[1] = begin
        if plain:
            used[1] = end
            for i in range(len(target)):
                target[i] = given[i]
            return
    for column in range(begin, used[0]):
        counts[column] = 0
    for column in range(used[1], end):
        counts[column] = 0
    used[0], used[1] = min(used[0], begin), max(used[1], end)
    if plain:
        for i in range(len(target)):  # Residues are below 2^31, so the difference wraps or is less.
            total = np.uint32(target[i] + given[i])
            target[i] = min(total, np.uint32(total - moduli[i]))
    else:
        for first in range(0, len(target), len(weights)):
            for i in range(len(weights)):
                product = np.uint64(given[first + i]) * np.uint64(weights[i])
                target[first + i] = (product + np.uint64(target[first + i])) % np.uint64(moduli[i])
