import errno
import importlib
import pathlib
import sys
from collections import namedtuple

import numba
import pytest
from numba.core import event

from bpd_exact.runtime import jit
from bpd_exact.runtime.code_digest import code_digest
from bpd_exact.runtime.deadline import Deadline

FILES = {
    "kernel": """
from bpd_exact.runtime.jit import kernel
from sample import steps
from sample.calls import callee, emitted, unused

@kernel
def run(x):
    return steps.step(x) + callee(x) + emitted(x)
""",
    "steps": """
from bpd_exact.runtime.jit import inlined
from sample.units import PAIR, TABLE, UNIT, Point

@inlined
def step(x, default=11):
    return sum([UNIT * 12 for _ in range(x)]) + TABLE[x] + PAIR[1] + Point(x, default).left
""",
    "calls": """
from numba.extending import intrinsic
from bpd_exact.runtime.jit import kernel
from sample.emitting import emitted

@kernel
def callee(x):
    return x + 21

def unused():
    return 22
""",
    "emitting": """
from numba.extending import intrinsic
from sample.units import EMITTED

@intrinsic
def emitted(_, x):
    return x(x), lambda context, builder, signature, values: values[0].type(EMITTED + 31)
""",
    "units": """
import collections, numpy
UNIT, OTHER, EMITTED, PAIR = 41, 42, 43, (0, 44)
TABLE = numpy.zeros(5000)
TABLE[2500] = 45
Point = collections.namedtuple("Point", "left right")
""",
}


def digest_of(files, folder):
    (folder / "sample").mkdir(parents=True)
    for name, text in files.items():
        (folder / "sample" / f"{name}.py").write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        run = importlib.import_module("sample.kernel").run
        for name in [name for name in sys.modules if name.partition(".")[0] == "sample"]:
            del sys.modules[name]
    return code_digest(run, (numba.int64,))


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        *((number, "99", True) for number in ["11", "12", "21", "31", "41", "43", "44", "45"]),
        ("left right", "right left", True),
        ("x + 21", "x - 21", True),
        ("22", "99", False),
        ("42", "99", False),
        ("@inlined", "# A comment.\n@inlined", False),
    ],
)
def test_the_cache_key_follows_what_is_compiled_and_nothing_else(old, new, matters, tmp_path):
    changed = {name: text.replace(old, new) for name, text in FILES.items()}
    assert changed != FILES
    differs = digest_of(FILES, tmp_path / "old") != digest_of(changed, tmp_path / "new")
    assert differs == matters


def add_one(x):
    return x + 1


def test_the_cache_key_follows_the_fields_of_arguments():
    def digest(fields):
        inner = namedtuple("Inner", fields)(1, 2)
        return code_digest(jit.kernel(add_one), (numba.typeof((inner, 1.0)),))

    assert digest("a b") == digest("a b") != digest("b a")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "bpd_exact"


def is_loaded_from_disk():
    fresh = jit.kernel(add_one)
    assert fresh(1) == 2
    return bool(fresh.stats.cache_hits)


def test_a_damaged_entry_is_compiled_again_and_replaced(cache):
    assert not is_loaded_from_disk()
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    for damaged in b"", whole[:-100], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]:
        entry.write_bytes(damaged)
        assert not is_loaded_from_disk()
        assert is_loaded_from_disk()


def test_a_cache_that_cannot_be_written_is_done_without(cache, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pathlib.Path, "write_bytes", full)
    assert not is_loaded_from_disk()
    assert not list(cache.iterdir())


@pytest.mark.parametrize("module", ["bpd_exact.kernel", "theirs", None])
def test_the_clock_stands_still_while_our_own_kernels_compile(module):
    def function():
        return 1

    class Reading(event.Listener):
        def on_start(self, _):
            left.append(deadline.left)

        on_end = on_start

    function.__module__, left = module, []
    with Deadline(600) as deadline, event.install_listener("numba:run_pass", Reading()):
        assert numba.njit(function)() == 1
    assert (left[0] == left[-1]) == (module == "bpd_exact.kernel")
    assert deadline.left < left[-1]
