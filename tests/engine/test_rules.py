"""The scheduler's rules, on a made-up clock. No count runs here."""

import math
import random
from dataclasses import dataclass, replace

import pytest

from bpd_exact.engine.scheduling.forecast import SearchRound, seconds_left
from bpd_exact.engine.scheduling.rules import Action, Standing, next_step


@dataclass
class World:
    """What a count would really need, and what its methods say of that."""

    search: float = math.inf
    forecast_error: float | None = 1  # A factor. With None, the search makes no forecast.
    computation: float = math.inf
    computation_error: float = 1
    tight_after: float = math.inf  # Seconds of the computations that give only bounds.
    methods: int = 3  # The computation is the last that a survey finds.


def play(world, limit=math.inf, most_steps=200, **options):
    """The steps taken, each with its seconds, and whether the count ended."""
    count, taken, asked = Standing(limit=limit, left=limit, **options), [], 0
    while count.left > 0 and len(taken) < most_steps:
        step = next_step(count)
        assert step.seconds > 0
        seconds = min(step.seconds, count.left)
        match step.action:
            case Action.SEARCH:
                if count.searched + seconds >= world.search:
                    return [*taken, (step.action, world.search - count.searched)], True
                count = replace(count, searched=count.searched + seconds)
                if world.forecast_error:
                    forecast = (world.search - count.searched) * world.forecast_error
                    count = replace(count, forecast=forecast)
            case Action.SURVEY:
                seconds, asked = 0.1, asked + 1
                count = replace(count, surveyed=count.surveyed + seconds)
                if asked == world.methods:
                    cost = world.computation * world.computation_error
                    count = replace(count, unasked=False, computation=cost, covers_all=True)
            case Action.COMPUTE if seconds >= world.computation:
                return [*taken, (step.action, world.computation)], True
            case Action.NARROW:
                tight = seconds >= world.tight_after
                count = replace(count, narrowed=True, tight=tight, bounded=count.bounded + seconds)
                seconds = min(seconds, world.tight_after)
            case Action.ENCLOSE | Action.TIGHTEN:
                count = replace(count, bounded=count.bounded + seconds)
            case Action.SAMPLE:
                count = replace(count, may_sample=False)
            case Action.WARN:
                seconds, count = 0, replace(count, warned=True)
        taken.append((step.action, seconds))
        count = replace(count, left=count.left - seconds)
    return taken, False


def spent(taken, *actions):
    return sum(seconds for action, seconds in taken if action in actions or not actions)


def times(taken, action):
    return sum(each is action for each, _ in taken)


def test_a_quick_search_is_never_disturbed():
    taken, ended = play(World(search=2, computation=0.1), 60, may_sample=True)
    assert ended and {action for action, _ in taken} == {Action.SEARCH}


def test_a_computation_that_applies_first_runs_at_once():
    assert next_step(Standing(computation=1.5)).action is Action.COMPUTE


@pytest.mark.parametrize("forecast_error", [1, 1 / 3, 3, None])
@pytest.mark.parametrize("cost", [0.1, 3, 50])
def test_a_computation_takes_over_from_a_much_slower_search(forecast_error, cost):
    taken, ended = play(World(1e4, forecast_error, cost))
    assert ended and taken[-1] == (Action.COMPUTE, cost)
    assert spent(taken) < 1.2 * cost + 1


def test_a_search_goes_on_if_it_beats_the_computation():
    taken, ended = play(World(search=20, computation=30), 60, may_sample=True)
    assert ended and not spent(taken, Action.COMPUTE, Action.SAMPLE)
    assert spent(taken) < 22


@pytest.mark.parametrize(("share", "samples"), [(0.3, 1), (0.1, 0)])
def test_a_computation_that_may_overrun_is_preceded_by_a_sample(share, samples):
    taken, ended = play(World(1e9, computation=share * 600), 600, may_sample=True)
    assert ended and times(taken, Action.SAMPLE) == samples
    assert times(taken, Action.ENCLOSE) == 1


@pytest.mark.parametrize("resumable", [False, True])
def test_a_computation_that_cannot_end_is_begun_only_with_a_checkpoint(resumable):
    taken, _ = play(World(1e9, computation=500), 60, resumable=resumable)
    assert (spent(taken, Action.COMPUTE) > 40) == resumable
    assert (spent(taken, Action.TIGHTEN) > 40) != resumable


def test_a_hopeless_count_samples_for_most_of_its_time():
    taken, _ = play(World(1e9, tight_after=math.inf), 60, may_sample=True)
    assert spent(taken, Action.SEARCH) < 4
    assert spent(taken, Action.SAMPLE) > 0.85 * (60 - 4 - spent(taken, Action.NARROW))


@pytest.mark.parametrize(("needed", "given"), [(0, 10), (5, 15), (20, 25.5), (40, 10)])
def test_bounds_that_are_slow_to_come_get_the_time_if_that_can_suffice(needed, given):
    count = Standing(
        limit=35,
        left=30,
        searched=3,
        forecast=1e9,
        unasked=False,
        may_sample=True,
        enclosure=needed,
    )
    step = next_step(count)
    assert (step.action, step.seconds) == (Action.NARROW, pytest.approx(given))


def test_tight_bounds_keep_most_of_the_time():
    taken, _ = play(World(1e9, tight_after=2), 60, may_sample=True)
    assert spent(taken, Action.TIGHTEN) > 40 and 0 < spent(taken, Action.SAMPLE) < 10


def test_a_search_with_no_forecast_has_half_of_the_limit():
    taken, _ = play(World(1e9, None), 60, may_sample=True)
    assert 25 < spent(taken, Action.SEARCH) < 40
    assert play(World(25, None), 60, may_sample=True)[1]


def test_a_checkpoint_keeps_a_hopeless_search_going():
    taken, _ = play(World(1e9), 60, may_sample=True, resumable=True)
    assert spent(taken, Action.SEARCH) > 40 and times(taken, Action.SAMPLE) == 1


@pytest.mark.parametrize("world", [World(1e4), World(1e4, None), World(1e9, computation=1e3)])
def test_a_long_count_with_no_limit_warns_once_and_samples_once(world):
    taken, ended = play(world, may_sample=True)
    assert ended and times(taken, Action.WARN) == times(taken, Action.SAMPLE) == 1
    assert not times(play(world, 1e6)[0], Action.WARN)


def test_every_limited_count_ends_or_has_sampled_once():
    """However wrong the forecasts are, and also when the count is close to its end."""
    rng, unfinished = random.Random(0), 0
    for _ in range(2000):
        limit = 10 ** rng.uniform(-1, 4)
        world = World(
            search=limit * 10 ** rng.uniform(-1, 1.5),
            forecast_error=rng.choice([None, 10 ** rng.uniform(-2, 2)]),
            computation=rng.choice([math.inf, limit * 10 ** rng.uniform(-1.5, 1)]),
            computation_error=10 ** rng.uniform(-1, 1),
            tight_after=rng.choice([math.inf, limit / 10]),
        )
        taken, ended = play(world, limit, may_sample=True, resumable=rng.random() < 0.3)
        assert len(taken) < 200 and times(taken, Action.SAMPLE) <= 1
        if not ended and limit > 3:  # In less, the made-up surveys take all the time.
            unfinished += 1
            assert spent(taken, Action.SAMPLE) > limit / 200, (world, limit, taken)
    assert unfinished > 300


def test_a_forecast_that_was_overrun_gives_way_to_the_pace_of_the_search():
    def after(forecast):
        return seconds_left(2.0, SearchRound(5, 1 / 101, forecast), searched=10)

    assert after(None) == after(4) == 2 and after(1) == pytest.approx(500)


@pytest.mark.parametrize("by_descents", [None, 2.0])
def test_a_round_that_settles_nothing_does_not_mean_infinite_time(by_descents):
    assert seconds_left(by_descents, SearchRound(2, 0.0, 0.5), searched=4) == 80
