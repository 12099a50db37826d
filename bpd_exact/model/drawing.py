"""A small model as a graph: where its states and arrows go, and that picture as SVG.

Points are complex numbers in pixels, with the imaginary axis pointing down. States lie on a circle.
All moves from one state to another share an arrow, with a line of its label for each.
"""

import cmath
import html
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from bpd_exact.numbers.numerals import brief_text
from bpd_exact.runtime.messages import visible

if TYPE_CHECKING:
    from bpd_exact.model.mdp import MDP

MOST_STATES, MOST_TRANSITIONS = 8, 30
RADIUS, LINE, LETTER = 22, 15, 7  # Pixels: a state's radius, a line's height, a letter's width.


class State(NamedTuple):
    name: str
    centre: complex
    start: bool
    terminal: bool


class Arrow(NamedTuple):
    curve: tuple[complex, complex, complex, complex]  # A cubic Bezier curve.
    lines: list[tuple[complex, str]]

    @property
    def head(self) -> list[complex]:
        """The two barbs of the arrowhead."""
        tip, back = self.curve[3], cmath.phase(self.curve[2] - self.curve[3])
        return [tip + cmath.rect(10, back + turn) for turn in (-0.35, 0.35)]


class Picture(NamedTuple):
    states: list[State]
    arrows: list[Arrow]
    corner: complex
    size: complex


def drawing(mdp: "MDP", most_states: int = MOST_STATES) -> Picture | None:
    """The picture of a model, or None if the model is too large for one to help."""
    size = len(mdp.states)
    transitions = list(itertools.islice(mdp.transitions(), MOST_TRANSITIONS + 1))
    if size > most_states or len(transitions) > MOST_TRANSITIONS:
        return None
    outward = {s: -cmath.exp(2j * cmath.pi * i / size) for i, s in enumerate(mdp.states)}
    centre = {s: direction * (55 + 25 * size) for s, direction in outward.items()}
    labels = defaultdict(list)
    for state, action, after, probability, reward in transitions:
        chance = "" if probability == 1 else f" (p {brief_text(probability)})"
        labels[state, after].append(f"{_short(action, 12)}: {brief_text(reward)}{chance}")
    extent = [point + RADIUS * corner for point in centre.values() for corner in (1 + 1j, -1 - 1j)]
    arrows = []
    for (state, after), texts in labels.items():
        loop_side = outward[state] if size > 1 else 1
        arrow, label_corners = _arrow(centre[state], centre[after], loop_side, texts)
        arrows.append(arrow)
        extent += label_corners
    xs, ys = [point.real for point in extent], [point.imag for point in extent]
    corner, far = complex(min(xs) - 12, min(ys) - 12), complex(max(xs) + 12, max(ys) + 12)
    states = [State(_short(s, 6), centre[s], s in mdp.start, not mdp.actions(s)) for s in centre]
    return Picture(states, arrows, corner, far - corner)


def _arrow(
    here: complex, there: complex, loop_side: complex, texts: list[str]
) -> tuple[Arrow, list[complex]]:
    """The labelled arrow between two centres, and two opposite corners of its label."""
    if here == there:
        side, reach = loop_side, 80.0
        leave, enter = side * cmath.exp(-0.5j), side * cmath.exp(0.5j)
    else:
        along = (there - here) / abs(there - here)
        side, reach = along * -1j, abs(there - here) / 3
        leave, enter = along * cmath.exp(-0.4j), -along * cmath.exp(0.4j)
    tail, tip = here + RADIUS * leave, there + RADIUS * enter
    curve = (tail, here + reach * leave, there + reach * enter, tip)
    half = complex(LETTER * max(map(len, texts)), LINE * len(texts)) / 2
    clearance = 5 + abs(side.real) * half.real + abs(side.imag) * half.imag
    middle = (curve[0] + 3 * curve[1] + 3 * curve[2] + curve[3]) / 8 + side * clearance
    top = middle - 1j * (half.imag - LINE / 2)
    lines = [(top + 1j * LINE * i, text) for i, text in enumerate(texts)]
    return Arrow(curve, lines), [middle - half, middle + half]


def _short(name: str, width: int) -> str:
    text = visible(name)
    return text if len(text) <= width else text[: width - 2] + ".."


def svg_text(picture: Picture) -> str:
    """A start state is shaded, and a terminal one is dashed. Names are escaped."""
    return "\n".join(_svg_elements(picture)) + "\n"


def _svg_elements(picture: Picture) -> Iterator[str]:
    yield (
        '<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="The model as a graph" '
        f'width="{picture.size.real:.0f}" viewBox="{_xy(picture.corner, picture.size)}" '
        'font-family="sans-serif" font-size="13" text-anchor="middle" style="background: #fff">'
    )
    for arrow in picture.arrows:
        tail, first, second, tip = arrow.curve
        shaft = f"M {_xy(tail)} C {_xy(first, second, tip)}"
        yield f'<path d="{shaft}" fill="none" stroke="#445" stroke-width="1.3"/>'
        yield f'<path d="M {_xy(tip)} L {_xy(*arrow.head)} Z" fill="#445"/>'
    for arrow in picture.arrows:
        for point, text in arrow.lines:
            yield (
                f'<text transform="translate({_xy(point)})" dy="0.35em" stroke="#fff" '
                f'stroke-width="4" paint-order="stroke">{html.escape(text)}</text>'
            )
    for state in picture.states:
        fill = "#dbe7f6" if state.start else "#fff"
        dashes = "4 3" if state.terminal else "none"
        yield (
            f'<g transform="translate({_xy(state.centre)})">'
            f'<circle r="{RADIUS}" fill="{fill}" stroke="#223" stroke-dasharray="{dashes}"/>'
            f'<text dy="0.35em">{html.escape(state.name)}</text></g>'
        )
    yield "</svg>"


def _xy(*points: complex) -> str:
    return " ".join(f"{point.real:.1f} {point.imag:.1f}" for point in points)
