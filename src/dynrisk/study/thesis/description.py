"""A cohort in numbers, before any joint model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.exceptions import ConvergenceError

from dynrisk.cohort.causes import by_cause
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.descriptions import trajectory_table
from dynrisk.cohort.follow_up import median_follow_up
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Reading
from dynrisk.formulas.design import Design
from dynrisk.formulas.expressions import evaluate, variables
from dynrisk.formulas.terms import Term, hazard_terms
from dynrisk.study.thesis.cohorts import StudyCohort, readings


def describe(study: StudyCohort, hazard: str | Mapping[str, str]) -> dict[str, pd.DataFrame]:
    """The reading report, counts, baseline Cox models, trajectories, and a synthetic cohort's generating values."""
    cohort, markers = study.whole, readings(study.source["marker"])
    hazards = [hazard_terms(formula) for formula in by_cause(hazard, cohort.causes, "hazard")]
    inputs, histories = Inputs.learn(cohort, markers, [term for terms, strata in hazards for term in (*terms, strata)])
    generating = pd.DataFrame(columns=["part", "cause", "term", "estimate"])
    if "stand_in" in study.source:
        from dynrisk.study.thesis.stand_in import generating_model

        generating = generating_model(study.source["stand_in"]).summary()[generating.columns]
    quantities = [
        *((None, *count) for count in _counts(cohort, histories)),
        (None, "patients held out as examples", len(cohort) - len(study.learning)),
        *_columns(histories, inputs.markers),
    ]
    return {
        "reading": cohort.report().drop(columns="examples"),  # its ids stay in the log, out of what is published
        "description": pd.DataFrame(quantities, columns=["column", "quantity", "value"]),
        "cox": pd.concat(_baseline_cox(cohort, histories, markers[0], k, *each) for k, each in enumerate(hazards)),
        "trajectories": trajectory_table(cohort, markers[0]),
        "generating": generating,
    }


def _counts(cohort: Cohort, histories: Histories) -> Iterator[tuple[str, Any]]:
    yield from {"patients": len(cohort), "visits": len(histories.value), "events": np.sum(cohort.cause > 0)}.items()
    yield from (
        (f"events: {cause}", np.sum(cohort.cause == k))
        for k, cause in enumerate(cohort.causes, 1)
        if len(cohort.causes) > 1
    )
    yield "median follow-up", median_follow_up(cohort.outcomes)
    yield "median observed time", float(np.median(cohort.event_time - cohort.outcomes.entry))
    yield "longest follow-up", float(np.max(cohort.event_time - cohort.outcomes.entry))
    yield "median visits per patient", float(np.median(histories.n_visits))


def _columns(histories: Histories, markers: Sequence[Reading]) -> Iterator[tuple[str, str, Any]]:
    measured = {marker.expression: histories.of_marker(number).value for number, marker in enumerate(markers)}
    for name, values in {**histories.covariates, **measured}.items():
        if isinstance(values, pd.Categorical):
            yield from ((name, f"number with {level}", count) for level, count in values.value_counts().items())
        elif np.isin(values, (0, 1)).all():
            yield name, "number with 1", values.sum()
        else:
            yield from ((name, "mean", values.mean()), (name, "SD", values.std(ddof=1)))


def _baseline_cox(
    cohort: Cohort, histories: Histories, marker: Reading, k: int, terms: Sequence[Term], strata: Term
) -> pd.DataFrame:
    """Among those with the first marker, followed from its first value so that it is never a value from the future.

    Terms that change with time are left out.
    """
    own, time = histories.of_marker(0), cohort.layout.time
    own = own.rows(own.time >= cohort.outcomes.entry[own.patient])
    patients, first = np.unique(own.patient, return_index=True)
    data = {name: values[first] for name, values in own.covariates_at_visits().items()}
    constant = [term for term in terms if not any(time in variables(factor) for factor in term)]
    design = Design.without_intercept(constant, data | {time: own.time[first]}, time, own.ids[patients])
    columns = np.column_stack([design.covariate_columns(data, own.ids[patients]), own.value[first]])
    groups = {f"stratum{i}": evaluate(factor, data, {}).codes for i, factor in enumerate(strata)}
    table = (
        pd.DataFrame(columns)
        .add_prefix("x")
        .assign(time=cohort.event_time[patients] - own.time[first], event=cohort.cause[patients] == k + 1, **groups)
    )
    rows = pd.DataFrame({"cause": cohort.causes[k], "term": [*design.names, marker.expression], "patients": len(table)})
    try:
        summary = CoxPHFitter().fit(table, "time", "event", strata=list(groups) or None).summary
    except ConvergenceError:
        return rows.assign(hazard_ratio=np.nan, lower=np.nan, upper=np.nan, p=np.nan)
    names = {"hazard_ratio": "exp(coef)", "lower": "exp(coef) lower 95%", "upper": "exp(coef) upper 95%", "p": "p"}
    return rows.assign(**{ours: summary[theirs].to_numpy() for ours, theirs in names.items()})
