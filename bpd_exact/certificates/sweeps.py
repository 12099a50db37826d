"""Leaves that the checker settles by a sweep of its own: ties, paths and independent parts.

Each rule's function tests its hypotheses, finds its hints and estimates the checker's work, in
nodes. A node takes the checker about ten microseconds. Nothing here counts policies.
"""

import contextlib
import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import networkx as nx
from flint import fmpq, fmpz

from bpd_exact.certificates.search import SIGNS, VERDICTS, Tree, line_of
from bpd_exact.engine.methods.frontier.order import narrow_orders, undirected
from bpd_exact.engine.methods.parts.elimination import enumerate_values
from bpd_exact.model.loops import approach, end_components, every_action
from bpd_exact.model.system import END, ZERO, Row, System
from bpd_exact.runtime.deadline import check, giving_up
from bpd_exact.runtime.errors import LimitExceeded
from bpd_exact.solving.elimination import leaving, substituted

FEW_POLICIES = 256  # Up to here a tree is short, and is a second count.
QUICK, SLOW, MOST_WORK = 10**4, 10**6, 10**7  # Nodes. The last fits the checker's default limits.
SHORT_TREE, TRIAL_SECONDS = 100_000, 1  # A tree of so few bytes is better than a slow sweep.
ORDERED_STATES = 3000  # Past this, finding a narrow order takes too long.
CYCLIC_POLICIES = 1 << 12  # In a part with cycles, where little may merge.
PILOT_STEPS = 20_000  # Substitutions, besides some for each action, to find the values of a part.
HALF_SUMS = 1 << 22

Graph: TypeAlias = Mapping[int, set[int]]


class Plan(NamedTuple):
    work: float
    lines: list[str]


def sweep_lines(tree: Tree) -> list[str] | None:
    """A whole tree of such leaves for the tree's threshold, if that is the better proof."""
    if math.prod(map(len, tree.system.rows)) <= FEW_POLICIES or tree.is_leaf():
        return None
    best = Plan(MOST_WORK, [])
    for rule in _parts, _paths, _ties:
        if best.work > QUICK:
            best = min(best, rule(tree) or best)
    if best.lines and best.work > SLOW:
        with contextlib.suppress(LimitExceeded), giving_up(TRIAL_SECONDS, "the tree is slow too"):
            if all(n < SHORT_TREE for n in accumulate(size for size, _ in tree.forecast(0))):
                return None
    return best.lines or None


def _ties(tree: Tree) -> Plan | None:
    """Rule 6, where tau is the best or the worst value."""
    for side, values in tree.extremes_at_tau():
        bound, everything = tree.bounds[side], every_action(tree.system.rows)
        witness, rows = bound.exact(everything, values), bound.system.rows
        vector = [values[state] for state in everything]
        tight = {
            state: [a for a in actions if rows[state][a].finite_value(vector) == values[state]]
            for state, actions in everything.items()
        }
        live = bound.system.reached(tight.__getitem__)
        loops = end_components([[rows[s][a] for a in live.get(s, ())] for s in everything])
        if any(values[state] for loop in loops for state in loop):
            continue
        slack = [state for state in live if len(live[state]) < len(rows[state])]
        risky = {*slack, *approach(rows, live, slack)}
        graph = {s: {t for a in live[s] for t in rows[s][a].moves if t in risky} for s in risky}
        work, order = _narrowest(graph, risky.intersection(tree.system.start.moves))
        hint = {
            "unit": witness.unit,
            "witness": [SIGNS[side] * witness.values[state] for state in everything],
            "order": [tree.live[state] for state in order],
        }
        return Plan(10 * work, [line_of("ties", VERDICTS[side], hint)])  # Its nodes merge less.
    return None


def _paths(tree: Tree) -> Plan | None:
    """Rule 7, for a deterministic model whose steps pay alike."""
    system, gamma = tree.system, tree.gamma
    rows = [(state, row) for state, some in enumerate(system.rows) for row in some]
    if len(system.start.moves) > 1 or any(len(row.moves) > 1 for _, row in rows):
        return None
    moving = {state for state, row in rows if row.reward or row.moves.keys() - {state}}
    graph: dict[int, set[int]] = {state: set() for state in moving}
    pays, exits = set(), set()
    for state, row in rows:
        if state in moving:
            target = min(row.moves, default=-1)
            if target not in moving or (target == state and gamma < 1):
                exits.add(leaving(row, state).reward)
            else:
                pays.add(row.reward)
                graph[state].add(target)
    if len(pays) != 1:
        return None
    (pay,) = pays
    work, order = _narrowest(graph, system.start.moves)
    sweeps = len(exits - {pay / (1 - gamma)} if gamma < 1 else exits)
    bulk = 1 + len(moving) * system.policies.bit_length() / 100_000  # A node holds a polynomial.
    line = line_of("paths", str(pay), [tree.live[state] for state in order])
    return Plan(work * max(sweeps, 1) * bulk, [line])


def _narrowest(graph: Graph, first: Collection[int]) -> tuple[float, list[int]]:
    """The work of a sweep and its order. Each state can be reached from one of the ``first``."""
    if not 1 < len(graph) <= ORDERED_STATES:
        return 1 if len(graph) <= 1 else math.inf, list(graph)
    whole = {**graph, -1: set(first)} if len(first) > 1 else graph
    joined = undirected(whole, ((s, t) for s in whole for t in whole[s]))
    orders = ([s for s in order if s != -1] for order in narrow_orders(joined, whole))
    return min((_nodes(graph, order), order) for order in orders)


def _nodes(graph: Graph, order: Sequence[int]) -> float:
    """A fit to measured sweeps: each edge across the cut counts 1/2, and each of its ends 1/4."""
    check()
    place = {state: i for i, state in enumerate(order)}
    edges = {(place[s], place[t]) for s in graph for t in graph[s] if s != t}
    entered_last = {t: s for s, t in sorted(edges) if t < s}
    entered_first = {t: s for s, t in sorted(edges, reverse=True) if s < t}
    changes = [0.0] * len(order)
    for weight, spans in (
        (1 / 2, {(min(edge), max(edge)) for edge in edges}),
        (1 / 4, entered_last.items()),
        (1 / 4, entered_first.items()),
    ):
        for span in spans:
            changes[min(span)] += weight
            changes[max(span)] -= weight
    return sum(3.0 ** min(width, 99) for width in accumulate(changes))


def _parts(tree: Tree) -> Plan | None:
    """Rule 8, with tau put in for the start wherever that is sound."""
    system, rows = tree.system, tree.system.rows
    if system.endless:
        return None
    first = min(system.start.moves)
    returns = any(first in row.moves for some in rows for row in some)
    put_in = len(system.start.moves) == 1 and (tree.gamma < 1 or not returns)
    cases, lines, work = [system.start], [], 0.0
    if put_in:
        ending = END._replace(reward=tree.tau)
        alike = _alike(rows[first])
        rows = [[substituted(row, first, ending) for row in some] for some in rows]
        cases = [rows[first][actions[0]] for actions in alike]
        lines += [line_of("split", tree.live[first], alike)] * (len(alike) > 1)
    distinct = [[some[actions[0]] for actions in _alike(some)] for some in rows]
    for start in cases:
        orders, spreads = [], []
        for part, states in _independent(System(start, distinct)):
            if not (found := _values(part)):
                return None
            work += found.work * max(len(rows[state]) for state in states)
            orders.append([tree.live[states[i]] for i in found.order])
            spreads.append(found.values)
        if (work := work + _pairing(spreads)) > MOST_WORK:
            return None
        lines.append(line_of("parts", put_in, orders))
    return Plan(work, lines)


def _key(row: Row) -> Hashable:
    return row.reward, frozenset(row.moves.items())


def _alike(rows: Iterable[Row]) -> list[list[int]]:
    """The actions, with those that have the same reward and moves together."""
    groups = defaultdict(list)
    for action, row in enumerate(rows):
        groups[_key(row)].append(action)
    return list(groups.values())


def _independent(system: System) -> Iterator[tuple[System, list[int]]]:
    """Parts that share only states which lead to no choice, each with its states."""
    rows, live = system.rows, system.reached(lambda state: list(range(len(system.rows[state]))))
    choosing = [state for state in live if len(rows[state]) > 1]
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from([*choosing, *approach(rows, live, choosing)])
    graph.add_edges_from([(s, t) for s in graph for r in rows[s] for t in r.moves if t in graph])
    terms = dict(system.start.moves)
    for component in [set(terms) - set(graph), *nx.connected_components(graph)]:
        if moves := {state: terms[state] for state in sorted(component & terms.keys())}:
            part = System(Row(ZERO, moves, ZERO), rows)
            yield part.on(states := part.reachable()), states


class _Values(NamedTuple):
    work: float
    order: list[int]
    values: set[fmpq]


def _values(part: System) -> _Values | None:
    """The values of a part, unless finding them takes too long."""
    rows = part.rows
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(len(rows)))
    graph.add_edges_from(
        (s, t) for s in range(len(rows)) for r in rows[s] for t in r.moves.keys() - {s}
    )
    if not nx.is_directed_acyclic_graph(graph):
        policies = math.prod(map(len, rows))
        if policies * len(rows) ** 2 > MOST_WORK or policies > CYCLIC_POLICIES:
            return None
        spread, order = enumerate_values(part, 2 * CYCLIC_POLICIES), list(graph)
        return _Values(policies * len(rows) ** 2, order, {v for v, _ in spread}) if spread else None
    order = list(nx.topological_sort(graph))
    place = {state: i for i, state in enumerate(order)}
    # What the start may be worth once the states so far are fixed, by the next state that matters.
    waiting: list[dict[Hashable, Row]] = [{} for _ in range(len(order) + 1)]
    waiting[0][None] = part.start
    work, nodes, steps = 0, 1, PILOT_STEPS + 20 * sum(map(len, rows))
    for i, state in enumerate(order):
        check()
        work, nodes = work + nodes * len(part.start.moves), nodes - len(waiting[i])
        if (steps := steps - len(waiting[i]) * len(rows[state])) < 0:
            return None
        for pivot in (leaving(row, state) for row in rows[state]):
            for row in (substituted(start, state, pivot) for start in waiting[i].values()):
                later = waiting[min(map(place.__getitem__, row.moves), default=-1)]
                nodes += later.setdefault(_key(row), row) is row
    return _Values(work, order, {row.reward for row in waiting[-1].values()})


def _pairing(spreads: Sequence[set[fmpq]]) -> float:
    """The work of adding up two halves. Each sum takes about a tenth of a node's time."""
    unit = _denominator(value for values in spreads for value in values)
    spans = [int(((max(values) - min(values)) * unit).p) for values in spreads]
    step, halves, sums = _step(spreads, unit), [(1, 0), (1, 0)], 0
    for values, span in zip(spreads, spans, strict=True):
        (size, reach), other = sorted(halves)
        sums += size * len(values)
        halves = [(min(size * len(values), (reach + span) // step + 1), reach + span), other]
        if halves[0][0] * (1 + unit.bit_length() // 256) > HALF_SUMS:
            return math.inf
    return sums / 10


def _step(spreads: Sequence[set[fmpq]], unit: int) -> int:
    """The gcd of the gaps within each set, times ``unit``. Scaling first would make it slow."""
    gaps = [value - low for values in spreads for low in [min(values)] for value in values]
    return math.gcd(*(int(gap.p) for gap in gaps)) * (unit // _denominator(gaps)) or 1


def _denominator(values: Iterable[fmpq]) -> int:
    """The least common one, which for values of loops can have a million digits."""
    unit = fmpz(1)
    for value in values:
        check()
        unit *= value.q // value.q.gcd(unit)
    return int(unit)
