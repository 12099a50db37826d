"""What ``bpd`` and ``bpd-check`` share: commands loaded on demand, and how errors end a run."""

import contextlib
import gc
import importlib
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import click

from bpd_exact.cli.repeats import check_repeats
from bpd_exact.cli.streams import Escaped
from bpd_exact.runtime.errors import BPDError, UnsavedWork

CHECK_FAILED, BAD_INPUT, STOPPED_EARLY = 1, 2, 3


def error_text(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}"


class Commands(click.Group):
    """Command ``name`` is the attribute ``command`` of the module ``package.name``."""

    overdue = False  # A command's deadline has passed.

    def __init__(self, package: str, names: Sequence[str], help: str) -> None:
        super().__init__(help=help, context_settings={"help_option_names": ["-h", "--help"]})
        self.package, self.names = package, names
        click.version_option(package_name="bpd-exact")(self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        gc.set_threshold(50_000, 20, 100)  # A full collection of a large model cannot be stopped.
        try:
            return super().__call__(*args, **kwargs)
        except SystemExit as end:
            if not isinstance(end.code, int) or not (self.overdue or end.code == STOPPED_EARLY):
                raise
            # A thread may be deep in a solve or the compiler, and a normal exit would wait for it.
            for stream in sys.stdout, sys.stderr:
                with contextlib.suppress(OSError):
                    stream.flush()
            os._exit(end.code)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        streams = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = ours = Escaped(sys.stdout), Escaped(sys.stderr)
        try:
            return super().main(*args, **kwargs)
        finally:
            if (sys.stdout, sys.stderr) == ours:  # Click wraps them once a pipe has closed.
                sys.stdout, sys.stderr = streams

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.names:
            return None
        command: click.Command = importlib.import_module(f"{self.package}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, words = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            check_repeats(command, words)
        return name, command, words

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _showing_warnings():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of our output has gone.
        except BPDError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except OSError as error:
            click.echo(f"Error: {error_text(error)}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Stopped early (Ctrl-C).", err=True)
            ctx.exit(STOPPED_EARLY)


@contextlib.contextmanager
def _showing_warnings() -> Iterator[None]:
    """Print warnings as notes. One about unsaved work is an error, which sets the exit status."""
    unsaved = []

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if isinstance(message, UnsavedWork):
            unsaved.append(message)
            click.echo(f"Error: {message}", err=True)
        else:
            click.echo(f"Note: {message}", err=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UnsavedWork)
        warnings.showwarning = show
        try:
            yield
        except click.exceptions.Exit:
            if not unsaved:
                raise
    if unsaved:
        raise click.exceptions.Exit(BAD_INPUT)
