"""The methods that work in steps, under time and memory limits, checkpoints and clusters."""

import json
import shutil
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.engine.interface import Budget
from bpd_exact.engine.methods.completions import Completions
from bpd_exact.engine.methods.cuts.halves import Halves
from bpd_exact.engine.methods.cuts.intervals import Intervals
from bpd_exact.engine.methods.frontier.paths import PathSweep
from bpd_exact.engine.methods.frontier.sweep import FrontierSweep
from bpd_exact.engine.methods.frontier.ties import TieSweep
from bpd_exact.engine.methods.greedy import Greedy
from bpd_exact.engine.methods.parts.exact import ThoroughParts
from bpd_exact.engine.scheduling import plan
from bpd_exact.engine.scheduling.rules import Action, Step
from tests.engine.running import MEMORY, Stepwise, finished, interrupted, offered, take_steps

SAVED = Path(__file__).parents[1] / "saved"
ZOO = Path(__file__).parents[2] / "benchmarks" / "workloads" / "zoo"
QUESTIONS = {
    PathSweep: (ZOO / "four-rooms.json", "0.1887"),
    TieSweep: (ZOO / "lake8-slippery.json", "0"),
    Halves: ("queue:n=34", "-44"),
}


def begin_with(monkeypatch, *kinds):
    monkeypatch.setattr(plan, "METHODS", [*kinds, Completions])


def question(kind):
    """A model, a threshold, and the method's count there when nothing disturbs it."""
    name, tau = QUESTIONS[kind]
    mdp, tau = bpd.load(name), Fraction(tau)
    ((method, reduced, _),) = offered(kind, mdp, [tau])
    return mdp, tau, bpd.Count(tau, *finished(method, reduced)[0])


@pytest.mark.parametrize("kind", [*QUESTIONS, ThoroughParts, Intervals, Greedy])
def test_a_unit_whose_time_is_up_gives_nothing_and_can_be_run_again(kind):
    name, tau = QUESTIONS.get(kind, ("queue:n=16", "-25"))
    ((method, _, _),) = offered(kind, bpd.load(name), [Fraction(tau)])
    assert method.work([0], Budget(1e-9), MEMORY) == {}
    assert method.work([0], Budget(600), MEMORY) == dict(method.run([0], MEMORY))


def test_a_time_limit_ends_a_long_computation(monkeypatch):
    begin_with(monkeypatch, Halves)
    monkeypatch.setattr(Intervals, "steps", 4)
    mdp, tau = bpd.load(ZOO / "queue60.json"), -70
    stopped = bpd.count(mdp, tau, time_limit=1)
    ((method, reduced, _),) = offered(Intervals, mdp, [Fraction(tau)])
    ((below, _, above),) = finished(method, reduced)
    assert stopped.undecided and stopped.above <= 2**60 - below and stopped.below <= 2**60 - above


@pytest.mark.parametrize("kind", QUESTIONS)
def test_a_checkpoint_keeps_finished_steps(kind, tmp_path, monkeypatch):
    begin_with(monkeypatch, kind)
    monkeypatch.setattr(FrontierSweep, "batch", lambda *_: 1)
    (mdp, tau, whole), path = question(kind), tmp_path / "saved.json"
    (partial,) = interrupted(mdp, [tau], 2, checkpoint=path, jobs=1)
    (task,) = json.loads(path.read_text())["tasks"]
    assert partial.undecided and (task["method"], task["steps"][0][0]) == (kind.id, 0)
    executor = Stepwise(0)
    assert bpd.count(mdp, tau, checkpoint=path, executor=executor) == whole
    assert executor.loads and [0] not in executor.loads


@pytest.mark.parametrize(
    ("name", "model", "tau", "above"),
    [
        ("steps", ZOO / "queue44.json", -54, 11183896888873),
        ("boxes", "grid:slip=1/5", 0, 1138960),
    ],
)
def test_a_saved_checkpoint_of_the_second_format_resumes(name, model, tau, above, tmp_path):
    path = Path(shutil.copy(SAVED / f"checkpoint-2-{name}.json", tmp_path))
    saved, mdp = json.loads(path.read_text()), bpd.load(model)
    assert saved["format"] == "bpd-checkpoint/2"
    (early,) = interrupted(mdp, [tau], 1, checkpoint=path)
    assert early.undecided and early.above >= int(saved["proved"][0][4]) > 0
    (task,) = json.loads(path.read_text())["tasks"]
    assert task.get("steps") == saved["tasks"][0].get("steps") and (
        task.get("steps") or task["open"]
    )
    count = bpd.count(mdp, tau, checkpoint=path)
    assert (count.below, count.equal, count.above) == (mdp.policies - above, 0, above)


def test_a_memory_limit_turns_an_exact_count_into_bounds(monkeypatch):
    begin_with(monkeypatch, Halves)
    arguments = ["count", "queue:n=36", "--tau", "-46", "--json"]
    runs = []
    for megabytes in 2000, 30:
        take_steps(monkeypatch, Step(Action.COMPUTE), Step(Action.SEARCH, 0.01))
        runs.append(CliRunner().invoke(main, [*arguments, "--memory-limit", megabytes]))
    whole, short = (json.loads(run.stdout)["results"][0] for run in runs)
    assert [run.exit_code for run in runs] == [0, 3] and "--memory-limit" in runs[1].stderr
    assert int(short["above"]) <= int(whole["above"])
    assert int(short["below"]) <= int(whole["below"])


@pytest.mark.parametrize("megabytes", [0, -1, float("nan"), 1e10])
def test_an_impossible_memory_limit_is_refused(megabytes):
    with pytest.raises(bpd.BPDError, match="memory limit"):
        bpd.count(bpd.chain(3), 0, memory_limit=megabytes)


@pytest.mark.slow
def test_a_cluster_runs_the_steps(monkeypatch):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        distributed.LocalCluster(n_workers=1, **options) as cluster,
        cluster.get_client() as client,
    ):
        for kind in QUESTIONS:
            begin_with(monkeypatch, kind)
            mdp, tau, whole = question(kind)
            count = bpd.count(mdp, tau, executor=client.get_executor(pure=False), jobs=2)
            assert count == whole and count.method == kind.name
