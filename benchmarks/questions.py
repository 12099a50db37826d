"""The 98 questions of the zoo and the field, as whole `bpd count` commands.

    python benchmarks/questions.py [--seconds 60] [--early] [MODEL[@TAU] ...]

A question is met if it is exact, or if its proved bounds or its guaranteed interval have ends
within a factor 1.5 on the rarer of GPD and BPD.
"""

import argparse
import csv
import math
import tempfile
from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from timing import WORKLOADS, bpd, header, row
from workloads import field

from bpd_exact.output.estimates import interval_text

FACTOR = Fraction(3, 2)
EARLY_SECONDS = 6

Interval = tuple[Fraction, Fraction]


class Question(NamedTuple):
    model: str
    tau: str
    above: str = ""  # The number of good policies, if it was counted outside the project.
    gpd: Interval | None = None  # The same for a range that holds GPD.


def questions() -> list[Question]:
    with (WORKLOADS / "zoo" / "questions.tsv").open() as file:
        lines = list(csv.DictReader(file, delimiter="\t"))
    zoo = [Question(z["model"].removesuffix(".json"), z["tau"], z["above"]) for z in lines]
    return zoo + [Question(model, tau, gpd=gpd) for model, tau, gpd in field.questions()]


def factor(interval: Interval | None) -> Fraction | float:
    """The ratio of an interval's ends, on the side where that is larger."""
    if interval is None or interval[0] == 0 or interval[1] == 1:
        return math.inf
    low, high = interval
    return max(high / low, (1 - low) / (1 - high))


def interval_of(ends: list[str] | None) -> Interval | None:
    return (Fraction(ends[0]), Fraction(ends[1])) if ends else None


def ask(question: Question, path: Path, seconds: float) -> tuple[str, list[str]]:
    """How the question is met, or "open", and the other cells of its line."""
    run = bpd("count", str(path), "--tau", question.tau, "--time-limit", str(seconds))
    (result,) = run.output["results"]
    most, least = (1 - Fraction(end) for end in result["bpd_bounds"])
    if question.gpd:
        assert least <= question.gpd[1] and question.gpd[0] <= most, question
    cost = [f"{run.seconds:.1f}", f"{run.megabytes:.0f}"]
    if result["undecided"] == "0":
        assert question.above in ("", result["above"]), question
        return "exact", [f"{float(least):.6g}", "", "", "", *cost]

    estimate = result.get("estimate", {})
    guaranteed = interval_of(estimate.get("guaranteed_interval"))
    ratio = min(factor((least, most)), factor(guaranteed))
    if least == most or factor((least, most)) <= FACTOR:
        verdict = "proved bounds"
    else:
        verdict = "guaranteed" if ratio <= FACTOR else "open"
    unguaranteed = ""
    if estimate and not estimate["guaranteed"]:
        unguaranteed = interval_text(interval_of(estimate["gpd_interval"]))
        unguaranteed += ", trusted" if estimate["trusted"] else ", not trusted"
    around = interval_text(guaranteed) if guaranteed else ""
    if guaranteed and estimate["guaranteed"]:
        around += f", {estimate['method']}"
    shown_ratio = f"{float(ratio):.3g}" if ratio < 1000 else "over 1000"
    return verdict, [interval_text((least, most)), around, shown_ratio, unguaranteed, *cost]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="MODEL[@TAU]")
    parser.add_argument("--seconds", type=float, default=60, help="for each question")
    parser.add_argument(
        "--early",
        action="store_true",
        help=f"give each question {EARLY_SECONDS} s first, and the whole time if it is not met",
    )
    options = parser.parse_args()
    limits = [EARLY_SECONDS, options.seconds] if options.early else [options.seconds]
    verdicts = Counter()
    header("Model", "tau", "Met", "Proved", "Guaranteed", "Factor", "Estimate", "Seconds", "MB")
    with tempfile.TemporaryDirectory() as folder:
        for question in questions():
            names = {question.model, f"{question.model}@{question.tau}"}
            if options.names and names.isdisjoint(options.names):
                continue
            path = WORKLOADS / "zoo" / f"{question.model}.json"
            if question.model in field.FIELD:
                path = field.save(question.model, Path(folder))
            for seconds in limits:
                verdict, cells = ask(question, path, seconds)
                if verdict != "open":
                    break
            verdicts[verdict] += 1
            row(question.model, question.tau, verdict, *cells)
    met = verdicts.total() - verdicts["open"]
    print(f"\n{met} of {verdicts.total()} questions are met: {dict(verdicts)}.")


if __name__ == "__main__":
    main()
