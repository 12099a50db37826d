"""Peak memory of commands under --memory-limit: python benchmarks/memory.py [CASE ...]

The peak is that of the command and its children together, and must stay within 1.25 times the
limit. The case "counts" instead follows the memory along 20,000 small counts in one process.
"""

import contextlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from timing import header, row

from bpd_exact import count, random_mdp

TIMED = "count four-rooms --tau 0 --timed --time-limit 70 --horizon"
CASES = {  # The limit in megabytes, and the command.
    "horizon-1000": (600, f"{TIMED} 1000"),
    "horizon-2000": (600, f"{TIMED} 2000"),
    "horizon-10000": (600, f"{TIMED} 10000"),
    "unrolled": (500, "count four-rooms:slip=1/5 --tau 0.3 --timed --horizon 2500"),
    "table": (600, "count table.csv --gamma 9/10 --start 0 --tau 5 --time-limit 70"),
    "maze": (600, "count large.maze --gamma 9/10 --tau 0 --time-limit 70"),
    "json": (500, "info large.json --time-limit 70"),
    "prism": (600, "count large.prism --gamma 9/10 --tau 0 --time-limit 70"),
    "sample": (500, "policies chain:n=6 --tau 0 --sample 1000000000 --time-limit 20"),
}


def table() -> str:
    """A walk on a ring of 100,000 states."""
    states = 100_000
    lines = ["state,action,next_state,probability,reward"]
    for state in range(states):
        for action, step in (("near", 1), ("far", 7)):
            lines.append(f"{state},{action},{(state + step) % states},1,{state * step % 3}")
    return "\n".join(lines)


def maze() -> str:
    """An empty room of 1,000 by 1,000 cells."""
    return "\n".join(["S" + "." * 999, *["." * 1000] * 998, "." * 999 + "G"])


def native() -> str:
    """A chain of 1,500,000 states, in a file of about 100 MB."""
    rows = [[f"s{s}", a, f"s{s + 1}", "1", "1/2"] for s in range(1_500_000) for a in "ab"]
    return json.dumps({"gamma": "9/10", "start": "s0", "transitions": rows})


def prism() -> str:
    """Seven counters of ten values each, which make 10^7 states."""
    modules = [
        f"module m{i} x{i} : [0..9]; [] true -> (x{i}'=mod(x{i} + 1, 10)); endmodule"
        for i in range(7)
    ]
    return "\n".join(["mdp", *modules, "rewards x0=9 : 1; endrewards"])


FILES: dict[str, Callable[[], str]] = {
    "table.csv": table,
    "large.maze": maze,
    "large.json": native,
    "large.prism": prism,
}


def resident_bytes(process: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):  # A process may end at any moment.
        for member in [process, *process.children(recursive=True)]:
            total += member.memory_info().rss
    return total


def run_case(name: str) -> bool:
    """Print the row of a case, and say whether it kept to its limit."""
    limit, line = CASES[name]
    arguments = [*line.split(), "--memory-limit", str(limit)]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as messages:
        for file in FILES.keys() & arguments:
            Path(folder, file).write_text(FILES[file]())
        began = time.perf_counter()
        command = psutil.Popen(
            [sys.executable, "-m", "bpd_exact", *arguments],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=messages,
        )
        peak = 0
        while command.poll() is None:
            peak = max(peak, resident_bytes(command))
            time.sleep(0.005)
        seconds = time.perf_counter() - began
        messages.seek(0)
        said = [text.strip() for text in messages if not text.startswith("Working")]
    share = peak / 1e6 / limit
    outcome = [f"{seconds:.0f}", command.returncode, said[-1] if said else ""]
    row(f"`{line}`", limit, f"{peak / 1e6:.0f}", f"{share:.2f}", *outcome)
    return share <= 1.25 and command.returncode in (0, 3)


def small_counts(counts: int = 20_000) -> None:
    header("Counts", "Peak memory (MB)", "CPU s")
    for done in range(1, counts + 1):
        count(random_mdp(3 + done % 6, 2, seed=done), 5)
        if done % (counts // 5) == 0 or done == counts // 20:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            row(f"{done:,}", f"{peak:.1f}", f"{time.process_time():.0f}")


def main(names: list[str]) -> None:
    if names == ["counts"]:
        small_counts()
        return
    header("Command", "Limit (MB)", "Peak (MB)", "Peak / limit", "Seconds", "Status", "Message")
    failed = [name for name in names or CASES if not run_case(name)]
    if failed:
        sys.exit(f"Past the limit, or ended in an error: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
