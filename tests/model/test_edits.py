"""``replace``, ``with_rewards`` and ``shaped``, and all that a model carries through them."""

from fractions import Fraction

import pytest

import bpd_exact as bpd
from bpd_exact.model.mdp import with_former_names, with_observations

ROWS = [
    ("a", "left", "a", 1, 0),
    ("a", "right", "b", "1/2", 1),
    ("a", "right", "a", "1/2", 0),
    ("b", "left", "a", 1, -1),
    ("b", "right", "goal", 1, 2),
]
MDP = bpd.MDP(ROWS, gamma="1/2", start="a")
EDITS = {
    "replace": lambda mdp: mdp.replace(gamma="1/3", start="b"),
    "with_rewards": lambda mdp: mdp.with_rewards(lambda s, a, t, r: r - 1),
    "shaped": lambda mdp: mdp.shaped({"b": 3, "goal": 1}),
}


def values(model):
    return [value for _, value in bpd.enumerate_policies(model)]


def test_replace_gives_the_model_that_would_have_been_built():
    bpd.best_completion(MDP)  # What this caches must not reach the new model.
    start = {"a": 0.25, "b": 0.75}
    built = bpd.MDP(ROWS, gamma=0.9, start=start)
    edited = MDP.replace(gamma=0.9).replace(start=start)
    assert (edited, bpd.best_completion(edited)) == (built, bpd.best_completion(built))
    assert MDP.replace() == MDP and MDP.replace(gamma=0).gamma == 0


def test_shaping_moves_each_value_by_the_potential_of_the_start():
    assert values(MDP.shaped({"a": 5, "b": "-1/3"})) == [value - 5 for value in values(MDP)]
    assert MDP.shaped({"goal": 4}).outcomes("b", "right")[0].reward == 2 + Fraction(4, 2)


def test_new_numbers_are_repaired_and_added_to_the_record():
    mdp = bpd.MDP([(0, 0, 0, 1, 1 / 3)], gamma=0, start=0)
    for edited in (mdp.with_rewards(lambda *_: 2 / 3), mdp.shaped({0: -1 / 3})):
        assert edited.outcomes(0, 0)[0].reward == Fraction(2, 3)
        assert [(repair.rule, repair.entries) for repair in edited.repairs] == [("snapped", 2)]
    assert mdp.replace(gamma="1/2").repairs == mdp.repairs


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_observations_and_former_names_are_kept(edit):
    mdp = with_former_names(with_observations(MDP, {"a": "fog", "b": "fog"}), {"old": "b"})
    assert edit(mdp).observations == mdp.observations
    assert edit(mdp).replace(start="old").start == {"b": 1}
    assert edit(mdp).shaped({"old": 1}) == edit(mdp).shaped({"b": 1})


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("aim", [bpd.MDP.reach, bpd.MDP.until])
@pytest.mark.parametrize("more", [[], [("goal", "left", "goal", 1, 0)]])
def test_a_target_still_takes_no_action_from_its_group(edit, aim, more):
    mdp = aim(bpd.MDP(ROWS + more, gamma="1/2", start="a"), ["goal"])
    blind = with_observations(mdp, dict.fromkeys(["a", "b", "goal"], "fog"))
    assert bpd.PolicySpace(edit(blind)).policies == bpd.PolicySpace(blind).policies == 2


def test_a_target_is_paid_at_the_horizon_while_only_targets_pay():
    mdp = MDP.reach(["goal"]).replace(gamma=1)
    doubled = mdp.with_rewards(lambda s, a, t, r: 2 * r)
    assert max(values(bpd.PolicySpace(mdp, horizon=2))) == Fraction(1, 2)
    assert max(values(bpd.PolicySpace(doubled, horizon=2))) == 1 and not doubled.notes


@pytest.mark.parametrize("edit", ["with_rewards", "shaped"])
@pytest.mark.parametrize("timed", [False, True])
def test_other_rewards_make_a_plain_model_of_one_with_targets(edit, timed):
    edited = EDITS[edit](MDP.reach(["goal"]))
    plain = bpd.MDP(edited.transitions(), gamma=edited.gamma, start="a")
    spaces = [bpd.PolicySpace(mdp, horizon=2, timed=timed) for mdp in (edited, plain)]
    assert values(spaces[0]) == values(spaces[1])
    assert bpd.value(spaces[0], "uniform") == bpd.value(spaces[1], "uniform")
    assert "horizon" in edited.notes[-1]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: MDP.replace(gamma=2), "between 0 and 1"),
        (lambda: MDP.replace(start="c"), "no state 'c'"),
        (lambda: MDP.replace(start={"a": "1/2"}), "sum to 0.5"),
        (lambda: MDP.with_rewards(lambda *_: None), "state 'a', action 'left', reward"),
        (lambda: MDP.shaped({"c": 1}), "no state 'c'"),
        (lambda: MDP.shaped({"a": float("inf")}), "potential, state 'a'"),
        (lambda: MDP.shaped(len), "a mapping from states"),
    ],
)
def test_bad_input_is_named(edit, message):
    with pytest.raises(bpd.BPDError, match=message):
        edit()
