"""Parameters that belong to the case's own model: a policy, a function on states, a nearby model.

Hypothesis cannot draw these, since three stages of the search make their own models. Each kind
says how to build a value from picks, and which values it could have meant.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from bpd_exact import MDP, BPDError, Outcome
from proofs_check.picks import Place
from proofs_check.strategies import REWARDS, Limits, Number

Choose: TypeAlias = Callable[[str, Place, Sequence[Any]], Any]
"""Gives one of the options, which come simplest first, for an aspect of a place in the model."""

FIRST_WEIGHTS = tuple(map(Fraction, [1, 0, 2, 3]))
OTHER_WEIGHTS = tuple(map(Fraction, [0, 1, 2, 3]))
MOVED_SHARES = tuple(map(Fraction, ["0", "1", "1/2", "1/10", "1/100"]))


class ModelParameter(ABC):
    """A value of a claim's ``parameters`` that is built anew for the model of each case."""

    @abstractmethod
    def build(self, mdp: MDP, limits: Limits | None, choose: Choose) -> Any:
        """A value for the model. ``limits`` are those of the claim's strategy, if known."""

    @abstractmethod
    def admits(self, value: Any, mdp: MDP, limits: Limits | None) -> bool:
        """Whether a value that was read from a file is of this kind, for the model."""


def policies(stochastic: bool = False) -> ModelParameter:
    """A parameter that is a policy of the case's model, over the states that have an action.

    Each state maps to an action or, if ``stochastic``, to the probability of each of its actions.
    """
    return _StochasticPolicies() if stochastic else _Policies()


def state_functions(values: Iterable[Number] = (0, 1, -1, 2, "1/2")) -> ModelParameter:
    """A parameter that maps every state of the case's model, terminal ones too, to a Fraction.

    Each is one of ``values``. Shrinking moves towards the first.
    """
    try:
        numbers = tuple(dict.fromkeys(Fraction(str(value)) for value in values))
    except (TypeError, ValueError, ZeroDivisionError):
        numbers = ()
    if not numbers or isinstance(values, str):
        raise BPDError(f"state_functions: values is {values!r}; give a list of finite numbers")
    return _StateFunctions(numbers)


def nearby_models(rewards: bool = True, transitions: bool = True) -> ModelParameter:
    """A parameter that is the case's model with some rewards or probabilities changed.

    It has the same states, actions, gamma and start, and keeps within the options that were given
    to ``cases``. Under any other strategy, new rewards are among those that the model has.
    Probability that moves takes its reward along, so ``rewards=False`` keeps expected rewards.
    """
    if not (rewards or transitions):
        raise BPDError("nearby_models: allow rewards, transitions or both to change")
    return _NearbyModels(rewards, transitions)


@dataclass(frozen=True)
class _Policies(ModelParameter):
    def build(self, mdp: MDP, limits: Limits | None, choose: Choose) -> dict[str, str]:
        policy = {}
        for state in _acting(mdp):
            options = [(state, action) for action in mdp.actions(state)]
            _, policy[state] = choose("action", (state,), options)
        return policy

    def admits(self, value: Any, mdp: MDP, limits: Limits | None) -> bool:
        return _maps(value, _acting(mdp)) and all(value[s] in mdp.actions(s) for s in value)


@dataclass(frozen=True)
class _StochasticPolicies(ModelParameter):
    def build(
        self, mdp: MDP, limits: Limits | None, choose: Choose
    ) -> dict[str, dict[str, Fraction]]:
        policy = {}
        for state in _acting(mdp):
            first, *others = mdp.actions(state)
            weights = {first: choose("weight", (state, first), FIRST_WEIGHTS)}
            weights |= {a: choose("weight", (state, a), OTHER_WEIGHTS) for a in others}
            if not any(weights.values()):
                weights[mdp.actions(state)[-1]] = Fraction(1)
            total = sum(weights.values())
            policy[state] = {action: weight / total for action, weight in weights.items()}
        return policy

    def admits(self, value: Any, mdp: MDP, limits: Limits | None) -> bool:
        return _maps(value, _acting(mdp)) and all(
            _maps(shares, mdp.actions(state))
            and min(shares.values()) >= 0
            and sum(shares.values()) == 1
            for state, shares in value.items()
        )


@dataclass(frozen=True)
class _StateFunctions(ModelParameter):
    values: tuple[Fraction, ...]

    def build(self, mdp: MDP, limits: Limits | None, choose: Choose) -> dict[str, Fraction]:
        return {state: choose("value", (state,), self.values) for state in mdp.states}

    def admits(self, value: Any, mdp: MDP, limits: Limits | None) -> bool:
        return _maps(value, mdp.states) and all(each in self.values for each in value.values())


@dataclass(frozen=True)
class _NearbyModels(ModelParameter):
    rewards: bool
    transitions: bool

    def build(self, mdp: MDP, limits: Limits | None, choose: Choose) -> MDP:
        changes = _Changes(mdp, limits, choose)
        rows = []
        for state, action in _pairs(mdp):
            outcomes = list(mdp.outcomes(state, action))
            if self.rewards:
                outcomes = [changes.paying((state, action, i), o) for i, o in enumerate(outcomes)]
            if self.transitions:
                outcomes = changes.moved(state, action, outcomes)
            rows += [(state, action, *outcome) for outcome in outcomes]
        return MDP(rows, gamma=mdp.gamma, start=mdp.start, states=mdp.states)

    def admits(self, value: Any, mdp: MDP, limits: Limits | None) -> bool:
        def frame(model: MDP) -> tuple[object, ...]:
            return model.states, _pairs(model), model.gamma, model.start

        if not isinstance(value, MDP) or frame(value) != frame(mdp):
            return False
        allowed = {*_rewards(mdp), *_allowed_rewards(mdp, limits)}
        most = limits.max_outcomes if limits else None
        for pair in _pairs(mdp):
            old, new = mdp.outcomes(*pair), value.outcomes(*pair)
            if most and len(new) > max(most, len(old)):
                return False
            if not self.rewards and _shares(old, "reward") != _shares(new, "reward"):
                return False
            if not self.transitions and _shares(old, "next") != _shares(new, "next"):
                return False
        return allowed.issuperset(_rewards(value))


class _Changes:
    """Changes to the outcomes of one model. At gamma 1, a move that goes on never starts to pay."""

    def __init__(self, mdp: MDP, limits: Limits | None, choose: Choose) -> None:
        self.mdp, self.choose = mdp, choose
        self.rewards = _allowed_rewards(mdp, limits)
        self.most_outcomes = limits.max_outcomes if limits else None
        self.states = [(state,) for state in mdp.states]
        self.terminal = [(state,) for state in mdp.states if not mdp.actions(state)]
        self.acting = [(state,) for state in _acting(mdp)]

    def paying(self, place: Place, outcome: Outcome) -> Outcome:
        """The outcome, perhaps with another reward."""
        if self.mdp.gamma == 1 and self.mdp.actions(outcome.next):
            return outcome
        others = [reward for reward in self.rewards if reward != outcome.reward]
        return outcome._replace(reward=self.choose("reward", place, [outcome.reward, *others]))

    def moved(self, state: str, action: str, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """The outcomes of an action, after some of their probability has gone to other states."""
        shares: dict[tuple[str, Fraction], Fraction] = defaultdict(Fraction)
        count = len(outcomes)
        for i, (after, probability, reward) in enumerate(outcomes):
            full = self.most_outcomes is not None and count >= self.most_outcomes
            options = MOVED_SHARES[:2] if full else MOVED_SHARES
            share = self.choose("share moved", (state, action, i), options)
            shares[after, reward] += probability * (1 - share)
            if share:
                targets = self.targets(after, reward)
                (target,) = self.choose("target", (state, action, i), targets)
                if target == after:  # That would change nothing.
                    (target,) = targets[targets.index((after,)) - 1]
                shares[target, reward] += probability * share
            if 0 < share < 1:
                count += 1
        return [Outcome(after, p, reward) for (after, reward), p in shares.items() if p]

    def targets(self, after: str, reward: Fraction) -> Sequence[tuple[str]]:
        """The states to which an outcome may move."""
        if self.mdp.gamma < 1:
            return self.states
        if not self.mdp.actions(after):
            return self.terminal if reward else self.states
        return self.states if reward or reward in self.rewards else self.acting


def _allowed_rewards(mdp: MDP, limits: Limits | None) -> Sequence[Fraction]:
    if limits:
        return limits.rewards or REWARDS
    if mdp.gamma < 1:
        return _rewards(mdp)
    return sorted(
        {reward for _, _, after, _, reward in mdp.transitions() if not mdp.actions(after)}
    )


def _rewards(mdp: MDP) -> list[Fraction]:
    return sorted({reward for *_, reward in mdp.transitions()})


def _acting(mdp: MDP) -> list[str]:
    return [state for state in mdp.states if mdp.actions(state)]


def _pairs(mdp: MDP) -> list[tuple[str, str]]:
    return [(state, action) for state in mdp.states for action in mdp.actions(state)]


def _maps(value: object, keys: Iterable[str]) -> bool:
    return isinstance(value, Mapping) and set(value) == set(keys)


def _shares(outcomes: Iterable[Outcome], field: str) -> dict[object, Fraction]:
    """The distribution of one field of the outcomes."""
    shares: dict[object, Fraction] = defaultdict(Fraction)
    for outcome in outcomes:
        shares[getattr(outcome, field)] += outcome.probability
    return shares
