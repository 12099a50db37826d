"""Random PRISM programs, against Python's own fractions and against Storm's builder."""

import math
import operator
import random
import re
from fractions import Fraction as F

import pytest

from bpd_exact.sources.options import Options
from bpd_exact.sources.storm import worker

stormpy = pytest.importorskip("stormpy")
pytestmark = pytest.mark.usefixtures("storm_preloaded")

# The PRISM manual's operators, from the loosest binding to the tightest.
LEVELS = ["?", "=>", "<=>", "|", "&", "!", "= !=", "< <= > >=", "+ -", "* /", "atom"]
LEVEL = {sign: level for level, signs in enumerate(LEVELS) for sign in signs.split()}
LOGIC = {"=>": operator.le, "<=>": operator.eq, "|": operator.or_, "&": operator.and_}
ORDER = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
SUMS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
ROUNDINGS = {"floor": math.floor, "ceil": math.ceil, "round": lambda x: math.floor(x + F(1, 2))}


class Written:
    """An expression, with no parentheses to spare, and a function that gives its value."""

    def __init__(self, text, value, sign="atom"):
        self.text, self.value, self.level = text, value, LEVEL[sign]

    def within(self, level):
        return self.text if self.level >= level else f"({self.text})"


def infix(sign, function, a, b):
    text = f"{a.within(LEVEL[sign] + (sign == '=>'))} {sign} {b.within(LEVEL[sign] + 1)}"
    return Written(text, lambda s: function(a.value(s), b.value(s)), sign)


def call(name, function, *parts):
    text = f"{name}({', '.join(part.text for part in parts)})"
    return Written(text, lambda s: function(*(part.value(s) for part in parts)))


def literal(text):
    return Written(text, lambda _: F(text))


def number(rng, depth):
    kind = rng.randrange(9) if depth else rng.randrange(2)
    if kind == 0:
        return literal(rng.choice(["0.1", "0.2", "0.3", "0.7", "-3", "3", "9007199254740993"]))
    if kind == 1:
        name = rng.choice("xy")
        return Written(name, lambda s: F(s[name]))
    a, b = number(rng, depth - 1), number(rng, depth - 1)
    if kind == 2:
        return infix("/", operator.truediv, a, literal(rng.choice(["3", "10", "0.1"])))
    if kind == 3:
        name = rng.choice(list(ROUNDINGS))
        return call(name, lambda x: F(ROUNDINGS[name](x)), a)
    if kind == 4:
        return rng.choice([call("min", min, a, b), call("pow", pow, a, literal("2")), small(a)])
    if kind == 5:
        c = truth(rng, depth - 1)
        text = f"{c.within(1)} ? {a.within(1)} : {b.text}"
        return Written(text, lambda s: a.value(s) if c.value(s) else b.value(s), "?")
    return infix(*rng.choice(list(SUMS.items())), a, b)


def small(a):
    return call("mod", lambda x, n: x % n, call("floor", math.floor, a), literal("4"))


def truth(rng, depth):
    kind = rng.randrange(7) if depth else 0
    if kind == 0:
        name = rng.choice(["b", "b", "true", "false"])
        return Written(name, lambda s: s["b"] if name == "b" else name == "true")
    if kind == 1:
        a = truth(rng, depth - 1)
        return Written(f"!{a.within(LEVEL['!'])}", lambda s: not a.value(s), "!")
    if kind <= 3:
        return infix(*rng.choice(list(ORDER.items())), number(rng, depth - 1), number(rng, 1))
    return infix(*rng.choice(list(LOGIC.items())), truth(rng, depth - 1), truth(rng, depth - 1))


def listed(tmp_path, text, ending=".prism", **options):
    return worker.program_listing(text, ending, Options(**options), tmp_path)


def name_of(s):
    return f"{'b' if s['b'] else '!b'},x={s['x']},y={s['y']}"


@pytest.mark.parametrize("seed", range(20))
def test_expressions_mean_what_the_manual_says(tmp_path, seed):
    rng = random.Random(seed)
    commands = [(truth(rng, 3), small(number(rng, 3)), truth(rng, 3)) for _ in range(6)]
    paying, paid, goal = truth(rng, 3), number(rng, 3), truth(rng, 3)
    lines = [
        f"[a{i}] {guard.text} -> (x'={x.text}) & (b'={b.text});"
        for i, (guard, x, b) in enumerate(commands)
    ]
    model = listed(
        tmp_path,
        f"mdp formula paid = {paid.text}; module m x : [0..3]; y : [-3..3]; b : bool;"
        f"{' '.join(lines)} [up] y<3 -> (y'=y+1); endmodule "
        f"rewards {paying.text} : paid; endrewards",
        until=goal.text,
    )
    states = [
        {"b": b, "x": x, "y": y} for b in (False, True) for x in range(4) for y in range(-3, 4)
    ]
    states = {name_of(s): s for s in states}
    for name, choices in zip(model.names, model.choices, strict=True):
        s = states[name]
        expected = [
            (f"a{i}", name_of(s | {"x": x.value(s), "b": b.value(s)}))
            for i, (guard, x, b) in enumerate(commands)
            if guard.value(s)
        ] + [("up", name_of(s | {"y": s["y"] + 1}))] * (s["y"] < 3)
        found = [(choice.label, model.names[choice.outcomes[0][0]]) for choice in choices]
        assert found == (expected or [("", name)])
        assert F(choices[0].rewards[0]) == (paid.value(s) if paying.value(s) else 0)
    goals = [i for i, name in enumerate(model.names) if goal.value(states[name])]
    assert model.targets[goal.text] == goals


def modules(rng):
    """A program in small integers, where Storm's doubles do no harm."""

    def update(m, label):
        changes = [f"(x{m}'={rng.choice(['0', '1', 'g', f'2-x{m}'])})", f"(b{m}'=!b{m})"]
        changes += [] if label else [f"(g'=x{m})"]
        return "&".join(rng.sample(changes, rng.randrange(3))) or "true"

    def command(m):
        label = rng.choice(["", "", "go", "act", f"own{m}"])
        guard = rng.choice(["true", f"x{m}<2", f"x{1 - m}=g", f"b{m}|g=1", f"x{m}=0"])
        shares = rng.choice([["1"], ["0.25", "3/4"], ["g/4", "0.5", "0.5-g/4"]])
        return f"[{label}] {guard} -> {' + '.join(f'{p}:{update(m, label)}' for p in shares)};"

    parts = ["global g : [0..2];"] + [
        f"module m{m} x{m} : [0..2]; b{m} : bool; "
        f"{' '.join(command(m) for _ in range(rng.choice([4, 20])))} [go] g=2 -> true; endmodule"
        for m in range(2)
    ]
    rng.shuffle(parts)
    first = rng.choice(["", "init x0+x1=2 & b0 endinit"])
    return f'mdp {" ".join(parts)} {first} rewards "r" [go] g>0 : g/3; [] b0 : 2; endrewards'


@pytest.mark.parametrize("ending", [".prism", ".jani"])
@pytest.mark.parametrize("seed", range(5))
def test_names_and_order_are_those_of_storms_builder(tmp_path, seed, ending):
    """Checkpoints hold a digest of them."""
    (tmp_path / "m.prism").write_text(text := modules(random.Random(seed)))
    source = stormpy.parse_prism_program(tmp_path / "m.prism", simplify=False)
    if ending == ".jani":
        text = str(source.to_jani([])[0])
        source, _ = stormpy.parse_jani_model_from_string(text)
    options = stormpy.BuilderOptions(build_full=True)
    options.set_build_choice_origins(False)
    built = stormpy.build_model[stormpy.Rational](source, options=options)
    model = listed(tmp_path, text, ending)

    valuations = map(built.state_valuations.to_string, range(built.nr_states))
    assert model.former == [re.sub(r"[][\s]", "", text).replace("&", ",") for text in valuations]
    rewards = built.reward_models["r"].state_action_rewards  # Copied at each access.
    assert [(c.label, sum(map(F, c.rewards)), c.outcomes) for cs in model.choices for c in cs] == [
        (
            "".join(built.choice_labeling.get_labels_of_choice(c)),
            F(str(rewards[c])),
            [(entry.column, str(entry.value)) for entry in built.transition_matrix.get_row(c)],
        )
        for c in range(built.nr_choices)
    ]
