"""Stopping early, checkpoints and clusters. Nothing here asserts how long anything takes."""

import errno
import hashlib
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner
from flint import fmpq

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.engine.interface import Budget
from bpd_exact.engine.scheduling import notes
from bpd_exact.engine.scheduling.best_first import BestFirst
from bpd_exact.engine.scheduling.forecast import splits_left
from bpd_exact.engine.scheduling.ledger import BoxLedger, new_ledger
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.engine.scheduling.rules import Action, Step
from bpd_exact.model.mdp import with_former_names
from bpd_exact.model.space import PolicySpace
from tests.engine.running import Stepwise, interrupted, take_steps

SAVED = Path(__file__).parents[1] / "saved"
DENSE = Path(__file__).parents[2] / "benchmarks" / "workloads" / "dense30.json"
DENSE_COUNT = bpd.Count(Fraction("4.83"), 535140670, 0, 538601154)
HOPELESS = "random:states=60,actions=2,branching=3,seed=1"


def assert_bounds(partial, whole):
    assert partial.undecided and partial.bpd is None and partial.policies == whole.policies
    assert partial.below <= whole.below
    assert partial.equal <= whole.equal
    assert partial.above <= whole.above
    assert partial.bpd_bounds[0] <= whole.bpd <= partial.bpd_bounds[1]


def middle(mdp):
    return (bpd.best_completion(mdp).value + bpd.worst_completion(mdp).value) / 2


@pytest.mark.parametrize(
    ("name", "taus"),
    [
        ("grid:slip=1/5", [0, "1/10"]),
        ("grid:slip=0,width=5,height=4", ["0.3", "-0.5"]),
        ("grid:slip=0,width=5,height=4,lava=false", [0, "0.6"]),
    ],
)
def test_ctrl_c_gives_true_bounds_and_the_checkpoint_finishes_them(name, taus, tmp_path):
    mdp, path = bpd.load(name), tmp_path / "saved.json"
    whole = bpd.count_many(mdp, taus)
    first = interrupted(mdp, taus, 6, checkpoint=path)
    second = interrupted(mdp, taus, 14, checkpoint=path)
    for early, later, exact in zip(first, second, whole, strict=True):
        assert_bounds(early, exact)
        assert later.undecided <= early.undecided
    assert sum(c.undecided for c in second) < sum(c.undecided for c in first)
    assert bpd.count_many(mdp, taus[::-1], checkpoint=path) == whole[::-1]
    assert bpd.count_many(mdp, taus, checkpoint=path, executor=Stepwise(1)) == whole
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_saved_checkpoint_resumes(tmp_path):
    path = shutil.copy(SAVED / "checkpoint-1.json", tmp_path)
    assert all(task["open"] for task in json.loads(Path(path).read_text())["tasks"])
    (count,) = bpd.count_many(bpd.grid(slip="1/5"), [0], checkpoint=path)
    assert (count.below, count.equal, count.above) == (3055344, 0, 1138960)


@pytest.mark.parametrize(
    ("model", "tau", "change", "message"),
    [
        ("grid:slip=1/4", 0, str, "another model"),
        ("grid:slip=1/5", 1, str, r"other thresholds \(0\)"),
        ("grid:slip=1/5", 0, lambda text: text[:200], "not whole JSON"),
        ("grid:slip=1/5", 0, lambda text: "", "not whole JSON"),
        ("grid:slip=1/5", 0, lambda text: "[1]", "its format is None"),
        ("grid:slip=1/5", 0, lambda text: text.replace("point/1", "point/9"), "point/9"),
        ("grid:slip=1/5", 0, lambda text: text.replace('0, 0, "', '0, 0, "1'), "checksum"),
    ],
)
def test_a_wrong_checkpoint_is_refused_and_kept(model, tau, change, message, tmp_path):
    path, text = tmp_path / "saved.json", change((SAVED / "checkpoint-1.json").read_text())
    path.write_text(text)
    with pytest.raises(bpd.BPDError, match=message):
        bpd.count(bpd.load(model), tau, checkpoint=path)
    assert path.read_text() == text


@pytest.mark.slow
def test_a_killed_count_resumes_to_the_same_answer(tmp_path):
    path = tmp_path / "saved.json"
    program = (
        "import sys, bpd_exact as bpd; from bpd_exact.engine.scheduling import checkpoint;"
        "checkpoint.SAVE_EVERY = 0;"
        "bpd.count(bpd.load(sys.argv[1]), '4.83', jobs=1, checkpoint=sys.argv[2])"
    )
    with subprocess.Popen([sys.executable, "-c", program, DENSE, path]) as process:
        while process.poll() is None:
            if path.exists() and json.loads(path.read_text())["tasks"][0]["settled"]:
                process.kill()
            time.sleep(0.01)
    assert json.loads(path.read_text())["tasks"][0]["open"]
    assert bpd.count(bpd.load(DENSE), "4.83", checkpoint=path) == DENSE_COUNT


def test_a_time_limit_prints_bounds_and_exits_with_3():
    tau = bpd.exact_text(middle(bpd.load(HOPELESS)))
    run = CliRunner().invoke(main, ["count", HOPELESS, "--tau", tau, "--time-limit", 1, "--json"])
    (result,) = json.loads(run.stdout)["results"]
    assert (run.exit_code, result["bpd"]) == (3, None)
    assert sum(int(result[side]) for side in ("below", "equal", "above", "undecided")) == 2**60


def test_best_first_passes_alone_reach_the_exact_count(monkeypatch):
    take_steps(monkeypatch, Step(Action.TIGHTEN, 1e6))
    found = bpd.count(bpd.load(DENSE), "5.67")
    assert (found.below, found.equal, found.above) == (1065209975, 0, 8531849)


@pytest.mark.parametrize(("seconds", "text"), [(math.inf, "no forecast"), (400, "about 7 minutes")])
def test_only_a_finite_forecast_is_given_as_one(seconds, text):
    with pytest.warns(bpd.LongCountWarning, match=text):
        notes.warn_long(seconds)


@pytest.mark.filterwarnings("error::bpd_exact.LongCountWarning")
def test_a_hopeless_count_says_so():
    mdp = bpd.load(HOPELESS)
    with pytest.raises(bpd.LongCountWarning, match="--time-limit"):
        bpd.count(mdp, middle(mdp), jobs=1)


def test_the_forecast_is_within_a_factor_of_three():
    plan = Plan(PolicySpace(bpd.load(DENSE)), 10**9)
    (method,) = plan.first([fmpq(567, 100)])
    boxes = new_ledger(method, 2**30).waiting
    splits = method.work(boxes, Budget(math.inf)).splits
    assert splits / 3 < splits_left(method, boxes, math.inf) < 3 * splits


def test_a_slow_search_hands_over_to_a_computation():
    assert "halves" in bpd.count(bpd.load("queue:n=40"), -50, jobs=1).method


@pytest.mark.slow
def test_counts_of_more_than_4300_digits_print_and_parse(tmp_path):
    arguments = ["count", "chain:n=15000", "--tau", "-3", "--checkpoint", tmp_path / "saved.json"]
    assert "(exact" in CliRunner().invoke(main, arguments).stdout
    (result,) = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)["results"]
    short = bpd.count(bpd.chain(1000), -3)
    assert result["above"] == bpd.exact_text(short.above * 2**14000)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_count():
    distributed = pytest.importorskip("distributed")
    import psutil

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        executor, victims = client.get_executor(pure=False), [*cluster.workers.values()][:1]
        submit, submitted = executor.submit, []

        def submit_and_kill(*arguments):
            submitted.append(submit(*arguments))
            if len(submitted) == 6:
                psutil.Process(victims.pop().pid).kill()
            return submitted[-1]

        executor.submit = submit_and_kill
        assert bpd.count(bpd.load(DENSE), "4.83", executor=executor, jobs=4) == DENSE_COUNT
        assert not victims
        arguments = [
            "count",
            "grid:slip=1/5",
            "--tau",
            "0",
            "--scheduler",
            cluster.scheduler_address,
        ]
        assert "190959/262144" in CliRunner().invoke(main, arguments).stdout


def test_an_easy_threshold_is_not_starved_by_a_hopeless_one(monkeypatch):
    mdp = bpd.load(HOPELESS)
    easy = bpd.best_completion(mdp).value - Fraction(1, 1000)
    single_out = BestFirst._single_out

    def single_out_and_stop(self, highest, end):
        single_out(self, highest, math.inf)
        signal.raise_signal(signal.SIGINT)

    take_steps(monkeypatch, Step(Action.TIGHTEN, 1))
    monkeypatch.setattr(BestFirst, "_single_out", single_out_and_stop)
    with pytest.raises(bpd.Interrupted) as stop:
        bpd.count_many(mdp, [middle(mdp), easy])
    monkeypatch.undo()
    hard, found = stop.value.counts
    assert found == bpd.count(mdp, easy)
    assert hard.undecided and hard.above >= found.above


def test_a_torn_update_never_reaches_the_checkpoint(tmp_path, monkeypatch):
    def torn(ledger, *_):
        ledger.lent.append(ledger.waiting[:])
        raise SystemExit

    mdp, path = bpd.chain(14), tmp_path / "saved.json"
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(BoxLedger, "lend", torn)
        bpd.count(mdp, 0, checkpoint=path)
    assert bpd.count(mdp, 0, checkpoint=path) == bpd.count(mdp, 0)


def test_a_checkpoint_that_misses_policies_is_refused(tmp_path):
    saved = json.loads((SAVED / "checkpoint-1.json").read_text())
    del saved["sha256"], saved["tasks"][0]["open"][0]
    digest = hashlib.sha256(json.dumps(saved, sort_keys=True, separators=(",", ":")).encode())
    (tmp_path / "saved.json").write_text(json.dumps(saved | {"sha256": digest.hexdigest()}))
    with pytest.raises(bpd.BPDError, match="every policy"):
        bpd.count(bpd.grid(), 0, checkpoint=tmp_path / "saved.json")


def test_a_checkpoint_under_former_state_names_resumes(tmp_path):
    old, path = bpd.grid(slip="1/5"), shutil.copy(SAVED / "checkpoint-1.json", tmp_path)
    rows = [(f"at {s}", a, f"at {t}", p, r) for s, a, t, p, r in old.transitions()]
    start, states = {f"at {s}": p for s, p in old.start.items()}, [f"at {s}" for s in old.states]
    new = bpd.MDP(rows, gamma=old.gamma, start=start, states=states)
    with pytest.raises(bpd.BPDError, match="another model"):
        bpd.count(new, 0, checkpoint=path)
    new = with_former_names(
        new, dict(zip(old.states, states, strict=True))
    )  # As Storm's readers do.
    (early,) = interrupted(new, [0], 1, checkpoint=path)
    assert early.undecided < interrupted(new, [0], 1)[0].undecided
    assert bpd.count(new, 0, checkpoint=path) == bpd.Count(Fraction(0), 3055344, 0, 1138960)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_full_disk_keeps_the_old_checkpoint_and_ends_no_count(stopped, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = Path(shutil.copy(SAVED / "checkpoint-1.json", tmp_path))
    monkeypatch.setattr(os, "fsync", full)
    if stopped:
        take_steps(monkeypatch)
    arguments = ["count", "grid:slip=1/5", "--tau", "0", "--checkpoint", path]
    run = CliRunner().invoke(main, arguments)
    assert run.exit_code == 2 and run.stderr.count("No space left on device") == 1
    assert ("(proved bounds)" if stopped else "190959/262144 (exact)") in run.stdout
    assert path.read_bytes() == (SAVED / "checkpoint-1.json").read_bytes()
    assert list(tmp_path.iterdir()) == [path]
