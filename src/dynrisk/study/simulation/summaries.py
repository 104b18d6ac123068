"""The small tables from which all of the stage's tables and figures are made."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.simulation.catalogue import SUMMARIES
from dynrisk.study.simulation.contests import contests
from dynrisk.study.simulation.metrics import BY_SUBJECT, CELL, Metrics
from dynrisk.study.simulation.replicates import Results


def _side_by_side(subjects: pd.DataFrame) -> pd.DataFrame:
    """A column for each method and metric, rounded far below Monte Carlo error: this is the stage's largest file."""
    wide = subjects.pivot(index=["scenario", *CELL, "id", "true_risk"], columns="method", values=BY_SUBJECT)
    return wide.set_axis([f"{method}_{metric}" for metric, method in wide.columns], axis=1).round(5).reset_index()


def summarise(
    protocol: Mapping[str, Any], scenarios: Mapping[str, Mapping[str, Any]], batches: Mapping[str, Sequence[str]]
) -> dict[str, pd.DataFrame]:
    """Pool each scenario's batch files, and stack the scenarios' summaries. A sweep's points go only into `sweep`."""
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in SUMMARIES["summarise"]}
    for name, settings in scenarios.items():
        results = Results.combine(map(Results.load, batches[name]))
        metrics = Metrics(Scenario.from_settings(name, protocol, settings), results)
        summary, differences = metrics.summary(), metrics.differences()
        if sweep := settings.get("sweep"):
            keys = {"scenario": settings.get("point_of", name), "label": sweep["label"], "value": sweep["value"]}
            parts["sweep"].append(contests(summary, differences).assign(**keys))
        if "point_of" in settings:
            continue
        about = {"title": settings.get("title", name), "about": settings.get("about"), "interval": protocol["interval"]}
        tables = {
            "scenarios": pd.DataFrame([{"scenario": name, **about, "replicates": len(results.replicate)}]),
            "summary": summary,
            "differences": differences,
            "subjects": _side_by_side(metrics.subjects()),
            "subject_boxes": metrics.subject_boxes(),
            "counts": metrics.counts(settings.get("published")),
            "failures": metrics.failures(),
            "ranking": metrics.ranking(),
        }
        for key, table in tables.items():
            parts[key].append(table)
    parts["sweep"] = parts["sweep"] or [pd.DataFrame(columns=["scenario", "value"])]
    made = {key: pd.concat([t for t in each if len(t)] or each[:1], ignore_index=True) for key, each in parts.items()}
    return made | {"sweep": made["sweep"].sort_values(["scenario", "value"], kind="stable")}
