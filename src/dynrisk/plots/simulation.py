"""The simulation study's figures. Each is drawn from one small table, so redrawing refits nothing."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dynrisk.plots.style import COLOURS, GREY, panels, plain, series, shared_legend, styled

# Hatches, markers and the fixed order tell the methods apart without colour.
_METHODS = {
    "joint_marginal": ("Joint, marginal", COLOURS[0], "", "o"),
    "joint_conditional": ("Joint, conditional", "white", "", "s"),
    "naive": ("Naive landmark", COLOURS[2], "////", "^"),
    "two_stage": ("Two-stage Cox", COLOURS[3], "....", "D"),
    "pseudo_value": ("Pseudo-values", COLOURS[4], "xxxx", "v"),
}
_CURVES: dict[str, dict[str, Any]] = {
    "true": {"label": "True path", "color": "black", "linewidth": 1},
    "visits": {"label": "Visits", "color": "black", "marker": "o", "markersize": 2.5, "linestyle": ""},
    "joint": {"label": "Joint model", "color": COLOURS[0], "linestyle": "--"},
    "two_stage": {"label": "Two-stage models", "color": COLOURS[1], "marker": "D", "markevery": [-1]},
}
_BOX = {"p05": "whislo", "p25": "q1", "median": "med", "p75": "q3", "p95": "whishi"}
_BOX_STYLE: dict[str, Any] = {
    "patch_artist": True,
    "showfliers": False,
    "showcaps": False,
    "manage_ticks": False,
    "medianprops": {"color": "black", "linewidth": 1.4, "solid_capstyle": "butt"},
    "whiskerprops": {"color": "black", "linewidth": 0.7},
}


def _grid(
    table: pd.DataFrame, down: list[str], across: str, **options: Any
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A figure, and each of its axes with its rows of the table."""
    row, (column, columns) = table.groupby(down, sort=False).ngroup(), pd.factorize(table[across])
    figure, axes = panels(row.max() + 1, len(columns), 2.2 if row.max() < 2 else 1.7, **options)
    return figure, [(axes[place], rows) for place, rows in table.groupby([row.to_numpy(), column])]


def _title(ax: Axes, rows: pd.DataFrame, text: str) -> None:
    """A title with this panel's value of each column that `text` names."""
    ax.set_title(plain(text.format_map(rows.iloc[0])))


def _legend_columns(table: pd.DataFrame) -> int:
    return 4 if table["method"].nunique() <= 4 else 3  # five do not fit across the page


def _dodged(ax: Axes, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, np.ndarray, float]]:
    """Each method's rows, their places side by side at each landmark, and the width of a place."""
    landmarks, methods = np.unique(rows["landmark"]), rows["method"].unique()
    ax.set(xticks=range(len(landmarks)), xticklabels=[f"{s:g}" for s in landmarks], xlim=(-0.5, len(landmarks) - 0.5))
    if ax.get_subplotspec().is_last_row():  # type: ignore[union-attr]
        ax.set_xlabel("Landmark")
    _title(ax, rows, "{scenario}: {cause}, w = {horizon:g}")
    for place, method in enumerate(methods):
        own, width = rows[rows["method"] == method], 0.8 / len(methods)
        yield method, own, landmarks.searchsorted(own["landmark"]) + (place - (len(methods) - 1) / 2) * width, width


@styled
def boxplots(
    table: pd.DataFrame, label: str, reference: float | None = None, linear_within: float | None = None
) -> Figure:
    """Boxes by landmark and method, with a row for each scenario and cause and a column for each horizon.

    With `linear_within`, the axis turns logarithmic beyond that size, so that one wild method hides no other.
    """
    figure, cells = _grid(table, ["scenario", "cause"], "horizon", sharey="row")
    for ax, rows in cells:
        if linear_within:
            ax.set_yscale("symlog", linthresh=linear_within)
            ax.yaxis.set_major_formatter("{x:g}")
        for method, own, places, width in _dodged(ax, rows):
            name, colour, hatch, _ = _METHODS[method]
            fill = {"facecolor": colour, "hatch": hatch, "edgecolor": "black", "linewidth": 0.6}
            boxes = own[list(_BOX)].rename(columns=_BOX).to_dict("records")
            ax.bxp(boxes, places, widths=0.85 * width, boxprops=fill, label=name, **_BOX_STYLE)
        if reference is not None:
            ax.axhline(reference, color=GREY, linewidth=0.7, linestyle="--", zorder=0)
    figure.supylabel(label)
    shared_legend(figure, _legend_columns(table))
    return figure


@styled
def means(table: pd.DataFrame, label: str) -> Figure:
    """Each method's `value`, give or take two Monte Carlo errors, laid out as in `boxplots`."""
    figure, cells = _grid(table, ["scenario", "cause"], "horizon", sharey="row")
    for ax, rows in cells:
        for method, own, places, _ in _dodged(ax, rows):
            name, colour, _hatch, marker = _METHODS[method]
            style: dict[str, Any] = {"color": "black", "markerfacecolor": colour, "markeredgewidth": 0.6}
            ax.errorbar(places, own["value"], 2 * own["mc_se"], fmt=marker, linewidth=0.7, label=name, **style)
    figure.supylabel(label)
    shared_legend(figure, _legend_columns(table))
    return figure


@styled
def association(table: pd.DataFrame) -> Figure:
    """Each true association coefficient over time, against the constant that was fitted."""
    figure, cells = _grid(table, ["scenario", "cause"], "term")
    for ax, rows in cells:
        ax.plot(rows["time"], rows["true"], color="black", label="True")
        ax.plot(rows["time"], rows["estimate"], "--", color=COLOURS[0], label="Estimated")
        ax.fill_between(rows["time"], rows["lower"], rows["upper"], alpha=0.2, linewidth=0, label="95% interval")
        ax.set(xlabel="Time", ylabel="Log hazard ratio")
        _title(ax, rows, "{scenario}: {cause}, {term}")
    shared_legend(figure)
    return figure


@styled
def trajectories(table: pd.DataFrame) -> Figure:
    """An average subject's true path, and what the models infer from the visits up to each landmark."""
    figure, cells = _grid(table, ["scenario"], "landmark", sharey="row")
    for ax, rows in cells:
        for curve, own in rows.groupby("curve", sort=False):
            ax.plot(own["time"], own["value"], **_CURVES[curve])
        ax.axvline(rows["landmark"].iloc[0], color=GREY, linewidth=0.7, zorder=0)
        ax.set(xlabel="Time", ylabel="Marker" if rows["landmark"].iloc[0] == table["landmark"].iloc[0] else "")
        _title(ax, rows, "{scenario}\nLandmark {landmark:g}")
        ax.title.set_fontsize(8)  # a scenario's title is as wide as a quarter of the page
    shared_legend(figure)
    return figure


@styled
def example_patient(table: pd.DataFrame) -> Figure:
    """One subject's visits and each cause's cumulative incidence, with a column for each landmark."""
    figure, cells = _grid(
        table.assign(risk=table["curve"] != "visits"), ["risk"], "landmark", sharex=True, sharey="row"
    )
    for ax, rows in cells:
        ax.axvline(rows["landmark"].iloc[0], color=GREY, linewidth=0.7, zorder=0)
        if not rows["risk"].iloc[0]:
            ax.plot(rows["time"], rows["value"], **_CURVES["visits"])
            ax.set_ylabel("Marker")
            _title(ax, rows, "Landmark {landmark:g}")
        for place, (cause, own) in enumerate(rows[rows["risk"]].groupby("curve", sort=False)):
            (line,) = ax.plot(own["time"], own["value"], label=plain(cause), **series(place))
            ax.fill_between(own["time"], own["lower"], own["upper"], color=line.get_color(), alpha=0.2, linewidth=0)
            ax.set(xlabel="Time", ylabel="Cumulative incidence")
        ax.label_outer()
    shared_legend(figure)
    return figure
