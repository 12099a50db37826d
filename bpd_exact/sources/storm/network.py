"""What PRISM and JANI have in common: variables, and automata whose edges change them."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flint import arb

from bpd_exact.numbers.rationals import exact, to_flint
from bpd_exact.runtime.errors import BPDError, InvalidMDP
from bpd_exact.runtime.messages import choices, quoted
from bpd_exact.sources.storm.arithmetic import Undefined, plain
from bpd_exact.sources.storm.expressions import (
    Scope,
    State,
    Term,
    Tree,
    constant,
    derived,
    remembered,
    shown,
)


@dataclass
class Variable:
    """A variable or constant. For an array, the type and the range are those of its elements."""

    name: str
    kind: str  # "bool", "int" or "real".
    low: Any = None
    high: Any = None
    initial: Sequence[Any] | None = None  # None allows every value of its type.

    def checked(self, value: Any, source: Tree, role: str = "the value") -> Any:
        """The value that ``source`` gave, if the variable can hold it."""
        if isinstance(value, tuple):
            return tuple(self.checked(part, source, role) for part in value)
        value = plain(value)
        if isinstance(value, bool) != (self.kind == "bool"):
            fault = f"not of its type, {self.kind}"
        elif self.kind == "int" and type(value) is not int:
            fault = f"not an integer; write floor({shown(source)})"
        elif (self.low is not None and value < self.low) or (
            self.high is not None and value > self.high
        ):
            ends = ("" if end is None else str(end) for end in (self.low, self.high))
            fault = f"out of its range [{'..'.join(ends)}]"
        else:
            return value
        origin = f" from {shown(source)}" * (shown(source) != shown(value))
        raise Undefined(f"{self.name} gets {role} {shown(value)}{origin}, which is {fault}")

    def starting_at(self, tree: Tree, scope: Scope) -> None:
        self.initial = [self.checked(scope.value(tree), tree, "the initial value")]


class Assignment(NamedTuple):
    slot: int
    value: Tree
    indices: Sequence[Tree] = ()  # Of an array's element.
    level: int = 0  # Those of a level see the results of lower levels.


class Destination(NamedTuple):
    probability: Term
    writes: dict[int, Callable[[State], Any]]  # By level, pairs of (slot, *indices) and a value.


class Edge(NamedTuple):
    action: str
    guard: Term
    outcomes: Callable[[State], list[tuple[Any, tuple[Destination, ...]]]]

    @classmethod
    def of(cls, action: str, guard: Term, destinations: Sequence[Destination]) -> "Edge":
        def outcomes(state: State) -> list[tuple[Any, tuple[Destination]]]:
            found = [(p, (d,)) for d in destinations if (p := d.probability.at(state))]
            if found and (least := min(p for p, _ in found)) < 0:  # A sum could hide it.
                raise Undefined(f"[{action}] has the negative probability {least}")
            return found

        chances = [destination.probability for destination in destinations]
        return cls(action, guard, remembered(derived(outcomes, *chances)).at)


class Move(NamedTuple):
    """Edges that fire together: one from each list. With no ``action``, each keeps its own."""

    action: str | None
    parts: list[Callable[[State], list[Edge]]]  # Each gives its edges that are enabled.


class Reward(NamedTuple):
    """What is paid for leaving a state, for taking an action in it, and after the assignments."""

    state: Term = constant(0)
    actions: Mapping[str, Term] = {}
    step: Term | None = None


@dataclass
class Network:
    scope: Scope  # Of conditions on states. A label's name is in double quotes.
    variables: list[Variable]
    transients: int = 0  # So many of the last variables are reset after each step.
    moves: list[Move] = field(default_factory=list)
    restrictions: list[Term] = field(default_factory=list)  # On the initial states.
    columns: list[tuple[str, Term]] = field(default_factory=list)  # What a state's name shows.
    observables: list[tuple[str, Term]] | None = None  # What the agent sees, in a POMDP.
    labels: list[str] = field(default_factory=list)
    rewards: list[tuple[str, Callable[[], Reward]]] = field(default_factory=list)
    first_fastest: bool = False  # The order in which synchronised edges are combined.

    def destination(
        self, probability: Term, assignments: Sequence[Assignment], scope: Scope
    ) -> Destination:
        levels = {assignment.level for assignment in assignments}
        writes = {
            level: self._writes([a for a in assignments if a.level == level], scope)
            for level in levels
        }
        return Destination(probability, writes)

    def _writes(self, assignments: list[Assignment], scope: Scope) -> Callable[[State], Any]:
        terms = [[rational(tree, scope) for tree in (a.value, *a.indices)] for a in assignments]

        def at(state: State) -> list[tuple[tuple[Any, ...], Any]]:
            return [
                (
                    (a.slot, *[index.at(state) for index in indices]),
                    self.variables[a.slot].checked(value.at(state), a.value),
                )
                for a, (value, *indices) in zip(assignments, terms, strict=True)
            ]

        return remembered(derived(at, *[term for some in terms for term in some])).at


def rational(tree: Tree, scope: Scope) -> Term:
    """A probability, a reward or an assigned value, none of which may be irrational."""
    term = scope.term(tree)

    def at(state: State) -> Any:
        if type(value := term.at(state)) is arb:
            raise Undefined(
                f"{shown(tree)} is not known to be rational; write it as a decimal or a fraction"
            )
        return plain(value)

    return remembered(derived(at, term))


def enabled(edges: Sequence[Edge]) -> Callable[[State], list[Edge]]:
    """A function that lists the edges whose guards hold.

    Most guards test one variable, such as a location, so its value narrows the search.
    """
    tested = Counter(position for edge in edges for position in edge.guard.requires)
    pivot = max(tested, key=tested.__getitem__, default=-1)
    guards = [(remembered(edge.guard).at, edge) for edge in edges]

    @functools.cache
    def candidates(value: Any) -> list[tuple[Callable[[State], Any], Edge]]:
        return [(g, e) for g, e in guards if e.guard.requires.get(pivot, value) == value]

    def at(state: State) -> list[Edge]:
        some = candidates(state[pivot]) if tested else guards
        return [edge for guard, edge in some if guard(state)]

    return remembered(derived(at, *[edge.guard for edge in edges])).at


def define_constants(
    scope: Scope, declared: Iterable[tuple[Variable, Tree | None]], settings: str
) -> None:
    """Give each constant its definition, or its value in ``settings``, such as ``"N=3,p=0.5"``."""
    definitions = {variable.name: (variable, tree) for variable, tree in declared}
    undefined = [name for name, (_, tree) in definitions.items() if tree is None]
    for setting in filter(str.strip, settings.split(",")):
        name, _, text = (part.strip() for part in setting.partition("="))
        if name not in undefined:
            known = choices(name, undefined)
            raise BPDError(f"--constants: {quoted(name)} is not an undefined constant{known}")
        undefined.remove(name)
        truth = {"true": True, "false": False}.get(text)
        value = to_flint(exact(text, f"--constants {name}")) if truth is None else truth
        definitions[name] = definitions[name][0], value

    def term(variable: Variable, tree: Tree | None) -> Term:
        if tree is None:
            example = ",".join(f"{name}=..." for name in undefined)
            raise InvalidMDP(f"the model has undefined constants; give --constants {example}")
        return constant(variable.checked(scope.value(tree), tree))

    for name, definition in definitions.items():
        scope.names[name] = functools.partial(term, *definition)


def check_type(kind: str) -> None:
    """Refuse a model whose type, as its file names it, has no policies to count."""
    if kind.upper() not in ("MDP", "POMDP"):
        raise InvalidMDP(
            f"the model's type is {kind.upper()}, and only an MDP or a POMDP can be read"
        )
