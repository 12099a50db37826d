"""The weights by action name that raise GPD most, by a local search among whole numbers.

The derivative of log GPD by the logarithm of an action's weight is how often good policies take
it, less how often all do. So the shares say which way to go, and counts say how far.
"""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from bpd_exact.engine.bins import ABOVE
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.engine.subsets.choosing import subset_of
from bpd_exact.explaining.shares import Shares, prior_shares, shares_of
from bpd_exact.results.count import Count
from bpd_exact.runtime.deadline import Deadline, Stopped, check

HEAVIEST = 100  # The greatest weight that an action is given.
LONGEST_STEP = 1024  # The highest power of the ratios by which a climb multiplies the weights.

Weights = tuple[int, ...]


class BestPrior(NamedTuple):
    """A prior, as ``weights`` by action name, and the ``gpd`` under it.

    ``optimal`` is true if it is proved that no other weights do better.
    """

    weights: dict[str, int]
    gpd: Fraction
    optimal: bool


class PriorSearch:
    """A local search for weights, which take the place of any prior that the space has.

    ``Weights`` are whole numbers, one for each name of an action that some state chooses among.
    """

    def __init__(self, boxes: BoxSpace, tau: Fraction) -> None:
        self._given = boxes
        self._tau = tau
        self._space = replace(boxes.space, prior=None)
        action_sets = (tuple(choice.weights) for choice in self._space.choices.values())
        self._action_sets = list(dict.fromkeys(action_sets))
        names = (name for actions in self._action_sets if len(actions) > 1 for name in actions)
        self._names = list(dict.fromkeys(names))
        self._counts: dict[Weights, Count] = {}
        self._finishers: dict[Weights, dict[Fraction, str]] = {}  # Those of each count's boxes.
        self._best: Weights = (1,) * len(self._names)

    def best(self, seconds: float) -> BestPrior:
        """The best weights found by a search of ``seconds``, after a count with equal weights."""
        self._gpd(self._best)
        with contextlib.suppress(Stopped), Deadline(seconds):
            self._try(self._own_prior())
            for name in self._names:
                self._try(dict.fromkeys(self._names, 0) | {name: 1})
            improved = True
            while improved and self._gpd(self._best) < 1:
                improved = self._climb()
                if not improved:
                    improved = any(self._try(weights) for weights in self._neighbours())
        gpd = self._gpd(self._best)
        return BestPrior(self._named(self._best), gpd, optimal=gpd == 1)

    def _climb(self) -> bool:
        """Go the way that the shares point, in steps that double, and say whether GPD rose."""
        start = self._best
        ratios = self._ratios(start)
        step = 1
        while step <= LONGEST_STEP:
            weights = {
                name: weight * ratios.get(name, 0) ** step
                for name, weight in self._named(start).items()
            }
            improved = self._try(weights)
            past_the_top = self._best not in (start, self._rounded(weights))
            if not improved and past_the_top:
                break
            step *= 2
        return self._best != start

    def _ratios(self, weights: Weights) -> dict[str, float]:
        """How much more often good policies take each action than all do. The greatest is 1."""
        boxes = self._boxes(weights)
        boxes.finishers = self._finishers[weights]
        by_good = _uses(shares_of(subset_of(boxes, [self._counts[weights]], ABOVE)))
        by_all = _uses(prior_shares(boxes.space))
        ratios = {name: float(by_good[name] / by_all[name]) for name in self._names if by_all[name]}
        greatest = max(ratios.values())
        return {name: ratio / greatest for name, ratio in ratios.items()}

    def _neighbours(self) -> Iterator[Mapping[str, float]]:
        """The best weights with one of them scaled. A weight of 0 is first made a small one."""
        weights = self._named(self._best)
        small = max(self._best) / 20
        for factor in 0, 2, 1 / 2, 5 / 4, 4 / 5:
            for name, weight in weights.items():
                yield weights | {name: factor * (weight or small)}

    def _own_prior(self) -> Mapping[str, float]:
        """Weights by name that resemble the space's own prior, which may differ between states."""
        uses = _uses(prior_shares(self._given.space))
        uniform_uses = _uses(prior_shares(self._space))
        return {name: float(uses[name] / uniform_uses[name]) for name in self._names}

    def _try(self, weights: Mapping[str, float]) -> bool:
        """Round the weights, keep them if they beat the best so far, and say whether they do."""
        rounded = self._rounded(weights)
        if self._gpd(self._best) == 1 or self._gpd(rounded) <= self._gpd(self._best):
            return False
        self._best = rounded
        return True

    def _rounded(self, weights: Mapping[str, float]) -> Weights:
        """Whole numbers near these in ratio, which leave each state an action."""
        top = max(weights.values(), default=1) or 1
        whole = {name: round(HEAVIEST * weights[name] / top) for name in self._names}
        for actions in self._action_sets:
            if all(whole.get(action) == 0 for action in actions):
                heaviest = max(actions, key=lambda action: weights[action])
                whole[heaviest] = 1
        common = math.gcd(*whole.values())
        return tuple(weight // common for weight in whole.values())

    def _gpd(self, weights: Weights) -> Fraction:
        """The exact GPD under these weights, which is counted once."""
        if weights not in self._counts:
            check()
            boxes = self._boxes(weights)
            (count,) = boxes.count([self._tau])
            if not count.exact:
                raise Stopped("counting")
            self._counts[weights] = count
            self._finishers[weights] = boxes.finishers
        return self._counts[weights].gpd_bounds[0]

    def _boxes(self, weights: Weights) -> BoxSpace:
        space = replace(self._space, prior=self._named(weights))
        return BoxSpace(space, self._given.jobs, self._given.memory_limit)

    def _named(self, weights: Weights) -> dict[str, int]:
        return dict(zip(self._names, weights, strict=True))


def _uses(shares: Shares) -> Mapping[str, Fraction]:
    """In how many states, on average, each action is taken."""
    uses: dict[str, Fraction] = defaultdict(Fraction)
    for some in shares.values():
        for action, share in some.items():
            uses[action] += share
    return uses
