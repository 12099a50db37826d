"""Storm's explicit format, DRN, which lists every state, action and transition on a line.

Storm's own parser cuts lines at fixed offsets, and so misreads other spacing in silence. Here each
line must match its form as a whole, with any spacing, or the file is refused with that line.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from bpd_exact.numbers.numerals import exact_text
from bpd_exact.numbers.rationals import exact
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import InvalidMDP
from bpd_exact.runtime.limits import check_size
from bpd_exact.runtime.messages import choices, quoted
from bpd_exact.sources.options import Options
from bpd_exact.sources.storm.exploration import ExploredChoice
from bpd_exact.sources.storm.expressions import Scope, slot
from bpd_exact.sources.storm.listing import Listing, ParseCondition, Targets, chosen_reward
from bpd_exact.sources.storm.network import check_type
from bpd_exact.sources.text import blaming

SECTIONS = (
    *("type", "value_type", "parameters", "placeholders"),
    *("reward_models", "nr_states", "nr_choices", "model"),
)
NO_LABEL = "__NOLABEL__"

_WHOLE = "[0-9]{1,18}"
_REWARDS = r"\[(?P<rewards>[^][]*)\]"
_LABEL = r'"[^"]+"|(?:(?!//)[^][{}\s"])++'
_UNCOMMENTED = re.compile(r'(?:"[^"]*"|(?!(?<!\S)//).)*+')
_SECTION = re.compile(r"\s*@(?P<name>\w+)\s*:?(?P<value>.*)")
_PLACEHOLDER = re.compile(r"(?P<name>\$[^\s:]+)\s*:\s*(?P<value>.+)")
_STATE = re.compile(
    rf"state\s+(?P<number>{_WHOLE})(?![^\s[{{])\s*+(?:\{{\s*(?P<observation>{_WHOLE})\s*\}})?"
    rf"\s*+(?:{_REWARDS})?(?P<labels>(?:\s*+(?:{_LABEL}))*)"
)
_ACTION = re.compile(rf"action(?:\s+(?P<name>[^\s[]\S*))?(?:\s*{_REWARDS})?")
_TRANSITION = re.compile(rf"(?P<target>{_WHOLE})\s*:\s*(?P<probability>.+)")
_FORMS = "'state 0 {observation} [rewards] labels', 'action name [rewards]' or '1 : probability'"

Amounts: TypeAlias = tuple[str, ...]
"""A number for each reward model, as exact text. Those that are missing at the end are 0."""


class Line(NamedTuple):
    number: int
    text: str

    def error(self, message: str) -> InvalidMDP:
        return InvalidMDP(f"line {self.number}: {message}")


class _Action(NamedTuple):
    line: int
    label: str
    rewards: Amounts
    outcomes: dict[int, str]


@dataclass
class _State:
    line: int
    observation: str
    rewards: Amounts
    labels: list[str]
    actions: list[_Action] = field(default_factory=list)


def drn_listing(text: str, options: Options, parse_condition: ParseCondition) -> Listing:
    """List the model of a DRN file, with the reward model and targets that the options name."""
    lines = _lines(text)
    model = _Model(_header(lines))
    for line in lines:
        model.read(line)
    model.finish()
    states = model.states
    names = [str(number) for number in range(len(states))]
    initial = [number for number, state in enumerate(states) if "init" in state.labels]
    listing = Listing(names, names, model.choices(model.reward_position(options)), initial)
    if model.observed:
        listing.observations = [state.observation for state in states]
    labels = sorted({label for state in states for label in state.labels})
    asked = [str(given) for given in (options.until, options.reach) if given is not None]
    used = [label for label in labels if any(label in given for given in asked)]
    scope = Scope()
    scope.names.update({f'"{label}"': slot(i) for i, label in enumerate(used)})
    truths = [tuple([label in state.labels for label in used]) for state in states]
    Targets(listing, truths, scope, labels).of_options(options, None, parse_condition)
    return listing


def _lines(text: str) -> Iterator[Line]:
    """The lines that are not blank, without their comments."""
    for number, line in enumerate(text.split("\n"), 1):
        check()
        if "//" in line and (code := _UNCOMMENTED.match(line)):
            line = code[0]
        if line.strip():
            yield Line(number, line)


def _header(lines: Iterator[Line]) -> dict[str, list[Line]]:
    """For each section up to ``@model``, its own line and then the lines of its value."""
    sections: dict[str, list[Line]] = {}
    latest: list[Line] | None = None
    line = Line(1, "")
    for line in lines:
        section = _SECTION.fullmatch(line.text)
        if section is None:
            if latest is None:
                raise line.error(f"expecting '@type: MDP', not {quoted(line.text)}")
            latest.append(line)
            continue
        name = section["name"]
        if name not in SECTIONS:
            raise line.error(f"there is no section @{name}{choices(name, SECTIONS)}")
        if name in sections:
            raise line.error(f"@{name} is given twice")
        latest = sections[name] = [line]
        if section["value"].strip():
            latest.append(Line(line.number, section["value"].lstrip()))
        if name == "model":
            return sections
    raise line.error("the file ends before @model")


class _Model:
    """The states of a DRN file, as far as they have been read."""

    def __init__(self, sections: dict[str, list[Line]]) -> None:
        self.sections = sections
        self.numbers: dict[str, str] = {}  # From a number or a placeholder to exact text.
        self.states: list[_State] = []
        self.transitions = 0
        self.width = 0  # The most rewards that a line gives.
        self.bracketed: Line | None = None  # An action such as go[5], with no other reward.
        for name in "type", "nr_states":
            if name not in sections:
                raise sections["model"][0].error(f"@{name} must come before @model")
        kind = self._value("type").text.strip().upper()
        with blaming(f"line {sections['type'][0].number}"):
            check_type(kind)
        self.observed = kind == "POMDP"
        for name in "parameters", "model":
            if (value := self._value(name)).text:
                raise value.error(f"only a model with nothing under @{name} can be read")
        value_type = self._value("value_type")
        if value_type.text.strip().lower() not in ("", "double", "rational"):
            raise value_type.error("only the value types double and rational can be read")
        for line in sections.get("placeholders", [])[1:]:
            self._placeholder(line)
        self.size = self._count("nr_states")
        check_size(states=self.size)
        self.names = self._value("reward_models")

    def read(self, line: Line) -> None:
        text = line.text.strip()
        if transition := _TRANSITION.fullmatch(text):
            self._transition(line, int(transition["target"]), transition["probability"])
        elif action := _ACTION.fullmatch(text):
            self._action(line, action["name"] or "", action["rewards"])
        elif state := _STATE.fullmatch(text):
            self._state(line, state)
        else:
            raise line.error(f"{quoted(text)} is none of {_FORMS}")

    def finish(self) -> None:
        """Refuse a model that is incomplete, as that of a file which was cut short is."""
        found = {
            "nr_states": len(self.states),
            "nr_choices": sum(len(state.actions) for state in self.states),
        }
        for name, number in found.items():
            if name in self.sections and self._count(name) != number:
                declared = self._count(name)
                raise self._value(name).error(f"@{name} is {declared}, but the file has {number}")
        if self.bracketed and (self.names.text or self.width):
            raise self.bracketed.error(
                "the brackets may be the action's reward, or part of its name; "
                "put a space between the name and the reward"
            )
        for state in self.states:
            if not state.actions:
                raise InvalidMDP(f"line {state.line}: the state has no action")
            for action in state.actions:
                if not action.outcomes:
                    raise InvalidMDP(f"line {action.line}: the action has no transition")

    def reward_position(self, options: Options) -> int | None:
        """Which reward model the options ask for, from 0. None means that none is needed."""
        names = self._reward_names()
        if names is None:
            if options.reach is None and not str(options.reward).isdecimal():
                raise self.names.error(
                    f"{quoted(self.names.text)} does not tell which of the {self.width} rewards in "
                    "brackets have which names; name them all, or give --reward a position from 1"
                )
            names = [""] * self.width
        return chosen_reward([(name, i) for i, name in enumerate(names)], options, None)

    def choices(self, position: int | None) -> list[list[ExploredChoice]]:
        """Each state's choices, under the reward model at that position.

        Checkpoints depend on the names of actions, which a plain MDP has only with @nr_choices.
        """
        labelled = self.observed or "nr_choices" in self.sections

        def choice(state: _State, action: _Action) -> ExploredChoice:
            check()
            paid = [
                amounts[position]
                for amounts in (state.rewards, action.rewards)
                if position is not None and position < len(amounts)
            ]
            label = action.label if labelled and action.label != NO_LABEL else ""
            return ExploredChoice(label, tuple(paid), sorted(action.outcomes.items()))

        return [[choice(state, action) for action in state.actions] for state in self.states]

    def _reward_names(self) -> list[str] | None:
        """The name of each reward model, or None if the header leaves them in doubt.

        Storm writes each name and a space, so a reward model with no name shows only as a space.
        That is trusted only where the spaces account for every reward.
        """
        words = self.names.text.split()
        if not words:
            return [f"rew{i}" for i in range(self.width)]  # Storm's own names for them.
        if len(words) >= self.width:
            return words
        indent = self.sections["reward_models"][0].text.partition("@")[0]
        line = self.names.text.removeprefix(indent)
        for text in line.removesuffix(" "), line.rstrip():
            spaced = text.split(" ")
            if len(spaced) == self.width and [name for name in spaced if name] == words:
                return spaced
        return None

    def _value(self, name: str) -> Line:
        """The one line that a section holds, which is empty if it has none."""
        title, *values = self.sections.get(name, [Line(0, "")])
        if len(values) > 1:
            raise values[1].error(f"{quoted(values[1].text)} is a second line under @{name}")
        return values[0] if values else Line(title.number, "")

    def _count(self, name: str) -> int:
        value = self._value(name)
        if not re.fullmatch(_WHOLE, value.text.strip()) or not int(value.text):
            raise value.error(f"@{name} must be a positive whole number")
        return int(value.text)

    def _placeholder(self, line: Line) -> None:
        found = _PLACEHOLDER.fullmatch(line.text.strip())
        if found is None or found["name"] in self.numbers:
            raise line.error("expecting a new placeholder, as in '$1 : 0.5'")
        self.numbers[found["name"]] = self._number(line, found["value"])

    def _state(self, line: Line, found: re.Match[str]) -> None:
        if int(found["number"]) != len(self.states):
            raise line.error(f"expecting state {len(self.states)}, as states must come in order")
        if len(self.states) == self.size:
            raise line.error(f"there are more states than the {self.size} of @nr_states")
        if self.observed != (found["observation"] is not None):
            raise line.error("each state of a POMDP, and no other, has an observation such as {0}")
        observation = f"{{{int(found['observation'])}}}" if self.observed else ""
        labels = [label.strip('"') for label in re.findall(_LABEL, found["labels"])]
        rewards = self._amounts(line, found["rewards"])
        self.states.append(_State(line.number, observation, rewards, labels))

    def _action(self, line: Line, name: str, rewards: str | None) -> None:
        if not self.states:
            raise line.error("an action comes before the first state")
        if rewards is None and "[" in name:
            self.bracketed = self.bracketed or line
        actions = self.states[-1].actions
        if actions and actions[-1].line == self.states[-1].line:
            raise line.error("the transitions above this action belong to no action")
        actions.append(_Action(line.number, name, self._amounts(line, rewards), {}))

    def _transition(self, line: Line, target: int, probability: str) -> None:
        if not self.states:
            raise line.error("a transition comes before the first state")
        if target >= self.size:
            raise line.error(f"there is no state {target}, as @nr_states is {self.size}")
        state = self.states[-1]
        if not state.actions:  # A state with one action may leave out that line.
            state.actions.append(_Action(state.line, "", (), {}))
        share = self._number(line, probability)
        if share.startswith("-"):
            raise line.error(f"the probability {quoted(probability)} is negative")
        outcomes = state.actions[-1].outcomes
        if target in outcomes:
            share = exact_text(exact(outcomes[target], "DRN") + exact(share, "DRN"))
        outcomes[target] = share
        self.transitions += 1
        if self.transitions % 4096 == 0:
            check_size(transitions=self.transitions)

    def _amounts(self, line: Line, rewards: str | None) -> Amounts:
        if rewards is None:
            return ()
        amounts = tuple([self._number(line, some.strip()) for some in rewards.split(",")])
        self.width = max(self.width, len(amounts))
        return amounts

    def _number(self, line: Line, text: str) -> str:
        if text not in self.numbers:
            self.numbers[text] = exact_text(exact(text, f"line {line.number}"))
        return self.numbers[text]
