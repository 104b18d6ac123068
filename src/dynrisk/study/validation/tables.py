"""The validation stage's tables."""

import json
import textwrap

import pandas as pd

from dynrisk.plots.style import label
from dynrisk.study.files import Summaries
from dynrisk.study.formulas import model_in_words
from dynrisk.study.methods import NAMES, definitions
from dynrisk.study.present import Table, labelled, number, with_limits

_CELL = ["cause", "landmark", "horizon"]
_HEADINGS = {
    "auc": ("AUC", 2),
    "brier": ("Brier score", 3),
    "ipa": ("IPA", 2),
    "observed_over_expected": ("observed / expected", 2),
    "calibration_slope": ("calibration slope", 2),
    "ici": ("ICI", 3),
}


def named(table: pd.DataFrame) -> pd.DataFrame:
    """With the names by which readers know the models."""
    return table.assign(model=table.model.map(NAMES))


def make(data: Summaries, own: bool) -> dict[str, Table]:
    """Every table, by its name in the catalogue."""
    metrics, differences = named(data["metrics"]), named(data["differences"].query("reference == 'joint'"))
    terms = definitions(data["metrics"].model.unique())
    for model, formulas in data["specifications"].itertuples(index=False):
        terms[NAMES[model]] += f" {model_in_words(json.loads(formulas), own)}"
    unscored = metrics[(metrics.metric == "brier") & metrics.estimate.isna()].model.value_counts()
    counts = ", ".join(f"{model.lower()} {count}" for model, count in unscored.items())
    missing = f" Cells not scored, for the reasons in the table of folds: {counts}." if counts else ""
    verdicts = "; ".join(
        f"{model.lower()}, better in {row.better} and worse in {row.worse}"
        for model, row in clear_cells(differences).iterrows()
    )
    return {
        "overview": _overview(metrics, differences)._replace(terms=terms),
        "scores": Table(
            data["metrics"],
            f"The joint model's AUC is {_ranges(metrics, 'auc')}.{missing}",
            side_by_side(metrics, ["auc", "brier", "ipa"], counts=True),
        ),
        "calibration_scores": Table(
            data["metrics"][
                data["metrics"].metric.isin(scores := ["observed_over_expected", "calibration_slope", "ici"])
            ],
            f"The joint model's calibration slope is {_ranges(metrics, 'calibration_slope')}.",
            side_by_side(metrics, scores),
        ),
        "differences": Table(
            data["differences"].query("reference == 'joint'"),
            f"Cells in which the Brier score clearly differs from the joint model's: {verdicts}.",
            side_by_side(differences, ["auc", "brier"], more_decimals=1),
        ),
        "folds": folds_table(named(data["folds"])),
    }


def _ranges(metrics: pd.DataFrame, metric: str) -> str:
    rows = metrics[(metrics.metric == metric) & (metrics.model == NAMES["joint"])].dropna(subset="estimate")
    limits = rows.groupby("cause", sort=False).estimate.agg(["min", "max"]).itertuples()
    return "; ".join(f"{low:.2f} to {high:.2f} for {label(cause)}" for cause, low, high in limits) or "unknown"


def clear_cells(differences: pd.DataFrame) -> pd.DataFrame:
    """By model, the numbers of cells in which its Brier score is clearly `better` or `worse` than the reference's."""
    brier = differences[differences.metric == "brier"]
    clear = pd.DataFrame({"better": brier.upper < 0, "worse": brier.lower > 0})
    return clear.groupby(brier.model, sort=False).sum()


def _overview(metrics: pd.DataFrame, differences: pd.DataFrame) -> Table:
    cause = metrics.cause.iloc[0]
    cells = metrics[metrics.cause == cause].pivot(index=_CELL, columns=["metric", "model"], values="estimate")
    common = cells["brier"].dropna(axis=1, how="all").dropna().index
    means = cells.loc[common].mean().unstack("metric").reindex(metrics.model.unique()).rename_axis("model")
    compared = differences[pd.MultiIndex.from_frame(differences[_CELL]).isin(common)]
    table = means[["auc", "brier", "ipa", "calibration_slope"]].join(clear_cells(compared))
    shown = pd.DataFrame({_HEADINGS[name][0]: table[name].map(lambda v: number(v, 3)) for name in table.columns[:4]})
    shown[[f"clearly better, of {len(common)} windows", "clearly worse"]] = table[["better", "worse"]]
    if len(table.ipa.dropna()) < 2 or pd.isna(table.ipa.iloc[0]):
        return Table(table.reset_index(), "Too few models could be scored in any one window.", shown.reset_index())
    joint, best = table.iloc[0], table.ipa.iloc[1:].idxmax()
    finding = (
        f"For {label(cause)}, the joint model has an AUC of {joint.auc:.2f} and removes {joint.ipa:.0%} of the "
        f"prediction error of having no model. The best other ({best.lower()}) removes {table.ipa[best]:.0%}, "
        f"and is clearly better in {table.better[best]:.0f} of {len(common)} windows."
    )
    return Table(table.reset_index(), finding, shown.reset_index(), headline=finding)


def folds_table(folds: pd.DataFrame) -> Table:
    """Each model's fits by how they ended."""
    groups = folds.groupby(["model", "status"], sort=False)
    counts = groups.agg(folds=("fold", "size"), message=("message", "first")).reset_index()
    counts["the first one's message"] = [textwrap.shorten(text, 160) for text in counts.pop("message").fillna("")]
    trouble = "; ".join(f"{r.model}, {r.folds} {r.status}" for r in counts[counts.status != "ok"].itertuples())
    finding = f"{(folds.status == 'ok').sum()} of {len(folds)} fits in the folds had no trouble in any cell"
    finding += f" ({trouble})." if trouble else "."
    return Table(folds, finding, counts, finding)


def side_by_side(table: pd.DataFrame, metrics: list[str], counts: bool = False, more_decimals: int = 0) -> pd.DataFrame:
    """A row for each model in each cell, and a column for each metric with its limits."""
    rows = table[table.metric == metrics[0]]
    windows = [f"{start:g} to {start + horizon:g}" for start, horizon in zip(rows.landmark, rows.horizon)]
    shown = labelled(rows[["cause"]], "cause").assign(window=windows, model=rows.model)
    if counts:  # a model that was not scored has no counts
        shown[["at risk", "cases"]] = rows[["n_scored", "n_cases"]].astype(object).where(rows.n_scored > 0, axis=0)
    for metric in metrics:
        heading, decimals = _HEADINGS[metric]
        shown[heading] = with_limits(table[table.metric == metric], "estimate", decimals + more_decimals)
    return shown
