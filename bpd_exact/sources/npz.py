"""Arrays in an .npz file, under their usual names or those of ``--arrays``."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

from bpd_exact.model.mdp import MDP, with_notes
from bpd_exact.runtime.errors import BPDError, InvalidMDP
from bpd_exact.runtime.limits import check_size
from bpd_exact.runtime.messages import choices, listed, quoted
from bpd_exact.sources.arrays import read_arrays
from bpd_exact.sources.options import Options
from bpd_exact.sources.parameters import pairs_of

USUAL_NAMES = {
    "transitions": ("p", "q", "t", "transitions"),
    "rewards": ("r", "reward", "rewards"),
    "gamma": ("gamma", "beta", "discount"),
    "start": ("start",),
    "s_indices": ("s_indices",),
    "a_indices": ("a_indices",),
}


def read_npz(path: Path, options: Options) -> MDP:
    from numpy.lib.npyio import NpzFile

    check_size(size=path.stat().st_size)
    given = pairs_of(options.arrays or {}, "--arrays")
    try:
        with zipfile.ZipFile(path) as packed:
            members = packed.infolist()
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            keys = _keys(archive.files, given)
            unused = [key for key in archive.files if key not in keys.values()]
            used = [m for m in members if m.filename.removesuffix(".npy") not in unused]
            check_size(size=sum(member.file_size for member in used))
            arrays = {role: archive[key] for role, key in keys.items()}
    except BPDError:
        raise
    except Exception as error:  # Damage surfaces in zipfile, zlib or NumPy, under many types.
        if "pickle" in str(error):
            raise InvalidMDP(
                "it holds Python objects, which are never unpickled; save dense arrays, "
                "and fractions as text with array.astype(str)"
            ) from None
        raise InvalidMDP(f"not a sound .npz archive, as numpy.savez writes ({error})") from None
    mdp = read_arrays(options, **arrays)
    return with_notes(mdp, [f"ignored {listed(unused)}"] if unused else [])


def _keys(files: list[str], given: Mapping[str, str]) -> dict[str, str]:
    """The name under which the archive holds each argument of ``from_arrays``."""
    for role, key in given.items():
        if role not in USUAL_NAMES:
            raise BPDError(f"--arrays: {quoted(role)} is not read{choices(role, USUAL_NAMES)}")
        if key not in files:
            raise BPDError(f"--arrays: the file has no array {quoted(key)}{choices(key, files)}")
    if len(set(given.values())) < len(given):
        raise BPDError("--arrays: one array is named twice")
    keys = dict(given)
    for role, names in USUAL_NAMES.items():
        if role in given:
            continue
        found = [key for key in files if key.lower() in names and key not in given.values()]
        if len(found) > 1:
            raise InvalidMDP(
                f"the arrays {listed(found)} could each be the {role}; "
                f"keep one, or pick it as in --arrays {role}={found[0]}"
            )
        if found:
            keys[role] = found[0]
        elif role in ("transitions", "rewards"):
            raise InvalidMDP(
                f"found no {role} among {', '.join(map(quoted, files[:50])) or 'none'}; "
                "name the arrays, as in --arrays 'transitions=NAME,rewards=NAME,start=NAME'"
            )
    return keys
