"""``bpd sweep``."""

from collections.abc import Iterator, Sequence

import click

from bpd_exact.cli.models import Loaded, Reader
from bpd_exact.cli.outputs import check_outputs, log_option, plot_option
from bpd_exact.cli.printing import json_option, print_json, print_lines
from bpd_exact.cli.spaces import space_options
from bpd_exact.cli.stopping import stop_early, time_limit_option
from bpd_exact.cli.thresholds import distinct_thresholds, taus_option, with_each_result
from bpd_exact.numbers.numerals import brief_text
from bpd_exact.output.sweeps import breakpoint_lines, sweep_json, sweep_table
from bpd_exact.runtime.deadline import Stopped, finishing
from bpd_exact.sweeps.result import Sweep, pieces
from bpd_exact.sweeps.steps import WORK_LIMIT, fixed_tau, sweep
from bpd_exact.text.escaping import escaped


@click.command("sweep")
@click.argument("name", metavar="MODEL")
@taus_option("A threshold, as a number.")
@plot_option
@log_option
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=WORK_LIMIT,
    show_default=True,
    help="The most work: 1000 + n^3 for each distinct behaviour that reaches n states.",
)
@time_limit_option
@space_options
@json_option
def command(
    name: str,
    taus: Sequence[str],
    plot: str | None,
    log: bool,
    limit: int,
    read: Reader,
    as_json: bool,
) -> None:
    """Give BPD as an exact step function of gamma on [0, 1).

    \b
    Example:
      bpd sweep chain:n=6 --tau 1 --plot sweep.png
    """
    for text in taus:
        fixed_tau(text, "--tau")
    check_outputs([name], log, plot=plot)
    model = read(name)
    numbers = distinct_thresholds(model, taus)
    results = []
    try:
        for tau in numbers:
            results.append(sweep(model.space, tau, limit=limit))
    except Stopped:
        if not results:
            raise
    try:
        if as_json:
            documents = [sweep_json(result, model.units) for result in results]
            print_json(model.header() | with_each_result(documents))
        else:
            print_lines(_lines(model, results))
    finally:  # Also when the reader of a long table, such as head, has gone.
        if plot:
            from bpd_exact.text.plots import saved_axes

            with finishing("drawing the plot"), saved_axes(plot) as ax:
                for result in results:
                    label = f"{model.title} at tau {_shown_tau(model, result)}"
                    result.plot(ax, log=log, label=escaped(label, "plot"))
    if len(results) < len(numbers):
        stop_early(f"with {len(results)} of {len(numbers)} thresholds.")


def _shown_tau(model: Loaded, result: Sweep) -> str:
    return brief_text(model.units.shown(result.first.tau))


def _lines(model: Loaded, results: Sequence[Sweep]) -> Iterator[str]:
    for i, result in enumerate(results):
        if i > 0:
            yield ""
        tau = _shown_tau(model, result)
        yield f"{model.title}: exact BPD at tau {tau} for every gamma in [0, 1)"
        yield ""
        yield from sweep_table(pieces(result)).lines()
        yield from breakpoint_lines(result.breakpoints)


# Gamma is the variable here, so a file that has none needs no --gamma.
_gamma = next(option for option in command.params if option.name == "gamma")
vars(_gamma).update(default="1/2", help="Has no effect: gamma is the variable.")
