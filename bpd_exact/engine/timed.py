"""Count the timed policies of a deterministic model in one pass, a step at a time.

A timed policy chooses afresh at each step, so all that matters of its past is its *position*, the
states that its paths from the start have got to, and the reward that it has been *paid*. A *layer*
holds the weight of the policies with each position and payment at one step. They are settled as
soon as their best and their worst completion agree. The model is never unrolled, and only two
layers are held at once.

All numbers are whole. Let gamma = p / q. Start probabilities are multiples of 1 / M, and rewards
of 1 / D. At step t, a payment or a value x is held as x M D q^t.
"""

import itertools
import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from flint import fmpq, fmpz

from bpd_exact.engine.bins import Span, Tally
from bpd_exact.engine.interface import TooLarge
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.space import PolicySpace
from bpd_exact.model.system import Row
from bpd_exact.runtime.deadline import Stage, check
from bpd_exact.solving.reduction import reduce_coupled

NAME = "timed paths"
FINE = 2**64  # Under a discount, D is so many times finer than the rewards need, for the bounds.
NODE_BYTES, MOVE_BYTES = 400, 200  # Besides their long numbers.
MOVES_A_STEP = 50_000  # Several start states multiply the moves. Past this, parts do better.
LEAST_WIDTH = 10_000  # A layer may have so many entries, or as many as the unrolled model's states.

Position: TypeAlias = tuple[tuple[int, int], ...]
"""States in rising order, each with the start probability of the paths that are there."""

Layer: TypeAlias = dict[int, dict[int, fmpz]]
"""By the payment and the number of the position, a weight."""

Verdict = TypeVar("Verdict", bound=Hashable)


class Passage(NamedTuple):
    """Picks that lead from one position to the same next one, with the same reward."""

    reward: int
    position: int
    weight: int


class WholeModel:
    """A deterministic model in whole numbers, whose positions are numbered as they are met."""

    def __init__(self, coupled: Coupled, horizon: int, memory: int) -> None:
        self.horizon, self._coupled = horizon, coupled
        system = coupled.relaxed
        rows = [row for some in system.rows for row in some]
        self._spare_moves = min(len(rows) + MOVES_A_STEP * horizon, memory // MOVE_BYTES)
        gamma = next((weight for row in rows for weight in row.moves.values()), fmpq(1))
        self.p, self.q = int(gamma.p), int(gamma.q)
        rewards = [*(row.reward for row in rows), *coupled.final]
        reward_unit = math.lcm(*{int(reward.q) for reward in rewards})
        if gamma < 1:
            reward_unit *= FINE
        start_unit = math.lcm(*(int(share.q) for share in system.start.moves.values()))
        self.unit = start_unit * reward_unit

        # One more state, which is worth 0, is where the rows with no move lead.
        self._end = len(system.rows)

        def whole(row: Row) -> tuple[int, int]:
            return int((row.reward * reward_unit).p), min(row.moves, default=self._end)

        self._rows = [list(map(whole, some)) for some in system.rows] + [[(0, self._end)]]
        self._final = [int((reward * reward_unit).p) for reward in coupled.final] + [0]
        self.states = len(self._rows)
        self.positions: list[Position] = []
        self._numbers: dict[Position, int] = {}
        self._moves: dict[int, tuple[int, list[Passage]]] = {}
        self._number({s: int((share * start_unit).p) for s, share in system.start.moves.items()})

    def moves(self, position: int) -> tuple[int, list[Passage]]:
        """The weight of all the picks that can be made at a position, and where they lead."""
        if position not in self._moves:
            self._moves[position] = self._find_moves(self.positions[position])
        return self._moves[position]

    def _find_moves(self, position: Position) -> tuple[int, list[Passage]]:
        choice_of, weights = self._coupled.choice_of, self._coupled.weights
        choices = list({choice_of[state] for state, _ in position if state in choice_of})
        self._spare_moves -= len(position) * math.prod(len(weights[c]) for c in choices)
        if self._spare_moves < 0:
            raise TooLarge
        alike: Counter[tuple[int, int]] = Counter()
        for picks in itertools.product(*(range(len(weights[c])) for c in choices)):
            check()
            picked = dict(zip(choices, picks, strict=True))
            paid = 0
            arrivals: Counter[int] = Counter()
            for state, share in position:
                pick = picked[choice_of[state]] if state in choice_of else 0
                reward, target = self._rows[state][pick]
                paid += share * reward
                arrivals[target] += share
            weight = math.prod(weights[choice][pick] for choice, pick in picked.items())
            alike[paid, self._number(arrivals)] += weight
        return alike.total(), [Passage(*outcome, weight) for outcome, weight in alike.items()]

    def _number(self, arrivals: dict[int, int]) -> int:
        position = tuple(sorted(item for item in arrivals.items() if item[0] != self._end))
        if position not in self._numbers:
            self._numbers[position] = len(self.positions)
            self.positions.append(position)
        return self._numbers[position]

    def bounds(self, best: bool) -> Iterator[list[int]]:
        """For each step from 0 to the horizon, a bound on each state's value from then on, times D.

        Backward induction rounds away from the values, so the bounds hold. They are exact at the
        horizon. They are made last step first and needed first step first, so one in every
        sqrt(horizon) is kept, and those between are made again.
        """
        stride = math.isqrt(self.horizon) + 1
        kept = [self._final]
        for _ in range(self.horizon // stride):
            kept.append(self._earlier_bounds(kept[-1], stride, best)[-1])
        for block in reversed(range(len(kept))):
            steps = min(stride - 1, self.horizon - block * stride)
            yield from reversed(self._earlier_bounds(kept[block], steps, best))

    def _earlier_bounds(self, last: list[int], steps: int, best: bool) -> list[list[int]]:
        """``last``, followed by the bounds at each of so many earlier steps."""
        extreme = max if best else min
        rounding = self.q - 1 if best else 0
        found = [last]
        while len(found) <= steps:
            check()
            later = [(value * self.p + rounding) // self.q for value in found[-1]]
            found.append([extreme([r + later[t] for r, t in rows]) for rows in self._rows])
            if found[-1] == found[-2]:
                found += [found[-1]] * (steps + 1 - len(found))
        return found


class ForwardPass(Generic[Verdict]):
    """Sort the policies by a verdict on their values.

    ``judge(low, high, power)`` is given bounds on some policies' values, and the power q^t. It
    returns what is known of them, and whether that is final, as it must be if the bounds are equal.
    """

    def __init__(
        self,
        model: WholeModel,
        judge: Callable[[fmpz, fmpz, fmpz], tuple[Verdict, bool]],
        memory: int,
    ) -> None:
        self._model, self._judge, self._memory = model, judge, memory
        # At step t: the weight of all policies, of which the others are parts; p^t; and q^t.
        self.total, self._discount, self._power = fmpz(1), fmpz(1), fmpz(1)
        # By verdict, a weight and the total at the step at which it was last added to.
        self.settled: dict[Verdict, tuple[fmpz, fmpz]] = {}
        self._open: dict[Verdict, tuple[fmpz, fmpz]] = {}

    @property
    def entry_bits(self) -> int:
        """About how long a weight and a payment now are, together."""
        return self.total.bit_length() + self._power.bit_length()

    def steps(self) -> Iterator[int]:
        """Yield each step once it is done. ``weights`` is right whenever this stops."""
        model = self._model
        layer: Layer = {0: {0: fmpz(1)}}
        bounds = zip(model.bounds(best=False), model.bounds(best=True), strict=True)
        for step, (lows, highs) in enumerate(bounds):
            layer = self._settle(layer, lows, highs)
            if not layer:
                return
            yield step
            layer = self._advance(layer)

    def weights(self, whole: int) -> Counter[Verdict]:
        """The weight of the policies with each verdict so far, if all weigh ``whole``."""
        long = fmpz(whole)
        weights: Counter[Verdict] = Counter()
        for verdict, (weight, total) in [*self.settled.items(), *self._open.items()]:
            policies, rest = divmod(long * weight, total)
            if rest:
                raise RuntimeError("timed paths gave no whole number; please report this")
            weights[verdict] += int(policies)
        return weights

    def _settle(self, layer: Layer, lows: list[int], highs: list[int]) -> Layer:
        """Record every verdict, and return the part of the layer whose verdicts are not final."""
        positions, total, discount = self._model.positions, self.total, self._discount

        @cache
        def bounds(position: int) -> tuple[int, int]:
            low = high = 0
            for state, share in positions[position]:
                low += share * lows[state]
                high += share * highs[state]
            return low, high

        rest: Layer = {}
        found: dict[tuple[Verdict, bool], fmpz] = defaultdict(fmpz)
        for paid, weights in layer.items():
            check()
            judged: dict[tuple[int, int], tuple[Verdict, bool]] = {}
            undecided = {}
            payment = fmpz(paid)
            for position, weight in weights.items():
                ends = bounds(position)
                if ends not in judged:
                    low, high = payment + discount * ends[0], payment + discount * ends[1]
                    judged[ends] = self._judge(low, high, self._power)
                verdict, final = judged[ends]
                found[verdict, final] += weight
                if not final:
                    undecided[position] = weight
            if undecided:
                rest[paid] = undecided

        self._open = {}
        for (verdict, final), weight in found.items():
            if final:
                before, total_then = self.settled.get(verdict, (fmpz(0), total))
                self.settled[verdict] = before * (total // total_then) + weight, total
            else:
                self._open[verdict] = weight, total
        return rest

    def _advance(self, layer: Layer) -> Layer:
        """Take one step, and return the next layer."""
        model, discount = self._model, self._discount
        met = {position for weights in layer.values() for position in weights}
        factor = math.lcm(*{model.moves(position)[0] for position in met})
        # A far wider layer comes of payments that never coincide, which other methods count better.
        room = max(LEAST_WIDTH, model.states * model.horizon)
        room = min(room, self._memory // (3 * (NODE_BYTES + self.entry_bits // 7)))
        following: Layer = {}
        for paid, weights in layer.items():
            check()
            by_reward: dict[int, dict[int, fmpz]] = {}
            for position, weight in weights.items():
                options, moves = model.moves(position)
                for reward, target, share in moves:
                    if reward not in by_reward:
                        later = int((paid + discount * reward) * model.q)
                        by_reward[reward] = following.setdefault(later, {})
                    arrived = by_reward[reward]
                    multiple = factor // options * share
                    part = weight if multiple == 1 else weight * multiple
                    if target in arrived:
                        arrived[target] += part
                    else:
                        arrived[target] = part
                        room -= 1
                if room < 0:
                    raise TooLarge
        self.total *= factor
        self._discount *= model.p
        self._power *= model.q
        return following


def applies(space: PolicySpace) -> bool:
    """Whether the policies are timed, and every action has one successor."""
    return space.timed and space.one_layer.relaxed.certain


class TimedCount:
    """The count of a space to which this method ``applies``, at rising thresholds."""

    def __init__(self, space: PolicySpace, thresholds: Sequence[fmpq], memory: int) -> None:
        self._space = space
        self._model = _whole_model(space, memory // 2)
        # Each threshold is its edge, divided by M D and by the denominator.
        scaled = [tau * self._model.unit for tau in thresholds]
        self._denominator = math.lcm(*(int(tau.q) for tau in scaled))
        self._edges = [int((tau * self._denominator).p) for tau in scaled]
        self._pass = ForwardPass(self._model, self._span, memory // 2)

    def run(self, progress: Stage) -> None:
        """Count. If this raises ``Stopped`` or ``TooLarge``, the tally holds what was proved."""
        for step in self._pass.steps():
            progress.done = step / self._model.horizon

    def tally(self) -> Tally:
        return self._pass.weights(self._space.weight)

    def _span(self, low: fmpz, high: fmpz, power: fmpz) -> tuple[Span, bool]:
        span = self._bin(low, power), self._bin(high, power)
        return span, span[0] == span[1]

    def _bin(self, value: fmpz, power: fmpz) -> int:
        """The bin of a value that is held multiplied by M D and by the ``power`` q^t."""
        whole, rest = divmod(value * self._denominator, power)
        at_most = bisect_right(self._edges, whole)
        below = at_most if rest else bisect_left(self._edges, whole)
        return below + at_most


def timed_distribution(space: PolicySpace, limit: int, memory: int) -> dict[fmpq, int] | None:
    """Weights in proportion to each value's, whose sum divides the weight of the space.

    The result is None if this method does not apply, if there are more than ``limit`` values, or if
    they do not fit in memory.
    """
    if not applies(space):
        return None
    model = _whole_model(space, memory // 2)

    def exact_value(low: fmpz, high: fmpz, power: fmpz) -> tuple[fmpq | None, bool]:
        if low == high:
            return fmpq(low, power * model.unit), True
        return None, False

    forward = ForwardPass(model, exact_value, memory // 4)
    try:
        for _ in forward.steps():
            value_bytes = NODE_BYTES + forward.entry_bits // 4
            if len(forward.settled) > min(limit, memory // 4 // value_bytes):
                return None
    except TooLarge:
        return None
    weights = forward.weights(int(forward.total))
    values = {value: weight for value, weight in weights.items() if value is not None}
    return values if len(values) <= limit else None


def _whole_model(space: PolicySpace, memory: int) -> WholeModel:
    coupled, _ = reduce_coupled(space.one_layer)
    assert coupled.horizon
    return WholeModel(coupled, coupled.horizon, memory)
