"""Each checker reaches its verdict by search, and each that should hold can fail."""

import dataclasses
from fractions import Fraction

import pytest
import sympy
from hypothesis.internal.conjecture import engine

import bpd_exact as bpd
from proofs_check import PAPER_CLAIMS, Case, algebra, check_claims, replay, report_files
from proofs_check.claims import additive, density, hardness, optimal, sampling, telescoping
from proofs_check.strategies import FEATURES

HELD = [id for id, claim in PAPER_CLAIMS.items() if claim.expected == "held"]
REFUTED = [id for id in PAPER_CLAIMS if id not in HELD]


def test_no_claim_is_missing():
    assert (len(HELD), len(REFUTED)) == (20, 10)


@pytest.mark.parametrize("id", HELD)
def test_true_claims_hold(id):
    (finding,) = check_claims([id], examples=15).findings
    assert (finding.verdict, finding.notes) == ("held", [])


@pytest.mark.parametrize("id", REFUTED)
def test_false_claims_shrink_and_replay_by_enumeration(id, tmp_path, monkeypatch):
    campaign = check_claims([id], seed=1)
    witness = campaign.findings[0].counterexample
    assert len(witness.trial.case.mdp.states) <= 3
    (path := tmp_path / "saved.json").write_text(
        report_files(campaign)[f"counterexamples/{id}.json"]
    )
    monkeypatch.setattr("proofs_check.case.count", None)
    monkeypatch.setattr(bpd.Ladder, "size", None)
    assert replay(path).failure == witness.comparison


def test_cases_are_awkward_in_every_way_and_reach_the_bound():
    (finding,) = check_claims(["lemma3-general"], examples=100).findings
    assert all(finding.features[feature] for feature in FEATURES)
    assert finding.tightest.comparison.slack == 0


def test_only_vacuous_cases_leave_a_claim_untested():
    (finding,) = check_claims(["lemma3"], on=[Case(bpd.random_mdp(2, 3), 0)]).findings
    assert (finding.verdict, finding.examples, finding.vacuous) == ("untested", 1, 1)


def altered(owner, name, change):
    """A fault that passes a function's result through ``change``."""
    true = getattr(owner, name)
    return owner, name, lambda *arguments, **options: change(true(*arguments, **options))


def misled(owner, name, **forced):
    """A fault that overrides some of a function's options."""
    true = getattr(owner, name)
    return owner, name, lambda *arguments, **options: true(*arguments, **options | forced)


def swapped(count):
    return dataclasses.replace(count, below=count.above, above=count.below)


def ties_are_good(count):
    return dataclasses.replace(count, equal=0, above=count.above + count.equal)


def plan_with(**sizes):
    return altered(sampling, "sampling_plan", lambda plan: dataclasses.replace(plan, **sizes))


def ladder_with(**options):
    return misled(bpd.Ladder, "__init__", **options)


def mirrored(estimate):
    return dataclasses.replace(estimate, gpd=1 - estimate.gpd)


def worst_of_the_sample(mdp, tau, **options):
    return bpd.policy_sampling(mdp.negated(), -tau, **options)


FAULTS = [
    ("norm-deterministic", altered(density, "environmental_norm_squared", lambda x: x + 1)),
    ("prop1-bounds", altered(Case, "count", ties_are_good)),
    ("prop1-bounds", (density, "worst_completion", bpd.best_completion)),
    ("prop1-rationals", altered(Case, "count", swapped)),
    ("prop1-monotone", altered(Case, "count", swapped)),
    ("prop2-repaired", plan_with(policies=1)),
    ("prop2-repaired", plan_with(episodes=1)),
    ("prop2-repaired", plan_with(horizon=1)),
    ("prop2-repaired", (sampling, "policy_sampling", worst_of_the_sample)),
    ("eq6", (optimal, "count_optimal_policies", lambda m: bpd.count_optimal_policies(m.negated()))),
    (
        "thm1-reduction",
        altered(bpd.SubsetSumReduction, "thresholds", lambda ts: (ts[0] - 1, ts[1])),
    ),
    ("thm1-reduction", altered(bpd.SubsetSumReduction, "subset", lambda items: items[1:])),
    ("thm1-partition", altered(Case, "count", ties_are_good)),
    ("cover-reduction", altered(bpd.CoverReduction, "least_cover", lambda size: size + 1)),
    ("cover-reduction", altered(hardness.Case, "count", swapped)),
    ("prop3-repaired", altered(additive, "estimate", mirrored)),
    ("prop3-repaired", misled(additive, "estimate", epsilon="1/2")),
    ("def4-completion", (telescoping, "best_completion", bpd.worst_completion)),
    ("lemma1", ladder_with(completion="worst")),
    ("lemma2", ladder_with(compare="<=")),
    ("lemma3", ladder_with(completion="worst")),
    ("lemma3-injection", ladder_with(compare="<")),
    ("lemma3-general", ladder_with(completion="worst")),
    ("lemmas-strict", ladder_with(compare=">=")),
    ("lemmas-bad-side", ladder_with(completion="best")),
    ("thm2-telescoping", ladder_with(compare=">")),
    ("thm2-repaired", (bpd.Ladder, "contains", lambda *_: True)),  # The printed estimator.
]


def test_every_true_claim_has_a_fault():
    assert {id for id, _ in FAULTS} == set(HELD)


@pytest.mark.parametrize(("id", "fault"), FAULTS)
def test_a_planted_fault_is_found(id, fault, monkeypatch):
    monkeypatch.setattr(*fault)
    monkeypatch.setattr(engine, "MAX_SHRINKS", 1)
    campaign = check_claims([id])
    assert (campaign.findings[0].verdict, campaign.passed) == ("refuted", False)


def test_sets_too_large_to_enumerate_are_sampled(monkeypatch):
    def verdict():
        return check_claims(["lemma2"], on=[Case(bpd.chain(16), 0)]).findings[0].verdict

    assert verdict() == "held"
    monkeypatch.setattr(*ladder_with(compare="<="))
    assert verdict() == "refuted"


def test_algebra_is_proved_and_can_fail(monkeypatch):
    assert [identity.proved for identity in algebra.identities()] == [True] * 3
    monkeypatch.setattr(algebra, "bound", lambda _: [sympy.log(sympy.Symbol("x"))])
    assert not algebra.identities()[0].proved


def test_the_chain_is_the_one_whose_closed_form_is_proved():
    g, right, left = Fraction(19, 20), Fraction(-1, 5), Fraction(1, 20)
    loops = [(0, left / (1 - g)), (4, 1 / (1 - g))]
    loops += [(d, (right + g * left) / (1 - g * g)) for d in range(4)]
    closed = {right * (1 - g**d) / (1 - g) + g**d * loop for d, loop in loops}
    assert closed == {v for _, v in bpd.enumerate_policies(bpd.chain(5, right=right, left=left))}
