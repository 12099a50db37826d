"""An option that takes one value and is given several. No value is dropped in silence.

A *setting*, such as a number or one of a fixed set of choices, takes its last value with a note, so
that a script may override its own defaults. Any other option names something, such as a file, a
target or a list, and the user may expect both to count. So a second value is refused.
"""

import copy
from collections.abc import Sequence

import click

SETTING_TYPES = (click.types.IntParamType, click.types.FloatParamType, click.Choice)
SETTINGS_READ_AS_TEXT = {
    "--gamma",
    "--noise",
    "--slip",
    "--step-reward",
    "--tolerance",
    "--epsilon",
    "--delta",
    "--encoding",
    "--layout",
    "--scheduler",
}


def check_repeats(command: click.Command, words: Sequence[str]) -> None:
    """Note or refuse each option of the command that these words give two different values."""
    for option, values in _given_values(command, words):
        *earlier, last = values
        dropped = [value for value in earlier if value != last]
        if not dropped:
            continue
        flag = option.opts[0]
        if flag not in SETTINGS_READ_AS_TEXT and not isinstance(option.type, SETTING_TYPES):
            hint = "; join the entries with commas" if "=" in last else ""
            raise click.UsageError(
                f"{flag} takes one value, but was given {dropped[0]!r} and {last!r}{hint}"
            )
        click.echo(f"Note: {flag} {last} overrides {flag} {', '.join(dropped)}", err=True)


def _given_values(
    command: click.Command, words: Sequence[str]
) -> list[tuple[click.Option, list[str]]]:
    """Each option that keeps one value, with all those that the words give it."""
    single, parameters = [], []
    for parameter in command.params:
        if isinstance(parameter, click.Option) and not (parameter.is_flag or parameter.multiple):
            parameter = copy.copy(parameter)
            parameter.multiple = True
            single.append(parameter)
        parameters.append(parameter)
    collecting = click.Command(command.name, params=parameters)
    context = click.Context(collecting, resilient_parsing=True)  # The command reports bad usage.
    given, _, _ = collecting.make_parser(context).parse_args(list(words))
    return [
        (option, [value if option.nargs == 1 else " ".join(value) for value in given[option.name]])
        for option in single
        if option.name in given
    ]
