"""``bpd curve``."""

import contextlib
import importlib
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import click

from bpd_exact.cli.models import Loaded, Reader
from bpd_exact.cli.outputs import check_outputs, csv_option, latex_option, log_option, plot_option
from bpd_exact.cli.printing import json_option, print_lines
from bpd_exact.cli.spaces import space_options, with_options
from bpd_exact.cli.stopping import time_limit_option
from bpd_exact.cli.thresholds import typed_threshold
from bpd_exact.cli.variants import Variant, variant_options, variants_of
from bpd_exact.cli.work import stop_with_bounds, work_options
from bpd_exact.curves import building, listing, ranges
from bpd_exact.curves.building import MAX_STEPS, STEPS, VALUE_LIMIT
from bpd_exact.curves.moments import Moments
from bpd_exact.curves.result import Curve, Span, checked_span, save_curves, with_moments
from bpd_exact.numbers.numerals import brief_text, short_text
from bpd_exact.numbers.rationals import Value
from bpd_exact.output.curves import (
    answer,
    curve_json,
    curves_csv,
    curves_latex,
    curves_lines,
    moments_json,
    moments_lines,
)
from bpd_exact.results.count import Count
from bpd_exact.runtime.deadline import Deadline, Stopped, current, finishing, stage
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.files import write_whole
from bpd_exact.solving.thresholds import NamedValues, Threshold
from bpd_exact.sources.text import blaming
from bpd_exact.text.tables import json_text

LISTING_SHARE = 0.75  # Of the time limit, for --all. The rest is kept for a grid, should it fail.
RANGES_NOTE = (
    "the models' values have different ranges, so a lower BPD or Mean BPD may only mean higher "
    "rewards; --relative puts each model on its own range"
)


class Subject(NamedTuple):
    """What one curve is of. A ``span`` of None is yet to be found."""

    model: Loaded
    variant: Variant
    span: Span | None
    relative_to: Span | None


class Written(NamedTuple):
    """Curves, the lines to print for them, and the text of each file by its name."""

    curves: list[Curve]
    lines: list[str]
    files: dict[str, str]


@click.command("curve")
@click.argument("names", metavar="MODEL...", nargs=-1, required=True)
@click.option(
    "--steps",
    type=click.IntRange(1, MAX_STEPS),
    default=STEPS,
    show_default=True,
    help="Equal steps across the range; there is one more threshold.",
)
@click.option(
    "--range",
    "ends",
    nargs=2,
    metavar="LO HI",
    help="The range of tau.  [default: the worst to the best value of all the models]",
)
@click.option(
    "--all",
    "all_values",
    is_flag=True,
    help="Use every distinct value as a threshold, and give their mean and variance.",
)
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=VALUE_LIMIT,
    show_default=True,
    help="The most values that --all works out.",
)
@click.option(
    "--relative",
    is_flag=True,
    help="Put each model on its own range, from 0 at its worst value to 1 at its best.",
)
@variant_options
@plot_option
@log_option
@csv_option
@latex_option
@time_limit_option
@space_options
@work_options
@json_option
def command(
    names: tuple[str, ...],
    steps: int,
    ends: tuple[str, str] | None,
    all_values: bool,
    limit: int,
    relative: bool,
    spaces: tuple[str, ...],
    labels: tuple[str, ...],
    plot: str | None,
    log: bool,
    csv: str | None,
    latex: str | None,
    read: Reader,
    work: dict[str, Any],
    as_json: bool,
) -> None:
    """Give BPD against tau, and its integral, for one model or several.

    \b
    Example:
      bpd curve grid:slip=0 grid:slip=1/5 --range -1 1 --plot grid.png
      bpd curve grid --space '' --space '--prior up=4,right=4' --plot prior.png
      bpd curve chain:n=6 --all --csv chain.csv --latex chain.tex
    """
    variants = variants_of(names, spaces, labels)
    asked = [typed_threshold(text, "--range") for text in ends or ()]
    if all_values and (work["checkpoint"] or work["executor"]):
        click.echo("Note: --all runs on this machine, and keeps no checkpoint", err=True)
    check_outputs(names, log, checkpoint=work["checkpoint"], plot=plot, csv=csv, latex=latex)
    plain = {name: read(name) for name in dict.fromkeys(names)}
    models = [with_options(plain[variant.name], variant.options) for variant in variants]
    if relative:
        pairs = zip(models, variants, strict=True)
        subjects = [_on_own_range(model, variant, asked) for model, variant in pairs]
    else:
        span = _shared_span(models, asked, needed=not all_values)
        subjects = [Subject(m, v, span, None) for m, v in zip(models, variants, strict=True)]
    if plot:
        importlib.import_module("bpd_exact.text.plots")  # While the time limit still covers it.

    def written(curves: list[Curve], moments: Sequence[Moments | None] = ()) -> Written:
        files = {}
        if csv:
            files[csv] = curves_csv(curves)
        if latex:
            files[latex] = curves_latex(curves)
        return Written(curves, list(_lines(subjects, curves, as_json, moments)), files)

    listed = None
    if all_values:
        try:  # The rows of every value are many, so writing them may be stopped too.
            with Deadline(current().share(LISTING_SHARE)), stage("writing the rows"):
                listed = written(*_every_value(subjects, limit, work))
        except Stopped:
            if current().reason:
                raise
            click.echo("Note: too little time to list every value, so this is a grid", err=True)
    result = listed
    if result is None:
        curves = _grids(subjects, steps, work)
        with finishing("writing the rows"):
            result = written(curves)
    try:
        print_lines(result.lines)
    finally:  # Also when the reader of a long table, such as head, has gone.
        with finishing("writing the files"):
            for path, text in result.files.items():
                write_whole(path, text)
            if plot:
                save_curves(result.curves, plot, log=log)
    if (all_values and not listed) or not all(curve.exact for curve in result.curves):
        stop_with_bounds(work)


def _on_own_range(model: Loaded, variant: Variant, asked: Sequence[Threshold]) -> Subject:
    values = NamedValues(model.space, model.units)
    with blaming(model.name):
        span = own = ranges.own_range(values)
        if asked:
            low, high = (values.tau(ranges.on_own_range(end)) for end in asked)
            span = checked_span((low, high))
    return Subject(model, variant, span, own)


def _shared_span(models: Sequence[Loaded], asked: Sequence[Threshold], needed: bool) -> Span | None:
    """The one range of all the curves. Without ``--range`` it is found only if it is ``needed``."""
    named = any({"best", "worst"} & end.weights.keys() for end in asked)
    each_ends: list[dict[str, Value]] = []
    if named or (needed and not asked):
        each_ends = [ranges.value_ends(model.space) for model in models]
    elif len(models) > 1:  # They serve only the note, so they get little time.
        with contextlib.suppress(Stopped), Deadline(current().share(1 / 10)):
            each_ends = [ranges.value_ends(model.space) for model in models]
    if any(ends != each_ends[0] for ends in each_ends):
        click.echo(f"Note: {RANGES_NOTE}", err=True)
    if asked:
        return _asked_span(models, asked, each_ends)
    return ranges.widest_span(each_ends) if needed else None


def _asked_span(
    models: Sequence[Loaded], asked: Sequence[Threshold], each_ends: Sequence[Mapping[str, Value]]
) -> Span:
    """The best and the worst are those of all the models. Costs may come in either order."""
    units = models[0].units

    def value_of(name: str) -> Value:
        if name == "best":
            return max(ends[name] for ends in each_ends)
        if name == "worst":
            return min(ends[name] for ends in each_ends)
        if len(models) > 1:
            raise BPDError("each model has its own uniform value; give a number, or --relative")
        return NamedValues(models[0].space).value(name)

    with blaming("--range"):
        low, high = (end.worked_out(value_of, units) for end in asked)
    if units.cost and low > high:
        low, high = high, low
    return checked_span((low, high))


def _curve(subject: Subject, counts: Sequence[Count], span: Span) -> Curve:
    label = subject.variant.label or _name(subject.model)
    cost = subject.model.cost
    return Curve(counts, label=label, span=span, cost=cost, relative_to=subject.relative_to)


def _grids(subjects: Sequence[Subject], steps: int, work: dict[str, Any]) -> list[Curve]:
    """The curves at evenly spaced thresholds."""
    spaces = [subject.model.space for subject in subjects]
    spans = [subject.span for subject in subjects if subject.span]
    if not spans:
        spans = [ranges.widest_span(map(ranges.value_ends, spaces))] * len(subjects)
    taus: list[list[Fraction]] = [building.spaced(span, steps) for span in spans]
    found = list(building.count_each(spaces, taus, **work))
    with finishing("writing the rows"):
        return list(map(_curve, subjects, found, spans))


def _every_value(
    subjects: Sequence[Subject], limit: int, work: dict[str, Any]
) -> tuple[list[Curve], list[Moments | None]]:
    """The curves at every value, with their moments. Relative curves are listed one by one."""
    local = {option: work[option] for option in building.LOCAL}
    batches = [[subject] for subject in subjects] if subjects[0].relative_to else [list(subjects)]
    curves, all_moments = [], []
    for batch in batches:
        named = [(_name(subject.model), subject.model.space) for subject in batch]
        found, span, moments = listing.list_each(named, batch[0].span, limit, **local)
        for subject, counts, own in zip(batch, found, moments, strict=True):
            curves.append(with_moments(_curve(subject, counts, span), own))
        all_moments += moments
    return curves, all_moments


def _name(model: Loaded) -> str:
    return " ".join([model.name, *model.space_flags])


def _lines(
    subjects: Sequence[Subject],
    curves: Sequence[Curve],
    as_json: bool,
    moments: Sequence[Moments | None],
) -> Iterator[str]:
    for subject, curve in zip(subjects, curves, strict=True):
        model = subject.model
        if as_json:
            own = moments_json(curve) if moments else {}
            yield json_text(model.header() | curve_json(curve) | own)
        else:
            yield _title(model, curve)
    if not as_json:
        yield ""
        yield from curves_lines(curves)
        if moments:
            yield from moments_lines(curves, moments)


def _title(model: Loaded, curve: Curve) -> str:
    title = f"{model.title}: {brief_text(model.space.policies)} policies, {answer(curve)}"
    if curve.label != _name(model):
        title = f"{curve.label} = {title}"
    if curve.relative_to:
        worst, best = (short_text(model.units.shown(end)) for end in curve.relative_to)
        title += f"; 0 is {worst}, and 1 is {best}"
    return title
