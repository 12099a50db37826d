"""What a method may offer for shares and draws: the policies of one bin, as a set.

A *weight* is a number of policies, or under a prior the sum of their whole-number weights. The
policies of the bin are the *members*.
"""

import math
import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

Pick: TypeAlias = tuple[int, int]
"""A choice, and the number of one of its alternatives.

With no groups and no horizon, these are a state of the reduced system and one of its rows.
"""

Picked: TypeAlias = Mapping[int, int]
"""A box, as the pick that is made in each of some choices."""


class ChoiceWeights:
    """The weights of a space's picks, ``of[choice][pick]``, and what follows from them."""

    def __init__(self, weights: Sequence[Sequence[int]]) -> None:
        self.of = weights
        self.sums = [sum(some) for some in weights]  # For each choice.
        self.total = math.prod(self.sums)
        self.distinct = math.prod(map(len, weights))  # The number of ways to make every pick.

    def of_box(self, box: Picked) -> int:
        """The weight of all the policies in a box."""
        of_picks = math.prod(self.of[choice][pick] for choice, pick in box.items())
        of_open_choices = self.total // math.prod(self.sums[choice] for choice in box)
        return of_picks * of_open_choices

    def marginals(self, box: Picked, picked: Mapping[Pick, int], weight: int) -> list[list[int]]:
        """For each choice and pick, the weight of the policies of a set that make that pick.

        The set lies in ``box``, has the given ``weight``, and is a union of disjoint smaller boxes.
        ``picked`` weighs those that fix each pick. One that leaves a choice open is shared among
        that choice's picks by their weights.
        """
        found = []
        for choice, weights in enumerate(self.of):
            picks = range(len(weights))
            if choice in box:
                found.append([weight if pick == box[choice] else 0 for pick in picks])
                continue
            fixed = [picked.get((choice, pick), 0) for pick in picks]
            left_open = weight - sum(fixed)
            unit = left_open // self.sums[choice]
            found.append([fixed[pick] + unit * weights[pick] for pick in picks])
        return found


class MemberMarginals(NamedTuple):
    """The ``weight`` of the members in a box, and of those that make each pick."""

    weight: int
    by_pick: list[list[int]]  # [choice][pick]


class Members:
    """The policies of one bin, as some method holds them.

    A subclass answers the questions that it can answer quickly. Where the answer is None, the
    caller finds it by counting boxes.
    """

    def weigh(self, box: Picked) -> int | None:
        """The weight of the members in a box."""
        return None

    def marginals(self, box: Picked) -> MemberMarginals | None:
        """How the members in a box divide among the picks of each choice."""
        return None

    def draw(self, rng: random.Random) -> Picked | None:
        """A random box of members.

        Drawing a policy from it, by weight, gives each member a chance in proportion to its weight.
        """
        return None

    def cover(self) -> Iterator[Picked] | None:
        """Disjoint boxes that hold every member, and few other policies if any."""
        return None


def draw_index(weights: Sequence[int], rng: random.Random) -> int:
    """Draw an index of ``weights``, with a chance in exact proportion to its weight."""
    running = list(accumulate(weights))
    return bisect_right(running, rng.randrange(running[-1]))


PickWeights: TypeAlias = Counter[Pick]
"""For each pick, the weight of some boxes that fix it."""
