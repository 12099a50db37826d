"""What a count does next, as a pure function of how it stands.

docs/internals/scheduler.md states these rules, under the same numbers. All times are in seconds.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

CHEAP = 2.0  # Nothing faster is looked for once the rest of the work would take less.
SETTLING = 2.5  # A search has so long to itself, as its first forecasts are the roughest.
TRIAL = 20  # Work of unknown length is taken to need so many times what it has had.
BOUNDS_SHARE = 1 / 8  # Of the time that a long search has had.
LAST_SHARE = 0.15  # Of a time limit. It is kept for sampling.
MOST_SAMPLING = 0.9  # Of the time left.
BRIEF_SAMPLING = 10.0  # With no time limit.
RISKY = 1 / 4  # A computation forecast to take this share of the time left may fail to end.
HOPELESS = 4  # A search is given up if it is forecast to need so many times the time left.
LONG = 180.0  # With no time limit, the user is told of a forecast beyond this.
UNFORECAST = 30.0  # The user is also told once a search with no forecast has run so long.


class Action(Enum):
    SEARCH = auto()  # Advance the searches, and forecast the rest of their work.
    SURVEY = auto()  # Ask one more method whether it applies, and what it would cost.
    COMPUTE = auto()  # Run the cheapest exact computations.
    ENCLOSE = auto()  # Run the computations that give only bounds.
    NARROW = auto()  # Run those until the bounds are tight.
    TIGHTEN = auto()  # Run those, and then best-first passes of the searches.
    SAMPLE = auto()  # Estimate what is still undecided.
    WARN = auto()  # Tell the user that the count will be long.


@dataclass(frozen=True)
class Step:
    """An action, and the most time that it may take. For WARN, that is the time to announce."""

    action: Action
    seconds: float = math.inf


@dataclass(frozen=True)
class Standing:
    """All that the rules know of an unfinished count."""

    limit: float = math.inf  # The time that was left when the count began.
    left: float = math.inf
    first_round: float = 0.4  # The length of the search's first round.
    searched: float = 0.0  # The time spent on searching.
    surveyed: float = 0.0  # The time spent on asking methods.
    bounded: float = 0.0  # The time that was allowed for bounds, used or not.
    forecast: float | None = None  # What the searches still need, if they can tell.
    computation: float = math.inf  # What the cheapest exact computations need, if there are any.
    covers_all: bool = False  # Those computations would settle every open threshold.
    enclosure: float = 0.0  # What the first computations of bounds need, if they can tell.
    unasked: bool = True  # Some method has not been asked yet.
    tight: bool = False  # The proved bounds are as close as an estimate's might be.
    resumable: bool = False  # A checkpoint keeps the work for another run.
    may_sample: bool = False  # An estimate is wanted, and has not been made.
    narrowed: bool = False  # The step NARROW has been taken.
    warned: bool = False  # The step WARN has been taken.


def next_step(count: Standing) -> Step:
    """The step that the first rule to apply prescribes."""
    if _should_survey(count):
        return Step(Action.SURVEY)
    if _should_compute(count):
        return (
            _insure(count)
            or _sample_at_the_end(count, count.computation)
            or _announce(count, count.computation)
            or Step(Action.COMPUTE, _available(count))
        )
    if count.searched < min(SETTLING, count.limit / 5):
        return _search(count)
    return (
        _give_up(count)
        or _sample_at_the_end(count, count.forecast)
        or _announce(count, count.forecast)
        or _keep_bounds(count)
        or _search(count)
    )


def _should_survey(count: Standing) -> bool:
    """Rule 1: look for a better method while the search is slow, for up to half of the time."""
    if not count.searched or not count.unasked:
        return False
    if count.forecast is not None and count.forecast <= CHEAP:
        return False
    if count.covers_all and count.computation < CHEAP:
        return False
    return count.surveyed < max(count.searched + count.bounded, 1)


def _should_compute(count: Standing) -> bool:
    """Rule 2: take a computation that beats the search, unless its work would be lost."""
    if count.computation == math.inf:
        return False
    if count.computation > 1.5 * count.left and not count.resumable:
        return False
    if not count.searched:  # It is the first method that applies, or a checkpoint holds it.
        return True
    if count.forecast is None:
        return count.computation < max(TRIAL * count.searched, CHEAP)
    return count.computation < count.forecast


def _insure(count: Standing) -> Step | None:
    """Rule 3: a computation may prove nothing until its end, so get some answer before it."""
    cost = min(count.computation, count.left)
    risk = cost / count.left
    premium = LAST_SHARE * risk * cost
    for_bounds = max(premium, cost / TRIAL)
    if (cost > SETTLING or risk > RISKY) and count.bounded < for_bounds / 2:
        return Step(Action.ENCLOSE, for_bounds)
    if count.may_sample and risk > RISKY:
        return Step(Action.SAMPLE, premium)
    return None


def _give_up(count: Standing) -> Step | None:
    """Rule 4: in place of a search that will not end in time, bound and sample."""
    if count.forecast is None:
        hopeless = count.may_sample and count.left < count.limit / 2
    else:
        hopeless = count.forecast > HOPELESS * count.left
    if not hopeless or count.resumable:
        return None
    if not count.may_sample:
        return Step(Action.TIGHTEN, count.left)
    if count.tight:
        return Step(Action.SAMPLE, LAST_SHARE * count.left)
    if not count.narrowed:
        return Step(Action.NARROW, _narrowing_seconds(count))
    return Step(Action.SAMPLE, MOST_SAMPLING * count.left)


def _narrowing_seconds(count: Standing) -> float:
    """A third of the time left, or more for bounds that are slow to come but will come in time."""
    most = (1 - LAST_SHARE) * count.left
    if count.enclosure > most:
        return count.left / 3
    return min(max(count.left / 3, 3 * count.enclosure), most)


def _sample_at_the_end(count: Standing, needed: float | None) -> Step | None:
    """Rule 5: the last share of the limit is for sampling, less what the count may still need."""
    if not count.may_sample or _available(count) > 0:
        return None
    seconds = MOST_SAMPLING * count.left
    if needed is not None and needed < count.left:
        seconds = max(seconds - 2 * needed, count.left / 4)
    return Step(Action.SAMPLE, seconds)


def _announce(count: Standing, needed: float | None) -> Step | None:
    """Rule 6: with no time limit, say once that the count is long, and then sample briefly."""
    long = count.searched > UNFORECAST if needed is None else needed > LONG
    if count.limit < math.inf or not long:
        return None
    if not count.warned:
        return Step(Action.WARN, math.inf if needed is None else needed)
    if count.may_sample:
        return Step(Action.SAMPLE, BRIEF_SAMPLING)
    return None


def _keep_bounds(count: Standing) -> Step | None:
    """Rule 7: until a search is half done, give a share of its time to its bounds."""
    if count.forecast is not None and count.forecast < count.searched:
        return None
    due = BOUNDS_SHARE * count.searched
    if count.bounded > due * 3 / 4:
        return None
    return Step(Action.TIGHTEN, min(due - count.bounded, _available(count)))


def _search(count: Standing) -> Step:
    """Rule 8: each round is as long as all before it, but leaves time to decide again."""
    seconds = min(max(count.first_round, count.searched), count.limit / 5)
    if _available(count) > 0:
        seconds = min(seconds, _available(count))
    return Step(Action.SEARCH, seconds)


def _available(count: Standing) -> float:
    """The time that other work may take, if sampling is still to have the end of the limit."""
    if not count.may_sample or count.limit == math.inf:
        return count.left
    return count.left - LAST_SHARE * count.limit
