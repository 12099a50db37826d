"""``--certificate``: writing the proof of a count."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from bpd_exact.model.space import Model, PolicySpace, space_of
from bpd_exact.numbers.units import Units
from bpd_exact.output.counts import tau_text
from bpd_exact.results.count import Count, verdict
from bpd_exact.runtime.deadline import current
from bpd_exact.runtime.errors import LimitExceeded
from bpd_exact.text.escaping import escaped

if TYPE_CHECKING:
    from bpd_exact.certificates.header import RecordedSpace

BOUNDS_ONLY = ", which proves bounds only (see --time-limit and --certificate-limit):"


def recorded_space(space: PolicySpace) -> "RecordedSpace":
    from bpd_exact.certificates import header  # A count with no proof does not load the writer.

    return header.recorded_space(space)


@dataclass(frozen=True)
class Certificate:
    """What the options ask for. With no ``path``, they ask for nothing."""

    path: str | None
    megabytes: float | None

    def prepare(self, model: Model) -> float | None:
        """Call before counting. Returns the count's time limit, which leaves time for the proof."""
        if self.path is None:
            return None
        recorded_space(space_of(model))  # Refuse before counting.
        return current().share(1 / 2)

    def write(self, model: Model, counts: Sequence[Count], units: Units) -> None:
        """Prove the counts, or else bounds, and say which."""
        if self.path is None:
            return
        from bpd_exact.certificates.writing import MAX_BYTES, write_proof

        size = MAX_BYTES if self.megabytes is None else int(self.megabytes * 10**6)
        taus, known = [count.tau for count in counts], {count.tau: count for count in counts}
        try:
            if current().reason:
                raise LimitExceeded(f"the count was stopped ({current().reason})")
            proved = write_proof(space_of(model), taus, self.path, size, True, units.cost, known)
        except LimitExceeded as error:
            click.echo(f"Note: no certificate was written: {escaped(str(error))}", err=True)
            return
        if not all(map(_compatible, proved, counts)):
            raise RuntimeError(
                f"the proof in {self.path} disagrees with the engine; please report this"
            )
        bounds = [f"  {tau_text(c.tau, units)}: BPD {verdict(c)}" for c in proved if not c.exact]
        wrote = f"Wrote the certificate {escaped(self.path)}"
        if bounds:
            wrote += BOUNDS_ONLY
        click.echo("\n".join([wrote, *bounds]), err=True)


def _compatible(one: Count, other: Count) -> bool:
    """Whether some exact count lies within both."""
    sides = ("below", "equal", "above")
    return bool(sum(max(getattr(one, s), getattr(other, s)) for s in sides) <= one.total)


def certificate_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass the command ``certificate``."""

    @click.option(
        "--certificate",
        type=click.Path(dir_okay=False),
        help="Write a proof for `bpd-check certificate`; gzipped if the name ends in .gz.",
    )
    @click.option(
        "--certificate-limit",
        type=click.FloatRange(0, 1e9, min_open=True),
        metavar="MB",
        help="Prove only bounds if the proof would be larger.  [default: 100]",
    )
    @functools.wraps(command)
    def with_certificate(
        *, certificate: str | None, certificate_limit: float | None, **others: Any
    ) -> None:
        command(certificate=Certificate(certificate, certificate_limit), **others)

    return with_certificate
