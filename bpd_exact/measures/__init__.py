"""The other measures of hardness that the paper names, and a summary of a model."""

from bpd_exact.measures.hardness import action_gap, diameter, environmental_norm_squared
from bpd_exact.measures.summary import Summary, summarize

__all__ = ["Summary", "action_gap", "diameter", "environmental_norm_squared", "summarize"]
