"""Stopping ``bpd-check`` early. Nothing here asserts how long anything takes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

import proofs_check.reports  # noqa: F401  So that loading uses up no test's time limit.
from proofs_check.cli.main import main

PLUGIN = """\
import os, time
from pathlib import Path
from hypothesis import strategies as st
from bpd_exact.runtime.deadline import current
from proofs_check import Comparison, claim

@claim("quick", cases=None)
def quick():
    yield Comparison("one", 1, "<", "two", 2)

@claim("endless", cases=None, parameters={"n": st.integers(0, 9)})
def endless(n):
    if n:
        Path(FOLDER, f"{os.getpid()}.pid").touch()
        while not Path(FOLDER, "end").exists():
            time.sleep(0.01)
    yield Comparison("one", 1, "<", "two", 2)

@claim("cut-short", cases=None)
def cut_short():
    current().stop("told to")
    yield Comparison("what was found by then", 0, "==", "the truth", 1)
"""
CLAIMS = "claims quick endless --plugin plugin.py --json"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plugin.py").write_text(f"FOLDER = {str(tmp_path)!r}\n{PLUGIN}")
    yield
    (tmp_path / "end").touch()


def run(line):
    return CliRunner().invoke(main, line.split())


def started(line):
    """The command in a process group of its own, once the endless claim is being tested."""
    program = [sys.executable, "-c", "from proofs_check.cli.main import main; main()"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([*program, *line.split()], start_new_session=True, **pipes)
    while process.poll() is None and not any(Path().glob("*.pid")):
        time.sleep(0.01)
    return process


def verdicts(output):
    document = json.loads(output)
    assert not (document["passed"] or document["finished"])
    assert not any(each["failed"] for each in document["claims"])
    return {each["id"]: (each["verdict"], each["notes"]) for each in document["claims"]}


UNFINISHED = ("untested", ["the run was stopped before this was finished"])


@pytest.mark.parametrize(
    ("jobs", "number", "reason"),
    [
        (1, signal.SIGINT, "Ctrl-C"),
        pytest.param(2, signal.SIGINT, "Ctrl-C", marks=pytest.mark.slow),
        pytest.param(2, signal.SIGTERM, "SIGTERM", marks=pytest.mark.slow),
    ],
)
def test_a_signal_leaves_the_verdicts_reached_and_no_worker(jobs, number, reason):
    process = started(f"{CLAIMS} --jobs {jobs} --report out")
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    output, notes = process.communicate()
    assert (process.returncode, f"Stopped early ({reason})" in notes) == (3, True)
    assert "Traceback" not in notes and "Warning" not in notes
    assert verdicts(output) == verdicts(Path("out/report.json").read_text())
    assert verdicts(output)["endless"] == UNFINISHED
    if jobs == 1:
        assert verdicts(output)["quick"] == ("held", [])
    with pytest.raises(ProcessLookupError):
        os.kill(int(next(Path().glob("*.pid")).stem), 0)


@pytest.mark.slow
def test_a_time_limit_needs_no_model_and_progress_is_shown():
    result = run(f"{CLAIMS} --jobs 1 --time-limit 2.5")
    assert (result.exit_code, verdicts(result.stdout)["endless"]) == (3, UNFINISHED)
    assert "Working: testing endless" in result.stderr
    assert "Stopped early (time limit) with 1 of 2 claims finished" in result.stderr


def test_a_limit_that_is_not_reached_changes_nothing():
    line = "claims lemma3 --model chain:n=4"
    limited = run(f"{line} --time-limit 1000")
    assert (limited.exit_code, limited.stdout) == (0, run(line).stdout)


def test_a_ladder_that_is_stopped_says_so():
    result = run("claims lemma3 --model random:states=60 --tau 5 --time-limit 1")
    assert result.exit_code == 3
    assert "Not counted: the run was stopped" in result.stdout
    assert "1 untested (seed 0). The run was stopped early." in result.stdout


def test_work_that_was_cut_short_refutes_nothing():
    result = run("claims cut-short --plugin plugin.py --json")
    assert (result.exit_code, verdicts(result.stdout)) == (3, {"cut-short": UNFINISHED})


@pytest.mark.parametrize("claim", ["endless", "cut-short"])
def test_a_replay_that_is_stopped_gives_no_verdict(claim):
    saved = {"format": "bpd-counterexample/1", "claim": claim, "parameters": {"n": 1}}
    Path("saved.json").write_text(json.dumps(saved))
    result = run("replay saved.json --plugin plugin.py --time-limit 0.5")
    assert (result.exit_code, result.stdout) == (3, "")
    assert "while replaying the counterexample" in result.stderr


@pytest.mark.slow
def test_a_lost_scheduler_stops_the_run():
    pytest.importorskip("distributed")
    program = (
        "import time, distributed; cluster = distributed.LocalCluster(n_workers=1, processes=False,"
        "threads_per_worker=1, host='127.0.0.1', protocol='tcp',"
        "dashboard_address='127.0.0.1:0', scheduler_kwargs={'dashboard': False});"
        "print(cluster.scheduler_address, flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as cluster:
        try:
            process = started(f"{CLAIMS} --scheduler {cluster.stdout.readline().decode()}")
        finally:
            cluster.kill()
    output, notes = process.communicate()
    assert (process.returncode, verdicts(output)["endless"]) == (3, UNFINISHED)
    assert "Stopped early (the cluster was lost)" in notes


@pytest.mark.parametrize("protected", ["out", "out/report.md", "out/counterexamples"])
def test_an_unwritable_report_is_refused_before_the_work(protected):
    Path("out/counterexamples").mkdir(parents=True)
    Path("out/report.md").touch()
    Path(protected).chmod(0o555)
    result = run(f"{CLAIMS} --jobs 1 --report out --time-limit 5")
    assert (result.exit_code, "write-protected" in result.stderr) == (2, True)
    assert not any(Path().glob("*.pid"))


def test_verdicts_are_printed_when_the_report_fails_after_all():
    Path("out/counterexamples/gpd-ties.json").mkdir(parents=True)
    result = run("claims gpd-ties --report out --json")
    (finding,) = json.loads(result.stdout)["claims"]
    assert (result.exit_code, finding["verdict"], finding["counterexample"]) == (2, "refuted", None)
    assert "gpd-ties.json" in result.stderr
