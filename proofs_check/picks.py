"""The choices from which a parameter is built on a case's own model.

A parameter is built by making one pick at each site: a state, an action or an outcome, with the
aspect of it that is being decided. Any picks give a valid value on any model. So one set of
functions draws, carries, edits and shrinks every kind of parameter.
"""

import functools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

Place: TypeAlias = tuple[str] | tuple[str, str] | tuple[str, str, int]
"""A state, one of its actions, or one of that action's outcomes by its number."""

Option: TypeAlias = Fraction | Place

DENSITIES = (0, 1 / 3, 1, 1, 1)  # The share of an aspect's sites that may leave their first option.
SIMPLER_OPTIONS = 4  # The most that shrinking tries at one site.


class Site(NamedTuple):
    parameter: str
    aspect: str
    place: Place


class Pick(NamedTuple):
    """The option taken at a site, and all that it had, the simplest first."""

    taken: Option
    options: Sequence[Option]


Picks: TypeAlias = Mapping[Site, Pick]
Picker: TypeAlias = Callable[[Site, Sequence[Any]], Any]
"""Gives one of a site's options."""


def at_random(seed: object) -> Picker:
    """Each pick depends only on the seed and its site, so it outlasts changes at other sites.

    Independent picks would rarely give a policy that always goes right, or a model in which every
    change is small. So each aspect first draws how many of its sites depart, and whether all alike.
    """

    @functools.cache
    def style(parameter: str, aspect: str) -> tuple[float, float | None]:
        rng = random.Random(f"{seed} {parameter} {aspect}")
        return rng.choice(DENSITIES), rng.choice([rng.random(), None])

    def pick(site: Site, options: Sequence[Option]) -> Option:
        density, position = style(site.parameter, site.aspect)
        rng = random.Random(f"{seed} {site.parameter} {site.aspect} {site.place}")
        if rng.random() >= density:
            return options[0]
        if position is None:
            return rng.choice(options)
        return options[int(position * len(options))]

    return pick


def as_in(taken: Mapping[Site, Option]) -> Picker:
    """These options where they are on offer, and elsewhere the simplest."""

    def pick(site: Site, options: Sequence[Option]) -> Option:
        return taken[site] if site in taken and taken[site] in options else options[0]

    return pick


def departures(picks: Picks) -> dict[Site, Option]:
    """The options taken that are not the simplest."""
    return {site: pick.taken for site, pick in picks.items() if pick.taken != pick.options[0]}


def carried(picks: Picks, renaming: Mapping[Place, Place]) -> Picker:
    """The same picks on an edited model. ``renaming`` says where the surviving places went."""
    taken: dict[Site, Option] = {}
    for site, option in departures(picks).items():
        moved = renaming.get(option) if isinstance(option, tuple) else option
        if site.place in renaming and moved is not None:
            taken[site._replace(place=renaming[site.place])] = moved
    return as_in(taken)


def with_one_redrawn(picks: Picks, rng: random.Random) -> Picker:
    site = rng.choice(list(picks))
    return as_in(departures(picks) | {site: rng.choice(picks[site].options)})


def simpler(picks: Picks) -> Iterator[Picker]:
    """Picks with fewer departures, the largest gains first, and then with earlier options."""
    taken = departures(picks)
    items, dropped = list(taken.items()), len(taken)
    while dropped:
        for first in range(0, len(items), dropped):
            yield as_in(dict(items[:first] + items[first + dropped :]))
        dropped //= 2
    for site, option in items:
        options = picks[site].options
        for earlier in options[1 : min(options.index(option), 1 + SIMPLER_OPTIONS)]:
            yield as_in(taken | {site: earlier})
