import itertools
import json
from fractions import Fraction

import pytest
import sympy
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import bpd_exact as bpd
from bpd_exact.cli.main import main
from tests.effort import cases
from tests.models import PALETTES, mdps, thresholds

GAMMA = sympy.Symbol("gamma")
NEAR = Fraction(1, 10**30)
DISCOUNTS = [Fraction(0), Fraction(1, 2), Fraction(9, 10), 1 - Fraction(1, 10**20)]


def at_gamma(mdp, gamma):
    return bpd.MDP(mdp.transitions(), gamma=gamma, start=mdp.start, states=mdp.states)


def polynomials(*choices):
    """A model with one policy for each list, worth the polynomial with those coefficients."""
    transitions = [
        ((i, k) if k else "start", i, (i, k + 1), 1, reward)
        for i, rewards in enumerate(choices)
        for k, reward in enumerate(rewards)
    ]
    named = [(str(s), a, str(t), p, r) for s, a, t, p, r in transitions]
    return bpd.MDP(named, gamma=1, start="start")


def sides(count):
    return count.below, count.equal, count.above


@settings(max_examples=cases(80))
@given(st.data(), mdps(gammas=DISCOUNTS, max_states=4, palettes=PALETTES[:4]))
def test_sweep_agrees_with_enumeration_at_and_around_every_breakpoint(data, mdp):
    tau = data.draw(thresholds(mdp))
    result = bpd.sweep(mdp, tau)
    ends = [end for point in result.breakpoints[:4] for end in point.interval]
    for gamma in {*DISCOUNTS, *ends, *(end + NEAR for end in ends)}:
        if gamma < 1:
            assert result.at(gamma) == bpd.reference_count(at_gamma(mdp, gamma), tau)


@pytest.mark.parametrize(("name", "tau"), [("chain:n=20", 1), ("grid:slip=0", "-1/2")])
def test_sweep_agrees_with_count(name, tau):
    result = bpd.sweep(bpd.load(name), tau)
    for gamma in ("1/2", "0.8", "0.93", "0.95", "0.99"):
        assert result.at(gamma) == bpd.count(bpd.load(name, gamma=gamma), tau)


@pytest.mark.parametrize(
    ("rewards", "minimal"), [([1, -4, 4], 2 * GAMMA - 1), ([1, 0, -4, 0, 4], 2 * GAMMA**2 - 1)]
)
def test_a_double_root_makes_a_policy_bad_at_one_gamma_only(rewards, minimal):
    result = bpd.sweep(polynomials(rewards), 0)
    (point,) = result.breakpoints
    assert point.polynomial == minimal
    assert (result.first.bpd, point.at.bpd, point.after.bpd) == (0, 1, 0)


def test_a_policy_that_equals_tau_for_every_gamma_always_ties():
    result = bpd.sweep(polynomials([1], [0, 2]), 1)
    assert [(row["gamma"], row["below"], row["equal"], row["above"]) for row in result.rows()] == [
        ("[0, 1/2)", 1, 1, 0),
        ("1/2", 0, 2, 0),
        ("(1/2, 1)", 0, 1, 1),
    ]


def test_policies_that_cross_in_opposite_ways_share_a_breakpoint():
    (point,) = bpd.sweep(polynomials([-1, 0, 2], [1, 1, -2, -2]), 0).breakpoints
    assert (point.coefficients, point.decimal) == ((-1, 0, 2), "0.707106781186")
    assert (sides(point.at), sides(point.after)) == ((0, 2, 0), (1, 0, 1))


def test_zero_can_be_a_breakpoint_and_one_cannot():
    result = bpd.sweep(polynomials([0, 1, -1]), 0)
    assert [(row["gamma"], row["bpd"]) for row in result.rows()] == [("0", 1), ("(0, 1)", 0)]
    assert sides(result.first) == (0, 1, 0)
    with pytest.raises(bpd.BPDError, match="0 <= gamma < 1"):
        result.at(1)


def test_close_and_tiny_roots_are_told_apart():
    close = [[-1, 0, 2], [-1 - 2 * NEAR, 0, 2], [1 - NEAR**2, 0, -4, 0, 4], [-(NEAR**20), 0, 2]]
    points = bpd.sweep(polynomials(*close), 0).breakpoints
    assert [point.after.above for point in points] == [2, 1, 2, 3, 4]
    for point, following in itertools.pairwise(points):
        assert 0 < point.interval[0] < point.interval[1] <= following.interval[0]
    for point in points:
        assert sympy.Poly(point.polynomial).count_roots(*point.interval) == 1


def test_a_gamma_inside_an_isolating_interval_is_placed_exactly():
    result = bpd.sweep(polynomials([-1, 0, 2]), 0)
    assert (result.at("0.7071067811865475").bpd, result.at("0.7071067811865476").bpd) == (1, 0)


@settings(max_examples=cases(30))
@given(st.data(), mdps(gammas=DISCOUNTS))
def test_symbolic_value_is_the_value(data, mdp):
    policy = {s: data.draw(st.sampled_from(mdp.actions(s))) for s in mdp.states if mdp.actions(s)}
    assert bpd.symbolic_value(mdp, policy).subs(GAMMA, mdp.gamma) == bpd.value(mdp, policy)


def test_too_much_work_is_refused():
    with pytest.raises(bpd.LimitExceeded, match="30,000,000"):
        bpd.sweep(bpd.chain(5000), 0)


def test_the_command_needs_no_gamma_and_follows_costs(tmp_path):
    table, picture = tmp_path / "toll.csv", tmp_path / "toll.svg"
    table.write_text("state,action,next,probability,reward\ns,rent,s,1,1\ns,buy,end,1,3\n")
    arguments = ["sweep", str(table), "--start", "s", "--tau", "4", "--cost"]
    run = CliRunner().invoke(main, [*arguments, "--json", "--plot", str(picture)])
    document = json.loads(run.stdout)
    (point,) = document["breakpoints"]
    assert (point["polynomial"], point["interval"]) == ("4*gamma - 3", ["3/4", "3/4"])
    assert [part["bpd"] for part in (document["first"], point["at"])] == ["0", "1/2"]
    assert "<svg" in picture.read_text()
    assert "(3/4, 1)  0.5" in CliRunner().invoke(main, arguments).stdout


def test_the_command_refuses_a_tau_that_depends_on_gamma():
    run = CliRunner().invoke(main, ["sweep", "chain", "--tau", "best"])
    assert (run.exit_code, "depends on gamma" in run.stderr) == (2, True)
