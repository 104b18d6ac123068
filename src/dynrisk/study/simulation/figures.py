"""The simulation stage's figures, from its summaries."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from dynrisk.plots import simulation as plots
from dynrisk.plots.style import panels
from dynrisk.study.files import Summaries
from dynrisk.study.present import Drawn, words


def _differences(rows: pd.DataFrame) -> str:
    landmark = rows[rows["method"] != "joint_conditional"]
    shares = (landmark["median"] < 0).groupby(landmark["scenario"], sort=False).agg(["sum", "size"])
    counts = "; ".join(f"{words(name)} {won} of {total}" for name, won, total in shares.itertuples())
    return f"Comparisons with a landmark model in which the median favours the joint model: {counts}."


def _ranges(column: str, form: str, rows: pd.DataFrame) -> str:
    spans = rows.groupby("method", sort=False)[column].agg(["min", "max"]).itertuples()
    told = "; ".join(f"{words(name)} {low:{form}} to {high:{form}}" for name, low, high in spans)
    return f"Over the cells: {told}."


def _association(rows: pd.DataFrame) -> str:
    outside = (rows["true"] < rows["lower"]) | (rows["true"] > rows["upper"])
    return f"The true coefficients lie outside the fitted intervals {outside.mean():.0%} of the time."


def _trajectories(rows: pd.DataFrame) -> str:
    ends = rows.groupby(["scenario", "landmark", "curve"])["value"].last().unstack()
    gaps = (ends["joint"] - ends["true"]).abs().groupby("scenario").max()
    told = "; ".join(f"{words(name)} {gap:.2f}" for name, gap in gaps.items())
    return f"The joint model's largest error in the marker at a window's end: {told}."


def _patient(rows: pd.DataFrame) -> str:
    ends = rows[rows["curve"] != "visits"].groupby(["landmark", "curve"])["value"].last()
    told = "; ".join(f"{cause} {risk:.0%} from landmark {landmark:g}" for (landmark, cause), risk in ends.items())
    return f"The risks at the longest horizon: {told}."


def make(data: Summaries) -> dict[str, Drawn]:
    """Every figure, by its item's name. One that no scenario asks for says so."""
    titles = data["scenarios"].set_index("scenario")["title"]

    def drawn(rows: pd.DataFrame, draw: Callable[[pd.DataFrame], Figure], find: Callable[[pd.DataFrame], str]) -> Drawn:
        if rows.empty:
            figure, axes = panels(1, 1, height=0.6)
            axes[0, 0].set_axis_off()
            axes[0, 0].text(0.5, 0.5, nothing := "No scenario of this run gives this figure.", ha="center")
            return Drawn(figure, nothing)
        doubt = "" if "converged" not in rows or rows["converged"].all() else " This fit did not converge."
        return Drawn(draw(rows.assign(scenario=rows["scenario"].map(titles).astype(str))), find(rows) + doubt)

    made = {
        "association": drawn(data["association"], plots.association, _association),
        "trajectories": drawn(data["trajectories"], plots.trajectories, _trajectories),
        "example_patient": drawn(data["example_patient"], plots.example_patient, _patient),
    }
    errors = data["differences"].query("metric == 'msep_with_failures'")
    aucs = data["summary"].query("metric == 'expected_auc'")
    for name, rows, draw, find in (
        (
            "msep",
            errors,
            partial(plots.boxplots, label="Joint MSEP less the other's, x 1000", reference=0, linear_within=1),
            _differences,
        ),
        ("auc", aucs, partial(plots.means, label="AUC"), partial(_ranges, "value", ".2f")),
    ):
        first = rows["cause"] == rows.groupby("scenario")["cause"].transform("first")
        made[name], made[f"{name}_competing"] = drawn(rows[first], draw, find), drawn(rows[~first], draw, find)
    boxes = data["subject_boxes"]
    for name, reference, form in (
        ("relative_bias", 0, "+.1%"),
        ("coverage", data["scenarios"]["interval"].iloc[0], ".1%"),
        ("interval_length", None, ".3f"),
    ):
        label, linear_within = name.replace("_", " ").capitalize(), 0.1 if name == "relative_bias" else None
        draw = partial(plots.boxplots, label=label, reference=reference, linear_within=linear_within)
        made[name] = drawn(boxes[boxes["metric"] == name], draw, partial(_ranges, "median", form))
    return made
