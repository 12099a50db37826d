"""The telescoping estimator: the paper's Theorem 2, repaired.

GPD is the product of the ratios N_(i+1) / N_i of the ladder with V > tau. Each ratio is estimated
by sampling T_i and testing T_(i+1). With n states that have a choice, among at most A actions,
8 n (A - 1) / epsilon^2 samples a level put the product within a factor 1 +- epsilon with
probability 3/4, and the median of several products does so with probability 1 - delta.
"""

import itertools
import math
import random
import statistics
from fractions import Fraction

from bpd_exact.estimators.intervals import (
    binomial_interval,
    root_above,
)
from bpd_exact.estimators.run import Run, sampling, summing_up, until_stopped
from bpd_exact.model.mdp import MDP
from bpd_exact.paper import Ladder
from bpd_exact.results.estimate import Estimate
from bpd_exact.runtime.deadline import stage

EPSILON = Fraction(1, 4)


def telescoping(mdp: MDP, tau: Fraction, run: Run) -> Estimate:
    """Estimate GPD as a product of ratios. A run with too few samples gives no guarantee."""
    ladder = Ladder(mdp, tau, compare=">")
    with stage("finding the best value"):
        possible = ladder.contains({}, 0)
    if not possible:
        return run.certain("telescoping", tau, Fraction(0), "the best policy is not good")
    widths = {i: len(mdp.actions(state)) for i, state in enumerate(ladder.order)}
    levels = [i for i, width in widths.items() if width > 1]  # Every other ratio is 1.
    if not levels:
        return run.certain("telescoping", tau, Fraction(1), "the only policy is good")
    scale = 8 * len(levels) * (max(widths.values()) - 1)
    each = run.samples or math.ceil(scale / (run.epsilon or EPSILON) ** 2)
    repeats = medians_needed(run.delta)
    run.affordable(each * repeats * len(levels))

    rng = random.Random(run.seed)
    hits = [[0] * len(levels) for _ in range(repeats)]
    rounds = 0
    with until_stopped(), sampling("telescoping") as advance:
        while rounds < each * repeats:
            passed = [ladder.contains(ladder.sample(i, rng), i + 1) for i in levels]
            repeat = rounds // each
            hits[repeat] = [sum(pair) for pair in zip(hits[repeat], passed, strict=True)]
            rounds += 1
            advance(rounds / (each * repeats))

    epsilon = root_above(Fraction(scale, each)) if run.samples else run.epsilon or EPSILON
    guaranteed = rounds == each * repeats and epsilon < 1
    if guaranteed:
        gpd = statistics.median(_product(some, each) for some in hits)
        interval = gpd / (1 + epsilon), min(gpd / (1 - epsilon), Fraction(1))
        guaranteed = gpd > 0  # GPD is known to be positive.
    if not guaranteed:
        pooled = [sum(column) for column in zip(*hits, strict=True)]
        gpd = _product(pooled, rounds or 1)
        with summing_up():
            ends = [binomial_interval(h, rounds, run.delta / len(levels)) for h in pooled]
        interval = Fraction(math.prod(e[0] for e in ends)), Fraction(math.prod(e[1] for e in ends))
    shortfall = (
        f"{rounds:,} samples a level are too few for Theorem 2"
        if rounds
        else "stopped while counting the sets to sample from; the other methods need no count"
    )
    return run.answer(
        "telescoping",
        tau,
        gpd=gpd,
        gpd_interval=interval,
        guaranteed=guaranteed,
        samples=rounds * len(levels),
        notes=() if guaranteed else (shortfall,),
    )


def medians_needed(delta: Fraction) -> int:
    """The least odd number of trials, each wrong 1 time in 4, with a majority wrong at most delta.

    >>> medians_needed(Fraction(1, 4)), medians_needed(Fraction(1, 20))
    (1, 9)
    """
    return next(
        n
        for n in itertools.count(1, 2)
        if sum(math.comb(n, right) * 3**right for right in range(n // 2 + 1)) <= delta * 4**n
    )


def _product(hits: list[int], trials: int) -> Fraction:
    return Fraction(math.prod(hits), trials ** len(hits))
