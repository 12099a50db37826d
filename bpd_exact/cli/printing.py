"""Results on standard output, as JSON or as text for people."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from bpd_exact.numbers.numerals import brief_text
from bpd_exact.runtime.deadline import finishing
from bpd_exact.text.escaping import escaped
from bpd_exact.text.tables import aligned, json_text

if TYPE_CHECKING:
    from bpd_exact.cli.models import Loaded

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")


def heading(model: "Loaded") -> str:
    """The line that names the model, above the results."""
    sizes = f"{model.mdp.size} states, {brief_text(model.space.policies)} policies"
    return f"{model.title}: {sizes}, gamma {brief_text(model.mdp.gamma)}"


def print_lines(lines: Iterable[str]) -> None:
    """Print each as one line, whatever names it holds."""
    with finishing("printing the results"):
        click.echo("".join(f"{escaped(line)}\n" for line in lines), nl=False)


def print_json(document: Mapping[str, Any]) -> None:
    print_lines(map(json_text, [document]))


def print_table(rows: Iterable[Sequence[str]]) -> None:
    print_lines(aligned(rows))
