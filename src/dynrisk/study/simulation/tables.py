"""The simulation stage's tables, from its summaries."""

import numpy as np
import pandas as pd

from dynrisk.study.files import Summaries
from dynrisk.study.methods import NAMES
from dynrisk.study.present import Table, number
from dynrisk.study.simulation import overview
from dynrisk.study.simulation.conclusions import conclusions, sweep_in_words
from dynrisk.study.simulation.contests import CELL, contests

_METRICS = {
    "msep": "MSEP",
    "auc": "realised AUC",
    "relative_bias": "relative bias",
    "coverage": "coverage",
    "interval_length": "interval length",
}


def make(data: Summaries) -> dict[str, Table]:
    """Every table, by its item's name."""
    titles = data["scenarios"].set_index("scenario")["title"]
    cells = contests(data["summary"], data["differences"])
    verdicts, evidence = conclusions(data["summary"], data["differences"], data["sweep"])
    made = {
        "winners": overview.winners(data["ranking"], cells, data["scenarios"]),
        "ratios": overview.ratios(data["ranking"], titles),
        "conclusions": _conclusions(verdicts),
        "contests": Table(cells, _tally(cells), _contests(cells, ["scenario"])),
        "sweep": _sweep(data["sweep"]),
        "evidence": _evidence(evidence),
        "counts": _counts(data["counts"]),
        "accuracy": _accuracy(data["summary"]),
        "failures": _failures(data["failures"], titles),
        "intervals": _intervals(data["summary"]),
    }
    return {name: _named(table, titles) for name, table in made.items()}


def _named(table: Table, titles: pd.Series) -> Table:
    """With the names that readers know for scenarios, methods and metrics."""
    shown = table.values if table.shown is None else table.shown
    names = {"scenario": titles.to_dict(), "method": NAMES, "metric": _METRICS}
    shown = shown.assign(**{key: [each.get(v, v) for v in shown[key]] for key, each in names.items() if key in shown})
    times = {key: shown[key].map("{:g}".format) for key in ("landmark", "horizon") if key in shown}
    return table._replace(shown=shown.assign(**times).rename(columns=NAMES))


def _wide(table: pd.DataFrame, rows: list[str], column: str) -> pd.DataFrame:
    """The `text` of each value of `column`, side by side, with everything in its first order."""
    wide = table.pivot(index=rows, columns=column, values="text")
    wide = wide.reindex(pd.MultiIndex.from_frame(table[rows].drop_duplicates()), columns=table[column].unique())
    return wide.reset_index()


def _beside(values: pd.Series, others: pd.Series) -> list[str]:
    return [f"{value} ({other})" if other else value for value, other in zip(values, others.map(number))]


def _conclusions(table: pd.DataFrame) -> Table:
    tally = ", ".join(f"{verdict}: {count}" for verdict, count in table["verdict"].value_counts().items())
    verdicts = [
        row.verdict if pd.isna(row.out_of) else f"{row.verdict} ({row.holds_in:.0f} of {row.out_of:.0f} cells)"
        for row in table.itertuples()
    ]
    shown = table.assign(verdict=verdicts)[["test", "slides", "scenario", "criterion", "verdict", "found", "table"]]
    return Table(table, f"{len(table)} tests of the slides' conclusions ({tally}).", shown)


def _tally(cells: pd.DataFrame) -> str:
    joint, landmark = ((cells["winner"] == side).sum() for side in ("joint", "landmark"))
    return f"Of {len(cells)} cells the joint model wins {joint}, and the best landmark model {landmark}."


def _contests(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    shown = cells[[*keys, "landmark", "horizon"]].assign(
        **{
            "joint model's MSEP": cells["joint"],
            "best landmark model": cells["method"].map(lambda method: NAMES[method].split()[0]),
            "its MSEP": cells["best"],
            "ratio": cells["ratio"].map("{:.2f}".format),
            "difference": _beside(cells["difference"].map(number), cells["mc_se"]),
        }
    )
    return shown.assign(winner=cells["winner"])


def _sweep(sweep: pd.DataFrame) -> Table:
    if sweep.empty:
        return Table(sweep[["scenario", "value"]], "No scenario of this run has a sweep.")
    finding = " ".join(sweep_in_words(rows) for _, rows in sweep.groupby("scenario", sort=False))
    keys = ["scenario", "value"] if sweep["scenario"].nunique() > 1 else ["value"]
    shown = _contests(sweep.assign(value=sweep["value"].map("{:g}".format)), keys)
    return Table(sweep, f"{finding} Each value has at least {sweep['replicates'].min()} replicates.", shown)


def _evidence(evidence: pd.DataFrame) -> Table:
    if evidence.empty:
        return Table(evidence, "This run has none of the scenarios of those tests.")
    keys = ["test", "scenario", "landmark", "horizon", "method", "holds"]
    figures = evidence.assign(figures=[f"{row.quantity} {row.value:.4f}" for row in evidence.itertuples()])
    shown = figures.groupby(keys, sort=False, dropna=False, as_index=False)["figures"].agg("; ".join)
    shown["holds"] = shown.pop("holds").map({True: "yes", False: "no"})
    return Table(
        evidence, f"The conclusions hold in {(shown['holds'] == 'yes').sum()} of these {len(shown)} rows.", shown
    )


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


def _by_cell(rows: pd.DataFrame, first: list[str]) -> pd.DataFrame:
    """A row for each cell and a column for each method. The cell is one column, so that all fit across a page."""
    cells = [f"{row.cause}, {row.landmark:g} to {row.landmark + row.horizon:g}" for row in rows.itertuples()]
    return _wide(rows.assign(cell=cells), [*first, "scenario", "cell"], "method")


def _accuracy(summary: pd.DataFrame) -> Table:
    msep, whole, auc = (summary[summary["metric"] == name] for name in ("msep", "msep_with_failures", "auc"))
    with_failures = whole["value"].where(msep["failures"].to_numpy() > 0)
    rows = [
        msep.assign(text=_beside(msep["value"].map(number), with_failures)),
        auc.assign(text=[number(value, 3) for value in auc["value"]]),
    ]
    best = whole.sort_values("value").drop_duplicates(CELL)["method"].value_counts()
    tally = ", ".join(f"{NAMES[method].lower()} in {count}" for method, count in best.items())
    shown = _by_cell(pd.concat(rows), ["metric"])
    return Table(pd.concat([msep, whole, auc]), f"The lowest MSEP of {best.sum()} cells: {tally}.", shown)


def _failures(failures: pd.DataFrame, titles: pd.Series) -> Table:
    if failures.empty:
        return Table(failures, "No fit failed.", fits="No fit of the simulation failed.")
    totals = failures.groupby([*CELL, "method", "replicates"], as_index=False)["failures"].sum()
    worst = totals.loc[(totals["failures"] / totals["replicates"]).idxmax()]
    finding = (
        f"The {NAMES[worst['method']].lower()} model failed most often, in “{titles[worst['scenario']]}” for "
        f"{worst['cause']} at landmark {worst['landmark']:g} "
        f"and horizon {worst['horizon']:g}: {worst['failures']} of {worst['replicates']}."
    )
    text = [f"{row.failures} of {row.replicates}" for row in totals.itertuples()]
    return Table(failures, finding, _by_cell(totals.assign(text=text), []).fillna("0"), finding)


def _intervals(summary: pd.DataFrame) -> Table:
    forms = {"relative_bias": "+.1%", "coverage": ".1%", "interval_length": ".3f"}
    rows = summary[summary["metric"].isin(forms)]
    if rows.empty:
        return Table(rows, "No scenario asks for intervals.")
    text = ["" if np.isnan(value) else format(value, forms[m]) for m, value in zip(rows["metric"], rows["value"])]
    joint = rows[rows["method"] == "joint_marginal"].groupby("metric")["value"]
    finding = (
        f"The joint model's bias is at most {joint.get_group('relative_bias').abs().max():.1%}, and its "
        f"coverage {joint.min()['coverage']:.1%} to {joint.max()['coverage']:.1%}."
    )
    return Table(rows, finding, _by_cell(rows.assign(text=text), ["metric"]))
