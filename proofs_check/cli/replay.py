"""``bpd-check replay``."""

from collections.abc import Sequence

import click

import proofs_check
from bpd_exact.cli.group import CHECK_FAILED
from bpd_exact.cli.printing import json_option, print_json, print_lines, print_table
from bpd_exact.cli.runtime import check, stage
from bpd_exact.cli.stopping import time_limit_option
from proofs_check.cli.claims import plugin_option


@click.command("replay")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@time_limit_option
@plugin_option
@json_option
def command(*, file: str, plugins: Sequence[str], as_json: bool) -> None:
    """Recompute a saved counterexample from its model, and exit with 1 if it is not one.

    \b
    Example:
      bpd-check claims gpd-ties --report out
      bpd-check replay out/counterexamples/gpd-ties.json
    """
    with stage("replaying the counterexample"):
        from proofs_check.counterexamples import comparison_json
        from proofs_check.findings import Witness
        from proofs_check.reports import summary

        own = [claim for path in plugins for claim in proofs_check.load_plugin(path)]
        try:
            claim, trial, failure, vacuous = proofs_check.replay(file, claims=own)
        finally:
            check()  # Work that was cut short is neither a verdict nor a fault of the file.
    if trial.case and not trial.case.enumerable:
        click.echo("Note: the model is too large to enumerate, so the engine counted.", err=True)
    if as_json:
        verdict = "refuted" if failure else "untested" if vacuous else "held"
        print_json(
            {"id": claim.id, "verdict": verdict, "comparison": failure and comparison_json(failure)}
        )
    elif failure:
        witness = Witness(trial, failure)
        print_lines([f"{claim.id}: {claim.statement}", "", f"At {summary.setting(witness)}:"])
        if trial.case:
            print_table(summary.transition_rows(trial.case.mdp))
        if rows := summary.parameter_rows(witness):
            print_lines([""])
            print_table(rows)
        for caption, mdp in summary.other_models(witness):
            print_lines(["", f"{caption}:"])
            print_table(summary.transition_rows(mdp))
        click.echo(f"\nRefuted: {summary.finding_of(witness)}.")
    else:
        reason = "lies outside the claim's hypotheses" if vacuous else "satisfies the claim"
        click.echo(f"{claim.id}: not a counterexample. The case {reason}.")
    if not failure:
        click.get_current_context().exit(CHECK_FAILED)
