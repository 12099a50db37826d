"""From a file in one of Storm's formats, by way of its listing, to an MDP."""

import functools
import importlib.util
import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from bpd_exact.model.loops import approach, closed_part, end_components, every_action
from bpd_exact.model.mdp import MDP, with_costs, with_former_names, with_notes
from bpd_exact.model.numbering import system_of
from bpd_exact.model.repairs import Entry, entry
from bpd_exact.numbers.numerals import decimal_text
from bpd_exact.numbers.rationals import exact
from bpd_exact.runtime import limits
from bpd_exact.runtime.blocking import ChildDied, in_process
from bpd_exact.runtime.deadline import check
from bpd_exact.runtime.errors import BPDError, InvalidMDP
from bpd_exact.runtime.messages import listed, quoted
from bpd_exact.sources.observations import as_pomdp
from bpd_exact.sources.options import Options
from bpd_exact.sources.storm.drn import drn_listing
from bpd_exact.sources.storm.expressions import Tree
from bpd_exact.sources.storm.listing import Listing
from bpd_exact.sources.storm.prism import condition
from bpd_exact.sources.storm.worker import answer, program_listing
from bpd_exact.sources.text import read_bytes

T = TypeVar("T")

_HUGE_EXPONENT = re.compile(r"\b[0-9]++(?:\.[0-9]*+)?[eE][-+]?0*+[0-9]{6,}\b")


def read_storm(path: Path, options: Options) -> MDP:
    if options.reach is not None and options.reward is not None:
        raise BPDError("--reach asks for a probability, so it takes no --reward")
    model = _listing(path, options)
    states = model.names
    former = {old: new for old, new in zip(model.former, states, strict=True) if old != new}
    initial = [states[s] for s in model.initial]
    if len(initial) > 1 and options.start is None:
        raise BPDError(f"the model has the initial states {listed(initial)}; pick one with --start")

    def transitions() -> Iterator[tuple[str, str, str, Entry, Entry]]:
        for s, choices in enumerate(model.choices):
            check()
            actions = _action_names([choice.label for choice in choices], bool(model.observations))
            for action, (_, rewards, outcomes) in zip(actions, choices, strict=True):
                reward = _total(*rewards)
                for target, probability in outcomes or [(s, "0")]:
                    yield states[s], action, states[target], _number(probability), reward

    start = options.start
    if isinstance(start, Mapping):
        start = {former.get(str(state), state): share for state, share in start.items()}
    else:
        start = former.get(str(start), start) if start is not None else None
    mdp = replace(options, start=start, until=model.until, reach=model.reach).build(
        transitions(),
        gamma=None if options.property is None else 1,
        start=initial[0] if initial else None,
        states=states,
        labels={name: [states[s] for s in some] for name, some in model.targets.items()},
    )
    notes = []
    if stuck := [states[s] for s in model.deadlocks]:
        notes.append(f"a loop pays the state reward in each deadlocked state: {listed(stuck)}")
    if model.until is not None and model.reach is None:
        if options.property is not None:
            _refuse_cheap_misses(mdp, model.targets[model.until], options.property)
        elif mdp.gamma == 1:
            notes.append(
                f"a policy that may miss {quoted(str(model.until))} is worth the total that it "
                "collects; PRISM and Storm make that infinite even when missing it costs nothing"
            )
    mdp = with_former_names(with_notes(mdp, notes), former)
    if model.observations:
        mdp = as_pomdp(mdp, dict(zip(states, model.observations, strict=True)))
    return with_costs(mdp) if model.minimised else mdp


def _listing(path: Path, options: Options) -> Listing:
    # Comments may be in any encoding.
    text = path.read_text(json.detect_encoding(read_bytes(path)), "replace")
    suffix = path.suffix.lower()
    if suffix == ".drn":
        return drn_listing(text, options, _condition)
    if huge := _HUGE_EXPONENT.search(text):  # Storm would spend minutes on it.
        exact(huge[0], "a number")
    asked = replace(options, gamma=None, start=None, tolerance=None)  # Any type may stand there.
    return _with_storm("this format", functools.partial(program_listing, text, suffix, asked))


def _condition(text: str, program: str) -> Tree:
    return _with_storm("an expression", functools.partial(condition, text, program))


def _with_storm(subject: str, job: Callable[[Path], T]) -> T:
    """Run a job in a child process, and give it a temporary folder."""
    if importlib.util.find_spec("stormpy") is None:
        raise BPDError(f"{subject} needs stormpy: install the extra, pip install '.[storm]'")
    caps = {name: getattr(limits, name) for name in ("STATES", "TRANSITIONS", "STORM_BYTES")}
    try:
        with tempfile.TemporaryDirectory() as folder:
            found: T | Exception = in_process(answer, job, Path(folder), caps)
        if isinstance(found, Exception):
            raise found
    except ChildDied:
        raise InvalidMDP(
            "Storm stopped on this file without a message; look for "
            "a missing section or a state that is out of range"
        ) from None
    except OSError as error:
        raise BPDError(
            f"Storm needs room in the temporary folder, which could not be written "
            f"({error.strerror or error}); free some space, or set TMPDIR to another folder"
        ) from None
    return found


def _refuse_cheap_misses(mdp: MDP, targets: list[int], name: str) -> None:
    """Refuse if a policy may miss the targets, and yet its value is not infinite as in JANI.

    Such a policy surely ends in a target or in a loop that gains nothing, and may end in the loop.
    """
    if mdp.gamma < 1:  # Then no loop gains without end.
        moves = (transition[:4] for transition in mdp.transitions())
        mdp = MDP(moves, gamma=1, start=mdp.start, states=mdp.states)
    system = system_of(mdp)
    rows, first = system.rows, system.start.moves
    loops = end_components(rows, lambda row: row.reward <= 0)
    ends = {state for loop in loops for state in loop} | set(targets)
    sure = every_action(rows)
    while len(able := {*ends, *approach(rows, sure, ends)} & sure.keys()) < len(sure):
        sure = closed_part(rows, {state: sure[state] for state in able})
    misses = ends - set(targets)
    if first.keys() <= sure.keys() and first.keys() & {*misses, *approach(rows, sure, misses)}:
        raise BPDError(
            f"--property: a policy can miss the target of {quoted(name)} at a finite reward, which "
            "JANI calls infinite; to count what it collects, give --reward, --until and --gamma"
        )


def _action_names(labels: list[str], shared: bool) -> list[str]:
    """A state's choices go by label, or by position where labels are missing or repeated.

    Where states must have ``shared`` names, a position counts only the choices of the same label.
    """
    uses, earlier, names = Counter(labels), Counter[str](), []
    for i, label in enumerate(labels):
        numbered = f"{label}#{earlier[label] if shared else i}".removeprefix("#")
        names.append(label if label and uses[label] == 1 else numbered)
        earlier[label] += 1
    return names if len(set(names)) == len(names) else list(map(str, range(len(names))))


@functools.lru_cache(maxsize=4096)
def _number(ratio: str) -> Entry:
    """Storm gives 0.25 as 1/4, so a fraction that is a short decimal counts as one."""
    value = exact(ratio, "Storm")
    decimal = decimal_text(value, 40)
    return entry(decimal if exact(decimal, "Storm") == value else value, "Storm")


@functools.lru_cache(maxsize=4096)
def _total(*ratios: str) -> Entry:
    """The sum of a state's reward and a choice's, each snapped on its own."""
    parts = [_number(ratio) for ratio in ratios if ratio != "0"] or [_number("0")]
    if len(parts) == 1:
        return parts[0]
    first, second = parts
    written, snapped = first.written + second.written, first.snapped + second.snapped
    return Entry(written, written if snapped == written else snapped, decimal=False)
