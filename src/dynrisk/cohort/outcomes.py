"""From rows with a start, a stop and a status to each patient's follow-up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_number
from dynrisk.cohort.causes import assign_causes, category_key
from dynrisk.cohort.covariates import per_patient
from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.time import after, at_or_before
from dynrisk.cohort.visits import Rows
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, find_column, labels, numbers, offence, patient_order, value_codes

_PERIODS = "For rows that are periods of follow-up, name their start with entry=."


class Statuses(NamedTuple):
    """The causes' names, each patient's cause and the row that shows it, and the statuses that mean an event."""

    causes: tuple[str, ...]
    cause: np.ndarray
    row: np.ndarray
    events: tuple[str, ...]


def final_statuses(
    rows: Rows, name: str, censored: Any, events: Mapping[str, Any] | None, periods: bool = False
) -> Statuses:
    """How each patient's rows end. Rows before an event may be censored or blank; only a last period has an event."""
    status = column(rows.table, name, "the subjects")
    known = np.flatnonzero(value_codes(status) >= 0)
    last, final = rows.latest(), np.full(len(rows.ids), -1)
    closing = known[rows.time[known] == last[rows.patient[known]]] if periods else known
    np.maximum.at(final, rows.patient[closing], closing)
    if (final < 0).any():
        raise InputError(f"Column {name!r} has no status for patients {first_few(rows.ids[final < 0])}.")
    causes, code = assign_causes(status.iloc[known], rows.whose[known], censored, events)
    patient, time, is_event = rows.patient[known], rows.time[known], code > 0
    cause, first_event = np.zeros(len(rows.ids), dtype=np.int64), np.full(len(rows.ids), np.inf)
    cause[patient[is_event]], final[patient[is_event]] = code[is_event], known[is_event]
    np.fmin.at(first_event, patient[is_event], time[is_event])
    if periods and (early := first_event < last).any():
        raise InputError(
            f"Column {name!r} shows an event before the last period of patients {first_few(rows.ids[early])}. "
            "Follow-up ends at a patient's first event: earlier periods must be censored, and later ones removed."
        )
    if (differs := (code != cause[patient]) & (is_event | (time > first_event[patient]))).any():
        raise InputError(
            f"Column {name!r} varies within a patient: {offence(status.iloc[known], differs, rows.whose[known])} "
            "contradicts an event in another row. Give the event on every row, or on the last."
        )
    shown = labels(status.iloc[known[is_event]]).categories
    return Statuses(causes, cause, final, tuple(sorted({category_key(value) for value in shown})))


@dataclass(frozen=True)
class OutcomeColumns:
    """The options of `Cohort` that say where the outcomes stand."""

    id: str
    entry: str | float | None
    event_time: str
    status: str
    event_after: str | None
    censored: Any
    events: Mapping[str, Any] | None

    @property
    def names(self) -> list[str]:
        """The columns."""
        named = (self.id, self.entry, self.event_time, self.status, self.event_after)
        return [name for name in named if isinstance(name, str)]

    def subject_rows(self, subjects: pd.DataFrame) -> Rows:
        """A table of subjects in the order of their ids. Only with a column of entries may one have several rows."""
        ids, patient = patient_order(column(subjects, self.id, "the subjects"))
        if not isinstance(self.entry, str) and (twice := np.bincount(patient) > 1).any():
            raise InputError(
                f"Column {self.id!r} of the subjects has patients more than once: {first_few(ids[twice])}. {_PERIODS}"
            )
        return Rows(subjects, ids, patient, np.zeros(len(patient))).take(np.argsort(patient, kind="stable"))

    def periods(self, rows: Rows, visits: bool) -> Rows | None:
        """The rows by their start, if any patient has several periods. Rows that are `visits` may share a period."""
        if not isinstance(self.entry, str):
            return None
        rows = rows.timed_by(self.entry)
        if not (rows.varies(self.entry) if visits else len(rows.time) > len(rows.ids)):
            return None
        start, stop = rows.time, numbers(column(rows.table, self.event_time, "the subjects"), rows.whose)
        self._check_length(start, stop, rows.whose)
        follows = np.diff(rows.patient) == 0
        if visits:
            follows &= (np.diff(start) != 0) | (np.diff(stop) != 0)
        for bad, fault, remedy in (
            (after(stop[:-1], start[1:]), "overlap", "Each must start where the one before stops."),
            (after(start[1:], stop[:-1]), "leave a gap", "Add a period for the gap, or end follow-up before it."),
        ):
            if (found := np.flatnonzero(bad & follows)).size:
                raise InputError(
                    f"The periods of patients {first_few(rows.whose[found])} {fault}: one stops at "
                    f"{stop[found[0]]:.8g}, and the next starts at {start[found[0] + 1]:.8g}. {remedy}"
                )
        return rows

    def read(self, rows: Rows, periods: bool, visits: bool) -> tuple[pd.DataFrame, FollowUp, Statuses]:
        """One row for each patient, with the covariates at entry unless the rows are `visits`; and the follow-up."""
        first = np.flatnonzero(np.diff(rows.patient, prepend=-1))
        statuses = final_statuses(rows, self.status, self.censored, self.events, periods)
        subjects = pd.DataFrame({self.id: rows.ids}) if visits else rows.table.iloc[first].reset_index(drop=True)
        for name in self.names[1:]:
            values = column(rows.table, name, "the subjects")
            if periods or name == self.status:
                values = values.iloc[first if name == self.entry else statuses.row].reset_index(drop=True)
            else:
                values = per_patient(rows, name, _PERIODS)
            subjects[find_column(subjects, name) or name] = values
        return subjects, self._follow_up(subjects, rows.ids, statuses.cause), statuses

    def _follow_up(self, subjects: pd.DataFrame, ids: np.ndarray, cause: np.ndarray) -> FollowUp:
        values = column(subjects, self.event_time)
        stop = numbers(values, ids)
        if (bad := ~(stop > 0)).any():
            raise InputError(
                f"Follow-up in column {values.name!r} must be above 0, but is {offence(values, bad, ids)}."
            )
        if isinstance(self.entry, str):
            entry = numbers(column(subjects, self.entry), ids)
        else:
            entry = np.full(len(ids), finite_number(self.entry or 0, "entry"))
        self._check_length(entry, stop, ids)
        outcomes = FollowUp(entry, stop, cause, stop)
        if self.event_after is None:
            return outcomes
        values = column(subjects, self.event_after)
        clear = np.where(cause > 0, numbers(values, ids), np.nan)
        if (bad := after(clear, stop)).any():
            raise InputError(
                f"Column {values.name!r} is the last time known to be event-free, but has {offence(values, bad, ids)}, "
                f"after the event in {self.event_time!r}."
            )
        return replace(outcomes, clear=np.where(after(stop, clear), np.maximum(clear, entry), stop))

    def _check_length(self, start: np.ndarray, stop: np.ndarray, ids: np.ndarray) -> None:
        if (bad := ~(start >= 0)).any():
            values = offence(pd.Series(start), bad, ids)
            raise InputError(f"Entry in column {self.entry!r} must be a time from 0 on, but is {values}.")
        if (bad := np.isnan(stop) | at_or_before(stop, start)).any():
            raise InputError(
                f"Column {self.event_time!r} must lie after the entry in {self.entry!r}, but has "
                f"{offence(pd.Series(stop), bad, ids)}. Both are times from the same time 0, not durations."
            )
