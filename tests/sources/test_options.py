"""The options that name a file's letters and arrays reach both programs."""

import numpy as np
import pytest
from click.testing import CliRunner

from bpd_exact.cli.main import main as bpd
from proofs_check.cli.main import main as bpd_check


@pytest.mark.parametrize(
    "model",
    [
        ["hall.txt", "--legend", "floor=-,start=a,goal=g"],
        ["hall.npz", "--arrays", "transitions=to,rewards=pay", "--gamma", "0.9"],
    ],
)
def test_a_count_is_certified_and_checked_under_the_option(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hall.txt").write_text("a-g")
    np.savez("hall.npz", to=[[0, 0, 0, 1], [1, 1, 0, -1]], pay=[[0, 0, 0, 0], [0, 0, 0, 1]])
    run = CliRunner().invoke
    counted = run(bpd, ["count", *model, "--tau", "0", "--certificate", "proof.jsonl"])
    assert "BPD 15/16 (exact)" in counted.stdout
    assert run(bpd_check, ["certificate", "proof.jsonl", "--model", *model]).exit_code == 0
    assert run(bpd_check, ["certificate", "proof.jsonl", "--model", model[0]]).exit_code == 2
