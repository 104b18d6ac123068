"""A cohort's marker trajectories."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.descriptions import trajectory_table
from dynrisk.markers.marker import Marker
from dynrisk.plots.style import COLOURS, GREY, label, marker_axis, panels, plain, shared_legend, styled, wrapped


def trajectories(cohort: Cohort, marker: str | Marker) -> Figure:
    """A marker over time, with a panel for each outcome.

    Parameters
    ----------
    cohort
        The patients to draw.
    marker
        A column or an expression such as "log(bili)", which is drawn in bilirubin on a logarithmic axis. A column of
        words or of 0 and 1 is taken as grades. A `Marker` states the family and levels itself.

    Returns
    -------
    Figure
        At most 500 patients' lines in a panel, with a smooth mean of all, in which a censored value counts as its
        limit. For signs and grades, the share of visits at each level.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [1, 1, 2], "time": [0, 1, 0], "y": [2, 3, 1], "event_time": 3, "status": [1, 1, 0]})
    >>> trajectories(Cohort(table), "log(y)").axes[0].get_ylabel()
    'y'
    """
    reading = marker if isinstance(marker, str) else marker.reading
    return draw_trajectories(trajectory_table(cohort, reading), label(cohort.layout.time))


@styled
def draw_trajectories(table: pd.DataFrame, time_label: str) -> Figure:
    """The same, from `trajectory_table`."""
    groups = table.groupby("outcome", sort=False)
    figure, axes = panels(1, len(groups), 2.8, sharex=True, sharey=True)
    for ax, (outcome, rows) in zip(axes[0], groups):
        (_draw_shares if "level" in table else _draw_lines)(ax, rows)
        ax.set(title=f"{wrapped(outcome)} ({rows.patients.iloc[0]:,} patients)", xlabel=plain(time_label))
        ax.label_outer()
    if any(ax.get_legend_handles_labels()[0] for ax in axes[0]):
        shared_legend(figure, 6)
    return figure


def _draw_lines(ax: Axes, rows: pd.DataFrame) -> None:
    rows = rows.assign(value=marker_axis(ax, rows.marker.iloc[0])(rows.value))
    mean, seen = rows[rows.line == 0], rows[rows.line > 0]
    lines = np.split(seen[["time", "value"]].to_numpy(), np.flatnonzero(np.diff(seen.line)) + 1)
    ax.add_collection(LineCollection(lines, colors=GREY, linewidths=0.4, alpha=0.5), autolim=False)
    ax.plot(seen.time, seen.value, ".", color=GREY, markersize=1, rasterized=True)
    for side, shape, text in (-1, "v", "Below the detection limit"), (1, "^", "Above the detection limit"):
        if len(beyond := seen[seen.censoring == side]):
            ax.plot(beyond.time, beyond.value, shape, color=COLOURS[0], markersize=3, label=text)
    ax.plot(mean.time, mean.value, color=COLOURS[1], linewidth=2.5)


def _draw_shares(ax: Axes, rows: pd.DataFrame) -> None:
    levels = rows.groupby("level", sort=False).value.agg(list)
    shades = mpl.colormaps["Blues"](np.linspace(0.15, 0.9, len(levels)))
    names = [plain(label(level)) for level in levels.index]
    ax.stackplot(rows.time.unique(), *levels[::-1], colors=shades[::-1], labels=names[::-1])
    ax.set(ylim=(0, 1), ylabel=plain(f"{label(rows.marker.iloc[0])}: share of visits"))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
