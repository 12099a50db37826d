"""The tree of witnesses for one threshold. Its search shares no code with the counting engine.

A box is a leaf if its best value is below tau, its worst is above, or both equal tau. Any other
box is split in two. Floats go first, and exact policy iteration settles what they cannot.
When room or time runs out, the boxes that are left may become open leaves.

A box has two *extremes*. Number 0 is its best value, and 1 the best value of the negated model.
"""

import functools
import heapq
import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from bpd_exact.certificates.guesses import Guess, Guesser
from bpd_exact.certificates.limits import ProofCost
from bpd_exact.certificates.lines import line_of
from bpd_exact.certificates.question import ProofQuestion
from bpd_exact.certificates.witnesses import UpperBound, Witness
from bpd_exact.model.loops import Actions, every_action
from bpd_exact.model.system import ZERO, Row
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import Stopped, check, current, now
from bpd_exact.runtime.tree_size import sampled_levels
from bpd_exact.solving.floats import Flags, Floats
from bpd_exact.solving.policy_iteration import DENSE_STATES

VERDICTS = "below", "above"  # What a bound on each extreme proves.
SIGNS = 1, -1  # What turns each extreme's values into the model's.
BATCH_ACTIONS = 1 << 15  # About how many actions the boxes of one batch have together.
SMALLEST_BATCH, LARGEST_BATCH = 8, 256  # In boxes.


class Decision(NamedTuple):
    """A box's line in the file, with the verdict of a leaf or the two branches of a split."""

    line: str
    verdict: str | None = None
    branches: Sequence["BoxNode"] = ()


OPEN = Decision(line_of("open", None, None), "undecided")


@dataclass(slots=True)
class BoxNode:
    """A box of policies, at its place in the tree."""

    allowed: Flags  # For each action of each state.
    weight: int
    hint: Floats  # The values of the box that this one was cut from.
    decision: Decision | None = None


class WitnessTree:
    """The tree of splits and witnesses for one threshold.

    Its boxes are decided in batches, when a forecast, ``grow`` or ``lines`` first comes to them.
    """

    def __init__(self, question: ProofQuestion) -> None:
        system, gamma, tau = question.system, question.gamma, question.tau
        self.bounds = UpperBound(system, gamma, tau), UpperBound(system.negated(), gamma, -tau)
        self.weights = {"below": 0, "equal": 0, "above": 0, "undecided": 0}  # Of the lines given.
        self._question = question
        self._system = system
        self._guesser = guesser = Guesser(system, gamma, tau)
        self._first: list[int] = guesser.first.tolist()
        self._batch = min(max(BATCH_ACTIONS // guesser.actions, SMALLEST_BATCH), LARGEST_BATCH)
        # The bytes left for lines other than open leaves, or None if no leaf may be left open.
        self._room: float | None = None
        everything = np.ones(guesser.actions, bool)
        self._root = BoxNode(everything, question.weight, np.zeros((2, guesser.states)))

    def is_leaf(self) -> bool:
        """Whether one witness settles all policies."""
        (decision,) = self._decisions([self._root])
        return not decision.branches

    def extremes_at_tau(self) -> Iterator[tuple[int, dict[int, fmpq]]]:
        """Each extreme of all policies that is exactly tau, with its best values."""
        (guess,) = self._guesses([self._root])
        for extreme, bound in enumerate(self.bounds):
            if guess.gaps[extreme] == 0:
                best = bound.best(every_action(self._system.rows), guess.picks[extreme].tolist())
                if best and bound.at_start(Witness.of(best)) == bound.tau:
                    yield extreme, best

    def forecast(self, seed: int) -> Iterator[ProofCost]:
        """Estimate the bytes and seconds of each level, from a random sample of its boxes."""

        def expand(level: Sequence[BoxNode]) -> tuple[list[BoxNode], ProofCost]:
            began = now()
            decisions = self._decisions(level)
            size = sum(len(decision.line) + 1 for decision in decisions)
            branches = [branch for decision in decisions for branch in decision.branches]
            return branches, ProofCost(size, now() - began)

        for times, cost in sampled_levels([self._root], expand, self._batch, random.Random(seed)):
            yield ProofCost(times * cost.size, times * cost.seconds)

    def grow(self, room: float) -> None:
        """Decide the heaviest boxes first, until the time or ``room`` bytes run out."""
        self._room = room
        serial = itertools.count()
        heap = [(0, next(serial), self._root)]
        while heap:
            batch = [heapq.heappop(heap)[2] for _ in range(min(len(heap), self._batch))]
            for branch, decision in zip(batch, self._affordable(batch), strict=True):
                branch.decision = decision
                for child in decision.branches:
                    heapq.heappush(heap, (-child.weight, next(serial), child))

    def lines(self, room: float | None = None) -> Iterator[str]:
        """The tree's lines in preorder. ``weights`` is complete once they are exhausted.

        Given ``room``, the tree ends in open leaves when the time or so many bytes run out.
        """
        self._room = room
        pending: list[BoxNode | str] = [self._root]  # In preorder, from last to first.
        while pending:
            item = pending[-1]
            if isinstance(item, str):
                pending.pop()
                yield item
            else:
                self._decide_next_batch(pending)

    def _decide_next_batch(self, pending: list[BoxNode | str]) -> None:
        """Replace each of the next few branches by its line, followed by its own branches."""
        taken: list[BoxNode | str] = []
        batch: list[BoxNode] = []
        while pending and len(batch) < self._batch:
            item = pending.pop()
            taken.append(item)
            if isinstance(item, BoxNode):
                batch.append(item)
        decisions = self._affordable(batch)
        for item in reversed(taken):
            if isinstance(item, str):
                pending.append(item)
                continue
            line, verdict, branches = decisions.pop()
            item.decision = None  # Or the root would keep the whole tree in memory.
            pending += [*reversed(branches), line]
            if verdict:
                self.weights[verdict] += item.weight

    def _affordable(self, batch: Sequence[BoxNode]) -> list[Decision]:
        """Decide the branches, with open leaves in the place of those past a limit."""
        if self._room is None:
            return self._decisions(batch)
        decisions = [OPEN] * len(batch)
        if self._room < 0:
            return decisions
        try:
            wanted = self._decisions(batch)
        except Stopped:
            if current().reason:  # Ctrl-C, and not the time limit.
                raise
            self._room = -1
            return decisions
        for i, decision in enumerate(wanted):
            # The line takes the place of an open leaf, and each of its branches needs one.
            more_open_leaves = len(decision.branches) - 1
            self._room -= len(decision.line) + 1 + more_open_leaves * (len(OPEN.line) + 1)
            if self._room < 0:
                break
            decisions[i] = decision
        return decisions

    def _guesses(self, batch: Sequence[BoxNode]) -> list[Guess]:
        masks = np.stack([branch.allowed for branch in batch])
        hints = np.stack([branch.hint for branch in batch], axis=1)
        guess_all = functools.partial(self._guesser.guess, masks, hints)
        if self._guesser.states > DENSE_STATES:
            return in_thread(guess_all)  # One sparse solve may be long, and cannot be interrupted.
        return guess_all()

    def _decisions(self, batch: Sequence[BoxNode]) -> list[Decision]:
        """Decide the branches, reusing what the forecast or the growth decided."""
        fresh = [branch for branch in batch if branch.decision is None]
        if fresh:
            for branch, guess in zip(fresh, self._guesses(fresh), strict=True):
                check()
                branch.decision = self._decide(branch, guess)
        return [branch.decision for branch in batch if branch.decision]

    def _decide(self, branch: BoxNode, guess: Guess) -> Decision:
        """Split the box or find its witness as floats suggest, and else solve it exactly."""
        straddles_tau = max(guess.gaps) < 0
        if guess.state is not None and straddles_tau:
            return self._split_as_guessed(branch, guess, guess.state)
        reached = self._reached(branch)
        for extreme, gap in enumerate(guess.gaps):
            if gap > 0:
                values = guess.values[extreme].tolist()
                witness = self.bounds[extreme].rounded(reached, values, gap, self._guesser.exponent)
                if witness:
                    return _leaf(extreme, witness)
        return self._decide_exactly(branch, guess, reached)

    def _decide_exactly(self, branch: BoxNode, guess: Guess, reached: Actions) -> Decision:
        """Split the box or find its witness, from its exact extreme values."""
        bests = {}  # By extreme.
        gaps = {}
        for extreme, bound in enumerate(self.bounds):
            if guess.state is not None and guess.gaps[extreme] < 0:
                continue  # This extreme is plainly past tau, and so can prove nothing.
            best = bound.best(reached, guess.picks[extreme].tolist())
            if best is None:
                continue
            gap = bound.tau - _value(self._system.start, best)
            if gap > 0:
                short = bound.rounded(reached, best, gap, exponent=0)
                return _leaf(extreme, short or bound.exact(reached, best))
            bests[extreme], gaps[extreme] = best, gap
        if gaps == {0: 0, 1: 0}:
            # The best and worst values then agree in every reached state: one vector bounds both.
            upper, lower = self.bounds
            lower.exact(reached, {s: -value for s, value in bests[0].items()})  # Raises if not.
            return Decision(upper.exact(reached, bests[0]).line("equal"), "equal")
        if guess.state is not None:
            return self._split_as_guessed(branch, guess, guess.state)
        state, merits = self._first_real_choice(reached, bests)
        return self._split(branch, guess, state, merits)

    def _reached(self, branch: BoxNode) -> Actions:
        """The states that the box can reach, nearest first, each with its allowed actions."""
        allowed = branch.allowed.tolist()
        rows = self._system.rows

        def actions(state: int) -> list[int]:
            first = self._first[state]
            return [action for action in range(len(rows[state])) if allowed[first + action]]

        return self._system.reached(actions)

    def _first_real_choice(
        self, reached: Actions, bests: Mapping[int, Mapping[int, fmpq]]
    ) -> tuple[int, dict[int, fmpq]]:
        """The nearest state whose actions differ in value, with those values as their merits.

        Failing that, it is the nearest state with several actions.
        """
        choices = {state: actions for state, actions in reached.items() if len(actions) > 1}
        for state, actions in choices.items():
            for extreme, best in bests.items():
                rows = self.bounds[extreme].system.rows[state]
                merits = {action: _value(rows[action], best) for action in actions}
                if len(set(merits.values())) > 1:
                    return state, merits
        state, actions = next(iter(choices.items()))
        return state, dict.fromkeys(actions, ZERO)

    def _split_as_guessed(self, branch: BoxNode, guess: Guess, state: int) -> Decision:
        own = slice(self._first[state], self._first[state] + len(self._system.rows[state]))
        allowed = branch.allowed[own].tolist()
        merits = {a: merit for a, merit in enumerate(guess.merits[own].tolist()) if allowed[a]}
        return self._split(branch, guess, state, merits)

    def _split(
        self, branch: BoxNode, guess: Guess, state: int, merits: Mapping[int, Any]
    ) -> Decision:
        """Cut the state's actions in two, at the widest gap between their merits."""
        order = sorted(merits, key=merits.__getitem__)
        cut = max(range(1, len(order)), key=lambda i: merits[order[i]] - merits[order[i - 1]])
        halves = sorted([sorted(order[:cut]), sorted(order[cut:])])
        rows = self._system.rows[state]
        elsewhere = branch.weight // sum(rows[action].copies for action in order)
        branches = []
        for kept, dropped in halves, halves[::-1]:
            allowed = branch.allowed.copy()
            for action in dropped:
                allowed[self._first[state] + action] = False
            weight = elsewhere * sum(rows[action].copies for action in kept)
            branches.append(BoxNode(allowed, weight, guess.values))
        return Decision(line_of("split", self._question.in_file[state], halves), branches=branches)


def _leaf(extreme: int, witness: Witness) -> Decision:
    return Decision(witness.line(VERDICTS[extreme], SIGNS[extreme]), VERDICTS[extreme])


def _value(row: Row, values: Mapping[int, fmpq]) -> fmpq:
    return sum((weight * values[state] for state, weight in row.moves.items()), row.reward)
