"""The reachable states of a network, breadth first, with choices in the order that Storm uses."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from bpd_exact.runtime.errors import InvalidMDP
from bpd_exact.runtime.limits import check_size
from bpd_exact.sources.storm.arithmetic import Undefined, element
from bpd_exact.sources.storm.expressions import State, derived, remembered
from bpd_exact.sources.storm.network import Destination, Edge, Network, Reward, Variable


class ExploredChoice(NamedTuple):
    """Numbers are text, such as ``"1/3"``. The state's reward and the choice's own are apart."""

    label: str
    rewards: tuple[str, ...]
    outcomes: list[tuple[int, str]]


class Explored(NamedTuple):
    states: list[State]
    choices: list[list[ExploredChoice]]
    deadlocks: list[int]


def initial_states(network: Network) -> list[State]:
    required = {s: v for term in network.restrictions for s, v in term.requires.items()}
    domains = [_domain(v, required.get(s)) for s, v in enumerate(network.variables)]
    tests: list[list[Any]] = [[] for _ in range(len(domains) + 1)]
    for term in network.restrictions:  # Each is tried as soon as all that it reads is set.
        tests[max(term.reads, default=-1) + 1].append(term.at)

    def completions(begun: State) -> Iterator[State]:
        if all(test(begun) for test in tests[len(begun)]):
            if len(begun) == len(domains):
                yield begun
            else:
                for value in domains[len(begun)]:
                    yield from completions((*begun, value))

    found = []
    for state in completions(()):
        found.append(state)
        check_size(states=len(found))
    if not found:
        raise InvalidMDP("no state within the variables' ranges meets the initial condition")
    return found


def _domain(variable: Variable, required: Any) -> Sequence[Any]:
    if variable.initial is not None:
        return variable.initial
    if variable.kind == "bool":
        return [False, True]
    if required is not None:
        return [variable.checked(required, required, "the initial value")]
    if variable.kind != "int" or variable.low is None or variable.high is None:
        raise InvalidMDP(f"{variable.name} needs an initial value, or a range of integers")
    return range(variable.low, variable.high + 1)


def explore(network: Network, initial: list[State], reward: Reward) -> Explored:
    """A deadlocked state gets a loop, which pays only the reward for leaving that state."""
    states, number = list(initial), {state: s for s, state in enumerate(initial)}
    explored, transitions = Explored(states, [], []), 0
    kept = len(network.variables) - network.transients
    reset = initial[0][kept:]

    def choice(state: State, label: str, edges: Sequence[Edge], paid: str) -> ExploredChoice:
        row: dict[int, Any] = {}
        steps = []
        for probability, after in _outcomes(network, state, edges):
            if reward.step:
                steps.append((probability, reward.step.at(after)))
            target = number.setdefault(successor := after[:kept] + reset, len(states))
            if target == len(states):
                states.append(successor)
            row[target] = row[target] + probability if target in row else probability
        if label in reward.actions:
            own = reward.actions[label].at(state)
        elif len({amount for _, amount in steps}) == 1:  # Even if probabilities need a repair.
            own = steps[0][1]
        else:
            own = sum(probability * amount for probability, amount in steps)
        return ExploredChoice(label, (paid, str(own)), [(t, str(row[t])) for t in sorted(row)])

    for s, state in enumerate(states):
        try:
            paid = str(reward.state.at(state))
            choices = [choice(state, *firing, paid) for firing in _firings(network, state)]
        except Undefined as error:
            raise InvalidMDP(f"in state {names(network, [state])[0][0]!r}, {error}") from None
        if not choices:
            explored.deadlocks.append(s)
        explored.choices.append(choices or [ExploredChoice("", (paid,), [(s, "1")])])
        transitions += sum([len(some.outcomes) for some in choices])
        check_size(states=len(states), transitions=transitions)
    return explored


def _firings(network: Network, state: State) -> Iterator[tuple[str, Sequence[Edge]]]:
    for action, parts in network.moves:
        ready = []
        for part in parts:
            if not (edges := part(state)):
                break
            ready.append(edges)
        else:
            for together in itertools.product(*ready[:: -1 if network.first_fastest else 1]):
                yield together[0].action if action is None else action, together


def _outcomes(network: Network, state: State, edges: Sequence[Edge]) -> Iterator[tuple[Any, State]]:
    parts = [edge.outcomes(state) for edge in edges]
    joint = parts[0]
    for part in parts[1:]:
        joint = [(p * q, some + more) for p, some in joint for q, more in part]
    if len(parts) > 1:
        sums = [sum([p for p, _ in part]) for part in parts]
        if max(sums) > 1 and math.prod(sums) == 1:  # Any other wrong sum shows in the model.
            raise Undefined(f"the probabilities of [{edges[0].action}] sum to {max(sums)}, not 1")
    for probability, destinations in joint:
        yield probability, _after(network, state, destinations)


def _after(network: Network, state: State, destinations: Sequence[Destination]) -> State:
    for level in sorted({level for some in destinations for level in some.writes}):
        values, written = list(state), dict[State, Any]()
        for place, value in [
            write for d in destinations if level in d.writes for write in d.writes[level](state)
        ]:
            s = place[0]
            if written.setdefault(place, value) != value:
                name = network.variables[s].name
                raise Undefined(f"{name} is given both {written[place]} and {value} at once")
            if len(place) > 1:
                value = _replaced(values[s], place[1:], value, network.variables[s].name)
            values[s] = value
        state = tuple(values)
    return state


def _replaced(array: State, indices: Sequence[Any], value: Any, name: str) -> State:
    index, *rest = indices
    try:
        old = element(array, index)
    except ArithmeticError as error:
        raise Undefined(f"an assignment to {name} {error}") from None
    return (
        *array[:index],
        _replaced(old, rest, value, name) if rest else value,
        *array[index + 1 :],
    )


def names(network: Network, states: Sequence[State]) -> tuple[list[str], list[str]]:
    """Names such as ``open,!done,x=1``; and the former ones, where a true Boolean was blank."""

    def column(name: str, term: Any, former: bool) -> Any:
        name = re.sub(r"[][\s]", "", name).replace("&", ",")
        return remembered(derived(lambda state: _part(name, term.at(state), former), term)).at

    def named(former: bool) -> list[str]:
        columns = [column(name, term, former) for name, term in network.columns]
        return [",".join([at(state) for at in columns]) for state in states]

    return named(False), named(True)


def observations(network: Network, states: Sequence[State]) -> list[str]:
    """Names such as ``{wall,x=1}``. The braces keep them apart from those of states."""
    if (seen := network.observables) is None:
        return []
    parts = ([_part(name, term.at(state), False) for name, term in seen] for state in states)
    return ["{" + ",".join(some) + "}" for some in parts]


def _part(name: str, value: Any, former: bool) -> str:
    if isinstance(value, tuple):
        return ",".join(_part(f"{name}_at_{i}", some, former) for i, some in enumerate(value))
    if isinstance(value, bool):
        return ("" if former else name) if value else f"!{name}"
    return f"{name}={value}"
