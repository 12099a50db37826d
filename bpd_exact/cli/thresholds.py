"""``--tau``: thresholds as the user means them."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import click

from bpd_exact.cli.models import Loaded
from bpd_exact.numbers.numerals import short_text
from bpd_exact.solving.thresholds import FORMS, NamedValues, Threshold, parse_threshold

TAU_HELP = f"A threshold: a number, or {FORMS}."


def taus_option(help: str = TAU_HELP) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add ``--tau``, and pass the command ``taus``: the texts that were given, at least one."""
    return click.option(
        "--tau", "taus", metavar="T", multiple=True, required=True, help=f"{help} May be repeated."
    )


def typed_threshold(text: str, option: str = "--tau") -> Threshold:
    """Read what the user typed, with a note if it may have been meant as a percentile."""
    parsed = parse_threshold(text, option)
    if "%" in text and not parsed.weights:
        click.echo(
            f"Note: {option} {text} is read as the value {short_text(parsed.offset)}, not as a "
            "percentile of the policies; `bpd curve` shows where those lie.",
            err=True,
        )
    return parsed


def thresholds(model: Loaded, texts: Sequence[str]) -> list[Fraction]:
    """The library's tau for each text. A mistyped one is refused before any is worked out."""
    parsed = [typed_threshold(text) for text in texts]
    values = NamedValues(model.space, model.units)
    return [values.tau(each) for each in parsed]


def threshold(model: Loaded, text: str) -> Fraction:
    (tau,) = thresholds(model, [text])
    return tau


def distinct_thresholds(model: Loaded, texts: Sequence[str]) -> list[Fraction]:
    """Each tau once, at its last place, so that the last one given is still the last."""
    backwards = dict.fromkeys(reversed(thresholds(model, texts)))
    return list(reversed(backwards))


def with_each_result(results: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The JSON of a command whose keys are those of one threshold.

    They hold the last threshold's answer. With several thresholds, ``results`` holds them all.
    """
    if len(results) == 1:
        return dict(results[0])
    return {**results[-1], "results": results}
