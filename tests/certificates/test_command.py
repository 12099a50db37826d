import json

import pytest
from click.testing import CliRunner

from bpd_exact import MDP, PolicySpace, certify, load, save
from bpd_exact.cli.main import main as bpd
from proofs_check.cli.main import main

CHAIN = "chain:n=10,right=0,left=0.5"


@pytest.fixture(autouse=True)
def proof(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    certify(load(CHAIN), [10], "proof.jsonl")


def run(*arguments):
    return CliRunner().invoke(main, ["certificate", *arguments], catch_exceptions=False)


def test_text_says_whether_the_model_was_confirmed():
    counts = "tau 10: below 511, equal 512, above 1; BPD 1023/1024 (exact)\n"
    sizes = "1024 policies, gamma 19/20\n"
    alone = f"Accepted, for the model in the file: {sizes}{counts}"
    assert run("proof.jsonl").stdout == alone
    assert run("proof.jsonl", "--model", CHAIN).stdout == f"Accepted, for {CHAIN}: {sizes}{counts}"


def test_json():
    report = json.loads(run("proof.jsonl", "--json", "--model", CHAIN).stdout)
    assert (report["model"], report["policies"], report["repairs"]) == (CHAIN, "1024", [])
    assert report["results"] == [
        {"tau": "10", "below": "511", "equal": "512", "above": "1", "undecided": "0"}
        | {"bpd": "1023/1024", "bpd_bounds": ["1023/1024"] * 2, "method": "certificate"}
    ]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ([CHAIN, "--gamma", "0.9"], "its gamma is 19/20, not 9/10"),
        ([CHAIN, "--start", load(CHAIN).states[1]], "the start differs"),
        ([CHAIN, "--cost"], "every reward is negated; drop --cost"),
        ([CHAIN.replace("10", "11")], "only one of the two has state"),
        ([CHAIN.replace("0.5", "0.6")], "the outcomes of state"),
    ],
)
def test_another_model_is_rejected(options, reason):
    result = run("proof.jsonl", "--json", "--model", *options)
    assert result.exit_code == 1
    assert reason in result.stderr
    assert json.loads(result.stdout)["accepted"] is False


def test_order_does_not_matter_but_an_extra_action_does():
    mdp = load(CHAIN)
    rows = list(mdp.transitions())[::-1]
    for extra, status in ([], 0), ([(mdp.states[0], "new", mdp.states[0], 1, 0)], 1):
        save(MDP(rows + extra, gamma=mdp.gamma, start=mdp.start), "model.json")
        assert run("proof.jsonl", "--model", "model.json").exit_code == status


def test_costs_are_shown_as_costs():
    certify(load(CHAIN).negated(), [-10], "costs.jsonl", cost=True)
    sides = "cost tau 10: below 1 (cost more), equal 512, above 511 (cost less)"
    assert sides in run("costs.jsonl", "--model", CHAIN, "--cost").stdout
    assert sides in run("costs.jsonl").stdout
    report = json.loads(run("costs.jsonl", "--json").stdout)
    assert (report["cost"], report["results"][0]["tau"]) == (True, "10")
    assert "add --cost" in run("costs.jsonl", "--model", CHAIN).stderr


def test_a_proof_about_costs_is_not_confirmed_for_equal_rewards():
    certify(load(CHAIN), [10], "costs.jsonl", cost=True)
    result = run("costs.jsonl", "--model", CHAIN)
    assert result.exit_code == 1 and "it is about costs" in result.stderr
    certify(load(CHAIN).negated(), [-10], "unmarked.jsonl")
    assert "cost tau 10" in run("unmarked.jsonl", "--model", CHAIN, "--cost").stdout


def test_a_confirmed_report_describes_the_given_model_whatever_the_file_states(tmp_path):
    path, repair = tmp_path / "proof.jsonl", {"rule": "é", "entries": 7, "largest_change": "0"}
    certify(load(CHAIN, reach="s9"), [0], path)
    path.write_text(path.read_text().replace('"repairs": []', f'"repairs": {json.dumps([repair])}'))
    assert "Repair stated, not proved: '\\xe9', 7 entries" in run("proof.jsonl").stdout
    report = json.loads(run("proof.jsonl", "--json", "--model", CHAIN, "--reach", "s9").stdout)
    assert (report["reach"], report["repairs"]) == ("s9", [])


SPACE = "--reach s2 --prior right=2 --noise 1/10 --horizon 2 --timed"


def test_a_space_is_recorded_shown_and_confirmed():
    arguments = f"count chain:n=3 {SPACE} --tau 1/2 --certificate proof.jsonl"
    assert CliRunner().invoke(bpd, arguments).exit_code == 0
    shown = run("proof.jsonl").stdout
    for words in "probabilities, under the prior", "probability 1/10", "2 steps", "above 4/9; BPD":
        assert words in shown
    report = json.loads(run("proof.jsonl", "--json").stdout)
    assert report["proved_space"]["prior"]["s0"] == {"left": "1", "right": "2"}
    assert (report["policies"], report["results"][0]["bpd"]) == ("64", "5/9")
    for old, new, status, reason in [
        ("right=2", "right=4,left=2", 0, ""),
        ("right=2", "right=3", 1, "its --prior differs"),
        ("--prior right=2", "", 1, "its --prior differs"),
        ("1/10", "0", 1, "its --noise is 1/10, not 0"),
        ("--horizon 2", "--horizon 3", 1, "it needs --horizon 2 --timed"),
        ("--timed", "", 2, "does not work with a horizon"),
    ]:
        result = run("proof.jsonl", "--model", "chain:n=3", *SPACE.replace(old, new).split())
        assert result.exit_code == status and reason in result.stderr
    assert "need --model" in run("proof.jsonl", "--noise", "1/10").stderr


def test_a_final_reward_that_the_model_lacks_is_noticed():
    options = ["--horizon", "2", "--timed"]
    certify(PolicySpace(load("chain:n=3", reach="s2"), horizon=2, timed=True), [0], "proof.jsonl")
    save(load("chain:n=3", reach="s2"), "plain.json")
    assert "final rewards" in run("proof.jsonl", "--model", "plain.json", *options).stderr


@pytest.mark.slow
def test_a_limit_gives_status_3_and_no_verdict():
    certify(load("four-rooms"), ["0.1887"], "proof.jsonl")
    stopped = run("proof.jsonl", "--memory-limit", "0.01", "--json")
    assert stopped.exit_code == 3 and json.loads(stopped.stdout)["accepted"] is None
    stopped = run("proof.jsonl", "--time-limit", "1e-9", "--json")
    assert stopped.exit_code == 3 and "--time-limit" in json.loads(stopped.stdout)["reason"]
    assert run("proof.jsonl", "--time-limit", "600").exit_code == 0


def test_exit_status(tmp_path):
    (tmp_path / "empty").touch()
    assert run("empty").exit_code == 1
    assert run("absent").exit_code == 2
    assert "need --model" in run("proof.jsonl", "--gamma", "0.5").stderr
