"""A campaign as files: JSON for programs, and HTML, Markdown and LaTeX for people."""

import json
from collections.abc import Callable
from typing import Any

import jinja2

from bpd_exact import MDP, escaped, model_json
from bpd_exact.model.drawing import Picture, drawing, svg_text
from proofs_check.campaign import Campaign
from proofs_check.counterexamples import counterexample_json
from proofs_check.reports import formulas, summary

DRAWN_STATES = 5  # The picture of a larger model would not fit a page.


def report_files(
    campaign: Campaign, *, model: str | None = None, title: str | None = None
) -> dict[str, str]:
    """The text of every file of the report, by relative path.

    ``model`` names the user's model, and ``title`` heads the report.
    The files depend only on the campaign, so one seed always gives the same report.
    """
    files, snippets = {}, {}
    for finding in campaign.findings:
        if witness := finding.counterexample:
            claim, stem = finding.claim, f"counterexamples/{finding.claim.id}"
            files[f"{stem}.json"] = _json(counterexample_json(claim, witness))
            snippets[claim.id] = _render("counterexample.tex", claim=claim, witness=witness)
            files[f"{stem}.tex"] = snippets[claim.id]
            models = {stem: witness.trial.case.mdp} if witness.trial.case else {}
            models |= {f"{stem}.{i}": mdp for i, (_, mdp) in enumerate(witness.other_models, 1)}
            for path, mdp in models.items():
                files[f"{path}.model.json"] = _json(model_json(mdp))
                if picture := _drawing(mdp):
                    files[f"{path}.svg"] = svg_text(picture)
    words = {"model": model and escaped(model), "title": escaped(title or summary.title(campaign))}
    for name in ("report.html", "report.md"):
        files[name] = _render(name, campaign=campaign, snippets=snippets, **words)
    document = summary.campaign_json(campaign, folder="", given_title=title)
    files["report.json"] = _json({"model": model} | document)
    return files


def _drawing(mdp: MDP) -> Picture | None:
    return drawing(mdp, DRAWN_STATES)


def _json(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2) + "\n"


def _render(template: str, **values: Any) -> str:
    text = _ENVIRONMENTS[template.rpartition(".")[2]].get_template(template).render(values)
    return "\n".join(map(escaped, text.split("\n")))  # Plugins' words reach templates too.


def _environment(escape: Callable[[object], str] | None, **syntax: Any) -> jinja2.Environment:
    """Values not marked ``|safe`` pass through ``escape``, or else HTML's escaping."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("proofs_check.reports"),
        autoescape=escape is None,
        finalize=escape and (lambda text: text if hasattr(text, "__html__") else escape(text)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **syntax,
    )
    environment.globals.update(
        summary=summary, drawing=_drawing, svg_text=svg_text, formulas=formulas
    )
    return environment


_ENVIRONMENTS = {
    "html": _environment(None),
    "md": _environment(formulas.markdown),
    "tex": _environment(
        formulas.latex,
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
    ),
}
