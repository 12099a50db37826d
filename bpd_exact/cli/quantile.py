"""``bpd quantile``."""

from collections.abc import Sequence

import click

from bpd_exact.cli.models import Reader
from bpd_exact.cli.printing import heading, print_json, print_lines
from bpd_exact.cli.questions import shared_options
from bpd_exact.cli.stopping import given_memory_limit, stop_early
from bpd_exact.explaining.quantiles import checked_share, quantiles
from bpd_exact.numbers.numerals import brief_text
from bpd_exact.output.values import quantile_json, quantile_text


@click.command()
@click.argument("name", metavar="MODEL")
@click.option(
    "--bpd",
    "asked",
    metavar="Q",
    multiple=True,
    required=True,
    help="A share above 0 and at most 1, such as 1/2 or 99%. May be repeated.",
)
@shared_options
def command(name: str, asked: Sequence[str], read: Reader, jobs: int | None, as_json: bool) -> None:
    """Give the least value tau whose BPD is at least Q, exactly.

    \b
    Example:
      bpd quantile chain:n=8 --bpd 1/2 --bpd 99%
    """
    shares = [checked_share(text, "--bpd") for text in asked]
    model = read(name)
    found = quantiles(model.space, shares, jobs, given_memory_limit())
    if as_json:
        results = [quantile_json(each, model.units) for each in found]
        print_json(model.header() | {"results": results})
    else:
        lines = [f"BPD {brief_text(q.asked)}: {quantile_text(q, model.units)}" for q in found]
        print_lines([heading(model), "", *lines])
    if not all(each.exact for each in found):
        stop_early("with proved bounds.")
