"""A decision diagram for a value that is a sum with one term for each state, as in subset sum."""

import math
from collections.abc import Sequence

import numpy as np
from flint import fmpq

from bpd_exact.engine.diagrams.diagram import NONE, DiagramMembers
from bpd_exact.engine.diagrams.layers import LAYER_NODE_BYTES, TO_ALL, TO_NONE, merged
from bpd_exact.engine.interface import Question, Wanted
from bpd_exact.engine.members import Members
from bpd_exact.model.system import System
from bpd_exact.runtime.deadline import check


def sum_members(question: Question, wanted: Wanted) -> Members | None:
    """The policies of the wanted bin, if no row moves and the possible sums are few enough.

    A node is a partial sum, in whole units above the least, that leaves the bin open.
    """
    system = question.system
    if not system.rows or any(row.moves for rows in system.rows for row in rows):
        return None
    least, unit, terms = _whole_terms(system)
    most = sum(map(max, terms))
    most_arcs = most * sum(map(len, terms))
    # That bound is loose, as early layers have few sums and late ones have few undecided sums.
    if most_arcs > 4 * question.memory // LAYER_NODE_BYTES:
        return None
    marks = [(tau - least) / unit for tau in wanted.thresholds]
    begin, end = _sums_in_bin(marks, wanted.bin, most)
    sums = np.zeros(1, np.int64)
    still_to_add = most
    layers = []
    for own in terms:
        check()
        still_to_add -= max(own)
        low = np.add.outer(sums, own)
        high = low + still_to_add
        inside = (begin <= low) & (high < end)
        outside = (high < begin) | (end <= low)
        undecided = ~inside & ~outside
        children = np.where(inside, TO_ALL, TO_NONE).astype(np.int32)
        sums, places = np.unique(low[undecided], return_inverse=True)
        children[undecided] = places
        layers.append(children)
    arcs = [[(state, [pick]) for pick in range(len(own))] for state, own in enumerate(terms)]
    diagram = merged(layers, arcs, np.full(1, NONE), question.memory)
    return DiagramMembers(diagram, wanted.weights)


def _whole_terms(system: System) -> tuple[fmpq, fmpq, list[list[int]]]:
    """The least value, a unit, and how many units each row adds to the least of its state."""
    least = system.start.reward
    excesses = []
    for state, rows in enumerate(system.rows):
        terms = [system.start.moves[state] * row.reward for row in rows]
        lowest = min(terms)
        least += lowest
        excesses.append([term - lowest for term in terms])
    every = [excess for own in excesses for excess in own]
    numerator = math.gcd(*(int(excess.p) for excess in every)) or 1
    unit = fmpq(numerator, math.lcm(*(int(excess.q) for excess in every)))
    return least, unit, [[int((excess / unit).p) for excess in own] for own in excesses]


def _sums_in_bin(marks: Sequence[fmpq], bin: int, most: int) -> tuple[int, int]:
    """The first whole sum from 0 to ``most`` in a bin of the marks, and the first beyond it."""
    firsts = [0]  # The first sum of each bin.
    for mark in marks:
        firsts.append(int(mark.ceil()))
        firsts.append(int(mark.floor()) + 1)
    firsts.append(most + 1)
    begin, end = (min(max(first, 0), most + 1) for first in firsts[bin : bin + 2])
    return begin, end
