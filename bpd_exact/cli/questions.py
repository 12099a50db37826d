"""What the questions about the whole distribution share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from bpd_exact.cli.models import Loaded, Reader
from bpd_exact.cli.printing import json_option
from bpd_exact.cli.spaces import space_options
from bpd_exact.cli.stopping import given_memory_limit, time_limit_option
from bpd_exact.engine.subsets.boxes import BoxSpace
from bpd_exact.runtime.deadline import stage

Opener = Callable[[str], tuple[Loaded, BoxSpace]]


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add every shared option, and pass the command ``read``, ``jobs`` and ``as_json``."""
    jobs_option = click.option(
        "--jobs", type=click.IntRange(1), help="Threads to use.  [default: all cores]"
    )
    return time_limit_option(space_options(jobs_option(json_option(command))))


def question_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add every shared option, and pass the command ``open_model`` and ``as_json``."""

    @shared_options
    @functools.wraps(command)
    def asked(*, read: Reader, jobs: int | None, **others: Any) -> None:
        def open_model(name: str) -> tuple[Loaded, BoxSpace]:
            model = read(name)
            with stage("reducing the model"):
                return model, BoxSpace(model.space, jobs, given_memory_limit())

        command(open_model=open_model, **others)

    return asked
