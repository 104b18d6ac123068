"""Figures of what `score` and `cross_validate` return."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dynrisk.errors import InputError, first_few
from dynrisk.plots.style import GREY, WIDTH, label, panels, plain, series, shared_legend, styled, wrapped
from dynrisk.scoring.scores import Scores

_CELL = ["cause", "horizon", "landmark"]
_ACROSS = 3
_MOST_PANELS = 120
_METRICS = {
    "auc": ("AUC", None),
    "brier": ("Brier score", None),
    "null_brier": ("Null Brier score", None),
    "ipa": ("IPA", 0),
    "observed_over_expected": ("Observed / expected", 1),
    "calibration_slope": ("Calibration slope", 1),
    "ici": ("ICI", None),
}
"""Each metric's label, and the value at which to draw a line."""


def _chosen(table: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    """The rows that have the wanted values, where one is given."""
    if table.empty:
        raise InputError("No cell was scored, so there is nothing to draw; see the notes in .metrics.")
    for name, value in wanted.items():
        if value is not None:
            rows = table[name] == str(value) if name == "cause" else np.isclose(table[name], value, atol=0)
            if not rows.any():
                raise InputError(f"There are no scores for the {name} {value!r}, only for {first_few(table[name])}.")
            table = table[rows]
    return table


def _grid(count: int, across: int, xlabel: str, ylabel: str) -> tuple[Figure, list[Axes]]:
    """`count` square panels, `across` in a row. One panel is as wide as a journal's column."""
    if count > _MOST_PANELS:
        raise InputError(f"That figure would have {count} panels. Choose a cause=, landmark= or horizon=.")
    side = WIDTH / max(across, 2)
    figure, axes = panels(-(-count // across), across, side * 0.95 + 0.1)
    figure.set_figwidth(side * across)
    for spare in axes.flat[count:]:
        spare.remove()
    used = list(axes.flat[:count])
    for ax in used:
        _in_percent(ax.xaxis)
    for ax in used[::across]:
        ax.set_ylabel(ylabel)
    for ax in used[-across:]:
        ax.set_xlabel(xlabel)
    return figure, used


def _in_percent(axis: Axis) -> None:
    axis.set(major_locator=MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]), major_formatter=lambda x, _: f"{100 * x:g}")


def _window(cause: str, horizon: float, landmark: float) -> str:
    return f"{wrapped(cause)}, {landmark:.4g} to {landmark + horizon:.4g}"


@styled
def calibration(
    table: Scores | pd.DataFrame, cause: str | None = None, landmark: float | None = None, horizon: float | None = None
) -> Figure:
    """Observed incidence against predicted risk, with a panel for each model in each cell.

    Parameters
    ----------
    table
        What `score` or `cross_validate` returned. Its `.calibration` alone gives the groups without the smooth curve.
    cause, landmark, horizon
        Draw only these.

    Returns
    -------
    Figure
        The groups as points and the smooth curve as a line, both with limits. A cell's panels share their scale.

    Examples
    --------
    >>> cell = {"model": "joint", "cause": "death", "landmark": 3, "horizon": 2}
    >>> groups = {"predicted": [0.1, 0.4], "observed": [0.1, 0.3], "lower": [0, 0.2], "upper": [0.2, 0.5]}
    >>> calibration(pd.DataFrame(cell | groups)).axes[0].get_title().splitlines()
    ['joint', 'death, 3 to 5']
    """
    groups = _chosen(
        table.calibration if isinstance(table, Scores) else table, cause=cause, landmark=landmark, horizon=horizon
    )
    curves = table.calibration_curve if isinstance(table, Scores) else groups[:0]
    models, cells = list(groups.model.unique()), groups.groupby(_CELL, sort=False)
    across = len(models) if len(models) > 1 else min(len(cells), _ACROSS)
    figure, axes = _grid(len(cells) * len(models), across, "Predicted risk (%)", "Observed (%)")
    for i, (cell, rows) in enumerate(cells):
        smooth = curves[(curves[_CELL] == cell).all(axis=1)]
        top = 1.04 * np.nanmax([0.01, *rows.upper, *rows.predicted, *smooth.predicted])
        for j, model in enumerate(models):
            ax = axes[i * len(models) + j]
            _draw_calibration(ax, rows[rows.model == model], smooth[smooth.model == model], series(j)["color"])
            ax.set(title=f"{wrapped(model)}\n{_window(*cell)}", xlim=(0, top), ylim=(0, top))
            _in_percent(ax.yaxis)
    return figure


def _draw_calibration(ax: Axes, groups: pd.DataFrame, curve: pd.DataFrame, colour: str) -> None:
    if groups.empty:
        ax.text(0.5, 0.5, "Not scored", color=GREY, ha="center", transform=ax.transAxes)
        return
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.6, linestyle="--")
    if len(curve):
        ax.fill_between(curve.predicted, curve.lower, curve.upper, color=colour, alpha=0.18, linewidth=0)
        ax.plot(curve.predicted, curve.observed, color=colour)
    ax.vlines(groups.predicted, groups.lower, groups.upper, color="black", linewidth=0.6)
    ax.plot(groups.predicted, groups.observed, "o", color="black", markersize=2.5, clip_on=False)


@styled
def decision_curve(
    table: Scores | pd.DataFrame, cause: str | None = None, landmark: float | None = None, horizon: float | None = None
) -> Figure:
    """Net benefit against the threshold of risk, beside treating all and treating none, with a panel for each cell.

    Parameters
    ----------
    table
        What `score` or `cross_validate` returned with `thresholds=`, or its `.net_benefit`.
    cause, landmark, horizon
        Draw only these.

    Returns
    -------
    Figure
        A single model also has its limits; those of several would hide one another.

    Examples
    --------
    >>> cell = {"model": "joint", "cause": "death", "landmark": 3, "horizon": 2}
    >>> curve = {"threshold": [0.1, 0.2], "net_benefit": [0.15, 0.1], "treat_all": [0.11, 0], "lower": 0, "upper": 0.2}
    >>> decision_curve(pd.DataFrame(cell | curve)).axes[0].get_ylabel()
    'Net benefit'
    """
    benefits = table.net_benefit if isinstance(table, Scores) else table
    if benefits.empty:
        raise InputError("There is no net benefit to draw. Score with thresholds=, such as [0.05, 0.1, 0.2].")
    benefits = _chosen(benefits, cause=cause, landmark=landmark, horizon=horizon)
    models, cells = list(benefits.model.unique()), benefits.groupby(_CELL, sort=False)
    across = min(len(cells), _ACROSS)
    figure, axes = _grid(len(cells), across, "Threshold of risk (%)", "Net benefit")
    for ax, (cell, rows) in zip(axes, cells):
        everyone = rows.drop_duplicates("threshold")
        few = len(everyone) <= 8
        for model, own in rows.groupby("model", sort=False):
            style = series(models.index(model), marker=few)
            ax.plot(own.threshold, own.net_benefit, **style, label=plain(label(model)), zorder=3)
            if len(models) == 1:
                ax.fill_between(own.threshold, own.lower, own.upper, color=style["color"], alpha=0.18, linewidth=0)
        ax.plot(everyone.threshold, everyone.treat_all, ".-" if few else "-", color="#999999", label="Treat all")
        ax.axhline(0, color="black", linewidth=0.8, label="Treat none")
        top = 1.1 * np.nanmax([0.01, *rows.treat_all, *rows.net_benefit, *(rows.upper if len(models) == 1 else [])])
        # Treating all falls without bound, so only the models may pull the axis down.
        bottom = np.clip(1.1 * np.nanmin([0, *rows.net_benefit]), -top, -0.15 * top)
        ax.set(title=_window(*cell), ylim=(bottom, top))
    shared_legend(figure, 3 if across == 1 else 6)
    return figure


@styled
def scores(table: Scores | pd.DataFrame, metrics: Sequence[str] = ("auc", "brier")) -> Figure:
    """Scores and their limits against the landmark, with a column for each cause and horizon.

    Parameters
    ----------
    table
        What `score` or `cross_validate` returned, or its `.metrics`.
    metrics
        One for each row of panels. The Brier score has the null model's beside it.

    Returns
    -------
    Figure

    Examples
    --------
    >>> cell = {"model": "joint", "cause": "death", "landmark": 3, "horizon": 2}
    >>> ipa = {"metric": ["ipa"], "estimate": 0.3, "lower": 0.2, "upper": 0.4}
    >>> scores(pd.DataFrame(cell | ipa), "ipa").axes[0].get_ylabel()
    'IPA'
    """
    table = table.metrics if isinstance(table, Scores) else table
    metrics = [metrics] if isinstance(metrics, str) else metrics
    if not metrics or set(metrics) - _METRICS.keys():
        raise InputError(f"metrics are some of {', '.join(_METRICS)}; not {metrics!r}.")
    columns = table.groupby(["cause", "horizon"], sort=False)
    models, landmarks = list(table.model.unique()), sorted(set(table.landmark))
    figure, axes = panels(len(metrics), len(columns), 2.1, sharex=True)
    for column, ((cause, horizon), rows) in zip(axes.T, columns):
        for ax, metric in zip(column, metrics):
            for i, model in enumerate(models):
                points = rows[(rows.metric == metric) & (rows.model == model)]
                x = np.searchsorted(landmarks, points.landmark) + 0.6 * ((i + 0.5) / len(models) - 0.5)
                style = series(i, marker=True) | {"linestyle": "none"}
                ax.vlines(x, points.lower, points.upper, color=style["color"], linewidth=0.9)
                ax.plot(x, points.estimate, **style, label=plain(label(model)))
            title, line = _METRICS[metric]
            ax.set_ylabel(title)
            if line is not None:
                ax.axhline(line, color=GREY, linewidth=0.6)
            if metric == "brier" and len(null := rows[rows.metric == "null_brier"].groupby("landmark").estimate.max()):
                x = np.searchsorted(landmarks, null.index)
                ax.hlines(null, x - 0.35, x + 0.35, color=GREY, linewidth=0.9, label="Null model")
        column[0].set_title(f"{wrapped(cause)}, horizon {horizon:.4g}")
        column[-1].set(xlabel="Landmark", xticks=range(len(landmarks)), xticklabels=[f"{s:.4g}" for s in landmarks])
    shared_legend(figure, 6)
    return figure
