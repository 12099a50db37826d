"""Time to read 10^5 and 10^6 transitions in each format: python benchmarks/reading.py"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from bpd_exact import MDP, from_arrays, load, random_mdp, save

ACTIONS, BRANCHING = 2, 5


def readers(rows: int, folder: Path) -> dict[str, Callable[[], MDP]]:
    size = rows // (ACTIONS * BRANCHING)
    mdp = random_mdp(size, ACTIONS, branching=BRANCHING)
    for name in "exact.json", "exact.csv":
        save(mdp, folder / name)

    # Distinct random floats are the slow case: each is tried against every rule for numbers.
    generator = np.random.default_rng(0)
    shares = generator.dirichlet(np.ones(BRANCHING), (ACTIONS, size))
    sources = np.repeat(np.arange(size), BRANCHING)
    targets = (sources + np.tile(np.arange(BRANCHING), size)) % size
    moves = [sparse.coo_array((p.ravel(), (sources, targets)), (size, size)) for p in shares]
    rewards = generator.random((size, ACTIONS))
    with (folder / "floats.csv").open("w") as file:
        print("state,action,next,probability,reward", file=file)
        for action, matrix in enumerate(moves):
            for s, t, p in zip(sources, targets, matrix.data, strict=True):
                print(s, action, t, p, rewards[s, action], sep=",", file=file)

    return {
        "JSON, fractions": partial(load, folder / "exact.json"),
        "CSV, fractions": partial(load, folder / "exact.csv", gamma=0.9, start="s0"),
        "CSV, random floats": partial(load, folder / "floats.csv", gamma=0.9, start=0),
        "sparse arrays, random floats": partial(from_arrays, moves, rewards, gamma=0.9, start=0),
    }


def main() -> None:
    seconds: dict[str, list[float]] = {}
    for rows in 10**5, 10**6:
        with tempfile.TemporaryDirectory() as folder:
            for name, read in readers(rows, Path(folder)).items():
                began = time.process_time()
                read()
                seconds.setdefault(name, []).append(time.process_time() - began)
    print("| Input | 10^5 rows (CPU s) | 10^6 rows (CPU s) | Ratio |\n|---|---|---|---|")
    for name, (small, large) in seconds.items():
        print(f"| {name} | {small:.1f} | {large:.1f} | {large / small:.1f} |")


if __name__ == "__main__":
    main()
