"""A decomposition read forwards, one choice at a time, to make a diagram for shares and draws."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.bins import Bins, Span
from bpd_exact.engine.diagrams.diagram import NODE_BYTES, DiagramMembers
from bpd_exact.engine.diagrams.retracing import retraced
from bpd_exact.engine.interface import Question, Wanted
from bpd_exact.engine.members import Members
from bpd_exact.engine.methods.parts.decomposition import Decomposition, Mixture
from bpd_exact.engine.methods.parts.distributions import ValueLimit
from bpd_exact.engine.methods.parts.listing import ListedParts
from bpd_exact.engine.methods.parts.ranges import Ranges
from bpd_exact.model.system import ONE, ZERO

# A diagram has a node for each partial sum. It is begun only if the whole sums are this few.
ALL_VALUES, VALUES_AT_ONCE = 1 << 20, 1 << 16


def decomposition_members(
    question: Question, decomposition: Decomposition, wanted: Wanted
) -> Members:
    """The members, for a decomposition with no blocks. Too many values raise ``TooLarge``."""
    limit = ValueLimit(ALL_VALUES, VALUES_AT_ONCE)
    ListedParts(decomposition, {}, None, limit).mixed(decomposition.root)
    tree = _Forwards(question, decomposition, question.bins(wanted.thresholds))
    diagram = retraced(tree, tree.root(), wanted.bin, question.memory // (4 * NODE_BYTES))
    return DiagramMembers(diagram, wanted.weights)


@dataclass(eq=False)
class _Agenda:
    """The parts that are still to be decided: ``scale`` times a mixture, and then the ``rest``."""

    scale: fmpq
    mixture: Mixture
    rest: "_Agenda | None"
    worst: fmpq  # Of the sum of them all.
    best: fmpq
    after: dict[int, "_Position"] = field(default_factory=dict)  # What each pick leads to.


class _Position(NamedTuple):
    """The policies that have been paid so much, and have this agenda left."""

    paid: fmpq
    agenda: _Agenda | None


class _Forwards:
    """The search that makes the first choice on the agenda, until a node lies in one bin."""

    def __init__(self, question: Question, decomposition: Decomposition, bins: Bins) -> None:
        self.system, self._coupled, self._bins = question.system, question.coupled, bins
        self._subproblems = [*decomposition.subproblems, decomposition.root]
        self._ranges = Ranges(decomposition, {})
        self._agendas: dict[Hashable, _Agenda] = {}

    def root(self) -> _Position:
        return self._taking(self._agenda(ONE, len(self._subproblems) - 1, None), None)

    def span(self, node: _Position) -> Span:
        paid, agenda = node
        worst, best = (agenda.worst, agenda.best) if agenda else (ZERO, ZERO)
        return self._bins.of(paid + worst), self._bins.of(paid + best)

    def branch(self, node: _Position) -> int:
        assert node.agenda and node.agenda.mixture.choice is not None
        state = node.agenda.mixture.choice
        return self._coupled.choice_of[state] if self._coupled else state

    def child(self, node: _Position, state: int, action: int) -> _Position:
        paid, agenda = node
        assert agenda
        if action not in agenda.after:
            agenda.after[action] = self._taking(agenda, action)
        reward, left = agenda.after[action]
        return _Position(paid + reward, left)

    def key(self, node: _Position) -> Hashable:
        return node.agenda, node.paid.p, node.paid.q

    def _taking(self, agenda: _Agenda | None, pick: int | None) -> _Position:
        """What a pick pays and leaves, if one is given. Mixtures with no choice are passed."""
        paid = ZERO
        while agenda and (pick is not None or len(agenda.mixture.branches) == 1):
            scale, branch = agenda.scale, agenda.mixture.branches[pick or 0]
            paid += scale * branch.reward
            agenda, pick = agenda.rest, None
            for part in reversed(branch.parts):
                agenda = self._agenda(scale * part.scale, part.number, agenda)
        return _Position(paid, agenda)

    def _agenda(self, scale: fmpq, number: int, rest: _Agenda | None) -> _Agenda:
        """Equal agendas are one object, so that nodes are quick to compare."""
        key = scale.p, scale.q, number, rest
        if key not in self._agendas:
            mixture = self._subproblems[number]
            assert isinstance(mixture, Mixture)
            worst = scale * self._ranges.worst[number] + (rest.worst if rest else ZERO)
            best = scale * self._ranges.best[number] + (rest.best if rest else ZERO)
            self._agendas[key] = _Agenda(scale, mixture, rest, worst, best)
        return self._agendas[key]
