import random
import sys
import threading
from fractions import Fraction as F

import numpy as np
import pytest

from bpd_exact import BPDError, LimitExceeded, count, from_gymnasium, from_step, load

gymnasium = pytest.importorskip("gymnasium")


class Corridor(gymnasium.Env):
    """Walk from 0 to the exit at 4, which pays 1. ``twist`` may change any step."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Discrete(5)

    def __init__(self, twist=None):
        self.twist = twist
        self.dice = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.time, self.been = seed or 0, 0, set()
        return self.seen(), {}

    def seen(self):
        return self.x

    def step(self, action):
        self.x = max(self.x + (1 if action else -1), 0)
        self.time += 1
        self.been.add(self.x)
        self.reward, self.over = int(self.x == 4), self.x == 4
        if self.twist:
            self.twist(self)
        return self.seen(), self.reward, self.over, self.time == 3000, {}


class Foggy(Corridor):
    def seen(self):
        return {"image": np.full((40, 40), self.x > 0), "mission": "leave"}


def corridor(start=0):
    def step(x, action):
        return [(1, max(x + (1 if action else -1), 0), int(x + action == 4), x + action == 4)]

    return from_step(start, (0, 1), step, gamma=0.5)


def explored(env, **keywords):
    return from_gymnasium(env, gamma=0.5, explore=True, **keywords)


def test_exploring_finds_the_model_and_says_what_it_assumed():
    mdp = explored(gymnasium.wrappers.TimeLimit(Corridor(), 2), seed=1)
    assert mdp == corridor(1)
    assert mdp.notes == (
        "assumed that steps are deterministic, and the observation is the whole state",
        "Gymnasium's time limit of 2 steps counts only under --horizon 2",
        "the start is that of seed 1",
    )


def test_a_key_gives_the_state_and_observations_group_it():
    mdp = explored(Foggy(), key=lambda env: np.int64(env.x), observe=True)
    assert mdp == corridor()
    assert list(mdp.observations.values()) == ["{view#0}"] + ["{view#1}"] * 3
    assert count(mdp, 0).gpd == F(1, 4)


def late_fine(env):
    env.reward -= env.over and env.time > 500


def runs_out(env):
    env.over |= env.time == 1000


def remembers(env):
    env.reward += env.x == 0 and 3 in env.been


@pytest.mark.parametrize("env", [Corridor(late_fine), Corridor(runs_out), Corridor(remembers)])
def test_hidden_state_is_refused(env):
    with pytest.raises(BPDError, match=r"behave differently.*hidden state.*from_step"):
        explored(env)


def test_an_observation_that_is_not_the_state_is_refused():
    with pytest.raises(BPDError, match="behave differently"):
        explored(Foggy())


def test_an_observation_must_follow_from_the_key():
    class Clock(Corridor):
        def seen(self):
            return self.time

    with pytest.raises(BPDError, match="two different observations"):
        explored(Clock(), key=lambda env: env.x, observe=True)


@pytest.mark.parametrize(
    "draw",
    [
        lambda env: env.np_random.random(),
        lambda env: env.dice.random(),
        lambda env: env.action_space.sample(),
        lambda env: random.random(),
        lambda env: np.random.random(),
    ],
)
def test_a_random_step_is_refused_however_rarely_it_matters(draw):
    with pytest.raises(BPDError, match=r"draws on np_random.*from_step"):
        explored(Corridor(lambda env: env.x == 3 and draw(env)))


def test_a_copy_that_is_not_faithful_is_refused():
    class Forgetful(Corridor):
        def __deepcopy__(self, memo):
            fresh = Corridor()
            fresh.reset()
            return fresh

    with pytest.raises(BPDError, match="behave differently"):
        explored(Forgetful(), seed=2)


def test_other_refusals():
    with pytest.raises(LimitExceeded, match="limit of 30 states"):
        explored(Corridor(), key=lambda env: env.time, max_states=30)
    with pytest.raises(BPDError, match="cannot be copied"):
        explored(Corridor(threading.Lock()))
    with pytest.raises(BPDError, match="only Discrete"):
        explored("Pendulum-v1")
    with pytest.raises(BPDError, match="explore=true"):
        from_gymnasium(Corridor(), gamma=1)


def test_a_module_may_register_the_environment(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "corridors", sys.modules[__name__])
    (tmp_path / "my_tasks.py").write_text(
        "import gymnasium; print('hello'); gymnasium.register('Hall-v0', 'corridors:Corridor')"
    )
    try:
        assert load("gym:my_tasks:Hall-v0,explore=true,seed=2", gamma=0.5) == corridor(2)
        with pytest.raises(BPDError, match=r"raised TypeError.*state '0', action '0'"):
            load("gym:my_tasks:Hall-v0,explore=true,twist=1", gamma=0.5)
    finally:
        del gymnasium.registry["Hall-v0"], sys.modules["my_tasks"]
    assert capsys.readouterr().out == ""
