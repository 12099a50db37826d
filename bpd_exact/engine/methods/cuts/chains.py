"""Find the cuts of a part, and the exact segments of the stages between them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.methods.cuts.segments import Chain, Segment
from bpd_exact.model.system import ONE, ZERO, Row, System
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.elimination import leaving, substituted

STAGE_POLICIES, ALL_POLICIES = 1 << 10, 1 << 15  # Distinct ones, in a stage and in all of a part's.
STAGE_STATES = 24  # The most states in a stage.
NEAR, FAR = -1, -2  # Stand for the states on each side of a stage. NEAR is also the start.


class _Stretch(NamedTuple):
    """The states of one stage, with its cut first.

    ``returning`` says how the cut's moves to the stage before are shared among that one's states.
    """

    states: list[int]
    returning: Mapping[int, fmpq]


def has_cuts(system: System) -> bool:
    """Whether each biconnected component of the graph is small enough for a stage.

    This needs no solve. A single start state is left out, as the threshold is put in for it.
    """
    import networkx as nx

    graph: nx.Graph[int] = nx.Graph(_edges(system))
    if len(system.start.moves) == 1:
        graph.remove_nodes_from(system.start.moves)
    return max(map(len, nx.biconnected_components(graph)), default=0) <= STAGE_STATES


def chain_of(part: System, unit: fmpq) -> Chain | None:
    """A connected system as a chain, with rewards in this unit, or None if a stage is too large."""
    stretches = _stretches(part)
    sizes = [math.prod(len(part.rows[state]) for state in each.states) for each in stretches]
    crowded = max(len(each.states) for each in stretches) > STAGE_STATES
    if crowded or max(sizes) > STAGE_POLICIES or sum(sizes) > ALL_POLICIES:
        return None
    chain: Chain = []
    following = [*stretches[1:], _Stretch([FAR], {})]
    for (states, _), beyond in zip(stretches, following, strict=True):
        places = {state: state for state in states} | {beyond.states[0]: FAR}
        entry = Row(ZERO, {states[0]: ONE}, ZERO) if chain else part.start
        from_near = _within_stage(entry, places, unit)
        from_far = Row(ZERO, beyond.returning, ZERO)
        rows = {s: [_within_stage(row, places, unit) for row in part.rows[s]] for s in states}
        chain.append(list(_segments(rows, from_near, from_far, 1)))
    return chain


def _edges(system: System) -> Iterator[tuple[int, int]]:
    for state, rows in enumerate(system.rows):
        for row in rows:
            for target in row.moves:
                yield state, target


def _within_stage(row: Row, places: Mapping[int, int], unit: fmpq) -> Row:
    """The row with each move sent to its target's place, which is NEAR unless one is given."""
    moves: dict[int, fmpq] = {}
    for target, weight in row.moves.items():
        place = places.get(target, NEAR)
        moves[place] = moves.get(place, ZERO) + weight
    return row._replace(reward=row.reward / unit, moves=moves)


def _stretches(part: System) -> list[_Stretch]:
    """The stages of a connected system. It ends early at one that has too many states.

    In the undirected graph, a cut dominates the states beyond it. The chain follows the branch
    with the most policies, and the others join the stage that they hang from.
    """
    import networkx as nx

    graph: nx.Graph[int] = nx.Graph((NEAR, target) for target in part.start.moves)
    graph.add_edges_from(_edges(part))
    dominators = nx.immediate_dominators(graph.to_directed(as_view=True), NEAR)
    tree = nx.DiGraph((cut, state) for state, cut in dominators.items() if state != NEAR)
    log_policies: dict[int, float] = {}  # Of a state and all that it dominates.
    for state in nx.dfs_postorder_nodes(tree, NEAR):
        own = 0 if state == NEAR else math.log(len(part.rows[state]))
        log_policies[state] = own + sum(log_policies[other] for other in tree[state])

    stretches = [_Stretch([], {})]
    cut = NEAR
    while tree[cut] and len(stretches[-1].states) <= STAGE_STATES:
        check()
        *side_branches, cut = sorted(tree[cut], key=lambda state: (log_policies[state], state))
        states = stretches[-1].states
        for branch in side_branches:
            states += nx.dfs_preorder_nodes(tree, branch)
        returning = _shared_return(part.rows[cut], states)
        if returning is None:
            states.append(cut)
        else:
            stretches.append(_Stretch([cut], returning))
    return stretches


def _shared_return(rows: Sequence[Row], states: Sequence[int]) -> Mapping[int, fmpq] | None:
    """How the rows that move to these states share their moves among them, if they all agree."""
    shares = []
    for row in rows:
        back = {target: weight for target, weight in row.moves.items() if target in states}
        if back:
            total = sum(back.values())
            shares.append({target: weight / total for target, weight in back.items()})
    if any(share != shares[0] for share in shares):
        return None
    return shares[0] if shares else {}


def _segments(
    rows: Mapping[int, Sequence[Row]], from_near: Row, from_far: Row, copies: int
) -> Iterator[tuple[Segment, int]]:
    """Under each policy, eliminate a stage's states from the rows that enter on its two sides."""
    check()
    if not rows:
        yield Segment(*_entries(from_near), *_entries(from_far)), copies
        return
    (state, actions), *others = rows.items()
    for action in actions:
        pivot = leaving(action, state)
        rest = {s: [substituted(row, state, pivot) for row in some] for s, some in others}
        near = substituted(from_near, state, pivot)
        far = substituted(from_far, state, pivot)
        yield from _segments(rest, near, far, copies * pivot.copies)


def _entries(row: Row) -> tuple[fmpq, fmpq, fmpq]:
    return row.reward, row.moves.get(NEAR, ZERO), row.moves.get(FAR, ZERO)
