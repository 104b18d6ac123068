"""Tables of visits and subjects: reading them by a layout, and matching their patients."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dynrisk.cohort.causes import category_key
from dynrisk.cohort.dates import Calendar, day_of, elapsed, with_dates
from dynrisk.cohort.laboratory import apply_detection_limits
from dynrisk.cohort.layout import EVENT_TIME, Layout
from dynrisk.cohort.visits import Rows
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, find_column, is_among, labels, locate, offence, patient_order
from dynrisk.io.reading import Table, read_table


def read_visits(visits: Table, layout: Layout, text: Sequence[str] = ()) -> pd.DataFrame:
    """A table of visits as it stands."""
    analyte = [] if layout.analyte is None else [layout.analyte]
    when = layout.time if layout.unit is None else layout.date
    return read_table(visits, layout.id, [when, *analyte], decimal=layout.decimal, verbatim=analyte, text=text)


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
    """The dates of time 0 in a table of visits or subjects."""
    dated = with_dates(table, layout.id, [layout.time_zero], layout.date_order)
    subjects = constants(dated, layout.id, [layout.time_zero])
    ids = subjects[layout.id].to_numpy()
    return Calendar.of(ids, subjects[layout.time_zero], str(layout.unit), layout.date_order)


def since_time_zero(table: pd.DataFrame, name: str, calendar: Calendar, id: str) -> np.ndarray:
    """A column of dates as model times. A date with no time of day is not before a time 0 on that same day."""
    zero, dates = calendar.inclusion[match(table, id, calendar.ids)], column(table, name).to_numpy()
    return elapsed(zero, np.where(dates == day_of(zero), zero, dates), calendar.unit)


def with_times(visits: pd.DataFrame, time: np.ndarray, layout: Layout) -> pd.DataFrame:
    """The visits with their model time in place of their date."""
    replaced = {find_column(visits, layout.time)}
    if not is_among(layout.date, [layout.entry, *(name for name, _, _ in layout.endings)]):
        replaced.add(find_column(visits, layout.date))
    return visits.drop(columns=list(replaced - {None})).assign(**{layout.time: time})


def has_dates(table: pd.DataFrame, layout: Layout) -> bool:
    """A model fitted on dates also takes patients in model time, if they come without visit dates."""
    if layout.unit is None:
        return False
    dates = find_column(table, layout.date)
    if find_column(table, layout.time) is None:
        return True
    return dates is not None and (dates != find_column(table, layout.time) or table[dates].dtype.kind not in "iuf")


def _present(table: pd.DataFrame, names: Sequence[str | None]) -> list[str]:
    return [name for name in names if name is not None and find_column(table, name) is not None]


def patient_table(patients: Table, layout: Layout, text: Sequence[str] = ()) -> pd.DataFrame:
    """New patients' table, with its dates read."""
    table = read_visits(patients, layout, text)
    if table.empty:
        raise InputError("The table of patients has no rows.")
    if not has_dates(table, layout):
        return table
    others = _present(table, [layout.entry, *(name for name, _, _ in layout.endings if name != EVENT_TIME)])
    return with_dates(table, layout.id, [layout.date, layout.time_zero, *others], layout.date_order)


def patient_rows(patients: Table, layout: Layout, text: Sequence[str] = ()) -> tuple[Rows, bool]:
    """All of new patients' rows, with visits, entries and events in model time; and whether they came as dates."""
    table = patient_table(patients, layout, text)
    dated = has_dates(table, layout)
    names = _present(table, [layout.entry, *(name for name, _, _ in layout.endings)])
    dates = {find_column(table, name) for name in names if layout.unit is not None and name != EVENT_TIME}
    if dated or (dates and find_column(table, layout.time_zero) is not None):
        table = with_dates(table, layout.id, [layout.time_zero, *dates], layout.date_order)
        calendar = calendar_of(table, layout)
        times = {name: since_time_zero(table, name, calendar, layout.id) for name in dates}
        if dated:
            table = with_times(table, since_time_zero(table, layout.date, calendar, layout.id), layout)
        table = table.assign(**times)
    else:
        table = table.drop(columns=list(dates))
    table, _ = apply_detection_limits(table, layout)
    return Rows.of(table, *patient_order(column(table, layout.id, "the patients")), layout), dated


def events_shown(rows: Rows, layout: Layout) -> np.ndarray:
    """The time of the event that each new patient's own rows show, or infinity."""
    result = np.full(len(rows.ids), np.inf)
    for name, status, events in layout.endings:
        if not rows.has(name) or (status is not None and not rows.has(status)):
            continue
        time = pd.to_numeric(column(rows.table, name), errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        if status is not None:
            text = labels(column(rows.table, status))
            is_event = np.append([category_key(value) in events for value in text.categories], False)[text.codes]
            last = pd.Series(time).groupby(rows.patient).transform("max").to_numpy()
            time = np.where(is_event, np.where(np.isnan(time), last, time), np.nan)
        np.fmin.at(result, rows.patient, time)
    return result
