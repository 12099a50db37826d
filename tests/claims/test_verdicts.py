"""Each checker reaches its verdict by search."""

from fractions import Fraction

import pytest
import sympy

import bpd_exact as bpd
from proofs_check import PAPER_CLAIMS, Case, algebra, check_claims, replay, report_files
from proofs_check.strategies import FEATURES
from tests.effort import cases

HELD = [id for id, claim in PAPER_CLAIMS.items() if claim.expected == "held"]
REFUTED = [id for id in PAPER_CLAIMS if id not in HELD]


def test_no_claim_is_missing():
    assert (len(HELD), len(REFUTED)) == (21, 11)


@pytest.mark.parametrize("id", HELD)
def test_true_claims_hold(id):
    (finding,) = check_claims([id], examples=max(cases(15), 8), stages=["random"]).findings
    assert (finding.verdict, finding.notes, finding.error) == ("held", [], None)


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
    (finding,) = check_claims(["lemma3-general"], examples=100, stages=["random"]).findings
    assert all(finding.features[feature] for feature in FEATURES)
    assert finding.tightest.comparison.slack == 0


def test_only_vacuous_cases_leave_a_claim_untested():
    (finding,) = check_claims(["lemma3"], on=[Case(bpd.random_mdp(2, 3), 0)]).findings
    assert (finding.verdict, finding.examples, finding.vacuous) == ("untested", 1, 1)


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
