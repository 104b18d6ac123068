"""Tables in Markdown and LaTeX, with every cell escaped."""

import re
import textwrap
import unicodedata

import numpy as np
import pandas as pd

_LATEX = {
    **{c: f"\\{c}" for c in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"},
    **{"≤": r"$\le$", "≥": r"$\ge$", "\N{MINUS SIGN}": "$-$"},
}
# What pdflatex sets as it is: the Latin letters of Europe bar a few, dashes and quotation marks.
_SETTABLE = re.compile(
    r"(?![\u0126\u0127\u0138\u013f\u0140\u0149\u0166\u0167])[ -\u017e\u2013\u2014\u2018\u2019\u201c\u201d]"
)
_PAGES = {"footnotesize": 95, "scriptsize": 110}  # characters across a page
_NARROWEST = 12  # characters, for a column of text that wraps
_NUMBER = re.compile(r"[-+<]?[\d.,]*\d.{0,24}|")


def one_line(text: object) -> str:
    """Text with no line breaks or control characters."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())


def markdown_text(text: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", one_line(text))


def latex_text(text: object) -> str:
    """Text that LaTeX shows as it is. Letters that pdflatex lacks are given by name."""
    letters = unicodedata.normalize("NFC", one_line(text))
    known = (c if _SETTABLE.match(c) or c in _LATEX else f"({unicodedata.name(c, '?').lower()})" for c in letters)
    escaped = "".join(_LATEX.get(c, c) for c in "".join(known))
    return re.sub(r"([-,`'!?])(?=\1|`)", r"\1{}", escaped)  # TeX would join these pairs into one sign


def numeric_columns(cells: pd.DataFrame) -> list[bool]:
    """Which columns to align on the right."""
    return [bool(column.astype(str).str.fullmatch(_NUMBER).all()) for _, column in cells.items()]


def markdown(cells: pd.DataFrame, title: str, caption: str) -> str:
    """A pipe table under its caption."""
    header, *rows = ([markdown_text(cell) for cell in row] for row in (cells.columns, *cells.to_numpy()))
    rule = ["---:" if numeric else ":---" for numeric in numeric_columns(cells)]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))
    return f"**{markdown_text(title)}.** {markdown_text(caption)}\n\n{lines}"


def latex(cells: pd.DataFrame, title: str, caption: str) -> str:
    """A `longtable` with `booktabs` rules, whose long columns wrap to fit the page."""
    numeric = numeric_columns(cells)
    natural, least = np.transpose(
        [_widths(str(name), column, whole) for (name, column), whole in zip(cells.items(), numeric)]
    )
    size = "footnotesize" if sum(least + 2) <= _PAGES["footnotesize"] else "scriptsize"
    room, wanted = max(_PAGES[size] - sum(least + 2), 0), natural - least
    widths = least + wanted * min(room / max(wanted.sum(), 1), 1)
    columns = [
        f"p{{{width / _PAGES[size]:.2f}\\linewidth}}" if width < whole else "lr"[right]
        for width, whole, right in zip(widths, natural, numeric)
    ]
    header = [_stacked(str(name), int(width), column[0]) for name, width, column in zip(cells.columns, widths, columns)]
    rows = "".join(" & ".join(map(latex_text, row)) + " \\\\\n" for row in cells.to_numpy())
    return (
        "% Needs \\usepackage[T1]{fontenc} and \\usepackage{booktabs,longtable}.\n"
        f"{{\\{size}\\setlength{{\\tabcolsep}}{{4pt}}\\setlength{{\\LTcapwidth}}{{\\linewidth}}\n"
        f"\\begin{{longtable}}{{{''.join(columns)}}}\n"
        f"\\caption{{{latex_text(title)}. {latex_text(caption)}}} \\\\\n"
        f"\\toprule\n{' & '.join(header)} \\\\\n\\midrule\n\\endfirsthead\n"
        f"\\toprule\n{' & '.join(header)} \\\\\n\\midrule\n\\endhead\n{rows}\\bottomrule\n\\end{{longtable}}}}\n"
    )


def _widths(name: str, column: pd.Series, numeric: bool) -> tuple[int, int]:
    """A column's width in characters, and the least that wrapping could make it. Headers always wrap, numbers never."""
    cells = [*map(str, column), *name.split()]
    natural, longest_word = (max(map(len, texts), default=1) for texts in (cells, " ".join(cells).split()))
    return natural, natural if numeric else min(natural, max(longest_word, _NARROWEST))


def _stacked(name: str, width: int, alignment: str) -> str:
    lines = r" \\ ".join(map(latex_text, textwrap.wrap(name, max(width, 1), break_long_words=False)))
    return f"\\shortstack[{'r' if alignment == 'r' else 'l'}]{{{lines}}}"
