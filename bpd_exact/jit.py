"""Numba compilation, with the settings that every kernel shares."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Threads need nogil. The error bounds need IEEE arithmetic, so fastmath stays off.
_SETTINGS = {"nogil": True, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}


def compiled(function: Function, **settings: bool) -> Function:
    """Compile on first use, and keep the machine code on disk if there is anywhere to write."""
    # Numba's cache misses a change to a callee in another file, so name the entry after them all.
    sources = sorted(Path(function.__code__.co_filename).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    function.__qualname__ += f"_{digest.hexdigest()[:8]}"
    try:
        return cast(Function, numba.njit(cache=True, **_SETTINGS, **settings)(function))
    except RuntimeError:  # Numba found no writable folder for its cache.
        return cast(Function, numba.njit(**_SETTINGS, **settings)(function))


def kernel(function: Function) -> Function:
    """The same for a function that allocates nothing, and so need not count array references."""
    return compiled(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Make a function part of the kernels that call it. Python cannot call it."""
    numba.extending.register_jitable(
        _nrt=False, forceinline=True, no_cpython_wrapper=True, **_SETTINGS
    )(function)
    return function
