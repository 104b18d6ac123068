"""Figures of a model's fit. Each takes the table that the function of the same name returns."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from scipy.special import ndtri

from dynrisk.plots.style import COLOURS, panels, plain, shared_legend, styled, wrapped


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
