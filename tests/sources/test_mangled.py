"""Damaged input ends in a valid model or in our own error, never in another exception."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bpd_exact import BPDError, load
from tests.effort import cases
from tests.sources.test_arrays import P, R
from tests.sources.test_native import TEXT
from tests.sources.test_tables import CLEAN, GERMAN

JUNK = st.binary(max_size=3) | st.sampled_from(
    [
        *(bytes([c]) for c in b"\"',;\n\r\t[]{}:=/%.-e0\0"),
        b"null",
        b"[]",
        b"{}",
        b"1e999",
        b"\\ud800",
        b"state",
    ]
)
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 8), JUNK), min_size=1, max_size=3)


def mangled(data, edits):
    for position, length, junk in edits:
        at = position % (len(data) + 1)
        data = data[:at] + junk + data[at + length :]
    return data


def check(name, **options):
    try:
        mdp = load(name, **options)
    except BPDError as error:
        assert str(error).encode(errors="backslashreplace")
        return
    for state in mdp.states:
        for action in mdp.actions(state):
            assert sum(outcome.probability for outcome in mdp.outcomes(state, action)) == 1


@pytest.mark.parametrize(
    ("name", "text"), [("m.json", TEXT), ("m.csv", CLEAN), ("m.tsv", GERMAN)], ids=range(3)
)
@settings(max_examples=cases(300))
@given(EDITS)
def test_text(tmp_path, name, text, edits):
    (tmp_path / name).write_bytes(mangled(text.encode(), edits))
    check(tmp_path / name, gamma=0.9, start="home")


@given(EDITS)
def test_archives(tmp_path, edits):
    path = tmp_path / "m.npz"
    np.savez(path, P=P, R=R, gamma=0.9, start=0)
    path.write_bytes(mangled(path.read_bytes(), edits))
    check(path)


@given(
    st.sampled_from(["P", "R", "gamma", "start", "s_indices"]),
    st.sampled_from([(), (0,), (3,), (3, 2), (2, 3, 3), (0, 0, 0), (1, 1, 1, 1)]),
    st.sampled_from(["?", "u1", "f2", "c8", "U3", "S3", "M8[s]", "m8[s]", "i4,i4", "V2"]),
)
@settings(max_examples=cases(350))
def test_arrays_of_any_kind(tmp_path, key, shape, dtype):
    arrays = {"P": P, "R": R, "gamma": 0.9, "start": 0, key: np.ones(shape, "i1").astype(dtype)}
    np.savez(tmp_path / "m.npz", **arrays)
    check(tmp_path / "m.npz")


@given(
    st.sampled_from([b"chain:n=3,left=1/2", b"grid:slip=0,lava=true", b"subset-sum:items=3+5"]),
    EDITS,
)
def test_names(name, edits):
    check(mangled(name, edits).decode(errors="surrogateescape"))
