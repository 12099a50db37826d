"""Describe the public interface of the installed packages, by introspection and by using them.

``saved/interface-1.json`` is what this program printed for release 5a99838, and
``saved/interface-2.json`` for release 52da3f9. With a release unpacked in FOLDER:

    PYTHONPATH=FOLDER python tests/interface.py > tests/saved/interface-2.json
"""

import contextlib
import inspect
import json
import tempfile
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

import click
from click.testing import CliRunner

import bpd_exact as bpd
import bpd_exact.cli.main
import proofs_check
import proofs_check.certificate
import proofs_check.cli.main

SAVED = Path(__file__).resolve().parent / "saved"
GROUPS = {"bpd": bpd_exact.cli.main.main, "bpd-check": proofs_check.cli.main.main}
PROTOCOLS = ("__len__", "__iter__", "__getitem__", "__eq__", "__hash__")
KEYED_BY_DATA = ("start", "policy", "best_policy", "worst_policy", "missing", "parameters")
KEYED_BY_DATA += ("hints", "weights")
ROUNDED = "state,action,next,probability,reward\ns,a,s,0.3333333333333333,1\ns,a,t,2/3,0\n"
JSON_COMMANDS = [
    "bpd count chain:n=3 --tau 1 --show 1",
    "bpd count rounded.csv --gamma 1/2 --start s --tau 1 --certificate proof.jsonl",
    "bpd info chain:n=3",
    "bpd value chain:n=2 --policy policy.json",
    "bpd curve chain:n=3 --steps 2",
    "bpd sweep chain:n=3 --tau 1",
    "bpd estimate chain:n=3 --tau 1 --method additive --samples 50",
    "bpd convert chain:n=3 chain.csv",
    "bpd-check claims --list",
    "bpd-check claims --examples 1 --jobs 1",
    "bpd-check claims lemma3 gpd-ties --model chain:n=3 --report out",
    "bpd-check replay counterexample.json",
    "bpd-check certificate proof.jsonl",
    "bpd-check certificate proof.jsonl --model rounded.csv --gamma 1/2 --start s",
    "bpd-check certificate policy.json",
    "bpd count chain:n=3 --tau best --tau worst --tau uniform --cost",
    "bpd count chain:n=3 --tau 1 --prior right=2 --noise 1/10 --horizon 2 --timed "
    "--certificate space.jsonl",
    "bpd count chain:n=2 --tau 1 --groups groups.json",
    "bpd info chain:n=3 --horizon 2",
    "bpd value chain:n=2 --policy uniform",
    "bpd curve chain:n=3 --all",
    "bpd curve chain:n=3 --range worst best --space --horizon=2",
    "bpd estimate chain:n=3 --tau 1 --stochastic --samples 50",
    "bpd quantile chain:n=3 --bpd 1/2",
    "bpd policies chain:n=3 --best 2",
    "bpd policies chain:n=3 --sample 2 --tau 0",
    "bpd explain chain:n=3 --tau 1 --advice 1 --best-prior",
    "bpd-check certificate space.jsonl",
    "bpd-check certificate space.jsonl --time-limit 1e-9",
]
TOO_HARD = "random:states=70"  # No count of it ends, and about half its policies beat "uniform".


def plain(default):
    simple = isinstance(default, int | float | str | Fraction | tuple | None)
    return repr(default) if simple else "some object"


def arguments(function):
    """Each argument's place among the positional ones, its kind and its default.

    Keywords that a function takes as ``**options`` are tried in ``results`` instead.
    """
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # An exception with the built-in constructor.
        return {}
    return {
        each.name: {
            "place": place if each.kind < each.KEYWORD_ONLY else None,
            "kind": each.kind.name,
            "default": None if each.default is each.empty else plain(each.default),
        }
        for place, each in enumerate(parameters)
        if each.kind != each.VAR_KEYWORD
    }


def public_names():
    names = {f"{p.__name__}.{n}": getattr(p, n) for p in (bpd, proofs_check) for n in p.__all__}
    for name in ("check", "Rejected", "Unfinished"):
        names[f"proofs_check.certificate.{name}"] = getattr(proofs_check.certificate, name)
    return names


def results():
    """An instance of every public class, and of every class that the library returns."""
    mdp = bpd.chain(3)
    work = {"jobs": 1, "checkpoint": None, "executor": None, "progress": False}
    curve, sweep = bpd.curve(mdp, steps=2, **work), bpd.sweep(mdp, 1)
    sizes = {"max_states": 2, "max_actions": 2, "max_outcomes": 1, "rewards": [0], "gammas": [0]}
    proofs_check.mdps(**sizes).validate()
    proofs_check.cases(**sizes).validate()
    case, summary = proofs_check.Case(mdp, 1), bpd.summarize(mdp)
    campaign = proofs_check.check_claims(["lemma3"], on=[case])
    (finding,) = campaign.findings
    proved = proofs_check.certificate.check(SAVED / "certificate-1.jsonl")
    rounded = bpd.MDP([(0, 0, 0, 1 / 3, 0), (0, 0, 1, 2 / 3, 0)], gamma=0, start=0)
    run = bpd.policy_sampling(mdp, 1, eta=10, delta="1/2")
    space = bpd.PolicySpace(mdp, prior={"right": 2}, groups={}, noise=0, horizon=2, timed=True)
    explanation = bpd.explain(mdp, 1, advice=1, best_prior=True)
    return {
        "MDP": mdp,
        "Outcome": mdp.outcomes("s0", "left")[0],
        "Repair": rounded.repairs[0],
        "Count": bpd.count(mdp, 1),
        "Completion": bpd.best_completion(mdp),
        "Estimate": bpd.estimate(mdp, 1, method="additive", samples=50),
        "Curve": curve,
        "Curve.rows()[0]": curve.rows()[0],
        "Sweep": sweep,
        "Sweep.rows()[0]": sweep.rows()[0],
        "Breakpoint": sweep.breakpoints[0],
        "Summary": summary,
        "Summary.best": summary.best,
        "Ladder": bpd.Ladder(mdp, 1),
        "SamplingRun": run,
        "SamplingPlan": run.plan,
        "SubsetSumReduction": bpd.SubsetSumReduction([1]),
        "PartitionReduction": bpd.PartitionReduction([1]),
        "CoverReduction": bpd.CoverReduction([(0, 1)]),
        "Interrupted": bpd.Interrupted(),
        "Case": case,
        "Claim": finding.claim,
        "PAPER_CLAIMS": proofs_check.PAPER_CLAIMS,
        "Campaign": campaign,
        "Campaign.ladders[0]": campaign.ladders[0],
        "Campaign.identities[0]": proofs_check.check_claims(examples=1).identities[0],
        "Finding": finding,
        "Finding.tightest": finding.tightest,
        "Finding.tightest.trial": finding.tightest.trial,
        "Comparison": finding.tightest.comparison,
        "Comparison.left": finding.tightest.comparison.left,
        "report_files()": proofs_check.report_files(campaign),
        "replay()": proofs_check.replay(SAVED / "counterexample-1.json"),
        "check()": proved,
        "check().model": proved.model,
        "PolicySpace": space,
        "PolicySpace.choices[]": next(iter(space.choices.values())),
        "Quantile": bpd.quantile(mdp, "1/2"),
        "RankedValue": bpd.ranked_values(mdp, 1)[0],
        "sample_policies()[0]": bpd.sample_policies(mdp, 1, 1)[0],
        "Explanation": explanation,
        "Explanation.advice": explanation.advice,
        "Explanation.best_prior": explanation.best_prior,
    }


def members(instance):
    if isinstance(instance, Mapping):
        return {"keys": list(instance)}
    built_in = [base for base in type(instance).__mro__ if base.__module__ == "builtins"]
    inherited = {name for base in built_in for name in dir(base)}
    names = [name for name in dir(instance) if name[0] != "_" and name not in inherited]
    methods = [name for name in names if inspect.isfunction(getattr(type(instance), name, None))]
    special = {name: getattr(type(instance), name, None) for name in PROTOCOLS}
    return {
        "attributes": [name for name in names if name not in methods],
        "methods": {name: {"arguments": arguments(getattr(instance, name))} for name in methods},
        "protocols": [n for n, f in special.items() if f not in (None, getattr(object, n, None))],
        "unpacks to": " ".join(getattr(instance, "_fields", ())) or None,
    }


def flags(command):
    positional = [each for each in command.params if isinstance(each, click.Argument)]
    described = {}
    for each in command.params:
        facts = each.to_info_dict()
        for name in [f"#{positional.index(each)}"] if each in positional else each.opts:
            described[name] = {
                "values": 0 if facts.get("is_flag") else each.nargs,
                "repeats": each.multiple or None,
                "choices": list(facts["type"].get("choices", ())),
                "default": None if each.required else plain(facts["default"]),
            }
    return {"arguments": described}


def commands():
    described = {}
    for program, group in GROUPS.items():
        context = click.Context(group)
        described[program] = flags(group)
        for name in group.list_commands(context):
            described[f"{program} {name}"] = flags(group.get_command(context, name))
    return described


def key_paths(value, path=""):
    """Every path of keys in a JSON value, and the type of what is there unless it is null."""
    yield path
    if value is not None:
        yield f"{path}: {type(value).__name__}"
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in KEYED_BY_DATA:
        for key, item in value.items():
            yield from key_paths(item, f"{path}.{key}")


def json_keys():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("rounded.csv").write_text(ROUNDED)
        Path("policy.json").write_text('{"s0": "right", "s1": "right"}')
        Path("groups.json").write_text('{"s0": "all", "s1": "all"}')
        Path("counterexample.json").write_bytes((SAVED / "counterexample-1.json").read_bytes())
        return {line: _json_keys(*line.split()) for line in JSON_COMMANDS}


def _json_keys(program, *words):
    run = CliRunner().invoke(GROUPS[program], [*words, "--json"], catch_exceptions=False)
    document = json.loads(run.stdout)
    if document.get("algebra"):  # What one random case shows depends on Hypothesis's version.
        return {"keys": sorted(set(key_paths(document["algebra"], ".algebra")))}
    return {"status": run.exit_code, "keys": sorted(set(key_paths(document)) - {""})}


def undecided():
    """A count that stops early with an estimate. A busy machine gets more time to sample."""
    for seconds in ("2", "8", "32"):
        words = ["count", TOO_HARD, "--tau", "uniform", "--time-limit", seconds]
        described = _json_keys("bpd", *words)
        if ".results[].estimate.bpd: str" in described["keys"]:
            break
    return {f"bpd count {TOO_HARD}": described}


def names():
    public = public_names()
    classes = [each for each in public.values() if inspect.isclass(each)]
    return {
        name: {
            "arguments": arguments(each) if callable(each) else {},
            "bases": [
                base.__name__
                for base in getattr(each, "__mro__", ())[1:-1]
                if base in classes or base.__module__ == "builtins"
            ],
        }
        for name, each in public.items()
    }


def objects():
    return {name: members(instance) for name, instance in results().items()}


PARTS = {part.__name__: part for part in (names, objects, commands, json_keys, undecided)}

if __name__ == "__main__":
    parts = (
        f' "{title}": {{\n'
        + ",\n".join(f"  {json.dumps(name)}: {json.dumps(facts)}" for name, facts in part().items())
        + "\n }"
        for title, part in PARTS.items()
    )
    print("{\n" + ",\n".join(parts) + "\n}")
