"""The prefixes of a state order, sorted level by level by whether their best completion passes.

A prefix fixes the actions of the first states. Eliminating those states leaves a smaller system
with the same values, and prefixes that leave the same system share a node. A prefix whose best
completion fails is *out* at every later level, and one whose worst completion passes is *in* at
every later level, so only the *open* ones in between are extended.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import Value
from bpd_exact.solving.completion import optimum
from bpd_exact.solving.elimination import leaving, substituted

NODE_BYTES = 100  # What a node costs when it shares its parent's system.


class NumberedPrefixes(NamedTuple):
    """Prefixes of one length, and the function that gives each by its number, from 0."""

    size: int
    prefix: Callable[[int], list[int]]


@dataclass(eq=False, slots=True)
class Node:
    """Prefixes of one length, numbered from 0 to ``ways`` - 1."""

    ways: int = 0
    starts: list[int] = field(default_factory=list)  # The first number that each source supplies.
    sources: list[tuple["Node", int]] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)  # By the next state's action.

    def adopt(self, source: "Node", action: int) -> None:
        """Take in the prefixes of ``source``, each followed by ``action``."""
        self.starts.append(self.ways)
        self.sources.append((source, action))
        self.ways += source.ways

    def prefix(self, number: int) -> list[int]:
        node, actions = self, []
        while node.sources:
            i = bisect_right(node.starts, number) - 1
            number -= node.starts[i]
            node, action = node.sources[i]
            actions.append(action)
        return actions[::-1]


@dataclass(frozen=True, slots=True)
class Residual:
    """What a prefix leaves to decide, with guesses at the best and worst actions by state."""

    system: System
    states: Sequence[int]  # The original number of each state of the system.
    best: dict[int, int]
    worst: dict[int, int]

    @classmethod
    def of(cls, system: System, spend: Callable[[int], None]) -> "Residual":
        """What the empty prefix leaves: the reachable states whose actions differ."""
        states = sorted(system.reachable())
        whole = cls(system.on(states), states, {}, {})
        for state in states:
            first, *others = system.rows[state]
            if state in whole.states and all(row == first for row in others):
                spend(len(whole.key()))
                whole = whole.fixing(state, 0)
        return whole

    def depends_on(self, state: int) -> bool:
        return state in self.states and len(self.system.rows[self.states.index(state)]) > 1

    def fixing(self, state: int, action: int) -> "Residual":
        """Eliminate the state under this action, and drop those that become unreachable."""
        here, system = self.states.index(state), self.system
        pivot = leaving(system.rows[here][action], here)
        if here in pivot.moves:  # Worth -inf or inf, which only a loop can express.
            system = system.restricted([(here, action)])
        else:
            rows = [
                [substituted(row, here, pivot) for row in some] if s != here else ()
                for s, some in enumerate(system.rows)
            ]
            system = System(substituted(system.start, here, pivot), rows, system.endless)
        kept = sorted(system.reachable())
        return Residual(system.on(kept), [self.states[s] for s in kept], self.best, self.worst)

    def key(self) -> str:
        """Text that determines the system. FLINT's rationals print faster than they hash."""
        rows = [(self.system.start,), *self.system.rows]
        return f"{self.states}{[[(r.reward, r.moves) for r in some] for some in rows]}"

    def extreme(self, best: bool) -> tuple[Value, dict[int, int]]:
        system, guess = self.system, self.best if best else self.worst
        if not self.states:
            return system.public(system.start.reward), guess
        hint = [guess.get(s, 0) % len(r) for s, r in zip(self.states, system.rows, strict=True)]
        solution = optimum(system, best, hint=hint)
        return system.public(solution.low), dict(zip(self.states, solution.picks, strict=True))


@dataclass
class Level:
    inside: Node = field(default_factory=Node)
    outside: Node = field(default_factory=Node)
    open: list[Node] = field(default_factory=list)


class Prefixes:
    """The levels found so far. ``spend`` hears of each step's size, and may raise to stop it.

    ``steps`` are the states in order, each with its number of actions.
    """

    def __init__(
        self,
        whole: Residual,
        steps: Sequence[tuple[int, int]],
        passes: Callable[[Value], bool],
        spend: Callable[[int], None],
    ) -> None:
        self._steps, self._passes, self._spend = steps, passes, spend
        self.levels = [Level()]
        self._frontier: dict[Node, Residual] = {}
        self._root = self._place(whole, self.levels[0], self._frontier)
        self._root.ways = 1

    def passes(self, prefix: Sequence[int]) -> bool:
        node = self._root
        for action in prefix:
            node = node.children[action]
        return node is not self.levels[len(prefix)].outside

    def listing(self, level: int, passing: bool) -> NumberedPrefixes:
        found, members = self.levels[level], Node()
        for node in [found.inside, *found.open] if passing else [found.outside]:
            members.adopt(node, 0)
        return NumberedPrefixes(members.ways, lambda number: members.prefix(number)[:level])

    def extend(self) -> None:
        """Add a level. If ``spend`` raises, nothing has changed."""
        last, level = self.levels[-1], Level()
        state, actions = self._steps[len(self.levels) - 1]
        children = {last.inside: [level.inside] * actions, last.outside: [level.outside] * actions}
        frontier: dict[Node, Residual] = {}
        known: dict[str, Node] = {}
        for node, residual in self._frontier.items():
            if not residual.depends_on(state):
                level.open.append(child := Node())
                frontier[child] = residual
                children[node] = [child] * actions
                self._spend(NODE_BYTES)
                continue
            children[node] = []
            for action in range(actions):
                rest = residual.fixing(state, action)
                key = rest.key()
                self._spend(len(key))
                if key not in known:
                    keeps = (residual.best[state] == action, residual.worst[state] == action)
                    known[key] = self._place(rest, level, frontier, *keeps)
                children[node].append(known[key])
        for node, some in children.items():
            node.children = some
            for action, child in enumerate(some):
                child.adopt(node, action)
        self.levels.append(level)
        self._frontier = frontier

    def _place(
        self,
        rest: Residual,
        level: Level,
        frontier: dict[Node, Residual],
        keeps_best: bool = False,
        keeps_worst: bool = False,
    ) -> Node:
        """Find the node of a prefix. One that keeps its parent's extreme policy needs no solve."""
        best, worst = rest.best, rest.worst
        if not keeps_best:
            value, best = rest.extreme(best=True)
            if not self._passes(value):
                return level.outside
        if not keeps_worst:
            value, worst = rest.extreme(best=False)
            if self._passes(value):
                return level.inside
        level.open.append(node := Node())
        frontier[node] = replace(rest, best=best, worst=worst)
        return node
