"""Terminal states that are probably typing slips.

A state that never appears under ``state`` ends the episode, so a misspelt successor makes a valid
model, but not the one that was meant.
"""

import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator

from bpd_exact.messages import quoted
from bpd_exact.model import MDP, SINK


def slip_notes(mdp: MDP, declared: Collection[str] = ()) -> list[str]:
    """Notes on the first few undeclared terminal states whose names are close to another's.

    >>> slip_notes(MDP([("home", "go", "hoem", 1)], gamma=1, start="home"))
    ["state 'hoem' has no action, so it ends the episode; is it a slip for 'home'?"]
    """
    known = {*declared, SINK}
    ends = [state for state in mdp.states if not mdp.actions(state) and state not in known]
    if not ends:
        return []
    by_spelling = {_plain(state): state for state in mdp.states if mdp.actions(state)}
    # Names that differ in their numbers alone, such as s10 and s11, differ on purpose.
    by_shape = {_shape(plain): state for plain, state in by_spelling.items()}
    near = {key: state for shape, state in by_shape.items() for key in _shortenings(shape)}

    def notes() -> Iterator[str]:
        for end in ends:
            plain = _plain(end)
            meant = by_spelling.get(plain)
            if meant is None and _shape(plain) not in by_shape:
                meant = next(
                    (near[key] for key in _shortenings(_shape(plain)) if key in near), None
                )
            if meant is not None:
                yield (
                    f"state {quoted(end)} has no action, so it ends the episode; "
                    f"is it a slip for {quoted(meant)}?"
                )

    return list(itertools.islice(notes(), 10))


def _plain(name: str) -> str:
    """The name without case, accents, spacing or padding zeros."""
    letters = unicodedata.normalize("NFKD", name).casefold()
    return re.sub(r"[.,]0+$|(?<![0-9])0+(?=[0-9])|[\W_]", "", letters) or name


def _shape(plain: str) -> str:
    return re.sub("[0-9]+", "#", plain)


def _shortenings(shape: str) -> list[str]:
    """Two names share one of these if a letter was added, dropped, changed or swapped."""
    if not 3 <= len(shape) <= 40:
        return [shape]
    return [shape, *(shape[:i] + shape[i + 1 :] for i in range(len(shape)))]
