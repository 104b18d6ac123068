"""The thesis's figures of one patient."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from dynrisk.plots.patient import draw_marker, draw_risks
from dynrisk.plots.style import COLOURS, GREY, marker_axis, panels, plain, series, shared_legend, styled
from dynrisk.scheduling.outlook import Outlook


@styled
def hazard_and_marker(schematic: pd.DataFrame, view: Outlook, time_label: str, marker: str) -> Figure:
    """Figure 2: the hazard above the marker that drives it."""
    figure, axes = panels(2, 1, 1.7, sharex=True)
    hazard = schematic[schematic.curve == "hazard"]
    axes[0, 0].plot(hazard.time, hazard.value, color=COLOURS[1], label="Hazard")
    axes[0, 0].set(ylabel="Hazard of any event", ylim=0)
    draw_marker(axes[1, 0], view, hazard.time.max(), marker_axis(axes[1, 0], marker))
    axes[1, 0].set(xlabel=plain(time_label))
    shared_legend(figure)
    return figure


@styled
def planning_window(schematic: pd.DataFrame, view: Outlook, landmark: float, time_label: str, marker: str) -> Figure:
    """Figure 3: the marker so far on the left, and on the right survival against its limit."""
    figure, axes = panels(1, 2, 2.5)
    (past, future), survival = axes[0], schematic[schematic.curve == "survival"]
    draw_marker(past, view, landmark, marker_axis(past, marker))
    past.set(xlabel=plain(time_label), title="Up to today")
    future.axvspan(landmark, survival.window_end.iloc[0], color=COLOURS[4], alpha=0.2, linewidth=0, label="Window")
    future.plot(survival.time, survival.value, color=COLOURS[0], label="Event-free probability")
    future.axhline(survival.min_survival.iloc[0], color=COLOURS[1], linestyle="--", label="Limit")
    future.set(xlabel=plain(time_label), ylabel="Event-free probability", ylim=(0, 1.02), title="From today")
    shared_legend(figure, 5)
    return figure


@styled
def dynamic_predictions(outlooks: Mapping[float, Outlook], time_label: str, marker: str) -> Figure:
    """Figures 4 and 5: a panel for each visit, with the marker on the left axis and survival on the right."""
    figure, axes = panels(-(-len(outlooks) // 2), 2, 1.35, sharex=True, sharey=True)
    scale, name = marker_axis(axes[0, 0], marker), axes[0, 0].get_ylabel()  # the panels share this axis
    axes[0, 0].set_ylabel("")
    for place, (ax, (landmark, view)) in enumerate(zip(axes.flat, outlooks.items())):
        draw_marker(ax, view, landmark, scale)
        ax.axvline(landmark, color="black", linewidth=0.6, linestyle=":")
        ax.set_title(f"Visit {place + 1}, t = {landmark:.2f}", loc="left", pad=2)
        right = ax.twinx()
        draw_risks(right, view, complement=True)
        right.set(ylim=(0, 1.03), yticks=[0, 0.5, 1])
        right.spines["right"].set_visible(True)
        right.tick_params(labelright=place % 2 == 1, labelcolor=COLOURS[0])
    for ax in axes.flat[len(outlooks) :]:
        ax.set_visible(False)
    for ax in axes[-1]:
        ax.set_xlabel(plain(time_label))
    figure.supylabel(f"{name} (left axis); 1 - risk (right axis)")
    figure.suptitle("95% bands: the parameters and the patient's random effects")
    shared_legend(figure)
    return figure


@styled
def both_estimators(runs: pd.DataFrame, time_label: str) -> Figure:
    """Information gain against the visit's time: by particles, and by repeated runs of the nested scheme."""
    figure, axes = panels(1, 1, 2.8)
    ax, ours = axes[0, 0], runs[runs.run == 0]
    label = f"Nested Monte Carlo, one run of {runs.outer.iloc[0]} by {runs.inner.iloc[0]} draws"
    for _, run in runs[runs.run > 0].groupby("run"):
        ax.plot(run.time, run.ekl, "o--", color=GREY, linewidth=0.7, markersize=2.5, label=label)
    ax.fill_between(ours.time, ours.ekl - 2 * ours.ekl_se, ours.ekl + 2 * ours.ekl_se, color=COLOURS[0], alpha=0.3)
    ax.plot(ours.time, ours.ekl, color=COLOURS[0], linewidth=2, label="Particles, with 2 standard errors")
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set(xlabel=f"{plain(time_label)} of the next visit", ylabel="Information gain (nats)")
    shared_legend(figure)
    return figure


@styled
def model_probabilities(weights: pd.DataFrame) -> Figure:
    """A panel for each `way` of computing one patient's model probabilities, visit by visit."""
    ways, models = weights.groupby("way", sort=False), sorted(set(weights.model))
    figure, axes = panels(1, len(ways), 2.4, sharey=True)
    for ax, (way, rows) in zip(axes[0], ways):
        for model, own in rows.groupby("model"):
            ax.plot(own.visit, own.weight, **series(models.index(model), marker=True), label=plain(model))
        ax.set(title=way, xlabel="Visit", xticks=rows.visit.unique(), ylim=(-0.03, 1.03))
    axes[0, 0].set_ylabel("Probability of the model")
    shared_legend(figure, 5)
    return figure
