"""Thresholds at the best or the worst value, where only the graph matters.

Let W be the worst values, or the best. Call a row *slack* if reward + moves W differs from W at
its state. A policy is worth exactly W at the start when it reaches no slack row, and is strictly
on the one possible side otherwise. At gamma = 1 that needs W = 0 on every loop of tight rows.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from flint import fmpq

from bpd_exact.engine.bins import ABOVE, BELOW, EQUAL, Bins, Span
from bpd_exact.engine.interface import (
    Method,
    Question,
)
from bpd_exact.engine.memo import Memo
from bpd_exact.engine.methods import paths
from bpd_exact.engine.methods.trees import Masks, Tree, flood, members
from bpd_exact.model.loops import Actions, closed_part, end_components
from bpd_exact.model.system import ZERO, Row, System, SystemValue
from bpd_exact.solving.completion import any_bounds, optimum

SOLVED_STATES = 128  # Beyond this, floats first show whether a threshold may be an extreme value.

Front: TypeAlias = tuple[int, int] | None
"""The reached states whose action is open, and the unreached ones that can still matter.

None means that a slack row is reached.
"""


class Ties(NamedTuple):
    """``system`` has a reward in just the slack rows, which put a policy on ``side`` of tau."""

    system: System
    tau: fmpq
    side: int


def ties_at(question: Question, thresholds: Sequence[fmpq]) -> Iterator[Ties]:
    """Those of the thresholds at which only the graph matters."""
    system, rest = question.system, set(thresholds)
    potentials: list[Sequence[SystemValue]] = [[ZERO] * len(system.rows)]
    if len(system.rows) <= SOLVED_STATES or _near_an_extreme(system, rest - {ZERO}):
        potentials += question.best.values, question.worst.values
    for values in potentials:
        finite = [value for value in values if value is not None]
        usable = len(finite) == len(values) and system.start.value(values) in rest
        if usable and (ties := _shaped(system, finite)):
            rest.remove(ties.tau)
            yield ties


def _near_an_extreme(system: System, thresholds: set[fmpq]) -> bool:
    return bool(thresholds) and any(
        low is not None and high is not None and any(low <= tau <= high for tau in thresholds)
        for low, high, *_ in (optimum(system, best, enough=any_bounds) for best in (True, False))
    )


def _shaped(system: System, values: Sequence[fmpq]) -> Ties | None:
    shaped = system.shaped(values)
    signs = {row.reward > 0 for rows in shaped.rows for row in rows if row.reward}
    loops = end_components(shaped.rows, lambda row: not row.reward)
    if len(signs) > 1 or any(values[state] for loop in loops for state in loop):
        return None
    return Ties(shaped, system.start.finite_value(values), ABOVE if True in signs else BELOW)


def safe_actions(system: System) -> Actions:
    """Those of a shaped system after which some policy reaches no slack row."""
    tight = {
        s: [a for a, row in enumerate(rs) if not row.reward] for s, rs in enumerate(system.rows)
    }
    return closed_part(system.rows, {state: some for state, some in tight.items() if some})


class Reachability(Tree[Front]):
    """Grow the set of reached states. The states behind its front can be forgotten."""

    id = name = "reachability"
    merging = True

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        corridor = question.deterministic and len(question.system.rows) > paths.SOLVED_STATES
        if not corridor:  # Those suit the paths better.
            yield from (cls(ties, question.memo) for ties in ties_at(question, thresholds))

    def __init__(self, ties: Ties, memo: Memo) -> None:
        system, tau, side = ties
        super().__init__(system, Bins([tau], 0), memo)
        safe = safe_actions(system)
        self._onward = {
            (state, action): _targets(system.rows[state][action])
            for state, actions in safe.items()
            for action in actions
        }
        self._safe = sum(1 << state for state in safe)
        self._risky = sum(1 << s for s, some in safe.items() if len(some) < len(system.rows[s]))
        self._side = side
        kept = [[rows[a] for a in safe.get(s, ())] for s, rows in enumerate(system.rows)]
        self._masks = Masks(System(system.start, kept))

    def root(self) -> Front:
        reached = _targets(self.system.start)
        return None if reached & ~self._safe else self._pruned(reached, self._safe ^ reached)

    def span(self, node: Front) -> Span:
        if node is None:
            return self._side, self._side
        return (min(EQUAL, self._side), max(EQUAL, self._side)) if node[0] else (EQUAL, EQUAL)

    def branch(self, node: Front) -> int:
        assert node is not None
        return (node[0] & -node[0]).bit_length() - 1

    def child(self, node: Front, state: int, action: int) -> Front:
        assert node is not None
        onward = self._onward.get((state, action))
        if onward is None:
            return None
        front, unreached = node
        return self._pruned(front ^ 1 << state | onward & unreached, unreached & ~onward)

    def key(self, node: Front) -> Hashable:
        return node

    def _pruned(self, front: int, unreached: int) -> Front:
        """Keep the states that lie on some way from the front to a risky state."""
        ahead = flood(self._masks.after, front, front | unreached)
        useful = flood(self._masks.before, self._risky, ahead & unreached)
        leading = sum(
            1 << state
            for state in members(front)
            if self._risky >> state & 1 or self._masks.after[state] & useful
        )
        return leading, useful


def _targets(row: Row) -> int:
    return sum(1 << target for target in row.moves)
