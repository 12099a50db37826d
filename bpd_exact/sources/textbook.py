"""Families of models from textbooks and courses. docs/guide/models.md gives their numbers.

Checkpoints depend on the names and the order of states, so a family uses ``from_step`` only where
its states print as their names, and a search from the start meets them in order.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import TypeAlias

from bpd_exact.model.mdp import MDP, Name
from bpd_exact.numbers.rationals import Number
from bpd_exact.runtime.limits import check_size
from bpd_exact.sources.parameters import flag, whole
from bpd_exact.sources.steps import from_step

Transitions: TypeAlias = Iterator[tuple[Name, str, Name, Fraction | int, Fraction | int]]
Outcomes: TypeAlias = list[tuple[Number, int, Number]]


def riverswim(n: int = 6, *, gamma: Number = "19/20") -> MDP:
    """A river of n states, with a small reward at the near bank and a large one upstream."""
    n = whole(n, "n", 2)
    check_size(states=n, transitions=4 * n)

    def step(s: int, action: str) -> Outcomes:
        if action == "left":
            return [(1, max(s - 1, 0), Fraction(s == 0, 200))]
        if s == 0:
            return [("2/5", 0, 0), ("3/5", 1, 0)]
        if s == n - 1:
            return [("2/5", s - 1, 0), ("3/5", s, 1)]
        return [("1/20", s - 1, 0), ("3/5", s, 0), ("7/20", s + 1, 0)]

    return from_step(0, ("left", "right"), step, gamma=gamma)


def deepsea(n: int = 10, *, windy: bool = False, gamma: Number = 1) -> MDP:
    """A dive of n steps, in which only moving right every time finds the treasure."""
    n = whole(n, "n", 1)
    failure = Fraction(flag(windy, "windy"), n)
    check_size(states=n * (n + 1) // 2 + 1)

    def cell(depth: int, column: int) -> str:
        return f"d{depth}_{max(column, 0)}" if depth < n else "end"

    def transitions() -> Transitions:
        for depth in range(n):
            for column in range(depth + 1):
                here, reward = cell(depth, column), (column == n - 1) - Fraction(1, 100 * n)
                yield here, "left", cell(depth + 1, column - 1), 1, 0
                yield here, "right", cell(depth + 1, column + 1), 1 - failure, reward
                yield here, "right", cell(depth + 1, column), failure, reward

    return MDP(transitions(), gamma=gamma, start=cell(0, 0))


def gambler(goal: int = 100, *, gamma: Number = 1) -> MDP:
    """Stake part of a capital on a coin that wins with chance 2/5, until ruin or the goal."""
    goal = whole(goal, "goal", 3)
    check_size(transitions=goal**2 // 2)
    transitions = (
        (capital, f"bet{stake}", after, chance, int(after == goal))
        for capital in range(1, goal)
        for stake in range(1, min(capital, goal - capital) + 1)
        for after, chance in ((capital + stake, Fraction(2, 5)), (capital - stake, Fraction(3, 5)))
    )
    return MDP(transitions, gamma=gamma, start=goal // 2 + 1)


def forest(n: int = 3, *, gamma: Number = "19/20") -> MDP:
    """Cut a forest, or let it grow through n ages at the risk of a fire."""
    n = whole(n, "n", 2)
    check_size(states=n)

    def step(age: int, action: str) -> Outcomes:
        oldest = age == n - 1
        if action == "cut":
            return [(1, 0, 2 if oldest else min(age, 1))]
        reward = 4 if oldest else 0
        return [("1/10", 0, reward), ("9/10", min(age + 1, n - 1), reward)]

    return from_step(0, ("wait", "cut"), step, gamma=gamma)


def queue(n: int = 20, *, gamma: Number = "19/20") -> MDP:
    """A queue of 0 to n - 1 jobs, each of which costs while it waits. Fast service costs more."""
    n = whole(n, "n", 1)
    check_size(states=n, transitions=6 * n)
    arrival = Fraction(2, 5)

    def transitions() -> Transitions:
        for jobs in range(n):
            for action, service, cost in (
                ("slow", Fraction(3, 10), 0),
                ("fast", Fraction(1, 2), 1),
            ):
                shares: dict[int, Fraction] = {}
                for change, chance in ((1, arrival), (-1, service), (0, 1 - arrival - service)):
                    after = min(max(jobs + change, 0), n - 1)
                    shares[after] = shares.get(after, 0) + chance
                for after, share in shares.items():
                    yield jobs, action, after, share, -Fraction(jobs, 10) - cost

    return MDP(transitions(), gamma=gamma, start=n // 2)


def inventory(capacity: int = 12, *, gamma: Number = "19/20") -> MDP:
    """Order stock, up to a capacity, against a demand that is Binomial(4, 1/2)."""
    capacity = whole(capacity, "capacity", 1)
    check_size(transitions=5 * math.comb(capacity + 2, 2))

    def transitions() -> Transitions:
        for stock in range(capacity + 1):
            for order in range(capacity - stock + 1):
                held = stock + order
                cost = (4 + 2 * order if order else 0) + held
                for demand in range(5):
                    sold, chance = min(demand, held), Fraction(math.comb(4, demand), 16)
                    yield stock, f"order{order}", held - sold, chance, 8 * sold - cost

    return MDP(transitions(), gamma=gamma, start=0)
