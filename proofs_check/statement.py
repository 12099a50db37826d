"""A claim: its words, the cases that it is about, and the function that tests it on one."""

import copy
import importlib
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeAlias

from hypothesis.strategies import SearchStrategy

from bpd_exact import BPDError
from proofs_check import strategies
from proofs_check.case import Case, discounted
from proofs_check.comparison import Comparison
from proofs_check.parameters import ModelParameter
from proofs_check.picks import Option, Pick, Picker, Picks, Place, Site
from proofs_check.scope import Enumeration, Scope

Check: TypeAlias = Callable[..., Iterable[Comparison]]


@dataclass(frozen=True)
class Trial:
    """The input of one test. A claim that builds its own model has no case."""

    case: Case | None
    parameters: Mapping[str, Any]
    picks: Picks = field(default_factory=dict, compare=False, repr=False)
    """What the parameters that belong to the case's model were built from."""
    unused: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """Which of "tau" and "order" a user's claim was seen to do without."""


@dataclass(frozen=True, eq=False)
class Claim:
    """Made by the ``claim`` decorator."""

    id: str
    check: Check
    statement: str
    place: str
    kind: str
    expected: Literal["held", "refuted"]
    repair: str
    cases: SearchStrategy[Case] | None
    parameters: Mapping[str, SearchStrategy[Any] | ModelParameter]
    assuming: Callable[[Case], bool]
    enumeration: Callable[[Scope], Enumeration] | None = field(default=None, kw_only=True)
    """For a claim with no cases: every value of its parameters within a scope."""

    @property
    def model_parameters(self) -> dict[str, ModelParameter]:
        """The parameters that belong to the case's model."""
        return {k: v for k, v in self.parameters.items() if isinstance(v, ModelParameter)}

    def trial(self, case: Case | None, parameters: Mapping[str, Any], picker: Picker) -> Trial:
        """A trial with these parameters, except that those of the case's model are built anew."""
        if not (case and self.model_parameters):
            return Trial(case, parameters)
        picks: dict[Site, Pick] = {}

        def choose(name: str, aspect: str, place: Place, options: Sequence[Option]) -> Option:
            site = Site(name, aspect, place)
            picks[site] = Pick(picker(site, options), options)
            return picks[site].taken

        values = dict(parameters)
        limits = strategies.limits_of(self.cases)
        for name, kind in self.model_parameters.items():
            values[name] = kind.build(case.mdp, limits, partial(choose, name))
        return Trial(case, {name: values[name] for name in self.parameters}, picks)

    def comparisons(self, trial: Trial) -> Iterator[Comparison]:
        """What the claim asserts of the trial: nothing, if its hypotheses fail."""
        if trial.case and not self.assuming(trial.case):
            return
        arguments = dict(trial.parameters)
        for name in self.model_parameters:
            if isinstance(
                arguments[name], dict
            ):  # The claim may change it, as in policy iteration.
                arguments[name] = copy.deepcopy(arguments[name])
        found = self.check(*[trial.case] if trial.case else [], **arguments)
        for each in found if isinstance(found, Iterable) else [found]:
            if not isinstance(each, Comparison):
                raise BPDError(f"claim {self.id}: its function must yield Comparison objects")
            yield each

    def __reduce__(self) -> tuple[Any, ...]:
        return _imported, (self.check.__module__, self.check.__name__)

    def __repr__(self) -> str:
        return f"<Claim {self.id}>"


def claim(
    id: str,
    *,
    cases: SearchStrategy[Case] | None = strategies.cases(),  # noqa: B008
    parameters: Mapping[str, SearchStrategy[Any] | ModelParameter] | None = None,
    assuming: Callable[[Case], bool] = discounted,
    place: str = "",
    kind: str = "conjecture",
    expected: Literal["held", "refuted"] = "held",
    repair: str = "",
) -> Callable[[Check], Claim]:
    """Turn a function into a claim, whose statement is the function's docstring.

    The function takes a Case, unless ``cases`` is None, and ``parameters`` by keyword. It yields a
    Comparison for each thing asserted. A case that fails ``assuming`` (by default gamma < 1), or
    for which it yields nothing, is vacuous.
    """
    if not isinstance(id, str) or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", id):
        raise BPDError(f"claim id {id!r}: use up to 64 small letters, digits, '-' and '_'")
    if expected not in ("held", "refuted"):
        raise BPDError(f"claim {id}: expected must be 'held' or 'refuted'")
    for name, source in (parameters or {}).items():
        if not isinstance(source, SearchStrategy | ModelParameter):
            raise BPDError(
                f"claim {id}: the parameter {name} needs a Hypothesis strategy, or a call such as "
                "policies()"
            )
        if isinstance(source, ModelParameter) and cases is None:
            raise BPDError(f"claim {id}: the parameter {name} needs a case, and cases is None")

    def decorate(check: Check) -> Claim:
        statement = " ".join((inspect.getdoc(check) or id).split())
        drawn = dict(parameters or {})
        return Claim(id, check, statement, place, kind, expected, repair, cases, drawn, assuming)

    return decorate


def _imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)
