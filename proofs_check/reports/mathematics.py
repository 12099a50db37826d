"""Mathematics between dollar signs, in the statement of a claim. It is never sought in names.

LaTeX gets it as it was written, since a claim is trusted code. HTML gets only escaped text and the
few tags that this module writes.
"""

import html
import re
import unicodedata
from collections import deque
from collections.abc import Callable

MATHEMATICS = re.compile(r"(?<!\\)(\$\$?)(?!\d[^$]*\s\$)((?:\\.|[^\\$])+)\1(?!\d)")
"""Prices are text: no digit follows the closing sign, and "$5 or $" is no formula."""

TOKEN = re.compile(r"\\[A-Za-z]+|\\.|.")

GREEK = {
    name: unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('MBD', 'MD')}")
    for case, names in [
        ("SMALL", "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi"),
        ("SMALL", "rho sigma tau upsilon phi chi psi omega"),
        ("CAPITAL", "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"),
    ]
    for name in names.split()
}
SIGNS = {
    "le": "≤",
    "ge": "≥",
    "ne": "≠",
    "approx": "≈",
    "sim": "\N{TILDE OPERATOR}",
    "in": "∈",
    "subseteq": "⊆",
    "to": "→",
    "Rightarrow": "⇒",
    "cdot": "·",
    "times": "\N{MULTIPLICATION SIGN}",
    "pm": "±",
    "infty": "∞",
    "sum": "∑",
    "prod": "∏",
    "forall": "∀",
    "exists": "∃",
    "nabla": "∇",
    "partial": "∂",
    "langle": "⟨",
    "rangle": "⟩",
    "ldots": "…",
    "Vert": "‖",
}
COMMANDS = {character: name for name, character in (GREEK | SIGNS).items()}
SYMBOLS = GREEK | SIGNS
SYMBOLS |= {name: name for name in ("max", "min", "sup", "inf", "log", "ln", "exp", "arg", "Pr")}
SYMBOLS |= {"leq": "≤", "geq": "≥", "neq": "≠", "dots": "…", "ast": "*", "star": "*"}
SYMBOLS |= {"varepsilon": GREEK["epsilon"], "varphi": GREEK["phi"], "prime": "'"}
SYMBOLS |= {sign: sign for sign in "{}%$&#_"}
SYMBOLS |= dict.fromkeys(["|", "lVert", "rVert"], "‖")
SYMBOLS |= dict.fromkeys(["mid", "vert", "lvert", "rvert"], "|")
SYMBOLS |= dict.fromkeys([" ", ",", ";", "quad"], " ")
SYMBOLS |= dict.fromkeys(["!", "left", "right", "big", "Big"], "")

LAYOUTS = {
    "^": "<sup>{}</sup>",
    "_": "<sub>{}</sub>",
    r"\sqrt": "√({})",
    r"\mathbf": "<b>{}</b>",
    r"\mathbb": "<b>{}</b>",
    r"\mathcal": "<i>{}</i>",
    r"\hat": "{}\N{COMBINING CIRCUMFLEX ACCENT}",
    r"\bar": "{}\N{COMBINING MACRON}",
    r"\tilde": "{}\N{COMBINING TILDE}",
}
LAYOUTS |= dict.fromkeys([r"\frac", r"\tfrac", r"\dfrac"], "(({})/({}))")
LAYOUTS |= dict.fromkeys([r"\text", r"\mathrm", r"\operatorname"], "{}")


def with_mathematics(
    text: str, prose: Callable[[str], str], mathematics: Callable[[str], str]
) -> str:
    """The text, with its prose and its mathematics each set by their own function."""
    parts, done = [], 0
    for found in MATHEMATICS.finditer(text):
        parts += [prose(text[done : found.start()].replace(r"\$", "$")), mathematics(found[0])]
        done = found.end()
    return "".join(parts) + prose(text[done:].replace(r"\$", "$"))


def latex_mathematics(formula: str) -> str:
    r"""The formula as written, but for characters that LaTeX would refuse or take for a comment.

    >>> print(latex_mathematics("$\N{GREEK SMALL LETTER PI}(s) ≤ 50%$"))
    $\pi (s) \le  50\%$
    """

    def spelled(found: re.Match[str]) -> str:
        if found[0] in COMMANDS:
            return f"\\{COMMANDS[found[0]]} "
        return r"\%" if found[0] == "%" else rf"\mbox{{[U+{ord(found[0]):04X}]}}"

    return re.sub(r"[^ -~]|(?<!\\)%", spelled, formula)


def markdown_mathematics(formula: str) -> str:
    """The formula as written, but with no tag or link for a viewer that knows no mathematics."""
    return formula.replace("<", r"\lt ").replace(">", r"\gt ").replace("](", "] (")


def html_mathematics(formula: str) -> str:
    r"""Common notation is typeset. A formula with any other command is shown as it was written.

    >>> html_mathematics(r"$V^{*}_t < \infty$")
    '<span class="math">V<sup>*</sup><sub>t</sub> &lt; ∞</span>'
    >>> html_mathematics(r"$\href{<x>}{y}$")
    '<code>$\\href{&lt;x&gt;}{y}$</code>'
    """
    tokens, parts = deque(TOKEN.findall(formula.strip("$"))), []
    try:
        while tokens:
            parts.append(_next_item(tokens))
    except LookupError:  # An unknown command, or a missing brace or argument.
        return f"<code>{html.escape(formula)}</code>"
    return f'<span class="math">{"".join(parts)}</span>'


def _next_item(tokens: deque[str]) -> str:
    """Take a character, a group in braces, or a command with its arguments, and give its HTML."""
    token = tokens.popleft()
    if token == "{":
        parts = []
        while tokens[0] != "}":
            parts.append(_next_item(tokens))
        tokens.popleft()
        return "".join(parts)
    if token in LAYOUTS:
        arguments = []
        for _ in range(LAYOUTS[token].count("{}")):
            while tokens[0] == " ":
                tokens.popleft()
            arguments.append(_next_item(tokens))
        return LAYOUTS[token].format(*arguments)
    return html.escape(SYMBOLS[token[1:]] if token.startswith("\\") else token)
