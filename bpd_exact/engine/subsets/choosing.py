"""Ask the methods for the policies of a bin."""

import contextlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial

from bpd_exact.engine.bins import Tally
from bpd_exact.engine.interface import QUICK_POLICIES, Box, Search, TooLarge, Wanted
from bpd_exact.engine.members import Members, Picked
from bpd_exact.engine.scheduling.ledger import BoxLedger
from bpd_exact.engine.scheduling.workers import WorkerPool
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.engine.subsets.subset import Subset, weight_in_bin
from bpd_exact.numbers.rationals import to_flint
from bpd_exact.results.count import Count
from bpd_exact.runtime.blocking import in_thread
from bpd_exact.runtime.deadline import check

FIRST_ROUND, LONGEST_ROUND = 0.1, 2.0  # Seconds of searching between looks at what is found.


def subset_of(boxes: BoxSpace, counts: Sequence[Count], bin: int) -> Subset:
    """The policies in a bin of the thresholds of these counts, which rise."""
    total = boxes.weights.total
    if weight_in_bin(counts, bin, total) in (0, total):
        return Subset(boxes, counts, bin)
    members = in_thread(_offered, boxes, [count.tau for count in counts], bin)
    return Subset(boxes, counts, bin, members)


def wanted_of(boxes: BoxSpace, taus: Sequence[Fraction], bin: int) -> Wanted:
    """The request for a bin of some rising thresholds."""
    return Wanted(list(map(to_flint, taus)), bin, boxes.weights, partial(_run, boxes))


def _offered(boxes: BoxSpace, taus: Sequence[Fraction], bin: int) -> Members | None:
    """The policies of a bin, from the first method that offers them as a set.

    All methods are asked for a set that costs little. Then a search that is known to end is run
    again. Only that last step depends on timing: on which method finished the count.
    """
    wanted = wanted_of(boxes, taus, bin)
    requests = [(kind, wanted) for kind in boxes.plan.kinds]
    finishers = {boxes.finishers.get(tau) for tau in taus}
    any_would_end = boxes.weights.distinct <= QUICK_POLICIES
    for kind in boxes.plan.kinds:
        if issubclass(kind, Search) and (any_would_end or kind.id in finishers):
            requests.append((kind, wanted._replace(patient=True)))
    for kind, request in requests:
        with contextlib.suppress(TooLarge):
            members = kind.members(boxes.plan.question, request)
            if members is not None:
                return members
    return None


def _run(boxes: BoxSpace, search: Search, box: Picked) -> Iterator[Tally]:
    """Have the workers search a box to its end, yielding what is settled after each round."""
    whole = Box(tuple(box.items()), boxes.weights.of_box(box), (0, search.bins.last))
    ledger = BoxLedger(search, whole.policies, [whole])
    pool = WorkerPool(boxes.plan, boxes.jobs)
    seconds = FIRST_ROUND
    while ledger.open:
        check()
        pool.drive([ledger], seconds)
        yield ledger.settled
        seconds = min(2 * seconds, LONGEST_ROUND)
