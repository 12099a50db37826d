"""The certificate file: its header, its trees and the counts that it claims."""

import contextlib
import gzip
import io
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from bpd_exact.certificates.choosing import Proofs
from bpd_exact.certificates.header import OLDEST_VERSION, header_line, is_gzip, settled_earlier
from bpd_exact.certificates.limits import ProofCost, SizeLimit
from bpd_exact.certificates.lines import CountingLeaves
from bpd_exact.certificates.loops import loops_line
from bpd_exact.certificates.question import ProofQuestion
from bpd_exact.engine.count import count_space
from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.numerals import exact_text
from bpd_exact.numbers.rationals import Number, to_flint
from bpd_exact.results.count import Count, in_space
from bpd_exact.runtime.deadline import Deadline, Stopped, check, current, giving_up, stage
from bpd_exact.runtime.errors import BPDError, LimitExceeded
from bpd_exact.runtime.files import PathName, replacing
from bpd_exact.solving.thresholds import taus_of
from bpd_exact.text.tables import json_text

if TYPE_CHECKING:
    from bpd_exact.certificates.tree import WitnessTree

METHOD = "certificate"
SIDES = "below", "equal", "above"
WRITING = "writing the certificate"
SEARCH_SHARE = 0.95  # Of the time left. The rest is for finishing a file of bounds.
MAX_BYTES = 100_000_000
"""The default limit on the size of a certificate, before compression."""


class _Claimed(NamedTuple):
    """Leaves that the checker counts, and the count that the file claims for them."""

    leaves: CountingLeaves
    counted: Count


def certify(
    mdp: Model,
    taus: Iterable[Number] | Number,
    path: PathName,
    *,
    max_bytes: float = MAX_BYTES,
    time_limit: float | None = None,
    partial: bool = False,
    cost: bool = False,
) -> tuple[Count, ...]:
    """Count the policies on each side of each threshold, and write the proof to ``path``.

    A name that ends in ``.gz`` means gzip. Raises LimitExceeded if the proof passes ``max_bytes``
    before compression, is forecast to pass it, or takes over ``time_limit`` seconds. With
    ``partial`` the file then proves bounds instead, and a count has policies ``undecided``; but
    bounds never replace a complete proof of the same question. Unless the call returns, ``path``
    is left as it was. ``cost`` records that the rewards and thresholds are negated costs.

    >>> import tempfile
    >>> from bpd_exact import MDP
    >>> mdp = MDP([("s", "stay", "s", 1, 1), ("s", "quit", "end", 1, 3)], gamma=0.9, start="s")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     certify(mdp, [3], f"{folder}/proof.jsonl")
    (<Count at tau 3: BPD 1/2 (exact); below 0, equal 1, above 1>,)
    """
    given = [taus] if isinstance(taus, str) or not isinstance(taus, Iterable) else taus
    with Deadline(1e-9 if time_limit == 0 else time_limit):
        thresholds = taus_of(mdp, given)
        if not thresholds:
            raise BPDError("a certificate needs at least one threshold")
        return write_proof(space_of(mdp), thresholds, path, max_bytes, partial, bool(cost), {})


def write_proof(
    space: PolicySpace,
    taus: list[Fraction],
    path: PathName,
    max_bytes: float,
    partial: bool,
    cost: bool,
    known: Mapping[Fraction, Count],
) -> tuple[Count, ...]:
    """``certify`` under the current deadline. The engine is not asked for ``known`` counts."""
    size = SizeLimit(max_bytes)
    with giving_up(None, "the time limit ran out before the proof was complete"):
        with stage(WRITING):
            header = header_line(space, taus, cost)
            loops = [loops_line(space.system)] if space.mdp.gamma == 1 else []
            size.spend(_bytes([header, *loops]))
            proofs = _proofs(space, taus)
            claimed = _claimed_leaves(space, dict(zip(taus, proofs, strict=True)), partial, known)
            version = max((c.leaves.version for c in claimed.values()), default=OLDEST_VERSION)
            if version > OLDEST_VERSION:
                header = header_line(space, taus, cost, version)  # It is just as long.
            trees = [p.tree for tau, p in zip(taus, proofs, strict=True) if tau not in claimed]
            fits = _forecast_to_fit(trees, size, partial)
            reserved = sum(_least_bytes(space, tau, claimed.get(tau)) for tau in taus)
        label = WRITING if fits else "writing a certificate of bounds"
        with stage(label, polled=partial), _created(path) as file:

            def write(lines: Iterable[str]) -> None:
                for line in lines:
                    size.spend(len(line) + 1)
                    file.write(line + "\n")

            file.writelines(line + "\n" for line in [header, *loops])
            counts = []
            for tau, proof in zip(taus, proofs, strict=True):
                room = size.left - reserved
                if tau in claimed:
                    write(claimed[tau].leaves.lines)
                    count = claimed[tau].counted
                elif fits:
                    with Deadline(current().share(SEARCH_SHARE) if partial else None):
                        write(proof.tree.lines(room if partial else None))
                    count = _count(space, tau, *proof.tree.weights.values())
                else:
                    unwritten = len(trees) - trees.index(proof.tree)
                    with Deadline(current().share(SEARCH_SHARE / unwritten)):
                        proof.tree.grow(min(room / unwritten, size.for_bounds / len(trees)))
                    write(proof.tree.lines())
                    count = _count(space, tau, *proof.tree.weights.values())
                write([_claim(count)])
                counts.append(count)
            if current().reason:  # Ctrl-C leaves no file, though the time limit does.
                check()
            _keep_complete_proof(path, space, counts)
    return tuple(counts)


def _bytes(lines: Iterable[str]) -> int:
    return sum(len(line) + 1 for line in lines)


def _proofs(space: PolicySpace, taus: list[Fraction]) -> list[Proofs]:
    """The possible proofs at each threshold, about the states that the start can reach."""
    live = sorted(space.system.reachable())
    system = space.system.on(live)
    gamma = to_flint(space.mdp.gamma)
    return [Proofs(ProofQuestion(system, live, space.weight, gamma, to_flint(tau))) for tau in taus]


@contextlib.contextmanager
def _attempt(partial: bool, share: float) -> Iterator[None]:
    """Where bounds will do, give the work a share of the time left, and let it fail at a limit."""
    try:
        with Deadline(current().share(share) if partial else None):
            yield
    except (Stopped, LimitExceeded):
        if current().reason or not partial:
            raise


def _claimed_leaves(
    space: PolicySpace,
    proofs: Mapping[Fraction, Proofs],
    partial: bool,
    known: Mapping[Fraction, Count],
) -> dict[Fraction, _Claimed]:
    """The thresholds that are left to the checker's counting. The others need trees of witnesses.

    Their claims are the writer's own counts where it has them, and otherwise the engine's.
    """
    found = {}
    counts = dict(known)
    with _attempt(partial, 1 / 2):
        for tau, proof in proofs.items():
            leaves = proof.counting_leaves(engine_counts=tau not in known or known[tau].exact)
            if leaves is None:
                continue
            found[tau] = leaves
            if leaves.sides:
                counts[tau] = _count(space, tau, *leaves.sides)
        missing = [tau for tau in found if tau not in counts]
        if missing:
            counts |= {count.tau: count for count in count_space(space, missing)}
    return {
        tau: _Claimed(leaves, replace(counts[tau], method=METHOD))
        for tau, leaves in found.items()
        if tau in counts and counts[tau].exact
    }


def _forecast_to_fit(trees: Sequence["WitnessTree"], size: SizeLimit, partial: bool) -> bool:
    """Whether the trees should fit the limits. Unless ``partial``, it raises where they do not."""

    def sample(seed: int) -> Iterator[ProofCost]:
        for tree in trees:
            yield from tree.forecast(seed)

    patience = current().left if partial else math.inf
    with _attempt(partial, 1 / 3):
        size.check_forecast(sample, patience)
        return True
    return False


def _least_bytes(space: PolicySpace, tau: Fraction, claimed: _Claimed | None) -> int:
    """Room for a threshold's claim of four fractions, and its counting leaves or one open leaf."""
    claim = len(exact_text(tau)) + 8 * len(exact_text(space.weight)) + 100
    return claim + _bytes(claimed.leaves.lines) if claimed else claim


def _count(
    space: PolicySpace, tau: Fraction, below: int, equal: int, above: int, undecided: int = 0
) -> Count:
    return in_space(Count(tau, below, equal, above, undecided, METHOD), space)


def _claim(count: Count) -> str:
    """The line that claims a count, and so ends its threshold's tree."""
    sides = SIDES if count.exact else (*SIDES, "undecided")
    weights = {side: exact_text(getattr(count, side)) for side in sides}
    return json_text({"tau": count.tau} | weights)


def _keep_complete_proof(path: PathName, space: PolicySpace, counts: Sequence[Count]) -> None:
    """Raise LimitExceeded if bounds are about to replace a complete proof at ``path``."""
    unsettled = {count.tau for count in counts if not count.exact}
    if unsettled and unsettled & settled_earlier(path, space):
        raise LimitExceeded(
            f"only bounds were proved within the limits, and {os.fspath(path)} already holds "
            "a complete proof of the same question"
        )


@contextlib.contextmanager
def _created(path: PathName) -> Iterator[io.TextIOWrapper]:
    """Open for writing. The gzip header has no name or time, so equal proofs are equal files."""
    with replacing(path) as scratch, scratch.open("wb") as raw:
        stream = gzip.GzipFile("", "wb", 6, raw, mtime=0) if is_gzip(path) else raw
        with io.TextIOWrapper(stream, "ascii", newline="\n") as file:
            yield file
