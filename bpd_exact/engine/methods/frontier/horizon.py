"""The sweep of paths under a stationary horizon, where a path that is too long is a cycle."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from flint import fmpq

from bpd_exact.engine.interface import FEW_POLICIES, Method, Question, Wanted
from bpd_exact.engine.members import Members
from bpd_exact.engine.methods.frontier.lengths import LONGEST, MOST_VALUES, Lengths, PathEdge
from bpd_exact.engine.methods.frontier.paths import PathSweep
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.loops import approach, every_action
from bpd_exact.model.system import END, ONE, ZERO, Row, System, SystemValue
from bpd_exact.runtime.deadline import check

MOST_WORK = 10**6  # Steps times states, in working out what the ends are worth.


class HorizonPaths(PathSweep):
    """``PathSweep``, on the paths that end within the horizon."""

    id = "horizon-path-sweep"

    @classmethod
    def offers(cls, question: Question, thresholds: Sequence[fmpq]) -> Iterator[Method]:
        coupled = question.coupled
        lengths = horizon_lengths(coupled) if coupled else None
        if coupled and lengths:
            by_states = Question(_weighted(coupled), question.memory)
            yield from cls._offers_of(by_states, thresholds, lengths)

    @classmethod
    def possible_values(cls, question: Question) -> list[fmpq] | None:
        lengths = horizon_lengths(question.coupled) if question.coupled else None
        return lengths.finite_values() if lengths else None

    @classmethod
    def members(cls, question: Question, wanted: Wanted) -> Members | None:
        if wanted.weights.distinct <= FEW_POLICIES:
            return None
        coupled = question.coupled
        lengths = horizon_lengths(coupled) if coupled else None
        if not coupled or not lengths:
            return None
        by_states = Question(_weighted(coupled), question.memory)
        return cls._members_of(by_states, wanted, lengths, coupled.choice_of.__getitem__)


def _weighted(coupled: Coupled) -> System:
    """The relaxed system with the weights as its copies, where each choice is one state's."""
    rows = list(coupled.relaxed.rows)
    for (state,), weights in zip(coupled.members, coupled.weights, strict=True):
        rows[state] = [r._replace(copies=w) for r, w in zip(rows[state], weights, strict=True)]
    return replace(coupled.relaxed, rows=rows)


def horizon_lengths(coupled: Coupled) -> Lengths | None:
    """The paths of a deterministic space with no groups, if its steps pay alike.

    Only steps with a choice ahead of them need do so. An exit is a row that leads to no further
    choice, and what follows it is worth some number for each count of steps that are left.
    """
    system, horizon = coupled.relaxed, coupled.horizon
    grouped = any(len(states) > 1 for states in coupled.members)
    if not horizon or grouped or not coupled.one_path:
        return None
    (first,) = system.start.moves
    choosing = _before_choices(system)
    if first not in choosing or len(choosing) > LONGEST or any(coupled.final[s] for s in choosing):
        return None

    edges: list[PathEdge] = []
    exits: list[PathEdge] = []
    steps: list[Row] = []
    ends: list[Row] = []  # One row of each kind of exit.
    kinds: dict[tuple[fmpq, int | None], int] = {}  # By the reward and the next state.
    for state in sorted(choosing):
        weights = coupled.weights[coupled.choice_of[state]]
        for pick, (row, weight) in enumerate(zip(system.rows[state], weights, strict=True)):
            head = min(row.moves, default=None)
            if head is not None and head in choosing:
                steps.append(row)
                if head not in (state, first):  # Otherwise it closes a cycle at once.
                    edges.append(PathEdge(state, head, 1, weight, (pick,)))
                continue
            if (row.reward, head) not in kinds:
                kinds[row.reward, head] = len(ends)
                ends.append(row)
            exits.append(PathEdge(state, kinds[row.reward, head], 0, weight, (pick,)))
    step = steps[0] if steps else END
    if any(row.reward != step.reward for row in steps):
        return None
    work = horizon * (len(system.rows) - len(choosing) + len(ends))
    if work > MOST_WORK or len(ends) * len(choosing) > MOST_VALUES:
        return None
    values, cycling = _values(coupled, horizon, choosing, step, ends)
    return Lengths(first, edges, exits, values, cycling)


def _before_choices(system: System) -> set[int]:
    """The states from which one with several rows can be reached."""
    choosing = [state for state, rows in enumerate(system.rows) if len(rows) > 1]
    return {*choosing, *approach(system.rows, every_action(system.rows), choosing)}


def _values(
    coupled: Coupled, horizon: int, choosing: set[int], step: Row, ends: Sequence[Row]
) -> tuple[list[list[SystemValue]], SystemValue]:
    """The value of each end after each number of steps, and that of never taking one in time."""
    rows, later = coupled.relaxed.rows, list(coupled.final)
    others = [state for state in range(len(rows)) if state not in choosing]
    end_values: dict[int, list[fmpq]] = {}  # By the number of steps that were taken before.
    for taken in reversed(range(horizon)):
        check()
        if taken < len(choosing):
            end_values[taken] = [row.finite_value(later) for row in ends]
        earlier = {state: rows[state][0].finite_value(later) for state in others}
        for state, value in earlier.items():
            later[state] = value

    columns: list[list[SystemValue]] = [[] for _ in ends]
    paid, discount = ZERO, ONE
    for taken in range(horizon):
        check()
        if taken in end_values:
            for column, value in zip(columns, end_values[taken], strict=True):
                column.append(paid + discount * value)
        paid += discount * step.reward
        discount *= 1 - step.stop
    for column in columns:  # A path that the horizon cuts short is worth the same as a cycle.
        column += [paid] * (len(choosing) - len(column))
    return columns, paid
