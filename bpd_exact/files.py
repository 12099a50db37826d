"""Write a file so that it is either whole or untouched."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

PathName: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: PathName) -> Iterator[Path]:
    """Yield a scratch file beside ``path``, which takes its place if the block ends normally."""
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        scratch.touch(exist_ok=False)
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.filename == str(scratch):
            error.filename = os.fspath(path)
        raise
    finally:
        if scratch.exists():
            scratch.unlink()
