"""A model from one of Storm's formats as plain lists, and the choice of its reward and targets."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import BPDError, InvalidMDP
from bpd_exact.runtime.messages import choices, listed, quoted
from bpd_exact.sources.options import Options
from bpd_exact.sources.storm.arithmetic import Undefined
from bpd_exact.sources.storm.exploration import ExploredChoice
from bpd_exact.sources.storm.expressions import AND, Scope, State, Tree, node, remembered, shown
from bpd_exact.sources.storm.jani import Property
from bpd_exact.sources.text import blaming

T = TypeVar("T")

ParseCondition: TypeAlias = Callable[[str, str], Tree]
"""Parses a condition on states, given a PRISM program that declares the names in it."""


@dataclass
class Listing:
    """A model whose states go by number. ``targets`` has the states of ``until`` and ``reach``."""

    names: list[str]
    former: list[str]
    choices: list[list[ExploredChoice]]
    initial: list[int]
    deadlocks: list[int] = field(default_factory=list)
    targets: dict[str, list[int]] = field(default_factory=dict)
    until: str | None = None
    reach: str | None = None
    minimised: bool = False
    observations: list[str] = field(default_factory=list)  # Of each state, in a POMDP.


def chosen_reward(rewards: Sequence[tuple[str, T]], options: Options, nothing: T) -> T:
    """The reward structure of that name or, failing that, of that number."""
    if options.reach is not None:
        return nothing
    if not rewards:
        raise BPDError("the model has no rewards; ask for a probability with --reach LABEL")
    numbered = {str(n): reward for n, (_, reward) in enumerate(rewards, 1)}
    known = sorted(name or str(n) for n, (name, _) in enumerate(rewards, 1))
    wanted = None if options.reward is None else str(options.reward)
    found = [reward for name, reward in rewards if wanted in (None, name)]
    if len(found) > 1:
        raise BPDError(
            f"the model has the reward models {listed(known)}; pick one with --reward, "
            f"by its name or its position from 1 to {len(rewards)}"
        )
    if not found and wanted not in numbered:
        name = str(wanted)
        raise BPDError(f"--reward: there is no reward model {quoted(name)}{choices(name, known)}")
    return found[0] if found else numbered[str(wanted)]


@dataclass
class Targets:
    """Fills in the targets of a listing."""

    listing: Listing
    states: Sequence[State]
    scope: Scope
    labels: list[str]

    def of_property(self, asked: Property) -> None:
        listing = self.listing
        listing.minimised = asked.minimised
        with blaming("--property"):
            if asked.reward:
                listing.until = self._add(shown(asked.target), asked.target)
                return
            listing.reach = self._add(shown(asked.target), asked.target)
            if asked.safe is not True:
                lost = node(AND, node("¬", asked.safe), node("¬", asked.target))
                listing.until = self._add(shown(lost), lost)

    def of_options(self, options: Options, program: str | None, parse: ParseCondition) -> None:
        """Each option is a label or, failing that, a state or, failing that, an expression."""
        listing = self.listing
        listing.until, listing.reach = options.until, options.reach
        for flag, given in ("--until", options.until), ("--reach", options.reach):
            if given is None:
                continue
            with blaming(flag):
                if (text := str(given)) in self.labels:
                    self._add(text, f'"{text}"')
                elif text in listing.names or text in listing.former:
                    known = listing.names if text in listing.names else listing.former
                    listing.targets[text] = [known.index(text)]
                else:
                    self._add(text, self._parsed(text, program, parse))

    def _parsed(self, text: str, program: str | None, parse: ParseCondition) -> Tree:
        for name in re.findall(r'"([^"]*)"', text):
            if name not in self.labels:
                raise BPDError(f"the model has no label {quoted(name)}{choices(name, self.labels)}")
        words = set(re.findall(r"\w+", re.sub(r'"[^"]*"', "", text)))
        unknown = f"the model has no label or state {quoted(text)}"
        if words == {text} and text not in self.scope and text not in ("true", "false"):
            raise BPDError(unknown + choices(text, self.labels))
        if program is None:  # Storm needs only the types.
            known = [word for word in sorted(words) if word in self.scope]
            program = " ".join(f"const {self._type(word)} {word};" for word in known)
            program += " module _bpd_module endmodule"
        try:
            return parse(text, program)
        except InvalidMDP as error:
            raise BPDError(
                f"{unknown}. An expression may use variables, and labels in double quotes, "
                f"but no P or R operator: {error}"
            ) from None

    def _type(self, name: str) -> str:
        return "bool" if isinstance(self.scope.term(name).at(self.states[0]), bool) else "double"

    def _add(self, name: str, tree: Tree) -> str:
        holds: Callable[[State], Any] = remembered(self.scope.term(tree)).at
        members = self.listing.targets[name] = []
        for s, state in enumerate(self.states):
            check()
            try:
                if not isinstance(truth := holds(state), bool):
                    raise Undefined(f"{shown(tree)} is {truth}, not true or false")
            except Undefined as error:
                raise InvalidMDP(f"in state {self.listing.names[s]!r}, {error}") from None
            if truth:
                members.append(s)
        return name
