"""Sweep for the policies that tie at a threshold where only the graph matters.

They are those that reach no slack row; see ``reachability.py``. A node records which unfixed states
the start and each frontier state lead to, or that a frontier state leads to a slack row.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from flint import fmpq

from bpd_exact.engine.bins import EQUAL, Bins, Tally
from bpd_exact.engine.interface import FEW_POLICIES, Method, Question, Wanted
from bpd_exact.engine.members import Members
from bpd_exact.engine.methods.frontier.codes import SLACK
from bpd_exact.engine.methods.frontier.lengths import lengths_of
from bpd_exact.engine.methods.frontier.order import GROWTH, Slots, narrow_orders, undirected
from bpd_exact.engine.methods.frontier.sweep import FrontierSweep
from bpd_exact.engine.methods.reachability import Ties, safe_actions, ties_at
from bpd_exact.engine.methods.residues import residues
from bpd_exact.model.loops import approach

START = -1  # Stands for the start, as one more state.
MASK_BITS = 31  # The most unfixed states, and the most slots, that a mask can hold.
PILOTS = 4  # The narrowest orders that are tried.
QUICK = 3.0  # Seconds. Another pilot might take longer than such a sweep.

Choices: TypeAlias = dict[int, dict[frozenset[int] | None, list[int]]]
"""For each state, its rows by the states that they lead to; see ``_choices``."""


class Fixing(NamedTuple):
    """How to fix one state. Its actions are grouped by where they lead."""

    bit: int  # The state's own, in masks, or 0 if no fixed state leads there.
    slot: int  # For its mask, or -1 if no unfixed state leads there.
    dropped: int  # The slots that are not needed afterwards, as a mask.
    choices: list[tuple[int, int]]  # The unfixed states and the slots led to, as masks.
    state: int
    picks: list[list[int]]  # The rows of each choice.


class TieSweep(FrontierSweep):
    """The frontier sweep that counts the partial policies of the swept states that tie."""

    id = "tie-sweep"
    name = "frontier sweep of ties"
    columns = 1

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if lengths_of(question):  # The sweep of paths applies, and has fewer nodes.
            return
        for ties in ties_at(question, thresholds):
            usable: list[TieSweep] = []
            for sweep in cls._narrowest_first(ties)[:PILOTS]:
                sweep.forecast(sweep._swept, question.memory)
                if sweep.may_fit:
                    usable.append(sweep)
                    if sweep.seconds <= QUICK:
                        break
            if usable:
                yield min(usable, key=lambda sweep: sweep.seconds)

    @classmethod
    def _narrowest_first(cls, ties: Ties) -> list["TieSweep"]:
        """A sweep for each of some orders of the states, if its masks fit in their words."""
        choices = _choices(ties)
        successors = {state: _successors(own) for state, own in choices.items()}
        graph = undirected(choices, ((s, t) for s in choices for t in successors[s]))
        sweeps = [cls(ties, choices, order) for order in narrow_orders(graph, successors)]
        fitting = [sweep for sweep in sweeps if max(sweep._bits, sweep._slots) <= MASK_BITS]
        return sorted(fitting, key=lambda sweep: sum(GROWTH**width for width in sweep.widths))

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        if wanted.weights.distinct <= FEW_POLICIES:
            return None
        if len(wanted.thresholds) > 1:
            return None
        sweep = cls.offer_for_all(question, wanted.thresholds)
        if sweep is None or wanted.bin not in (EQUAL, sweep.side):
            return None
        from bpd_exact.engine.diagrams.diagram import ComplementMembers, DiagramMembers
        from bpd_exact.engine.methods.frontier.diagrams import tie_diagram

        arcs = [[(fixing.state, picks) for picks in fixing.picks] for fixing in sweep.fixings]
        diagram = tie_diagram(sweep, arcs, sweep.first != SLACK, question.memory)
        if wanted.bin == EQUAL:
            return DiagramMembers(diagram, wanted.weights)
        return ComplementMembers(diagram, wanted.weights)

    def __init__(self, ties: Ties, choices: Choices, order: list[int]) -> None:
        self.bins, self.side = Bins([ties.tau], 0), ties.side
        self._policies, self._rows = ties.system.policies, ties.system.rows
        order = [state for state in order if state != START]
        options = ties.system.options
        self._swept = math.prod(options[state] for state in order)  # Their partial policies.
        place = {state: i for i, state in enumerate(order)}
        last_source = {target: state for state in order for target in _successors(choices[state])}

        # An unfixed state has a bit while a fixed one leads to it. A fixed state has a slot, for
        # its mask, while an unfixed one leads to it. Slot 0 is the start's.
        bits, slots = Slots(), Slots(reserved=1)
        (first,) = choices[START]
        self.first = SLACK if first is None else sum(1 << bits.take(t) for t in sorted(first))
        self.fixings, self.widths = [], []
        for i, state in enumerate(order):
            targets = sorted(_successors(choices[state]))
            later = {t: 1 << bits.take(t) for t in targets if place[t] > i}
            earlier = {t: 1 << slots.of[t] for t in targets if place[t] < i}
            masks = [_masks(some, later, earlier) for some in choices[state]]
            bit = 1 << bits.release(state) if state in bits.of else 0
            dropped = sum(1 << slots.release(t) for t in earlier if last_source[t] == state)
            entered_later = state in last_source and place[last_source[state]] > i
            slot = slots.take(state) if entered_later else -1
            picks = list(choices[state].values())
            self.fixings.append(Fixing(bit, slot, dropped, masks, state, picks))
            self.widths.append((len(bits.of) + 2 * len(slots.of)) / 3)
        self.children = 2 * sum(len(choices[state]) for state in order) / max(len(order), 1)
        self._bits, self._slots = bits.size, slots.size

    def layers(
        self,
        primes: Sequence[int],
        memory: int,
        totals: list[list[int]],
        trace: list[Any] | None = None,
    ) -> Iterator[int]:
        import numpy as np

        from bpd_exact.engine.methods.frontier.kernels import fix_state
        from bpd_exact.engine.methods.frontier.layers import Layers

        key = np.array([self.first] + [0] * (self._slots - 1), np.uint32)
        layers = Layers(key, primes, 1, memory)
        for bit, slot, dropped, choices, state, picks in self.fixings:
            copies = [sum(self._rows[state][pick].copies for pick in some) for some in picks]
            weights = np.array(residues(copies, primes), np.uint32)
            yield layers.advance(
                fix_state,
                bit,
                slot,
                dropped,
                np.array(choices, np.int64),
                weights,
                layers.children(len(picks), trace),
            )
        if layers.layer.size[0] and self.first != SLACK:  # At most one node is left.
            totals += ([count] for count in layers.layer.counts[0].tolist())
        else:
            totals += ([0] for _ in primes)

    def tally(self, results: Mapping[int, list[int]]) -> Tally:
        found = self.numbers(results)
        if not found:
            return Counter()
        equal = self._policies // self._swept * found[0]
        return Counter({(EQUAL, EQUAL): equal, (self.side, self.side): self._policies - equal})


def _successors(choices: Iterable[frozenset[int] | None]) -> set[int]:
    return {target for targets in choices if targets for target in targets}


def _masks(
    targets: frozenset[int] | None, bits: Mapping[int, int], slots: Mapping[int, int]
) -> tuple[int, int]:
    """The unfixed states and the slots that a choice leads to, given the mask of each."""
    if targets is None:
        return SLACK, 0
    return sum(bits.get(t, 0) for t in targets), sum(slots.get(t, 0) for t in targets)


def _choices(ties: Ties) -> Choices:
    """The states that matter, with their actions by the others that those lead to.

    None stands for an action after which a slack row is reached whatever the policy.
    """
    system, safe = ties.system, safe_actions(ties.system)
    if not system.start.moves.keys() <= safe.keys():
        return {START: {None: []}}
    reached = system.reached(safe.__getitem__)
    risky = [state for state, some in reached.items() if len(some) < len(system.rows[state])]
    kept = {*risky, *approach(system.rows, reached, risky)}
    choices: Choices = {state: {} for state in sorted(kept)}
    for state, groups in choices.items():
        for action, row in enumerate(system.rows[state]):
            targets = frozenset(kept.intersection(row.moves) - {state})
            groups.setdefault(targets if action in safe[state] else None, []).append(action)
    return choices | {START: {frozenset(kept & system.start.moves.keys()): []}}
