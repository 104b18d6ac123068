"""Whatever a name holds, it is shown as text. .ci/latex compiles the LaTeX."""

import re
from html import unescape

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from dynrisk.study import markup

NAMES = [
    "<script>alert(1)</script>",
    "a | b \\| c",
    "[x](y) ![x](y) <y:z>",
    "*a* _b_ `c` ~~d~~ &amp; # e",
    r"\input{x} $a^b_c$ 50% & } ~ \\",
]


@pytest.mark.parametrize("name", NAMES)
def test_rendered_markdown_shows_each_name_as_it_is(name):
    text = markup.markdown(pd.DataFrame({name: [name], "n": ["1"]}), name, name)
    page = MarkdownIt().enable(["table", "strikethrough"]).render(text)
    assert set(re.findall(r"<(\w+)", page)) == {"p", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert [unescape(cell) for cell in re.findall(r"<t[hd] [^>]*>(.*)</t", page)] == [name, "n", name, "1"]


@pytest.mark.parametrize("name", NAMES)
def test_latex_keeps_no_special_character_of_a_name(name):
    rest = re.sub(r"\\text\w+\{\}|\\[&%$#_{}]|\{[\[\]*]\}", "", markup.latex_text(name))
    assert not set(rest) & set("\\{}$&%#_^~<>|[]*")


def test_a_line_break_does_not_end_a_row():
    cells = pd.DataFrame({"name": ["a\nb\r\x1b\u2028c"]})
    assert markup.markdown(cells, "T", "C").endswith("| a b c |\n")
    assert "\na b c \\\\\n" in markup.latex(cells, "T", "C")


def test_latex_keeps_the_letters_it_has_and_names_the_others():
    assert markup.latex_text("Łódź ≥ \N{GREEK SMALL LETTER BETA}") == r"Łódź $\ge$ (greek small letter beta)"


def test_latex_joins_no_pair_of_signs():
    assert markup.latex_text("a--b ?` -1") == "a-{}-b ?{}` -1"


def test_only_columns_of_numbers_align_on_the_right():
    cells = pd.DataFrame({"limits": ["-0.7 (-1.0, 0.2)", ""], "p": ["<0.001", "0.2"], "model": ["M1", "2"]})
    assert markup.numeric_columns(cells) == [True, True, False]
