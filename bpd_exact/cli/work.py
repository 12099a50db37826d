"""The options that say how a count is carried out."""

import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any, NoReturn

import click

from bpd_exact.cli.stopping import given_memory_limit, stop_early
from bpd_exact.runtime.deadline import TICK, current, stage
from bpd_exact.runtime.errors import BPDError

CLOSING = 0.2  # Seconds that a stopped command waits to take leave of the scheduler.

jobs_option = click.option(
    "--jobs", type=click.IntRange(1), help="Threads to use.  [default: all cores]"
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on a trusted Dask cluster, such as tcp://host:8786."
)


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[tuple[Executor | None, int | None]]:
    """An executor on the Dask scheduler at ``address`` and its number of threads, or two Nones."""
    if address is None:
        yield None, None
        return
    with stage("connecting to the cluster"):
        try:
            from distributed import Client
        except ImportError:
            raise BPDError(
                "--scheduler needs Dask: install the extra, pip install '.[dask]'"
            ) from None
        try:
            client = Client(address, timeout=10, set_as_default=False)
            threads = sum(client.nthreads().values())
        except (OSError, ValueError) as error:
            raise BPDError(
                f"--scheduler: no Dask scheduler answers at {address}: {error}"
            ) from None
    if not threads:
        click.echo(f"Note: the scheduler at {address} has no worker yet; waiting.", err=True)
    deadline, ended = current(), threading.Event()

    def watch_connection() -> None:
        while not ended.wait(TICK):
            if client.status != "running":
                deadline.stop("the cluster was lost")
        with contextlib.suppress(OSError):
            client.close()

    watcher = threading.Thread(target=watch_connection, daemon=True)
    watcher.start()
    logging.disable(logging.CRITICAL)  # Dask logs a traceback for each task that it loses.
    try:
        yield client.get_executor(pure=False), max(threads, 1)
    finally:
        ended.set()
        watcher.join(CLOSING if deadline.over else 10)
        logging.disable(logging.CRITICAL if watcher.is_alive() else logging.NOTSET)


def work_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass the command ``work``: keyword arguments for ``count_many``."""

    @jobs_option
    @click.option(
        "--checkpoint",
        type=click.Path(dir_okay=False),
        help="Save progress to this file, and resume from it if it exists.",
    )
    @scheduler_option
    @functools.wraps(command)
    def with_work(
        *,
        jobs: int | None,
        checkpoint: str | None,
        scheduler: str | None,
        **others: Any,
    ) -> None:
        with cluster(scheduler) as (executor, threads):
            work = {
                "jobs": jobs or threads,
                "checkpoint": checkpoint,
                "executor": executor,
                "progress": True,
                "memory_limit": given_memory_limit(),
            }
            command(work=work, **others)

    return with_work


def stop_with_bounds(work: dict[str, Any], skipped: str | None = None) -> NoReturn:
    """End a command that has printed proved bounds instead of exact counts."""
    resume = "run the same command to go on" if work["checkpoint"] else "see also `bpd estimate`"
    missing = f" Without an exact count there are no {skipped}." if skipped else ""
    stop_early(f"with proved bounds; {resume}.{missing}")
