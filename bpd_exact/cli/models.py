"""The MODEL argument and its options, and thresholds as the user means them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import click

from bpd_exact.errors import BPDError
from bpd_exact.model import MDP
from bpd_exact.rationals import Value, decimal_text, exact, exact_text
from bpd_exact.sources import load
from bpd_exact.values import best_completion, worst_completion


@dataclass(frozen=True)
class Loaded:
    """A model as the command line gave it. Under ``--cost`` its rewards are already negated."""

    name: str
    mdp: MDP
    cost: bool

    def threshold(self, text: str) -> Fraction:
        """The library's tau for what the user typed: a number, ``best`` or ``worst``."""
        if text not in ("best", "worst"):
            return -exact(text, "--tau") if self.cost else exact(text, "--tau")
        value = (best_completion if text == "best" else worst_completion)(self.mdp).value
        if not isinstance(value, Fraction):
            raise BPDError(f"the {text} value is {self.shown(value)}; give a number for tau")
        return value

    def shown(self, value: Value) -> Value:
        """A value or threshold of the library, in the user's sign."""
        return -value if self.cost else value

    def header(self) -> dict[str, Any]:
        """The keys that the JSON of every command begins with."""
        repairs = [
            {"rule": r.rule, "entries": r.entries, "largest_change": exact_text(r.largest_change)}
            for r in self.mdp.repairs
        ]
        return {
            "model": self.name,
            "policies": exact_text(self.mdp.policies),
            "gamma": exact_text(self.mdp.gamma),
            "cost": self.cost,
            "repairs": repairs,
            "notes": list(self.mdp.notes),
        }


Reader = Callable[[str], Loaded]


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how to read a model, and pass the command ``read: Reader``."""

    @click.option("--gamma", metavar="NUMBER", help="The discount, from 0 to 1.")
    @click.option("--start", metavar="STATE", help="The start state.")
    @click.option("--cost", is_flag=True, help="Read rewards and tau as costs: small is good.")
    @functools.wraps(command)
    def with_reader(*, gamma: str | None, start: str | None, cost: bool, **others: Any) -> None:
        def read(name: str) -> Loaded:
            mdp = load(name, gamma=gamma, start=start)
            for r in mdp.repairs:
                change = decimal_text(r.largest_change, 2)
                click.echo(f"Repaired {r.entries} entries ({r.rule}; at most {change})", err=True)
            for note in mdp.notes:
                click.echo(f"Note: {note}", err=True)
            return Loaded(name, mdp.negated() if cost else mdp, cost)

        command(read=read, **others)

    return with_reader
