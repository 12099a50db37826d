"""Graphs of any size give the same searches, in memory that follows the model."""

import pickle
import random
from fractions import Fraction

import networkx as nx
import pytest
from flint import fmpq

import bpd_exact as bpd
from bpd_exact.engine.interface import Question
from bpd_exact.engine.memo import Memo
from bpd_exact.engine.methods import bitsets, paths
from bpd_exact.engine.methods.bitsets import ListedEdges, StoredEdges, bitset, states_in
from bpd_exact.engine.methods.paths import Paths
from bpd_exact.engine.methods.reachability import Reachability
from bpd_exact.model.system import ONE, ZERO, Row, System
from tests.engine.running import MEMORY, expected, finished, offered
from tests.explaining.truth import random_model


@pytest.mark.parametrize("kind", [StoredEdges, ListedEdges])
def test_a_search_reaches_what_networkx_does(kind):
    rng = random.Random(0)
    for _ in range(60):
        size = rng.randint(1, 70)
        targets = [rng.sample(range(size), min(size, rng.randint(0, 3))) for _ in range(size)]
        sources, within = (rng.sample(range(size), rng.randint(0, size)) for _ in range(2))
        graph = nx.DiGraph(dict(enumerate(targets))).subgraph(within)
        reached = {t for s in sources if s in graph for t in (s, *nx.descendants(graph, s))}
        edges = kind(targets)
        assert set(states_in(edges.reached(bitset(sources), bitset(within)))) == reached
        assert set(states_in(edges.of(0))) == set(targets[0])


def test_listed_edges_and_bands_of_exits_give_the_reference_counts(monkeypatch):
    monkeypatch.setattr(bitsets, "STORED_STATES", 0)
    monkeypatch.setattr(paths, "MOST_BANDS", 1)
    monkeypatch.setattr(paths, "SOLVED_STATES", 0)
    used = set()
    for seed in range(40):
        mdp = random_model(random.Random(seed), branching=1 + seed % 2)
        values = {value for _, value in bpd.enumerate_policies(mdp) if isinstance(value, Fraction)}
        for kind in Paths, Reachability:
            for method, reduced, taus in offered(kind, mdp, values or [0]):
                assert finished(method, reduced) == expected(mdp, taus)
                used.add(kind)
    assert used == {Paths, Reachability}


@pytest.mark.parametrize("kind", [Paths, Reachability])
def test_twice_the_states_take_about_twice_the_memory(kind, monkeypatch):
    def memory(size):
        share = ONE if kind is Paths else fmpq(1, 2)
        rows = []
        for state in range(size):
            onward = {(state + 1) % size: share / 2} | ({} if kind is Paths else {0: share / 2})
            rows.append([Row(ZERO, onward, fmpq(1, 2)), Row(fmpq(state), {}, ONE)])
        question = Question(System(Row(ZERO, {0: ONE}, ZERO), rows), MEMORY)
        (method,) = kind.offers(question, [ZERO])
        return len(pickle.dumps(method))

    monkeypatch.setattr(bitsets, "STORED_STATES", 1000)
    assert memory(3000) < 2.15 * memory(1500)


def test_a_memo_that_was_full_fills_up_again():
    memo, sizes = Memo(10**6), []
    for key in range(30_000):
        memo.keep(key, key)
        sizes.append(len(memo))
    assert max(sizes[20_000:]) >= max(sizes[:10_000]) > 1000
