import pickle
from pathlib import Path

import pytest

from bpd_exact import (
    MDP,
    BPDError,
    PolicySpace,
    best_completion,
    count,
    enumerate_policies,
    load,
    save,
    value,
)
from bpd_exact.model.mdp import formerly_named

pytest.importorskip("stormpy")

DOORS = """pomdp
observables open endobservables
observable "won" = x=3;
observable "tenths" = floor(x/3) * 0.1;
module m
  x : [0..3]; open : bool;
  [] x=0 -> 0.5:(x'=1)&(open'=true) + 0.5:(x'=2)&(open'=true);
  [] x=1 -> true;
  [left] x=1 | x=2 -> (x'=x=1 ? 3 : x);
  [] x=2 -> (x'=3);
endmodule
"""
SEEN = {
    "!open,x=0": "{!open,!won,tenths=0}",
    "open,x=1": "{open,!won,tenths=0}",
    "open,x=2": "{open,!won,tenths=0}",
    "open,x=3": "{open,won,tenths=1/10}",
}
DRN = """@type: POMDP
@parameters

@reward_models

@nr_states
3
@model
state 0 {0} init
\taction left
\t\t1 : 1
\taction right
\t\t0 : 1
state 1 {0}
\taction right
\t\t2 : 1
\taction left
\t\t0 : 1
state 2 {1} won
\taction stay
\t\t2 : 1
"""


def read(folder, text, ending=".prism"):
    (folder / f"m{ending}").write_text(text)
    return load(folder / f"m{ending}", reach="won")


@pytest.mark.parametrize("text", [DOORS, DOORS.removeprefix("pomdp")], ids=["typed", "untyped"])
def test_observations_outlast_every_change(tmp_path, text):
    mdp = read(tmp_path, text)
    assert (mdp.observations, best_completion(mdp).value) == (SEEN, 1)
    assert set(mdp.actions("open,x=1")) == set(mdp.actions("open,x=2")) == {"0", "left"}
    assert not any("differ" in note for note in mdp.notes)
    changed = mdp.negated().until("open,x=1").restricted({"open,x=2": "left"})
    assert pickle.loads(pickle.dumps(changed)).observations == SEEN
    assert formerly_named(mdp).observations[",x=1"] == SEEN["open,x=1"]
    with pytest.warns(UserWarning, match="plain model, without the POMDP's observations"):
        save(mdp, tmp_path / "m.json")
    assert load(tmp_path / "m.json").observations == {}


def test_drn_keeps_the_names_of_actions(tmp_path):
    mdp = read(tmp_path, DRN, ".drn")
    assert mdp.observations == {"0": "{0}", "1": "{0}", "2": "{1}"}
    assert (mdp.actions("0"), mdp.actions("1")) == (("left", "right"), ("right", "left"))


def test_unequal_actions_get_a_note(tmp_path):
    mdp = read(tmp_path, DOORS.replace("[] x=2", "[right] x=2"))
    assert any("'open,x=1' and 'open,x=2' look alike" in note for note in mdp.notes)


@pytest.mark.parametrize(
    ("names", "cause"),
    [("opne", "opne is not declared, at line 2"), ("open x", "line 2, .*expecting observables")],
)
def test_bad_observables(tmp_path, names, cause):
    with pytest.raises(BPDError, match=cause):
        read(tmp_path, DOORS.replace("observables open", f"observables {names}"))


@pytest.mark.parametrize("name", ["goal_looks_alike.prism", "goal_deadlock.prism"])
def test_a_target_takes_no_action_from_its_group(name):
    mdp = load(Path(__file__).with_name("faults") / name, reach="goal")
    assert sorted(worth for _, worth in enumerate_policies(mdp)) == [0, 1]
    assert (count(mdp, 0).equal, count(mdp, 0).above) == (1, 1)
    assert value(mdp, {"{lamp=0}": "walk"}) == 1
    assert not any("differ" in note for note in mdp.notes)


@pytest.mark.parametrize("group", ["all", "goal"])
@pytest.mark.parametrize("aim", [MDP.until, MDP.reach])
@pytest.mark.parametrize("own", [["rest"], ["cheer", "wave"], ["rest", "walk", "wave"]])
def test_nor_does_it_add_policies_under_groups_of_the_user(own, aim, group):
    rows = [("hall", "walk", "goal", 1, 1), ("hall", "rest", "hall", 1, 0)]
    mdp = MDP([*rows, *(("goal", action, "hall", 1, 5) for action in own)], gamma=1, start="hall")
    space = PolicySpace(aim(mdp, ["goal"]), groups={"hall": group, "goal": group})
    assert sorted(worth for _, worth in enumerate_policies(space)) == [0, 1]
