"""What the engine's benchmarks share: whole commands timed, and Markdown tables."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

WORKLOADS = Path(__file__).parent / "workloads"


class Run(NamedTuple):
    output: Any
    seconds: float
    megabytes: float


def bpd(*arguments: str) -> Run:
    """Run a command with --json in a process of its own, from the folder of the workloads."""
    command = [str(Path(sys.executable).with_name("bpd")), *arguments, "--json"]
    began = time.perf_counter()
    with subprocess.Popen(
        command, cwd=WORKLOADS, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        output = json.loads(process.stdout.read())
        peak = os.wait4(process.pid, 0)[2].ru_maxrss
    return Run(output, time.perf_counter() - began, peak / 1024)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
