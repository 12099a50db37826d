"""Sections 1 and 2: the environmental norm, and Proposition 1."""

from collections.abc import Iterator
from fractions import Fraction

from hypothesis import strategies as st

from bpd_exact import MDP, best_completion, environmental_norm_squared, worst_completion
from proofs_check.case import Case, deterministic
from proofs_check.comparison import Comparison
from proofs_check.statement import claim
from proofs_check.strategies import cases, one_of

steps = one_of(1, "1/2", "1/10", "1e-30")


@claim("norm-deterministic", place="Section 1", kind="statement", cases=cases(max_outcomes=1))
def norm_deterministic(case: Case) -> Iterator[Comparison]:
    """The environmental norm, the largest variance of the next state's optimal value, is 0 in a
    deterministic MDP."""
    if deterministic(case.mdp):
        norm = environmental_norm_squared(case.mdp)
        yield Comparison("the squared norm", norm, "==", "zero", 0)


@claim("prop1-bounds", place="Proposition 1, item 1", kind="statement", parameters={"step": steps})
def prop1_bounds(case: Case, *, step: Fraction) -> Iterator[Comparison]:
    """0 <= BPD <= 1. It is 0 for tau below the worst value, and 1 from the best value on."""
    bpd = case.density(fast=True)
    yield Comparison("BPD", bpd, ">=", "zero", 0)
    yield Comparison("BPD", bpd, "<=", "one", 1)
    if step > 0:
        worst, best = (Fraction(f(case.mdp).value) for f in (worst_completion, best_completion))
        yield Comparison("BPD below the worst value", case.density(worst - step), "==", "zero", 0)
        yield Comparison("BPD at the best value", case.density(best), "==", "one", 1)
        yield Comparison("BPD above the best value", case.density(best + step), "==", "one", 1)


@claim(
    "prop1-rationals",
    place="Proposition 1, item 2",
    kind="statement",
    cases=None,
    parameters={"bad": st.integers(0, 20), "good": st.integers(0, 20), "gamma": one_of(0, "9/10")},
)
def prop1_rationals(*, bad: int, good: int, gamma: Fraction) -> Iterator[Comparison]:
    """Every rational q in [0, 1] is the BPD of a deterministic MDP: one state, in which a share q
    of the actions pay 0 and the others 1, with tau = 0."""
    if min(bad, good) >= 0 and bad + good and gamma < 1:
        loops = [(0, action, 0, 1, r) for action, r in enumerate([0] * bad + [1] * good)]
        bpd = Case(MDP(loops, gamma=gamma, start=0), 0).density()
        yield Comparison("BPD", bpd, "==", "q", Fraction(bad, bad + good))


@claim(
    "prop1-monotone", place="Proposition 1, item 3", kind="statement", parameters={"step": steps}
)
def prop1_monotone(case: Case, *, step: Fraction) -> Iterator[Comparison]:
    """BPD does not fall as tau rises."""
    if step > 0:
        lower, higher = case.density(), case.density(case.tau + step, fast=True)
        yield Comparison("BPD at tau", lower, "<=", "BPD at tau + step", higher)
