"""The compiled step of each sweep, for the nodes of a layer from ``begin`` up to ``end``."""

import numpy as np
from numpy.typing import NDArray

from bpd_exact.engine.methods.frontier.codes import (
    ENTERING,
    EXIT,
    INNER,
    LEAVING,
    MATE,
    PASSING,
    SLACK,
    START,
    UNUSED,
)
from bpd_exact.engine.methods.frontier.layers import NO_CHILD, Layer, add, begin_key, find
from bpd_exact.runtime.jit import inlined, kernel

Residues = NDArray[np.uint32]


@kernel
def fix_state(
    old: Layer,
    begin: int,
    end: int,
    new: Layer,
    moduli: Residues,
    bit: int,
    own: int,
    dropped: int,
    choices: NDArray[np.int64],
    weights: Residues,
    children: NDArray[np.int32],
) -> bool:
    """Give a state each of its choices, and drop the nodes whose start reaches a slack row."""
    masks, slots = old.slots, old.slots.shape[1]
    for node in range(begin, end):
        for choice in range(len(choices)):
            onward = choices[choice, 0]
            for slot in range(1, slots):
                if choices[choice, 1] >> slot & 1:
                    onward |= masks[node, slot]
            if onward != SLACK:
                onward &= ~bit
            start = _continued(masks[node, 0], bit, onward)
            if start == SLACK:
                continue
            row = begin_key(old, node, new)
            if row < 0:
                return False
            for slot in range(1, slots):
                mask = 0 if dropped >> slot & 1 else _continued(masks[node, slot], bit, onward)
                if slot == own:
                    mask = onward
                # What the start reaches anyway can be forgotten, and all can if it reaches nothing.
                if not start:
                    mask = 0
                elif mask != SLACK:
                    mask &= ~start
                new.slots[row, slot] = mask
            new.slots[row, 0] = start
            row = find(new, row)
            if len(children):
                children[node, choice] = row
            add(old, node, new.counts[row], new.used[row], 0, weights[choice], moduli)
    return True


@inlined
def _continued(mask: int, bit: int, onward: int) -> int:
    """The mask, with the state of ``bit`` replaced by the states that it leads to."""
    if mask != SLACK and mask & bit:
        return mask & ~bit | onward
    return mask + 0  # As a 64-bit integer.


@kernel
def link(
    old: Layer,
    begin: int,
    end: int,
    new: Layer,
    moduli: Residues,
    tail: int,
    head: int,
    length: int,
    later: tuple[int, int],
    weights: Residues,
    directed: bool,
    whole: Residues,
    whole_used: NDArray[np.int32],
    children: NDArray[np.int32],
) -> bool:
    """Leave an edge, or take it. A finished path goes to ``whole[kind of exit, parity]``.

    Among ``children``, one of kind k is NO_CHILD - 1 - k.
    """
    primes, codes = weights.shape[1], new.slots
    for node in range(begin, end):
        for taken in range(2):
            row = begin_key(old, node, new)
            if row < 0:
                return False
            shift = weight = 0
            if taken:
                # The edge joins a piece that goes back to ``first`` and one that leads to ``last``.
                first = codes[row, tail] + 0  # As a 64-bit integer.
                last = codes[row, head] + 0 if head > 0 else -head
                if not _may_join(first, last, head, directed):
                    continue
                if head < 0 and _ends(new, row, EXIT, MATE):  # A path has one exit.
                    continue
                shift, parity = divmod(codes[row, 0] + length, 2)
                shift *= primes
                if primes and old.used[node, 0] + shift >= len(moduli):  # All paths are too long.
                    continue
                weight = 1 + (first == UNUSED) + 2 * (last == UNUSED)
                codes[row, 0], codes[row, tail] = parity, INNER
                if head > 0:
                    codes[row, head] = INNER
                if first == UNUSED:
                    first = MATE + 2 * tail
                if last == UNUSED:
                    last = MATE + 2 * head + directed
                if first >= MATE:
                    codes[row, (first - MATE) >> 1] = last
                if last >= MATE:
                    codes[row, (last - MATE) >> 1] = first
                if first < MATE and last < MATE:  # The start is joined to an exit.
                    if not _ends(new, row, START, 2 * MATE):  # No other piece is left.
                        kind = max(first, last) - EXIT
                        if len(children):
                            children[node, taken] = NO_CHILD - 1 - kind
                        paths = whole[kind, parity]
                        add(old, node, paths, whole_used, shift, weights[weight], moduli)
                    continue
            alive = _may_go_on(new, row, tail, later[0], directed)
            if alive and (head < 0 or _may_go_on(new, row, head, later[1], directed)):
                row = find(new, row)
                if len(children):
                    children[node, taken] = row
                add(old, node, new.counts[row], new.used[row], shift, weights[weight], moduli)
    return True


@inlined
def _may_join(first: int, last: int, head: int, directed: bool) -> bool:
    """Whether a link may be taken, given the codes in the slots of its tail and of its ``head``."""
    if first == INNER or last == INNER:
        return False
    if first >= MATE and (first - MATE) >> 1 == head:  # It would close a cycle.
        return False
    if not directed:
        return True
    return not _goes_out(first) and (last == UNUSED or _goes_out(last))


@inlined
def _goes_out(code: int) -> bool:
    """Whether a directed piece leaves the slot with this code, and so waits to be entered."""
    return EXIT <= code < MATE or (code >= MATE and code & 1 == 1)


@inlined
def _may_go_on(layer: Layer, row: int, slot: int, later: int, directed: bool) -> bool:
    """Whether a piece that ends in the slot can be continued. If none does, tidy its code."""
    code = layer.slots[row, slot] + 0
    if code > INNER:
        needed = ENTERING if directed and _goes_out(code) else LEAVING
        return bool(later & needed)
    if not later & PASSING:
        layer.slots[row, slot] = INNER if later else UNUSED
    return True


@inlined
def _ends(layer: Layer, row: int, least: int, beyond: int) -> bool:
    """Whether some slot has a code in this range."""
    found = False
    for slot in range(1, layer.slots.shape[1]):
        found |= least <= layer.slots[row, slot] < beyond
    return found
