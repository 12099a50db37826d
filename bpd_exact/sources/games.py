"""Families of games and puzzles that are common benchmarks."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import TypeAlias

from bpd_exact.model.mdp import MDP
from bpd_exact.numbers.rationals import Number
from bpd_exact.runtime.limits import check_size
from bpd_exact.sources.parameters import whole
from bpd_exact.sources.steps import from_step

State: TypeAlias = tuple[int, ...]
Outcomes: TypeAlias = Iterator[tuple[Fraction | int, State | None, int]]

CARDS = {card: Fraction(4 if card == 10 else 1, 13) for card in range(1, 11)}
"""The chance of each card, from an endless deck. An ace is 1."""
BUST = 0  # The dealer's score past 21, which loses to every hand.


def blackjack(*, gamma: Number = 1) -> MDP:
    """Gymnasium's ``Blackjack-v1`` with ``sab=False``, whose observations name the states.

    A state is the player's sum, the dealer's card, and 1 if the player has a usable ace.

    >>> blackjack().size
    280
    """

    def step(state: State, action: str) -> Outcomes:
        total, shown, usable = state
        if action == "stick":
            for score, chance in _dealer_scores(*_with_card(0, 0, shown)).items():
                yield chance, None, (total > score) - (total < score)
            return
        for card, chance in CARDS.items():
            after, still_usable = _with_card(total, usable, card)
            if after > 21:
                yield chance, None, -1
            else:
                yield chance, (after, shown, still_usable), 0

    start: dict[State, Fraction] = defaultdict(Fraction)
    for first, second, shown in itertools.product(CARDS, repeat=3):
        total, usable = _with_card(*_with_card(0, 0, first), second)
        start[total, shown, usable] += CARDS[first] * CARDS[second] * CARDS[shown]
    return from_step(start, ("stick", "hit"), step, gamma=gamma)


def _with_card(total: int, usable: int, card: int) -> tuple[int, int]:
    """The sum of a hand that draws a card, and 1 if an ace then counts as 11."""
    low = total - 10 * usable + card
    if (usable or card == 1) and low <= 11:
        return low + 10, 1
    return low, 0


@functools.cache
def _dealer_scores(total: int, usable: int) -> dict[int, Fraction]:
    """The chance of each final score of a dealer who draws below 17."""
    if total >= 17:
        return {total if total <= 21 else BUST: Fraction(1)}
    scores: dict[int, Fraction] = defaultdict(Fraction)
    for card, chance in CARDS.items():
        for score, share in _dealer_scores(*_with_card(total, usable, card)).items():
            scores[score] += chance * share
    return scores


def catch(height: int = 10, width: int = 5, *, gamma: Number = 1) -> MDP:
    """Move a paddle under a falling ball. A state is the ball's column and row, and the paddle's.

    >>> catch().size
    195
    """
    height, width = whole(height, "height", 2), whole(width, "width", 1)
    # In row y the paddle has min(2y + 1, width) places, which is all of them from row width // 2.
    narrow = min(height - 1, width // 2)
    check_size(states=width * (narrow**2 + (height - 1 - narrow) * width))
    moves = {"left": -1, "stay": 0, "right": 1}

    def step(state: State, action: str) -> Outcomes:
        ball, row, paddle = state
        paddle = min(max(paddle + moves[action], 0), width - 1)
        if row == height - 2:
            yield 1, None, 1 if paddle == ball else -1
        else:
            yield 1, (ball, row + 1, paddle), 0

    start = {(ball, 0, width // 2): Fraction(1, width) for ball in range(width)}
    return from_step(start, list(moves), step, gamma=gamma)


def hanoi(discs: int = 3, *, gamma: Number = "19/20") -> MDP:
    """Move a tower from peg 0 to peg 2. A state is the peg of each disc, from the smallest.

    >>> hanoi().size
    26
    """
    discs = whole(discs, "discs", 1)
    check_size(states=3 ** min(discs, 100) - 1)
    moves = {f"{a}to{b}": (a, b) for a, b in itertools.permutations(range(3), 2)}

    def top(pegs: State, peg: int) -> int:
        return pegs.index(peg) if peg in pegs else discs

    def actions(pegs: State) -> list[str]:
        return [name for name, (a, b) in moves.items() if top(pegs, a) < top(pegs, b)]

    def step(pegs: State, action: str) -> Outcomes:
        source, target = moves[action]
        disc = top(pegs, source)
        after = (*pegs[:disc], target, *pegs[disc + 1 :])
        if set(after) == {2}:
            yield 1, None, 1
        else:
            yield 1, after, 0

    return from_step((0,) * discs, actions, step, gamma=gamma)
