"""Draw policies independently, with exactly their weights, and rank them."""

import itertools
import random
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
LISTED_TICKETS = 10**6  # Up to here, a table gives the pick for each ticket.


class Draws:
    """Draws policies. Each state draws a ticket, and a row holds as many tickets as its copies."""

    def __init__(self, system: System) -> None:
        self._sizes = system.options
        copies = [row.copies for rows in system.rows for row in rows]
        self._long = sum(self._sizes) >= 2**63
        self._ends = np.array(
            list(itertools.accumulate(copies)), object if self._long else np.int64
        )
        self._first = np.cumsum([0, *map(len, system.rows)], dtype=np.int64)[:-1]
        self._starts = np.insert(self._ends, 0, 0)[self._first]
        self._holders = None
        if sum(self._sizes) <= LISTED_TICKETS:
            picks = [pick for rows in system.rows for pick in range(len(rows))]
            self._holders = np.repeat(np.array(picks, np.int64), copies)

    def __call__(self, count: int, rng: np.random.Generator) -> Indices:
        if self._long:
            chance = random.Random(rng.bytes(32))
            drawn = [list(map(chance.randrange, self._sizes)) for _ in range(count)]
            tickets = np.array(drawn, object)
        else:
            tickets = rng.integers(np.array(self._sizes, np.int64), size=(count, len(self._sizes)))
        tickets += self._starts
        if self._holders is not None:
            return self._holders.take(tickets)
        picks: Indices = np.searchsorted(self._ends, tickets, "right") - self._first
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
    policies = draws(size, np.random.default_rng(seed))
    ranks = classifier.float_ranks(policies)
    return ranks, policies[ranks == UNCLEAR]


def _settled(classifier: Classifier, batch: Future[tuple[Indices, Indices]]) -> Iterator[Indices]:
    """The ranks of a batch. Those before an exact solve are given first, as it may be stopped."""
    ranks, unclear = first_finished([batch]).result()
    ranks, begin = ranks.copy(), 0
    for place, policy in zip(np.flatnonzero(ranks == UNCLEAR), unclear, strict=True):
        yield ranks[begin:place]
        ranks[place], begin = classifier.exact_rank(policy.tolist()), place
    yield ranks[begin:]
