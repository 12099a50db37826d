"""Files that release 52da3f9 wrote open whole. They are never written again."""

import json
import shutil
from fractions import Fraction

import pytest

import bpd_exact as bpd
import proofs_check
from proofs_check.certificate import check
from tests.interface import SAVED

FOLDER = SAVED / "release-2"
SIDES = ("below", "equal", "above")
# The question of each checkpoint, and that release's count when nothing stopped it.
CHECKPOINTS = json.loads((FOLDER / "checkpoints.json").read_text())


def test_models():
    written = bpd.load("grid:slip=1/5,width=3,height=2")
    assert bpd.load(FOLDER / "model.json") == written
    table = bpd.load(FOLDER / "model.csv", gamma="19/20", start="c1_1")
    assert list(table.transitions()) == list(written.transitions())


def test_certificates():
    plain = check(FOLDER / "certificate.jsonl")
    counts = [(tau, *(sides[side] for side in SIDES)) for tau, sides in plain.counts]
    assert counts == [(1, 7, 8, 1), (0, 7, 0, 9)]
    in_a_space = check(FOLDER / "certificate-space.jsonl.gz")
    ((tau, sides),) = in_a_space.counts
    assert (tau, sides["above"]) == (-1, 1)
    assert (in_a_space.model.cost, in_a_space.model.noise) == (True, Fraction(1, 10))


def test_counterexample():
    replayed = proofs_check.replay(FOLDER / "counterexample.json")
    assert replayed.claim.id == "gpd-ties"
    assert replayed.failure is not None


@pytest.mark.parametrize("saved", CHECKPOINTS, ids=lambda saved: saved["file"])
def test_checkpoints(saved, tmp_path):
    space = bpd.PolicySpace(bpd.load(saved["model"]), **saved["space"])
    path = shutil.copy(FOLDER / saved["file"], tmp_path)
    count = bpd.count(space, saved["tau"], checkpoint=path)
    assert [bpd.exact_text(getattr(count, side)) for side in SIDES] == saved["sides"]
