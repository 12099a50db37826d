"""Conjectures whose truth is known: a plugin, and a benchmark of the search.

Run it as ``python benchmarks/conjectures.py [SEEDS] [--only large|classical]``. It exits with 1
if a target is missed.

The ``large`` conjectures are false, and no tiny model refutes them. All but the first allow two
actions a state, so n states give 2^n policies. Counting those gives ``NEEDS``: no counterexample
has fewer states with actions. Each must be refuted on every seed.

The ``classical`` results come in a true and a false form. The true one must hold, with under half
of its cases vacuous. The false one must be refuted on every seed, with at most four states.
"""

import argparse
import math
import sys
import time
from fractions import Fraction
from itertools import pairwise

import bpd_exact as bpd
from proofs_check import (
    Case,
    Comparison,
    cases,
    check_claims,
    claim,
    nearby_models,
    policies,
    state_functions,
)

TWO = cases(max_actions=2)
NEEDS = {}


def conjecture(id, needs, cases=TWO):
    def decorate(check):
        NEEDS[made := claim(id, cases=cases)(check)] = needs
        return made

    return decorate


def states(case):
    return sum(bool(case.mdp.actions(state)) for state in case.mdp.states)


def share(case, test):
    return Fraction(sum(map(test, case.values.values())), case.mdp.policies)


@conjecture("as-good-as-random", 1, cases())
def as_good_as_random(case):
    """At least 1/8 of the policies do as well as the uniformly random policy."""
    found = share(case, lambda value: value >= case.uniform_value)
    yield Comparison("the share", found, ">=", "an eighth", Fraction(1, 8))


@conjecture("few-lassos", 3, cases(max_actions=2, max_outcomes=1))
def few_lassos(case):
    """With deterministic moves and one start, n states give at most 2n different values."""
    if len(case.mdp.start) == 1:
        yield Comparison("values", len(set(case.values.values())), "<=", "2n", 2 * states(case))


@conjecture("diameter-bounds-gpd", 3)
def diameter_bounds_gpd(case):
    """With two or more states and diameter D, a positive GPD is at least 1 / (D + 1)^2."""
    if states(case) > 1 and case.diameter < math.inf and (gpd := 1 - case.density()):
        yield Comparison("GPD", gpd, ">=", "the bound", 1 / (case.diameter + 1) ** 2)


@conjecture("dominant-actions", 3)
def dominant_actions(case):
    """In all states but two, one action is as good as the other whatever is done elsewhere."""
    torn = 0
    for i, state in enumerate(case.order):
        if actions := case.mdp.actions(state):
            gains = [
                value - case.values[(*policy[:i], actions[0], *policy[i + 1 :])]
                for policy, value in case.values.items()
            ]
            torn += min(gains) < 0 < max(gains)
    yield Comparison("states with no such action", torn, "<=", "two", 2)


@conjecture("advice-costs-little", 4)
def advice_costs_little(case):
    """Fixing one state to its optimal action leaves at least a quarter of GPD."""
    if gpd := 1 - case.density():
        for state, action in bpd.best_completion(case.mdp).policy.items():
            advised = 1 - Case(case.mdp.restricted({state: action}), case.tau).density()
            yield Comparison("GPD with advice", advised, ">=", "GPD / 4", gpd / 4)


@conjecture("quadratic-values", 5)
def quadratic_values(case):
    """n states give at most n^2 + 1 different values."""
    values = len(set(case.values.values()))
    yield Comparison("values", values, "<=", "n^2 + 1", states(case) ** 2 + 1)


@conjecture("plain-ratios", 5)
def plain_ratios(case):
    """All but three of the ratios N_(i+1) / N_i are 1/2 or 1. (The first always is.)"""
    others = sum(before < 2 * after < 2 * before for before, after in pairwise(case.sizes()))
    yield Comparison("other ratios", others, "<=", "three", 3)


@conjecture("upper-half", 6)
def upper_half(case):
    """At least 1/32 of the policies reach the midpoint of the best and worst values."""
    midpoint = (case.best_value + case.worst_value) / 2
    found = share(case, lambda value: value >= midpoint)
    yield Comparison("the share", found, ">=", "the bound", Fraction(1, 32))


@conjecture("wide-gap-is-easy", 6, cases(max_actions=2, rewards=(0, 1), gammas=("9/10",)))
def wide_gap_is_easy(case):
    """With rewards 0 and 1, gamma 9/10 and an action gap of 1/4, 1/50 of the policies are best."""
    if (case.action_gap or 0) >= Fraction(1, 4):
        found = share(case, lambda value: value == case.best_value)
        yield Comparison("the optimal share", found, ">=", "the bound", Fraction(1, 50))


@conjecture("noise-bounds-gpd", 7)
def noise_bounds_gpd(case):
    """If the environmental norm is positive, a positive GPD is at least 1/100."""
    if case.environmental_norm_squared and (gpd := 1 - case.density()):
        yield Comparison("GPD", gpd, ">=", "the bound", Fraction(1, 100))


@conjecture("as-bad-as-random", 8)
def as_bad_as_random(case):
    """At least 1/200 of the policies do no better than the uniformly random policy."""
    found = share(case, lambda value: value <= case.uniform_value)
    yield Comparison("the share", found, ">=", "the bound", Fraction(1, 200))


@claim("difference", parameters={"new": policies(stochastic=True), "old": policies()})
def difference(case, new, old):
    r"""$V^{\pi'} - V^\pi = \sum_s d^{\pi'}(s) \sum_a \pi'(a|s) A^\pi(s,a)$."""
    m = case.mdp
    v, q, d = bpd.state_values(m, old), bpd.action_values(m, old), bpd.occupancy(m, new)
    total = sum(d[s] * p * (q[s][a] - v[s]) for s in new for a, p in new[s].items())
    yield Comparison("the gain", bpd.value(m, new) - bpd.value(m, old), "==", "the sum", total)


@claim("old-occupancy", parameters=difference.parameters, expected="refuted")
def old_occupancy(case, new, old):
    r"""$V^{\pi'} - V^\pi = \sum_s d^\pi(s) \sum_a \pi'(a|s) A^\pi(s,a)$."""
    m = case.mdp
    v, q, d = bpd.state_values(m, old), bpd.action_values(m, old), bpd.occupancy(m, old)
    total = sum(d[s] * p * (q[s][a] - v[s]) for s in new for a, p in new[s].items())
    yield Comparison("the gain", bpd.value(m, new) - bpd.value(m, old), "==", "the sum", total)


@claim("simulation", parameters={"pi": policies(), "near": nearby_models()})
def simulation(case, pi, near):
    r"""The error is at most $\epsilon_R/(1-\gamma) + \gamma \epsilon_P R_{\max}/(1-\gamma)^2$."""
    m, g, top = case.mdp, case.mdp.gamma, max(abs(r) for *_, r in case.mdp.transitions())
    rows = [[(1, m.outcomes(s, a)), (-1, near.outcomes(s, a))] for s, a in pi.items()]
    gaps = [[(t, sign * p, r) for sign, some in row for t, p, r in some] for row in rows]
    e_r = max(abs(sum(p * r for _, p, r in gap)) for gap in gaps)
    e_p = max(sum(abs(sum(p for t, p, _ in gap if t == u)) for u in m.states) for gap in gaps)
    bound = e_r / (1 - g) + g * e_p * top / (1 - g) ** 2
    yield Comparison("error", abs(bpd.value(m, pi) - bpd.value(near, pi)), "<=", "bound", bound)


@claim("linear-horizon", parameters=simulation.parameters, expected="refuted")
def linear_horizon(case, pi, near):
    r"""The error is at most $(\epsilon_R + \gamma \epsilon_P R_{\max}) / (1-\gamma)$."""
    m, g, top = case.mdp, case.mdp.gamma, max(abs(r) for *_, r in case.mdp.transitions())
    rows = [[(1, m.outcomes(s, a)), (-1, near.outcomes(s, a))] for s, a in pi.items()]
    gaps = [[(t, sign * p, r) for sign, some in row for t, p, r in some] for row in rows]
    e_r = max(abs(sum(p * r for _, p, r in gap)) for gap in gaps)
    e_p = max(sum(abs(sum(p for t, p, _ in gap if t == u)) for u in m.states) for gap in gaps)
    bound = (e_r + g * e_p * top) / (1 - g)
    yield Comparison("error", abs(bpd.value(m, pi) - bpd.value(near, pi)), "<=", "bound", bound)


@claim("singh-yee", parameters={"error": state_functions()})
def singh_yee(case, error):
    r"""Greed for a $V$ within $\epsilon$ of $V^*$ loses at most $2\gamma\epsilon/(1-\gamma)$."""
    m, g, best = case.mdp, case.mdp.gamma, bpd.optimal_values(case.mdp)
    ahead = m.with_rewards(lambda s, a, t, r: r + g * (best[t] + error[t])).replace(gamma=0)
    greedy = bpd.state_values(m, bpd.best_completion(ahead).policy)
    loss, epsilon = max(best[s] - greedy[s] for s in m.states), max(map(abs, error.values()))
    yield Comparison("the loss", loss, "<=", "the bound", 2 * g * epsilon / (1 - g))


@claim("no-factor-two", parameters=singh_yee.parameters, expected="refuted")
def no_factor_two(case, error):
    r"""Greed for a $V$ within $\epsilon$ of $V^*$ loses at most $\gamma\epsilon/(1-\gamma)$."""
    m, g, best = case.mdp, case.mdp.gamma, bpd.optimal_values(case.mdp)
    ahead = m.with_rewards(lambda s, a, t, r: r + g * (best[t] + error[t])).replace(gamma=0)
    greedy = bpd.state_values(m, bpd.best_completion(ahead).policy)
    loss, epsilon = max(best[s] - greedy[s] for s in m.states), max(map(abs, error.values()))
    yield Comparison("the loss", loss, "<=", "the bound", g * epsilon / (1 - g))


@claim("improvement", parameters={"old": policies(), "new": policies()})
def improvement(case, old, new):
    r"""If $Q^\pi(s, \pi'(s)) \ge V^\pi(s)$ in every state, then $V^{\pi'} \ge V^\pi$."""
    v, q = bpd.state_values(case.mdp, old), bpd.action_values(case.mdp, old)
    switched = {s: a if q[s][a] >= v[s] else old[s] for s, a in new.items()}
    for s, value in bpd.state_values(case.mdp, switched).items():
        yield Comparison(f"the new V({s})", value, ">=", "the old", v[s])


@claim("visited-states", parameters=improvement.parameters, expected="refuted")
def visited_states(case, old, new):
    r"""If $Q^\pi(s, \pi'(s)) \ge V^\pi(s)$ wherever $\pi$ goes, $\pi'$ is as good at the start."""
    m = case.mdp
    v, q, d = bpd.state_values(m, old), bpd.action_values(m, old), bpd.occupancy(m, old)
    if all(q[s][a] >= v[s] for s, a in new.items() if d[s]):
        yield Comparison("the new value", bpd.value(m, new), ">=", "the old", bpd.value(m, old))


@claim("shaping", parameters={"phi": state_functions()})
def shaping(case, phi):
    r"""Shaping by a $\Phi$ that is 0 in terminal states keeps optimal policies optimal."""
    shaped = case.mdp.shaped({s: phi[s] for s in phi if case.mdp.actions(s)})
    value = bpd.value(case.mdp, bpd.best_completion(shaped).policy)
    yield Comparison("the shaped optimum's value", value, "==", "the best", case.best_value)


@claim("any-potential", parameters=shaping.parameters, expected="refuted")
def any_potential(case, phi):
    r"""Shaping by any $\Phi$ keeps optimal policies optimal."""
    value = bpd.value(case.mdp, bpd.best_completion(case.mdp.shaped(phi)).policy)
    yield Comparison("the shaped optimum's value", value, "==", "the best", case.best_value)


CLASSICAL = {
    difference: old_occupancy,
    simulation: linear_horizon,
    singh_yee: no_factor_two,
    improvement: visited_states,
    shaping: any_potential,
}


def classical(seeds):
    """Print a row for each classical result, and return the number of targets missed."""
    print("| Result | Verdict | Cases | Vacuous | False form | Refuted | States | Most cases |")
    print("|---|---|---|---|---|---|---|---|")
    missed = 0
    for true, false in CLASSICAL.items():
        (held,) = check_claims([true]).findings
        findings = [check_claims([false], seed=seed).findings[0] for seed in range(seeds)]
        witnesses = [finding.counterexample for finding in findings if finding.counterexample]
        sizes = [len(witness.trial.case.mdp.states) for witness in witnesses]
        print(
            f"| `{true.id}` | {held.verdict} | {held.examples} | {held.vacuous} | `{false.id}` "
            f"| {len(sizes)} of {seeds} | {', '.join(map(str, sorted(set(sizes))))} "
            f"| {max(finding.examples for finding in findings)} |",
            flush=True,
        )
        missed += seeds - sum(size <= 4 for size in sizes)
        if held.verdict != "held" or 2 * held.vacuous >= held.examples:
            missed += 1
    return missed


def large(seeds):
    """Print a row for each conjecture that needs a large model, and return the number of misses."""
    print("| Conjecture | States needed | Refuted | States found | Most cases | CPU seconds |")
    print("|---|---|---|---|---|---|")
    missed = 0
    for each, needs in NEEDS.items():
        began = time.process_time()
        findings = [check_claims([each], seed=seed).findings[0] for seed in range(seeds)]
        sizes = [states(f.counterexample.trial.case) for f in findings if f.counterexample]
        print(
            f"| `{each.id}` | {needs} | {len(sizes)} of {seeds} "
            f"| {', '.join(map(str, sorted(set(sizes))))} | {max(f.examples for f in findings)} "
            f"| {(time.process_time() - began) / seeds:.1f} |",
            flush=True,
        )
        missed += seeds - len(sizes)
    return missed


if __name__ == "__main__":
    experiments = {"large": large, "classical": classical}
    parser = argparse.ArgumentParser()
    parser.add_argument("seeds", nargs="?", type=int, default=20)
    parser.add_argument("--only", choices=experiments)
    arguments = parser.parse_args()
    chosen = [arguments.only] if arguments.only else experiments
    sys.exit(sum(experiments[name](arguments.seeds) for name in chosen) > 0)
