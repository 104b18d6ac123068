"""A cohort: visits and outcomes, checked once."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_number
from dynrisk.cohort.causes import assign_causes
from dynrisk.cohort.covariates import at_baseline, per_patient
from dynrisk.cohort.dated import EVENT_TIME, STATUS, tables_from_dates
from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.laboratory import apply_detection_limits, find_analytes, limit_rules
from dynrisk.cohort.layout import Layout, Note, warn_of_exclusions
from dynrisk.cohort.patients import match, one_row_each, read_visits
from dynrisk.cohort.visits import Rows, apply_visit_rules
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, find_column, is_among, numbers, offence, patient_order
from dynrisk.io.reading import Table, read_table

# A visit this close to the event time, as a share of the longest follow-up, differs by rounding:
# half a day in 14 years.
_ROUNDING = 1e-4
_MOST_LATE_VISITS = 0.05


class Cohort:
    """Repeated measurements and a time to event for each patient.

    Parameters
    ----------
    visits, subjects
        One row per visit and one per patient. Leave out `subjects` when one long table has it all.
    id, time, event_time, status
        The columns that hold the patient, the visit's time, the end of follow-up and how it ended.
    censored
        The status, or list of them, that means no event was seen. `[]` says that nobody is censored.
    events
        Cause -> status or list of them. By default each other status is a cause, named by its text.
    baseline
        Covariates that vary between visits, and of which to take the value at the first.
    look_back
        Take the latest value at most this long before time 0 as the value at time 0.
    late_visits
        Visits after the event time are excluded. More than 5% is an error, unless this is "exclude".
    analyte, value, analytes
        For a table with one row per laboratory result: the columns that name the test and hold its result,
        and the tests to read (by default all). Each becomes a column.
    detection_limits
        Column or analyte -> the rule for results such as "<5": "limit" (5), "half" (2.5), "sqrt2" (3.54) or
        "missing". A result such as ">1000" becomes its limit, or missing under that last rule.
    decimal
        "." or ",": the decimal mark, where a file leaves a value such as 1,234 in doubt.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [1, 1, 2], "time": [0, 1, 0], "y": [2.1, 2.5, 1.7],
    ...                       "event_time": [3, 3, 5], "status": [1, 1, 0]})
    >>> Cohort(table, events={"death": 1})
    Cohort(2 patients, 3 visits, 1 death)
    """

    def __init__(
        self,
        visits: Table,
        subjects: Table | None = None,
        *,
        id: str = "id",
        time: str = "time",
        event_time: str = "event_time",
        status: str = "status",
        censored: Any = 0,
        events: Mapping[str, Any] | None = None,
        baseline: str | Sequence[str] = (),
        look_back: float = 0.0,
        late_visits: Literal["check", "exclude"] = "check",
        analyte: str | None = None,
        value: str = "value",
        analytes: str | Sequence[str] = (),
        detection_limits: Mapping[str, str] | None = None,
        decimal: str | None = None,
    ) -> None:
        if late_visits not in ("check", "exclude"):
            raise InputError(f"late_visits is 'check' or 'exclude', not {late_visits!r}.")
        if analytes and analyte is None:
            raise InputError("analytes needs analyte=, the column that names each row's test.")
        self.layout = Layout(
            id,
            time,
            _names(baseline),
            finite_number(look_back, "look_back"),
            decimal,
            limit_rules(detection_limits or {}),
            analyte,
            value,
        )
        table = read_visits(visits, self.layout)
        if analyte is not None:
            self.layout = replace(self.layout, analytes=find_analytes(table, analyte, _names(analytes)))
        table, limit_notes = apply_detection_limits(table, self.layout)
        if subjects is None:
            if table.empty:
                raise InputError("The cohort has no patients.")
            self.all_rows = Rows.of(table, *patient_order(column(table, id, "the visits")), self.layout)
            outcomes = {name: per_patient(self.all_rows, name) for name in (event_time, status)}
            self.subjects = pd.DataFrame({id: self.all_rows.ids, **outcomes})
        else:
            subjects = one_row_each(read_table(subjects, id, [event_time, status], decimal=decimal), id)
            self.subjects, of_subjects = apply_detection_limits(subjects, self.layout)
            limit_notes += of_subjects
            ids = column(self.subjects, id).to_numpy()
            self.all_rows = Rows.of(table, ids, match(table, id, ids), self.layout)
        self.ids = self.all_rows.ids
        if not len(self.ids):
            raise InputError("The cohort has no patients.")
        self.event_time = _follow_up(column(self.subjects, event_time, "the subjects"), self.ids)
        self.causes, self.cause = assign_causes(
            column(self.subjects, status, "the subjects"), self.ids, censored, events
        )
        rows, notes = apply_visit_rules(self.all_rows, self.layout)
        self.rows, late_notes = self._within_follow_up(rows, late_visits == "check")
        known = [*self.rows.table.columns, *self.subjects.columns]
        for name in (*self.layout.baseline, *dict(self.layout.detection_limits)):
            if not is_among(name, known):
                raise InputError(
                    f"baseline or detection_limits names {name!r}, which is none of {first_few(known, 25)}."
                )
        self.notes = limit_notes + notes + late_notes
        self.warned_of: set[str] = set()
        warn_of_exclusions(self.notes)

    @classmethod
    def from_dates(
        cls,
        visits: Table,
        subjects: Table | None = None,
        *,
        id: str = "id",
        date: str = "date",
        inclusion: str = "inclusion",
        event_date: str | Mapping[str, str] = "event_date",
        last_contact: str = "last_contact",
        status: str | None = None,
        unit: str = "years",
        time: str = "time",
        date_order: str | None = None,
        **options: Any,
    ) -> "Cohort":
        """A cohort from dates. Time runs from inclusion to the first event, or else to the last contact.

        Parameters
        ----------
        date, inclusion, last_contact
            The columns with the date of the visit, of time 0, and of the last contact.
        event_date
            Cause -> the column with its date, empty where it did not occur; or one such column, for a cause
            named "event".
        status
            With one column of event dates, the column that tells causes apart, by `censored` and `events`.
        unit, time
            The unit of model time ("days", "weeks", "months" or "years"), and its name in formulas.
        date_order
            "day-first" or "month-first", where the dates themselves leave 01/02/2024 in doubt.
        options
            Any other option of `Cohort`. `look_back` is in `unit`.
        """
        dated: dict[str, Any] = {"unit": unit, "date": date, "inclusion": inclusion, "date_order": date_order}
        layout = Layout(id, time, decimal=options.get("decimal"), analyte=options.get("analyte"))
        visits, subjects, causes, notes = tables_from_dates(
            visits, subjects, replace(layout, **dated), event_date, last_contact, status, options
        )
        cohort = cls(visits, subjects, id=id, time=time, event_time=EVENT_TIME, status=STATUS, **options | causes)
        cohort.layout = replace(cohort.layout, **dated)
        cohort.notes += notes
        return cohort

    def _within_follow_up(self, rows: Rows, check: bool) -> tuple[Rows, list[Note]]:
        end = self.event_time[rows.patient]
        at_end = np.abs(rows.time - end) <= _ROUNDING * self.event_time.max()
        late = (rows.time > end) & ~at_end
        if check and late.sum() > _MOST_LATE_VISITS * np.isfinite(rows.time).sum():
            raise InputError(
                f"{late.sum()} of {len(late)} visits lie after the end of follow-up: column "
                f"{self.layout.time!r} has {offence(pd.Series(rows.time), late, rows.whose)}. Are the two "
                "times in different units? If not, late_visits='exclude' leaves those visits out."
            )
        notes = [
            Note.of("excluded", "visits after the event time", rows.whose[late]),
            Note.of("flagged", "visits at the event time", rows.whose[at_end]),
        ]
        return replace(rows, time=np.minimum(rows.time, end)).take(~late), notes

    @property
    def visits(self) -> pd.DataFrame:
        """The visits that were kept, by patient and time."""
        return self.rows.table[np.isfinite(self.rows.time)].reset_index(drop=True)

    @property
    def outcomes(self) -> FollowUp:
        """When each patient was at risk, and how that ended."""
        return FollowUp.exact(self.event_time, self.cause)

    @property
    def follow_up(self) -> float:
        """The largest event or censoring time."""
        return float(self.event_time.max())

    def cause_among(self, causes: Sequence[str]) -> np.ndarray:
        """`cause`, with the causes numbered from 1 in another order."""
        return np.array([0, *(1 + causes.index(name) for name in self.causes)])[self.cause]

    def patients(self) -> pd.DataFrame:
        """Visits and covariates in one table, as `predict` takes it. A patient with no visit has one row."""
        absent = np.setdiff1d(np.arange(len(self)), self.rows.patient)
        patient = np.concatenate([self.rows.patient, absent])
        table = self.rows.table.reindex(range(len(patient)))
        for name in table.columns.drop(find_column(table, self.layout.time)) if absent.size else ():
            if is_among(name, self.layout.baseline):
                values = at_baseline(self.rows, self.all_rows, name)
            elif name in self.all_rows.table.columns:
                groups = self.all_rows.table[name].groupby(self.all_rows.patient)
                values = groups.first() if (groups.nunique() <= 1).all() else None
            else:
                values = None
            if values is not None:
                table[name] = table[name].where(table.index < len(self.rows.time), values.reindex(patient).array)
        for name in self.subjects.columns:
            if name == find_column(self.subjects, self.layout.id) or find_column(table, name) is None:
                table[find_column(table, name) or name] = self.subjects[name].iloc[patient].array
        return table.iloc[np.argsort(patient, kind="stable")].reset_index(drop=True)

    def subset(self, keep: np.ndarray) -> "Cohort":
        """The patients marked in a boolean array, which is in the order of `ids`."""
        keep = np.asarray(keep)
        if keep.dtype != bool or keep.shape != self.ids.shape or not keep.any():
            raise InputError("subset takes one True or False for each of the cohort's ids, with at least one True.")
        part = copy.copy(self)
        part.ids, part.event_time, part.cause = self.ids[keep], self.event_time[keep], self.cause[keep]
        part.subjects = self.subjects[keep].reset_index(drop=True)
        place = np.cumsum(keep) - 1
        part.rows, part.all_rows = (
            replace(kept := rows.take(keep[rows.patient]), ids=part.ids, patient=place[kept.patient])
            for rows in (self.rows, self.all_rows)
        )
        part.warned_of = set(self.warned_of)
        part.notes = [*self.notes, Note.of("excluded", "patients outside this subset", self.ids[~keep])]
        return part

    def report(self) -> pd.DataFrame:
        """What was read, excluded and flagged: action, item, rows, patients, examples."""
        visit, whose = np.isfinite(self.rows.time), self.rows.whose
        unseen = np.bincount(self.rows.patient[visit], minlength=len(self)) == 0
        missing = [
            Note.of(
                "flagged",
                f"visits with no {name}, excluded where it is the marker",
                whose[visit & gaps.to_numpy()],
            )
            for name, gaps in self.rows.table.isna().items()
        ]
        read = [
            Note.of("read", "patients", self.ids),
            Note.of("read", "visits kept", whose[visit]),
            Note.of("read", "censored", self.ids[self.cause == 0]),
            *(Note.of("read", f"events: {c}", self.ids[self.cause == k]) for k, c in enumerate(self.causes, 1)),
        ]
        found = [*self.notes, Note.of("flagged", "patients with no visit", self.ids[unseen]), *missing]
        found.sort(key=lambda note: ("read", "excluded", "flagged").index(note.action))
        return pd.DataFrame([*read, *(note for note in found if note.rows)])

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        events = "".join(f", {(self.cause == k).sum()} {cause}" for k, cause in enumerate(self.causes, 1))
        return f"Cohort({len(self)} patients, {np.isfinite(self.rows.time).sum()} visits{events})"


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _follow_up(values: pd.Series, ids: np.ndarray) -> np.ndarray:
    result = numbers(values, ids)
    if (bad := ~(result > 0)).any():
        raise InputError(f"Follow-up in column {values.name!r} must be above 0, but is {offence(values, bad, ids)}.")
    return result
