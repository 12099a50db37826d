import json
import math
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial

import pytest
from click.testing import CliRunner

import bpd_exact as bpd
from bpd_exact.cli.main import main
from proofs_check import Case

GRID = "grid:slip=1/5"
LAKE = "gym:FrozenLake-v1", "--gamma", 1
# The hint is seen once, on the way in. Only a policy that sees the state can use it.
POMDP = """pomdp
observables phase endobservables
module m
  phase : [0..2];
  side : [0..1];
  won : bool;
  [go] phase=0 -> 1/3 : (phase'=1) + 2/3 : (phase'=1) & (side'=1);
  [left] phase=1 -> (phase'=2) & (won'=(side=0));
  [right] phase=1 -> (phase'=2) & (won'=(side=1));
  [go] phase=2 -> true;
endmodule
label "won" = won;
"""


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def answer(*arguments):
    done = run(*arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def gpd(*arguments):
    return 1 - Fraction(answer("count", *arguments)["results"][0]["bpd"])


def saved(path, document):
    path.write_text(json.dumps(document))
    return path


def test_the_grid_under_priors_and_groups(tmp_path):
    half, states = (GRID, "--tau", "1/2"), bpd.grid().states
    assert gpd(*half, "--prior", "up=4,right=4") == Fraction(64, 3125)
    assert gpd(*half, "--prior", "up=2,right=2") == Fraction(2, 243)
    firm, mask = bpd.grid(slip=0), {}
    for state in states:
        stuck = [a for a in firm.actions(state) if firm.outcomes(state, a)[0].next == state]
        mask[state] = dict.fromkeys(stuck if len(stuck) < 4 else [], 0)
    assert gpd(*half, "--prior", saved(tmp_path / "mask.json", mask)) == Fraction(13, 432)
    for axis, expected in (1, Fraction(1, 64)), (0, 0):
        groups = {state: "line " + state[1:].split("_")[axis] for state in states}
        assert gpd(*half, "--groups", saved(tmp_path / "groups.json", groups)) == expected


def test_a_prior_gives_probabilities_and_counts_the_policies_that_it_allows():
    found = answer("count", "chain:n=3,right=0,left=0", "--tau", 0, "--prior", "right=3")
    assert (found["policies"], found["results"][0]["above"]) == ("8", "27/64")
    assert answer("count", GRID, "--tau", 9, "--prior", "up=0")["policies"] == str(3**11)


@pytest.mark.slow
def test_the_lake_as_gymnasium_scores_it():
    pytest.importorskip("gymnasium")
    taus = "--tau", "0.7", "--tau", "0.5", "--tau", "0.1"
    results = answer("count", *LAKE, "--horizon", 100, *taus)["results"]
    assert [result["above"] for result in results] == ["59392", "988160", "114810880"]
    assert round(float(Fraction(answer("info", *LAKE, "--horizon", 100)["best"])), 6) == 0.740165


def test_timed_policies_arrive_as_often_as_a_random_walk():
    pytest.importorskip("gymnasium")
    firm = "gym:FrozenLake-v1,is_slippery=false", "--gamma", 1, "--horizon", 20
    walk = Fraction(answer("value", *firm, "--policy", "uniform")["value"])
    assert gpd(*firm, "--timed", "--tau", 0) == walk > 0
    assert gpd("deepsea:n=10", "--horizon", 10, "--timed", "--tau", "1/2") == Fraction(1, 1024)


@pytest.mark.parametrize("timed", [[], ["--timed"]])
def test_a_horizon_with_reach_means_arriving_within_so_many_steps(timed):
    def best(*options):
        return answer("info", "grid:slip=0", "--reach", "c3_1", *options, *timed)["best"]

    assert [best("--horizon", steps) for steps in (1, 2)] == ["0", "1"]
    assert best("--horizon", 1, "--start", "c3_1") == "1"


def test_a_horizon_allows_loops_of_both_signs_and_costs(tmp_path):
    bpd.save(bpd.MDP([(0, r, 0, 1, r) for r in (-1, 0, 2)], gamma=1, start=0), tmp_path / "m.json")
    assert run("count", tmp_path / "m.json", "--tau", 0).exit_code == 2
    costly = "count", tmp_path / "m.json", "--horizon", 3, "--cost", "--tau", "uniform"
    (result,) = answer(*costly)["results"]
    assert (result["tau"], result["above"], result["below"]) == ("1", "2", "1")


def test_a_pomdp_is_grouped_by_its_observations(tmp_path):
    pytest.importorskip("stormpy")
    (path := tmp_path / "doors.prism").write_text(POMDP)
    blind = answer("info", path, "--reach", "won")
    seeing = answer("info", path, "--reach", "won", "--fully-observed")
    assert [(each["policies"], each["best"]) for each in (blind, seeing)] == [
        ("2", "2/3"),
        ("4", "1"),
    ]
    assert bpd.count(bpd.load(path, reach="won"), "1/2").policies == 2
    assert "groups" in run("sweep", path, "--reach", "won", "--tau", 0).output


def test_the_functions_of_the_paper_see_the_whole_state_of_a_pomdp(tmp_path):
    pytest.importorskip("stormpy")
    (path := tmp_path / "doors.prism").write_text(POMDP)
    mdp = bpd.load(path, reach="won", gamma="9/10")
    assert bpd.count(mdp, "7/10").above == 0
    assert bpd.Ladder(mdp, "7/10").size(len(mdp.states)) == 1
    plan = partial(bpd.sampling_plan, mdp, "7/10", eta="1/10", delta="1/10")
    assert plan() == plan(gpd="1/4")
    with pytest.raises(bpd.BPDError, match="this is a POMDP"):
        Case(mdp, "7/10")


def test_stochastic_and_timed_policies_have_values(tmp_path):
    mdp = bpd.MDP([("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 3)], gamma=1, start="s")
    bpd.save(mdp, tmp_path / "m.json")

    def value(policy, *options):
        file = saved(tmp_path / "policy.json", policy)
        return answer("value", tmp_path / "m.json", "--policy", file, *options)["value"]

    assert value({"s": {"stay": 0.75, "quit": "1/4"}}) == "6"
    assert value({"s": "quit"}, "--noise", "1/2") == "10/3"
    assert value({"s": ["stay", "stay", "quit"]}, "--horizon", 3, "--timed") == "5"
    assert value({"s@0": "stay", "s@1": "quit"}, "--horizon", 2, "--timed") == "4"
    assert value({"s": "stay"}, "--horizon", 7, "--timed") == "7"


def test_one_plot_holds_several_spaces(tmp_path):
    spaces = "--space", "", "--space", "--prior right=3", "--space", "--horizon 2 --timed"
    files = "--plot", tmp_path / "all.svg", "--csv", tmp_path / "all.csv"
    done = run("curve", "chain:n=3", "--noise", "1/10", "--steps", 3, *spaces, *files)
    assert done.exit_code == 0 and (tmp_path / "all.svg").exists()
    names = {line.split(",")[0] for line in (tmp_path / "all.csv").read_text().splitlines()[1:]}
    assert len(names) == 3 and "chain:n=3 --noise 1/10 --prior right=3" in names


@pytest.mark.parametrize(
    "options",
    [
        {"prior": {"up": 4, "right": 4}},
        {"prior": {"up": 10**30, "right": 10**30 + 1}, "noise": "1/10"},
        {"horizon": 9, "prior": {"up": 9, "right": 9}},
        {"groups": {state: state[-1] for state in bpd.grid().states}},
    ],
)
def test_estimates_cover_the_count(options):
    space = bpd.PolicySpace(bpd.grid(slip="1/5"), **options)
    low, high = bpd.estimate(space, "1/10", method="additive", samples=2000).gpd_interval
    assert low < bpd.count(space, "1/10").gpd < high < low + Fraction(1, 10)


@pytest.mark.parametrize("options", [{}, {"horizon": 1}, {"horizon": 1, "timed": True}])
def test_stochastic_policies_are_uniform_on_the_simplex(options):
    # One corner of a triangle is worth 1, and a quarter of it is nearer than half way.
    arms = bpd.MDP([("s", arm, "end", 1, int(arm == 1)) for arm in range(3)], gamma=1, start="s")
    space = bpd.PolicySpace(arms, **options)
    low, high = bpd.estimate(space, "1/2", stochastic=True, samples=3000).gpd_interval
    assert 0.2 < low < 1 / 4 < high < 0.3


def test_a_group_shares_one_stochastic_choice():
    rows = [(0, "a", 1, 1), (0, "b", "end", 1), (1, "b", "end", 1, 1), (1, "a", "end", 1)]
    mdp = bpd.MDP(rows, gamma=1, start=0)
    both = mdp, bpd.PolicySpace(mdp, groups={0: "g", 1: "g"})  # Worth p q, and p (1 - p).
    free, tied = (bpd.estimate(m, "1/4", stochastic=True, samples=2000, seed=1).gpd for m in both)
    assert tied == 0 and abs(free - (3 - math.log(4)) / 4) < 0.04


def test_the_rare_method_follows_a_prior():
    space = bpd.PolicySpace(bpd.chain(30, right=0, left=0), prior={"right": 3, "left": 5})
    found = bpd.estimate(space, 0, method="rare", samples=8).gpd
    assert 0.8 < found / Fraction(3, 8) ** 30 < 1.25


def test_a_stopped_count_gives_bounds_and_resumes(tmp_path):
    space = bpd.PolicySpace(bpd.grid(slip="1/5"), horizon=40, prior={"up": 3})
    whole, file = bpd.count(space, 0), tmp_path / "count.json"
    with ThreadPoolExecutor(2) as pool:
        part = bpd.count(space, 0, time_limit=0.03, checkpoint=file, executor=pool)
    assert part.total == 1 and part.bpd_bounds[0] <= whole.bpd <= part.bpd_bounds[1]
    assert bpd.count(space, 0, checkpoint=file) == whole
    with pytest.raises(bpd.BPDError, match="another model"):
        bpd.count(bpd.PolicySpace(space.mdp, horizon=41, prior={"up": 3}), 0, checkpoint=file)


@pytest.mark.slow
def test_spaces_travel_to_dask_workers():
    distributed = pytest.importorskip("distributed")
    grid, rows = bpd.grid(slip="1/5"), {state: state[-1] for state in bpd.grid().states}
    with distributed.Client(n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        for options in {"prior": {"up": 2}}, {"groups": rows, "horizon": 3, "noise": "1/7"}:
            space = bpd.PolicySpace(grid, **options)
            assert bpd.count(space, 0, executor=client.get_executor()) == bpd.count(space, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": {"upp": 2}}, "no action 'upp'; did you mean 'up'"),
        ({"prior": {"up": -1}}, "must not be negative"),
        ({"prior": {"c9": {"up": 1}}}, "no state 'c9'"),
        ({"prior": {"c1_1": {"jump": 1}}}, "state 'c1_1' has no action 'jump'"),
        ({"prior": {"c1_1": {"up": 1}, "up": 2}}, "not both"),
        ({"prior": dict.fromkeys(["up", "down", "left", "right"], 0)}, "'c1_1' with no action"),
        ({"groups": {"c9": "g"}}, "no state 'c9'"),
        ({"groups": {"c1_1": "c1_2"}}, "named like a state outside it"),
        ({"groups": {"c1_1": "g", "c1_2": "g"}, "prior": {"c1_2": {}}}, "in the group 'g'"),
        ({"groups": {"c1_1": "g", "c1_2": "g"}, "prior": {"h": {}}}, "no group 'h'"),
        ({"noise": "3/2"}, "between 0 and 1"),
        ({"timed": True}, "need a horizon"),
        ({"horizon": 0}, "1 or more"),
        ({"horizon": 2.5}, "whole number"),
        ({"horizon": 10**9}, "past the limit of 10,000"),
    ],
)
def test_a_bad_space_is_refused_by_name(options, message):
    with pytest.raises(bpd.BPDError, match=message):
        bpd.PolicySpace(bpd.grid(), **options)


def test_a_terminal_target_has_no_say_in_groups_or_priors():
    rows = [(0, "stop", "lost", 1), (0, "go", "won", 1)]
    mdp = bpd.MDP(rows, gamma=1, start=0).reach("won")
    assert bpd.count(bpd.PolicySpace(mdp, prior={"stop": 0}), 0).gpd == 1
    assert bpd.count(bpd.PolicySpace(mdp, groups={0: "g", "won": "g"}), 0).gpd == Fraction(1, 2)
    with pytest.raises(bpd.BPDError, match="named like a state outside it"):
        bpd.PolicySpace(mdp, groups={0: "won", "won": "won"})


def test_too_many_layers_are_refused_before_any_is_built():
    with pytest.raises(bpd.LimitExceeded, match=r"--timed.*10,000 times.*2,000,000 states"):
        bpd.PolicySpace(bpd.chain(201), horizon=10_000, timed=True)


def test_the_longest_horizon_has_exact_values():
    mdp = bpd.MDP([(0, "a", 0, "2/3", 1), (0, "a", "end", "1/3")], gamma="19/20", start=0)
    ratio = Fraction(19, 30)
    expected = Fraction(2, 3) * (1 - ratio**10_000) / (1 - ratio)
    assert bpd.value(bpd.PolicySpace(mdp, horizon=10_000), "uniform") == expected


def test_functions_of_a_model_alone_refuse_a_space(tmp_path):
    space, policy = bpd.PolicySpace(bpd.chain(1), prior={"right": 3}), {"s0": "left"}
    calls = [
        *(bpd.action_gap, bpd.diameter, bpd.environmental_norm_squared, bpd.model_json),
        *(bpd.best_completion, bpd.worst_completion, bpd.count_optimal_policies),
        *(bpd.optimal_values, bpd.optimal_action_values),
        *(partial(f, policy=policy) for f in (bpd.state_values, bpd.symbolic_value)),
        *(partial(f, tau=0, eta=0.1, delta=0.1) for f in (bpd.policy_sampling, bpd.sampling_plan)),
        partial(bpd.Ladder, tau=0),
        partial(bpd.save, path=tmp_path / "m.json"),
    ]
    for call in calls:
        with pytest.raises(bpd.BPDError, match="needs an MDP, not a PolicySpace"):
            call(space)


def test_a_group_needs_an_action_that_all_its_states_have():
    mdp = bpd.MDP([(0, "a", 1, 1), (1, "b", 0, 1)], gamma="1/2", start=0)
    with pytest.raises(bpd.BPDError, match="group 'g' is left with no action"):
        bpd.PolicySpace(mdp, groups={0: "g", 1: "g"})


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("count --tau 0 --horizon 3 --certificate proof.jsonl", "--horizon"),
        ("count --tau 0 --fully-observed", "POMDP"),
        ("estimate --tau 0 --horizon 3 --method rare", "rare"),
        ("estimate --tau 0 --prior up=2 --method telescoping", "--prior"),
        ("estimate --tau 0 --prior up=2 --stochastic", "--prior"),
        ("sweep --tau 0 --prior up=2", "--prior"),
        ("curve --space --gamma=1", "--gamma"),
    ],
)
def test_an_unsupported_combination_is_refused_by_name(arguments, named, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, *options = arguments.split()
    done = run(command, GRID, *options)
    assert done.exit_code == 2 and named in done.output
