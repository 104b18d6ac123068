"""Figures of a model's fit. Each takes the table that the function of the same name returns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from scipy.special import ndtri

from dynrisk.plots.style import COLOURS, RoundNumbers, label, panels, plain, series, shared_legend, styled, wrapped

_WIDEST_BAND = 30  # a band is cut off at this factor from the curves, which it would otherwise flatten


@styled
def residuals(table: pd.DataFrame, time_label: str = "Time") -> Figure:
    """Residuals against the fitted value, against time, and against normal quantiles, with a row for each marker.

    Parameters
    ----------
    table, time_label
        From `marker_residuals`, and the name of the time axis.

    Returns
    -------
    Figure
        If the model is true, the means lie at 0 and the quantiles on the line.

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> import dynrisk as dr
    >>> residuals(dr.marker_residuals(*example())).axes[0].get_xlabel()
    'Fitted y'
    """
    markers = table.groupby("marker", sort=False)
    figure, axes = panels(len(markers), 3, 2.2 if len(markers) == 1 else 1.7, sharey="row")
    dots = {"color": COLOURS[0], "markersize": 2, "alpha": 0.35, "rasterized": True}
    for (*against, normal), (marker, rows) in zip(axes, markers):
        for ax, name, text in zip(against, ("fitted", "time"), (f"Fitted {label(marker)}", label(time_label))):
            ax.plot(rows[name], rows.standardised, ".", **dots)
            tenths = rows.groupby(np.ceil(10 * rows[name].rank(pct=True)))
            x, y = tenths[name].mean(), tenths.standardised
            means = {"color": COLOURS[1], "markersize": 3, "label": "Mean in tenths, with 2 standard errors"}
            ax.errorbar(x, y.mean(), 2 / np.sqrt(y.size()), fmt="s-", linewidth=1, zorder=3, **means)
            ax.axhline(0, color="black", linewidth=0.6)
            ax.set_xlabel(plain(text))
        normal.plot(ndtri((np.arange(len(rows)) + 0.5) / len(rows)), np.sort(rows.standardised), ".", **dots)
        normal.axline((0, 0), slope=1, color="black", linewidth=0.6)
        normal.set_xlabel("Normal quantile")
        against[0].set_ylabel("Quantile residual")
    shared_legend(figure)
    return figure


def _strata(table: pd.DataFrame, rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any], str]]:
    """Each stratum's part of a cause's `rows`, its style and its name, which is empty in a model with no strata."""
    if "stratum" not in table:
        yield rows, series(0), ""
        return
    order = table.stratum.unique().tolist()
    for stratum, own in rows.groupby("stratum", sort=False):
        yield own, series(order.index(stratum)), wrapped(stratum)


def _by_cause(table: pd.DataFrame, time_label: str) -> tuple[Figure, list[tuple[Axes, str, pd.DataFrame]]]:
    causes = table.groupby("cause", sort=False)
    figure, axes = panels(1, len(causes), 2.6)
    for ax in axes.flat:
        ax.set_xlabel(plain(label(time_label)))
    return figure, [(ax, wrapped(cause), rows) for ax, (cause, rows) in zip(axes.flat, causes)]


@styled
def incidence(table: pd.DataFrame, time_label: str = "Time") -> Figure:
    """The observed and the fitted cumulative incidence, with a panel for each cause and a colour for each stratum.

    Parameters
    ----------
    table, time_label
        From `fitted_incidence`, and the name of the time axis.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> import dynrisk as dr
    >>> incidence(dr.fitted_incidence(*example())).axes[0].get_ylabel()
    'Cumulative incidence of death'
    """
    figure, causes = _by_cause(table, time_label)
    for ax, cause, everyone in causes:
        for rows, style, stratum in _strata(table, everyone):
            margins, of = [rows.observed - rows.lower, rows.upper - rows.observed], f": {stratum}" if stratum else ""
            colour = style["color"] if stratum else "black"
            ax.errorbar(rows.time, rows.observed, margins, fmt="o", color=colour, linewidth=0.8, label=f"Observed{of}")
            ax.plot([rows.start.iloc[0], *rows.time], [0, *rows.fitted], **style, label=f"Fitted{of}")
        ax.set(ylabel=f"Cumulative incidence of {cause}", xlim=table.start.min(), ylim=0)
    shared_legend(figure)
    return figure


@styled
def baseline_hazard(table: pd.DataFrame, time_label: str = "Time") -> Figure:
    """A typical patient's hazard on a log scale, with a panel for each cause and a curve for each stratum.

    Parameters
    ----------
    table, time_label
        From `baseline_hazard`, and the name of the time axis.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> import dynrisk as dr
    >>> baseline_hazard(dr.baseline_hazard(example()[0])).axes[0].get_yscale()
    'log'
    """
    figure, causes = _by_cause(table, time_label)
    for ax, cause, everyone in causes:
        low = max(everyone.lower.min(), everyone.hazard.min() / _WIDEST_BAND)
        high = min(everyone.upper.max(), everyone.hazard.max() * _WIDEST_BAND)
        for rows, style, stratum in _strata(table, everyone):
            ax.fill_between(
                rows.time, rows.lower, rows.upper.clip(upper=2 * high), color=style["color"], alpha=0.2, lw=0
            )
            ax.plot(rows.time, rows.hazard, **style, label=stratum)
        ax.set(ylabel=f"Hazard of {cause} in a typical patient", yscale="log", ylim=(low / 1.1, high * 1.1))
        ax.yaxis.set(major_locator=RoundNumbers(), major_formatter=StrMethodFormatter("{x:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    if "stratum" in table:
        shared_legend(figure, 6)
    return figure
