import gzip
import json
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bpd_exact import (
    MDP,
    BPDError,
    InvalidMDP,
    LimitExceeded,
    LongCountWarning,
    certify,
    load,
    reference_count,
    value,
)
from bpd_exact.certificates import limits
from bpd_exact.certificates.tree import WitnessTree
from bpd_exact.solving.policy_iteration import PolicyIteration
from proofs_check.certificate import check
from tests.effort import cases
from tests.models import mdps, thresholds

WORKLOADS = Path(__file__).parents[2] / "benchmarks" / "workloads"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("certificates") / "proof.jsonl"


def proved(mdp, taus, path):
    """Write and check a certificate, and return the counts on which both agree."""
    written = [(c.below, c.equal, c.above) for c in certify(mdp, taus, path)]
    assert [tuple(counts.values()) for _, counts in check(path).counts] == written
    return written


def assert_matches_reference(mdp, taus, path):
    expected = [reference_count(mdp, tau) for tau in taus]
    assert proved(mdp, taus, path) == [(c.below, c.equal, c.above) for c in expected]


@settings(max_examples=cases(150))
@given(mdps(), st.data())
def test_any_model_is_certified(path, mdp, data):
    assert_matches_reference(mdp, [data.draw(thresholds(mdp)) for _ in range(2)], path)


@settings(max_examples=cases(150))
@given(mdps(gammas=[1], max_states=6, branching=2), st.data())
def test_loops_and_infinite_values_are_certified(path, mdp, data):
    assert_matches_reference(mdp, [data.draw(thresholds(mdp)), -(10**30), 10**30], path)


@settings(max_examples=cases(60))
@given(mdps(), st.data())
def test_wrong_floats_change_no_count(path, mdp, data):
    solve = PolicyIteration.solve

    def wrong(*arguments, **options):
        return 0.25 - 0.5 * solve(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PolicyIteration, "solve", wrong)
        assert_matches_reference(mdp, [data.draw(thresholds(mdp))], path)


@pytest.mark.parametrize(
    ("name", "gamma", "tau", "counts"),
    [
        ("grid:slip=1/5", None, "-1/2", (37616, 0, 4156688)),
        ("grid:slip=1/5", None, "1/2", (4186112, 0, 8192)),
        ("grid:slip=0", None, "-0.857375", (0, 32768, 4161536)),
        ("grid:slip=0", None, "0", (33856, 4152256, 8192)),
        (str(WORKLOADS / "lake5.json"), None, "0.06", (1125899904087040, 0, 2755584)),
        ("gym:FrozenLake-v1", 1, "14/17", (4294961152, 6144, 0)),
        ("chain:n=10,right=0,left=0.5", None, "10", (511, 512, 1)),
        ("chain:n=100,right=-0.2,left=0.05", None, "-4", (0, 0, 2**100)),
    ],
)
def test_known_counts(path, name, gamma, tau, counts):
    if name.startswith("gym:"):
        pytest.importorskip("gymnasium")
    assert proved(load(name, gamma=gamma), [tau], path) == [counts]


def test_subset_sum_of_twelve_items(path):
    items = [3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41]
    sums = [0]
    for item in items:
        sums += [total + item for total in sums]
    sides = sum(s < 60 for s in sums), sums.count(60), sum(s > 60 for s in sums)
    mdp = load("subset-sum:items=" + "+".join(map(str, items)))
    assert proved(mdp, [Fraction(60, 12)], path) == [tuple(4 * side for side in sides)]


def test_policies_that_all_tie_need_one_leaf(path):
    tau = "-17556612599900/147746951779657"
    assert proved(load("grid:slip=1"), tau, path) == [(0, 4**11, 0)]
    assert len(path.read_text().splitlines()) == 3


def test_slack_keeps_witnesses_short(path):
    mdp = load("random:states=6,actions=2,branching=3,seed=1")
    middle = value(mdp, {state: mdp.actions(state)[0] for state in mdp.states})
    certify(mdp, [middle + Fraction(1, 10**20)], path)
    steps = map(json.loads, path.read_text().splitlines()[1:-1])
    units = sorted(step[1] for step in steps if step[0] != "split")
    assert units[len(units) // 2] <= 10**4
    assert units[-1] <= 10**23


@pytest.mark.slow
def test_numbers_of_more_than_4300_digits(path):
    huge = Fraction(10**4400 + 1, 3)
    rows = [("s", "a", "s", 1, huge), ("s", "b", "s", 1, 0)]
    rows += [(i, a, i, 1) for i in range(4400) for a in range(10)]
    assert proved(MDP(rows, gamma=0.5, start="s"), [2 * huge], path) == [(10**4400, 10**4400, 0)]


def test_gzip_holds_the_same_text_and_is_reproducible(tmp_path):
    mdp = load("chain:n=4")
    plain, first, second = (tmp_path / name for name in ("p.jsonl", "p.jsonl.gz", "Q.GZ"))
    assert proved(mdp, [1], plain) == proved(mdp, [1], first) == proved(mdp, [1], second)
    assert first.read_bytes() == second.read_bytes()
    assert gzip.decompress(first.read_bytes()) == plain.read_bytes()


def test_the_embedded_model_is_a_model_file_and_repairs_are_kept(path, tmp_path):
    mdp = MDP([("é\n", 'a"', t, 1 / 3, t) for t in range(3)], gamma=0.9, start="é\n")
    certify(mdp, [0], path)
    assert [r["rule"] for r in check(path).repairs] == [r.rule for r in mdp.repairs] != []
    model = json.loads(path.read_text().splitlines()[0])["model"]
    (tmp_path / "model.json").write_text(json.dumps(model))
    assert load(str(tmp_path / "model.json")) == mdp


def test_the_size_limit_is_exact(path):
    mdp = load("chain:n=6")
    certify(mdp, [1], path)
    size = path.stat().st_size
    certify(mdp, [1], path, max_bytes=size)
    with pytest.raises(LimitExceeded, match=r"would pass the limit.*--certificate-limit"):
        certify(mdp, [1], path, max_bytes=size - 1)


def test_the_forecast_is_near_the_truth_and_a_long_wait_is_announced(path, monkeypatch):
    monkeypatch.setattr(limits, "LONG_SECONDS", -1)
    with pytest.warns(LongCountWarning, match="forecast to take 0 MB and"):
        assert proved(load("grid:slip=1/5"), ["1/10"], path) == [(3973728, 0, 220576)]
    with pytest.raises(LimitExceeded, match="is forecast to pass"):
        certify(load("grid:slip=1/5"), ["1/10"], path, max_bytes=0.6 * path.stat().st_size)


def test_near_the_limit_the_mean_of_several_samples_decides():
    def samples(first, others):
        return lambda seed: [(others if seed else first, 0)]

    limit = limits.SizeLimit(100)
    limit.check_forecast(samples(200, 80))
    limit.check_forecast(samples(20, 10**9))  # So far under the limit, one sample is enough.
    for first, others in (110, 110), (50, 120):
        with pytest.raises(LimitExceeded, match="is forecast to pass"):
            limit.check_forecast(samples(first, others))


def test_a_gamma_that_no_float_tells_from_1(path):
    assert_matches_reference(load("chain:n=3", gamma=1 - Fraction(1, 10**400)), [0, 10**399], path)


def test_a_huge_proof_is_given_up_before_any_tree_is_written(tmp_path, monkeypatch):
    monkeypatch.delattr(WitnessTree, "lines")
    with pytest.raises(LimitExceeded, match="forecast to pass the limit of 100 MB"):
        certify(load(str(WORKLOADS / "dense30.json")), [0, "4.83"], tmp_path / "proof.jsonl")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"max_bytes": 100}, LimitExceeded),
        ({"time_limit": 0}, LimitExceeded),
        ({"max_bytes": float("nan")}, BPDError),
        ({"time_limit": -1}, BPDError),
        ({"taus": []}, BPDError),
        ({"taus": ["inf"]}, BPDError),
        ({"mdp": MDP([(0, r, 0, 1, r) for r in (1, -1)], gamma=1, start=0)}, InvalidMDP),
        ({}, KeyboardInterrupt),
    ],
)
def test_failure_leaves_the_folder_as_it_was(tmp_path, monkeypatch, options, error):
    def interrupted(tree, room):
        yield '["split",0,[[0],[1]]]'
        raise KeyboardInterrupt

    monkeypatch.setattr(WitnessTree, "lines", interrupted)
    path = tmp_path / "proof.jsonl.gz"
    path.write_text("earlier")
    with pytest.raises(error):
        certify(**{"mdp": load("chain:n=4"), "taus": [1], "path": path} | options)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "earlier")]
