"""Faults planted in the library, each caught by a named claim. Every true claim catches one."""

import dataclasses
import math
import random
from fractions import Fraction
from types import SimpleNamespace

import pytest
from hypothesis.internal.conjecture import engine

import bpd_exact as bpd
from bpd_exact.engine import count as engine_count
from bpd_exact.estimators import additive as additive_estimator
from bpd_exact.estimators import telescoping as telescoping_estimator
from bpd_exact.estimators.classifier import Classifier
from bpd_exact.paper import prefixes, reductions
from bpd_exact.paper import sampling as policy_sampling
from bpd_exact.paper.episodes import Simulator
from bpd_exact.solving import reduction
from proofs_check import PAPER_CLAIMS, Case, algebra, check_claims, shrinking
from proofs_check.claims import additive, density, good_sets, optimal, sampling, telescoping


def altered(owner, name, change):
    """A fault that passes a function's result through ``change``."""
    true = getattr(owner, name)
    return owner, name, lambda *arguments, **options: change(true(*arguments, **options))


def misled(owner, name, **forced):
    """A fault that overrides some of a function's options."""
    true = getattr(owner, name)
    return owner, name, lambda *arguments, **options: true(*arguments, **options | forced)


def wrapped(owner, name, instead):
    """A fault that is given the true function, and then its arguments."""
    true = getattr(owner, name)
    return owner, name, lambda *arguments, **options: instead(true, *arguments, **options)


def plan_less(size, owner=sampling):
    def less(plan):
        return dataclasses.replace(plan, **{size: max(getattr(plan, size) - 1, 1)})

    return altered(owner, "sampling_plan", less)


def ladder_with(**options):
    return misled(bpd.Ladder, "__init__", **options)


def miscopied(merged):
    rows, actions = merged
    return [r._replace(copies=o.copies) for r, o in zip(rows, rows[::-1], strict=True)], actions


def blind_to_the_last_action(true, simulator, policies, *sizes):
    means = true(simulator, policies, *sizes)
    return [mean - 1000 * picks[0] for mean, picks in zip(means, policies, strict=True)]


def scaled(factor):
    return lambda found: dataclasses.replace(found, gpd=found.gpd * factor)


def miscounted(change):
    """A fault in every count of the engine, whichever method made it."""
    return altered(engine_count, "_counted", lambda c: dataclasses.replace(c, **change(c)))


TIES_ARE_GOOD = miscounted(lambda c: {"equal": 0, "above": c.equal + c.above})
SIDES_SWAPPED = miscounted(lambda c: {"below": c.above, "above": c.below})
HEAVIER_ITEMS = wrapped(reductions, "subset_sum", lambda true, u: true([max(u), *u[1:]]))

FAULTS = {
    "engine: >= for >": (["prop1-bounds", "prop1-rationals", "thm1-partition"], TIES_ARE_GOOD),
    "engine: sides swapped": (["prop1-monotone", "cover-reduction"], SIDES_SWAPPED),
    "engine: multiplicities swapped": (
        ["prop1-bounds"],
        altered(reduction, "_merged", miscopied),
    ),
    "solver: best for worst": (
        ["prop1-bounds"],
        (density, "worst_completion", bpd.best_completion),
    ),
    "solver: worst for best": (
        ["def4-completion"],
        (telescoping, "best_completion", bpd.worst_completion),
    ),
    "solver: least for greedy": (
        ["eq6"],
        wrapped(optimal, "count_optimal_policies", lambda true, mdp: true(mdp.negated())),
    ),
    "norm: off by one": (
        ["norm-deterministic"],
        altered(density, "environmental_norm_squared", lambda x: x + 1),
    ),
    "ladder: worst for best": (
        ["lemma1", "lemma3", "lemma3-general"],
        ladder_with(completion="worst"),
    ),
    "ladder: best for worst": (["lemmas-bad-side"], ladder_with(completion="best")),
    "ladder: >= for >": (["lemmas-strict", "thm2-repaired"], ladder_with(compare=">=")),
    "ladder: > for >=": (["thm2-telescoping", "lemma1"], ladder_with(compare=">")),
    "ladder: the set's complement": (["lemma2", "lemma3-injection"], ladder_with(compare="<")),
    "ladder: unlike prefixes merged": (
        ["thm2-telescoping"],
        (prefixes.Residual, "key", lambda self: str(self.states)),
    ),
    "ladder: the set before": (
        ["lemma2"],
        wrapped(bpd.Ladder, "member", lambda true, self, i, j: true(self, max(i - 2, 0), j)),
    ),
    "definition: the sets reversed": (
        ["lemmas-every-set"],
        altered(good_sets, "ladder_sets", lambda sets: sets[::-1]),
    ),
    "sampler: never the last member": (
        ["thm2-repaired"],
        (bpd.Ladder, "sample", lambda s, i, rng: s.member(i, rng.randrange(s.size(i) - 1 or 1))),
    ),
    "sampler: the sets swapped": (
        ["thm2-repaired"],
        wrapped(bpd.Ladder, "sample", lambda true, self, i, rng: true(self, i + 1, rng)),
    ),
    "telescoping: one sample short": (
        ["thm2-repaired"],
        (
            telescoping_estimator,
            "math",
            SimpleNamespace(**vars(math) | {"ceil": lambda x: math.ceil(x) - 1}),
        ),
    ),
    "telescoping: one draw repeated": (
        ["thm2-repaired"],
        wrapped(
            bpd.Ladder,
            "sample",
            lambda true, s, i, rng: true(
                s, i, random.Random(0) if type(rng) is random.Random else rng
            ),
        ),
    ),
    "telescoping: too low by 2/5": (
        ["thm2-repaired"],
        altered(telescoping, "estimate", scaled(Fraction(3, 5))),
    ),
    "additive: one sample short": (
        ["prop3-repaired"],
        altered(additive_estimator, "hoeffding_size", lambda k: k - 1),
    ),
    "additive: >= for >": (
        ["prop3-repaired"],
        wrapped(
            Classifier,
            "__init__",
            lambda true, self, system, taus: true(
                self, system, [t - Fraction(1, 999) for t in taus]
            ),
        ),
    ),
    "additive: too low by 1/5": (
        ["prop3-repaired"],
        altered(additive, "estimate", scaled(Fraction(4, 5))),
    ),
    **{
        f"plan: {size} one short": (["prop2-repaired"], plan_less(size))
        for size in ("policies", "episodes", "horizon")
    },
    **{
        f"run: {size} one short": (["prop2-repaired"], plan_less(size, policy_sampling))
        for size in ("policies", "episodes", "horizon")
    },
    "run: the worst of the sample": (
        ["prop2-repaired"],
        altered(Simulator, "mean_returns", lambda means: [-mean for mean in means]),
    ),
    "run: blind to an action": (
        ["prop2-repaired"],
        wrapped(Simulator, "mean_returns", blind_to_the_last_action),
    ),
    "run: the first of the sample": (
        ["prop2-repaired"],
        wrapped(
            Simulator,
            "mean_returns",
            lambda true, s, some, *sizes: [
                mean - 1000 * bool(i) for i, mean in enumerate(true(s, some, *sizes))
            ],
        ),
    ),
    "reduction: a wrong item": (["thm1-reduction", "thm1-partition"], HEAVIER_ITEMS),
    "reduction: a threshold off by one": (
        ["thm1-reduction"],
        altered(bpd.SubsetSumReduction, "thresholds", lambda taus: (taus[0] - 1, taus[1])),
    ),
    "reduction: a cover off by one": (
        ["cover-reduction"],
        altered(bpd.CoverReduction, "least_cover", lambda size: size + 1),
    ),
}
CAUGHT = [(name, id) for name, (ids, _) in FAULTS.items() for id in ids]


@pytest.fixture(autouse=True)
def no_shrinking(monkeypatch):
    monkeypatch.setattr(engine, "MAX_SHRINKS", 1)
    monkeypatch.setattr(shrinking, "MAX_EDITS", 0)


def verdict(id, **options):
    (finding,) = check_claims([id], **options).findings
    return finding.verdict, finding.error


def test_every_true_claim_has_a_fault():
    assert {id for _, id in CAUGHT} == {c.id for c in PAPER_CLAIMS.values() if c.expected == "held"}


@pytest.mark.parametrize(("name", "id"), CAUGHT)
def test_a_planted_fault_is_found(name, id, monkeypatch):
    monkeypatch.setattr(*FAULTS[name][1])
    assert verdict(id) == ("refuted", None)


@pytest.mark.parametrize(
    ("id", "fault"),
    [
        ("lemma2", ladder_with(compare="<=")),
        ("thm2-telescoping", ladder_with(compare=">")),
        ("thm2-telescoping", altered(Case, "count", lambda c: dataclasses.replace(c, equal=0))),
    ],
)
def test_faults_are_found_on_a_model_too_large_to_enumerate(id, fault, monkeypatch):
    def case():
        return Case(bpd.chain(16), 1)

    assert verdict(id, on=[case()]) == ("held", None)
    monkeypatch.setattr(*fault)
    assert verdict(id, on=[case()]) == ("refuted", None)


def test_the_algebra_solves_the_model_that_is_built(monkeypatch):
    monkeypatch.setattr(*HEAVIER_ITEMS)
    assert [identity.proved for identity in algebra.identities()] == [True, False, True]
