"""CPU time of curves, sweeps and summaries. Run: python benchmarks/curves.py"""

import time
from pathlib import Path

import bpd_exact as bpd


def timed(name: str, work, *arguments, **options) -> None:
    began = time.process_time()
    work(*arguments, **options)
    print(f"| {name} | {time.process_time() - began:.2f} |", flush=True)


def main() -> None:
    grid, dense = bpd.grid(slip="1/5"), bpd.load(Path(__file__).parent / "workloads/dense30.json")
    taus = bpd.curve(dense, jobs=1).taus  # This also compiles the kernel.
    print("| Work | CPU seconds |\n|---|---|")
    timed("dense30.json: a curve of 13 thresholds", bpd.curve, dense, jobs=1)
    timed("the same by 13 counts", lambda: [bpd.count(dense, tau, jobs=1) for tau in taus])
    timed("slip-1/5 grid: a curve of 1,001 thresholds", bpd.curve, grid, steps=1000, jobs=1)
    timed(
        "slip-1/5 grid: all 46,656 values and the exact cumulative BPD",
        lambda: bpd.curve(grid, all_values=True).cumulative,
    )
    for name, tau in [("chain:n=20", 1), ("grid:slip=0", "1/2"), ("random:states=13", 5)]:
        timed(f"sweep of {name} at tau {tau}", bpd.sweep, bpd.load(name), tau)
    for name in ["grid:width=22,height=22", "grid:width=70,height=70", "chain:n=5000"]:
        timed(f"summary of {name}", bpd.summarize, bpd.load(name))


if __name__ == "__main__":
    main()
