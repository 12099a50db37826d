"""Seeded small policy spaces, and what the reference says of them."""

import math
from collections import Counter
from fractions import Fraction

import bpd_exact as bpd

MOST_POLICIES = 600


def random_space(rng, *, branching=1, starts=(1, 1, 2, 3), grouped=0.4, acyclic=False, **options):
    """A space with ties, ragged action sets and shared futures, and perhaps a prior and groups."""
    while True:
        size = rng.randint(2, 7 if not options.get("timed") else 4)
        palette = rng.choice([[0, 0, 1], [0, 1, -1, 2], [-1], ["1/3", "-2/7", 0, 10**30]])
        rows = []
        for state in range(size):
            targets = range(state + 1 if acyclic else 0, size + 1)
            for action in range(rng.choice([1, 2, 2, 2, 3])):
                for target, share in _distribution(rng, targets, rng.randint(1, branching)).items():
                    rows.append((state, f"a{action}", target, share, rng.choice(palette)))
        start = _distribution(rng, range(size), rng.choice(starts))
        gamma = rng.choice([1, 1, 1, "9/10", "9/10", "2/3", 0])
        mdp = bpd.MDP(rows, gamma=gamma, start=start, states=range(size + 1))
        if rng.random() < 0.2:
            mdp = mdp.reach([rng.randrange(size + 1)])
        groups = {state: rng.choice("ghi") for state in range(size) if rng.random() < 0.8}
        try:
            space = bpd.PolicySpace(
                mdp,
                prior=rng.choice([None, None, {"a0": 5}, {"a0": "2/7", "a1": 0}]),
                groups=groups if rng.random() < grouped else None,
                **options,
            )
            if space.policies <= MOST_POLICIES:
                return space, weighed_values(space)
        except bpd.BPDError:  # Such as loops that both gain and lose at gamma 1.
            continue


def weighed_values(space):
    """The weight of the policies of each value, by enumeration."""
    weights = Counter()
    for policy, value in bpd.enumerate_policies(space):
        weights[value] += math.prod(space.choices[name].weights[a] for name, a in policy.items())
    return weights


def thresholds_near(rng, values):
    """A few rising thresholds, each at a value or very near one."""
    finite = [value for value in values if isinstance(value, Fraction)] or [Fraction(0)]
    offsets = [0, 0, Fraction(1, 10**40), -Fraction(1, 10**40), Fraction(1, 7)]
    return sorted({rng.choice(finite) + rng.choice(offsets) for _ in range(rng.randint(1, 3))})


def true_sides(values, tau):
    """The weights below, at and above a threshold."""
    sides = [0, 0, 0]
    for value, weight in values.items():
        sides[(value >= tau) + (value > tau)] += weight
    return tuple(sides)


def _distribution(rng, targets, draws):
    weights = Counter()
    for _ in range(draws):
        weights[rng.choice(targets)] += rng.randint(1, 3)
    return {target: Fraction(weight, weights.total()) for target, weight in weights.items()}
