"""The trials of schedules and of tests. Each figure has a column for each truth."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, PercentFormatter, StrMethodFormatter

from dynrisk.plots.style import GREY, panels, plain, series, shared_legend, styled

_Z = 1.96


def _by_truth(axes: np.ndarray, table: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    for column, (truth, rows) in zip(axes.T, table.groupby("truth", sort=False)):
        column[0].set_title(plain(truth))
        yield column, rows


def _curve(ax: Axes, x: pd.Series, y: pd.Series, se: pd.Series, number: int, name: str) -> None:
    ax.errorbar(x, y, _Z * se, fmt="none", ecolor=series(number)["color"], linewidth=0.6, alpha=0.6)
    ax.plot(x, y, **series(number, marker=True), markersize=3, linewidth=1, label=plain(name))


def _curves(ax: Axes, rows: pd.DataFrame, x: str, y: str, names: Mapping[str, str], factor: float = 1) -> None:
    """A curve through each policy's settings, for two of its metrics."""
    wide = rows.dropna(subset="setting").pivot(index=["policy", "setting"], columns="metric", values=["value", "mc_se"])
    for number, (policy, name) in enumerate(names.items()):
        arm = wide.loc[policy].sort_values(("value", x))
        _curve(ax, arm["value", x], factor * arm["value", y], factor * arm["mc_se", y], number, name)
    ax.axhline(0, color=GREY, linewidth=0.6)


def _logarithmic(ax: Axes, xlabel: str) -> None:
    ax.set(xscale="log", xlabel=xlabel)
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 3, 5)), major_formatter=StrMethodFormatter("{x:g}"))
    ax.minorticks_off()


def _excess(ax: Axes, losses: pd.DataFrame, names: Mapping[str, str], xlabel: str) -> None:
    """By how much each policy's loss exceeds that of the policy made for the price."""
    for number, (policy, name) in enumerate(names.items()):
        rows = losses[losses.policy == policy]
        _curve(ax, rows.price, rows.excess, rows.excess_se, number, name)
    _logarithmic(ax, xlabel)
    ax.set_xticks(losses.price.unique()[::2])


@styled
def visits_and_events(outcomes: pd.DataFrame, names: Mapping[str, str]) -> Figure:
    """Events caught and false alarms, as paired differences from the reference schedule, against visits."""
    figure, axes = panels(2, outcomes.truth.nunique(), 2.5, sharex="col")
    for column, rows in _by_truth(axes, outcomes):
        for ax, metric in zip(column, ("events_caught_vs_fixed", "false_alarms_vs_fixed")):
            _curves(ax, rows, "visits_to_alarm", metric, names, 100)
        _logarithmic(column[1], "Visits up to an alarm")
    axes[0, 0].set_ylabel("Events caught, less\nthe reference's (points)")
    axes[1, 0].set_ylabel("False alarms, less\nthe reference's (points)")
    shared_legend(figure, 3)
    return figure


@styled
def paired_differences(outcomes: pd.DataFrame, losses: pd.DataFrame, names: Mapping[str, str]) -> Figure:
    """The visits that each policy saves at equal events, and its loss over the optimal schedule's at each price."""
    figure, axes = panels(2, outcomes.truth.nunique(), 2.4)
    for (above, below), rows in _by_truth(axes, outcomes):
        saved = rows[rows.metric == "visits_to_alarm_saved"].set_index("policy").loc[list(names)]
        for number, row in enumerate(saved.itertuples()):
            look = series(number, marker=True)
            above.plot([row.lowest, row.highest], [number] * 2, color=look["color"], linewidth=6, alpha=0.25)
            above.errorbar(row.value, number, xerr=_Z * row.mc_se, color=look["color"], marker=look["marker"])
        above.axvline(0, color=GREY, linewidth=0.6)
        above.set(xlabel="Visits saved", ylim=(len(names) - 0.5, -0.5), yticks=[])
        above.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        _excess(below, losses[losses.truth == rows.truth.iloc[0]], names, "Cost of a visit")
    axes[0, 0].set_yticks(range(len(names)), map(plain, names.values()))
    axes[1, 0].set_ylabel("Loss a patient, less\nthe optimal schedule's")
    shared_legend(figure, 3)
    return figure


@styled
def tests_and_delay(outcomes: pd.DataFrame, losses: pd.DataFrame, names: Mapping[str, str]) -> Figure:
    """Delay, as a paired difference from the reference, against tests; and each rule's loss over the planned tests'."""
    figure, axes = panels(2, outcomes.truth.nunique(), 2.4)
    for (above, below), rows in _by_truth(axes, outcomes):
        _curves(above, rows, "tests", "delay_vs_fixed", names)
        above.set_xlabel("Tests a patient")
        _excess(below, losses[losses.truth == rows.truth.iloc[0]], names, "Tests for a unit of delay")
    axes[0, 0].set_ylabel("Delay in detection,\nless the reference's")
    axes[1, 0].set_ylabel("Loss in tests a patient,\nless the planned tests'")
    shared_legend(figure, 3)
    return figure
