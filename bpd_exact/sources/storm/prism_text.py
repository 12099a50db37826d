"""Respell a PRISM file, token by token, so that Storm parses it as the PRISM manual says.

- Each number becomes an undefined constant, and so does each constant, whose definition moves into
  a label. Storm then has nothing to evaluate, and the order of definitions is free.
- Each reward item and each observable of a POMDP becomes a label too, since stormpy shows labels
  and hides those.
- Parentheses give ``!``, ``<=>`` and ``=>`` the precedence that they have in PRISM.
- Renamed modules are written out, by ``prism_renaming``.
- Storm takes the start of a name for a keyword, as in ``const interval`` and ``-> trueShare :``.
  So every constant gets its type, and such a probability gets parentheses.

Storm gets one token a line, so the line of an error tells which of the user's tokens it is about.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bpd_exact.runtime.errors import InvalidMDP
from bpd_exact.sources.storm.network import check_type
from bpd_exact.sources.storm.prism_renaming import renamed_modules, without_renamings
from bpd_exact.sources.storm.prism_tokens import NUMBER, Misplaced, Token, added, tokens_of

OURS = "_bpd_"  # Begins every name that is added.

_FIRST_PLACE = re.compile(r"^(?:Parsing error at|Error in .*?, line) (\d+):(?:\d+:)? *")
_LATER_PLACE = re.compile(r"\([^()]*model\.prism, line (\d+)\)|\bat line '?(\d+)\b(?!, column)")
_OBSERVING = r'\bendobservables\b|\bobservable "'
_TYPES = {"mdp", "nondeterministic", "dtmc", "probabilistic", "ctmc", "stochastic"}
_TYPES |= {"ctmdp", "ma", "pomdp", "pta", "popta", "smg"}
_WORDS = {"const", "int", "double", "bool", "clock", "formula", "label", "global", "true", "false"}
_WORDS |= {"module", "endmodule", "rewards", "endrewards", "init", "endinit"}
_WORDS |= {"observable", "observables", "endobservables"}
_ENDS = {";", ",", ":", "?", "->", "..", "init", "endinit", "=>"}  # Of an operand of "=>".
_CLOSERS = {";", "endmodule", "endinit", "endobservables", "endplayer"}  # Of a statement.
_DEPTH = {"(": 1, "[": 1, ")": -1, "]": -1}


@dataclass
class Parsed:
    """Storm's program, and what the added names in it stand for."""

    program: Any = None
    spellings: dict[str, str] = field(default_factory=dict)
    rewards: list[tuple[str, dict[str, str | None]]] = field(default_factory=list)
    """Each reward structure's name, and the label and action (None for a state) of each item."""
    observables: dict[str, str] | None = None
    """In a POMDP, the label of each observable. One that is not a variable is in double quotes."""
    renamed: set[str] = field(default_factory=set)  # The modules that were written out.


def parse(text: str, folder: Path, condition: str | None = None) -> Parsed:
    """Parse a model. A ``condition`` on its states becomes the label ``OURS``."""
    import stormpy

    parsed, whole = Parsed(), f"{text}\n{condition or ''}"
    written = tokens_of(whole)
    model = [token for token in written if token.at < len(text)]
    kind = next((token for token in model if token.text in _TYPES), Token("mdp", -1))
    if kind.text in ("pta", "popta", "smg"):  # stormpy has no name for these.
        check_type(kind.text)
    parsed.renamed = renamed_modules(model)
    untyped = kind.at < 0 and re.search(_OBSERVING, " ".join(token.text for token in model))
    parsed.observables = {} if kind.text == "pomdp" or untyped else None

    def place(token: Token) -> str:
        before = whole[: token.at].split("\n")
        line = whole.split("\n")[len(before) - 1].strip()
        where = f"line {len(before)}, " * (token.at < len(text))
        return f"{where}column {len(before[-1]) + 1}, in {line[:200]!r}"

    def origin(line: re.Match[str]) -> str:
        return place(tokens[min(max(int(line[1] or line[2]), 1), len(tokens)) - 1])

    def symbol(token: Token, sort: str) -> Token:
        name = names.setdefault(token.text, f"{OURS}{len(names)}")
        if name not in parsed.spellings:
            parsed.spellings[name] = token.text
            head.extend(added(f"const {sort} {name} ;", token))
        return Token(name, token.at)

    names: dict[str, str] = {}
    head = added(f"{kind.text.replace('pomdp', 'mdp')} const int {OURS}zero ;", kind)
    try:
        plain = without_renamings([token for token in model if token != kind])
        body = list(_statements(plain, parsed))
        if condition is not None:
            asked = [symbol(t, "bool") if t.text[0] == '"' else t for t in written[len(model) :]]
            end = Token("", len(whole))
            body += added(f'label "{OURS}" =', end) + _grouped(asked) + added(";", end)
    except Misplaced as error:
        raise InvalidMDP(f"{place(error.args[0])}: {error.args[1]}") from None
    body = [
        symbol(t, "int" if t.text.isdigit() else "double") if re.fullmatch(NUMBER, t.text) else t
        for t in body
    ]
    tokens = head + body
    (folder / "model.prism").write_text("\n".join(token.text for token in tokens), "utf-8")
    try:
        program = stormpy.parse_prism_program(
            folder / "model.prism", prism_compatibility=True, simplify=False
        )
        parsed.program = program.substitute_formulas()
    except RuntimeError as error:
        message = re.sub(r"^\w+Exception: |, here:[\s\S]*", "", str(error))
        message = re.sub(rf"{OURS}\w+", lambda m: parsed.spellings.get(m[0], "..."), message)
        message = message.replace(f"error in {folder / 'model.prism'}:", "error:")
        message = _FIRST_PLACE.sub(lambda m: f"Parsing error at {origin(m)}: ", message)
        message = _LATER_PLACE.sub(lambda m: f"at {origin(m)}", message)
        if unknown := _undeclared(written):
            message = (
                f"{unknown.text} is not declared, at {place(unknown)}. Storm reports: {message}"
            )
        raise InvalidMDP(message if unknown else f"Storm reports: {message}") from None
    return parsed


def _undeclared(tokens: list[Token]) -> Token | None:
    """A name that is used like a variable but never declared, which Storm does not point out."""
    text = " ".join(token.text for token in tokens)
    declared = re.findall(r"\b(?:const|int|double|bool|formula|module) (?=(\w+))", text)
    declared += re.findall(r"(\w+) : (?:\[|bool|int|clock)", text)
    for renaming in re.findall(r"module \w+ = \w+ \[[^]]*", text):
        declared += renaming.split()
    known = {*declared, *_TYPES, *_WORDS}
    for before, token, after in zip(tokens, tokens[1:], [*tokens[2:], None], strict=False):
        following = after.text if after else ""
        action = (before.text, following) == ("[", "]")
        if (
            token.text.isidentifier()
            and token.text not in known
            and following != "("
            and not action
        ):
            return token
    return None


def _statements(tokens: list[Token], parsed: Parsed) -> Iterator[Token]:
    i, rewarding = 0, False
    while i < len(tokens):
        first = tokens[i]
        if first.text == "system":
            raise Misplaced(first, "system is not supported; rename actions in the modules instead")
        if first.text == ("endrewards" if rewarding else "rewards"):
            rewarding, i = not rewarding, i + 1
            if rewarding:
                named = i < len(tokens) and tokens[i].text.startswith('"')
                parsed.rewards.append((tokens[i].text.strip('"') if named else "", {}))
                i += named
            continue
        end = i
        while end < len(tokens) - 1 and tokens[end].text not in _CLOSERS:
            end += 1
        statement, i = tokens[i : end + 1], end + 1
        if rewarding:
            yield from _reward_item(statement, parsed.rewards[-1][1])
        elif first.text in ("observable", "observables") and parsed.observables is not None:
            yield from _observables(statement, parsed.observables)
        elif first.text in ("const", "formula", "label", "observable"):
            yield from _definition(statement)
        else:
            yield from _grouped(statement)
    if rewarding:
        raise Misplaced(tokens[-1], "expecting endrewards")


def _definition(tokens: list[Token]) -> list[Token]:
    texts = [token.text for token in tokens[:3]]
    if texts[0] == "const" and texts[2:] in (["="], [";"]):
        tokens = [tokens[0], *added("int", tokens[0]), *tokens[1:]]
    equals = next((i for i, token in enumerate(tokens) if token.text == "="), None)
    if equals is None:
        return tokens
    head, sign, body, end = tokens[:equals], tokens[equals], tokens[equals + 1 : -1], tokens[-1]
    if head[0].text != "const":
        return [*head, sign, *_grouped([*body, end])]
    name = head[-1].text
    opening = added(f'; label "{OURS}const_{name}" = (', sign)
    return [*head, *opening, *_grouped(body), *added(f") = {name}", sign), end]


def _observables(tokens: list[Token], labels: dict[str, str]) -> Iterator[Token]:
    """Each observable becomes a label that compares it with itself, whatever its type."""
    text = " ".join(token.text for token in tokens)
    if re.fullmatch(r"observables (\w+ (, \w+ )*)?endobservables", text):
        found = [(token, [token]) for token in tokens[1:-1:2]]
    elif re.fullmatch(r'observable "\w+" = .+ ;', text):
        found = [(tokens[1], _grouped(tokens[3:-1]))]
    else:
        forms = 'observables x, y endobservables, or observable "name" = expression;'
        raise Misplaced(tokens[0], f"expecting {forms}")
    for name, body in found:
        if labels.setdefault(name.text, label := f"{OURS}observable_{name.at}") != label:
            raise Misplaced(name, f"the observable {name.text} is given twice")
        yield from [*added(f'label "{label}" = (', name), *body, *added(") = (", name), *body]
        yield from added(") ;", name)


def _reward_item(tokens: list[Token], items: dict[str, str | None]) -> list[Token]:
    """``guard : value;`` becomes a label that compares ``guard ? value : 0`` with a number."""
    first, end, action = tokens[0], tokens[-1], None
    texts = [token.text for token in tokens]
    if texts[0] == "[" and "]" in texts[1:3]:
        close = texts.index("]")
        action, tokens = "".join(texts[1:close]), tokens[close + 1 :]
    waiting = 0  # Conditionals whose colon is still to come.
    for i, token in enumerate(tokens):
        waiting += (token.text == "?") - (token.text == ":")
        if waiting < 0:
            items[label := f"{OURS}reward_{first.at}"] = action
            return [
                *added(f'label "{label}" = ( (', first),
                *_grouped(tokens[:i]),
                *added(") ? (", token),
                *_grouped(tokens[i + 1 : -1]),
                *added(f") : {OURS}zero ) > 0", end),
                end,
            ]
    raise Misplaced(first, "expecting a reward item, such as [action] guard : reward;")


def _grouped(tokens: list[Token]) -> list[Token]:
    """Put operands in parentheses where Storm would take less, or more, than PRISM does."""
    tokens, i = list(tokens), 0

    def wrap(first: int, end: int) -> None:
        tokens[first:end] = [*added("(", here), *tokens[first:end], *added(")", here)]

    while i < len(tokens):
        here, following = tokens[i], [token.text for token in tokens[i + 1 : i + 4]]
        if here.text == "!":
            wrap(i + 1, _operand_end(tokens, i, 1, {*_ENDS, "<=>", "|", "&"}))
        elif here.text == "=>":
            end = _operand_end(tokens, i, 1, _ENDS)
            if end < len(tokens) and tokens[end].text == "=>":
                raise Misplaced(here, "tools differ on a => b => c; write a => (b => c)")
            wrap(i + 1, end)
        elif here.text == "<=>":
            wrap(i + 1, _operand_end(tokens, i, 1, {*_ENDS, "<=>"}))
            tokens[i] = Token("=", here.at)
            wrap(_operand_end(tokens, i, -1, _ENDS) + 1, i)
            i += 2
        elif here.text in ("->", "+") and following[:1] == ["["]:
            raise Misplaced(here, "intervals of probabilities are not supported")
        elif here.text in ("->", "+") and re.match(r"true\w", "".join(following[:1])):
            wrap(i + 1, i + 2)
        elif here.text == "func" and following[::2] == ["(", ","]:
            tokens[i : i + 4] = tokens[i + 2], tokens[i + 1]
        elif here.text == "+" and i and tokens[i - 1].text in {*_ENDS, *"(=<>*/", "<=", ">="}:
            del tokens[i]  # Storm takes a plus sign only as part of a number.
            continue
        i += 1
    return tokens


def _operand_end(tokens: list[Token], i: int, step: int, ends: Collection[str]) -> int:
    """The first token, going from ``i`` by ``step``, that is outside the operand there."""
    depth = 0
    while 0 <= (i := i + step) < len(tokens):
        text = tokens[i].text
        assigns = text == "=" and tokens[i - 1].text == "'"
        if not depth and (text in ends or assigns or text == "]"):
            break
        if (depth := depth + step * _DEPTH.get(text, 0)) < 0:
            break
    return i
