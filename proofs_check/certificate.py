"""Check a certificate of policy counts, in the format bpd-certificate/1, /2 or /3.

    python -I -S certificate.py proof.jsonl

This file stands alone: it needs Python 3.11 and its standard library, and computes in integers and
fractions. Exit status: 0 accepted, 1 rejected, 2 not opened, 3 stopped at a limit with no verdict.

A *box* allows some actions in each state, and holds the policies that take only those. For each
threshold tau, a tree cuts the box of all policies into leaves. A leaf has a *witness*, a vector
whose Bellman inequalities put all its policies on one side of tau, or else an order of its states
by which to count those policies. docs/formats/certificates.md specifies the format, and
docs/internals/certificates.md proves the rules cited below.
"""

import argparse
import bisect
import gzip
import itertools
import json
import math
import os
import re
import sys
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

FORMATS = ("bpd-certificate/1", "bpd-certificate/2", "bpd-certificate/3")
SECONDS, MEGABYTES = 3600, 2000  # The default limits. Past its header, version 1 has none.
UPPER, LOWER = 1, -1
VERDICTS = {"below": [UPPER], "equal": [UPPER, LOWER], "above": [LOWER]}  # The bounds each needs.
START, END, ONE, SLACK = -1, -2, -3, -1  # Three that are no state's number, and a mask of all bits.
NO_SPACE: Any = {"prior": None, "noise": "0", "steps": None, "final": {}}
SIGN_NOTE = "Values are rewards. In a proof about costs (--cost), each tau is a negated cost."


class Rejected(Exception):
    """The certificate proves nothing. The message gives the line and the reason."""


class Unfinished(Exception):
    """The check met a limit of its own. The certificate is neither accepted nor rejected."""


class Action(NamedTuple):
    """Given values V, the action is worth (reward + sum of moves[t] * V[t]) / scale."""

    name: str
    scale: int
    reward: int
    moves: dict[int, int]  # gamma * probability * scale, where that is positive
    weight: int = 1  # Under the prior.


T = TypeVar("T")
Box = Sequence[Sequence[Action]]
Graph = Mapping[int, set[int]]
Table = dict[Any, int]  # The weight of the policies, or partial policies, with each key.
Entries = Iterable[tuple[Any, int]]
Form = tuple[tuple[int, Fraction], ...]  # The sum of c * V(t) over its (t, c), where V(ONE) = 1.
Node = tuple[Form, tuple[tuple[int, Form], ...]]  # Rule 8's terms, and its frontier's forms.
Outcomes = list[tuple[str, Fraction, Fraction]]  # (next, probability, reward)


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Rejected(reason)


def sign(number: int | Fraction) -> int:
    return (number > 0) - (number < 0)


def side_of(value: Fraction, tau: Fraction) -> str:
    return "below" if value < tau else "equal" if value == tau else "above"


def product(factors: Iterable[int]) -> int:
    return math.prod(factor**times for factor, times in Counter(factors).items())


class Limits:
    """Watches the clock and the size of tables, and reports progress every two seconds."""

    def __init__(self, seconds: Any = None, megabytes: Any = None, report: Any = None) -> None:
        self.given, self.report = (seconds, megabytes), report
        self.seconds = SECONDS if seconds is None else seconds
        self.megabytes = MEGABYTES if megabytes is None else megabytes
        self.began, self.due, self.line, self.place = time.monotonic_ns(), 2, 1, ""

    @property
    def where(self) -> str:
        return f"line {self.line}{self.place}"

    def check(self, size: int = 0, bits: Iterable[int] = ()) -> None:
        """Call before holding ``size`` bytes, and before using numbers that are ``bits`` long."""
        elapsed, ahead = time.monotonic_ns() - self.began, 0
        for length in bits:  # Converting or reducing one takes this many ns, and cannot be stopped.
            ahead += length**2 // 400
        if self.seconds is not None and elapsed + ahead > self.seconds * 10**9:
            over = "over" if elapsed > ahead else "numbers too long for"
            raise Unfinished(f"{self.where}: {over} {self.seconds} s; raise that with --time-limit")
        if self.megabytes is not None and size > self.megabytes * 10**6:
            over = f"over {self.megabytes} MB"
            raise Unfinished(f"{self.where}: {over}; raise that with --memory-limit")
        if self.report and elapsed > self.due * 10**9:
            self.due = elapsed // 10**9 + 2
            self.report(f"checking {self.where}")

    def each(self, items: Iterable[T]) -> Iterator[T]:
        """The items, with a check between them every millisecond."""
        due = time.monotonic_ns() + 10**6
        for item in items:
            yield item
            if (now := time.monotonic_ns()) > due:
                due = now + 10**6
                self.check()


def footprint(item: Any) -> int:
    """About how many bytes a number, or a tuple of numbers and tuples, takes."""
    inner = item.as_integer_ratio() if type(item) is Fraction else item
    return sys.getsizeof(item) + (sum(map(footprint, inner)) if type(inner) is tuple else 0)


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


def rationals(value: Any, what: str) -> dict[str, Fraction]:
    require(type(value) is dict, f"{what} is not an object of numbers")
    return {key: rational(number) for key, number in value.items()}


def list_of(kind: type, value: Any, what: str) -> list[Any]:
    require(type(value) is list and set(map(type, value)) <= {kind}, f"malformed {what}")
    return list(value)


def fields(value: Any, *keys: str) -> list[Any]:
    require(type(value) is dict and set(value) == set(keys), f"expected the keys {', '.join(keys)}")
    return [value[key] for key in keys]


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(dict(pairs)) == len(pairs), "an object repeats a key")
    return dict(pairs)


def raw_lines(read_line: Callable[[int], bytes], limits: Limits) -> Iterator[bytes]:
    """A short gzip file can hold a huge line, and its value takes about ten times its bytes."""
    while line := bytearray(read_line(1 << 20)):
        while not line.endswith(b"\n") and (more := read_line(1 << 20)):
            line += more
            limits.check(10 * len(line))
        yield bytes(line)


class Lines:
    """The JSON values of a file, one at a time. Blank lines are passed over."""

    def __init__(self, file: Iterable[bytes], limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self.decoder = json.JSONDecoder(parse_int=integer, object_pairs_hook=without_repeats)
        self.rest = self._filled(file)

    def _filled(self, file: Iterable[bytes]) -> Iterator[str]:
        for raw in file:
            numbers = re.findall(rb"(?<![0-9])[0-9]{999,}", raw) if len(raw) > 9999 else ()
            self.limits.check(bits=[len(digits) * 10 // 3 for digits in numbers])
            if line := raw.decode("utf-8-sig").strip(" \t\r\n"):
                yield line
            self.limits.line += 1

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
    """The embedded MDP, validated, and in ``actions`` the numbered choices of its policy space."""

    def __init__(self, document: Any, space: Any = NO_SPACE, limits: Limits | None = None) -> None:
        version, gamma, start, states, transitions = fields(
            document, "format", "gamma", "start", "states", "transitions"
        )
        require(version == "bpd-mdp/1", "the model's format is not bpd-mdp/1")
        self.limits, self.size = limits or Limits(), 0  # About how many bytes the actions take.
        self.cost: bool | None = None  # Whether the rewards are negated costs.
        self.version = len(FORMATS)  # Of the file that holds the model.
        self.gamma = rational(gamma)
        require(0 <= self.gamma <= 1, "gamma is not between 0 and 1")
        self.states: list[str] = list_of(str, states, "list of states")
        self.number = {state: i for i, state in enumerate(self.states)}
        require(len(self.number) == len(self.states), "a state is listed twice")
        self.table: dict[str, dict[str, Outcomes]] = {state: {} for state in self.states}
        for transition in self.limits.each(list_of(dict, transitions, "list of transitions")):
            *names, p, r = fields(transition, "state", "action", "next", "probability", "reward")
            state, action, successor = list_of(str, names, "name in a transition")
            require(state in self.number, f"state {state!r} is not listed")
            self.table[state].setdefault(action, []).append((successor, rational(p), rational(r)))
        self.start = rationals(start, "the start")
        first = [(state, p, Fraction(0)) for state, p in self.start.items()]
        self._validate("the start", first)
        for state, rows in self.table.items():
            for action, row in rows.items():
                self._validate(f"state {state!r}, action {action!r}", row)

        self._read_space(space)
        self.limits.check(400 * (self.steps or 0) * (len(transitions) + 1))
        self.entry = self._action("the start", first, 0, 1)
        self.actions: Box = [
            self._choices(state, step)
            for step in self.limits.each(range(self.steps or 1))
            for state in (self._acting if self.steps else self.states)
        ] + [[Action("the end", 1, 0, {})]] * bool(self.steps)
        weights = list(map(weight_of, self.actions))
        self.limits.check(bits=[sum((weight - 1).bit_length() for weight in weights)])
        self.policies, self.weight = product(map(len, self.actions)), product(weights)
        self.sources = inverse(successors(self.actions, range(len(self.actions))))

    def _validate(self, name: str, outcomes: Outcomes) -> None:
        for successor, p, _ in outcomes:
            require(successor in self.number, f"{name}: state {successor!r} is not listed")
            require(p > 0, f"{name}: a probability is not positive")
        total = sum(p for _, p, _ in self.limits.each(outcomes))
        self.limits.check(bits=[total.numerator.bit_length(), total.denominator.bit_length()])
        require(total == 1, f"{name}: probabilities sum to {text(total)}, not 1")

    def _read_space(self, space: Any) -> None:
        prior, noise, self.steps, final = fields(space, *NO_SPACE)
        self.noise, self.final = rational(noise), rationals(final, "final")
        self._acting = {s: i for i, s in enumerate(filter(self.table.get, self.states))}
        require(0 <= self.noise <= 1, "the noise is not between 0 and 1")
        timed = type(self.steps) is int and self.steps > 0
        require(timed or (self.steps is None and not final), "malformed steps")
        require(self.final.keys() <= self.number.keys(), "final names a state that is not listed")
        self.prior: dict[str, dict[str, Fraction]] | None = None
        if prior is not None:
            whole = type(prior) is dict and prior.keys() == self._acting.keys()
            require(whole, "the prior does not list exactly the states that have actions")
            self.prior = {s: rationals(prior[s], "a state's prior") for s in self._acting}
            for state, row in self.prior.items():
                known = row and row.keys() <= self.table[state].keys() and min(row.values()) > 0
                require(known, f"the prior needs positive weights for actions of state {state!r}")

    def _choices(self, state: str, step: int) -> list[Action]:
        """The state's actions of positive weight, each mixed with the noise."""
        if not (rows := self.table[state]):
            return [Action(f"terminal state {state!r}", 1, 0, {})]
        weights = self.prior[state] if self.prior else dict.fromkeys(rows, Fraction(1))
        unit, choices = math.lcm(*(weight.denominator for weight in weights.values())), []
        redrawn = [(t, p * self.noise / len(rows), r) for a in rows for t, p, r in rows[a]]
        for a in filter(weights.get, rows):
            name = f"state {state!r}{f' at step {step}' if self.steps else ''}, action {a!r}"
            row = [(t, p * (1 - self.noise), r) for t, p, r in rows[a]] + redrawn * bool(self.noise)
            choices.append(self._action(name, row, step + 1, int(weights[a] * unit)))
        return choices

    def _action(self, name: str, outcomes: Outcomes, step: int, weight: int) -> Action:
        """The outcomes arrive at ``step``, which is 0 for the start alone."""
        gamma, reward, moves = self.gamma if step else 1, Fraction(0), dict[int, Fraction]()
        for successor, p, r in self.limits.each(outcomes):
            target, width = self.number[successor], len(self._acting)
            if self.steps:  # Each step has its own copy of the states, and the end comes last.
                going = step < self.steps and successor in self._acting
                target = step * width + self._acting[successor] if going else self.steps * width
            moves[target] = moves.get(target, 0) + gamma * p
            reward += p * (r + gamma * self.final.get(successor, 0) if step == self.steps else r)
        scale = math.lcm(reward.denominator, *(w.denominator for w in moves.values()))
        self.size += 500 + len(name) + footprint((reward, weight))
        self.size += (len(moves) + 1) * (100 + footprint(scale))
        self.limits.check(self.size)
        scaled = {target: int(w * scale) for target, w in self.limits.each(moves.items()) if w}
        return Action(name, scale, int(reward * scale), scaled, weight)


def weight_of(actions: Iterable[Action]) -> int:
    return sum(action.weight for action in actions)


def successors(box: Box, states: Collection[int]) -> Graph:
    """Where the allowed actions of these states lead, among these states."""
    return {s: {t for action in box[s] for t in action.moves if t in states} for s in states}


def inverse(graph: Graph) -> Graph:
    sources: dict[int, set[int]] = {state: set() for state in graph}
    for state, targets in graph.items():
        for target in targets:
            sources[target].add(state)
    return sources


def closure(seeds: Iterable[int], onward: Callable[[int], Iterable[int]]) -> set[int]:
    found, fresh = set[int](), set(seeds)
    while fresh:
        found |= fresh
        fresh = {target for state in fresh for target in onward(state)} - found
    return found


def reached(box: Box, seeds: Iterable[int]) -> set[int]:
    return closure(seeds, lambda state: [t for action in box[state] for t in action.moves])


# The rules. A witness gives state s the value values[s] / unit.


def read_witness(model: Model, box: Box, unit: Any, numerators: Any) -> dict[int, int]:
    """Pair the numerators with the states that the box's actions can reach from the start."""
    require(type(unit) is int and unit > 0, "the denominator is not a positive integer")
    states = reached(box, model.entry.moves)
    if len(list_of(int, numerators, "witness")) != len(states):
        raise Rejected(f"the box reaches {len(states)} states, not {len(numerators)}")
    return dict(zip(sorted(states), numerators, strict=True))


def worth(action: Action, unit: int, values: dict[int, int]) -> int:
    """The action's value under the witness, times action.scale * unit."""
    total = action.reward * unit
    for target, weight in action.moves.items():
        total += weight * values[target]
    return total


def check_bellman(model: Model, box: Box, unit: int, values: dict[int, int], side: int) -> None:
    """Rule 2: no action is worth more than an upper witness, or less than a lower one."""
    for state, value in model.limits.each(values.items()):
        for action in box[state]:
            if side * (worth(action, unit, values) - action.scale * value) > 0:
                word = "more" if side == UPPER else "less"
                raise Rejected(f"{action.name} is worth {word} than the witness allows")


def largest_trap(model: Model, box: Box, states: Iterable[int]) -> dict[int, Action]:
    """The states among which play can stay for ever without pay, each with an action that does."""

    def idle(state: int) -> list[Action]:
        return [a for a in box[state] if a.moves and not a.reward and a.moves.keys() <= trap]

    trap = set(states)
    doubtful = set(trap)  # Every other state of the trap has an idle action.
    while doubtful:
        model.limits.check()
        leaving = {state for state in doubtful if not idle(state)}
        trap.difference_update(leaving)
        doubtful = {source for state in leaving for source in model.sources[state]} & trap
    return {state: idle(state)[0] for state in trap}


def check_idle_loops(model: Model, box: Box, values: dict[int, int], side: int) -> None:
    """Rule 3: staying for ever without pay is worth 0, so the witness must allow 0 there."""
    if trap := largest_trap(model, box, (s for s, value in values.items() if side * value < 0)):
        raise Rejected(f"{trap[min(trap)].name} can loop without pay, but the witness forbids 0")


def check_values_defined(model: Model, kind: str, unit: Any, numerators: Any) -> None:
    """Rule 5: the witness bounds how often gains, or else losses, are expected to occur."""
    counted = 1 if kind == "gains" else -1
    box = [
        [a._replace(reward=a.scale if sign(a.reward) == counted else 0) for a in actions]
        for actions in model.actions
    ]
    check_bellman(model, box, unit, read_witness(model, box, unit, numerators), UPPER)


def checked_start(model: Model, box: Box, unit: int, values: dict[int, int], side: int) -> Fraction:
    """Rules 2 and 3: the value that this upper or lower witness proves to be a bound."""
    check_bellman(model, box, unit, values, side)
    if model.gamma == 1:
        check_idle_loops(model, box, values, side)
    return Fraction(worth(model.entry, unit, values), model.entry.scale * unit)


def check_leaf(model: Model, box: Box, tau: Fraction, verdict: str, unit: Any, vector: Any) -> None:
    """Rule 4: every policy in the box is below, equal to or above tau."""
    values = read_witness(model, box, unit, vector)
    for side in VERDICTS[verdict]:
        if side_of(start := checked_start(model, box, unit, values, side), tau) != verdict:
            raise Rejected(f"the verdict is {verdict}, but the witness starts at {text(start)}")


# Counting. Each rule returns three numbers in proportion to the weights of the box's three sides.


def merged(table: Table, entries: Entries, limits: Limits) -> Table:
    """Add the entries' weights into the table. Two tables of about its size are held at once."""
    due = 0
    for seen, (key, weight) in enumerate(entries):
        table[key] = table[key] + weight if key in table else weight
        if seen == due:  # Often at first, since a few entries may be huge.
            due += min(seen + 1, 251)
            limits.check(2 * len(table) * footprint((key, weight)))
    return table


def check_order(order: Any, states: Collection[int]) -> None:
    if sorted(list_of(int, order, "order")) != sorted(states):
        raise Rejected(f"the order does not list each of its {len(states)} states exactly once")


def sweep(model: Model, order: Any, graph: Graph, node: Any, fix: Callable[..., Entries]) -> Table:
    """Fix each state in turn. The *frontier* is the fixed states that an unfixed one leads to."""
    check_order(order, graph)
    waiting, table, before, limits = inverse(graph), {node: 1}, [START], model.limits
    for done, state in enumerate(limits.each(order)):
        limits.place = f", state {done + 1} of {len(order)}"
        for target in graph[state]:
            waiting[target].remove(state)
        after = {s: waiting.get(s, set()) for s in (*before, state) if s == START or waiting[s]}
        table = merged({}, fix(limits.each(table.items()), state, before, after), limits)
        before = list(after)
    limits.place = ""
    return table


def count_ties(model: Model, box: Box, tau: Fraction, rest: Any, hint: Any) -> Table:
    """Rule 6: with a bound that starts at tau, a policy ties unless it reaches a slack action."""
    require(rest in ("below", "above"), "the policies that do not tie must be below or above")
    (side,), (unit, vector, order) = VERDICTS[rest], fields(hint, "unit", "witness", "order")
    values = read_witness(model, box, unit, vector)
    require(checked_start(model, box, unit, values, side) == tau, "the witness must start at tau")
    tight: list[list[Action]] = [[] for _ in box]
    for state, value in model.limits.each(values.items()):
        tight[state] = [a for a in box[state] if worth(a, unit, values) == a.scale * value]
    live = reached(tight, model.entry.moves)
    if model.gamma == 1:
        check_idle_loops(model, tight, {state: values[state] for state in live}, -side)
    slack = {state: weight_of(box[state]) - weight_of(tight[state]) for state in live}
    risky = closure(filter(slack.get, live), inverse(successors(tight, live)).__getitem__)

    def fix(nodes: Entries, state: int, before: list[int], after: Graph) -> Entries:
        # A node has, for the start and each frontier state, a mask of the unfixed ones it reaches.
        choices = [([t for t in a.moves if t in risky], a.weight) for a in tight[state]]
        bit = 1 << state
        for node, weight in nodes:
            masks = dict(zip(before, node, strict=True)) | {state: bit}
            for targets, share in [*choices, *[(None, slack[state])] * bool(slack[state])]:
                own = SLACK if targets is None else 0
                for target in targets or ():
                    own |= masks.get(target, 1 << target)
                start, *others = [masks[s] | own if masks[s] & bit else masks[s] for s in after]
                if start != SLACK:
                    unknown = ~(start | bit)
                    others = [mask if mask == SLACK else mask & unknown for mask in others]
                    yield (start & ~bit, *others), weight * share

    first = sum(1 << state for state in model.entry.moves if state in risky)
    ties = sum(sweep(model, order, successors(tight, risky), (first,), fix).values())
    return {"equal": ties, rest: product(weight_of(box[state]) for state in risky) - ties}


def weigh_paths(model: Model, box: Box, order: Any, edges: Any, width: int, lengths: int) -> int:
    """The weight of the policies whose path takes an edge to END, as a polynomial in 2^width.

    The power is the number of states on the path, and is at most ``lengths``. A node lists the
    pieces of a path among the fixed states: the first state of each, and where its last one leads.
    """
    model.limits.check(width * lengths)
    cut, fixed = (1 << width * (lengths + 1)) - 1 if width else -1, set[int]()

    def fix(nodes: Entries, state: int, before: list[int], after: Graph) -> Entries:
        fixed.add(state)
        # Some unfixed state must lead to a piece, other than the one to which the piece leads.
        sole = {s: min(sources) if len(sources) == 1 else None for s, sources in after.items()}
        free = weight_of(box[state])
        for node, weight in nodes:
            entering = {target: head for head, target in node}
            if state not in entering and all(sole.get(h, t) != t for h, t in node):
                yield node, weight * free
            head, longer = entering.get(state, state), weight << width & cut
            for target, share in edges[state].items() if longer else ():
                pieces = {h: t for h, t in node if h != head}
                if target in pieces or not (target in fixed or target in entering):
                    pieces[head] = pieces.pop(target, target)
                    if all(sole.get(h, t) != t for h, t in pieces.items()):
                        yield tuple(sorted(pieces.items())), longer * share if share > 1 else longer

    graph = {state: targets.keys() - {END} for state, targets in edges.items()}
    (first,) = model.entry.moves
    return sweep(model, order, graph, ((START, first),), fix).get(((START, END),), 0)


def count_paths(model: Model, box: Box, tau: Fraction, step_reward: Any, order: Any) -> Table:
    """Rule 7: where steps pay alike, a value follows from a path's length and its exit."""
    pay, gamma, live = rational(step_reward), model.gamma, reached(box, model.entry.moves)
    moving = {s for s in live if any(a.reward or a.moves.keys() - {s} for a in box[s])}
    require(len(model.entry.moves) == 1 and moving, "the start must be one state that is no end")
    check_order(order, moving)
    steps, exits = {s: Counter[int]() for s in moving}, dict[Fraction, Counter[int]]()
    for state, action in model.limits.each((s, a) for s in moving for a in box[s]):
        require(len(action.moves) <= 1, f"{action.name} has several successors")
        reward, target = Fraction(action.reward, action.scale), min(action.moves, default=END)
        if target not in moving or (target == state and gamma < 1):
            value = reward / (1 - gamma) if target == state else reward
            exits.setdefault(value, Counter())[state] += action.weight
        else:
            require(reward == pay, f"{action.name} is a step that does not pay {step_reward}")
            steps[state][target] += action.weight
    cycling = side_of(pay / (1 - gamma) if gamma < 1 else tau + pay if pay else pay, tau)
    total = product(weight_of(box[state]) for state in moving)
    counts = Counter({cycling: total})
    for value, leaving in model.limits.each(exits.items()):
        sides = []  # For a path of one state, of two, and so on.
        for _ in model.limits.each(moving):
            sides.append(side_of(value, tau))
            value = pay + gamma * value
        width = total.bit_length() if len(set(sides)) > 1 else 0
        if lengths := max((n + 1 for n, side in enumerate(sides) if side != cycling), default=0):
            edges = {s: steps[s] + Counter({END: leaving[s]}) for s in moving}
            rest = weigh_paths(model, box, order, edges, width, lengths) >> width
            for side in model.limits.each(sides[: lengths if width else 1]):
                rest, paths = (rest >> width, rest & (1 << width) - 1) if width else (0, rest)
                counts[side] += paths
                counts[cycling] -= paths
    return counts


def expanded(form: Form, known: Mapping[int, Form]) -> Form:
    """The form, with the ``known`` forms put in for their states, and like terms added up."""
    terms: dict[int, Fraction] = {}
    for state, c in form:
        for target, d in [(t, c * d) for t, d in known[state]] if state in known else [(state, c)]:
            terms[target] = terms[target] + d if target in terms else d
    return tuple(sorted(term for term in terms.items() if term[1]))


def forms_of(actions: Iterable[Action], start: Form = (), tau: Any = 0) -> Counter[Form]:
    """The weight of each action's form, with tau put in for as much of ``start`` as it holds."""
    weights = Counter[Form]()
    for action in actions:
        form = {t: Fraction(c, action.scale) for t, c in action.moves.items()}
        form[ONE] = Fraction(action.reward, action.scale)
        restart: Form = ()
        if start and all(t in form for t, _ in start):
            share = min(form[t] / p for t, p in start)
            restart = ((ONE, share * tau), *((t, -share * p) for t, p in start))
        weights[expanded((*form.items(), *restart), {})] += action.weight
    return weights if len(weights) > 1 else Counter(weights.keys())  # No choice weighs 1.


def bytes_held(node: Node, table: Table) -> int:
    last = next(reversed(table.items()), None)
    return 300 + footprint(node) + len(table) * footprint(last) if table else 0


class Part:
    """Rule 8: finds the values of a part's terms by conditioning, splitting and a cache.

    A state's *rank* counts from the end of the order, and is its bit in a mask of states. A part
    too long to keep a mask of what each state can reach has no ``reach``, and is never split.
    """

    def __init__(self, forms: Any, graph: Graph, order: list[int], limits: Limits) -> None:
        self.forms, self.ranked, self.limits = forms, order[::-1], limits
        self.cache: dict[Form, Table] = {}
        self.rank = rank = {state: i for i, state in enumerate(self.ranked)}
        self.last_source = {t: rank[s] for s in order for t in graph[s]}
        back_targets = (rank[t] for t, source in self.last_source.items() if source < rank[t])
        self.highest_return = max(back_targets, default=0)  # Of a move to an earlier state.
        self.size = 0  # About how many bytes the masks and all tables take.
        self.reach: dict[int, int] = {}
        self.choosing = 0
        mask_bytes = len(order) ** 2 // 15
        if mask_bytes <= limits.megabytes * 10**6 * 3 / 4:
            self.size += mask_bytes
            self.find_masks(graph)

    def find_masks(self, graph: Graph) -> None:
        """Find the mask of the states that have a choice, and of what each state can reach."""
        self.choosing = sum(1 << i for s, i in self.rank.items() if len(self.forms[s]) > 1)
        self.reach = {state: 1 << i for state, i in self.rank.items()}
        growing = True
        while growing:
            growing = False
            for state in self.limits.each(self.ranked + self.ranked[::-1]):
                before, self.reach[state] = self.reach[state], self.ahead([state, *graph[state]])
                growing |= self.reach[state] != before

    def ahead(self, states: Collection[int]) -> int:
        """A mask that holds these states, and that no move leaves. With ``reach``, the least."""
        if states and not self.reach:
            return (2 << max(self.highest_return, *(self.rank[s] for s in states))) - 1
        mask = 0
        for state in states:
            mask |= self.reach[state]
        return mask

    def values(self, terms: Form) -> Table:
        """The values of these terms, with weights in proportion to their policies'."""
        bits = reversed(f"{self.ahead(dict(terms)):b}")
        total = product(self.forms[self.ranked[i]].total() for i, b in enumerate(bits) if b == "1")
        waiting = defaultdict[int, dict[Node, Table]](dict)  # By the rank of the next state to fix.
        self.add(waiting, len(self.ranked), (terms, ()), [(Fraction(0), total)])
        while (rank := max(waiting)) >= 0:
            self.limits.place = f", state {len(self.ranked) - rank} of {len(self.ranked)}"
            state = self.ranked[rank]
            own = self.forms[state].total()
            for node, table in waiting.pop(rank).items():
                for form, weight in self.forms[state].items():
                    reward, after = self.fix(state, form, node)
                    moved = ((x + reward, w // own * weight) for x, w in table.items())
                    self.add(waiting, rank, after, moved)
                self.size -= bytes_held(node, table)
        return waiting[-1][(), ()]

    def fix(self, state: int, form: Form, node: Node) -> tuple[Any, Node]:
        """The reward gained and the node that is left, once the state takes this form."""
        terms, frontier = node
        own = dict(expanded(form, dict(frontier)))
        back = own.pop(state, 0)
        require(back < 1 or not own, f"state number {state} may pay for ever")
        solved = {state: tuple((t, c / (1 - back)) for t, c in own.items())}
        left = dict(expanded(terms, solved))
        reward = left.pop(ONE, 0)
        ahead, rank = self.ahead(left), self.rank[state]
        kept = [
            (s, expanded(known, solved))
            for s, known in (*frontier, *solved.items())
            if self.last_source.get(s, rank) < rank and ahead >> self.rank[s] & 1
        ]
        return reward, (tuple(left.items()), tuple(kept))

    def add(self, waiting: Any, fixed: int, node: Node, rewards: Entries) -> None:
        """Have the node wait for its next state, which has a rank below ``fixed``."""
        terms, frontier = node
        if not frontier and self.ahead(dict(terms)) & self.choosing:
            *others, terms = self.split(terms)
            for other in others:
                rewards = self.convolved(rewards, other).items()
        unfixed = self.ahead(dict(terms)) & ((1 << fixed) - 1)
        held = waiting[unfixed.bit_length() - 1].setdefault((terms, frontier), {})
        self.size -= bytes_held((terms, frontier), held)
        self.size += bytes_held((terms, frontier), merged(held, rewards, self.limits))
        self.limits.check(self.size)

    def split(self, terms: Form) -> list[Form]:
        """The terms, in sets that reach no common choice. The last reaches the most choices."""
        sets: list[tuple[int, list[Any]]] = []  # Each with the mask of the choices that it reaches.
        for term in self.limits.each(terms):
            mask, joined, apart = self.reach[term[0]] & self.choosing, [term], []
            for other, some in sets:
                if other & mask or other == mask:  # Terms that reach no choice stay together.
                    some += joined
                    mask, joined = mask | other, some
                else:
                    apart.append((other, some))
            sets = [*apart, (mask, joined)]
        sets.sort(key=lambda pair: pair[0].bit_count())
        return [tuple(sorted(some)) for _, some in sets]

    def convolved(self, rewards: Entries, terms: Form) -> Table:
        """The rewards plus the value of these terms, which is independent of them."""
        scale = terms[0][1]
        key = tuple((state, c / scale) for state, c in terms)
        if key not in self.cache:
            self.cache[key] = self.values(key)
        total = sum(self.cache[key].values())
        scaled = [(scale * y, w) for y, w in self.limits.each(self.cache[key].items())]
        sums = ((x + y, v // total * w) for x, v in rewards for y, w in scaled)
        return merged({}, sums, self.limits)


def check_restarts(model: Model, box: Box) -> None:
    """Rule 8 at gamma 1: a policy that surely restarts, without pay, would tie with any tau."""
    start = model.entry.moves.keys()
    live = reached(box, start)
    restarting = {s for s in live if any(start <= action.moves.keys() for action in box[s])}
    require(model.version > 2 or not restarting, "at gamma 1, a restart needs version 3")
    trap = largest_trap(model, box, closure(restarting, inverse(successors(box, live)).__getitem__))
    require(not start <= trap.keys(), "at gamma 1, play may restart for ever without pay")


def count_parts(model: Model, box: Box, tau: Fraction, put_in: Any, orders: Any) -> Table:
    """Rule 8: the value is a sum of parts that share no choice."""
    require(type(put_in) is bool, "expected true or false, for whether tau is put in")
    (start,), first = forms_of([model.entry]), min(model.entry.moves)
    live = model.limits.each(reached(box, model.entry.moves))
    forms = {s: forms_of(box[s], start if put_in else (), tau) for s in live}
    graph = {s: {t for form in forms[s] for t, _ in form if t != ONE} for s in forms}
    terms = dict(start)
    if put_in and len(start) == 1 and len(forms_of(box[first])) == 1:
        terms = dict(*forms[first])
    elif put_in:
        require(model.version > 2, "version 2 puts tau in only for one start state with no choice")
    if put_in and model.gamma == 1:
        check_restarts(model, box)
    gap, used, parts, size = tau - terms.pop(ONE, 0), set[int](), [], 0
    for order in (list_of(int, part, "order") for part in list_of(list, orders, "list of parts")):
        share = tuple((s, terms.pop(s)) for s in sorted(terms.keys() & order))
        check_order(order, closure(dict(share), graph.__getitem__))
        shared = used.intersection(order)
        require(all(len(forms_of(box[s])) == 1 for s in shared), "two parts share a choice")
        used.update(order)
        parts.append(Part(forms, graph, order, model.limits).values(share))
        model.limits.check(size := size + sum(map(footprint, parts[-1].items())))
    require(not terms, "the start leads to a state that is in no part")
    return pair_sums(parts, gap, model.limits)


def pair_sums(parts: list[Table], gap: Fraction, limits: Limits) -> Table:
    """Weigh the sums of one value from each part, against ``gap``: add up two halves, and pair."""
    unit, halves = gap.denominator, [{0: 1}, {0: 1}]
    for value in itertools.chain(*parts):
        unit = math.lcm(unit, value.denominator)
        limits.check(bits=[unit.bit_length()])
    for done, part in enumerate(parts):
        limits.place = f", part {done + 1} of {len(parts)}"
        halves.sort(key=len)
        whole = ((int(value * unit), weight) for value, weight in part.items())
        sums = ((x + y, v * w) for x, v in whole for y, w in halves[0].items())
        halves[0] = merged({}, sums, limits)
    (left, right), goal, limits.place = halves, int(gap * unit), ""
    rising = sorted(right)
    less = [0, *itertools.accumulate(map(right.__getitem__, rising))]
    below = equal = 0
    for x, weight in limits.each(sorted(left.items())):
        below += weight * less[bisect.bisect_left(rising, goal - x)]
        equal += weight * right.get(goal - x, 0)
    return {"below": below, "equal": equal, "above": sum(left.values()) * less[-1] - below - equal}


COUNTING_RULES = {"ties": count_ties, "paths": count_paths, "parts": count_parts}


def check_tree(model: Model, tau: Fraction, lines: Lines, kinds: list[str]) -> Table:
    """Rule 1: walk one tree in preorder, and weigh the policies in its leaves."""
    counts, box = dict.fromkeys([*VERDICTS, "undecided"], 0), list(model.actions)
    # An entry gives one state new actions, and the weight of the box that results.
    # With 0 for that weight, it only undoes a split whose parts are all done.
    pending = [(0, box[0], model.weight)]
    while pending:
        state, actions, size = pending.pop()
        box[state] = actions
        if not size:
            continue
        kind, first, second = lines.step(*kinds)
        if kind in VERDICTS:
            check_leaf(model, box, tau, kind, first, second)
            counts[kind] += size
        elif kind in COUNTING_RULES:
            shares = COUNTING_RULES[kind](model, box, tau, first, second)
            for side, share in shares.items():
                counts[side] += size * share // sum(shares.values())
        elif kind == "open":
            require(first is second is None, "an open leaf holds nothing")
            counts["undecided"] += size
        else:
            require(type(first) is int and 0 <= first < len(box), "the split names no state")
            parts = [list_of(int, part, "split") for part in list_of(list, second, "split")]
            require(len(parts) > 1 and all(parts), "a split needs two or more parts, none empty")
            actions, every = box[first], model.actions[first]
            names = {action.name for action in actions}
            allowed = [i for i, action in enumerate(every) if action.name in names]
            if sorted(i for part in parts for i in part) != allowed:
                raise Rejected(f"the parts do not hold each of the actions {allowed} exactly once")
            model.limits.check((len(pending) + len(parts)) * (200 + sys.getsizeof(size)))
            pending.append((first, actions, 0))
            for some in ([every[i] for i in part] for part in reversed(parts)):
                pending.append((first, some, size // weight_of(actions) * weight_of(some)))
    return {side: count for side, count in counts.items() if count or side in VERDICTS}


# The file.


class Proved(NamedTuple):
    model: Model
    # For each tau, the policies of each verdict and any "undecided"; with a prior, probabilities.
    counts: list[tuple[Fraction, dict[str, Any]]]
    repairs: list[dict[str, Any]]  # The writer's account of how it read the model; not proved.


def check_lines(lines: Lines) -> Proved:
    header, limits, kinds = lines.read(), lines.limits, ["split", *VERDICTS]
    version = header.get("format") if type(header) is dict else None
    require(version in FORMATS, f"the format is not {' or '.join(FORMATS)}")
    keys, cost, space = ("format", "thresholds", "repairs", "model"), None, NO_SPACE
    if version == FORMATS[0]:
        _, thresholds, repairs, document = fields(header, *keys)
        limits.seconds, limits.megabytes = limits.given
    else:
        _, thresholds, repairs, document, cost, space = fields(header, *keys, "cost", "space")
        require(type(cost) is bool, "cost must be true or false")
        kinds += [*COUNTING_RULES, "open"]
    taus = [rational(tau) for tau in limits.each(list_of(str, thresholds, "list of thresholds"))]
    require(taus, "there is no threshold")
    for repair in list_of(dict, repairs, "list of repairs"):
        rule, entries, change = fields(repair, "rule", "entries", "largest_change")
        require(type(rule) is str and type(entries) is int, "a repair needs text and an integer")
        require(entries >= 0 and rational(change) >= 0, "a repair has a negative number")
        require(entries < 2**63, "a repair has too many entries")
    model, proved = Model(document, space, limits), []
    model.cost, model.version = cost, FORMATS.index(version) + 1
    if model.gamma == 1:
        check_values_defined(model, *lines.step("gains", "losses"))
    for tau in taus:
        counts: dict[str, Any] = check_tree(model, tau, lines, kinds)
        if model.prior is not None:
            counts = {side: Fraction(weight, model.weight) for side, weight in counts.items()}
        claims = fields(lines.read(), "tau", *counts)
        for (key, found), claim in zip([("tau", tau), *counts.items()], claims, strict=True):
            require(rational(claim) == found, f"{key} is {text(found)}, not {claim} as claimed")
        proved.append((tau, counts))
    require(not any(lines.rest), "data follows the end of the proof")
    return Proved(model, proved, repairs)


def check(
    path: str | os.PathLike[str],
    *,
    time_limit: Any = None,
    memory_limit: Any = None,
    progress: Callable[[str], object] | None = None,
) -> Proved:
    """What the file proves, or else Rejected or Unfinished. The limits are in seconds and MB."""
    with gzip.open(path) if os.fspath(path).lower().endswith(".gz") else open(path, "rb") as file:
        limits = Limits(time_limit, memory_limit, progress)
        try:
            return check_lines(Lines(raw_lines(file.readline, limits), limits))
        except Rejected as error:
            reason = str(error)
        except (ValueError, RecursionError):
            reason = "this is not one complete JSON value in UTF-8"
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            reason = f"the gzip data is damaged: {error}"
        except (MemoryError, OverflowError):
            raise Unfinished(f"{limits.where}: the memory ran out") from None
    raise Rejected(f"line {limits.line}: {reason}")


def summary(proved: Proved, subject: str, cost: bool | None) -> Iterator[str]:
    """What is proved, for people. ``cost`` is None if it is not known whether values are costs."""
    model = proved.model
    yield f"Accepted, for {subject}: {text(model.policies)} policies, gamma {text(model.gamma)}"
    notes = {
        SIGN_NOTE: cost is None,
        "The sides are probabilities, under the prior in the file.": model.prior is not None,
        f"With probability {text(model.noise)}, an action is redrawn uniformly.": model.noise,
        f"Policies are timed, over a horizon of {text(model.steps or 0)} steps.": model.steps,
        "The state at the horizon pays its final reward, as under --reach.": model.final,
    }
    yield from filter(notes.get, notes)
    words = {"below": " (cost more)", "above": " (cost less)"} if cost else {}
    for tau, counts in proved.counts:
        sides = ", ".join(f"{side} {text(n)}{words.get(side, '')}" for side, n in counts.items())
        bad, total = counts["below"] + counts["equal"], sum(counts.values())
        low, high = Fraction(bad, total), 1 - Fraction(counts["above"], total)
        bpd = f"{text(low)} (exact)"
        if low < high:
            least = Context(6, ROUND_FLOOR).divide(*low.as_integer_ratio())
            most = Context(6, ROUND_CEILING).divide(*high.as_integer_ratio())
            bpd = f"{least} to {most} (the file proves bounds only)"
        yield f"{f'cost tau {text(-tau)}' if cost else f'tau {text(tau)}'}: {sides}; BPD {bpd}"


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("python -I -S certificate.py")
    parser.add_argument("path", metavar="FILE")
    parser.add_argument("--time-limit", type=int, metavar="SECONDS", help=f"default: {SECONDS}")
    parser.add_argument("--memory-limit", type=int, metavar="MB", help=f"default: {MEGABYTES}")
    options = vars(parser.parse_args(arguments))
    try:
        proved = check(**options, progress=lambda place: print(place, file=sys.stderr))
    except Rejected as error:
        print(f"Rejected: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except (Unfinished, KeyboardInterrupt) as error:
        print(f"Stopped with no verdict: {str(error) or 'Ctrl-C'}", file=sys.stderr)
        return 3
    print(*summary(proved, "the model in the file", proved.model.cost), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
