import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from proofs_check.cli import claims
from proofs_check.cli.main import main

SAVED = Path(__file__).parents[1] / "saved" / "counterexample-1.json"
PLUGIN = '''\
from proofs_check import Comparison, claim

@claim("half-good")
def half_good(case):
    """If any policy is good, half are."""
    count = case.count()
    if count.above:
        yield Comparison("twice the good", 2 * count.above, ">=", "all", count.policies)
'''


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plugin.py").write_text(PLUGIN)


def run(line, *more):
    return CliRunner().invoke(main, [*line.split(), *map(str, more)])


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*.*")}


def test_json_names_a_counterexample_that_replays():
    result = run(
        "claims lemma3 gpd-ties --stage random --examples 9 --seed 4 --jobs 1 --json --report out"
    )
    document = json.loads(result.stdout)
    held, refuted = document["claims"]
    assert (result.exit_code, document["seed"]) == (0, 4)
    assert (held["verdict"], held["examples"], held["counterexample"]) == ("held", 9, None)
    assert (refuted["verdict"], refuted["expected"]) == ("refuted", "refuted")
    assert "Refuted: claimed the share" in run("replay", refuted["counterexample"]).stdout


def test_a_missed_refutation_fails_on_random_models_only():
    assert run("claims lemma3-many-actions --examples 1 --stage random").exit_code == 1
    assert run("claims lemma3-many-actions --model chain:n=3").exit_code == 0


def test_a_model_gets_its_ladder_in_the_order_asked():
    line = "claims lemma3 --model chain:n=3 --tau best --first s2"
    (ladder,) = json.loads(run(line, "--json").stdout)["ladders"]
    assert (ladder["order"], ladder["sizes"]) == (["s2", "s0", "s1"], ["8", "4", "2", "1"])
    assert "1  s2     4    1/2" in run(line).stdout


def test_a_models_name_cannot_drive_the_terminal():
    Path("a\x1b[2J.maze").write_text("SG")
    assert "\x1b" not in run("claims lemma1 --model", "a\x1b[2J.maze").stdout.split("maze")[0]


def test_every_applicable_claim_runs_on_a_model():
    result = run("claims --model chain:n=3,right=0 --examples 2 --json")
    verdicts = {each["id"]: each["verdict"] for each in json.loads(result.stdout)["claims"]}
    assert result.exit_code == 0
    assert (verdicts["lemma3"], verdicts["thm2-estimator"]) == ("held", "refuted")
    assert "thm1-reduction" not in verdicts


def test_a_ladder_past_the_default_limit_is_reported(monkeypatch):
    (limit,) = (each for each in claims.command.params if each.name == "time_limit")
    monkeypatch.setattr(limit, "default", 0.01)
    result = run("claims lemma3 --model random:states=30 --tau 5")
    assert result.exit_code == 0
    assert "Not counted: the ladder ran out of time" in result.stdout
    assert "1 untested" in result.stdout


def test_a_false_conjecture_shrinks_to_the_least_model():
    result = run("claims --plugin plugin.py --report out")
    assert result.exit_code == 1
    assert "but found 2 against 3" in result.stdout
    assert result.stdout.count("to s0 paying") == result.stdout.count("paying") == 3
    assert run("replay out/counterexamples/half-good.json --plugin plugin.py").exit_code == 0
    assert "--plugin" in run("replay out/counterexamples/half-good.json").stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("case.count()", "1 / 0", "plugin.py, line 6: ZeroDivisionError"),
        ("if count.above:", "if", "SyntaxError"),
        ("2 * count.above", "0.5", "line 8: BPDError: twice the good is 0.5"),
        ("yield Comparison", "return True or Comparison", "must yield Comparison"),
        ('@claim("half-good")', "", "defines no claim"),
        ("half-good", "lemma3", "two claims have the id lemma3"),
        ("half-good", "../x", "small letters"),
    ],
)
def test_a_broken_plugin_is_bad_input(old, new, message):
    Path("plugin.py").write_text(PLUGIN.replace(old, new))
    result = run("claims --plugin plugin.py --examples 20")
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("claims lemma9", "no claim has the id 'lemma9'"),
        ("claims --tau 1", "--tau needs --model"),
        ("claims --gamma 1", "--gamma needs --model"),
        ("claims thm1-reduction --model chain:n=3", "builds its own models"),
        ("claims --model chain:n=3 --first x", "no state 'x'"),
        ("claims --report plugin.py", "is a file"),
        ("claims --model chain:n=3 --scope states=3", "do not apply to a given model"),
        ("claims --stage random --scope states=3", "left out"),
        ("claims --stage scope --examples 3", "left out"),
        ("replay plugin.py", "cannot replay"),
    ],
)
def test_bad_usage_is_named(line, message):
    result = run(line)
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({}, 0),
        ({"comparison": None}, 0),
        ({"tau": "-100"}, 1),
        ({"parameters": {"delta": "99/100"}}, 1),
        ({"parameters": {"delta": "5"}}, 1),
        ({"parameters": {}}, 2),
        ({"parameters": {"delta": [1]}}, 2),
        ({"tau": 0.1}, 2),
        ({"model": None}, 2),
        ({"order": []}, 2),
        ({"format": "bpd-counterexample/2"}, 2),
    ],
)
def test_replay_recomputes_a_file_of_the_first_format(change, status):
    Path("edited.json").write_text(json.dumps(json.loads(SAVED.read_text()) | change))
    result = run("replay edited.json")
    assert result.exit_code == status
    assert result.exception is None or isinstance(result.exception, SystemExit)


@pytest.mark.slow
def test_the_report_is_the_same_wherever_it_is_computed():
    distributed = pytest.importorskip("distributed")
    line = (
        "claims lemma1 thm2-bad-side half-good lemmas-every-set --plugin plugin.py --examples 12 "
        "--stage scope --stage random --stage targeted --scope states=1,actions=4 --report"
    )
    run(line, "here", "--jobs", 1)
    run(line, "pool", "--jobs", 2)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        run(line, "dask", "--scheduler", cluster.scheduler_address)
        own = "claims lemma3 gpd-ties --model chain:n=4 --json"
        assert run(own, "--scheduler", cluster.scheduler_address).stdout == run(own).stdout != ""
    assert Path("counterexamples/thm2-bad-side.json") in contents("here")
    assert contents("here") == contents("pool") == contents("dask")
    assert not Path(".hypothesis").exists()


@pytest.mark.slow
def test_a_refutation_drops_the_rest_of_a_shared_scope():
    program = [sys.executable, "-c", "from proofs_check.cli.main import main; main()"]
    line = "claims gpd-ties --stage scope --scope states=3 --jobs 2"
    done = subprocess.run([*program, *line.split()], capture_output=True, text=True, check=True)
    assert "shrunk from the scope" in done.stdout and "Traceback" not in done.stderr


def test_help_loads_nothing_heavy_and_a_search_leaves_no_litter():
    script = (
        "import sys; from proofs_check.cli.main import main\n"
        "main(['--help'], standalone_mode=False)\n"
        "assert not {'hypothesis', 'numba', 'sympy'} & set(sys.modules)\n"
        "main(['claims', 'lemma1', '--examples', '30', '--stage', 'random'])"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert [path.name for path in Path().iterdir()] == ["plugin.py"]
