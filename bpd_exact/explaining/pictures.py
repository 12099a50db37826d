"""The shares as arrows on a map, or as a heat map."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from numpy.typing import NDArray

from bpd_exact.explaining.maps import Map, map_of
from bpd_exact.explaining.shares import Shares, gains
from bpd_exact.model.mdp import MDP
from bpd_exact.model.space import PolicySpace
from bpd_exact.text.escaping import escaped

ROWS = 40  # The most states that a heat map shows.
LABELS = 24  # The most actions that it names.
HINT_COLOUR = "tab:red"
HINTS_LEGEND = "; red: the hints"
LARGEST_FACTOR = 10**300  # A float holds it, with room for the scale of colours.
ARROW_STYLE: dict[str, Any] = {
    "units": "xy",
    "scale_units": "xy",
    "scale": 1,
    "width": 0.028,
    "headwidth": 3.5,
    "headlength": 3,
    "headaxislength": 2.7,
}


class _Arrow(NamedTuple):
    """An arrow on a map, which leads from ``tail`` to ``tail + step``."""

    tail: complex
    step: complex
    colour: str


def draw_shares(
    ax: Axes | None, space: PolicySpace, shares: Shares, hints: Mapping[str, str]
) -> Axes:
    """Draw the shares on these axes, or on new ones, with any hints in red."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    layout = None if space.timed else map_of(space.mdp)
    if layout:
        _draw_map(ax, space, layout, shares, hints)
    else:
        _draw_heat_map(ax, space, shares, hints)
    return ax


def _draw_map(
    ax: Axes, space: PolicySpace, layout: Map, shares: Shares, hints: Mapping[str, str]
) -> None:
    """Draw each share as an arrow of its length, in a cell as dark as its best hint is useful."""
    mdp = space.mdp
    best_hints = gains(space, shares)
    owner = {state: name for name, choice in space.choices.items() for state in choice.states}
    places = np.array(list(layout.cells.values()))
    corner = complex(places.real.min(), places.imag.min())
    width = int(places.real.max() - corner.real) + 1
    height = int(places.imag.max() - corner.imag) + 1
    factors = np.full((height, width), np.nan)
    paid_on_entry = {to: reward for at, _, to, _, reward in mdp.transitions() if at != to}
    font = min(11, 110 / max(width, height))
    arrows = []
    for state, cell in layout.cells.items():
        place = cell - corner
        name = owner.get(state, state)
        factor, colour = Fraction(1), "0.7"
        if name in best_hints:
            _, factor = best_hints[name]
            colour = "black"
        factors[int(place.imag), int(place.real)] = min(factor, LARGEST_FACTOR)
        if _is_final(mdp, layout, state):
            mark = _sign_mark(paid_on_entry.get(state, Fraction(0)))
            ax.text(place.real, place.imag, mark, ha="center", va="center", size=2 * font)
        elif len(mdp.actions(state)) > 1:
            for action, share in shares[name].items():
                step = 0.5 * float(share) * layout.directions[action]
                if share:
                    is_hint = hints.get(name) == action
                    arrows.append(_Arrow(place, step, HINT_COLOUR if is_hint else colour))
        if state in mdp.start:
            ax.text(place.real - 0.44, place.imag + 0.44, "S", va="top", weight="bold", size=font)
    _shade_cells(ax, factors)
    if arrows:
        _draw_arrows(ax, arrows)
    title = "Arrows: the share of good policies"
    if hints:
        title += HINTS_LEGEND
    ax.set(aspect="equal", facecolor="0.35", xticks=[], yticks=[], title=title)


def _is_final(mdp: MDP, layout: Map, state: str) -> bool:
    """Whether no action leads from this cell to another."""
    for action in mdp.actions(state):
        for outcome in mdp.outcomes(state, action):
            if outcome.next != state and outcome.next in layout.cells:
                return False
    return True


def _sign_mark(reward: Fraction) -> str:
    """The mark of a final cell, which shows the sign of the reward for entering it."""
    if reward > 0:
        return "+"
    if reward < 0:
        return "\N{MINUS SIGN}"
    return "\N{WHITE CIRCLE}"


def _shade_cells(ax: Axes, factors: NDArray[np.float64]) -> None:
    """Shade each cell by the factor of its best hint, and add the scale. A wall's factor is NaN."""
    height, width = factors.shape
    top = max(float(np.nanmax(factors)), 1.01)
    mesh = ax.pcolormesh(
        np.arange(width + 1) - 0.5,
        np.arange(height + 1) - 0.5,
        factors,
        cmap="Blues",
        norm=Normalize(1, 1 + 1.6 * (top - 1)),  # The darkest blues would hide the arrows.
        edgecolors="0.8",
        linewidth=0.4,
    )
    label = "factor by which the best hint raises GPD"
    bar = ax.figure.colorbar(mesh, ax=ax, label=label, shrink=0.8)
    bar.ax.set_ylim(1, top)


def _draw_arrows(ax: Axes, arrows: list[_Arrow]) -> None:
    tails = np.array([arrow.tail for arrow in arrows])
    steps = np.array([arrow.step for arrow in arrows])
    colours = [arrow.colour for arrow in arrows]
    ax.quiver(tails.real, tails.imag, steps.real, steps.imag, color=colours, **ARROW_STYLE)


def _draw_heat_map(ax: Axes, space: PolicySpace, shares: Shares, hints: Mapping[str, str]) -> None:
    """Draw the shares as a table of colours, with a row for each state that matters most."""
    names = _heat_map_rows(space, shares, hints)
    actions = list(dict.fromkeys(action for name in names for action in shares[name]))
    table = [[float(shares[name].get(action, math.nan)) for action in actions] for name in names]
    image = ax.imshow(table or [[math.nan]], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="share of good policies")
    every = len(actions) // LABELS + 1
    labels = [_label(action) for action in actions[::every]]
    slanted: dict[str, Any] = {"rotation": 60, "ha": "right"} if sum(map(len, labels)) > 50 else {}
    ax.set_xticks(range(0, len(actions), every), labels, **slanted)
    ax.set_yticks(range(len(names)), map(_label, names), size=min(10, 240 / max(len(names), 1)))
    for name in hints.keys() & names:
        ax.plot(actions.index(hints[name]), names.index(name), "o", color=HINT_COLOUR, ms=4)
    title = "What good policies do"
    if len(names) < len(shares):
        title = f"The {ROWS} of {len(shares):,} that matter most"
    if hints:
        title += HINTS_LEGEND
    ax.set(
        xlabel="action",
        ylabel="group" if "groups" in space.used else "state",
        facecolor="0.85",
        title=title,
    )


def _heat_map_rows(space: PolicySpace, shares: Shares, hints: Mapping[str, str]) -> list[str]:
    """At most ROWS states, in the model's order. Hinted ones are kept first, then useful ones."""
    if len(shares) <= ROWS:
        return list(shares)
    by_importance = list(dict.fromkeys([*hints, *gains(space, shares), *shares]))
    kept = set(by_importance[:ROWS])
    return [name for name in shares if name in kept]


def _label(name: str) -> str:
    return escaped(name if len(name) <= 30 else f"{name[:27]}...", "plot")
