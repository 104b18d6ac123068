"""Tables in Markdown and LaTeX, with every cell escaped."""

import re
import textwrap
import unicodedata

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
_LONG_TEXT = 28  # characters, above which a LaTeX column wraps
_PAGE = 95  # characters across a page in a small font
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
    longest_word = [max(map(len, str(name).split() or [""])) for name in cells.columns]
    longest = [max([word, *column.astype(str).str.len()]) for word, (_, column) in zip(longest_word, cells.items())]
    wraps = [width > _LONG_TEXT for width in longest]
    room = max(_PAGE - sum(w + 2 for w, wrap in zip(longest, wraps) if not wrap), 15 * sum(wraps)) / max(sum(wraps), 1)
    columns = [
        f"p{{{min(room - 2, width) / _PAGE:.2f}\\linewidth}}" if wrap else "lr"[numeric]
        for wrap, width, numeric in zip(wraps, longest, numeric_columns(cells))
    ]
    header = [_stacked(str(name), width, column[0]) for name, width, column in zip(cells.columns, longest, columns)]
    rows = "".join(" & ".join(map(latex_text, row)) + " \\\\\n" for row in cells.to_numpy())
    return (
        "% Needs \\usepackage[T1]{fontenc} and \\usepackage{booktabs,longtable}.\n"
        f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{4pt}}\\setlength{{\\LTcapwidth}}{{\\linewidth}}\n"
        f"\\begin{{longtable}}{{{''.join(columns)}}}\n"
        f"\\caption{{{latex_text(title)}. {latex_text(caption)}}} \\\\\n"
        f"\\toprule\n{' & '.join(header)} \\\\\n\\midrule\n\\endfirsthead\n"
        f"\\toprule\n{' & '.join(header)} \\\\\n\\midrule\n\\endhead\n{rows}\\bottomrule\n\\end{{longtable}}}}\n"
    )


def _stacked(name: str, width: int, alignment: str) -> str:
    lines = r" \\ ".join(map(latex_text, textwrap.wrap(name, max(width, 1), break_long_words=False)))
    return f"\\shortstack[{'r' if alignment == 'r' else 'l'}]{{{lines}}}"
