"""The map of a grid, a maze or a lake, for drawing only."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bpd_exact.model.mdp import MDP, SINK

COMPASS = {"up": 1j, "down": -1j, "left": -1 + 0j, "right": 1 + 0j}


class Map(NamedTuple):
    """The place of each state and the direction of each action, as x + iy with y upwards."""

    cells: Mapping[str, complex]
    directions: Mapping[str, complex]


class _Displacement(NamedTuple):
    """One outcome of an action, as a ``step`` on the map to the cell ``target``."""

    action: str
    target: str
    step: complex
    probability: float


def map_of(mdp: MDP) -> Map | None:
    """The map of a model whose states are named cX_Y, or numbered row by row as in Gymnasium.

    There is none unless every action that a state can choose has a direction.
    """
    states = [state for state in mdp.states if state != SINK]
    cells = _named_cells(states)
    if cells is not None:
        found = _map_of_named_cells(mdp, cells)
    elif set(states) == set(map(str, range(len(states)))):
        found = _map_of_numbered_cells(mdp, states)
    else:
        return None
    if found is None or not _actions_chosen_among(mdp) <= found.directions.keys():
        return None
    return found


def _actions_chosen_among(mdp: MDP) -> set[str]:
    """The names of the actions of the states that have several."""
    choosing = [state for state in mdp.states if len(mdp.actions(state)) > 1]
    return {action for state in choosing for action in mdp.actions(state)}


def _named_cells(states: list[str]) -> dict[str, complex] | None:
    """The place of each state, if all are named cX_Y. Rows are taken to be numbered downwards."""
    cells = {}
    for state in states:
        match = re.fullmatch(r"c(\d{1,4})_(\d{1,4})", state)
        if match is None:
            return None
        cells[state] = complex(int(match[1]), -int(match[2]))
    return cells


def _map_of_named_cells(mdp: MDP, cells: dict[str, complex]) -> Map | None:
    """The map of these cells, unless two share a place or the actions have no clear directions."""
    directions = _directions(mdp, cells)
    if directions.get("up") == COMPASS["down"]:  # The paper numbers its rows upwards.
        cells = {state: place.conjugate() for state, place in cells.items()}
        directions = _directions(mdp, cells)
    if _actions_chosen_among(mdp) <= COMPASS.keys():
        directions = COMPASS
    if not directions or len(set(cells.values())) < len(cells):
        return None
    return Map(cells, directions)


def _map_of_numbered_cells(mdp: MDP, states: list[str]) -> Map | None:
    """The narrowest rectangle in which moves are local, and four actions go four ways."""
    for width in range(2, len(states) // 2 + 1):
        if len(states) % width:
            continue
        cells = {}
        for state in states:
            row, column = divmod(int(state), width)
            cells[state] = complex(column, -row)
        if _local(mdp, cells):
            directions = _directions(mdp, cells)
            if len(directions) == len(COMPASS):
                return Map(cells, directions)
    return None


def _displacements(mdp: MDP, cells: Mapping[str, complex]) -> Iterator[_Displacement]:
    """The outcomes that lead to a cell, from the states that have a choice."""
    for state, action, target, probability, _ in mdp.transitions():
        if target in cells and len(mdp.actions(state)) > 1:
            yield _Displacement(action, target, cells[target] - cells[state], float(probability))


def _local(mdp: MDP, cells: Mapping[str, complex]) -> bool:
    """Whether every move is to a neighbour, or back to the start as from a cliff."""
    moves = _displacements(mdp, cells)
    return all(abs(move.step) <= 1 or move.target in mdp.start for move in moves)


def _directions(mdp: MDP, cells: Mapping[str, complex]) -> dict[str, complex]:
    """The direction in which each action leads more than the others do. Empty unless all differ."""
    drifts: dict[str, complex] = {}
    for action, _, step, probability in _displacements(mdp, cells):
        drifts.setdefault(action, 0j)
        if abs(step) < 2:  # A jump says nothing of the direction.
            drifts[action] += probability * step
    mean = sum(drifts.values()) / max(len(drifts), 1)
    found = {action: _nearest_direction(drift - mean) for action, drift in drifts.items()}
    return found if len(set(found.values())) == len(found) else {}


def _nearest_direction(drift: complex) -> complex:
    """The point of the compass along which a drift has its greatest component."""
    return max(COMPASS.values(), key=lambda direction: (drift / direction).real)
