import enum
from fractions import Fraction as F

import pytest

from bpd_exact import MDP, BPDError, LimitExceeded, PolicySpace, count, from_step
from bpd_exact.runtime.deadline import Deadline, Stopped


def corridor(x, move):
    return [(1, None, 1)] if x + move == 3 else [(1, max(x + move, 0), 0)]


def test_states_are_found_breadth_first_and_named_by_str():
    def step(state, action):
        yield 1 / 3, (state[0] + 1, action), 0.1
        yield 2 / 3, "lost", -1, True
        yield 0, "never", 5

    start = {(0, "a"): 1, "unlikely": 0}
    mdp = from_step(start, lambda state: "ab" if state[0] == 0 else [], step, gamma=0.5)
    rows = [
        ("(0, 'a')", action, *outcome)
        for action in "ab"
        for outcome in [((1, action), "1/3", "1/10"), ("(end)", "2/3", -1)]
    ]
    order = ["(0, 'a')", "(1, 'a')", "(end)", "(1, 'b')"]
    assert mdp == MDP(rows, gamma="1/2", start="(0, 'a')", states=order)
    assert [repair.rule for repair in mdp.repairs] == ["snapped"]


def test_a_start_may_end_the_episode():
    assert from_step("over", [], corridor, gamma=1).states == ("over",)


def test_actions_may_be_an_enum_or_an_iterator():
    moves = enum.IntEnum("Move", {"back": -1, "on": 1})
    plain = from_step(0, (-1, 1), corridor, gamma=1)
    assert from_step(0, moves, corridor, gamma=1) == plain
    assert from_step(0, iter([-1, 1]), corridor, gamma=1) == plain


def test_observations_group_the_states():
    mdp = from_step(0, (-1, 1), corridor, gamma=1, observe=lambda x: x > 0)
    assert mdp.observations == {"0": "{False}", "1": "{True}", "2": "{True}"}
    assert count(mdp, 0).gpd == F(1, 4)
    assert count(PolicySpace(mdp, groups={}), 0).gpd == F(1, 8)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"step": lambda s, a: [(1, "0", 0)]}, "two different states, 0 and '0'"),
        ({"step": lambda s, a: [(1, "(end)", 0)]}, "no state may be named"),
        ({"step": lambda s, a: (1, s, 0)}, "action '-1': step must give a list of"),
        ({"step": lambda s, a: None}, "step must give a list, not None"),
        ({"step": lambda s, a: []}, "no outcome"),
        ({"step": lambda s, a: [(1, [s], 0)]}, r"\[0\] is not hashable"),
        ({"step": lambda s, a: [(0.5, s, 0)]}, "state '0', action '-1': probabilities sum to 0.5"),
        ({"step": lambda s, a: [(0, s, 0)]}, "sum to 0"),
        ({"actions": 2}, "range"),
        ({"actions": (1, 1)}, "duplicate"),
        ({"start": [0, 1]}, "not hashable"),
        ({"start": None}, "cannot be None"),
        ({"observe": lambda x: "1" if x == 0 else 1}, "two different observations"),
        ({"max_states": 0}, "max_states is 0"),
    ],
)
def test_refusals(changes, cause):
    with pytest.raises(BPDError, match=cause):
        from_step(**{"start": 0, "actions": (-1, 1), "step": corridor, "gamma": 1, **changes})


def test_an_error_of_the_user_keeps_its_traceback_and_gains_the_place():
    def broken(x, move):
        yield 1, x + 1, 1 // (2 - x)

    with pytest.raises(ZeroDivisionError) as caught:
        from_step(0, ["on"], broken, gamma=1)
    assert caught.traceback[-1].name == "broken"
    assert caught.value.__notes__ == ["This arose in step, at state '2', action 'on'."]


def test_endless_states_stop_at_a_limit():
    assert from_step(0, (-1, 1), corridor, gamma=1, max_states=3).size == 3
    with pytest.raises(LimitExceeded, match=r"limit of 50 states .* 50 were explored"):
        from_step(0, [2], corridor, gamma=1, max_states=50)

    def impatient(x, move):
        if x == 5:
            deadline.stop("Ctrl-C")
        return [(1, x + 1, 0)]

    with Deadline() as deadline, pytest.raises(Stopped):
        from_step(0, [1], impatient, gamma=1, max_states=50)
