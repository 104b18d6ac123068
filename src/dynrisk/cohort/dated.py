"""From dates of inclusion, events and last contact to a time and a status."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.causes import assign_causes
from dynrisk.cohort.dates import DAYS, elapsed, with_dates
from dynrisk.cohort.layout import Layout, Note
from dynrisk.cohort.patients import calendar_of, constants, in_model_time, one_row_each, read_visits
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, find_column
from dynrisk.io.reading import Table, read_table

# The columns that are added to the subjects. Their names hold spaces, so that they hide no covariate.
EVENT_TIME, STATUS = "time to event", "cause of event"


def tables_from_dates(
    visits: Table,
    subject_table: Table | None,
    layout: Layout,
    event_date: str | Mapping[str, str],
    last_contact: str,
    status: str | None,
    options: Mapping[str, Any],
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any], list[Note]]:
    """The visits and subjects in model time, the `censored` and `events` for their status, and notes."""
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
    id, dates = layout.id, list(dict.fromkeys([layout.inclusion, last_contact, *columns.values()]))
    visits = read_visits(visits, layout)
    if subject_table is None:
        visits = with_dates(visits, id, [layout.date, *dates], layout.date_order)
        subjects = constants(visits, id, dates if status is None else [*dates, status])
    else:
        visits = with_dates(visits, id, [layout.date], layout.date_order)
        subjects = one_row_each(read_table(subject_table, id, dates, decimal=layout.decimal), id)
        subjects = with_dates(subjects, id, dates, layout.date_order)
    calendar = calendar_of(subjects, layout)
    ids = calendar.ids

    def since_inclusion(name: str) -> np.ndarray:
        return elapsed(calendar.inclusion, column(subjects, name).to_numpy(), calendar.unit)

    contact, events = since_inclusion(last_contact), np.array([since_inclusion(c) for c in columns.values()])
    first = np.fmin.reduce(events)
    had_event = ~np.isnan(first)
    causes, cause = tuple(columns), np.where(had_event, 1 + (events == first).argmax(axis=0), 0)
    if status is not None:
        causes, cause = assign_causes(column(subjects, status), ids, options.get("censored", 0), options.get("events"))
        if find_column(subjects, last_contact) == find_column(subjects, *columns.values()):
            had_event = cause > 0  # one column holds the end of follow-up, however it ended
        _refuse(
            had_event != (cause > 0),
            ids,
            f"Column {status!r} and the date in {event_date!r} disagree on whether there was an event",
        )
    end = np.where(had_event, first, contact)
    _refuse(np.isnan(end), ids, f"There is neither an event date nor a date in {last_contact!r}")
    _refuse(
        end <= 0,
        ids,
        f"Follow-up must be above 0, but the event or {last_contact!r} is not after {layout.inclusion!r}",
    )
    notes = [
        Note.of("flagged", "events after the last contact", ids[first > contact]),
        Note.of(
            "flagged",
            "two causes on one day, of which the first listed counts",
            ids[(events == first).sum(axis=0) > 1],
        ),
    ]
    codes = {"censored": [0] if (cause == 0).any() else [], "events": {c: k for k, c in enumerate(causes, 1)}}
    return (
        in_model_time(visits, calendar, layout),
        subjects.assign(**{EVENT_TIME: end, STATUS: cause}),
        codes,
        notes,
    )


def _refuse(bad: np.ndarray, ids: np.ndarray, fault: str) -> None:
    if bad.any():
        raise InputError(f"{fault} for patients {first_few(ids[bad])}.")
