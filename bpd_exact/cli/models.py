"""The MODEL argument and its options."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import click

from bpd_exact.model.document import repairs_json
from bpd_exact.model.mdp import MDP, formerly_named, holds_costs
from bpd_exact.model.repairs import RULES
from bpd_exact.model.space import PolicySpace
from bpd_exact.numbers.numerals import decimal_text, exact_text
from bpd_exact.numbers.units import Units
from bpd_exact.runtime.deadline import stage
from bpd_exact.runtime.errors import BPDError
from bpd_exact.sources.loading import read_model
from bpd_exact.sources.native import checked_start, parse_json
from bpd_exact.sources.options import Options
from bpd_exact.sources.text import blaming

COST_NOTE = "--cost: values and tau are costs, so a bad policy costs at least tau"


@dataclass(frozen=True)
class Loaded:
    """A model as the command line gave it. Under ``--cost`` its rewards are already negated."""

    name: str
    space: PolicySpace
    cost: bool
    until: str | None = None
    reach: str | None = None
    property_name: str | None = None
    encoding: str | None = None
    space_options: Mapping[str, Any] = field(default_factory=dict)  # As they were typed.

    @property
    def mdp(self) -> MDP:
        return self.space.mdp

    @property
    def title(self) -> str:
        """The name, followed by the options that change what the values mean."""
        options = {"--until": self.until, "--reach": self.reach, "--property": self.property_name}
        given = [f"{flag} {label}" for flag, label in options.items() if label is not None]
        if self.cost:
            given.append("--cost")
        return " ".join([self.name, *given, *self.space_flags])

    @property
    def space_flags(self) -> list[str]:
        flags = []
        for name, given in self.space_options.items():
            flag = f"--{name.replace('_', '-')}"
            flags.append(flag if given is True else f"{flag} {given}")
        return flags

    @property
    def formerly_named(self) -> MDP:
        """The model as an earlier release's certificate holds it."""
        return formerly_named(self.mdp)

    @property
    def units(self) -> Units:
        """Turns the user's numbers into the library's, and back."""
        return Units(self.cost)

    def header(self) -> dict[str, Any]:
        """The keys that the JSON of every command begins with."""
        space = self.space
        options = {
            "prior": self.space_options.get("prior"),
            "groups": len(space.choices) if "groups" in space.used else None,
            "noise": exact_text(Fraction(space.noise)),
            "horizon": space.horizon,
            "timed": space.timed,
        }
        return {
            "model": self.name,
            "policies": exact_text(space.policies),
            "gamma": exact_text(self.mdp.gamma),
            "cost": self.cost,
            "until": self.until,
            "reach": self.reach,
            "property": self.property_name,
            "space": options if space.used else None,
            "repairs": repairs_json(self.mdp),
            "notes": list(self.mdp.notes),
        }


Reader = Callable[[str], Loaded]


OPTIONS = {
    "gamma": ("NUMBER", "The discount, from 0 to 1."),
    "start": ("STATE", """The start state, or a distribution: '{"a": "1/3", "b": "2/3"}'."""),
    "cost": (None, "Read rewards and tau as costs: a bad policy costs at least tau."),
    "until": ("TARGET", "Stop the rewards at this label, state or Storm expression."),
    "reach": ("TARGET", "Value a policy by its probability of reaching such a target."),
    "reward": ("NAME", "The reward model of a DRN, PRISM or JANI file, by name or from 1."),
    "property": ("NAME", "Take the target, the reward and --cost from a JANI file's property."),
    "constants": ("N=3,p=0.5", "Values for the undefined constants of a PRISM or JANI file."),
    "layout": ("AXES", "The axes of an .npz file: A,S,S (pymdptoolbox) or S,A,S (QuantEcon)."),
    "arrays": ("NAMES", "The arrays of an .npz file: transitions=T,rewards=R,start=D."),
    "encoding": ("NAME", "The encoding of a table or JSON file that is not UTF-8, such as cp1252."),
    "tolerance": ("NUMBER", "How far a repair may move a probability.  [default: 1e-12]"),
    "legend": ("LETTERS", "Read a file as a maze in its own letters: wall=w,floor=-,start=a."),
    "slip": ("P", "In a maze, the chance that a move is redrawn from all four.  [default: 0]"),
    "step_reward": ("R", "In a maze, what each move pays until the end.  [default: 0]"),
    "strict": (None, "Take every number as written, and repair nothing."),
}
"""Each option's metavar (None for a flag) and help. All but ``cost`` are keywords of ``load``."""


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how to read a model, and pass the command ``read: Reader``."""

    @functools.wraps(command)
    def with_reader(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in OPTIONS}
        command(read=functools.partial(_read, **given), **arguments)

    for name, (metavar, text) in reversed(OPTIONS.items()):
        # With is_flag=False, Click would take a value such as -1 for another option.
        flag, switch = f"--{name.replace('_', '-')}", None if metavar else True
        click.option(flag, metavar=metavar, is_flag=switch, help=text)(with_reader)
    return with_reader


def _read(name: str, *, cost: bool, start: str | None, **options: Any) -> Loaded:
    with blaming("--start"):
        first = checked_start(parse_json(start)) if start and is_distribution(start) else start
    with stage("reading the model"):
        asked = Options(start=first, **options)
        mdp = read_model(name, asked)
    if cost and asked.property is not None and not holds_costs(mdp):
        raise BPDError(f"--property {asked.property} asks for a maximum, so it takes no --cost")
    cost = cost or holds_costs(mdp)
    for repair in mdp.repairs:
        entries = f"{repair.entries} {'entry' if repair.entries == 1 else 'entries'}"
        change, rule = decimal_text(repair.largest_change, 2), repair.rule
        click.echo(f"Repaired {entries} by at most {change}: {rule} ({RULES[rule]})", err=True)
    for note in mdp.notes:
        click.echo(f"Note: {note}", err=True)
    if cost:
        click.echo(f"Note: {COST_NOTE}", err=True)
    solved = mdp.negated() if cost else mdp
    return Loaded(
        name, PolicySpace(solved), cost, asked.until, asked.reach, asked.property, asked.encoding
    )


def is_distribution(start: str) -> bool:
    """Whether the text of ``--start`` is a JSON object rather than the name of a state."""
    return start.startswith("{") and ":" in start
