"""Calendar dates, and model time as the time since a patient's inclusion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, find_column, label, labels, locate, offence

DAYS = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}

_ORDERS = {"day-first": "%d-%m-%Y", "month-first": "%m-%d-%Y"}
_UNAMBIGUOUS = ("%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%d%b%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y")
_TIME_OF_DAY = r"[T ]+\d\d?:\d\d.*$"
# Hospital systems write 1900-01-01 or 9999-12-31 for "none".
_EARLIEST, _LATEST = np.datetime64("1901-01-01"), np.datetime64("2199-12-31")


def _days(values: pd.Series) -> np.ndarray:
    return values.dt.tz_localize(None).to_numpy().astype("datetime64[D]")


def _readings(values: pd.Series) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A column's days under each order, NaT where there is none; and which cells hold anything."""
    if values.dtype.kind == "M":
        return dict.fromkeys(_ORDERS, _days(values)), values.notna().to_numpy()
    cells = labels(values)
    codes, dated = pd.factorize(pd.Series(cells.categories, dtype=object).str.replace(_TIME_OF_DAY, "", regex=True))
    text = pd.Series(dated, dtype=object).str.replace(r"[-/., ]+", "-", regex=True)
    text = text.where(text.str.len() >= 8)  # or 202011 would pass for 2020-01-01

    def read(formats: Sequence[str]) -> np.ndarray:
        days = np.full(len(text), "NaT", dtype="datetime64[D]")
        for format in formats:
            left = np.isnat(days)
            days[left] = _days(pd.to_datetime(text[left], format=format, errors="coerce"))
        return np.append(days[codes], np.datetime64("NaT"))[cells.codes]

    return {order: read([*_UNAMBIGUOUS, format]) for order, format in _ORDERS.items()}, ~cells.isna()


def read_dates(columns: Sequence[pd.Series], ids: np.ndarray, order: str | None) -> list[np.ndarray]:
    """Columns of one table as days, without the time of day. One date such as 31/01/2024 settles them all."""
    if order is not None and order not in tuple(_ORDERS):
        raise InputError(f"date_order is 'day-first' or 'month-first', not {order!r}.")
    read = [_readings(values) for values in columns]
    unread = {
        candidate: [given & ~((days[candidate] >= _EARLIEST) & (days[candidate] <= _LATEST)) for days, given in read]
        for candidate in ([order] if order else _ORDERS)
    }
    best = min(unread, key=lambda candidate: np.sum(unread[candidate]))
    for values, bad in zip(columns, unread[best]):
        if bad.any():
            raise InputError(
                f"Column {values.name!r} has {offence(values, bad, ids)}, which is no date from 1901 to 2199 "
                f"when read {best}. Write dates as 2024-01-31 or all in one order, with four digits for the "
                "year; leave the cell empty where there is none; and in a spreadsheet format serial numbers "
                "as dates."
            )
    if len(unread) > 1 and not np.any(list(unread.values())):
        for values, (days, given) in zip(columns, read):
            if (differs := given & (days["day-first"] != days["month-first"])).any():
                raise InputError(
                    f"Column {values.name!r} has {offence(values, differs, ids)}, which could be day-first "
                    "or month-first. Set date_order='day-first' or date_order='month-first'."
                )
    return [days[best] for days, _ in read]


def with_dates(table: pd.DataFrame, id: str, names: Sequence[str], order: str | None) -> pd.DataFrame:
    """The table with the named columns read as dates."""
    columns = [column(table, name) for name in names]
    table = table.copy(deep=False)
    for name, days in zip(names, read_dates(columns, column(table, id).to_numpy(), order)):
        table[find_column(table, name)] = days.astype("datetime64[s]")
    return table


def elapsed(start: np.ndarray, end: np.ndarray, unit: str) -> np.ndarray:
    """The time between dates, NaN where one is missing."""
    return (end - start) / np.timedelta64(1, "D") / DAYS[unit]


@dataclass(frozen=True)
class Calendar:
    """Inclusion dates, to go between dates and model time. `fit.inputs.calendar(patients)` makes one."""

    ids: np.ndarray
    inclusion: np.ndarray
    unit: str
    date_order: str | None = None

    @classmethod
    def of(cls, ids: np.ndarray, inclusion: pd.Series, unit: str, date_order: str | None) -> "Calendar":
        """From a column of dates with one row for each patient."""
        if (missing := inclusion.isna().to_numpy()).any():
            raise InputError(f"Column {inclusion.name!r} has no date for patients {first_few(ids[missing])}.")
        return cls(ids, _days(inclusion), unit, date_order)

    def times(self, date: Any) -> pd.Series:
        """Each patient's model time on a date, by id. As a landmark it takes in the visits of that day."""
        [day] = read_dates([pd.Series([date], name="landmark")], self.ids[:1], self.date_order)
        times = elapsed(self.inclusion, day, self.unit)
        if (early := ~(times >= 0)).any():
            raise InputError(
                f"{label(date)!r} is not on or after the inclusion of patients {first_few(self.ids[early])}."
            )
        return pd.Series(times, index=pd.Index(self.ids, name="id"), name="time")

    def dates(self, ids: Any, times: Any) -> pd.DatetimeIndex:
        """The nearest dates to model times. Either argument may be one value; NaN gives NaT."""
        whose = pd.Series(np.atleast_1d(ids), name="id")
        place = locate(whose, self.ids)
        if (place < 0).any():
            raise InputError(f"No inclusion date is known for patients {first_few(whose[place < 0])}.")
        days = np.round(np.asarray(times, dtype=float) * DAYS[self.unit]).astype("timedelta64[D]")
        return pd.DatetimeIndex((self.inclusion[place] + days).astype("datetime64[s]"))
