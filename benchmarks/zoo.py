"""The zoo, as whole commands: python benchmarks/zoo.py [SECONDS [MODEL[@TAU] ...]]

BPD may name another installation's ``bpd`` command, to time it beside this one.
"""

import csv
import os
import sys
from fractions import Fraction

from timing import WORKLOADS, bpd, header, row

from bpd_exact.numbers.numerals import decimal_text

LONG_QUEUE = [{"model": "queue:n=1000", "tau": tau, "above": ""} for tau in ("-1009", "-1005")]


def answer(result: dict) -> tuple[str, str]:
    """GPD or its bounds, and the estimate."""
    high, low = (decimal_text(1 - Fraction(end)) for end in result["bpd_bounds"])
    if result["undecided"] == "0":
        return f"{low} exact", ""
    estimate = result.get("estimate")
    return f"{low} to {high}", " to ".join(estimate["gpd_interval"]) if estimate else ""


def is_chosen(model: str, tau: str, chosen: tuple[str, ...]) -> bool:
    """Whether the command line names this question, as MODEL or MODEL@TAU, or names none."""
    return not chosen or model in chosen or f"{model}@{tau}" in chosen


def main(seconds: str = "60", *models: str) -> None:
    with (WORKLOADS / "zoo" / "questions.tsv").open() as file:
        questions = [*csv.DictReader(file, delimiter="\t"), *LONG_QUEUE]
    other, exact, asked = os.environ.get("BPD"), 0, 0
    header("Model", "tau", "GPD", "Estimate", "Method", "Seconds", "MB", *["Other"] * bool(other))
    for question in questions:
        name = question["model"].removesuffix(".json")
        if not is_chosen(name, question["tau"], models):
            continue
        long = question in LONG_QUEUE
        model = question["model"] if long else f"zoo/{question['model']}"
        limit = "20" if long else seconds
        arguments = "count", model, "--tau", question["tau"], "--time-limit", limit
        run = bpd(*arguments)
        (result,) = run.output["results"]
        finished = result["undecided"] == "0"
        assert not finished or question["above"] in ("", result["above"]), question
        exact, asked = exact + (finished and not long), asked + (not long)
        cells = [*answer(result), result["method"], f"{run.seconds:.1f}", f"{run.megabytes:.0f}"]
        if other and not long:
            rival = bpd(*arguments[:-1], "20", program=other)
            (theirs,) = rival.output["results"]
            done = theirs["undecided"] == "0"
            assert not (done and finished) or theirs["above"] == result["above"], question
            cells.append(f"{rival.seconds:.1f}" if done else "undecided")
        row(name, question["tau"], *cells)
    print(f"\n{exact} of {asked} questions are exact within {seconds} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
