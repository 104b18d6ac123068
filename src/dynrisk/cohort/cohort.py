"""A cohort: visits and outcomes, checked once."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_number
from dynrisk.cohort.clocks import check_start, check_units, within_follow_up
from dynrisk.cohort.dated import DateColumns, tables_from_dates
from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.grids import previous_grid_times
from dynrisk.cohort.laboratory import apply_detection_limits, find_analytes, limit_rules
from dynrisk.cohort.layout import EVENT_TIME, STATUS, Layout, Note, warn_of_exclusions
from dynrisk.cohort.outcomes import OutcomeColumns
from dynrisk.cohort.patients import match, read_visits
from dynrisk.cohort.reports import first_table, missing_covariates, reading_report
from dynrisk.cohort.tables import Tables
from dynrisk.cohort.visits import Rows, apply_visit_rules
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, is_among, patient_order
from dynrisk.io.reading import Table, read_table

_CHOICES = {
    "late_visits": ("check", "exclude"),
    "earlier_visits": ("exclude", "keep"),
    "missing": ("error", "exclude"),
    "outliers": ("check", "exclude", "keep"),
}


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
    entry
        The column with the time at which each patient came under observation, or one time for all. With a column,
        a patient may have several rows (entry, event_time], as in R's `Surv(start, stop, event)`.
    event_after, exact_times
        The column with the last time known to be event-free: the event lies in (event_after, event_time]. Without
        it, times on a coarse grid are taken as such intervals, unless `exact_times` is set.
    baseline, varying
        Covariates that differ between visits: to be taken at the first, or to be carried forward from each.
    missing, covariates
        "exclude" leaves out the patients who lack one of `covariates`, by default any column that describes a patient.
    earlier_visits
        Visits before time 0 are excluded, unless this is "keep".
    look_back
        Take the latest value at most this long before time 0 as the value at time 0.
    late_visits
        Visits after the event time are excluded. More than 5% is an error, unless this is "exclude".
    same_unit
        Set it where visits and follow-up are in one unit, although they look otherwise.
    outliers
        Whether a fit should "check", "exclude" or "keep" marker values that are grossly out of line.
    analyte, value, analytes
        For a table with one row per laboratory result: the columns that name the test and hold its result,
        and the tests to read (by default all). Each becomes a column.
    detection_limits
        Results such as "<5" are censored. Column or analyte -> a rule replaces them: "limit" (5), "half" (2.5),
        "sqrt2" (3.54) or "missing". A result such as ">1000" becomes its limit, or missing under that last rule.
    decimal
        "." or ",": the decimal mark, where a file leaves a value such as 1,234 in doubt.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [1, 1, 2], "time": [0, 1, 0], "y": [2.1, 2.5, 1.7],
    ...                       "event_time": [3, 3, 5], "status": [1, 1, 0]})
    >>> Cohort(table, events={"death": 1})
    Cohort(2 patients, 3 visits, 1 death)
    """

    outcomes: FollowUp
    """When each patient was at risk, and how that ended."""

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
        entry: str | float | None = None,
        event_after: str | None = None,
        exact_times: bool = False,
        baseline: str | Sequence[str] = (),
        varying: str | Sequence[str] = (),
        missing: Literal["error", "exclude"] = "error",
        covariates: str | Sequence[str] = (),
        earlier_visits: Literal["exclude", "keep"] = "exclude",
        look_back: float = 0.0,
        late_visits: Literal["check", "exclude"] = "check",
        same_unit: bool = False,
        outliers: Literal["check", "exclude", "keep"] = "check",
        analyte: str | None = None,
        value: str = "value",
        analytes: str | Sequence[str] = (),
        detection_limits: Mapping[str, str] | None = None,
        decimal: str | None = None,
    ) -> None:
        _check_choices(late_visits=late_visits, earlier_visits=earlier_visits, outliers=outliers)
        if analytes and analyte is None:
            raise InputError("analytes needs analyte=, the column that names each row's test.")
        if look_back and earlier_visits == "keep":
            raise InputError(
                "look_back moves an earlier visit to time 0, and earlier_visits='keep' does not. Choose one."
            )
        self.outliers = outliers
        self.layout = Layout(
            id,
            time,
            _names(baseline),
            finite_number(look_back, "look_back"),
            decimal,
            limit_rules(detection_limits or {}),
            analyte,
            value,
            earlier_visits=earlier_visits,
            varying=_names(varying),
            entry=entry if isinstance(entry, str) else None,
            same_unit=same_unit,
        )
        table = read_visits(visits, self.layout)
        if analyte is not None:
            self.layout = replace(self.layout, analytes=find_analytes(table, analyte, _names(analytes)))
        table, self.notes = apply_detection_limits(table, self.layout)
        columns = OutcomeColumns(id, entry, event_time, status, event_after, censored, events)
        self._not_covariates = [time, *columns.names]
        self._read_outcomes(table, subjects, columns)
        if event_after is None and not exact_times:
            self.outcomes = replace(self.outcomes, clear=previous_grid_times(self.outcomes))
        self._on_grid = event_after is None
        rows, notes = apply_visit_rules(self.all_rows, self.layout)
        self.rows, late_notes = within_follow_up(rows, self.outcomes, time, late_visits == "check")
        if entry is None:
            check_start(self.all_rows, self.outcomes, time)
        if not same_unit:
            check_units(self.rows, self.outcomes, time, event_time)
        self._check_names()
        self.notes += notes + late_notes
        self.warned_of: set[str] = set()
        warn_of_exclusions(self.notes)
        self._handle_missing(missing, covariates)

    def _read_outcomes(self, visits: pd.DataFrame, subjects: Table | None, columns: OutcomeColumns) -> None:
        layout, one_table = self.layout, subjects is None
        if subjects is None:
            rows = self.all_rows = Rows.of(visits, *patient_order(column(visits, layout.id, "the visits")), layout)
        else:
            table = read_table(subjects, layout.id, [columns.event_time, columns.status], decimal=layout.decimal)
            table, notes = apply_detection_limits(table, layout)
            self.notes += notes
            rows = columns.subject_rows(table)
            self.all_rows = Rows.of(visits, rows.ids, match(visits, layout.id, rows.ids), layout)
        if not len(rows.ids):
            raise InputError("The cohort has no patients.")
        self.periods = columns.periods(rows, one_table)
        self.subjects, self.outcomes, statuses = columns.read(self.periods or rows, bool(self.periods), one_table)
        self.causes, changing = statuses.causes, []
        if self.periods is not None:
            taken = [*self._not_covariates, *layout.baseline, *layout.varying]
            taken += [layout.analyte, layout.value] if layout.analyte else []
            others = [name for name in self.periods.table if not is_among(name, taken)]
            changing = [n for n in others if self.periods.varies(n) and not self.periods.varies(n, at_one_time=True)]
        endings = ((columns.event_time, columns.status, statuses.events),)
        self.layout = replace(layout, varying=(*layout.varying, *changing), endings=endings)

    def _check_names(self) -> None:
        layout, known = self.layout, [*self.rows.table.columns, *self.subjects.columns]
        limits = dict(layout.detection_limits)
        for option, names in ("baseline", layout.baseline), ("detection_limits", limits), ("varying", layout.varying):
            for name in names:
                if not is_among(name, [*known, *self.all_rows.table.columns]):
                    raise InputError(f"{option} names {name!r}, which is none of {first_few(known, 25)}.")
        if both := [name for name in layout.baseline if is_among(name, layout.varying)]:
            raise InputError(f"{first_few(both)} is in both baseline and varying. Choose one.")

    def _handle_missing(self, missing: str, covariates: str | Sequence[str]) -> None:
        """Patients are left out here and not at the fit, so that every model and score sees the same ones."""
        _check_choices(missing=missing)
        if missing == "error":
            if covariates:
                raise InputError("covariates names the columns that missing='exclude' looks at. Give both or neither.")
            return
        lacking = missing_covariates(self.tables, _names(covariates), self._not_covariates)
        incomplete = lacking.any(axis="columns").to_numpy()
        counts = ", ".join(f"{name} ({count})" for name, count in lacking.sum().items() if count)
        if incomplete.all():
            raise InputError(
                f"Every patient lacks a value: {counts}. Name the columns that matter in covariates=[...]."
            )
        note = Note.of("excluded", f"patients with a missing covariate: {counts}", self.ids[incomplete])
        self._keep(~incomplete, note)
        warn_of_exclusions([note])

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
        origin: str | None = None,
        entry: str | None = None,
        event_after: str | None = None,
        unit: str = "years",
        time: str = "time",
        date_order: str | None = None,
        **options: Any,
    ) -> "Cohort":
        """A cohort from dates. Time runs from inclusion to the first event, or else to the last contact.

        Parameters
        ----------
        visits, subjects, id
            As in `Cohort`.
        date, inclusion, last_contact
            The columns with the date of the visit, of time 0, and of the last contact.
        event_date
            Cause -> the column with its date, empty where it did not occur; or one such column, for a cause
            named "event".
        status
            With one column of event dates, the column that tells causes apart, by `censored` and `events`.
        origin
            The column with an earlier date from which time runs, such as birth. Entry is then at inclusion.
        entry, event_after
            As in `Cohort`, but columns of dates. With several rows a patient, each runs from `entry` to
            `last_contact`.
        unit, time
            The unit of model time ("hours", "days", "weeks", "months" or "years"), and its name in formulas.
        date_order
            "day-first" or "month-first", where the dates themselves leave 01/02/2024 in doubt.
        options
            Any other option of `Cohort`. `look_back` is in `unit`.

        Returns
        -------
        Cohort

        Examples
        --------
        >>> visits = pd.DataFrame({"id": [1, 1, 2], "date": ["2020-01-01", "2020-01-21", "2020-03-01"], "y": [3, 4, 2]})
        >>> dates = {"inclusion": ["2020-01-01", "2020-03-01"], "last_contact": ["2020-01-31", "2020-03-21"]}
        >>> subjects = pd.DataFrame({"id": [1, 2], "died": ["2020-01-31", None], **dates})
        >>> Cohort.from_dates(visits, subjects, event_date={"death": "died"}, unit="days").event_time.tolist()
        [30.0, 20.0]
        """
        entry = entry or (inclusion if origin else None)
        dated: dict[str, Any] = {"unit": unit, "date": date, "inclusion": inclusion, "date_order": date_order}
        dated |= {"origin": origin, "entry": entry, "same_unit": options.pop("same_unit", False)}
        layout = Layout(id, time, decimal=options.get("decimal"), analyte=options.get("analyte"), **dated)
        columns = DateColumns.of(layout, event_date, last_contact, status, event_after, options)
        missing = options.pop("missing", "error"), options.pop("covariates", ())
        found = tables_from_dates(visits, subjects, columns)
        names: dict[str, Any] = {"id": id, "time": time, "event_time": EVENT_TIME, "status": STATUS, "same_unit": True}
        cohort = cls(found.visits, found.subjects, **options | names | found.options)
        cohort._not_covariates += [date, *columns.dates, *([status] if status else [])]
        varying = tuple(name for name in cohort.layout.varying if not is_among(name, cohort._not_covariates))
        cohort.layout = replace(cohort.layout, **dated, varying=varying, endings=cohort.layout.endings + found.endings)
        cohort.notes += found.notes
        cohort._handle_missing(*missing)
        return cohort

    @property
    def ids(self) -> np.ndarray:
        """The patients, in the order of every array that has a value for each."""
        return self.all_rows.ids

    @property
    def event_time(self) -> np.ndarray:
        """When each patient's follow-up ended."""
        return self.outcomes.stop

    @property
    def cause(self) -> np.ndarray:
        """How it ended: 0 for censoring, or else 1 + the position among `causes`."""
        return self.outcomes.cause

    @property
    def tables(self) -> Tables:
        """The rows from which models read."""
        entry, stop = self.outcomes.entry, self.outcomes.stop
        return Tables(self.layout, self.rows, self.all_rows, self.subjects, self.periods, entry, stop)

    @property
    def visits(self) -> pd.DataFrame:
        """The visits that were kept, by patient and time."""
        return self.rows.table[np.isfinite(self.rows.time)].reset_index(drop=True)

    @property
    def follow_up(self) -> float:
        """The largest event or censoring time."""
        return float(self.event_time.max())

    def cause_among(self, causes: Sequence[str]) -> np.ndarray:
        """`cause`, with the causes numbered from 1 in another order."""
        return np.array([0, *(1 + causes.index(name) for name in self.causes)])[self.cause]

    def patients(self) -> pd.DataFrame:
        """Visits and covariates in one table, as `predict` takes it.

        Returns
        -------
        DataFrame
            A row for each visit. A patient with no visit has a row, and so has a covariate's change between visits.

        Examples
        --------
        >>> cohort.patients().id.nunique()
        400
        """
        return self.tables.joined()

    def subset(self, keep: np.ndarray) -> "Cohort":
        """Some of the patients.

        Parameters
        ----------
        keep
            True or False for each patient, in the order of `ids`.

        Returns
        -------
        Cohort

        Examples
        --------
        >>> len(cohort.subset(np.arange(400) < 100))
        100
        """
        keep = np.asarray(keep)
        if keep.dtype != bool or keep.shape != self.ids.shape or not keep.any():
            raise InputError("subset takes one True or False for each of the cohort's ids, with at least one True.")
        part = copy.copy(self)
        part.warned_of = set(self.warned_of)
        part._keep(keep, Note.of("excluded", "patients outside this subset", self.ids[~keep]))
        return part

    def _keep(self, keep: np.ndarray, note: Note) -> None:
        self.outcomes, self.subjects = self.outcomes.take(keep), self.subjects[keep].reset_index(drop=True)
        self.rows, self.all_rows = self.rows.of_patients(keep), self.all_rows.of_patients(keep)
        self.periods = None if self.periods is None else self.periods.of_patients(keep)
        self.notes = [*self.notes, note]

    def report(self) -> pd.DataFrame:
        """What was read, excluded and flagged.

        Returns
        -------
        DataFrame
            action, item, rows, patients, examples.

        Examples
        --------
        >>> cohort.report().query("item == 'patients'").patients.item()
        400
        """
        return reading_report(self.tables, self.outcomes, self.causes, self.notes, self._on_grid)

    def describe(self, by: str | None = None, columns: str | Sequence[str] = ()) -> pd.DataFrame:
        """A paper's first table: the patients at entry, their visits, follow-up and events.

        Parameters
        ----------
        by
            A covariate whose values form groups, or the status column for groups by outcome.
        columns
            The covariates and markers to show, by default all. One that changes is shown at its first value.

        Returns
        -------
        The columns variable, summary and all, and one for each group, with text such as "52 (44, 61)".

        Examples
        --------
        >>> table = pd.DataFrame({"id": [1, 2], "time": 0, "age": [50, 60], "event_time": [3, 5], "status": [1, 0]})
        >>> Cohort(table).describe().head(2)
           variable          summary              all
        0  patients                n                2
        1       age  median (Q1, Q3)  55 (52.5, 57.5)
        """
        return first_table(self.tables, self.outcomes, self.causes, by, _names(columns), self._not_covariates)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        events = "".join(f", {(self.cause == k).sum()} {cause}" for k, cause in enumerate(self.causes, 1))
        return f"Cohort({len(self)} patients, {np.isfinite(self.rows.time).sum()} visits{events})"


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _check_choices(**options: str) -> None:
    for name, value in options.items():
        if value not in _CHOICES[name]:
            raise InputError(f"{name} is {' or '.join(map(repr, _CHOICES[name]))}, not {value!r}.")
