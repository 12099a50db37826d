"""A part as a chain of segments between cut states. docs/internals/cuts.md has the mathematics.

Values here are *regrets*, the best value less a policy's, in units of the threshold's regret. So no
number is negative, and a policy is good when its regret is below 1.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from flint import fmpq

from bpd_exact.engine.interface import Question
from bpd_exact.engine.methods.cuts.substitution import Case, cases, substitutable
from bpd_exact.engine.methods.parts.graph import independent_parts
from bpd_exact.model.loops import end_components
from bpd_exact.model.system import ONE, ZERO, Row, System
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.elimination import leaving, substituted

STAGE_POLICIES, ALL_POLICIES = 1 << 10, 1 << 15  # Distinct ones, in a stage and in all of a part's.
STAGE_STATES = 24
GREATEST = fmpq(2**200)  # Of a row's regret.
NEAR, FAR = -1, -2  # Stand for the states on each side of a stage. NEAR is also the start.


class Segment(NamedTuple):
    """What some states do under one policy. Entries are rationals, or arrays of floats.

    If leaving them on the near side is worth x, and on the far side y, then entering from the near
    side is worth paid + back x + on y, and from the far side far_paid + through x + far_back y.
    """

    paid: Any = ZERO
    back: Any = ZERO
    on: Any = ONE
    far_paid: Any = ZERO
    through: Any = ONE
    far_back: Any = ZERO


Stage: TypeAlias = list[tuple[Segment, int]]
"""The segment of each distinct policy of the states between two cuts, with its copies."""

Chain: TypeAlias = list[Stage]


class Split(NamedTuple):
    """One case: a policy's regret is the sum of what it is ``paid`` in each chain."""

    chains: list[Chain]  # From the fewest policies to the most.
    policies: int  # With their copies.


def joined(near: Segment, far: Segment) -> Segment:
    """Redheffer's star product. Each entry rises with every entry of both segments."""
    staying = 1 / (1 - near.far_back * far.back)
    on, through = near.on * staying, far.through * staying
    return Segment(
        near.paid + on * (far.paid + far.back * near.far_paid),
        near.back + on * (far.back * near.through),
        on * far.on,
        far.far_paid + through * (near.far_paid + near.far_back * far.paid),
        through * near.through,
        far.far_back + through * (near.far_back * far.on),
    )


def policies(chain: Sequence[Stage]) -> int:
    """The distinct ones, whatever their copies."""
    return math.prod(map(len, chain))


def splits_at(question: Question, tau: fmpq) -> list[Split] | None:
    """The cases of a threshold below the best value, if every part is a chain."""
    system = question.system
    if not system.rows or end_components(system.rows) or not _has_cuts(system):
        return None
    best = [value for value in question.best.values if value is not None]
    regrets, limit = system.shaped(best).negated(), system.start.finite_value(best) - tau
    if limit <= 0 or any(row.reward > GREATEST * limit for rows in regrets.rows for row in rows):
        return None
    splits = []
    for case in cases(regrets, limit) if substitutable(system) else [Case(regrets, limit, 1)]:
        chains = [[[(Segment(case.system.start.reward / case.tau), 1)]]]
        for part in independent_parts(case.system):
            if not (chain := _chain(part, case.tau)):
                return None
            chains.append(chain)
        splits.append(Split(sorted(chains, key=policies), case.factor * case.system.policies))
    return splits


def _has_cuts(system: System) -> bool:
    """A look at the graph alone, before any solve: no block may be too large for a stage."""
    import networkx as nx

    edges = ((s, t) for s, rows in enumerate(system.rows) for row in rows for t in row.moves)
    graph: nx.Graph[int] = nx.Graph(edges)
    if len(system.start.moves) == 1:
        graph.remove_nodes_from(system.start.moves)
    blocks = nx.biconnected_components(graph)
    return max(map(len, blocks), default=0) <= STAGE_STATES


def _chain(part: System, unit: fmpq) -> Chain | None:
    stages = _stages(part)
    sizes = [math.prod(len(part.rows[state]) for state in states) for states, _ in stages]
    crowded = max(len(states) for states, _ in stages) > STAGE_STATES
    if crowded or max(sizes) > STAGE_POLICIES or sum(sizes) > ALL_POLICIES:
        return None
    chain: Chain = []
    for (states, _), (beyond, returning) in itertools.pairwise([*stages, ([FAR], {})]):
        inside = set(states)

        def seen(row: Row, inside: set[int] = inside, far: int = beyond[0]) -> Row:
            moves: dict[int, fmpq] = {}
            for target, weight in row.moves.items():
                place = target if target in inside else FAR if target == far else NEAR
                moves[place] = moves.get(place, ZERO) + weight
            return row._replace(reward=row.reward / unit, moves=moves)

        entry = Row(ZERO, {states[0]: ONE}, ZERO) if chain else part.start
        rows = {state: list(map(seen, part.rows[state])) for state in states}
        chain.append(list(_segments(rows, seen(entry), Row(ZERO, returning, ZERO), 1)))
    return chain


def _stages(part: System) -> list[tuple[list[int], Mapping[int, fmpq]]]:
    """Each stage's states, its cut first, and how that cut's moves to the last stage are shared.

    In the undirected graph, a cut dominates the states beyond it. The chain follows the heaviest
    branch, and passes over a cut whose actions differ in that sharing.
    """
    import networkx as nx

    graph: nx.Graph[int] = nx.Graph((NEAR, target) for target in part.start.moves)
    graph.add_edges_from((s, t) for s, rows in enumerate(part.rows) for r in rows for t in r.moves)
    above = nx.immediate_dominators(graph.to_directed(as_view=True), NEAR)
    tree = nx.DiGraph((cut, state) for state, cut in above.items() if state != NEAR)
    weight: dict[int, float] = {}
    for state in nx.dfs_postorder_nodes(tree, NEAR):
        own = math.log(len(part.rows[state])) if state != NEAR else 0
        weight[state] = own + sum(weight[other] for other in tree[state])
    stages: list[tuple[list[int], Mapping[int, fmpq]]] = [([], {})]
    cut = NEAR
    while branches := sorted(tree[cut], key=lambda state: (weight[state], state)):
        check()
        *others, cut = branches
        states = stages[-1][0]
        if len(states) > STAGE_STATES:
            break
        states += (state for other in others for state in nx.dfs_preorder_nodes(tree, other))
        back = [{t: w for t, w in row.moves.items() if t in states} for row in part.rows[cut]]
        shares = [{t: w / sum(b.values()) for t, w in b.items()} for b in back if b] or [{}]
        if all(share == shares[0] for share in shares):
            stages.append(([cut], shares[0]))
        else:
            states.append(cut)
    return stages


def _segments(
    rows: Mapping[int, Sequence[Row]], near: Row, far: Row, copies: int
) -> Iterator[tuple[Segment, int]]:
    """Eliminate the states under each policy, from the rows that enter on the two sides."""
    check()
    if not rows:
        ends = ((r.reward, r.moves.get(NEAR, ZERO), r.moves.get(FAR, ZERO)) for r in (near, far))
        yield Segment(*itertools.chain(*ends)), copies
        return
    (state, actions), *others = rows.items()
    for pivot in (leaving(row, state) for row in actions):
        rest = {s: [substituted(row, state, pivot) for row in some] for s, some in others}
        near_side, far_side = (substituted(row, state, pivot) for row in (near, far))
        yield from _segments(rest, near_side, far_side, copies * pivot.copies)
