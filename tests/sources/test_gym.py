import math
import sys
from fractions import Fraction as F

import pytest

from bpd_exact import BPDError, best_completion, from_gymnasium, load, worst_completion

gymnasium = pytest.importorskip("gymnasium")


def test_frozen_lake():
    mdp = load("gym:FrozenLake-v1", gamma=1)
    assert (len(mdp.states), mdp.policies, best_completion(mdp).value) == (16, 4**16, F(14, 17))
    assert [repair.rule for repair in mdp.repairs] == ["snapped"]
    assert "100 steps" in mdp.notes[0]
    assert mdp == from_gymnasium(gymnasium.make("FrozenLake-v1"), gamma=1)


def test_settings():
    mdp = load('gym:FrozenLake-v1,desc=["SF","FG"],is_slippery=False', gamma=0.5)
    assert (mdp.size, best_completion(mdp).value) == (4, F(1, 2))


def test_taxi_ends_at_the_drop_off():
    mdp = from_gymnasium("Taxi-v4", gamma=0.9)
    assert (mdp.size, mdp.policies, set(mdp.start.values())) == (500, 6**500, {F(1, 300)})
    assert round(best_completion(mdp).value, 3) == F("-1.263")


def test_cliff():
    mdp = load("gym:CliffWalking-v1", gamma=1)
    assert (best_completion(mdp).value, worst_completion(mdp).value) == (-13, -math.inf)
    assert best_completion(load("gym:CliffWalking-v1", reach="47")).value == 1
    slippery = load("gym:CliffWalking-v1,is_slippery=true", gamma=1)
    assert {o.reward for o in slippery.outcomes(36, 0) if o.next == "36"} == {-1, -100}


def test_wrappers_are_noted():
    env = gymnasium.wrappers.ClipReward(gymnasium.make("CliffWalking-v1"), -1, 1)
    assert "without ClipReward" in from_gymnasium(env, gamma=1).notes[0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Taxi-v0", "did you mean 'Taxi-v4'"),
        ("os:Nothing", "try FrozenLake-v1"),
        ("CartPole-v1", "no transition table"),
        ("FrozenLake-v1,slippery=false", "slippery"),
        ("FrozenLake-v1,is_slippery=no", "true or false"),
        ("Taxi-v4,fickle_passenger=true", "fickle_passenger"),
    ],
)
def test_refusals(name, cause):
    with pytest.raises(BPDError, match=cause):
        load(f"gym:{name}", gamma=1)


def test_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(BPDError, match=r"\[gym\]"):
        load("gym:Taxi-v4", gamma=1)
