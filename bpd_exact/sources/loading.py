"""From a MODEL argument to its reader, and from a file name to its writer."""

import ast
import functools
import inspect
import json
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from bpd_exact.model.mdp import MDP, holds_costs, with_notes
from bpd_exact.numbers.rationals import Number, exact
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.files import PathName, replacing
from bpd_exact.runtime.messages import choices, quoted
from bpd_exact.sources.families import FAMILIES
from bpd_exact.sources.gym.reader import read_registered
from bpd_exact.sources.mazes import legend_hint, read_maze
from bpd_exact.sources.native import read_native, write_native
from bpd_exact.sources.npz import read_npz
from bpd_exact.sources.observations import noted_for_library
from bpd_exact.sources.options import Options, Start
from bpd_exact.sources.parameters import Pairs, split_settings
from bpd_exact.sources.tables import read_table, write_table
from bpd_exact.sources.text import blaming


def read_storm(path: Path, options: Options) -> MDP:
    from bpd_exact.sources.storm import reader  # It is large, and most runs never need it.

    return reader.read_storm(path, options)


Reader: TypeAlias = Callable[[Path, Options], MDP]

READERS: dict[str, Reader] = {
    ".json": read_native,
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_table),
    ".npz": read_npz,
    ".maze": read_maze,
    **dict.fromkeys([".drn", ".prism", ".nm", ".pm", ".sm", ".jani"], read_storm),
}
READ_BY = {
    "reward": [read_storm],
    "constants": [read_storm],
    "layout": [read_npz],
    "encoding": [read_native, read_table, read_maze],
}
WRITERS: dict[str, Callable[[MDP, TextIO], None]] = {
    ".json": write_native,
    ".csv": functools.partial(write_table, delimiter=","),
    ".tsv": functools.partial(write_table, delimiter="\t"),
}
NEGATED_NOTE = "the property asks for a minimum, so every reward is negated; negate tau too"


def load(
    name: PathName,
    *,
    gamma: Number | None = None,
    start: Start | None = None,
    tolerance: Number | None = None,
    strict: bool = False,
    until: str | None = None,
    reach: str | None = None,
    reward: str | int | None = None,
    property: str | None = None,
    constants: str | None = None,
    layout: str | None = None,
    encoding: str | None = None,
    slip: Number | None = None,
    step_reward: Number | None = None,
    legend: Pairs | None = None,
    arrays: Pairs | None = None,
) -> MDP:
    """Read a model from a file, or build the one that a name such as ``"grid:slip=0"`` describes.

    ``gamma`` and ``start`` supply or override the model's own. ``tolerance`` and ``strict`` govern
    repairs, as in ``MDP``. ``until`` stops the rewards at a label or a state, and ``reach`` makes
    a value the probability of getting there. ``layout`` is that of ``from_arrays``, and
    ``encoding`` is for text that is not UTF-8.

    In Storm's formats ``until`` and ``reach`` may be expressions, ``reward`` is a name or a
    position from 1, and ``constants`` is text such as ``"N=3,p=0.5"``. ``property`` names one of a
    JANI file's own. If that asks for a minimum, the model comes negated, so negate tau too.

    ``slip`` and ``step_reward`` are for a ``.maze`` file, and ``legend``, as in ``maze``, makes any
    file one. ``arrays`` names those of an ``.npz`` file, as in ``"transitions=T0,start=d0"``.

    >>> load("chain:n=4,left=0.5", gamma=0.9)
    <MDP: 4 states, 16 policies, gamma 9/10>
    """
    options = Options(
        gamma=gamma,
        start=start,
        tolerance=tolerance,
        strict=strict,
        until=until,
        reach=reach,
        reward=reward,
        property=property,
        constants=constants,
        layout=layout,
        encoding=encoding,
        slip=slip,
        step_reward=step_reward,
        legend=legend,
        arrays=arrays,
    )
    mdp = noted_for_library(read_model(name, options))
    return with_notes(mdp.negated(), [NEGATED_NOTE]) if holds_costs(mdp) else mdp


def read_model(name: PathName, options: Options) -> MDP:
    """``load``, except that costs stay as they are."""
    text = os.fspath(name)
    reader = _reader(text, options)
    with blaming(text if 0 < len(text) < 200 else quoted(text)):
        _refuse_misplaced_options(text, reader, options)
        mdp = reader(Path(text), options) if reader else _built_in(text, options)
    unused = [
        key for key, users in READ_BY.items() if getattr(options, key) and reader not in users
    ]
    return with_notes(mdp, [f"--{key} does not apply to {text}, and was ignored" for key in unused])


def _reader(name: str, options: Options) -> Reader | None:
    """The reader of a file. A built-in model or an environment has none."""
    kind = name.partition(":")[0]
    if options.legend is not None and kind != "gym" and kind not in FAMILIES:
        return read_maze
    return READERS.get(Path(name).suffix.lower())


def _refuse_misplaced_options(name: str, reader: Reader | None, options: Options) -> None:
    if options.property is not None:
        if Path(name).suffix.lower() != ".jani" or reader is not read_storm:
            raise BPDError("--property is only for JANI files; use --reach or --until")
        for key in "until", "reach", "reward":
            if getattr(options, key) is not None:
                raise BPDError(f"--property gives the target and the reward, so drop --{key}")
    if options.arrays is not None and reader is not read_npz:
        raise BPDError("--arrays is only for .npz files")
    if reader is read_maze:
        return
    if options.legend is not None:
        raise BPDError("--legend is only for a file that holds a maze")
    mazes = "is only for .maze files, and others with --legend"
    if options.slip is not None:
        raise BPDError(f"--slip {mazes}; grid and four-rooms take it as in grid:slip=1/5")
    if options.step_reward is not None:
        raise BPDError(f"--step-reward {mazes}")


def _built_in(name: str, options: Options) -> MDP:
    kind, _, rest = name.partition(":")
    if kind == "gym":
        env, _, rest = rest.partition(",")
        settings = {key: _typed(value) for key, value in split_settings(rest).items()}
        return read_registered(env.strip(), settings, options)
    if kind in FAMILIES:
        mdp = _family(FAMILIES[kind], split_settings(rest))
        if all(value is None or value is False for value in vars(options).values()):
            return mdp
        return options.build(mdp.transitions(), gamma=mdp.gamma, start=mdp.start)
    if Path(name).suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise BPDError("workbooks are not read; save the sheet as CSV")
    hint = ""
    if os.path.isfile(name):
        with open(name, encoding="utf-8-sig", errors="replace") as file:
            hint = legend_hint(file.read(100_000))
    raise BPDError(
        f"not a model; give a file that ends in {', '.join(READERS)}, "
        f"or one of {', '.join(FAMILIES)} and gym:ID{hint}"
    )


def _typed(text: str) -> Any:
    """An environment's setting: a JSON value in any case, a Python literal, a fraction, or text."""
    if re.fullmatch(r"-?[0-9]{1,15}/[0-9]{1,15}", text):
        return float(exact(text, "an option"))
    try:
        return json.loads(
            {"true": "true", "false": "false", "none": "null"}.get(text.lower(), text)
        )
    except (ValueError, RecursionError):
        pass
    try:  # This reads tuples and single quotes, and runs nothing.
        return ast.literal_eval(text) if text.startswith(("(", "[")) else text
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def _family(build: Callable[..., MDP], settings: dict[str, str]) -> MDP:
    parameters = inspect.signature(build).parameters
    for key in settings:
        if key not in parameters:
            raise BPDError(f"there is no option {quoted(key)}{choices(key, parameters)}")
    if "items" in parameters and "items" not in settings:
        raise BPDError("give the items, as in subset-sum:items=3+5+7")
    return build(**{key: _typed(text) if key == "lava" else text for key, text in settings.items()})


def save(mdp: MDP, path: PathName) -> None:
    """Write the exact model as JSON, CSV or TSV, according to the ending of ``path``.

    JSON holds everything. A table holds neither gamma, nor the start, nor the place of terminal
    states in the order. No format holds a POMDP's observations, so saving one gives a warning.
    """
    writer = WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        raise BPDError(f"{path}: the name must end in {', '.join(WRITERS)}")
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer(mdp, file)
    if mdp.observations:
        warnings.warn(f"{path} is a plain model, without the POMDP's observations", stacklevel=2)
