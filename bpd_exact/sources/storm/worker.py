"""List the states and choices of a PRISM or JANI model, in a process of its own.

Storm prints to standard output, does not heed Ctrl-C, and aborts on some malformed files; none of
that should happen to the caller.
"""

import contextlib
import functools
import gc
import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import flint

from bpd_exact.runtime import limits
from bpd_exact.runtime.errors import BPDError, InvalidMDP, LimitExceeded
from bpd_exact.sources.options import Options
from bpd_exact.sources.storm.arithmetic import PRECISION, Undefined
from bpd_exact.sources.storm.exploration import explore, initial_states, names, observations
from bpd_exact.sources.storm.expressions import State, slot
from bpd_exact.sources.storm.jani import Jani
from bpd_exact.sources.storm.listing import Listing, Targets, chosen_reward
from bpd_exact.sources.storm.network import Network, Reward, check_type
from bpd_exact.sources.storm.prism import condition, prism_network

T = TypeVar("T")


def answer(job: Callable[[Path], T], folder: Path, caps: Mapping[str, int]) -> T | Exception:
    """Run a job that uses Storm, and may write to the folder. ``caps`` are the caller's limits."""
    import resource

    sys.stdout = os.fdopen(os.dup(1), "w")  # The answer goes here, and what Storm prints does not.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.setrecursionlimit(20_000)  # Generated models nest conditionals by the thousand.
    gc.disable()  # Millions of tuples are made, and none is garbage in a cycle.
    vars(limits).update(caps)
    flint.ctx.prec = PRECISION
    with contextlib.suppress(ValueError, OSError):  # A lower limit may be in force already.
        resource.setrlimit(resource.RLIMIT_DATA, (limits.STORM_BYTES, limits.STORM_BYTES))
    try:
        return job(folder)
    except BPDError as error:
        return InvalidMDP(*error.args) if isinstance(error, Undefined) else error
    except OSError as error:
        return error
    except MemoryError:
        return LimitExceeded(f"reading the model passed the limit of {limits.STORM_BYTES:,} bytes")
    except RecursionError:
        return LimitExceeded("an expression is nested too deeply, or a function calls itself")
    except Exception as error:  # Storm's C++ errors arrive under many types.
        message = re.sub(r"^\w+Exception: ", "", getattr(error, "message", str(error))).strip()
        message = re.sub(rf"{re.escape(str(folder))}\S+\w", "the file", message)
        return InvalidMDP(f"Storm reports: {message}")


def program_listing(text: str, suffix: str, options: Options, folder: Path) -> Listing:
    """List the model in the text of a PRISM or JANI file, by way of files in the folder."""
    import stormpy

    source = folder / f"source{suffix}"
    source.write_text(text, "utf-8")
    constants, asked = options.constants or "", None
    if suffix == ".jani":
        _check_jani_type(text)
        stormpy.parse_jani_model(source, property_filter=[])  # It finds the faults of form.
        jani = Jani(text, constants)
        network = jani.network
        asked = None if options.property is None else jani.property(options.property)
    else:
        network = prism_network(text, constants, folder)
    paid = asked.reward if asked else chosen_reward(network.rewards, options, Reward)()
    initial = _in_storms_order(initial_states(network), network, source, constants)
    states, rows, deadlocks = explore(network, initial, paid or Reward())
    now, former = (_distinct(some) for some in names(network, states))
    listing = Listing(now, former, rows, list(range(len(initial))), deadlocks)
    listing.observations = observations(network, states)

    stuck, width = set(deadlocks), len(network.variables)
    states = [(*state, s < len(initial), s in stuck) for s, state in enumerate(states)]
    for s, label, op in (width, "init", "initial"), (width + 1, "deadlock", "deadlock"):
        network.scope.names.setdefault(f'"{label}"', slot(s))  # The model's own label comes first.
        network.scope.names[f" {op}"] = slot(s)
    targets = Targets(listing, states, network.scope, [*network.labels, "init", "deadlock"])
    if asked:
        targets.of_property(asked)
    else:
        parse = functools.partial(condition, folder=folder)
        targets.of_options(options, None if suffix == ".jani" else text, parse)
    return listing


def _check_jani_type(text: str) -> None:
    try:
        kind = json.loads(text)["type"]
    except (ValueError, LookupError, TypeError):  # Storm will say what is wrong.
        return
    check_type(str(kind))


def _distinct(names: list[str]) -> list[str]:
    """States go by number if their variables do not tell them apart."""
    return names if len(set(names) - {""}) == len(names) else list(map(str, range(len(names))))


def _in_storms_order(
    initial: list[State], network: Network, source: Path, constants: str
) -> list[State]:
    """Checkpoints depend on the order of states, and Storm has an SMT solver order the first."""
    import stormpy

    if len(initial) == 1:
        return initial
    rank: dict[str, int] = {}
    with contextlib.suppress(RuntimeError):  # Then no earlier release could read the file.
        if source.suffix == ".jani":
            model, _ = stormpy.parse_jani_model(source, property_filter=[])
        else:
            model = stormpy.parse_prism_program(source, prism_compatibility=True, simplify=False)
        if constants:
            model, _ = stormpy.instantiate_constants(model, constants)
        options = stormpy.BuilderOptions(stormpy.parse_property("Pmax=? [F 0<1]"))  # Stop at once.
        options.set_build_state_valuations()
        built = stormpy.build_model[stormpy.Rational](model, options=options)
        for s in built.initial_states:
            rank[re.sub(r"[][\s]", "", built.state_valuations.to_string(s)).replace("&", ",")] = s
    named = zip(names(network, initial)[1], initial, strict=True)
    return [state for _, state in sorted(named, key=lambda pair: rank.get(pair[0], len(rank)))]
