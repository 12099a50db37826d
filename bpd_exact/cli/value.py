"""``bpd value``."""

import click

from bpd_exact.cli.models import Reader
from bpd_exact.cli.printing import json_option, print_json, print_lines
from bpd_exact.cli.spaces import space_options
from bpd_exact.cli.stopping import stop_early, time_limit_option
from bpd_exact.output.values import value_json, value_line
from bpd_exact.runtime.deadline import Stopped
from bpd_exact.runtime.errors import BPDError, InvalidMDP, LimitExceeded
from bpd_exact.solving.values import value_bounds
from bpd_exact.sources.policies import read_policy


@click.command()
@click.argument("name", metavar="MODEL")
@click.option(
    "--policy",
    required=True,
    type=click.Path(dir_okay=False),
    help="A JSON object from state to action, or to the probabilities of actions; or 'uniform'. "
    "States with one action may be left out.",
)
@time_limit_option
@space_options
@json_option
def command(name: str, policy: str, read: Reader, as_json: bool) -> None:
    """Print the exact value of one policy.

    \b
    Example:
      echo '{"s0": "right", "s1": "right"}' > policy.json
      bpd value chain:n=2 --policy policy.json
    """
    model, actions = read(name), read_policy(policy)
    known = []
    try:
        for bounds in value_bounds(model.space, actions):
            known.append(bounds)
    except Stopped:
        if not known:
            raise
    except (InvalidMDP, LimitExceeded):
        raise
    except BPDError as error:
        raise BPDError(f"{policy}: {error}") from None
    low, high = known[-1]
    if as_json:
        print_json(model.header() | value_json((low, high), model.units))
    else:
        print_lines([value_line((low, high), model.units)])
    if low != high:
        stop_early("with proved bounds.")
