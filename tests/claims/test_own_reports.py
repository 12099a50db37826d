"""A report on a user's claims is about those claims."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import strategies as st

import bpd_exact as bpd
from proofs_check import Case, Comparison, check_claims, claim, load_plugin, policies, report_files
from proofs_check.cli.main import main
from proofs_check.reports import formulas
from tests.latex import compile_if_possible

PLUGIN = Path(__file__).parents[2] / "benchmarks" / "conjectures.py"
READ = ("report.html", "report.md", "counterexamples/mine.tex")
NAMES = [r"$\input{x}$", "<script>s_1</script>"]
STATEMENT = r"If $\gamma < 1$, then $\|V^{\pi}\|_\infty \le \frac{1}{1-π}$: 5% of \$1 <b>."


def refuted_by(number):
    @claim("mine")
    def mine(case):
        found = number(case)
        if len(case.mdp.states) > 1:
            yield Comparison("it", found, "<", "itself", found)

    return mine


@pytest.mark.parametrize(
    ("number", "used"),
    [
        (lambda case: case.best_value + len(case.policies), set()),
        (lambda case: case.count(max(case.values.values())).above, set()),
        (lambda case: case.at(5).density(), set()),
        (lambda case: case.density(), {"tau"}),
        (lambda case: len(case.order), {"order"}),
        (lambda case: case.sizes()[0], {"tau", "order"}),
        (lambda case: case.sizes(fast=True)[0], {"tau", "order"}),
    ],
)
def test_only_a_tau_or_an_order_that_was_used_is_shown(number, used):
    files = report_files(check_claims([refuted_by(number)], stages=["scope"]))
    for name in READ:
        assert set(re.findall(r"(?<![\w-])(tau|order)\b", files[name])) == used
        assert not re.search("bad-policy|the paper", files[name], re.IGNORECASE)


def test_an_order_that_matters_through_the_keys_is_shown():
    mine = refuted_by(lambda case: case.values["left", "right"])
    given = Case(bpd.chain(2), 0, order=["s1", "s0"])
    assert "order s1, s0" in report_files(check_claims([mine], on=[given]))["report.md"]


@pytest.mark.parametrize("where", ["search", "model"])
def test_a_claim_that_held_says_nothing_of_what_it_never_used(where):
    @claim("mine")
    def mine(case):
        yield Comparison("worst", case.worst_value, "<=", "best", case.best_value)

    options = {"stages": ["scope", "random"], "scope": "states=1", "examples": 5}
    if where == "model":
        options = {"on": [Case(bpd.chain(2), 0)]}
    page = report_files(check_claims([mine], **options))["report.md"]
    assert not re.search(r"\b(tau|order|threshold|midpoint|N\\_i)", page)


def test_the_papers_claims_still_cite_it():
    files = report_files(check_claims(["gpd-ties", refuted_by(lambda case: 0)]))
    assert all("Bad-Policy Density" in files[name] for name in READ[:2])


@pytest.fixture(scope="module")
def files():
    def mine(case, pi):
        yield Comparison(f"V({NAMES[0]}) + V({NAMES[1]})", 1, "<=", "gamma^2", 0)

    mine.__doc__ = STATEMENT
    rows = [(s, a, s, 1, 0) for s in NAMES for a in NAMES]
    case = Case(bpd.MDP(rows, gamma="1/2", start=NAMES[0]), 0)
    mine = claim("mine", parameters={"pi": policies()})(mine)
    return report_files(check_claims([mine], on=[case]), title="<i>Lemma</i> 4 & more")


def test_mathematics_is_kept_in_latex_and_names_are_text(files, tmp_path):
    snippet = files["counterexamples/mine.tex"]
    assert r"$\gamma < 1$, then $\|V^{\pi}\|_\infty \le \frac{1}{1-\pi }$: 5\% of \$1" in snippet
    assert r"\input" not in snippet and r"\textsubscript" not in snippet
    compile_if_possible(snippet, ["longtable", "tikz"], tmp_path)


def test_html_and_markdown_stay_safe(files):
    tags, text, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = text.append
    parser.feed(files["report.html"])
    assert not tags & {"script", "b", "i"}
    assert {*NAMES, "<i>Lemma</i> 4 & more"} <= set(text)
    assert "‖V<sup>π</sup>‖<sub>∞</sub> ≤" in files["report.html"]
    assert r"$\gamma \lt  1$" in files["report.md"]
    assert not re.search(r"(?<!\\)<[a-z]", files["report.md"])


@pytest.mark.parametrize(
    "formula", [r"$\text{<img src=x>}$", r"$\href{<img>}{x}$", "$<img>^$", "${<img>$", "$ <img>"]
)
def test_no_formula_makes_a_tag_of_its_own(formula):
    assert "&lt;img" in formulas.html_statement(formula)
    assert not re.search(r"(?<!\\)<img", formulas.markdown_statement(formula))


def test_prices_are_not_mathematics():
    assert formulas.latex_statement("from $5 to $6, or $2x$") == r"from \$5 to \$6, or $2x$"


@pytest.mark.slow
def test_workers_give_the_same_report_on_parameters():
    mine = [each for each in load_plugin(PLUGIN) if each.id in ("simulation", "visited-states")]
    options = {"stages": ["scope", "targeted"], "scope": "states=1,end=true", "examples": 2}
    here, shared = (report_files(check_claims(mine, jobs=jobs, **options)) for jobs in (1, 2))
    assert here == shared and "with pi, near drawn anew" in here["report.md"]


@pytest.mark.parametrize(("cases", "words"), [(10, "held"), (11, "held (mostly vacuous)")])
def test_held_says_when_over_nine_cases_in_ten_were_vacuous(cases, words):
    @claim("rare", cases=None, parameters={"n": st.integers(1, cases)})
    def rare(n):
        if n == 1:
            yield Comparison("n", n, "==", "one", 1)

    files = report_files(check_claims([rare], stages=["random"]))
    (entry,) = json.loads(files["report.json"])["claims"]
    assert (entry["verdict"], entry["examples"], entry["vacuous"]) == ("held", cases, cases - 1)
    assert entry["mostly_vacuous"] == (cases == 11)
    assert f"## rare: {words}\n" in files["report.md"] and f"| {words} |" in files["report.md"]
    assert files["report.html"].count(f'"verdict held">{words}<') == 2


def test_the_commands_take_a_title_and_show_the_parameters(tmp_path):
    def run(*words):
        return CliRunner().invoke(main, [*map(str, words), "--plugin", str(PLUGIN)])

    line = ["claims", "old-occupancy", "--jobs", 1, "--title", "Lemma 6.1"]
    printed = run(*line, "--report", tmp_path).stdout
    assert printed.startswith("Lemma 6.1\n") and "  old = {s0: a" in printed
    assert (tmp_path / "report.md").read_text().startswith("# Lemma 6.1\n")
    assert json.loads(run(*line, "--json").stdout)["title"] == "Lemma 6.1"
    replayed = run("replay", tmp_path / "counterexamples" / "old-occupancy.json")
    assert replayed.exit_code == 0 and re.search("State +new +old", replayed.stdout)
    assert "tau" not in printed + replayed.stdout
    assert "--list" in run(*line, "--list").stderr
