"""``--space`` and ``--label``, for the commands that set several models side by side."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

from bpd_exact.cli.spaces import parsed_options


class Variant(NamedTuple):
    """A model's name, the options of one ``--space`` for it, and any ``--label``."""

    name: str
    options: dict[str, Any]
    words: list[str]  # The options as they were typed.
    label: str | None

    @property
    def title(self) -> str:
        """The name, followed by the options."""
        return " ".join([self.name, *self.words])


def variant_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass the command ``spaces`` and ``labels``."""
    label_option = click.option(
        "--label", "labels", multiple=True, help="A name to show, once for each model and space."
    )
    space_option = click.option(
        "--space",
        "spaces",
        multiple=True,
        metavar="OPTIONS",
        help="Take each model in this policy space, such as '--horizon 20 --timed', or '' for no "
        "further option. May be repeated.",
    )
    return space_option(label_option(command))


def variants_of(
    names: Sequence[str], spaces: Sequence[str], labels: Sequence[str]
) -> list[Variant]:
    """Each model in each space, model by model."""
    each_options = [(parsed_options(text), shlex.split(text)) for text in spaces or [""]]
    unlabelled = [(name, *options) for name in names for options in each_options]
    if labels and len(labels) != len(unlabelled):
        each = "model and space" if spaces else "model"
        raise click.UsageError(
            f"give --label once for each {each}: {len(unlabelled)}, not {len(labels)}"
        )
    return [Variant(*each, labels[i] if labels else None) for i, each in enumerate(unlabelled)]
