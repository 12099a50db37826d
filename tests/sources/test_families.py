import hashlib
from fractions import Fraction as F
from pathlib import Path

import pytest

from bpd_exact import (
    BPDError,
    LimitExceeded,
    best_completion,
    chain,
    enumerate_policies,
    grid,
    load,
    random_mdp,
    reference_count,
    subset_sum,
    worst_completion,
)

WORKLOADS = Path(__file__).parents[2] / "benchmarks" / "workloads"


def test_chain():
    count = reference_count(load("chain:n=10,right=0,left=0.5"), 10)
    assert (count.below, count.equal, count.above) == (511, 512, 1)
    assert load("chain") == load("chain:n=10,right=-0.2,left=0.05") == chain()


def test_grid():
    random_walk = load("grid:slip=1")
    assert random_walk.policies == 4**11
    extremes = {best_completion(random_walk).value, worst_completion(random_walk).value}
    assert extremes == {F(-17556612599900, 147746951779657)}
    assert worst_completion(grid(slip=0)).value == F("-0.857375")
    assert worst_completion(load("grid:slip=0, lava=False")).value == 0
    assert load("grid:width=5,height=4").size == 19


def test_subset_sum():
    values = sorted(3 * value for _, value in enumerate_policies(load("subset-sum:items=3+5+7")))
    assert values == sorted([0, 3, 5, 7, 8, 10, 12, 15] * 4)
    saved = load(WORKLOADS / "subset40.json")
    assert saved == subset_sum(saved.outcomes(f"u{i}", "take")[0].reward for i in range(40))


def test_random_models_never_change():
    mdp = load("random:states=12,actions=2,branching=3,seed=1")
    text = " ".join(str(cell) for transition in mdp.transitions() for cell in transition)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "2c47d81039828f53"
    assert mdp == random_mdp() != random_mdp(seed=2)
    assert {len({o.next for o in mdp.outcomes(s, "a1")}) for s in mdp.states} == {3}


def test_gamma_and_start_override():
    mdp = load("chain:n=3", gamma=0, start="s2")
    assert (mdp.gamma, best_completion(mdp).value) == (0, 1)
    assert "ignored" in load("chain", reward="time").notes[0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("chain:n=0", "whole number from 1"),
        ("chain:n=2.5", "whole number"),
        ("chain:10", "name=value"),
        ("chain:n=2,n=3", "twice"),
        ("chain:left=0,5", "left: '0,5'"),
        ("grid:slips=0", "did you mean 'slip'"),
        ("grid:slip=2", "between 0 and 1"),
        ("grid:lava=no", "true or false"),
        ("subset-sum", "items=3"),
        ("maze", "chain, grid"),
        ("model.xlsx", "as CSV"),
    ],
)
def test_bad_names(name, cause):
    with pytest.raises(BPDError, match=cause):
        load(name)


@pytest.mark.parametrize("name", ["chain:n=1e12", "grid:width=1e9", "random:actions=1e9"])
def test_huge_families_are_refused(name):
    with pytest.raises(LimitExceeded):
        load(name)
