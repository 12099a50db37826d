import csv
import json
import math
import shlex
import subprocess
import time
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.comparing import measuring
from bpd_exact.runtime.deadline import current
from tests.latex import has_packages

NEEDLE = "chain:n={},right=0,left=0"  # Only going right everywhere pays, so GPD is 2^-n.
SAMPLE = bpd.Estimate(
    tau=Fraction(0),
    gpd=Fraction(3, 1000),
    gpd_interval=(Fraction(2, 1000), Fraction(4, 1000)),
    confidence=Fraction(19, 20),
    guaranteed=True,
    method="additive",
    seed=0,
    samples=9,
)
# What the count of a chain with so many states is made to give.
UNDECIDED = {
    2: None,
    3: SAMPLE,
    4: replace(SAMPLE, gpd=Fraction(1, 400), guaranteed=False),
    5: replace(SAMPLE, gpd=Fraction(7, 2000), guaranteed=False, trusted=False),
    6: replace(SAMPLE, gpd=Fraction(0), gpd_interval=(Fraction(0), Fraction(1, 100))),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def undecided(monkeypatch):
    def count_many(space, taus, estimate, **work):
        assert estimate
        return [bpd.Count(taus[0], 1, 0, 0, 1, estimate=UNDECIDED[space.mdp.size])]

    monkeypatch.setattr(measuring, "count_many", count_many)
    return " ".join(f"chain:n={size}" for size in UNDECIDED)


def run(line):
    return CliRunner().invoke(main, ["compare", *shlex.split(line)], catch_exceptions=False)


def rows(result, *keys):
    return [tuple(row.get(key) for key in keys) for row in json.loads(result.stdout)["rows"]]


def test_hardest_first_within_each_threshold():
    short, long = NEEDLE.format(2), NEEDLE.format(3)
    result = run(f"{short} {long} --gamma 1/2 --tau range:0.5 --tau -1 --json")
    assert result.exit_code == 0
    assert rows(result, "model", "asked", "tau", "gpd") == [
        (long, "range:0.5", "1/4", "1/8"),
        (short, "range:0.5", "1/2", "1/4"),
        (short, "-1", "-1", "1"),
        (long, "-1", "-1", "1"),
    ]
    assert json.loads(result.stdout)["rows"][0] == {
        "model": long,
        "states": 3,
        "gamma": "1/2",
        "cost": False,
        "asked": "range:0.5",
        "tau": "1/4",
        "kind": "exact",
        "gpd": "1/8",
        "gpd_interval": ["1/8", "1/8"],
        "log10_gpd": pytest.approx(-math.log10(8)),
        "diameter": "2",
        "action_gap": bpd.exact_text(bpd.action_gap(bpd.load(long, gamma="1/2"))),
    }


def test_spaces_labels_and_costs():
    line = f"{NEEDLE.format(2)} --space '' --space '--prior right=3' --tau best+0.1 --cost --json"
    assert rows(run(line), "model", "cost", "tau", "gpd") == [
        (f"{NEEDLE.format(2)} --prior right=3", True, "1/10", "7/16"),
        (NEEDLE.format(2), True, "1/10", "3/4"),
    ]
    assert rows(run(f"{line} --label a --label b"), "model") == [("b",), ("a",)]


def test_each_kind_of_answer_and_a_bound_is_no_point(undecided):
    result = run(f"{undecided} --tau 0 --json")
    assert result.exit_code == 0
    assert rows(result, "kind", "gpd", "gpd_interval", "confidence") == [
        ("estimate", "0.0025", ["0.002", "0.004"], "19/20"),
        ("guaranteed", "0.003", ["0.002", "0.004"], "19/20"),
        ("untrusted", "0.0035", ["0.002", "0.004"], "19/20"),
        ("guaranteed", None, ["0", "0.01"], "19/20"),
        ("bounds", None, ["0", "1/2"], None),
    ]
    assert rows(result, "log10_gpd")[3:] == [(None,), (None,)]
    text = run(f"{undecided} --tau 0 --csv t.csv --plot t.svg").stdout
    assert "~0.0035 [0.002, 0.004]" in text
    assert "not to be trusted" in text and "not to be trusted" in Path("t.svg").read_text()
    table = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert [(row["gpd"], row["gpd_high"]) for row in table[2:]] == [
        ("0.0035", "0.004"),
        ("", "0.01"),
        ("", "1/2"),
    ]


def test_a_model_that_fails_comes_last_and_the_others_go_on():
    Path("loop.csv").write_text("state,action,next,probability,reward\n1,a,1,1,1\n1,b,2,1,0\n")
    Path("fine.csv").write_text("state,action,next,probability,reward\n1,a,2,1,1\n1,b,2,1,0\n")
    result = run("none.json loop.csv fine.csv --gamma 1 --start 1 --tau range:0.9 --json")
    assert result.exit_code == 2
    fine, missing, endless = rows(result, "model", "kind", "error")
    assert fine == ("fine.csv", "exact", None)
    assert missing[:2] == ("none.json", "error") and "No such file" in missing[2]
    assert endless[:2] == ("loop.csv", "error") and "the best value is inf" in endless[2]
    assert "Error: none.json: No such file" in result.stderr


def test_a_mistyped_threshold_is_refused_before_any_work():
    result = run("chain --tau 0 --tau rnage:0.9")
    assert (result.exit_code, result.stdout, "Working" in result.stderr) == (2, "", False)


def test_reading_counts_against_a_row_and_spares_the_next(monkeypatch):
    def slow_or_not(name, options):
        return time.sleep(600) if name == "slow" else bpd.chain(2)

    monkeypatch.setattr("bpd_exact.cli.models.read_model", slow_or_not)
    result = run("slow quick --tau 1 --each 0.3 --json")
    assert result.exit_code == 2
    quick, slow = rows(result, "model", "error")
    assert (quick[0], slow) == ("quick", ("slow", "it was not read within 0.3 s; raise --each"))


def test_ctrl_c_keeps_the_rows_so_far(monkeypatch):
    def count_many(space, taus, **work):
        current().stop("Ctrl-C")
        raise bpd.Interrupted((bpd.Count(taus[0], 1, 0, 1, 2),))

    monkeypatch.setattr(measuring, "count_many", count_many)
    result = run("chain:n=2 chain:n=3 --tau 0 --csv t.csv --json")
    assert (result.exit_code, rows(result, "gpd_interval")) == (3, [(["1/4", "3/4"],)])
    assert "with 1 of 2 rows" in result.stderr and "bounds" in Path("t.csv").read_text()


def test_names_stay_text_in_every_file(undecided):
    labels = " ".join(f"--label '={i} 50% $x_& <b>'" for i in UNDECIDED)
    run(f"{undecided} {labels} --tau 0 --csv t.csv --latex t.tex --plot t.png")
    assert Path("t.csv").read_text().splitlines()[1].startswith("'=4 50%")
    assert r"=4 50\% \$x\_\& \textless{}b" in Path("t.tex").read_text()
    assert "<b>" not in bpd.compare({"<b>": bpd.chain(2)}, 0)._repr_html_()


@pytest.mark.slow
@pytest.mark.skipif(not has_packages(["booktabs"]), reason="needs TeX with booktabs")
def test_the_latex_compiles(undecided):
    run(f"{undecided} 'no_such$.json' --tau range:90% --tau -1e-9 --latex table.tex")
    preamble = r"\documentclass{article}\usepackage{booktabs}"
    Path("all.tex").write_text(preamble + r"\begin{document}\input{table}\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout


def test_the_library_gives_the_same():
    models = {name: bpd.load(name) for name in map(NEEDLE.format, (2, 3))}
    ranked = bpd.compare(models, ["range:0.9", 0.5])
    command = run(f"{' '.join(models)} --tau range:0.9 --tau 1/2 --json")
    assert json.loads(json.dumps(ranked.rows(), default=str)) == json.loads(command.stdout)["rows"]
    assert repr(ranked) == run(f"{' '.join(models)} --tau range:0.9 --tau 1/2").stdout.rstrip()
    with pytest.raises(bpd.BPDError, match="mapping from names to models"):
        bpd.compare(list(models.values()), 0)
