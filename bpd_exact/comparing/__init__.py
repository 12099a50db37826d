"""Several models ranked by GPD."""

from bpd_exact.comparing.measuring import compare
from bpd_exact.comparing.result import ModelComparison

__all__ = ["ModelComparison", "compare"]
