"""Where models come from: one reader a format, and the built-in families."""

from bpd_exact.sources.arrays import from_arrays
from bpd_exact.sources.families import chain, grid, random_mdp, subset_sum
from bpd_exact.sources.gym.reader import from_gymnasium
from bpd_exact.sources.loading import load, save
from bpd_exact.sources.mazes import maze
from bpd_exact.sources.policies import read_policy
from bpd_exact.sources.steps import from_step

__all__ = [
    "chain",
    "from_arrays",
    "from_gymnasium",
    "from_step",
    "grid",
    "load",
    "maze",
    "random_mdp",
    "read_policy",
    "save",
    "subset_sum",
]
