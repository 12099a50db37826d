import random
import sys
from fractions import Fraction as F

import pytest

from bpd_exact import BPDError, PolicySpace, best_completion, from_gymnasium, load, value

gymnasium = pytest.importorskip("gymnasium")
pytest.importorskip("minigrid")

GAMMA = F(19, 20)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "seed"), [("DoorKey-5x5", 0), ("LavaGapS5", 2)])
def test_policies_earn_in_minigrid_what_they_are_worth(task, seed):
    mdp = load(f"gym:MiniGrid-{task}-v0,seed={seed},observe=true", gamma=GAMMA)
    env = gymnasium.make(f"MiniGrid-{task}-v0", max_steps=10**18)  # So success pays 1.0.
    best, draw = best_completion(mdp).policy, random.Random(0)
    images, values = {}, set()
    for _ in range(25):
        policy = {
            state: action if draw.random() < 0.9 else draw.choice(mdp.actions(state))
            for state, action in best.items()
        }
        (state,), earned = mdp.start, 0
        seen, _ = env.reset(seed=seed)
        for time in range(30):
            image = seen["image"].tobytes()
            assert images.setdefault(mdp.observations[state], image) == image
            seen, reward, ended, _, _ = env.step(env.unwrapped.actions[policy[state]])
            earned += GAMMA**time * F(reward)
            state = mdp.outcomes(state, policy[state])[0].next
            assert ended == (state == "(end)")
            if ended:
                break
        assert earned == value(PolicySpace(mdp, groups={}), policy)
        values.add(earned)
    assert 0 in values and len(values) > 1
    assert len(set(images.values())) == len(images)


def test_an_environment_object_needs_no_key():
    from minigrid.wrappers import ImgObsWrapper

    mdp = from_gymnasium(ImgObsWrapper(gymnasium.make("MiniGrid-Empty-5x5-v0")), gamma=GAMMA)
    assert (mdp.policies, dict(mdp.start)) == (7**32, {"c1_1 east": 1})
    assert best_completion(mdp).value == GAMMA**4
    for words in "success pays 1", "--horizon 100", "without ImgObsWrapper", "seed 0":
        assert any(words in note for note in mdp.notes)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("MiniGrid-Dynamic-Obstacles-5x5-v0", "draws on np_random"),
        ("minigrid:BabyAI-GoToRedBall-v0", "outside the grid"),
        ("MiniGrid-Empty-5x5-v0,observe=maybe", "true or false"),
        ("MiniGrid-Empty-5x5-v0,max_states=9", "limit of 9 states"),
    ],
)
def test_refusals(name, cause):
    with pytest.raises(BPDError, match=cause):
        load(f"gym:{name}", gamma=1)


def test_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid", None)
    with pytest.raises(BPDError, match=r"\[minigrid\]"):
        load("gym:MiniGrid-Unregistered-v0", gamma=1)
