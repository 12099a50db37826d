"""Rules 6 to 8: forged proofs, mutants, and what the writer makes of them."""

import json
import random
from collections import Counter
from fractions import Fraction

import pytest

from bpd_exact import MDP, InvalidMDP, PolicySpace, certify, enumerate_policies, load
from bpd_exact.certificates import choosing, frontiers, parts
from proofs_check import certificate
from proofs_check.certificate import Rejected, Unfinished, check
from tests.certificates.test_checker import (
    SAVED,
    accepted_and_true,
    checked,
    claim,
    embedded,
    header,
    mutated,
)
from tests.certificates.test_writing import WORKLOADS, assert_matches_reference, proved

RULES = "ties", "paths", "parts"


def second(rows, gamma, tau, start=None, **space):
    first = header([row.split() for row in rows], gamma, tau)
    first["model"]["start"] = start or {"s": "1"}
    return first | {
        "format": "bpd-certificate/2",
        "cost": False,
        "space": certificate.NO_SPACE | space,
    }


def third(rows, gamma, tau, start=None, **space):
    return second(rows, gamma, tau, start, **space) | {"format": "bpd-certificate/3"}


def ties(side, witness, order):
    return ["ties", side, {"unit": 1, "witness": witness, "order": order}]


def kinds(path):
    return {json.loads(line)[0] for line in path.read_text().splitlines() if line[0] == "["}


# States are numbered s, t, end. With gamma 1/2 the policies are worth 0, 1, 1 and 1/2.
MAZE = ["s on t 1 0", "s out end 1 1", "t back s 1 0", "t out end 1 1"]
FORK = ["s go t 1/2 0", "s go u 1/2 0", "t a v 1 0", "u a v 1 0", "v a end 1 0", "v b end 1 8"]
CIRCLE = ["s leave end 1 1", "s circle s 1 0"]
# Either start state may draw the start again, or end.
REDRAWN = [f"{s} redraw {t} 1/2 0" for s in "st" for t in "st"] + ["s out end 1 1", "t out end 1 3"]
HALVES = {"s": "1/2", "t": "1/2"}


@pytest.mark.parametrize(
    "leaf",
    [
        ["ties", "below", {"unit": 1, "witness": [1, 1, 0], "order": [0]}],
        ["paths", "0", [1, 0]],
        ["parts", False, [[2, 0, 1]]],
    ],
)
def test_each_rule_proves_the_same(leaf):
    assert checked([second(MAZE, "1/2", "1"), leaf, claim("1", 2, 2)])


FORGED = {
    "ties off tau": (second(MAZE, "1/2", "1/2"), ties("below", [1, 1, 0], [0]), "start at tau"),
    "ties with no bound": (
        second(MAZE, "1/2", "0"),
        ties("below", [0, 0, 0], [0, 1]),
        "is worth more",
    ),
    "ties on the wrong side": (
        second(MAZE, "1/2", "1"),
        ties("above", [1, 1, 0], [0]),
        "is worth less",
    ),
    "ties on no side": (second(MAZE, "1/2", "1"), ties("equal", [1, 1, 0], [0]), "below or above"),
    "ties omit a state": (second(MAZE, "1/2", "0"), ties("above", [0, 0, 0], [0]), "each of its 2"),
    "ties repeat a state": (
        second(MAZE, "1/2", "0"),
        ties("above", [0, 0, 0], [0, 1, 0]),
        "exactly once",
    ),
    "greedy actions circle unpaid": (
        second(CIRCLE, "1", "1"),
        ties("below", [1, 0], []),
        "'circle' can loop",
    ),
    "the bound has a trap": (
        second(CIRCLE, "1", "1"),
        ties("above", [1, 0], []),
        "'circle' can loop",
    ),
    "steps pay differently": (
        second([*MAZE, "t home s 1 5"], "1/2", "1"),
        ["paths", "0", [0, 1]],
        "'home' is a step that does not pay 0",
    ),
    "a paying loop at gamma 1 is no exit": (
        second(["s on t 1 0", "t out end 1 1", "t stay t 1 -1"], "1", "0"),
        ["paths", "0", [0, 1]],
        "'stay' is a step",
    ),
    "paths omit a state": (second(MAZE, "1/2", "9"), ["paths", "0", [0]], "each of its 2 states"),
    "paths with chance": (
        second(FORK, "1/2", "1"),
        ["paths", "0", [0, 1, 2, 3]],
        "several successors",
    ),
    "paths from two starts": (
        second(MAZE, "1/2", "1", HALVES),
        ["paths", "0", [0, 1]],
        "one state",
    ),
    "paths from an end": (second(MAZE, "1/2", "1", {"end": "1"}), ["paths", "0", []], "no end"),
    "parts share a choice": (
        second(FORK, "1/2", "1"),
        ["parts", True, [[1, 3, 4], [2, 3, 4]]],
        "share a choice",
    ),
    "a part omits a state": (
        second(FORK, "1/2", "1"),
        ["parts", True, [[1, 3, 4], [2]]],
        "each of its 3",
    ),
    "a part is missing": (second(FORK, "1/2", "1"), ["parts", True, [[1, 3, 4]]], "in no part"),
    "a part holds the start": (
        second(FORK, "1/2", "1"),
        ["parts", True, [[0, 1, 2, 3, 4]]],
        "each of its 4",
    ),
    "tau put in at gamma 1": (
        second(["s circle s 1 0"], "1", "7"),
        ["parts", True, []],
        "at gamma 1, a restart needs version 3",
    ),
    "a sure restart without pay": (
        third(["s circle s 1 0"], "1", "7"),
        ["parts", True, []],
        "restart for ever without pay",
    ),
    "a sure restart of two start states": (
        third(REDRAWN, "1", "1", HALVES),
        ["parts", True, [[0, 2], [1, 2]]],
        "restart for ever without pay",
    ),
    "a sure restart after a detour": (
        third(["s on t 1 0", "t back s 1 0", "t out end 1 1"], "1", "1"),
        ["parts", True, [[1, 2]]],
        "restart for ever without pay",
    ),
    "moves beyond a restart are dropped": (
        third([*REDRAWN, "s tilt s 1/4 0", "s tilt t 3/4 0"], "1/2", "1", HALVES),
        ["parts", True, [[0, 2], [1, 2]]],
        "each of its 3 states",
    ),
    "a loop beside a restart pays for ever": (
        third(["s on t 1 0", "t back s 1 -1", "t stay t 1 -1"], "1", "0"),
        ["parts", True, [[1]]],
        "state number 1 may pay for ever",
    ),
    "tau put in for a choice": (
        second(MAZE, "1/2", "1"),
        ["parts", True, [[1, 2]]],
        "with no choice",
    ),
    "tau put in for two starts": (
        second(FORK, "1/2", "1", HALVES),
        ["parts", True, []],
        "one start",
    ),
    "a part pays for ever": (
        second(["s pay s 1 -1"], "1", "0"),
        ["parts", False, [[0]]],
        "pay for ever",
    ),
    "no truth value": (second(MAZE, "1/2", "1"), ["parts", 0, [[0, 1, 2]]], "true or false"),
    "an open leaf is passed off": (
        second(MAZE, "1/2", "1"),
        ["open", None, None],
        "above, undecided",
    ),
    "an open leaf holds more": (second(MAZE, "1/2", "1"), ["open", 1, None], "holds nothing"),
}


@pytest.mark.parametrize("name", FORGED)
def test_a_broken_hypothesis_is_rejected(name):
    first, leaf, reason = FORGED[name]
    counting = [int(state != "end") for state in first["model"]["states"]]
    loops = [["gains", 1, counting]] * (first["model"]["gamma"] == "1")
    with pytest.raises(Rejected, match=reason):
        checked([first, *loops, leaf, claim(first["thresholds"][0])])


@pytest.mark.parametrize(
    ("space", "reason"),
    [
        ({"noise": "3/2"}, "noise is not between"),
        ({"steps": 0}, "malformed steps"),
        ({"steps": True}, "malformed steps"),
        ({"final": {"t": "1"}}, "malformed steps"),
        ({"steps": 1, "final": {"x": "1"}}, "not listed"),
        ({"prior": {"s": {"on": "1"}}}, "exactly the states that have actions"),
        ({"prior": {"s": {"on": "1"}, "t": {}}}, "weights for actions of state 't'"),
        ({"prior": {"s": {"on": "2", "out": "-1"}, "t": {"out": "1"}}}, "of state 's'"),
        ({"prior": {"s": {"back": "1"}, "t": {"out": "1"}}}, "of state 's'"),
    ],
)
def test_a_bad_space_is_rejected(space, reason):
    with pytest.raises(Rejected, match=reason):
        checked([second(MAZE, "1/2", "1", **space)])


def random_space(chance):
    """A maze or a stochastic model, with few rewards, in any space that has certificates."""
    states, maze = "stuvw"[: chance.randint(2, 5)], chance.random() < 0.5
    pay, rewards = chance.choice([0, 0, -1, 1]), chance.choice([[0, 1], [0, -1], [0, 1, -1, 2]])
    rows = [
        (state, action, t, Fraction(1, len(targets)), pay if step else chance.choice(rewards))
        for state in states
        for action in "abc"[: chance.choice([1, 2, 2, 3])]
        for targets in [chance.choices([*states, "end"], k=1 if maze else chance.randint(1, 2))]
        for t in targets
        for step in [maze and t not in (state, "end")]
    ]
    start = "s" if maze or chance.random() < 0.7 else HALVES
    mdp = MDP(rows, gamma=chance.choice([0, "1/2", "1/2", "9/10", 1, 1]), start=start)
    options = {}
    if chance.random() < 0.4:
        options["prior"] = {
            s: {a: chance.randint(a == "a", 3) for a in mdp.actions(s)} for s in states
        }
    if chance.random() < 0.15:
        options["noise"] = chance.choice(["1/3", 1])
    if len(states) <= 3 and chance.random() < 0.4:
        options |= {"horizon": 4 - len(states) + (mdp.policies <= 4), "timed": True}
    return PolicySpace(mdp, **options)


def questions(seed, number, draw=random_space):
    chance = random.Random(seed)
    while number:
        space = draw(chance)
        try:
            values = {value for _, value in enumerate_policies(space)}
        except InvalidMDP:
            continue
        finite = sorted(value for value in values if isinstance(value, Fraction)) or [Fraction(0)]
        if len(values) > 1:
            number -= 1
            yield chance, space, chance.choice([finite[0], finite[-1], chance.choice(finite)])


@pytest.fixture(params=RULES)
def rule(request, monkeypatch):
    """Have the writer use this rule wherever it applies, and no other."""
    monkeypatch.setattr(choosing, "FEW_POLICIES", 0)
    writers = {
        "ties": (frontiers, "ties_leaf"),
        "paths": (frontiers, "paths_leaf"),
        "parts": (parts, "parts_leaves"),
    }
    for other in set(RULES) - {request.param}:
        monkeypatch.setattr(*writers[other], lambda *_: None)
    return request.param


def test_what_is_written_is_true_and_so_is_every_accepted_mutant(rule, tmp_path):
    path, fates = tmp_path / "proof.jsonl", Counter()
    for chance, space, tau in questions(rule, 70):
        assert_matches_reference(space, [tau], path)
        if rule not in kinds(path):
            continue
        fates["written"] += 1
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        for _ in range(15):
            if (mutant := mutated(chance, lines)) != lines:
                fates[accepted := accepted_and_true(mutant)] += 1
                lines = mutant if accepted else lines
    assert fates["written"] >= 10 and min(fates[True], fates[False]) >= 20, fates


def test_any_order_after_any_split_gives_the_truth(rule, tmp_path):
    """The writer's leaves lie at the root, with its own orders. These do not."""
    path, accepted = tmp_path / "proof.jsonl", 0
    for chance, space, tau in questions(f"{rule} in any order", 90):
        certify(space, [tau], path)
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        head = lines[: 1 + (space.mdp.gamma == 1)]
        if rule not in kinds(path):
            continue
        leaf = next(line for line in lines[1:] if line[0] == rule)
        hint = leaf[2]
        orders = [hint["order"]] if rule == "ties" else [hint] if rule == "paths" else hint
        rows = embedded(lines).system.rows
        state = chance.choice([s for s in range(len(rows)) if len(rows[s]) > 1])
        split = ["split", state, [[0], list(range(1, len(rows[state])))]]
        for tree in [leaf], [split, leaf, leaf], lines[len(head) : -1]:
            for order in orders:
                chance.shuffle(order)
            accepted += accepted_and_true([*head, *tree, lines[-1]])
    assert accepted >= 30


@pytest.mark.parametrize(
    ("name", "tau", "rule", "above"),
    [
        ("zoo/dyna-maze.json", 0, "paths", 1850740964801932346368),
        ("zoo/windy-grid.json", "-15.37", "paths", 3542739633313319168938582516695040),
        ("zoo/lake8-slippery.json", 0, "ties", 161318014430634195831322531773252894720),
    ],
)
def test_known_counts(tmp_path, name, tau, rule, above):
    path = tmp_path / "proof.jsonl"
    assert proved(load(WORKLOADS / name), [tau], path)[0][2] == above
    assert kinds(path) == {rule}


def test_a_timed_maze_is_merged_by_layers(tmp_path):
    space = PolicySpace(load("deepsea:n=10"), horizon=10, timed=True)
    ((_, _, above),) = proved(space, ["1/2"], tmp_path / "proof.jsonl")
    assert Fraction(above, space.policies) == Fraction(1, 2**10)
    assert "parts" in kinds(tmp_path / "proof.jsonl")


@pytest.mark.parametrize("timed", [False, True])
def test_reach_and_a_model_without_actions_in_every_space(tmp_path, timed):
    options = {"prior": {}, "noise": "1/4"} | ({"horizon": 2, "timed": True} if timed else {})
    for mdp in load("chain:n=3", reach="s2"), MDP([], gamma=1, start="s", states=["s"]):
        assert_matches_reference(PolicySpace(mdp, **options), [0, "1/2"], tmp_path / "p.jsonl")


def test_the_saved_proofs_of_version_2():
    path = SAVED.with_name("certificate-2.jsonl")
    assert kinds(path) >= {*RULES, "open"}
    sides = [" ".join(map(str, sides.values())) for _, sides in check(path).counts]
    assert sides == ["2/3 1/3 0", "1/6 1/2 1/3", "1/6 0 5/6", "0 0 1/3 2/3"]
    ((_, timed),) = check(SAVED.with_name("certificate-2-timed.jsonl")).counts
    assert timed["above"] == Fraction(2, 3) ** 2  # Go right twice.


def test_a_limit_is_no_rejection(tmp_path, monkeypatch, capsys):
    path = tmp_path / "proof.jsonl"
    certify(load(WORKLOADS / "zoo/dyna-maze.json"), ["1/4"], path)
    for flag in "time", "memory":
        with pytest.raises(Unfinished, match=f"raise that with --{flag}-limit"):
            check(path, **{f"{flag}_limit": 1e-3})
    monkeypatch.setattr(certificate, "SECONDS", 1e-9)
    assert certificate.main([str(path)]) == 3
    assert capsys.readouterr().err.startswith("Stopped with no verdict: line 1: over")
    assert certificate.main([str(path), "--time-limit", "60"]) == 0


def test_a_huge_horizon_is_stopped_at_once():
    lines = certificate.Lines([json.dumps(second(MAZE, "1/2", "1", steps=10**30)).encode()])
    with pytest.raises(Unfinished, match="over 2000 MB"):
        certificate.check_lines(lines)


def test_progress_names_the_line_and_the_state(monkeypatch):
    clock, said = iter(range(0, 10**15, 3 * 10**9)), []
    monkeypatch.setattr(certificate.time, "monotonic_ns", lambda: next(clock))
    check(SAVED.with_name("certificate-2.jsonl"), progress=said.append)
    assert any(", state 2 of" in line for line in said) and said[0].startswith("checking line")
