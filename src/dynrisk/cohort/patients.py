"""Tables of visits and subjects: reading them by a layout, and matching their patients."""

import numpy as np
import pandas as pd

from dynrisk.cohort.dates import Calendar, elapsed, with_dates
from dynrisk.cohort.laboratory import apply_detection_limits
from dynrisk.cohort.layout import Layout
from dynrisk.cohort.visits import Rows
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, find_column, locate, offence, patient_order
from dynrisk.io.reading import Table, read_table


def read_visits(visits: Table, layout: Layout) -> pd.DataFrame:
    """A table of visits as it stands."""
    analyte = [] if layout.analyte is None else [layout.analyte]
    when = layout.time if layout.unit is None else layout.date
    return read_table(visits, layout.id, [when, *analyte], decimal=layout.decimal, verbatim=analyte)


def one_row_each(subjects: pd.DataFrame, id: str) -> pd.DataFrame:
    """The subjects in the order of their ids, none of which may repeat."""
    ids, place = patient_order(column(subjects, id, "the subjects"))
    if (twice := np.bincount(place) > 1).any():
        raise InputError(f"Column {id!r} of the subjects has patients more than once: {first_few(ids[twice])}.")
    return subjects.iloc[np.argsort(place)].reset_index(drop=True)


def match(visits: pd.DataFrame, id: str, ids: np.ndarray) -> np.ndarray:
    """Each visit's position among the subjects' ids."""
    whose = column(visits, id, "the visits")
    patient = locate(whose, ids)
    if (patient < 0).any():
        raise InputError(
            f"Column {id!r} of the visits has patients who are not in the subjects: {first_few(whose[patient < 0])}."
        )
    return patient


def constants(table: pd.DataFrame, id: str, names: list[str]) -> pd.DataFrame:
    """One row for each patient, from columns that a long table repeats."""
    ids, patient = patient_order(column(table, id))
    result = pd.DataFrame({id: ids})
    for name in names:
        values = column(table, name)
        groups = values.groupby(patient)
        if (varies := (groups.transform("nunique") > 1).to_numpy()).any():
            raise InputError(f"Column {name!r} varies within a patient: {offence(values, varies, ids[patient])}.")
        result[name] = groups.first()
    return result


def calendar_of(table: pd.DataFrame, layout: Layout) -> Calendar:
    """The inclusion dates in a table of visits or subjects."""
    dated = with_dates(table, layout.id, [layout.inclusion], layout.date_order)
    subjects = constants(dated, layout.id, [layout.inclusion])
    ids = subjects[layout.id].to_numpy()
    return Calendar.of(ids, subjects[layout.inclusion], str(layout.unit), layout.date_order)


def in_model_time(visits: pd.DataFrame, calendar: Calendar, layout: Layout) -> pd.DataFrame:
    """The visits with their time since inclusion in place of their date."""
    start = calendar.inclusion[match(visits, layout.id, calendar.ids)]
    time = elapsed(start, column(visits, layout.date).to_numpy(), calendar.unit)
    replaced = {find_column(visits, layout.date), find_column(visits, layout.time)} - {None}
    return visits.drop(columns=list(replaced)).assign(**{layout.time: time})


def _has_dates(table: pd.DataFrame, layout: Layout) -> bool:
    """A model fitted on dates also takes patients in model time, if they come without visit dates."""
    if layout.unit is None:
        return False
    dates = find_column(table, layout.date)
    if find_column(table, layout.time) is None:
        return True
    return dates is not None and (dates != find_column(table, layout.time) or table[dates].dtype.kind not in "iuf")


def patient_table(patients: Table, layout: Layout) -> pd.DataFrame:
    """New patients' table, with its dates read."""
    table = read_visits(patients, layout)
    if table.empty:
        raise InputError("The table of patients has no rows.")
    if _has_dates(table, layout):
        return with_dates(table, layout.id, [layout.date, layout.inclusion], layout.date_order)
    return table


def patient_rows(patients: Table, layout: Layout) -> Rows:
    """All of new patients' rows, in model time."""
    table = patient_table(patients, layout)
    if _has_dates(table, layout):
        table = in_model_time(table, calendar_of(table, layout), layout)
    table, _ = apply_detection_limits(table, layout)
    return Rows.of(table, *patient_order(column(table, layout.id, "the patients")), layout)
