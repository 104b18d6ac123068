"""Hazard ratios of landmark models, for a paper."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dynrisk.arguments import check_interval
from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import InputError
from dynrisk.formulas.design import Design
from dynrisk.landmark.fit import LandmarkFit
from dynrisk.landmark.supermodel_fit import SupermodelFit
from dynrisk.landmark.windows import placed


def landmark_ratios(fit: LandmarkFit | SupermodelFit, cohort: Cohort, interval: float) -> pd.DataFrame:
    """The table of `dynrisk.hazard_ratios` for each landmark and horizon. SDs are among those at risk there."""
    check_interval(interval)
    if not isinstance(cohort, Cohort):
        raise InputError(f"Expected a Cohort, not {type(cohort).__name__}. Build one with dynrisk.Cohort(...).")
    everyone, outcomes, tables = fit.inputs.read(cohort), placed(cohort.outcomes), []
    for horizon, features, coefficients in fit.regressions():
        columns = features.columns(everyone.until(features.landmark).take(outcomes.at_risk(features.landmark)))
        columns = columns[~np.isnan(columns).any(axis=1)]
        sd = columns.std(axis=0, ddof=1) if len(columns) > 1 else np.full(columns.shape[1], np.nan)
        sd[np.isin(columns, (0, 1)).all(axis=0)] = np.nan
        in_basis = spline_columns([*features.designs, *(each.design for each in features.associations)])
        in_basis = np.pad(in_basis, (0, len(sd) - len(in_basis)))  # last values have no design
        rows, column = (
            coefficients.table(fit.causes, interval).query("part != 'baseline'"),
            np.nonzero(features.used)[1],
        )
        table = ratio_table(rows, sd[column], in_basis[column])
        tables.append(pd.concat([table[[]].assign(landmark=features.landmark, horizon=horizon), table], axis=1))
    return pd.concat(tables, ignore_index=True)


def spline_columns(designs: Sequence[Design]) -> np.ndarray:
    """Which columns hold a function of a spline or polynomial basis, whose coefficient means nothing on its own."""
    products = [a + b for design in designs for a, b in zip(design.of_time, design.of_covariates)]
    return np.array([any(re.search(r"\b(ns|bs|poly)\(", f) for f, _ in product) for product in products], dtype=bool)


def ratio_table(rows: pd.DataFrame, sd: np.ndarray, in_basis: np.ndarray) -> pd.DataFrame:
    """From a summary's `rows` to ratios per unit and per `sd`. Rows `in_basis` get none."""
    table = rows[["part", "marker", "cause", "term"]].assign(sd=np.where(in_basis, np.nan, sd))
    with np.errstate(over="ignore"):  # a unit of slope, with time in days, can be beyond any float
        for name, step in ("per_unit", np.where(in_basis, np.nan, 1.0)), ("per_sd", table.sd):
            for suffix, column in ("", "estimate"), ("_lower", "lower"), ("_upper", "upper"):
                table[name + suffix] = np.exp(rows[column] * step)
    return table
