"""Checkpoints written by release 5a99838 resume to the right count, whichever method now applies.

The files are never written again. The counts beside them are that release's, uninterrupted.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

import bpd_exact as bpd

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests" / "saved" / "checkpoints"
ROWS = list(csv.DictReader((SAVED / "counts.tsv").read_text().splitlines(), delimiter="\t"))
NAMES = list(dict.fromkeys(row["checkpoint"] for row in ROWS))


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_released_checkpoint_resumes_and_can_be_read_again(name, tmp_path):
    rows = [row for row in ROWS if row["checkpoint"] == name]
    model, taus = rows[0]["model"], [row["tau"] for row in rows]
    mdp = bpd.load(ROOT / model if model.endswith(".json") else model)
    path = shutil.copy(SAVED / f"{name}.json", tmp_path)
    right = [tuple(int(row[side]) for side in ("below", "equal", "above")) for row in rows]
    for _ in range(2):
        counts = bpd.count_many(mdp, taus, checkpoint=path)
        assert [(count.below, count.equal, count.above) for count in counts] == right


def test_every_released_method_that_takes_steps_is_caught_half_way():
    tasks = [t for name in NAMES for t in json.loads((SAVED / f"{name}.json").read_text())["tasks"]]
    assert {task["method"] for task in tasks if task["settled"] and task["open"]} == {
        "float bounds and lanes",
        "deterministic paths",
        "reachability",
        "exact bounds",
        "sparse bounds",
    }
