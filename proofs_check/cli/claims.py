"""``bpd-check claims``."""

import os
import textwrap
from collections.abc import Sequence
from concurrent.futures import CancelledError
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import click

import proofs_check
from bpd_exact import best_completion, escaped, worst_completion
from bpd_exact.cli.group import BAD_INPUT, CHECK_FAILED
from bpd_exact.cli.models import Loaded, Reader, model_options
from bpd_exact.cli.printing import json_option, print_json, print_lines, print_table
from bpd_exact.cli.runtime import check, check_writable, current, finishing, stage, write_whole
from bpd_exact.cli.stopping import command_deadline, stop_early
from bpd_exact.cli.thresholds import threshold
from bpd_exact.cli.work import cluster, scheduler_option

if TYPE_CHECKING:
    from proofs_check import Campaign, Case, Claim
    from proofs_check.campaign import Run

FEW = 3

plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE.py",
    help="Run this Python file, which you must trust, and use the claims that it defines.",
)


@click.command("claims")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--examples",
    type=click.IntRange(1),
    help="Random cases to try for each claim.  [default: 300, or 3000 if it is expected to be "
    "refuted; with --model, 10 for each tau]",
)
@click.option(
    "--stage",
    "stages",
    multiple=True,
    type=click.Choice(["families", "scope", "random", "targeted"]),
    help="Run only this stage of the search; may be repeated.  [default: all, in this order]",
)
@click.option(
    "--scope",
    metavar="NAME=VALUE,...",
    help="The models of which every one is tried.  [default: states=2,actions=2,outcomes=1,"
    "rewards=0+1,gammas=1/2,end=false,settings=1,policies=9]",
)
@click.option("--seed", type=int, default=0, show_default=True, help="One seed gives one report.")
@click.option(
    "--report",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="Write HTML, Markdown and JSON reports, and the counterexamples, to this folder.",
)
@click.option("--title", metavar="TEXT", help="The heading of the report and of the output.")
@click.option("--list", "listing", is_flag=True, help="List the claims and test none.")
@plugin_option
@click.option("--jobs", type=click.IntRange(1), help="Processes to use.  [default: all cores]")
@scheduler_option
@click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    default=30,
    metavar="SECONDS",
    help="Stop after this long, with the verdicts reached by then.  [default: no limit, but with "
    "--model, 30 for any one count or ladder]",
)
@json_option
@click.option("--model", metavar="MODEL", help="Test on this model, and print its N_i ladder.")
@click.option(
    "--tau",
    "taus",
    multiple=True,
    metavar="T",
    help="A threshold for --model, or best or worst.  [default: the midpoint of those, and best]",
)
@click.option(
    "--first", multiple=True, metavar="STATE", help="Put this state early in the ladder's order."
)
@model_options
def command(
    *,
    ids: Sequence[str],
    examples: int | None,
    stages: Sequence[str],
    scope: str | None,
    seed: int,
    report: str | None,
    title: str | None,
    listing: bool,
    plugins: Sequence[str],
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    model: str | None,
    taus: Sequence[str],
    first: Sequence[str],
    time_limit: float,
    read: Reader,
) -> None:
    """Test the paper's claims, or those of --plugin, in exact arithmetic.

    Exits with 1 if a verdict is not the expected one. With --model or --plugin, only the
    refutation of a claim that should hold counts. An error in a claim is recorded and the run goes
    on; it exits with 1, or 2 if the claim is a plugin's. A run that is stopped early exits with 3.

    \b
    Example:
      bpd-check claims lemma3 lemma3-many-actions --examples 100 --report out
      bpd-check claims lemma3 --model chain:n=6 --tau 5
      bpd-check claims lemma1 --stage scope --scope states=1,actions=4
    """
    with command_deadline(time_limit if _given("time_limit") else None):
        with stage("loading the claims"):
            from proofs_check.campaign import Run, select
            from proofs_check.reports import summary

            own = [claim for path in plugins for claim in proofs_check.load_plugin(path)]
        chosen = select(ids or own, own) or None
        if listing and title is not None:
            raise click.UsageError("--title heads a report, and --list makes none")
        if listing:
            _list(chosen or list(proofs_check.PAPER_CLAIMS.values()), as_json)
            return
        if model is None:
            _refuse_model_options()
        if report is not None:
            _check_folder(Path(report))
        loaded = None if model is None else read(model)
        cases = _cases(loaded, taus, first, time_limit) if loaded else None
        # One process shares a model's counts between the claims.
        jobs = jobs or (1 if loaded else os.cpu_count() or 1)
        run = Run(
            chosen,
            examples=examples,
            seed=seed,
            on=cases,
            jobs=jobs,
            stages=stages or None,
            scope=scope,
        )
        campaign = _until_stopped(run, scheduler)

        model_name = loaded.title if loaded else None
        if loaded and loaded.cost:
            negated = "costs and tau" if summary.used(campaign, "tau") else "costs"
            model_name = f"{loaded.title}, with {negated} negated"
        written = None
        try:
            if report is not None:  # First, in case the reader of our output goes away.
                _write_report(campaign, model_name, title, Path(report))
                written = report
        finally:
            if as_json:
                header = loaded.header() if loaded else {"model": None}
                print_json(header | summary.campaign_json(campaign, written, title))
            else:
                _print(campaign, model_name, title)
        broken = [finding for finding in campaign.findings if finding.error]
        for finding in broken:
            click.echo(escaped(f"Error in {finding.claim.id}: {finding.error}"), err=True)
        if not campaign.finished:
            done = sum(finding.finished for finding in campaign.findings)
            stop_early(f"with {done} of {len(campaign.findings)} claims finished.")
        if not campaign.passed:
            users = any(finding.claim in own for finding in broken)
            click.get_current_context().exit(BAD_INPUT if users else CHECK_FAILED)


def _until_stopped(run: "Run", scheduler: str | None) -> "Campaign":
    try:
        with cluster(scheduler) as (executor, _), stage("testing the claims") as testing:

            def observe(label: str, done: float) -> None:
                testing.label, testing.done = label, done
                testing.polled = current().over  # Ending the workers must not be cut short too.
                check()

            run.complete(executor, observe)
    except (CancelledError, ConnectionError):
        if scheduler is None:
            raise
        current().stop("the cluster was lost")
    except KeyboardInterrupt:
        pass
    return run.campaign


def _check_folder(folder: Path) -> None:
    """Fail now rather than after the search."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("report.html", "report.md", "report.json"):
        check_writable(folder / name)
    if (folder / "counterexamples").exists():
        check_writable(folder / "counterexamples" / "ID.json")


def _write_report(campaign: "Campaign", model: str | None, title: str | None, folder: Path) -> None:
    with finishing("writing the report"):
        for name, text in proofs_check.report_files(campaign, model=model, title=title).items():
            (folder / name).parent.mkdir(exist_ok=True)
            write_whole(folder / name, text)
    click.echo(f"Wrote {folder / 'report.html'} and the files beside it.", err=True)


def _given(option: str | None) -> bool:
    source = click.get_current_context().get_parameter_source(option or "")
    return source is click.core.ParameterSource.COMMANDLINE


def _refuse_model_options() -> None:
    """The options declared after --model describe it, and would be ignored without it."""
    options = click.get_current_context().command.params
    for option in options[[option.name for option in options].index("model") :]:
        if _given(option.name):
            raise click.UsageError(f"{option.opts[0]} needs --model")


@stage("finding the thresholds")
def _cases(
    model: Loaded, taus: Sequence[str], first: Sequence[str], time_limit: float
) -> list["Case"]:
    mdp = model.mdp
    thresholds = [threshold(model, tau) for tau in taus]
    if not thresholds:
        worst, best = worst_completion(mdp).value, best_completion(mdp).value
        if not (isinstance(worst, Fraction) and isinstance(best, Fraction)):
            raise click.UsageError("some policy's value is infinite; give a number with --tau")
        thresholds = [(worst + best) / 2, best]
    order = dict.fromkeys([*first, *mdp.states])
    return [
        proofs_check.Case(mdp, tau, order=order, time_limit=time_limit)
        for tau in dict.fromkeys(thresholds)
    ]


def _list(claims: Sequence["Claim"], as_json: bool) -> None:
    from proofs_check.reports.summary import claim_json

    if as_json:
        print_json({"claims": list(map(claim_json, claims))})
    else:
        rows = [[claim.id, claim.kind, claim.expected, claim.place] for claim in claims]
        print_table([["Claim", "Kind", "Expected", "Place"], *rows])


def _print(campaign: "Campaign", model: str | None, title: str | None) -> None:
    from proofs_check.reports import summary

    for heading in filter(None, [title, model]):
        print_lines([heading, ""])
    if campaign.partial:
        print_lines([*_wrapped(summary.warning(campaign)), ""])
    if found := summary.standings(campaign):
        for each in found:
            print_lines([f"{each.name}: {each.standing}"])
            print_lines(_wrapped(each.wrong, "  ") + _wrapped(each.repair, "  Repair: "))
        print_lines([""])
    for ladder in summary.ladders(campaign):
        print_lines([summary.ladder_title(ladder)])
        if ladder.sizes:
            print_table(summary.ladder_rows(ladder))
        print_lines([f"Not counted: {ladder.note}.", ""] if ladder.note else [""])
    groups = summary.groups(campaign)
    print_table(summary.verdict_rows([finding for some in groups.values() for finding in some]))
    remarks = [f"{i.id}: {'proved' if i.proved else 'not proved'}" for i in campaign.identities]
    for finding in campaign.findings:
        remarks += [f"{finding.claim.id}: left undecided: {note}" for note in finding.notes]
        if finding.tightest and not finding.counterexample:
            remarks.append(f"{finding.claim.id}, at its tightest: {finding.tightest.comparison}")
    print_lines([""] * bool(remarks) + remarks)
    # A few claims get the account of their search here. The report has it for all.
    held = [finding for finding in campaign.findings if finding.verdict == "held"]
    for finding in held if len(held) <= FEW and not campaign.ladders else ():
        print_lines(["", f"{finding.claim.id} was tried on:"])
        print_lines(line for stage in summary.searched(finding) for line in _wrapped(stage, "  "))
    for finding in campaign.findings:
        if witness := finding.counterexample:
            lines = [summary.setting(witness)]
            lines += summary.model_lines(witness.trial.case.mdp) if witness.trial.case else []
            lines += summary.parameter_lines(witness)
            for caption, mdp in summary.other_models(witness):
                lines += [f"{caption}:", *(f"  {line}" for line in summary.model_lines(mdp))]
            lines += [f"shrunk from {finding.origin}"] * (not campaign.ladders)
            print_lines(["", f"{finding.claim.id}: {summary.finding_of(witness)}"])
            print_lines(f"  {line}" for line in lines)
    print_lines(["", *_wrapped(summary.paper_in_brief(campaign)), summary.headline(campaign)])
    if held:
        print_lines(_wrapped(summary.caveats(campaign)))


def _wrapped(text: str, opening: str = "") -> list[str]:
    return textwrap.wrap(
        text, 100, initial_indent=opening, subsequent_indent="    " * bool(opening)
    )
