"""The field, as whole commands: python benchmarks/field.py counts|targets [ARGUMENTS]

``counts [SECONDS [MODEL[@TAU] ...]]`` asks both questions of each model, and compares the answers
with field.tsv. BPD may name another installation's ``bpd`` command, to time it beside this one.

``targets [POMDP]`` times the episodic, timed, grouped and shaped models against their targets, and
ends with status 1 if one is missed. POMDP is the path of PAYNT's model refuel-06, if it is at hand.
"""

import os
import random
import sys
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from certificates import PROMISED, TIMED_ROOM, TIMED_ROOM_GPD, proved
from timing import WORKLOADS, Run, bpd, header, row
from workloads import field
from zoo import answer, is_chosen

from bpd_exact import MDP, load, save
from bpd_exact.numbers.numerals import decimal_text

MEGABYTES = 2000
BOUNDED, CLOSE = ("secretary60", "blackjack"), Fraction("1.02")
FOUR_ROOMS = "zoo/four-rooms.json"


class Target(NamedTuple):
    """A command's run, whether its answer is as promised, and the time and memory it may take."""

    question: str
    answer: str
    right: bool
    seconds: float
    megabytes: float
    most_seconds: float
    most_megabytes: float = MEGABYTES

    @property
    def met(self) -> bool:
        within = self.seconds <= self.most_seconds and self.megabytes <= self.most_megabytes
        return self.right and within


def gpd_bounds(result: dict) -> tuple[Fraction, Fraction]:
    high, low = (1 - Fraction(end) for end in result["bpd_bounds"])
    return low, high


def counted(model: str, tau: str, recorded: tuple | None, *options: str) -> tuple[Run, dict]:
    """A count and its one result, whose bounds must meet the recorded range of GPD."""
    run = bpd("count", *model.split(), "--tau", tau, *options)
    (result,) = run.output["results"]
    low, high = gpd_bounds(result)
    assert recorded is None or (low <= recorded[1] and recorded[0] <= high), (model, tau)
    return run, result


def counts(folder: Path, seconds: str = "20", *models: str) -> None:
    other = os.environ.get("BPD")
    columns = ["Model", "tau", "GPD", "Estimate", "Method", "Seconds", "MB"]
    header(*columns, *(["Other"] if other else []))
    asked = [each for each in field.questions() if is_chosen(each.model, each.tau, models)]
    exact = 0
    for name, tau, recorded in asked:
        path = str(field.save(name, folder))
        run, result = counted(path, tau, recorded, "--time-limit", seconds)
        exact += result["undecided"] == "0"
        cells = [*answer(result), result["method"], f"{run.seconds:.1f}", f"{run.megabytes:.0f}"]
        if other:
            rival = bpd("count", path, "--tau", tau, "--time-limit", seconds, program=other)
            (theirs,) = rival.output["results"]
            ends = gpd_bounds(result), gpd_bounds(theirs)
            assert max(low for low, _ in ends) <= min(high for _, high in ends), (name, tau)
            cells.append(f"{rival.seconds:.1f}" if theirs["undecided"] == "0" else "undecided")
        row(name, tau, *cells)
    print(f"\n{exact} of {len(asked)} questions are exact within {seconds} s.")


def exact_count(
    question: str, model: str, tau: str, recorded: tuple | None, seconds: float
) -> Target:
    """The count must be exact in so many seconds. It gets thrice that, to show how late it is."""
    run, result = counted(model, tau, recorded, "--time-limit", str(3 * seconds))
    exact = result["undecided"] == "0"
    return Target(question, answer(result)[0], exact, run.seconds, run.megabytes, seconds)


def checked_proof(question: str, model: str, tau: str, recorded: tuple | None) -> Target:
    """The count must have a complete certificate, which is checked within a minute."""
    complete, _, (_, size, seconds, megabytes) = proved(model, tau, "", gpd=recorded)
    found = f"a certificate of {size} MB"
    return Target(f"{question}, checked", found, complete, float(seconds), float(megabytes), 60)


def episodic(folder: Path) -> Iterator[Target]:
    for name, tau, recorded in field.questions(*PROMISED):
        path = str(field.save(name, folder))
        yield exact_count(f"`{name}` at {tau}", path, tau, recorded, 5)
        yield checked_proof(f"`{name}` at {tau}", path, tau, recorded)
    for name, tau, recorded in field.questions(*BOUNDED):
        run, result = counted(str(field.save(name, folder)), tau, recorded, "--time-limit", "30")
        low, high = gpd_bounds(result)
        close = high <= CLOSE * low
        # The command also starts and prints, outside its limit.
        yield Target(f"`{name}` at {tau}", answer(result)[0], close, run.seconds, run.megabytes, 31)


def timed() -> Iterator[Target]:
    yield exact_count(f"`{TIMED_ROOM}`", TIMED_ROOM, "0", TIMED_ROOM_GPD, 2)
    yield checked_proof(f"`{TIMED_ROOM}`", TIMED_ROOM, "0", TIMED_ROOM_GPD)
    for horizon, seconds, megabytes in (1000, 10, MEGABYTES), (10_000, 60, 600):
        model = f"{FOUR_ROOMS} --timed --horizon {horizon}"
        target = exact_count(f"`{model}`", model, "0", None, seconds)
        yield target._replace(most_megabytes=megabytes)


def grouped(pomdp: str | None) -> Iterator[Target]:
    run, result = counted("blind_guess.prism --reach won", "1/2", None, "--time-limit", "6")
    tied = result["equal"] == str(2**40)
    yield Target("`blind_guess`", f"{result['equal']} ties", tied, run.seconds, run.megabytes, 2)
    if pomdp:
        goal = "--reach", "goal", "--until", '!"notbad"'
        run = bpd("info", str(Path(pomdp).resolve()), *goal, "--time-limit", "30")
        best = run.output["best"]
        right = best is not None and abs(Fraction(best) - Fraction("0.35")) < Fraction("0.0001")
        found = "not proved" if best is None else decimal_text(Fraction(best))
        yield Target("the best policy of refuel-06", found, right, run.seconds, run.megabytes, 10)


def shaped(folder: Path) -> Iterator[Target]:
    """A random potential moves every value by that of the start, and so must move no count."""
    plain, tau, rng = load(WORKLOADS / FOUR_ROOMS), Fraction("0.1887"), random.Random(0)
    potential = {
        state: Fraction(rng.randint(-999, 999), 100) if plain.actions(state) else 0
        for state in plain.states
    }
    rows = [
        (state, action, after, chance, reward + plain.gamma * potential[after] - potential[state])
        for state, action, after, chance, reward in plain.transitions()
    ]
    path = folder / "shaped.json"
    save(MDP(rows, gamma=plain.gamma, start=plain.start), path)
    (start,) = plain.start
    run, result = counted(FOUR_ROOMS, str(tau), None)
    moved, same = str(tau - potential[start]), gpd_bounds(result)
    yield exact_count("`four-rooms`, shaped", str(path), moved, same, round(2 * run.seconds, 1))


def targets(folder: Path, pomdp: str | None = None) -> None:
    header("Question", "Answer", "Seconds", "Target, s", "MB", "Met")
    missed = 0
    for group in episodic(folder), timed(), grouped(pomdp), shaped(folder):
        for target in group:
            missed += not target.met
            figures = f"{target.seconds:.1f}", target.most_seconds, f"{target.megabytes:.0f}"
            row(target.question, target.answer, *figures, "yes" if target.met else "NO")
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    sys.set_int_max_str_digits(0)  # A long horizon has numbers of a million digits.
    with tempfile.TemporaryDirectory() as scratch:
        {"counts": counts, "targets": targets}[sys.argv[1]](Path(scratch), *sys.argv[2:])
