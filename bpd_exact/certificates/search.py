"""The tree of boxes for one threshold. Its search shares no code with the counting engine.

A box is a leaf if its best value is below tau, its worst is above, or both equal tau. Any other
box is split in two. Floats go first, and exact policy iteration settles what they cannot.
When room or time runs out, the boxes that are left may become open leaves.
"""

import functools
import heapq
import itertools
import json
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpz

from bpd_exact.certificates.guesses import Floats, Guess, Guesser, Mask
from bpd_exact.certificates.witnesses import UpperBound, Witness
from bpd_exact.model.loops import Actions, every_action
from bpd_exact.model.system import ZERO, System
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import Stopped, check, current
from bpd_exact.solving.policy_iteration import DENSE_STATES

VERDICTS, SIGNS = ("below", "above"), (1, -1)  # What each side's bound proves, and its sign.


class Step(NamedTuple):
    """What becomes of a box: its line in the file, and its verdict or its parts."""

    line: str
    verdict: str | None = None
    parts: Sequence["Box"] = ()


def line_of(*items: Any) -> str:
    """Compact JSON. FLINT prints integers of any length, which json and str do not."""

    def text(item: Any) -> str:
        if isinstance(item, dict):
            return "{" + ",".join(f'"{key}":{text(value)}' for key, value in item.items()) + "}"
        if isinstance(item, list):
            return line_of(*item)
        return str(fmpz(item)) if type(item) is int else json.dumps(item)

    return f"[{','.join(map(text, items))}]"


OPEN = Step(line_of("open", None, None), "undecided")


@dataclass(slots=True)
class Box:
    allowed: Mask
    policies: int  # Their weight, under a prior.
    hint: Floats  # The values of the box that this one was cut from.
    step: Step | None = None


class Tree:
    def __init__(self, whole: System, gamma: fmpq, tau: fmpq) -> None:
        self.gamma, self.tau, self.live = gamma, tau, sorted(whole.reachable())
        self.system = system = whole.on(self.live)
        self.bounds = UpperBound(system, gamma, tau), UpperBound(system.negated(), gamma, -tau)
        self.guesser = guesser = Guesser(system, gamma, tau)
        self.first: list[int] = guesser.first.tolist()
        self.batch = min(max(2**15 // guesser.actions, 8), 256)
        self.counts = {"below": 0, "equal": 0, "above": 0, "undecided": 0}
        self.room: float | None = None  # Bytes for more than open leaves. None allows no such leaf.
        self.root = Box(
            np.ones(guesser.actions, bool), whole.policies, np.zeros((2, guesser.states))
        )

    def is_leaf(self) -> bool:
        return not self._steps([self.root])[0].parts

    def extremes_at_tau(self) -> Iterator[tuple[int, dict[int, fmpq]]]:
        """Each side whose best values start exactly at tau, with those values."""
        (guess,) = self._guesses([self.root])
        for side, bound in enumerate(self.bounds):
            if guess.gaps[side] == 0:
                best = bound.best(every_action(self.system.rows), guess.picks[side].tolist())
                if best and bound.at_start(Witness.of(best)) == bound.tau:
                    yield side, best

    def forecast(self, seed: int) -> Iterator[tuple[float, float]]:
        """Estimate the bytes and seconds of each depth, from a random sample of its boxes.

        This is Knuth's estimate of the size of a tree, with many probes walking down together.
        """
        level = [self.root]
        weight, chance = 1.0, random.Random(seed)
        while level:
            began = time.monotonic()
            steps = self._steps(level)
            size = sum(len(step.line) + 1 for step in steps)
            yield weight * size, weight * (time.monotonic() - began)
            level = [part for step in steps for part in step.parts]
            if len(level) > self.batch:
                weight *= len(level) / self.batch
                level = chance.sample(level, self.batch)

    def grow(self, room: float) -> None:
        """Decide the largest boxes first, until the time or ``room`` bytes run out."""
        self.room, serial = room, itertools.count()
        heap = [(0, next(serial), self.root)]
        while heap:
            boxes = [heapq.heappop(heap)[2] for _ in range(min(len(heap), self.batch))]
            for box, step in zip(boxes, self._affordable(boxes), strict=True):
                box.step = step
                for part in step.parts:
                    heapq.heappush(heap, (-part.policies, next(serial), part))

    def lines(self, room: float | None = None) -> Iterator[str]:
        """The tree in preorder. ``counts`` is complete once this is exhausted.

        Given ``room``, it ends in open leaves when the time or so many bytes run out.
        """
        self.room = room
        pending: list[Box | str] = [self.root]  # In preorder, from last to first.
        while pending:
            taken: list[Box | str] = []
            boxes: list[Box] = []
            while pending and len(boxes) < self.batch:
                taken.append(item := pending.pop())
                if isinstance(item, Box):
                    boxes.append(item)
            steps = self._affordable(boxes)
            for item in reversed(taken):
                if isinstance(item, str):
                    pending.append(item)
                    continue
                line, verdict, parts = steps.pop()
                item.step = None  # Or the root would keep the whole tree in memory.
                pending += [*reversed(parts), line]
                if verdict:
                    self.counts[verdict] += item.policies
            while pending and isinstance(item := pending[-1], str):
                pending.pop()
                yield item

    def _affordable(self, boxes: Sequence[Box]) -> list[Step]:
        """The steps of the boxes, with open leaves in the place of those past a limit."""
        if self.room is None:
            return self._steps(boxes)
        steps = [OPEN] * len(boxes)
        try:
            for i, step in enumerate(self._steps(boxes) if self.room >= 0 else ()):
                self.room -= len(step.line) + 1 + (len(step.parts) - 1) * (len(OPEN.line) + 1)
                if self.room < 0:
                    break
                steps[i] = step
        except Stopped:
            if current().reason:
                raise
            self.room = -1
        return steps

    def _guesses(self, boxes: Sequence[Box]) -> list[Guess]:
        masks = np.stack([box.allowed for box in boxes])
        hints = np.stack([box.hint for box in boxes], axis=1)
        guess_all = functools.partial(self.guesser.guess, masks, hints)
        return in_thread(guess_all) if self.guesser.states > DENSE_STATES else guess_all()

    def _steps(self, boxes: Sequence[Box]) -> list[Step]:
        """Decide the boxes, reusing what the forecast decided."""
        if fresh := [box for box in boxes if box.step is None]:
            for box, guess in zip(fresh, self._guesses(fresh), strict=True):
                check()
                box.step = self._decide(box, guess)
        return [box.step for box in boxes if box.step]

    def _decide(self, box: Box, guess: Guess) -> Step:
        if guess.state is not None and max(guess.gaps) < 0:
            return self._split_as_guessed(box, guess, guess.state)
        reached = self._reached(box)
        for side, gap in enumerate(guess.gaps):
            values = guess.values[side].tolist()
            if gap > 0 and (
                witness := self.bounds[side].rounded(reached, values, gap, self.guesser.exponent)
            ):
                return self._leaf(side, witness)
        return self._decide_exactly(box, guess, reached)

    def _decide_exactly(self, box: Box, guess: Guess, reached: Actions) -> Step:
        bests, gaps = {}, {}
        for side, bound in enumerate(self.bounds):
            if guess.state is not None and guess.gaps[side] < 0:
                continue  # Plainly past tau, so this side can prove nothing.
            best = bound.best(reached, guess.picks[side].tolist())
            if best is None:
                continue
            start = sum((p * best[s] for s, p in self.system.start.moves.items()), ZERO)
            bests[side], gaps[side] = best, bound.tau - start
            if gaps[side] > 0:
                short = bound.rounded(reached, best, gaps[side], 0)
                return self._leaf(side, short or bound.exact(reached, best))
        if list(gaps.values()) == [0, 0]:
            # The best and worst values then agree in every reached state: one vector bounds both.
            self.bounds[1].exact(reached, {s: -value for s, value in bests[0].items()})
            return Step(self.bounds[0].exact(reached, bests[0]).line("equal"), "equal")
        if guess.state is not None:
            return self._split_as_guessed(box, guess, guess.state)
        return self._split(box, guess, *self._first_real_choice(reached, bests))

    def _leaf(self, side: int, witness: Witness) -> Step:
        return Step(witness.line(VERDICTS[side], SIGNS[side]), VERDICTS[side])

    def _reached(self, box: Box) -> Actions:
        """The states that the box can reach, nearest first, each with its allowed actions."""
        allowed, rows, first = box.allowed.tolist(), self.system.rows, self.first
        return self.system.reached(
            lambda state: [a for a in range(len(rows[state])) if allowed[first[state] + a]]
        )

    def _first_real_choice(
        self, reached: Actions, bests: Mapping[int, Mapping[int, fmpq]]
    ) -> tuple[int, dict[int, fmpq]]:
        """The nearest state whose actions differ in value, or failing that any with a choice."""
        choices = {state: actions for state, actions in reached.items() if len(actions) > 1}
        for state, actions in choices.items():
            for side, best in bests.items():
                rows = self.bounds[side].system.rows[state]
                merits = {
                    a: sum((w * best[t] for t, w in rows[a].moves.items()), rows[a].reward)
                    for a in actions
                }
                if len(set(merits.values())) > 1:
                    return state, merits
        state, actions = next(iter(choices.items()))
        return state, dict.fromkeys(actions, ZERO)

    def _split_as_guessed(self, box: Box, guess: Guess, state: int) -> Step:
        span = slice(self.first[state], self.first[state] + len(self.system.rows[state]))
        allowed, merits = box.allowed[span].tolist(), guess.merits[span].tolist()
        return self._split(box, guess, state, {a: m for a, m in enumerate(merits) if allowed[a]})

    def _split(self, box: Box, guess: Guess, state: int, merits: Mapping[int, Any]) -> Step:
        """Cut the state's actions in two, at the widest gap between their merits."""
        order = sorted(merits, key=merits.__getitem__)
        cut = max(range(1, len(order)), key=lambda i: merits[order[i]] - merits[order[i - 1]])
        halves = sorted([sorted(order[:cut]), sorted(order[cut:])])
        parts, rows = [], self.system.rows[state]
        unit = box.policies // sum(rows[action].copies for action in order)
        for kept, dropped in halves, halves[::-1]:
            allowed = box.allowed.copy()
            for action in dropped:
                allowed[self.first[state] + action] = False
            parts.append(Box(allowed, unit * sum(rows[a].copies for a in kept), guess.values))
        return Step(line_of("split", self.live[state], halves), parts=parts)
