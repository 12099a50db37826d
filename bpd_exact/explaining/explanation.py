"""What the good policies have in common, and what advice would help."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING

from bpd_exact.engine.bins import ABOVE
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.engine.subsets.choosing import subset_of
from bpd_exact.explaining.advice import Advice, Adviser
from bpd_exact.explaining.arguments import at_least_one, empty_side
from bpd_exact.explaining.priors import BestPrior, PriorSearch
from bpd_exact.explaining.shares import Shares, gains, shares_of
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.numerals import brief_text
from bpd_exact.numbers.rationals import Number
from bpd_exact.output.explanations import share_rows, shares_table
from bpd_exact.results.count import Count, verdict
from bpd_exact.runtime.deadline import Deadline, Stopped, current, now, stage
from bpd_exact.runtime.errors import BPDError, Interrupted, LimitExceeded
from bpd_exact.solving.thresholds import taus_of
from bpd_exact.text.tables import data_frame

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

SEARCH_SECONDS = 10  # With no time limit, the least that the search for hints or a prior is given.
SEARCH_FACTOR = 10  # It is given this multiple of the time that the shares took, if that is more.
SEARCH_SHARE = 0.9  # Of the time that a limit leaves, for the searches.


@dataclass(frozen=True, repr=False)
class Explanation:
    """``shares[state][action]`` is the share of the good policies that take the action there.

    ``advice`` has ``hints``, and ``best_prior`` has ``weights``; each also has its exact ``gpd``,
    and ``optimal``, which is true if it is proved best. What was not asked for, or not found in
    time, is None.
    """

    space: PolicySpace = field(compare=False)
    count: Count
    shares: Shares | None = None
    advice: Advice | None = None
    best_prior: BestPrior | None = None

    @property
    def gpd(self) -> Fraction | None:
        return self.count.gpd

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the shares as arrows if the model has a map, and otherwise as a heat map."""
        from bpd_exact.explaining.pictures import draw_shares

        if self.shares is None:
            raise BPDError("there are no shares to draw: time ran out before they were found")
        return draw_shares(ax, self.space, self.shares, self.advice.hints if self.advice else {})

    def to_pandas(self) -> "pandas.DataFrame":
        """The shares as floats, with a row for each state and action."""
        if self.shares is None:
            raise BPDError("there are no shares: time ran out before they were found")
        return data_frame(share_rows(self.shares))

    def __repr__(self) -> str:
        found = [name for name in ("shares", "advice", "best_prior") if getattr(self, name)]
        words = f"BPD {verdict(self.count)}; {', '.join(found) or 'no shares'}"
        return f"<Explanation at tau {brief_text(self.count.tau)}: {words}>"

    def _repr_html_(self) -> str | None:
        if self.shares is None:
            return None
        caption = repr(self)[1:-1]  # Without its angle brackets.
        return shares_table(self, gains(self.space, self.shares)).html(caption)


def explain(
    mdp: Model,
    tau: Number,
    *,
    advice: int = 0,
    best_prior: bool = False,
    time_limit: float | None = None,
    jobs: int | None = None,
    memory_limit: float | None = None,
) -> Explanation:
    """The exact share of the policies worth more than ``tau`` that take each action.

    ``advice`` asks for that many hints, and ``best_prior`` for weights by action name, that raise
    GPD most. After ``time_limit`` seconds the result holds what was found. If no policy is good,
    it raises ``BPDError``.

    >>> from bpd_exact import MDP
    >>> bandit = MDP([("s", arm, "s", 1, arm) for arm in range(3)], gamma=0, start="s")
    >>> found = explain(bandit, 0, advice=1)
    >>> [str(share) for share in found.shares["s"].values()], found.advice
    (['0', '1/2', '1/2'], Advice(hints={'s': '1'}, gpd=Fraction(1, 1), optimal=True))
    """
    if advice != 0:
        at_least_one(advice, "advice")
    found = None
    with Deadline(time_limit) as deadline, contextlib.suppress(Stopped):
        (tau,) = taus_of(mdp, [tau])
        boxes = BoxSpace(space_of(mdp), jobs, memory_limit)
        for fuller in explanations(boxes, tau, advice, best_prior):
            found = fuller
    if deadline.reason:
        raise Interrupted((found.count,) if found else ())
    if found is None:
        raise LimitExceeded("preparing the model would pass the time limit")
    return found


def explanations(boxes: BoxSpace, tau: Fraction, hints: int, prior: bool) -> Iterator[Explanation]:
    """Explanations that each hold one more part: the count, the shares, advice and a prior."""
    began = now()
    (count,) = boxes.count([tau])
    _, most_gpd = count.gpd_bounds
    if most_gpd == 0:
        raise empty_side("above")
    found = Explanation(boxes.space, count)
    yield found
    with stage("finding the shares"):
        good = subset_of(boxes, [count], ABOVE)
        found = replace(found, shares=shares_of(good))
    yield found
    if_unlimited = max(SEARCH_SECONDS, SEARCH_FACTOR * (now() - began))
    if hints:
        with stage("searching for the best hints"):
            share = SEARCH_SHARE / 2 if prior else SEARCH_SHARE
            seconds = current().share(share) or if_unlimited
            found = replace(found, advice=Adviser(good).advice(hints, seconds))
        yield found
    if prior:
        with stage("searching for the best prior"):
            seconds = current().share(SEARCH_SHARE) or if_unlimited
            found = replace(found, best_prior=PriorSearch(boxes, tau).best(seconds))
        yield found
