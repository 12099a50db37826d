"""BPD as a step function of gamma.

A policy's value is N / D with D > 0 on [0, 1), so its side of tau is the sign of the polynomial
N - tau D, its *excess*. It ties at the roots, and changes side at those of odd multiplicity.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from fractions import Fraction
from typing import TypeAlias

from flint import fmpq, fmpz_poly

from bpd_exact.model.mdp import MDP
from bpd_exact.model.space import Model, space_of
from bpd_exact.numbers.rationals import Number, from_flint, to_flint
from bpd_exact.results.count import Count
from bpd_exact.runtime.blocking import in_process
from bpd_exact.runtime.deadline import stage
from bpd_exact.runtime.errors import BPDError, LimitExceeded
from bpd_exact.solving.thresholds import parse_threshold
from bpd_exact.sweeps.result import Breakpoint, Sweep
from bpd_exact.sweeps.roots import Root, separating_places, unit_roots
from bpd_exact.sweeps.symbolic import behaviours, value_function

WORK_LIMIT = 30_000_000
# Roughly the bits of a value's polynomial. Past this, one call of FLINT may be long.
QUICK_WORK = 5_000

Coefficients: TypeAlias = tuple[int, ...]


def sweep(mdp: Model, tau: Number, *, limit: int = WORK_LIMIT) -> Sweep:
    """Count the policies on each side of tau for every gamma in [0, 1) at once.

    The model's own gamma plays no part. Policies that agree in the n states that they reach share
    one solve, which costs 1000 + n^3. ``LimitExceeded`` is raised, before any solve, if the total
    would pass ``limit``.

    >>> mdp = MDP([("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 3)], gamma=0.9, start="s")
    >>> [(row["gamma"], str(row["bpd"])) for row in sweep(mdp, 4).rows()]
    [('[0, 3/4)', '1'), ('3/4', '1'), ('(3/4, 1)', '1/2')]
    """
    tau, space = fixed_tau(tau, "tau"), space_of(mdp)
    space.refuse("a sweep of gamma", "prior", "groups", "horizon", "timed")
    mdp = space.model
    with stage("sweeping gamma"):
        states = _most_states(mdp, limit)
        numbers = [tau, *mdp.start.values()]
        for _, _, _, probability, reward in mdp.transitions():
            numbers += [probability, reward]
        bits = max(to_flint(number).height_bits() for number in numbers)
        if states**2 * bits > QUICK_WORK:
            return in_process(_sweep, mdp, tau)
        return _sweep(mdp, tau)


def fixed_tau(given: Number, place: str) -> Fraction:
    """Read a threshold that must be the same for every gamma."""
    threshold = parse_threshold(given, place)
    if threshold.weights:
        name = next(iter(threshold.weights))
        raise BPDError(f"the {name} value depends on gamma; give a number for {place}")
    return threshold.offset


def _sweep(mdp: MDP, tau: Fraction) -> Sweep:
    excesses: Counter[Coefficients] = Counter()
    for chain, policies in behaviours(mdp):
        top, bottom = value_function(mdp.start, chain)
        excesses[_coefficients((top - to_flint(tau) * bottom).numer())] += policies
    return _follow_signs(excesses, tau)


def _most_states(mdp: MDP, limit: int) -> int:
    """The most states that a policy reaches, if the work is within the limit."""
    work = most = 0
    for chain, _ in behaviours(mdp):
        work += 1000 + len(chain) ** 3
        most = max(most, len(chain))
        if work > limit:
            raise LimitExceeded(
                f"the sweep's work would pass the limit of {limit:,}: each distinct behaviour "
                "that reaches n states costs 1000 + n^3; count at single gammas instead, "
                "or raise the limit (--limit)"
            )
    return most


def _follow_signs(excesses: Mapping[Coefficients, int], tau: Fraction) -> Sweep:
    """Walk up from gamma 0, keeping each polynomial's sign just before the current gamma."""
    signs: dict[Coefficients, int] = {}
    sides: Counter[int] = Counter()
    multiples: dict[Coefficients, list[tuple[Coefficients, int]]] = defaultdict(list)
    for excess, policies in excesses.items():
        signs[excess] = _sign_before_zero(excess)
        sides[signs[excess]] += policies
        for factor, power in fmpz_poly(list(excess)).factor()[1]:
            multiples[_coefficients(factor)].append((excess, power))

    def counted(sides: Counter[int]) -> Count:
        return Count(tau, below=sides[-1], equal=sides[0], above=sides[1], method="sweep")

    first = counted(sides)
    roots = sorted(root for factor in multiples for root in unit_roots(fmpz_poly(list(factor))))
    breakpoints = []
    for root, places in zip(roots, separating_places(roots), strict=True):
        tied = sides.copy()
        for excess, power in multiples[_coefficients(root.polynomial)]:
            sign, policies = signs[excess], excesses[excess]
            tied[sign] -= policies
            tied[0] += policies
            signs[excess] = sign * (-1) ** power
            sides[sign] -= policies
            sides[signs[excess]] += policies
        breakpoints.append(_breakpoint(root, places, counted(tied), counted(sides)))
        if root.high == 0:
            first = counted(tied)
    return Sweep(first, tuple(breakpoints))


def _sign_before_zero(polynomial: Coefficients) -> int:
    """Near 0, the term of least degree outweighs the others."""
    for degree, coefficient in enumerate(polynomial):
        if coefficient:
            return 1 if coefficient * (-1) ** degree > 0 else -1
    return 0


def _breakpoint(root: Root, places: int, at: Count, after: Count) -> Breakpoint:
    digits = root.digits(places)
    if root.polynomial.degree() == 1:
        low, high = root.low, root.high
    else:
        low, high = fmpq(digits, 10**places), fmpq(digits + 1, 10**places)
    interval = from_flint(low), from_flint(high)
    decimal = f"0.{str(digits).zfill(places)}"
    return Breakpoint(_coefficients(root.polynomial), interval, decimal, at, after)


def _coefficients(polynomial: fmpz_poly) -> Coefficients:
    return tuple(map(int, polynomial.coeffs()))
