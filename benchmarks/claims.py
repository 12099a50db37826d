"""Check every claim for ten seeds with the default settings, and time the 4x3 grid's ladder.

Run it as ``python benchmarks/claims.py [SEEDS]``. It exits with 1 if a verdict is unexpected.
"""

import os
import sys
import time

import bpd_exact as bpd
from proofs_check import check_claims


def cpu_seconds() -> float:
    """The time used by this process and its finished workers."""
    return sum(os.times()[:4])


def ladders() -> None:
    grid = bpd.load("grid:slip=1/5")
    bpd.count(grid, 0)  # Loads the kernel.
    print("| Ladder of `grid:slip=1/5` | N_n | CPU seconds |\n|---|---|---|")
    for tau in ("0", "1/2"):
        began = cpu_seconds()
        sizes = bpd.Ladder(grid, tau).sizes()
        print(f"| tau {tau} | {sizes[-1]:,} | {cpu_seconds() - began:.1f} |")


def campaigns(seeds: int) -> bool:
    jobs, passed = os.cpu_count() or 1, True
    print(
        "| Seed | Verdicts as expected | Most states in a counterexample | Most cases to find one "
        f"| CPU seconds | Seconds with {jobs} jobs |\n|---|---|---|---|---|---|"
    )
    for seed in range(seeds):
        began, cpu = time.perf_counter(), cpu_seconds()
        campaign = check_claims(seed=seed, jobs=jobs)
        expected = sum(not campaign.failed(finding) for finding in campaign.findings)
        refuted = [finding for finding in campaign.findings if finding.counterexample]
        cases = [f.counterexample.trial.case for f in refuted]
        print(
            f"| {seed} | {expected} of {len(campaign.findings)} "
            f"| {max(len(case.mdp.states) for case in cases if case)} "
            f"| {max(finding.examples for finding in refuted)} "
            f"| {cpu_seconds() - cpu:.0f} | {time.perf_counter() - began:.0f} |",
            flush=True,
        )
        passed &= campaign.passed
    return passed


if __name__ == "__main__":
    ladders()
    print()
    sys.exit(not campaigns(int(sys.argv[1]) if sys.argv[1:] else 10))
