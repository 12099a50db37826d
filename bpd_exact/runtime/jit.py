"""Numba compilation, with the settings that every kernel shares.

Compiled code may call what these decorators return, and intrinsics. It must not call a function of
ours that is given by ``numba.extending.overload``, which ``code_digest`` cannot follow.
"""

import contextlib
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from bpd_exact.runtime.code_cache import CodeCache
from bpd_exact.runtime.deadline import paused

Function = TypeVar("Function", bound=Callable[..., Any])

# Threads need nogil. The error bounds need IEEE arithmetic, so fastmath stays off.
_SETTINGS = {"nogil": True, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
_CALLED = {**_SETTINGS, "_nrt": False, "no_cpython_wrapper": True}
_INLINED = {**_CALLED, "forceinline": True}


def compiled(function: Function, **settings: bool) -> Function:
    """Compile on first use, and keep the machine code on disk if there is anywhere to write."""
    dispatcher = numba.njit(**_SETTINGS, **settings)(function)
    dispatcher._cache = CodeCache(dispatcher, _INLINED)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Like ``compiled``, for a function that allocates nothing and so counts no references."""
    return compiled(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Make a function part of the kernels that call it. Python cannot call it."""
    numba.extending.register_jitable(**_INLINED)(function)
    return function


def subroutine(function: Function) -> Function:
    """Like ``inlined``, for a long function that kernels should call and not copy."""
    numba.extending.register_jitable(**_CALLED)(function)
    return function


class _Compiling(event.Listener, threading.local):  # type: ignore[misc]
    """Stops the clock while one of our kernels compiles. Loading one from disk is no event."""

    def __init__(self) -> None:
        self._pauses: list[contextlib.ExitStack] = []

    def on_start(self, started: Any) -> None:
        self._pauses.append(contextlib.ExitStack())
        # The caller's own kernels come here too, and one made by exec has no module.
        if str(started.data["dispatcher"].py_func.__module__).startswith("bpd_exact."):
            self._pauses[-1].enter_context(paused("compiling, which happens once"))

    def on_end(self, _: Any) -> None:
        if self._pauses:
            self._pauses.pop().close()


event.register("numba:compile", _Compiling())
