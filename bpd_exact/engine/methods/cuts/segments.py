"""What a stretch of a chain does under one policy, and how two stretches join.

Values here are *regrets*, the best value less a policy's, in units of the threshold's regret. So no
number is negative, and a policy is good when its regret is below 1.
"""

import math
from typing import Any, NamedTuple, TypeAlias

from bpd_exact.model.system import ONE, ZERO


class Segment(NamedTuple):
    """What some states do under one policy. Entries are rationals, or arrays of floats.

    If leaving them on the near side is worth x, and on the far side y, then entering from the near
    side is worth paid + back x + on y, and from the far side far_paid + through x + far_back y.
    """

    paid: Any = ZERO
    back: Any = ZERO
    on: Any = ONE
    far_paid: Any = ZERO
    through: Any = ONE
    far_back: Any = ZERO


ChainStage: TypeAlias = list[tuple[Segment, int]]
"""The segment of each distinct policy of the states between two cuts, with its copies."""

Chain: TypeAlias = list[ChainStage]
"""Consecutive stages, from the near end to the far one."""


def joined(near: Segment, far: Segment) -> Segment:
    """Redheffer's star product. Each entry rises with every entry of both segments."""
    staying = 1 / (1 - near.far_back * far.back)
    on = near.on * staying
    through = far.through * staying
    return Segment(
        near.paid + on * (far.paid + far.back * near.far_paid),
        near.back + on * (far.back * near.through),
        on * far.on,
        far.far_paid + through * (near.far_paid + near.far_back * far.paid),
        through * near.through,
        far.far_back + through * (near.far_back * far.on),
    )


def chain_policies(chain: Chain) -> int:
    """The number of a chain's distinct policies, whatever their copies."""
    return math.prod(map(len, chain))
