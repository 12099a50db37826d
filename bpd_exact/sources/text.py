"""Reading a user's file, within the limit on size."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from bpd_exact.runtime.deadline import check_room
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.limits import check_size

TEXT_COPIES = 6  # A file is held as bytes, as text, and at four bytes a character for parsing.


@contextlib.contextmanager
def blaming(source: object) -> Iterator[None]:
    """Begin the message of any error with the name of the file or model."""
    try:
        yield
    except BPDError as error:
        raise type(error)(f"{source}: {error}") from None
    except UnicodeError as error:
        raise BPDError(
            f"{source}: the text is in another encoding ({error}); save it as UTF-8, or give "
            "--encoding cp1252 for a Western Windows file"
        ) from None


def read_bytes(path: Path) -> bytes:
    size = path.stat().st_size
    check_size(size=size)
    check_room(TEXT_COPIES * size)
    return path.read_bytes()


def read_text(path: Path, encoding: str | None) -> str:
    """Unless an encoding is given, the text is UTF-8, UTF-16 or UTF-32, as JSON may be."""
    data = read_bytes(path)
    try:
        return data.decode(encoding or json.detect_encoding(data))
    except LookupError:
        raise BPDError(f"--encoding: {encoding!r} is unknown; try cp1252 or utf-16") from None
