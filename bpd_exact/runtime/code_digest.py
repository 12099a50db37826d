"""A digest of everything that Numba builds into a function's machine code.

Numba freezes the global constants that a function names, and compiles in the functions that it
calls. Its own cache notices no change to those when they are in another file. This digest follows
the names, so it changes with what is compiled and with nothing else.
"""

import hashlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic


def code_digest(kernel: Dispatcher, arguments: tuple[types.Type, ...]) -> str:
    """The SHA-256 digest of what the kernel is compiled from, for arguments of these types."""
    package = kernel.py_func.__module__.partition(".")[0]
    facts = [*_Walk(package).value(kernel, []), *_argument_types(arguments)]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _argument_types(arguments: tuple[types.Type, ...]) -> Iterator[object]:
    for argument in arguments:
        yield str(argument)
        if isinstance(argument, types.BaseNamedTuple):
            yield argument.instance_class.__module__, argument.fields
        if isinstance(argument, types.BaseTuple):
            yield from _argument_types(tuple(argument))


class _Walk:
    """Lists the facts about a value, and about all that it leads to within one package."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._seen: set[FunctionType | ModuleType] = set()

    def value(self, value: Any, names: list[str]) -> Iterator[object]:
        """``names`` are the globals and attributes that the code which uses the value mentions."""
        if isinstance(value, Dispatcher):
            yield sorted(value.targetoptions.items())
            yield from self.value(value.py_func, names)
        elif isinstance(value, _Intrinsic):
            # Its file may also register types and operators, which no name leads to.
            yield Path(inspect.getfile(value._defn)).read_bytes()
            yield from self.value(value._defn, names)
        elif isinstance(value, ModuleType):
            yield from self._module(value, names)
        elif isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, type):
            yield value.__module__, value.__qualname__, getattr(value, "_fields", None)
            yield getattr(value, "_field_defaults", None), getattr(value, "__members__", None)
        elif isinstance(value, np.ndarray):
            yield value.dtype.str, value.shape, value.tobytes()
        elif isinstance(value, tuple):
            yield len(value), getattr(value, "_fields", None)
            for item in value:
                yield from self.value(item, names)
        else:
            yield repr(value)

    def _is_ours(self, module: str) -> bool:
        return module.partition(".")[0] == self._package

    def _module(self, module: ModuleType, names: list[str]) -> Iterator[object]:
        yield module.__name__
        if self._is_ours(module.__name__) and module not in self._seen:
            self._seen.add(module)
            yield from self._named(vars(module), names)
            self._seen.remove(module)  # Another function may name other attributes.

    def _function(self, function: FunctionType) -> Iterator[object]:
        yield function.__module__, function.__qualname__
        if not self._is_ours(function.__module__) or function in self._seen:
            return
        self._seen.add(function)
        names: list[str] = []
        for code in _with_nested(function.__code__):
            constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
            yield code.co_code, code.co_names, code.co_varnames, code.co_argcount, constants
            names += code.co_names
        enclosed = tuple(cell.cell_contents for cell in function.__closure__ or ())
        yield from self.value((enclosed, function.__defaults__), names)
        yield from self._named(function.__globals__, names)

    def _named(self, namespace: dict[str, Any], names: list[str]) -> Iterator[object]:
        for name in dict.fromkeys(names):
            if name in namespace:
                yield name
                yield from self.value(namespace[name], names)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the comprehensions and functions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
