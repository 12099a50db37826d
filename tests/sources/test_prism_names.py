"""Renamed modules, and names that Storm takes for keywords."""

import errno
import re
import tempfile
from pathlib import Path

import pytest

from bpd_exact import BPDError, load
from bpd_exact.sources.options import Options
from bpd_exact.sources.storm.worker import program_listing

stormpy = pytest.importorskip("stormpy")

FAULTS = Path(__file__).with_name("faults")
TWICE = (FAULTS / "renamed_twice.prism").read_text()


@pytest.fixture
def listed(tmp_path):
    return lambda text, suffix=".prism": program_listing(text, suffix, Options(), tmp_path)


def paid(listing):
    """The one reward of these models, which is the final value of the renamed variable."""
    (reward,) = {choice.rewards[-1] for some in listing.choices for choice in some} - {"0"}
    return int(reward)


@pytest.mark.parametrize(
    ("name", "reward"),
    [("renamed_function", 1), ("constant_named_like_a_type", 3), ("formula_in_range", 5)],
)
def test_files_that_storm_misreads(listed, name, reward):
    assert paid(listed((FAULTS / f"{name}.prism").read_text())) == reward


@pytest.mark.parametrize(
    ("changes", "reward"),
    [
        ({"K=K3": "K2=K3"}, 5),  # Renamings are simultaneous.
        ({"x'=K": "x'=func(min,K,2)", "K=K3": "min=max"}, 5),
        ({"x'=K": "x'=2*h", ", K=K3": "", "mdp": "mdp formula h=g+1; formula g=K;"}, 12),
        ({"K=K2, K=K3": "K=h", "mdp": "mdp formula h=K+2;"}, 3),
        ({"20]": "20] init h", "x'=K": "x'=x", ", K=K3": "", "mdp": "mdp formula h=K+1;"}, 6),
        ({", K=K3": "", "K2": "boolean"}, 5),
        ({", K=K3": "", "K2": "doubled"}, 5),
        ({", K=K3": "", "-> (x": "-> trueShare:(x", "mdp": "mdp const trueShare=1;"}, 5),
    ],
)
def test_renamings_and_names_mean_what_they_do_in_prism(listed, changes, reward):
    text = TWICE
    for old, new in changes.items():
        text = text.replace(old, new)
    assert paid(listed(text)) == reward


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("K=K3", "K=K3", "line 7, column 31, .*K is renamed twice"),
        ("K=K3", "h=K3", "the formula h cannot be renamed"),
        ("K=K3", "20=30", "line 7, .*expecting a renaming"),
        ("K=K3", "true=false", "true=false names a keyword"),
        ("d=e, K=K2, ", "", "the variable d of A must be renamed"),
        ("= A [x=y, d=e, K=K2,", "= D [x=y, d=e,", "no module D"),
        ("x'=K)", "x'=h)", "the formula h is defined by itself"),
        ("mdp", "pta", "type is PTA, and only an MDP"),
        ("mdp", "smg", "type is SMG"),
    ],
)
def test_refusals(listed, old, new, message):
    text = TWICE.replace(old, new).replace("const K3=7;", "const K3=7; formula h=h+1;")
    with pytest.raises(BPDError, match=message):
        listed(text if "K=K" in old or "K=K" in new else text.replace(", K=K3", ""))


def test_a_timed_jani_model_is_refused_by_its_type(listed):
    with pytest.raises(BPDError, match="type is PTA"):
        listed('{"jani-version": 1, "name": "m", "type": "pta"}', ".jani")


def test_renamed_modules_keep_the_order_of_storms_builder(listed, tmp_path):
    """Checkpoints hold a digest of it."""
    text = """mdp formula low = x<2; global g:[0..1];
    module a x:[0..2]; b:bool; [p] low -> (x'=x+1); [q] !b -> (b'=true); [r] b -> true; endmodule
    module c = a [b=e, x=y, q=t, p=s] endmodule
    module d z:[0..1]; [u] true -> (z'=1); [t] true -> (z'=0); [s] z=0 -> true; endmodule
    module f = a [x=w, b=h, p=u] endmodule rewards true : 1; endrewards"""
    (tmp_path / "m.prism").write_text(text)
    source = stormpy.parse_prism_program(tmp_path / "m.prism", simplify=False)
    options = stormpy.BuilderOptions(build_full=True)
    built = stormpy.build_model[stormpy.Rational](source, options=options)
    listing = listed(text)
    valuations = map(built.state_valuations.to_string, range(built.nr_states))
    assert listing.former == [re.sub(r"[][\s]", "", some).replace("&", ",") for some in valuations]
    labels = map(built.choice_labeling.get_labels_of_choice, range(built.nr_choices))
    assert [c.label for some in listing.choices for c in some] == list(map("".join, labels))


def test_a_full_temporary_folder_is_named(monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "mkdtemp", full)
    with pytest.raises(BPDError, match=r"temporary folder.*No space left on device.*TMPDIR"):
        load(FAULTS / "formula_in_range.prism", gamma=1)


@pytest.mark.slow
def test_a_listing_that_does_not_fit_the_temporary_folder_is_not_blamed_on_the_model(tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "m.prism").write_text("mdp module m x:[0..999]; [] x<999 -> (x'=x+1); endmodule")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
    try:
        with pytest.raises(BPDError, match=r"temporary folder.*File too large"):
            load(tmp_path / "m.prism", reach="init")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
