"""Search for a counterexample to one claim, stage by stage, and shrink it.

A search is a list of parts, which may run anywhere. It is as if they ran in order, up to the first
that finds a counterexample or meets an error.
"""

import contextlib
import math
import os
import random
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import cycle, islice, permutations
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import hypothesis
from hypothesis import Phase
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample, Unsatisfiable
from hypothesis.strategies import SearchStrategy

from bpd_exact import InvalidMDP, LimitExceeded
from proofs_check import families, picks
from proofs_check.case import Case, forget_reading, unused
from proofs_check.claims import PAPER_CLAIMS
from proofs_check.climbing import climb
from proofs_check.comparison import Comparison, Exact, brief, parameters_text
from proofs_check.findings import Coverage, Finding, Witness, looseness
from proofs_check.plugins import error_text
from proofs_check.scope import Scope
from proofs_check.shrinking import shrink
from proofs_check.statement import Claim, Trial
from proofs_check.strategies import features, limits_of
from proofs_check.tables import thresholds

STAGES = ("families", "scope", "random", "targeted")

EXAMPLES = {"held": 300, "refuted": 3000}  # A search stops at its first counterexample.
EXAMPLES_ON_A_MODEL = 10
FAMILY_SETTINGS = 12
PART_SIZE, MOST_PARTS = 1000, 200  # How a scope is shared out.

SEEDS = st.tuples(st.integers(0, 99), st.integers(0, 99))  # Of picks. See ``strategies``.

STORAGE = "HYPOTHESIS_STORAGE_DIRECTORY"

_ONE_SEARCH = threading.Lock()

Drawn = TypeVar("Drawn")


class Effort(NamedTuple):
    policies: int  # The most in a model of the families.
    gaps: int  # Between a family's values, that are given thresholds.
    steps: float  # Of the climb, for each random example.


# The paper's claims are many and slow, and have proofs behind them.
PAPER_EFFORT, CONJECTURE_EFFORT = Effort(64, 3, 1 / 4), Effort(families.MAX_POLICIES, 8, 8)


class Part(NamedTuple):
    """A stage, or the stretch of a scope from ``first`` up to ``last``."""

    stage: str
    first: int = 0
    last: int = 0


@dataclass(frozen=True)
class Plan:
    """The options of a campaign that decide what is tried."""

    examples: int | None = None
    seed: int = 0
    given: Sequence[Case] | None = None
    stages: Sequence[str] = STAGES
    scope: Scope = field(default_factory=Scope)
    most: float = math.inf
    """The cases that the paper's claims get in each part of the first two stages."""

    def parts(self, claim: Claim) -> list[list[Part]]:
        """For each stage that applies to the claim, its parts."""
        if self.given:
            return [[Part("given")]]
        limits, size = limits_of(claim.cases), 0
        if claim.enumeration:
            size = claim.enumeration(self.scope).size
        elif limits:
            size = self.scope.within(limits).size
        step = max(PART_SIZE, -(-size // MOST_PARTS))
        parts = {
            "families": [Part("families")] if limits else [],
            "scope": [Part("scope", i, min(i + step, size)) for i in range(0, size, step)],
        }
        every = (parts.get(stage, [Part(stage)]) for stage in STAGES if stage in self.stages)
        return [some for some in every if some]


def search(
    plan: Plan,
    finding: Finding,
    part: Part,
    closest: Mapping[int, Witness],
    poll: Callable[[], object] = lambda: None,
) -> Finding:
    """Fill in an empty finding. ``closest`` are the tightest cases of the earlier stages.

    ``poll`` is called after each example, and may raise to stop the search.
    """
    _Search(plan, finding, part, closest, poll).run()
    return finding


class _Search:
    def __init__(
        self,
        plan: Plan,
        finding: Finding,
        part: Part,
        closest: Mapping[int, Witness],
        poll: Callable[[], object],
    ) -> None:
        self.plan, self.finding, self.part, self.poll = plan, finding, part, poll
        self.claim, self.closest = finding.claim, closest
        self.limits = limits_of(self.claim.cases)
        self.ours = self.claim in PAPER_CLAIMS.values()
        self.effort = PAPER_EFFORT if self.ours else CONJECTURE_EFFORT
        self.most = plan.most if self.ours and part.stage in STAGES[:2] else math.inf
        drawn = {k: v for k, v in self.claim.parameters.items() if isinstance(v, SearchStrategy)}
        self.parameters = st.fixed_dictionaries(drawn)
        self.seeds = SEEDS if self.claim.model_parameters else st.none()
        self.coverage = Coverage(part.stage)
        self.clauses: dict[str, str] = {}  # Of the coverage's description, by their subject.
        self.origin = ""
        self.asserted: list[Comparison] = []  # Of the last trial.
        finding.stages.append(self.coverage)

    def run(self) -> None:
        finding = self.finding
        try:
            getattr(self, self.part.stage)()
        except Exception as error:  # In a strategy.
            self.poll()
            finding.error = error_text(self.claim, error)
        finally:
            self.describe()
        self.coverage.complete = not finding.settled and finding.examples < self.most
        if finding.counterexample:
            limits = None if self.plan.given else self.limits
            settings = self.settings if limits else []
            shrink(self.claim, finding.counterexample.trial, limits, settings, self.refutes)

    def describe(self) -> None:
        """Complete the description of what was tried, without what the claim never used."""
        if self.claim.model_parameters:
            self.clauses["picks"] = f"with {', '.join(self.claim.model_parameters)} drawn anew"
        never_used = {"tau", "order"} - self.finding.used
        clauses = [text for subject, text in self.clauses.items() if subject not in never_used]
        self.coverage.description = "; ".join([self.coverage.description, *clauses])

    def families(self) -> None:
        assert self.limits
        self.coverage.description = (
            "bandits, chains, locks, grids, mazes, subset sums and the other built-in families, "
            f"with up to {self.effort.policies} policies, within the claim's limits"
        )
        self.clauses["tau"] = "at thresholds on, between and beyond their values"
        self.clauses["order"] = "in one order of their states"
        if any(self.settings):
            some = len(self.settings[:FAMILY_SETTINGS])
            self.clauses["settings"] = f"with {some} settings of the parameters in turn"
        settings = cycle(self.settings[:FAMILY_SETTINGS])
        for name, model in families.family_cases(self.limits):
            if model.mdp.policies > self.effort.policies:
                return
            self.origin = name
            self.coverage.models += 1
            for tau, parameters in zip(thresholds(model, self.effort.gaps), settings, strict=False):
                if self.ends(self.next_trial(model.at(tau), parameters)):
                    return

    def scope(self) -> None:
        self.origin = "the scope"
        _, first, last = self.part
        if self.claim.enumeration:
            self.coverage.description, _, values = self.claim.enumeration(self.plan.scope)
            any(self.ends(Trial(None, parameters)) for parameters in values(first, last))
            return
        assert self.limits
        scope = self.plan.scope.within(self.limits)
        settings = self.settings[: scope.settings]
        self.coverage.description = scope.describe()
        self.clauses["tau"] = (
            "at each of its values and the midpoint of each two neighbouring values"
        )
        self.clauses["order"] = "in every order of its states with actions"
        if any(settings):
            self.clauses["settings"] = "with " + " and with ".join(map(parameters_text, settings))
        if self.claim.model_parameters:  # Each setting, even a repeated one, gets other picks.
            settings = list(islice(cycle(settings), scope.settings))
        for table in scope.tables(first, last):
            self.coverage.models += 1
            model, n = Case(table.mdp(), 0), len(table.states)
            orders = [order + model.order[n:] for order in permutations(model.order[:n])]
            for tau in thresholds(model, beyond=False):
                for case in (model.at(tau, order=order) for order in orders):
                    if any(self.ends(self.next_trial(case, each)) for each in settings):
                        return

    def random(self) -> None:
        self.origin, self.coverage.description = "a random case", "drawn by Hypothesis"
        self.find(self.trials, self.ends, self.plan.examples or EXAMPLES[self.claim.expected])

    def targeted(self) -> None:
        self.origin = "the targeted search"
        if not self.closest and "random" in self.plan.stages:
            self.coverage.description = "skipped, as no inequality was seen to tighten"
            return
        self.coverage.description = "climbing towards the tightest comparison"
        examples = self.plan.examples or EXAMPLES["held"]
        self.find(self.trials, self.targets, examples // 3 + 1)
        if not self.limits:
            return
        steps = examples * self.effort.steps
        starts = [w for _, w in sorted({**self.finding.closest, **self.closest}.items())]
        rng = random.Random(f"{self.plan.seed} {self.claim.id} climb")

        def margin(trial: Trial) -> Exact | None:
            return None if self.ends(trial) else self.margin

        for trial, comparison in starts:
            if trial.case and trial.case.enumerable and not self.finding.settled:
                share = steps / len(starts)
                climb(self.claim, trial, looseness(comparison), self.limits, share, rng, margin)

    def given(self) -> None:
        """A given case stays out of the strategy, where Hypothesis would print it in full."""
        self.origin, self.coverage.description = "a given case", "the given cases"

        def ends(case: Case, drawn: tuple[Mapping[str, Any], object]) -> bool:
            return self.ends(self.seeded_trial(case, *drawn))

        for case in self.plan.given or ():
            if not self.finding.settled:
                examples = self.plan.examples or EXAMPLES_ON_A_MODEL
                self.find(st.tuples(self.parameters, self.seeds), partial(ends, case), examples)

    @property
    def trials(self) -> SearchStrategy[Trial]:
        cases = st.none() if self.claim.cases is None else self.claim.cases
        return st.builds(self.seeded_trial, cases, self.parameters, self.seeds)

    def seeded_trial(self, case: Case | None, parameters: Mapping[str, Any], seed: object) -> Trial:
        """A trial in which the parameters that belong to the case's model are drawn by a seed."""
        if not self.claim.model_parameters:
            return Trial(case, parameters)
        return self.claim.trial(case, parameters, picks.at_random((self.plan.seed, seed)))

    def next_trial(self, case: Case, parameters: Mapping[str, Any]) -> Trial:
        return self.seeded_trial(case, parameters, (*self.part, self.finding.examples))

    @cached_property
    def settings(self) -> list[Mapping[str, Any]]:
        """Different values of the parameters, the simplest first."""
        found: list[Mapping[str, Any]] = []

        def keep(parameters: Mapping[str, Any]) -> bool:
            found.extend([parameters] * (parameters not in found))
            return False

        self.find(self.parameters, keep, max(FAMILY_SETTINGS, self.plan.scope.settings), "settings")
        return found

    def find(
        self,
        strategy: SearchStrategy[Drawn],
        stop: Callable[[Drawn], bool],
        examples: int,
        purpose: str = "",
    ) -> None:
        settings = hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=examples,
            database=None,
            deadline=None,
            verbosity=hypothesis.Verbosity.quiet,
            phases=[Phase.generate, Phase.target, Phase.shrink],
        )
        rng = random.Random(f"{self.plan.seed} {self.claim.id} {purpose or self.part.stage}")
        with _own_storage(), contextlib.suppress(NoSuchExample, Unsatisfiable):
            hypothesis.find(strategy, stop, settings=settings, random=rng)

    @property
    def margin(self) -> Exact:
        """The least of the last trial."""
        return min((looseness(each) for each in self.asserted if each.holds), default=math.inf)

    def targets(self, trial: Trial) -> bool:
        ended = self.ends(trial)
        hypothesis.target(-float(min(self.margin, 2)))
        return ended

    def ends(self, trial: Trial) -> bool:
        """Test the trial, and say whether the search is over."""
        if self.finding.error or self.refutes(trial):
            return True
        return bool(self.finding.error) or self.finding.examples >= self.most

    def refutes(self, trial: Trial) -> bool:
        finding, note, problem = self.finding, "", None
        self.asserted = []
        if trial.case:
            forget_reading(trial.case)
        try:
            self.asserted += self.claim.comparisons(trial)
        except (LimitExceeded, InvalidMDP) as error:
            note = str(error)  # What was asserted before the limit still counts.
        except Exception as error:
            problem = error_text(self.claim, error)
        self.poll()  # An algorithm that was cut short must not count as one that failed.
        verdicts = [each.holds for each in self.asserted]
        if trial.case and not self.ours:
            trial = replace(trial, unused=unused(trial.case, refuted=False in verdicts))
        finding.used |= {"tau", "order"} - trial.unused
        if None in verdicts:
            note = "the two sides were too close to tell apart"
        if not finding.counterexample:
            self.tally(trial, verdicts, note)
            if False in verdicts:
                finding.origin = self.origin
            elif problem:
                tau = ""
                if trial.case and "tau" not in trial.unused:
                    tau = f" at tau {brief(trial.case.tau)}"
                finding.error = f"{problem} (on {self.origin}{tau})"
        if False in verdicts:  # The last one tried is the least.
            finding.counterexample = Witness(trial, self.asserted[verdicts.index(False)])
        return False in verdicts

    def tally(self, trial: Trial, verdicts: Sequence[bool | None], note: str) -> None:
        finding = self.finding
        for each in (finding, self.coverage):
            each.examples += 1
            each.vacuous += all(verdict is None for verdict in verdicts)
        if note and note not in finding.notes:
            finding.notes.append(note)
        if self.part.stage in ("random", "given") and trial.case and trial.case.enumerable:
            finding.features.update(features(trial.case))
        for comparison, holds in zip(self.asserted, verdicts, strict=True):
            if holds:
                finding.consider(Witness(trial, comparison))


@contextlib.contextmanager
def _own_storage() -> Iterator[None]:
    """Hypothesis caches things in the current folder, unless it is given another or has one."""
    with _ONE_SEARCH, contextlib.ExitStack() as stack:
        if STORAGE not in os.environ:
            os.environ[STORAGE] = str(Path(__file__).with_name("__pycache__") / "hypothesis")
            stack.callback(os.environ.pop, STORAGE)
        yield
