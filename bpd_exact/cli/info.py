"""``bpd info``."""

import click

from bpd_exact.cli.models import Reader
from bpd_exact.cli.printing import json_option, print_json, print_lines
from bpd_exact.cli.spaces import space_options
from bpd_exact.cli.stopping import stop_early, time_limit_option
from bpd_exact.measures.summary import SKIPPED, summaries
from bpd_exact.output.summaries import summary_json, summary_lines
from bpd_exact.runtime.deadline import Stopped


@click.command("info")
@click.argument("name", metavar="MODEL")
@click.option("--full", is_flag=True, help="Compute everything exactly, however long it takes.")
@time_limit_option
@space_options
@json_option
def command(name: str, full: bool, read: Reader, as_json: bool) -> None:
    """Show what was read, the best and worst policies, and other measures of hardness.

    On a large model the best and worst values are proved bounds, and slow measures are skipped.

    \b
    Example:
      bpd info grid:slip=1/5
    """
    model = read(name)
    steps, stopped = summaries(model.space, full), False
    summary = next(steps)
    try:
        for further in steps:
            summary = further
    except Stopped:
        stopped = True
    if as_json:
        print_json(model.header() | summary_json(summary, model.mdp, model.units))
    else:
        print_lines(summary_lines(summary, model.space, model.units, model.title))
        if SKIPPED in summary.missing.values():
            click.echo("Note: --full computes what was skipped or enclosed.", err=True)
    if stopped:
        stop_early("with the measures found so far.")
