"""Calendar dates, and model time as the time since a patient's inclusion or other origin."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.time import TOLERANCE
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, find_column, label, labels, locate, offence

DAYS = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
DAY = np.timedelta64(1, "D")

_ORDERS = {"day-first": "%d-%m-%Y", "month-first": "%m-%d-%Y"}
_UNAMBIGUOUS = ("%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%d%b%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y")
_TIME_OF_DAY = r"(?i)[T :,]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? *(?:([ap])\.?m\b)?.*$"
# Hospital systems write 1900-01-01 or 9999-12-31 for "none".
_EARLIEST, _LATEST = np.datetime64("1901-01-01"), np.datetime64("2199-12-31")
_NO_DATE = np.datetime64("NaT", "s")


def _moments(values: pd.Series) -> np.ndarray:
    return values.dt.tz_localize(None).to_numpy().astype("datetime64[s]")


def day_of(dates: np.ndarray) -> np.ndarray:
    """The midnight with which each date's day starts. A date equal to that is taken to have no time of day."""
    return dates.astype("datetime64[D]").astype("datetime64[s]")


def _time_of_day(text: pd.Series) -> np.ndarray:
    """The time since midnight that ends each text: 0 if there is none, and NaT if no clock shows it."""
    parts = text.str.extract(_TIME_OF_DAY)
    hour, minute, second = parts[[0, 1, 2]].astype(float).fillna(0).to_numpy(dtype=int).T
    hour = np.where(parts[3].isna(), hour, hour % 12 + 12 * parts[3].isin(["p", "P"]))
    seconds = 3600 * hour + 60 * minute + second
    possible = (seconds <= 86400) & (minute < 60) & (second <= 60)
    return np.where(possible, seconds.astype("timedelta64[s]"), np.timedelta64("NaT", "s"))


def _readings(values: pd.Series) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A column's dates under each order, NaT where there is none; and which cells hold anything."""
    if values.dtype.kind == "M" and not isinstance(values.dtype, pd.ArrowDtype):
        return dict.fromkeys(_ORDERS, _moments(values)), values.notna().to_numpy()
    cells = labels(values)
    whole = pd.Series(cells.categories, dtype=object)
    codes, dated = pd.factorize(whole.str.replace(_TIME_OF_DAY, "", regex=True))
    text = pd.Series(dated, dtype=object).str.replace(r"[-/., ]+", "-", regex=True)
    text = text.where(text.str.len() >= 8)  # or 202011 would pass for 2020-01-01
    clock = _time_of_day(whole)

    def read(formats: Sequence[str]) -> np.ndarray:
        days = np.full(len(text), _NO_DATE)
        for format in formats:
            left = np.isnat(days)
            days[left] = _moments(pd.to_datetime(text[left], format=format, errors="coerce"))
        return np.append(days[codes] + clock, _NO_DATE)[cells.codes]

    return {order: read([*_UNAMBIGUOUS, format]) for order, format in _ORDERS.items()}, ~cells.isna()


def read_dates(
    columns: Sequence[pd.Series], ids: np.ndarray, order: str | None, strict: bool = True
) -> list[np.ndarray]:
    """Columns of one table as dates, to the second. One date such as 31/01/2024 settles the order of them all.

    A cell that is no date is an error, or NaT if not `strict`.
    """
    if order is not None and order not in tuple(_ORDERS):
        raise InputError(f"date_order is 'day-first' or 'month-first', not {order!r}.")
    read = [_readings(values) for values in columns]
    unread = {
        candidate: [given & ~((days[candidate] >= _EARLIEST) & (days[candidate] <= _LATEST)) for days, given in read]
        for candidate in ([order] if order else _ORDERS)
    }
    best = min(unread, key=lambda candidate: np.sum(unread[candidate]))
    for values, bad in zip(columns, unread[best]):
        if strict and bad.any():
            raise InputError(
                f"Column {values.name!r} has {offence(values, bad, ids)}, which is no date from 1901 to 2199 "
                f"when read {best}. Write dates as 2024-01-31 or all in one order, with four digits for the "
                "year; leave the cell empty where there is none; and in a spreadsheet format serial numbers "
                "as dates."
            )
    if len(unread) > 1 and np.sum(unread["day-first"]) == np.sum(unread["month-first"]):
        for values, (days, given), bad in zip(columns, read, unread[best]):
            if (differs := given & ~bad & (days["day-first"] != days["month-first"])).any():
                raise InputError(
                    f"Column {values.name!r} has {offence(values, differs, ids)}, which could be day-first "
                    "or month-first. Set date_order='day-first' or date_order='month-first'."
                )
    return [np.where(bad, _NO_DATE, days[best]) for (days, _), bad in zip(read, unread[best])]


def with_dates(
    table: pd.DataFrame, id: str, names: Sequence[str], order: str | None, strict: bool = True
) -> pd.DataFrame:
    """The table with the named columns read as dates."""
    columns = [column(table, name) for name in names]
    table = table.copy(deep=False)
    for name, days in zip(names, read_dates(columns, column(table, id).to_numpy(), order, strict)):
        table[find_column(table, name)] = days
    return table


def elapsed(start: np.ndarray | np.datetime64, end: np.ndarray, unit: str) -> np.ndarray:
    """The time between dates, NaN where one is missing."""
    return (end - start) / DAY / DAYS[unit]


@dataclass(frozen=True)
class Calendar:
    """The dates of time 0, to go between dates and model time. `fit.inputs.calendar(patients)` makes one."""

    ids: np.ndarray
    inclusion: np.ndarray
    unit: str
    date_order: str | None = None

    @classmethod
    def of(cls, ids: np.ndarray, inclusion: pd.Series, unit: str, date_order: str | None) -> "Calendar":
        """From a column of dates with one row for each patient."""
        if (missing := inclusion.isna().to_numpy()).any():
            raise InputError(f"Column {inclusion.name!r} has no date for patients {first_few(ids[missing])}.")
        return cls(ids, _moments(inclusion), unit, date_order)

    def times(self, date: Any) -> pd.Series:
        """Each patient's model time at a date, or at a list with one for each of `ids`. The index is the id.

        A date with no time of day means the end of that day, so as a landmark it takes in all that day's visits.
        """
        given = pd.Series(list(date) if pd.api.types.is_list_like(date) else [date], name="landmark")
        [moment] = read_dates([given], self.ids[: len(given)], self.date_order)
        timed = np.array([isinstance(value, str) and bool(re.search(_TIME_OF_DAY, value)) for value in given])
        # The day ends so far before midnight that the rule for rounded times reaches 23:59:59 and no further.
        end_of_day = elapsed(self.inclusion, moment + DAY - np.timedelta64(750, "ms"), self.unit) / (1 + TOLERANCE)
        times = np.where(timed | (moment != day_of(moment)), elapsed(self.inclusion, moment, self.unit), end_of_day)
        if (early := ~(times >= 0)).any():
            shown = first_few(repr(label(value)) for value in given)
            raise InputError(f"{shown} is not on or after the inclusion of patients {first_few(self.ids[early])}.")
        return pd.Series(times, index=pd.Index(self.ids, name="id"), name="time")

    def dates(self, ids: Any, times: Any) -> pd.DatetimeIndex:
        """The days on which model times fall, with the time of day if the unit is hours.

        Either argument may be one value; NaN gives NaT.
        """
        whose = pd.Series(np.atleast_1d(ids), name="id")
        place = locate(whose, self.ids)
        if (place < 0).any():
            raise InputError(f"No inclusion date is known for patients {first_few(whose[place < 0])}.")
        seconds = np.round(np.asarray(times, dtype=float) * DAYS[self.unit] * 86400).astype("timedelta64[s]")
        moments = self.inclusion[place] + seconds
        return pd.DatetimeIndex(moments if self.unit == "hours" else day_of(moments))
