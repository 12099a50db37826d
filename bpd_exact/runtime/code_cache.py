"""Keep machine code on disk. A cache that is damaged or cannot be written costs only time.

An entry is one file, named after all that it was compiled from, so that installations can share a
folder. The file starts with a checksum, since damaged machine code could crash or miscount.
"""

import contextlib
import hashlib
import pickle
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import user_cache_dir

from bpd_exact.runtime.code_digest import code_digest
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.files import write_whole

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folders() -> list[Path]:
    """Where entries are looked for. New ones go to the first folder that takes them."""
    if numba.config.CACHE_DIR:  # The environment variable NUMBA_CACHE_DIR.
        return [Path(numba.config.CACHE_DIR, "bpd_exact")]
    return [
        Path(__file__).parents[1] / "__pycache__",
        Path(user_cache_dir("numba", appauthor=False), "bpd_exact"),
    ]


class CodeCache(caching.NullCache):  # type: ignore[misc]
    """The cache of one compiled function, in the form that Numba's dispatcher calls."""

    def __init__(self, kernel: Any, settings: object) -> None:
        self._kernel = kernel
        self._settings = settings  # Those of the functions that it inlines.

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._file_name(signature)
        for folder in cache_folders():
            try:
                content = (folder / name).read_bytes()
            except OSError:
                continue
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(code).digest():
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # The code holds addresses in this process.
            return
        name = self._file_name(signature)
        code = serialize.dumps(result._reduce())
        for folder in cache_folders():
            with contextlib.suppress(OSError, BPDError):
                folder.mkdir(parents=True, exist_ok=True)
                write_whole(folder / name, hashlib.sha256(code).digest() + code)
                return

    def _file_name(self, signature: Any) -> str:
        arguments, _ = numba.core.sigutils.normalize_signature(signature)
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        processor = self._kernel.targetctx.codegen().magic_tuple()
        settings = self._settings, numba.config.BOUNDSCHECK
        key = code_digest(self._kernel, arguments), versions, processor, settings
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return f"{self._kernel.__name__}-{digest[:24]}.kernel"
