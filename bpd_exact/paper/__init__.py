"""The paper's own algorithms and constructions."""

from bpd_exact.paper.ladder import Ladder

__all__ = ["Ladder"]
