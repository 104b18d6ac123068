"""The simulation stage's figures, from its summaries."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from dynrisk.plots import simulation as plots
from dynrisk.plots.style import set_labels
from dynrisk.study.files import Summaries
from dynrisk.study.methods import NAMES
from dynrisk.study.present import Drawn, nothing_to_draw
from dynrisk.study.simulation.catalogue import ITEMS
from dynrisk.study.simulation.conclusions import sweep_in_words
from dynrisk.study.simulation.contests import LANDMARK_METHODS, MSEP, first_cause
from dynrisk.study.simulation.estimators import SLIDES_METHODS


def _error(rows: pd.DataFrame) -> str:
    best = rows.sort_values("ratio").drop_duplicates("scenario")["method"].value_counts()
    return f"Scenarios won: {', '.join(f'{NAMES[method].lower()} {count}' for method, count in best.items())}."


def _strength(rows: pd.DataFrame) -> str:
    return " ".join(sweep_in_words(each) for _, each in rows.groupby("scenario", sort=False))


def _differences(rows: pd.DataFrame) -> str:
    landmark = rows[rows["method"].isin(LANDMARK_METHODS)]
    shares = (landmark["median"] < 0).groupby(landmark["scenario"], sort=False).agg(["sum", "size"])
    counts = "; ".join(f"{name}, {won} of {total}" for name, won, total in shares.itertuples())
    return f"Comparisons with a landmark model in which the median favours the joint model: {counts}."


def _ranges(what: str, column: str, form: str, rows: pd.DataFrame) -> str:
    spans = rows.groupby("method", sort=False)[column].agg(["min", "max"]).itertuples()
    told = "; ".join(f"{NAMES[name].lower()} {low:{form}} to {high:{form}}" for name, low, high in spans)
    return f"The {what} over the cells: {told}."


def _association(rows: pd.DataFrame) -> str:
    outside = (rows["true"] < rows["lower"]) | (rows["true"] > rows["upper"])
    return f"The true coefficients lie outside the fitted intervals {outside.mean():.0%} of the time."


def _trajectories(rows: pd.DataFrame) -> str:
    ends = rows.groupby(["scenario", "landmark", "curve"])["value"].last().unstack()
    gaps = (ends["joint"] - ends["true"]).abs().groupby("scenario").max()
    told = "; ".join(f"{name}, {gap:.2f}" for name, gap in gaps.items())
    return f"The joint model's largest error in the marker at a window's end: {told}."


def _patient(rows: pd.DataFrame) -> str:
    ends = rows[rows["curve"] != "visits"].groupby(["landmark", "curve"])["value"].last()
    told = "; ".join(f"{cause} {risk:.0%} from landmark {landmark:g}" for (landmark, cause), risk in ends.items())
    return f"The risks at the longest horizon: {told}."


def make(data: Summaries) -> dict[str, Drawn]:
    """Every figure, by its item's name, under the question that it answers."""
    with set_labels(NAMES):
        made = _figures(data)
    for item in ITEMS:
        if item.kind == "figure":
            made[item.name].figure.suptitle(item.title)
    return made


def _figures(data: Summaries) -> dict[str, Drawn]:
    """One that no scenario asks for says so."""
    titles = data["scenarios"].set_index("scenario")["title"]

    def drawn(rows: pd.DataFrame, draw: Callable[[pd.DataFrame], Figure], find: Callable[[pd.DataFrame], str]) -> Drawn:
        if rows.empty:
            return nothing_to_draw("No scenario of this run gives this figure.")
        doubt = "" if "converged" not in rows or rows["converged"].all() else " This fit did not converge."
        rows = rows.assign(scenario=rows["scenario"].map(titles).astype(str))
        return Drawn(draw(rows), find(rows) + doubt)

    made = {
        "error": drawn(data["ranking"], plots.ratios, _error),
        "strength": drawn(data["sweep"], plots.sweep, _strength),
        "association": drawn(data["association"], plots.association, _association),
        "trajectories": drawn(data["trajectories"], plots.trajectories, _trajectories),
        "example_patient": drawn(data["example_patient"], plots.example_patient, _patient),
    }
    for name, table, metric, draw, find in (
        ("msep", data["differences"], MSEP, plots.differences, _differences),
        ("auc", data["summary"], "expected_auc", plots.expected_auc, partial(_ranges, "expected AUC", "value", ".2f")),
    ):
        rows = table[(table["metric"] == metric) & table["method"].isin(SLIDES_METHODS)]
        first = first_cause(rows)
        made[name], made[f"{name}_competing"] = drawn(rows[first], draw, find), drawn(rows[~first], draw, find)
    boxes, level = data["subject_boxes"], data["scenarios"]["interval"].iloc[0]
    for name, form in {"relative_bias": "+.1%", "coverage": ".1%", "interval_length": ".3f"}.items():
        find = partial(_ranges, f"median {name.replace('_', ' ')}", "median", form)
        made[name] = drawn(boxes[boxes["metric"] == name], partial(plots.over_subjects, level=level), find)
    return made
