"""How often the stratified interval covers: python benchmarks/stratified_coverage.py [RUNS]

A run is what `bpd estimate --method stratified --epsilon 1/2 --seed N` does after its pilot sample,
which only picks the rarer side. The runs of a question share their preparation. "Sampled" counts
the runs whose last rate was too low to finish the search, and "Mean" is that of the estimates of
the rarer side, over the truth.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from functools import partial

from timing import WORKLOADS, header, row

import bpd_exact as bpd
from bpd_exact.estimators.methods import _sampled
from bpd_exact.estimators.run import Run
from bpd_exact.estimators.stratified.rounds import Rounds
from bpd_exact.estimators.stratified.units import Sampler
from bpd_exact.runtime.workers import Workers

LAKE = "lake5.json"
SLIP = "grid:slip=1/5"
ROOM = "grid:slip=0,width=6,height=5,lava=false"
COLUMNS = {f"c{x}_{y}": f"column {x}" for x in (1, 3, 4) for y in (1, 2)}
QUESTIONS = [  # A model, its space, tau, and a remark.
    (SLIP, {}, "-1/10", ""),
    (SLIP, {}, "0", ""),
    (SLIP, {}, "1/2", ""),
    (SLIP, {}, "-1/2", "rare bad policies"),
    (SLIP, {"prior": {"up": 3, "right": "1/7"}}, "0.3", "a prior"),
    (SLIP, {"groups": COLUMNS}, "0.1", "groups"),
    (SLIP, {"horizon": 8}, "0.4", "a horizon"),
    (SLIP, {"noise": "1/4"}, "0.3", "noise"),
    ("grid:slip=0", {"horizon": 8, "timed": True}, "0", "timed, on a large tie"),
    ("grid:slip=0,lava=false", {}, "0", "on a large tie"),
    (ROOM, {}, "0", "on a large tie"),
    (ROOM, {"prior": {"up": "1/30", "right": "1/30"}}, "0", "a prior, on a large tie"),
    (SLIP, {"gamma": 1}, "3/4", "gamma 1"),
    ("grid4x4.json", {}, "-0.02", ""),
    (LAKE, {}, "0.05", ""),
    (LAKE, {}, "0.06", ""),
    ("zoo/dyna-maze.json", {}, "0.462", ""),
    ("zoo/windy-grid.json", {}, "-11.66", ""),
    (LAKE, {"prior": {"down": "1/4"}}, "0.055", "a prior"),
    ("zoo/dyna-maze.json", {"prior": {"right": "1/25"}}, "0.462", "a prior"),
]


def space_of(name: str, options: dict) -> bpd.PolicySpace:
    options = dict(options)
    path = str(WORKLOADS / name) if name.endswith(".json") else name
    return bpd.PolicySpace(bpd.load(path, gamma=options.pop("gamma", None)), **options)


def measure(runs: int, question: tuple) -> list:
    name, options, tau, remark = question
    space = space_of(name, options)
    gpd = bpd.count(space, tau, jobs=1).gpd
    good = gpd <= Fraction(1, 2)
    sampler = Sampler(_sampled(space, False), Fraction(tau), good)
    covered = sampled = 0
    total, began = Fraction(0), time.process_time()
    for seed in range(runs):
        rounds = Rounds(sampler, Fraction(tau), Run.of("1/2", "1/20", None, seed, Workers()))
        rounds.finish()
        result = rounds.estimate()
        covered += result.gpd_interval[0] <= gpd <= result.gpd_interval[1]
        sampled += rounds._finished[-1].findings.light > 0
        total += result.gpd / gpd if good else result.bpd / (1 - gpd)
    seconds = time.process_time() - began
    mean = f"{float(total / runs):.3f}"
    return [name, remark, tau, f"{float(gpd):.3g}", covered, sampled, mean, f"{seconds:.1f}"]


def main(runs: str = "1000") -> None:
    header("Model", "Kind", "tau", "GPD", f"Covered, of {runs}", "Sampled", "Mean", "CPU s")
    with ProcessPoolExecutor() as pool:
        for cells in pool.map(partial(measure, int(runs)), QUESTIONS):
            row(*cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
