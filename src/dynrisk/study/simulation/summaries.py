"""The small tables from which all of the stage's tables and figures are made."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.simulation.metrics import BY_SUBJECT, CELL, Metrics
from dynrisk.study.simulation.replicates import Results


def _side_by_side(subjects: pd.DataFrame) -> pd.DataFrame:
    """A column for each method and metric, rounded far below Monte Carlo error: this is the stage's largest file."""
    wide = subjects.pivot(index=["scenario", *CELL, "id", "true_risk"], columns="method", values=BY_SUBJECT)
    return wide.set_axis([f"{method}_{metric}" for metric, method in wide.columns], axis=1).round(5).reset_index()


def summarise(
    protocol: Mapping[str, Any], scenarios: Mapping[str, Mapping[str, Any]], batches: Mapping[str, Sequence[str]]
) -> dict[str, pd.DataFrame]:
    """Pool each scenario's batch files, and stack the scenarios' summaries."""
    parts = []
    for name, settings in scenarios.items():
        results = Results.combine(map(Results.load, batches[name]))
        metrics = Metrics(Scenario.from_settings(name, protocol, settings), results)
        about = {"title": settings.get("title", name), "replicates": len(results.replicate)}
        parts.append(
            {
                "scenarios": pd.DataFrame([{"scenario": name, **about, "interval": protocol["interval"]}]),
                "summary": metrics.summary(),
                "differences": metrics.differences(),
                "subjects": _side_by_side(metrics.subjects()),
                "subject_boxes": metrics.subject_boxes(),
                "counts": metrics.counts(settings.get("published")),
                "failures": metrics.failures(),
            }
        )
    return {
        key: pd.concat([part[key] for part in parts if len(part[key])] or [parts[0][key]], ignore_index=True)
        for key in parts[0]
    }
