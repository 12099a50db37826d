"""The counting methods. docs/internals/engine.md describes each."""

from bpd_exact.engine.interface import Method
from bpd_exact.engine.methods.acyclic_paths import AcyclicPaths
from bpd_exact.engine.methods.completions import Completions
from bpd_exact.engine.methods.coupled import CoupledSearch
from bpd_exact.engine.methods.cuts.halves import Halves
from bpd_exact.engine.methods.cuts.intervals import Intervals
from bpd_exact.engine.methods.frontier.horizon import HorizonPaths
from bpd_exact.engine.methods.frontier.paths import PathSweep
from bpd_exact.engine.methods.frontier.ties import TieSweep
from bpd_exact.engine.methods.greedy import Greedy
from bpd_exact.engine.methods.grouped_paths import GroupedPaths
from bpd_exact.engine.methods.kernel import Kernel
from bpd_exact.engine.methods.parts.bounds import RoundedParts
from bpd_exact.engine.methods.parts.exact import Parts, ThoroughParts
from bpd_exact.engine.methods.paths import Paths
from bpd_exact.engine.methods.reachability import Reachability

METHODS: list[type[Method]] = [
    Parts,
    Reachability,
    AcyclicPaths,
    Paths,
    Kernel,  # type: ignore[type-abstract]
    Completions,
    PathSweep,
    TieSweep,
    ThoroughParts,
    Halves,
    Intervals,
    RoundedParts,
    Greedy,
]
"""A count begins with the first that applies. If that is slow, all compete by estimated cost."""

COUPLED_METHODS: list[type[Method]] = [
    Parts,
    GroupedPaths,
    CoupledSearch,
    HorizonPaths,
    ThoroughParts,
    RoundedParts,
]
"""The methods for a space with groups or a stationary horizon, tried in the same way."""
