"""Numba compilation, with the settings that every kernel shares."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Threads need nogil. The error bound needs IEEE arithmetic, so fastmath stays off.
_SETTINGS = {"nogil": True, "error_model": "numpy", "fastmath": False}


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk if there is anywhere to write."""
    try:
        return cast(Function, numba.njit(cache=True, **_SETTINGS)(function))
    except RuntimeError:  # Numba found no writable folder for its cache.
        return cast(Function, numba.njit(**_SETTINGS)(function))
