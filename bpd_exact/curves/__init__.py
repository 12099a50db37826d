"""BPD against tau, and its integral."""

from bpd_exact.curves.building import curve
from bpd_exact.curves.result import Curve, save_curves

__all__ = ["Curve", "curve", "save_curves"]
