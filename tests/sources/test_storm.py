import math
import sys
from fractions import Fraction as F

import pytest

from bpd_exact import (
    BPDError,
    best_completion,
    enumerate_policies,
    load,
    random_mdp,
    worst_completion,
)
from bpd_exact.runtime import limits

stormpy = pytest.importorskip("stormpy")

FERRY = """mdp
const double calm;
module ferry
  x : [0..2];
  [sail] x=0 -> calm : (x'=1) + 1-calm : (x'=0);
  [swim] x=0 -> 0.1 : (x'=1) + 0.9 : (x'=2);
  [] x=0 -> true;
  [rest] x=1 -> true;
  [rest] x=1 -> (x'=0);
endmodule
label "across" = x=1;
rewards "hours" true : 1; [sail] true : 0.1; endrewards
rewards "fare" [sail] true : 5; endrewards
"""
HOURS = [F(11, 3)] * 2 + [math.inf] * 4  # Swimming may end in a deadlock, where hours go on.
DRN = """@type: MDP
@parameters

@reward_models
gain
@nr_states
2
@model
state 0 [10] init
\taction 0 [0.3333333333333333]
\t\t0 : 0.6666666666666666
\t\t1 : 0.3333333333333333
state 1 [1] done
\taction 0 [0]
\t\t1 : 1
\taction 1 [0]
\t\t1 : 1
"""


@pytest.fixture
def read(tmp_path):
    def read(text, ending=".prism", **options):
        (tmp_path / f"m{ending}").write_text(text)
        return load(tmp_path / f"m{ending}", **options)

    return read


def extremes(mdp):
    return worst_completion(mdp).value, best_completion(mdp).value


def test_prism(read):
    mdp = read(FERRY, gamma=1, constants="calm=0.3", reward="hours", until="across")
    assert mdp.states == ("x=0", "x=1", "x=2")
    assert set(mdp.actions("x=1")) == {"rest#0", "rest#1"}
    assert sorted(value for _, value in enumerate_policies(mdp)) == HOURS
    assert "deadlocked state: 'x=2'" in mdp.notes[1]
    assert "PRISM" in mdp.notes[2]


def test_reach_needs_neither_gamma_nor_reward(read):
    assert extremes(read(FERRY, constants="calm=0", reach="across")) == (0, F(1, 10))


def test_jani(tmp_path):
    (tmp_path / "m.nm").write_text(FERRY)
    jani, _ = stormpy.parse_prism_program(tmp_path / "m.nm").to_jani([])
    stormpy.io.export_jani_to_file(tmp_path / "m.jani", jani)
    mdp = load(
        tmp_path / "m.jani",
        gamma=1,
        constants="calm=0.3",
        reward="hours",
        until="across",
        strict=True,
    )
    assert sorted(value for _, value in enumerate_policies(mdp)) == HOURS


def test_drn_is_snapped_and_quiet(read, capfd):
    mdp = read(DRN, ".drn", gamma=1, until="done")
    assert (mdp.policies, extremes(mdp), mdp.repairs[0].rule) == (2, (31, 31), "snapped")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (FERRY, {"reward": None}, "'fare', 'hours'; pick one with --reward"),
        (FERRY, {"reward": "hour"}, "did you mean 'hours'"),
        (FERRY, {"until": "acros"}, "did you mean 'across'"),
        (FERRY, {"constants": None}, "--constants calm="),
        (FERRY.replace("mdp", "ctmc"), {}, "CTMC"),
        (FERRY.replace("(x'=2)", "(x'=x+3)"), {}, "out of its range"),
        (FERRY.replace("0.9", "0.8"), {}, "action 'swim'.*sum to 0.9"),
        (FERRY.replace("0.9", "1e999999999"), {}, "limit"),
        (FERRY.replace("endmodule", ""), {}, "Parsing error"),
        (FERRY.replace("0.9", "x/x"), {}, "(?i)division by zero"),
        ("", {}, "no module"),
    ],
    ids=range(11),
)
def test_refusals(read, text, options, cause):
    with pytest.raises(BPDError, match=cause):
        read(text, **{"gamma": 1, "constants": "calm=0.3", "reward": "fare", **options})


def test_several_initial_states(read):
    with pytest.raises(BPDError, match="--start"):
        read(DRN.replace("done", "init"), ".drn", gamma=0)


def test_limit_on_states(read, monkeypatch):
    monkeypatch.setattr(limits, "STATES", 1)
    with pytest.raises(BPDError, match="past the limit of 1 states"):
        read(DRN, ".drn", gamma=0)


def test_missing_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "stormpy", None)
    with pytest.raises(BPDError, match=r"\[storm\]"):
        read(FERRY, gamma=1)
    assert read(DRN, ".drn", reach="done").policies == 2
    with pytest.raises(BPDError, match=r"an expression needs stormpy"):
        read(DRN, ".drn", reach='!"done"')


def as_prism(mdp):
    """The model without a discount: instead, each step leads to a last state with 1 - gamma."""
    last, commands, rewards = mdp.size, [], []
    for i, state in enumerate(mdp.states):
        for action in mdp.actions(state):
            outcomes = mdp.outcomes(state, action)
            moves = [f"{mdp.gamma * o.probability} : (x'={o.next[1:]})" for o in outcomes]
            commands.append(
                f"[{action}] x={i} -> {' + '.join(moves)} + {1 - mdp.gamma} : (x'={last});"
            )
            rewards.append(f"[{action}] x={i} : {outcomes[0].reward};")
    module = ["module m", f"x : [0..{last}];", *commands, "endmodule"]
    labels = [f'label "end" = x={last};', 'label "hit" = x=1;']
    return "\n".join(["mdp", *module, *labels, "rewards", *rewards, "endrewards"])


@pytest.mark.parametrize("seed", range(5))
def test_storm_agrees_on_random_models(read, tmp_path, seed):
    mdp = random_mdp(4 + seed, 2 + seed % 2, seed=seed)
    stopped, aimed = read(as_prism(mdp), gamma=1, until="end"), read(as_prism(mdp), reach="hit")
    program = stormpy.parse_prism_program(tmp_path / "m.prism")
    built = stormpy.build_model[stormpy.Rational](program)

    def storm(query):
        result = stormpy.model_checking(built, stormpy.parse_property(query, program))
        return F(str(result[built.initial_states[0]]).split()[0])

    totals = storm('Rmin=? [F "end"]'), storm('Rmax=? [F "end"]')
    assert extremes(mdp) == extremes(stopped) == totals
    assert extremes(aimed) == (storm('Pmin=? [F "hit"]'), storm('Pmax=? [F "hit"]'))


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    text = "mdp\nmodule m x:[0..1];\n[go] true -> (x'=1);\nendmodule\nrewards x=0:2; endrewards\n"
    (tmp_path / "plain.nm").write_text(text)
    (tmp_path / "marked.nm").write_text(text, "utf-8-sig", newline="\r\n")
    assert load(tmp_path / "marked.nm", gamma=1) == load(tmp_path / "plain.nm", gamma=1)
