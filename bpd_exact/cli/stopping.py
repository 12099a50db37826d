"""``--time-limit``, ``--memory-limit``, and how a command ends when it is stopped."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import click

from bpd_exact.cli.group import STOPPED_EARLY, Commands
from bpd_exact.runtime.deadline import Deadline, Stopped, current
from bpd_exact.runtime.errors import LimitExceeded
from bpd_exact.runtime.memory import DEFAULT_LIMIT, make_room


@contextlib.contextmanager
def command_deadline(
    seconds: float | None = None, megabytes: float | None = None
) -> Iterator[Deadline]:
    """Show progress, and cut any stage short at a limit, at Ctrl-C or at SIGTERM."""
    with Deadline(seconds, progress=True, preemptive=True) as deadline:
        try:
            if megabytes is not None:
                deadline.limit_memory(megabytes)
            yield deadline
        except Stopped as stopped:
            stop_early(f"while {stopped.during}." if stopped.during else "with no result.")
        except MemoryError as error:
            make_room(error)
            deadline.run_out_of_memory()
            stop_early("with no result.")
        except LimitExceeded:
            if not deadline.shortage:
                raise
            stop_early("with no result.")
        finally:
            if deadline.over:
                exit_without_waiting()


def exit_without_waiting() -> None:
    """Let the program end without waiting for threads whose work was abandoned."""
    group = click.get_current_context().find_root().command
    if isinstance(group, Commands):
        group.overdue = True


def time_limit_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add both limits, and run the whole command under them. Put this above other wrappers."""

    @click.option(
        "--time-limit",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="Stop after this long, with whatever is known by then.",
    )
    @click.option(
        "--memory-limit",
        type=click.FloatRange(0, 1e9, min_open=True),
        metavar="MB",
        help="Use slower methods, or stop early, rather than more memory.  "
        f"[default: {DEFAULT_LIMIT}, for counting only]",
    )
    @functools.wraps(command)
    def limited(*, time_limit: float | None, memory_limit: float | None, **others: Any) -> None:
        with command_deadline(time_limit, memory_limit):
            command(**others)

    return limited


def given_memory_limit() -> float | None:
    """The value of ``--memory-limit``, to pass on to the library."""
    megabytes: float | None = click.get_current_context().params["memory_limit"]
    return megabytes


def stop_early(outcome: str) -> NoReturn:
    """Say why the command stopped and with what ``outcome``, and exit with status 3."""
    click.echo(f"Stopped early ({current().cause}) {outcome}", err=True)
    raise click.exceptions.Exit(STOPPED_EARLY)
