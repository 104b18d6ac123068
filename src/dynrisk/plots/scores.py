"""Figures of what `score` and `cross_validate` return."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dynrisk.plots.style import GREY, panels, plain, series, shared_legend, styled, wrapped


@styled
def calibration(table: pd.DataFrame, cause: str | None = None) -> Figure:
    """From the `.calibration` of `score` or `cross_validate`: a panel for each cause, horizon and landmark."""
    table = getattr(table, "calibration", table)
    table = table if cause is None else table[table.cause == cause]
    rows = table.groupby(["cause", "horizon"], sort=False)
    landmarks = sorted(set(table.landmark))
    models = list(table.model.unique())
    figure, axes = panels(len(rows), len(landmarks), min(6.3 / len(landmarks), 3.2) * 0.9)
    for row_axes, ((name, horizon), row) in zip(axes, rows):
        for ax, landmark in zip(row_axes, landmarks):
            cell = row[row.landmark == landmark]
            for model, points in cell.groupby("model", sort=False):
                style = series(models.index(model), marker=True)
                ax.vlines(points.predicted, points.lower, points.upper, color=style["color"], linewidth=0.5, alpha=0.5)
                ax.plot(points.predicted, points.observed, **style, linewidth=0.9, markersize=3, label=plain(model))
            top = 1.05 * np.nanmax([0.01, *cell.upper, *cell.predicted])
            ax.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
            ax.set(title=f"{wrapped(name)}, from {landmark:g} to {landmark + horizon:g}", xlim=(0, top), ylim=(0, top))
        row_axes[0].set_ylabel("Observed incidence")
    for ax in axes[-1]:
        ax.set_xlabel("Predicted risk")
    shared_legend(figure, 5)
    return figure


@styled
def scores(table: pd.DataFrame) -> Figure:
    """From the `.metrics` of `score` or `cross_validate`: AUC and Brier score against the landmark."""
    table = getattr(table, "metrics", table)
    columns = table.groupby(["cause", "horizon"], sort=False)
    models = list(table.model.unique())
    landmarks = sorted(set(table.landmark))
    figure, axes = panels(2, len(columns), 2.1, sharex=True)
    for pair, ((cause, horizon), rows) in zip(axes.T, columns):
        for ax, (metric, label) in zip(pair, {"auc": "AUC", "brier": "Brier score"}.items()):
            for i, model in enumerate(models):
                points = rows[(rows.metric == metric) & (rows.model == model)]
                x = np.searchsorted(landmarks, points.landmark) + 0.6 * ((i + 0.5) / len(models) - 0.5)
                ax.vlines(x, points.lower, points.upper, color=series(i)["color"], linewidth=0.9)
                ax.plot(x, points.estimate, **series(i, marker=True) | {"linestyle": "none"}, label=plain(model))
            ax.set_ylabel(label)
        pair[0].set_title(f"{wrapped(cause)}, horizon {horizon:g}")
        pair[1].set(xlabel="Landmark", xticks=range(len(landmarks)), xticklabels=[f"{s:g}" for s in landmarks])
    shared_legend(figure, 5)
    return figure
