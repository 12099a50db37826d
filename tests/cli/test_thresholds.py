import json

import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli.main import main

# Worth 1, 2, 4 and 11, so uniformly 9/2.
ARMS = "state,action,next,probability,reward\n" + "".join(
    f"s,arm{reward},end,1,{reward}\n" for reward in (1, 2, 4, 11)
)
READ = "arms.csv --gamma 1 --start s"


@pytest.fixture(autouse=True)
def arms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arms.csv").write_text(ARMS)
    return bpd.load("arms.csv", gamma=1, start="s")


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def document(line):
    result = run(f"{line} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("text", "cost", "tau", "gpd"),
    [
        ("best-7", "", "4", "1/4"),
        ("best-7.5", "", "7/2", "1/2"),
        ("worst+1/2", "", "3/2", "3/4"),
        ("uniform-1e-1", "", "22/5", "1/4"),
        ("range:0.9", "", "10", "1/4"),
        ("range:10%", "", "2", "1/2"),
        ("best+1", "--cost", "2", "1/4"),
        ("worst-1", "--cost", "10", "3/4"),
        ("range:0.7", "--cost", "4", "1/2"),
    ],
)
def test_what_a_text_stands_for(text, cost, tau, gpd):
    (result,) = document(f"count {READ} --tau {text} {cost}")["results"]
    assert (result["tau"], result["gpd"]) == (tau, gpd)


@pytest.mark.parametrize(
    "command", ["explain", "policies --sample 1", "estimate --method additive --samples 9"]
)
def test_every_command_takes_them(command):
    assert document(f"{command} {READ} --tau range:0.9")["tau"] == "10"


def test_a_curve_takes_them_as_its_range():
    assert document(f"curve {READ} --range worst-1 range:1/2")["range"] == ["0", "6"]
    assert document(f"curve {READ} --range worst uniform --cost")["range"] == ["9/2", "11"]


def test_the_library_takes_them(arms):
    text = "range:0.9"
    results = [
        bpd.count(arms, text),
        *bpd.count_many(arms, [text]),
        bpd.estimate(arms, text, method="additive", samples=9),
        *bpd.estimate_many(arms, [text], samples=9),
        bpd.explain(arms, text).count,
        *bpd.certify(arms, text, "proof.jsonl"),
        *bpd.curve(arms, [text]).results,
    ]
    assert [result.tau for result in results] == [10] * 7
    assert bpd.sample_policies(arms, text, 1)[0].value == 11
    assert bpd.count(bpd.PolicySpace(arms, prior={"arm11": 0}), "best - 1").tau == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"count {READ} --tau bets", "may also be best, worst, uniform, best-0.1"),
        (f"count {READ} --tau best-10%", "as in range:0.9"),
        (f"count {READ} --tau best-", "not a finite number"),
        (f"count {READ} --tau range:", "not a finite number"),
        (f"sweep {READ} --tau range:0.9", "depends on gamma"),
    ],
)
def test_refusals(line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("text", ["best-1", "range:0", "range:1/2"])
def test_an_infinite_value_is_refused(text):
    endless = bpd.MDP([("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 3)], gamma=1, start="s")
    with pytest.raises(bpd.BPDError, match="the best value is inf"):
        bpd.count(endless, text)


def test_working_out_tau_keeps_to_the_time_limit(arms):
    with pytest.raises(bpd.LimitExceeded, match="give a number for tau"):
        bpd.count(arms, "best", time_limit=1e-9)


def test_an_exact_count_gives_gpd_and_the_logarithm_of_a_small_one():
    assert "  GPD 1/4 (exact), about 0.25\n" in run(f"count {READ} --tau 4").stdout
    rare = "count chain:n=10,right=0,left=0 --tau 0"
    assert "GPD 1/1024 (exact), about 0.000976562; log10 -3.010" in run(rare).stdout
    assert document(rare)["results"][0]["log10_gpd"] == pytest.approx(-3.0103)


@pytest.mark.parametrize("command", ["explain", "sweep", "estimate --method additive --samples 9"])
def test_each_tau_is_answered_and_the_last_keeps_its_keys(command):
    one, three = (document(f"{command} {READ} --tau {tau}") for tau in (1, 3))
    both = document(f"{command} {READ} --tau 1 --tau 3")
    results = both.pop("results")
    assert both == three
    for result, alone in zip(results, [one, three], strict=True):
        assert result.items() <= alone.items()
    assert document(f"{command} {READ} --tau 3 --tau 6/2") == three
    text = " ".join(run(f"{command} {READ} --tau 1 --tau 3").stdout.split())
    assert "tau 1" in text and "tau 3" in text


def test_a_tau_with_nothing_to_explain_loses_no_other_answer():
    result = run(f"explain {READ} --tau best --tau 4 --json")
    assert (result.exit_code, json.loads(result.stdout)["gpd"]) == (2, "1/4")
    assert "tau 11: no policy is good" in result.stderr
    assert "give one --tau" in run(f"explain {READ} --tau 1 --tau 2 --plot a.png").stderr
