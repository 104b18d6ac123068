"""The thesis stage's figures, each with its finding."""

import numpy as np
import pandas as pd

from dynrisk import plots
from dynrisk.plots import thesis
from dynrisk.plots.cohort import draw_trajectories
from dynrisk.plots.style import label
from dynrisk.scheduling.outlook import Outlook
from dynrisk.study.files import Summaries
from dynrisk.study.present import Drawn


def make(data: Summaries, time_label: str) -> dict[str, Drawn]:
    """Every figure, by its name in the catalogue."""
    schematic, residuals, incidence, baseline = (data[n] for n in ("schematic", "residuals", "incidence", "baseline"))
    first, second = _outlooks(data, 1), _outlooks(data, 2)
    setting, hazard = schematic.iloc[0], schematic.value[schematic.curve == "hazard"]
    landmark, planned = list(first.items())[setting.visit - 1]
    drawn = data["trajectories"].query("line > 0").groupby("outcome", sort=False).value
    means = "; ".join(f"{mean:.2f} for {label(outcome)}" for outcome, mean in drawn.mean().items())
    inside, ratio = incidence.fitted.between(incidence.lower, incidence.upper), baseline.groupby("cause").hazard
    labels = time_label, setting.marker
    return {
        "figure_1": Drawn(
            draw_trajectories(data["trajectories"], time_label),
            f"The mean of {label(setting.marker, unit=False)} is {means}." if means else "Each band is one level.",
        ),
        "figure_2": Drawn(
            thesis.hazard_and_marker(schematic, first[max(first)], *labels),
            f"Along this path the hazard runs from {hazard.min():.2g} to {hazard.max():.2g}.",
        ),
        "figure_3": Drawn(
            thesis.planning_window(schematic, planned, landmark, *labels),
            f"At time {landmark:.2f} the window runs to {setting.window_end:.2f}.",
        ),
        "figure_4": Drawn(thesis.dynamic_predictions(first, *labels), _change(first)),
        "figure_5": Drawn(thesis.dynamic_predictions(second, *labels), _change(second)),
        "estimators": Drawn(thesis.both_estimators(data["nested"], time_label), _noise(data["nested"])),
        "residuals": Drawn(
            plots.residuals(residuals, time_label),
            f"The residuals have mean {residuals.standardised.mean():.3f} and SD {residuals.standardised.std():.2f}; "
            f"{(residuals.standardised.abs() > 3).mean():.1%} lie beyond 3, where a right model would put 0.3%.",
        ),
        "incidence": Drawn(
            plots.incidence(incidence, time_label),
            f"The fitted incidence lies within the observed limits at {inside.sum()} of {len(inside)} points.",
        ),
        "baseline": Drawn(
            plots.baseline_hazard(baseline, time_label),
            f"The baseline hazard varies by a factor of {(ratio.max() / ratio.min()).max():.1f} over follow-up.",
        ),
    }


def _outlooks(data: Summaries, example: int) -> dict[float, Outlook]:
    """An example patient's curves, by landmark."""
    tables = [data[f"example_{name}"].query(f"example == {example}") for name in Outlook._fields]
    return {landmark: Outlook(*(t[t.landmark == landmark] for t in tables)) for landmark in tables[1].landmark.unique()}


def _change(outlooks: dict[float, Outlook]) -> str:
    """Over the longest window that every panel shows."""
    totals = {landmark: view.risks.groupby("time").risk.sum() for landmark, view in outlooks.items()}
    window = totals[max(totals)].index[-1] - max(totals)
    risk = pd.Series({landmark: np.interp(landmark + window, total.index, total) for landmark, total in totals.items()})
    return (
        f"The risk of an event within {window:.2f} of the visit is {risk.iloc[0]:.1%} at the first and "
        f"{risk.iloc[-1]:.1%} at the last. It is lowest at time {risk.idxmin():.2f} ({risk.min():.1%}) and highest at "
        f"{risk.idxmax():.2f} ({risk.max():.1%})."
    )


def _noise(runs: pd.DataFrame) -> str:
    ours, nested = runs[runs.run == 0], runs[runs.run > 0]
    if nested.empty:
        return f"The gain reaches {ours.ekl.max():.2g} nats. The nested scheme needs one plain Gaussian marker."
    picks = nested.loc[nested.groupby("run").ekl.idxmax()].time.nunique()
    return (
        f"The nested scheme's standard error is {nested.ekl_se.mean():.2g} nats, "
        f"{nested.ekl_se.mean() / ours.ekl_se.mean():.0f} times ours. {(nested.ekl < 0).sum()} of its {len(nested)} "
        f"values are negative. Distinct best times in its {nested.run.max()} runs: {picks}."
    )
