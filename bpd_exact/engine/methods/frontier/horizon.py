"""The sweep of paths under a stationary horizon, where a path that is too long is a cycle."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flint import fmpq

from bpd_exact.engine.interface import FEW_POLICIES, Method, Question, Wanted
from bpd_exact.engine.members import Members
from bpd_exact.engine.methods.frontier.lengths import LONGEST, Edge, Lengths
from bpd_exact.engine.methods.frontier.paths import PathSweep
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import END, ONE, ZERO, Row, System, SystemValue
from bpd_exact.runtime.deadline import check

MOST_WORK = 10**6  # Steps times states, in working out what the ends are worth.


class HorizonPaths(PathSweep):
    id = "horizon-path-sweep"

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        if (coupled := question.coupled) and (lengths := horizon_lengths(coupled)):
            sweep = cls(Question(weighted(coupled), question.memory), thresholds, lengths)
            largest, clearing = sweep._largest, sweep._clearing
            if sweep.links is not None and sweep.fits(largest, question.memory, clearing):
                yield sweep

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        if wanted.weights.distinct <= FEW_POLICIES:
            return None
        coupled = question.coupled
        lengths = horizon_lengths(coupled) if coupled else None
        if not coupled or not lengths:
            return None
        by_states = Question(weighted(coupled), question.memory)
        sweep = cls(by_states, wanted.thresholds, lengths, directed=True)
        return sweep._traced(wanted, coupled.choice_of.__getitem__, question.memory)


def weighted(coupled: Coupled) -> System:
    """The relaxed system with the weights as its copies, where each choice is one state's."""
    rows = list(coupled.relaxed.rows)
    for (state,), weights in zip(coupled.members, coupled.weights, strict=True):
        rows[state] = [r._replace(copies=w) for r, w in zip(rows[state], weights, strict=True)]
    return replace(coupled.relaxed, rows=rows)


def horizon_lengths(coupled: Coupled) -> Lengths | None:
    """For a deterministic space with no groups, whose steps pay alike while a choice lies ahead.

    An exit is a row that leads to no further choice. What follows it is worth some number for each
    count of steps that are left.
    """
    system, horizon = coupled.relaxed, coupled.horizon
    every = [system.start, *(row for rows in system.rows for row in rows)]
    alone = all(len(states) == 1 for states in coupled.members)
    if not (horizon and alone and all(len(row.moves) <= 1 for row in every)):
        return None
    (first,), ahead = system.start.moves, _before_choices(coupled)
    if first not in ahead or len(ahead) > LONGEST or any(coupled.final[s] for s in ahead):
        return None
    kinds: dict[tuple[fmpq, int | None], int] = {}
    edges, exits, ends, steps = list[Edge](), list[Edge](), list[Row](), list[Row]()
    for state in sorted(ahead):
        weights = coupled.weights[coupled.choice_of[state]]
        for pick, (row, weight) in enumerate(zip(system.rows[state], weights, strict=True)):
            head = min(row.moves, default=None)
            if head is not None and head in ahead:
                steps.append(row)
                edges += [Edge(state, head, 1, weight, (pick,))] * (head not in (state, first))
            else:
                kind = kinds.setdefault((row.reward, head), len(kinds))
                ends += [row] * (kind == len(ends))
                exits.append(Edge(state, kind, 0, weight, (pick,)))
    step = steps[0] if steps else END
    work = horizon * (len(system.rows) - len(ahead) + len(ends))
    if any(row.reward != step.reward for row in steps) or work > MOST_WORK:
        return None
    if len(kinds) * len(ahead) > 25 * LONGEST:
        return None
    return Lengths(first, edges, exits, *_values(coupled, horizon, ahead, step, ends))


def _before_choices(coupled: Coupled) -> set[int]:
    """The states from which one with several rows can be reached."""
    rows = coupled.relaxed.rows
    sources: list[list[int]] = [[] for _ in rows]
    for state, some in enumerate(rows):
        for head in {head for row in some for head in row.moves}:
            sources[head].append(state)
    order = [state for state, some in enumerate(rows) if len(some) > 1]
    found = set(order)
    for state in order:
        order += set(sources[state]) - found
        found.update(sources[state])
    return found


def _values(
    coupled: Coupled, horizon: int, ahead: set[int], step: Row, ends: Sequence[Row]
) -> tuple[list[list[SystemValue]], SystemValue]:
    """The value of each end after each number of steps, and that of never taking one in time."""
    rows, later = coupled.relaxed.rows, list(coupled.final)
    past = [state for state in range(len(rows)) if state not in ahead]
    worth: dict[int, list[fmpq]] = {}  # Of the ends, by the steps that were taken before.
    for taken in reversed(range(horizon)):
        check()
        if taken < len(ahead):
            worth[taken] = [row.finite_value(later) for row in ends]
        for state, value in [(state, rows[state][0].finite_value(later)) for state in past]:
            later[state] = value
    columns: list[list[SystemValue]] = [[] for _ in ends]
    paid, discount = ZERO, ONE
    for taken in range(horizon):
        check()
        for column, value in zip(columns, worth.get(taken, ()), strict=False):
            column.append(paid + discount * value)
        paid, discount = paid + discount * step.reward, discount * (1 - step.stop)
    return [column + [paid] * (len(ahead) - len(column)) for column in columns], paid
