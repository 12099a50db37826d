"""The engine's way in: count a policy space under the current deadline."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from fractions import Fraction
from typing import TypeAlias

from bpd_exact.engine import timed
from bpd_exact.engine.interface import TooLarge
from bpd_exact.engine.methods.acyclic_paths import AcyclicPaths
from bpd_exact.engine.scheduling.checkpoint import Checkpoint
from bpd_exact.engine.scheduling.known import Known
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.engine.scheduling.schedule import Schedule
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.space import PolicySpace
from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import from_flint, to_flint
from bpd_exact.results.count import Count, in_space
from bpd_exact.runtime.deadline import Deadline, Stopped, current, stage
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.files import PathName
from bpd_exact.runtime.memory import checked_limit, default_limit

LIBRARIES = 400  # Megabytes of the memory limit, for Python, its libraries and the model.
NUMBA = 150  # Megabytes of those, which may be loaded after a large model.

Fallback: TypeAlias = Callable[[System | Coupled, list[Fraction]], None]
"""Given the reduced system and the open thresholds, under a deadline, if the count may not end."""


def count_space(
    space: PolicySpace,
    taus: Sequence[Fraction],
    *,
    jobs: int | None = None,
    checkpoint: PathName | None = None,
    executor: Executor | None = None,
    memory_limit: float | None = None,
    fallback: Fallback | None = None,
    finishers: dict[Fraction, str] | None = None,
) -> list[Count]:
    """The count at each threshold, or what is proved when the deadline stops it.

    ``finishers`` is given the id of the method that ended the count at each threshold.
    """
    if jobs is not None and jobs < 1:
        raise BPDError(f"jobs must be at least 1, not {jobs}")
    plan = Plan(space, table_bytes(memory_limit))
    known = Known(sorted(set(map(to_flint, taus))), space.weight)

    def sample(seconds: float) -> None:
        assert fallback is not None
        system = plan.question.coupled or plan.reduced.system
        with Deadline(seconds):
            fallback(system, list(map(from_flint, known.undecided())))

    if taus and not _counted_by_steps(plan, known, checkpoint):
        schedule = Schedule(
            plan,
            known,
            jobs=jobs or cores(),
            executor=executor,
            checkpoint=checkpoint,
            sample=sample if fallback else None,
        )
        schedule.run()
    if finishers is not None:
        finishers |= {from_flint(tau): id for tau, id in known.finishers.items()}
    return [in_space(_counted(known, tau), space) for tau in taus]


def _counted_by_steps(plan: Plan, known: Known, checkpoint: PathName | None) -> bool:
    """Count timed policies without unrolling the model, where that can be done.

    The result is False if the other methods are to take over, from what is then ``known``.
    """
    if not plan.space.timed:
        return False
    file = None if checkpoint is None else Checkpoint(checkpoint, plan, known)
    try:
        with stage("preparing the count", polled=True):
            if not timed.applies(plan.space):
                return False
            saved = file.learn() if file else None
            thresholds = known.undecided()
            count = timed.TimedCount(plan.space, thresholds, plan.memory)
    except Stopped:
        return True
    with stage(f"counting: {timed.NAME}", polled=True) as progress:
        too_wide = False
        try:
            count.run(progress)
        except TooLarge:
            too_wide = True
        except MemoryError:
            current().run_out_of_memory()
        except Stopped:
            pass
        known.learn(thresholds, count.tally(), 1, timed.NAME)
        # On the unrolled model, that search has the nodes of this pass, and so would end too.
        finished = set(thresholds).difference(known.undecided())
        known.finishers |= dict.fromkeys(finished, AcyclicPaths.id)
        holds_work = saved and saved["tasks"] and known.undecided()  # That of other methods.
        if file and not holds_work:
            file.save([])
    return not (too_wide and known.undecided())


def possible_values(
    space: PolicySpace, limit: int, memory_limit: float | None = None
) -> list[Fraction] | None:
    """Up to ``limit`` numbers that include every finite value, if one pass counts at them."""
    if timed.applies(space):
        weights = timed.timed_distribution(space, limit, table_bytes(memory_limit))
        return None if weights is None else list(map(from_flint, sorted(weights)))
    plan = Plan(space, table_bytes(memory_limit))
    for kind in plan.kinds:
        values = kind.possible_values(plan.question)
        if not values or len(values) > limit:
            continue
        if any(method.unit_bytes < plan.memory for method in kind.offers(plan.question, values)):
            return list(map(from_flint, values))
    return None


def _counted(known: Known, tau: Fraction) -> Count:
    below, equal, above, bad = known.sides[to_flint(tau)]
    method = known.methods.get(to_flint(tau), "stopped while preparing")
    undecided = known.policies - below - equal - above
    return Count(tau, below, equal, above, undecided, method, at_most=bad - below - equal)


def table_bytes(megabytes: float | None) -> int:
    """Put a memory limit on the current deadline, and return what it leaves for methods' tables."""
    limit = default_limit() if megabytes is None else checked_limit(megabytes)
    deadline = current()
    deadline.limit_memory(megabytes)
    taken = max(LIBRARIES, deadline.megabytes_used + NUMBA)
    return int(max(limit - taken, limit / 10) * 1e6)


def cores() -> int:
    """How many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
