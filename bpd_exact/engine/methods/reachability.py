"""Thresholds at the best or the worst value, where only the graph matters.

Let W be the worst values, or the best. Call a row *slack* if reward + moves W differs from W at
its state. A policy is worth exactly W at the start when it reaches no slack row, and is strictly
on the one possible side otherwise. At gamma = 1 that needs W = 0 on every loop of tight rows.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import ABOVE, BELOW, EQUAL, Bins, Span
from bpd_exact.engine.interface import Method, Question
from bpd_exact.engine.memo import Memo
from bpd_exact.engine.methods import paths
from bpd_exact.engine.methods.bitsets import Bitset, bitset, edges_of, lowest_state, states_in
from bpd_exact.engine.methods.trees import ExactSearch
from bpd_exact.model.loops import Actions, closed_part, end_components
from bpd_exact.model.system import ZERO, System, SystemValue
from bpd_exact.solving.completion import any_bounds, optimum

SOLVED_STATES = 128  # Beyond this, floats first show whether a threshold may be an extreme value.


class Front(NamedTuple):
    """How far the set of reached states has grown, while no slack row is reached."""

    unfixed: Bitset  # The reached states whose action is open.
    unreached: Bitset  # Only those that can still matter.


class Ties(NamedTuple):
    """A threshold ``tau`` at which only the graph matters.

    ``system`` is shaped so that just the slack rows have a reward. A policy that reaches one of
    them lies on ``side`` of tau, and any other ties with it.
    """

    system: System
    tau: fmpq
    side: int


def ties_at(question: Question, thresholds: Sequence[fmpq]) -> Iterator[Ties]:
    """Those of the thresholds at which only the graph matters."""
    system = question.system
    unanswered = set(thresholds)
    potentials: list[Sequence[SystemValue]] = [[ZERO] * len(system.rows)]
    if len(system.rows) <= SOLVED_STATES or _near_an_extreme(system, unanswered - {ZERO}):
        potentials += [question.best.values, question.worst.values]
    for potential in potentials:
        finite = [value for value in potential if value is not None]
        if len(finite) < len(potential) or system.start.value(potential) not in unanswered:
            continue
        ties = _shaped(system, finite)
        if ties is not None:
            unanswered.remove(ties.tau)
            yield ties


def _near_an_extreme(system: System, thresholds: set[fmpq]) -> bool:
    """Whether some threshold lies within quick bounds on the best value or on the worst."""
    if not thresholds:
        return False
    for best in True, False:
        extreme = optimum(system, best, enough=any_bounds)
        low, high = extreme.low, extreme.high
        if low is not None and high is not None and any(low <= tau <= high for tau in thresholds):
            return True
    return False


def _shaped(system: System, potential: Sequence[fmpq]) -> Ties | None:
    """The ties at the potential's value at the start, if all slack rows err to one side."""
    shaped = system.shaped(potential)
    gains = {row.reward > 0 for rows in shaped.rows for row in rows if row.reward}
    loops = end_components(shaped.rows, lambda row: not row.reward)
    if len(gains) > 1 or any(potential[state] for loop in loops for state in loop):
        return None
    side = ABOVE if gains == {True} else BELOW
    return Ties(shaped, system.start.finite_value(potential), side)


def safe_actions(system: System) -> Actions:
    """The actions of a shaped system after which some policy reaches no slack row."""
    tight = {}
    for state, rows in enumerate(system.rows):
        actions = [action for action, row in enumerate(rows) if not row.reward]
        if actions:
            tight[state] = actions
    return closed_part(system.rows, tight)


class Reachability(ExactSearch[Front | None]):
    """Grow the set of reached states. The states behind its front can be forgotten.

    The node None holds the policies that must reach a slack row. A *safe* state has a safe action,
    and a *risky* one has others too.
    """

    id = "reachability"
    name = "reachability"
    merging = True

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if question.deterministic and len(question.system.rows) > paths.SOLVED_STATES:
            return  # Such a system suits the method of paths better.
        for ties in ties_at(question, thresholds):
            yield cls(ties, question.memo)

    def __init__(self, ties: Ties, memo: Memo) -> None:
        system = ties.system
        super().__init__(system, Bins([ties.tau], 0), memo)
        self._side = ties.side
        self._safe_actions = safe_actions(system)
        self._safe = bitset(self._safe_actions.keys())
        risky = []
        safe_rows = []
        for state, rows in enumerate(system.rows):
            safe_rows.append([rows[action] for action in self._safe_actions.get(state, ())])
            if 0 < len(safe_rows[state]) < len(rows):
                risky.append(state)
        self._risky = bitset(risky)
        self._forward, self._backward = edges_of(safe_rows)

    def root(self) -> Front | None:
        reached = bitset(self.system.start.moves.keys())
        if reached & ~self._safe:
            return None
        return self._pruned(reached, self._safe ^ reached)

    def span(self, node: Front | None) -> Span:
        if node is None:
            return self._side, self._side
        if not node.unfixed:
            return EQUAL, EQUAL
        return min(EQUAL, self._side), max(EQUAL, self._side)

    def branch(self, node: Front | None) -> int:
        assert node is not None
        return lowest_state(node.unfixed)

    def child(self, node: Front | None, state: int, action: int) -> Front | None:
        assert node is not None
        if action not in self._safe_actions[state]:
            return None
        newly_reached = bitset(self.system.rows[state][action].moves.keys()) & node.unreached
        unfixed = (node.unfixed ^ (1 << state)) | newly_reached
        return self._pruned(unfixed, node.unreached ^ newly_reached)

    def key(self, node: Front | None) -> Hashable:
        return node

    def _pruned(self, unfixed: Bitset, unreached: Bitset) -> Front:
        """The front with only the states that lie on some way from it to a risky state."""
        ahead = self._forward.reached(unfixed, unfixed | unreached)
        useful = self._backward.reached(self._risky, ahead & unreached)
        leading = unfixed & self._risky
        for state in states_in(unfixed ^ leading):
            if self._forward.of(state) & useful:
                leading |= 1 << state
        return Front(leading, useful)
