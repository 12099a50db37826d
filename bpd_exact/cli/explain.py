"""``bpd explain``."""

import contextlib
import importlib
from collections.abc import Iterator, Sequence
from fractions import Fraction

import click

from bpd_exact.cli.models import Loaded
from bpd_exact.cli.outputs import check_outputs, plot_option
from bpd_exact.cli.printing import heading, print_json, print_lines
from bpd_exact.cli.questions import Opener, question_options
from bpd_exact.cli.stopping import stop_early
from bpd_exact.cli.thresholds import TAU_HELP, distinct_thresholds, taus_option, with_each_result
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.explaining.explanation import Explanation, explanations
from bpd_exact.explaining.shares import gains
from bpd_exact.output.counts import tau_text
from bpd_exact.output.explanations import explanation_json, explanation_lines
from bpd_exact.runtime.deadline import Deadline, Stopped, current, finishing
from bpd_exact.runtime.errors import BPDError


@click.command()
@click.argument("name", metavar="MODEL")
@taus_option(f"{TAU_HELP} Good policies are worth more.")
@click.option(
    "--advice",
    type=click.IntRange(1),
    metavar="K",
    help="Find the K state-action hints that together raise GPD most.",
)
@click.option("--best-prior", is_flag=True, help="Find the weights by action name that do so.")
@plot_option
@question_options
def command(
    name: str,
    taus: Sequence[str],
    advice: int | None,
    best_prior: bool,
    plot: str | None,
    open_model: Opener,
    as_json: bool,
) -> None:
    """Give the exact share of the good policies that take each action.

    \b
    Example:
      bpd explain grid:slip=0 --tau 1/2 --advice 2 --plot grid.png
    """
    check_outputs([name], plot=plot)
    model, boxes = open_model(name)
    numbers = distinct_thresholds(model, taus)
    if plot and len(numbers) > 1:
        raise click.UsageError("--plot draws the shares at one threshold, so give one --tau")
    if plot:  # While the time limit still covers it.
        importlib.import_module("bpd_exact.text.plots")
    found: list[Explanation] = []
    refusals, whole = [], True
    for i, tau in enumerate(numbers):
        try:
            with Deadline(current().share(1 / (len(numbers) - i))):
                explanation, ended = _fullest(boxes, tau, advice or 0, best_prior)
        except BPDError as error:
            if len(numbers) == 1:
                raise
            refusals.append(f"{tau_text(tau, model.units)}: {error}")
        except Stopped:
            if not found and current().over:
                raise
            whole = False
        else:
            found.append(explanation)
            whole = whole and ended
    try:
        if found and as_json:
            asked = {"advice": bool(advice), "best_prior": best_prior}
            documents = [explanation_json(each, model.units, **asked) for each in found]
            print_json(model.header() | with_each_result(documents))
        elif found:
            print_lines(_lines(model, found))
    finally:  # Also when the reader of a long table has gone.
        if plot and found and found[0].shares is not None:
            from bpd_exact.text.plots import saved_axes

            with finishing("drawing the shares"), saved_axes(plot) as ax:
                found[0].plot(ax)
    if refusals:
        raise BPDError("; ".join(refusals))
    if not whole or current().reason:
        stop_early(_outcome(found, len(numbers)))


def _fullest(boxes: BoxSpace, tau: Fraction, hints: int, prior: bool) -> tuple[Explanation, bool]:
    """The explanation as far as it gets before a stop, and whether it is whole."""
    parts = explanations(boxes, tau, hints, prior)
    found = next(parts)
    with contextlib.suppress(Stopped):
        for fuller in parts:
            found = fuller
        return found, True
    return found, False


def _lines(model: Loaded, found: Sequence[Explanation]) -> Iterator[str]:
    yield heading(model)
    for explanation in found:
        best_hints = {} if explanation.shares is None else gains(model.space, explanation.shares)
        yield ""
        yield from explanation_lines(explanation, best_hints, model.units)


def _outcome(found: Sequence[Explanation], asked: int) -> str:
    with_shares = sum(explanation.shares is not None for explanation in found)
    if with_shares == 0:
        return "with no shares."
    if with_shares == asked:
        return "with exact shares."
    return f"with exact shares at {with_shares} of {asked} thresholds."
