"""The arrays that the compiled functions share. They allocate nothing themselves.

Depth d of the search holds the table left after eliminating d states. The remaining states sit in
*slots* 0, 1, ...; column 0 of a row is its stop and column 1 + j its move to slot j. A row keeps
its number at every depth, has no move to its own state, and is normalised by its ``scale``. The
start is the last row. Numbers of policies are arrays of 32-bit limbs, least significant first.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bpd_exact.engine.methods.kernel.vectors import WIDTH

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

# Stands for an infinite value. docs/internals/error-bound.md shows that it is large enough.
ENDLESS = 2.0**900
SIBLINGS = WIDTH // 2  # Children bounded together: each takes a lane for V and a lane for -V.
LANE_WINDOWS = 4  # A box goes to the lanes only if its span meets at most this many windows.

# The tiers of a box: anything goes; its lane met a near tie; floats cannot settle it.
UNTRIED, NEAR_TIE, TIED = 0, 1, 2
# The parts of the tally: settled boxes; dropped boxes by their lowest bin; and by their highest.
SETTLED, DROPPED_FROM, DROPPED_TO = 0, 1, 2


class Problem(NamedTuple):
    """What a search only reads. Bin 2i + 1 is the window around threshold i."""

    first: Ints  # State s has the rows first[s] to first[s + 1] - 1.
    copies: Ints  # [row]
    options: Ints  # [state]: the sum of its rows' copies.
    edges: Floats  # Bin b holds the floats between edges[b - 1] and edges[b].
    decisive: Ints  # [bin]: 0 for a window that may hold values other than its threshold.
    limit: float  # Every finite bound lies within [-limit, limit].
    slack: float  # Added to each bound, to cover all rounding.
    switching: bool  # Whether the windows allow for the error of enumerating by switches.
    may_close: bool  # Whether elimination can leave a row with nowhere to go.


class Tables(NamedTuple):
    """The system that is left at each depth."""

    moves: Floats  # [depth, row, column]
    reward: Floats  # [depth, row]
    scale: Floats  # [depth, row]
    state: Ints  # [depth, slot]


class Bounds(NamedTuple):
    """Bounds on the values in the box at each depth, and room for ``tighten`` to work in."""

    own: Floats  # [depth, slot, 2]: upper bounds on V and on -V, over the box.
    children: Floats  # [depth, slot, lane]: the same for SIBLINGS children.
    spread: Floats  # [depth, slot, lane]: how much the choice of action matters there.
    start: Floats  # [depth, lane]: the children's bounds at the start.
    next: Floats  # [slot, lane]: the children's bounds after one more iteration.
    leak: Floats  # [slot]: the greatest chance of stopping before the next free choice.
    constants: Floats  # [0, lane] is the lane's sign and [1, lane] its child.
    reach: Floats  # [lane]: where a few more iterations might take the bound at the start.


class Stack(NamedTuple):
    """The box at each depth, from the whole system down to the box being looked at."""

    slot: Ints  # [depth]: the slot by which the box is split.
    row: Ints  # [depth]: the row of that slot which is being counted.
    span: Ints  # [depth, 2]: the lowest and the highest bin that its policies may be in.
    policies: Ints  # [depth, limb]
    share: Floats  # [depth]: the fraction of the first box.


class Lanes(NamedTuple):
    """WIDTH small boxes, padded to one shape and enumerated side by side."""

    table: Floats  # [states left, row, column, lane]; row 0 is the start, column 0 the reward.
    most_leaves: int  # Distinct policies in a box.
    first: Ints  # State i has the rows from 1 + first[i] to first[i + 1].
    slots: Ints  # [state]: its slot, in the box that is about to join.
    actions: Ints  # [state]: how many rows it has there.
    copies: Floats  # [row, lane]
    inner: int  # The states whose weights are multiplied in floats.
    weight: Floats  # [states left, lane]
    outer: Floats  # [0, lane]: the weight of the rows picked in the other states.
    action: Ints  # [states left]
    source: Ints  # [states left]: the table that holds for the actions chosen so far.
    edges: Floats  # [window, 2, lane]
    beyond: Floats  # [window, 2, lane]: the leaves past each edge, counted with their copies.
    span: Ints  # [lane, 2]
    totals: Ints  # [1 + edge, lane, digit]: the weight beyond; [0] is that of all leaves.
    policies: Ints  # [lane, limb]: for each unit of weight. The last is scratch.
    picks: Ints  # [lane, 1 + depth]: how many, then the rows picked.
    states: Ints  # [lane, state]: the system's state, or -1 for padding.


class Output(NamedTuple):
    """What a search has settled, and the boxes that it hands back."""

    tally: Ints  # [part, bin, limb]
    boxes: Ints  # [box]: tier, lowest bin, highest bin, how many picks, then the rows picked.


class Gathering(NamedTuple):
    """How many of the policies on one side of a single threshold take each row."""

    bin: int  # That side: 0 or 2.
    picked: Ints  # [row, limb]: the policies settled in the bin, in boxes that pick the row.
    leaves: Floats  # [leaf, lane]: its weight if it is in the bin, and else 0.
    leaves_done: Ints  # One number.
    taking: Floats  # [row, lane]: the sum of those weights, over the leaves that take the row.


def aligned(*shape: int) -> Floats:
    """Zeros that begin on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    memory = np.zeros(size + WIDTH)
    skip = -memory.ctypes.data % (8 * WIDTH) // 8
    return memory[skip : skip + size].reshape(shape)
