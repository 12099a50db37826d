"""The field: nineteen standard models, chosen without regard to the engine's methods.

Each is written as a step function. ``model(name)`` builds one, and ``questions(name)`` reads its
thresholds from field.tsv. ``python field.py FOLDER`` saves them all as model files.
"""

import csv
import sys
from collections import Counter, deque
from fractions import Fraction
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import bpd_exact
from bpd_exact import MDP

GAMMA = Fraction(19, 20)
MOVES = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


class FieldQuestion(NamedTuple):
    model: str
    tau: str
    gpd: tuple[Fraction, Fraction] | None  # An independent program put GPD between these.


def questions(*names: str) -> list[FieldQuestion]:
    """The two questions of each named model, or of all models if none is named."""
    with Path(__file__).with_suffix(".tsv").open() as file:
        lines = list(csv.DictReader(file, delimiter="\t"))
    return [
        FieldQuestion(line["model"], line["tau"], _recorded_range(line["gpd"]))
        for line in lines
        if not names or line["model"] in names
    ]


def _recorded_range(text):
    """A cell holds nothing, two bounds, or one number that is right to nine digits."""
    if not text:
        return None
    numbers = [Fraction(word) for word in text.split()]
    if len(numbers) == 2:
        return numbers[0], numbers[1]
    rounding = numbers[0] / 10**8
    return numbers[0] - rounding, numbers[0] + rounding


def model(name: str) -> MDP:
    """The field's model of that name."""
    return FIELD[name]()


def save(name: str, folder: Path) -> Path:
    """Write the named model to NAME.json in the folder."""
    path = Path(folder, f"{name}.json")
    bpd_exact.save(model(name), path)
    return path


def explored(starts, actions, step, gamma) -> MDP:
    """The model that is reached from equally likely ``starts``.

    ``step(state, action)`` lists (probability, next state, reward). The state None is the end.
    """
    transitions = []
    seen = {None, *starts}
    waiting = deque(dict.fromkeys(starts))
    while waiting:
        state = waiting.popleft()
        for action in actions(state):
            outcomes = Counter()
            for chance, target, reward in step(state, action):
                outcomes[target, reward] += chance
                if target not in seen:
                    seen.add(target)
                    waiting.append(target)
            for (target, reward), chance in outcomes.items():
                transitions.append((_name(state), action, _name(target), chance, reward))
    start = {_name(state): Fraction(n, len(starts)) for state, n in Counter(starts).items()}
    return MDP(transitions, gamma=gamma, start=start)


def _name(state):
    if state is None:
        return "end"
    return str(state).replace(" ", "").replace("'", "")


def _cell(rows, x, y):
    inside = 0 <= y < len(rows) and 0 <= x < len(rows[0])
    return rows[y][x] if inside else "#"


def _find(rows, letters):
    return [(x, y) for y, row in enumerate(rows) for x, cell in enumerate(row) if cell in letters]


def as_meant(action, direction):
    return Fraction(action == direction)


def on_ice(action, direction):
    dx, dy = MOVES[action]
    return Fraction(0) if MOVES[direction] == (-dx, -dy) else Fraction(1, 3)


def slipping(action, direction):
    return Fraction(37, 40) if action == direction else Fraction(1, 40)


def terrain(rows, pay, starts="S", gamma=GAMMA, chance=as_meant):
    """Entering a cell pays by its letter. G and H end the episode, and C sends the walker back.

    An action moves in a direction with probability ``chance(action, direction)``.
    """

    def move(state, direction):
        dx, dy = MOVES[direction]
        target = (state[0] + dx, state[1] + dy)
        if _cell(rows, *target) == "#":
            target = state
        cell = _cell(rows, *target)
        if cell in "GH":
            target = None
        elif cell == "C":
            target = _find(rows, "S")[0]
        return target, pay.get(cell, pay["."])

    def step(state, action):
        possible = [direction for direction in MOVES if chance(action, direction)]
        return [(chance(action, direction), *move(state, direction)) for direction in possible]

    return explored(_find(rows, starts), lambda state: MOVES, step, gamma)


def facing(rows):
    """Turn and walk, as in MiniGrid. Stepping on K takes the key, without which D is shut."""
    ahead = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    turns = {"left": -1, "right": 1}

    def step(state, action):
        x, y, heading, key = state
        if action in turns:
            return [(1, (x, y, (heading + turns[action]) % 4, key), 0)]
        x, y = x + ahead[heading][0], y + ahead[heading][1]
        cell = _cell(rows, x, y)
        if cell in "GL":
            return [(1, None, int(cell == "G"))]
        if cell == "#" or (cell == "D" and not key):
            return [(1, state, 0)]
        return [(1, (x, y, heading, 1 if cell == "K" else key), 0)]

    start = (*_find(rows, "S")[0], 0, 0)
    return explored([start], lambda state: ("left", "right", "forward"), step, GAMMA)


def hanoi(discs):
    """The towers of Hanoi. A state gives the peg of each disc, smallest first."""

    def top(state, peg):
        return state.index(peg) if peg in state else discs

    def actions(state):
        pegs = product(range(3), repeat=2)
        return [f"{old}to{new}" for old, new in pegs if top(state, old) < top(state, new)]

    def step(state, action):
        disc = top(state, int(action[0]))
        target = (*state[:disc], int(action[-1]), *state[disc + 1 :])
        return [(1, None, 1)] if set(target) == {2} else [(1, target, 0)]

    return explored([(0,) * discs], actions, step, GAMMA)


def blackjack():
    """An infinite deck. A state is the total, whether an ace may count 11, and the card shown."""
    cards = [min(rank, 10) for rank in range(1, 14)]
    draw = Fraction(1, 13)

    def score(total, ace):
        return total + 10 if ace and total <= 11 else total

    @cache
    def dealer(total, ace):
        """The chance of each final score of the dealer. Going bust scores 0."""
        if total > 21:
            return {0: Fraction(1)}
        if score(total, ace) >= 17:
            return {score(total, ace): Fraction(1)}
        finals = Counter()
        for card in cards:
            for final, chance in dealer(total + card, ace or card == 1).items():
                finals[final] += draw * chance
        return finals

    def hit(total, ace, shown, card):
        if total + card > 21:
            return draw, None, -1
        usable = (ace or card == 1) and total + card <= 11
        return draw, (total + card, usable, shown), 0

    def step(state, action):
        total, ace, shown = state
        if action == "hit":
            return [hit(total, ace, shown, card) for card in cards]
        mine = score(total, ace)
        finals = dealer(shown, shown == 1).items()
        return [(chance, None, (mine > final) - (mine < final)) for final, chance in finals]

    starts = [(a + b, 1 in (a, b), shown) for a, b, shown in product(cards, repeat=3)]
    return explored(starts, lambda state: ("stick", "hit"), step, 1)


def catch(height=10, width=5):
    """A ball falls down a random column, and a paddle on the bottom row tries to meet it."""
    shifts = {"left": -1, "stay": 0, "right": 1}

    def step(state, action):
        ball, row, paddle = state
        paddle = min(width - 1, max(0, paddle + shifts[action]))
        if row == height - 2:
            return [(1, None, 1 if paddle == ball else -1)]
        return [(1, (ball, row + 1, paddle), 0)]

    starts = [(ball, 0, width // 2) for ball in range(width)]
    return explored(starts, lambda state: shifts, step, 1)


def noughts():
    """Noughts and crosses, moving first against a uniformly random opponent."""
    lines = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]

    def won(board, mark):
        return any(all(board[square] == mark for square in line) for line in lines)

    def put(board, square, mark):
        return board[:square] + mark + board[square + 1 :]

    def free(board):
        return [square for square, mark in enumerate(board) if mark == "."]

    def step(board, square):
        board = put(board, square, "x")
        if won(board, "x"):
            return [(1, None, 1)]
        if not free(board):
            return [(1, None, 0)]
        replies = [put(board, square, "o") for square in free(board)]
        chance = Fraction(1, len(replies))
        return [(chance, None, -1) if won(reply, "o") else (chance, reply, 0) for reply in replies]

    return explored(["........."], free, step, 1)


def replacement(ages):
    """A machine costs more to run as it wears, and may be replaced at a fixed price."""
    wear = {0: Fraction(2, 5), 1: Fraction(1, 2), 2: Fraction(1, 10)}

    def step(age, action):
        if action == "replace":
            return [(1, 0, -12)]
        cost = Fraction(age, 4)
        return [(chance, min(age + more, ages - 1), -cost) for more, chance in wear.items()]

    return explored([0], lambda age: ("keep", "replace"), step, GAMMA)


def job_search(offers):
    """McCall's model: accept a wage for good, or take a benefit and draw another offer."""

    def step(offer, action):
        if action == "accept":
            return [(1, None, 20 * (10 + offer))]
        return [(Fraction(1, offers), other, 25) for other in range(offers)]

    return explored(list(range(offers)), lambda offer: ("accept", "reject"), step, GAMMA)


def secretary(candidates):
    """The secretary problem. A state is the position of a candidate who is the best so far."""

    def step(position, action):
        best_of_all = Fraction(position, candidates)
        if action == "hire":
            return [(1, None, best_of_all)]
        later = range(position + 1, candidates + 1)
        return [*((Fraction(position, t * (t - 1)), t, 0) for t in later), (best_of_all, None, 0)]

    return explored([1], lambda position: ("hire", "pass"), step, 1)


def knapsack(items, room):
    """Items of (weight, worth) come in order. A state is the next item and the room left."""

    def actions(state):
        item, left = state
        return ("skip", "take") if items[item][0] <= left else ("skip",)

    def step(state, action):
        item, left = state
        weight, worth = items[item] if action == "take" else (0, 0)
        target = (item + 1, left - weight) if item + 1 < len(items) else None
        return [(1, target, worth)]

    return explored([(0, room)], actions, step, 1)


def bandit(pulls):
    """Two Bernoulli arms with uniform priors. A state is the wins and losses of each so far."""

    def after(state, entry):
        if sum(state) + 1 == pulls:
            return None
        return (*state[:entry], state[entry] + 1, *state[entry + 1 :])

    def step(state, arm):
        wins, losses = state[2 * arm : 2 * arm + 2]
        chance = Fraction(wins + 1, wins + losses + 2)
        return [(chance, after(state, 2 * arm), 1), (1 - chance, after(state, 2 * arm + 1), 0)]

    return explored([(0, 0, 0, 0)], lambda state: (0, 1), step, 1)


FOUR_ROOMS = [
    "S....#.....",
    ".....#.....",
    "...........",
    ".....#.....",
    ".....#.....",
    "#.####.....",
    ".....###.##",
    ".....#.....",
    ".....#.....",
    "...........",
    ".....#....G",
]
DYNA_MAZE = [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."]
ROOM6 = ["S.....", "......", "......", "......", "......", ".....G"]
MUD = [
    "S..~~...",
    ".~.~~.~.",
    ".~....~.",
    "..~~#.~.",
    "~.~~#...",
    "..#...~~",
    ".~#.~...",
    "....~~.G",
]
CLIFF = ["............", "............", "............", "SCCCCCCCCCCG"]
CROSSING = ["S..L...", "...L...", ".......", "...L...", "...L...", "...L...", "...L..G"]
DOOR_KEY = ["S.#.", "..D.", "..#.", "K.#G"]
LAKE6 = ["SFFFFF", "FFFHFF", "FHFFFF", "FFFFHF", "HFFFFF", "FFHFFG"]
ITEMS = [((7 * i * i + 3 * i) % 11 + 1, (5 * i * i + i) % 17 + 1) for i in range(30)]
GOAL_PAYS = {".": 0, "G": 1}

FIELD = {
    "cliff": lambda: terrain(CLIFF, {".": -1, "C": -100}),
    "mud8": lambda: terrain(MUD, {".": -1, "~": -3}),
    "mud8-undiscounted": lambda: terrain(MUD, {".": -1, "~": -3}, gamma=1),
    "dyna-any-start": lambda: terrain(DYNA_MAZE, GOAL_PAYS, starts="S."),
    "four-rooms-any-start": lambda: terrain(FOUR_ROOMS, GOAL_PAYS, starts="S."),
    "facing-empty6": lambda: facing(ROOM6),
    "facing-crossing": lambda: facing(CROSSING),
    "facing-door-key": lambda: facing(DOOR_KEY),
    "hanoi5": lambda: hanoi(5),
    "blackjack": blackjack,
    "catch": catch,
    "noughts": noughts,
    "bandit6": lambda: bandit(6),
    "secretary60": lambda: secretary(60),
    "knapsack30": lambda: knapsack(ITEMS, 60),
    "job-search50": lambda: job_search(50),
    "replacement60": lambda: replacement(60),
    "lake6-slippery": lambda: terrain(LAKE6, GOAL_PAYS, chance=on_ice),
    "dyna-slip": lambda: terrain(DYNA_MAZE, GOAL_PAYS, chance=slipping),
}

if __name__ == "__main__":
    for name in FIELD:
        print(save(name, Path(sys.argv[1])))
