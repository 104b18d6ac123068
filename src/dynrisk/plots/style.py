"""What all figures share: legible in print, and to the colour-blind."""

import functools
import textwrap
from collections.abc import Callable
from typing import Any, ParamSpec

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

# Okabe and Ito's palette. Series differ by line or marker as well, so that they survive a grey printer.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
LINES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (1, 3)))
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GREY = "#666666"
WIDTH = 7.0  # inches: a full page of text

_SETTINGS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "figure.constrained_layout.use": True,
    "figure.labelsize": 9,
    "figure.titlesize": 10,
    "font.size": 8.5,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
}

_Arguments = ParamSpec("_Arguments")


def styled(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, Figure]:
    """Draw in the project's style, and leave the user's own settings alone."""

    @functools.wraps(draw)
    def in_style(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Figure:
        with mpl.rc_context(_SETTINGS):
            return draw(*args, **kwargs)

    return in_style


def panels(rows: int, columns: int, height: float = 2.4, **options: Any) -> tuple[Figure, Any]:
    """A page-wide figure and its axes, always as a 2-D array. `height` is that of one row."""
    figure = Figure(figsize=(WIDTH, 0.5 + rows * height))
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def series(i: int, marker: bool = False) -> dict[str, Any]:
    """The colour and line, and perhaps the marker, of the i-th series."""
    i %= len(COLOURS)
    return {"color": COLOURS[i], "linestyle": LINES[i], **({"marker": MARKERS[i]} if marker else {})}


def plain(text: object) -> str:
    """A user's text, which matplotlib must neither read as mathematics nor drop from a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def wrapped(name: object) -> str:
    """A name as `plain` text, broken into lines short enough for a panel."""
    return plain(textwrap.fill(str(name), 22))


def shared_legend(figure: Figure, columns: int = 4) -> None:
    """One legend under the figure, with each label of its axes once."""
    entries = {label: h for axes in figure.axes for h, label in zip(*axes.get_legend_handles_labels())}
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=min(columns, max(len(entries), 1)))
