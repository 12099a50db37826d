"""Check a certificate of exact policy counts, in the format bpd-certificate/1.

    python -I -S certificate.py proof.jsonl

This file stands alone: it needs Python 3.11 and its standard library. It computes in integers and
fractions, solves no equation and tries no policy. The exit status is 0 if the certificate is
accepted, 1 if it is rejected, and 2 if it cannot be opened.

A *box* allows some actions in each state, and holds the policies that take only those. For each
threshold tau, a tree cuts the box of all policies into leaves. Each leaf has a *witness*: a vector
whose Bellman inequalities put all its policies on one side of tau. docs/certificates.md specifies
the format and proves the rules, whose numbers are cited below.
"""

import gzip
import json
import math
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

FORMAT = "bpd-certificate/1"
UPPER, LOWER = 1, -1
# For each verdict: the sign of (witness at the start - tau), and the bounds that the witness gives.
VERDICTS = {"below": (-1, [UPPER]), "equal": (0, [UPPER, LOWER]), "above": (1, [LOWER])}
SIGN_NOTE = "Values are rewards. In a proof about costs (--cost), each tau is a negated cost."


class Rejected(Exception):
    """The certificate proves nothing. The message gives the line and the reason."""


class Action(NamedTuple):
    """Given values V, the action is worth (reward + sum of moves[t] * V[t]) / scale."""

    name: str
    scale: int
    reward: int
    moves: dict[int, int]  # gamma * probability * scale, where that is positive


Box = Sequence[Sequence[Action]]
Outcomes = list[tuple[str, Fraction, Fraction]]  # (next, probability, reward)


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Rejected(reason)


def sign(number: int | Fraction) -> int:
    return (number > 0) - (number < 0)


# Reading. Numbers pass through Decimal, which is exact and has no limit of 4,300 digits.


def integer(digits: str) -> int:
    return int(Decimal(digits))


def text(number: int | Fraction) -> str:
    return f"{Decimal(number.numerator)}/{Decimal(number.denominator)}".removesuffix("/1")


def rational(value: Any) -> Fraction:
    match = isinstance(value, str) and re.fullmatch(r"(-?[0-9]+)(?:/([1-9][0-9]*))?", value)
    if not match:
        raise Rejected('expected a number as a string, such as "-3" or "19/20"')
    return Fraction(integer(match[1]), integer(match[2] or "1"))


def list_of(kind: type, value: Any, what: str) -> list[Any]:
    require(type(value) is list and set(map(type, value)) <= {kind}, f"malformed {what}")
    return list(value)


def fields(value: Any, *keys: str) -> list[Any]:
    require(type(value) is dict and set(value) == set(keys), f"expected the keys {', '.join(keys)}")
    return [value[key] for key in keys]


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(dict(pairs)) == len(pairs), "an object repeats a key")
    return dict(pairs)


class Lines:
    """The JSON values of a file, one at a time. Blank lines are passed over."""

    def __init__(self, file: Iterable[bytes]) -> None:
        self.number = 1
        self.decoder = json.JSONDecoder(parse_int=integer, object_pairs_hook=without_repeats)
        self.rest = self._filled(file)

    def _filled(self, file: Iterable[bytes]) -> Iterator[str]:
        for raw in file:
            if line := raw.decode("utf-8-sig").strip(" \t\r\n"):
                yield line
            self.number += 1

    def read(self) -> Any:
        line = next(self.rest, "")
        require(line, "the file ends before the proof is complete")
        return self.decoder.decode(line)

    def step(self, *kinds: str) -> list[Any]:
        step = self.read()
        if type(step) is not list or len(step) != 3 or step[0] not in kinds:
            raise Rejected(f"expected a list of three items that begins with {' or '.join(kinds)}")
        return step


# The model.


class Model:
    """The embedded MDP, validated. States and actions are numbered from 0 in the order given."""

    def __init__(self, document: Any) -> None:
        version, gamma, start, states, transitions = fields(
            document, "format", "gamma", "start", "states", "transitions"
        )
        require(version == "bpd-mdp/1", "the model's format is not bpd-mdp/1")
        self.gamma = rational(gamma)
        require(0 <= self.gamma <= 1, "gamma is not between 0 and 1")
        self.states: list[str] = list_of(str, states, "list of states")
        self.number = {state: i for i, state in enumerate(self.states)}
        require(len(self.number) == len(self.states), "a state is listed twice")

        self.table: dict[str, dict[str, Outcomes]] = {state: {} for state in self.states}
        for transition in list_of(dict, transitions, "list of transitions"):
            *names, p, r = fields(transition, "state", "action", "next", "probability", "reward")
            state, action, successor = list_of(str, names, "name in a transition")
            require(state in self.number, f"state {state!r} is not listed")
            self.table[state].setdefault(action, []).append((successor, rational(p), rational(r)))

        require(type(start) is dict, "the start is not an object of probabilities")
        self.start = {state: rational(p) for state, p in start.items()}
        first = [(state, p, Fraction(0)) for state, p in self.start.items()]
        self.entry = self._action("the start", first, Fraction(1))
        self.actions: Box = [
            [self._action(f"state {s!r}, action {a!r}", row, self.gamma) for a, row in rows.items()]
            or [Action(f"terminal state {s!r}", 1, 0, {})]
            for s, rows in self.table.items()
        ]
        self.policies = math.prod(map(len, self.actions))
        self.sources: list[set[int]] = [set() for _ in self.states]  # The states that lead to each.
        for source, actions in enumerate(self.actions):
            for target in {t for a in actions for t in a.moves}:
                self.sources[target].add(source)

    def _action(self, name: str, outcomes: Outcomes, gamma: Fraction) -> Action:
        moves: dict[int, Fraction] = {}
        for successor, p, _ in outcomes:
            require(successor in self.number, f"{name}: state {successor!r} is not listed")
            require(p > 0, f"{name}: a probability is not positive")
            target = self.number[successor]
            moves[target] = moves.get(target, 0) + gamma * p
        total = sum(p for _, p, _ in outcomes)
        require(total == 1, f"{name}: probabilities sum to {text(total)}, not 1")
        reward = sum(p * r for _, p, r in outcomes)
        scale = math.lcm(reward.denominator, *(w.denominator for w in moves.values()))
        scaled = {target: int(w * scale) for target, w in moves.items() if w}
        return Action(name, scale, int(reward * scale), scaled)


# The rules. A witness gives state s the value values[s] / unit.


def read_witness(model: Model, box: Box, unit: Any, numerators: Any) -> dict[int, int]:
    """Pair the numerators with the states that the box's actions can reach from the start."""
    require(type(unit) is int and unit > 0, "the denominator is not a positive integer")
    reached, fresh = set[int](), set(model.entry.moves)
    while fresh:
        reached |= fresh
        fresh = {t for s in fresh for action in box[s] for t in action.moves} - reached
    if len(list_of(int, numerators, "witness")) != len(reached):
        raise Rejected(f"the box reaches {len(reached)} states, not {len(numerators)}")
    return dict(zip(sorted(reached), numerators, strict=True))


def worth(action: Action, unit: int, values: dict[int, int]) -> int:
    """The action's value under the witness, times action.scale * unit."""
    total = action.reward * unit
    for target, weight in action.moves.items():
        total += weight * values[target]
    return total


def check_bellman(box: Box, unit: int, values: dict[int, int], side: int) -> None:
    """Rule 2: no action is worth more than an upper witness, or less than a lower one."""
    for state, value in values.items():
        for action in box[state]:
            if side * (worth(action, unit, values) - action.scale * value) > 0:
                word = "more" if side == UPPER else "less"
                raise Rejected(f"{action.name} is worth {word} than the witness allows")


def check_idle_loops(model: Model, box: Box, values: dict[int, int], side: int) -> None:
    """Rule 3: staying for ever without pay is worth 0, so the witness must allow 0 there."""
    trap = {state for state, value in values.items() if side * value < 0}

    def idle(state: int) -> list[Action]:
        return [a for a in box[state] if a.moves and not a.reward and a.moves.keys() <= trap]

    doubtful = set(trap)  # Every other state of the trap has an idle action.
    while doubtful:
        leaving = {state for state in doubtful if not idle(state)}
        trap.difference_update(leaving)
        doubtful = {source for state in leaving for source in model.sources[state]} & trap
    if trap:
        raise Rejected(f"{idle(min(trap))[0].name} can loop without pay, but the witness forbids 0")


def check_values_defined(model: Model, kind: str, unit: Any, numerators: Any) -> None:
    """Rule 5: the witness bounds how often gains, or else losses, are expected to occur."""
    counted = 1 if kind == "gains" else -1
    box = [
        [a._replace(reward=a.scale if sign(a.reward) == counted else 0) for a in actions]
        for actions in model.actions
    ]
    check_bellman(box, unit, read_witness(model, box, unit, numerators), UPPER)


def check_leaf(
    model: Model, box: Box, tau: Fraction, verdict: str, unit: Any, numerators: Any
) -> None:
    """Rules 2 to 4: every policy in the box is below, equal to or above tau."""
    values = read_witness(model, box, unit, numerators)
    expected, sides = VERDICTS[verdict]
    for side in sides:
        check_bellman(box, unit, values, side)
        if model.gamma == 1:
            check_idle_loops(model, box, values, side)
    start = Fraction(worth(model.entry, unit, values), model.entry.scale * unit)
    if (start > tau) - (start < tau) != expected:
        raise Rejected(f"the verdict is {verdict}, but the witness starts at {text(start)}")


def check_tree(model: Model, tau: Fraction, lines: Lines) -> dict[str, int]:
    """Rule 1: walk one tree in preorder, and count the policies in its leaves."""
    counts = dict.fromkeys(VERDICTS, 0)
    box = list(model.actions)
    # An entry gives one state new actions, and the number of policies in the box that results.
    # With 0 for that number, it only undoes a split whose parts are all done.
    pending = [(0, box[0], model.policies)]
    while pending:
        state, actions, size = pending.pop()
        box[state] = actions
        if not size:
            continue
        kind, first, second = lines.step("split", *VERDICTS)
        if kind != "split":
            check_leaf(model, box, tau, kind, first, second)
            counts[kind] += size
            continue
        require(type(first) is int and 0 <= first < len(box), "the split names no state")
        state, parts = first, [list_of(int, p, "split") for p in list_of(list, second, "split")]
        require(len(parts) > 1 and all(parts), "a split needs two or more parts, none empty")
        actions, every = box[state], model.actions[state]
        names = {action.name for action in actions}
        allowed = [i for i, action in enumerate(every) if action.name in names]
        if sorted(i for part in parts for i in part) != allowed:
            raise Rejected(f"the parts do not hold each of the actions {allowed} exactly once")
        pending.append((state, actions, 0))
        for part in reversed(parts):
            pending.append((state, [every[i] for i in part], size // len(actions) * len(part)))
    return counts


# The file.


class Proved(NamedTuple):
    model: Model
    counts: list[tuple[Fraction, dict[str, int]]]  # For each tau, the policies of each verdict.
    repairs: list[dict[str, Any]]  # The writer's account of how it read the model; not proved.


def check_lines(lines: Lines) -> Proved:
    header = lines.read()
    require(type(header) is dict and header.get("format") == FORMAT, f"the format is not {FORMAT}")
    _, thresholds, repairs, document = fields(header, "format", "thresholds", "repairs", "model")
    taus = [rational(tau) for tau in list_of(str, thresholds, "list of thresholds")]
    require(taus, "there is no threshold")
    for repair in list_of(dict, repairs, "list of repairs"):
        rule, entries, change = fields(repair, "rule", "entries", "largest_change")
        require(type(rule) is str and type(entries) is int, "a repair needs text and an integer")
        require(entries >= 0 and rational(change) >= 0, "a repair has a negative number")
        require(entries < 2**63, "a repair has too many entries")
    model = Model(document)
    if model.gamma == 1:
        check_values_defined(model, *lines.step("gains", "losses"))
    proved = []
    for tau in taus:
        counts = check_tree(model, tau, lines)
        claims = fields(lines.read(), "tau", *VERDICTS)
        truths: list[tuple[str, int | Fraction]] = [("tau", tau), *counts.items()]
        for (key, found), claim in zip(truths, claims, strict=True):
            require(rational(claim) == found, f"{key} is {text(found)}, not {claim} as claimed")
        proved.append((tau, counts))
    require(not any(lines.rest), "data follows the end of the proof")
    return Proved(model, proved, repairs)


def check(path: str | os.PathLike[str]) -> Proved:
    """Return what the file proves, or raise Rejected. A name that ends in .gz means gzip."""
    with gzip.open(path) if os.fspath(path).lower().endswith(".gz") else open(path, "rb") as file:
        lines = Lines(file)
        try:
            return check_lines(lines)
        except Rejected as error:
            reason = str(error)
        except (ValueError, RecursionError):
            reason = "this is not one complete JSON value in UTF-8"
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            reason = f"the gzip data is damaged: {error}"
    raise Rejected(f"line {lines.number}: {reason}")


def main(arguments: list[str]) -> int:
    if len(arguments) != 1 or arguments[0] in ("-h", "--help"):
        print("Usage: python -I -S certificate.py FILE", file=sys.stderr)
        return 2
    try:
        model, proved, _ = check(arguments[0])
    except Rejected as error:
        print(f"Rejected: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    sizes = f"{text(model.policies)} policies, gamma {text(model.gamma)}"
    print(f"Accepted, for the model in the file: {sizes}\n{SIGN_NOTE}")
    for tau, counts in proved:
        sides = ", ".join(f"{verdict} {text(count)}" for verdict, count in counts.items())
        bpd = Fraction(counts["below"] + counts["equal"], model.policies)
        print(f"tau {text(tau)}: {sides}; BPD {text(bpd)} (exact)")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
