"""Today's patients: whose rows can be read, and what time it is for each."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from dynrisk.clinic.lines import When
from dynrisk.clinic.tables import Joined
from dynrisk.clinic.wording import without_advice
from dynrisk.cohort.dates import DAYS, Calendar, read_dates
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.cohort.landmarks import is_date
from dynrisk.cohort.layout import Layout
from dynrisk.cohort.patients import has_dates, since_time_zero
from dynrisk.cohort.time import TOLERANCE
from dynrisk.errors import InputError
from dynrisk.io.columns import column, find_column, numbers

Result = TypeVar("Result")


def each_apart(work: Callable[[np.ndarray], Result], ids: np.ndarray) -> tuple[list[Result], dict[str, str]]:
    """`work` on groups of patients, as large as can be; and the error of each patient with whom it fails.

    A group that fails is split, so every rule of the library applies, and a sound list takes one call. Patients whom
    the error names are tried alone at once, which only saves time.
    """
    results, reasons, waiting = [], {}, [ids] if len(ids) else []
    while waiting:
        group = waiting.pop()
        try:
            results.append(work(group))
        except InputError as error:
            if len(group) == 1:
                id, fault = group[0], without_advice(str(error))
                reasons[id] = fault.replace(f" (patients {id})", "").replace(f"patients {id}", "this patient")
            else:
                named = np.isin(group, re.split(r"[ ,()]+|\.(?: |$)", str(error)))
                waiting += [part for part in (*group[named, None], *np.array_split(group[~named], 2)) if len(part)]
    return results, reasons


def this_day(layout: Layout) -> str:
    """Today's date, with the time of day for a model in hours."""
    return datetime.datetime.now().strftime("%Y-%m-%d %H:%M" if layout.unit == "hours" else "%Y-%m-%d")


def in_whole_days(waits: np.ndarray, calendar: Calendar | None) -> np.ndarray:
    """Waits rounded down, so that a visit at any hour of its date is in time. Not so without dates, or in hours."""
    if calendar is None or calendar.unit == "hours":
        return waits
    return np.floor(waits * DAYS[calendar.unit] * (1 + TOLERANCE)) / DAYS[calendar.unit]


@dataclass(frozen=True)
class Roster:
    """Patients whose rows can be read. `today` is each one's landmark, by id; `calendar` is None without dates."""

    inputs: Inputs
    table: pd.DataFrame
    today: pd.Series
    calendar: Calendar | None

    def rows(self, ids: np.ndarray) -> pd.DataFrame:
        """Some patients' rows."""
        return self.table[self.table[self.inputs.layout.id].isin(ids)]

    def only(self, ids: np.ndarray) -> "Roster":
        """Some of the patients."""
        return replace(self, table=self.rows(ids), today=self.today[ids])

    def histories(self, inputs: Inputs | None = None) -> Histories:
        """What is known today, as the model or other `inputs` read it."""
        return (inputs or self.inputs).read(self.table, self.today)

    def last_rows(self) -> pd.Series:
        """The time of each patient's latest row, by id, even if that is after today."""
        layout = self.inputs.layout
        if self.calendar is None:
            times = pd.to_numeric(column(self.table, layout.time), errors="coerce").to_numpy()
        else:
            times = since_time_zero(self.table, layout.date, self.calendar, layout.id)
        return pd.Series(times).groupby(self.table[layout.id].to_numpy()).max()

    def moments(self, ids: np.ndarray, times: np.ndarray) -> list[When | None]:
        """Patients' times as a reader wants them: as dates if there are dates, and None for NaN."""
        if self.calendar is None:
            return [None if np.isnan(time) else float(time) for time in times]
        dates = self.calendar.dates(ids, times)
        if self.calendar.unit == "hours":
            return [None if date is pd.NaT else date.to_pydatetime() for date in dates]
        return [None if date is pd.NaT else date.date() for date in dates]


def read_roster(inputs: Inputs, joined: Joined, today: str | None) -> tuple[Roster, dict[str, str], str]:
    """The roster, the reasons by id for all who are not on it, and a name for today.

    With dates, `today` is a date, and None means this day. Without, it is a time, or a column with each patient's
    time, and None means each patient's last visit.
    """
    inputs, table = replace(inputs, layout=joined.layout), joined.table
    layout, dated = inputs.layout, has_dates(table, joined.layout)
    landmarks, name = _by_date(inputs, today) if dated else _by_time(inputs, table, today)
    places = table.groupby(layout.id).indices

    def read(ids: np.ndarray) -> pd.Series:
        rows = table.iloc[np.concatenate([places[id] for id in ids])]
        roster = Roster(inputs, rows, landmarks(rows), None)
        roster.histories()
        return roster.today

    parts, unread = each_apart(read, np.array([id for id in places if id not in joined.unread], dtype=object))
    times = pd.concat(parts) if parts else pd.Series(dtype=float)
    rows = table[table[layout.id].isin(times.index)]
    calendar = inputs.calendar(rows) if dated and parts else None
    return Roster(inputs, rows, times, calendar), joined.unread | unread, name


def _by_date(inputs: Inputs, today: str | None) -> tuple[Callable[[pd.DataFrame], pd.Series], str]:
    today = today or this_day(inputs.layout)
    try:
        [[day]] = read_dates([pd.Series([today], name="today")], np.array([""]), inputs.layout.date_order)
    except InputError:
        raise InputError(f"today must be a date, written as 2024-01-31, not {today!r}.") from None
    return lambda rows: inputs.calendar(rows).times(today), str(pd.Timestamp(day)).removesuffix(" 00:00:00")


def _by_time(inputs: Inputs, table: pd.DataFrame, today: str | None) -> tuple[Callable[[pd.DataFrame], pd.Series], str]:
    layout = inputs.layout
    if today is not None and not is_date(today) and (time := float(today)) >= 0:
        return lambda rows: pd.Series(time, index=rows[layout.id].unique()), f"{layout.time} {time:g}"
    if today is None:

        def last_visits(rows: pd.DataFrame) -> pd.Series:
            histories = inputs.read(rows)
            return pd.Series(histories.last_visit, histories.ids).fillna(0.0)

        return last_visits, "each patient's last visit"
    if find_column(table, today) is None:
        raise InputError(
            f"today is a number from 0 up, or a column with each patient's {layout.time!r}; not {today!r}. "
            f"The {'results have no dates' if layout.unit else 'model was not fitted on dates'}."
        )

    def from_column(rows: pd.DataFrame) -> pd.Series:
        ids = rows[layout.id].to_numpy()
        by_patient = pd.Series(numbers(column(rows, today), ids)).groupby(ids)
        if (by_patient.nunique() != 1).any() or (by_patient.first() < 0).any():
            raise InputError(f"Column {today!r} must hold one time for each patient, from 0 up.")
        return by_patient.first()

    return from_column, f"each patient's time in column {today!r}"
