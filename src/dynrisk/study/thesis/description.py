"""A cohort in numbers, before any joint model."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.exceptions import ConvergenceError

from dynrisk.cohort.causes import by_cause
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.descriptions import trajectory_table
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Reading
from dynrisk.formulas.design import Design, both_sides, right_side
from dynrisk.study.thesis.cohorts import StudyCohort


def describe(study: StudyCohort, hazard: str | Mapping[str, str]) -> dict[str, pd.DataFrame]:
    """The reading report, counts, baseline Cox models, trajectories, and a synthetic cohort's generating values."""
    cohort, marker = study.whole, both_sides(study.source["marker"])[0]
    formulas = by_cause(hazard, cohort.causes, "hazard")
    histories = Inputs.learn(
        cohort, [Reading.of(marker)], [term for formula in formulas for term in right_side(formula)]
    )[1]
    generating = pd.DataFrame(columns=["part", "cause", "term", "estimate"])
    if "stand_in" in study.source:
        from dynrisk.study.thesis.stand_in import generating_model

        generating = generating_model(study.source["stand_in"]).summary()[generating.columns]
    quantities = [
        *_quantities(cohort, histories, marker),
        ("patients held out as examples", len(cohort) - len(study.learning)),
    ]
    return {
        "reading": cohort.report().drop(columns="examples"),  # its ids stay in the log, out of what is published
        "description": pd.DataFrame(quantities, columns=["quantity", "value"]),
        "cox": pd.concat(_baseline_cox(cohort, histories, k, formula, marker) for k, formula in enumerate(formulas)),
        "trajectories": trajectory_table(cohort, marker),
        "generating": generating,
    }


def _quantities(cohort: Cohort, histories: Histories, marker: str) -> Iterator[tuple[str, Any]]:
    median = float(np.median(cohort.event_time))
    yield from {"patients": len(cohort), "visits": len(histories.value), "events": np.sum(cohort.cause > 0)}.items()
    yield from (
        (f"events: {cause}", np.sum(cohort.cause == k))
        for k, cause in enumerate(cohort.causes, 1)
        if len(cohort.causes) > 1
    )
    yield "median follow-up", median
    yield "longest follow-up", cohort.follow_up
    yield "median visits per patient", float(np.median(histories.n_visits))
    yield (
        "Kaplan-Meier event-free share at median follow-up",
        KaplanMeierFitter().fit(cohort.event_time, cohort.cause > 0).predict(median),
    )
    for name, values in {**histories.covariates, marker: histories.value}.items():
        if isinstance(values, pd.Categorical):
            yield from ((f"{name} = {level}", count) for level, count in values.value_counts().items())
        elif np.isin(values, (0, 1)).all():
            yield f"{name} = 1", values.sum()
        else:
            yield from ((f"{name}: mean", values.mean()), (f"{name}: SD", values.std(ddof=1)))


def _baseline_cox(cohort: Cohort, histories: Histories, k: int, formula: str, marker: str) -> pd.DataFrame:
    """Among those measured at all, followed from their first value so that it is never a value from the future."""
    design = Design.for_hazard(formula, histories.covariates, cohort.layout.time, histories.ids)
    patients, first = np.unique(histories.patient, return_index=True)
    columns = np.column_stack(
        [design.covariate_columns(histories.covariates, histories.ids)[patients], histories.value[first]]
    )
    table = (
        pd.DataFrame(columns)
        .add_prefix("x")
        .assign(time=cohort.event_time[patients] - histories.time[first], event=cohort.cause[patients] == k + 1)
    )
    rows = pd.DataFrame({"cause": cohort.causes[k], "term": [*design.names, f"first {marker}"], "patients": len(table)})
    try:
        summary = CoxPHFitter().fit(table, "time", "event").summary
    except ConvergenceError:
        return rows.assign(hazard_ratio=np.nan, lower=np.nan, upper=np.nan, p=np.nan)
    names = {"hazard_ratio": "exp(coef)", "lower": "exp(coef) lower 95%", "upper": "exp(coef) upper 95%", "p": "p"}
    return rows.assign(**{ours: summary[theirs].to_numpy() for ours, theirs in names.items()})
