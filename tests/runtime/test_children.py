"""A child process ends with its parent, even if the parent is killed outright."""

import contextlib
import subprocess
import sys
import time

import psutil
import pytest

# The child says who it is, and then holds the interpreter's lock for good.
BUSY = "import os, pathlib; pathlib.Path('pid').write_text(f'{os.getpid()} '); sum(range(10**15))"
PARENTS = {
    "in_process": f"""
from bpd_exact.runtime.blocking import in_process
in_process(exec, {BUSY!r})
""",
    "claims": f"""
from proofs_check.workers import workers
with workers(1, None) as submit:
    submit(exec, {BUSY!r}).result()
""",
}


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.01)
    return False


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a native call ends first")
@pytest.mark.parametrize("kind", PARENTS)
def test_a_busy_child_ends_when_its_parent_is_killed(kind, tmp_path):
    said = tmp_path / "pid"
    command = [sys.executable, "-c", PARENTS[kind]]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        try:
            assert eventually(lambda: said.exists() and said.read_text().endswith(" "))
            child = psutil.Process(int(said.read_text()))
        finally:
            parent.kill()
    try:
        assert eventually(lambda: has_ended(child))
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()
