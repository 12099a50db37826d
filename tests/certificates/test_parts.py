"""Rule 8 on episodic models: conditioning, independent parts, the cache, and tau put in."""

import json
import math
from collections import Counter
from fractions import Fraction

import pytest
from click.testing import CliRunner

from benchmarks.workloads import field
from bpd_exact import MDP, PolicySpace, certify, load, reference_count, save
from bpd_exact.certificates import choosing, pairing, writing
from bpd_exact.cli.main import main as bpd
from proofs_check import certificate
from proofs_check.certificate import check
from proofs_check.cli.main import main as bpd_check
from tests.certificates.test_checker import SAVED, accepted_and_true, embedded, mutated
from tests.certificates.test_counting_leaves import kinds, questions
from tests.certificates.test_writing import WORKLOADS, assert_matches_reference


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Where to write a proof, for which the engine must not be asked."""
    monkeypatch.delattr(writing, "count_space")
    return tmp_path / "proof.jsonl"


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def version(path):
    return int(lines_of(path)[0]["format"][-1])


def episodic_space(chance):
    """Moves lead onwards, to shared futures, but may stay, draw the start again or step back."""
    states = "stuvwx"[: chance.randint(3, 6)]
    start = Counter(chance.choices(states[:3], k=chance.randint(1, 3)))
    rewards = chance.choice([[0, 1], [0, -1], [0, 0, 1, -1, 2]])
    restarts = chance.choice([0, 0.4])
    rows = []
    for place, state in enumerate(states):
        for action in "abc"[: chance.choice([1, 2, 2, 3 if len(states) < 6 else 2])]:
            targets = Counter(chance.choices([*states[place + 1 :], "end"], k=chance.randint(1, 3)))
            if chance.random() < restarts:
                targets = start + chance.choice([Counter(), targets])
            if chance.random() < 0.1:
                targets[chance.choice(states[: place + 1])] += 1
            reward = chance.choice(rewards)
            rows += [
                (state, action, t, Fraction(n, targets.total()), reward) for t, n in targets.items()
            ]
    shares = {state: Fraction(n, start.total()) for state, n in start.items()}
    mdp = MDP(rows, gamma=chance.choice(["1/2", "9/10", 1, 1]), start=shares)
    prior = {s: {a: chance.randint(a == "a", 3) for a in mdp.actions(s)} for s in states}
    return PolicySpace(mdp, prior=chance.choice([None, prior]))


@pytest.fixture
def always_parts(monkeypatch):
    """Have the writer use rule 8 however small the model, with tau put in wherever it can be."""
    ways = choosing.parts.decompositions
    monkeypatch.setattr(choosing, "FEW_POLICIES", 0)
    monkeypatch.setattr(choosing.parts, "decompositions", lambda question: ways(question)[::-1])
    monkeypatch.setattr(choosing.Proofs, "_with_frontier_leaves", lambda _, found: found)


def test_what_is_written_is_true_in_any_order_and_so_is_every_accepted_mutant(
    path, always_parts, monkeypatch
):
    fates = Counter()
    for chance, space, tau in questions("episodic", 70, episodic_space):
        assert_matches_reference(space, [tau], path)
        if "parts" not in kinds(path):
            continue
        fates[version(path), space.mdp.gamma == 1] += 1
        lines = lines_of(path)
        for leaf in lines[1:-1]:
            for order in leaf[2] if leaf[0] == "parts" else ():
                chance.shuffle(order)
        assert accepted_and_true(lines)
        with monkeypatch.context() as as_if_very_long:
            as_if_very_long.setattr(certificate.Part, "find_masks", lambda *_: None)
            assert accepted_and_true(lines)
        for _ in range(6):
            mutant = mutated(chance, lines)
            if mutant != lines:
                accepted = accepted_and_true(mutant)
                fates[accepted] += 1
                lines = mutant if accepted else lines
    assert len(fates) == 6 and min(fates.values()) >= 3, fates


def test_too_many_sums_for_the_writer_are_left_to_the_engine(tmp_path, monkeypatch):
    monkeypatch.setattr(pairing, "OWN_SUMS", 0)
    path = tmp_path / "proof.jsonl"
    assert_matches_reference(load("subset-sum:items=3+5+7+11+13+17+19+23+29"), [7], path)
    assert kinds(path) >= {"parts"}


def test_a_game_tree_is_split_at_every_chance_and_each_subgame_is_valued_once(path, monkeypatch):
    """Both actions toss a coin between the same two subgames, and one of them pays."""
    depth, rows = 6, []
    for state in range(1, 2**depth):
        for action in 0, 1:
            paid = (
                action * 2 ** state.bit_length() // 2
            )  # Each choice is then worth 1 at the start.
            rows += [(state, action, 2 * state + coin, "1/2", paid) for coin in (0, 1)]
    choices = 2**depth - 1
    (count,) = certify(MDP(rows, gamma=1, start=1), [30], path)
    assert count.equal == math.comb(choices, 30)
    fix, calls = certificate.Part.fix, []
    monkeypatch.setattr(certificate.Part, "fix", lambda *given: calls.append(1) or fix(*given))
    assert check(path).counts[0][1]["equal"] == count.equal
    assert len(calls) <= 2 * 3 * choices  # The root's two leaves, each with every action once.


def offers(gamma, wait, size=13):
    """Accept the offer at hand, or pay ``wait`` for another."""
    rows = [(s, "accept", "end", 1, s) for s in range(size)]
    rows += [(s, "reject", t, Fraction(1, size), wait) for s in range(size) for t in range(size)]
    return MDP(rows, gamma=gamma, start=dict.fromkeys(range(size), Fraction(1, size)))


@pytest.mark.parametrize(("gamma", "wait"), [("9/10", 0), (1, -1), (1, 1)])
def test_tau_is_put_in_for_a_start_distribution(path, gamma, wait):
    gamma, sides = Fraction(gamma), Counter()
    for mask in range(2**13):
        accepted = [offer for offer in range(13) if mask >> offer & 1]
        rejected = 13 - len(accepted)
        ending = 13 - gamma * rejected
        value = (sum(accepted) + wait * rejected) / ending if ending else wait * math.inf
        sides[certificate.side_of(value, 6)] += 1
    certify(offers(gamma, wait), [6], path)
    assert (version(path), check(path).counts) == (3, [(6, sides)])


def test_tau_is_not_put_in_where_rejecting_for_ever_is_free(tmp_path):
    path = tmp_path / "proof.jsonl"
    assert_matches_reference(offers(1, 0, size=9), [4], path)
    assert version(path) == 2


def test_costs_and_a_prior_on_the_command_line(tmp_path):
    model, path = str(tmp_path / "offers.json"), tmp_path / "proof.jsonl"
    save(offers(1, 1), model)
    options = ["--cost", "--prior", "accept=3", "--json"]
    counted = CliRunner().invoke(
        bpd, ["count", model, *options, "--tau", "6", "--certificate", path]
    )
    proved = CliRunner().invoke(bpd_check, ["certificate", str(path), "--model", model, *options])
    assert (counted.exit_code, proved.exit_code, version(path)) == (0, 0, 3)
    (count,), (proof,) = (json.loads(run.stdout)["results"] for run in (counted, proved))
    assert count["bpd"] == proof["bpd"] is not None


@pytest.mark.parametrize(
    ("name", "tau", "gpd"),
    [
        ("catch", "0", 0.0579191409),
        ("catch", "0.8", 0.000319976138),
        ("job-search50", "654.5", 0.747482400),
        ("job-search50", "925", 4.04800904e-09),
        pytest.param("knapsack30", "178.2", 3.69772315e-05, marks=pytest.mark.slow),
    ],
)
def test_the_field(path, name, tau, gpd):
    (count,) = certify(field.model(name), [tau], path)
    assert count.gpd == pytest.approx(gpd, rel=1e-8, abs=0)
    assert version(path) == (3 if name == "job-search50" else 2)
    assert check(path).counts[0][1]["above"] == count.above


def test_timed_policies_in_a_room(path):
    """A timed policy's path is a uniform random walk, which must reach the far corner."""
    walks, arrived = Counter({(0, 0): Fraction(1)}), 0
    for _ in range(20):
        before, walks = walks, Counter()
        for (x, y), share in before.items():
            for dx, dy in (0, 1), (1, 0), (0, -1), (-1, 0):
                walks[min(max(x + dx, 0), 5), min(max(y + dy, 0), 5)] += share / 4
        arrived += walks.pop((5, 5), 0)
    space = PolicySpace(load(WORKLOADS / "room6.maze", gamma=1), horizon=20, timed=True)
    (count,) = certify(space, [0], path)
    assert count.gpd == arrived
    assert check(path).counts[0][1]["above"] == count.above


def test_the_saved_proof_of_version_3():
    path = SAVED.with_name("certificate-3.jsonl")
    assert version(path) == 3
    for tau, sides in check(path).counts:
        true = reference_count(embedded(lines_of(path)), tau)
        assert sides == {"below": true.below, "equal": true.equal, "above": true.above}
        assert sides["equal"] > 0
