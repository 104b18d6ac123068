"""The joint model against the best landmark model, cell by cell."""

import numpy as np
import pandas as pd

JOINT, LANDMARK_METHODS = "joint_marginal", ["naive", "two_stage", "pseudo_value"]
CELL = ["scenario", "cause", "landmark", "horizon"]
MSEP = "msep_with_failures"


def first_cause(table: pd.DataFrame) -> pd.Series:
    """Which rows are of their scenario's first cause, the one that is judged."""
    return table["cause"] == table.groupby("scenario")["cause"].transform("first")


def contests(summary: pd.DataFrame, differences: pd.DataFrame) -> pd.DataFrame:
    """The CELL; the best landmark `method`; the MSEP of `joint` and `best`; ratio, difference, mc_se and winner.

    The best has the lowest MSEP in its cell, failures included. A winner leads by over two Monte Carlo errors.
    """
    errors = summary[(summary["metric"] == MSEP) & first_cause(summary)]
    landmark_models = errors[errors["method"].isin(LANDMARK_METHODS)].sort_values("value", kind="stable")
    best = landmark_models.drop_duplicates(CELL)[[*CELL, "method", "value"]].rename(columns={"value": "best"})
    joint = errors[errors["method"] == JOINT][[*CELL, "replicates", "value"]].rename(columns={"value": "joint"})
    paired = differences[differences["metric"] == MSEP][[*CELL, "method", "value", "mc_se"]]
    table = joint.merge(best).merge(paired.rename(columns={"value": "difference"}))
    clear = table["difference"].abs() > 2 * table["mc_se"]
    winner = np.where(clear, np.where(table["difference"] < 0, "joint", "landmark"), "neither")
    return table.assign(ratio=table["best"] / table["joint"], winner=winner)


def wins(cells: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each value of `by`, the cells that `joint`, `landmark` and `neither` win."""
    counts = pd.crosstab(cells[by], cells["winner"])
    return counts.reindex(index=cells[by].unique(), columns=["joint", "landmark", "neither"], fill_value=0)
