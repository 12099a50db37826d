"""The settings of built-in models and of readers. Numbers are taken as written, like tau."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from bpd_exact.numbers.numerals import brief_text
from bpd_exact.numbers.rationals import Number, exact
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.messages import quoted
from bpd_exact.sources.text import blaming

Pairs: TypeAlias = str | Mapping[str, str]
"""Names and their values, as a mapping or as text such as ``"wall=w,start=a"``."""


def split_settings(text: str) -> dict[str, str]:
    """Split ``key=value,key=value``. A comma that no ``key=`` follows belongs to its value."""
    settings: dict[str, str] = {}
    for part in filter(None, re.split(r",(?=\s*\w[\w-]*\s*=|$)", text)):
        key, equals, value = (piece.strip() for piece in part.partition("="))
        if not equals:
            raise BPDError(f"write the option {quoted(key)} as name=value")
        if key in settings:
            raise BPDError(f"the option {quoted(key)} is given twice")
        settings[key] = value
    return settings


def pairs_of(given: Pairs, option: str) -> dict[str, str]:
    """The names and values that an option holds."""
    if isinstance(given, str):
        with blaming(option):
            return split_settings(given)
    if not isinstance(given, Mapping) or not all(isinstance(v, str) for v in given.values()):
        raise BPDError(f"{option} must be text, or a mapping from names to text")
    return {str(name): value for name, value in given.items()}


def whole(number: Number, name: str, least: int) -> int:
    value = exact(number, name)
    if value.denominator != 1 or value < least:
        raise BPDError(f"{name} is {brief_text(value)}; it must be a whole number from {least} up")
    return value.numerator


def flag(value: object, name: str) -> bool:
    """True or false, or either as text in any case."""
    if isinstance(value, str):
        value = {"true": True, "false": False, "1": True, "0": False}.get(value.lower(), value)
    if value not in (True, False):
        raise BPDError(f"{name} is {value!r}; it must be true or false")
    return bool(value)
