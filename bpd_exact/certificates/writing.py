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

from bpd_exact.certificates.header import header_line, is_gzip, settled_earlier
from bpd_exact.certificates.limits import SizeLimit
from bpd_exact.certificates.witnesses import one_sided_loops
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
    from bpd_exact.certificates.search import Tree

METHOD, SIDES = "certificate", ("below", "equal", "above")
WRITING = "writing the certificate"
SEARCH_SHARE = 0.95  # Of the time left. The rest is for finishing a file of bounds.
MAX_BYTES = 100_000_000
"""The default limit on the size of a certificate, before compression."""


class Swept(NamedTuple):
    """Leaves that the checker settles, and the engine's count, which they claim."""

    lines: list[str]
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
    size, counts = SizeLimit(max_bytes), []
    with giving_up(None, "the time limit ran out before the proof was complete"):
        with stage(WRITING):
            head = _head(space, taus, cost)
            size.spend(sum(len(line) + 1 for line in head))
            trees, swept = _planned(space, taus, partial, known)
            searched = [tree for tau, tree in zip(taus, trees, strict=True) if tau not in swept]
            fits = _forecast_to_fit(searched, size, partial)
            reserved = sum(_least_bytes(space, tau, swept.get(tau)) for tau in taus)
        label = WRITING if fits else "writing a certificate of bounds"
        with stage(label, polled=partial), _created(path) as file:

            def write(lines: Iterable[str]) -> None:
                for line in lines:
                    size.spend(len(line) + 1)
                    file.write(line + "\n")

            file.writelines(line + "\n" for line in head)
            for tau, tree in zip(taus, trees, strict=True):
                room = size.max_bytes - size.written - reserved
                if tau in swept:
                    write(swept[tau].lines)
                elif fits:
                    with Deadline(current().share(SEARCH_SHARE) if partial else None):
                        write(tree.lines(room if partial else None))
                else:
                    rivals = len(searched) - searched.index(tree)
                    with Deadline(current().share(SEARCH_SHARE / rivals)):
                        tree.grow(min(room / rivals, size.for_bounds / len(searched)))
                    write(tree.lines())
                counts.append(swept[tau].counted if tau in swept else _counted(space, tau, tree))
                write([_claim(counts[-1])])
            if current().reason:  # Ctrl-C leaves no file, though the time limit does.
                check()
            _keep_complete_proof(path, space, counts)
    return tuple(counts)


def _head(space: PolicySpace, taus: list[Fraction], cost: bool) -> list[str]:
    lines = [header_line(space, taus, cost)]
    if space.mdp.gamma == 1:
        kind, witness = one_sided_loops(space.system)
        lines.append(witness.line(kind))
    return lines


@contextlib.contextmanager
def _attempt(partial: bool, share: float) -> Iterator[None]:
    """Where bounds will do, work that gets a share of the time left and may fail at a limit."""
    try:
        with Deadline(current().share(share) if partial else None):
            yield
    except (Stopped, LimitExceeded):
        if current().reason or not partial:
            raise


def _planned(
    space: PolicySpace, taus: list[Fraction], partial: bool, known: Mapping[Fraction, Count]
) -> tuple[list["Tree"], dict[Fraction, Swept]]:
    """A tree for each threshold, and what replaces those that are left to the checker's sweeps."""
    from bpd_exact.certificates.search import Tree  # Imports NumPy and SciPy.
    from bpd_exact.certificates.sweeps import sweep_lines

    trees = [Tree(space.system, to_flint(space.mdp.gamma), to_flint(tau)) for tau in taus]
    plans, counts = {}, dict(known)
    with _attempt(partial, 1 / 2):
        for tau, tree in dict(zip(taus, trees, strict=True)).items():
            if (tau not in known or known[tau].exact) and (lines := sweep_lines(tree)):
                plans[tau] = lines
        if missing := [tau for tau in plans if tau not in known]:
            counts |= {count.tau: count for count in count_space(space, missing)}
    return trees, {
        tau: Swept(lines, replace(counts[tau], method=METHOD))
        for tau, lines in plans.items()
        if tau in counts and counts[tau].exact
    }


def _forecast_to_fit(trees: Sequence["Tree"], size: SizeLimit, partial: bool) -> bool:
    patience = current().left if partial else math.inf
    with _attempt(partial, 1 / 3):
        size.check_forecast(lambda seed: (d for t in trees for d in t.forecast(seed)), patience)
        return True
    return False


def _least_bytes(space: PolicySpace, tau: Fraction, swept: Swept | None) -> int:
    """Room for a threshold's claim of four fractions, and for its swept leaves or one open leaf."""
    claim = len(exact_text(tau)) + 8 * len(exact_text(space.weight)) + 100
    return claim + sum(len(line) + 1 for line in swept.lines) if swept else claim


def _counted(space: PolicySpace, tau: Fraction, tree: "Tree") -> Count:
    below, equal, above, undecided = tree.counts.values()
    return in_space(Count(tau, below, equal, above, undecided, METHOD), space)


def _claim(count: Count) -> str:
    sides = SIDES if count.exact else (*SIDES, "undecided")
    return json_text({"tau": count.tau} | {s: exact_text(getattr(count, s)) for s in sides})


def _keep_complete_proof(path: PathName, space: PolicySpace, counts: Sequence[Count]) -> None:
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
