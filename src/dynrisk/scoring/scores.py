"""Scoring several models' risks on one risk set."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.arguments import check_interval, whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import InputError, first_few, warn
from dynrisk.scoring import calibration, metrics
from dynrisk.scoring.censoring import WindowOutcomes
from dynrisk.scoring.metrics import UNDEFINED, Statistic
from dynrisk.scoring.predictions import Cell, risks_by_cell

_METRICS = {
    "auc": metrics.censored_auc,
    "brier": metrics.brier,
    "observed_over_expected": metrics.observed_over_expected,
}
_COMPARED = ("auc", "brier")  # a ratio is best at 1, so a difference of two says nothing
_CELL = ["cause", "landmark", "horizon"]
_ESTIMATE = ["metric", "estimate", "se", "lower", "upper"]
_COUNTS = ["n_at_risk", "n_missing", "n_scored", "n_cases", "n_competing", "n_censored"]
_COLUMNS = {
    "metrics": ["model", *_CELL, *_ESTIMATE, *_COUNTS, "note"],
    "differences": ["model", "reference", *_CELL, *_ESTIMATE, "p", "n_scored"],
    "calibration": ["model", *_CELL, *calibration.COLUMNS],
}


@dataclass(frozen=True, repr=False, eq=False)
class Scores:
    """Three tables, each by model, cause, landmark and horizon.

    Attributes
    ----------
    metrics
        metric (auc, brier, observed_over_expected), estimate, se, lower, upper; n_at_risk, n_missing
        (no risk from this model), n_scored, and of those n_cases, n_competing, n_censored; note.
    differences
        Each model less each earlier `reference`: metric, estimate, se, lower, upper, p, n_scored.
    calibration
        group, n, n_cases, predicted, observed, lower, upper.
    """

    metrics: pd.DataFrame
    differences: pd.DataFrame
    calibration: pd.DataFrame

    def __repr__(self) -> str:
        return repr(self.metrics)


def score(
    risks: Mapping[str, pd.DataFrame], cohort: Cohort, *, interval: float | None = 0.95, groups: int = 10
) -> Scores:
    """AUC, Brier score, observed over expected risk and calibration, under censoring and competing risks.

    `risks` maps each model's name to a table from `predict`, or several joined with `pandas.concat`. In each
    cell, all models are scored on the same patients: those event-free after the landmark who have a risk from
    every model. A model with no risk at all in a cell is NaN there, and the others stand. `groups` is the
    number of points on a calibration curve. Intervals treat the risks as given.
    """
    check_arguments(risks, cohort, interval, groups)
    by_model = {name: risks_by_cell(name, table, cohort) for name, table in risks.items()}
    if not (cells := sorted({cell for by_cell in by_model.values() for cell in by_cell})):
        raise InputError("The tables of risks have no rows.")
    return score_cells(by_model, cells, cohort, interval, groups)


def check_arguments(models: Any, cohort: Any, interval: float | None, groups: int) -> None:
    """The checks that `score` and `cross_validate` share."""
    if not isinstance(models, Mapping) or not models:
        raise InputError(f"Expected a dict by model name, as in {{'joint': ...}}, not {type(models).__name__}.")
    if not isinstance(cohort, Cohort):
        raise InputError(f"Expected a Cohort, not {type(cohort).__name__}. Build one with dynrisk.Cohort(...).")
    check_interval(interval)
    whole_number(groups, "groups", 1, 1000)


def score_cells(
    risks: Mapping[str, Mapping[Cell, np.ndarray]],
    cells: list[Cell],
    cohort: Cohort,
    interval: float | None,
    groups: int,
    failed: Mapping[tuple[str, Cell], str] | None = None,
) -> Scores:
    """Score arrays of risks. `failed` gives the reason why a model is not to be scored in a cell."""
    z = np.nan if interval is None else NormalDist().inv_cdf((1 + interval) / 2)
    rows: dict[str, list[tuple]] = {table: [] for table in _COLUMNS}
    nothing = np.full(len(cohort), np.nan)
    for cell in cells:
        in_cell = {name: by_cell.get(cell, nothing) for name, by_cell in risks.items()}
        reasons = {name: reason for (name, where), reason in (failed or {}).items() if where == cell}
        for table, new in zip(rows.values(), _score_cell(in_cell, reasons, cell, cohort, z, groups)):
            table.extend(new)
    result = Scores(**{table: pd.DataFrame(rows[table], columns=_COLUMNS[table]) for table in _COLUMNS})
    noted = result.metrics[result.metrics["note"] != ""]
    if len(noted):
        places = (f"{r.model} at {r.landmark:g} + {r.horizon:g}" for r in noted.itertuples())
        warn(
            f"Some scores leave out patients or are missing: {first_few(places)}. The first has the note "
            f"{noted['note'].iloc[0]!r}; see the counts and notes in .metrics."
        )
    return result


def _score_cell(
    risks: dict[str, np.ndarray], failed: dict[str, str], cell: Cell, cohort: Cohort, z: float, groups: int
) -> tuple[list[tuple], list[tuple], list[tuple]]:
    at_risk, end = cohort.outcomes.at_risk(cell.landmark), cell.landmark + cell.horizon
    missing = {name: at_risk & np.isnan(risk) for name, risk in risks.items()}
    failed = {name: "no risks" for name in risks if (missing[name] == at_risk).all()} | failed
    limiting = [name for name in risks if name not in failed and missing[name].any()]
    scored = at_risk & ~np.any([missing[name] for name in limiting], axis=0)
    time, cause = cohort.event_time[scored], cohort.cause[scored]
    window = WindowOutcomes(time, cause, end)
    case = window.cause == cell.cause
    note = _note(window, case, int(at_risk.sum()), limiting)
    outcomes = [int(x.sum()) for x in (scored, case, (window.cause > 0) & ~case, window.censored)]
    where = (cohort.causes[cell.cause - 1], cell.landmark, cell.horizon)
    estimates, differences, curves, found = [], [], [], {}
    for name, risk in risks.items():
        usable = name not in failed and window.observable
        counts = [int(at_risk.sum()), int(missing[name].sum()), *([0] * 4 if name in failed else outcomes)]
        for metric, compute in _METRICS.items():
            found[name, metric] = statistic = compute(risk[scored], case, window) if usable else UNDEFINED
            values = (statistic.estimate, statistic.se, *_limits(metric, statistic, z))
            estimates.append(
                (name, *where, metric, *values, *counts, failed.get(name, note) if at_risk.any() else note)
            )
        if usable:
            points = calibration.calibration_curve(risk[scored], time, cause, cell.cause, end, groups, z)
            curves += [(name, *where, *point) for point in points]
    for (reference, name), metric in itertools.product(itertools.combinations(risks, 2), _COMPARED):
        difference = found[name, metric].minus(found[reference, metric])
        estimate, se = difference.estimate, difference.se
        p = 2 * NormalDist().cdf(-abs(estimate) / se) if se > 0 else np.nan
        n = 0 if failed.keys() & {name, reference} else outcomes[0]
        differences.append((name, reference, *where, metric, estimate, se, estimate - z * se, estimate + z * se, p, n))
    return estimates, differences, curves


def _note(window: WindowOutcomes, case: np.ndarray, n_at_risk: int, limiting: list[str]) -> str:
    """Why a cell's scores cover fewer than all those at risk, or are missing."""
    if not n_at_risk:
        return "nobody is at risk"
    notes = []
    if limiting:
        notes.append(
            f"{n_at_risk - len(case)} of {n_at_risk} at risk have no risk from {' or '.join(map(str, limiting))}"
        )
    if not window.observable:
        notes.append("nobody is followed to the horizon")
    elif not case.any() or (case | window.censored).all():
        notes.append("no controls" if case.any() else "no cases")
    return "; ".join(notes)


def _limits(metric: str, statistic: Statistic, z: float) -> tuple[float, float]:
    """Normal limits, kept within [0, 1], or for the ratio taken on the log scale."""
    estimate, half = statistic.estimate, z * statistic.se * np.array([-1, 1])
    if metric in _COMPARED:
        return tuple(np.clip(estimate + half, 0, 1))
    return tuple(estimate * np.exp(half / estimate)) if estimate > 0 else (np.nan, np.nan)
