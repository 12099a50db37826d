"""Test many claims: in this process, in several, or on a cluster."""

import contextlib
import multiprocessing
import signal
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

from tqdm import tqdm

from bpd_exact import BPDError, LimitExceeded
from proofs_check.algebra import Identity, identities
from proofs_check.case import Case
from proofs_check.claims import PAPER_CLAIMS
from proofs_check.plugins import PluginClaim
from proofs_check.search import Finding, search
from proofs_check.statement import Claim


@dataclass(frozen=True)
class Rungs:
    """N_0, ..., N_n for a given case, or None with the limit that stopped them."""

    case: Case
    sizes: tuple[int, ...] | None
    note: str = ""


@dataclass(frozen=True)
class Campaign:
    """The findings in the order of their claims. ``ladders`` has one entry for each given case."""

    seed: int
    findings: tuple[Finding, ...]
    identities: tuple[Identity, ...]
    ladders: tuple[Rungs, ...]

    @property
    def on_users_work(self) -> bool:
        return bool(self.ladders) or any(isinstance(f.claim, PluginClaim) for f in self.findings)

    def failed(self, finding: Finding) -> bool:
        """On random models any surprise is a failure. On a user's work only a refutation is."""
        if self.on_users_work:
            return (finding.verdict, finding.claim.expected) == ("refuted", "held")
        return finding.verdict != finding.claim.expected

    @property
    def passed(self) -> bool:
        proved = all(identity.proved for identity in self.identities)
        return proved and not any(map(self.failed, self.findings))


def check_claims(
    claims: Iterable[Claim | str] | None = None,
    *,
    examples: int | None = None,
    seed: int = 0,
    on: Iterable[Case] | None = None,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: bool = False,
) -> Campaign:
    """Test claims, given as objects or ids, on random cases or ``on`` the given ones.

    The default is all of the paper's claims that apply, and on random cases its algebra too.
    ``jobs`` local processes or an ``executor`` share the claims out, with the same result.

    >>> (finding,) = check_claims(["lemma3-many-actions"]).findings
    >>> finding.verdict, str(finding.counterexample.comparison)
    ('refuted', 'claimed N_1 / N_0 >= the bound, but found 1/3 against 1/2')
    """
    given = None if on is None else tuple(on)
    if jobs < 1 or (examples is not None and examples < 1) or given == ():
        raise BPDError("examples and jobs must be at least 1, and on must not be empty")
    if claims is None:
        chosen = [claim for claim in PAPER_CLAIMS.values() if not (given and claim.cases is None)]
    else:
        chosen = select(claims)
    if given and (own := [claim.id for claim in chosen if claim.cases is None]):
        raise BPDError(f"claim {own[0]} builds its own models, so it cannot be tested on yours")
    ladders = tuple(map(_rungs, given or ()))
    with contextlib.ExitStack() as stack:
        if executor is None and min(jobs, len(chosen)) > 1:
            executor = ProcessPoolExecutor(
                min(jobs, len(chosen)),
                multiprocessing.get_context("spawn"),
                initializer=signal.signal,  # Ctrl-C ends the workers without tracebacks.
                initargs=(signal.SIGINT, signal.SIG_DFL),
            )
            stack.callback(executor.shutdown, cancel_futures=True)
        test = partial(search, examples=examples, seed=seed, given=given)
        results = executor.map(test, chosen) if executor else map(test, chosen)
        proved = identities() if claims is None and not given else ()
        bar = tqdm(
            results, total=len(chosen), unit="claim", leave=False, disable=not progress or None
        )
        try:
            findings = tuple(bar)
        except BrokenExecutor as error:
            raise BPDError("a worker died, or could not import a claim; try one job") from error
    for finding, claim in zip(findings, chosen, strict=True):
        finding.claim = claim  # A worker returns a copy.
    return Campaign(seed, findings, proved, ladders)


def select(wanted: Iterable[Claim | str], extra: Sequence[Claim] = ()) -> list[Claim]:
    """Look ids up among the paper's claims and ``extra``, refusing two claims of one id."""
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    claims = dict.fromkeys([*PAPER_CLAIMS.values(), *extra])
    claims |= dict.fromkeys(each for each in wanted if not isinstance(each, str))
    known = {claim.id: claim for claim in claims}
    if len(known) < len(claims):
        ((taken, _),) = Counter(claim.id for claim in claims).most_common(1)
        raise BPDError(f"two claims have the id {taken}")
    if unknown := [each for each in wanted if isinstance(each, str) and each not in known]:
        raise BPDError(
            f"no claim has the id {unknown[0]!r}; bpd-check claims --list shows the paper's, "
            "and your own need --plugin"
        )
    return list(dict.fromkeys(known[each] if isinstance(each, str) else each for each in wanted))


def _rungs(case: Case) -> Rungs:
    try:
        return Rungs(case, case.sizes(fast=True))
    except LimitExceeded as error:
        return Rungs(case, None, str(error))
