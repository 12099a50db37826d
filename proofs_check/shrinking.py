"""Shrink what Hypothesis did not draw, and so cannot shrink: a model, and the picks made on it.

Simpler means fewer states, then fewer actions, then fewer outcomes, then shorter numbers. Each step
makes one edit that stays within the claim's limits, and looks for a threshold that still refutes.
The parameters that belong to the model follow it through each edit, and then shrink themselves.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from typing import Any

from proofs_check import picks
from proofs_check.case import Case, unused
from proofs_check.statement import Claim, Trial
from proofs_check.strategies import Limits
from proofs_check.tables import END, Outcome, Table, thresholds

MAX_EDITS, GAPS = 400, 12
FRESH_DRAWS = 8  # Of the picks, on a model with fewer states where the old ones fail.
REWARDS = (Fraction(0), Fraction(1), Fraction(-1))
GAMMAS = (Fraction(0), Fraction(1, 2), Fraction(9, 10))


def shrink(
    claim: Claim,
    trial: Trial,
    limits: Limits | None,
    settings: Sequence[Mapping[str, Any]],
    refutes: Callable[[Trial], bool],
) -> None:
    """The last trial that ``refutes`` accepts is the least. ``settings`` come simplest first.

    With no ``limits`` the case stays as it is.
    """
    shrinker = _Shrinker(claim, trial, refutes)
    shrinker.shrink_picks()
    if not (limits and trial.case and trial.case.enumerable):
        return
    while shrinker.edit_model(limits):
        shrinker.shrink_picks()
    case, same = shrinker.case, picks.as_in(picks.departures(shrinker.trial.picks))
    shrinker.move_to(case, [case.mdp.states, case.order], same)
    simplest_first = [*settings, shrinker.trial.parameters]
    shrinker.accept(claim.trial(shrinker.case, each, same) for each in simplest_first)
    shrinker.shrink_picks()


class _Shrinker:
    """The least counterexample so far, and the steps that look for a lesser one."""

    def __init__(self, claim: Claim, trial: Trial, refutes: Callable[[Trial], bool]) -> None:
        self.claim, self.trial, self.refutes = claim, trial, refutes
        self.tried: set[Table] = set()
        self.picks_left = MAX_EDITS

    @property
    def case(self) -> Case:
        assert self.trial.case
        return self.trial.case

    def accept(self, trials: Iterable[Trial]) -> bool:
        """Move to the first of these that refutes the claim, if there is one."""
        for trial in trials:
            if self.refutes(trial):
                self.trial = trial
                return True
        return False

    def shrink_picks(self) -> None:
        def candidates() -> Iterator[Trial]:
            for picker in islice(picks.simpler(self.trial.picks), self.picks_left):
                self.picks_left -= 1
                yield self.claim.trial(self.case, self.trial.parameters, picker)

        while self.accept(candidates()):
            pass

    def edit_model(self, limits: Limits) -> bool:
        """Make one edit that keeps the claim refuted, if there is one."""
        case, made = self.case, self.trial.picks
        table = Table.of(case.mdp)
        if made:
            table = table.traced(case.mdp)
        fresh = (e for e in _edits(table, limits) if e not in self.tried and limits.admit(e))
        for edit in islice(fresh, MAX_EDITS - len(self.tried)):
            self.tried.add(edit)
            model = Case(edit.mdp(), 0)
            orders = [model.order]
            if case.order != case.mdp.states:
                orders.append(model.order[::-1])
            pickers = [picks.carried(made, edit.renaming())]
            if made and len(edit.states) < len(table.states):
                pickers += [picks.at_random((len(self.tried), i)) for i in range(FRESH_DRAWS)]
            if any(self.move_to(model, orders, picker) for picker in pickers):
                return True
        return False

    def move_to(self, model: Case, orders: Sequence[Sequence[str]], picker: picks.Picker) -> bool:
        """Look for an order and a threshold at which this model refutes the claim."""
        near = Fraction(model.rising_values[0]) - Fraction(1, 10)
        taus = sorted({self.case.tau, near, *thresholds(model, GAPS)}, key=_length)
        taus.sort(key=set(model.rising_values).__contains__)  # A tie may look like the cause.
        for order in orders:
            for tau in taus:
                case = model.at(tau, order=order)
                if self.accept([self.claim.trial(case, self.trial.parameters, picker)]):
                    return True
                if "tau" in unused(case, refuted=False):
                    break
        return False


def _edits(table: Table, limits: Limits) -> Iterator[Table]:
    """Simpler models, with the largest gains first."""
    for s, state in reversed(list(enumerate(table.states)) * (len(table.states) > 1)):
        heirs = dict.fromkeys([*(o.next for action in state for o in action), 0, END])
        yield from (_without(table, s, heir) for heir in heirs if heir != s)
    places = [(s, a, act) for s, state in enumerate(table.states) for a, act in enumerate(state)]
    for s, state in enumerate(table.states):
        half = len(state) // 2
        yield from (table.with_state(s, part) for part in (state[:half], state[half:]) if part)
    yield from (table.with_action(s, a) for s, a, _ in reversed(places) if len(table.states[s]) > 2)
    if len(table.start) > 1:
        yield from (table._replace(start=(only,)) for only in table.start)
    for s, a, action in places:
        for i in range(len(action) if len(action) > 1 else 0):
            yield table.with_action(s, a, action[:i] + action[i + 1 :])
    for gamma in _simpler(table.gamma, limits.gammas or GAMMAS):
        yield table._replace(gamma=gamma)
    rewards = limits.rewards or REWARDS
    for reward in table.rewards():
        yield from (table.paying({reward: simpler}) for simpler in _simpler(reward, rewards))
    for s, a, action in places:
        if len({outcome.weight for outcome in action}) > 1:
            yield table.with_action(s, a, tuple(o._replace(weight=Fraction(1)) for o in action))
        for i, outcome in enumerate(action):
            for simpler in _simpler(outcome.reward, rewards):
                changed = outcome._replace(reward=simpler)
                yield table.with_action(s, a, (*action[:i], changed, *action[i + 1 :]))


def _without(table: Table, state: int, heir: int) -> Table:
    """Drop a state. What led to it leads to ``heir``."""

    def moved(outcome: Outcome) -> Outcome:
        after = heir if outcome.next == state else outcome.next
        return outcome._replace(next=after - (after > state))

    start = tuple(o for o in map(moved, table.start) if o.next != END)
    rest = table.states[:state] + table.states[state + 1 :]
    smaller = Table(rest, table.gamma).mapped(moved)
    return smaller._replace(start=start or smaller.start)


def _simpler(number: Fraction, options: Sequence[Fraction]) -> Sequence[Fraction]:
    return options[: options.index(number)] if number in options else options


def _length(number: Fraction) -> tuple[int, int, bool]:
    return number.denominator, abs(number.numerator), number < 0
