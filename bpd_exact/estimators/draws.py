"""Draw policies independently, with exactly their weights, and rank them."""

import itertools
import math
import random
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from fractions import Fraction

import numpy as np

from bpd_exact.estimators.classifier import UNCLEAR, Classifier
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.system import System
from bpd_exact.runtime.workers import Workers, first_finished
from bpd_exact.solving.floats import Indices

COMPILED_FROM = 10**6  # With so many picks in all, compiled code repays its loading.
GROWING_BATCHES = 32  # Batches grow up to this multiple of the first, which soon gives some ranks.
CACHED_BATCHES = 3  # So many of the first are drawn at a time, to stay in the processor's cache.
LISTED_TICKETS = 10**6  # Up to here, a table gives the pick for each ticket.


class Draws:
    """Draws policies. Each state draws a ticket, and its rows hold tickets by their copies."""

    def __init__(self, system: System) -> None:
        self._sizes = system.options
        self._copies = [[row.copies for row in rows] for rows in system.rows]
        self._holders = self._listed_holders()

    def _listed_holders(self) -> Indices | None:
        """For each state and ticket, its pick, if all states can have the same few tickets."""
        tickets = math.lcm(*set(self._sizes))
        if not 0 < tickets * len(self._sizes) <= LISTED_TICKETS:
            return None
        holders = [
            np.repeat(np.arange(len(copies)), np.array(copies) * (tickets // size))
            for copies, size in zip(self._copies, self._sizes, strict=True)
        ]
        return np.array(holders, np.int64)

    def __call__(self, count: int, rng: np.random.Generator) -> Indices:
        states = len(self._sizes)
        if self._holders is not None:
            each = self._holders.shape[1]
            drawn = rng.integers(each, size=(count, states), dtype=np.min_scalar_type(each))
            tickets: Indices = drawn + np.arange(states) * each
            return self._holders.take(tickets, mode="clip")  # Clipping is quicker than checking.

        picks = np.empty((count, states), np.int64)
        chance = random.Random(rng.bytes(32))
        for state, (copies, size) in enumerate(zip(self._copies, self._sizes, strict=True)):
            ends = list(itertools.accumulate(copies))
            if size < 2**63:
                picks[:, state] = np.searchsorted(ends, rng.integers(size, size=count), "right")
            else:
                picks[:, state] = [bisect_right(ends, chance.randrange(size)) for _ in range(count)]
        return picks


def sampled_ranks(
    system: System | Coupled,
    taus: Sequence[Fraction],
    count: int,
    seed: Sequence[int],
    workers: Workers,
) -> Iterator[Indices]:
    """For each of ``count`` random policies, how many of the rising ``taus`` it exceeds.

    The ranks come in runs, in an order that depends on the seed alone.
    """
    choices = system if isinstance(system, System) else system.choices_only()
    classifier, draws = Classifier(system, taus), Draws(choices)
    if count * len(choices.rows) >= COMPILED_FROM:
        classifier.compile()
    running: deque[Future[tuple[Indices, Indices]]] = deque()
    try:
        for number, size in enumerate(_batch_sizes(count, classifier.batch)):
            running.append(workers.submit(_batch, classifier, draws, size, [*seed, number]))
            if len(running) >= workers.jobs:
                yield from _settled(classifier, running.popleft())
        while running:
            yield from _settled(classifier, running.popleft())
    finally:
        for future in running:
            future.cancel()


def _batch_sizes(count: int, first: int) -> Iterator[int]:
    for multiple in itertools.count(1):
        size = min(first * min(multiple, GROWING_BATCHES), count)
        if not size:
            return
        yield size
        count -= size


def _batch(
    classifier: Classifier, draws: Draws, size: int, seed: Sequence[int]
) -> tuple[Indices, Indices]:
    """One worker's job: the ranks of some random policies by floats, and the unclear policies."""
    rng, step = np.random.default_rng(seed), CACHED_BATCHES * classifier.batch
    ranks, unclear = [], []
    for done in range(0, size, step):
        policies = draws(min(step, size - done), rng)
        ranks.append(classifier.float_ranks(policies))
        unclear.append(policies[ranks[-1] == UNCLEAR])
    return np.concatenate(ranks), np.concatenate(unclear)


def _settled(classifier: Classifier, batch: Future[tuple[Indices, Indices]]) -> Iterator[Indices]:
    """The ranks of a batch. Those before an exact solve are given first, as it may be stopped."""
    ranks, unclear = first_finished([batch]).result()
    ranks, begin = ranks.copy(), 0
    for place, policy in zip(np.flatnonzero(ranks == UNCLEAR).tolist(), unclear, strict=True):
        yield ranks[begin:place]
        ranks[place] = classifier.exact_rank(policy.tolist())
        begin = place
    yield ranks[begin:]
