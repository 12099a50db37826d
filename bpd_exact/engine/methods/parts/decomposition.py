"""Take a system apart: split it into independent parts, condition on a choice, and remember.

A *subproblem* is given by its *arrivals*: the discounted chance of reaching each of some states,
scaled to sum to 1. Its value under a policy is the sum of the arrivals times those states' values.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from flint import fmpq

from bpd_exact.engine.methods.parts.graph import ChoiceGraph
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import ONE, ZERO, Row, System
from bpd_exact.runtime.deadline import check

MOST_CHOICES = 1 << 14  # In a component that is conditioned. Their futures take its square in bits.

# Subproblems multiply if they pass the first of these for each choice conditioned on so far, or
# the work passes the second for each move. A unit of work is one arrival, or one move of a block.
MIXTURES_PER_CHOICE, WORK_PER_MOVE = 2, 8
QUICK_WORK, THOROUGH_WORK = 1000, 30_000  # To spare even then: about 0.01 s and 0.2 s.

Arrivals: TypeAlias = Mapping[int, fmpq]


class Part(NamedTuple):
    """A subproblem, by its number, whose value counts ``scale`` times."""

    scale: fmpq
    number: int


class Branch(NamedTuple):
    """Policies that are worth ``reward`` plus the values of some independent parts.

    There are ``weight`` of them for each way to take one policy from every part.
    """

    weight: int
    reward: fmpq
    parts: Sequence[Part]


class Mixture(NamedTuple):
    """A subproblem with a branch for each pick of one choice, which is known by its first state."""

    choice: int | None  # None if there is nothing to choose, and so just one branch.
    branches: Sequence[Branch]
    policies: int


class Block(NamedTuple):
    """A subproblem that was not taken apart, since it has a cycle or its subproblems multiply."""

    system: System
    policies: int

    @property
    def distinct(self) -> int:
        """The number of its policies, whatever their copies."""
        return math.prod(map(len, self.system.rows))


Subproblem: TypeAlias = Mixture | Block


@dataclass(frozen=True)
class Decomposition:
    """The whole system as a mixture, ``root``, whose parts are numbers of ``subproblems``.

    Every subproblem comes after its own parts. Policies that differ only in choices that cannot
    matter may count as one, so ``root.policies`` divides the system's number.
    """

    subproblems: Sequence[Subproblem]
    root: Mixture
    endless: int

    @property
    def blocks(self) -> dict[int, Block]:
        return {i: each for i, each in enumerate(self.subproblems) if isinstance(each, Block)}

    def bottom_up(self) -> Iterator[tuple[int, Subproblem, list[int]]]:
        """Each subproblem with its number, and with the parts that nothing needs after it."""
        last_use = {}
        for number, subproblem in enumerate([*self.subproblems, self.root]):
            for part in parts_of(subproblem):
                last_use[part.number] = number
        for number, subproblem in enumerate(self.subproblems):
            check()
            used = {part.number for part in parts_of(subproblem)}
            yield number, subproblem, [part for part in used if last_use[part] == number]

    def negated(self) -> "Decomposition":
        """The decomposition of the system with every reward negated."""
        subproblems: list[Subproblem] = []
        for each in self.subproblems:
            if isinstance(each, Block):
                subproblems.append(each._replace(system=each.system.negated()))
            else:
                subproblems.append(_negated(each))
        return Decomposition(subproblems, _negated(self.root), -self.endless)


def parts_of(subproblem: Subproblem) -> list[Part]:
    """The parts of all the subproblem's branches."""
    if isinstance(subproblem, Block):
        return []
    return [part for branch in subproblem.branches for part in branch.parts]


def decomposed(model: System | Coupled, spare_work: int = QUICK_WORK) -> Decomposition | None:
    """The decomposition of a model with no horizon, or None if a block would hold a group.

    Where subproblems multiply, conditioning goes on until ``spare_work`` has been spent in all.
    """
    graph = ChoiceGraph(model)
    subproblems: list[Subproblem] = []
    parts: list[Part] = []
    for component in graph.components():
        states = [state for choice in component for state in graph.members[choice]]
        arrivals = {s: graph.start.moves[s] for s in states if s in graph.start.moves}
        if not arrivals:
            continue
        found = None
        if len(component) <= MOST_CHOICES and any(choice in graph.rank for choice in component):
            conditioning = _Conditioning(graph, component, spare_work)
            found = conditioning.run(arrivals, subproblems)
            spare_work = max(conditioning.spare_work, 0)
        if found is None:
            scale, scaled = _normalised(arrivals)
            system = graph.entered(scaled)
            if system is None:
                return None
            found = [Part(scale, len(subproblems))]
            subproblems.append(Block(system, system.policies))
        parts += found
    root = _root(graph.start.reward, parts, subproblems)
    return Decomposition(subproblems, root, graph.endless)


class _Conditioning:
    """Finds the subproblems of one component, numbered at first in the order of their discovery."""

    def __init__(self, graph: ChoiceGraph, component: Sequence[int], spare_work: int) -> None:
        self._graph = graph
        self._futures = graph.futures(component)
        rows = [graph.rows[state] for choice in component for state in graph.members[choice]]
        self._mixtures = 0
        self._conditioned: set[int] = set()  # The choices of those mixtures.
        self._usual_work = WORK_PER_MOVE * _size(rows)
        self._work = 0
        self.spare_work = spare_work
        self._numbers: dict[Hashable, int] = {}
        self._arrivals: list[Arrivals] = []

    def run(self, arrivals: Arrivals, subproblems: list[Subproblem]) -> list[Part] | None:
        """Append the subproblems and return the arrivals' parts, or else change nothing."""
        parts = self._split(arrivals)
        found: list[Subproblem] = []
        for scaled in self._arrivals:  # The list grows as parts are discovered.
            check()
            subproblem = self._expanded(scaled)
            if subproblem is None or self.spare_work < 0:
                return None
            found.append(subproblem)

        # A mixture's parts are blocks, or mixtures on choices of a higher rank.
        order = sorted(range(len(found)), key=lambda i: self._rank(found[i]), reverse=True)
        numbers = {old: new for new, old in enumerate(order, len(subproblems))}

        def renumbered(parts: Sequence[Part]) -> list[Part]:
            return [Part(scale, numbers[number]) for scale, number in parts]

        for old in order:
            subproblem = found[old]
            if isinstance(subproblem, Mixture):
                branches = [Branch(w, r, renumbered(some)) for w, r, some in subproblem.branches]
                subproblem = _weighed(subproblem.choice, branches, subproblems)
            subproblems.append(subproblem)
        return renumbered(parts)

    def _rank(self, subproblem: Subproblem) -> float:
        if isinstance(subproblem, Mixture) and subproblem.choice is not None:
            return self._graph.rank[subproblem.choice]
        return math.inf

    def _expanded(self, arrivals: Arrivals) -> Subproblem | None:
        """Condition on the arrivals' first choice, to which none of the others can lead.

        The branches have only their picks' weights, as their parts' policies are not yet known.
        """
        graph = self._graph
        ranked = {graph.choice_of[state] for state in arrivals} & graph.rank.keys()
        if not ranked:
            system = graph.entered(arrivals)
            if system is None:
                return None
            self._spend(_size(system.rows))
            return Block(system, system.policies)
        choice = min(ranked, key=graph.rank.__getitem__)
        self._mixtures += 1
        self._conditioned.add(choice)
        branches = []
        for pick, own in enumerate(graph.rows[choice]):
            reward, onward = ZERO, dict(arrivals)
            for state in arrivals.keys() & graph.members[choice]:
                row = graph.rows[state][pick]
                arriving = onward.pop(state)
                reward += arriving * row.reward
                for target, weight in row.moves.items():
                    onward[target] = onward.get(target, ZERO) + arriving * weight
            branches.append(Branch(own.copies, reward, self._split(onward)))
        return Mixture(choice, branches, 0)

    def _split(self, arrivals: Arrivals) -> list[Part]:
        """Group the states by whether they can lead to a common choice."""
        self._spend(1 + len(arrivals))
        groups: list[tuple[int, list[int]]] = []  # The future of each, and its states.
        covered = 0
        for state in arrivals:
            future = self._futures[self._graph.choice_of[state]]
            states = [state]
            if future & covered:
                meeting = [group for group in groups if group[0] & future]
                groups = [group for group in groups if not group[0] & future]
                for other_future, other_states in meeting:
                    future |= other_future
                    states += other_states
            groups.append((future, states))
            covered |= future
        return [self._part({s: arrivals[s] for s in sorted(states)}) for _, states in groups]

    def _part(self, arrivals: Arrivals) -> Part:
        """Look the arrivals up, whatever their scale, and note them if they are new."""
        scale, scaled = _normalised(arrivals)
        key = tuple((state, x.p, x.q) for state, x in scaled.items())  # An fmpq hashes slowly.
        if key not in self._numbers:
            self._numbers[key] = len(self._arrivals)
            self._arrivals.append(scaled)
        return Part(scale, self._numbers[key])

    def _spend(self, work: int) -> None:
        """Account for some work, which comes out of the spare work once subproblems multiply."""
        self._work += work
        repeating = self._mixtures > MIXTURES_PER_CHOICE * len(self._conditioned)
        if repeating or self._work > self._usual_work:
            self.spare_work -= work


def _size(rows: Sequence[Sequence[Row]]) -> int:
    """The number of rows and moves."""
    return sum(1 + len(row.moves) for some in rows for row in some)


def _normalised(arrivals: Arrivals) -> tuple[fmpq, Arrivals]:
    """The sum of the arrivals, and the arrivals divided by it."""
    if len(arrivals) == 1:
        ((state, scale),) = arrivals.items()
        return scale, {state: ONE}
    scale = sum(arrivals.values(), ZERO)
    return scale, {state: arriving / scale for state, arriving in arrivals.items()}


def _weighed(
    choice: int | None, branches: Sequence[Branch], subproblems: Sequence[Subproblem]
) -> Mixture:
    """The mixture in which each branch has its pick's share, however many policies its parts have.

    The branches come with the weights of their picks.
    """
    sizes = [math.prod(subproblems[p.number].policies for p in each.parts) for each in branches]
    common = math.lcm(*sizes)
    weighed = [
        Branch(weight * (common // size), reward, parts)
        for (weight, reward, parts), size in zip(branches, sizes, strict=True)
    ]
    return Mixture(choice, weighed, common * sum(branch.weight for branch in branches))


def _root(reward: fmpq, parts: Sequence[Part], subproblems: list[Subproblem]) -> Mixture:
    """The start as a mixture. If its only part is a mixture, that is taken out to be the root."""
    if len(parts) != 1 or not isinstance(subproblems[-1], Mixture):
        return _weighed(None, [Branch(1, reward, parts)], subproblems)
    only, scale = subproblems[-1], parts[0].scale
    del subproblems[-1]
    branches = [
        Branch(weight, reward + scale * own, [Part(scale * s, number) for s, number in some])
        for weight, own, some in only.branches
    ]
    return only._replace(branches=branches)


def _negated(mixture: Mixture) -> Mixture:
    branches = [branch._replace(reward=-branch.reward) for branch in mixture.branches]
    return mixture._replace(branches=branches)
