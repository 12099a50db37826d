"""Deterministic models: a policy is a path that stops or runs into a cycle, and needs no matrix."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.interface import Method, Question
from bpd_exact.engine.methods.bitsets import Bitset, bitset, edges_of
from bpd_exact.engine.methods.trees import ExactSearch
from bpd_exact.model.system import ONE, ZERO, Row, System, SystemValue

# Beyond this many states, the best and worst values cost more than the pruning they bring.
SOLVED_STATES = 400
MOST_BANDS = 256  # Each has a bitset, so more would make memory grow as the square of the states.


class Visit(NamedTuple):
    """The path's arrival at a state: from there on, a value x adds up to paid + discount * x."""

    state: int
    paid: fmpq
    discount: fmpq
    closing: int | None  # The bin of every path that cycles back to here, if they share one.
    mark: Hashable  # paid and discount, in a form that hashes quickly.


class PathPrefix(NamedTuple):
    """The beginning of a path, with the bins that its continuations may end in."""

    span: Span
    visits: tuple[Visit, ...] = ()  # Those that the path may still return to, then the present one.
    free: Bitset = 0  # The unvisited states that it may still reach.


class _Band(NamedTuple):
    """Some ``states`` that have a row which ends the episode for a reward in this range."""

    least: fmpq
    greatest: fmpq
    states: Bitset


class Paths(ExactSearch[PathPrefix]):
    """Follow each path from the start. Paths that face the same future are counted once."""

    id = "paths"
    name = "deterministic paths"
    merging = True

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if question.deterministic:
            yield cls(question, question.bins(thresholds))

    def __init__(self, question: Question, bins: Bins) -> None:
        system = question.system
        super().__init__(system, bins, question.memo)
        self._forward, self._backward = edges_of(system.rows)
        # A state's value is an average of reward / stop over the rows that its path takes.
        # A row that cannot stop has rate 0 if it pays nothing, and otherwise an infinite one.
        moving = [row for rows in system.rows for row in rows if row.moves]
        rates = [row.reward / row.stop for row in moving if row.stop]
        if any(not row.stop and not row.reward for row in moving):
            rates.append(ZERO)
        self._rates = [min(rates), max(rates)] if rates else []
        gains = {row.reward > 0 for row in moving if row.reward and not row.stop}
        self._infinite_bins = [bins.last if gain else 0 for gain in gains]
        self._exits = _exit_bands(system)
        self._extremes = []  # The worst and the best value of each state, if they are known.
        if len(system.rows) <= SOLVED_STATES:
            self._extremes = [question.worst.values, question.best.values]

    def root(self) -> PathPrefix:
        every_state = (1 << len(self.system.rows)) - 1
        return self._step((), every_state, ZERO, ONE, self.system.start)

    def span(self, node: PathPrefix) -> Span:
        return node.span

    def branch(self, node: PathPrefix) -> int:
        return node.visits[-1].state

    def child(self, node: PathPrefix, state: int, action: int) -> PathPrefix:
        here = node.visits[-1]
        row = self.system.rows[state][action]
        return self._step(node.visits, node.free, here.paid, here.discount, row)

    def key(self, node: PathPrefix) -> Hashable:
        *earlier, here = node.visits
        returns = frozenset(
            (visit.state, visit.mark if visit.closing is None else visit.closing)
            for visit in earlier
        )
        return here.state, here.mark, node.free, returns

    def _step(
        self, visits: tuple[Visit, ...], free: Bitset, paid: fmpq, discount: fmpq, row: Row
    ) -> PathPrefix:
        """The prefix after one more row, given what it had ``paid`` and its ``discount`` before."""
        paid = paid + discount * row.reward
        if not row.moves:
            return _ending_in(self.bins.of(paid))
        ((state, weight),) = row.moves.items()
        discount = discount * weight
        if not (free >> state) & 1:  # The path has been in this state before.
            earlier = next(visit for visit in visits if visit.state == state)
            return _ending_in(self._bin_of_cycle(earlier, paid, discount))

        def bins_if_worth(values: Sequence[SystemValue]) -> list[int]:
            """The bin of the whole path, for each value that it may have from this state on."""
            return [self.bins.of(None if x is None else paid + discount * x) for x in values]

        low, high = 0, self.bins.last
        if self._extremes:
            low, high = bins_if_worth([values[state] for values in self._extremes])
            if low == high:
                return _ending_in(low)
        free ^= 1 << state
        # If the last state led to no other free one, then leaving it cuts none off.
        if not visits or self._forward.of(visits[-1].state) & free:
            free = self._forward.reached(self._forward.of(state), free)
        region = free | (1 << state)
        cycles = bins_if_worth(self._rates) + self._infinite_bins
        possible = cycles + bins_if_worth(self._extreme_exits(region))
        closing = cycles[0] if len(set(cycles)) == 1 else None
        mark = paid.p, paid.q, discount.p, discount.q
        here = Visit(state, paid, discount, closing, mark)
        returnable = [visit for visit in visits if self._backward.of(visit.state) & region]
        span = max(low, min(possible)), min(high, max(possible))
        return PathPrefix(span, (*returnable, here), free)

    def _extreme_exits(self, region: Bitset) -> list[fmpq]:
        """Bounds on what the rows that end the episode pay in a region, if it has any."""
        bands = [band for band in self._exits if band.states & region]
        return [bands[0].least, bands[-1].greatest] if bands else []

    def _bin_of_cycle(self, earlier: Visit, paid: fmpq, discount: fmpq) -> int:
        """The bin of the path that has come back to an earlier state and repeats the cycle."""
        if earlier.closing is not None:
            return earlier.closing
        return self.bins.of(cycle_value(earlier.paid, earlier.discount, paid, discount))


def cycle_value(paid_then: fmpq, discount_then: fmpq, paid: fmpq, discount: fmpq) -> SystemValue:
    """The value of a path that has come back to a state, and repeats that cycle for ever.

    The arguments are what it had paid, and its discount, on the first arrival and on the second.
    """
    if paid == paid_then:
        return paid
    if discount == discount_then:  # Laps are not discounted, so their pay adds up for ever.
        return None
    return paid_then + (paid - paid_then) / (1 - discount / discount_then)


def _ending_in(bin: int) -> PathPrefix:
    return PathPrefix((bin, bin))


def _exit_bands(system: System) -> list[_Band]:
    """The rows that end the episode, in rising bands of reward. A few rewards get a band each."""
    states_paying = defaultdict(set)
    for state, rows in enumerate(system.rows):
        for row in rows:
            if not row.moves:
                states_paying[row.reward].add(state)
    rewards = sorted(states_paying)
    width = max(math.ceil(len(rewards) / MOST_BANDS), 1)
    bands = []
    for first in range(0, len(rewards), width):
        inside = rewards[first : first + width]
        states = set().union(*(states_paying[reward] for reward in inside))
        bands.append(_Band(inside[0], inside[-1], bitset(states)))
    return bands
