"""Programs written against a release keep working. The interface may grow, never shrink."""

import json

import pytest

from tests.interface import PARTS, SAVED, arguments

RELEASES = {
    "5a99838": json.loads((SAVED / "interface-1.json").read_text()),
    "52da3f9": json.loads((SAVED / "interface-2.json").read_text()),
}
WIDER = {"KEYWORD_ONLY": "POSITIONAL_OR_KEYWORD", "POSITIONAL_ONLY": "POSITIONAL_OR_KEYWORD"}


def breaks(old, new, path=()):
    """What ``old`` promises and ``new`` does not keep. None promises nothing."""
    place = " / ".join(path)
    if isinstance(old, dict):
        for key, promised in old.items():
            if key in new:
                yield from breaks(promised, new[key], (*path, key))
            else:
                yield f"{place}: {key} is gone"
        if path[-1:] == ("arguments",):
            for key in new.keys() - old.keys():
                if new[key]["default"] is None:
                    yield f"{place}: {key} is new and required"
    elif isinstance(old, list):
        yield from (f"{place}: {item} is gone" for item in old if item not in new)
    elif old is not None and new not in (old, WIDER.get(old, old)):
        yield f"{place}: {old} became {new}"


@pytest.mark.parametrize(
    "part",
    [pytest.param(part, marks=pytest.mark.slow) if part == "undecided" else part for part in PARTS],
)
def test_the_released_interfaces_are_kept(part):
    present = PARTS[part]()
    broken = {name: list(breaks(old.get(part, {}), present)) for name, old in RELEASES.items()}
    assert broken == {name: [] for name in RELEASES}


@pytest.mark.parametrize(
    ("changed", "broken"),
    [
        (lambda a, b=1, *, c=2: None, False),
        (lambda a=0, b=1, c=2, *, d=3: None, False),
        (lambda a, b=1: None, True),
        (lambda z, b=1, *, c=2: None, True),
        (lambda a, d=3, b=1, *, c=2: None, True),
        (lambda a, *, b=1, c=2: None, True),
        (lambda a, /, b=1, *, c=2: None, True),
        (lambda a, b=5, *, c=2: None, True),
        (lambda a, b, *, c=2: None, True),
        (lambda a, b=1, *, c=2, d: None, True),
    ],
)
def test_an_addition_passes_and_a_break_does_not(changed, broken):
    old, new = ({"arguments": arguments(f)} for f in (lambda a, b=1, *, c=2: None, changed))
    assert any(breaks(old, new)) == broken
