"""``bpd-check certificate``."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import click
from click.core import ParameterSource

from bpd_exact import MDP, Count, PolicySpace, exact_text
from bpd_exact.cli.certificate import recorded_space
from bpd_exact.cli.group import CHECK_FAILED, STOPPED_EARLY
from bpd_exact.cli.models import Loaded, Reader
from bpd_exact.cli.printing import json_option, print_json, print_lines
from bpd_exact.cli.runtime import stage
from bpd_exact.cli.spaces import space_options
from bpd_exact.cli.stopping import command_deadline
from bpd_exact.numbers.units import Units
from proofs_check.certificate import (
    MEGABYTES,
    SECONDS,
    Model,
    Proved,
    Rejected,
    Unfinished,
    check,
    summary,
)

REPAIR = "Repair stated, not proved: {rule!a}, {entries} entries, by at most {largest_change}"
POSITIVE = click.FloatRange(0, 1e9, min_open=True)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("--model", "name", metavar="MODEL", help="Require the proof to be about this model.")
@click.option(
    "--time-limit",
    type=POSITIVE,
    metavar="SECONDS",
    help=f"Stop after this long, with no verdict.  [default: {SECONDS}; none for version 1]",
)
@click.option(
    "--memory-limit",
    type=POSITIVE,
    metavar="MB",
    help=f"Stop rather than keep larger tables.  [default: {MEGABYTES}]",
)
@space_options
@json_option
@click.pass_context
def command(
    ctx: click.Context,
    file: str,
    name: str | None,
    time_limit: float | None,
    memory_limit: float | None,
    read: Reader,
    as_json: bool,
) -> None:
    """Verify a certificate, and print the counts that it proves.

    A rejected certificate gives exit status 1, with the line and the reason. A limit gives status 3
    and no verdict. Without --model, the counts are those of the model that the file itself holds.

    \b
    Example:
      bpd count chain:n=5 --tau 1 --certificate proof.jsonl
      bpd-check certificate proof.jsonl --model chain:n=5
    """
    for option in ctx.params.keys() - {"file", "as_json", "time_limit", "memory_limit"}:
        if name is None and ctx.get_parameter_source(option) is ParameterSource.COMMANDLINE:
            raise click.UsageError("the options that say how to read a model need --model")
    try:
        with _within(time_limit):
            given = None if name is None else read(name)
            if given:
                given.space.refuse("a certificate", "groups", "horizon")
            with stage("checking the certificate") as checking:
                proved = check(
                    file,
                    time_limit=time_limit,
                    memory_limit=memory_limit,
                    progress=lambda place: setattr(checking, "label", place),
                )
                if given:
                    _require_same_model(proved.model, given)
    except (Rejected, Unfinished) as error:
        rejected = isinstance(error, Rejected)
        if as_json:
            accepted = False if rejected else None
            print_json({"certificate": file, "accepted": accepted, "reason": str(error)})
        click.echo(f"{'Rejected' if rejected else 'Stopped with no verdict'}: {error}", err=True)
        ctx.exit(CHECK_FAILED if rejected else STOPPED_EARLY)
    if as_json:
        print_json(_report(file, proved, given))
    elif given:  # Reading the model has reported its repairs.
        print_lines(summary(proved, given.title, given.cost))
    else:
        repairs = map(REPAIR.format_map, proved.repairs)
        print_lines([*summary(proved, "the model in the file", proved.model.cost), *repairs])


@contextlib.contextmanager
def _within(seconds: float | None) -> Iterator[None]:
    """The command's deadline, which ends a check as the checker's own limits do."""
    with command_deadline(seconds) as deadline:
        try:
            yield
        except KeyboardInterrupt:
            late = f"over {seconds} s; raise that with --time-limit"
            raise Unfinished(deadline.reason or late) from None


def _require_same_model(model: Model, given: Loaded) -> None:
    mdp = given.mdp if set(model.states) <= set(given.mdp.states) else given.formerly_named
    difference = next(_differences(model, mdp), None)
    if difference and not any(_differences(model, mdp.negated())):
        difference = f"every reward is negated; {'drop' if given.cost else 'add'} --cost"
    if model.cost and not given.cost:  # The converse is what ``certify`` writes by default.
        difference = difference or "it is about costs, and these are rewards"
    if difference := difference or next(_space_differences(model, given.space), None):
        raise Rejected(f"line 1: the proof is not about {given.title}: {difference}")


def _differences(model: Model, mdp: MDP) -> Iterator[str]:
    """How the models differ, apart from the order of states, actions and outcomes."""
    if model.gamma != mdp.gamma:
        yield f"its gamma is {exact_text(model.gamma)}, not {exact_text(mdp.gamma)}"
    if lone := set(model.states) ^ set(mdp.states):
        yield f"only one of the two has state {min(lone)!r}"
        return
    if model.start != dict(mdp.start):
        yield "the start differs"
    for state, actions in model.table.items():
        if set(actions) != set(mdp.actions(state)):
            yield f"the actions of state {state!r} differ"
            continue
        for action, outcomes in actions.items():
            if sorted(outcomes) != sorted(mdp.outcomes(state, action)):
                yield f"the outcomes of state {state!r}, action {action!r} differ"


def _space_differences(model: Model, space: PolicySpace) -> Iterator[str]:
    def shares(prior: Any) -> dict[str, dict[str, Fraction]] | None:
        return prior and {
            state: {action: Fraction(w) / sum(row.values()) for action, w in row.items()}
            for state, row in prior.items()
        }

    asked = recorded_space(space)
    if model.noise != asked.noise:
        yield f"its --noise is {exact_text(model.noise)}, not {exact_text(asked.noise)}"
    if model.steps != asked.steps:
        yield (
            f"it needs --horizon {exact_text(model.steps)} --timed"
            if model.steps
            else "its policies are not --timed"
        )
    if {state: reward for state, reward in model.final.items() if reward} != asked.final:
        yield "the final rewards of --reach differ"
    if shares(model.prior) != shares(asked.prior):
        yield "it has no --prior" if model.prior is None else "its --prior differs"


def _report(file: str, proved: Proved, given: Loaded | None) -> dict[str, Any]:
    model, results = proved.model, []
    units = given.units if given else Units(cost=bool(model.cost))
    for tau, proved_sides in proved.counts:
        sides = proved_sides | {"undecided": proved_sides.get("undecided", 0)}
        count = Count(tau, **sides)
        results.append(
            {"tau": units.shown(tau)}
            | {side: exact_text(weight) for side, weight in sides.items()}
            | {"bpd": count.bpd, "bpd_bounds": count.bpd_bounds, "method": "certificate"}
        )
    embedded = {
        "model": file,
        "policies": exact_text(model.policies),
        "gamma": model.gamma,
        "cost": units.cost,
        "repairs": proved.repairs,
    }
    space = {"prior": model.prior, "noise": model.noise, "steps": model.steps, "final": model.final}
    return {
        "certificate": file,
        "accepted": True,
        "model_confirmed": given is not None,
        **(given.header() if given else embedded),
        "proved_space": space,
        "results": results,
    }
