"""The tokens of a PRISM file."""

import re
from typing import NamedTuple

NUMBER = r"(?:[0-9]*\.)?[0-9]+(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(rf'//.*|"[^"\n]*"|{NUMBER}|\w+|<=>|=>|->|[<>!]=|\.\.|\S')


class Token(NamedTuple):
    text: str
    at: int  # Where in the user's text it stands, or the token that it was added for.


class Misplaced(Exception):
    """A token, and what is wrong there."""


def tokens_of(text: str) -> list[Token]:
    """The tokens of a text, without its comments."""
    return [Token(m[0], m.start()) for m in _TOKEN.finditer(text) if not m[0].startswith("//")]


def added(text: str, beside: Token) -> list[Token]:
    """The words of a text, as tokens that stand in the place of another."""
    return [Token(word, beside.at) for word in text.split()]
