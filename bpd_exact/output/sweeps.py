"""Sweeps of gamma."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from bpd_exact.numbers.numerals import brief_text, decimal_text, density_text, exact_text
from bpd_exact.numbers.units import Units
from bpd_exact.output.counts import count_json
from bpd_exact.text.tables import TextTable

if TYPE_CHECKING:
    from bpd_exact.sweeps.result import Breakpoint, Piece, Sweep


def sweep_rows(pieces: Iterable["Piece"]) -> list[dict[str, Any]]:
    fields = ("below", "equal", "above", "bpd")
    return [
        {"gamma": piece.name, "from": piece.low, "to": piece.high}
        | {field: getattr(piece.counted, field) for field in fields}
        for piece in pieces
    ]


def sweep_table(pieces: Iterable["Piece"]) -> TextTable:
    rows = []
    for piece in pieces:
        count = piece.counted
        sides = map(brief_text, (count.below, count.equal, count.above))
        rows.append([piece.name, density_text(count.bpd_bounds[0]), *sides])
    return TextTable(["gamma", "BPD", "below", "equal", "above"], rows)


def breakpoint_lines(breakpoints: Sequence["Breakpoint"]) -> Iterator[str]:
    if breakpoints:
        yield ""
        yield "Each breakpoint is the only root of its minimal polynomial in the interval:"
    for point in breakpoints:
        low, high = point.interval
        if low == high:
            ends = [exact_text(low), exact_text(high)]
        else:
            ends = [decimal_text(end, len(point.decimal)) for end in (low, high)]
        yield f"[{', '.join(ends)}]  {_polynomial_text(point.coefficients)}"


def sweep_json(result: "Sweep", units: Units) -> dict[str, Any]:
    breakpoints = [
        {
            "polynomial": _polynomial_text(point.coefficients),
            "coefficients": list(map(exact_text, point.coefficients)),
            "interval": point.interval,
            "decimal": point.decimal,
            "at": count_json(point.at, units),
            "after": count_json(point.after, units),
        }
        for point in result.breakpoints
    ]
    first = count_json(result.first, units)
    return {"gamma": None, "tau": first["tau"], "first": first, "breakpoints": breakpoints}


def _polynomial_text(coefficients: Sequence[int]) -> str:
    """Write a polynomial as Python and SymPy read it, with no limit on its numbers' digits.

    >>> _polynomial_text([-3, 1, 0, -1, 21])
    '21*gamma**4 - gamma**3 + gamma - 3'
    """
    terms = []
    for degree, coefficient in enumerate(coefficients):
        if coefficient == 0:
            continue
        term = exact_text(abs(coefficient))
        if degree > 0:
            power = "gamma" if degree == 1 else f"gamma**{degree}"
            term = power if term == "1" else f"{term}*{power}"
        terms.append(f"- {term}" if coefficient < 0 else f"+ {term}")
    return " ".join(reversed(terms)).removeprefix("+ ")
