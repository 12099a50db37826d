import math
import random
from fractions import Fraction

import bpd_exact as bpd
from bpd_exact.model.numbering import system_of
from bpd_exact.solving.acyclic import backward_order, backward_work, maximise_backwards
from bpd_exact.solving.linear import policy_value
from tests.spaces.random_spaces import random_space


def test_one_backward_pass_finds_the_best_value():
    solved = refused = 0
    for seed in range(150):
        rng = random.Random(seed)
        space, values = random_space(rng, branching=2, grouped=0, acyclic=seed % 3 == 0)
        order = backward_order(space.system)
        if order is None:
            assert backward_work(space.system) == math.inf
            refused += 1
            continue
        picks, _, start = maximise_backwards(space.system, order)
        assert start == policy_value(space.system, picks)
        assert space.system.public(start) == max(values)
        solved += any(state in row.moves for state in order for row in space.system.rows[state])
    assert min(solved, refused) > 5


def test_a_summary_is_exact_for_a_large_acyclic_model():
    rows = [(s, "toss", t, "1/2", int(t == "won")) for s in range(600) for t in (s + 1, "won")]
    rows += [(s, "quit", "lost", 1, 0) for s in range(600)]
    mdp = bpd.MDP(rows, gamma=1, start=0)
    summary = bpd.summarize(mdp)
    assert (summary.worst.value, summary.best.value) == (0, 1 - Fraction(1, 2**600))
    assert backward_work(system_of(mdp)) < math.inf
