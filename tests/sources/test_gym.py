import inspect
import math
import re
import sys
from fractions import Fraction as F

import pytest

from bpd_exact import BPDError, best_completion, from_gymnasium, load, worst_completion

gymnasium = pytest.importorskip("gymnasium")


def newest(name):
    return max(known for known in gymnasium.registry if known.startswith(f"{name}-"))


def needs(name, setting):
    """Older releases of Gymnasium lack some settings."""
    if setting not in inspect.signature(type(gymnasium.make(name).unwrapped)).parameters:
        pytest.skip(f"this Gymnasium has no {setting}")


TAXI, CLIFF = newest("Taxi"), newest("CliffWalking")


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
    mdp = from_gymnasium(TAXI, gamma=0.9)
    assert (mdp.size, mdp.policies, set(mdp.start.values())) == (500, 6**500, {F(1, 300)})
    assert round(best_completion(mdp).value, 3) == F("-1.263")


def test_cliff():
    mdp = load(f"gym:{CLIFF}", gamma=1)
    assert (best_completion(mdp).value, worst_completion(mdp).value) == (-13, -math.inf)
    assert best_completion(load(f"gym:{CLIFF}", reach="47")).value == 1


def test_slippery_cliff():
    needs(CLIFF, "is_slippery")
    slippery = load(f"gym:{CLIFF},is_slippery=true", gamma=1)
    assert {o.reward for o in slippery.outcomes(36, 0) if o.next == "36"} == {-1, -100}


def test_wrappers_are_noted():
    env = gymnasium.wrappers.TransformReward(gymnasium.make(CLIFF), abs)
    assert "without TransformReward" in from_gymnasium(env, gamma=1).notes[0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Taxi-v0", f"did you mean '{TAXI}'"),
        ("os:Nothing", "try FrozenLake-v1"),
        ("CartPole-v1", "no transition table"),
        ("FrozenLake-v1,slippery=false", "slippery"),
        ("FrozenLake-v1,is_slippery=no", "true or false"),
        ("Blackjack-v1", "built-in model blackjack"),
        ("no_such_module:Any-v0", "could not import 'no_such_module'.*PYTHONPATH"),
        ("FrozenLake-v1,explore=true,observe=true", "observe is only for exploring"),
    ],
)
def test_refusals(name, cause):
    with pytest.raises(BPDError, match=cause):
        load(f"gym:{name}", gamma=1)


def test_a_fickle_passenger_is_refused():
    needs(TAXI, "fickle_passenger")
    with pytest.raises(BPDError, match="fickle_passenger is not in"):
        load(f"gym:{TAXI},fickle_passenger=true", gamma=1)


def test_the_hint_names_environments_that_exist():
    with pytest.raises(BPDError) as caught:
        load("gym:CartPole-v1", gamma=1)
    hinted = re.findall(r"\w+-v\d", str(caught.value).partition("try")[2])
    assert [name in gymnasium.registry for name in hinted] == [True] * 4


def test_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(BPDError, match=r"\[gym\]"):
        load("gym:Taxi-v4", gamma=1)


def two_rooms(first, table):
    """From its first room, the second action pays 3 and leads to a room that pays 1 for ever."""
    env = gymnasium.Env()
    env.observation_space = env.action_space = gymnasium.spaces.Discrete(2, start=1)
    moves = [[(first, 0), (first + 1, 3)], [(first + 1, 1)] * 2]
    rows = [[[(1, to, reward, False)] for to, reward in row] for row in moves]
    env.P = dict(enumerate(rows, first)) if table is dict else rows
    env.initial_state_distrib = [1, 0]
    return env


@pytest.mark.parametrize("table", [dict, list])
@pytest.mark.parametrize("first", [0, 1])
def test_a_space_that_starts_at_1(first, table):
    mdp = from_gymnasium(two_rooms(first, table), gamma=0.5)
    best = best_completion(mdp)
    assert (dict(mdp.start), best.value, best.policy[str(first)]) == ({str(first): 1}, 4, "2")


def test_a_list_that_fits_either_numbering_is_refused():
    env = two_rooms(1, list)
    env.P[0][1] = env.P[1][0] = env.P[1][1] = env.P[0][0]
    with pytest.raises(BPDError, match="from 0 or from 1"):
        from_gymnasium(env, gamma=0.5)


@pytest.mark.parametrize("inner", [None, {1: {1: [(1, 1, 9, False)]}}])
def test_a_table_on_a_wrapper_is_read(inner):
    wrapper = gymnasium.Wrapper(two_rooms(1, dict))
    wrapper.P, wrapper.env.P = wrapper.env.P, inner
    mdp = from_gymnasium(gymnasium.wrappers.TimeLimit(wrapper, 7), gamma=0.5)
    assert best_completion(mdp).value == 4
    assert mdp.notes == ("Gymnasium's time limit of 7 steps counts only under --horizon 7",)


def test_a_random_map_is_noted_so_that_it_can_be_read_again():
    mdp = load("gym:FrozenLake-v1,map_name=None", gamma=1)
    again = load("gym:FrozenLake-v1,map_name=None," + mdp.notes[1].split()[-1], gamma=1)
    assert "at random" in mdp.notes[1]
    assert (again, len(again.notes)) == (mdp, 1)
