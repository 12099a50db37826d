"""Place the values at the bottom of the lanes among the windows, and add up their weights.

A leaf weighs the product of its rows' copies, which under a prior outgrows a float. So the inner
loop multiplies only those of the first ``lanes.inner`` states. Each time that it has been through
them, its sums are multiplied by the weight of the outer states, in integers. Both factors are
below EXACT, and a total is held in three digits of DIGIT bits whose carries wait until the end.
"""

from typing import TypeAlias

from bpd_exact.engine.methods.kernel.layout import Floats, Gathering, Ints, Lanes
from bpd_exact.engine.methods.kernel.limbs import credit, rescale
from bpd_exact.engine.methods.kernel.vectors import WIDTH, Vector, if_less, load, splat, store
from bpd_exact.runtime.jit import inlined

DIGIT = 25  # A box has at most 2^12 leaves, so no digit passes 2^(2 DIGIT + 12).
EXACT = 1 << (2 * DIGIT)
_MASK = (1 << DIGIT) - 1

Sums: TypeAlias = tuple[Vector, Vector]
"""The first window's part of ``lanes.beyond``, which the inner loop keeps in registers."""


@inlined
def clear_weights(lanes: Lanes, windows: int) -> None:
    """Begin an enumeration: no row is picked, and no leaf is beyond any edge."""
    store(lanes.weight, (len(lanes.weight) - 1,), splat(1.0))
    store(lanes.outer, (0,), splat(1.0))
    for edge in range(1, 2 * windows + 1):
        for lane in range(WIDTH):
            for digit in range(3):
                lanes.totals[edge, lane, digit] = 0


@inlined
def weigh_pick(lanes: Lanes, state: int, row: int) -> None:
    """Multiply the weight by the copies of the row picked for ``state``, the last that is left."""
    weight = load(lanes.weight, (state + 1,)) * load(lanes.copies, (row,))
    if state == lanes.inner:
        store(lanes.outer, (0,), weight)
        weight = splat(1.0)
    store(lanes.weight, (state,), weight)


@inlined
def load_sums(beyond: Floats) -> Sums:
    return load(beyond, (0, 0)), load(beyond, (0, 1))


@inlined
def store_sums(beyond: Floats, sums: Sums) -> None:
    store(beyond, (0, 0), sums[0])
    store(beyond, (0, 1), sums[1])


@inlined
def record_leaf(
    lanes: Lanes,
    marginals: Gathering | None,
    windows: int,
    value: Vector,
    copies: Vector,
    sums: Sums,
) -> Sums:
    """Count one leaf of each lane at every edge that its value is beyond. Returns the new sums."""
    past_low = if_less(load(lanes.edges, (0, 0)), value, copies, splat(0.0))
    past_high = if_less(load(lanes.edges, (0, 1)), value, copies, splat(0.0))
    for window in range(1, windows):
        for side in range(2):
            past = if_less(load(lanes.edges, (window, side)), value, copies, splat(0.0))
            store(lanes.beyond, (window, side), load(lanes.beyond, (window, side)) + past)
    if marginals is not None:
        in_bin = copies - past_low if marginals.bin == 0 else past_high
        store(marginals.leaves, (marginals.leaves_done[0],), in_bin * load(lanes.outer, (0,)))
        marginals.leaves_done[0] += 1
    return sums[0] + past_low, sums[1] + past_high


@inlined
def move_to_totals(beyond: Floats, outer: Floats, totals: Ints, windows: int) -> None:
    """Add the inner loop's sums, times the weight of the outer states, to the totals."""
    for window in range(windows):
        for side in range(2):
            edge = 1 + 2 * window + side
            for lane in range(WIDTH):
                inner = int(beyond[window, side, lane])
                add_product(totals, edge, lane, inner, int(outer[0, lane]))
            store(beyond, (window, side), splat(0.0))


@inlined
def add_product(totals: Ints, edge: int, lane: int, a: int, b: int) -> None:
    """totals[edge, lane] += a * b, in digits."""
    totals[edge, lane, 0] += (a & _MASK) * (b & _MASK)
    totals[edge, lane, 1] += (a & _MASK) * (b >> DIGIT) + (a >> DIGIT) * (b & _MASK)
    totals[edge, lane, 2] += (a >> DIGIT) * (b >> DIGIT)


@inlined
def weight_in_bin(totals: Ints, lane: int, low: int, high: int, bin: int) -> tuple[int, int]:
    """The weight of a lane's leaves in a bin of its span, as its remainder and quotient by EXACT.

    It is the weight beyond the bin's lower edge, less the weight beyond its upper edge.
    """
    edge = bin - low // 2 * 2
    lower = edge if bin > low else 0
    first, second, third = totals[lower, lane, 0], totals[lower, lane, 1], totals[lower, lane, 2]
    if bin < high:
        first -= totals[edge + 1, lane, 0]
        second -= totals[edge + 1, lane, 1]
        third -= totals[edge + 1, lane, 2]
    second += first >> DIGIT
    third += second >> DIGIT
    return ((second & _MASK) << DIGIT) | (first & _MASK), third


@inlined
def credit_weight(
    tally: Ints, i: int, policies: Ints, lane: int, rest: int, multiples: int
) -> None:
    """tally[i] += policies[lane] * (rest + multiples * EXACT), a digit at a time."""
    source = lane
    while rest or multiples:
        credit(tally, i, policies, source, rest & _MASK)
        rest = (rest >> DIGIT) | ((multiples & _MASK) << DIGIT)
        multiples >>= DIGIT
        if rest or multiples:
            rescale(policies, source, 1, 1 << DIGIT, policies, WIDTH)
            source = WIDTH
