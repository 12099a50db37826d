"""Rank standard environments by one `bpd compare` command, and draw the README's plot.

Run: python benchmarks/compare.py [--each SECONDS] [--plot FILE] [NAME ...]

It needs the gym and minigrid extras. With the defaults it takes at most five minutes, and it fails
unless every model gets a number in that time. If pdflatex is installed, it also compiles the table.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

MODELS = {
    "MiniGrid Empty 5x5": "gym:MiniGrid-Empty-5x5-v0",
    "MiniGrid Empty 8x8": "gym:MiniGrid-Empty-8x8-v0",
    "MiniGrid DoorKey 5x5": "gym:MiniGrid-DoorKey-5x5-v0",
    "MiniGrid LavaGap S5": "gym:MiniGrid-LavaGapS5-v0",
    "FrozenLake 4x4": "gym:FrozenLake-v1",
    "FrozenLake 8x8": "gym:FrozenLake8x8-v1",
    "CliffWalking": "gym:CliffWalking-v1",
    "Taxi": "gym:Taxi-v4",
    "Blackjack": "blackjack",
    "Catch": "catch",
    "DeepSea": "deepsea",
    "Hanoi": "hanoi",
    "Four rooms": "four-rooms",
}
PLOT = Path(__file__).parents[1] / "docs" / "ranking.png"
TARGET_SECONDS = 300
DOCUMENT = (
    r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the models named so")
    parser.add_argument("--each", default="20")
    parser.add_argument("--plot", default=str(PLOT))
    given = parser.parse_args()
    labels = given.names or list(MODELS)
    command = [sys.executable, "-m", "bpd_exact", "compare", *(MODELS[label] for label in labels)]
    command += ["--gamma", "0.95", "--tau", "range:0.9", "--each", given.each, "--plot", given.plot]
    for label in labels:
        command += ["--label", label]
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        done = subprocess.run(
            [*command, "--latex", f"{folder}/table.tex", "--json"], stdout=subprocess.PIPE
        )
        seconds = time.perf_counter() - began
        rows = json.loads(done.stdout)["rows"]
        print_rows(rows)
        print(f"\n{len(rows)} models in {seconds:.0f} s. The plot is {given.plot}.")
        compile_table(folder)
    unnumbered = [row["model"] for row in rows if not has_number(row)]
    if unnumbered:
        sys.exit(f"No number for: {', '.join(unnumbered)}")
    if seconds > TARGET_SECONDS:
        sys.exit(f"It took over {TARGET_SECONDS} s")


def has_number(row) -> bool:
    """Whether a row has a point value, or proved bounds within a factor 1.5."""
    low, high = map(Fraction, row["gpd_interval"] or (0, 1))
    return row["gpd"] is not None or (row["kind"] == "bounds" and 2 * high <= 3 * low)


def print_rows(rows) -> None:
    print("| Model | States | log10 GPD | Kind | Interval of GPD |\n|---|---|---|---|---|")
    for row in rows:
        logarithm = "" if row["log10_gpd"] is None else f"{row['log10_gpd']:.2f}"
        interval = ""
        if row["kind"] not in ("exact", "error"):
            interval = " to ".join(f"{float(Fraction(end)):.4g}" for end in row["gpd_interval"])
        print(f"| {row['model']} | {row['states']} | {logarithm} | {row['kind']} | {interval} |")


def compile_table(folder: str) -> None:
    if shutil.which("pdflatex") is None:
        print("pdflatex is not installed, so the table was not compiled.")
        return
    Path(folder, "document.tex").write_text(DOCUMENT)
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "document.tex"]
    subprocess.run(latex, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    print("The LaTeX table compiles.")


if __name__ == "__main__":
    main()
