import math
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import bpd_exact as bpd

CHAIN = bpd.chain(3)
TABLES = {
    "curve": (lambda: bpd.curve(CHAIN, [1]), "bpd", [7 / 8]),
    "sweep": (lambda: bpd.sweep(CHAIN, 10**6), "bpd", None),
    "comparison": (lambda: bpd.compare({"chain": CHAIN}, 1), "gpd_high", [1 / 8]),
    "explanation": (lambda: bpd.explain(CHAIN, 1), "share", [0.0, 1.0] * 3),
    "summary": (lambda: bpd.summarize(CHAIN), "diameter", [2.0]),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_shows_as_one_and_becomes_a_frame_of_floats(name):
    pytest.importorskip("pandas")
    make, column, expected = TABLES[name]
    result = make()
    assert ElementTree.fromstring(result._repr_html_()).tag == "table"
    frame = result.to_pandas()
    assert frame[column].dtype == float
    assert list(frame[column]) == (expected or [float(row[column]) for row in result.rows()])


def test_numbers_beyond_floats_keep_their_logarithm():
    pytest.importorskip("pandas")
    frame = bpd.Curve([bpd.Count(0, 10**400 - 1, 0, 1)]).to_pandas()
    assert (frame["below"][0], frame["log10_gpd"][0]) == (math.inf, -400)


def test_a_model_comes_back_from_its_frame():
    pytest.importorskip("pandas")
    grid = bpd.grid(slip="1/3")
    again = bpd.MDP(grid.to_pandas(), gamma=grid.gamma, start=grid.start, states=grid.states)
    assert again == grid


def test_pandas_stays_optional():
    program = (
        "import sys, bpd_exact as bpd; bpd.curve(bpd.chain(2)).rows(); bpd.ModelComparison;"
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_small_model_shows_as_its_graph_and_names_stay_text():
    mdp = bpd.MDP([("<a>\x00", "&go", "end", 1, "1/3")], gamma=1, start="<a>\x00")
    picture = ElementTree.fromstring(mdp._repr_svg_())
    texts = [element.text for element in picture.findall(".//{*}text")]
    assert texts == ["&go: 1/3", "<a>[..", "end"]
    assert bpd.chain(30)._repr_svg_() is None
