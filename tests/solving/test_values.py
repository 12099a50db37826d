import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bpd_exact as bpd
from tests.effort import cases
from tests.models import mdps


@settings(max_examples=cases(400))
@given(st.one_of(mdps(), mdps(gammas=[1])), st.data())
def test_values_and_completions_agree_with_enumeration(mdp, data):
    everything = list(bpd.enumerate_policies(mdp))
    policy, value = data.draw(st.sampled_from(everything))
    assert bpd.value(mdp, policy) == value
    partial = {s: a for s, a in policy.items() if data.draw(st.integers(0, 3)) == 3}
    agreeing = [(p, v) for p, v in everything if partial.items() <= p.items()]
    for complete, extreme in [(bpd.best_completion, max), (bpd.worst_completion, min)]:
        completion = complete(mdp, partial)
        assert completion.value == extreme(v for _, v in agreeing)
        assert (completion.policy, completion.value) in agreeing


@given(mdps(max_states=4))
def test_optimal_values_are_best_from_every_state(mdp):
    try:
        optimal = bpd.optimal_values(mdp)
    except bpd.InvalidMDP:
        assert mdp.gamma == 1
        return
    assert bpd.state_values(mdp, bpd.best_completion(mdp).policy) == optimal
    for state, q in bpd.optimal_action_values(mdp).items():
        moved = bpd.MDP(mdp.transitions(), gamma=mdp.gamma, start=state, states=mdp.states)
        assert optimal[state] == max(v for _, v in bpd.enumerate_policies(moved))
        assert optimal[state] == max(q.values(), default=0)


@pytest.mark.parametrize("gamma", ["9/10", "1"])
def test_sparse_elimination_agrees_with_the_dense_reference(gamma):
    size = 70
    transitions = [
        (s, "go", t, Fraction(1, 3), s % 5 - 2)
        for s in range(size)
        for t in (s + 1, max(s - 1, 0), (s * 7 + 3) % size)
    ]
    mdp = bpd.MDP(transitions, gamma=gamma, start=0)
    ((policy, value),) = bpd.enumerate_policies(mdp)
    assert bpd.value(mdp, policy) == value


def test_a_free_loop_beats_a_costly_exit():
    mdp = bpd.MDP([("s", "exit", "end", 1, -1), ("s", "loop", "s", 1, 0)], gamma=1, start="s")
    assert bpd.best_completion(mdp) == bpd.Completion({"s": "loop"}, 0)
    assert bpd.worst_completion(mdp) == bpd.Completion({"s": "exit"}, -1)


def test_loops_of_both_signs_are_refused_only_where_the_start_reaches_them():
    loops = [("up", "stay", "up", 1, 1), ("down", "stay", "down", 1, -1)]
    assert bpd.value(bpd.MDP(loops, gamma=1, start="down"), {}) == -math.inf
    with pytest.raises(bpd.InvalidMDP, match=r"'up'.*'down'"):
        bpd.value(bpd.MDP(loops, gamma=1, start={"up": "1/2", "down": "1/2"}), {})


@pytest.mark.parametrize(
    ("policy", "message"),
    [({}, "no action for state 's'"), ({"s": "fly"}, "no action 'fly'"), ({"x": "a"}, "no state")],
)
def test_a_faulty_policy_is_refused_by_name(policy, message):
    mdp = bpd.MDP([("s", "a", "s", 1), ("s", "b", "s", 1)], gamma=0, start="s")
    with pytest.raises(bpd.BPDError, match=message):
        bpd.value(mdp, policy)


def test_equation_6_is_refused_at_gamma_1():
    with pytest.raises(bpd.BPDError, match="gamma < 1"):
        bpd.count_optimal_policies(bpd.MDP([("s", "a", "s", 1)], gamma=1, start="s"))
