"""However a command is stopped, it says so, prints what is proved and exits with 3."""

import json
import signal
import subprocess
import sys
import time
from fractions import Fraction

import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.runtime.deadline import check, current

HARD = ["count", "random:states=80", "--tau", "5", "--json"]


def run(line):
    return CliRunner().invoke(main, line.split())


def stopping(*_, **__):
    current().stop("SIGTERM")
    check()


def counting(*arguments):
    """A command that has said that it is counting."""
    pipe = subprocess.PIPE
    command = [sys.executable, "-m", "bpd_exact", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True)
    for line in process.stderr:
        if line.startswith("Working: counting"):
            return process
    raise AssertionError("the command ended without a word")


@pytest.mark.parametrize(
    "line",
    [
        "count grid --tau 0",
        "curve grid",
        "estimate grid --tau 0",
        "info grid",
        "value grid --policy p.json",
        "sweep grid --tau 0",
        "convert grid out.json",
    ],
)
def test_a_limit_that_passes_before_the_model_is_read(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(f"{line} --time-limit 1e-9")
    assert (result.exit_code, result.stdout, list(tmp_path.iterdir())) == (3, "", [])
    assert result.stderr == "Stopped early (time limit) while reading the model.\n"


def test_the_limit_cuts_short_a_stage_that_never_looks_at_it(monkeypatch):
    monkeypatch.setattr("bpd_exact.solving.extremes.optimum", lambda *_: time.sleep(600))
    result = run("count chain:n=2 --tau best --time-limit 0.5")
    assert result.exit_code == 3
    assert result.stderr.endswith("(time limit) while finding the best value.\n")


def test_info_keeps_the_measures_found_so_far(monkeypatch):
    monkeypatch.setattr("bpd_exact.measures.summary.diameter", stopping)
    result = run("info chain:n=4 --json")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["best"], document["diameter"]) == (3, "16577/1000", None)
    assert list(document["missing"]) == ["diameter"]
    monkeypatch.setattr("bpd_exact.measures.summary.extreme", stopping)
    assert "Best value not found before" in " ".join(run("info chain:n=4").stdout.split())
    document = json.loads(run("info chain:n=4 --json").stdout)
    assert (document["best"], document["best_bounds"]) == (None, ["-inf", "inf"])


@pytest.mark.parametrize("option", ["", "--cost"])
def test_value_falls_back_on_proved_bounds(option, tmp_path, monkeypatch):
    mdp = bpd.random_mdp(90)
    policy = dict.fromkeys(mdp.states, "a1")
    (path := tmp_path / "p.json").write_text(json.dumps(policy))
    truth = bpd.value(mdp, policy)
    monkeypatch.setattr("bpd_exact.solving.values.QUICK_RANDOM_STATES", 0)
    monkeypatch.setattr("bpd_exact.solving.values.chain_values", stopping)
    result = run(f"value random:states=90 --policy {path} --json {option}")
    document = json.loads(result.stdout)
    low, high = map(Fraction, document["value_bounds"])
    assert (result.exit_code, document["value"]) == (3, None)
    assert low < truth < high < low + Fraction(1, 10**9)
    assert "(proved bounds)" in run(f"value random:states=90 --policy {path}").stdout


def test_an_estimate_with_no_time_to_sample_is_stopped_early(monkeypatch):
    monkeypatch.setattr("bpd_exact.estimators.methods.reduce", lambda _: time.sleep(600))
    result = run("estimate chain:n=2 --tau 0 --method additive --time-limit 1 --json")
    assert (result.exit_code, json.loads(result.stdout)["gpd_interval"]) == (3, ["0", "1"])


def test_exact_counts_outlive_a_stopped_search_for_examples(monkeypatch):
    monkeypatch.setattr("bpd_exact.counting.examples.best_completion", stopping)
    result = run("count chain:n=4 --tau 1 --show 1")
    assert (result.exit_code, "15/16 (exact)" in result.stdout) == (3, True)
    assert "below, at" in result.stdout and "not every example" in result.stderr


def test_a_sweep_in_a_child_process_is_the_same(monkeypatch):
    mdp = bpd.MDP([("s", "rent", "s", 1, 7**6000), ("s", "buy", "end", 1, 3)], gamma=0, start="s")
    apart = bpd.sweep(mdp, 2 * 7**6000)
    monkeypatch.setattr("bpd_exact.sweeps.steps.QUICK_WORK", float("inf"))
    assert apart == bpd.sweep(mdp, 2 * 7**6000)
    assert apart.breakpoints[0].interval == (Fraction(1, 2),) * 2


@pytest.mark.parametrize(
    ("number", "name"), [(signal.SIGINT, "Ctrl-C"), (signal.SIGTERM, "SIGTERM")]
)
def test_a_signal_leaves_bounds_and_a_checkpoint(number, name, tmp_path):
    with counting(*HARD, "--checkpoint", tmp_path / "saved") as process:
        process.send_signal(number)
        out, err = process.communicate()
    assert (process.returncode, json.loads(out)["results"][0]["bpd"]) == (3, None)
    assert f"Stopped early ({name}) with proved bounds" in err
    assert (tmp_path / "saved").exists()


@pytest.mark.slow
def test_a_lost_scheduler_stops_a_count_like_a_time_limit(tmp_path):
    pytest.importorskip("distributed")
    program = (
        "import distributed, time\n"
        "own = distributed.LocalCluster(n_workers=1, processes=False, protocol='tcp://',"
        " host='127.0.0.1', dashboard_address=None)\n"
        "print(own.scheduler_address, flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as cluster:
        try:
            address = cluster.stdout.readline().decode().strip()
            process = counting(*HARD, "--scheduler", address, "--checkpoint", tmp_path / "saved")
        finally:
            cluster.kill()
    out, err = process.communicate()
    assert (process.returncode, json.loads(out)["results"][0]["bpd"]) == (3, None)
    assert "Stopped early (the cluster was lost) with proved bounds" in err
    assert all(line.startswith(("Working", "Note", "Stopped")) for line in err.splitlines())
    assert (tmp_path / "saved").exists()
