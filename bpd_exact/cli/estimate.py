"""``bpd estimate``"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import click

from bpd_exact.cli.models import Loaded, Reader
from bpd_exact.cli.printing import json_option, print_json, print_table
from bpd_exact.cli.spaces import space_options
from bpd_exact.cli.stopping import stop_early, time_limit_option
from bpd_exact.cli.thresholds import distinct_thresholds, taus_option, with_each_result
from bpd_exact.cli.work import cluster, jobs_option, scheduler_option
from bpd_exact.estimators.methods import METHODS, estimate
from bpd_exact.output.counts import tau_text
from bpd_exact.output.estimates import estimate_json, estimate_rows
from bpd_exact.results.estimate import Estimate
from bpd_exact.runtime.deadline import current
from bpd_exact.runtime.errors import Interrupted


@click.command("estimate")
@click.argument("name", metavar="MODEL")
@taus_option()
@click.option("--method", type=click.Choice(METHODS), help="[default: whichever suits]")
@click.option(
    "--epsilon",
    metavar="NUMBER",
    help="The error allowed: absolute for additive (default 0.01), relative for stratified and "
    "rare (0.05) and for telescoping (0.25).",
)
@click.option(
    "--delta",
    metavar="NUMBER",
    default="0.05",
    show_default=True,
    help="The chance that the interval misses.",
)
@click.option(
    "--samples",
    type=click.IntRange(1),
    help="In place of --epsilon: policies (additive), policies a level (telescoping) or repeats "
    "(rare).",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the draws.")
@click.option("--stochastic", is_flag=True, help="Sample stochastic policies, uniformly.")
@jobs_option
@scheduler_option
@time_limit_option
@space_options
@json_option
def command(
    name: str,
    taus: Sequence[str],
    read: Reader,
    as_json: bool,
    jobs: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Estimate GPD and BPD, for a model with too many policies to count.

    The additive method samples policies uniformly. The stratified one searches first, and so
    reaches far smaller densities. The telescoping one is the paper's Theorem 2, for small models.
    Their intervals are guaranteed. The rare method reaches further still, with one that is not.

    \b
    Example:
      bpd estimate grid:width=6,height=5 --tau 0
      bpd estimate chain:n=30,right=0,left=0 --tau 0 --method rare
    """
    model = read(name)
    thresholds = distinct_thresholds(model, taus)
    with cluster(scheduler) as (executor, threads):
        options |= {"jobs": jobs or threads, "executor": executor}
        results, stopped = _estimates(model, thresholds, options)
    for result in results:
        place = f"at {tau_text(result.tau, model.units)}, " if len(results) > 1 else ""
        for note in result.notes:
            click.echo(f"Note: {place}{note}", err=True)
    stochastic = options["stochastic"]
    if as_json:
        documents = [estimate_json(result, model.units) for result in results]
        print_json(model.header() | with_each_result(documents) | {"stochastic": stochastic})
    else:
        rows = [("model", f"{model.title} --stochastic" if stochastic else model.title)]
        for result in results:
            if len(results) > 1:
                rows.append(("", ""))
            rows += estimate_rows(result, model.units)
        print_table(rows)
    unsampled = any(not result.samples and not result.exact for result in results)
    if stopped or current().shortage or (current().over and unsampled):
        stop_early("with what the samples show.")


def _estimates(
    model: Loaded, taus: Sequence[Fraction], options: dict[str, Any]
) -> tuple[list[Estimate], bool]:
    """Give each threshold an even share of the time left, and say whether a signal came."""
    results, stopped = [], False
    for i, tau in enumerate(taus):
        seconds = current().share(1 / (len(taus) - i))
        try:
            results.append(estimate(model.space, tau, time_limit=seconds, progress=True, **options))
        except Interrupted as interruption:
            results += interruption.estimates
            stopped = True
    return results, stopped
