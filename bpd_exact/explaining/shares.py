"""The share of a subset that takes each action."""

from fractions import Fraction
from typing import TypeAlias

from bpd_exact.engine.subsets.subset import Subset
from bpd_exact.model.space import PolicySpace

Shares: TypeAlias = dict[str, dict[str, Fraction]]
"""A share for each state or group, and each of its actions."""


def prior_shares(space: PolicySpace) -> Shares:
    """The share of all policies that takes each action."""
    shares = {}
    for name, choice in space.choices.items():
        total = sum(choice.weights.values())
        shares[name] = {action: Fraction(part, total) for action, part in choice.weights.items()}
    return shares


def shares_of(subset: Subset) -> Shares:
    """The share of a subset that takes each action.

    Actions that are alike divide their part by the prior, as do those that cannot matter.
    """
    boxes = subset.boxes
    shares = prior_shares(boxes.space)
    marginals = subset.marginals({})
    for choice, name in boxes.names.items():
        for pick, actions in enumerate(boxes.actions[choice]):
            among_members = Fraction(marginals[choice][pick], subset.weight)
            among_all = Fraction(boxes.weights.of[choice][pick], boxes.weights.sums[choice])
            for action in actions:
                shares[name][action] *= among_members / among_all
    return shares


def gains(space: PolicySpace, shares: Shares) -> dict[str, tuple[str, Fraction]]:
    """Each state's best hint and the factor by which it raises GPD, if above 1; highest first."""
    actions = {}
    factors = {}
    for name, among_all in prior_shares(space).items():
        ratios = {action: shares[name][action] / share for action, share in among_all.items()}
        best = max(ratios, key=ratios.__getitem__)
        if ratios[best] > 1:
            actions[name] = best
            factors[name] = ratios[best]
    highest_first = sorted(factors, key=factors.__getitem__, reverse=True)
    return {name: (actions[name], factors[name]) for name in highest_first}
