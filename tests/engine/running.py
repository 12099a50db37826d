"""Run one method to its end, away from any schedule, or stop a count at a known point."""

import math
import signal
from collections import Counter
from concurrent.futures import Executor, Future

import pytest

import bpd_exact as bpd
from bpd_exact.engine.bins import sides
from bpd_exact.engine.interface import Computation
from bpd_exact.engine.scheduling import schedule
from bpd_exact.engine.scheduling.ledger import new_ledger
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.engine.scheduling.rules import Action, Step
from bpd_exact.model.space import PolicySpace, space_of
from bpd_exact.numbers.rationals import from_flint, to_flint
from bpd_exact.runtime.deadline import current
from tests.models import policy_values

MEMORY = 10**9
# Of a state's actions, in turn. The last sums to the first prime that a method would take.
WEIGHTS = [[1], [1], [2, 2, 1, 1], [37, 63], [1, 10**30, 3**70], [1, 10**400], [1, 2**31 - 2]]


def expected(mdp, taus):
    return truth(policy_values(mdp), taus)


def finished(method, reduced, workers=2):
    """The model's policies that the method puts below, at and above each of its thresholds."""
    ledger = new_ledger(method, reduced.system.policies)
    memory = [MEMORY] * isinstance(method, Computation)
    while ledger.waiting:
        load, budget = ledger.lend(workers, math.inf, math.inf)
        ledger.receive(load, method.work(load, budget, *memory))
    found = sides(ledger.tally(), len(method.bins.thresholds))
    return [tuple(reduced.factor * n for n in each[:3]) for each in found]


def weighed(rng, mdp):
    """The model's policies, often under a prior."""
    some, prior = rng.choice(WEIGHTS), {}
    for state in filter(mdp.actions, mdp.states):
        actions = enumerate(mdp.actions(state), rng.choice([0, 0, 1]))
        prior[state] = {action: some[i % len(some)] for i, action in actions}
    return PolicySpace(mdp, prior=prior)


def spread(space):
    """The weight of the policies that have each value, by the reference."""
    values = Counter()
    for policy, value in bpd.enumerate_policies(space.mdp):
        values[value] += math.prod(space.choices[s].weights[a] for s, a in policy.items())
    return values


def offered(kind, model, taus, memory=MEMORY):
    """Each offer of a method, with the reduced model and the offer's thresholds."""
    plan = Plan(space_of(model), memory)
    for method in kind.offers(plan.question, sorted(set(map(to_flint, taus)))):
        method.prepare()
        yield method, plan.reduced, list(map(from_flint, method.bins.thresholds))


def truth(values, taus):
    def weight(side, tau):
        return sum(
            n for value, n in Counter(values).items() if (value > tau) - (value < tau) == side
        )

    return [(weight(-1, tau), weight(0, tau), weight(1, tau)) for tau in taus]


def shuffled(rng, rows, **model):
    """The model of these transitions, whose order and names then say nothing."""
    states = list(dict.fromkeys([*model["start"], *(s for row in rows for s in (row[0], row[2]))]))
    names = dict(zip(states, rng.sample(range(1000), len(states)), strict=True))
    start = {names[state]: share for state, share in model["start"].items()}
    renamed = [(names[s], a, names[t], p, r) for s, a, t, p, r in rows]
    order = sorted(names.values())
    return bpd.MDP(renamed, gamma=model["gamma"], start=start, states=order)


class Stepwise(Executor):
    """Runs each unit at once, for one split only, and presses Ctrl-C at the given unit."""

    def __init__(self, interrupt_at):
        self.left, self.loads = interrupt_at, []

    def submit(self, function, *arguments):
        self.left -= 1
        if not self.left:
            signal.raise_signal(signal.SIGINT)
        self.loads.append(arguments[-2])
        future = Future()
        future.set_result(function(*arguments[:-1], arguments[-1]._replace(probe=True)))
        return future


def interrupted(mdp, taus, units, jobs=2, **options):
    with pytest.raises(bpd.Interrupted) as stop:
        bpd.count_many(mdp, taus, executor=Stepwise(units), jobs=jobs, **options)
    return stop.value.counts


def take_steps(monkeypatch, *steps):
    """Have the next count take these steps, whatever the clock says, and then meet Ctrl-C."""
    script = iter(steps)

    def scripted(standing):
        possible = (s for s in script if standing.may_sample or s.action is not Action.SAMPLE)
        step = next(possible, None)
        if step is None:
            current().stop("Ctrl-C")
        return step or Step(Action.SEARCH, 0)

    monkeypatch.setattr(schedule, "next_step", scripted)
