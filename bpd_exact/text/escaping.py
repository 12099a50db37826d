"""Users' words stay plain text: one escaper for each format."""

import html
import re
from typing import Literal

from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.messages import visible
from bpd_exact.sources.cells import name_cell

# pdfLaTeX stops at these unless they are written as mathematics.
_SYMBOLS = """αalpha βbeta γgamma δdelta εvarepsilon ηeta θtheta κkappa λlambda μmu πpi ρrho σsigma
    τtau φphi ωomega ΔDelta ΣSigma ≤leq ≥geq ≈approx ∞infty"""  # noqa: RUF001
_LATEX = str.maketrans(
    {symbol[0]: f"$\\{symbol[1:]}$" for symbol in _SYMBOLS.split()}
    | {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\symbol{34}}",
    }
)


def escaped(
    text: object, form: Literal["plain", "csv", "html", "latex", "markdown", "plot"] = "plain"
) -> str:
    r"""What to write so that ``text`` shows as it is, with any control characters spelled out.

    >>> print(escaped("a\n"), escaped("50% é--", "latex"), escaped("<b>|*x*", "markdown"))
    a[U+000A] 50\% é-{}- \<b\>\|\*x\*
    """
    line = visible(text)
    match form:
        case "plain":
            return line
        case "csv":  # Programs read it, so every character is kept.
            return line and name_cell(str(text))
        case "html":  # Notebooks typeset whatever stands between two dollars within one element.
            return html.escape(line).replace("$", "<span>$</span>")
        case "latex":  # Doubled marks are ligatures, and [ or * would join the row before.
            return re.sub(r"(?<=([-',]))(?=\1)|^(?=[\[*])", "{}", line.translate(_LATEX))
        case "markdown":
            return re.sub(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", line)
        case "plot":  # Matplotlib typesets between dollars, and hides a label that begins with _.
            lines = "\n".join(map(visible, str(text).split("\n")))
            lines = lines.replace("$", r"\$")
            return f" {lines}" if lines.startswith("_") else lines
    raise BPDError(f"there is no format {form!r}")
