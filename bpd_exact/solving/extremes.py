"""The best and the worst value: exact where that is quick, otherwise enclosed."""

import math
from collections import Counter, deque
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

from bpd_exact.model.coupled import Coupled
from bpd_exact.model.mdp import MDP
from bpd_exact.model.numbering import named, numbered_whole, system_of
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.model.transformations import at_step
from bpd_exact.numbers.numerals import brief_text
from bpd_exact.numbers.rationals import Value, from_flint
from bpd_exact.numbers.rounding import outwards
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import check, stage
from bpd_exact.solving.acyclic import backward_work
from bpd_exact.solving.completion import EXACT_WORK, Optimum, any_bounds, optimum
from bpd_exact.solving.coupled_optimum import improving
from bpd_exact.solving.steps import timed_optimum

# Exact values grow longer with the states, and slow to find with those that have a random move.
QUICK_STATES, QUICK_RANDOM_STATES = 10_000, 500
QUICK_BACKWARDS = 3 * 10**8  # The most ``backward_work`` of an acyclic model that is quick.
QUICK_SEARCH = 10**7  # A few seconds, under groups or a horizon.
QUICK_STEPS = 2 * 10**6  # Moves times the horizon, for one exact value.


@dataclass(frozen=True, repr=False)
class Extreme:
    """Proved ``bounds`` on the best or worst value, which also hold for that of ``policy``.

    The policy names the choices of its space: states, groups, or either at a step.
    """

    bounds: tuple[Value, Value]
    policy: dict[str, str]

    @property
    def value(self) -> Value | None:
        """The exact value, or None if the bounds differ."""
        return self.bounds[0] if self.bounds[0] == self.bounds[1] else None

    def __repr__(self) -> str:
        low, high = map(brief_text, self.bounds)
        if self.value is not None:
            return f"<Extreme: {low} (exact)>"
        return f"<Extreme: from {low} to {high} (proved bounds)>"


def solves_quickly(mdp: MDP) -> bool:
    """Whether the exact best and worst values take at most a few seconds."""
    random = (any(len(mdp.outcomes(s, a)) > 1 for a in mdp.actions(s)) for s in mdp.states)
    small = mdp.size <= QUICK_STATES and sum(random) <= QUICK_RANDOM_STATES
    if small and exact_work(mdp) <= EXACT_WORK:
        return True
    return backward_work(system_of(mdp)) <= QUICK_BACKWARDS


def exact_work(mdp: MDP) -> int:
    """The number of transitions, times the bits that the probabilities may give to a value."""
    bits: Counter[str] = Counter()
    transitions = 0
    for state, _, _, probability, _ in mdp.transitions():
        bits[state] = max(bits[state], probability.denominator.bit_length() - 1)
        transitions += 1
    return transitions * bits.total()


def extreme(model: Model, which: str) -> Extreme:
    """The ``"worst"`` value or the ``"best"``: exact if that is quick, and otherwise enclosed."""
    space = space_of(model)
    best = which == "best"
    with stage(f"finding the {which} value"):
        if _solved_by_steps(space) and _steps_are_quick(space.one_layer):
            return _timed(space, best)
        if space.coupled:
            return _searched(space, space.coupled, best, QUICK_SEARCH)
        system = space.system
        if solves_quickly(space.model):
            return _named(space, optimum(system, best))
        return _named(space, in_thread(lambda: optimum(system, best, enough=any_bounds)))


def exact_extreme(model: Model, which: str, known: Extreme) -> Extreme:
    """The exact value, starting from what ``extreme`` found."""
    if known.value is not None:
        return known
    space = space_of(model)
    best = which == "best"
    with stage(f"solving exactly for the {which} value"):
        if _solved_by_steps(space):
            return _timed(space, best)
        if space.coupled:
            return _searched(space, space.coupled, best, math.inf)
        policy = {choice.states[0]: known.policy[name] for name, choice in space.choices.items()}
        return _named(space, optimum(space.system, best, hint=numbered_whole(space.model, policy)))


def _solved_by_steps(space: PolicySpace) -> bool:
    """Whether the policies are timed, and none can be in two states of a group at one step."""
    return space.timed and ("groups" not in space.used or space.one_layer.one_path)


def _steps_are_quick(layer: Coupled) -> bool:
    assert layer.horizon
    return layer.relaxed.certain or _moves(layer) * layer.horizon <= QUICK_STEPS


def _moves(coupled: Coupled) -> int:
    return sum(len(row.moves) for rows in coupled.relaxed.rows for row in rows)


def _timed(space: PolicySpace, best: bool) -> Extreme:
    """The exact extreme of timed policies, without unrolling the model."""
    layer = space.one_layer
    assert layer.horizon
    system = layer.relaxed
    value, picks = timed_optimum(system, layer.horizon, layer.final, best)
    actions = {name: list(choice.weights) for name, choice in space.untimed.choices.items()}
    policy = {}
    state: int | None = min(system.start.moves)  # Under groups, where the one path has got to.
    for step, rows in enumerate(picks):
        check()
        for (name, own), members in zip(actions.items(), layer.members, strict=True):
            deciding = state if state is not None and state in members else members[0]
            policy[at_step(name, step)] = own[rows[deciding]]
        if state is not None:
            state = min(system.rows[state][rows[state]].moves, default=None)
    found = from_flint(value)
    return Extreme((found, found), policy)


def _searched(space: PolicySpace, coupled: Coupled, best: bool, work: float) -> Extreme:
    """Search under groups or a horizon. With limited ``work``, no slow exact solve is made."""
    moves = _moves(coupled)
    if coupled.horizon:
        box_work = 1000 + moves * (5 + coupled.horizon // 50)
        quick = moves * coupled.horizon <= QUICK_STEPS
    else:
        box_work = 4000 + 8 * moves
        quick = solves_quickly(space.model)
    incumbents = improving(coupled, best)
    if work < math.inf:
        most = 1  # The first incumbent needs no exact solve.
        if quick:
            most = 2 + int(work) // box_work
        incumbents = islice(incumbents, most)
    found, bound, picks = deque(incumbents, maxlen=1).pop()  # The last, with no other kept.
    chosen = zip(space.choices.items(), picks, strict=True)
    policy = {name: list(choice.weights)[pick] for (name, choice), pick in chosen}
    low, high = sorted([found, bound])
    if isinstance(low, Fraction) and isinstance(high, Fraction) and low != high:
        return Extreme(outwards(low, high, 15), policy)
    return Extreme((low, high), policy)


def _named(space: PolicySpace, found: Optimum) -> Extreme:
    """An optimum of the space's system, with its policy by name and its bounds rounded outwards."""
    low, high, picks, _ = found
    policy = dict(zip(space.choices, named(space.model, picks).values(), strict=True))
    if low is None or high is None or low == high:
        value = space.system.public(low)
        return Extreme((value, value), policy)
    return Extreme(outwards(from_flint(low), from_flint(high), 15), policy)
