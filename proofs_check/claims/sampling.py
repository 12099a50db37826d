"""Section 3.1: the sample complexity of PolicySampling."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction

from hypothesis import strategies as st

from bpd_exact import (
    MDP,
    LimitExceeded,
    best_completion,
    policy_sampling,
    sampling_plan,
    value,
    worst_completion,
)
from proofs_check.case import Case
from proofs_check.claims.chance import affordable, power, seeds, simulation
from proofs_check.comparison import Comparison, ball, bounds, brief
from proofs_check.statement import claim
from proofs_check.strategies import cases, one_of

MAX_HORIZON = 2000

deltas = one_of("1/4", "1/3", "1/10", "1/5")


def reward_range(mdp: MDP) -> tuple[Fraction, Fraction]:
    """RMin and RMax. An episode that ends earns 0 from then on."""
    rewards = [reward for *_, reward in mdp.transitions()]
    if not all(map(mdp.actions, mdp.states)):
        rewards.append(Fraction(0))
    return min(rewards), max(rewards)


def least_eta(case: Case) -> Fraction | None:
    """VMax - tau, if that is positive and the rewards lie in [0, RMax], as the proof needs."""
    r_min, r_max = reward_range(case.mdp)
    eta = r_max / (1 - case.mdp.gamma) - case.tau
    return eta if r_min >= 0 and eta > 0 else None


def mean_return(mdp: MDP, policy: Mapping[str, str], horizon: int) -> Fraction:
    """The expected return of an episode that is cut off after ``horizon`` steps."""
    if horizon > MAX_HORIZON:
        raise LimitExceeded(f"exact episodes stop at {MAX_HORIZON} steps")
    worth: dict[str, Fraction | int] = dict.fromkeys(mdp.states, 0)
    for _ in range(horizon):
        worth |= {
            s: sum(p * (r + mdp.gamma * worth[t]) for t, p, r in mdp.outcomes(s, a))
            for s, a in policy.items()
        }
    return Fraction(sum(p * worth[s] for s, p in mdp.start.items()))


@st.composite
def bandits(draw: st.DrawFn) -> Case:
    """One state whose actions loop: one pays 1, and the others at most that."""
    rewards = [1, *draw(st.lists(one_of(0, 0, "1/2", 1), min_size=1, max_size=7))]
    rows = [("s0", f"a{i}", "s0", 1, reward) for i, reward in enumerate(rewards, 1)]
    mdp = MDP(rows, gamma=draw(one_of(0, "1/10")), start="s0")
    return Case(mdp, draw(one_of("1/10", "1/4", "1/2", 0, "9/10")))


@claim(
    "prop2",
    place="Proposition 2, bound (5)",
    kind="statement",
    expected="refuted",
    repair="Bound (5) tends to 0 as BPD tends to 1, where it should grow. Draw about "
    "ln(2/delta) / GPD policies instead: see prop2-repaired.",
    cases=bandits(),
    parameters={"delta": deltas},
)
def prop2(case: Case, *, delta: Fraction) -> Iterator[Comparison]:
    """With probability 1 - delta, PolicySampling's sample complexity is within bound (5). Read in
    its favour: rewards lie in [0, RMax], eta = VMax - tau, evaluation is perfect, no policy is
    drawn twice, and a policy costs one sample if it is worse than V* - eta, and else nothing."""
    rho, eta, gamma = 1 - case.density(), least_eta(case), case.mdp.gamma
    if eta and 0 < rho < 1 and 0 < delta < 1:
        r_max = reward_range(case.mdp)[1]
        factor = r_max**2 / (2 * eta**2 * (1 - gamma) ** 3)
        bound = bounds(ball(delta).log() / ball(rho).log() * ball(2 / delta).log() * ball(factor))
        draws = case.count(Fraction(best_completion(case.mdp).value) - eta)
        too_many = math.floor(min(bound.high, draws.below)) + 1
        if draws.below >= too_many > MAX_HORIZON:
            raise LimitExceeded(f"exact products stop at {MAX_HORIZON} draws")
        failure = Fraction(0)
        if too_many <= draws.below:
            failure = Fraction(
                math.perm(draws.below, too_many), math.perm(draws.policies, too_many)
            )
        note = (
            f"eta is {brief(eta)} and bound (5) is {brief(bound)}; {brief(draws.below)} of the "
            f"{brief(draws.policies)} policies are mistakes"
        )
        yield Comparison("P(success)", 1 - failure, ">=", "1 - delta", 1 - delta, note=note)


@claim(
    "prop2-geometric",
    place="Proof of Proposition 2, (8) and (9)",
    kind="proof step",
    expected="refuted",
    repair="All k draws miss with probability BPD^k, not (1 - BPD)^k. Take the logarithm to base "
    "BPD, for which k = ln(1/delta) / GPD is enough.",
    parameters={"delta": deltas},
)
def prop2_geometric(case: Case, *, delta: Fraction) -> Iterator[Comparison]:
    """Among k independent draws there is a good policy with probability 1 - delta, where k is the
    logarithm of delta to base 1 - BPD, rounded up."""
    bpd = case.density()
    if 0 < bpd < 1 and 0 < delta < 1:
        plan = sampling_plan(case.mdp, case.tau, eta=1, delta=delta, repaired=False, gpd=1 - bpd)
        miss, note = power(bpd, plan.policies), f"BPD is {brief(bpd)}, k is {brief(plan.policies)}"
        yield Comparison("P(all miss)", miss, "<=", "delta", delta, note=note)


@claim(
    "prop2-horizon",
    place="Proof of Proposition 2, (7) and (10)",
    kind="proof step",
    expected="refuted",
    repair="An episode of 1 / (1 - gamma) steps misses a fixed share of the value, however many "
    "are run. Choose the length H with gamma^H W <= eta / 2, for W = (RMax - RMin) / (1 - gamma).",
    cases=cases(max_states=2, max_outcomes=2, rewards=(1, 0), gammas=("1/2", "2/3", "9/10")),
)
def prop2_horizon(case: Case) -> Iterator[Comparison]:
    """Enough episodes of h = 1 / (1 - gamma) steps, rounded up, estimate V within eta = VMax - tau.
    Their mean tends to the expected return of h steps, which is compared here for an optimal
    policy, with rewards in [0, RMax]."""
    if eta := least_eta(case):
        policy, h = best_completion(case.mdp).policy, math.ceil(1 / (1 - case.mdp.gamma))
        (true,) = Case(case.mdp.restricted(policy), 0).values.values()
        mean = mean_return(case.mdp, policy, h)
        note = f"h is {h}; V is {brief(true)}, and episodes average {brief(mean)}"
        yield Comparison("the error", abs(Fraction(true) - mean), "<=", "eta", eta, note=note)


@claim(
    "prop2-repaired",
    place="Proposition 2",
    kind="repair",
    cases=cases(max_states=3, gammas=(0, "1/2", "2/3")),
    parameters={"delta": deltas, "eta_over_w": one_of("1/4", "1/20", "1/100"), "seed": seeds},
)
def prop2_repaired(
    case: Case, *, delta: Fraction, eta_over_w: Fraction, seed: int
) -> Iterator[Comparison]:
    """Let W = (RMax - RMin) / (1 - gamma), counting a reward of 0 if episodes end. Draw
    k = ln(2/delta) / GPD policies, run each for 8 W^2 ln(4k/delta) / eta^2 episodes (both rounded
    up) of a length H with gamma^H W <= eta / 2, and return the best. Its V exceeds tau - eta with
    probability 1 - delta. The proof's three steps are computed, and the algorithm is simulated,
    with a false-alarm rate of at most 1e-9 a case."""
    mdp, gpd = case.mdp, 1 - case.density()
    r_min, r_max = reward_range(mdp)
    width = (r_max - r_min) / (1 - mdp.gamma)
    if not (gpd and 0 < delta < 1 and eta_over_w > 0):
        return
    eta = eta_over_w * (width or 1)
    plan = sampling_plan(mdp, case.tau, eta=eta, delta=delta, gpd=gpd)
    yield Comparison("P(all miss)", power(1 - gpd, plan.policies), "<=", "delta / 2", delta / 2)
    if width:
        tail = 2 * plan.policies * ball(-2 * plan.episodes * (eta / 4 / width) ** 2).exp()
        yield Comparison("Hoeffding's bound on any error", tail, "<=", "delta / 2", delta / 2)
    best, worst = (
        Fraction(extreme.value) - mean_return(mdp, extreme.policy, plan.horizon)
        for extreme in (best_completion(mdp), worst_completion(mdp))
    )
    spread = abs(best - worst) / eta
    yield Comparison("the spread of the bias / eta", spread, "<=", "its share", Fraction(1, 2))
    affordable(plan.policies * plan.horizon * len(list(mdp.transitions())))

    def succeeds(seed: int) -> bool:
        run = policy_sampling(mdp, case.tau, eta=eta, delta=delta, gpd=gpd, seed=seed)
        return run.policy is not None and value(mdp, run.policy) > case.tau - eta

    yield simulation(succeeds, delta, seed)
