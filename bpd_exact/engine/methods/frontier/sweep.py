"""What the frontier sweeps share: a step for each prime, Chinese remainders, and a forecast."""

import contextlib
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bpd_exact.engine.interface import Computation, TooLarge
from bpd_exact.engine.methods.residues import enough_primes, recovered

# A pilot is a sweep that counts nothing. It makes a share of the nodes that it forecasts.
PILOT_SHARE, LEAST_PILOT_NODES, MOST_PILOT_NODES = 1 / 20, 200_000, 6_000_000
LEAST_GROWTH, MOST_GROWTH = 3, 6  # Of a layer, for each further state of the frontier.
CHILD_SECONDS = 3e-8  # To make one node from another.
ADD_SECONDS, MULTIPLY_SECONDS = 5e-10, 4e-9  # For each residue of that node.
# Forecasts are rough. A sweep is offered, or tried, if it seems to need so many times the memory.
OFFERED_EXCESS, TRIED_EXCESS = 100, 4


class FrontierSweep(Computation):
    """A computation that sweeps a frontier. Step i gives its whole numbers modulo prime i."""

    threaded = True
    columns: int  # The residues that a node holds for each prime.
    widths: list[float]  # Of the frontier, at each layer.
    children = 2.0  # Of a node, on average.
    weighted = 1.0  # The share of those children whose weight is not 1.

    @abstractmethod
    def layers(
        self,
        primes: Sequence[int],
        memory: int,
        totals: list[list[int]],
        trace: list[Any] | None = None,
    ) -> Iterator[int]:
        """Sweep, yielding the size of each layer.

        At the end, each prime's numbers are added to ``totals``. A ``trace`` is given each layer's
        table of children.
        """

    def forecast(self, largest: int, memory: int, denominator: int = 1) -> None:
        """Take enough primes for numbers up to ``largest``, and estimate the time and the memory.

        Every prime factor of a weight's denominator must divide ``denominator``.
        """
        self._primes = enough_primes(largest, denominator)
        self.steps = len(self._primes)
        sizes = self._extended(self._pilot(memory) or [1])
        prime_seconds = self.columns * max(ADD_SECONDS, self.weighted * MULTIPLY_SECONDS)
        self.seconds = sum(sizes) * self.children * (CHILD_SECONDS + prime_seconds * self.steps)
        self._widest = max(*sizes, 1)
        self._memory = memory
        self.unit_bytes = int(self._bytes(1))

    @property
    def may_fit(self) -> bool:
        """Whether the forecast leaves any hope that the sweep fits in its memory."""
        return self.unit_bytes < OFFERED_EXCESS * self._memory

    def batch(self, workers: int) -> int:
        """Each unit builds the nodes anew, so it takes its full share of the primes if they fit."""
        primes = math.ceil(self.steps / workers) if self.columns > 1 else self.steps
        while primes > 1 and self._bytes(primes) * workers >= self._memory:
            primes -= 1
        return primes

    def run(self, steps: Sequence[int], memory: int) -> Iterator[tuple[int, list[int]]]:
        """Sweep for all these primes at once, or if that needs too much memory for each half."""
        if self.unit_bytes > TRIED_EXCESS * memory:
            raise TooLarge
        totals: list[list[int]] = []
        try:
            for _ in self.layers([self._primes[step] for step in steps], memory, totals):
                pass
            yield from zip(steps, totals, strict=True)
        except TooLarge:
            if len(steps) == 1:
                raise
        if not totals:  # Outside the handler, which would keep the failed sweep's tables alive.
            middle = len(steps) // 2
            yield from self.run(steps[:middle], memory)
            yield from self.run(steps[middle:], memory)

    def numbers(self, results: Mapping[int, list[int]]) -> list[int] | None:
        """The whole numbers, once every step is done."""
        if len(results) < self.steps:
            return None
        return recovered([results[step] for step in range(self.steps)], self._primes)

    def _pilot(self, memory: int) -> list[float]:
        """The sizes of the first layers."""
        sizes: list[float] = []
        made, enough = 0, LEAST_PILOT_NODES
        with contextlib.suppress(TooLarge):
            for size in self.layers([], max(memory, 1 << 20), []):
                sizes.append(size)
                made += size
                if made > enough:
                    forecast = self._extended(sizes)
                    enough = int(PILOT_SHARE * sum(forecast))
                    enough = min(max(enough, LEAST_PILOT_NODES), MOST_PILOT_NODES)
                    if made > enough or max(forecast) > memory:
                        break
        return sizes

    def _extended(self, sizes: list[float]) -> list[float]:
        """The sizes of the first layers, and guesses at the others from their widths."""
        widest, largest = max(self.widths[: len(sizes)], default=1), max(sizes)
        growth = min(max(largest ** (1 / max(widest, 1)), LEAST_GROWTH), MOST_GROWTH)
        return sizes + [largest * growth ** (width - widest) for width in self.widths[len(sizes) :]]

    def _bytes(self, primes: int) -> float:
        """The memory of two of the widest layers, with residues for so many primes."""
        return 2 * self._widest * (64 + 4 * self.columns * primes)
