from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

import bpd_exact as bpd
from bpd_exact.engine.methods.parts.listing import distribution
from bpd_exact.model.numbering import system_of
from bpd_exact.solving.reduction import reduce
from tests.effort import cases
from tests.models import mdps


@settings(max_examples=cases(300))
@given(st.one_of(mdps(), mdps(gammas=[1]), mdps(branching=1)))
def test_the_distribution_is_that_of_enumeration(mdp):
    system = system_of(mdp)
    found = {system.public(value): n for value, n in distribution(system, 10**6).items()}
    assert found == Counter(value for _, value in bpd.enumerate_policies(mdp))


def test_the_distribution_gives_up_at_its_limit():
    system = system_of(bpd.random_mdp(states=12, actions=2, branching=3, seed=1))
    assert distribution(system, 10) is None


def test_the_grid_reduces_to_its_nine_live_states():
    reduced = reduce(system_of(bpd.grid(slip="1/5")))
    assert (len(reduced.states), reduced.factor, reduced.system.policies) == (9, 16, 4**9)
    assert reduce(system_of(bpd.grid(slip=1))).states == []
