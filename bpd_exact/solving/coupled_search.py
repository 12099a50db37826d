"""The best policy, and every value, under groups or a stationary horizon. Both need a search."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import SystemValue
from bpd_exact.numbers.rationals import Value
from bpd_exact.runtime.deadline import check
from bpd_exact.solving.coupled import CoupledValues
from bpd_exact.solving.reduction import reduce_coupled

NEAR = Fraction(1, 10**6)  # Of the range of values: a bound so near the incumbent may be a tie.
PROBES = 32


def improving(coupled: Coupled, best: bool) -> Iterator[tuple[Value, Value, list[int]]]:
    """After each box: the value of the best (or worst) picks so far, a bound on all, and the picks.

    The search goes depth first, into the most promising box. In the end, value and bound are equal.
    The first answer needs no exact solve: in place of the value it has a bound from the other side.
    """
    small, reduced = reduce_coupled(coupled)
    values, sign, public = CoupledValues(small), 1 if best else -1, small.relaxed.public

    def bound(box: dict[int, int]) -> Value:
        return sign * public(values.bounds(box)[best])

    def exact(box: dict[int, int]) -> Value:
        return sign * public(values.extreme(box, best))

    ends = [end for end in map(public, values.bounds({})) if isinstance(end, Fraction)]
    near = NEAR * max(map(abs, ends), default=0)
    first, picks = dict.fromkeys(range(len(small.weights)), 0), [0] * len(coupled.weights)
    yield public(values.bounds(first)[not best]), sign * bound({}), picks
    found = exact(first)
    stack: list[tuple[Value, Value, dict[int, int]]] = [(bound({}), bound({}), {})]
    while stack:  # Each entry also has the greatest bound from it down to the bottom.
        check()
        yield sign * found, sign * max(found, stack[-1][1]), picks
        promise, _, box = stack.pop()
        if promise <= found:
            continue
        free = small.open_choices(box)
        tied = isinstance(found, Fraction) and promise <= found + near
        if (tied or not free) and (promise := exact(box)) <= found:
            continue
        if not free:
            found, picks = promise, [0] * len(coupled.weights)
            for choice, pick in box.items():
                picks[reduced.states[choice]] = reduced.actions[choice][pick][0]
            continue
        children = [box | {free[0]: pick} for pick in reversed(range(len(small.weights[free[0]])))]
        for promise, child in sorted(((bound(c), c) for c in children), key=lambda pair: pair[0]):
            stack.append((promise, max(promise, stack[-1][1]) if stack else promise, child))
    yield sign * found, sign * found, picks


def coupled_distribution(coupled: Coupled, limit: int) -> dict[SystemValue, int] | None:
    """The weight of each value, or None if there are more than ``limit`` behaviours."""
    small, _ = reduce_coupled(coupled)
    if sorted(_branches(small, seed) for seed in range(PROBES))[PROBES // 2] > 8 * limit:
        return None
    values, found = CoupledValues(small), Counter[SystemValue]()
    stack: list[tuple[dict[int, int], int]] = [({}, math.prod(map(sum, coupled.weights)))]
    while stack:
        check()
        box, weight = stack.pop()
        if free := small.open_choices(box):
            weights = small.weights[free[0]]
            each = weight // sum(weights)
            stack += ((box | {free[0]: pick}, each * w) for pick, w in enumerate(weights))
        elif (limit := limit - 1) < 0:
            return None
        else:
            found[values.extreme(box, True)] += weight
    return dict(found)


def _branches(coupled: Coupled, seed: int) -> int:
    """Knuth's estimate of the number of behaviours, from one random descent."""
    chance, box, estimate = random.Random(seed), dict[int, int](), 1
    while estimate < 2**64 and (free := coupled.open_choices(box)):
        check()
        estimate *= len(coupled.weights[free[0]])
        box[free[0]] = chance.randrange(len(coupled.weights[free[0]]))
    return estimate
