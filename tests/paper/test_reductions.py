from fractions import Fraction

import pytest

from bpd_exact import (
    BPDError,
    CoverReduction,
    PartitionReduction,
    SubsetSumReduction,
    best_completion,
    count,
    reference_count,
)


def test_subset_sum_counts_repeated_items_and_zeros():
    reduction = SubsetSumReduction([2, 2, 0, 4])
    low, high = (count(reduction.mdp, tau).bpd for tau in reduction.thresholds(4))
    assert reduction.solutions(low, high) == 4
    assert reduction.subset({"u0": "take", "u1": "skip", "u2": "take", "u3": "skip"}) == (2, 0)


@pytest.mark.parametrize(("items", "splits"), [([1, 2, 3], True), ([1, 2, 5], False), ([0], True)])
def test_partition_needs_one_question(items, splits):
    reduction = PartitionReduction(items)
    assert reduction.splits(count(reduction.mdp, reduction.tau).bpd) is splits


def test_one_edge_by_enumeration():
    reduction = CoverReduction([("u", "v")])
    assert reference_count(reduction.mdp, reduction.tau).gpd == Fraction(1, 8)


@pytest.mark.parametrize(("edges", "least"), [(["ab", "bc", "ca"], 2), (["ab", "ac", "ad"], 1)])
def test_gpd_gives_the_least_cover(edges, least):
    reduction = CoverReduction(edges)
    assert reduction.least_cover(count(reduction.mdp, reduction.tau).gpd) == least
    cover = reduction.cover(best_completion(reduction.mdp).policy)
    assert all(cover & set(edge) for edge in edges)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: SubsetSumReduction([]), "one or more"),
        (lambda: SubsetSumReduction([1.5]), "integers"),
        (lambda: SubsetSumReduction([1]).thresholds(1, epsilon=1), "epsilon"),
        (lambda: SubsetSumReduction([1]).solutions(Fraction(1, 3), 1), "not the densities"),
        (lambda: SubsetSumReduction([1]).subset({}), "no action for state 'u0'"),
        (lambda: CoverReduction([(1, 1)]), "different vertices"),
        (lambda: CoverReduction([(1, 2)], gamma=0), "gamma > 0"),
        (lambda: CoverReduction([(1, 2)]).least_cover(0), "positive density"),
    ],
)
def test_bad_input_is_named(use, message):
    with pytest.raises(BPDError, match=message):
        use()
