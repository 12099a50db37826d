"""The options that choose a policy space."""

import functools
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import click

from bpd_exact.cli.models import Loaded, Reader, model_options
from bpd_exact.cli.repeats import check_repeats
from bpd_exact.model.space import PolicySpace
from bpd_exact.runtime.deadline import stage
from bpd_exact.runtime.errors import BPDError
from bpd_exact.sources.spaces import read_groups, read_prior

OPTIONS: dict[str, dict[str, Any]] = {
    "prior": {
        "metavar": "WEIGHTS",
        "help": "Weigh the actions: up=2,right=2, or a file of weights for each state. 0 forbids.",
    },
    "groups": {"metavar": "FILE", "help": "States in one group take the same action."},
    "fully_observed": {"is_flag": True, "help": "Do not group a POMDP by its observations."},
    "noise": {"metavar": "E", "help": "The chance that an action is redrawn uniformly."},
    "horizon": {"type": int, "metavar": "H", "help": "Sum only the first H rewards."},
    "timed": {"is_flag": True, "help": "With --horizon, choose anew at each step."},
}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def space_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of a model and of its space, and pass the command ``read: Reader``."""

    @functools.wraps(command)
    def with_space(*, read: Reader, **arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in OPTIONS}
        command(read=lambda name: with_options(read(name), given), **arguments)

    for name, settings in reversed(OPTIONS.items()):
        click.option(_flag(name), **settings)(with_space)
    return model_options(with_space)


def parsed_options(text: str) -> dict[str, Any]:
    """The options of a space, from one text such as ``--horizon 5 --timed``."""
    options: list[click.Parameter] = [click.Option([_flag(n)], **s) for n, s in OPTIONS.items()]
    try:
        parser = click.Command("--space", params=options, add_help_option=False)
        words = shlex.split(text)
        check_repeats(parser, words)
        return parser.make_context("--space", words).params
    except (click.UsageError, ValueError) as error:
        reason = error.format_message() if isinstance(error, click.UsageError) else error
        raise BPDError(f"--space {shlex.quote(text)}: {reason}") from None


def with_options(model: Loaded, options: Mapping[str, Any]) -> Loaded:
    """The model in the space of these options, which add to or replace those that it has."""
    used = {name: each for name, each in options.items() if each is not None and each is not False}
    given = {**model.space_options, **used}
    if not given:
        return model
    if "fully_observed" in given and not model.mdp.observations:
        raise BPDError("--fully-observed is for a POMDP, and this model has no observations")
    with stage("preparing the policy space"):
        groups: dict[str, str] | None = {} if "fully_observed" in given else None
        if "groups" in given:
            groups = read_groups(given["groups"], encoding=model.encoding)
        space = PolicySpace(
            model.mdp,
            prior=read_prior(given["prior"], encoding=model.encoding) if "prior" in given else None,
            groups=groups,
            noise=given.get("noise", 0),
            horizon=given.get("horizon"),
            timed="timed" in given,
        )
    return replace(model, space=space, space_options=given)
