import csv
import math
import subprocess
from fractions import Fraction
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import bpd_exact as bpd
from bpd_exact.numbers.numerals import densities_text, interval_text
from tests.latex import has_packages

HOSTILE = r"=_a$\frac{$ & 5% #1 <b>~^|--[x] \input{y}"


def steps(**options):
    sides = [(0, 0, 1, 3), (1, 1, 2, 1), (3, 3, 1, 0)]
    return bpd.Curve([bpd.Count(Fraction(tau), *counts) for tau, *counts in sides], **options)


def drawn(result, **options):
    return result.plot(Figure().add_subplot(), **options)


def read_bounds(text):
    ends = text.strip("[]").split(", ")
    return [1 - Fraction(end[4:]) if end.startswith("1 - ") else Fraction(end) for end in ends]


SHARES = st.builds(lambda x, k: x / 10**k, st.fractions(0, 1), st.sampled_from([0, 3, 4, 9, 400]))


@given(st.lists(SHARES | SHARES.map(lambda x: 1 - x), min_size=2, max_size=2, unique=True))
def test_printed_bounds_are_still_bounds(ends):
    low, high = sorted(ends)
    least, most = read_bounds(densities_text(low, high))
    assert least <= low < high <= most
    assert (least == 0, most == 1) == (low == 0, high == 1)
    least, most = read_bounds(interval_text(-high, -low))
    assert least <= -high < -low <= most


def test_steps_are_continuous_from_the_right_and_fill_the_span():
    (line,) = drawn(steps(span=(-1, 4))).lines
    assert line.get_drawstyle() == "steps-post"
    assert line.get_xydata().tolist() == [[-1, 0], [0, 0.25], [1, 0.75], [3, 1], [4, 1]]
    assert list(drawn(steps(cost=True)).lines[0].get_xdata()) == [0, -1, -3]


def test_the_logarithmic_view_shows_what_a_float_cannot_hold():
    rare = bpd.Curve([bpd.Count(Fraction(0), 10**400 - 1, 0, 1)], span=(0, 1))
    assert drawn(rare, log=True).lines[0].get_ydata()[0] == pytest.approx(-400)
    assert drawn(steps(), log=True).lines[0].get_ydata()[-1] == -math.inf


def test_a_band_holds_every_curve_that_fits_the_bounds():
    counts = [bpd.Count(Fraction(0), 1, 0, 7, 2), bpd.Count(Fraction(2), 4, 1, 2, 3)]
    ax = drawn(bpd.Curve(counts, label="a"))
    assert {tuple(corner) for corner in ax.patches[0].get_xy()} == {
        (x, y) for x in (0, 2) for y in (0.1, 0.8)
    }
    assert ax.get_legend().get_texts()[0].get_text() == "a (proved bounds)"
    assert drawn(bpd.Curve(bpd.estimate_many(bpd.random_mdp(6), [3, 4], samples=50))).patches


def test_a_sweep_has_a_dot_at_each_breakpoint():
    mdp = bpd.MDP([("s", "rent", "s", 1, 1), ("s", "buy", "end", 1, 3)], gamma=0, start="s")
    result = bpd.sweep(mdp, 4)
    line, dots = drawn(result).lines
    assert line.get_xydata().tolist() == [[0, 1], [0.75, 0.5], [1, 0.5]]
    assert dots.get_xydata().tolist() == [[0.75, 1]]
    assert "<td>(3/4, 1)</td><td>0.5</td>" in result._repr_html_()


@pytest.mark.parametrize(
    ("ending", "mark"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?xml")]
)
def test_pictures_take_any_name_as_text(tmp_path, ending, mark):
    path = tmp_path / f"plot.{ending}"
    bpd.save_curves([steps(label=HOSTILE), steps(label="_b")], path, log=True)
    assert path.read_bytes().startswith(mark)


def test_a_plot_that_fails_leaves_the_old_file(tmp_path):
    path = tmp_path / "plot.png"
    path.write_text("old")
    with pytest.raises(bpd.BPDError, match="too large to draw"):
        bpd.save_curves(steps(span=(0, 10**400)), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_csv_is_exact_and_names_are_not_formulas(tmp_path):
    nearly = bpd.Curve([bpd.Count(Fraction(1, 3), 10**5000 - 1, 0, 1)], label=HOSTILE)
    bpd.save_curves(nearly, tmp_path / "t.csv")
    (row,) = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert (row["model"], row["tau"], row["below"]) == (f"'{HOSTILE}", "1/3", "9" * 5000)
    assert (row["gpd_decimal"], row["bpd_decimal"]) == ("1e-5000", "0." + "9" * 5000)


def test_html_keeps_names_as_text_and_cuts_long_tables():
    page = bpd.curve(bpd.chain(60), all_values=True, label=HOSTILE)._repr_html_()
    assert "&lt;b&gt;" in page
    assert ("<b>" in page, page.count("<tr>"), "(61 rows)" in page) == (False, 32, True)


@pytest.mark.skipif(not has_packages(["booktabs", "longtable"]), reason="needs TeX with booktabs")
def test_latex_compiles_and_prints_names_as_they_are(tmp_path):
    sampled = bpd.Curve(bpd.estimate_many(bpd.random_mdp(6), [3, 4], samples=50), label="é τ≤1")
    bpd.save_curves([steps(label=HOSTILE), sampled], tmp_path / "short.tex")
    bpd.save_curves(bpd.curve(bpd.chain(60), all_values=True), tmp_path / "long.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,longtable}\showoutput"
        r"\begin{document}\input{short}\input{long}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    log = (tmp_path / "paper.log").read_text(errors="replace").splitlines()
    typeset = "".join(line[-1] for line in log if "/cmr/m/n/10 " in line)
    assert "&5%#1" in typeset
    assert "--[x]inputy" in typeset


def test_unprintable_labels_leave_a_valid_picture(tmp_path):
    bpd.save_curves(bpd.curve(bpd.chain(2), label="caf\udce9\x01.csv"), tmp_path / "plot.svg")
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")
