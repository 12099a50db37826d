"""Time reading and counting environments: `python benchmarks/environments.py [BRIDGE.npz]`.

The optional file is `MiniGrid-KeyCorridorS3R1-v0/consolidated.npz` of the BRIDGE data set.
"""

import sys
import tempfile
from fractions import Fraction
from pathlib import Path

from timing import bpd, header, row

# A task, and the seconds within which its count should be exact.
COUNTS = [("DoorKey-5x5-v0", 10), ("DoorKey-5x5-v0,observe=true", 10), ("Empty-8x8-v0", 30)]


def count(label: str, target: int, *arguments: str) -> None:
    run = bpd("count", *arguments, "--tau", "0", "--time-limit", str(2 * target))
    gpd = run.output["results"][0].get("gpd")
    shown = "not exact" if gpd is None else f"GPD {float(Fraction(gpd)):.6g}"
    row(label, shown, f"{run.seconds:.1f}", target)


def main() -> None:
    sys.set_int_max_str_digits(0)
    header("Model", "Result", "Seconds", "Target")
    for task, target in COUNTS:
        count(f"MiniGrid-{task}", target, f"gym:MiniGrid-{task}", "--gamma", "0.95")
    with tempfile.TemporaryDirectory() as folder:
        run = bpd("convert", "gym:MiniGrid-DoorKey-6x6-v0", f"{folder}/m.json", "--gamma", "0.95")
    row("MiniGrid-DoorKey-6x6-v0", "read and saved", f"{run.seconds:.1f}", 10)
    for file in sys.argv[1:]:
        space = ["--gamma", "1", "--horizon", "100", "--timed"]
        count("BRIDGE's KeyCorridorS3R1", 5, str(Path(file).resolve()), *space)


if __name__ == "__main__":
    main()
