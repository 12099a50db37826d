"""What a search saw."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from bpd_exact import MDP
from proofs_check.case import Case
from proofs_check.comparison import Comparison, Exact
from proofs_check.statement import Claim, Trial


def looseness(comparison: Comparison) -> Exact:
    """The margin by which the search ranks comparisons, the tightest first.

    Most bounds read 0 <= 0 in some trivial case, as at gamma 0, from which no climb leads anywhere.
    So that ranks as only half tight.
    """
    if comparison.margin == 0 and not any(comparison.left):
        return Fraction(1, 2)
    return comparison.margin


class Witness(NamedTuple):
    trial: Trial
    comparison: Comparison

    @property
    def other_models(self) -> list[tuple[str, MDP]]:
        """Those besides the case's: the ones among the parameters, then the comparison's."""
        given = [(k, v.mdp if isinstance(v, Case) else v) for k, v in self.trial.parameters.items()]
        return [(k, v) for k, v in [*given, *self.comparison.models] if isinstance(v, MDP)]

    @property
    def by_state(self) -> dict[str, Mapping[str, Any]]:
        """The parameters that map states of the case's model to something."""
        states = set(self.trial.case.mdp.states if self.trial.case else ())
        return {
            name: value
            for name, value in self.trial.parameters.items()
            if isinstance(value, Mapping) and value and states.issuperset(value)
        }


@dataclass
class Coverage:
    """What one stage tried. ``description`` says what it would cover if ``complete``."""

    stage: str
    description: str = ""
    models: int = 0
    examples: int = 0
    vacuous: int = 0
    complete: bool = False


@dataclass
class Finding:
    """What a search saw. The tallies stop at the first counterexample, and leave out shrinking."""

    claim: Claim
    examples: int = 0
    vacuous: int = 0
    """Examples outside the hypotheses, or that could not be decided; ``notes`` explains those."""
    notes: list[str] = field(default_factory=list)
    features: Counter[str] = field(default_factory=Counter)
    tightest: Witness | None = None
    counterexample: Witness | None = None
    finished: bool = True
    """False if the run was stopped first. Then the claim is refuted or untested, never held."""
    stages: list[Coverage] = field(default_factory=list)
    origin: str = ""
    """Where the counterexample was found, before it was shrunk."""
    closest: dict[int, Witness] = field(default_factory=dict, repr=False)
    """The tightest case for each number of states, from which the targeted stage climbs."""
    error: str | None = None
    """What ended the search, if the claim's function or a method that it called failed."""
    used: set[str] = field(default_factory=set, repr=False)
    """Which of "tau" and "order" played a part in some case. For the paper's claims, both do."""

    @property
    def verdict(self) -> Literal["held", "refuted", "untested"]:
        if self.counterexample:
            return "refuted"
        tested = self.finished and not self.error and self.examples > self.vacuous
        return "held" if tested else "untested"

    @property
    def mostly_vacuous(self) -> bool:
        """Whether the claim held, but over nine cases in ten said nothing about it."""
        return self.verdict == "held" and 10 * self.vacuous > 9 * self.examples

    @property
    def settled(self) -> bool:
        """Whether there is no point in searching on."""
        return bool(self.counterexample or self.error)

    def consider(self, witness: Witness) -> None:
        """Keep the witness if its comparison, which holds, is the tightest yet."""
        margin, case = looseness(witness.comparison), witness.trial.case
        size = len(case.mdp.states) if case else 0
        rival = self.closest.get(size)
        if margin < (looseness(rival.comparison) if rival else math.inf):
            self.closest[size] = witness
            if not self.tightest or margin < looseness(self.tightest.comparison):
                self.tightest = witness

    def absorb(self, later: "Finding") -> None:
        """Add the next part of the search."""
        self.examples += later.examples
        self.vacuous += later.vacuous
        self.notes += [note for note in later.notes if note not in self.notes]
        self.features += later.features
        self.used |= later.used
        for witness in filter(None, [later.tightest, *later.closest.values()]):
            self.consider(witness)
        self.counterexample, self.origin = later.counterexample, later.origin
        self.error = later.error
        for part in later.stages:
            if self.stages and self.stages[-1].stage == part.stage:
                before = self.stages.pop()
                tallies = ("models", "examples", "vacuous")
                part = replace(part, **{k: getattr(before, k) + getattr(part, k) for k in tallies})
            self.stages.append(part)
