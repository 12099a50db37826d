"""The list of built-in models, with the paper's chain and subset sums, and random models."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction

from bpd_exact.model.mdp import MDP
from bpd_exact.numbers.rationals import Number, exact
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.limits import check_size
from bpd_exact.sources import games, textbook
from bpd_exact.sources.grids import grid as grid
from bpd_exact.sources.mazes import four_rooms
from bpd_exact.sources.parameters import whole


def chain(
    n: int = 10, *, right: Number = "-1/5", left: Number = "1/20", gamma: Number = "19/20"
) -> MDP:
    """The paper's N-chain: states ``s0`` to ``s{n-1}``, starting at the left end, ``s0``.

    The actions ``left`` and ``right`` pay the rewards of those names and stay put at the ends,
    except that ``right`` pays 1 at the right end.

    >>> chain(10)
    <MDP: 10 states, 1024 policies, gamma 19/20>
    """
    n, back, forth = whole(n, "n", 1), exact(left, "left"), exact(right, "right")
    check_size(states=n)
    transitions = (
        transition
        for i in range(n)
        for transition in (
            (f"s{i}", "left", f"s{max(i - 1, 0)}", 1, back),
            (f"s{i}", "right", f"s{min(i + 1, n - 1)}", 1, forth if i < n - 1 else 1),
        )
    )
    return MDP(transitions, gamma=gamma, start="s0")


def subset_sum(items: Iterable[Number], *, gamma: Number = 1) -> MDP:
    """The MDP of the paper's Theorem 1, in which N times a policy's value is a subset's sum.

    From ``s0`` both actions lead to one of ``u0`` to ``u{N-1}`` at random. There ``take`` pays the
    item and ``skip`` pays 0, and both lead to the absorbing ``end``.

    >>> subset_sum([3, 5, 7])
    <MDP: 5 states, 32 policies, gamma 1>
    """
    sizes = [
        exact(item, "items") for item in (items.split("+") if isinstance(items, str) else items)
    ]
    if not sizes:
        raise BPDError("items: give at least one number")
    actions, share = ("take", "skip"), Fraction(1, len(sizes))
    transitions = [
        *(("s0", a, f"u{i}", share, 0) for a in actions for i in range(len(sizes))),
        *(
            (f"u{i}", a, "end", 1, size if a == "take" else 0)
            for i, size in enumerate(sizes)
            for a in actions
        ),
        *(("end", a, "end", 1, 0) for a in actions),
    ]
    return MDP(transitions, gamma=gamma, start="s0")


def random_mdp(
    states: int = 12, actions: int = 2, *, branching: int = 3, seed: int = 1, gamma: Number = "9/10"
) -> MDP:
    """A random model that depends on its arguments alone, on every platform and in every release.

    States are ``s0`` (the start), ``s1``, ... and actions ``a0``, ``a1``, ... Each action has a
    reward from 0, 1/100, ..., 1, and ``branching`` distinct successors (all states, if there are
    fewer) whose probabilities are proportional to weights from 1 to 10.

    >>> random_mdp(12, 2, seed=1)
    <MDP: 12 states, 4096 policies, gamma 9/10>
    """
    states, actions = whole(states, "states", 1), whole(actions, "actions", 1)
    branching = min(whole(branching, "branching", 1), states)
    check_size(states=states, transitions=states * actions * branching)
    generator = random.Random(whole(seed, "seed", 0))

    def below(bound: int) -> int:
        # Of the generator's methods, Python promises only that random() will never change.
        return int(generator.random() * 2**53) * bound >> 53

    def transitions() -> Iterator[tuple[str, str, str, Fraction, Fraction]]:
        for state in range(states):
            for action in range(actions):
                weights: Counter[int] = Counter()
                for last in range(states - branching, states):  # Floyd's sampling of a subset.
                    drawn = below(last + 1)
                    weights[last if drawn in weights else drawn] = 1 + below(10)
                reward, total = Fraction(below(101), 100), weights.total()
                for target, weight in sorted(weights.items()):
                    yield f"s{state}", f"a{action}", f"s{target}", Fraction(weight, total), reward

    return MDP(transitions(), gamma=gamma, start="s0")


FAMILIES: dict[str, Callable[..., MDP]] = {
    "chain": chain,
    "grid": grid,
    "subset-sum": subset_sum,
    "random": random_mdp,
    "riverswim": textbook.riverswim,
    "deepsea": textbook.deepsea,
    "four-rooms": four_rooms,
    "gambler": textbook.gambler,
    "forest": textbook.forest,
    "queue": textbook.queue,
    "inventory": textbook.inventory,
    "blackjack": games.blackjack,
    "catch": games.catch,
    "hanoi": games.hanoi,
}
"""By the name that ``load`` knows. Settings arrive as keyword arguments, in text."""
