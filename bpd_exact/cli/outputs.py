"""The options that name files to write, checked before any work is done."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.files import PICTURES, check_writable

FILE = click.Path(dir_okay=False, readable=False)

plot_option = click.option("--plot", type=FILE, help="Draw it in this .png, .pdf or .svg file.")
csv_option = click.option("--csv", type=FILE, help="Write the exact rows to this file.")
latex_option = click.option("--latex", type=FILE, help="Write a booktabs table to this file.")
log_option = click.option("--log", is_flag=True, help="Plot log10 GPD instead of BPD.")


def check_outputs(models: Sequence[str], log: bool = False, **outputs: str | None) -> None:
    """Refuse a file that could not be written, or that would replace a model or another output."""
    if log and not outputs["plot"]:
        raise click.UsageError("--log changes only the picture; give --plot FILE too")
    taken = {Path(name).resolve(): "a model" for name in models if os.path.exists(name)}
    for option, name in outputs.items():
        if name is None:
            continue
        path = Path(name).resolve()
        if option == "plot" and Path(name).suffix.lower() not in PICTURES:
            raise BPDError(f"--plot {name}: the name must end in {', '.join(PICTURES)}")
        if not path.parent.is_dir():
            raise BPDError(f"--{option} {name}: there is no folder {Path(name).parent}")
        if path in taken:
            raise BPDError(f"--{option} {name}: that file is also {taken[path]}; name another")
        check_writable(name)
        taken[path] = f"given to --{option}"
