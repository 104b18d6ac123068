"""Figures of a model's fit and calibration. Each takes the table that the function of the same name returns."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from scipy.special import ndtri

from dynrisk.plots.style import COLOURS, GREY, panels, plain, series, shared_legend, styled, wrapped


@styled
def residuals(table: pd.DataFrame, time_label: str = "Time") -> Figure:
    """From `marker_residuals`: against the fitted value, against time, and against normal quantiles."""
    figure, axes = panels(1, 3, 2.2, sharey=True)
    dots = {"color": COLOURS[0], "markersize": 2, "alpha": 0.35, "rasterized": True}
    for ax, name, label in zip(axes[0], ("fitted", "time"), ("Fitted value", plain(time_label))):
        ax.plot(table[name], table.standardised, ".", **dots)
        means = table.groupby(pd.qcut(table[name], 10, duplicates="drop"), observed=True)[[name, "standardised"]].mean()
        ax.plot(means[name], means.standardised, "s-", color=COLOURS[1], markersize=3, label="Mean in tenths")
        ax.axhline(0, color="black", linewidth=0.6)
        ax.set_xlabel(label)
    quantiles = ndtri((np.arange(len(table)) + 0.5) / len(table))
    axes[0, 2].plot(quantiles, np.sort(table.standardised), ".", **dots)
    axes[0, 2].axline((0, 0), slope=table.standardised.std(), color="black", linewidth=0.6)
    axes[0, 2].set_xlabel("Normal quantile")
    axes[0, 0].set_ylabel("Residual / sigma")
    shared_legend(figure)
    return figure


@styled
def incidence(table: pd.DataFrame, time_label: str = "Time") -> Figure:
    """From `fitted_incidence`."""
    figure, axes = panels(1, table.cause.nunique(), 2.6)
    for ax, (cause, rows) in zip(axes[0], table.groupby("cause", sort=False)):
        margins = [rows.observed - rows.lower, rows.upper - rows.observed]
        ax.errorbar(rows.time, rows.observed, margins, fmt="o", color="black", linewidth=0.8, label="Observed")
        ax.plot([0, *rows.time], [0, *rows.fitted], color=COLOURS[0], label="Fitted")
        ax.set(xlabel=plain(time_label), ylabel=f"Cumulative incidence of {wrapped(cause)}", xlim=0, ylim=0)
    shared_legend(figure)
    return figure


@styled
def baseline_hazard(table: pd.DataFrame, time_label: str = "Time") -> Figure:
    """From `baseline_hazard`, on a log scale."""
    figure, axes = panels(1, table.cause.nunique(), 2.4)
    for ax, (cause, rows) in zip(axes[0], table.groupby("cause", sort=False)):
        ax.fill_between(rows.time, rows.lower, rows.upper, color=COLOURS[0], alpha=0.2, linewidth=0)
        ax.plot(rows.time, rows.hazard, color=COLOURS[0])
        ax.set(xlabel=plain(time_label), ylabel=f"Baseline hazard of {wrapped(cause)}", yscale="log")
        ax.yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
        if rows.upper.max() < 1000 * rows.lower.min():
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    return figure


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
