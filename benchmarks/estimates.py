"""Accuracy, coverage and cost of the estimators.

Run ``python benchmarks/estimates.py [rare] [coverage] [large] [additive] [taxi]``; with no
argument, all of them. stratified_coverage.py and questions.py measure the stratified method.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from pathlib import Path

from workloads import field

import bpd_exact as bpd
from bpd_exact.model.numbering import system_of
from bpd_exact.numbers.numerals import share_text
from bpd_exact.output.estimates import interval_text
from bpd_exact.solving.enclosures import enclose_best

WORKLOADS = Path(__file__).parent / "workloads"
SUBSETS = Fraction(15602727440508579615602706983021002361836854104, 2**202)
CASES = [  # The model, its gamma, tau and the true GPD.
    ("lake5.json", None, "0.06", Fraction(2691, 4**20)),
    ("gym:FrozenLake8x8-v1,is_slippery=false", "0.95", "0", Fraction("5.64e-7")),
    ("subset200.json", None, "10981/25", SUBSETS),
    ("chain:n=60,right=0,left=0", None, "0", Fraction(1, 2**60)),
    ("gym:FrozenLake8x8-v1", "0.95", "0.04", None),
    ("gym:Taxi-v4", "0.9", "-35", None),
    ("gym:CliffWalking-v1", "0.9", "-9", None),
]
LARGE = ["chain:n=500", "chain:n=5000", "grid:width=25,height=20", "grid:width=100,height=50"]
SEEDS, SHORT_REPEATS, LARGE_SAMPLES = 20, 12, 1000
ADDITIVE_SAMPLES = 10**7


def model(name: str, gamma: str | None) -> bpd.MDP:
    return bpd.load(str(WORKLOADS / name) if name.endswith(".json") else name, gamma=gamma)


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    line(*cells)
    line(*["---"] * len(cells))


def rare() -> None:
    """Default settings, for three seeds."""
    heading("Model", "tau", "True GPD", "Seeds 0 to 2", "Widest interval", "Most CPU s")
    for name, gamma, tau, truth in CASES:
        mdp, results, seconds = model(name, gamma), [], []
        for seed in range(3):
            began = time.process_time()
            results.append(bpd.estimate(mdp, tau, method="rare", seed=seed))
            seconds.append(time.process_time() - began)
        known = f"{float(truth):.4g}" if truth else "unknown"
        found = ", ".join(f"{float(r.gpd):.4g}" + "?" * (not r.trusted) for r in results)
        widest = max(r.gpd_interval[1] / r.gpd - 1 for r in results)
        line(name, tau, known, found, f"±{float(widest):.1%}", f"{max(seconds):.1f}")


def coverage() -> None:
    """Short runs. Where GPD is unknown, the mean of all seeds stands for it."""
    heading("Model", f"95% intervals that cover, of {SEEDS}", "Mean / truth", "CPU s a run")
    for name, gamma, tau, truth in CASES[:5]:
        mdp, began = model(name, gamma), time.process_time()
        results = [
            bpd.estimate(mdp, tau, method="rare", samples=SHORT_REPEATS, seed=seed)
            for seed in range(SEEDS)
        ]
        mean = sum(r.gpd for r in results) / SEEDS
        covered = sum(r.gpd_interval[0] <= (truth or mean) <= r.gpd_interval[1] for r in results)
        ratio = f"{float(mean / truth):.3f}" if truth else f"mean {float(mean):.4g}"
        line(name, covered, ratio, f"{(time.process_time() - began) / SEEDS:.1f}")


def additive() -> None:
    """The whole call, on all cores, after one that loads the compiled code."""
    heading("Model", "tau", "Policies", "Seconds", "Policies a second")
    mdp, tau = field.model("lake6-slippery"), "0.06237"
    bpd.estimate(mdp, tau, method="additive", samples=ADDITIVE_SAMPLES // 100)
    began = time.perf_counter()
    bpd.estimate(mdp, tau, method="additive", samples=ADDITIVE_SAMPLES)
    seconds = time.perf_counter() - began
    rate = ADDITIVE_SAMPLES / seconds
    line("lake6-slippery", tau, f"{ADDITIVE_SAMPLES:,}", f"{seconds:.1f}", f"{rate:,.0f}")


def taxi() -> None:
    """Three seeds at each threshold, with a minute for each."""
    heading("tau", "Seed", "Method", "GPD", "Trusted", "Guaranteed")
    mdp = bpd.load("gym:Taxi-v4", gamma="0.95")
    for tau in (0, -20):
        results = []
        for seed in range(3):
            result = bpd.estimate(mdp, tau, seed=seed, time_limit=60)
            gpd = share_text(result.gpd, result.gpd_interval, result.exact)
            around = result.guaranteed_interval and interval_text(result.guaranteed_interval)
            line(tau, seed, result.method, gpd, result.trusted, around)
            results.append(result)
        lows, highs = zip(*(result.gpd_interval for result in results), strict=True)
        line(tau, "all", "", "overlap" if max(lows) <= min(highs) else "do not overlap", "", "")


def large() -> None:
    """Each model in a process of its own, so that the peak memory is that model's."""
    heading("Model", "Best, s", "Worst, s", f"{LARGE_SAMPLES:,} additive samples, s", "Peak MB")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in LARGE:
            line(name, *pool.submit(measure, name).result())


def measure(name: str) -> list[str]:
    enclose_best(system_of(bpd.load("chain")))  # Loads the compiled code.
    mdp, seconds = bpd.load(name), []
    system = system_of(mdp)
    for job in (
        lambda: enclose_best(system),
        lambda: enclose_best(system.negated()),
        lambda: bpd.estimate(mdp, 0, method="additive", samples=LARGE_SAMPLES),
    ):
        began = time.process_time()
        job()
        seconds.append(f"{time.process_time() - began:.2f}")
    return [*seconds, str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)]


if __name__ == "__main__":
    # A child process inherits its parent's peak memory, so ``large`` goes first.
    parts = {"large": large, "rare": rare, "coverage": coverage, "additive": additive, "taxi": taxi}
    for part in sorted(sys.argv[1:] or parts, key=list(parts).index):
        parts[part]()
