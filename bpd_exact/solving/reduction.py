"""Shrink a system without changing how many policies have each value."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bpd_exact.model.coupled import Coupled, within
from bpd_exact.model.loops import paying_loops
from bpd_exact.model.system import END, ZERO, Row, System
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.elimination import eliminate, leaving

# Elimination can fill a large sparse system with long numbers. It ends after this many operations
# on machine words, about a second's worth, and the remaining states stay as they are.
ELIMINATION_WORK = 1_000_000


class Reduced(NamedTuple):
    """A smaller system with the same values, and how it maps to the original."""

    system: System
    states: list[int]  # The original number of each state.
    actions: list[list[tuple[int, ...]]]  # The original actions that each row stands for.
    factor: int  # The original policies for each policy of the reduced system.


def reduce(system: System) -> Reduced:
    """Drop unreachable states, merge identical actions, and eliminate states with one action.

    States come out nearest to the start first. No row moves to its own state, except the row of
    an endless paying loop, which moves nowhere else.
    """
    start = len(system.rows)  # The start takes part as one more state, which is never eliminated.
    rows: dict[int, Sequence[Row]] = {start: [system.start]}
    actions: dict[int, list[tuple[int, ...]]] = {start: [()]}
    for state in system.reachable():
        check()
        numbers: list[tuple[int, ...]] = [(action,) for action in range(len(system.rows[state]))]
        rows[state], actions[state] = _merged(state, system.rows[state], numbers)
    work = 0
    for _, pivot, sources in eliminate(rows, kept=start):
        for source in sources:
            if pivot.moves:
                work += len(rows[source]) * _words(pivot)
            rows[source], actions[source] = _merged(source, rows[source], actions[source])
        if work >= ELIMINATION_WORK:
            break

    whole = System(rows[start][0], [rows.get(state, ()) for state in range(start)])
    states = whole.reachable()
    small = whole.on(states)
    endless = sum(paying_loops(small.rows)) if system.endless else 0
    small = System(small.start, small.rows, endless)
    return Reduced(small, states, [actions[s] for s in states], system.policies // small.policies)


def reduce_coupled(coupled: Coupled) -> tuple[Coupled, Reduced]:
    """Drop the states that cannot matter, and merge picks that do the same in all members.

    The second result is in terms of the choices alone, as ``choices_only`` gives them.
    """
    relaxed, horizon = coupled.relaxed, coupled.horizon
    states = within(relaxed, horizon)
    acting = set(coupled.acting(relaxed))
    number = {state: i for i, state in enumerate(states)}
    rows = [some if state in acting else [END] for state, some in enumerate(relaxed.rows)]
    choices = coupled.choices_at(state for state in states if state in acting)
    members, weights, actions = [], [], []
    for choice in choices:
        check()
        live = [state for state in coupled.members[choice] if state in acting]
        alike: dict[object, list[int]] = {}  # Picks, by what they do in every live member.
        for pick, taken in enumerate(zip(*(rows[state] for state in live), strict=True)):
            effect = tuple((row.reward, frozenset(row.moves.items())) for row in taken)
            alike.setdefault(effect, []).append(pick)
        merged = list(map(tuple, alike.values()))
        for state in live:
            rows[state] = [rows[state][picks[0]] for picks in merged]
        members.append([number[state] for state in live])
        weights.append([sum(coupled.weights[choice][pick] for pick in picks) for picks in merged])
        actions.append(merged)
    system = System(relaxed.start, rows, relaxed.endless).on(states)
    final = [coupled.final[state] for state in states]
    small = Coupled(system, members, weights, horizon, final, coupled.layered)
    outline = small.choices_only()
    factor = coupled.choices_only().policies // outline.policies
    return small, Reduced(outline, choices, actions, factor)


def coupled_parts(coupled: Coupled) -> list[tuple[Coupled, list[int]]]:
    """Spaces that share no state and no choice, and whose values add up to that of the whole.

    Each comes with the numbers that its choices have in the whole. Under a horizon, or if nothing
    comes apart, there is one part. Choices that no part has do not matter.
    """
    whole = [(coupled, list(range(len(coupled.weights))))]
    if coupled.horizon is not None:
        return whole
    relaxed, start = coupled.relaxed, len(coupled.relaxed.rows)
    rows: dict[int, Sequence[Row]] = {start: [relaxed.start]}
    for state, some in enumerate(relaxed.rows):
        rows[state] = [leaving(row, state) for row in some]
    work = 0
    for _, pivot, sources in eliminate(rows, kept=start):
        work += len(sources) * _words(pivot)
        if work >= ELIMINATION_WORK:
            return whole
    (first,) = rows.pop(start)
    components = _components(coupled, rows)
    if len(components) < 2:
        return whole

    remaining = [rows.get(state, ()) for state in range(start)]
    parts: list[tuple[Coupled, list[int]]] = []
    for states in components:
        number = {state: i for i, state in enumerate(states)}
        moves = {state: first.moves[state] for state in states if state in first.moves}
        reward = ZERO if parts else first.reward
        own_start = Row(reward, moves, 1 - sum(moves.values(), ZERO))
        system = System(own_start, remaining, relaxed.endless).on(states)
        choices = sorted({coupled.choice_of[state] for state in states if len(rows[state]) > 1})
        members = [[number[state] for state in coupled.members[choice]] for choice in choices]
        weights = [coupled.weights[choice] for choice in choices]
        parts.append((Coupled(system, members, weights, None, [ZERO] * len(states)), choices))
    return parts


def _components(coupled: Coupled, rows: Mapping[int, Sequence[Row]]) -> list[list[int]]:
    """The sets of these states that moves, or choices with several picks, hold together."""
    import networkx as nx

    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(rows)
    for state, some in rows.items():
        graph.add_edges_from((state, target) for row in some for target in row.moves)
        if len(some) > 1:
            graph.add_edge(state, coupled.members[coupled.choice_of[state]][0])
    return [sorted(component) for component in nx.connected_components(graph)]


def _merged(
    state: int, rows: Sequence[Row], actions: list[tuple[int, ...]]
) -> tuple[list[Row], list[tuple[int, ...]]]:
    """A state's rows with their self-loops divided out and equal ones merged, and their actions."""
    kept: list[Row] = []
    groups: list[tuple[int, ...]] = []
    alike: dict[object, list[int]] = {}
    for row, group in zip((leaving(row, state) for row in rows), actions, strict=True):
        candidates = alike.setdefault((row.reward.p, frozenset(row.moves)), [])
        for i in candidates:
            if kept[i].reward == row.reward and kept[i].moves == row.moves:
                kept[i] = kept[i]._replace(copies=kept[i].copies + row.copies)
                groups[i] += group
                break
        else:
            candidates.append(len(kept))
            kept.append(row)
            groups.append(group)
    return kept, groups


def _words(row: Row) -> int:
    """Roughly the cost of substituting this row into another."""
    return sum(1 + number.height_bits() // 256 for number in (row.reward, *row.moves.values()))
