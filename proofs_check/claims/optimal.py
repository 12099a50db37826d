"""Section 3.2: what equation 6 counts."""

import math
from collections.abc import Iterator
from fractions import Fraction

from bpd_exact import best_completion, count_optimal_policies, optimal_action_values
from proofs_check.case import Case
from proofs_check.comparison import Comparison
from proofs_check.statement import claim
from proofs_check.strategies import cases


def optimal_everywhere(case: Case) -> int:
    optimal = set(case.values)
    for values in case.state_values.values():
        best = max(values.values())
        optimal &= {policy for policy, value in values.items() if value == best}
    return len(optimal)


@claim("eq6", place="Equation 6", kind="statement")
def eq6(case: Case) -> Iterator[Comparison]:
    """For gamma < 1, the product over states of the number of greedy actions counts the policies
    that are optimal in every state."""
    optimal, product = optimal_everywhere(case), count_optimal_policies(case.mdp)
    yield Comparison("equation 6", product, "==", "policies optimal everywhere", optimal)


@claim(
    "eq6-start",
    place="Equation 6",
    kind="reading",
    expected="refuted",
    repair="Equation 6 is right for policies optimal in every state. One that is optimal from the "
    "start may do anything where it never goes, and counting those is NP-hard: see "
    "cover-reduction.",
    cases=cases(gammas=("1/2", "9/10")),
)
def eq6_start(case: Case) -> Iterator[Comparison]:
    """Equation 6 counts the policies that are optimal from the start, the sense of value that BPD
    uses."""
    optimal = case.count(Fraction(best_completion(case.mdp).value)).equal
    product = count_optimal_policies(case.mdp)
    yield Comparison("equation 6", product, "==", "policies optimal from the start", optimal)


@claim(
    "eq6-undiscounted",
    place="Equation 6",
    kind="reading",
    expected="refuted",
    repair="Assume gamma < 1. At gamma = 1, a loop that pays 0 keeps Q* = V* and never collects.",
    cases=cases(gammas=(1,)),
    assuming=lambda case: case.mdp.gamma == 1,
)
def eq6_undiscounted(case: Case) -> Iterator[Comparison]:
    """Equation 6 counts the policies optimal in every state at gamma = 1 too, the discount of
    Theorem 1, provided that Q* is finite."""
    rows = [list(q.values()) for q in optimal_action_values(case.mdp).values() if q]
    if all(isinstance(q, Fraction) for row in rows for q in row):
        optimal, product = optimal_everywhere(case), math.prod(r.count(max(r)) for r in rows)
        yield Comparison("equation 6", product, "==", "policies optimal everywhere", optimal)
