import itertools
import json
from fractions import Fraction

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import bpd_exact as bpd
from bpd_exact.cli.main import main
from bpd_exact.counting.examples import example_behaviours
from bpd_exact.solving.values import reached_choices
from tests.explaining.truth import random_space
from tests.models import mdps, thresholds


@given(mdps(max_states=4), st.data())
def test_examples_are_exactly_the_policies_on_their_side(mdp, data):
    tau = data.draw(thresholds(mdp))
    everything = list(bpd.enumerate_policies(mdp))
    for side, sign in [("below", -1), ("equal", 0), ("above", 1)]:
        found = bpd.example_policies(mdp, tau, side, limit=mdp.policies + 1)
        wanted = [(p, v) for p, v in everything if (v > tau) - (v < tau) == sign]
        assert len(found) == len(wanted)
        assert all(bpd.Completion(policy, value) in found for policy, value in wanted)


def test_an_unknown_side_is_refused():
    with pytest.raises(bpd.BPDError, match="'over'"):
        bpd.example_policies(bpd.chain(2), 0, "over")


@given(mdps(max_states=4), st.data())
def test_behaviours_are_each_listed_once(mdp, data):
    def behaviour(policy):
        seen = set(mdp.start)
        for _ in mdp.states:
            seen |= {o.next for s in seen & policy.keys() for o in mdp.outcomes(s, policy[s])}
        return sorted((state, policy[state]) for state in seen & policy.keys())

    tau = data.draw(thresholds(mdp))
    everything = list(bpd.enumerate_policies(mdp))
    for side, sign in [("below", -1), ("equal", 0), ("above", 1)]:
        wanted = [(behaviour(p), v) for p, v in everything if (v > tau) - (v < tau) == sign]
        share = Fraction(len(wanted), mdp.policies)
        found = example_behaviours(bpd.PolicySpace(mdp), tau, side, share)
        distinct = [pair for pair, _ in itertools.groupby(sorted(wanted))]
        assert sorted((behaviour(each.policy), each.value) for each in found) == distinct


@pytest.mark.parametrize("seed", range(16))
def test_every_space_lists_its_policies_and_each_behaviour_once(seed):
    space = random_space(seed)
    everything = list(bpd.enumerate_policies(space))
    finite = sorted(value for _, value in everything if isinstance(value, Fraction))
    tau = finite[len(finite) // 2] if finite else Fraction(0)
    count = bpd.count(space, tau)

    def behaviour(policy):
        return sorted((name, policy[name]) for name in reached_choices(space, policy))

    for side, sign in [("below", -1), ("equal", 0), ("above", 1)]:
        wanted = [(p, v) for p, v in everything if (v > tau) - (v < tau) == sign]
        found = bpd.example_policies(space, tau, side, limit=12)
        assert len({str(each.policy) for each in found}) == min(len(wanted), 12)
        assert all((each.policy, each.value) in wanted for each in found)
        share = Fraction(getattr(count, side), count.total)
        listed = [
            (behaviour(e.policy), e.value) for e in example_behaviours(space, tau, side, share)
        ]
        distinct = itertools.groupby(sorted((behaviour(p), v) for p, v in wanted))
        assert sorted(listed) == [pair for pair, _ in distinct]


def test_a_group_of_one_state_is_shown_as_that_state():
    space = bpd.PolicySpace(bpd.chain(3), groups={"s0": "first"})
    (example,) = example_behaviours(space, Fraction(1), "equal", Fraction(1, 2))
    assert example.policy["s0"] == "left"


def test_the_command_shows_examples_under_a_horizon():
    arguments = ["count", "grid:slip=0", "--tau", "0", "--horizon", "6", "--show", "2", "--json"]
    (result,) = json.loads(CliRunner().invoke(main, arguments).stdout)["results"]
    space = bpd.PolicySpace(bpd.grid(slip=0), horizon=6)
    for side, sign in [("below", -1), ("equal", 0), ("above", 1)]:
        values = [bpd.value(space, each["policy"]) for each in result["examples"][side]]
        assert [(value > 0) - (value < 0) for value in values] == [sign, sign]
