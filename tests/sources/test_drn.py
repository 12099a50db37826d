import re
from fractions import Fraction as F
from pathlib import Path

import pytest

from bpd_exact import MDP, BPDError, best_completion, load

FAULTS = Path(__file__).with_name("faults")
TEXT = """// A ferry.
@type: MDP
@value_type: rational
@parameters

@placeholders
$half : 1/2
@reward_models
fare time
@nr_states
2
@nr_choices
3
@model
state 0 [1, 10] init "near shore"
//[x=0]
\taction sail [2, 20.5]
\t\t1 : 0.25
\t\t0 : $half
\t\t1 : 1/4
\taction __NOLABEL__ [3]
\t\t1 : 1
state 1 goal
\taction rest [0, 0]
\t\t1 : 1
"""
ROWS = [
    (0, "sail", 0, "1/2", 30.5),
    (0, "sail", 1, "1/2", 30.5),
    (0, 1, 1, 1, 10),
    (1, "rest", 1, 1),
]
FERRY = MDP(ROWS, gamma=1, start=0)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "m.drn").write_bytes(text.encode())
        return load(tmp_path / "m.drn", **{"gamma": 1, "reward": "time", **options})

    return read


@pytest.mark.parametrize(
    ("name", "options", "best"),
    [
        ("unnamed_reward_first.drn", {"gamma": 1, "reward": "time"}, 7),
        ("unnamed_reward_first.drn", {"gamma": 1, "reward": 1}, 1),
        ("tight_colon.drn", {"reach": "goal"}, 1),
        ("two_spaces.drn", {"gamma": 1}, 5),
    ],
)
def test_files_that_storm_misreads(name, options, best):
    assert best_completion(load(FAULTS / name, **options)).value == best


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        ("\n", "\n"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "\r\r\n"),
        ("\n", " \t\n  "),
        ("\n+", "\n"),
        ("\n", " // state 9 [4] goal\n"),
        ("\n$", ""),
        ("^", "\N{BYTE ORDER MARK}"),
        (" ", "  "),
        (" ", "\t"),
        (" ", "\N{NO-BREAK SPACE}"),
        ("\t", ""),
        (" ?([:,]) ", r"\1"),
        (r"([][,])", r" \1 "),
        (r"(?<=0) \[|(?<=sail) \[", "["),
        (r"\] ", "]"),
        (r"(@nr_\w+)\n", r"\1 "),
    ],
)
def test_any_spacing_gives_the_same_model(read, pattern, replacement):
    assert read(re.sub(pattern, replacement, TEXT)) == FERRY


def test_labels_are_targets(read):
    assert read(TEXT, reward=None, reach="near shore") == FERRY.reach([0])
    assert read(TEXT, until="goal", strict=True) == FERRY.until([1])


@pytest.mark.parametrize(
    ("names", "time"),
    [
        (" time ", F(61, 2)),
        (" time", F(61, 2)),
        (" time  \t", F(61, 2)),
        ("time  ", 3),
        ("  time  fare", 3),
    ],
)
def test_an_unnamed_reward_model_shows_as_a_space(read, names, time):
    assert read(TEXT.replace("fare time", names)).outcomes(0, "sail")[0].reward == time


def test_an_indent_is_no_unnamed_reward_model(read):
    with pytest.raises(BPDError, match="does not tell"):
        read(TEXT.replace("fare time", "time").replace("\n", "\n "))


@pytest.mark.parametrize("names", ["time", "time ", "\ttime ", "   time"])
def test_names_in_doubt_need_a_position(read, names):
    text = TEXT.replace("fare time", names)
    with pytest.raises(BPDError, match=r"line 9: .* does not tell which of the 2 rewards"):
        read(text)
    assert read(text, reward=2) == FERRY


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MDP", "DTMC", "line 2: the model's type is DTMC"),
        ("MDP", "POMDP", "line 15: each state of a POMDP"),
        ("rational", "double-interval", "line 3: only the value types"),
        ("@parameters\n", "@parameters\np", "line 5: only a model with nothing under @param"),
        ("@reward_models", "@reward_model", "line 8: .*did you mean 'reward_models'"),
        ("@nr_states\n2\n", "", "line 12: @nr_states must come before"),
        ("@nr_states\n2", "@nr_states\n3", "line 11: @nr_states is 3, but the file has 2"),
        ("@nr_states\n2", "@nr_states\n999999999", "limit"),
        ("@nr_choices\n3", "@nr_choices\n4", "line 13: @nr_choices is 4"),
        ("@model\n", "", "line 24: the file ends before @model"),
        ("state 1 goal", "state 2 goal", "line 23: expecting state 1"),
        ("state 1 goal", "state 1 goal [5, 5]", "line 23: .* is none of"),
        ("state 1 goal", "state 1 {0} goal", "line 23: each state of a POMDP"),
        ("state 1 goal", "state 1 lost//not goal", "line 23: .* is none of"),
        ("rest [0, 0]", "rest[5]", "line 24: the brackets may be"),
        ("rest [0, 0]", "rest 5", "line 24: .* is none of"),
        ("rest [0, 0]", "rest now [5]", "line 24: .* is none of"),
        ("rest [0, 0]", "rest [0] [5]", "line 24: .* is none of"),
        ("20.5]", "20,5]", "line 9: .* does not tell"),
        ("\taction sail [2, 20.5]\n", "", "line 20: the transitions above"),
        ("\t\t1 : 1\nstate", "state", "line 21: the action has no transition"),
        ("0.25", "0,25", "line 18: '0,25' is not a finite number"),
        ("0.25", "-0.25", "line 18: .* is negative"),
        ("0.25", "1e999999999", "line 18: .* limit"),
        ("0 : $half", "0 : $third", r"line 19: '\$third'"),
        ("0 : $half", "2 : $half", "line 19: there is no state 2"),
    ],
)
def test_refusals_give_the_line(read, old, new, message):
    with pytest.raises(BPDError, match=message):
        read(TEXT.replace(old, new))


@pytest.mark.parametrize("rewards", [['"a"', '"b"'], ["", '"b"'], ['"b"', ""]])
def test_what_storm_exports_is_read_as_storm_holds_it(tmp_path, rewards):
    stormpy = pytest.importorskip("stormpy")
    (tmp_path / "m.prism").write_text(
        "mdp module m x:[0..12]; [on] x<12 -> 1/3:(x'=x+1) + 2/3:(x'=0); [] true -> true; endmodule"
        f" rewards {rewards[0]} [on] true : x/7; endrewards"
        f" rewards {rewards[1]} x>1 : 2; [] true : x; endrewards"
    )
    program = stormpy.parse_prism_program(tmp_path / "m.prism")
    built = stormpy.build_model[stormpy.Rational](program)
    stormpy.io.export_to_drn(built, str(tmp_path / "m.drn"))
    paid, matrix = built.reward_models["b"], built.transition_matrix
    expected = [
        (
            str(s),
            str(entry.column),
            F(str(entry.value)),
            F(str(paid.state_action_rewards[c]))
            + (F(str(paid.state_rewards[s])) if paid.has_state_rewards else 0),
        )
        for s in range(built.nr_states)
        for c in range(matrix.get_row_group_start(s), matrix.get_row_group_end(s))
        for entry in matrix.get_row(c)
    ]
    mdp = load(tmp_path / "m.drn", gamma=0.5, reward="b")
    assert [(s, *rest) for s, _, *rest in mdp.transitions()] == expected
