"""A maze is still swept after its rewards are shaped by a potential."""

import random
from fractions import Fraction

import bpd_exact as bpd
from bpd_exact.engine.methods.frontier.paths import PathSweep
from tests.engine.running import finished, offered
from tests.spaces.random_spaces import thresholds_near, true_sides, weighed_values


def shaped(rng, mdp):
    """The model under a random potential, which need not be 0 in terminal states."""
    potential = {state: Fraction(rng.randint(-50, 50), rng.randint(1, 9)) for state in mdp.states}
    return [
        (s, a, t, p, r + mdp.gamma * potential[t] - potential[s])
        for s, a, t, p, r in mdp.transitions()
    ]


def small_maze(rng):
    """Steps that pay alike, with corridors, one-way moves, returns to the start and two ends."""
    size, step = rng.randint(2, 6), rng.choice([0, -1, "1/3"])
    ends = {"goal": 1, "pit": -5}
    rows = [("pit", "stay", "pit", 1, -1)]
    for state in range(size):
        for action in range(rng.choice([1, 2, 2, 3])):
            head = rng.choice([*range(size), *range(size), *ends])
            rows.append((state, f"a{action}", head, 1, ends.get(head, step)))
    return bpd.MDP(rows, gamma=rng.choice(["9/10", "1/2"]), start=0)


def test_shaped_mazes_are_swept_and_near_misses_are_never_miscounted():
    declined = 0
    for seed in range(100):
        rng = random.Random(seed)
        plain = small_maze(rng)
        rows = shaped(rng, plain)
        spoilt = seed % 2
        if spoilt:
            *place, reward = rows.pop(rng.randrange(len(rows)))
            rows.append((*place, reward + Fraction(1, 10**9)))
        space = bpd.PolicySpace(
            bpd.MDP(rows, gamma=plain.gamma, start=0), prior=rng.choice([None, {"a0": 3}])
        )
        values = weighed_values(space)
        offers = list(offered(PathSweep, space, thresholds_near(rng, values)))
        for method, reduced, taus in offers:
            assert finished(method, reduced) == [true_sides(values, tau) for tau in taus]
        assert offers or spoilt or not list(offered(PathSweep, plain, [0]))
        declined += not offers
    assert 3 < declined < 50
