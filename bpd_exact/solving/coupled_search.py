"""Every value under groups or a stationary horizon, by listing the behaviours."""

import math
import random
from collections import Counter
from collections.abc import Sequence

from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import SystemValue
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.tree_size import sampled_levels
from bpd_exact.solving.coupled import CoupledValues
from bpd_exact.solving.reduction import reduce_coupled

PROBES = 32  # Boxes of each depth, in estimating the number of behaviours.
MARGIN = 8  # Listing is not tried if that estimate is so many times the limit.


def coupled_distribution(coupled: Coupled, limit: int) -> dict[SystemValue, int] | None:
    """The weight of each value, or None if there are more than ``limit`` behaviours."""
    small, _ = reduce_coupled(coupled)
    if _seems_larger(small, MARGIN * limit):
        return None
    values = CoupledValues(small)
    found: Counter[SystemValue] = Counter()
    behaviours = 0
    stack: list[tuple[dict[int, int], int]] = [({}, math.prod(map(sum, coupled.weights)))]
    while stack:
        check()
        box, weight = stack.pop()
        free = small.open_choices(box)
        if free:
            weights = small.weights[free[0]]
            each = weight // sum(weights)
            stack += ((box | {free[0]: pick}, each * w) for pick, w in enumerate(weights))
            continue
        behaviours += 1
        if behaviours > limit:
            return None
        found[values.extreme(box, best=True)] += weight
    return dict(found)


def _seems_larger(coupled: Coupled, behaviours: int) -> bool:
    """Whether a sample of the search suggests that it has more behaviours than this."""

    def expand(boxes: Sequence[dict[int, int]]) -> tuple[list[dict[int, int]], int]:
        children = []
        for box in boxes:
            check()
            free = coupled.open_choices(box)
            if free:
                choice = free[0]
                children += [box | {choice: pick} for pick in range(len(coupled.weights[choice]))]
        return children, len(children)

    # Each box of a level holds at least one behaviour.
    levels = sampled_levels([dict[int, int]()], expand, PROBES, random.Random(0))
    return any(weight * boxes > behaviours for weight, boxes in levels)
