"""The best and the worst value of every subproblem."""

from collections.abc import Mapping

from flint import fmpq

from bpd_exact.engine.methods.parts.decomposition import Block, Branch, Decomposition


class Ranges:
    """``worst[n]`` and ``best[n]`` enclose the finite values of subproblem n. The root comes last.

    ``blocks`` gives these two for each block.
    """

    def __init__(
        self, decomposition: Decomposition, blocks: Mapping[int, tuple[fmpq, fmpq]]
    ) -> None:
        self.worst: list[fmpq] = []
        self.best: list[fmpq] = []
        for number, subproblem in enumerate([*decomposition.subproblems, decomposition.root]):
            if isinstance(subproblem, Block):
                worst, best = blocks[number]
            else:
                worst = min(_value(branch, self.worst) for branch in subproblem.branches)
                best = max(_value(branch, self.best) for branch in subproblem.branches)
            self.worst.append(worst)
            self.best.append(best)

    def regret(self, number: int, branch: Branch) -> fmpq:
        """How far the best value of a branch of subproblem ``number`` is below that of all."""
        return self.best[number] - _value(branch, self.best)


def _value(branch: Branch, values: list[fmpq]) -> fmpq:
    return sum((scale * values[part] for scale, part in branch.parts), branch.reward)
