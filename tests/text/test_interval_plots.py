import math

import pytest

from bpd_exact.text.interval_plots import Mark, draw_marks

MEANINGS = {"bounds": "proved bounds", "estimate": "estimate"}


@pytest.mark.parametrize(
    ("kind", "point", "low", "high", "labels"),
    [
        ("estimate", -3.04, -4, -2, ["\N{MINUS SIGN}3.0"]),
        ("bounds", math.nan, -12.22, -12.21, ["\N{MINUS SIGN}12.2"]),
        ("bounds", math.nan, -12.3, -12.2, []),
        ("bounds", math.nan, -math.inf, -12.2, []),
    ],
)
def test_bounds_get_a_number_only_if_both_ends_round_to_it(kind, point, low, high, labels):
    ax = draw_marks(None, [Mark("model", "0", kind, point, low, high)], MEANINGS)
    assert [text.get_text() for text in ax.texts] == labels
