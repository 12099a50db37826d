"""Write out the modules that a PRISM file defines by renaming.

PRISM expands the formulas of the base module, and then replaces names wherever they stand, those of
functions too. Storm passes over some renamings in silence, so it is given none. Nor is it given
a formula in the declaration of a variable, where it takes only constants.
"""

import re
from collections.abc import Iterator, Mapping

from bpd_exact.sources.storm.prism_tokens import Misplaced, Token, added

_NAME = r"[A-Za-z_]\w*"
_RENAMING = re.compile(rf"= {_NAME} \[ {_NAME} = {_NAME} (, {_NAME} = {_NAME} )*\]")
_KEYWORDS = {"true", "false", "bool", "int", "clock", "init", "func"}


def renamed_modules(tokens: list[Token]) -> set[str]:
    """The names of the modules that are defined by renaming."""
    modules = _spans(tokens, "module", "endmodule")
    return {tokens[i].text for i, _ in modules if tokens[i + 1].text == "="}


def without_renamings(tokens: list[Token]) -> list[Token]:
    """The same program, in which every module has commands of its own."""
    formulas = {tokens[i].text: tokens[i + 2 : end] for i, end in _spans(tokens, "formula", ";")}
    tokens = list(_with_plain_declarations(tokens, formulas))
    modules = _spans(tokens, "module", "endmodule")
    bodies = {tokens[i].text: tokens[i + 1 : end] for i, end in modules}
    result: list[Token] = []
    copied = 0
    for i, end in modules:
        if tokens[i + 1].text != "=":
            continue
        renaming = _renaming(tokens[i + 1 : end], formulas)
        base = tokens[i + 2]
        body = bodies.get(base.text)
        if body is None or (body and body[0].text == "="):
            raise Misplaced(base, f"there is no module {base.text} with commands to rename")
        _refuse_shared_variables(body, renaming, base)
        body = [renaming.get(token.text, token) for token in _expanded(body, formulas)]
        bodies[tokens[i].text] = body
        result += [*tokens[copied : i + 1], *body]
        copied = end
    return [*result, *tokens[copied:]]


def _with_plain_declarations(
    tokens: list[Token], formulas: Mapping[str, list[Token]]
) -> Iterator[Token]:
    """Expand the formulas in the range and the initial value of each variable."""
    declaring = False
    for i, token in enumerate(tokens):
        if token.text in ("[", "bool", "int") and tokens[i - 1].text == ":":
            declaring = True
        elif token.text == ";":
            declaring = False
        yield from _expanded([token], formulas) if declaring else [token]


def _spans(tokens: list[Token], opener: str, closer: str) -> list[tuple[int, int]]:
    """For each definition of one kind, the positions of its name and of its closer."""
    spans, name = [], None
    for i, token in enumerate(tokens):
        if token.text == opener:
            name = i + 1
        elif token.text == closer and name is not None and name < i:
            spans.append((name, i))
            name = None
    return spans


def _renaming(tokens: list[Token], formulas: Mapping[str, list[Token]]) -> dict[str, Token]:
    """The new name for each old one in ``= base [ old = new , ... ]``."""
    if not _RENAMING.fullmatch(" ".join(token.text for token in tokens)):
        raise Misplaced(tokens[0], "expecting a renaming, as in module b = a [x=y] endmodule")
    renaming: dict[str, Token] = {}
    for old, new in zip(tokens[3::4], tokens[5::4], strict=True):
        if old.text in renaming:
            raise Misplaced(old, f"{old.text} is renamed twice")
        if old.text in formulas:
            raise Misplaced(
                old,
                f"the formula {old.text} cannot be renamed, as formulas are expanded first; "
                "rename the variables and constants in it",
            )
        if _KEYWORDS & {old.text, new.text}:
            raise Misplaced(old, f"the renaming {old.text}={new.text} names a keyword")
        renaming[old.text] = new
    return renaming


def _refuse_shared_variables(body: list[Token], renaming: Mapping[str, Token], base: Token) -> None:
    text = " ".join(token.text for token in body)
    for variable in re.findall(r"(\w+) : (?:\[|bool\b|int\b)", text):
        if variable not in renaming:
            raise Misplaced(base, f"the variable {variable} of {base.text} must be renamed")


def _expanded(
    tokens: list[Token], formulas: Mapping[str, list[Token]], within: tuple[str, ...] = ()
) -> Iterator[Token]:
    """The tokens with each formula replaced by its definition."""
    for i, token in enumerate(tokens):
        action = i > 0 and [some.text for some in tokens[i - 1 : i + 2 : 2]] == ["[", "]"]
        if token.text not in formulas or action:
            yield token
        elif token.text in within:
            raise Misplaced(token, f"the formula {token.text} is defined by itself")
        else:
            yield from added("(", token)
            yield from _expanded(formulas[token.text], formulas, (*within, token.text))
            yield from added(")", token)
