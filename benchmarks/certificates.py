"""Write and check certificates: python benchmarks/certificates.py trees|sweeps|zoo|field [SECONDS]

``trees`` calls the library, and compares checking with solving every policy in Fractions.
The others run whole commands, and the checker alone. Times are CPU seconds. After SECONDS,
``zoo`` and ``field`` take the names of the only models to try.
"""

import csv
import gzip
import itertools
import math
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

from timing import LAUNCHER, WORKLOADS, bpd, header, row
from workloads import field

from bpd_exact import MDP, LimitExceeded, certify, load
from proofs_check import certificate
from proofs_check.certificate import check

SIDES = ("below", "equal", "above")
SWEPT = ("dyna-maze", "windy-grid", "four-rooms", "room10")
PROMISED = ("catch", "knapsack30", "job-search50")  # These of the field must have complete proofs.
TIMED_ROOM = "room6.maze --gamma 1 --horizon 100 --timed"
TIMED_ROOM_GPD = Fraction("0.4068275"), Fraction("0.4068285")
LAKE = "gym:FrozenLake8x8-v1{} --gamma 0.95"
CASES = [  # Model, gamma, tau, and the number of policies above tau.
    ("grid:slip=1/5", None, "0", 1138960),
    ("grid:slip=1/5", None, "-1/2", 4156688),
    ("grid:slip=1/5", None, "1/10", 220576),
    ("grid:slip=1/5", None, "1/2", 8192),
    ("grid:slip=1/5,lava=false", None, "1/10", 924732),
    ("grid:slip=1", None, "-17556612599900/147746951779657", 0),
    ("gym:FrozenLake-v1", "0.95", "1/20", 76124160),
    ("gym:FrozenLake-v1", "1", "14/17", 0),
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
            for later in rows[i + 1 :]:
                if later[i]:
                    factor = later[i] / pivot[i]
                    for j in range(i + 1, len(later)):
                        if pivot[j]:
                            later[j] -= factor * pivot[j]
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


def trees() -> None:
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


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The result, and the CPU seconds of the processes that it started."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = work(*arguments, **options)
    return result, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def questions(name: str, prefix: str = "") -> list[tuple[str, str, str]]:
    with (WORKLOADS / name).open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [(prefix + each["model"], each["tau"], each["above"]) for each in rows]


def proved(
    model: str, tau: str, above: str, *options: str, gpd: tuple[Fraction, Fraction] | None = None
) -> tuple[bool, float, list[str]]:
    """Whether the proof is complete, the time to count and write, and the cells of a table.

    A complete proof must have ``above`` policies above tau, and its GPD within ``gpd``, if given.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "proof.jsonl"
        arguments = "count", *model.split(), "--tau", tau, "--certificate", str(path), *options
        run, seconds = timed(bpd, *arguments)
        alone = [sys.executable, "-I", "-S", certificate.__file__, str(path)]
        command = [sys.executable, "-S", "-c", LAUNCHER, *alone]
        done, checking = timed(subprocess.run, command, capture_output=True, text=True)
        assert done.stdout.startswith("Accepted"), (model, tau, done.stderr)
        *_, last, peak = done.stdout.splitlines()
        sides, (result,) = dict(re.findall(r"(\w+) (\d+)[,;]", last)), run.output["results"]
        if complete := "undecided" not in sides:
            assert above in ("", sides["above"]), (model, tau)
            assert all(int(sides[side]) >= int(result[side]) for side in SIDES), (model, tau)
            share = Fraction(int(sides["above"]), sum(int(sides[side]) for side in SIDES))
            assert gpd is None or gpd[0] <= share <= gpd[1], (model, tau)
        leaves = re.findall(r'^\["(ties|paths|parts)"', path.read_text(), re.M) or ["tree"]
        kind = leaves[0] if complete else last.split("; ")[1].split(" (")[0]
        cells = [f"{path.stat().st_size / 1e6:.2f}", f"{checking:.1f}", f"{int(peak) / 1024:.0f}"]
        return complete, seconds, [kind, *cells]


def sweeps() -> None:
    lakes = [(LAKE.format(""), "0", "161318014430634195831322531773252894720")]
    asked = lakes + [q for q in questions("expected.tsv") if re.search("8x8|subset", q[0])]
    asked += [q for q in questions("zoo/questions.tsv", "zoo/") if Path(q[0]).stem in SWEPT]
    header("Model", "tau", "Rule", "MB", "Check, s", "Checker's MB", "Count, s", "Write, s")
    for model, tau, above in asked:
        _, counting = timed(bpd, "count", *model.split(), "--tau", tau)
        complete, both, cells = proved(model, tau, above)
        assert complete, (model, tau)
        row(f"`{model}`", tau, *cells, f"{counting:.1f}", f"{both - counting:.1f}")


def zoo(seconds: str = "60", *models: str) -> None:
    asked, exact = questions("zoo/questions.tsv", "zoo/"), 0
    asked = [question for question in asked if not models or Path(question[0]).stem in models]
    header("Model", "tau", "Proof", "MB", "Check, s", "Checker's MB", "Count and write, s")
    for model, tau, above in asked:
        complete, both, cells = proved(model, tau, above, "--time-limit", seconds)
        row(Path(model).stem, tau, *cells, f"{both:.1f}")
        exact += complete
    print(f"\n{exact} of {len(asked)} have a proof of the exact count, and the rest one of bounds.")


def field_proofs(seconds: str = "20", *models: str) -> None:
    header("Model", "tau", "Proof", "MB", "Check, s", "Checker's MB", "Count and write, s")
    _, both, cells = proved(TIMED_ROOM, "0", "", gpd=TIMED_ROOM_GPD)
    row(f"`{TIMED_ROOM}`", 0, *cells, f"{both:.1f}")
    asked, exact = field.questions(*models), 0
    with tempfile.TemporaryDirectory() as folder:
        for name, tau, gpd in asked:
            path = field.save(name, Path(folder))
            complete, both, cells = proved(str(path), tau, "", "--time-limit", seconds, gpd=gpd)
            row(name, tau, *cells, f"{both:.1f}")
            assert complete or name not in PROMISED, (name, tau)
            exact += complete
    print(f"\n{exact} of {len(asked)} have a proof of the exact count, and the rest one of bounds.")


if __name__ == "__main__":
    sys.set_int_max_str_digits(0)
    part, *rest = sys.argv[1:] or ["trees"]
    {"trees": trees, "sweeps": sweeps, "zoo": zoo, "field": field_proofs}[part](*rest)
