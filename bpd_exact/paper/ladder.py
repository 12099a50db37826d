"""The sets T_i and counts N_i of the paper's Definition 5, and uniform samples from them."""

import contextlib
import math
import random
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from typing import Literal

from bpd_exact.engine.count import count_space
from bpd_exact.model.mdp import MDP, Name, Policy, by_state, state_name
from bpd_exact.model.numbering import system_of
from bpd_exact.model.space import PolicySpace
from bpd_exact.numbers.rationals import Number, Value, exact, to_flint
from bpd_exact.paper.prefixes import NumberedPrefixes
from bpd_exact.paper.trees import Trees
from bpd_exact.runtime.deadline import Deadline, Stopped, check, current, stage
from bpd_exact.runtime.errors import BPDError, LimitExceeded
from bpd_exact.solving.completion import optimum

INSTANT = 1e-9  # A deadline needs a positive time, and this one has passed when first read.


class Ladder:
    """The sets T_0, ..., T_n for one model, threshold and order of the states.

    A policy is in T_i if its actions in the first i states of ``order``, completed as well as
    possible, are worth at least ``tau``. ``compare`` and ``completion`` vary that definition.
    ``order`` may leave out states that have no action.

    Levels are worked out when first needed. Counting and sampling raise LimitExceeded past
    ``trees.MAX_BYTES``, or once ``time_limit`` seconds have passed since the ladder was made.

    >>> mdp = MDP([(0, "a", 1, 1, 1), (0, "b", 1, 1, 0), (1, "a", 2, 1, 1), (1, "b", 2, 1, 0)],
    ...           gamma=1, start=0)
    >>> ladder = Ladder(mdp, 2)
    >>> ladder.sizes(), ladder.contains({0: "a", 1: "b"}, 1), ladder.sample(2, random.Random(0))
    ((4, 2, 1, 1), True, {'0': 'a', '1': 'a'})
    """

    def __init__(
        self,
        mdp: MDP,
        tau: Number,
        *,
        order: Iterable[Name] | None = None,
        compare: Literal[">=", ">", "<=", "<"] = ">=",
        completion: Literal["best", "worst"] = "best",
        time_limit: float | None = None,
    ) -> None:
        if compare not in (">=", ">", "<=", "<"):
            raise BPDError(f"compare is {compare!r}; it must be '>=', '>', '<=' or '<'")
        if completion not in ("best", "worst"):
            raise BPDError(f"completion is {completion!r}; it must be 'best' or 'worst'")
        self._mdp, self._tau, self._compare = mdp, exact(tau, "tau"), compare
        self._order = mdp.states if order is None else tuple(state_name(mdp, str(s)) for s in order)
        self._actions = [mdp.actions(state) for state in self._order]
        self._widths = [len(actions) or 1 for actions in self._actions]
        listed = set(self._order)
        if len(listed) < len(self._order):
            raise BPDError("the order names a state twice")
        if missing := [s for s in mdp.states if mdp.actions(s) and s not in listed]:
            raise BPDError(f"the order leaves out state {missing[0]!r}")
        number = {state: i for i, state in enumerate(mdp.states)}
        self._numbers = [number[state] for state in self._order]

        # Every variant is "the best completion clears a bar", or the complement of that set.
        best = completion == "best"
        self._system = system_of(mdp) if best else system_of(mdp).negated()
        self._bar = self._tau if best else -self._tau
        self._complement = compare.startswith(">") != best
        self._ties_pass = compare.endswith("=") != self._complement

        self._deadline = None if time_limit is None else Deadline(max(time_limit, INSTANT))
        self._listings: dict[int, NumberedPrefixes] = {}

    @property
    def tau(self) -> Fraction:
        return self._tau

    @property
    def order(self) -> tuple[str, ...]:
        """The states. The levels run from 0 to their number, n."""
        return self._order

    def contains(self, policy: Policy, level: int) -> bool:
        """Whether the policy is in T_level. Only its first ``level`` states are read."""
        self._check(level)
        given, prefix = by_state(self._mdp, policy), []
        for state, actions in zip(self._order[:level], self._actions, strict=False):
            if state in given:
                self._mdp.outcomes(state, given[state])  # Refuses an unknown action.
            elif len(actions) > 1:
                raise BPDError(f"the policy gives no action for state {state!r}")
            prefix.append(actions.index(str(given[state])) if state in given else 0)
        if self._listings and (tree := self._trees.holding(level)):
            passes = tree.passes(prefix)
        else:
            system = self._system.restricted(zip(self._numbers, prefix, strict=False))
            passes = self._passes(system.public(optimum(system.on(system.reachable()), True).low))
        return passes != self._complement

    def size(self, level: int) -> int:
        """N_level. With no choice left to complete, and no listing yet, the engine counts it."""
        self._check(level)
        if self._completions(level) == 1 and level not in self._listings:
            return self._top
        return self._listed(level)

    def sizes(self) -> tuple[int, ...]:
        """N_0, ..., N_n, all from the prefixes. So N_n checks the engine's count."""
        return tuple(map(self._listed, range(len(self._order) + 1)))

    def member(self, level: int, index: int) -> dict[str, str]:
        """The policy at ``index`` in a fixed listing of T_level, from 0 to N_level - 1."""
        self._check(level)
        if not 0 <= index < (size := self._listed(level)):
            raise BPDError("index is out of range" if size else f"T_{level} is empty")
        number, rest = divmod(index, self._completions(level))
        picks = self._listings[level].prefix(number)
        for width in self._widths[level:]:
            rest, pick = divmod(rest, width)
            picks.append(pick)
        return {s: a[p] for s, a, p in zip(self._order, self._actions, picks, strict=True) if a}

    def sample(self, level: int, rng: random.Random) -> dict[str, str]:
        """An exactly uniform draw from T_level. It counts the set, so it is not polynomial."""
        self._check(level)
        return self.member(level, rng.randrange(self._listed(level) or 1))

    @cached_property
    def _top(self) -> int:
        with self._counting():
            check()
            (sides,) = count_space(PolicySpace(self._mdp, groups={}), [self._tau])
            if not sides.exact:
                raise Stopped
        strictly = sides.above if self._compare.startswith(">") else sides.below
        return strictly + sides.equal * self._compare.endswith("=")

    def _listed(self, level: int) -> int:
        """List the prefixes of T_level if that is still to do, and return N_level."""
        if level not in self._listings:
            with self._counting():
                self._listings[level] = self._trees.grown(level).listing(
                    level, not self._complement
                )
        return self._listings[level].size * self._completions(level)

    @cached_property
    def _trees(self) -> Trees:
        steps = list(zip(self._numbers, self._widths, strict=True))
        return Trees(self._system, steps, to_flint(self._bar), self._passes)

    def _completions(self, level: int) -> int:
        return math.prod(self._widths[level:])

    def _passes(self, value: Value) -> bool:
        return value >= self._bar if self._ties_pass else value > self._bar

    @contextlib.contextmanager
    def _counting(self) -> Iterator[None]:
        """The ladder's own time limit raises LimitExceeded. Any other stop passes through."""
        deadline = Deadline(max(self._deadline.left, INSTANT) if self._deadline else None)
        try:
            with deadline, stage("counting the ladder"):
                yield
        except Stopped:
            if deadline.reason or current().over:
                raise
            raise LimitExceeded("the ladder ran out of time") from None

    def _check(self, level: int) -> None:
        if not 0 <= level <= len(self._order):
            raise BPDError(f"level {level} is not between 0 and {len(self._order)}")
