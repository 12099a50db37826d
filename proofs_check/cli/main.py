"""The entry point of ``bpd-check``."""

from bpd_exact.cli.group import Commands

main = Commands(
    "proofs_check.cli",
    ["claims", "replay", "certificate"],
    help="""Test the paper's claims, replay counterexamples and verify certificates.

    \b
    Example:
      bpd-check claims lemma3 --examples 100
    """,
)
