"""One threshold of one model, as every part of the writer sees it."""

from typing import NamedTuple

from flint import fmpq

from bpd_exact.model.system import System


class ProofQuestion(NamedTuple):
    """How many policies of ``system`` lie on each side of ``tau``."""

    system: System  # The states that the start can reach, numbered afresh in their old order.
    in_file: list[int]  # The number that each of those states has in the certificate.
    weight: int  # Of all policies, with their choices in the other states.
    gamma: fmpq
    tau: fmpq

    def numbers_in_file(self, states: list[int]) -> list[int]:
        return [self.in_file[state] for state in states]
