"""``bpd compare``."""

import functools
import importlib
from collections.abc import Sequence

import click

from bpd_exact.cli.group import BAD_INPUT, error_text
from bpd_exact.cli.models import Reader
from bpd_exact.cli.outputs import check_outputs, csv_option, latex_option, plot_option
from bpd_exact.cli.printing import json_option, print_json, print_lines
from bpd_exact.cli.spaces import space_options, with_options
from bpd_exact.cli.stopping import (
    exit_without_waiting,
    given_memory_limit,
    stop_early,
    time_limit_option,
)
from bpd_exact.cli.thresholds import taus_option, typed_threshold
from bpd_exact.cli.variants import Variant, variant_options, variants_of
from bpd_exact.cli.work import cluster, scheduler_option
from bpd_exact.comparing.measuring import EACH_SECONDS, measured
from bpd_exact.comparing.result import ComparisonEntry, ModelComparison, entries_of
from bpd_exact.model.space import PolicySpace
from bpd_exact.numbers.units import Units
from bpd_exact.output.comparisons import (
    comparison_csv,
    comparison_latex,
    comparison_lines,
    entry_json,
    error_lines,
)
from bpd_exact.runtime.deadline import current, finishing
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.files import write_whole

ROW_INCHES, MARGIN_INCHES = 0.27, 1.3  # Of the plot's height.


@click.command("compare")
@click.argument("names", metavar="MODEL...", nargs=-1, required=True)
@taus_option()
@click.option(
    "--each",
    type=click.FloatRange(0, min_open=True),
    default=EACH_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="The time for each row, reading included.",
)
@variant_options
@plot_option
@csv_option
@latex_option
@time_limit_option
@space_options
@click.option("--jobs", type=click.IntRange(1), help="Threads to use.  [default: all cores]")
@scheduler_option
@json_option
def command(
    names: Sequence[str],
    taus: Sequence[str],
    each: float,
    spaces: Sequence[str],
    labels: Sequence[str],
    plot: str | None,
    csv: str | None,
    latex: str | None,
    read: Reader,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Rank models by GPD, hardest first, with the best answer to be had for each.

    A threshold such as range:0.9 is worked out for each model.

    \b
    Example:
      bpd compare chain:n=8 hanoi:discs=2 grid:slip=0 --tau range:0.9 --plot ranking.png
    """
    variants = variants_of(names, spaces, labels)
    thresholds = {text: typed_threshold(text) for text in taus}
    check_outputs(names, plot=plot, csv=csv, latex=latex)
    if plot:  # While the time limit still covers it.
        importlib.import_module("bpd_exact.text.interval_plots")
    entries: list[ComparisonEntry] = []
    with cluster(scheduler) as (executor, threads):
        work = {"jobs": jobs or threads, "executor": executor, "memory_limit": given_memory_limit()}
        for number, variant in enumerate(variants, 1):
            if current().over:
                break
            name = variant.label or variant.title
            click.echo(f"Working: model {number} of {len(variants)}, {name}", err=True)
            open_model = functools.partial(_opened, read, variant)
            entries += measured(name, open_model, thresholds, each, work)
    stopped = current().over
    _hand_over(ModelComparison(entries, thresholds), as_json, plot, csv, latex)
    for line in error_lines(entries):
        click.echo(f"Error: {line}", err=True)
    if stopped:
        stop_early(f"with {len(entries)} of {len(variants) * len(thresholds)} rows.")
    if any(entry.kind != "exact" for entry in entries):
        exit_without_waiting()
    if any(entry.kind == "error" for entry in entries):
        raise click.exceptions.Exit(BAD_INPUT)


def _opened(read: Reader, variant: Variant) -> tuple[PolicySpace, Units]:
    try:
        model = with_options(read(variant.name), variant.options)
    except OSError as error:
        raise BPDError(error_text(error)) from None
    return model.space, model.units


def _hand_over(
    comparison: ModelComparison, as_json: bool, plot: str | None, csv: str | None, latex: str | None
) -> None:
    entries = entries_of(comparison)
    try:
        if as_json:
            print_json({"rows": [entry_json(entry) for entry in entries]})
        else:
            print_lines(comparison_lines(entries))
    finally:  # Also when the reader of our output has gone.
        with finishing("writing the files"):
            if csv:
                write_whole(csv, comparison_csv(entries))
            if latex:
                write_whole(latex, comparison_latex(entries))
            if plot:
                from bpd_exact.text.plots import saved_axes

                with saved_axes(plot, height=MARGIN_INCHES + ROW_INCHES * len(entries)) as ax:
                    comparison.plot(ax)
