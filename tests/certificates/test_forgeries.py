"""Proofs that the writer had no part in: any rule under any splits, with guessed hints.

Each claims whatever the checker computes, so only the rules stand between it and a false count.
"""

import contextlib
import json
import math
from collections import Counter
from fractions import Fraction

from bpd_exact import reference_count
from bpd_exact.certificates.header import header_line
from proofs_check import certificate
from proofs_check.certificate import COUNTING_RULES, VERDICTS, Model, Rejected, reached
from tests.certificates.test_checker import checked
from tests.certificates.test_counting_leaves import questions
from tests.certificates.test_parts import episodic_space


def guessed_witness(chance, model, box, best):
    """Value iteration from anywhere. At gamma 1 it often ends at a false fixed point."""
    values = {s: chance.choice([0, 0, 1, -1, 2]) for s in sorted(reached(box, model.entry.moves))}
    for _ in range(40 if model.gamma != Fraction(9, 10) else 150):
        for s in values:
            values[s] = best(certificate.worth(a, 1, values) / a.scale for a in box[s])
    rounded = [Fraction(value).limit_denominator(2000) for value in values.values()]
    unit = math.lcm(*(value.denominator for value in rounded))
    return unit, [int(value * unit) for value in rounded]


def without_restart(action, start):
    share = min(Fraction(action.moves.get(state, 0), p) for state, p in start.items())
    return action._replace(
        moves={t: w for t, w in action.moves.items() if w > share * start.get(t, 0)}
    )


def guessed_leaves(chance, model, box):
    live = list(reached(box, model.entry.moves))

    def some(states):
        return chance.sample(list(states), len(states) - chance.randint(0, len(states)) // 2)

    for side, best in ("below", max), ("above", min):
        unit, vector = guessed_witness(chance, model, box, best)
        yield [chance.choice([side, "equal"]), unit, vector]
        for _ in range(30):
            yield ["ties", side, {"unit": unit, "witness": vector, "order": some(some(live))}]
    for _ in range(20):
        yield ["paths", chance.choice(["0", "1", "-1"]), some(live)]
    for put_in in True, False, True, False:
        start = model.entry.moves
        cut = [[without_restart(a, start) if put_in else a for a in actions] for actions in box]
        terms = list(chance.choice([start, cut[min(start)][0].moves]) if put_in else start)
        sets = chance.choice([[terms], [[term] for term in terms]])
        parts = [reached(cut, some) for some in sets]
        yield ["parts", put_in, [chance.sample(list(part), len(part)) for part in parts]]


def forged_tree(chance, model, box, tau):
    """The lines of a tree, and the weight that its leaves give to each side."""
    size = math.prod(map(certificate.weight_of, box))
    choosing = [state for state, actions in enumerate(box) if len(actions) > 1]
    if not choosing or chance.random() < 0.7:
        leaves = list(guessed_leaves(chance, model, box))
        for kind, *hint in chance.sample(leaves, len(leaves)):
            with contextlib.suppress(Rejected):
                if kind in VERDICTS:
                    certificate.check_leaf(model, box, tau, kind, *hint)
                shares = (
                    COUNTING_RULES[kind](model, box, tau, *hint)
                    if kind in COUNTING_RULES
                    else {kind: 1}
                )
                total = sum(shares.values())
                weights = {side: Fraction(size * share, total) for side, share in shares.items()}
                return [[kind, *hint]], Counter(weights)
    if not choosing or chance.random() < 0.2:
        return [["open", None, None]], Counter(undecided=size)
    state = chance.choice(choosing)
    actions, cut = chance.sample(box[state], len(box[state])), chance.randrange(1, len(box[state]))
    parts = actions[:cut], actions[cut:]
    lines = [["split", state, [list(map(model.actions[state].index, part)) for part in parts]]]
    weights = Counter()
    for part in parts:
        more, found = forged_tree(chance, model, [*box[:state], part, *box[state + 1 :]], tau)
        lines += more
        weights.update(found)
    return lines, weights


def forged_loops(chance, model):
    for kind, sign in ("gains", 1), ("losses", -1):
        box = [
            [a._replace(reward=a.scale * (sign * a.reward > 0)) for a in actions]
            for actions in model.actions
        ]
        unit, vector = guessed_witness(chance, model, box, max)
        with contextlib.suppress(Rejected):
            certificate.check_values_defined(model, kind, unit, vector)
            return [[kind, unit, vector]]
    return None


def forge(chance, space, tau):
    """Require a forged proof to be true. Returns the kinds of its lines."""
    first = json.loads(header_line(space, [tau], False, version=3))
    model = Model(first["model"], first["space"])
    if (loops := forged_loops(chance, model) if model.gamma == 1 else []) is None:
        return []
    tree, weights = forged_tree(chance, model, model.actions, tau)
    unit = 1 if model.prior is None else model.weight
    claim = {side: str(Fraction(weights[side], unit)) for side in [*VERDICTS, *weights]}
    ((_, sides),) = checked([first, *loops, *tree, {"tau": str(tau)} | claim]).counts
    true = reference_count(space, tau)
    assert all(0 <= sides[side] <= getattr(true, side) for side in VERDICTS), (first, tree)
    assert sum(sides.values()) == true.total
    return ["tau put in" if line[:2] == ["parts", True] else line[0] for line in tree]


def test_whatever_is_accepted_is_true():
    used = Counter()
    for chance, space, tau in questions(1, 150):
        used.update(forge(chance, space, tau + chance.choice([0, 0, 0, 1, Fraction(-1, 3)])))
    assert min(used[kind] for kind in [*COUNTING_RULES, *VERDICTS, "split", "open"]) >= 1, used


def test_tau_is_put_in_only_where_that_is_true():
    used = Counter()
    for chance, space, tau in questions(2, 60, episodic_space):
        used.update(forge(chance, space, tau))
    assert used["tau put in"] >= 10, used
