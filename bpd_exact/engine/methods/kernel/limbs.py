"""Numbers of policies, which outgrow machine integers, as rows of 32-bit limbs."""

import numpy as np

from bpd_exact.engine.methods.kernel.layout import Ints
from bpd_exact.runtime.jit import inlined

SMALL = 1 << 30  # Factors and divisors stay below this, so that no product overflows.
_MASK = (1 << 32) - 1


def to_limbs(number: int, limbs: int) -> Ints:
    """A whole number as that many limbs, least significant first."""
    return np.frombuffer(number.to_bytes(4 * limbs, "little"), "<u4").astype(np.int64)


def from_limbs(limbs: Ints) -> int:
    """The whole number that some limbs stand for."""
    return int.from_bytes(limbs.astype("<u4").tobytes(), "little")


@inlined
def rescale(source: Ints, i: int, divisor: int, factor: int, target: Ints, j: int) -> None:
    """target[j] = source[i] / divisor * factor, where the division leaves nothing over."""
    rest = 0
    for limb in range(source.shape[1] - 1, -1, -1):
        part = (rest << 32) | source[i, limb]
        target[j, limb] = np.uint64(part) // np.uint64(divisor)
        rest = part - target[j, limb] * divisor
    carry = 0
    for limb in range(source.shape[1]):
        carry += target[j, limb] * factor
        target[j, limb] = carry & _MASK
        carry >>= 32


@inlined
def credit(target: Ints, j: int, source: Ints, i: int, factor: int) -> None:
    """target[j] += source[i] * factor."""
    carry = 0
    for limb in range(source.shape[1]):
        carry += target[j, limb] + source[i, limb] * factor
        target[j, limb] = carry & _MASK
        carry >>= 32
