"""The entry point of ``bpd``."""

from bpd_exact.cli.group import Commands

main = Commands(
    "bpd_exact.cli",
    [
        "count",
        "info",
        "value",
        "curve",
        "compare",
        "quantile",
        "policies",
        "explain",
        "estimate",
        "sweep",
        "convert",
    ],
    help="""Exact bad-policy density (BPD): the fraction of an MDP's policies worth at most tau.

    \b
    Example:
      bpd count grid:slip=1/5 --tau 0
    """,
)
