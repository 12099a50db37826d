"""Knuth's estimate of the size of a tree, from a random sample of each level."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Node = TypeVar("Node")
Measure = TypeVar("Measure")


def sampled_levels(
    roots: Sequence[Node],
    expand: Callable[[Sequence[Node]], tuple[Sequence[Node], Measure]],
    width: int,
    rng: random.Random,
) -> Iterator[tuple[float, Measure]]:
    """Walk down a tree, keeping at most ``width`` random nodes of each level.

    ``expand`` gives the children of the nodes that were kept, and any measure of those nodes, such
    as their number or their cost. For each level this yields how many of the tree's nodes each kept
    one stands for, with that measure. The sum of their products is an unbiased estimate of the
    measure of the whole tree. The first number is ``inf`` once it is too large for a float.

    >>> def halves(sizes):
    ...     return [size // 2 for size in sizes if size > 1] * 2, len(sizes)
    >>> levels = sampled_levels([1024], halves, 4, random.Random(0))
    >>> sum(weight * nodes for weight, nodes in levels)
    2047.0
    """
    level = roots
    weight = 1.0
    while level:
        if len(level) > width:
            weight *= len(level) / width
            level = rng.sample(level, width)
        level, measure = expand(level)
        yield weight, measure
