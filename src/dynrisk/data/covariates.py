"""Covariates: one value per patient, read as numbers or as categories."""

from typing import Any

import numpy as np
import pandas as pd

from dynrisk.data.columns import column, labels, numbers, offence
from dynrisk.data.transforms import categorical
from dynrisk.data.visits import Rows
from dynrisk.errors import InputError, first_few


def per_patient(rows: Rows, name: str, first_visit: bool = False) -> pd.Series:
    """The one value that each patient's rows hold, or with `first_visit` the earliest. NaN where there is none."""
    values = column(rows.table, name, "the data")
    codes = pd.factorize(values)[0] if values.dtype.kind in "biuf" else labels(values).codes
    known = np.flatnonzero(codes >= 0)
    starts = known[np.diff(rows.patient[known], prepend=-1) > 0]
    source = np.full(len(rows.ids), -1)
    source[rows.patient[starts]] = starts
    if first_visit:
        # A later value would let the future into the baseline, so a gap at the first visit stays a gap.
        earliest = np.full(len(rows.ids), np.inf)
        np.fmin.at(earliest, rows.patient, rows.time)
        source[rows.patient[starts]] = np.where(
            rows.time[starts] > earliest[rows.patient[starts]], -1, starts
        )
    elif (varies := (codes >= 0) & (codes != codes[source[rows.patient]])).any():
        raise InputError(
            f"Column {name!r} varies within a patient: it changes to {offence(values, varies, rows.whose)}. "
            f"For a covariate, Cohort(..., baseline=[{name!r}]) takes its value at the first visit."
        )
    return values.reindex(source).reset_index(drop=True)


def looks_categorical(values: pd.Series) -> bool:
    """Text with no number in it. Text that is partly numbers, as with "<0.6", is a faulty numeric column."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return True
    if values.dtype.kind != "O":
        return False
    distinct = pd.Series(values.dropna().unique(), dtype=object)
    return bool(pd.to_numeric(distinct, errors="coerce").isna().all())


def typed(values: pd.Series, ids: np.ndarray, levels: list[str] | None) -> Any:
    """Floats if `levels` is None, or else categories. An empty list of levels is filled from the values."""
    result = numbers(values, ids) if levels is None else labels(values)
    if (missing := pd.isna(result)).any():
        raise InputError(
            f"Covariate {values.name!r} is missing for patients {first_few(ids[missing])}. "
            "Fill it in, or remove those patients or the term."
        )
    if levels is None:
        return result
    try:
        result = categorical(
            levels, values.array if isinstance(values.dtype, pd.CategoricalDtype) else _sortable(values)
        )
    except InputError as error:
        raise InputError(f"Cannot use covariate {values.name!r}: {error}.") from None
    if (unseen := result.isna()).any():
        raise InputError(
            f"Covariate {values.name!r} has {offence(values, unseen, ids)}, "
            f"but the model knows only {first_few(levels, 12)}."
        )
    return result


def _sortable(values: pd.Series) -> np.ndarray:
    return values.to_numpy() if values.dtype.kind in "biuf" else np.asarray(labels(values))
