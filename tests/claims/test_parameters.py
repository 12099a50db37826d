"""Parameters that belong to the case's own model, from their draw to their replay."""

import json
import runpy
from fractions import Fraction
from pathlib import Path

import pytest

import bpd_exact as bpd
from proofs_check import (
    Case,
    Comparison,
    cases,
    check_claims,
    claim,
    nearby_models,
    picks,
    policies,
    replay,
    report_files,
    state_functions,
)
from proofs_check.shrinking import _edits
from proofs_check.strategies import Limits
from proofs_check.tables import Table

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests" / "saved" / "counterexample-1-parameters.json"
CLASSICAL = runpy.run_path(str(ROOT / "benchmarks" / "conjectures.py"))["CLASSICAL"]
EVERY_KIND = {
    "pi": policies(),
    "mixed": policies(stochastic=True),
    "f": state_functions([0, "1/3"]),
    "near": nearby_models(),
}
SMALL = {"max_states": 2, "max_actions": 2, "max_outcomes": 2, "rewards": (0, "7/2")}


def recorded(strategy, parameters, **options):
    """The finding of a claim that always holds, and the arguments that it was given."""
    seen = []

    @claim("record", cases=strategy, parameters=parameters, assuming=lambda case: True)
    def record(case, **drawn):
        seen.append((case.mdp, drawn))
        yield Comparison("states", len(case.mdp.states), "<", "many", 100)

    return check_claims([record], **options).findings[0], seen


def pairs(mdp):
    return [(state, action) for state in mdp.states for action in mdp.actions(state)]


@pytest.mark.parametrize("stage", ["families", "scope", "random", "targeted", "given"])
@pytest.mark.parametrize("gamma", ["1/3", 1])
def test_every_stage_draws_values_that_fit_the_model(stage, gamma):
    options = {"stages": [stage], "examples": 15 if stage in ("random", "targeted") else None}
    if stage == "scope":
        options["scope"] = "states=1,end=true,settings=3"
    if stage == "given":
        rows = [("x", "on", "y", 1, 0), ("x", "off", "z", 1, 3.5), ("y", "off", "z", 1, 0)]
        options = {"on": [Case(bpd.MDP(rows, gamma=gamma, start="x"), 0)]}
    finding, seen = recorded(cases(**SMALL, gammas=[gamma]), EVERY_KIND, **options)
    assert (finding.verdict, finding.error) == ("held", None)
    for mdp, drawn in seen:
        pi, mixed, f, near = drawn.values()
        assert pi in Case(mdp, 0).policies
        assert [(s, a) for s in mixed for a in mixed[s]] == pairs(mdp)
        assert all(sum(shares.values()) == 1 for shares in mixed.values())
        assert tuple(f) == mdp.states and set(f.values()) <= {0, Fraction(1, 3)}
        assert (pairs(near), near.gamma, near.start) == (pairs(mdp), mdp.gamma, mdp.start)
        assert all(len(near.outcomes(*pair)) <= 2 for pair in pairs(near))
        for _, _, after, _, reward in near.transitions():
            assert reward in ([0] if gamma == 1 and near.actions(after) else [0, Fraction(7, 2)])
    assert any(drawn["near"] != mdp for mdp, drawn in seen)
    assert any(0 < p < 1 for _, drawn in seen for s in drawn["mixed"].values() for p in s.values())


@pytest.mark.parametrize("changing", ["rewards", "transitions"])
def test_a_nearby_model_changes_only_what_it_may(changing):
    def rewards(mdp):
        return [sum(p * r for _, p, r in mdp.outcomes(*pair)) for pair in pairs(mdp)]

    def transitions(mdp):
        return [transition[:4] for transition in mdp.transitions()]

    kind = nearby_models(rewards=changing == "rewards", transitions=changing == "transitions")
    hidden = cases(rewards=(5, 7)).filter(lambda case: True)
    _, seen = recorded(hidden, {"near": kind}, stages=["random"], examples=20)
    for part in (rewards, transitions):
        changed = any(part(mdp) != part(drawn["near"]) for mdp, drawn in seen)
        assert changed == (part.__name__ == changing)
    assert {r for _, drawn in seen for *_, r in drawn["near"].transitions()} == {5, 7}


def test_picks_follow_their_states_and_actions_through_every_edit():
    rows = [(f"s{s}", f"a{a + 1}", f"s{a}", 1, 10 * s + a) for s in range(3) for a in range(3)]
    mdp = bpd.MDP(rows, gamma="1/2", start="s0")
    holder = claim("holder", parameters={"pi": policies()})(lambda case, pi: [])
    before = holder.trial(Case(mdp, 0), {}, lambda site, options: options[-1])
    smaller = [e for e in _edits(Table.of(mdp).traced(mdp), Limits()) if e.policies < 27]
    assert {edit.policies for edit in smaller} == {9, 18}
    for edit in smaller:
        model = edit.mdp()
        after = holder.trial(Case(model, 0), {}, picks.carried(before.picks, edit.renaming()))
        paid = {model.outcomes(*pair)[0].reward for pair in after.parameters["pi"].items()}
        assert paid >= {2, 12, 22}.intersection(edit.rewards())


@claim(
    "every-kind",
    cases=cases(max_states=3, max_actions=2, max_outcomes=1),
    parameters=EVERY_KIND | {"near": nearby_models(transitions=False)},
)
def every_kind(case, pi, mixed, f, near):
    """No case has all four of these away from the simplest."""
    first = case.policies[0]
    away = [pi != first, any(mixed[s][first[s]] < 1 for s in first), any(f.values())]
    away.append(near != case.mdp)
    pi.clear()  # This must not reach the counterexample.
    yield Comparison("those away", sum(away), "<", "four", 4)


@pytest.mark.parametrize(
    "stage", ["families", "scope", pytest.param("random", marks=pytest.mark.slow)]
)
def test_parameters_shrink_with_the_model_and_replay(stage, tmp_path):
    campaign = check_claims([every_kind], stages=[stage])
    trial, comparison = campaign.findings[0].counterexample
    assert (trial.case.mdp.policies, trial.parameters["pi"]) == (2, {"s0": "a2"})
    assert sum(trial.parameters["f"].values()) == Fraction(1, 3)
    files = report_files(campaign)
    assert "| State | pi | mixed | f |\n|---|---|---|---|\n| s0 | a2 |" in files["report.md"]
    for name in ("report.html", "counterexamples/every-kind.tex"):
        assert "mixed" in files[name] and "near (gamma" in files[name]
    (path := tmp_path / "saved.json").write_text(files["counterexamples/every-kind.json"])
    assert replay(path, claims=[every_kind])[1:3] == (trial, comparison)


def test_parameters_shrink_on_a_given_model():
    @claim("small", parameters={"f": state_functions()})
    def small(case, f):
        yield Comparison("f", max(f.values()), "<=", "zero", 0)

    (finding,) = check_claims([small], on=[Case(bpd.chain(30), 0)]).findings
    assert sorted(finding.counterexample.trial.parameters["f"].values()) == [0] * 29 + [1]


@pytest.mark.slow
def test_the_climb_moves_the_parameters():
    @claim("not-all", cases=cases(max_states=3), parameters={"f": state_functions(range(5))})
    def not_all(case, f):
        misses = sum(abs(f.get(s, 0) - x) for s, x in {"s0": 3, "s1": 1, "s2": 4}.items())
        yield Comparison("one more than the misses", misses + 1, ">", "one", 1)

    (finding,) = check_claims([not_all], stages=["targeted"], examples=60).findings
    assert finding.counterexample and finding.examples > 60 // 3 + 1


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"pi": {"actions": {"s0": "a9"}}},
        {"pi": {"actions": {}}},
        {"pi": 1},
        {"mixed": {"probabilities": {"s0": {"a1": "-1", "a2": "2"}}}},
        {"mixed": {"actions": {"s0": "a2"}}},
        {"f": {"values": {"s0": "7"}}},
        {"near": {"model": bpd.model_json(bpd.chain(2))}},
    ],
)
def test_a_saved_file_replays_unless_a_parameter_is_not_of_its_kind(change, tmp_path):
    document = json.loads(SAVED.read_text())
    document["parameters"] |= change
    (path := tmp_path / "edited.json").write_text(json.dumps(document))
    if change:
        with pytest.raises(bpd.BPDError, match=f"parameter {next(iter(change))} is not one"):
            replay(path, claims=[every_kind])
    else:
        assert replay(path, claims=[every_kind]).failure


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: claim("x", cases=None, parameters={"pi": policies()}), "needs a case"),
        (lambda: claim("x", parameters={"pi": policies}), r"such as policies\(\)"),
        (lambda: state_functions([]), "list of finite numbers"),
        (lambda: state_functions(["inf"]), "list of finite numbers"),
        (lambda: nearby_models(rewards=False, transitions=False), "or both"),
    ],
)
def test_misuse_is_named(make, message):
    with pytest.raises(bpd.BPDError, match=message):
        make()


def test_a_case_lists_its_policies_in_the_order_of_its_values():
    case = Case(bpd.load("gambler:goal=4"), 0)
    case = case.at(0, order=case.order[::-1])
    assert case.policies == [case.policy(key) for key in case.values]
    assert [bpd.value(case.mdp, policy) for policy in case.policies] == [*case.values.values()]


@pytest.mark.parametrize("true", CLASSICAL, ids=lambda true: true.id)
def test_a_classical_result_holds_on_random_models(true):
    (finding,) = check_claims([true], stages=["random"], examples=12).findings
    assert (finding.verdict, finding.vacuous) == ("held", 0)
