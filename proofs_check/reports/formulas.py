"""Typeset the plain-text mathematics of a claim's wording. It is never applied to users' names."""

import html
import re
from collections.abc import Callable, Iterable

from bpd_exact import escaped
from proofs_check.reports import mathematics

SYMBOLS = {"<=": "le", ">=": "ge", "+-": "pm", "~": "approx"} | {
    name: name for name in ("gamma", "delta", "epsilon", "eta", "kappa", "tau")
}
"""Each is both the name of an HTML entity and of a LaTeX command."""

TOKEN = re.compile(
    r"(\b(?:gamma|delta|epsilon|eta|kappa|tau)\b|[<>]=|\+-|~(?=-?\d))"
    r"|((?<=\b[A-Za-z])_|\^)(?:\(([^()]*)\)|(-?\w+))"
)


def latex(text: object) -> str:
    r"""A report must compile as it is, so letters that need a package become their code points.

    >>> print(latex("50% of é--中"))
    50\% of é-{}-[U+4E2D]
    """
    unusual = r"[^\0-\x7fÀ-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]"
    return escaped(re.sub(unusual, lambda c: f"[U+{ord(c[0]):04X}]", str(text)), "latex")


def html_formulas(text: object, names: Iterable[str] = ()) -> str:
    """``names`` are those of a model's states and actions, which the text may quote.

    >>> html_formulas("N_(i+1) >= gamma^2 <b>")
    'N<sub>i+1</sub> &ge; &gamma;<sup>2</sup> &lt;b&gt;'
    >>> html_formulas("V(s_1) >= 0", names=["s_1"])
    'V(s_1) &ge; 0'
    """
    scripts = {"_": "<sub>%s</sub>", "^": "<sup>%s</sup>"}
    return _typeset(str(text), names, html.escape, "&%s;", scripts)


def latex_formulas(text: object, names: Iterable[str] = ()) -> str:
    scripts = {"_": r"\textsubscript{%s}", "^": r"\textsuperscript{%s}"}
    return _typeset(str(text), names, latex, r"\(\%s\)", scripts)


def html_statement(text: str) -> str:
    """A claim's own words, in which dollar signs mark mathematics."""
    return mathematics.with_mathematics(text, html_formulas, mathematics.html_mathematics)


def latex_statement(text: str) -> str:
    return mathematics.with_mathematics(text, latex_formulas, mathematics.latex_mathematics)


def markdown(text: object) -> str:
    return escaped(text, "markdown")


def markdown_statement(text: str) -> str:
    return mathematics.with_mathematics(text, markdown, mathematics.markdown_mathematics)


def _typeset(
    text: str,
    names: Iterable[str],
    escape: Callable[[str], str],
    symbol: str,
    scripts: dict[str, str],
) -> str:
    quoted = {
        position
        for name in names
        if TOKEN.search(name)
        for found in re.finditer(re.escape(name), text)
        for position in range(*found.span())
    }
    parts, done = [], 0
    for token in TOKEN.finditer(text):
        if token.start() in quoted:
            continue
        word, mark, bracketed, bare = token.groups()
        set_out = (
            symbol % SYMBOLS[word] if word else scripts[mark] % escape(bracketed or bare or "")
        )
        parts += [escape(text[done : token.start()]), set_out]
        done = token.end()
    return "".join(parts) + escape(text[done:])
