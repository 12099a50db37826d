"""Give each model and threshold the best answer to be had in a fixed time."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, TypeAlias

from bpd_exact.comparing.result import ComparisonEntry, ModelComparison
from bpd_exact.counting.count import count_many
from bpd_exact.measures.summary import other_measures
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.numerals import exact_text
from bpd_exact.numbers.rationals import Number
from bpd_exact.numbers.units import REWARDS, Units
from bpd_exact.runtime.deadline import Deadline, Stopped, current
from bpd_exact.runtime.errors import BPDError, Interrupted
from bpd_exact.solving.thresholds import NamedValues, Threshold, parse_threshold

EACH_SECONDS = 20
MEASURES_SHARE = 0.1  # Of the time of a model's first row, for its diameter and action gap.

Opener: TypeAlias = Callable[[], tuple[PolicySpace, Units]]
"""Reads a model, or raises ``BPDError``."""


def compare(
    models: Mapping[str, Model],
    tau: Number | Iterable[Number],
    *,
    each: float = EACH_SECONDS,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
    memory_limit: float | None = None,
) -> ModelComparison:
    """Rank named models by GPD at one threshold or several, hardest first.

    A threshold such as ``"range:0.9"`` is worked out for each model. A row has ``each`` seconds,
    and then gives bounds or an estimate. The other options are those of ``count_many``.

    >>> from bpd_exact import chain
    >>> ranked = compare({"short": chain(3), "long": chain(6)}, "range:0.9")
    >>> [(row["model"], str(row["gpd"]), row["kind"]) for row in ranked.rows()]
    [('long', '1/64', 'exact'), ('short', '1/8', 'exact')]
    """
    if not isinstance(models, Mapping) or not models:
        raise BPDError('give a mapping from names to models, such as {"chain": chain()}')
    given = [tau] if isinstance(tau, str) or not isinstance(tau, Iterable) else tau
    thresholds = {_asked_text(number): parse_threshold(number) for number in given}
    if not thresholds:
        raise BPDError("a comparison needs at least one threshold")
    spaces = {str(name): space_of(model) for name, model in models.items()}
    work = {"jobs": jobs, "executor": executor, "memory_limit": memory_limit}
    entries: list[ComparisonEntry] = []
    with Deadline(progress=progress) as deadline:
        for name, space in spaces.items():
            entries += measured(name, _already_read(space), thresholds, each, work)
    if deadline.reason:
        raise Interrupted(tuple(entry.count for entry in entries if entry.count))
    return ModelComparison(entries, thresholds)


def _asked_text(given: Number) -> str:
    return given if isinstance(given, str) else exact_text(parse_threshold(given).offset)


def _already_read(space: PolicySpace) -> Opener:
    return lambda: (space, REWARDS)


def measured(
    name: str,
    open_model: Opener,
    thresholds: Mapping[str, Threshold],
    seconds: float,
    work: Mapping[str, Any],
) -> Iterator[ComparisonEntry]:
    """An entry for each threshold, or one that says why the model could not be read.

    Each entry has so many ``seconds``, and reading counts against the first. No entry is begun
    once the deadline in force has passed.
    """
    whole, deadline = current(), Deadline(seconds)
    try:
        with deadline:
            space, units = open_model()
            described = ComparisonEntry(name, None, units, space.mdp.size, space.mdp.gamma)
            described = _with_measures(described, space)
    except BPDError as error:
        yield ComparisonEntry(name, error=str(error))
        return
    except Stopped:
        if not whole.over:
            yield ComparisonEntry(name, error=f"it was not read within {seconds:g} s; raise --each")
        return
    values = NamedValues(space, units)
    for asked, threshold in thresholds.items():
        if whole.over:
            return
        with deadline:
            entry = _counted(replace(described, asked=asked), space, values, threshold, work)
        yield entry
        deadline = Deadline(seconds)


def _with_measures(entry: ComparisonEntry, space: PolicySpace) -> ComparisonEntry:
    """Add the diameter and the action gap, if they are defined and quick to find."""
    found: dict[str, Any] = {}
    with contextlib.suppress(Stopped), Deadline(current().share(MEASURES_SHARE)):
        for step in other_measures(space, full=False):
            found |= {name: value for name, value in step.items() if not isinstance(value, str)}
    return replace(entry, diameter=found.get("diameter"), action_gap=found.get("action_gap"))


def _counted(
    entry: ComparisonEntry,
    space: PolicySpace,
    values: NamedValues,
    threshold: Threshold,
    work: Mapping[str, Any],
) -> ComparisonEntry:
    """Add the count. If not even tau is found in time, the entry stays without one."""
    try:
        (count,) = count_many(space, [values.tau(threshold)], estimate=True, **work)
    except Interrupted as interrupted:
        (count,) = interrupted.counts
    except Stopped:
        return entry
    except BPDError as error:
        return replace(entry, error=str(error))
    return replace(entry, count=count)
