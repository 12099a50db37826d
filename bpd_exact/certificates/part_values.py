"""The values of one part of rule 8, found by the checker's own steps so as to measure its work.

The states are fixed in order. A *node* is what remains to be valued: a row of the *arrivals* in
unfixed states, and a row for each fixed state to which play may yet return (the *frontier*). Each
node has the weights of the rewards so far. docs/internals/certificates.md proves the method.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from flint import fmpq

from bpd_exact.model.system import ZERO, Row, System
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.elimination import leaving, substituted

Ratio: TypeAlias = tuple[int, int]
"""A numerator and a denominator in lowest terms. These hash far quicker than an fmpq."""

ValueWeights: TypeAlias = dict[Ratio, int]
Arrivals: TypeAlias = Mapping[int, fmpq]

MOST_BYTES = 1_500_000_000  # Of the checker's masks and tables. By default it keeps no more masks.
STEP_WORK = 6  # A step takes the checker about this many times as long as a sum of short numbers.
LONG_WEIGHT_BITS = 1 << 15  # A weight of this length doubles the time of a sum.
LONG_REWARD_BITS = 64  # So does a denominator of this length, up to a point.
MOST_REWARD_LENGTH = 10


class OutOfReach(Exception):
    """Rule 8 does not apply, or would take too much work."""


@dataclass
class Allowance:
    """What the search for one part's values may still spend."""

    steps: int  # A step gives one row to one node.
    sums: int  # A sum adds two short rewards. Long ones count as several.

    def take_steps(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise OutOfReach

    def take_sums(self, sums: int) -> None:
        self.sums -= sums
        if self.sums < 0:
            raise OutOfReach


@dataclass(slots=True)
class _Node:
    arrivals: Arrivals
    frontier: dict[int, Row]
    rewards: ValueWeights
    size: int = 0  # About how many bytes the checker takes for it, once it waits.


def ratio(number: fmpq) -> Ratio:
    return int(number.p), int(number.q)


def moves_key(moves: Arrivals) -> Hashable:
    return frozenset([(state, ratio(weight)) for state, weight in moves.items()])


def row_key(row: Row) -> Hashable:
    """The same for two rows exactly if they have the same reward and moves."""
    return ratio(row.reward), moves_key(row.moves)


class PartValues:
    """The search for the values of one part, which keeps account of the checker's ``work``.

    The states of ``part`` are fixed from the highest number down. A set of them is a bit mask. The
    only row of a state must weigh 1.
    """

    def __init__(self, part: System, allowance: Allowance) -> None:
        self.work = 0  # The checker's.
        self._rows = part.rows
        self._weights = part.options
        self._allowance = allowance
        self._cache: dict[Hashable, ValueWeights] = {}
        self._independent = functools.cache(self._independent_sets)
        self._bytes = len(part.rows) ** 2 // 15  # The masks: n / 2 bits each, 30 to 4 bytes.
        if self._bytes > MOST_BYTES:
            raise OutOfReach
        successors = [{target for row in rows for target in row.moves} for rows in part.rows]
        self._choosing = sum(1 << s for s, rows in enumerate(part.rows) if len(rows) > 1)
        self._last_source: dict[int, int] = {}  # Of the states that move to each, the last fixed.
        for state, targets in enumerate(successors):
            for target in targets:
                self._last_source.setdefault(target, state)
        self._reach = _reachable_masks(successors)

    def of(self, arrivals: Arrivals) -> ValueWeights:
        """The values of the arrivals, with weights in proportion to those of their policies."""
        bits = reversed(f"{self._ahead(arrivals):b}")
        total = math.prod(self._weights[state] for state, bit in enumerate(bits) if bit == "1")
        waiting: dict[int, dict[Hashable, _Node]] = defaultdict(dict)  # By the next state to fix.
        self._add(waiting, len(self._rows), _Node(arrivals, {}, {(0, 1): total}))
        while (state := max(waiting)) >= 0:
            for node in waiting.pop(state).values():
                check()
                for row in self._rows[state]:
                    self._add(waiting, state, self._fixed(node, state, row))
                self._bytes -= node.size
        (finished,) = waiting[-1].values()
        return finished.rewards

    def _ahead(self, states: Iterable[int]) -> int:
        """The mask of these states and of all that they can reach."""
        mask = 0
        for state in states:
            mask |= self._reach[state]
        return mask

    def _fixed(self, node: _Node, state: int, row: Row) -> _Node:
        """The node that is left once ``state`` takes ``row``."""
        self.work += STEP_WORK * (1 + len(node.frontier)) + len(node.arrivals)
        own = row
        for target in row.moves.keys() & node.frontier.keys():
            own = substituted(own, target, node.frontier[target])
        own = leaving(own, state)
        if state in own.moves:  # It pays for ever.
            raise OutOfReach
        left = substituted(Row(ZERO, node.arrivals, ZERO), state, own)
        ahead = self._ahead(left.moves)
        frontier = {}
        for other, known in (*node.frontier.items(), (state, own)):
            has_unfixed_source = self._last_source.get(other, state) < state
            if has_unfixed_source and (ahead >> other) & 1:
                frontier[other] = substituted(known, state, own)
        gained = {ratio(left.reward): row.copies}
        return _Node(left.moves, frontier, self._sums(node.rewards, gained, self._weights[state]))

    def _add(self, waiting: dict[int, dict[Hashable, _Node]], fixed: int, node: _Node) -> None:
        """Have the node wait for its next state, which has a number below ``fixed``."""
        arrivals, frontier, rewards = node.arrivals, node.frontier, node.rewards
        if len(arrivals) > 1 and not frontier and self._ahead(arrivals) & self._choosing:
            sets = self._independent(frozenset(arrivals))
            *others, arrivals = ({state: arrivals[state] for state in some} for some in sets)
            for other in others:
                values = self._remembered(other)
                rewards = self._sums(rewards, values, sum(values.values()))
        unfixed = self._ahead(arrivals) & ((1 << fixed) - 1)
        state = unfixed.bit_length() - 1
        key = object() if frontier else moves_key(arrivals)  # Nodes on a cycle are seldom equal.
        if key not in waiting[state]:
            waiting[state][key] = _Node(arrivals, frontier, {})
            if state >= 0:  # Paying in advance ends a hopeless search sooner.
                self._allowance.take_steps(len(self._rows[state]))
        held = waiting[state][key]
        for reward, weight in rewards.items():
            held.rewards[reward] = held.rewards.get(reward, 0) + weight
        size = _bytes_held(held)
        self._bytes += size - held.size
        held.size = size
        if self._bytes + 2 * held.size > MOST_BYTES:
            raise OutOfReach

    def _independent_sets(self, states: frozenset[int]) -> list[list[int]]:
        """The states, in sets that reach no common choice. The last reaches the most choices."""
        sets: list[tuple[int, list[int]]] = []  # Each with the mask of the choices that it reaches.
        for state in sorted(states):
            mask = self._reach[state] & self._choosing
            joined = [state]
            apart = []
            for choices, members in sets:
                if choices & mask or choices == mask:  # Those that reach no choice stay together.
                    joined += members
                else:
                    apart.append((choices, members))
            sets = [*apart, (self._ahead(joined) & self._choosing, joined)]
        sets.sort(key=lambda pair: pair[0].bit_count())
        return [members for _, members in sets]

    def _remembered(self, arrivals: Arrivals) -> ValueWeights:
        """The values of the arrivals, found once for all multiples of them."""
        scale = arrivals[min(arrivals)]
        scaled = {state: weight / scale for state, weight in arrivals.items()}
        key = moves_key(scaled)
        if key not in self._cache:
            self._cache[key] = self.of(scaled)
        self.work += STEP_WORK + len(self._cache[key])
        return {ratio(scale * fmpq(*value)): w for value, w in self._cache[key].items()}

    def _sums(self, rewards: ValueWeights, gains: ValueWeights, total: int) -> ValueWeights:
        """Each reward plus each gain. A gain takes its weight's share of ``total``."""
        (_, denominator), weight = next(reversed(rewards.items()))  # The last stands for all.
        length = min(1 + denominator.bit_length() // LONG_REWARD_BITS, MOST_REWARD_LENGTH)
        count = len(rewards) * len(gains)
        self._allowance.take_sums(count * length)
        self.work += count * (length + weight.bit_length() // LONG_WEIGHT_BITS)
        sums: ValueWeights = {}
        for (p, q), share in gains.items():
            for (numerator, denominator), weight in rewards.items():
                if p:
                    numerator, denominator = numerator * q + p * denominator, denominator * q
                    common = math.gcd(numerator, denominator)
                    numerator, denominator = numerator // common, denominator // common
                value = numerator, denominator
                sums[value] = sums.get(value, 0) + weight // total * share
        return sums


def _reachable_masks(successors: list[set[int]]) -> list[int]:
    """For each state, the mask of itself and of all that it can reach."""
    masks = [1 << state for state in range(len(successors))]
    states = list(range(len(successors)))
    growing = True
    while growing:
        growing = False
        for state in states:
            check()
            before = masks[state]
            for target in successors[state]:
                masks[state] |= masks[target]
            growing |= masks[state] != before
        states.reverse()
    return masks


def _bytes_held(node: _Node) -> int:
    """About how many bytes the checker takes for this node."""
    (numerator, denominator), weight = next(reversed(node.rewards.items()))
    bits = numerator.bit_length() + denominator.bit_length() + weight.bit_length()
    terms = len(node.arrivals) + sum(len(row.moves) + 1 for row in node.frontier.values())
    return 500 + 300 * terms + len(node.rewards) * (250 + bits // 7)
