"""The memory limit, mostly with a made-up meter, and running out of memory."""

import itertools
import json
import sys
import time
import weakref

import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli import policies
from bpd_exact.cli.main import main
from bpd_exact.engine.count import table_bytes
from bpd_exact.explaining.sampling import draws
from bpd_exact.runtime import memory
from bpd_exact.runtime.blocking import in_process, submit
from bpd_exact.runtime.deadline import Deadline, Stopped, check, finishing, stage

LONG = 60  # Never slept in full, unless a test fails.
HARD = ["count", "random:states=12,actions=3", "--tau", "5", "--json"]
SEARCH = "bpd_exact.engine.interface.Search.work"
COMPUTATION = "bpd_exact.engine.interface.Computation.work"


class Meter:
    megabytes = 50


@pytest.fixture
def meter(monkeypatch):
    meter = Meter()
    monkeypatch.setattr(memory, "resident_megabytes", lambda: meter.megabytes)
    monkeypatch.setattr(memory, "POLL", -1)
    monkeypatch.setattr(memory, "UNWATCHED", -1)
    return meter


def during_any_method(monkeypatch, effect):
    def work(*_):
        effect()
        check()
        raise AssertionError("the count was not stopped")

    monkeypatch.setattr(SEARCH, work)
    monkeypatch.setattr(COMPUTATION, work)


def exhaust(*_, **__):
    raise MemoryError


def test_a_method_gives_up_before_the_work_is_stopped(meter):
    with Deadline(preemptive=True) as deadline:
        deadline.limit_memory(1000)
        meter.megabytes = 1050
        check()
        with pytest.raises(MemoryError), Deadline(expendable=True), stage("filling a table"):
            check()
        assert not deadline.over
        meter.megabytes = 1150
        assert deadline.over
    assert (deadline.reason, deadline.cause) == (None, "memory limit of 1000 MB")


@pytest.mark.parametrize(
    ("before", "limit", "command", "holds", "stops"),
    [
        (50, 1000, False, 1090, 1110),
        (5000, 1000, False, 5990, 6010),  # What the caller held counts as 100 MB.
        (50, 30, False, 540, 560),  # Less than 500 MB is not enforced.
        (50, None, True, 2190, 2210),
        (50, None, False, 10**6, None),
    ],
)
@pytest.mark.filterwarnings("ignore:stopped early")
def test_what_counts_against_a_limit(before, limit, command, holds, stops, meter, monkeypatch):
    monkeypatch.setattr(memory, "default_limit", lambda: 2000)
    meter.megabytes = before
    with Deadline(preemptive=command) as deadline:
        deadline.limit_memory(limit)
        check()
        meter.megabytes = holds
        assert not deadline.over
        meter.megabytes = stops or holds
        assert deadline.over == bool(stops)


def test_a_large_model_leaves_less_for_tables(meter):
    with Deadline():
        assert table_bytes(2000) == 1600e6
        meter.megabytes = 1050
        assert table_bytes(2000) == 800e6


def test_output_is_cut_only_if_it_grows_past_the_limit(meter):
    with Deadline(preemptive=True) as deadline:
        deadline.limit_memory(1000)
        meter.megabytes = 1210
        with finishing("printing bounds"):
            time.sleep(0.1)
        with pytest.raises(Stopped, match="printing more"), finishing("printing more"):
            meter.megabytes = 1240
            time.sleep(LONG)


@pytest.mark.parametrize(
    "line",
    [
        "count grid --tau 0",
        "curve grid",
        "estimate grid --tau 0",
        "explain grid --tau 0",
        "quantile grid --bpd 1/2",
        "policies grid --best 1",
        "info grid",
        "value grid --policy p.json",
        "sweep grid --tau 0",
        "convert grid out.json",
    ],
)
def test_every_command_stops_reading_a_model_that_does_not_fit(line, meter, monkeypatch, tmp_path):
    def read_without_end(*_, **__):
        meter.megabytes = 700
        time.sleep(LONG)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bpd.MDP, "__init__", read_without_end)
    result = CliRunner().invoke(main, [*line.split(), "--memory-limit", "600"])
    assert (result.exit_code, result.stdout) == (3, "")
    assert result.stderr.endswith("(memory limit of 600 MB) while reading the model.\n")


@pytest.mark.parametrize("text", ['"a",' * 200_000, " " * 2_000_000], ids=["values", "bytes"])
def test_a_file_is_not_parsed_if_that_would_pass_the_limit(text, meter, tmp_path):
    (tmp_path / "model.json").write_text(f"[{text}")
    with Deadline(preemptive=True) as deadline, pytest.raises(Stopped):
        deadline.limit_memory(500)
        meter.megabytes = 540
        bpd.load(tmp_path / "model.json")


def test_a_count_that_passes_the_limit_gives_bounds(meter, monkeypatch):
    during_any_method(monkeypatch, lambda: setattr(meter, "megabytes", 700))
    with pytest.warns(bpd.LongCountWarning, match="memory limit of 600 MB"):
        count = bpd.count(bpd.random_mdp(12, 3), 5, memory_limit=600)
    assert count.undecided
    meter.megabytes = 50
    result = CliRunner().invoke(main, [*HARD, "--memory-limit", "600"])
    assert (result.exit_code, json.loads(result.stdout)["results"][0]["bpd"]) == (3, None)
    assert "Stopped early (memory limit of 600 MB) with proved bounds" in result.stderr


def test_a_memory_error_stops_a_count_like_a_time_limit(monkeypatch):
    during_any_method(monkeypatch, exhaust)
    with pytest.warns(bpd.LongCountWarning, match="out of memory"):
        assert bpd.count(bpd.random_mdp(12, 3), 5).undecided
    result = CliRunner().invoke(main, HARD)
    assert (result.exit_code, json.loads(result.stdout)["results"][0]["bpd"]) == (3, None)
    assert "Stopped early (out of memory) with proved bounds" in result.stderr


def test_work_with_no_partial_answer_names_the_memory(monkeypatch):
    monkeypatch.setattr("bpd_exact.explaining.sampling.draws", exhaust)
    with pytest.raises(bpd.LimitExceeded, match=r"\(out of memory\) while drawing"):
        bpd.sample_policies(bpd.chain(3), 0, 1)


def test_a_memory_error_with_no_deadline_stays_one():
    with pytest.raises(MemoryError), stage("solving"):
        exhaust()


@pytest.mark.slow
def test_the_memory_of_a_child_counts():
    program = f"import time; held = b'x' * 600_000_000; time.sleep({LONG})"
    with Deadline(preemptive=True) as deadline, pytest.raises(Stopped):
        deadline.limit_memory(500)
        in_process(exec, program)
    assert deadline.shortage == "memory limit of 500 MB"


@pytest.mark.parametrize(
    "program", ["raise MemoryError", "import os; os.kill(os.getpid(), 9)", "import os; os._exit(1)"]
)
def test_a_child_that_runs_out_of_memory_stops_the_work(program):
    with Deadline(preemptive=True) as deadline, pytest.raises(Stopped), stage("solving"):
        in_process(exec, program)
    assert deadline.shortage == "out of memory"


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_draws_are_printed_as_they_come(form, meter, monkeypatch):
    def sample(k, *options):
        line = ["policies", "chain:n=3", "--tau", "0", "--sample", k, *form, *options]
        return CliRunner().invoke(main, line)

    whole = sample("7")
    monkeypatch.setattr(policies, "BATCH_CHOICES", 10)
    assert sample("7").stdout.split() == whole.stdout.split()

    def seven_draws(*arguments):
        yield from itertools.islice(draws(*arguments), 7)
        assert sys.stdout._stream.buffer.getvalue()
        meter.megabytes = 600
        check()

    monkeypatch.setattr(policies, "draws", seven_draws)
    stopped = sample("1000000000", "--memory-limit", "500")
    assert (stopped.exit_code, stopped.stdout.split()) == (3, whole.stdout.split())
    assert "(memory limit of 500 MB) with 7 of 1000000000 draws" in stopped.stderr


def test_what_a_failed_job_held_is_freed_before_the_failure_is_reported():
    watched = []

    def fill():
        table = Meter()
        watched.append(weakref.ref(table))
        raise MemoryError

    failure = submit(fill).exception()
    assert isinstance(failure, MemoryError) and watched[0]() is None
