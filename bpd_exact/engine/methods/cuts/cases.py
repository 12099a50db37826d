"""A question as cases, in each of which a policy's regret is a sum over independent chains."""

from collections.abc import Iterator
from typing import NamedTuple

from flint import fmpq

from bpd_exact.engine.interface import Question
from bpd_exact.engine.methods.cuts.chains import chain_of, has_cuts
from bpd_exact.engine.methods.cuts.segments import Chain, Segment, chain_policies
from bpd_exact.engine.methods.parts.graph import independent_parts
from bpd_exact.engine.methods.parts.restarts import with_threshold
from bpd_exact.model.loops import end_components
from bpd_exact.model.system import END, System
from bpd_exact.solving.reduction import reduce

LARGEST_REGRET = fmpq(2**200)  # Of a row, in units of the threshold's.


class Case(NamedTuple):
    """Policies whose regret is the sum of what they are ``paid`` in each of some chains."""

    chains: list[Chain]  # From the fewest policies to the most.
    policies: int  # With their copies.


class _Comparison(NamedTuple):
    """A system of regrets, whose policies are good if their value is below ``limit``."""

    system: System
    limit: fmpq
    factor: int  # The question's policies that each of its own stands for.


def cases_at(question: Question, tau: fmpq) -> list[Case] | None:
    """The cases of a threshold below the best value, if every part is a chain."""
    system = question.system
    if not system.rows or end_components(system.rows) or not has_cuts(system):
        return None
    best = [value for value in question.best.values if value is not None]
    regrets = system.shaped(best).negated()
    limit = system.start.finite_value(best) - tau
    largest = max(row.reward for rows in regrets.rows for row in rows)
    if limit <= 0 or largest > LARGEST_REGRET * limit:
        return None
    cases = []
    for comparison in _comparisons(regrets, limit):
        case = _case(comparison)
        if case is None:
            return None
        cases.append(case)
    return cases


def _comparisons(regrets: System, limit: fmpq) -> Iterator[_Comparison]:
    """With one start state, put the limit in for its value and take each of its actions in turn."""
    if len(regrets.start.moves) != 1:
        yield _Comparison(regrets, limit, 1)
        return
    ((first, weight),) = regrets.start.moves.items()
    rows = list(with_threshold(regrets, limit).rows)
    actions = rows[first]
    rows[first] = [END]
    for action in actions:
        reduced = reduce(System(action._replace(copies=1), rows))
        yield _Comparison(reduced.system, limit / weight, reduced.factor * action.copies)


def _case(comparison: _Comparison) -> Case | None:
    """A chain for each independent part, and one for the regret that the start itself pays."""
    system, limit, factor = comparison
    at_the_start = [(Segment(system.start.reward / limit), 1)]
    chains = [[at_the_start]]
    for part in independent_parts(system):
        chain = chain_of(part, limit)
        if chain is None:
            return None
        chains.append(chain)
    return Case(sorted(chains, key=chain_policies), factor * system.policies)
