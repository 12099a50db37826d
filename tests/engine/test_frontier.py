"""The frontier sweeps against the reference, against the searches, and on known counts."""

import csv
import os
import random
from fractions import Fraction
from pathlib import Path

import pytest

import bpd_exact as bpd
from bpd_exact.engine.interface import Budget
from bpd_exact.engine.methods.frontier.order import narrow_orders, undirected, widths
from bpd_exact.engine.methods.frontier.paths import PathSweep
from bpd_exact.engine.methods.frontier.ties import TieSweep
from bpd_exact.engine.methods.paths import Paths
from bpd_exact.engine.methods.reachability import Reachability
from tests.effort import cases
from tests.engine.running import MEMORY, finished, offered, shuffled, spread, truth, weighed

ZOO = Path(__file__).parents[2] / "benchmarks" / "workloads" / "zoo"
QUESTIONS = list(csv.DictReader((ZOO / "questions.tsv").read_text().splitlines(), delimiter="\t"))
SEEDS = range(int(os.environ.get("BPD_SEEDS", cases(120))))


def maze(rng, size):
    """Deterministic, with ragged and repeated actions, several goals, and falls to the start."""
    gamma = rng.choice([Fraction(9, 10), Fraction(1, 2), 1, 1])
    step, two_way = rng.choice([0, -1, -1, Fraction(1, 3)]), rng.random() < 0.5
    edges = {(s, rng.randrange(size)) for s in range(size) for _ in range(rng.randint(1, 2))}
    edges |= {(rng.randrange(s), s) for s in range(1, size)}
    edges = sorted(edges | {(t, s) for s, t in edges if two_way})
    uneven = gamma == 1 and rng.random() < 0.4
    moves = [(s, t, step * (rng.randint(0, 2) if uneven else 1)) for s, t in edges]
    moves += [(rng.randrange(size), "end", rng.choice([1, 1, -1, 0, 5])) for _ in range(3)]
    moves += [(rng.randrange(size), 0, 7 * step) for _ in range(rng.randint(0, 1))]
    moves += rng.sample(moves, rng.choice([0, 0, 2]))
    rows = [(s, a, t, 1, r) for a, (s, t, r) in enumerate(moves)]
    return shuffled(rng, rows, gamma=gamma, start={0: 1})


def lake(rng, size):
    """Random moves, few rewards, and often a random start."""
    gamma, rows = rng.choice([Fraction(9, 10), 1]), []
    for state in range(size):
        for action in range(rng.randint(1, 3)):
            near = [(state + rng.randint(-3, 3)) % size for _ in range(rng.randint(1, 3))]
            targets = [rng.choice([t] * 8 + ["hole", "goal"]) for t in near]
            rows += [(state, action, t, Fraction(1, len(near)), int(t == "goal")) for t in targets]
    start = dict.fromkeys(rng.sample(range(size), k := rng.randint(1, 2)), Fraction(1, k))
    return shuffled(rng, rows, gamma=gamma, start=start)


def extremes(mdp):
    values = (complete(mdp).value for complete in (bpd.worst_completion, bpd.best_completion))
    return [Fraction(0), *(value for value in values if isinstance(value, Fraction))]


def test_paths_agree_with_the_reference():
    kinds = set()
    for rng in map(random.Random, SEEDS):
        mdp = maze(rng, rng.randint(2, 5))
        values = spread(space := weighed(rng, mdp))
        finite = [0, *(value for value in values if isinstance(value, Fraction))]
        for taus in finite, [rng.choice(finite)], [rng.choice(finite) + Fraction(1, 10**30)]:
            for method, reduced, own in offered(PathSweep, space, taus):
                assert finished(method, reduced) == truth(values, own)
                kinds.add((method.graph.directed, method.columns > 1))
    assert len(kinds) == 4


def test_ties_agree_with_the_reference():
    compared = 0
    for rng in map(random.Random, SEEDS):
        mdp = lake(rng, rng.randint(2, 6))
        values = spread(space := weighed(rng, mdp))
        for method, reduced, own in offered(TieSweep, space, extremes(mdp)):
            assert finished(method, reduced) == truth(values, own)
            compared += 1
    assert compared > len(SEEDS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "sweep", "search"), [(maze, PathSweep, Paths), (lake, TieSweep, Reachability)]
)
def test_sweeps_agree_with_the_searches_on_wider_models(model, sweep, search):
    compared = 0
    for rng in map(random.Random, SEEDS[::3]):
        mdp = model(rng, rng.randint(10, 16))
        taus = extremes(mdp) + [Fraction(rng.randint(-90, 30), 10) for _ in range(3)]
        for method, reduced, own in offered(sweep, space := weighed(rng, mdp), taus):
            ((other, _, _),) = offered(search, space, own)
            assert finished(method, reduced) == finished(other, reduced)
            compared += 1
    assert compared > len(SEEDS) // 6


@pytest.mark.parametrize(
    "row",
    [row for row in QUESTIONS if row["above"] and not row["model"].startswith("queue")],
    ids=lambda row: f"{row['model']} at {row['tau']}",
)
def test_known_counts_whatever_the_names_and_order(row):
    plain = bpd.load(ZOO / row["model"])
    mdp = shuffled(random.Random(1), [*plain.transitions()], gamma=plain.gamma, start=plain.start)
    tau = Fraction(0 if row["tau"] == "worst" else row["tau"])
    ((method, reduced, _),) = offered(TieSweep if "lake" in row["model"] else PathSweep, mdp, [tau])
    assert finished(method, reduced)[0][2] == int(row["above"])


def test_a_shuffled_room_is_swept_by_rows():
    cells = [(x, y) for x in range(12) for y in range(9)]
    number = dict(zip(cells, random.Random(0).sample(range(108), 108), strict=True))
    pairs = [(c, (c[0] + dx, c[1] + 1 - dx)) for c in cells for dx in (0, 1)]
    graph = undirected(number.values(), ((number[c], number[d]) for c, d in pairs if d in number))
    order = narrow_orders(graph, graph)[0]
    assert sorted(order) == list(range(108)) and max(widths(graph, order)) < 11


def test_a_sweep_short_of_memory_takes_fewer_primes_and_then_gives_up():
    mdp = bpd.load(ZOO / "four-rooms.json")
    ((method, _, _),) = offered(PathSweep, mdp, [Fraction("0.1887")])
    steps = range(method.steps)
    whole = method.work(steps, Budget(60), 10**9)
    found = [method.work(steps, Budget(60), memory) for memory in (2**k for k in range(10, 22))]
    assert found[0] is None and found[-1] == whole and len(whole) > 1
    assert all(each in (None, whole) for each in found)


def test_a_sweep_that_ends_at_its_first_link_still_asks_for_memory():
    rows = [("a", "quit", "end", 1, 1), ("a", "on", "b", 1, 0)]
    rows += [("b", action, "end", 1, -action) for action in range(2)]
    ((method, reduced, _),) = offered(PathSweep, bpd.MDP(rows, gamma=1, start="a"), [1])
    assert finished(method, reduced) == [(2, 2, 0)]
    assert MEMORY // method.unit_bytes > 1  # As the worker pool divides.


@pytest.mark.parametrize("doors", [31, 32])
def test_a_node_holds_31_unfixed_states_and_no_more(doors):
    rows = [(s, a, "end", 1, int(a == 0)) for s in range(doors) for a in range(3)]
    mdp = bpd.MDP(rows, gamma="1/2", start=dict.fromkeys(range(doors), Fraction(1, doors)))
    found = [finished(method, reduced) for method, reduced, _ in offered(TieSweep, mdp, [0])]
    assert found == [[(0, 2**doors, 3**doors - 2**doors)]] * (doors < 32)


@pytest.mark.parametrize("prizes", [125, 126])
def test_a_node_tells_125_kinds_of_end_apart_and_no_more(prizes):
    rows = [(s, f"to {t}", t, 1, 0) for s in range(3) for t in range(3) if s != t]
    rows += [(n % 3, n, "end", 1, n) for n in range(1, prizes + 1)]
    mdp, taus = bpd.MDP(rows, gamma=1, start=0), range(prizes + 1)
    found = [finished(method, reduced) for method, reduced, _ in offered(PathSweep, mdp, taus)]
    ((search, reduced, _),) = offered(Paths, mdp, taus)
    assert found == [finished(search, reduced)] * (prizes < 126)
