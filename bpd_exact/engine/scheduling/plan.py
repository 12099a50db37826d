"""Reduce a policy space, and find the methods that apply to it."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from flint import fmpq

from bpd_exact.engine.interface import Computation, Method, Question
from bpd_exact.engine.methods import COUPLED_METHODS, METHODS
from bpd_exact.model.coupled import Coupled
from bpd_exact.model.space import PolicySpace
from bpd_exact.solving.reduction import Reduced, reduce, reduce_coupled


class Plan:
    """A space's reduced form, and the methods made for it so far.

    A plan depends on the space and the memory allowed, and not on the machine, so each worker of a
    cluster can make the same one.
    """

    def __init__(self, space: PolicySpace, memory: int) -> None:
        self.space = space
        self.memory = memory
        self._methods: dict[tuple[str, tuple[fmpq, ...]], Method] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_plan, (self.space, self.memory)  # A worker plans once, for itself.

    @cached_property
    def _reduction(self) -> tuple[Coupled | None, Reduced]:
        if self.space.coupled:
            kept, reduced = reduce_coupled(self.space.coupled)
        else:
            kept, reduced = None, reduce(self.space.system)
        if reduced.factor * reduced.system.policies != self.space.weight:
            raise RuntimeError("the reduction changed the number of policies; please report this")
        return kept, reduced

    @property
    def reduced(self) -> Reduced:
        _, reduced = self._reduction
        return reduced

    @cached_property
    def question(self) -> Question:
        coupled, reduced = self._reduction
        return Question(reduced.system, self.memory, coupled)

    @property
    def kinds(self) -> list[type[Method]]:
        """The classes of method for this kind of space, in the order in which they are tried."""
        return COUPLED_METHODS if self.space.coupled else METHODS

    @cached_property
    def outline(self) -> int:
        """A digest of what boxes refer to, on which all machines of a count must agree."""
        return hash((tuple(self.reduced.states), tuple(map(tuple, self.reduced.actions))))

    def first(self, thresholds: Sequence[fmpq], kind: type[Method] = Method) -> list[Method]:
        """For each threshold, the first method of this kind that applies, prepared."""
        chosen: list[Method] = []
        for each in self.kinds:
            if thresholds and issubclass(each, kind):
                chosen += self._offers(each, thresholds)
                taken = {tau for method in chosen for tau in method.bins.thresholds}
                thresholds = [tau for tau in thresholds if tau not in taken]
        for method in chosen:
            method.prepare()
        return chosen

    def computations(self, thresholds: Sequence[fmpq]) -> Iterator[Computation]:
        """Every computation that applies to some of the thresholds."""
        for each in self.kinds:
            if not issubclass(each, Computation):
                continue
            for method in self._offers(each, thresholds):
                if isinstance(method, Computation):
                    yield method

    def method(self, id: str, thresholds: Sequence[fmpq]) -> Method | None:
        """The method that a checkpoint or another machine names, if it applies."""
        key = id, tuple(thresholds)
        if key not in self._methods:
            for each in self.kinds:
                if each.id == id:
                    list(self._offers(each, thresholds))  # Making the offers records them.
        return self._methods.get(key)

    def _offers(self, kind: type[Method], thresholds: Sequence[fmpq]) -> Iterator[Method]:
        """The offers of one kind of method. One that was made before is given in its place."""
        for method in kind.offers(self.question, thresholds):
            key = kind.id, tuple(method.bins.thresholds)
            yield self._methods.setdefault(key, method)


@lru_cache(maxsize=2)
def _shared_plan(space: PolicySpace, memory: int) -> Plan:
    """The plan that all units of one count use on a cluster's worker."""
    return Plan(space, memory)
