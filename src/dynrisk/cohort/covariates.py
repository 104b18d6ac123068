"""Covariates: one value per patient, read as numbers or as categories."""

from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.causes import category_key
from dynrisk.cohort.time import after
from dynrisk.cohort.visits import Rows
from dynrisk.errors import InputError, first_few
from dynrisk.formulas.transforms import categorical
from dynrisk.io.columns import column, consensus, labels, numbers, offence, value_codes


def per_patient(rows: Rows, name: str, remedy: str = "") -> pd.Series:
    """The one value that each patient's rows hold. NaN where there is none."""
    values = column(rows.table, name, "the data")
    codes = value_codes(values)
    known = np.flatnonzero(codes >= 0)
    starts = known[np.diff(rows.patient[known], prepend=-1) > 0]
    source = np.full(len(rows.ids), -1)
    source[rows.patient[starts]] = starts
    if (varies := (codes >= 0) & (codes != codes[source[rows.patient]])).any():
        remedy = remedy or (
            f"For a covariate, Cohort(..., baseline=[{name!r}]) takes its value at the first visit, and "
            f"varying=[{name!r}] lets it change. The model must have been fitted so."
        )
        raise InputError(
            f"Column {name!r} varies within a patient: it changes to {offence(values, varies, rows.whose)}. {remedy}"
        )
    return values.reindex(source).reset_index(drop=True)


def at_baseline(kept: Rows, source: Rows, name: str, entry: np.ndarray) -> pd.Series:
    """Each patient's value at the first visit from entry on; with none, in the last row before or an untimed one.

    A later value would let the future into the baseline, so a gap at the first visit stays a gap.
    """
    parts = [kept.take(~after(entry[kept.patient], kept.time))]
    unseen = np.bincount(parts[0].patient, minlength=len(kept.ids)) == 0
    if unseen.any():
        other = source if source.has(name) else kept
        parts.append(other.take(unseen[other.patient] & ~(other.time >= entry[other.patient])))
    result = []
    for rows in parts:
        values = column(rows.table, name, "the data")
        distance = np.nan_to_num(np.abs(rows.time - entry[rows.patient]), nan=np.inf)
        nearest = np.full(len(rows.ids), np.inf)
        np.minimum.at(nearest, rows.patient, distance)
        first = (distance == nearest[rows.patient]) & (value_codes(values) >= 0)
        if looks_categorical(values[first]):
            per_patient(rows.take(first), name)  # categories have no mean, so they must agree
        result.append(consensus(values[first], rows.patient[first]))
    found = pd.concat([part for part in result if len(part)] or result[:1])
    return found.reindex(range(len(kept.ids))).rename(name)


def looks_categorical(values: pd.Series) -> bool:
    """Text with no number in it. Text that is partly numbers, as with "<0.6", is a faulty numeric column."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return True
    if values.dtype.kind != "O":
        return False
    distinct = pd.Series([str(v).replace(",", ".") for v in values.dropna().unique()], dtype=object)
    return bool(pd.to_numeric(distinct, errors="coerce").isna().all())


def typed(values: pd.Series, ids: np.ndarray, levels: list[str] | None) -> Any:
    """Floats if `levels` is None, or else categories. An empty list of levels is filled from the values."""
    result = numbers(values, ids) if levels is None else labels(values)
    if (missing := pd.isna(result)).any():
        raise InputError(
            f"Covariate {values.name!r} is missing for patients {first_few(ids[missing])}. "
            "Fill it in, or remove the term. In a cohort, missing='exclude' leaves those patients out, and "
            "dynrisk.pool combines the fits to imputed cohorts. A covariate that varies needs a value at entry."
        )
    if levels is None:
        return result
    if levels:
        values = _respelt(values, levels)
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


def _respelt(values: pd.Series, levels: list[str]) -> pd.Series:
    """Values as the model spells them: in one patient's file, the category "01" is read as the number 1."""
    text, spelling = labels(values), {category_key(level): level for level in levels}
    if len(spelling) < len(levels) or text.categories.isin(levels).all():
        return values
    respelt = np.array([spelling.get(category_key(value), value) for value in text.categories], dtype=object)
    return pd.Series(respelt[text.codes], name=values.name)
