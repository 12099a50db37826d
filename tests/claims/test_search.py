"""The stages of the search: what they cover, what they respect, and what they find."""

import json
import runpy
from fractions import Fraction
from itertools import permutations, product
from pathlib import Path

import pytest
from hypothesis import strategies as st

import bpd_exact as bpd
from proofs_check import Case, Comparison, cases, check_claims, claim, mdps, replay, report_files
from proofs_check.families import family_cases
from proofs_check.scope import Scope
from proofs_check.strategies import Limits

ROOT = Path(__file__).parents[2]
CONJECTURES = runpy.run_path(str(ROOT / "benchmarks" / "conjectures.py"))


def tried(strategy, **options):
    """The finding of a claim that always holds, and the cases that it was given."""
    seen = []

    @claim("record", cases=strategy, assuming=lambda case: True)
    def record(case):
        seen.append(case)
        yield Comparison("policies", len(case.values), ">", "none", 1)

    return check_claims([record], **options).findings[0], seen


@pytest.mark.parametrize(("name", "states"), [("as_good_as_random", 4), ("upper_half", 6)])
def test_families_refute_what_random_models_miss(name, states, tmp_path):
    campaign = check_claims([conjecture := CONJECTURES[name]])
    (finding,) = campaign.findings
    assert [stage.stage for stage in finding.stages] == ["families"]
    assert CONJECTURES["states"](finding.counterexample.trial.case) <= states
    (path := tmp_path / "saved.json").write_text(
        report_files(campaign)[f"counterexamples/{conjecture.id}.json"]
    )
    assert replay(path, claims=[conjecture]).failure == finding.counterexample.comparison


@pytest.mark.slow
def test_the_climb_goes_beyond_the_random_models():
    @claim("few-values", cases=cases(max_actions=2))
    def few_values(case):
        yield Comparison("values", len(set(case.values.values())), "<=", "2^4", 16)

    (finding,) = check_claims([few_values], stages=["targeted"]).findings
    assert (finding.verdict, finding.origin) == ("refuted", "the targeted search")


@pytest.mark.parametrize("gamma", ["1/3", 1])
def test_every_stage_keeps_within_the_limits_given(gamma):
    limits = {"max_states": 2, "max_actions": 3, "max_outcomes": 1, "rewards": (3, "7/2")}
    finding, seen = tried(cases(**limits, gammas=[gamma]), examples=12, scope="states=3,outcomes=1")
    assert all(stage.examples and stage.complete for stage in finding.stages)
    assert len(finding.stages) == 4
    for mdp in {case.mdp for case in seen}:
        widths = [len(mdp.actions(state)) for state in mdp.states if mdp.actions(state)]
        assert len(widths) <= 2 and set(widths) <= {2, 3} and mdp.gamma == Fraction(gamma)
        for _, _, after, probability, reward in mdp.transitions():
            free = gamma == 1 and after != "end"
            assert probability == 1 and reward in ([0] if free else [3, Fraction(7, 2)])


def test_a_shrunk_counterexample_keeps_within_the_limits():
    @claim("few", cases=cases(rewards=(5, 7), gammas=["3/4"]))
    def few(case):
        yield Comparison("states", len(case.mdp.states), "<", "three", 3)

    mdp = check_claims([few]).findings[0].counterexample.trial.case.mdp
    assert (len(mdp.states), mdp.gamma) == (3, Fraction(3, 4))
    assert {reward for *_, reward in mdp.transitions()} == {5}


def test_defaults_are_no_hypothesis():
    models = [case.mdp for _, case in family_cases(Limits())]
    assert max(len(mdp.states) for mdp in models) >= 8
    assert Fraction(19, 20) in {mdp.gamma for mdp in models}


@pytest.mark.parametrize(
    "strategy", [cases().filter(lambda case: case.tau > 0), mdps().map(lambda mdp: Case(mdp, 1))]
)
def test_any_other_strategy_gets_only_its_own_cases(strategy):
    finding, seen = tried(strategy, examples=6)
    assert [stage.stage for stage in finding.stages] == ["random", "targeted"]
    assert all(case.tau > 0 for case in seen)


def canonical(states):
    """A deterministic model, whatever its actions and its states other than the first are named."""
    return min(
        tuple(tuple(sorted((order.index(t), r) for t, r in states[s])) for s in order)
        for order in ((0, *rest) for rest in permutations(range(1, len(states))))
    )


def test_the_scope_has_each_model_once():
    expected = set()
    for n in (1, 2, 3):
        actions = list(product(range(n), [0, 1]))
        states = {tuple(sorted(pair)) for pair in product(actions, repeat=2)}
        expected |= set(map(canonical, product(states, repeat=n)))
    scope = Scope.parse("states=3")
    halves = [*scope.tables(0, 5000), *scope.tables(5000, scope.size)]
    found = [canonical([[action[0][:2] for action in s] for s in t.states]) for t in halves]
    assert sorted(found) == sorted(expected)


def test_the_scope_has_every_threshold_and_order_that_it_says():
    finding, seen = tried(cases(), stages=["scope"])
    assert (finding.stages[0].models, len(set(seen))) == (103, finding.examples)
    for mdp in {case.mdp for case in seen}:
        values = sorted({value for _, value in bpd.enumerate_policies(mdp)})
        taus = values + [(values[i] + value) / 2 for i, value in enumerate(values[1:])]
        ours = {(case.tau, case.order) for case in seen if case.mdp == mdp}
        assert ours == set(product(taus, permutations(mdp.states)))


def test_a_stage_that_is_cut_short_claims_no_more_than_its_cases():
    campaign = check_claims(["lemmas-every-set"], examples=45)
    assert [stage.complete for stage in campaign.findings[0].stages] == [False, True, True]
    assert "every set of good policies, for" not in report_files(campaign)["report.md"]


def test_every_set_of_good_policies_is_tried():
    (finding,) = check_claims(["lemmas-every-set"], stages="scope", scope="policies=6").findings
    assert (finding.examples, finding.vacuous) == (4 + 8 + 2 * 16 + 32 + 3 * 64, 8)
    assert finding.stages[0].complete


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ("size=3", "'size' is not one of"),
        ("states=0", "from 1 to 6"),
        ("states=2,states=3", "twice"),
        ("states=5", "the limit is 10,000,000"),
        ("rewards=x", "write numbers"),
        ("rewards=1e999999999", "write numbers"),
        ("gammas=2", "between 0 and 1"),
        ("end=1", "true or false"),
    ],
)
def test_a_bad_scope_is_refused(scope, message):
    with pytest.raises(bpd.BPDError, match=message):
        check_claims(["lemma1"], scope=scope)


@claim("two-models", cases=cases(max_states=1), parameters={"other": mdps(max_states=1)})
def two_models(case, *, other):
    """Neither another model nor the negated one has a better policy."""
    models = {"negated": case.mdp.negated()}
    best = max(Case(mdp, 0).best_value for mdp in [other, models["negated"]])
    yield Comparison("their best", best, "<=", "the best", case.best_value, models=models)


def test_a_claim_about_several_models_shows_and_saves_all(tmp_path):
    campaign = check_claims([two_models])
    witness, files = campaign.findings[0].counterexample, report_files(campaign)
    for i, mdp in enumerate([witness.trial.parameters["other"], witness.trial.case.mdp.negated()]):
        saved = files[f"counterexamples/two-models.{i + 1}.model.json"]
        assert json.loads(saved) == bpd.model_json(mdp)
    for name in ("report.html", "report.md", "counterexamples/two-models.tex"):
        assert "other (gamma" in files[name] and "negated (gamma" in files[name]
    (path := tmp_path / "saved.json").write_text(files["counterexamples/two-models.json"])
    assert replay(path, claims=[two_models]).failure == witness.comparison
    assert replay(ROOT / "tests/saved/counterexample-1-models.json", claims=[two_models]).failure


def test_an_error_is_recorded_and_the_run_goes_on(monkeypatch):
    def disagree(*_):
        raise AssertionError("the levels disagree")

    monkeypatch.setattr(bpd.Ladder, "sizes", disagree)
    for on in (None, [Case(bpd.chain(2), 1)]):
        campaign = check_claims(["lemma2", "gpd-ties"], on=on)
        broken, other = campaign.findings
        assert (broken.verdict, other.verdict, campaign.passed) == ("untested", "refuted", False)
        assert "AssertionError: the levels disagree (on a " in broken.error
        files = report_files(campaign)
        assert json.loads(files["report.json"])["partial"]
        for name in ("report.html", "report.md"):
            assert "This report is partial" in files[name] and "levels disagree" in files[name]


def test_an_error_in_a_strategy_is_recorded():
    finding, _ = tried(st.integers().map(lambda _: 1 / 0))
    assert (finding.verdict, "ZeroDivisionError" in finding.error) == ("untested", True)
