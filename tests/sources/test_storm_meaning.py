"""What PRISM and JANI files mean, where Storm's own builder says otherwise or fails."""

import json
import math
import os
import subprocess
import tempfile
from fractions import Fraction as F
from pathlib import Path

import pytest
from click.testing import CliRunner

from bpd_exact import BPDError, best_completion, load, value
from bpd_exact.cli.main import main
from bpd_exact.model.mdp import formerly_named
from bpd_exact.runtime import blocking
from bpd_exact.runtime.deadline import Stopped
from proofs_check.cli.certificate import command as check_certificate

stormpy = pytest.importorskip("stormpy")
pytestmark = pytest.mark.usefixtures("storm_preloaded")

FAULTS = Path(__file__).with_name("faults")
DOOR = FAULTS / "boolean_names.prism"


@pytest.fixture
def read(tmp_path):
    def read(text, ending=".prism", **options):
        (tmp_path / f"m{ending}").write_text(text if isinstance(text, str) else json.dumps(text))
        return load(tmp_path / f"m{ending}", **options)

    return read


def best(mdp):
    return best_completion(mdp).value


def bpd(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("name", "options", "policies", "expected"),
    [
        ("decimal_guard.prism", {"gamma": 1}, 2, 1),
        ("decimal_update.prism", {"gamma": "1/2"}, 1, 29),
        ("deadlock_reward.prism", {"gamma": "1/2"}, 1, 3),
        ("mod_in_reward.prism", {"gamma": "1/2"}, 1, F(2, 3)),
        ("default_reward.jani", {"gamma": 1}, 1, 5),
        ("default_reward.jani", {"property": "trip"}, 1, 5),
        ("two_unnamed_rewards.prism", {"gamma": "1/2", "reward": "2"}, 1, 14),
        ("own_label.prism", {"reach": "out_of_bounds"}, 1, 1),
        ("ordinary_syntax.prism", {"gamma": "1/2"}, 1, F(1, 2)),
    ],
)
def test_right_answers(name, options, policies, expected):
    mdp = load(FAULTS / name, **options)
    assert (mdp.policies, best(mdp)) == (policies, expected)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("two_unnamed_rewards.prism", "--reward, by its name or its position from 1 to 2"),
        ("start_out_of_range.prism", r"stock gets the initial value 0, .* range \[1\.\.3\]"),
    ],
)
def test_right_refusals(name, cause):
    with pytest.raises(BPDError, match=cause):
        load(FAULTS / name, gamma="1/2")


def test_values_that_doubles_or_storm_get_wrong(read):
    values = {
        "mod(-3, 3)": 0,
        "pow(3, 40) - pow(3, 40) + pow(2, 64) + 1": 2**64 + 1,
        "floor(log(1000, 10)) + ceil(log(10, 2))": 7,
        "log(1/8, 4) + pow(8/27, 2/3)": F(-3, 2) + F(4, 9),
        "floor(1e20 * pow(2, 0.5))": math.isqrt(2 * 10**40),
        "func(floor, 7/2) + round(-2.5) + CENTS": 30,
        "(true => true | false <=> false) ? 1 : 0": 0,
        "(1/0 > 1 & false) ? 1 : +2": 2,
        "exactlyOneOf(true, x>=0) ? 1 : 0": 0,
    }
    mdp = read(
        f"const CENTS = floor(100*0.29); module m x : [0..CENTS]; [] x<{len(values) - 1} -> "
        "(x'=x+1); endmodule rewards "
        + "".join(f"x={i} : {text};" for i, text in enumerate(values))
        + "endrewards",
        gamma=0,
        strict=True,
    )
    assert [reward for *_, reward in mdp.transitions()] == list(values.values())


def test_the_initial_condition_is_exact(read):
    text = "mdp module m x : [0..9]; endmodule init x/2 = 1.5 & x*0.1 = 0.3 endinit"
    assert read(text, reach="init").states[0] == "x=3"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("[] true -> (x'=(x+1)/2);", r"'x=0', x gets the value 1/2 .* floor\(\(x \+ 1\) / 2\)"),
        ("[] 1/x > 0 -> true;", "1 / x is a division by zero"),
        ("[] mod(1,x) = 0 -> true;", r"mod\(1, x\) needs a positive divisor"),
        ("[] pow(2,0.5)*pow(2,0.5) = 2 -> true;", "cannot be decided exactly"),
        ("[] true -> log(3,4):true + 1-log(3,4):(x'=1);", r"log\(3, 4\) is not known to be rat"),
        ("[] true -> 1.5:true + -0.5:true;", "negative probability -1/2"),
        ("[] x<pow(9,999999999) -> true;", "past the limit"),
        ("[] x=0 => x=1 => x=2 -> true;", r"line 3, column 8.*write a => \(b => c\)"),
        ("[] true -> [0.5,1]:true + [0.5,1]:true;", "intervals"),
        ("[] true -> (y'=1);", "y is not declared, at line 3, column 13"),
        ("[] x -> true;", r"line 3, column 1, in '\[\] x -> true;'.*bool"),
        ("y:bool init true; endmodule init x=0 endinit module n", "m.y at line 3, column 1"),
        ("[a] true -> 2:true; endmodule module n [a] true -> 0.5:true;", r"\[a\] sum to 2"),
    ],
)
def test_refusals_name_the_expression_or_the_place(read, command, cause):
    with pytest.raises(BPDError, match=cause):
        read(f"mdp\nmodule m x : [0..3];\n{command}\nendmodule", reach="init")


def test_former_names_still_match(read):
    mdp = load(DOOR, gamma="1/2", start={",room=1": 1}, until=",room=0")
    assert mdp == load(DOOR, gamma="1/2", start="open,room=1", until="open,room=0")
    assert formerly_named(mdp).states == (",room=0", ",room=1", "!open,room=0", "!open,room=1")
    assert value(mdp, {",room=0": "walk", ",room=1": "turn"}) == 2
    lamp = load(FAULTS / "two_unnamed_rewards.prism", reach="1")  # These states went by number.
    assert (lamp.states[:2], lamp.outcomes("on", "press")[0].reward) == (("!on", "on"), 1)


def test_a_certificate_of_the_release_still_matches():
    saved = Path(__file__).parents[1] / "saved" / "certificate-1-prism.jsonl"
    for gamma, status in ("1/2", 0), ("1/3", 1):
        arguments = [str(saved), "--model", str(DOOR), "--gamma", gamma]
        assert CliRunner().invoke(check_certificate, arguments).exit_code == status


WALK = """mdp
const int N = 3; formula far = x >= N-1;
module m x : [0..N]; [go] x<N -> 0.5:(x'=x+1) + 0.5:(x'=N); [jump] x<N -> (x'=N); endmodule
label "odd" = mod(x,2)=1;
rewards "2" true : 1; endrewards rewards "b" true : 2; endrewards rewards true : 3; endrewards
"""


def test_expressions_as_targets(read):
    mdp = read(WALK, reach='far & !"odd"')
    assert (mdp.policies, best(mdp)) == (8, F(1, 4))
    assert best(read(WALK, reach="x*0.1=0.2", until='"odd" & !"deadlock"')) == 0
    with pytest.raises(BPDError, match=r"--reach: .* z is not declared"):
        read(WALK, reach="z>1")
    with pytest.raises(BPDError, match="only for DRN, PRISM and JANI"):
        load("chain", reach="x=3")


def test_a_rewards_name_comes_before_its_position(read):
    assert [best(read(WALK, gamma=0, reward=n)) for n in (2, "3")] == [1, 3]


DRN = """@type: MDP
@parameters

@reward_models
z a
@nr_states
2
@model
state 0 [1, 2] init
\taction 0
\t\t1 : 1
state 1 [0, 0] done
\taction 0
\t\t1 : 1
"""


def test_drn_has_positions_and_expressions(read):
    assert best(read(DRN, ".drn", gamma=1, reward=1)) == 1
    assert best(read(DRN, ".drn", gamma="1/2", reach='"done" & !"init"')) == F(1, 2)


@pytest.mark.parametrize("outcome", ["1 : 1/0", "1 : one", "7 : 1"])
def test_drn_errors_give_the_line(read, outcome):
    with pytest.raises(BPDError, match="line 11"):
        read(DRN.replace("1 : 1", outcome, 1), ".drn", reach="done")


def op(sign, left, right):
    return {"op": sign, "left": left, "right": right}


def ferry(query, waiting=1):
    """From x=0, sail to x=2 for 3; or wait; or swim for 1 to x=1 and for 1 more to x=2."""

    def edge(here, there, fare):
        changes = [{"ref": "x", "value": there}, {"ref": "fare", "value": fare}]
        ends = [{"location": "l", "assignments": changes}]
        return {"location": "l", "guard": {"exp": op("=", "x", here)}, "destinations": ends}

    rent = [{"ref": "rent", "value": op("*", 0.1, op("+", "x", 1))}]
    whole = {"op": "filter", "fun": "values", "states": {"op": "initial"}, "values": query}
    return {
        "jani-version": 1,
        "name": "ferry",
        "type": "mdp",
        "variables": [
            {"name": "x", "type": "int", "initial-value": 0},
            {"name": "fare", "type": "real", "transient": True, "initial-value": 0},
            {"name": "rent", "type": "real", "transient": True, "initial-value": 0},
        ],
        "properties": [{"name": "p", "expression": whole}],
        "automata": [
            {
                "name": "boat",
                "locations": [{"name": "l", "transient-values": rent}],
                "initial-locations": ["l"],
                "edges": [edge(0, 2, 3), edge(0, 0, waiting), edge(0, 1, 1), edge(1, 2, 1)],
            }
        ],
        "system": {"elements": [{"automaton": "boat"}]},
    }


ACROSS = op("=", "x", 2)
CHEAPEST = {"op": "Emin", "exp": "fare", "accumulate": ["steps"], "reach": ACROSS}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (CHEAPEST, -2),
        (CHEAPEST | {"op": "Emax"}, math.inf),
        (CHEAPEST | {"exp": op("+", "fare", "rent"), "accumulate": ["exit"]}, F(-1, 10)),
        (CHEAPEST | {"exp": op("+", "fare", "rent"), "accumulate": ["exit", "steps"]}, F(-23, 10)),
        ({"op": "Pmin", "exp": {"op": "F", "exp": ACROSS}}, 0),
        ({"op": "Pmax", "exp": op("U", op("=", "x", 0), op(">", "rent", 0.25))}, 1),
        ({"op": "Pmax", "exp": op("U", op("=", "x", 1), ACROSS)}, 0),
    ],
)
def test_properties(read, query, expected):
    mdp = read(ferry(query), ".jani", property="p")
    assert (mdp.policies, best(mdp)) == (3, expected)


def test_a_minimum_means_cost_in_the_command(tmp_path):
    (path := tmp_path / "m.jani").write_text(json.dumps(ferry(CHEAPEST)))
    for extra in [], ["--cost"]:
        report = json.loads(bpd("info", path, "--property", "p", "--json", *extra).stdout)
        assert (report["cost"], report["property"], report["best"]) == (True, "p", "2")
    result = bpd("info", FAULTS / "default_reward.jani", "--property", "trip", "--cost")
    assert (result.exit_code, "takes no --cost" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (ferry(CHEAPEST, waiting=0), {}, "can miss the target"),
        (ferry(CHEAPEST, waiting=-1), {}, "can miss the target"),
        (ferry(CHEAPEST), {"gamma": "1/2"}, "can miss the target"),
        (ferry(CHEAPEST | {"step-instant": 3}), {}, "has step-instant"),
        (ferry({"op": "Smax", "exp": ACROSS}), {}, "kind 'Smax'"),
        (ferry({"op": "Pmax", "exp": {"op": "G", "exp": ACROSS}}), {}, "operator 'G'"),
        (json.dumps(ferry(CHEAPEST)).replace('"guard"', '"priority"', 1), {}, "has a priority"),
        (ferry(CHEAPEST), {"property": "q"}, "no property 'q'"),
        (ferry(CHEAPEST), {"reward": "fare"}, "drop --reward"),
        (ferry(CHEAPEST), {"ending": ".prism"}, "only for JANI"),
    ],
)
def test_refused_properties(read, model, options, cause):
    with pytest.raises(BPDError, match=cause):
        read(model, **{"ending": ".jani", "property": "p", **options})


def test_jani_arrays_functions_levels_and_transient_guards(read):
    model = ferry(CHEAPEST)
    cell = {"op": "aa", "exp": "a", "index": 1}
    squares = {"op": "ac", "var": "i", "length": 2, "exp": op("+", "i", 5)}
    model["features"] = ["arrays", "functions"]
    model["functions"] = [
        {"name": "f", "type": "int", "parameters": [{"name": "k", "type": "int"}]}
        | {"body": op("*", "k", 2)}
    ]
    model["variables"].append(
        {"name": "a", "type": {"kind": "array", "base": "int"}, "initial-value": squares}
    )
    changes = [
        {"ref": "x", "value": cell, "index": 1},
        {"ref": cell, "value": {"op": "call", "function": "f", "args": [cell]}},
    ]
    ends = [{"location": "l", "assignments": changes}]
    model["automata"][0]["edges"] = [
        {"location": "l", "guard": {"exp": op("=", "rent", 0.1)}, "destinations": ends}
    ]
    mdp = read(model, ".jani", reach="x>1")
    assert mdp.states[1] == "_loc_boat=0,x=12,a_at_0=5,a_at_1=12,fare=0,rent=13/10"


def test_a_models_own_label_comes_before_a_built_in_one(read):
    assert best(read(f'{WALK} label "deadlock" = x=1;', reach="deadlock")) == F(1, 2)
    model = ferry({"op": "Pmax", "exp": {"op": "F", "exp": {"op": "deadlock"}}})
    never = {"name": "deadlock", "type": "bool", "transient": True, "initial-value": False}
    model["variables"].append(never)
    assert best(read(model, ".jani", reach="deadlock")) == 0
    assert best(read(model, ".jani", property="p")) == 1


def test_a_negative_modulo_survives_storms_export(read, tmp_path):
    text = (
        "mdp module m x:[0..1]; [] true -> (x'=1); endmodule rewards true : mod(x-4,3); endrewards"
    )
    assert best(read(text, gamma=1)) == 2
    jani, _ = stormpy.parse_prism_program(tmp_path / "m.prism").to_jani([])
    stormpy.io.export_jani_to_file(tmp_path / "m.jani", jani)
    assert best(load(tmp_path / "m.jani", gamma=1)) == 2


def test_formulas_are_expanded_before_a_module_is_renamed(read):
    mdp = read(
        "const A=1; const B=3; formula top=A; formula full = x=top;"
        "module a x:[0..A] init A; [p] full -> (x'=top-1); [q] false -> true; endmodule "
        "module b = a[x=y, A=B, q=r] endmodule rewards [p] full : top; endrewards",
        gamma=1,
    )
    assert (mdp.states, best(mdp)) == (("x=1,y=3", "x=0,y=2"), 1)


@pytest.mark.parametrize("stop", [Stopped, KeyboardInterrupt])
def test_a_stop_leaves_no_process_and_no_folder(tmp_path, monkeypatch, stop):
    (tmp_path / "m.prism").write_text("mdp module m x : int; [] true -> (x'=x+1); endmodule")
    (scratch := tmp_path / "scratch").mkdir()
    children, start = [], subprocess.Popen

    def started(*arguments, **settings):
        children.append(start(*arguments, **settings))
        return children[-1]

    def check():
        if any(scratch.glob("*/model.prism")):  # The child is at work.
            raise stop

    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(subprocess, "Popen", started)
    monkeypatch.setattr(blocking, "check", check)
    monkeypatch.setattr("bpd_exact.sources.storm.reader.in_process", blocking.in_process)
    with pytest.raises(stop):
        load(tmp_path / "m.prism", reach="init")
    assert (children[0].wait() < 0, os.listdir(scratch)) == (True, [])
