"""A PRISM program, as Storm parsed it, as a network."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bpd_exact.numbers.rationals import exact, to_flint
from bpd_exact.runtime.errors import InvalidMDP
from bpd_exact.sources.storm.expressions import (
    AND,
    IMPLIES,
    OR,
    Scope,
    Term,
    Tree,
    conjuncts,
    derived,
    node,
    slot,
)
from bpd_exact.sources.storm.network import (
    Assignment,
    Edge,
    Move,
    Network,
    Reward,
    Variable,
    check_type,
    define_constants,
    enabled,
    rational,
)
from bpd_exact.sources.storm.prism_text import OURS, Parsed, parse

_OPERATORS = {"AND": AND, "OR": OR, "IMPLIES": IMPLIES, "NOT": "¬", "IFF": "=", "XOR": "≠"}
_OPERATORS |= {"EQUAL": "=", "NOT_EQUAL": "≠", "LESS": "<", "LESS_OR_EQUAL": "≤", "GREATER": ">"}
_OPERATORS |= {"GREATER_OR_EQUAL": "≥", "PLUS": "+", "MINUS": "-", "TIMES": "*", "DIVIDE": "/"}
_OPERATORS |= {"MODULO": "%", "POWER": "pow"}


def prism_network(text: str, constants: str, folder: Path) -> Network:
    parsed, scope = parse(text, folder), Scope()
    program, tree = parsed.program, functools.partial(_tree, parsed)
    check_type(program.model_type.name)
    if not program.modules:
        raise InvalidMDP("the file has no module")
    labels = {label.name: tree(label.expression) for label in program.labels}

    def declared(constant: Any) -> tuple[Variable, Tree | None]:
        definition = labels.get(f"{OURS}const_{constant.name}")
        return Variable(constant.name, _kind(constant)), definition and definition["args"][0]

    own = [constant for constant in program.constants if not constant.name.startswith(OURS)]
    define_constants(scope, map(declared, own), constants)
    network = _variables(parsed, scope)
    network.moves = _moves(parsed, network)
    network.labels = [name for name in labels if not name.startswith(OURS)]
    for name in network.labels:
        scope.names[f'"{name}"'] = functools.partial(scope.term, labels[name])
    if parsed.observables is not None:
        network.observables = []
        for name, label in parsed.observables.items():
            term = rational(labels[label]["args"][0], scope)
            network.observables.append((name.strip('"'), term))
            if name not in scope:  # A named observable serves as a label.
                scope.names[name] = term
                network.labels.append(name.strip('"'))
    actions = {command.action_name for module in program.modules for command in module.commands}
    for name, items in parsed.rewards:
        if unknown := set(items.values()) - actions - {None, ""}:
            raise InvalidMDP(f"a reward is for the action [{unknown.pop()}], which no command has")
        network.rewards.append((name, functools.partial(_reward, items, labels, scope)))
    return network


def condition(text: str, model: str, folder: Path) -> Tree:
    """Parse a condition on states, which may use whatever the PRISM text ``model`` declares."""
    parsed = parse(model, folder, text)
    return _tree(parsed, parsed.program.get_label_expression(OURS))


def _kind(declared: Any) -> str:
    variable = declared.expression_variable
    return (
        "bool" if variable.has_boolean_type() else "int" if variable.has_integer_type() else "real"
    )


def _variables(parsed: Parsed, scope: Scope) -> Network:
    program, tree = parsed.program, functools.partial(_tree, parsed)
    declared = [*program.global_boolean_variables, *program.global_integer_variables]
    for module in program.modules:
        declared += [*module.boolean_variables, *module.integer_variables]
    declared.sort(key=lambda some: (_kind(some), some.expression_variable.offset))
    network = Network(scope, [Variable(some.name, _kind(some)) for some in declared])
    network.columns = [(some.name, slot(s)) for s, some in enumerate(declared)]
    scope.names.update(network.columns)
    for variable, some in zip(network.variables, declared, strict=True):
        if variable.kind == "int" and not str(some).startswith(f"{some.name}: int"):
            ends = tree(some.lower_bound_expression), tree(some.upper_bound_expression)
            bound = Variable(f"the range of {some.name}", "int")
            variable.low, variable.high = (
                bound.checked(scope.value(e), e, "the end") for e in ends
            )
        if not program.has_initial_states_expression:
            variable.starting_at(tree(some.initial_value_expression), scope)
    if program.has_initial_states_expression:
        parts = conjuncts(tree(program.initial_states_expression))
        network.restrictions = [scope.term(part) for part in parts]
    return network


def _moves(parsed: Parsed, network: Network) -> list[Move]:
    """The commands that fire alone, then each action that several modules share."""
    scope, tree = network.scope, functools.partial(_tree, parsed)
    slots = {variable.name: s for s, variable in enumerate(network.variables)}

    def edge(command: Any) -> Edge:
        destinations = [
            network.destination(
                rational(tree(update.probability_expression), scope),
                [
                    Assignment(slots[a.variable.name], tree(a.expression))
                    for a in update.assignments
                ],
                scope,
            )
            for update in command.updates
        ]
        return Edge.of(
            command.action_name, scope.term(tree(command.guard_expression)), destinations
        )

    modules = [[edge(command) for command in module.commands] for module in parsed.program.modules]
    # Storm orders the actions that only renamed modules have last, and checkpoints depend on it.
    in_order = sorted(parsed.program.modules, key=lambda module: module.name in parsed.renamed)
    actions = dict.fromkeys(c.action_name for module in in_order for c in module.commands)
    shared = {}
    for action in filter(None, actions):
        own = ([e for e in module if e.action == action] for module in modules)
        parts = [edges for edges in own if edges]
        if len(parts) > 1:
            shared[action] = Move(None, [enabled(edges) for edges in parts])
    alone = ([e for e in module if e.action not in shared] for module in modules)
    return [*(Move(None, [enabled(edges)]) for edges in alone if edges), *shared.values()]


def _reward(items: Mapping[str, str | None], labels: Mapping[str, Tree], scope: Scope) -> Reward:
    def total(action: str | None) -> Term:
        terms = [rational(labels[i]["args"][0], scope) for i in items if items[i] == action]
        return derived(lambda state: sum([term.at(state) for term in terms]), *terms)

    return Reward(total(None), {a: total(a) for a in set(items.values()) if a is not None})


def _tree(parsed: Parsed, expression: Any) -> Tree:
    if expression.is_variable():
        name = expression.get_identifier()
        spelling = parsed.spellings.get(name, "0" if name == f"{OURS}zero" else name)
        number = spelling[0] in ".0123456789"
        return to_flint(exact(spelling, "a number")) if number else spelling
    if expression.is_literal():  # True, false, or a small number that Storm itself put in.
        if expression.has_boolean_type():
            return expression.evaluate_as_bool()
        return to_flint(exact(str(expression), "Storm"))
    op = _operator(expression)
    parts = [expression.get_operand(i) for i in range(expression.arity)]
    if op == "ite" and parts[1].is_function_application and _operator(parts[1]) == "%":
        return _tree(parsed, parts[1])  # Storm's expansion of mod, which makes mod(-3, 3) 3.
    trees = [_tree(parsed, part) for part in parts]
    return node(op, 0, *trees) if op == "-" and len(trees) == 1 else node(op, *trees)


def _operator(expression: Any) -> str:
    try:
        name: str = expression.operator.name
    except ValueError:  # stormpy has no name for log and the predicates.
        return str(expression).lstrip("(").partition("(")[0]
    return _OPERATORS.get(name, name.lower())
