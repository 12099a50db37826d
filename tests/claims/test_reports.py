import json
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import bpd_exact as bpd
from proofs_check import PAPER_CLAIMS, Case, check_claims, replay, report_files
from tests.latex import compile_if_possible

NAMES = ["<script>alert(1)</script>", r"\input{x} 50% $_^~#&", "a|b\n[c](d) *e*", 'é中"`']


@pytest.fixture(scope="module")
def files():
    rows = [(s, a, t, 1, 0) for s, t in zip(NAMES, reversed(NAMES), strict=True) for a in NAMES[:2]]
    case = Case(bpd.MDP(rows, gamma="1/2", start=NAMES[2]), 0)
    return report_files(check_claims(["gpd-ties", "lemma3"], on=[case]), model=NAMES[0])


def test_names_stay_text_in_html_and_svg(files):
    tags, text, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = text.append
    parser.feed(files["report.html"])
    assert "svg" in tags
    assert not tags & {"script", "link", "img"}
    assert {NAMES[0], NAMES[1], NAMES[3]} <= set(text)
    assert "<scr.." in ElementTree.fromstring(files["counterexamples/gpd-ties.svg"]).itertext()


def test_names_stay_text_in_markdown(files):
    assert "<script>" not in files["report.md"]
    assert r"| a\|b\[U+000A\]\[c\](d) \*e\* |" in files["report.md"]
    assert "evidence, not proof" in files["report.md"]


def test_names_stay_text_in_latex(files, tmp_path):
    snippet = files["counterexamples/gpd-ties.tex"]
    assert r"{\textbackslash{}input\{x\} 50\% \$\_\textasciicircum{}" in snippet
    compile_if_possible(snippet, ["longtable", "tikz"], tmp_path)


def test_the_model_survives_in_both_files(files, tmp_path):
    for name in ("gpd-ties.json", "gpd-ties.model.json"):
        (tmp_path / name).write_text(files[f"counterexamples/{name}"])
    mdp = replay(tmp_path / "gpd-ties.json").trial.case.mdp
    assert mdp.states == tuple(NAMES)
    assert mdp == bpd.load(tmp_path / "gpd-ties.model.json")


def test_numbers_of_any_length_replay(tmp_path):
    case = Case(bpd.MDP([(0, 0, 0, 1, 7**6000)], gamma=0, start=0), 7**6000)
    files = report_files(check_claims(["gpd-ties"], on=[case]))
    (path := tmp_path / "saved.json").write_text(files["counterexamples/gpd-ties.json"])
    assert replay(path).trial.case == case


def test_the_report_leads_with_the_standing_that_the_verdicts_give():
    ids = ["prop2", "prop2-at-least-one", "prop2-geometric", "prop2-horizon", "prop2-repaired"]
    ids += ["thm1-reduction", "thm1-partition", "lemma1", "lemmas-every-set", "lemma2"]
    true = [id for id in ids if PAPER_CLAIMS[id].expected == "held"]
    false = [id for id in ids if id not in true]
    campaign = check_claims(true, examples=8, stages=["random"])
    campaign = replace(campaign, findings=check_claims(false).findings + campaign.findings)

    def standings(campaign):
        found = json.loads(report_files(campaign)["report.json"])["statements"]
        return {each["name"]: each["standing"] for each in found}

    assert standings(campaign) == {
        "Proposition 2": "false as printed",
        "Theorem 1": "held, with a repaired proof",
        "Lemma 1": "held",
        "Lemma 2": "held",
    }
    page = report_files(campaign)["report.md"]
    assert "coNP-hard" in page.partition("\n## ")[0] and "a100 (99 actions)" in page
    campaign.findings[-1].finished = False
    assert standings(campaign)["Lemma 2"] == "not settled"
