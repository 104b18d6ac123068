"""The simulation stage's tables, from its summaries."""

import numpy as np
import pandas as pd

from dynrisk.study.files import Summaries
from dynrisk.study.present import Table, number, worded, words
from dynrisk.study.simulation.conclusions import conclusions

_CELL = ["scenario", "cause", "landmark", "horizon"]


def _wide(table: pd.DataFrame, rows: list[str], column: str) -> pd.DataFrame:
    """The `text` of each value of `column`, side by side, with everything in its first order."""
    wide = table.pivot(index=rows, columns=column, values="text")
    wide = wide.reindex(pd.MultiIndex.from_frame(table[rows].drop_duplicates()), columns=table[column].unique())
    return worded(wide.reset_index(), "scenario", "metric").rename(columns=words)


def _beside(values: pd.Series, others: pd.Series) -> list[str]:
    return [f"{value} ({other})" if other else value for value, other in zip(values, others.map(number))]


def _conclusions(data: Summaries) -> Table:
    table = conclusions(data["summary"], data["differences"])
    tally = ", ".join(f"{verdict}: {count}" for verdict, count in table["verdict"].value_counts().items())
    held = table["holds_in"].astype(str) + " of " + table["out_of"].astype(str)
    shown = worded(table, "scenario").assign(cells=held)[
        ["slides", "scenario", "criterion", "cells", "verdict", "found"]
    ]
    return Table(table, f"{len(table)} tests of the slides' conclusions ({tally}).", shown)


def _counts(counts: pd.DataFrame) -> Table:
    at_risk = counts["horizon"].isna()
    names = counts["count"] + np.where(at_risk, "", " within " + counts["horizon"].map("{:g}".format))
    text = _beside(counts["mean"].map("{:.1f}".format), counts["slides"])
    finding = "No published counts were given."
    if counts["slides"].notna().any():
        gap = counts["difference"].abs()
        finding = f"The numbers at risk are within {(gap / counts['slides'])[at_risk].max():.1%} of the slides'"
        finding += f", and the events within {gap[~at_risk].max():.1f}." if gap[~at_risk].notna().any() else "."
        finding += f" Monte Carlo errors of the former reach {(counts['mc_se'] / counts['mean'])[at_risk].max():.1%}."
    return Table(counts, finding, _wide(counts.assign(name=names, text=text), ["scenario", "landmark"], "name"))


def _accuracy(summary: pd.DataFrame) -> Table:
    msep, whole, auc = (summary[summary["metric"] == name] for name in ("msep", "msep_with_failures", "auc"))
    with_failures = whole["value"].where(msep["failures"].to_numpy() > 0)
    rows = [
        msep.assign(text=_beside(msep["value"].map(number), with_failures)),
        auc.assign(text=[number(value, 3) for value in auc["value"]]),
    ]
    best = whole.sort_values("value").drop_duplicates(_CELL)["method"].value_counts()
    tally = ", ".join(f"{words(method)} in {count}" for method, count in best.items())
    shown = _wide(pd.concat(rows), ["metric", *_CELL], "method")
    return Table(pd.concat([msep, whole, auc]), f"The lowest MSEP of {best.sum()} cells: {tally}.", shown)


def _failures(failures: pd.DataFrame) -> Table:
    if failures.empty:
        return Table(failures, "No fit failed.", fits="No fit failed.")
    totals = failures.groupby([*_CELL, "method", "replicates"], as_index=False)["failures"].sum()
    worst = totals.loc[totals["failures"].idxmax()]
    finding = (
        f"Most failed for the {words(worst['method'])} model in the scenario {words(worst['scenario'])}, for "
        f"{worst['cause']} at landmark {worst['landmark']:g} "
        f"and horizon {worst['horizon']:g}: {worst['failures']} of {worst['replicates']}."
    )
    shown = _wide(totals.assign(text=totals["failures"].astype(str)), [*_CELL, "replicates"], "method")
    return Table(failures, finding, shown.fillna("0"), finding)


def _intervals(summary: pd.DataFrame) -> Table:
    forms = {"relative_bias": "+.1%", "coverage": ".1%", "interval_length": ".3f"}
    rows = summary[summary["metric"].isin(forms)]
    if rows.empty:
        return Table(rows, "No scenario asks for intervals.")
    text = ["" if np.isnan(value) else format(value, forms[m]) for m, value in zip(rows["metric"], rows["value"])]
    joint = rows[rows["method"] == "joint_marginal"].groupby("metric")["value"]
    finding = (
        f"The marginal joint estimator's bias is at most {joint.get_group('relative_bias').abs().max():.1%}, and its "
        f"coverage {joint.min()['coverage']:.1%} to {joint.max()['coverage']:.1%}."
    )
    return Table(rows, finding, _wide(rows.assign(text=text), ["metric", *_CELL], "method"))


def make(data: Summaries) -> dict[str, Table]:
    """Every table, by its item's name."""
    return {
        "conclusions": _conclusions(data),
        "counts": _counts(data["counts"]),
        "accuracy": _accuracy(data["summary"]),
        "failures": _failures(data["failures"]),
        "intervals": _intervals(data["summary"]),
    }
