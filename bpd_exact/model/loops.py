"""Graph analysis for gamma = 1: where a policy can stay for ever, and how to get somewhere."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from bpd_exact.model.system import Row

Actions: TypeAlias = dict[int, list[int]]
"""Some states, each with some of its actions."""


def end_components(
    rows: Sequence[Sequence[Row]], allowed: Callable[[Row], bool] = lambda row: True
) -> list[Actions]:
    """The maximal sets of states and allowed actions in which play can circulate for ever."""
    lasting: Actions = {}
    for state, own in enumerate(rows):
        actions = [action for action, row in enumerate(own) if not row.stop and allowed(row)]
        if actions:
            lasting[state] = actions
    if not lasting:
        return []
    import networkx as nx

    found, candidates = [], [lasting]
    while candidates:
        candidate = closed_part(rows, candidates.pop())
        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_edges_from(
            (s, t) for s, actions in candidate.items() for a in actions for t in rows[s][a].moves
        )
        parts = list(nx.strongly_connected_components(graph))
        if len(parts) == 1:
            found.append(candidate)
        else:
            candidates += ({s: candidate[s] for s in sorted(part)} for part in parts)
    return found


def closed_part(rows: Sequence[Sequence[Row]], actions: Actions) -> Actions:
    """The largest part of ``actions`` from which no move leads outside that part."""
    kept = {state: set(some) for state, some in actions.items()}
    entering = _entering(rows, actions)
    outside = [state for state in entering if state not in kept]
    for target in outside:
        for state, action in entering[target]:
            if state in kept:
                kept[state].discard(action)
                if not kept[state]:
                    del kept[state]
                    outside.append(state)
    return {state: sorted(some) for state, some in kept.items()}


def approach(
    rows: Sequence[Sequence[Row]], actions: Actions, targets: Collection[int]
) -> dict[int, int]:
    """For each other state that ``actions`` can lead to a target, an action that may get nearer."""
    entering = _entering(rows, actions)
    picks: dict[int, int] = {}
    queue, seen = list(targets), set(targets)
    for target in queue:
        for state, action in entering[target]:
            if state not in seen:
                seen.add(state)
                picks[state] = action
                queue.append(state)
    return picks


def every_action(rows: Sequence[Sequence[Row]]) -> Actions:
    """Every state, with all its actions."""
    return {state: list(range(len(choices))) for state, choices in enumerate(rows)}


def paying_loops(rows: Sequence[Sequence[Row]]) -> dict[int, tuple[int, int]]:
    """For each sign that occurs, a state and action whose reward can be repeated for ever."""
    if not any(row.reward and not row.stop for choices in rows for row in choices):
        return {}
    examples: dict[int, tuple[int, int]] = {}
    for component in end_components(rows):
        for state, actions in component.items():
            for action in actions:
                reward = rows[state][action].reward
                if reward:
                    examples.setdefault(1 if reward > 0 else -1, (state, action))
    return examples


def _entering(
    rows: Sequence[Sequence[Row]], actions: Mapping[int, Iterable[int]]
) -> dict[int, list[tuple[int, int]]]:
    """For each state, the states and actions among these that can move there."""
    entering = defaultdict(list)
    for state, some in actions.items():
        for action in some:
            for target in rows[state][action].moves:
                entering[target].append((state, action))
    return entering
