"""Long whole numbers as residues modulo primes of 31 bits, whose products fit a machine word."""

import itertools
import math
import operator
from collections.abc import Sequence
from fractions import Fraction

from flint import fmpz


def enough_primes(largest: int, denominator: int = 1) -> list[int]:
    """Primes that do not divide the denominator, and whose product exceeds ``largest``.

    They go down from 2^31. Fifty million lie above 2^30, so each is good for 30 bits.
    """
    usable = (n for n in range(2**31 - 1, 2**30, -2) if fmpz(n).is_prime() and denominator % n)
    return list(itertools.islice(usable, largest.bit_length() // 30 + 1))


def residues(numbers: Sequence[Fraction | int], primes: Sequence[int]) -> list[list[int]]:
    """Each number modulo each prime."""
    return [[n.numerator * pow(n.denominator, -1, p) % p for p in primes] for n in numbers]


def recovered(by_prime: Sequence[Sequence[int]], primes: Sequence[int]) -> list[int]:
    """The least whole numbers with these residues, by the Chinese remainder theorem.

    >>> recovered([[2, 0], [3, 1]], [3, 5])
    [8, 6]
    """
    product = math.prod(primes)
    units = []  # For each prime, a number that is 1 modulo it and 0 modulo the others.
    for prime in primes:
        others = product // prime
        units.append(others * pow(others, -1, prime))
    columns = zip(*by_prime, strict=True)
    return [sum(map(operator.mul, column, units)) % product for column in columns]
