"""What every form of the report says, as JSON, sentences and rows of text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from fractions import Fraction
from itertools import groupby, starmap
from pathlib import PurePath
from typing import Any

from bpd_exact import MDP, Outcome, escaped, exact_text
from proofs_check.campaign import Campaign, LadderSizes
from proofs_check.claims import PAPER_CLAIMS
from proofs_check.comparison import Comparison, brief, parameters_text, rounded
from proofs_check.counterexamples import witness_json
from proofs_check.findings import Finding, Witness
from proofs_check.plugins import PluginClaim
from proofs_check.reports.standing import in_brief
from proofs_check.reports.standing import standings as standings
from proofs_check.statement import Claim
from proofs_check.strategies import FEATURES, limits_of

Rows = list[list[str]]
"""A table, whose first row is its heading."""

MAX_ROWS, MAX_LINES = 200, 50  # Transitions in a table, and in a terminal.

PAPER = "Bad-Policy Density: A Measure of Reinforcement Learning Hardness"
EVIDENCE = (
    '"Held" means that no counterexample turned up in the cases tried: it is evidence, not proof. '
    '"Refuted" rests on a counterexample in exact arithmetic, unless that is marked as simulated. '
    "A case is vacuous if it lies outside the claim's hypotheses."
)
MOSTLY_VACUOUS = '"Mostly vacuous" means that over nine cases in ten were, so the evidence is thin.'
NOT_INDEPENDENT = (
    "The model is too large to enumerate, so the ladder and the engine are checked against each "
    "other and against exact solves, and sets are only sampled."
)
GROUPS = {
    "Tests of what the paper states": ["statement"],
    "Steps of its proofs, and remarks": ["proof step", "remark"],
    "Readings that it does not promise": ["reading"],
    "Our repairs and additions": ["repair", "addition"],
}
OWN_STRATEGY = "families and scope: skipped, as the claim's own strategy may hold its hypotheses"
KINDS = {
    "statement": "The statement is false as printed.",
    "proof step": "A step of the proof is wrong. That alone does not make the result false.",
    "reading": "This reading fails, though the paper does not promise it.",
    "remark": "A passing remark fails if it is taken literally.",
}
LEGEND = (
    'An arrow reads "action: reward", with its probability if below 1. Start states are shaded, '
    "and terminal ones dashed."
)


def campaign_json(
    campaign: Campaign, folder: str | None, given_title: str | None
) -> dict[str, Any]:
    """Paths of counterexamples begin with ``folder``, and are null if that is None."""

    def entry(finding: Finding) -> dict[str, Any]:
        claim, witness = finding.claim, finding.counterexample
        tightest = None if witness else finding.tightest
        path = PurePath(folder or "", "counterexamples", f"{claim.id}.json")
        return claim_json(claim) | {
            "verdict": finding.verdict,
            "finished": finding.finished,
            "failed": campaign.failed(finding),
            "examples": finding.examples,
            "vacuous": finding.vacuous,
            "mostly_vacuous": finding.mostly_vacuous,
            "notes": finding.notes,
            "error": finding.error,
            "stages": list(map(asdict, finding.stages)),
            "origin": finding.origin or None,
            "features": {feature: finding.features[feature] for feature in FEATURES},
            "tightest": tightest and witness_json(claim, tightest),
            "refutation": witness and witness_json(claim, witness),
            "counterexample": path.as_posix() if witness and folder is not None else None,
        }

    return {
        "format": "bpd-claims/1",
        "title": given_title or title(campaign),
        "seed": campaign.seed,
        "finished": campaign.finished,
        "partial": campaign.partial,
        "passed": campaign.passed,
        "statements": [each._asdict() for each in standings(campaign)],
        "claims": list(map(entry, campaign.findings)),
        "algebra": [identity._asdict() for identity in campaign.identities],
        "ladders": [
            {
                "tau": exact_text(ladder.case.tau),
                "order": list(ladder.case.order),
                "sizes": ladder.sizes and list(map(exact_text, ladder.sizes)),
                "note": ladder.note,
            }
            for ladder in campaign.ladders
        ],
    }


def claim_json(claim: Claim) -> dict[str, Any]:
    keys = ("id", "place", "kind", "statement", "expected", "repair")
    return {key: getattr(claim, key) for key in keys}


def about_the_paper(campaign: Campaign) -> bool:
    return any(finding.claim in PAPER_CLAIMS.values() for finding in campaign.findings)


def title(campaign: Campaign) -> str:
    return (
        "Claims about bad-policy density, tested" if about_the_paper(campaign) else "Claims, tested"
    )


def used(campaign: Campaign, what: str) -> bool:
    """Whether "tau" or "order" matters to some claim."""
    return about_the_paper(campaign) or any(what in each.used for each in campaign.findings)


def ladders(campaign: Campaign) -> Sequence[LadderSizes]:
    """The ladders to show. One that failed makes the report partial, so it is always shown."""
    relevant = used(campaign, "tau") and used(campaign, "order")
    return [ladder for ladder in campaign.ladders if relevant or ladder.failed]


def verdict(finding: Finding) -> str:
    return f"{finding.verdict} (mostly vacuous)" if finding.mostly_vacuous else finding.verdict


def paper_in_brief(campaign: Campaign) -> str:
    return in_brief(standings(campaign))


def standing_rows(campaign: Campaign) -> Rows:
    rows = [[s.name, s.standing, s.wrong, s.repair] for s in standings(campaign)]
    return [["Statement", "Standing", "What is wrong", "Repair"], *rows] if rows else []


def groups(campaign: Campaign) -> dict[str, list[Finding]]:
    """The findings by how much a refutation means, with those about a user's claims last."""
    found: dict[str, list[Finding]] = {title: [] for title in [*GROUPS, "Conjectures"]}
    for finding in campaign.findings:
        kind = finding.claim.kind if finding.claim in PAPER_CLAIMS.values() else None
        found[next((t for t in GROUPS if kind in GROUPS[t]), "Conjectures")].append(finding)
    return {title: some for title, some in found.items() if some}


def tally(findings: Sequence[Finding]) -> str:
    verdicts = Counter(map(verdict, findings))
    return ", ".join(f"{count} {words}" for words, count in sorted(verdicts.items()))


def warning(campaign: Campaign) -> str:
    """Why the report is partial, if it is."""
    broken = [finding.claim.id for finding in campaign.findings if finding.error]
    broken += ["the ladder"] * any(ladder.failed for ladder in campaign.ladders)
    reasons = ["The run was stopped early."] * (not campaign.finished)
    reasons += [f"An error ended the work on {', '.join(broken)}."] * bool(broken)
    return " ".join([*reasons, "This report is partial."]) if reasons else ""


def headline(campaign: Campaign) -> str:
    """A tally that mixed the kinds of claim would mislead, so only a single kind has one."""
    kinds = len(groups(campaign))
    total = tally(campaign.findings) if kinds == 1 else f"{len(campaign.findings)} claims"
    failures = [finding.claim.id for finding in campaign.findings if campaign.failed(finding)]
    failures += [identity.id for identity in campaign.identities if not identity.proved]
    if failures:
        outcome = f"Not as expected: {', '.join(failures)}."
    elif campaign.on_users_work or not campaign.finished:
        outcome = "Nothing that should hold was refuted."
    else:
        outcome = "Every verdict is the expected one."
    return " ".join(filter(None, [f"{total} (seed {campaign.seed}).", warning(campaign), outcome]))


def caveats(campaign: Campaign) -> str:
    sentences = [EVIDENCE]
    if any(finding.mostly_vacuous for finding in campaign.findings):
        sentences.append(MOSTLY_VACUOUS)
    if about_the_paper(campaign) and not all(each.case.enumerable for each in campaign.ladders):
        sentences.append(NOT_INDEPENDENT)
    return " ".join(sentences)


def verdict_rows(findings: Sequence[Finding]) -> Rows:
    rows = [["Claim", "Kind", "Verdict", "Expected", "Cases", "Vacuous", "Place"]]
    for finding in findings:
        claim, tried = finding.claim, map(str, (finding.examples, finding.vacuous))
        rows.append([claim.id, claim.kind, verdict(finding), claim.expected, *tried, claim.place])
    return rows


def searched(finding: Finding) -> list[str]:
    """What each stage covered. One that ended early claims no more than its number of cases."""
    lines = []
    for each in finding.stages:
        models = f" on {each.models:,} models" * bool(each.models)
        what = each.description if each.complete else "ended early"
        lines.append(
            f"{each.stage}: {each.examples:,} cases{models} ({each.vacuous:,} vacuous): {what}"
        )
    claim = finding.claim
    if (
        claim.cases is not None
        and not limits_of(claim.cases)
        and all(s.stage != "given" for s in finding.stages)
    ):
        lines.insert(0, OWN_STRATEGY)
    return list(map(escaped, lines))


def feature_rows(campaign: Campaign) -> Rows:
    """Empty if no claim drew a model."""
    seen = sum((finding.features for finding in campaign.findings), Counter[str]())
    drawn = (f.stages for f in campaign.findings if f.claim.cases is not None)
    total = sum(each.examples for stages in drawn for each in stages if each.stage == "random")
    if campaign.ladders or not total:
        return []
    subject, features = "The model or threshold has", list(FEATURES)
    if not used(campaign, "tau"):
        subject, features = "The model has", [name for name in FEATURES if "tau" not in name]
    rows = [[name, str(seen[name]), f"{seen[name] / total:.0%}"] for name in features]
    return [[subject, "Cases", "Share"], *rows]


def ladder_title(ladder: LadderSizes) -> str:
    return f"N_i at tau = {brief(ladder.case.tau)}, with best completions and V >= tau"


def ladder_rows(ladder: LadderSizes) -> Rows:
    rows, before = [["i", "State", "N_i", "N_i / N_(i-1)"]], 0
    for i, (state, size) in enumerate(
        zip(["", *ladder.case.order], ladder.sizes or (), strict=False)
    ):
        rows.append(
            [str(i), escaped(state), brief(size), brief(Fraction(size, before)) if before else ""]
        )
        before = size
    return rows


def _actions(mdp: MDP, state: str) -> list[tuple[str, tuple[Outcome, ...]]]:
    """The state's actions with their outcomes. Four or more alike in a row are one entry."""
    found = []
    for outcomes, alike in groupby(mdp.actions(state), lambda action: mdp.outcomes(state, action)):
        names = list(alike)
        if len(names) > 3:
            names = [f"{names[0]} ... {names[-1]} ({len(names)} actions)"]
        found += [(name, outcomes) for name in names]
    return found


def transition_rows(mdp: MDP) -> Rows:
    rows = [
        [*map(escaped, (state, action, after)), brief(probability), brief(reward)]
        for state in mdp.states
        for action, outcomes in _actions(mdp, state)
        for after, probability, reward in outcomes
    ]
    if len(rows) > MAX_ROWS:
        rows[MAX_ROWS:] = [[f"and {len(rows) - MAX_ROWS} more", "", "", "", ""]]
    return [["State", "Action", "Next", "Probability", "Reward"], *rows]


def policy_rows(witness: Witness) -> Rows:
    """The value of each policy, if there are few enough to check by hand."""
    case = witness.trial.case
    if not case or case.mdp.policies > 9 or not case.enumerable:
        return []
    rows = [["Policy", "V", "Against tau"]] + [
        [
            ", ".join(escaped(f"{s}: {a}") for s, a in case.policy(actions).items()),
            brief(value),
            "above" if value > case.tau else "below" if value < case.tau else "equal",
        ]
        for actions, value in case.values.items()
    ]
    return [row[:2] for row in rows] if "tau" in witness.trial.unused else rows


def parameter_rows(witness: Witness) -> Rows:
    """A column for each policy or function on states among the parameters."""
    if not (witness.trial.case and (columns := witness.by_state)):
        return []
    rows = [
        [escaped(state), *(_entry(column.get(state, "")) for column in columns.values())]
        for state in witness.trial.case.mdp.states
        if any(state in column for column in columns.values())
    ]
    if len(rows) > MAX_ROWS:
        rows[MAX_ROWS:] = [[f"and {len(rows) - MAX_ROWS} more"] + [""] * len(columns)]
    return [["State", *map(escaped, columns)], *rows]


def parameter_lines(witness: Witness) -> list[str]:
    """The same, in a line for each parameter."""
    lines = []
    for name, column in witness.by_state.items():
        entries = "; ".join(f"{state}: {_entry(entry)}" for state, entry in column.items())
        if len(column) > MAX_LINES:
            entries = f"one entry for each of {len(column)} states, which --report saves"
        lines.append(escaped(f"{name} = {{{entries}}}"))
    return lines


def _entry(entry: object) -> str:
    """An action, a number, or the probabilities of actions."""
    if isinstance(entry, Mapping):
        return escaped(_either({action: p for action, p in entry.items() if p}))
    return brief(entry) if isinstance(entry, int | Fraction) else escaped(entry)


def side_rows(comparison: Comparison) -> Rows:
    """The two sides in full, or the ends of their proved bounds."""
    rows = [["Side", "Exact value", "About"]]
    for name, (low, high) in [
        (comparison.left_name, comparison.left),
        (comparison.right_name, comparison.right),
    ]:
        exact = exact_text(low) if low == high else "bounded by Arb, as in the JSON"
        rows.append([escaped(name), exact, rounded(low)])
    return rows


def numbers(witness: Witness) -> str:
    """The discount, the threshold if it was used, and the parameters that are not shown apart."""
    case = witness.trial.case
    given = {"gamma": case.mdp.gamma, "tau": case.tau} if case else {}
    if "tau" in witness.trial.unused:
        del given["tau"]
    apart = witness.by_state.keys() | dict(witness.other_models).keys()
    parameters = {k: v for k, v in witness.trial.parameters.items() if k not in apart}
    return ", ".join(filter(None, map(parameters_text, [given, parameters])))


def _either(shares: Mapping[str, Fraction]) -> str:
    """A distribution over names."""
    return " or ".join(name if p == 1 else f"{name} ({brief(p)})" for name, p in shares.items())


def model_names(witness: Witness) -> set[str]:
    """The names of the states and actions of every model in the witness."""
    models = [mdp for _, mdp in witness.other_models]
    if witness.trial.case:
        models.append(witness.trial.case.mdp)
    return {name for mdp in models for s in mdp.states for name in (s, *mdp.actions(s))}


def other_models(witness: Witness) -> list[tuple[str, MDP]]:
    """Each model besides the case's, after a caption."""
    return [
        (escaped(f"{name} (gamma = {brief(mdp.gamma)}; start {_either(mdp.start)})"), mdp)
        for name, mdp in witness.other_models
    ]


def names(witness: Witness) -> str:
    """The start, and the order if it was used, to follow ``numbers``."""
    if not (case := witness.trial.case):
        return ""
    text = f"; start {_either(case.mdp.start)}"
    if "order" not in witness.trial.unused and 1 < len(case.order) <= 20:
        text += f"; order {', '.join(case.order)}"
    return escaped(text)


def setting(witness: Witness) -> str:
    """All that a case depends on, apart from its transitions and what is shown by state."""
    return numbers(witness) + names(witness)


def remark(witness: Witness) -> str:
    return escaped(f" ({witness.comparison.note})") if witness.comparison.note else ""


def finding_of(witness: Witness) -> str:
    return escaped(witness.comparison) + remark(witness)


def model_lines(mdp: MDP) -> list[str]:
    """A small model in a line for each state."""

    def action(name: str, outcomes: Sequence[Outcome]) -> str:
        ends = [f"{t} paying {brief(r)}" + f" (p {brief(p)})" * (p < 1) for t, p, r in outcomes]
        return f"{name} to {' or '.join(ends)}"

    if len(transition_rows(mdp)) > MAX_LINES:
        return [f"a model of {len(mdp.states)} states, which --report shows and saves"]
    lines = (f"{s}: {'; '.join(starmap(action, _actions(mdp, s))) or 'ends'}" for s in mdp.states)
    return list(map(escaped, lines))


def replay_command(claim: Claim) -> str:
    plugin = " --plugin FILE.py" * isinstance(claim, PluginClaim)
    return f"bpd-check replay counterexamples/{claim.id}.json{plugin}"
