"""The validation stage's tables."""

import pandas as pd

from dynrisk.study.files import Summaries
from dynrisk.study.present import Table, with_limits, worded, words

_CELL = ["cause", "landmark", "horizon"]
_HEADINGS = {"auc": ("AUC", 2), "brier": ("Brier", 3), "observed_over_expected": ("observed / expected", 2)}


def make(data: Summaries) -> dict[str, Table]:
    """Every table, by its name in the catalogue."""
    metrics = data["metrics"]
    means = (
        metrics[metrics.metric == "auc"]
        .query("model == 'joint'")
        .groupby("cause", sort=False)
        .estimate.agg(["min", "max"])
    )
    ranges = "; ".join(f"{low:.2f} to {high:.2f} for {cause}" for cause, (low, high) in means.iterrows())
    unscored = metrics[(metrics.metric == "brier") & metrics.estimate.isna()].model.value_counts()
    counts = ", ".join(f"{words(model)} {count}" for model, count in unscored.items())
    missing = f" Cells not scored, for the reasons in the table of folds: {counts}." if counts else ""

    differences = data["differences"].query("reference == 'joint'")
    brier = differences[differences.metric == "brier"].dropna(subset="estimate")
    verdicts = [
        f"{words(model)}, worse in {(rows.lower > 0).sum()} and better in {(rows.upper < 0).sum()} of {len(rows)}"
        for model, rows in brier.groupby("model", sort=False)
    ]

    return {
        "scores": Table(
            metrics, f"The joint model's AUC is {ranges}.{missing}", _wide(metrics, ["n_scored", "n_cases"], 0)
        ),
        "differences": Table(
            differences,
            f"Cells in which the Brier score clearly differs from the joint model's: {'; '.join(verdicts)}.",
            _wide(differences, [], 1),
        ),
        "folds": _folds(data["folds"]),
    }


def _folds(folds: pd.DataFrame) -> Table:
    def distinct_sentences(messages: pd.Series) -> str:
        return " ".join(messages.dropna().astype(str).str.split(r"(?<=\.) ", regex=True).explode().unique())

    groups = worded(folds, "model").groupby(["model", "status"], sort=False)
    counts = groups.agg(folds=("fold", "size"), messages=("message", distinct_sentences)).reset_index()
    trouble = "; ".join(f"{r.model}, {r.folds} {r.status}" for r in counts[counts.status != "ok"].itertuples())
    finding = f"{(folds.status == 'ok').sum()} of {len(folds)} fits had no trouble in any cell"
    finding += f" ({trouble})." if trouble else "."
    return Table(folds, finding, counts, finding)


def _wide(table: pd.DataFrame, counts: list[str], more_decimals: int) -> pd.DataFrame:
    shown = table.drop_duplicates([*_CELL, "model"])[[*_CELL, "model", *counts]]
    if counts:  # a model that was not scored has no counts
        shown[counts] = shown[counts].astype(object).where(shown.n_scored > 0, axis=0)
    for metric, rows in table.groupby("metric", sort=False):
        heading, decimals = _HEADINGS[metric]
        shown[heading] = with_limits(rows, "estimate", decimals + more_decimals)
    shown[["landmark", "horizon"]] = shown[["landmark", "horizon"]].map("{:g}".format)
    return worded(shown, "model").rename(columns={"landmark": "s", "horizon": "w", "n_scored": "n", "n_cases": "cases"})
