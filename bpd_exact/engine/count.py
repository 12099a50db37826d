"""The engine's way in: count a policy space under the current deadline."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from fractions import Fraction
from itertools import chain
from typing import TypeAlias

from bpd_exact.engine.methods.frontier.horizon import HorizonPaths, horizon_lengths
from bpd_exact.engine.methods.frontier.lengths import lengths_of
from bpd_exact.engine.methods.frontier.paths import PathSweep
from bpd_exact.engine.scheduling.known import Known
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.engine.scheduling.schedule import Schedule
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.space import PolicySpace
from bpd_exact.model.system import System
from bpd_exact.numbers.rationals import from_flint, to_flint
from bpd_exact.results.count import Count, in_space
from bpd_exact.runtime.deadline import Deadline, current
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

    if taus:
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


def possible_values(
    space: PolicySpace, limit: int, memory_limit: float | None = None
) -> list[Fraction] | None:
    """Up to ``limit`` numbers that include every finite value, if one sweep counts at them."""
    question = Plan(space, table_bytes(memory_limit)).question
    kind = HorizonPaths if question.coupled else PathSweep
    if lengths := horizon_lengths(question.coupled) if question.coupled else lengths_of(question):
        values = sorted({v for v in chain([lengths.cycling], *lengths.values) if v is not None})
        for sweep in kind.offers(question, values) if 0 < len(values) <= limit else ():
            if sweep.unit_bytes < question.memory:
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
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
