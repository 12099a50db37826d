"""Small models that are awkward on purpose, for property tests."""

from fractions import Fraction

from hypothesis import assume
from hypothesis import strategies as st

from bpd_exact import MDP, InvalidMDP, best_completion, enumerate_policies

GAMMAS = [Fraction(9, 10), Fraction(1), Fraction(1, 2), Fraction(0), 1 - Fraction(1, 10**20)]
HUGE, TINY = Fraction(10**400), Fraction(1, 10**400)
PALETTES = [
    [0, 1, -1, 2],  # Few distinct rewards, so that policies tie.
    [0, 0, 0, 1],
    [0, 0, -1, -2],
    [Fraction(k, 7) for k in range(-20, 21)],
    [0, HUGE, -HUGE, 1],
    [0, TINY, -TINY],
    [0, TINY, 1, -1],
]


@st.composite
def mdps(draw, gammas=GAMMAS, max_states=5, max_actions=3, branching=3, palettes=PALETTES):
    """Models with ragged actions, terminal and unreachable states, and loops at gamma 1."""
    states = range(draw(st.integers(1, max_states)))
    palette = draw(st.sampled_from(palettes))

    def chooser(most_choices):
        """One draw of bytes makes many choices, since each draw is slow. Zeros choose simply."""
        digits = iter(draw(st.binary(min_size=most_choices, max_size=most_choices)))
        return lambda options: options[next(digits) % len(options)]

    def distribution(choose):
        targets = [choose(states) for _ in range(choose(range(1, branching + 1)))]
        weights = [choose([1, 2, 3]) for _ in targets]
        return [(t, Fraction(w, sum(weights))) for t, w in zip(targets, weights, strict=True)]

    transitions = []
    for state in states:
        actions = draw(st.sampled_from([2, *range(max_actions, -1, -1)]))
        for action in range(actions):
            choose = chooser(1 + 3 * branching)
            for target, probability in distribution(choose):
                transitions.append((state, f"a{action}", target, probability, choose(palette)))
    start = {}
    for state, probability in distribution(chooser(1 + 3 * branching)):
        start[state] = start.get(state, 0) + probability
    mdp = MDP(transitions, gamma=draw(st.sampled_from(gammas)), start=start, states=states)
    try:
        best_completion(mdp)
    except InvalidMDP:
        assume(False)
    return mdp


_enumerated = [None, []]  # The last model asked about, and its values.


def policy_values(mdp):
    """The value of each policy, by the reference. A test asks for one model's several times."""
    if _enumerated[0] is not mdp:
        _enumerated[:] = mdp, [value for _, value in enumerate_policies(mdp)]
    return _enumerated[1]


@st.composite
def thresholds(draw, mdp):
    """A policy's exact value, or 10^-30 either side of it, or a round number."""
    values = {value for value in policy_values(mdp) if isinstance(value, Fraction)}
    centre = draw(st.sampled_from([*sorted(values), Fraction(0), Fraction(1, 3)]))
    return centre + draw(st.sampled_from([0, 1, -1])) * Fraction(1, 10**30)
