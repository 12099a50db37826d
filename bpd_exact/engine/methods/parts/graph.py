"""Which choices of a system come before which, and which can lead to a common choice."""

from collections.abc import Iterable, Mapping, Sequence

from flint import fmpq

from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import ZERO, Row, System
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.elimination import leaving


class ChoiceGraph:
    """A system's choices, with an edge wherever a state of one can move to a state of another.

    A choice is one state, or a group of states that make the same pick. The copies of a row in
    ``rows`` are the weight of its pick, or 1 if there is nothing to choose.
    """

    def __init__(self, model: System | Coupled) -> None:
        system = model.relaxed if isinstance(model, Coupled) else model
        self.start, self.endless = system.start, system.endless
        self.rows = [_picks(model, state, rows) for state, rows in enumerate(system.rows)]
        self.members = _members(model, self.rows)
        self.choice_of = {s: choice for choice, states in self.members.items() for s in states}
        self._successors = {
            choice: {self.choice_of[t] for s in states for row in self.rows[s] for t in row.moves}
            for choice, states in self.members.items()
        }
        # Only the choices that no cycle leads to have a rank. Every edge leads to a higher one.
        self.rank = {choice: i for i, choice in enumerate(_topological(self._successors))}

    def components(self) -> list[list[int]]:
        """The sets of choices that are joined by edges, whatever their direction."""
        return _components(self._successors)

    def futures(self, component: Sequence[int]) -> dict[int, int]:
        """For each choice of a component, a set that holds all the choices it can lead to.

        The sets are bits of integers, and leave out choices with one pick. Past a cycle they may
        hold more than can be reached.
        """
        own = {}
        for place, choice in enumerate(component):
            own[choice] = 1 << place if len(self.rows[choice]) > 1 else 0
        futures: dict[int, int] = {}
        cyclic = {c: self._successors[c] for c in component if c not in self.rank}
        for region in _components(cyclic):
            futures |= dict.fromkeys(region, sum(own[choice] for choice in region))
        ranked = (choice for choice in component if choice in self.rank)
        for choice in sorted(ranked, key=self.rank.__getitem__, reverse=True):
            check()
            futures[choice] = own[choice]
            for successor in self._successors[choice]:
                futures[choice] |= futures[successor]
        return futures

    def entered(self, arrivals: Mapping[int, fmpq]) -> System | None:
        """The system that these arrivals reach, or None if two of its states share a choice."""
        system = _entered(self.rows, arrivals, self.endless)
        states = sorted(system.reachable())
        if len({self.choice_of[state] for state in states}) < len(states):
            return None
        return system.on(states)


def independent_parts(system: System) -> list[System]:
    """Systems that share no state, and whose values add up to the value less the start's reward."""
    successors = {
        state: {target for row in rows for target in row.moves}
        for state, rows in enumerate(system.rows)
    }
    parts = []
    for states in _components(successors, system.start.moves):
        arrivals = {s: system.start.moves[s] for s in states if s in system.start.moves}
        parts.append(_entered(system.rows, arrivals, system.endless).on(sorted(states)))
    return parts


def _entered(rows: Sequence[Sequence[Row]], arrivals: Mapping[int, fmpq], endless: int) -> System:
    return System(Row(ZERO, arrivals, 1 - sum(arrivals.values(), ZERO)), rows, endless)


def _picks(model: System | Coupled, state: int, rows: Sequence[Row]) -> list[Row]:
    """The rows of a state, with self-loops divided out and the picks' weights as copies."""
    if len(rows) == 1:
        rows = [rows[0]._replace(copies=1)]
    elif isinstance(model, Coupled):
        weights = model.weights[model.choice_of[state]]
        rows = [row._replace(copies=weight) for row, weight in zip(rows, weights, strict=True)]
    return [leaving(row, state) for row in rows]


def _members(model: System | Coupled, rows: Sequence[Sequence[Row]]) -> dict[int, Sequence[int]]:
    """The states of each choice, which is known by the first of them."""
    groups = model.members if isinstance(model, Coupled) else []
    members = {states[0]: states for states in groups if len(rows[states[0]]) > 1}
    grouped = {state for states in members.values() for state in states}
    return members | {state: [state] for state in range(len(rows)) if state not in grouped}


def _topological(successors: Mapping[int, set[int]]) -> list[int]:
    """The nodes that no cycle leads to, layer by layer, each after all that lead to it."""
    entering = dict.fromkeys(successors, 0)
    for targets in successors.values():
        for target in targets:
            entering[target] += 1
    order = [node for node, edges in entering.items() if not edges]
    for node in order:
        for target in sorted(successors[node]):
            entering[target] -= 1
            if not entering[target]:
                order.append(target)
    return order


def _components(
    successors: Mapping[int, set[int]], firsts: Iterable[int] | None = None
) -> list[list[int]]:
    """The weakly connected components of a graph, or those that hold one of ``firsts``."""
    neighbours = {node: set(targets) for node, targets in successors.items()}
    for node, targets in successors.items():
        for target in targets:
            neighbours[target].add(node)
    components, seen = [], set()
    for first in successors if firsts is None else firsts:
        if first in seen:
            continue
        seen.add(first)
        component = [first]
        for node in component:
            component += neighbours[node] - seen
            seen |= neighbours[node]
        components.append(component)
    return components
