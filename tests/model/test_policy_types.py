import pytest

import bpd_exact as bpd

CHAIN = bpd.chain(3)
TAKERS = {
    "value": lambda policy: bpd.value(CHAIN, policy),
    "timed value": lambda policy: bpd.value(bpd.PolicySpace(CHAIN, horizon=2, timed=True), policy),
    "state_values": lambda policy: bpd.state_values(CHAIN, policy),
    "best_completion": lambda policy: bpd.best_completion(CHAIN, policy),
    "worst_completion": lambda policy: bpd.worst_completion(CHAIN, policy),
    "restricted": CHAIN.restricted,
    "symbolic_value": lambda policy: bpd.symbolic_value(CHAIN, policy),
    "contains": lambda policy: bpd.Ladder(CHAIN, 1).contains(policy, 1),
    "subset": lambda policy: bpd.SubsetSumReduction([1]).subset(policy),
    "cover": lambda policy: bpd.CoverReduction([(0, 1)]).cover(policy),
}


@pytest.mark.parametrize("taker", TAKERS)
def test_a_policy_that_is_no_mapping_is_refused_with_the_remedy(taker):
    with pytest.raises(bpd.BPDError, match=r"not function; make one with \{s: f\(s\) for s in"):
        TAKERS[taker](lambda state: "right")
    with pytest.raises(
        bpd.BPDError, match="a policy is a mapping from states to actions, not list"
    ):
        TAKERS[taker](["right"] * 3)
