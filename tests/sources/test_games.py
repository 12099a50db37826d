import math
import statistics
from fractions import Fraction as F

import pytest

from bpd_exact import BPDError, LimitExceeded, best_completion, load, value, worst_completion
from bpd_exact.runtime import limits


@pytest.mark.parametrize("discs", [1, 2, 4])
def test_hanoi_takes_the_known_number_of_moves(discs):
    mdp = load(f"hanoi:discs={discs}")
    assert (mdp.size, best_completion(mdp).value) == (3**discs - 1, F(19, 20) ** (2**discs - 2))


def test_the_paddle_catches_what_it_can_reach():
    mdp = load("catch")
    assert (worst_completion(mdp).value, best_completion(mdp).value) == (-1, 1)
    assert best_completion(load("catch:height=2,width=5")).value == F(3 - 2, 5)


@pytest.mark.parametrize("name", ["catch:height=3,width=8", "catch:height=6,width=4", "hanoi"])
def test_the_limit_on_states_is_applied_to_the_true_size(name, monkeypatch):
    monkeypatch.setattr(limits, "STATES", load(name).size - 1)
    with pytest.raises(LimitExceeded, match="the input is past the limit"):
        load(name)


@pytest.mark.parametrize("name", ["hanoi:discs=1e9", "catch:width=1e9", "catch:height=1"])
def test_impossible_sizes_are_refused_at_once(name):
    with pytest.raises(BPDError, match=r"limit|whole number"):
        load(name)


def test_blackjack_pays_what_gymnasium_pays():
    env = pytest.importorskip("gymnasium").make("Blackjack-v1", sab=False).unwrapped
    mdp = load("blackjack")
    best = best_completion(mdp)
    assert round(best.value, 4) == F("-0.0466")
    greedy = {state: "stick" if state.startswith("(21") else "hit" for state in best.policy}
    env.reset(seed=0)
    for policy in best.policy, greedy:
        returns = []
        for _ in range(2500):
            seen, ended = env.reset()[0], False
            while not ended:
                action = policy[str(tuple(map(int, seen)))]
                seen, reward, ended, _, _ = env.step(["stick", "hit"].index(action))
            returns.append(reward)
        error = statistics.stdev(returns) / math.sqrt(len(returns))
        assert abs(statistics.mean(returns) - value(mdp, policy)) < 3 * error
