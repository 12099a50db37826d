import copy
import gzip
import itertools
import json
import random
import re
import shutil
import subprocess
import sys
import tracemalloc
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pytest

from bpd_exact import MDP, InvalidMDP, PolicySpace, certify, reference_count
from proofs_check import certificate
from proofs_check.certificate import Rejected, check

SAVED = Path(__file__).parents[1] / "saved" / "certificate-1.jsonl"


def header(rows, gamma, tau):
    keys = ("state", "action", "next", "probability", "reward")
    model = {
        "format": "bpd-mdp/1",
        "gamma": gamma,
        "start": {"s": "1"},
        "states": list(dict.fromkeys(row[i] for i in (0, 2) for row in rows)),
        "transitions": [dict(zip(keys, row, strict=True)) for row in rows],
    }
    return {"format": "bpd-certificate/1", "thresholds": [tau], "repairs": [], "model": model}


def claim(tau, below=0, equal=0, above=0):
    return {"tau": tau, "below": str(below), "equal": str(equal), "above": str(above)}


# The three policies are worth 1, 2 and 4.
ROWS = [("s", "a", "end", "1", "1"), ("s", "b", "end", "1", "2"), ("s", "c", "s", "1", "2")]
PROOF = [
    header(ROWS, "1/2", "2"),
    ["split", 0, [[0], [1], [2]]],
    ["below", 2, [3, 0]],
    ["equal", 1, [2, 0]],
    ["above", 1, [4]],
    claim("2", 1, 1, 1),
]


def encoded(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def checked(lines):
    return certificate.check_lines(certificate.Lines(encoded(lines).splitlines()))


def places(node, before=()):
    """The path to each scalar in a JSON value."""
    if not isinstance(node, list | dict):
        return [before]
    keys = node if isinstance(node, dict) else range(len(node))
    return [place for key in keys for place in places(node[key], (*before, key))]


def at(node, place):
    return at(node[place[0]], place[1:]) if place else node


def changed(lines, place, value):
    lines = copy.deepcopy(lines)
    at(lines, place[:-1])[place[-1]] = value
    return lines


def rejection(tmp_path, data, name="proof.jsonl"):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(Rejected) as error:
        check(str(tmp_path / name))
    return str(error.value)


def test_a_proof_with_loose_witnesses_and_three_parts_is_accepted():
    assert checked(PROOF).counts == [(2, {"below": 1, "equal": 1, "above": 1})]


MODEL, FIRST = (0, "model"), (0, "model", "transitions", 0)
REPAIR = {"rule": "snapped", "entries": 1, "largest_change": "0"}


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((0, "format"), "bpd-certificate/4", "line 1: the format is not bpd-certificate/1 or"),
        ((0, "format"), "bpd-certificate/2", "line 1: expected the keys format, thresholds"),
        ((2,), ["open", None, None], "line 3: expected a list of three items"),
        ((0, "extra"), 1, "line 1: expected the keys format, thresholds"),
        ((0, "thresholds"), [], "line 1: there is no threshold"),
        ((0, "thresholds"), [2], "line 1: malformed list of thresholds"),
        ((0, "thresholds"), ["1e999999999"], "line 1: expected a number as a string"),
        ((0, "thresholds"), ["1/0"], "line 1: expected a number as a string"),
        ((0, "thresholds"), ["3"], "line 4: the verdict is equal, but the witness starts at 2"),
        ((0, "thresholds"), ["2", "2"], "line 7: the file ends before"),
        ((0, "repairs"), [REPAIR | {"rule": 1}], "line 1: a repair needs text"),
        ((0, "repairs"), [REPAIR | {"entries": -1}], "line 1: a repair has a negative"),
        ((0, "repairs"), [REPAIR | {"entries": 2**63}], "line 1: a repair has too many"),
        ((*MODEL, "format"), "other", "line 1: the model's format"),
        ((*MODEL, "gamma"), "3/2", "line 1: gamma is not between 0 and 1"),
        ((*MODEL, "gamma"), "-1/2", "line 1: gamma is not between 0 and 1"),
        ((*MODEL, "gamma"), "1", "line 2: expected a list of three items that begins with gains"),
        ((*MODEL, "states"), ["s", "end", "s"], "line 1: a state is listed twice"),
        ((*MODEL, "states"), ["s"], "line 1: state 's', action 'a': state 'end' is not listed"),
        ((*MODEL, "states"), ["end"], "line 1: state 's' is not listed"),
        ((*MODEL, "start"), "s", "line 1: the start is not an object"),
        ((*MODEL, "start"), {}, "line 1: the start: probabilities sum to 0, not 1"),
        ((*MODEL, "start"), {"s": "2", "end": "-1"}, "line 1: the start: a probability is not"),
        ((*FIRST, "probability"), "1/2", "line 1: state 's', action 'a': probabilities sum to 1/2"),
        ((*FIRST, "action"), 0, "line 1: malformed name"),
        ((*FIRST, "reward"), "7/4", "line 3: state 's', action 'a' is worth more than"),
        ((1, 1), 2, "line 2: the split names no state"),
        ((1, 1), -2, "line 2: the split names no state"),
        ((1, 1), False, "line 2: the split names no state"),
        ((1, 2), [[0, 1, 2]], "line 2: a split needs two or more parts"),
        ((1, 2), [[0, 1, 2], []], "line 2: a split needs two or more parts"),
        ((1, 2), [[0], [1]], "line 2: the parts do not hold each of the actions [0, 1, 2]"),
        ((1, 2), [[0], [1], [1]], "line 2: the parts do not hold each"),
        ((1, 2), [[0], [1], [2], [2]], "line 2: the parts do not hold each"),
        ((1, 2), [[0], [1], [2.0]], "line 2: malformed split"),
        ((1, 2), [[0], [True], [2]], "line 2: malformed split"),
        ((1, 2), [[0], [1], [-1]], "line 2: the parts do not hold each"),
        ((2, 1), True, "line 3: the denominator is not a positive integer"),
        ((2, 0), "under", "line 3: expected a list of three items"),
        ((2, 1), 0, "line 3: the denominator is not a positive integer"),
        ((2, 1), -2, "line 3: the denominator is not a positive integer"),
        ((2, 2), [3], "line 3: the box reaches 2 states, not 1"),
        ((2, 2), [float("nan"), 0], "line 3: malformed witness"),
        ((2, 2), [1, 0], "line 3: state 's', action 'a' is worth more than"),
        ((2, 2), [1, -2], "line 3: terminal state 'end' is worth more than"),
        ((4, 2), [5], "line 5: state 's', action 'c' is worth less than"),
        ((2,), ["equal", 1, [2, 0]], "line 3: state 's', action 'a' is worth less than"),
        ((4,), ["equal", 1, [2]], "line 5: state 's', action 'c' is worth more than"),
        ((3, 0), "below", "line 4: the verdict is below, but the witness starts at 2"),
        ((3, 0), "above", "line 4: the verdict is above, but the witness starts at 2"),
        ((5, "below"), "2", "line 6: below is 1, not 2 as claimed"),
        ((5, "tau"), "3", "line 6: tau is 2, not 3 as claimed"),
    ],
)
def test_a_changed_entry_is_rejected(tmp_path, place, value, message):
    assert rejection(tmp_path, encoded(changed(PROOF, place, value))).startswith(message)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "line 1: the file ends before the proof is complete"),
        (encoded(PROOF) + b"x", "line 7: data follows the end"),
        (encoded(PROOF) + b"\n" + encoded(PROOF), "line 8: data follows the end"),
        (encoded(PROOF[:4] + PROOF[5:]), "line 5: expected a list of three items"),
        (encoded(PROOF[:5] + PROOF[4:]), "line 6: expected the keys tau, below"),
        (encoded(PROOF[:3] + PROOF[2:]), "line 4: state 's', action 'b' is worth more"),
        (encoded(PROOF).replace(b'{"tau"', b'{"above": "9", "tau"'), "line 6: an object repeats"),
        (b"[" * 100_000, "line 1: this is not one complete JSON value"),
        (gzip.compress(encoded(PROOF), mtime=0), "line 1: this is not one complete JSON value"),
    ],
    ids=["empty", "tail", "two", "missing", "last twice", "twice", "key", "nested", "unnamed gzip"],
)
def test_a_damaged_file_is_rejected(tmp_path, data, message):
    assert rejection(tmp_path, data).startswith(message)


def test_every_truncation_is_rejected(tmp_path):
    plain = encoded(PROOF).rstrip()
    for name, data in ("p.jsonl", plain), ("p.jsonl.gz", gzip.compress(plain)):
        for end in range(len(data)):
            assert re.match(r"line \d: ", rejection(tmp_path, data[:end], name))
    assert "gzip data is damaged" in rejection(tmp_path, data + b"tail", name)


def test_line_ends_and_a_byte_order_mark_do_not_matter(tmp_path):
    path = tmp_path / "proof.jsonl"
    path.write_bytes(b"\xef\xbb\xbf\r\n" + encoded(PROOF).replace(b"\n", b"\r\n\r\n"))
    assert check(path).counts == checked(PROOF).counts


@pytest.mark.parametrize(("verdict", "reward"), [("below", -1), ("above", 1)])
def test_a_false_witness_on_a_loop_is_rejected(tmp_path, verdict, reward):
    # Circling is worth 0, yet the value of leaving satisfies every Bellman inequality.
    rows = [
        ("s", "leave", "end", "1", str(reward)),
        ("s", "circle", "t", "1", "0"),
        ("t", "circle", "s", "1", "0"),
    ]
    tau = f"{reward}/2"
    lines = [header(rows, "1", tau), ["gains", 1, [1, 1, 0]], [verdict, 1, [reward, reward, 0]]]
    message = rejection(tmp_path, encoded([*lines, claim(tau, **{verdict: 2})]))
    assert message.startswith("line 3: state 's', action 'circle' can loop without pay")


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_unpaid_path_is_no_trap_and_each_step_is_tried_at_most_twice(order):
    class Watched(list):
        looks = 0

        def __getitem__(self, state):
            self.looks += 1
            return super().__getitem__(state)

    names = ["s", *map(str, range(200)), "end"]
    rows = [(s, "on", t, "1", "-1" if t == "end" else "0") for s, t in itertools.pairwise(names)]
    model = certificate.Model(header(rows[::order], "1", "0")["model"])
    box, values = Watched(model.actions), {model.number[s]: -(s != "end") for s in names}
    certificate.check_idle_loops(model, box, values, certificate.UPPER)
    assert len(rows) <= box.looks <= 2 * len(rows)


@pytest.mark.parametrize("kind", ["gains", "losses"])
def test_a_model_with_undefined_values_is_rejected(tmp_path, kind):
    rows = [("s", "up", "t", "1", "1"), ("t", "down", "s", "1", "-1")]
    lines = [header(rows, "1", "9"), [kind, 1, [9, 8]], ["below", 1, [1, 0]], claim("9", 1)]
    assert rejection(tmp_path, encoded(lines)).startswith("line 2: ")


def random_rows(chance, states):
    rewards = chance.choice([[0, 0, 1], [0, 0, -1], [0, 0, 0, 1, -1], [-2, -1, 0, 1, 2]])
    return [
        (state, action, target, f"1/{len(targets)}", str(chance.choice(rewards)))
        for state in states
        for action in "ab"[: chance.randint(state == "s", 2)]
        for targets in [chance.choices(states, k=chance.randint(1, 2))]
        for target in targets
    ]


def embedded(lines):
    model, space = lines[0]["model"], lines[0].get("space", certificate.NO_SPACE)
    rows = [tuple(transition.values()) for transition in model["transitions"]]
    mdp = MDP(rows, gamma=model["gamma"], start=model["start"], states=model["states"])
    prior, steps = space["prior"], space["steps"]
    prior = prior and {s: dict.fromkeys(mdp.actions(s), 0) | row for s, row in prior.items()}
    return PolicySpace(mdp, prior=prior, noise=space["noise"], horizon=steps, timed=bool(steps))


def accepted_and_true(lines):
    """Whether the checker accepts, once each claim is what it computes. If so it must be right."""
    try:
        proved = checked(lines)
    except Rejected as error:
        if match := re.fullmatch(r"(\w+) is (\S+), not \S+ as claimed", str(error)):
            return accepted_and_true(changed(lines, (-1, match[1]), match[2]))
        return False
    for tau, counts in proved.counts:
        true = reference_count(embedded(lines), tau)
        assert sum(counts.values()) == true.total, lines
        assert all(0 <= counts[side] <= getattr(true, side) for side in certificate.VERDICTS), lines
    return True


def mutated(chance, lines):
    if chance.random() < 0.2:
        lines, i = list(lines), chance.randrange(1, len(lines))
        lines[i : i + chance.randint(0, 1)] = chance.sample(lines, chance.randint(0, 1))
        return lines
    line = chance.choice([0, *range(len(lines) - 1)])
    place = chance.choice(places(lines[line], (line,)))
    old = at(lines, place)
    if old is None or isinstance(old, bool):
        new = old is False
    elif isinstance(old, int):
        new = chance.choice([old + 1, old - 1, -old, 0, 2 * old, old // 2])
    elif re.fullmatch(r"[-0-9/]+", old):
        new = str(Fraction(old) + Fraction(chance.choice([-2, -1, 1, 2]), 2))
    else:
        groups = ["below", "equal", "above"], ["gains", "losses"], [*"stuv"], [*"ab"]
        groups += certificate.FORMATS[1:], [old]
        new = chance.choice(next(group for group in groups if old in group))
    return changed(lines, place, new)


def test_whatever_mutant_is_accepted_is_true(tmp_path):
    chance, path, fates = random.Random(1), tmp_path / "proof.jsonl", Counter()
    for _ in range(120):
        mdp = MDP(random_rows(chance, "stuv"), gamma=chance.choice([0, 0.5, 1, 1]), start="s")
        try:
            certify(mdp, [Fraction(chance.randint(-2, 2), 2)], path)
        except InvalidMDP:
            continue
        original = [json.loads(line) for line in path.read_text().splitlines()]
        lines = original
        for _ in range(40):
            if (mutant := mutated(chance, lines)) != lines:
                fates[accepted := accepted_and_true(mutant)] += 1
                lines = mutant if accepted else lines
    assert min(fates[True], fates[False]) > 500


@pytest.mark.slow
def test_no_small_witness_proves_a_falsehood_at_gamma_1():
    chance, fates = random.Random(2), Counter()
    for _ in range(60):
        first = header(random_rows(chance, "st"), "1", chance.choice(["-1/2", "0", "0", "1/2"]))
        size = len(first["model"]["states"])
        vectors = [list(v) for v in itertools.product(range(-2, 3), repeat=size)]
        for kind, verdict in itertools.product(["gains", "losses"], ["below", "equal", "above"]):
            for vector in vectors:
                counting = [kind, 1, [3, 0][:size]]
                lines = [first, counting, [verdict, 1, vector], claim("0")]
                fates[verdict] += accepted_and_true(lines)
    assert min(fates.values()) > 0


@pytest.mark.slow
def test_memory_does_not_grow_with_the_leaves():
    def peak(depth):
        rows = [("s", "a", "s", "1", "0")]
        rows += [(str(i), a, "s", "1", "0") for i in range(12) for a in "ab"]

        def tree(state):
            if state > depth:
                yield ["equal", 1, [0]]
            else:
                yield ["split", state, [[0], [1]]]
                yield from itertools.chain(tree(state + 1), tree(state + 1))

        lines = itertools.chain([header(rows, "1/2", "0")], tree(1), [claim("0", equal=4096)])
        tracemalloc.start()
        try:
            certificate.check_lines(certificate.Lines(encoded([line]) for line in lines))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12) < peak(4) + 8 * 2**12


def test_the_saved_certificate_is_checked_by_the_file_alone(tmp_path):
    shutil.copy(certificate.__file__, tmp_path)
    (tmp_path / "empty").touch()

    def run(*arguments):
        command = [sys.executable, "-I", "-S", "certificate.py", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    assert run(SAVED) == (
        0,
        "Accepted, for the model in the file: 6 policies, gamma 1\n"
        "Values are rewards. In a proof about costs (--cost), each tau is a negated cost.\n"
        "tau 0: below 2, equal 3, above 1; BPD 5/6 (exact)\n"
        "tau -5: below 1, equal 0, above 5; BPD 1/6 (exact)\n",
        "",
    )
    assert run("empty") == (1, "", "Rejected: line 1: the file ends before the proof is complete\n")
    assert run("absent")[0] == run()[0] == 2


def test_the_example_of_the_specification_is_accepted():
    page = (Path(__file__).parents[2] / "docs/formats/certificates.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    lines = list(map(json.loads, example.splitlines()))
    assert checked(lines).counts[0][0] == 3
    leaves = re.search(r"The single leaf `(.*?)` or `(.*?)`", page).groups()
    assert all(checked([lines[0], json.loads(leaf), lines[-1]]) for leaf in leaves)
