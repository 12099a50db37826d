"""Standard output and error, made safe for any name and any encoding."""

import io
from typing import TextIO

from bpd_exact.runtime.messages import visible
from bpd_exact.runtime.progress import clearing_bar


def _spelled_out(text: str) -> str:
    """Spell out control characters. A note or an error keeps only its last line end."""
    # Click writes bytes to see if a stream takes them, and this raises the TypeError that says no.
    message = str.startswith(text, ("Note: ", "Error: "))
    if message and text.endswith("\n"):
        return visible(text[:-1]) + "\n"
    return "\n".join(map(visible, text.split("\n")))


class Escaped(io.TextIOBase):
    """Spells out control characters, and those that the stream's encoding lacks.

    Line ends pass, except within a note or an error, so results go through ``print_lines``.
    """

    encoding = "utf-8"  # It takes any text, so Click has no reason to go round it.

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()

    def write(self, text: str) -> int:
        bar = text[:1] == "\r" and self.isatty()  # A progress bar redraws its own line.
        shown = text if bar else _spelled_out(text)
        encoding = self._stream.encoding or "utf-8"
        shown = shown.encode(encoding, "backslashreplace").decode(encoding)
        if bar or not text or not self.isatty():
            self._stream.write(shown)
        else:
            with clearing_bar():
                print(shown, end="", file=self._stream, flush=True)
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def close(self) -> None:
        """The stream is not ours to close, or to flush when we are collected."""

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()
