"""The trial of schedules."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from dynrisk.plots.style import panels, plain, series, shared_legend, styled

_VISITS = {
    "visits_per_year": "Visits per patient-year",
    "visits_to_alarm_per_year": "Visits per patient-year, up to the first alarm",
}


@styled
def visits_and_events(outcomes: pd.DataFrame, names: Mapping[str, str]) -> Figure:
    """Each policy's curve of events caught against visits, for each truth and both ways of counting visits."""
    figure, axes = panels(2, outcomes.truth.nunique(), 2.6, sharey="col")
    for column, (truth, rows) in zip(axes.T, outcomes.groupby("truth", sort=False)):
        reference = rows.value[rows.metric == "reference_interval"].iloc[0]
        wide = rows.dropna(subset="setting").pivot(
            index=["policy", "setting"], columns="metric", values=["value", "mc_se"]
        )
        for ax, (visits, label) in zip(column, _VISITS.items()):
            for i, (policy, name) in enumerate(names.items()):
                arm = wide.loc[policy].sort_values(("value", visits))
                x, y = arm["value", visits], arm["value", "events_caught"]
                ax.errorbar(
                    x, y, arm["mc_se", "events_caught"], fmt="none", ecolor=series(i)["color"], linewidth=0.5, alpha=0.5
                )
                ax.plot(x, y, **series(i, marker=True), linewidth=1.1, label=plain(name))
                if policy == "fixed" and reference in x.index:
                    ax.plot(x[reference], y[reference], "o", markersize=11, markerfacecolor="none", color="black")
            ax.set(xlabel=label, ylabel="Events preceded by an alarm", xscale="log", title=f"Truth: {plain(truth)}")
            ax.set_xticks([t for t in (0.25, 0.5, 1, 2, 4, 8, 16, 32) if ax.get_xlim()[0] <= t <= ax.get_xlim()[1]])
            ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
            ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    shared_legend(figure, 3)
    return figure
