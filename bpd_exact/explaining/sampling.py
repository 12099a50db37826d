"""Independent draws from one side of a threshold, exactly uniform or exactly by the prior."""

import itertools
import random
from collections.abc import Callable, Iterator
from fractions import Fraction

from bpd_exact.counting.examples import Side, bin_of_side, check_side
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.engine.subsets.choosing import subset_of
from bpd_exact.engine.subsets.subset import COMMON, bin_of
from bpd_exact.explaining.arguments import at_least_one, empty_side
from bpd_exact.model.space import Model, space_of
from bpd_exact.numbers.rationals import Number
from bpd_exact.runtime.deadline import check, giving_up, stage
from bpd_exact.solving.thresholds import taus_of
from bpd_exact.solving.values import Completion

PILOT = 32  # Draws that show whether the side is common enough to need no count.


def sample_policies(
    mdp: Model,
    tau: Number,
    k: int,
    *,
    side: Side = "above",
    seed: int = 0,
    time_limit: float | None = None,
    jobs: int | None = None,
    memory_limit: float | None = None,
) -> list[Completion]:
    """``k`` independent draws from the policies on that side of ``tau``, however rare they are.

    An empty side raises ``BPDError``, and passing ``time_limit`` raises ``LimitExceeded``.

    >>> from bpd_exact import MDP
    >>> steps = [(s, a, s + 1, 1, a) for s in range(60) for a in (0, 1)]
    >>> [int(draw.value) for draw in sample_policies(MDP(steps, gamma=1, start=0), 59, 2)]
    [60, 60]
    """
    at_least_one(k, "k")
    check_side(side)
    with giving_up(time_limit, "drawing the policies would pass the time limit"):
        (tau,) = taus_of(mdp, [tau])
        boxes = BoxSpace(space_of(mdp), jobs, memory_limit)
        with stage("drawing policies"):
            return list(itertools.islice(draws(boxes, tau, side, seed), k))


def draws(boxes: BoxSpace, tau: Fraction, side: Side, seed: int) -> Iterator[Completion]:
    """Endless independent draws from one side of a threshold.

    A pilot sample shows whether the side is common enough for rejection. Its draws are thrown away,
    so that choosing a method by them biases nothing.
    """
    rng = random.Random(f"{seed}")
    bin = bin_of_side(side)

    def attempt() -> Completion | None:
        check()
        box = boxes.filled({}, rng)
        value = boxes.value(box)
        if bin_of(value, [tau]) != bin:
            return None
        return Completion(boxes.policy(box, rng), value)

    if _often_succeeds(attempt):
        while True:
            found = attempt()
            if found is not None:
                yield found
    subset = subset_of(boxes, boxes.count([tau]), bin)
    if not subset.weight:
        raise empty_side(side)
    while True:
        box, value = subset.draw(rng)
        yield Completion(boxes.policy(box, rng), value)


def _often_succeeds(attempt: Callable[[], Completion | None]) -> bool:
    """Whether one attempt in COMMON succeeds, in a pilot that ends as soon as that is clear."""
    successes = 0
    for _ in range(PILOT):
        if attempt() is not None:
            successes += 1
        if successes == PILOT // COMMON:
            return True
    return False
