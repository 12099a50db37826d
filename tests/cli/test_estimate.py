import json
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.estimators import additive

PLATEAU = "chain:n=60,right=0,left=0"


def run(*arguments):
    return CliRunner().invoke(main, ["estimate", *arguments])


def test_a_common_side_gets_the_additive_method_by_name():
    result = run("grid", "--tau", "0", "--epsilon", "0.05")
    assert "chose the additive method" in result.stderr
    assert "additive, 95% confidence, guaranteed" in result.stdout


@pytest.mark.slow
def test_json_keeps_every_digit_of_a_density_near_1():
    result = run(PLATEAU, "--tau", "0", "--method", "rare", "--samples", "8", "--json")
    document = json.loads(result.stdout)
    assert (document["method"], document["guaranteed"], document["seed"]) == ("rare", False, 0)
    assert document["gpd"] == "8.674e-19"
    assert Fraction(document["bpd"]) == 1 - Fraction("8.674e-19")
    low, high = map(Fraction, document["gpd_interval"])
    assert low < Fraction(1, 2**60) < high


def test_no_good_sample_is_never_shown_as_bpd_1():
    arguments = PLATEAU, "--tau", "0", "--method", "additive", "--samples", "10000"
    assert "BPD       at least 1 - 0.0003689\n" in run(*arguments).stdout
    assert json.loads(run(*arguments, "--json").stdout)["bpd"] is None


def test_an_empty_side_is_labelled_exact():
    assert run("grid", "--tau", "best").stdout.endswith("GPD     0\nBPD     1\nanswer  exact\n")


def test_costs_keep_the_users_sign():
    result = run("subset-sum:items=3+5", "--cost", "--tau", "1/2", "--epsilon", "0.03", "--json")
    document = json.loads(result.stdout)
    assert document["tau"] == "1/2"
    assert float(document["gpd"]) == pytest.approx(1 / 4, abs=0.03)


def test_ctrl_c_prints_the_estimate_so_far(monkeypatch):
    def interrupted(*_):
        yield np.array([0, 1] * 32)
        raise KeyboardInterrupt

    monkeypatch.setattr(additive, "sampled_ranks", interrupted)
    result = run("grid", "--tau", "0", "--method", "additive", "--json")
    document = json.loads(result.stdout)
    assert result.exit_code == 3
    assert (document["samples"], document["gpd"], document["guaranteed"]) == (64, "0.5", False)
    with pytest.raises(bpd.Interrupted) as stop:
        bpd.estimate(bpd.grid(), 0, method="additive")
    assert (stop.value.counts, [found.samples for found in stop.value.estimates]) == ((), [64])


def test_a_bad_option_exits_with_2():
    result = run("grid", "--tau", "0", "--delta", "2")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "delta is 2" in result.stderr
