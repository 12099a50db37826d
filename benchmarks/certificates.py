"""Write and check certificates, and compare checking with solving every policy in Fractions.

Run as ``python benchmarks/certificates.py``. Times are CPU seconds on one core.
"""

import gzip
import itertools
import math
import tempfile
import time
from fractions import Fraction
from pathlib import Path

from bpd_exact import MDP, LimitExceeded, certify, load
from proofs_check.certificate import check

WORKLOADS = Path(__file__).parent / "workloads"
CASES = [  # Model, gamma, tau, and the number of policies above tau.
    ("grid:slip=1/5", None, "0", 1138960),
    ("grid:slip=1/5", None, "-1/2", 4156688),
    ("grid:slip=1/5", None, "1/10", 220576),
    ("grid:slip=1/5", None, "1/2", 8192),
    ("grid:slip=0", None, "-0.857375", 4161536),
    ("grid:slip=0", None, "0", 8192),
    ("grid:slip=0,lava=false", None, "0", 16912),
    ("grid:slip=1/5,lava=false", None, "1/10", 924732),
    ("grid:slip=1", None, "-17556612599900/147746951779657", 0),
    ("gym:FrozenLake-v1", "0.95", "0", 1731870720),
    ("gym:FrozenLake-v1", "0.95", "1/20", 76124160),
    ("gym:FrozenLake-v1", "1", "14/17", 0),
    ("subset-sum:items=3+5+7+11+13+17+19+23+29+31+37+41", None, "59/6", 8116),
    ("lake5.json", None, "0.06", 2755584),
    ("dense30.json", None, "4.83", 538601154),
]


def fraction_loop(mdp: MDP, tau: Fraction) -> int:
    """Count the policies above tau by one elimination for each choice in the live states."""
    live = [
        s
        for s in mdp.states
        if any(o.next != s or o.reward for a in mdp.actions(s) for o in mdp.outcomes(s, a))
    ]
    (start,) = mdp.start
    live.sort(key=lambda state: state == start)  # Last, so that no back substitution is needed.

    def equation(state: str, action: str) -> list[Fraction]:
        row = [Fraction(state == t) for t in live] + [Fraction(0)]
        for target, probability, reward in mdp.outcomes(state, action):
            row[-1] += probability * reward
            if target in live:
                row[live.index(target)] -= mdp.gamma * probability
        return row

    choices = [[equation(s, a) for a in mdp.actions(s)] for s in live]
    above = 0
    for policy in itertools.product(*choices):
        rows = [list(row) for row in policy]
        for i, pivot in enumerate(rows):
            for row in rows[i + 1 :]:
                if row[i]:
                    factor = row[i] / pivot[i]
                    for j in range(i + 1, len(row)):
                        if pivot[j]:
                            row[j] -= factor * pivot[j]
        above += rows[-1][-1] / rows[-1][-2] > tau
    return above * mdp.policies // math.prod(map(len, choices))


def measure(name: str, gamma: str | None, tau: str, above: int, path: Path) -> float:
    """Print one row, and return the time of the check."""
    mdp = load(str(WORKLOADS / name) if name.endswith(".json") else name, gamma=gamma)
    label = f"| `{name}`{f', gamma {gamma}' if gamma else ''} | {tau} |"
    began = time.process_time()
    try:
        certify(mdp, [tau], path)
    except LimitExceeded:
        print(f"{label} given up | | | {time.process_time() - began:.2f} | |", flush=True)
        return math.nan
    written = time.process_time()
    ((_, counts),) = check(str(path)).counts
    checking = time.process_time() - written
    assert counts["above"] == above, (name, tau, counts)
    data = path.read_bytes()
    leaves = sum(data.count(f'\n["{verdict}"'.encode()) for verdict in counts)
    sizes = f"{len(data) / 1e6:.2f} | {len(gzip.compress(data, 6)) / 1e6:.2f}"
    print(f"{label} {leaves:,} | {sizes} | {written - began:.2f} | {checking:.3f} |", flush=True)
    return checking


def main() -> None:
    print("| Model | tau | Leaves | MB | MB in gzip | Write, s | Check, s |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        checks = [measure(*case, Path(folder) / "proof.jsonl") for case in CASES]
    name, _, tau, above = CASES[0]
    began = time.process_time()
    assert fraction_loop(load(name), Fraction(tau)) == above
    solving = time.process_time() - began
    print(
        f"\nA `Fraction` loop over the live policies of `{name}` takes {solving:.1f} s, "
        f"{solving / checks[0]:.0f} times as long as the check at tau {tau}."
    )


if __name__ == "__main__":
    main()
