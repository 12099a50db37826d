"""BPD as an exact step function of the discount."""

from bpd_exact.sweeps.steps import Breakpoint, Sweep, sweep
from bpd_exact.sweeps.symbolic import symbolic_value

__all__ = ["Breakpoint", "Sweep", "sweep", "symbolic_value"]
