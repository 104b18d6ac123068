"""A cohort's marker trajectories."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.descriptions import trajectory_table
from dynrisk.plots.style import COLOURS, GREY, panels, plain, styled, wrapped


def trajectories(cohort: Cohort, marker: str) -> Figure:
    """Patients' marker values by outcome, at most 500 in a panel, with a smooth mean of all."""
    return draw_trajectories(trajectory_table(cohort, marker), cohort.layout.time)


@styled
def draw_trajectories(table: pd.DataFrame, time_label: str) -> Figure:
    """The same, from `trajectory_table`."""
    groups = table.groupby("outcome", sort=False)
    figure, axes = panels(1, len(groups), 2.8, sharex=True, sharey=True)
    for ax, (outcome, rows) in zip(axes[0], groups):
        mean, seen = rows[rows.line == 0], rows[rows.line > 0]
        lines = np.split(seen[["time", "value"]].to_numpy(), np.flatnonzero(np.diff(seen.line)) + 1)
        ax.add_collection(LineCollection(lines, colors=GREY, linewidths=0.4, alpha=0.5))
        ax.plot(seen.time, seen.value, ".", color=GREY, markersize=1, rasterized=True)
        ax.plot(mean.time, mean.value, color=COLOURS[1], linewidth=2.5)
        ax.set(title=f"{wrapped(outcome)} ({rows.patients.iloc[0]:,} patients)", xlabel=plain(time_label))
    axes[0, 0].set_ylabel(plain(table.marker.iloc[0]))
    return figure
