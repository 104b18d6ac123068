"""What all figures share: the user's labels, and a look that is legible in print and to the colour-blind."""

import functools
import re
import textwrap
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter
from numpy.typing import ArrayLike

from dynrisk.errors import InputError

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

_labels: dict[str, str] = {}
_UNIT = re.compile(r" \([^()]*\)$")
_COLUMN = r"`[^`]+`|[^\W\d][\w.]*"
_ASSOCIATIONS = {"value": "value", "slope": "slope", "area": "area", "mean": "mean so far", "change": "change"}
_INVERSES: dict[str, Callable[[Any], Any]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda value: 10.0**value,
    "log1p": np.expm1,
    "sqrt": lambda value: np.maximum(value, 0) ** 2,
}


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
    """A name's `label` as `plain` text, broken into lines short enough for a panel."""
    return plain(textwrap.fill(label(name), 22))


def shared_legend(figure: Figure, columns: int = 4) -> None:
    """One legend under the figure, with each label of its axes once, in no more `columns` than fit."""
    entries = {label: h for axes in figure.axes for h, label in zip(*axes.get_legend_handles_labels())}
    widest = 0.55 + 0.065 * max(map(len, entries), default=0)  # inches, with the entry's symbol
    fitting = min(columns, len(entries), int(figure.get_figwidth() / widest))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=max(fitting, 1))


def set_labels(labels: Mapping[str, str]) -> ExitStack:
    """Say once what all figures call columns, causes and models.

    Parameters
    ----------
    labels
        The text for each name, with any unit last and in brackets. It replaces all earlier labels. A term of a
        formula is labelled from its columns, unless it has an entry of its own.

    Returns
    -------
    ExitStack
        Ignore it to keep the labels, or use it in a `with` statement to have the earlier ones back afterwards.

    Examples
    --------
    >>> with set_labels({"bili": "Bilirubin (mg/dl)", "year": "Time (years)"}):
    ...     print(label("bili"), label("slope(bili)"), label("ns(year, df=2)[1]"), sep="; ")
    Bilirubin (mg/dl); Bilirubin, slope; Time, spline 1
    """
    if not isinstance(labels, Mapping) or not all(isinstance(text, str) for text in (*labels, *labels.values())):
        raise InputError("labels are a dict of text by name, such as {'bili': 'Bilirubin (mg/dl)'}.")
    undo = ExitStack()
    undo.callback(set_labels, dict(_labels))
    chosen = dict(labels)
    _labels.clear()
    _labels.update(chosen)
    return undo


def label(name: object, default: str | None = None, unit: bool = True) -> str:
    """What readers see for a column, cause, model or term of a formula. `default` serves if it has no label."""
    text = str(name)
    if text in _labels:
        return _labels[text] if unit else _UNIT.sub("", _labels[text])
    if default is not None:
        return default
    if len(factors := re.split(r":(?![^(\[]*[)\]])(?=\S)", text)) > 1:
        return " \N{MULTIPLICATION SIGN} ".join(label(factor, unit=False) for factor in factors)
    if spline := re.fullmatch(rf"(?:ns|bs)\(({_COLUMN}).*\)(?:\[(\d+)\])?", text):
        return f"{label(spline[1], unit=False)}, spline {spline[2] or ''}".strip()
    if (level := re.fullmatch(rf"({_COLUMN}|C\(.*\))\[(?:T\.)?(.+)\]", text)) and label(level[1]) != level[1]:
        return f"{label(level[1], unit=False)}: {label(level[2])}"
    if call := re.fullmatch(rf"(?:np\.)?(\w+)\(({_COLUMN})(?:, *(.*))?\)", text):
        return _label_of_call(call[1], call[2], call[3], unit) or text
    return label(text[1:-1], unit=unit) if re.fullmatch("`[^`]+`", text) else text


def _label_of_call(function: str, column: str, options: str | None, unit: bool) -> str | None:
    if function in _ASSOCIATIONS:
        over = f" {options.replace('=', ' ')}" if options else ""
        return f"{label(column, unit=False)}, {_ASSOCIATIONS[function]}{over}"
    if function in ("C", "center"):
        return label(column, unit=unit)
    if function in _INVERSES and column.strip("`") in _labels:
        return f"{function} {label(column, unit=unit)}"
    return None


def marker_axis(ax: Axes, expression: str) -> Callable[[ArrayLike], np.ndarray]:
    """Label a y axis with a marker in its own unit, and return the function that takes the model's values there.

    For `log(bili)` the axis is logarithmic and reads in bilirubin, so a line of the model still looks straight.
    """
    ax.set_ylabel(plain(label(expression)))
    call = re.fullmatch(rf"(?:np\.)?(\w+)\(({_COLUMN})(?: *\+ *(\d*\.?\d+))?\)", expression)
    if not call or call[1] not in _INVERSES or expression in _labels:
        return np.asarray
    function, shift = call[1], float(call[3] or 0)

    def own_scale(values: ArrayLike) -> np.ndarray:
        return _INVERSES[function](np.asarray(values, dtype=float)) - shift

    def model_scale(values: ArrayLike) -> np.ndarray:
        with np.errstate(all="ignore"):  # matplotlib also asks about points that lie off the axis
            return np.nan_to_num(getattr(np, function)(np.asarray(values, dtype=float) + shift), nan=-1e3, neginf=-1e3)

    if function == "sqrt":
        ax.yaxis.set_major_locator(MaxNLocator(5))
    else:
        ax.set_yscale("function", functions=(model_scale, own_scale))
        ax.yaxis.set_major_locator(RoundNumbers())
    ax.yaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
    ax.set_ylabel(plain(label(call[2])))
    return own_scale


class RoundNumbers(LogLocator):
    """Ticks such as 1, 2, 5, 10 for a logarithmic axis, thinned to suit its range."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        """Those of an axis from vmin to vmax."""
        low, high = sorted((vmin, vmax))
        if low <= 0:  # a shifted logarithm reaches 0
            return np.append(0, self.tick_values(high / 30, high)) if high > 0 else []
        if high < 4 * low:
            return MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
        steps = (1, 2, 5) if high < 30 * low else (1, 3) if high < 500 * low else (1,)
        return LogLocator(subs=steps, numticks=8).tick_values(low, high)
