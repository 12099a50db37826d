"""Proofs of bounds, at the limits on size and time."""

import json
from fractions import Fraction

import pytest
from click.testing import CliRunner

from bpd_exact import BPDError, Count, LimitExceeded, PolicySpace, certify, load, reference_count
from bpd_exact.certificates import limits
from bpd_exact.certificates.tree import OPEN, WitnessTree
from bpd_exact.cli.certificate import Certificate
from bpd_exact.cli.main import main as bpd
from bpd_exact.numbers.units import Units
from bpd_exact.runtime.deadline import Deadline, Stopped, current
from proofs_check.certificate import check
from proofs_check.cli.main import main as bpd_check
from tests.certificates.test_checker import SAVED, embedded

NAME = "random:states=8,actions=2,branching=3,seed=1"
MODEL, TAU = load(NAME), "5"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "proof.jsonl"


def bounds(space, path, **options):
    """Write a proof, and require it to be accepted and true."""
    written = certify(space, [TAU, "5.1"], path, partial=True, **options)
    for count, (tau, sides) in zip(written, check(path).counts, strict=True):
        assert sides == {side: getattr(count, side) for side in sides}
        assert ("undecided" in sides) != count.exact
        true = reference_count(space, tau)
        assert count.below <= true.below and count.equal <= true.equal and count.above <= true.above
    return written


@pytest.mark.parametrize("forecast", [True, False])
def test_bounds_fill_the_size_limit_and_tighten_with_it(path, monkeypatch, forecast):
    space = PolicySpace(MODEL, prior={"a0": 3})
    assert all(count.exact for count in bounds(space, path))
    head, whole = len(path.read_text().splitlines()[0]), path.stat().st_size
    if not forecast:
        monkeypatch.setattr(limits.SizeLimit, "check_forecast", lambda *_: None)
    undecided = []
    for share in 0.25, 0.5, 0.75:
        path.unlink()
        limit = head + share * (whole - head)
        undecided.append(sum(count.undecided for count in bounds(space, path, max_bytes=limit)))
        assert limit - 600 < path.stat().st_size <= limit
    assert undecided[0] > undecided[1] > undecided[2] > 0


@pytest.mark.parametrize("boxes", [0, 20])
def test_the_time_limit_leaves_open_leaves_and_ctrl_c_no_file(path, monkeypatch, boxes):
    decide, decided, reasons = WitnessTree._decide, [], []

    def slow(tree, *arguments):
        if len(decided) >= boxes:
            for reason in reasons:
                current().stop(reason)
            raise Stopped
        decided.append(tree)
        return decide(tree, *arguments)

    monkeypatch.setattr(WitnessTree, "_decide", slow)
    assert not any(count.exact for count in bounds(MODEL, path, time_limit=60))
    path.unlink()
    reasons.append("Ctrl-C")
    with pytest.raises(KeyboardInterrupt):
        certify(MODEL, [TAU], path, partial=True)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("name", ["proof.jsonl", "proof.jsonl.gz"])
def test_bounds_never_replace_a_complete_proof_of_the_same_question(tmp_path, name):
    path, small = tmp_path / name, {"max_bytes": 5500, "partial": True}
    certify(MODEL, [0, TAU], path)
    complete = path.read_bytes()
    with pytest.raises(LimitExceeded, match="already holds a complete proof"):
        certify(MODEL, [TAU], path, **small)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [complete]
    for space, tau in (MODEL, "5.1"), (PolicySpace(MODEL, noise="1/100"), TAU):
        for earlier in complete, None, b'{"model": 3}', b"\xff":
            if earlier:
                path.write_bytes(earlier)
            assert not certify(space, [tau], path, **small)[0].exact


def test_a_complete_proof_of_version_1_is_kept_too(path, monkeypatch):
    path.write_bytes(SAVED.read_bytes())
    space = embedded([json.loads(SAVED.read_text().splitlines()[0])])
    monkeypatch.setattr(WitnessTree, "_decide", lambda *_: OPEN)
    with pytest.raises(LimitExceeded, match="already holds"):
        certify(space, [0], path, partial=True)


def test_both_commands_say_that_only_bounds_are_proved(path):
    arguments = ["--tau", TAU, "--certificate", str(path), "--certificate-limit", "0.0055"]
    counted = CliRunner().invoke(bpd, ["count", NAME, *arguments])
    assert counted.exit_code == 0 and "proves bounds only" in counted.stderr
    text = CliRunner().invoke(bpd_check, ["certificate", str(path), "--model", NAME])
    assert text.exit_code == 0 and "proves bounds only" in text.stdout
    report = CliRunner().invoke(bpd_check, ["certificate", str(path), "--json"])
    (result,) = json.loads(report.stdout)["results"]
    assert result["bpd"] is None and int(result["undecided"]) > 0
    assert len(set(result["bpd_bounds"])) == 2


def test_an_unfinished_count_leaves_time_for_a_proof(path, capsys):
    wanted, unfinished = Certificate(str(path), 0.0055), Count(Fraction(TAU), 1, 0, 1, 254)
    with Deadline(1000):
        assert 400 < wanted.prepare(MODEL) <= 500
        wanted.write(MODEL, [unfinished], Units(cost=False))
    assert "proves bounds only" in capsys.readouterr().err
    assert 0 < check(path).counts[0][1]["undecided"] < 254
    with pytest.raises(RuntimeError, match="disagrees with the engine"):
        wanted.write(MODEL, [Count(Fraction(TAU), 256, 0, 0)], Units(cost=False))


@pytest.mark.parametrize(
    ("options", "name"),
    [({"horizon": 3}, "--horizon"), ({"groups": {"s0": "g", "s1": "g"}}, "--groups")],
)
def test_other_spaces_are_refused_by_name(path, options, name):
    with pytest.raises(BPDError, match=f"a certificate does not work with .*{name}"):
        certify(PolicySpace(MODEL, **options), [TAU], path)
