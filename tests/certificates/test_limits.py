"""Small files that ask the checker for much time or memory."""

import gzip
import itertools
from collections import Counter
from fractions import Fraction

import pytest

from proofs_check import certificate
from proofs_check.certificate import Rejected, Unfinished, check
from tests.certificates.test_checker import SAVED, checked, claim, encoded
from tests.certificates.test_counting_leaves import MAZE, second

LOOP, LONG = ["s a s 1 0", "s b s 1 1"], "7" * 5000
FADING = ["s a s 1 1", "s b s 1/3 0", "s b end 2/3 0", "s c s 1/5 0", "s c end 4/5 0"]
SPLITS = [["split", state, [[0], [1]]] for state in range(2000)]
HEAVY = {"s": {"a": "1", "b": "7" * 20}}

# Each is over 5 MB in one way only.
LARGE = {
    "a long line": [[0] * 10**6],
    "copies of a long reward": [second([f"s a s 1 {LONG}"], "1/2", "0", steps=3000)],
    "copies of a long name": [second([f"s {LONG} s 1 0"], "1/2", "0", steps=3000)],
    "noise among many actions": [
        second([f"s a{i} t{i} 1 0" for i in range(300)], "1/2", "0", noise="1/2")
    ],
    "deep splits of a great weight": [second(LOOP, "1/2", "0", steps=2000, prior=HEAVY), *SPLITS],
    "many sums": [second(LOOP, "1/2", "0", steps=30), ["parts", False, [list(range(31))]]],
    "many nodes of few sums": [
        second(FADING, "1/2", "0", steps=30),
        ["parts", False, [list(range(31))]],
    ],
}
SLOW = {
    "a long threshold": [second(MAZE, "1/2", "7" * 10**6)],
    "a long denominator": [second(MAZE, "1/2", "0"), ["paths", "1/" + "7" * 10**6, []]],
    "a great weight": [second(LOOP, "1/2", "0", steps=999, prior={"s": {"a": "1", "b": LONG}})],
}


def written(tmp_path, lines):
    (path := tmp_path / "proof.jsonl.gz").write_bytes(gzip.compress(encoded(lines)))
    return path


@pytest.mark.parametrize("name", LARGE)
def test_the_memory_limit_holds(tmp_path, name):
    with pytest.raises(Unfinished, match="over 5 MB"):
        check(written(tmp_path, LARGE[name]), memory_limit=5)


@pytest.mark.parametrize("name", SLOW)
def test_a_step_that_would_pass_the_time_limit_is_not_begun(tmp_path, monkeypatch, name):
    monkeypatch.setattr(certificate.time, "monotonic_ns", lambda: 0)
    with pytest.raises(Unfinished, match="numbers too long for 5 s"):
        check(written(tmp_path, SLOW[name]), time_limit=5)


def test_the_clock_is_read_within_a_witness(tmp_path, monkeypatch):
    worth, calls = certificate.worth, []
    monkeypatch.setattr(certificate, "worth", lambda *given: calls.append(1) or worth(*given))
    monkeypatch.setattr(certificate.time, "monotonic_ns", lambda: len(calls) * 10**9)
    lines = [second(LOOP, "1/2", "9", steps=99), ["below", 1, [2] * 100], claim("9", 2**99)]
    with pytest.raises(Unfinished, match="line 2: over 5 s"):
        check(written(tmp_path, lines), time_limit=5)
    assert len(calls) == 6


def test_a_part_whose_masks_would_pass_the_memory_limit_is_valued_without_them():
    states = list(range(2000))
    forms = {s: Counter([((certificate.ONE, 1), (s + 1, 1))]) for s in states[:-1]}
    forms[states[-1]] = Counter({(): 1, ((certificate.ONE, 5),): 2})
    graph = {s: {s + 1} for s in states[:-1]} | {states[-1]: set()}
    part = certificate.Part(forms, graph, states, certificate.Limits(megabytes=0.1))
    assert part.values(((0, Fraction(1)),)) == {1999: 1, 2004: 2}
    assert not part.reach


def test_a_chain_with_no_choice_is_followed_once_wherever_play_joins_it(monkeypatch):
    size = 50
    rows = ["s a c 1/2 0", "c a end 1 0", "c b end 1 1"]
    rows += [f"s a t{i} 1/{2 * size} 0" for i in range(size)]
    rows += [f"t{i} a t{i + 1} 1 0" for i in range(size)]
    first = second(rows, "1/2", "0")
    states = ["s", "c", "end", *(f"t{i}" for i in range(size + 1))]
    first["model"]["states"] = states
    fix, calls = certificate.Part.fix, []
    monkeypatch.setattr(certificate.Part, "fix", lambda *given: calls.append(1) or fix(*given))
    assert checked([first, ["parts", False, [list(range(len(states)))]], claim("0", 0, 1, 1)])
    assert len(calls) < 2 * size


def test_the_clock_is_read_within_a_part(tmp_path, monkeypatch):
    fix, calls = certificate.Part.fix, []
    monkeypatch.setattr(certificate.Part, "fix", lambda *given: calls.append(1) or fix(*given))
    monkeypatch.setattr(certificate.time, "monotonic_ns", lambda: len(calls) * 10**9)
    with pytest.raises(Unfinished, match="line 2, state 2 of 31: over 5 s"):
        check(written(tmp_path, LARGE["many nodes of few sums"]), time_limit=5)
    assert len(calls) == 6


def test_past_its_header_version_1_has_only_the_limits_given(monkeypatch):
    clock = itertools.count(0, 10**12)
    monkeypatch.setattr(certificate.time, "monotonic_ns", lambda: next(clock))
    assert check(SAVED).counts
    with pytest.raises(Unfinished):
        check(SAVED, time_limit=certificate.SECONDS)


def test_a_rejection_shows_no_name_unescaped():
    with pytest.raises(Rejected) as error:
        checked([second(["s a \x1b[2J 1 0", "\x1b[2J a s 1 0"], "1/2", "0", prior={})])
    assert str(error.value).isprintable()
