"""``bpd count``."""

import itertools
from collections.abc import Sequence
from fractions import Fraction
from operator import attrgetter
from typing import Any, get_args

import click

from bpd_exact.cli.certificate import Certificate, certificate_options
from bpd_exact.cli.models import Loaded, Reader
from bpd_exact.cli.outputs import check_outputs
from bpd_exact.cli.printing import heading, json_option, print_json, print_lines
from bpd_exact.cli.spaces import space_options
from bpd_exact.cli.stopping import stop_early, time_limit_option
from bpd_exact.cli.thresholds import taus_option, thresholds
from bpd_exact.cli.work import stop_with_bounds, work_options
from bpd_exact.counting.count import count_many
from bpd_exact.counting.examples import Side, example_behaviours
from bpd_exact.output.counts import count_json, count_lines, example_json, example_line
from bpd_exact.results.count import Count
from bpd_exact.runtime.deadline import Stopped, stage
from bpd_exact.runtime.errors import Interrupted
from bpd_exact.solving.values import Completion

Examples = dict[Side, list[Completion]]


@click.command()
@click.argument("name", metavar="MODEL")
@taus_option()
@click.option(
    "--show",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="List N behaviours from each side: policies that differ in a state that they reach.",
)
@certificate_options
@time_limit_option
@space_options
@work_options
@json_option
def command(
    name: str,
    taus: Sequence[str],
    show: int,
    certificate: Certificate,
    read: Reader,
    work: dict[str, Any],
    as_json: bool,
) -> None:
    """Count the policies below, equal to and above each threshold, exactly.

    MODEL is a file, or a built-in model such as chain:n=10 or gym:FrozenLake-v1.

    \b
    Example:
      bpd count grid:slip=1/5 --tau 0 --tau 1/2
    """
    check_outputs([name], certificate=certificate.path, checkpoint=work["checkpoint"])
    model = read(name)
    seconds = certificate.prepare(model.space)
    numbers = thresholds(model, taus)
    try:
        counts = count_many(model.space, numbers, estimate=True, time_limit=seconds, **work)
    except Interrupted as interrupted:
        counts = interrupted.counts
    exact = all(count.exact for count in counts)
    examples: list[Examples] = [{} for _ in counts]
    listed = True
    if show and exact:
        listed = _find_examples(model, counts, show, work["jobs"], examples)
    try:
        if as_json:
            _print_json(model, counts, examples)
        else:
            _print_text(model, counts, examples)
    finally:  # Also if the reader of our output has gone.
        certificate.write(model.space, counts, model.units)
    if not exact:
        stop_with_bounds(work, skipped="examples" if show else None)
    if not listed:
        stop_early("with exact counts, but not every example.")


def _find_examples(
    model: Loaded, counts: Sequence[Count], limit: int, jobs: int | None, into: list[Examples]
) -> bool:
    """Sort each side from its extreme towards tau, and say whether the search ended."""
    try:
        with stage("finding examples"):
            for count, examples in zip(counts, into, strict=True):
                examples |= {side: [] for side in get_args(Side)}
                for side in "below", "above", "equal":  # The last is as hard as counting.
                    share = Fraction(getattr(count, side), count.total)
                    found = example_behaviours(model.space, count.tau, side, share, jobs)
                    for example in itertools.islice(found, limit):
                        examples[side].append(example)
                        examples[side].sort(key=attrgetter("value"), reverse=side == "above")
    except (Stopped, Interrupted):
        return False
    return True


def _print_json(model: Loaded, counts: Sequence[Count], examples: Sequence[Examples]) -> None:
    results = [count_json(count, model.units) for count in counts]
    for result, shown in zip(results, examples, strict=True):
        for side, some in shown.items():
            found = [example_json(model.space, example, model.units) for example in some]
            result.setdefault("examples", {})[side] = found
    print_json(model.header() | {"results": results})


def _print_text(model: Loaded, counts: Sequence[Count], examples: Sequence[Examples]) -> None:
    lines = [heading(model)]
    if model.space.prior is not None:
        lines.append("Each side is a probability under the prior.")
    for count, shown in zip(counts, examples, strict=True):
        lines += ["", *count_lines(count, model.units)]
        for side, some in shown.items():
            lines += (
                f"  {side}, {example_line(model.space, example, model.units)}" for example in some
            )
    print_lines(lines)
