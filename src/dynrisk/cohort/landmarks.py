"""From a landmark as users give it to a time for each patient."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_numbers
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.layout import Layout
from dynrisk.cohort.patients import calendar_of, patient_table
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, locate
from dynrisk.io.reading import Table


def is_date(value: Any) -> bool:
    """Whether a landmark is meant as a date. Text is, unless it is a number too small for one such as 20240131."""
    if isinstance(value, str):
        return not abs(pd.to_numeric(value, errors="coerce")) < 1e7
    return isinstance(value, datetime.date | np.datetime64)


def landmarks_of(landmark: Any, ids: np.ndarray, patients: Table | Cohort, layout: Layout) -> np.ndarray:
    """A time for each of `ids`, from a time or date, a Series or dict of them by id, or a list in the ids' order."""
    if isinstance(landmark, int | float):
        return np.full(len(ids), float(landmark))
    if isinstance(landmark, Mapping | pd.Series):
        values = _by_id(pd.Series(landmark), ids)
    elif np.ndim(landmark) and len(landmark) != 1:
        values = list(landmark)
        _check_order(len(values), ids, patients, layout)
    else:
        values = [landmark[0] if np.ndim(landmark) else landmark]
    if (blank := np.broadcast_to(pd.isna(values), len(ids))).any():
        raise InputError(f"landmark is missing for patients {first_few(ids[blank])}.")
    if not any(map(is_date, values)):
        return np.broadcast_to(finite_numbers(values, "landmark"), len(ids))
    if layout.unit is None:
        raise InputError(
            "The model was not fitted on dates, so landmark is a number, one for each patient, or 'visits'; "
            f"not {first_few(map(repr, values))}."
        )
    table = patients.subjects if isinstance(patients, Cohort) else patient_table(patients, layout)
    return calendar_of(table, layout).times(values).to_numpy()


def _by_id(landmarks: pd.Series, ids: np.ndarray) -> list[Any]:
    if landmarks.index.has_duplicates:
        raise InputError(
            f"landmark has patients more than once: {first_few(landmarks.index[landmarks.index.duplicated()])}."
        )
    place = locate(pd.Series(ids, name="id"), landmarks.index.to_numpy())
    if (place < 0).any():
        raise InputError(f"landmark must be indexed by id, and has none for patients {first_few(ids[place < 0])}.")
    return landmarks.iloc[place].tolist()


def _check_order(count: int, ids: np.ndarray, patients: Table | Cohort, layout: Layout) -> None:
    """A list has no ids, so it is taken only where the order of the patients is beyond doubt."""
    if count != len(ids):
        raise InputError(f"landmark must be one number, or one for each of the {len(ids)} patients; it has {count}.")
    if not isinstance(patients, Cohort):
        first_rows = pd.unique(locate(column(patient_table(patients, layout), layout.id), ids))
        if (np.diff(first_rows) < 0).any():
            raise InputError("The patients are not in the order of their ids. Give landmark as a dict or Series by id.")
