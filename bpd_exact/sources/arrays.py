"""Arrays in the layouts of pymdptoolbox, QuantEcon and the BRIDGE data set.

Throughout, S counts states, A counts actions and L counts state-action pairs.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from bpd_exact.model.mdp import MDP, SINK
from bpd_exact.model.repairs import entry
from bpd_exact.numbers.rationals import Number
from bpd_exact.runtime.deadline import check, check_room
from bpd_exact.runtime.errors import BPDError, InvalidMDP
from bpd_exact.runtime.limits import check_size
from bpd_exact.runtime.messages import listed, quoted
from bpd_exact.sources.options import Options

LAYOUTS = {"ass": "A,S,S", "pymdptoolbox": "A,S,S", "sas": "S,A,S", "quantecon": "S,A,S"}

Index = tuple[int, ...]


class Tensor(NamedTuple):
    """An array of any kind. Its entries keep their types, since the rules for numbers differ."""

    shape: Index
    cells: Any  # A NumPy array, or a defaultdict from index to entry.


def from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    gamma: Number,
    start: Any,
    layout: str | None = None,
    s_indices: Any = None,
    a_indices: Any = None,
    tolerance: Number | None = None,
    strict: bool = False,
) -> MDP:
    """The model of dense or sparse arrays, or nested lists. States and actions go by number.

    ``transitions`` has the ``layout`` ``"A,S,S"`` (pymdptoolbox) or ``"S,A,S"`` (QuantEcon), which
    may be left out unless S = A. ``rewards`` has the shape (S,), (S, A) or that of ``transitions``.
    With QuantEcon's ``s_indices`` and ``a_indices``, the shapes are (L, S) and (L,) or (L, S).
    ``start`` is a state, a mapping or a vector of S probabilities.

    In the BRIDGE data set's layout both arrays have the shape (S, A). Each entry of ``transitions``
    is then the successor, an integer, and -1 ends the episode.

    An action whose reward is -inf, or whose row is all zero, is unavailable.

    >>> Q = [[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]]
    >>> from_arrays(Q, [[5, 10], [-1, -math.inf]], gamma=0.95, start=0, layout="S,A,S")
    <MDP: 2 states, 2 policies, gamma 19/20>
    """
    options = Options(layout=layout, tolerance=tolerance, strict=strict)
    return read_arrays(options, transitions, rewards, gamma, start, s_indices, a_indices)


def read_arrays(
    options: Options,
    transitions: Any,
    rewards: Any,
    gamma: Any = None,
    start: Any = None,
    s_indices: Any = None,
    a_indices: Any = None,
) -> MDP:
    """``from_arrays``, under all the options of ``load``."""
    moves, pay = _tensor(transitions, "transitions"), _tensor(rewards, "rewards")
    paired = s_indices is not None or a_indices is not None
    if len(moves.shape) == 2 and not paired:
        return _read_successors(options, moves, pay, gamma, start)
    size = moves.shape[-1] if moves.shape else 0
    check_size(states=size)
    if paired:
        pair, reward_index = _pair_form(moves.shape, pay.shape, s_indices, a_indices)
    else:
        pair, reward_index = _product_form(moves.shape, pay.shape, options.layout)
    rows: dict[Index, list[tuple[int, Any, Any]]] = defaultdict(list)
    for index, probability in _nonzero(moves):
        check()
        rows[pair(index)].append((index[-1], probability, pay.cells[reward_index(index)]))
    available = [key for key in sorted(rows) if _is_available(key, rows[key])]
    if not available:
        raise InvalidMDP("no action is available: every row is zero or has the reward -inf")
    notes = []
    if dropped := math.prod(moves.shape[:-1]) - len(available):
        notes.append(f"unavailable actions (reward -inf, or a row of zeros) left out: {dropped}")
    if ends := sorted(set(range(size)) - {state for state, _ in available}):
        notes.append(
            f"states with no available action end the episode: {listed([*map(str, ends)])}"
        )
    mdp = options.build(
        ((*key, *outcome) for key in available for outcome in rows[key]),
        gamma=gamma,
        start=_start(start, size),
        states=range(size),
        notes=notes,
    )
    if ends:
        firsts = itertools.product(*map(range, moves.shape[:-1]), [0])
        paid = {pair(i): [pay.cells[reward_index(i)]] for i in firsts}  # For the rows of zeros.
        paid |= {key: [reward for *_, reward in row] for key, row in rows.items()}
        exits = {key[0] for key, rewards in paid.items() if not any(map(_bars, rewards))}
        barred = {str(state) for state, _ in paid if state not in exits}
        _refuse_reachable(mdp, barred - {str(options.until), str(options.reach)})
    return mdp


def _read_successors(options: Options, moves: Tensor, pay: Tensor, gamma: Any, start: Any) -> MDP:
    """The BRIDGE data set's layout, which has a successor and a reward for each pair."""
    size, width = moves.shape
    check_size(states=size, transitions=size * width)
    forms = (
        f"transitions have the shape {moves.shape}, so they need s_indices and a_indices, or else "
        "to be the successors of each state (S) and action (A)"
    )
    if pay.shape != moves.shape:
        raise InvalidMDP(f"{forms}, with rewards of the same shape, not {pay.shape}")
    if options.layout is not None:
        raise BPDError(f"--layout is only for transitions with three axes, not {moves.shape}")

    def transitions() -> Iterator[tuple[int, int, int | str, int, Any]]:
        for pair in itertools.product(range(size), range(width)):
            successor = moves.cells[pair]
            if not isinstance(successor, Integral):
                raise InvalidMDP(f"{forms}, which are integers, not {type(successor).__name__}")
            if not -1 <= int(successor) < size:
                raise InvalidMDP(
                    f"{forms}, from 0 to {size - 1} or -1 for the end; "
                    f"but state {pair[0]}, action {pair[1]} has {successor}"
                )
            after = SINK if int(successor) == -1 else int(successor)
            yield *pair, after, 1, pay.cells[pair]

    first = 0 if start is None else _start(start, size)
    notes = ["transitions were read as the successor of each state and action; -1 ends the episode"]
    return options.build(transitions(), gamma=gamma, start=first, states=range(size), notes=notes)


def _refuse_reachable(mdp: MDP, barred: set[str]) -> None:
    """To end the episode where every action pays -inf would make the worst state a free exit."""
    order, seen = list(mdp.start), set(mdp.start)
    for state in order if barred else ():
        if state in barred:
            raise InvalidMDP(
                f"state {quoted(state)} can be reached, but all its actions have the reward -inf; "
                "give it a finite reward, or give -inf to the actions that lead to it"
            )
        for action in mdp.actions(state):
            new = sorted({outcome.next for outcome in mdp.outcomes(state, action)} - seen)
            order += new
            seen.update(new)


def _bars(reward: Any) -> bool:
    return reward in (-math.inf, "-inf")


Indexing = tuple[Callable[[Index], Index], Callable[[Index], Index]]
"""From the index of a transition to its (state, action), and to the index of its reward."""


def _product_form(shape: Index, paid: Index, layout: str | None) -> Indexing:
    fits = [
        name
        for name, axis in (("A,S,S", 1), ("S,A,S", 0))
        if len(shape) == 3 and shape[axis] == shape[2]
    ]
    if not fits:
        raise InvalidMDP(
            f"transitions have the shape {shape}, but need (A, S, S), (S, A, S), "
            "(S, A) of successors, or (L, S) with s_indices and a_indices"
        )
    if layout is not None:
        wanted = LAYOUTS.get(re.sub(r"\W", "", layout).lower())
        if wanted not in fits:
            raise BPDError(f"--layout is {quoted(layout)}, but {shape} fits {' or '.join(fits)}")
        fits = [wanted]
    if len(fits) > 1 and shape[0] > 1:
        raise BPDError(
            f"the shape {shape} fits two layouts; give --layout (in Python, layout=) "
            "A,S,S for pymdptoolbox or S,A,S for QuantEcon"
        )

    def pair(index: Index) -> Index:
        return (index[1], index[0]) if fits[0] == "A,S,S" else index[:2]

    if paid not in (shape, pair(shape), shape[2:]):
        raise InvalidMDP(
            f"rewards have the shape {paid}, but need {shape[2:]} for states, "
            f"{pair(shape)} for states and actions, or {shape} for transitions"
        )
    return pair, lambda index: index if paid == shape else pair(index)[: len(paid)]


def _pair_form(shape: Index, paid: Index, s_indices: Any, a_indices: Any) -> Indexing:
    import numpy as np

    indices = [np.asarray(given) for given in (s_indices, a_indices)]
    if len(shape) != 2 or any(i.shape != shape[:1] or i.dtype.kind not in "iu" for i in indices):
        raise InvalidMDP(
            f"transitions have the shape {shape}; for state-action pairs they need (L, S), "
            "with L integers in each of s_indices and a_indices"
        )
    if paid not in (shape, shape[:1]):
        raise InvalidMDP(f"rewards have the shape {paid}, but need {shape[:1]} or {shape}")
    pairs = list(zip(*(i.tolist() for i in indices), strict=True))
    if len(set(pairs)) < len(pairs) or not all(0 <= state < shape[1] for state, _ in pairs):
        raise InvalidMDP(f"the pairs must be distinct, with s_indices from 0 to {shape[1] - 1}")
    return lambda index: pairs[index[0]], lambda index: index[: len(paid)]


def _is_available(pair: Index, row: list[tuple[int, Any, Any]]) -> bool:
    if any(_bars(reward) for _, _, reward in row):
        return False
    place = f"state '{pair[0]}', action '{pair[1]}', probability"
    return any(entry(probability, place).written for _, probability, _ in row)  # Text may be "0".


def _start(start: Any, size: int) -> Any:
    if isinstance(start, Mapping) or not (shares := _tensor(start, "start")).shape:
        return start
    if shares.shape != (size,):
        raise InvalidMDP(
            f"start has the shape {shares.shape}; give a state, or {size} probabilities"
        )
    return {state: share for (state,), share in _nonzero(shares)}


def _tensor(array: Any, name: str, depth: int = 0) -> Tensor:
    import numpy as np

    if np.ma.is_masked(array):
        raise InvalidMDP(f"{name}: some entries are masked; give their values with .filled(...)")
    if hasattr(array, "tocoo"):
        sparse = array.tocoo(copy=True)
        sparse.sum_duplicates()
        sparse.eliminate_zeros()
        check_size(transitions=sparse.nnz)
        indices = zip(*(axis.tolist() for axis in sparse.coords), strict=True)
        data = sparse.data.astype(int) if sparse.dtype == bool else sparse.data
        return Tensor(sparse.shape, defaultdict(int, zip(indices, data, strict=True)))
    if hasattr(array, "__array__") and not isinstance(array, np.floating | str):
        array = np.asarray(array)
        if array.dtype.kind not in "biufOU":
            raise InvalidMDP(f"{name} must hold real numbers or text, not {array.dtype}")
        if array.dtype.kind in "biuf" or not array.shape:
            return Tensor(array.shape, array.astype(int) if array.dtype == bool else array)
    elif isinstance(array, str | bytes) or not isinstance(array, Sequence):
        return Tensor((), {(): array})
    if depth == 3:
        raise InvalidMDP(f"{name} have more than three axes")
    parts = [_tensor(part, name, depth + 1) for part in array]
    if len({part.shape for part in parts}) != 1:
        raise InvalidMDP(f"the rows of {name} are empty or of unequal lengths")
    cells = {(i, *index): cell for i, part in enumerate(parts) for index, cell in _nonzero(part)}
    return Tensor((len(parts), *parts[0].shape), defaultdict(int, cells))


def _nonzero(tensor: Tensor) -> Iterator[tuple[Index, Any]]:
    import numpy as np

    if isinstance(tensor.cells, dict):
        return ((index, cell) for index, cell in tensor.cells.items() if cell != 0)
    filled = int(np.count_nonzero(tensor.cells))
    check_size(transitions=filled)
    check_room(200 * filled)  # Bytes for each cell's index, as an array and as a list.
    indices = map(tuple, np.argwhere(tensor.cells).tolist())
    return ((index, tensor.cells[index]) for index in indices)
