"""The values of policies as rational functions of gamma."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from flint import fmpq_mat, fmpq_poly

from bpd_exact.model.mdp import MDP, Policy
from bpd_exact.model.numbering import named, numbered_whole
from bpd_exact.numbers.rationals import to_flint

if TYPE_CHECKING:
    import sympy


class SymbolicRow(NamedTuple):
    """All that an action contributes to a value: its expected reward and where it leads."""

    reward: Fraction
    moves: tuple[tuple[str, Fraction], ...]


def symbolic_value(mdp: MDP, policy: Policy) -> "sympy.Expr":
    """The policy's value from the start for 0 <= gamma < 1, in the SymPy symbol ``gamma``.

    The model's own gamma plays no part.

    >>> mdp = MDP([("s", "go", "t", 1, 1), ("t", "go", "s", 1, 3)], gamma=0.9, start="s")
    >>> symbolic_value(mdp, {})
    (3*gamma + 1)/(1 - gamma**2)
    """
    ((chain, _),) = behaviours(mdp.restricted(named(mdp, numbered_whole(mdp, policy))))
    top, bottom = value_function(mdp.start, chain)
    scale = math.lcm(int(top.denom()), int(bottom.denom()))
    top_terms, bottom_terms = ([int(c.p) for c in (p * scale).coeffs()] for p in (top, bottom))
    return expression(top_terms) / expression(bottom_terms)


def expression(coefficients: Sequence[int]) -> "sympy.Expr":
    """The polynomial in ``gamma`` with these coefficients, the constant first."""
    import sympy

    return sympy.Poly(coefficients[::-1] or [0], sympy.Symbol("gamma")).as_expr()


def behaviours(mdp: MDP) -> Iterator[tuple[dict[str, SymbolicRow], int]]:
    """Each way to act in the states that it reaches, with its number of policies."""
    choices = {state: _distinct_steps(mdp, state) for state in mdp.states}
    # An entry chooses a step in the next state of ``reached``, after the first ``depth`` states.
    chosen: list[SymbolicRow] = []
    reached = dict.fromkeys(mdp.start)
    order = list(reached)
    stack = [(0, len(order), mdp.policies, step) for step in choices[order[0]]]
    while stack:
        depth, known, policies, step = stack.pop()
        for state in order[known:]:
            del reached[state]
        del order[known:], chosen[depth:]
        chosen.append(step)
        options = choices[order[depth]]
        policies = policies // options.total() * options[step]
        order += (target for target, _ in step.moves if target not in reached)
        reached.update(dict.fromkeys(order[known:]))
        if len(chosen) == len(order):
            yield dict(zip(order, chosen, strict=True)), policies
        else:
            stack += ((depth + 1, len(order), policies, s) for s in choices[order[depth + 1]])


def _distinct_steps(mdp: MDP, state: str) -> Counter[SymbolicRow]:
    steps: Counter[SymbolicRow] = Counter()
    for action in mdp.actions(state):
        reward = Fraction(0)
        moves: dict[str, Fraction] = {}
        for target, probability, paid in mdp.outcomes(state, action):
            reward += probability * paid
            moves[target] = moves.get(target, 0) + probability
        steps[SymbolicRow(reward, tuple(sorted(moves.items())))] += 1
    return steps or Counter([SymbolicRow(Fraction(0), ())])


def value_function(
    start: Mapping[str, Fraction], chain: Mapping[str, SymbolicRow]
) -> tuple[fmpq_poly, fmpq_poly]:
    """The start value as a quotient in lowest terms, whose denominator is positive on [0, 1).

    V is the series whose k-th coefficient is start P^k R. By Cramer's rule it is also N / D, with
    D = det(I - gamma P) and N of degree less than n, so the first n terms of the series times D
    give N. No eigenvalue of P exceeds 1 in size, so D has no root in [0, 1).
    """
    n, number = len(chain), {state: i for i, state in enumerate(chain)}
    matrix = fmpq_mat(n, n)
    for i, step in enumerate(chain.values()):
        for target, probability in step.moves:
            matrix[i, number[target]] = to_flint(probability)
    rewards = fmpq_mat(n, 1, [to_flint(step.reward) for step in chain.values()])
    shares = fmpq_mat(1, n, [to_flint(start.get(state, 0)) for state in chain])
    series = []
    for _ in range(n):
        series.append((shares * rewards)[0, 0])
        shares *= matrix
    bottom = fmpq_poly(matrix.charpoly().coeffs()[::-1])
    top = bottom.mul_low(fmpq_poly(series), n)
    common = top.gcd(bottom)
    common /= common[0]
    return top // common, bottom // common
