"""Leaves of rule 8: the value is a sum of independent parts, perhaps once tau is put in.

A row *restarts* to the extent that its moves hold a multiple of the start's. Putting tau in
replaces that multiple by as much of tau, which cuts the cycles through the start.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from flint import fmpq

from bpd_exact.certificates.components import components
from bpd_exact.certificates.lines import CountingLeaves, line_of
from bpd_exact.certificates.pairing import paired
from bpd_exact.certificates.part_values import Allowance, OutOfReach, PartValues, row_key
from bpd_exact.certificates.question import ProofQuestion
from bpd_exact.model.loops import approach, closed_part, every_action
from bpd_exact.model.system import ZERO, Row, System
from bpd_exact.runtime.deadline import check

CYCLIC_POLICIES = 1 << 12  # In one strongly connected component, where little may merge.
CYCLIC_WORK = 10**7  # Policies times the square of the states, in a part that is allowed all steps.


class _Part(NamedTuple):
    order: list[int]  # Its states, as they are to be fixed.
    system: System  # Those states, numbered from the end of the order.


class _Leaf(NamedTuple):
    """The policies of one leaf are worth ``constant`` plus a value of each part."""

    share: Fraction  # Of the weight of all policies.
    constant: fmpq
    parts: list[_Part]


class PartsProof(NamedTuple):
    """One way to apply rule 8: a leaf, or a split of the start state and a leaf for each branch."""

    version: int
    lines: list[str]
    leaves: list[_Leaf]


def short_allowance(part: System) -> Allowance:
    """About as much time as it takes to find one witness for the part."""
    rows = sum(map(len, part.rows))
    return Allowance(steps=3 * rows, sums=200 * rows)


def full_allowance(part: System) -> Allowance:
    """A fraction of a second, and more for a large part or one with few policies."""
    rows = sum(map(len, part.rows))
    states = len(part.rows)
    steps = 20_000 + 20 * rows
    policies = math.prod(map(len, part.rows))
    if policies <= CYCLIC_POLICIES and policies * states**2 <= CYCLIC_WORK:
        steps += policies * states
    return Allowance(steps, sums=300_000 + steps + 300 * rows)


def decompositions(question: ProofQuestion) -> list[PartsProof]:
    """The sound ways to apply rule 8 that leave no large cycle, oldest version first."""
    system = question.system
    start = system.start.moves.keys()
    restarting = []
    for state, rows in enumerate(system.rows):
        if any(start <= row.moves.keys() for row in rows):
            restarting.append(state)
    ways: list[tuple[int, bool]] = []  # The version, and whether tau is put in.
    if not restarting:
        # With one start state, putting tau in makes parts of the successors of its actions.
        branching = any(len(row.moves) > 1 for row in system.rows[min(start)])
        ways.append((2, len(start) == 1 and branching))
    elif len(start) == 1 and question.gamma < 1:
        ways.append((2, True))
    else:
        ways.append((2, False))
        if question.gamma < 1 or not _may_restart_unpaid(system, restarting):
            ways.append((3, True))
    found = []
    for version, put_in in ways:
        try:
            found.append(_decomposed(question, version, put_in))
        except OutOfReach:
            continue
    return found


def parts_leaves(
    question: ProofQuestion, ways: Sequence[PartsProof], allowance: Callable[[System], Allowance]
) -> CountingLeaves | None:
    """The first of the ways whose every part is valued within its allowance."""
    for way in ways:
        try:
            return _counted(question, way, allowance)
        except OutOfReach:
            continue
    return None


def _counted(
    question: ProofQuestion, way: PartsProof, allowance: Callable[[System], Allowance]
) -> CountingLeaves:
    """The leaves of one way, with the checker's work, and their sides if pairing finds them."""
    work = 0.0
    shares = []  # For each leaf that could be counted, the shares of all policies on its sides.
    for leaf in way.leaves:
        values = []
        for _, part in leaf.parts:
            search = PartValues(part, allowance(part))
            values.append(search.of(part.start.moves))
            work += search.work
        pairing = paired(values, question.tau - leaf.constant)
        work += pairing.work
        if pairing.sides:
            shares.append([leaf.share * side / sum(pairing.sides) for side in pairing.sides])
    if len(shares) < len(way.leaves):
        return CountingLeaves(work, way.lines, way.version)
    below, equal, above = (int(question.weight * sum(side)) for side in zip(*shares, strict=True))
    return CountingLeaves(work, way.lines, way.version, (below, equal, above))


def _may_restart_unpaid(system: System, restarting: list[int]) -> bool:
    """Whether play can stay for ever, unpaid, from the start, in states that lead to restarts."""
    rows = system.rows
    leading = [*restarting, *approach(rows, every_action(rows), restarting)]
    unpaid = {s: [a for a, row in enumerate(rows[s]) if not row.reward] for s in leading}
    trap = closed_part(rows, {state: actions for state, actions in unpaid.items() if actions})
    return system.start.moves.keys() <= trap.keys()


def _decomposed(question: ProofQuestion, version: int, put_in: bool) -> PartsProof:
    """The leaves of rule 8 in a version of the format, with tau ``put_in`` for restarts or not."""
    system = question.system
    alike = [_alike_actions(rows) for rows in system.rows]
    rows = [_merged(some, actions) for some, actions in zip(system.rows, alike, strict=True)]
    choosing = {state for state, some in enumerate(rows) if len(some) > 1}
    if put_in:
        rows = [[_with_tau(row, system.start, question.tau) for row in some] for some in rows]
    lines = []
    starts = [system.start]
    if put_in and len(system.start.moves) == 1:
        (first,) = system.start.moves
        starts = rows[first]
        if len(starts) > 1:
            lines.append(line_of("split", question.in_file[first], alike[first]))
    leaves = []
    for start in starts:
        parts = [_ordered(part) for part in _independent(System(start, rows), choosing)]
        share = Fraction(start.copies, sum(other.copies for other in starts))
        leaves.append(_Leaf(share, start.reward, parts))
        orders = [question.numbers_in_file(part.order) for part in parts]
        lines.append(line_of("parts", put_in, orders))
    return PartsProof(version, lines, leaves)


def _alike_actions(rows: Sequence[Row]) -> list[list[int]]:
    """A state's actions, with those that have the same reward and moves together."""
    check()
    actions = defaultdict(list)
    for action, row in enumerate(rows):
        actions[row_key(row)].append(action)
    return list(actions.values())


def _merged(rows: Sequence[Row], alike: list[list[int]]) -> list[Row]:
    """One row for each list of actions, which weighs as much as they do. A lone row weighs 1."""
    if len(alike) == 1:
        return [rows[0]._replace(copies=1)]
    if len(alike) == len(rows):
        return list(rows)
    weights = [sum(rows[action].copies for action in actions) for actions in alike]
    return [rows[some[0]]._replace(copies=w) for some, w in zip(alike, weights, strict=True)]


def _with_tau(row: Row, start: Row, tau: fmpq) -> Row:
    """The row, with tau put in for the greatest multiple of the start that its moves hold."""
    if not start.moves.keys() <= row.moves.keys():
        return row
    share = min(row.moves[state] / p for state, p in start.moves.items())
    rest = {state: w - share * start.moves.get(state, ZERO) for state, w in row.moves.items()}
    moves = {state: weight for state, weight in rest.items() if weight}
    return Row(row.reward + share * tau, moves, row.stop + share, row.copies)


def _independent(system: System, choosing: set[int]) -> Iterator[System]:
    """Copies of the system that divide its start, and reach no common state of ``choosing``."""
    rows, arrivals = system.rows, system.start.moves
    sets = [set(arrivals)]
    if len(arrivals) > 1:
        import networkx as nx

        live = system.reached(lambda state: list(range(len(rows[state]))))
        targets = choosing.intersection(live)
        leading = {*targets, *approach(rows, live, targets)}
        graph: nx.Graph[int] = nx.Graph()
        graph.add_nodes_from(sorted(leading))
        for state in leading:
            graph.add_edges_from((state, t) for r in rows[state] for t in r.moves if t in leading)
        sets = [arrivals.keys() - leading, *nx.connected_components(graph)]
    for states in sets:
        moves = {state: arrivals[state] for state in sorted(states) if state in arrivals}
        if moves:
            yield System(Row(ZERO, moves, ZERO), rows)


def _ordered(system: System) -> _Part:
    """Order the states that the start reaches. On a cycle, those with no choice come first."""
    rows = system.rows
    order = []
    for component in components(system):
        if len(component) > 1 and math.prod(len(rows[s]) for s in component) > CYCLIC_POLICIES:
            raise OutOfReach
        order += sorted(component, key=lambda state: len(rows[state]) > 1)
    return _Part(order, system.on(order[::-1]))
