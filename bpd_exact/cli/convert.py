"""``bpd convert``."""

import json
import shlex
from pathlib import Path

import click

from bpd_exact.cli.models import Reader, is_distribution, model_options
from bpd_exact.cli.printing import json_option, print_json, print_lines
from bpd_exact.cli.stopping import time_limit_option
from bpd_exact.model.mdp import MDP, pays_after_arrival
from bpd_exact.numbers.numerals import exact_text
from bpd_exact.runtime.deadline import stage
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.files import check_writable
from bpd_exact.sources import save

PLAIN_NOTE = (
    "is a plain model, which pays on the step after an arrival; to arrive within H steps, "
    "read it with a --horizon of H + 1"
)


@click.command()
@click.argument("name", metavar="MODEL")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@time_limit_option
@model_options
@json_option
def command(name: str, out: Path, read: Reader, as_json: bool) -> None:
    """Write the exact model, after any repairs, as JSON, CSV or TSV.

    A table holds neither gamma nor the start, so the flags that supply them are printed.

    \b
    Example:
      bpd convert grid:slip=1/5 grid.json
      bpd convert chain:n=5 chain.csv
    """
    if out.exists() and Path(name).exists() and out.samefile(name):
        raise BPDError(f"{out} is the model itself; choose another name for the output")
    check_writable(out)
    model = read(name)
    with stage("writing the model"):
        save(model.mdp.negated() if model.cost else model.mdp, out)  # Costs stay costs.
    if pays_after_arrival(model.mdp):
        click.echo(f"Note: {out} {PLAIN_NOTE}", err=True)
    flags = [] if out.suffix.lower() == ".json" else _table_flags(model.mdp)
    if model.cost:
        flags.append("--cost")
    if as_json:
        print_json({**model.header(), "output": str(out), "flags": flags})
    elif flags:
        print_lines([f"Wrote {out}; read it with {shlex.join(flags)}"])
    else:
        print_lines([f"Wrote {out}"])


def _table_flags(mdp: MDP) -> list[str]:
    start = next(iter(mdp.start))
    if len(mdp.start) > 1 or is_distribution(start) or not start.isprintable():
        start = json.dumps({state: exact_text(share) for state, share in mdp.start.items()})
    return ["--gamma", exact_text(mdp.gamma), "--start", start]
