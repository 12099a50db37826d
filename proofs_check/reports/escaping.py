"""Users' names as plain text in Markdown and LaTeX. Markup marked ``|safe`` is left alone."""

import re

LATEX = {char: rf"\{char}" for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\symbol{34}}",
    "`": r"\textasciigrave{}",
}
LATEX_LETTERS = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝ"


def visible(value: object) -> str:
    """One line of text, with control characters spelled out."""
    return "".join(c if c.isprintable() else f"[U+{ord(c):04X}]" for c in str(value))


def markdown(value: object) -> str:
    r"""
    >>> print(markdown("<b>|*x*"))
    \<b\>\|\*x\*
    """
    if hasattr(value, "__html__"):
        return str(value)
    return re.sub(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", visible(value))


def latex(value: object) -> str:
    r"""Characters that pdfLaTeX cannot set without packages become their code points.

    >>> print(latex("50% of é--中"))
    50\% of é-{}-[U+4E2D]
    """
    if hasattr(value, "__html__"):
        return str(value)
    text = "".join(
        LATEX.get(c, c) if c.isascii() or c in LATEX_LETTERS else f"[U+{ord(c):04X}]"
        for c in visible(value)
    )
    return re.sub(r"([-',])(?=\1)", r"\1{}", text)
