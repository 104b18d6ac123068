"""From dates of inclusion, events and last contact to times and a status."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynrisk.cohort.causes import assign_causes, category_key
from dynrisk.cohort.dates import DAY, DAYS, day_of, elapsed, with_dates
from dynrisk.cohort.layout import CLEAR, ENTRY, EVENT_TIME, STATUS, Layout, Note
from dynrisk.cohort.outcomes import final_statuses
from dynrisk.cohort.patients import calendar_of, constants, match, read_visits, since_time_zero, with_times
from dynrisk.cohort.visits import Rows
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, find_column, is_among, labels, patient_order
from dynrisk.io.reading import Table, read_table


@dataclass(frozen=True)
class DateColumns:
    """The options of `Cohort.from_dates` that say where the outcomes stand."""

    layout: Layout
    event_dates: Mapping[str, str]
    last_contact: str
    status: str | None
    event_after: str | None
    censored: Any
    events: Mapping[str, Any] | None

    @classmethod
    def of(
        cls,
        layout: Layout,
        event_date: str | Mapping[str, str],
        last_contact: str,
        status: str | None,
        event_after: str | None,
        options: Mapping[str, Any],
    ) -> "DateColumns":
        """Check them."""
        if layout.unit not in tuple(DAYS):
            raise InputError(f"unit is one of {', '.join(DAYS)}; not {layout.unit!r}.")
        columns = {"event": event_date} if isinstance(event_date, str) else event_date
        if not isinstance(columns, Mapping) or not columns or (status is not None and len(columns) > 1):
            raise InputError(
                "event_date is a column, with status= if that tells causes apart, or else maps each cause to its "
                f"column, as in {{'death': 'died_on'}}; not {event_date!r:.200}."
            )
        if status is None and options.keys() & {"censored", "events"}:
            raise InputError(
                "censored and events describe a status column. Give status=, or name the causes in event_date."
            )
        return cls(
            layout, columns, last_contact, status, event_after, options.get("censored", 0), options.get("events")
        )

    @property
    def dates(self) -> list[str]:
        """The subjects' columns of dates."""
        named = [
            self.layout.time_zero,
            self.layout.entry,
            self.last_contact,
            *self.event_dates.values(),
            self.event_after,
        ]
        return list(dict.fromkeys(name for name in named if name is not None))


class InModelTime(NamedTuple):
    """Tables and further `options` for `Cohort`, how new patients' dates show an event, and notes."""

    visits: pd.DataFrame
    subjects: pd.DataFrame | None
    options: dict[str, Any]
    endings: tuple[tuple[str, str | None, tuple[str, ...]], ...]
    notes: list[Note]


def tables_from_dates(visit_table: Table, subject_table: Table | None, columns: DateColumns) -> InModelTime:
    """The visits and subjects in model time. A row of the subjects is a patient or one period of a patient."""
    layout, id = columns.layout, columns.layout.id
    visits = read_visits(visit_table, layout)
    if subject_table is None:
        visits = with_dates(visits, id, [layout.date, *columns.dates], layout.date_order)
        subjects = _subjects_in(visits, columns)
    else:
        visits = with_dates(visits, id, [layout.date], layout.date_order)
        subjects = read_table(subject_table, id, columns.dates, decimal=layout.decimal)
        subjects = with_dates(subjects, id, columns.dates, layout.date_order)
    calendar = calendar_of(subjects, layout)
    patient = match(subjects, id, calendar.ids)
    whose, zero = calendar.ids[patient], calendar.inclusion[patient]
    start = zero if layout.entry is None else column(subjects, layout.entry).to_numpy()
    _refuse(np.isnat(start), whose, f"Column {layout.entry!r} has no date")
    is_last = start == pd.Series(start).groupby(patient).transform("max").to_numpy()
    end, cause, causes, notes = _ends(subjects, whose, is_last, columns)
    # A day with no time, on which follow-up started at a known hour, ends at midnight.
    end = np.where((end == day_of(start)) & (start > end), end + DAY, end)
    since = layout.entry or layout.inclusion
    _refuse(
        end <= start,
        whose,
        f"Follow-up must be above 0, but the event or {columns.last_contact!r} is not after {since!r}",
    )
    times = {EVENT_TIME: elapsed(zero, end, calendar.unit), STATUS: cause}
    options: dict[str, Any] = {"censored": [0] if (cause == 0).any() else [], "entry": 0}
    options["events"] = {name: code for code, name in enumerate(causes, 1)}
    for option, source, name in ("entry", layout.entry, ENTRY), ("event_after", columns.event_after, CLEAR):
        if source is not None:
            times[name], options[option] = since_time_zero(subjects, source, calendar, id), name
    # A result from the day on which follow-up ended still counts, if that end has no time of day.
    time, owner = since_time_zero(visits, layout.date, calendar, id), match(visits, id, calendar.ids)
    last_row = pd.Series(np.flatnonzero(is_last)).groupby(patient[is_last]).last().to_numpy()[owner]
    on_last_day = day_of(column(visits, layout.date).to_numpy()) == end[last_row]
    time = np.where(on_last_day, times[EVENT_TIME][last_row], time)
    shown = () if columns.status is None else labels(column(subjects, columns.status)[cause > 0]).categories
    statuses = tuple(sorted(set(map(category_key, shown))))
    endings = tuple((name, columns.status, statuses) for name in columns.event_dates.values())
    in_model_time = with_times(visits, time, replace(layout, endings=endings))
    if subjects is visits:
        return InModelTime(in_model_time.assign(**times), None, options, endings, notes)
    return InModelTime(in_model_time, subjects.assign(**times), options, endings, notes)


def _subjects_in(visits: pd.DataFrame, columns: DateColumns) -> pd.DataFrame:
    """One row for each patient of a long table, or the table itself if its rows are periods."""
    layout = columns.layout
    ids, patient = patient_order(column(visits, layout.id))
    if layout.entry is not None and (column(visits, layout.entry).groupby(patient).nunique() > 1).any():
        return visits
    subjects = constants(visits, layout.id, columns.dates)
    if columns.status is not None:
        days = elapsed(np.datetime64(0, "s"), column(visits, layout.date).to_numpy(), "days")
        final = final_statuses(Rows(visits, ids, patient, days), columns.status, columns.censored, columns.events)
        subjects[columns.status] = column(visits, columns.status).iloc[final.row].array
    return subjects


def _ends(
    subjects: pd.DataFrame, whose: np.ndarray, is_last: np.ndarray, columns: DateColumns
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...], list[Note]]:
    """The date at which each row ends and its cause; the causes' names; and notes."""
    contact = column(subjects, columns.last_contact).to_numpy()
    events = np.array([column(subjects, name).to_numpy() for name in columns.event_dates.values()])
    first = np.fmin.reduce(events)
    had_event = ~np.isnat(first) & (is_last | (first <= contact))  # every period may repeat the date of the event
    causes, cause = tuple(columns.event_dates), np.where(had_event, 1 + (events == first).argmax(axis=0), 0)
    if columns.status is not None:
        causes, cause = assign_causes(column(subjects, columns.status), whose, columns.censored, columns.events)
        if is_among(find_column(subjects, columns.last_contact), columns.event_dates.values()):
            had_event = cause > 0  # one column holds the end of follow-up, however it ended
        fault = f"Column {columns.status!r} and the date in {first_few(map(repr, columns.event_dates.values()))}"
        _refuse(had_event != (cause > 0), whose, f"{fault} disagree on whether there was an event")
    end = np.where(had_event, first, contact)
    _refuse(np.isnat(end), whose, f"There is neither an event date nor a date in {columns.last_contact!r}")
    tied = had_event & ((events == first).sum(axis=0) > 1)
    notes = [
        Note.of("flagged", "events after the last contact", whose[had_event & (day_of(first) > contact)]),
        Note.of("flagged", "two causes on one day, of which the first listed counts", whose[tied]),
    ]
    return end, cause, causes, notes


def _refuse(bad: np.ndarray, ids: np.ndarray, fault: str) -> None:
    if bad.any():
        raise InputError(f"{fault} for patients {first_few(ids[bad])}.")
