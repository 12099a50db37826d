"""``bpd policies``."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, get_args

import click
from click.core import ParameterSource

from bpd_exact.cli.models import Loaded
from bpd_exact.cli.printing import heading, print_json, print_lines
from bpd_exact.cli.questions import Opener, question_options
from bpd_exact.cli.stopping import stop_early
from bpd_exact.cli.thresholds import TAU_HELP, threshold
from bpd_exact.counting.examples import Side
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.explaining.ranking import RankedValue, rank_values
from bpd_exact.explaining.sampling import draws
from bpd_exact.output.counts import tau_text
from bpd_exact.output.values import draw_json, draws_table, ranked_json, ranked_table
from bpd_exact.runtime.deadline import Stopped, finishing, stage
from bpd_exact.solving.values import Completion
from bpd_exact.text.tables import json_text

# Draws are printed in batches of about this many choices of an action, so none is kept for long.
BATCH_CHOICES = 50_000
HOW_MANY: dict[str, Any] = {"type": click.IntRange(1, 10**9), "metavar": "K"}


@click.command()
@click.argument("name", metavar="MODEL")
@click.option("--best", **HOW_MANY, help="List the K best distinct values, with a policy for each.")
@click.option("--worst", **HOW_MANY, help="List the K worst.")
@click.option("--sample", **HOW_MANY, help="Draw K policies uniformly from one side of tau.")
@click.option("--tau", metavar="T", help=f"For --sample. {TAU_HELP}")
@click.option(
    "--side",
    type=click.Choice(get_args(Side)),
    default="above",
    show_default=True,
    help="For --sample. The good policies are above.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="For --sample.")
@question_options
def command(
    name: str,
    best: int | None,
    worst: int | None,
    sample: int | None,
    tau: str | None,
    side: Side,
    seed: int,
    open_model: Opener,
    as_json: bool,
) -> None:
    """List the best or the worst values, or draw good policies however rare they are.

    \b
    Example:
      bpd policies chain:n=6 --best 3
      bpd policies chain:n=6 --tau 0 --sample 5
    """
    if sum(k is not None for k in (best, worst, sample)) != 1:
        raise click.UsageError("give exactly one of --best K, --worst K and --sample K")
    for option in "tau", "side", "seed":
        source = click.get_current_context().get_parameter_source(option)
        if source != ParameterSource.DEFAULT and not sample:
            raise click.UsageError(f"--{option} goes only with --sample")
    if sample and tau is None:
        raise click.UsageError("--sample needs --tau")
    model, boxes = open_model(name)
    if sample and tau is not None:
        _sample(model, boxes, tau, sample, side, seed, as_json)
    else:
        _rank(model, boxes, best or worst or 0, best is not None, as_json)


def _rank(model: Loaded, boxes: BoxSpace, k: int, best: bool, as_json: bool) -> None:
    found: list[RankedValue] = []
    ended = False
    with contextlib.suppress(Stopped):
        rank_values(boxes, k, best, found)
        ended = True
    if as_json:
        print_json(model.header() | {"values": [ranked_json(each, model.units) for each in found]})
    elif found:
        which = "The best distinct values" if best else "The worst distinct values"
        if ended and len(found) < k:
            which += ", which are all"
        with finishing("writing the rows"):
            prior = model.space.prior is not None
            table = ranked_table(found, boxes.reached, model.units, prior=prior)
        print_lines([heading(model), "", f"{which} (exact; ~ is rounded):", *table.lines()])
    if not ended:
        stop_early(f"with {len(found)} of {k} values, and not all their counts.")


def _sample(
    model: Loaded, boxes: BoxSpace, text: str, k: int, side: Side, seed: int, as_json: bool
) -> None:
    tau = threshold(model, text)
    batch_size = max(BATCH_CHOICES // model.mdp.size, 1)
    batches = _batches(draws(boxes, tau, side, seed), k, batch_size)
    if as_json:
        asked = {"tau": model.units.shown(tau), "side": side, "seed": seed}
        printed = _print_json_draws(model.header() | asked, batches, model)
    else:
        how = "uniform" if model.space.prior is None else "by the prior"
        where = f"the side {side!r} of {tau_text(tau, model.units)}"
        title = f"Independent draws, exactly {how}, from {where}:"
        printed = _print_text_draws(title, batches, model, boxes)
    if printed < k:
        stop_early(f"with {printed} of {k} draws.")


def _batches(endless: Iterator[Completion], k: int, size: int) -> Iterator[list[Completion]]:
    """The first k draws, in lists of at most that size, or fewer if the work is stopped."""
    for done in range(0, k, size):
        wanted = min(size, k - done)
        batch: list[Completion] = []
        with contextlib.suppress(Stopped), stage("drawing policies") as drawing:
            for draw in itertools.islice(endless, wanted):
                batch.append(draw)
                drawing.done = (done + len(batch)) / k
        if batch:
            yield batch
        if len(batch) < wanted:
            return


def _print_json_draws(
    document: dict[str, Any], batches: Iterator[list[Completion]], model: Loaded
) -> int:
    """Print the document with a last key "sample", as the draws come. Returns their number."""
    opening = json_text(document | {"sample": []}).removesuffix("]}")
    printed = 0
    for batch in batches:
        with finishing("printing the results"):
            items = ", ".join(json_text(draw_json(draw, model.units)) for draw in batch)
            click.echo((", " if printed else opening) + items, nl=False)
        printed += len(batch)
    print_lines(["]}" if printed else opening + "]}"])
    return printed


def _print_text_draws(
    title: str, batches: Iterator[list[Completion]], model: Loaded, boxes: BoxSpace
) -> int:
    """Print a table of the draws as they come, and return their number."""
    printed = 0
    for batch in batches:
        with finishing("writing the rows"):
            header, *rows = draws_table(batch, boxes.reached, model.units).lines()
        print_lines(rows if printed else [heading(model), "", title, header, *rows])
        printed += len(batch)
    return printed
