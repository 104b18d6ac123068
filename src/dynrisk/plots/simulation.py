"""The simulation study's figures. Each is drawn from one small table, so redrawing refits nothing."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from dynrisk.plots.style import (
    COLOURS,
    GREY,
    RoundNumbers,
    label,
    panels,
    plain,
    series,
    shared_legend,
    styled,
    wrapped,
)

# Hatches, markers and the fixed order tell the methods apart without colour.
_METHODS = {
    "joint_marginal": (COLOURS[0], "", "o"),
    "joint_conditional": (COLOURS[5], "", "s"),
    "naive": (COLOURS[2], "////", "^"),
    "two_stage": (COLOURS[3], "....", "D"),
    "pseudo_value": (COLOURS[4], "xxxx", "v"),
    "joint_flexible": (COLOURS[1], "", "P"),
    "stack": (COLOURS[6], "", "X"),
}
_OVER_SUBJECTS = {
    "relative_bias": "Relative bias of the risk. Nearer to 0 is better. Each panel has its own scale",
    "coverage": "Intervals that hold the true risk. Nearer to the dashed line is better. Each panel has its own scale",
    "interval_length": "Length of the interval, in risk. Shorter is better, if it covers",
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
    figure, axes = panels(row.max() + 1, len(columns), 2.2 if row.max() < 2 else 1.75, **options)
    return figure, [(axes[place], rows) for place, rows in table.groupby([row.to_numpy(), column])]


def _title(ax: Axes, rows: pd.DataFrame, text: str) -> None:
    """A title with this panel's value of each column that `text` names."""
    ax.set_title(plain(text.format_map(rows.iloc[0])))


def _dodged(ax: Axes, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, np.ndarray, float]]:
    """Each method's rows, their places side by side at each landmark, and the width of a place."""
    landmarks, methods = np.unique(rows["landmark"]), rows["method"].unique()
    ax.set(xticks=range(len(landmarks)), xticklabels=[f"{s:g}" for s in landmarks], xlim=(-0.5, len(landmarks) - 0.5))
    if ax.get_subplotspec().is_last_row():  # type: ignore[union-attr]
        ax.set_xlabel("Landmark")
    _title(ax, rows, "{scenario}\n{cause}, horizon {horizon:g}")
    for place, method in enumerate(methods):
        own, width = rows[rows["method"] == method], 0.8 / len(methods)
        yield method, own, landmarks.searchsorted(own["landmark"]) + (place - (len(methods) - 1) / 2) * width, width


@styled
def ratios(table: pd.DataFrame) -> Figure:
    """Each method's MSEP over the best one's, with a panel for each scenario."""
    scenarios = table.groupby("scenario", sort=False)
    columns = min(len(scenarios), 3)
    figure, axes = panels(-(-len(scenarios) // columns), columns, 1.9, sharex=True, sharey=True)
    for ax, (scenario, rows) in zip(axes.flat, scenarios):
        for place, row in enumerate(rows.itertuples()):
            colour, _, marker = _METHODS[row.method]
            ax.errorbar(row.ratio, place, xerr=2 * row.mc_se, fmt=marker, color=colour, markersize=6, linewidth=1)
        ax.axvline(1, color=GREY, linewidth=0.7, linestyle="--", zorder=0)
        ax.set(title=wrapped(scenario), xscale="log", xlim=(0.8, max(1.4 * table["ratio"].max(), 2)))
        ax.set(yticks=range(len(rows)), yticklabels=map(label, rows["method"]), ylim=(len(rows) - 0.5, -0.5))
        ax.xaxis.set(major_locator=RoundNumbers(), minor_formatter=NullFormatter())
        ax.xaxis.set_major_formatter("{x:g}")
        ax.tick_params(labelbottom=True)
        ax.grid(axis="y", color="0.92")
    for ax in axes.flat[len(scenarios) :]:
        ax.set_visible(False)
    figure.supxlabel("MSEP over that of the scenario's best method, on a log scale. Left is better")
    return figure


@styled
def sweep(table: pd.DataFrame) -> Figure:
    """The best landmark model's MSEP over the joint model's, as one value of the truth is varied."""
    figure, cells = _grid(table, ["scenario"], "horizon", sharey=True)
    for ax, rows in cells:
        for place, (landmark, own) in enumerate(rows.groupby("landmark")):
            ax.plot(own["value"], own["ratio"], **series(place, marker=True), label=f"Landmark {landmark:g}")
        ax.axhline(1, color="black", linewidth=0.7)
        ax.set(yscale="log", xticks=rows["value"].unique(), xlabel=plain(rows["label"].iloc[0]))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.yaxis.set(major_locator=RoundNumbers(), minor_formatter=NullFormatter())
        ax.yaxis.set_major_formatter("{x:g}")
        _title(ax, rows, "{scenario}, horizon {horizon:g}")
    figure.supylabel("Landmarking's MSEP over the joint model's\n(log scale). Below 1, landmarking is better")
    figure.set_figheight(figure.get_figheight() + 0.8)
    shared_legend(figure)
    return figure


@styled
def differences(table: pd.DataFrame) -> Figure:
    """Boxes by landmark and method, with a row for each scenario and cause and a column for each horizon."""
    figure, cells = _grid(table, ["scenario", "cause"], "horizon", sharey="row")
    for ax, rows in cells:
        ax.set_yscale("symlog", linthresh=1)  # so that one wild method hides no other
        ax.yaxis.set_major_formatter("{x:g}")
        for method, own, places, width in _dodged(ax, rows):
            colour, hatch, _ = _METHODS[method]
            fill = {"facecolor": colour, "hatch": hatch, "edgecolor": "black", "linewidth": 0.6}
            boxes = own[list(_BOX)].rename(columns=_BOX).to_dict("records")
            ax.bxp(boxes, places, widths=0.85 * width, boxprops=fill, label=label(method), **_BOX_STYLE)
        ax.axhline(0, color=GREY, linewidth=0.7, linestyle="--", zorder=0)
    figure.supylabel("Joint MSEP less the other's (log scale past 1)\nBelow 0, the joint model is better")
    shared_legend(figure)
    return figure


@styled
def expected_auc(table: pd.DataFrame) -> Figure:
    """Each method's `value`, give or take two Monte Carlo errors, laid out as in `differences`."""
    figure, cells = _grid(table, ["scenario", "cause"], "horizon", sharey="row")
    for ax, rows in cells:
        for method, own, places, _ in _dodged(ax, rows):
            colour, _hatch, marker = _METHODS[method]
            style: dict[str, Any] = {"color": colour, "linewidth": 0.8, "markersize": 5, "label": label(method)}
            ax.errorbar(places, own["value"], 2 * own["mc_se"], fmt=marker, **style)
    figure.supylabel("Expected AUC, where 0.5 is chance\nHigher is better")
    shared_legend(figure, 3)
    return figure


@styled
def over_subjects(table: pd.DataFrame, level: float) -> Figure:
    """The spread of one metric over the subjects: a panel for each method and cause, and a line for each cell."""
    metric = table["metric"].iloc[0]
    ideal = {"relative_bias": 0, "coverage": level}.get(metric)
    figure, cells = _grid(table, ["scenario", "cause"], "method", sharey=True, sharex="row" if ideal is None else False)
    for ax, rows in cells:
        colour, _, marker = _METHODS[rows["method"].iloc[0]]
        places = np.arange(len(rows))
        ax.hlines(places, rows["p05"], rows["p95"], color=colour, linewidth=0.8)
        ax.hlines(places, rows["p25"], rows["p75"], color=colour, linewidth=3)
        ax.plot(rows["median"], places, marker, color="black", markerfacecolor="white", markeredgewidth=0.8)
        windows = [f"{start:g} to {start + horizon:g}" for start, horizon in zip(rows["landmark"], rows["horizon"])]
        ax.set(yticks=places, yticklabels=windows, ylim=(len(rows) - 0.5, -0.5))
        ax.set_title(label(rows["method"].iloc[0]).replace(" ", "\n"))
        ax.locator_params(axis="x", nbins=3 if rows["p95"].max() < 2 else 2)  # labels such as 1000% need room
        if ideal is not None:
            ax.axvline(ideal, color=GREY, linewidth=0.7, linestyle="--", zorder=0)
            ax.set_xlim(min(ax.get_xlim()[0], ideal - 0.05), max(ax.get_xlim()[1], ideal + 0.05))
            ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        if ax.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            ax.set_ylabel(plain("{scenario}: {cause}\nWindow of the risk".format_map(rows.iloc[0])))
    figure.supxlabel(_OVER_SUBJECTS[metric])
    figure.set_figheight(figure.get_figheight() + 0.6)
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
